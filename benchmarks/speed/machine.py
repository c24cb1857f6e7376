"""The hardware and libraries that the figures are of."""

import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

from hipclaim_runner.devices import open_device
from hipclaim_runner.devices.errors import DeviceUnavailable

PACKAGES = ("hipclaim", "msgspec", "numpy", "pytest", "pytest-xdist", "torch")


def describe(kinds: tuple[str, ...]) -> dict[str, str]:
    """With the first of these kinds of device that opens."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    host = {
        "cpu": f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores",
        "python": platform.python_version(),
    }
    packages = {name: each.version for name in PACKAGES for each in [*distributions(name=name)][:1]}
    reasons = []
    for kind in kinds:
        try:
            device = open_device(kind)
        except DeviceUnavailable as error:
            reasons.append(f"{kind}: {error}")
            continue
        found = {"kind": kind, "device": f"{device.name}, {device.target.arch}"} | device.versions()
        device.close()
        return found | host | packages
    raise DeviceUnavailable("; ".join(reasons))

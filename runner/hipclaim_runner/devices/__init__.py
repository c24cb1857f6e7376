"""Devices: each compiles and runs the same HIP source. A back end is imported only when named.

Every pytest run imports this module, so it imports nothing of hipclaim's until a device is opened.
"""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from hipclaim_runner.devices.base import Backend


class Kind(NamedTuple):
    """What has to be known of a device before it is opened."""

    arch_prefix: str
    # The variables that hide GPUs from its runtime, which obeys the first that is set.
    visibility: tuple[str, ...] = ()
    # It shares the machine's memory and cores, works as it is called, and follows a `Schedule`.
    on_cpu: bool = False


# By the name of each one's module, in the order in which `auto` tries them.
KINDS = {
    "amd": Kind("gfx", visibility=("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")),
    "nvidia": Kind("sm_", visibility=("CUDA_VISIBLE_DEVICES",)),
    "host": Kind("host", on_cpu=True),
}
# It runs nothing, so it is only ever taken by name.
OFFLINE = "offline"


def runs_on_cpu(kind: str) -> bool:
    return kind in KINDS and KINDS[kind].on_cpu


def has_gpus(kind: str) -> bool:
    """Whether a machine may have several, which the module's `visible_gpus` lists."""
    return kind in KINDS and bool(KINDS[kind].visibility)


def open_device(kind: str, arch: str | None = None, platform: str | None = None) -> "Backend":
    """Open the named device, which must be of any `arch` and `platform` given. Never falls back."""
    from hipclaim_runner.devices.errors import DeviceUnavailable

    if kind == OFFLINE:
        from hipclaim_runner.devices.offline import Offline

        return Offline(arch, platform or "linux")
    device: Backend = import_module(f"{__name__}.{kind}").open_device(arch)
    if device.is_emulated:
        arch = None  # It is whichever was asked for, under either of its names.
    for found, wanted in ((device.target.arch, arch), (device.target.platform, platform)):
        if wanted not in (None, found):
            device.close()
            raise DeviceUnavailable(f"it is {found}, not {wanted}")
    return device

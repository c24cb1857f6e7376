"""Which device `--device` and `--arch` ask for, and what to try when there is none."""

import re

from hipclaim.architectures import ARCHITECTURES
from hipclaim.errors import DeviceUnavailable, did_you_mean
from hipclaim_runner.devices import KINDS, OFFLINE
from hipclaim_runner.worker.messages import Spec


def named_kind(spec: Spec) -> str | None:
    """The device that is asked for by name, or by an architecture that only it can have."""
    if spec.device != "auto":
        return spec.device
    if spec.arch is None:
        return None
    for name, kind in KINDS.items():
        if spec.arch.startswith(kind.arch_prefix):
            return name
    raise DeviceUnavailable(
        f"no device has the architecture {spec.arch!r}{likely_arch(spec.arch)}: "
        "give one like gfx942, sm_90, host-wave64 or host-wave32"
    )


def likely_arch(arch: str) -> str:
    """What an architecture that is not known by name may stand for: a slip, or a product."""
    name = arch.partition(":")[0]
    if name in ARCHITECTURES:
        return ""
    for known in ARCHITECTURES.values():
        if name.upper() in re.findall(r"\b[A-Z]+\d+[A-Z]?\b", known.products):
            return did_you_mean(known.name, ARCHITECTURES)
    return did_you_mean(name, ARCHITECTURES)


def arch_hint(spec: Spec, error: DeviceUnavailable) -> str:
    if spec.arch and (meant := likely_arch(spec.arch)) and "did you mean" not in str(error):
        return f"\nhipclaim does not know {spec.arch} by name{meant}."
    if spec.engine and spec.device != OFFLINE and (spec.arch or "").startswith("gfx"):
        return f"\nWith no such GPU, hipclaim run --device offline --arch {spec.arch} only builds."
    return ""

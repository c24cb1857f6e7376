"""Which device `--device` and `--arch` ask for, and what to try when there is none."""

from hipclaim.engine.architectures import likely_arch
from hipclaim.engine.emulation import EMULATED_NAMES, hardware_arch
from hipclaim_runner.devices import KINDS, has_gpus
from hipclaim_runner.devices.errors import DeviceUnavailable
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
        "give one like gfx942, sm_90, host-gfx942, host-wave64 or host-wave32"
    )


def arch_hint(spec: Spec, kind: str) -> str:
    """The devices that have no GPU make their own guesses."""
    if not spec.arch or not has_gpus(kind):
        return ""
    if hardware_arch(spec.arch) in EMULATED_NAMES and spec.arch not in EMULATED_NAMES:
        return f"\n{spec.arch} is emulated, by --device host."
    if meant := likely_arch(spec.arch):
        return f"\nhipclaim does not know {spec.arch} by name{meant}."
    if not spec.engine or not spec.arch.startswith("gfx"):
        return ""
    hint = f"\nWith no such GPU, hipclaim run --device offline --arch {spec.arch} only builds."
    if spec.arch in EMULATED_NAMES:
        hint += f"\nhipclaim run --device host --arch {spec.arch} emulates it on the CPU."
    return hint

"""Results from the emulator are kept under names of their own: `host-gfx942`, never `gfx942`."""

from dataclasses import replace

from hipclaim.engine.architectures import ARCHITECTURES

_PREFIX = "host-"
# What the emulator's runtime prints into the output of hipDNN's tests, whose summary cannot say it.
LOG_MARK = "hipclaim: this run is emulated on a CPU"
# The toolchain's device libraries are too old for gfx1250.
EMULATED_NAMES = [name for name in ARCHITECTURES if name.startswith("gfx") and name != "gfx1250"]


def emulated_arch(hardware: str) -> str:
    return _PREFIX + hardware


def hardware_arch(arch: str) -> str:
    """The GPU that this name is the emulation of; or else the name itself."""
    return arch.removeprefix(_PREFIX) if arch.startswith(f"{_PREFIX}gfx") else arch


# All that a claim may name without looking like a typo.
CLAIMABLE = ARCHITECTURES | {
    emulated_arch(name): replace(
        known,
        name=emulated_arch(name),
        family=f"Emulated {known.family}",
        products=f"A CPU that runs the code for {name}; no GPU",
    )
    for name, known in ARCHITECTURES.items()
    if name in EMULATED_NAMES
}

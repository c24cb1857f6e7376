"""The GPUs as which real HIP code can run on the CPU."""

from dataclasses import dataclass

from hipclaim.engine.architectures import ARCHITECTURES, Architecture
from hipclaim.engine.emulation import EMULATED_NAMES

EMULATED = {name: ARCHITECTURES[name] for name in EMULATED_NAMES}
DEFAULT_ARCH = "gfx942"


@dataclass(frozen=True)
class CodeTarget:
    architecture: Architecture
    wave_size: int  # RDNA's code may be compiled for 64.
    features: str = ""  # As they follow the name: ":sramecc+:xnack-".

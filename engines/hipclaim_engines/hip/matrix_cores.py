"""The types that each target multiplies. The other side is include/tile_product.hpp."""

import re

from hipclaim import Declined, Target

CHUNK_BYTES = 16
OPERAND_TYPES = {
    "half": "__half",
    "bfloat16": "hip_bfloat16",
    "fp8_e4m3": "E4m3",
    "fp8_e5m2": "E5m2",
    "fp8_e4m3_fnuz": "E4m3",
    "fp8_e5m2_fnuz": "E5m2",
}

_WIDE = ("half", "bfloat16")
_WITH_OCP = (*_WIDE, "fp8_e4m3", "fp8_e5m2")
# Names, lanes in a wave, and types. gfx90a is left out, as it takes subnormal operands for zero.
_FAMILIES = (
    (r"gfx942", 64, (*_WIDE, "fp8_e4m3_fnuz", "fp8_e5m2_fnuz")),
    (r"gfx950", 64, _WITH_OCP),
    (r"gfx11[05][0-3]", 32, _WIDE),
    (r"gfx120[01]", 32, _WITH_OCP),
    (r"sm_8[0-7]", 32, _WIDE),
    (r"sm_(89|90|1\d\d)[af]?", 32, _WITH_OCP),
)


def check_matrix_cores(target: Target, *dtypes: str) -> None:
    """Take two operands of one 16-bit type, or any two of the target's own fp8 types."""
    arch = target.arch.removeprefix("host-")
    for names, wave_size, types in _FAMILIES:
        if re.fullmatch(names, arch) and target.wave_size == wave_size:
            if lacking := [dtype for dtype in dtypes if dtype not in types]:
                raise Declined(f"the target's matrix instructions do not take {lacking[0]}")
            if len(set(dtypes)) > 1 and set(dtypes) & set(_WIDE):
                raise Declined("operands of two types")
            return
    raise Declined("no kernel for matrix instructions on this target")

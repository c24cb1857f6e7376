import numpy as np
import pytest

from hipclaim.graph.arrays import every_code, numpy_type, rounded
from hipclaim.graph.dtypes import DATA_TYPES


@pytest.mark.parametrize("dtype", ["half", "bfloat16"])
def test_16_bits_are_rounded_as_their_numpy_type_rounds_them(dtype):
    upper = np.arange(2**16, dtype=np.uint32)[:, None] << 16
    # At and beside the ties of either type.
    lower = np.uint32([0, 0xFFF, 0x1000, 0x1001, 0x7FFF, 0x8000, 0x8001, 0xF000, 0xFFFF])
    singles = (upper | lower).view(np.float32)
    with np.errstate(all="ignore"):
        values = singles.astype(np.float64)
        wanted = singles.astype(numpy_type(dtype)).astype(np.float64)
    got = rounded(values, dtype)
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(np.signbit(got), np.signbit(wanted))
    assert rounded(np.array(1e300), dtype) == np.inf


@pytest.mark.parametrize(
    "dtype", [n for n, of in DATA_TYPES.items() if of.is_small_float and of.precision > 1]
)
def test_small_floats_round_as_ml_dtypes_does(dtype):
    codes = np.unique(every_code(dtype)[np.isfinite(every_code(dtype))])
    ties = (codes[1:] + codes[:-1]) / 2
    values = np.concatenate([codes, ties, ties * 0.999, ties * 1.001]).clip(codes[0], codes[-1])
    wanted = values.astype(np.float32).astype(numpy_type(dtype)).astype(float)
    np.testing.assert_array_equal(rounded(values, dtype), wanted)

import numpy as np
import pytest

from hipclaim.arrays import numpy_type, rounded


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

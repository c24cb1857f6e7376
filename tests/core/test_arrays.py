import ml_dtypes
import numpy as np

from hipclaim.arrays import rounded


def test_bfloat16_is_rounded_as_ml_dtypes_rounds_it():
    upper = np.arange(2**16, dtype=np.uint32)[:, None] << 16
    lower = np.array([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], np.uint32)
    singles = (upper | lower).view(np.float32)
    with np.errstate(invalid="ignore"):
        values = singles.astype(np.float64)
        wanted = singles.astype(ml_dtypes.bfloat16).astype(np.float64)
    got = rounded(values, "bfloat16")
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(np.signbit(got), np.signbit(wanted))
    assert rounded(np.array(1e300), "bfloat16") == np.inf

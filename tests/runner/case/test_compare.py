"""The comparison on the device and the one in NumPy, on the values that have fooled others."""

import numpy as np
import pytest

from hipclaim.graph.arrays import numpy_type
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim_reference.gpu.structures import View
from hipclaim_runner.case.compare import shares_of_bound
from hipclaim_runner.case.kernels.tallies import Tallies
from hipclaim_runner.case.kernels.tensors import compare
from support.references import short_errors

INF, NAN = np.inf, np.nan
LOWEST = float(np.finfo(np.float32).min)


@pytest.mark.parametrize(
    ("dtype", "got", "wanted", "bound", "right"),
    [
        ("float", 1.25, 1, 0.25, True),
        ("float", 1.25, 1, 0.2499, False),
        ("float", -0.0, 0, 0, True),
        ("float", 1e-45, 0, 0, False),
        ("float", NAN, 1, 1e30, False),
        ("float", INF, 1, 1e30, False),
        ("float", NAN, NAN, 0, True),
        ("float", 1, NAN, 0, False),
        ("float", INF, NAN, 0, False),
        ("float", -INF, -INF, 0, True),
        ("float", INF, -INF, 0, False),
        ("float", LOWEST, -INF, 0, False),
        ("float", NAN, -INF, 0, False),
        ("float", -INF, LOWEST, 0, False),
        ("float", NAN, 1, INF, True),
        ("half", -INF, LOWEST, 32, True),
        ("half", -65504, LOWEST, 32, True),
        ("half", INF, LOWEST, 32, False),
        ("half", NAN, LOWEST, 32, False),
        ("half", INF, 65400, 32, False),
        ("float", -7, 1e48, 1e42, False),
        ("float", 3e38, 1e48, 1e42, False),
        ("float", INF, 1e48, 1e42, True),
        ("float", -LOWEST, 1e48, 1e42, True),
        ("double", 1.001e300, 1e300, 1e285, False),
        ("double", 2e-300, 1e-300, 1e-305, False),
        ("float", 3, NAN, INF, False),
        ("float", 3, INF, INF, False),
        ("float", NAN, INF, 1, True),
        ("float", -INF, INF, 1, False),
        ("fp8_e5m2", 57344, INF, 0, False),
        ("fp8_e4m3", 448, INF, 0, True),
        ("fp8_e4m3", NAN, 1000, 32, True),
        ("fp8_e4m3", NAN, 1, 0.1, False),
        ("fp8_e4m3", -448, 1000, 32, False),
        ("int8", -128, 128, 0, False),
        ("int8", 127, 128, 0, False),
        ("int32", 2**30 + 1, 2**30, 0, False),
    ],
)
def test_both_comparisons_agree_on(prepared, dtype, got, wanted, bound, right):
    stored = np.array([got]).astype(numpy_type(dtype))
    wanted, bound = np.array([wanted], float), np.array([bound], float)
    [share] = shares_of_bound(stored.astype(float), wanted, bound, DATA_TYPES[dtype])
    assert (share <= 1) == right

    prepared.next_fill()
    tallies = Tallies(prepared, 1)
    output = View.of(prepared.upload(stored), dtype, (1,), (1,))
    expected = View.of(
        prepared.upload(wanted), "double", (1,), (1,), prepared.upload(short_errors(bound))
    )
    compare(prepared, output, expected, tallies.slot(0))
    assert tallies.read()[0]["count"] == (not right)

"""Judged with a quantiser that looks its scales up in a table of the type's values."""

import numpy as np
import pytest

from hipclaim.authoring.ops.block_scale import quantized
from hipclaim.graph.arrays import numpy_type
from hipclaim.graph.dtypes import DATA_TYPES
from support.formulas import judged, on_every_fill
from support.graphs import graph_of


def quantiser(y_type, scale_type, step=0, rounding=None):
    """Along the first axis of 19 by 6, in blocks of 8. `step` moves each scale along the table."""
    y_kind, kind = DATA_TYPES[y_type], numpy_type(scale_type)
    table = np.arange(256**kind.itemsize).astype(f"u{kind.itemsize}").view(kind).astype(np.float32)
    table = np.unique(table[(table >= 0) & (table < np.inf)])

    def kernel(x):
        x, scales = x.reshape(19, 6).copy(), []
        for block in (x[at : at + 8] for at in range(0, 19, 8)):
            place = np.searchsorted(table, abs(block).max(0).astype(float) / y_kind.largest)
            scales.append(table[np.clip(place + step, 0, len(table) - 1)])
            block[...] = np.where(scales[-1] == 0, 0, block / scales[-1])
        y = x.clip(y_kind.lowest, y_kind.largest)
        return y if y_kind.is_float else (rounding or np.rint)(y), np.stack(scales)

    return kernel


def graph_for(y_type, scale_type):
    return graph_of(quantized(y_type, scale_type, x=(19, 6), block_size=8, axis=0).stored().graph)


TYPES = [("fp8_e4m3", "fp8_e8m0"), ("fp4_e2m1", "fp8_e4m3"), ("int8", "half"), ("half", "bfloat16")]


@pytest.mark.parametrize("types", TYPES)
def test_another_quantiser_passes_on_every_fill(types):
    for fill, one in on_every_fill(graph_for(*types)).items():
        assert one.share(quantiser(*types)) <= 1, fill
        assert np.isfinite(one.bound).mean() > 0.9, fill


@pytest.mark.parametrize("types", TYPES)
@pytest.mark.parametrize("step", [-1, 1])
def test_the_next_scale_is_wrong(types, step):
    one, right, off = judged(graph_for(*types)), quantiser(*types), quantiser(*types, step)
    assert one.share(lambda x: (right(x)[0], off(x)[1])) > 1


def test_truncating_is_wrong():
    assert judged(graph_for("int8", "half")).share(quantiser("int8", "half", 0, np.trunc)) > 1

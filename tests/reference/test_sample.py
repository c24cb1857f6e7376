import numpy as np
import pytest

from hipclaim_reference.sample import cost, pieces_of, sample_of
from support.graphs import abs_json, conv_json, graph_of, pool_json
from support.references import by_numpy, on_inputs

DIRECTIONS = ("ConvolutionFwd", "ConvolutionBwd", "ConvolutionWrw")
ONE_BY_ONE = {"x": (4, 96, 26, 24), "w": (96, 96, 1, 1)}
LARGE = {
    **{op: conv_json(op, x=(9, 24, 21, 19), w=(40, 24, 3, 2)) for op in DIRECTIONS},
    **{f"grouped {op}": conv_json(op, x=(9, 32, 21, 19), w=(48, 2, 3, 2)) for op in DIRECTIONS},
    **{f"1x1 {op}": conv_json(op, **ONE_BY_ONE) for op in DIRECTIONS},
    **{f"strided 1x1 {op}": conv_json(op, **ONE_BY_ONE, stride=(2, 1)) for op in DIRECTIONS},
    "pooling": pool_json(x=(9, 40, 21, 19), index="int32"),
    "abs": abs_json((300, 1, 700)),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_sample_gives_what_the_whole_gives_there(name):
    graph = graph_of(LARGE[name])
    out = graph.outputs[0]
    needed = tuple(size // 2 for size in out.dims)
    sample = sample_of(graph, seed=3, around=(out.uid, needed))
    assert cost(sample.graph) < cost(graph) / 3

    inputs, whole = by_numpy(graph)
    part = {uid: values[np.ix_(*sample.picks[uid])] for uid, values in inputs.items()}
    for uid, values in inputs.items():
        np.testing.assert_array_equal(values.flat[sample.indices(graph.tensors[uid])], part[uid])
    results = on_inputs(sample.graph, part)
    for uid, result in results.items():
        for sampled, full in zip(result, whole[uid], strict=True):
            np.testing.assert_allclose(sampled, full[np.ix_(*sample.picks[uid])], atol=1e-12)
    for picks, size, coordinate in zip(sample.picks[out.uid], out.dims, needed, strict=True):
        assert {0, coordinate, size - 1} <= set(picks.tolist())


@pytest.mark.parametrize("op", DIRECTIONS[:2])
@pytest.mark.parametrize("stride", [(1, 1), (2, 1)])
def test_a_sample_gives_up_positions_only_for_as_many_other_outputs(op, stride):
    graph = graph_of(conv_json(op, **ONE_BY_ONE, stride=stride))
    [whole], [out] = graph.outputs, sample_of(graph, seed=3).graph.outputs
    assert out.dims[2] < whole.dims[2]
    assert out.size >= 3 * 3 * whole.dims[2] * whole.dims[3]


@pytest.mark.parametrize("op", DIRECTIONS[:2])
def test_the_pieces_of_a_costly_sample_hold_just_its_elements(op):
    sizes = {"x": (9, 96, 48, 48), "w": (96, 96, 3, 3)}
    graph = graph_of(conv_json(op, **sizes))
    sample, (out,) = sample_of(graph, seed=3), graph.outputs
    pieces = pieces_of(graph, sample, 3)
    assert len(pieces) == 3
    held = np.concatenate([piece.indices(out).ravel() for piece in pieces])
    np.testing.assert_array_equal(np.sort(held), sample.indices(out).ravel())
    for piece in pieces:
        for uid, tensor in piece.graph.tensors.items():
            assert piece.indices(graph.tensors[uid]).shape == tensor.dims

"""The search for a simpler graph, with no engine."""

import pytest

from hipclaim_scripts.commands.shrink.search import Search
from hipclaim_scripts.commands.shrink.sketch import Sketch
from support.graphs import abs_json, conv_json, graph_of, pool_json, single, tensor
from support.shrinking import CONVOLUTION, dims_of, fused


def searched(document, fails):
    def checked(graph):
        assert graph.contradiction() is None
        return fails(graph)

    search = Search(graph_of(document), checked)
    search.run()
    return search.steps[-1]


@pytest.mark.parametrize("op", ["ConvolutionFwd", "ConvolutionBwd", "ConvolutionWrw"])
def test_a_filter_shrinks_though_its_output_grows(op):
    document = conv_json(op, x=(8, 64, 56, 56), w=(64, 16, 7, 7), stride=(2, 2))
    graph = searched(document, lambda graph: graph.tensors[0].dims[3] > 32)
    assert dims_of(graph) == [(1, 1, 1, 33), (1, 1, 1, 1), (1, 1, 1, 33)]


def test_a_window_shrinks_with_its_index():
    document = pool_json(x=(4, 6, 30, 30), window=(5, 5), index="int32", stride=(3, 3))
    graph = searched(document, lambda graph: graph.nodes[0].attrs["window"][1] > 2)
    assert dims_of(graph) == [(1, 1, 1, 3), (1, 1, 1, 1), (1, 1, 1, 1)]


def test_sizes_are_carried_through_a_fused_graph():
    def fails(graph):
        if len(graph.nodes) < 2:
            return False
        return graph.outputs[0].dims[1] >= 5

    graph = searched(fused(CONVOLUTION, "y", in_1=tensor(5, "bias", (1, 18, 1))), fails)
    assert dims_of(graph) == [(1, 1, 1), (5, 1, 1), *[(1, 5, 1)] * 3]


def test_no_broadcast_or_groups_are_brought_in():
    graph = searched(abs_json((4, 9, 7)), lambda graph: graph.outputs[0].dims[1] > 2)
    assert dims_of(graph) == [(1, 3, 1)] * 2
    document = conv_json(x=(2, 8, 9), w=(8, 8, 3))
    graph = searched(document, lambda graph: min(graph.tensors[uid].dims[1] for uid in (0, 2)) > 3)
    assert dims_of(graph) == [(1, 4, 1), (4, 4, 1), (1, 4, 1)]


@pytest.mark.parametrize("strides", [(35, 1, 5, 5), (0, 7, 1, 1009), (1, 1, 1, 1), (99, 2, 11, 0)])
def test_any_strides_are_described_exactly(strides):
    dims = (3, 5, 7, 1)
    ports = {"in_0": tensor(0, "x", dims, strides=strides), "out_0": tensor(1, "y", dims)}
    graph = graph_of(single("Pointwise", ports, {"operation": "abs"}))
    assert Sketch.of(graph).graph.document == graph.document

"""Graphs for the tests of `shrink`."""

from hipclaim.ops.registry import op_named
from hipclaim.suite.graph_json import graph_json
from support.graphs import conv_json, graph_of, tensor

WINDOW = {"pre_padding": (2,), "post_padding": (3,), "stride": (2,), "dilation": (3,)}
CONVOLUTION = conv_json(x=(3, 12, 41), w=(18, 4, 6), **WINDOW)


def dims_of(graph):
    return [tensor.dims for tensor in graph.tensors.values()]


def fused(first, result, **attrs):
    """`first`, whose output is `result`, then an abs, or an add of `in_1`."""
    graph = graph_of(first)
    [node], [output] = graph.nodes, graph.outputs
    between = tensor(output.uid, "between", output.dims, virtual=True)
    last = {"in_0": between, "out_0": tensor(9, "out", output.dims), **attrs}
    operation = {"operation": "add" if attrs else "abs"}
    ports = {**node.ports, result: between}
    return graph_json([(node.op, ports, node.attrs), (op_named("Pointwise"), last, operation)])

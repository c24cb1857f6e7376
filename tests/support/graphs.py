"""Small graphs and suites for tests."""

import json

from hipclaim.graph.tensor import Tensor, strides_for
from hipclaim.ops.convolution import convolved_dims
from hipclaim.ops.registry import op_named
from hipclaim.ops.resample import pooled_dims
from hipclaim.suite.graph_json import graph_json, parse_graph


def tensor(uid, name, dims, dtype="float", strides=None, **fields):
    return Tensor(uid, name, tuple(dims), tuple(strides or strides_for(dims)), dtype, **fields)


def single(op, ports, attrs):
    """The JSON of a graph of one node."""
    return graph_json([(op_named(op), ports, attrs)])


def conv_json(op="ConvolutionFwd", x=(2, 3, 7, 5), w=(4, 3, 3, 2), dtype="float", **attrs):
    rank = len(x) - 2
    attrs = {
        "pre_padding": (0,) * rank,
        "post_padding": (0,) * rank,
        "stride": (1,) * rank,
        "dilation": (1,) * rank,
        "conv_mode": "CROSS_CORRELATION",
    } | attrs
    shapes = zip(op_named(op).roles, (x, w, convolved_dims(x, w, attrs)), strict=True)
    ports = {port: tensor(uid, port, dims, dtype) for uid, (port, dims) in enumerate(shapes)}
    return single(op, ports, attrs)


def pool_json(x=(2, 3, 7, 5), window=(3, 2), mode="maxpool", dtype="float", index=None, **attrs):
    rank = len(window)
    attrs = {
        "pre_padding": (0,) * rank,
        "post_padding": (0,) * rank,
        "stride": (1,) * rank,
        "window": window,
        "resample_mode": mode,
        "padding_mode": "neg_inf_pad",
        "generate_index": index is not None,
    } | attrs
    y = pooled_dims(x, attrs)
    ports = {"x": tensor(0, "x", x, dtype), "y": tensor(1, "y", y, dtype)}
    if index:
        ports["index"] = tensor(2, "index", y, index)
    return single("ResampleFwd", ports, attrs)


def abs_json(dims=(3, 5, 7), dtype="float", strides=None, **fields):
    ports = {
        "in_0": tensor(0, "x", dims, dtype, strides, **fields),
        "out_0": tensor(1, "y", dims, dtype, strides, **fields),
    }
    return single("Pointwise", ports, {"operation": "abs"})


def graph_of(document):
    graph = parse_graph(document)
    assert graph.contradiction() is None, graph.contradiction()
    return graph


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))
    return path


def write_single(suite, name, document, metadata=None):
    """A single-graph bundle, such as `quick/Op/Name`."""
    if metadata is not None:
        write_json(suite / "bundles" / f"{name}.meta.json", metadata)
    return write_json(suite / "bundles" / f"{name}.json", document)


def write_abs_sweep(suite, name, cases):
    """A sweep of `abs`, such as `quick/Pointwise/Abs`. A case is id: (dims, dtype[, meta])."""
    template = abs_json()
    for entry in template["tensors"]:
        entry.update({key: f"${{case.{key}}}" for key in ("dims", "strides", "data_type")})
    listed = [
        {
            "id": case_id,
            "values": {
                "tensors": [
                    {"uid": uid, "dims": dims, "strides": strides_for(dims), "data_type": dtype}
                    for uid in (0, 1)
                ]
            },
            "metadata": metadata[0] if metadata else {},
        }
        for case_id, (dims, dtype, *metadata) in cases.items()
    ]
    folder = suite / "bundles" / name
    write_json(folder / "graph.template.json", template)
    return write_json(folder / "sweep.json", {"version": 1, "cases": listed})

import numpy as np
import pytest

from hipclaim.graph.arrays import rounded
from hipclaim.ops.registry import op_named
from hipclaim.ops.resample import pooled_dims
from hipclaim.suite.case import Case
from hipclaim.suite.graph_json import graph_json, parse_graph
from hipclaim.suite.metadata import FILLS
from hipclaim_runner.case.compare import shares_of_bound
from hipclaim_runner.case.inputs import sources_for
from support.bounds import assert_a_sample_equals_the_whole
from support.graphs import graph_of, pool_json, single, tensor
from support.references import (
    FLOATS,
    PLAIN,
    any_strides,
    assert_references_agree,
    assert_they_agree_on_any_fill,
    assert_unrounded_or_nearest,
    by_numpy,
    on_inputs,
    pick,
    sizes,
)

MODES = ("maxpool", "avgpool_exclude_padding", "avgpool_include_padding")
DX, DY, INDEX = 0, 1, 2


def attrs_of(mode="maxpool", window=(3, 2), stride=(1, 1), pad=(0, 0)):
    return {
        "pre_padding": pad,
        "post_padding": pad,
        "stride": stride,
        "window": window,
        "resample_mode": mode,
        "padding_mode": "neg_inf_pad",
    }


def gradient_json(x, attrs, dtype="float", index="int32", make=tensor):
    y = pooled_dims(x, attrs)
    ports = {"dx": make(DX, "dx", x, dtype), "dy": make(DY, "dy", y, dtype)}
    if index:
        ports["index"] = make(INDEX, "index", y, index)
    return single("ResampleBwd", ports, attrs)


def random_gradient(random, mode):
    rank = int(random.integers(2, 4))
    attrs = attrs_of(mode, sizes(random, rank, 1, 4), sizes(random, rank, 1, 3)) | {
        "pre_padding": sizes(random, rank, 0, 2),
        "post_padding": sizes(random, rank, 0, 2),
        "padding_mode": pick(random, ("zero_pad", "neg_inf_pad", "padding_not_set")),
    }
    least = np.array(attrs["window"]) - attrs["pre_padding"] - attrs["post_padding"]
    x = (*sizes(random, 2, 1, 3), *(np.maximum(least, 1) + sizes(random, rank, 0, 4)).tolist())
    index = pick(random, ("int8", "int32")) if mode == "maxpool" else None
    dtype = pick(random, FLOATS)
    return graph_of(gradient_json(x, attrs, dtype, index, lambda *t: any_strides(random, *t)))


@pytest.mark.parametrize("mode", MODES)
def test_the_two_references_agree(prepared, mode):
    random = np.random.default_rng(MODES.index(mode))
    for seed in range(80):
        graph = random_gradient(random, mode)
        assert_they_agree_on_any_fill(prepared, graph, random, seed)


@pytest.mark.parametrize("mode", MODES)
def test_backward_is_the_adjoint_of_forward(mode):
    random = np.random.default_rng(10 + MODES.index(mode))
    for _ in range(60):
        node = random_gradient(random, mode).nodes[0]
        attrs = {name: node.attrs[name] for name in attrs_of()} | {"padding_mode": "zero_pad"}
        dims, index = node.ports["dx"].dims, "int32" if mode == "maxpool" else None
        x, dy = (random.normal(size=node.ports[port].dims) for port in ("dx", "dy"))
        forward = on_inputs(graph_of(pool_json(dims, index=index, **attrs)), {DX: x})
        saved = {INDEX: forward[INDEX].value} if index else {}
        dx = on_inputs(graph_of(gradient_json(dims, attrs, index=index)), {DY: dy, **saved})[DX]
        assert (dx.value * x).sum() == pytest.approx((forward[DY].value * dy).sum(), abs=1e-10)


def by_pytorch(torch, graph, inputs, dtype):
    attrs, aten = graph.nodes[0].attrs, torch.ops.aten
    x = torch.zeros(graph.tensors[DX].dims, dtype=dtype)
    common = (torch.tensor(inputs[DY], dtype=dtype), x, attrs["window"], attrs["stride"])
    if attrs["resample_mode"] == "maxpool":
        index = torch.tensor(inputs[INDEX]).long()
        dx = aten.max_pool2d_with_indices_backward(*common, attrs["pre_padding"], 1, False, index)
    else:
        includes = attrs["resample_mode"] == "avgpool_include_padding"
        dx = aten.avg_pool2d_backward(*common, attrs["pre_padding"], False, includes, None)
    return dx.double().numpy()


@pytest.mark.parametrize("mode", MODES)
def test_pytorch_agrees_in_fp64_and_passes_in_fp32_but_not_3_percent_higher(torch, mode):
    random = np.random.default_rng(20 + MODES.index(mode))
    for seed in range(100):
        window, dtype = sizes(random, 2, 1, 7), pick(random, FLOATS)
        pad = tuple(int(random.integers(size // 2 + 1)) for size in window)
        attrs = attrs_of(mode, window, sizes(random, 2, 1, 3), pad)
        graph = graph_of(gradient_json((2, 3, *sizes(random, 2, 7, 14)), attrs, dtype))
        fill = pick(random, FILLS)
        inputs, outputs = by_numpy(graph, fill, seed=seed)
        wanted, bound = outputs[DX]
        exact, got = (by_pytorch(torch, graph, inputs, t) for t in (torch.float64, torch.float32))
        assert_unrounded_or_nearest(outputs[DX], exact, graph.tensors[DX], atol=1e-6 * bound.max())
        dx = graph.tensors[DX].type
        assert shares_of_bound(rounded(got, dtype), wanted, bound, dx).max() <= 1
        may_be_flushed = (fill, dtype) == ("edges", "half")
        assert (
            may_be_flushed
            or shares_of_bound(rounded(1.03 * got, dtype), wanted, bound, dx).max() > 1
        )


def test_any_index_in_range_is_honoured_and_a_lone_term_is_exact():
    graph = graph_of(gradient_json((1, 1, 1, 6), attrs_of(window=(1, 2))))
    dy, index = np.array([[1.0, 2, 4, 8, 16], [5, -1, 0, 5, 6]]).reshape(2, 1, 1, 1, 5)
    dx = on_inputs(graph, {DY: dy, INDEX: index})[DX]
    assert dx.value.ravel().tolist() == [4, 0, 0, 0, 0, 9]
    assert not dx.error[..., :5].any()


@pytest.mark.parametrize("x", [(2, 3, 9, 8), (4, 64, 60, 50)])
def test_a_derived_index_lies_in_its_window(x):
    attrs = attrs_of(window=(3, 4), stride=(1, 2), pad=(1, 2)) | {"padding_mode": "zero_pad"}
    case = Case("test", graph_of(gradient_json(x, attrs)))
    index = sources_for(case, "own", None, PLAIN)[INDEX].values()
    _, _, rows, columns = np.nonzero(index >= 0)
    row, column = np.divmod(index[index >= 0], x[3])
    assert set(row - rows + 1) == {0, 1, 2}
    assert set(column - 2 * columns + 2) == {0, 1, 2, 3}
    assert index.min() == -1


def test_a_maximum_too_close_to_call_leaves_only_its_window_undefined(prepared):
    attrs, blur = attrs_of(window=(2, 2), stride=(2, 2)), attrs_of(MODES[1], (1, 1))
    x, dx = (tensor(uid, "x", (2, 9, 8, 8)) for uid in (3, DX))
    blurred = tensor(4, "blurred", x.dims, "bfloat16", virtual=True)
    y = tensor(DY, "y", (2, 9, 4, 4), virtual=True)
    index = tensor(INDEX, "index", y.dims, "int32", virtual=True)
    nodes = [
        ("ResampleFwd", {"x": x, "y": blurred}, blur),
        ("ResampleFwd", {"x": blurred, "y": y, "index": index}, attrs | {"generate_index": True}),
        ("ResampleBwd", {"dy": y, "index": index, "dx": dx}, attrs),
    ]
    graph = graph_of(graph_json([(op_named(op), *rest) for op, *rest in nodes]))
    undefined = np.isinf(by_numpy(graph)[1][DX].error).reshape(2, 9, 4, 2, 4, 2).sum(axis=(3, 5))
    assert set(undefined.ravel()) == {0, 4}
    assert undefined.mean() < 0.4
    assert_references_agree(prepared, graph)


@pytest.mark.parametrize("mode", MODES[:2])
def test_a_sample_gives_what_the_whole_gives_there(mode):
    graph = graph_of(gradient_json((9, 40, 21, 19), attrs_of(mode)))
    assert_a_sample_equals_the_whole(graph, rtol=1e-12, atol=0)


def test_a_maximum_needs_its_index():
    graph = parse_graph(gradient_json((2, 3, 7, 5), attrs_of(), index=None))
    assert "index: maxpool needs" in graph.contradiction()

import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.graph.arrays import rounded
from hipclaim.ops.registry import op_named
from hipclaim.suite.graph_json import graph_json, parse_graph
from hipclaim.suite.metadata import FILLS
from hipclaim_reference import evaluate
from support.bounds import assert_a_sample_equals_the_whole
from support.graphs import graph_of, single, tensor
from support.references import (
    FLOATS,
    PLAIN,
    any_strides,
    assert_references_agree,
    assert_they_agree_on_any_fill,
    by_numpy,
    on_inputs,
    pick,
    sizes,
)

OPS = ("LrnFwd", "LrnBwd")
MODES = ("across_channels", "within_channel")
UIDS = {"x": 0, "dy": 1, "y": 2, "dx": 2}
X, DY, OUT = 0, 1, 2
ATTRS = {"lrn_mode": MODES[0], "window_size": 5, "alpha": 2.0, "beta": 0.75, "k": 1.0}


def ports_of(op):
    return (*op_named(op).inputs, *op_named(op).outputs)


def lrn_json(op="LrnFwd", dims=(2, 7, 6, 9), dtype="float", **attrs):
    ports = {port: tensor(UIDS[port], port, dims, dtype) for port in ports_of(op)}
    return single(op, ports, ATTRS | attrs)


def random_lrn(random, op, dims=None):
    attrs = {
        "lrn_mode": pick(random, MODES),
        "window_size": int(random.integers(1, 9)),
        "alpha": pick(random, (0, 1e-4, 1e-3, 1, 7.3)),
        "beta": pick(random, (0, 0.1, 0.5, 0.75, 1, 2.2, -0.5)),
        "k": pick(random, (0.01, 0.3, 1, 2)),
    }
    dims, dtype = dims or (*sizes(random, 1, 1, 2), *sizes(random, 3, 1, 7)), pick(random, FLOATS)
    ports = {port: any_strides(random, UIDS[port], port, dims, dtype) for port in ports_of(op)}
    return graph_of(single(op, ports, attrs))


def computed(graph, inputs):
    return on_inputs(graph, inputs)[OUT]


def passes(got, graph, wanted):
    stored = rounded(np.asarray(got, np.float64), graph.tensors[OUT].dtype)
    return bool((np.abs(stored - wanted.value) <= wanted.error).all())


@pytest.mark.parametrize("op", OPS)
def test_the_two_references_agree(prepared, op):
    random = np.random.default_rng(OPS.index(op))
    for seed in range(100):
        graph = random_lrn(random, op)
        assert_they_agree_on_any_fill(prepared, graph, random, seed)


def chain():
    """Backward, with both of its inputs from a forward pass."""
    x, dx = (tensor(uid, name, (2, 7, 4, 5)) for uid, name in ((X, "x"), (OUT, "dx")))
    y = tensor(1, "y", x.dims, "half", virtual=True)
    nodes = [("LrnFwd", {"x": x, "y": y}), ("LrnBwd", {"dy": y, "x": y, "dx": dx})]
    return graph_of(graph_json([(op_named(op), ports, ATTRS) for op, ports in nodes]))


def test_the_two_references_carry_errors_alike(prepared):
    for fill in FILLS:
        assert_references_agree(prepared, chain(), fill)


def test_an_intermediate_may_be_rounded_to_its_type():
    inputs, outputs = by_numpy(chain())
    forward, backward = (graph_of(lrn_json(op, inputs[X].shape)) for op in OPS)
    y = rounded(computed(forward, inputs).value, "half")
    got = computed(backward, {X: y, DY: y}).value
    assert passes(got, chain(), outputs[OUT])
    assert not passes(1.03 * got, chain(), outputs[OUT])


def by_pytorch(torch, graph, inputs, dtype):
    functional, attrs = torch.nn.functional, graph.nodes[0].attrs
    size, alpha, beta, k = (attrs[name] for name in ("window_size", "alpha", "beta", "k"))
    x = torch.tensor(inputs[X], dtype=dtype, requires_grad=True)
    if attrs["lrn_mode"] == "across_channels":
        # PyTorch's even window reaches further back, where MIOpen's reaches further on.
        y = functional.local_response_norm(x.flip(1), size, alpha, beta, k).flip(1)
    else:
        squares = functional.pad(x * x, [(size - 1) // 2, size // 2] * 2)
        y = x / (k + alpha * functional.avg_pool2d(squares, size, stride=1)) ** beta
    if DY not in inputs:
        return y.detach().numpy()
    return torch.autograd.grad(y, x, torch.tensor(inputs[DY], dtype=dtype))[0].numpy()


@pytest.mark.parametrize("op", OPS)
def test_pytorch_agrees_in_fp64_and_passes_in_fp32(torch, op):
    random = np.random.default_rng(10 + OPS.index(op))
    for seed in range(200):
        graph = random_lrn(random, op)
        inputs, outputs = by_numpy(graph, pick(random, FILLS), seed=seed)
        wanted = outputs[OUT]
        exact = by_pytorch(torch, graph, inputs, torch.float64)
        assert (np.abs(exact - wanted.value) <= 1e-6 * wanted.error).all(), graph.to_json()
        got = by_pytorch(torch, graph, inputs, torch.float32)
        assert passes(got, graph, wanted), graph.to_json()


def running_sums(terms, axes, before, after):
    """Each window's sum from the one before, by adding a term and taking one away."""
    for axis in axes:
        line = np.moveaxis(terms, axis, 0)
        sums, total = np.empty_like(line), np.zeros_like(line[0])
        for place in range(-after, len(line)):
            if place + after < len(line):
                total = total + line[place + after]
            if place > before:
                total = total - line[place - before - 1]
            if place >= 0:
                sums[place] = total
        terms = np.moveaxis(sums, 0, axis)
    return terms


def by_running_sums(graph, inputs, kept_in="float"):
    """In fp32, with exp and log for the power. The scale and y pass through `kept_in`."""
    attrs = graph.nodes[0].attrs
    size, axes = attrs["window_size"], (1,) if attrs["lrn_mode"] == MODES[0] else (2, 3)
    alpha, beta, k = (np.float32(attrs[name]) for name in ("alpha", "beta", "k"))
    weight, x = alpha / np.float32(size ** len(axes)), inputs[X].astype(np.float32)

    def kept(values):
        return rounded(values.astype(np.float64), kept_in).astype(np.float32)

    scale = kept(k + weight * running_sums(x * x, axes, (size - 1) // 2, size // 2))
    gain = np.exp(-beta * np.log(scale))
    if DY not in inputs:
        return x * gain
    dy = inputs[DY].astype(np.float32)
    ratios = running_sums(dy * kept(x * gain) / scale, axes, size // 2, (size - 1) // 2)
    return dy * gain - 2 * beta * weight * x * ratios


@pytest.mark.parametrize("op", OPS)
def test_running_sums_pass_and_3_percent_more_does_not(op):
    random = np.random.default_rng(20 + OPS.index(op))
    for seed in range(150):
        dims = pick(random, ((1, 300, 2, 3), (1, 2, 40, 45), (2, 5, 6, 7)))
        graph, fill = random_lrn(random, op, dims), pick(random, FILLS)
        inputs, outputs = by_numpy(graph, fill, seed=seed)
        got, context = by_running_sums(graph, inputs), f"{fill} of {graph.to_json()}"
        assert np.abs(outputs[OUT].value).max() <= graph.tensors[OUT].type.largest, context
        assert passes(got, graph, outputs[OUT]), context
        # A gradient's two parts may all but cancel, where x and dy have one sign.
        may_be_flushed = np.abs(got).max() < 64 * graph.tensors[OUT].type.smallest_normal
        if fill in ("own", "integers") or (op == "LrnFwd" and not may_be_flushed):
            assert not passes(1.03 * got, graph, outputs[OUT]), context


@pytest.mark.parametrize("dtype", ["half", "bfloat16"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("op", OPS)
def test_a_16_bit_scale_must_be_declared(op, mode, dtype):
    graph = graph_of(lrn_json(op, dtype=dtype, lrn_mode=mode))
    inputs, outputs = by_numpy(graph)
    assert not passes(by_running_sums(graph, inputs, dtype), graph, outputs[OUT])
    for fill in FILLS:
        inputs, outputs = by_numpy(graph, fill, Numerics(narrow_partial_sums=True))
        assert passes(by_running_sums(graph, inputs, dtype), graph, outputs[OUT]), fill


@pytest.mark.parametrize("op", OPS)
def test_rounded_operands_must_be_declared(op):
    graph = graph_of(lrn_json(op))
    for numerics in (PLAIN, Numerics(rounded_operands="bfloat16")):
        inputs, outputs = by_numpy(graph, numerics=numerics)
        got = by_running_sums(graph, {uid: rounded(v, "bfloat16") for uid, v in inputs.items()})
        assert passes(got, graph, outputs[OUT]) == (numerics != PLAIN)


def test_a_spike_does_not_excuse_the_rest_of_its_line():
    graph = graph_of(lrn_json(dims=(1, 20, 1, 1)))
    x = np.array([1e5, *[1.0] * 19]).reshape(1, 20, 1, 1)
    wanted = computed(graph, {X: x})
    assert (wanted.error < 1e-3 * wanted.value).all()
    assert not passes(by_running_sums(graph, {X: x}), graph, wanted)


@pytest.mark.parametrize(("mode", "dims"), [(MODES[0], (1, 3, 1, 1)), (MODES[1], (1, 1, 1, 3))])
def test_an_even_window_reaches_further_on_and_padding_counts(mode, dims):
    area = 2 if mode == MODES[0] else 4
    graph = graph_of(lrn_json(dims=dims, lrn_mode=mode, window_size=2, alpha=area, beta=1))
    y = computed(graph, {X: np.array([-3.0, 1, 2]).reshape(dims)}).value
    np.testing.assert_allclose(y.ravel(), [-3 / 11, 1 / 6, 2 / 5], rtol=1e-14)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_backward_is_the_gradient_by_finite_differences(mode, size):
    forward, backward = (graph_of(lrn_json(op, lrn_mode=mode, window_size=size)) for op in OPS)
    inputs, outputs = by_numpy(backward)
    step = 1e-6 * np.random.default_rng(size).normal(size=inputs[X].shape)
    up, down = (computed(forward, {X: inputs[X] + sign * step}).value for sign in (1, -1))
    change = ((up - down) / 2 * inputs[DY]).sum()
    assert change == pytest.approx((outputs[OUT].value * step).sum(), rel=1e-7, abs=0)


@pytest.mark.parametrize("op", OPS)
def test_the_extreme_fill_overflows_a_square_in_fp16(op):
    inputs, _ = by_numpy(graph_of(lrn_json(op, dtype="half")), "extreme")
    assert np.abs(inputs[X]).min() > 256


@pytest.mark.parametrize("mode", MODES)
def test_a_sample_gives_what_the_whole_gives_there(mode):
    graph = graph_of(lrn_json("LrnBwd", (4, 30, 21, 19), lrn_mode=mode))
    assert_a_sample_equals_the_whole(graph, rtol=1e-9, atol=0)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"dims": (2, 3, 4)}, "x: needs N, C, H and W"),
        ({"window_size": 0}, "window_size: must be 1 to"),
        ({"alpha": float("inf")}, "alpha: must be finite"),
    ],
)
def test_a_contradiction_names_its_field(changes, cause):
    assert cause in parse_graph(lrn_json(**changes)).contradiction()


@pytest.mark.parametrize("changes", [{"k": 0}, {"alpha": -1}, {"dtype": "int8"}])
def test_what_has_no_reference_is_named(changes):
    assert "LrnFwdAttributes with " in evaluate.missing_reference(graph_of(lrn_json(**changes)))

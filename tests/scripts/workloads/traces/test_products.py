"""Each case's reference gives what the traced call gives, with that call's strides."""

from functools import partial

import numpy as np
import pytest

from hipclaim.suite.graph_json import parse_graph
from hipclaim_scripts.workloads.wanted import Unconverted, Wanted
from support.references import on_inputs, pick, sizes
from support.traces import record


@pytest.fixture
def F(torch):
    return torch.nn.functional


@pytest.fixture
def draw(torch):
    """Small whole numbers, so that every order of summation gives one result."""
    generator = torch.Generator().manual_seed(0)

    def drawn(*dims, dtype=torch.float32, is_last=False):
        values = torch.randint(-3, 4, dims, generator=generator).to(dtype)
        return values.movedim(1, -1).contiguous().movedim(-1, 1) if is_last else values

    return drawn


def traced(work):
    """Its result, and the graphs of its cases."""
    results = []
    found = record(lambda: results.append(work()))
    assert not [each for each in found if isinstance(each, Unconverted)]
    assert all(each.calls == 1 for each in found if isinstance(each, Wanted))
    return results[0], [parse_graph(each.draft.graph) for each in found if isinstance(each, Wanted)]


def steps(dims, strides):
    return [stride for size, stride in zip(dims, strides, strict=True) if size > 1]


def assert_computes(graph, inputs, outputs, tolerance=1e-6):
    """Both are in the order of the graph's tensors."""
    given = [tensor for tensor in graph.inputs if tensor.value is None]
    values = {t.uid: np.full(t.dims, t.value) for t in graph.inputs if t.value is not None}
    pairs = list(zip(given, inputs, strict=True))
    values |= {t.uid: x.detach().double().numpy().reshape(t.dims) for t, x in pairs}
    estimates = on_inputs(graph, values)
    for tensor, actual in zip(graph.outputs, outputs, strict=True):
        wanted = actual.detach().double().numpy().reshape(tensor.dims)
        np.testing.assert_allclose(estimates[tensor.uid].value, wanted, tolerance, tolerance)
        pairs.append((tensor, actual))
    for tensor, actual in pairs:
        assert steps(tensor.dims, tensor.strides) == steps(actual.shape, actual.stride())
        if tensor.name != "index":
            assert tensor.type.numpy_name == str(actual.dtype).removeprefix("torch.")


def by_name(graph, **tensors):
    return [tensors[tensor.name] for tensor in graph.inputs]


@pytest.mark.parametrize("seed", range(30))
def test_a_convolution_and_its_gradients(torch, F, draw, seed):
    random = np.random.default_rng(seed)
    axes, is_transposed, groups = 1 + seed % 3, seed % 2, pick(random, (1, 1, 2, 4))
    channels, filters = groups * pick(random, (1, 2, 3)), groups * pick(random, (1, 2))
    stride, dilation = sizes(random, axes, 1, 3), sizes(random, axes, 1, 2)
    options = {"stride": stride, "dilation": dilation, "padding": sizes(random, axes, 1, 2)}
    if is_transposed:
        options["output_padding"] = [
            int(random.integers(max(pair))) for pair in zip(stride, dilation, strict=True)
        ]
    pair = (channels, filters // groups) if is_transposed else (filters, channels // groups)
    is_last = partial(pick, random, (False, axes == 2))
    dtype = pick(random, (torch.float32, torch.float64))
    x = draw(2, channels, *sizes(random, axes, 5, 7), dtype=dtype, is_last=is_last())
    w = draw(*pair, *sizes(random, axes, 2, 3), dtype=dtype, is_last=is_last())
    leaves = [x, w, draw(filters, dtype=dtype)][: pick(random, (2, 3))]
    leaves = [leaf.requires_grad_() for leaf in leaves]
    convolve = getattr(F, f"conv{'_transpose' * is_transposed}{axes}d")

    y, [forward] = traced(lambda: convolve(*leaves, groups=groups, **options))
    operands = dict(zip(("x", "w", "in_1"), leaves, strict=False))
    assert_computes(forward, by_name(forward, dy=x, **operands), [y])

    dy = draw(*y.shape, dtype=dtype)
    gradients, graphs = traced(lambda: torch.autograd.grad(y, leaves, dy))
    assert len(graphs) == len(leaves)
    ports = {"x": dy, "dy": x} if is_transposed else {"x": x, "dy": dy}
    for graph, gradient in zip(graphs[:2], gradients, strict=False):
        assert_computes(graph, by_name(graph, w=w, **ports), [gradient])
    if len(leaves) == 3:
        assert_computes(graphs[2], [dy], [gradients[2]])


def test_only_the_gradients_that_were_asked_for(torch, F, draw):
    x, w = draw(2, 3, 5, 5), draw(4, 3, 3, 3).requires_grad_()
    y, dy = F.conv2d(x, w, draw(4)), draw(2, 4, 3, 3)
    _, [graph] = traced(lambda: torch.autograd.grad(y, w, dy))
    assert [node.op.name for node in graph.nodes] == ["ConvolutionWrw"]


def test_a_bias_gradient_with_nothing_to_sum(torch, F, draw):
    """As in a squeeze-and-excitation block, with a batch of one."""
    bias, dy = draw(4).requires_grad_(), draw(1, 4, 1, 1)
    y = F.conv2d(draw(1, 3, 1, 1), draw(4, 3, 1, 1), bias)
    gradients, [graph] = traced(lambda: torch.autograd.grad(y, bias, dy))
    assert_computes(graph, [dy], [gradients[0].view_as(dy)])


def test_a_sum_of_products_is_those_products(torch, draw):
    c, a, b = draw(3, 5), draw(1, 3, 4), draw(1, 4, 5)
    y, [_, graph] = traced(lambda: torch.addbmm(c, a.hsplit(1)[0], b, beta=2, alpha=3))
    assert_computes(graph, [a[0], b[0], c], [y])


def test_a_back_end_that_is_called_by_name(torch, draw):
    aten, x, w, bias = torch.ops.aten, draw(2, 4, 6, 7), draw(4, 4, 3, 2), draw(8)[::2]
    for work in (
        lambda: aten._slow_conv2d_forward(x, w, (3, 2), bias, (2, 1), (1, 0)),
        lambda: aten.slow_conv_dilated2d(x, w, (3, 2), bias, (2, 1), (1, 0), (1, 2)),
        lambda: aten.slow_conv_transpose2d(x, w, (3, 2), bias, (2, 1), (1, 0), (1, 0), (1, 2)),
    ):
        y, [graph] = traced(work)
        assert_computes(graph, by_name(graph, x=x, dy=x, w=w, in_1=bias), [y])


def test_the_arguments_of_each_convolution_are_those_of_its_schema(torch):
    from hipclaim_scripts.workloads.traces.ops.convolution import _BACKWARD, _SCHEMAS

    short = {"input": "x", "self": "x", "weight": "w", "padding": "pad", "grad_output": "dy"}
    short |= {"output_padding": "extra", "output_mask": "mask"}
    short |= {"kernel_size": "_", "bias_sizes": "_"}
    for name, ours in (_SCHEMAS | {"convolution_backward": _BACKWARD}).items():
        schema = getattr(torch.ops.aten, name).default._schema
        theirs = [short.get(each.name, each.name) for each in schema.arguments]
        assert ours.split() == theirs[: len(ours.split())], name


def test_products(torch, F, draw):
    a, b, c, v, u = draw(5, 14)[:, ::2], draw(3, 7).t(), draw(5, 3), draw(14)[::2], draw(5)
    left, right, bias, out = draw(4, 5, 7), b.expand(4, 7, 3), draw(3), draw(3, 5).t()
    rows, one, updated = draw(5, 7), torch.tensor(2.0), c.clone()
    wide = [each.double() for each in (a, b, c)]
    narrow = [each.to(torch.int8) for each in (rows, b)]
    for work, inputs in (
        (lambda: a @ b, [a, b]),
        (lambda: torch.mm(a, b, out=out), [a, b]),
        (lambda: F.linear(rows, b.t(), bias), [rows, b, bias]),
        (lambda: torch.addmm(c, a, b, beta=0.5, alpha=-2), [a, b, c]),
        (lambda: torch.addmm(one, a, b), [a, b, one]),
        (lambda: torch.addmm(c, a, b, beta=0), [a, b]),
        (lambda: torch.addmm(wide[2], *wide[:2], alpha=0.1), wide),
        (lambda: updated.addmm_(a, b, beta=3), [a, b, c]),
        (lambda: torch.bmm(left, right), [left, right]),
        (lambda: torch.baddbmm(c, left, right, alpha=0.25), [left, right, c]),
        (lambda: a @ v, [a, v]),
        (lambda: v @ v, [v, v]),
        (lambda: torch.addmv(u, a, v, beta=2), [a, v, u]),
        (lambda: torch._addmm_activation(bias, a, b), [a, b, bias]),
        (lambda: torch._addmm_activation(bias, a, b, use_gelu=True), [a, b, bias]),
        (lambda: torch._int_mm(*narrow), narrow),
    ):
        result, [graph] = traced(work)
        assert_computes(graph, inputs, [result], 1e-5)


def test_a_scaled_product(torch, draw):
    a, b = draw(16, 32, dtype=torch.float8_e4m3fn), draw(16, 32, dtype=torch.float8_e4m3fn).t()
    scales, bias = (torch.tensor(0.5), torch.tensor(4.0)), draw(16)
    result, [graph] = traced(lambda: torch._scaled_mm(a, b, *scales, bias, out_dtype=torch.float32))
    assert_computes(graph, [a, b, *scales, bias], [result])


def pools(F, random, axes):
    window = sizes(random, axes, 2, 3)
    shared = {"kernel_size": window, "ceil_mode": pick(random, (False, True, True))}
    shared |= pick(random, ({}, {"stride": sizes(random, axes, 1, 3)}))
    padded = shared | {"padding": sizes(random, axes, 0, 1)}
    average = getattr(F, f"avg_pool{axes}d")
    yield partial(getattr(F, f"max_pool{axes}d"), return_indices=True, **padded)
    yield partial(average, count_include_pad=False, **padded)
    yield partial(average, **padded | {"ceil_mode": False})
    yield partial(average, **shared)
    if axes > 1:
        yield partial(average, divisor_override=5, **padded)
    counts = sizes(random, axes, 2, 3)
    yield partial(getattr(F, f"adaptive_avg_pool{axes}d"), output_size=counts)
    yield partial(getattr(F, f"adaptive_max_pool{axes}d"), output_size=counts, return_indices=True)


@pytest.mark.parametrize("seed", range(9))
def test_pooling_and_its_gradient(torch, F, draw, seed):
    random, axes = np.random.default_rng(seed), 1 + seed % 3
    dims = (2, 3, *(pick(random, (6, 7, 13 if axes < 3 else 4)) for _ in range(axes)))
    x = draw(*dims, is_last=axes == 2 and seed > 1)
    x = x + torch.rand(dims, generator=torch.Generator().manual_seed(seed)) / 2  # No ties.
    x = (x[0] if seed > 5 else x).detach().requires_grad_()
    for pool in pools(F, random, axes):
        result, [forward] = traced(partial(pool, x))
        y, *index = result if isinstance(result, tuple) else (result,)
        assert_computes(forward, [x], [y, *index])
        dy = draw(*y.shape)
        [dx], [backward] = traced(partial(torch.autograd.grad, y, x, dy))
        assert_computes(backward, [dy, *index], [dx])


def test_the_cpus_own_pooling_in_one_dim(F, draw):
    x = draw(2, 3, 8)
    y, [graph] = traced(lambda: F.max_pool1d(x, 3, 2, 1, ceil_mode=True))
    assert_computes(graph, [x], [y])


def test_what_no_graph_describes_is_refused(torch, F, draw):
    x, z, none = draw(1, 2, 8, 8), draw(2, 2, dtype=torch.complex64), draw(0, 3)
    sparse, dense = torch.eye(2).to_sparse(), draw(2, 2)
    for work, reason in (
        (lambda: F.max_pool2d(x, 2, dilation=2), "dilated"),
        (lambda: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True), "overhang"),
        (lambda: F.adaptive_avg_pool2d(x, 3), "windows differ"),
        (lambda: z @ z, "no type for"),
        (lambda: none @ none.t(), "no elements"),
        (lambda: torch.mm(sparse, dense), "sparse"),
    ):
        found = record(work)
        [refusal] = (each for each in found if isinstance(each, Unconverted))
        assert reason in refusal.reason
        assert not any(isinstance(each, Wanted) for each in found)


def test_a_memory_format_is_the_one_that_pytorch_suggests(torch):
    from hipclaim_scripts.workloads.traces.calls import Tensor
    from hipclaim_scripts.workloads.traces.memory import suggests_channels_last

    random = np.random.default_rng(0)
    for _ in range(300):
        rank = pick(random, (3, 4, 4, 5))
        x = torch.empty(sizes(random, rank, 1, 3)).permute(*random.permutation(rank).tolist())
        x = pick(random, (x, torch.empty(x.shape).movedim(-1, 1)))
        layout = torch.channels_last_3d if rank == 5 else torch.channels_last
        wanted = torch.ops.aten.is_strides_like_format(x, layout)
        assert suggests_channels_last(Tensor(tuple(x.shape), x.stride(), "float")) == wanted

import numpy as np
import pytest

from hipclaim.authoring.ops.convolution import convolution
from hipclaim.ops.convolution import convolved_dims
from hipclaim.ops.registry import op_named
from hipclaim.suite.metadata import FILLS
from support.graphs import conv_json, graph_of, single
from support.references import (
    FLOATS,
    any_strides,
    assert_references_agree,
    assert_they_agree_on_any_fill,
    by_numpy,
    pick,
    sizes,
)

DIRECTIONS = ("ConvolutionFwd", "ConvolutionBwd", "ConvolutionWrw")


def random_convolution(random, direction):
    rank = int(random.integers(1, 4))
    batch, groups, channels, filters = sizes(random, 4, 1, 3)
    window = sizes(random, rank, 1, 4 if rank < 3 else 3)
    attrs = {
        "pre_padding": sizes(random, rank, 0, 3),
        "post_padding": sizes(random, rank, 0, 2),
        "stride": sizes(random, rank, 1, 3),
        "dilation": sizes(random, rank, 1, 2),
        "conv_mode": pick(random, ("CROSS_CORRELATION", "CROSS_CORRELATION", "CONVOLUTION")),
    }
    spare = np.array(sizes(random, rank, 0, 4))
    reach = (np.array(window) - 1) * attrs["dilation"] + 1
    spatial = np.maximum(reach - attrs["pre_padding"] - attrs["post_padding"], 1) + spare
    x = (batch, groups * channels, *spatial.tolist())
    w = (groups * filters, channels, *window)
    op, integer = op_named(direction), random.random() < 0.2
    ports = {}
    for uid, dims in enumerate((x, w, convolved_dims(x, w, attrs))):
        port = op.roles[uid]
        whole = "int32" if port in op.outputs else "int8"
        ports[port] = any_strides(
            random, uid, port, dims, whole if integer else pick(random, FLOATS)
        )
    return graph_of(single(direction, ports, attrs))


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_the_two_references_agree(prepared, direction):
    random = np.random.default_rng(DIRECTIONS.index(direction))
    for seed in range(350):
        graph = random_convolution(random, direction)
        assert_they_agree_on_any_fill(prepared, graph, random, seed)


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("w", [(2, 32, 3, 2), (4, 16, 3, 2), (2, 32, 1, 1)])
@pytest.mark.parametrize("mode", ["CROSS_CORRELATION", "CONVOLUTION"])
def test_they_agree_on_large_images_and_few_filters(prepared, direction, w, mode):
    padding = (w[2] // 2, 0)
    document = conv_json(direction, (3, 32, 23, 19), w, pre_padding=padding, conv_mode=mode)
    assert_references_agree(prepared, graph_of(document))


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_numpy_agrees_with_pytorch(torch, direction):
    random = np.random.default_rng(10 + DIRECTIONS.index(direction))
    for seed in range(350):
        graph = random_convolution(random, direction)
        [node] = graph.nodes
        inputs, outputs = by_numpy(graph, seed=seed)
        x, w, dy = (
            torch.tensor(inputs.get(t.uid, np.zeros(t.dims)), requires_grad=True)
            for t in node.op.operands(node)
        )
        rank, attrs = x.dim() - 2, node.attrs
        pads = zip(attrs["pre_padding"][::-1], attrs["post_padding"][::-1], strict=True)
        y = getattr(torch.nn.functional, f"conv{rank}d")(
            torch.nn.functional.pad(x, [pad for pair in pads for pad in pair]),
            w.flip(list(range(2, 2 + rank))) if attrs["conv_mode"] == "CONVOLUTION" else w,
            stride=attrs["stride"],
            dilation=attrs["dilation"],
            groups=x.shape[1] // w.shape[1],
        )
        wanted = (y, *torch.autograd.grad(y, (x, w), dy))[DIRECTIONS.index(direction)]
        [got] = outputs.values()
        np.testing.assert_allclose(got.value, wanted.detach().numpy(), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize(
    ("dtype", "roundoff", "tiny"), [("half", 2**-11, 2**-14), ("float", 2**-24, 0)]
)
def test_the_bound_is_the_documented_one(dtype, roundoff, tiny):
    inputs, outputs = by_numpy(graph_of(conv_json(x=(1, 5, 3, 2), w=(1, 5, 3, 2), dtype=dtype)))
    terms = inputs[0] * inputs[1]
    size, root = abs(terms.sum()), np.sqrt((terms**2).sum())
    wanted = roundoff * size + 8 * np.sqrt(30) * 2**-24 * (root + size) + tiny
    assert outputs[2].error.item() == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("fill", FILLS[1:])
def test_fills_keep_a_long_sum_within_its_type(dtype, fill):
    graph = graph_of(conv_json("ConvolutionWrw", x=(9, 1, 211, 223), w=(2, 1, 1, 2), dtype=dtype))
    _, outputs = by_numpy(graph, fill)
    value, bound = outputs[1]
    assert 0 < np.abs(value).max() < graph.tensors[1].type.largest
    if fill == "integers":
        assert not bound.any()


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_four_spatial_dims_are_a_sum_of_pytorchs_three(torch, direction):
    steps = {"stride": (2, 1, 2, 1), "pad": (1, 0, 1, 0), "dilation": (1, 2, 1, 1), "groups": 2}
    problem = convolution(direction, (2, 4, 4, 3, 4, 5), 6, (3, 2, 2, 3), **steps)
    graph = graph_of(problem.stored().graph)
    inputs, found = by_numpy(graph, "own")
    x, w, dy = (
        torch.tensor(inputs.get(t.uid, np.zeros(t.dims)), requires_grad=True)
        for t in graph.tensors.values()
    )
    padded = torch.nn.functional.pad(x, (0, 0, 0, 0, 0, 0, 1, 1))

    def plane(at, tap):
        rest = (steps[name][1:] for name in ("stride", "pad", "dilation"))
        return torch.conv3d(padded[:, :, 2 * at + tap], w[:, :, tap], None, *rest, 2)

    y = torch.stack([sum(plane(at, tap) for tap in range(3)) for at in range(2)], 2)
    y.backward(dy.detach())
    [(uid, result)] = found.items()
    np.testing.assert_allclose(result.value, (x.grad, w.grad, y.detach())[uid], 1e-9, 1e-12)

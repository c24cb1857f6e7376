"""HIP_ENGINE's results, straight on a device. Inputs are small integers, so sums are exact."""

import random
from dataclasses import replace

import numpy as np
import pytest

from hipclaim import Buffer
from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution
from hipclaim.authoring.ops.resample import MODES, pooling
from hipclaim.graph.arrays import rounded, strided_view
from hipclaim_engines.hip import Engine
from support.graphs import graph_of

POISON = 0x7B
SLACK = 64
LOWEST_FLOAT = float(np.finfo(np.float32).min)


def execute(device, graph, inputs):
    """The outputs by name, and the workspace. No byte beside them may change."""
    Engine().check(graph, device.target)
    plan = Engine().build(graph, device)
    images = {uid: np.full(t.nbytes + SLACK, POISON, np.uint8) for uid, t in graph.tensors.items()}
    images["workspace"] = np.full(plan.workspace_bytes + SLACK, POISON, np.uint8)
    for tensor in graph.inputs:
        strided_view(images[tensor.uid], tensor)[...] = inputs[tensor.name]
    buffers = {key: Buffer(device.allocate(i.size), i.size - SLACK) for key, i in images.items()}
    for key, image in images.items():
        device.write(buffers[key].address, image)
    plan.run(buffers, buffers["workspace"])
    device.synchronize()
    after = {key: device.read(buffers[key].address, image.size) for key, image in images.items()}
    for buffer in buffers.values():
        device.free(buffer.address)
    outputs = {}
    for tensor in graph.outputs:
        got = strided_view(after[tensor.uid], tensor)
        strided_view(images[tensor.uid], tensor)[...] = got
        outputs[tensor.name] = got.astype(np.float64)
    workspace = images["workspace"][:-SLACK] = after["workspace"][:-SLACK]
    for key, image in images.items():
        np.testing.assert_array_equal(after[key], image)
    return outputs, workspace


def convolved_by_torch(node, inputs):
    torch = pytest.importorskip("torch")
    attrs, roles = node.attrs, node.op.roles
    x, w, y = (
        torch.tensor(inputs.get(port, np.zeros(node.ports[port].dims)), requires_grad=True)
        for port in roles
    )
    sides = zip(attrs["pre_padding"][::-1], attrs["post_padding"][::-1], strict=True)
    padded = torch.nn.functional.pad(x, [side for pair in sides for side in pair])
    filters = w.flip(list(range(2, w.ndim))) if attrs["conv_mode"] == "CONVOLUTION" else w
    convolve = getattr(torch.nn.functional, f"conv{x.ndim - 2}d")
    groups = x.shape[1] // w.shape[1]
    result = convolve(padded, filters, None, attrs["stride"], 0, attrs["dilation"], groups)
    results = dict(zip(roles, (*torch.autograd.grad(result, (x, w), y), result), strict=True))
    return {port: results[port].detach().numpy() for port in node.outputs}


def pooled_by_definition(node, inputs):
    attrs, x = node.attrs, inputs["x"]
    mode, dims = attrs["resample_mode"], node.ports["y"].dims
    y, index = np.zeros(dims), np.full(dims, -1.0)
    for at in np.ndindex(dims[2:]):
        best, winner = np.full(dims[:2], LOWEST_FLOAT), np.full(dims[:2], -1)
        total, count = np.zeros(dims[:2]), 0
        for tap in np.ndindex(attrs["window"]):
            source = np.multiply(at, attrs["stride"]) + tap - attrs["pre_padding"]
            real = bool(((source >= 0) & (source < x.shape[2:])).all())
            value = x[:, :, *source] if real else np.zeros(dims[:2])
            if real or attrs["padding_mode"] != "neg_inf_pad":
                position = np.ravel_multi_index(source, x.shape[2:]) if real else -1
                winner = np.where(value > best, position, winner)
                best = np.where(value > best, value, best)
            if mode != "maxpool":
                total += value
                count += real or mode == "avgpool_include_padding"
        y[:, :, *at] = best if mode == "maxpool" else total / max(count, 1)
        index[:, :, *at] = winner
    return {"y": y, "index": index}


def assert_right(device, draft, choices=range(-3, 4)):
    graph = graph_of(draft.graph)
    [node] = graph.nodes
    rng = np.random.default_rng(1)
    inputs = {t.name: rng.choice(np.array(choices, float), t.dims) for t in graph.inputs}
    oracle = pooled_by_definition if "window" in node.attrs else convolved_by_torch
    wanted = oracle(node, inputs)
    got, workspace = execute(device, graph, inputs)
    for tensor in graph.outputs:
        expected = rounded(wanted[tensor.name], tensor.dtype)
        np.testing.assert_array_equal(got[tensor.name], expected, err_msg=draft.id)
    return workspace


def random_window(rng, rank, dilated):
    """x's spatial dims, and attributes with which the window fits."""

    def draw(low, high):
        return [rng.randint(low, high) for _ in range(rank)]

    attrs = {"window": draw(1, 4), "stride": draw(1, 4), "pad": draw(0, 3), "post": draw(0, 3)}
    dilation = draw(1, 4 if dilated else 1)
    spatial = [
        max(1, step * (width - 1) + 1 - pre - post) + rng.randint(0, 5)
        for step, width, pre, post in zip(
            dilation, attrs["window"], attrs["pad"], attrs["post"], strict=True
        )
    ]
    return spatial, attrs | ({"dilation": dilation} if dilated else {})


def randomly_stored(rng, problem, dtype):
    layouts, patterns = (
        ("channels_first", "channels_last"),
        ("packed", "padded", "spread", "oddunit"),
    )
    own = {name: f"{rng.choice(layouts)} {rng.choice(patterns)}" for name in problem.operands}
    return problem.stored(dtype, **own)


@pytest.mark.parametrize("op", DIRECTIONS)
@pytest.mark.parametrize("dtype", ["fp32", "fp16", "bf16", "int8"])
def test_random_convolutions_equal_pytorchs(device, op, dtype):
    rng = random.Random(f"{op} {dtype}")
    for _ in range(25):
        spatial, attrs = random_window(rng, rng.randint(1, 3), dilated=True)
        groups = rng.randint(1, 3)
        x = (rng.randint(1, 3), groups * rng.randint(1, 3), *spatial)
        mode = rng.choice(["CROSS_CORRELATION", "CONVOLUTION"])
        problem = convolution(op, x, groups * rng.randint(1, 3), groups=groups, mode=mode, **attrs)
        assert_right(device, randomly_stored(rng, problem, dtype))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["fp32", "fp16", "bf16", "int8"])
def test_random_poolings_follow_the_definition(device, mode, dtype):
    rng = random.Random(f"{mode} {dtype}")
    choices = [-128, -2, -1, 0, 0, 1]
    if mode == "max" and dtype != "int8":
        choices += [np.nan, -np.inf]
    for _ in range(15):
        spatial, attrs = random_window(rng, rng.randint(2, 3), dilated=False)
        attrs["padding_mode"] = rng.choice(["zero_pad", "neg_inf_pad", "padding_not_set"])
        attrs["index"] = rng.choice([None, "int32", "int8" if np.prod(spatial) <= 128 else "int32"])
        problem = pooling(mode, (2, rng.randint(1, 4), *spatial), **attrs)
        assert_right(device, randomly_stored(rng, problem, dtype), choices)


@pytest.mark.parametrize("pad", [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)])
@pytest.mark.parametrize("post", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)])
def test_a_zero_ties_with_padding_by_its_place_in_the_window(each_kind, pad, post):
    problem = pooling("max", (4, 16, 3, 3, 3), 3, pad=pad, post=post, index="int8")
    assert_right(each_kind, problem.stored(), choices=[-1] * 7 + [0])


LONG = [
    convolution("ConvolutionFwd", (1, 67, 4, 5), 2, 3, pad=2),
    convolution("ConvolutionBwd", (1, 2, 6, 5), 131, 3, stride=(2, 1), pad=1),
    convolution("ConvolutionWrw", (3, 2, 19, 23), 3, (2, 3), pad=1, mode="CONVOLUTION"),
    pooling("avgexcl", (1, 3, 23, 29), (22, 27), stride=2, pad=(0, 2)),
    pooling("max", (2, 3, 5, 11, 13), (5, 11, 12), post=(0, 1, 0), index="int32"),
]


@pytest.mark.parametrize("problem", LONG, ids=lambda problem: problem.steps[0].op)
def test_long_sums_use_all_the_workspace_that_they_report(device, problem):
    workspace = assert_right(device, problem.stored())
    assert workspace.size > 0
    assert not (workspace.reshape(-1, 4) == POISON).all(axis=1).any()


def test_each_tensor_may_have_its_own_type(each_kind):
    problem = convolution("ConvolutionFwd", (2, 3, 6, 5), 4, (3, 2))
    assert_right(each_kind, problem.stored(x="bf16", w="fp32", y="fp16"))
    assert_right(each_kind, problem.stored("int8", y="fp32"), range(-128, 128))
    assert_right(each_kind, pooling("avgincl", (2, 3, 6, 5), (3, 2)).stored("fp16", y="bf16"))


@pytest.mark.parametrize("problem", LONG, ids=lambda problem: problem.steps[0].op)
def test_a_target_with_tiny_limits_gets_the_same_results(host, monkeypatch, problem):
    tiny = replace(host.target, max_grid=(2, 1, 1), max_block_threads=2)
    monkeypatch.setattr(host, "target", tiny)
    assert_right(host, problem.stored())

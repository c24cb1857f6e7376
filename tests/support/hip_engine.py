"""Running HIP_ENGINE: as a lane does, or straight on a device against plain definitions."""

import numpy as np
import pytest

from hipclaim import Buffer
from hipclaim.graph.arrays import rounded, strided_view
from hipclaim_engines.hip import Engine
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.settings import Settings
from support.graphs import graph_of

POISON = 0x7B
SLACK = 64
LOWEST_FLOAT = float(np.finfo(np.float32).min)


def assert_verified(prepared, case, context=""):
    result = run_case(case, Engine(), prepared, Settings(), lambda stage: None)
    assert (result.outcome, result.reason) == ("verified", ""), (context, result.reason)
    return result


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

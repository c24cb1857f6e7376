import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.ops.resample import pooled_dims
from hipclaim.suite.metadata import FILLS
from hipclaim_reference import evaluate
from hipclaim_reference.bounds.estimate import Texture
from support.graphs import graph_of, pool_json, single
from support.references import (
    FLOATS,
    any_strides,
    assert_they_agree_on_any_fill,
    by_numpy,
    pick,
    sizes,
)

MODES = ("maxpool", "avgpool_exclude_padding", "avgpool_include_padding")
LOWEST = float(np.finfo(np.float32).min)


def random_pooling(random, mode):
    rank = int(random.integers(2, 4))
    attrs = {
        "pre_padding": sizes(random, rank, 0, 2),
        "post_padding": sizes(random, rank, 0, 2),
        "stride": sizes(random, rank, 1, 3),
        "window": sizes(random, rank, 1, 4),
        "resample_mode": mode,
        "padding_mode": pick(random, ("zero_pad", "neg_inf_pad", "padding_not_set")),
        "generate_index": bool(random.integers(2)),
    }
    least = np.array(attrs["window"]) - attrs["pre_padding"] - attrs["post_padding"]
    x = (*sizes(random, 2, 1, 3), *(np.maximum(least, 1) + sizes(random, rank, 0, 4)).tolist())
    y, dtype = pooled_dims(x, attrs), pick(random, (*FLOATS, "int8"))
    ports = {"x": any_strides(random, 0, "x", x, dtype), "y": any_strides(random, 1, "y", y, dtype)}
    if attrs["generate_index"] and mode == "maxpool":
        ports["index"] = any_strides(random, 2, "index", y, "int32")
    return graph_of(single("ResampleFwd", ports, attrs))


@pytest.mark.parametrize("mode", MODES)
def test_the_two_references_agree(prepared, mode):
    random = np.random.default_rng(MODES.index(mode))
    for seed in range(150):
        graph = random_pooling(random, mode)
        assert_they_agree_on_any_fill(prepared, graph, random, seed)


@pytest.mark.parametrize("mode", MODES)
def test_numpy_agrees_with_pytorch(torch, mode):
    functional = torch.nn.functional
    random = np.random.default_rng(10 + MODES.index(mode))
    for seed in range(150):
        graph = random_pooling(random, mode)
        attrs, out = graph.nodes[0].attrs, graph.tensors[1].type
        inputs, outputs = by_numpy(graph, pick(random, ("own", "integers")), seed=seed)
        x, rank = torch.tensor(inputs[0]), len(attrs["window"])
        pairs = zip(attrs["pre_padding"][::-1], attrs["post_padding"][::-1], strict=True)
        pads = [pad for pair in pairs for pad in pair]
        window = (attrs["window"], attrs["stride"])
        if mode == "maxpool":
            lowest = LOWEST if out.is_float else out.lowest
            padding = lowest if attrs["padding_mode"] == "neg_inf_pad" else 0
            pool = getattr(functional, f"max_pool{rank}d")
            wanted, at = pool(functional.pad(x, pads, value=padding), *window, return_indices=True)
            places = torch.arange(x[0, 0].numel()).reshape(x.shape[2:])
            if 2 in outputs:
                index = functional.pad(places, pads, value=-1).flatten()[at]
                np.testing.assert_array_equal(outputs[2].value, index.numpy())
        else:
            total, count = (
                functional.pad(part, pads).unfold(2, window[0][0], window[1][0])
                for part in (x, torch.ones_like(x))
            )
            for axis in range(1, rank):
                total, count = (
                    part.unfold(2 + axis, window[0][axis], window[1][axis])
                    for part in (total, count)
                )
            total, count = (part.flatten(-rank).sum(-1) for part in (total, count))
            if mode == "avgpool_include_padding":
                count = torch.full_like(count, np.prod(attrs["window"]))
            wanted = total / count.clamp(min=1)
            wanted = wanted if out.is_float else wanted.trunc()
        np.testing.assert_allclose(outputs[1].value, wanted.numpy(), rtol=1e-12, atol=1e-15)


def pooled(row, **attrs):
    graph = graph_of(pool_json(x=(1, 1, 1, len(row)), window=(1, 2), index="int8", **attrs))
    x = np.array(row, float).reshape(1, 1, 1, -1)
    results = evaluate.on_cpu(graph, {0: x}, {0: Texture()}, Numerics())
    return [
        part.ravel().tolist() for part in (results[1].value, results[2].value, results[1].error)
    ]


def test_a_maximum_ignores_nan_and_the_first_of_equals_wins():
    assert pooled([np.nan, -2, -2, np.nan]) == [[-2, -2, -2], [1, 1, 2], [0, 0, 0]]


def test_zero_padding_competes_at_its_place_in_the_window():
    padded = {"pre_padding": (0, 1), "post_padding": (0, 1), "padding_mode": "zero_pad"}
    assert pooled([0, -1, 0], **padded)[:2] == [[0, 0, 0, 0], [-1, 0, 2, 2]]


def test_a_window_wholly_in_padding_gives_the_lowest_float():
    assert pooled([5], pre_padding=(0, 2)) == [[LOWEST, 5], [-1, 0], [0, 0]]


def test_a_window_of_nothing_but_nan_is_left_undefined():
    assert pooled([np.nan, np.nan, 1])[2] == [np.inf, 0]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("dtype", "least"), [("uint8", 200), ("int8", 100)])
def test_some_fill_reaches_the_top_of_an_integer_type(mode, dtype, least):
    graph = graph_of(pool_json(mode=mode, dtype=dtype))
    assert max(by_numpy(graph, fill)[1][1].value.max() for fill in FILLS) > least

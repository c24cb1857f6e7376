import numpy as np
import pytest

from hipclaim import Plan
from hipclaim.authoring.ops.block_scale import dequantize, scaled_matmul
from hipclaim.authoring.problem import between
from hipclaim.graph.arrays import numpy_type
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.ops.block_scale import NARROW_FLOATS
from hipclaim.suite.case import Case
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.metadata import FILLS
from hipclaim.suite.suite import Suite
from hipclaim_engines.hip import Engine
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.inputs import sources_for
from hipclaim_runner.case.settings import Settings
from support.bounds import assert_a_sample_equals_the_whole, passes
from support.graphs import graph_of, single, tensor, write_single
from support.references import (
    FLOATS,
    PLAIN,
    assert_they_agree_on_any_fill,
    assert_unrounded_or_nearest,
    by_numpy,
    pick,
    sizes,
)

SCALES = ("fp8_e8m0", "fp8_e8m0", "fp8_e4m3", "int8", *FLOATS)


def random_dequantize(random):
    x = sizes(random, random.integers(1, 5), 1, 7)
    block = sizes(random, random.integers(1, len(x) + 1), 1, 4)
    data = pick(random, (*NARROW_FLOATS, "int8", "float"))
    problem = dequantize(x, block, data, pick(random, SCALES), bool(random.random() < 0.3))
    stored = problem.stored(
        pick(random, FLOATS), x=pick(random, ("", "transposed")), scale="padded"
    )
    return graph_of(stored.graph)


def test_the_two_references_agree(prepared):
    random = np.random.default_rng(0)
    for seed in range(200):
        graph = random_dequantize(random)
        if seed % 5 == 0:
            types = (pick(random, NARROW_FLOATS), pick(random, NARROW_FLOATS))
            graph = graph_of(scaled_matmul((3, 70), (70, 5), *types).stored("fp16").graph)
        assert_they_agree_on_any_fill(prepared, graph, random, seed)


def test_numpy_agrees_with_pytorch(torch):
    random = np.random.default_rng(1)
    for seed in range(100):
        graph = random_dequantize(random)
        inputs, outputs = by_numpy(graph, pick(random, FILLS), seed=seed)
        x, scale = map(torch.tensor, inputs.values())
        attrs = graph.nodes[0].attrs
        for axis, block in enumerate(attrs["block_size"], -len(attrs["block_size"])):
            scale = scale.repeat_interleave(block, axis).narrow(axis, 0, x.shape[axis])
        wanted = x * (2**-scale if attrs["is_negative_scale"] else scale)
        assert_unrounded_or_nearest(outputs[2], wanted.numpy(), graph.tensors[2], rtol=1e-13)


def scaled(x, scale):
    return x * np.repeat(scale, 32, axis=1)[:, : x.shape[1]]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("data", NARROW_FLOATS)
def test_the_bound_passes_correct_kernels_alone(data, dtype):
    for scale in ("fp8_e8m0", "float"):
        graph = graph_of(dequantize((7, 77), data=data, scale=scale).stored(dtype).graph)
        for fill in FILLS:
            assert passes(graph, fill, scaled)
            assert not passes(graph, fill, lambda x, scale: 1.03 * scaled(x, scale))
    graph = graph_of(dequantize((7, 77), data=data, negative=True).stored(dtype).graph)
    for fill in FILLS:
        assert passes(graph, fill, lambda x, scale: scaled(x, np.exp2(-scale)))
        assert passes(
            graph, fill, lambda x, scale: scaled(x, np.exp(-scale * np.log(np.float32(2))))
        )


def block_by_block(a, a_scale, b, b_scale):
    """As matrix cores do it: each block's sum is scaled."""
    blocks = [slice(start, start + 32) for start in range(0, len(b), 32)]
    return sum(a[:, k] @ b[k] * a_scale[:, [n]] * b_scale[n] for n, k in enumerate(blocks))


@pytest.mark.parametrize("dtype", ["half", "bfloat16"])
@pytest.mark.parametrize("data", NARROW_FLOATS)
def test_every_fill_of_a_scaled_product_is_in_range_and_can_fail(data, dtype):
    graph = graph_of(scaled_matmul((9, 1031), (1031, 7), data, "fp4_e2m1").stored(dtype).graph)
    for fill in FILLS:
        [wanted] = by_numpy(graph, fill)[1].values()
        assert 1 < np.abs(wanted.value[np.isfinite(wanted.value)]).max() < 65504
        assert passes(graph, fill, block_by_block)
        assert not passes(graph, fill, lambda *inputs: 1.03 * block_by_block(*inputs))


def run(prepared, case, engine=None):
    return run_case(case, engine or Engine(), prepared, Settings(), lambda stage: None)


def loaded(folder, draft):
    write_single(folder, "quick/Scale/Case", draft.graph, draft.metadata)
    [entry] = Suite.find(folder).entries()
    return entry.load()


def test_default_scales_shrink_as_the_range_of_the_data_grows(tmp_path):
    draft = dequantize((16, 96)).filled("wide", x=between(-448, 448)).stored()
    scales = sources_for(loaded(tmp_path, draft), "own", None, PLAIN)[1].values()
    assert set(scales.ravel()) == {2.0**-9, 2.0**-8}


@pytest.mark.parametrize("data", NARROW_FLOATS)
def test_golden_files_hold_one_byte_for_each_code(prepared, tmp_path, data):
    codes = np.arange(2 ** DATA_TYPES[data].bits, dtype=np.uint8)
    x = codes.view(numpy_type(data)).astype(np.float32)
    codes = codes[~np.isinf(x)][1:]
    scales = np.uint8(120 + np.arange(-(-codes.size // 8)) % 16)
    factors = np.repeat(np.exp2(scales - 127.0), 8)[: codes.size]
    draft = dequantize((codes.size,), (8,), data).stored()
    path = write_single(tmp_path, "quick/Scale/Case", draft.graph)
    for uid, content in enumerate((codes, scales, np.float32(x[codes] * factors))):
        content.tofile(path.with_name(f"Case.tensor{uid}.bin"))
    result = run(prepared, loaded(tmp_path, draft))
    assert (result.outcome, set(result.references)) == ("verified", {"golden", "gpu", "cpu"})


class TakesAnything:
    name = "ANY"

    def check(self, graph, target):
        pass

    def build(self, graph, device):
        return Plan(lambda buffers, workspace: None)


@pytest.mark.parametrize("strides", ["padded", "far32"])
def test_sub_byte_data_that_is_not_dense_is_never_run(prepared, strides):
    case = Case("test", graph_of(dequantize((7, 77), data="fp6_e2m3").stored(x=strides).graph))
    for engine, outcome in ((Engine(), "declined"), (TakesAnything(), "unverifiable")):
        result = run(prepared, case, engine)
        assert result.outcome == outcome
        assert "not dense" in result.findings[0].text


@pytest.mark.parametrize(
    ("block", "scale", "cause"),
    [
        ((32,), (4, 2), "must be [4, 3]"),
        ((32, 1), (4, 3), "must be [1, 70]"),
        (None, (4, 3), "must be [4, 70]"),
        ((0,), (4, 3), "positive sizes"),
        ((1, 1, 32), (4, 3), "up to 2"),
    ],
)
def test_shapes_that_contradict_each_other_are_named(block, scale, cause):
    shapes = enumerate((("x", (4, 70)), ("scale", scale), ("y", (4, 70))))
    ports = {port: tensor(uid, port, dims) for uid, (port, dims) in shapes}
    document = single("BlockScaleDequantize", ports, {"block_size": block})
    assert cause in parse_graph(document).contradiction()


@pytest.mark.parametrize(
    "problem",
    [
        dequantize((300, 1024), (7, 32)),
        scaled_matmul((200, 512), (512, 300), "fp8_e4m3", "fp4_e2m1"),
    ],
)
def test_a_sample_gives_what_the_whole_gives_there(problem):
    assert_a_sample_equals_the_whole(graph_of(problem.stored().graph))

"""The tiled kernels, held against the plain ones."""

import os
import subprocess
import sys
from itertools import product

import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution
from hipclaim.authoring.ops.matmul import matmul
from hipclaim_reference import evaluate
from hipclaim_reference.bounds.estimate import Texture
from hipclaim_reference.gpu import packing, tiles
from hipclaim_reference.gpu.structures import View, errors_from
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.devices import open_device
from support.graphs import conv_json, graph_of
from support.references import PLAIN, pick, short_errors, sizes

STORED = {"double": np.float64, "float": np.float32, "half": np.float16, "int8": np.int8}
PACKED_AS = {"doubles": ["double"], "floats": ["float", "half", "int8"]}
AWKWARD = [
    {"x": (2, 19, 9, 8), "filters": 70, "window": (3, 2), "pad": (1, 2), "mode": "CONVOLUTION"},
    {"x": (3, 6, 19, 17), "filters": 36, "window": 5, "stride": (2, 3), "pad": 2, "groups": 2},
    {"x": (2, 20, 9, 10), "filters": 17, "window": 1, "stride": 2},
    {"x": (2, 5, 601), "filters": 7, "window": 4, "stride": 2, "dilation": 2, "pad": 3, "post": 0},
    {"x": (1, 70, 3, 4, 3), "filters": 66, "window": 2, "dilation": (1, 2, 1), "pad": (0, 1, 0)},
]
PROBLEMS = [
    *(convolution(op, **shape) for op in DIRECTIONS for shape in AWKWARD),
    matmul((65, 33), (33, 67)),
    matmul((2, 3, 20, 5), (6, 1, 5, 17)),
    matmul((130, 530), (530, 3)),
]
PADDED = [convolution(op, (2, 9, 7, 6), 10, 3, stride=(1, 2), pad=1) for op in DIRECTIONS]
each_kind_of_sum = pytest.mark.parametrize(
    "problem", [*PADDED, matmul((20, 520), (520, 9))], ids=[*DIRECTIONS, "Matmul"]
)


class Watched(PreparedDevice):
    """Lists its launches, and can leave out the plain kernel, which would mend any NaN."""

    tiles_alone = False

    def launch_blocks(self, source, kernel, items, *args):
        self.launched.append(kernel)
        if not (self.tiles_alone and source.parent.name == "ops"):
            super().launch_blocks(source, kernel, items, *args)


@pytest.fixture
def gpu(each_kind, monkeypatch):
    if each_kind.kind == "host":
        monkeypatch.setattr(each_kind, "busy_threads", 512)
    prepared = Watched(each_kind)
    yield prepared
    prepared.close()


def drawn(graph, random, dtype="double"):
    return {t.uid: random.uniform(-9, 9, t.dims).astype(STORED[dtype]) for t in graph.inputs}


def computed(gpu, graph, inputs, errors=None, numerics=PLAIN, step=0.0):
    """The values and the bounds. Inputs are stored with their axes in reverse."""
    gpu.next_fill()
    gpu.launched, views = [], {}
    for uid, values in inputs.items():
        [dtype] = (name for name, stored in STORED.items() if stored == values.dtype)
        strides = np.cumprod((1, *values.shape[:-1])).tolist()
        error = gpu.upload(short_errors(errors[uid].T)) if uid in (errors or {}) else 0
        views[uid] = View.of(gpu.upload(values.T), dtype, values.shape, strides, error)
    textures = dict.fromkeys(inputs, Texture(step))
    [out] = evaluate.on_gpu(graph, views, textures, numerics, gpu).values()
    values, bounds = (
        gpu.device.read(out.data, 8 * out.size),
        gpu.device.read(out.error, 4 * out.size),
    )
    return values.view(np.float64), errors_from(bounds.view(np.int32))


def took_tiles(gpu):
    return any("_tiles" in kernel for kernel in gpu.launched)


def assert_same_as_plain(gpu, *problem, alone=True, looser_by=1.2e-3, **more):
    gpu.least_tiled_work, gpu.tiles_alone = np.inf, False
    wanted, wanted_bounds = computed(gpu, *problem, **more)
    assert not took_tiles(gpu)
    # Else an element that the tiles miss would keep the plain kernel's result.
    gpu.next_fill()
    nbytes = 12 * wanted.size + 2**21
    gpu.device.set_bytes(gpu.scratch(nbytes), 0x7F, nbytes)
    gpu.least_tiled_work, gpu.tiles_alone = 0, alone
    values, bounds = computed(gpu, *problem, **more)
    assert took_tiles(gpu)
    usual = np.quantile(np.abs(wanted[np.isfinite(wanted)]), 0.9, method="higher")
    np.testing.assert_allclose(values, wanted, rtol=1e-12, atol=1e-13 * usual)
    leeway = looser_by if "pack_floats" in gpu.launched else 2e-6
    np.testing.assert_allclose(bounds, wanted_bounds, rtol=leeway)
    assert not (bounds < wanted_bounds * (1 - 2e-6)).any()
    return values, bounds


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.label)
@pytest.mark.parametrize("words", PACKED_AS)
def test_awkward_shapes(gpu, problem, words):
    random = np.random.default_rng(PROBLEMS.index(problem))
    graph = graph_of(problem.stored("fp32").graph)
    assert_same_as_plain(gpu, graph, drawn(graph, random, pick(random, PACKED_AS[words])))
    assert f"pack_{words}" in gpu.launched


def test_cdnas_matrix_instruction_on_the_emulator(toolchain):
    """In a process of its own, since one can emulate only one target."""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, __file__, "gfx942"], env=variables, check=True)


def emulate(arch):
    device = open_device("host", arch)
    device.busy_threads, module_of = 256, device.module_of
    # It would leave a trusted source to the plain host.
    device.module_of = lambda source, _: module_of(source, source.origin != tiles.SOURCE)
    gpu = Watched(device)
    for problem, dtype in product((matmul((65, 19), (19, 35)), PADDED[1]), ("float", "double")):
        graph = graph_of(problem.stored("fp32").graph)
        assert_same_as_plain(gpu, graph, drawn(graph, np.random.default_rng(0), dtype))
    device.settle()
    assert device.emulated_launches()


@each_kind_of_sum
@pytest.mark.parametrize("scales", [(2.0**50, 2.0**50), (2.0**-135, 2.0**90), (1e-30, 1e-30)])
def test_floats_of_any_size_need_no_plain_kernel(gpu, problem, scales):
    graph = graph_of(problem.stored("fp32").graph)
    inputs = drawn(graph, np.random.default_rng(0), "float")
    for values, scale in zip(inputs.values(), scales, strict=True):
        values *= np.float32(scale)
    assert_same_as_plain(gpu, graph, inputs)


@each_kind_of_sum
@pytest.mark.parametrize("out", ["fp32", "int8"])
def test_floats_of_very_different_sizes(gpu, problem, out):
    random, graph = np.random.default_rng(0), graph_of(problem.stored(out).graph)
    inputs = drawn(graph, random, "float")
    for values in inputs.values():
        values *= random.random(values.shape) < 0.2
        values.flat[:3] = 1e-30, 1e-9, 1e37 if out == "fp32" else 1e-20
    assert_same_as_plain(gpu, graph, inputs, alone=False)


def test_a_long_sum_of_squares_that_all_round_down_gets_no_smaller_bound(gpu, monkeypatch):
    monkeypatch.setattr(tiles, "_parts", lambda *_: 1)
    graph = graph_of(matmul((16, 2**14), (2**14, 8)).stored("fp32").graph)
    factor = np.float32(np.sqrt(1 + 0.999 * 2**-10))
    inputs = {t.uid: np.full(t.dims, factor) for t in graph.inputs}
    inputs[graph.inputs[0].uid][:, ::2] *= -1  # So that the bound is of the squares alone.
    assert_same_as_plain(gpu, graph, inputs, looser_by=4e-3)
    assert "pack_floats" in gpu.launched
    assert "join_parts" not in gpu.launched


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_random_windows(gpu, direction):
    random = np.random.default_rng([*DIRECTIONS].index(direction))
    for _ in range(15):
        window, dilation = sizes(random, 2, 1, 4), sizes(random, 2, 1, 3)
        graph = graph_of(
            conv_json(
                direction,
                (3, 16, *sizes(random, 2, 10, 12)),
                (16, 8, *window),
                pre_padding=sizes(random, 2, 0, 5),
                post_padding=sizes(random, 2, 0, 5),
                stride=sizes(random, 2, 1, 4),
                dilation=dilation,
                conv_mode=pick(random, ("CROSS_CORRELATION", "CONVOLUTION")),
            )
        )
        assert_same_as_plain(gpu, graph, drawn(graph, random, pick(random, list(STORED))))


@each_kind_of_sum
def test_errors_are_carried(gpu, problem):
    random, graph = np.random.default_rng(0), graph_of(problem.stored("fp32").graph)
    inputs = drawn(graph, random)
    errors = {uid: random.random(values.shape) for uid, values in inputs.items()}
    for uncertain in ([*errors][:1], [*errors][1:], errors):
        assert_same_as_plain(gpu, graph, inputs, {uid: errors[uid] for uid in uncertain})
    for error in errors.values():
        error.flat[0] = np.inf
    _, bounds = assert_same_as_plain(gpu, graph, inputs, errors, alone=False)
    assert 0 < np.isinf(bounds).sum() < bounds.size


@each_kind_of_sum
def test_special_values_reach_only_the_outputs_that_read_them(gpu, problem):
    random, graph = np.random.default_rng(0), graph_of(problem.stored("fp32").graph)
    specials = [*product([(np.inf, -np.inf), (np.nan, 1)], ("double", "float"))]
    for special, dtype in (*specials, ((1e-170, 1e170), "double")):
        inputs = drawn(graph, random, dtype)
        for values, value in zip(inputs.values(), special, strict=True):
            values.flat[0] = value
        for numerics in (PLAIN, Numerics(transform=True)):
            values, _ = assert_same_as_plain(gpu, graph, inputs, numerics=numerics, alone=False)
            assert np.isfinite(values).any()


@each_kind_of_sum
def test_exact_sums_stay_exact(gpu, problem):
    graph = graph_of(problem.stored("fp32").graph)
    inputs = drawn(graph, np.random.default_rng(0), "int8")
    _, bounds = assert_same_as_plain(gpu, graph, inputs, step=1.0)
    assert not bounds.any()


def test_a_split_sum_is_the_same_whatever_the_number_of_blocks(gpu, monkeypatch):
    graph = graph_of(convolution("ConvolutionWrw", (4, 9, 400), 8, 3).stored("fp32").graph)
    inputs, gpu.least_tiled_work = drawn(graph, np.random.default_rng(0)), 0
    first = computed(gpu, graph, inputs)
    assert "join_parts" in gpu.launched
    monkeypatch.setattr(gpu.device, "busy_threads", 256)
    np.testing.assert_array_equal(computed(gpu, graph, inputs), first)


@pytest.mark.parametrize(
    "problem",
    [
        convolution("ConvolutionFwd", (2, 8, 9, 9), 8, 3, groups=8),
        convolution("ConvolutionFwd", (8, 8, 9, 9), 8, 1, stride=2**20, pad=2**20),
        convolution("ConvolutionBwd", (8, 8, 16, 16), 8, 8, stride=8),
    ],
    ids=["depthwise", "huge padding", "many phases"],
)
def test_what_does_not_suit_tiles_takes_the_plain_kernel(gpu, problem):
    graph, gpu.least_tiled_work = graph_of(problem.stored("fp32").graph), 0
    values, _ = computed(gpu, graph, drawn(graph, np.random.default_rng(0)))
    assert values.any()
    assert not took_tiles(gpu)


def test_a_small_case_or_one_short_of_memory_takes_the_plain_kernel(gpu):
    graph = graph_of(PADDED[0].stored("fp32").graph)
    inputs = drawn(graph, np.random.default_rng(0))
    computed(gpu, graph, inputs)
    assert gpu.launched == ["convolution_forward"]
    gpu.least_tiled_work, gpu.usable_bytes = 0, 2**10
    computed(gpu, graph, inputs)
    assert gpu.launched == ["convolution_forward"]


def test_packing_divides_the_largest_indices_exactly():
    for dim in (1, 3, 7, 641, 2**15 + 1, 2**30 - 1, 2**30):
        axis = packing.Axis.of(dim, 0, dim, 1)
        for index in (2**30 - 1, 2**30 // dim * dim - 1, (2**30 - 1) // dim * dim):
            assert index * axis.multiplier >> axis.shift == index // dim


if __name__ == "__main__":
    emulate(sys.argv[1])

"""What every device must do. test_amd.py runs this file again, on the emulator's runtime."""

import ctypes
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hipclaim.engine.device import Buffer
from hipclaim_runner.devices.errors import CompileError, DeviceError, DeviceFault, OutOfMemory
from support.saved_sources import saved

KERNELS = Path(__file__).with_name("kernels")
DEFINES = {"T": "float", "N": 4}
ONE = (1,)


@pytest.fixture
def module(device):
    return device.compile(KERNELS / "contract.hip", DEFINES)


@pytest.fixture
def run(device, module):
    """Launch a kernel, with NumPy arrays standing for buffers, and update those arrays."""
    return lambda name, *args, **shape: launch(device, module.kernel(name), *args, **shape)


def launch(device, kernel, *args, grid=ONE, block=ONE, shared_bytes=0, threads=None):
    start = kernel.launch_threads if threads else kernel.launch
    arrays = {i: arg for i, arg in enumerate(args) if isinstance(arg, np.ndarray)}
    buffers = {i: Buffer(device.allocate(a.nbytes), a.nbytes) for i, a in arrays.items()}
    try:
        for i, array in arrays.items():
            device.write(buffers[i].address, array)
        values = [buffers.get(i, a) for i, a in enumerate(args)]
        start(threads or grid, block, values, shared_bytes)
        device.synchronize()
        for i, array in arrays.items():
            array.reshape(-1).view(np.uint8)[:] = device.read(buffers[i].address, array.nbytes)
    finally:
        for buffer in buffers.values():
            device.free(buffer.address)


def result(device, kernel):
    out = np.zeros(1, np.int32)
    launch(device, kernel, out)
    return out[0]


def test_describes_itself(device):
    assert device.name
    assert device.target.wave_size in (32, 64)
    assert device.memory_bytes > 2**20
    assert device.busy_threads > 0
    assert all(device.versions().values())


def test_every_thread_of_a_three_dimensional_launch_runs(run):
    out = np.zeros(2 * 3 * 4 * 5 * 3 * 2, np.int32)
    run("positions", out, grid=(2, 3, 4), block=(5, 3, 2))
    assert_array_equal(out, np.arange(out.size) + 4)


def test_defines_and_scalars(run):
    data = np.arange(128, dtype=np.float32)
    run("scale", data, np.float32(0.5), np.int64(100), grid=(2,), block=(64,))
    assert_array_equal(data, np.arange(128) * np.where(np.arange(128) < 100, 2, 1))


def test_a_kernel_without_launch_bounds_takes_the_largest_block(run):
    data = np.arange(1024 * 100, dtype=np.int32).reshape(1024, 100)
    wanted = data[:, ::-1].copy()
    run("crowded", data, block=(1024,))
    assert_array_equal(data, wanted)


def test_kernel_in_a_namespace(run):
    out = np.zeros(1, np.int32)
    run("library::store", out, ctypes.c_int(-9))
    assert out[0] == -9


@pytest.mark.parametrize(
    ("name", "dtype", "total"), [("sum<T, N>", np.float32, 10), ("sum<int64_t, 3>", np.int64, -6)]
)
def test_template_instances(run, name, dtype, total):
    out = np.zeros(1, dtype)
    run(name, np.arange(1, 9, dtype=dtype), out)
    assert out[0] == total


def test_structure_by_value(device, run):
    class Problem(ctypes.Structure):
        _fields_ = (
            ("sign", ctypes.c_int8),
            ("offset", ctypes.c_int64),
            ("weights", ctypes.c_float * 3),
            ("values", ctypes.c_void_p),
        )

    values, out = device.allocate(12), np.zeros(3)
    device.write(values, np.float32([1, 2, 3]))
    problem = Problem(-1, 2**40, (4, 5, 6), values)
    run("by_value", np.int8(-3), problem, np.float16(0.5), np.True_, out, block=(3,))
    device.free(values)
    assert_array_equal(out, (2**40 - 2.5 - np.array([4, 10, 18])) * 2)


@pytest.mark.parametrize("count", [300, 15000], ids=["small", "past 48 KiB"])
def test_static_and_dynamic_shared_memory(run, count):
    data = np.arange(count, dtype=np.int32)
    wanted = data[::-1] + data.sum() + len(range(0, 128, 3))
    run("shared_memory", data, np.int32(count), block=(128,), shared_bytes=data.nbytes)
    assert_array_equal(data, wanted)


def test_shuffles_and_votes_in_partial_waves_and_divergent_code(device, run):
    wave = device.target.wave_size
    threads = np.arange(wave + 24)
    lane, odd = threads % wave, threads % 2 == 1

    def ballot(votes):
        bits = np.where(votes, np.uint64(1) << lane.astype(np.uint64), np.uint64(0))
        return np.add.reduceat(bits, [0, wave]).view(np.int64)[threads // wave]

    out = np.zeros((threads.size, 10), np.int64)
    run("shuffles", out, block=(threads.size,))
    wanted = [
        lane,
        threads - lane + 3,
        np.where(lane < 2, threads, threads - 2),
        np.where(lane % 8 == 7, threads, threads + 1),
        threads ^ 5,
        threads // 4 * 4 + 1,
        ballot(threads % 3 == 0),
        np.where(threads < wave, 2, 1),
        ballot(odd) * odd,
        (threads ^ 2) * odd,
    ]
    assert_array_equal(out.T, wanted)


def test_lanes_meet_again_after_divergence(device, run):
    trips = np.random.default_rng(0).integers(0, 20, 1024, np.int32)
    wanted = trips.reshape(-1, device.target.wave_size).sum(axis=1)
    counter, out = np.zeros(1, np.uint64), np.zeros(wanted.size, np.int32)
    run("reduce_after_divergence", trips, counter, out, grid=(4,), block=(256,))
    assert_array_equal(out, wanted)
    assert counter[0] == 205


def test_atomics(run):
    fields = [
        ("wide", "u8", 96 << 33),
        ("precise", "f8", 24),
        ("plain", "f4", 48),
        ("most", "f4", 55),
        ("lowest", "f4", -40),
        ("unsafe", "f4", 192),
        ("count", "i4", 96),
        ("least", "i4", -95),
        ("swapped", "i4", 288),
        ("bits", "u4", 2**20 - 1),
        ("low", "f2", 96),
        ("high", "f2", 192),
        ("narrow", "f2", 96),
        ("brain", "u2", ml_dtypes.bfloat16(96).view(np.uint16)),
    ]
    totals = np.zeros(1, np.dtype([field[:2] for field in fields], align=True))
    run("atomics", totals, grid=(2,), block=(48,))
    assert {name: totals[0][name] for name, *_ in fields} == {f[0]: f[2] for f in fields}


def test_half_and_bfloat16_round_to_nearest_even(run):
    ties = [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 1 + 3 * 2**-8]
    special = [0, 3e-6, 65520, np.inf, np.nan]
    x = np.float32([*ties, *special, *np.random.default_rng(0).normal(0, 4, 55)])
    out = np.zeros((x.size, 10), np.float32)
    run("narrow_types", x, out, block=(x.size,))
    with np.errstate(all="ignore"):
        h, b = x.astype(np.float16), x.astype(ml_dtypes.bfloat16)
        wide = h.astype(np.float64)
        fused = (wide * wide + wide).astype(np.float16)
        # A compiler may or may not fuse a * a + a.
        product = np.where(out[:, 3] == fused, fused, h * h + h)
        pair = [(1 + sign * 2 * wide).astype(np.float16) for sign in (1, -1)]
        wanted = [h, b, b, product, b * b, b + b.dtype.type(3), *pair, abs(h), wide * 3]
    assert_array_equal(out.T, [column.astype(np.float32) for column in wanted])


def test_vector_types(run):
    v = np.arange(32, dtype=np.float32).reshape(8, 4)
    out, whole = np.zeros_like(v), np.zeros((8, 2), np.int32)
    run("vectors", v, out, whole, block=(8,))
    wanted = (v + np.array([1, 2, 3, 4])) * 2 - v / [2, 2, 4, 4] - v
    wanted[:, 3] *= v[:, 0]
    assert_array_equal(out, wanted)
    assert_array_equal(whole, [(3 * i, -7) for i in range(8)])


def test_math_functions(run):
    values = np.linspace(0.1, 2.9, 16, dtype=np.float32)
    x = values.astype(np.float64)
    wanted = [
        *(np.exp(x), np.log(x + 2), np.sqrt(x), x**-0.5, np.tanh(x), [*map(math.erf, x)]),
        *(x**3, x * x + 1, np.exp(x), x, np.maximum(x, 1), np.minimum(x, 1), x.clip(0.5, 1.5)),
        *(x, np.floor(x * np.pi), np.ones(16), 1 / x, np.sqrt(2 + x // 1)),
    ]
    out = np.zeros((len(wanted), 16))
    run("mathematics", values, out, block=(16,))
    assert_allclose(out, wanted, rtol=8 * 2**-24)


def test_integer_intrinsics_and_mul24_truncates(run):
    a, b, out = 0x1800004, 0x301, np.zeros(8, np.int32)
    run("integers", np.int32(a), np.int32(b), out)
    products = [(0x800004 - 2**24) * b, 0x800004 * b, a * b >> 32]
    assert_array_equal(out, np.int64([*products, 3, 7, 3, 0x3F800000, a + b]).astype(np.int32))


def test_kernels_of_a_module_share_its_variables(each_kind):
    module = each_kind.compile(KERNELS / "variables.hip")
    report = module.kernel("report")
    assert result(each_kind, report) == 5
    launch(each_kind, module.kernel("reset"))
    for name in ("advance<1>", "advance<2>", "advance<1>"):
        launch(each_kind, module.kernel(name))
    assert result(each_kind, report) == 127


def test_memory_calls_take_effect_in_order(each_kind):
    device = each_kind
    address = device.allocate(1000)
    assert address % 256 == 0
    device.set_bytes(address, 0xAB, 1000)
    device.write(address + 3, np.arange(5, dtype=np.uint8))
    device.write(address, np.zeros(0))
    device.set_bytes(address + 5, 9, 1)
    assert device.read(address + 2, 7).tolist() == [0xAB, 0, 1, 9, 3, 4, 0xAB]
    assert device.read(address, 0).size == 0
    device.free(address)
    device.free(device.allocate(0))


def test_an_engine_copies_and_fills_in_order_with_its_launches(each_kind):
    device, address = each_kind, each_kind.allocate(32)
    first, second = Buffer(address, 16), Buffer(address + 16, 16)
    kernel = device.compile(KERNELS / "partial.hip").kernel("optional")
    device.fill(Buffer(address, 32), 1)
    device.copy(first, np.arange(6, dtype=np.int32)[::2])
    kernel.launch(ONE, ONE, [first, None])
    device.copy(second, Buffer(address, 12))
    kernel.launch(ONE, ONE, [first, Buffer(address + 20, 4)])
    device.fill(Buffer(address + 8, 4))
    device.copy(first, first)
    device.copy(first, Buffer(0, 0))
    device.synchronize()
    untouched = 0x01010101
    assert device.read(address, 32).view("i4").tolist() == [2, 2, 0, untouched, 7, 2, 4, untouched]
    device.free(address)


@pytest.mark.parametrize(
    ("call", "args", "message"),
    [
        ("copy", (Buffer(256, 4), Buffer(512, 8)), "8 bytes do not fit 4"),
        ("copy", (Buffer(256, 4), np.zeros(2)), "16 bytes do not fit 4"),
        ("copy", (Buffer(256, 8), Buffer(260, 8)), "overlap"),
        ("copy", (np.zeros(1), Buffer(256, 8)), "target must be a Buffer"),
        ("copy", (Buffer(256, 8), [1]), "source must be a Buffer or a NumPy array"),
        ("fill", (256,), "target must be a Buffer"),
        ("fill", (Buffer(256, 8), 256), "not a byte"),
        ("fill", (Buffer(256, 8), 1.0), "not a byte"),
    ],
)
def test_refused_copies_and_fills(each_kind, call, args, message):
    with pytest.raises(DeviceError, match=message):
        getattr(each_kind, call)(*args)


@pytest.mark.parametrize("threads", [(100, 1, 1), (100, 5, 3), (7, 3, 4), (96, 4, 2)])
def test_the_last_blocks_may_be_partial(device, threads):
    module = device.compile(KERNELS / "partial.hip", options=["-fno-offload-uniform-block"])
    block, out = np.array([48, 2, 2]), np.zeros((*threads[::-1], 3), np.int32)
    launch(
        device, module.kernel("shapes"), out, *np.int32(threads[:2]), threads=threads, block=block
    )
    places = np.stack(np.indices(threads[::-1])[::-1], axis=-1)
    sizes = np.minimum(block, threads - places // block * block)
    digits = [100, 10, 1]
    assert_array_equal(out[..., 0], sizes @ digits)
    assert_array_equal(out[..., 1], -(-np.array(threads) // block) @ digits)
    assert_array_equal(out[..., 2], sizes.prod(axis=-1))


def test_a_partial_block_needs_the_option_that_hip_needs(each_kind):
    kernel = each_kind.compile(KERNELS / "partial.hip").kernel("shapes")
    out, sizes = np.zeros((96, 3), np.int32), np.int32([96, 1])
    launch(each_kind, kernel, out, *sizes, threads=(96,), block=(48,))
    assert_array_equal(out, [[4811, 211, 48]] * 96)
    with pytest.raises(DeviceError, match="-fno-offload-uniform-block"):
        launch(each_kind, kernel, out, *sizes, threads=(95,), block=(48,))
    with pytest.raises(DeviceError, match="partial block"):
        each_kind.synchronize()


def test_too_large_an_allocation_leaves_the_device_usable(device, run):
    with pytest.raises(OutOfMemory):
        device.allocate(2**48)
    device.synchronize()
    run("idle")


def test_pages_back_islands_of_a_huge_range(device, module):
    pages = device.pages
    if pages is None:
        pytest.skip("this runtime has no virtual memory")
    span = 2**35
    base = pages.reserve(span)
    islands = (base, base + span - pages.granule)
    for value, island in enumerate(islands):
        pages.map(island, pages.granule)
        last = Buffer(island + pages.granule - 4, 4)
        module.kernel("library::store").launch(ONE, ONE, [last, np.int32(value + 1)])
    assert [device.read(island + pages.granule - 4, 1)[0] for island in islands] == [1, 2]
    for island in islands:
        pages.unmap(island, pages.granule)
    pages.release(base, span)


def test_a_write_past_the_mapped_pages_ends_the_process_or_its_device(each_kind):
    if each_kind.pages is None:
        pytest.skip("this runtime has no virtual memory")
    script = Path(__file__).with_name("fault.py")
    child = subprocess.run(
        [sys.executable, script, each_kind.kind, KERNELS / "contract.hip"],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    lines = child.stdout.split()
    assert lines[:1] == ["inside"], child.stderr
    if "stand-in" in each_kind.name:
        assert (child.returncode, "error: illegal write" in child.stderr) == (1, True)
    elif each_kind.kind == "nvidia" or child.returncode >= 0:
        assert lines[1:] == [DeviceFault.__name__] * 2, child.stderr


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("idle", {"block": (1025,)}, "block"),
        ("idle", {"block": (64, 32)}, "2048 threads"),
        ("idle", {"grid": (0,)}, "grid"),
        ("idle", {"grid": (2**31,)}, "grid"),
        ("idle", {"shared_bytes": 2**20}, "shared memory"),
        ("idle", {"args": [np.int32(1)]}, "takes 0 arguments"),
        ("library::store", {"args": [Buffer(0, 0)]}, "takes 2 arguments"),
        ("library::store", {"args": [Buffer(0, 0), np.int64(1)]}, "argument 2 .* 8 bytes"),
        ("library::store", {"args": [Buffer(0, 0), 1]}, "bare int"),
        ("scale", {"block": (65,), "args": [Buffer(0, 0), np.float32(1), np.int64(1)]}, "bounds"),
    ],
)
def test_a_refused_launch_is_raised_again_even_if_caught(device, module, name, changes, message):
    with pytest.raises(DeviceError, match=message) as refusal:
        module.kernel(name).launch(**({"grid": ONE, "block": ONE, "args": []} | changes))
    assert not isinstance(refusal.value, DeviceFault)
    module.kernel("idle").launch(ONE, ONE, [])
    with pytest.raises(DeviceError, match=message):
        device.synchronize()
    device.synchronize()


def test_static_and_dynamic_shared_memory_count_together(device, module):
    limit, args = device.target.max_shared_bytes, [Buffer(0, 0), np.int32(0)]
    with pytest.raises(DeviceError, match="shared memory"):
        module.kernel("shared_memory").launch(ONE, (128,), args, limit)
    with pytest.raises(DeviceError, match="shared memory"):
        device.synchronize()


PLAIN_NAMES = "namesake store_a store_b outer::inner::nested unqualified outer::declared_first"


def test_one_compile_serves_every_plain_kernel_however_it_is_named(each_kind, tmp_path):
    path = Path(shutil.copy(KERNELS / "names.hip", tmp_path))
    module = each_kind.compile(path)
    assert result(each_kind, module.kernel("instance<int>")) == 7
    path.write_text("#error compiled again")
    assert [result(each_kind, module.kernel(n)) for n in PLAIN_NAMES.split()] == [1, 2, 3, 4, 5, 6]


def test_a_source_of_templates_alone_is_compiled(each_kind):
    with pytest.raises(CompileError, match="oops"):
        each_kind.compile("template <int N> __global__ void k() {}\nint broken = oops;")


def test_a_source_may_declare_standard_names_for_itself(each_kind):
    assert result(each_kind, each_kind.compile(KERNELS / "own_library.hip").kernel("own")) == 42


def test_a_name_that_the_source_declares_twice_is_still_an_error(each_kind):
    with pytest.raises(CompileError, match="int16_t"):
        each_kind.compile("typedef int int16_t; typedef char int16_t;")


@pytest.mark.parametrize(
    ("start", "arguments"),
    [
        ("", {"options": ["-DNDEBUG"]}),
        ("#include <hip/hip_runtime.h>", {"defines": {"NDEBUG": None}}),
        ("#define NDEBUG\n#include <cassert>", {}),
    ],
    ids=["option", "define", "source"],
)
def test_ndebug_removes_assertions(each_kind, start, arguments):
    text = f"{start}\n__global__ void k(int* out) {{ assert(only_when_debugging); *out = 1; }}"
    assert result(each_kind, each_kind.compile(text, **arguments).kernel("k")) == 1


def test_a_later_option_takes_ndebug_back(each_kind):
    with pytest.raises(CompileError, match="only_when_debugging"):
        text = "__global__ void k() { assert(only_when_debugging); }"
        each_kind.compile(text, options=["-DNDEBUG", "-U", "NDEBUG"])


def test_fp8(each_kind):
    data = np.float32([1000, 1.4, -3e-5, 0])
    launch(each_kind, each_kind.compile(KERNELS / "fp8.hip", DEFINES).kernel("round_trip"), data)
    assert data.tolist() == [240, 1.5, -(2**-15), 0x7F]


@pytest.mark.parametrize("name", ["reprot", "advance<float>"])
def test_unknown_kernel(each_kind, name):
    with pytest.raises(CompileError, match=rf"^\S*variables.hip has no kernel '{name}'"):
        each_kind.compile(KERNELS / "variables.hip").kernel(name)


@pytest.mark.parametrize(
    ("file", "defines", "advice"),
    [
        ("launcher.hip", {"CHEVRONS": True}, r"Launch from Python with kernel\.launch"),
        ("launcher.hip", {"CHEVRONS": False}, r"Launch from Python with kernel\.launch"),
        ("foreign.hip", {"MATRIX": True}, "cannot take .* matrix instructions"),
        ("foreign.hip", {"MATRIX": False}, "cannot take inline assembly"),
    ],
)
def test_says_what_it_cannot_take(each_kind, file, defines, advice):
    if "stand-in" in each_kind.name:
        pytest.skip("the emulator takes these: see test_compilers.py for AMD's compiler")
    with pytest.raises(CompileError, match=advice):
        each_kind.compile(KERNELS / file, defines)


def test_an_ordinary_error_names_its_line_and_blames_nothing_else(each_kind):
    with pytest.raises(CompileError, match=r"source\.hip\W2\b.*oops") as error:
        each_kind.compile("\n__global__ void k() { oops; }  // k<<<1, 1>>>() or asm")
    assert "Launch from Python" not in str(error.value)
    assert "cannot take" not in str(error.value)
    assert "--arch" not in str(error.value)


def test_files_with_a_mark_and_crlf_in_a_folder_with_spaces_and_accents(each_kind, tmp_path):
    assert result(each_kind, each_kind.compile(*saved(tmp_path)).kernel("k")) == 42


def test_compiles_again_exactly_when_an_included_file_changes(each_kind, tmp_path):
    def compiled():
        return each_kind.compile(KERNELS / "value.hip", {"HEADER": '"outer.h"'}, [tmp_path])

    (tmp_path / "outer.h").write_text('#include "math.h"\n')
    for value in (1, 2):
        (tmp_path / "math.h").write_text(f"#define VALUE {value}\n")
        assert result(each_kind, compiled().kernel("value")) == value
        assert compiled() is compiled()

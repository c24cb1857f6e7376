"""What the host device does beyond the contract that all devices keep."""

import math
import os
import shlex
import threading
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hipclaim.engine.device import Buffer
from hipclaim_runner.devices import open_device
from hipclaim_runner.devices.base import Schedule
from hipclaim_runner.devices.compile.source import Source
from hipclaim_runner.devices.errors import CompileError, DeviceError, DeviceFault, DeviceUnavailable
from hipclaim_runner.devices.host import compiler
from hipclaim_runner.devices.host.build import Recipe

pytestmark = pytest.mark.slow

KERNELS = Path(__file__).with_name("host_kernels")
DIALECT = {"T": 3, "N": 4, "WIDTH": 7, "BLOCK": 64}
PAGE = os.sysconf("SC_PAGESIZE")
TILES = np.random.default_rng(0).integers(1, 1000, (4, 16, 16), np.int32)


def needs_gcc():
    if compiler.find_compiler().is_clang:
        pytest.skip("g++ is not the compiler, and clang removes this read")


def command(variant):
    if variant == "clang":
        if find_spec("ziglang") is None:
            pytest.skip("ziglang is not installed")
        return shlex.join([str(Path(find_spec("ziglang").origin).with_name("zig")), "c++"])
    usual = shlex.join(compiler.find_compiler().command)
    return f"{usual} -DHIPCLAIM_PORTABLE_FIBERS -U__F16C__" if variant == "portable" else ""


@pytest.fixture(scope="module", params=["wave64", "wave32", "portable", "clang"])
def opened(request):
    with pytest.MonkeyPatch.context() as patch:
        if cxx := command(request.param):
            patch.setenv("CXX", cxx)
        device = open_device("host", "host-wave32" if request.param == "wave32" else None)
    yield device
    device.close()


@pytest.fixture
def cpu(opened):
    opened.schedule = Schedule()
    return opened


def run(device, kernel, *args, grid=(1,), block=(1,), shared_bytes=0):
    """Launch with arrays standing for buffers, which on the host they can simply be."""
    values = [Buffer(a.ctypes.data, a.nbytes) if isinstance(a, np.ndarray) else a for a in args]
    try:
        kernel.launch(grid, block, values, shared_bytes)
    finally:
        device.synchronize()


def faulty(device, name, data, number, **shape):
    kernel = device.compile(KERNELS / "faults.hip").kernel(name)
    run(device, kernel, data, np.int32(number), **shape)


def count(device, name):
    data = np.zeros(1024, np.int32)
    run(device, device.compile(KERNELS / "races.hip").kernel(name), data, grid=(3,), block=(256,))
    return data


@pytest.fixture
def page(cpu):
    address = cpu.allocate(PAGE)
    yield Buffer(address, PAGE)
    cpu.free(address)


def test_a_fault_names_its_address_kernel_and_thread_and_the_device_goes_on(cpu, page):
    with pytest.raises(DeviceFault, match=r"store: .* \(3, 0, 0\) of block \(1, 0, 0\)") as fault:
        faulty(cpu, "store", page, PAGE // 4, grid=(2,), block=(8,))
    assert fault.value.address == page.address + PAGE
    faulty(cpu, "store", page, 0, grid=(2,), block=(8,))
    assert cpu.read(page.address, 1)[0] == 1


@pytest.mark.parametrize(
    ("name", "harmless", "harmful", "kind", "message"),
    [
        ("unused_read", 5, PAGE // 4, "illegal_access", "illegal (read|access)"),
        ("vector_load", 4, 1, "misaligned_access", r"misaligned .* 16-byte alignment"),
        ("asserts", 1, 0, "trap", r"assertion `value > 0` failed at .*faults.hip"),
        ("recurse", 50, 5000, "stack_overflow", "stack overflow"),
        (
            "dynamic_write",
            15,
            16,
            "shared_overrun",
            "write of 4 bytes at offset 64 of dynamic shared memory",
        ),
        (
            "dynamic_read",
            15,
            16,
            "shared_overrun",
            "read of 4 bytes at offset 64 of dynamic shared memory",
        ),
        ("static_write", 7, 8, "shared_overrun", "outside a __shared__ array"),
        ("divide", 5, 0, "division_by_zero", "integer division by zero"),
    ],
)
def test_faults(cpu, page, name, harmless, harmful, kind, message):
    if name == "divide" and "x86_64" not in cpu.name:
        pytest.skip("only x86 traps on a division by zero")
    faulty(cpu, name, page, harmless, block=(2,), shared_bytes=64)
    with pytest.raises(DeviceFault, match=message) as fault:
        faulty(cpu, name, page, harmful, block=(2,), shared_bytes=64)
    assert (fault.value.kind, fault.value.kernel) == (kind, name)


def test_abort_ends_only_the_kernel(cpu, page):
    with pytest.raises(DeviceFault, match="aborted"):
        faulty(cpu, "aborts", page, 0)


def test_an_overflowing_offset_wraps_as_on_a_gpu(cpu):
    pages, stride = cpu.pages, 2**30
    start = pages.reserve(2**33)
    base = start + 2**32
    for row in range(3):
        pages.map(base + row * stride, PAGE)
    with pytest.raises(DeviceFault) as fault:
        faulty(cpu, "overflowing_offset", Buffer(base, 0), stride)
    pages.release(start, 2**33)
    assert fault.value.address == base - 2**31


@pytest.mark.parametrize("name", ["static_read", "dynamic_read"])
@pytest.mark.parametrize("poison", [0xFF, 0x7F])
def test_shared_memory_is_poisoned_for_each_block(cpu, name, poison):
    cpu.schedule = Schedule(shared_poison=poison)
    data = np.full(2, poison * 0x01010101, np.uint32)
    data[: 2 if name == "static_read" else 1] = 0
    faulty(cpu, name, data, 3, grid=(2,), shared_bytes=16)
    assert set(data.view(np.uint8)) == {poison}


def test_an_uncleared_local_is_not_zero(cpu):
    data = np.ones(4, np.float32)
    faulty(cpu, "uncleared_sum", data, 4)
    assert not abs(data[0]) < 1e30


def test_launch_bounds(cpu, page):
    faulty(cpu, "bounded<128>", page, 0, block=(128,))
    with pytest.raises(DeviceError, match="__launch_bounds__ or registers allow 128"):
        faulty(cpu, "bounded<128>", page, 0, block=(129,))


@pytest.mark.parametrize("reverse", [False, True])
def test_the_schedule_orders_blocks_and_threads(cpu, reverse):
    cpu.schedule = Schedule(reverse=reverse)
    assert_array_equal(count(cpu, "order")[1:769], np.arange(768)[:: -1 if reverse else 1])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lost_in_shared", "race: .* shared memory"),
        ("lost_between_waves", "race: .* global memory"),
        ("lost_between_blocks", "race: .* global memory"),
        ("lost_after_shared_atomics", "race: .* global memory"),
        ("lost_half", "race: .* global memory"),
        ("skipped_barrier", r"never reaches a barrier.*races.hip:\d+"),
        ("skipped_call_with_a_barrier", "never reaches a barrier.*another call"),
        ("barriers_on_one_line", "never reaches a barrier.*another barrier on that line"),
    ],
)
def test_races_that_no_order_shows(cpu, name, message, reverse):
    cpu.schedule = Schedule(reverse=reverse)
    with pytest.raises(DeviceError, match=message) as error:
        count(cpu, name)
    assert not isinstance(error.value, DeviceFault)
    assert error.value.kind == ("race" if name.startswith("lost") else "divergent_barrier")


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        "one_value_from_all",
        "barrier_between_like_branches",
        "any_winner",
        "one_value_read_back",
        "dummy_slot",
        "last_word_in_a_wave",
        "scratch_under_a_lock",
        "early_return",
        "turns_by_barrier",
        "turns_in_a_wave",
        "compare_and_swap",
        "builtin_atomics",
        "lock",
        "last_block",
        "waves_wait_for_each_other",
        "last_wave_in_lockstep",
        "lanes_meet_again",
        "ballots_in_branches",
        "ballots_in_a_ragged_loop",
        "branch_inside_a_loop",
        "masked_ballot_above_a_branch_in_a_loop",
        "vote_above_a_divergent_one_in_a_loop",
        "look_back",
        "grid_barrier",
    ],
)
def test_correct_kernels_are_right_in_both_orders(cpu, name, reverse):
    cpu.schedule = Schedule(reverse=reverse)
    assert count(cpu, name)[0] == 768


def textbook(device, name, number):
    """The results in forward and in reversed order; None where a race was reported."""
    kernel = device.compile(KERNELS / "textbook.hip").kernel(name)
    results = []
    for reverse in (False, True):
        device.schedule = Schedule(reverse=reverse)
        out = np.zeros(256, np.int32)
        try:
            run(device, kernel, TILES, out, np.int32(number), block=(256,))
        except DeviceError as error:
            if "race:" not in str(error):
                raise
            results.append(None)
        else:
            results.append(out.tolist())
    device.schedule = Schedule()
    return results


@pytest.mark.parametrize(
    ("name", "barriers", "wanted"),
    [
        ("gemm", 2, (TILES @ TILES).sum(0)),
        ("double_buffered_gemm", 2, (TILES @ TILES).sum(0)),
        ("convolution", 2, np.convolve(TILES.sum(0).ravel(), [1, 2, 1], "same")),
        ("scan", 2, TILES[0].cumsum()),
        ("transpose", 1, TILES[0].T),
        ("tree_sum", 2, np.full(256, TILES[0].sum())),
        ("shared_scratch", 1, TILES[0].ravel()[np.arange(256) ^ 1]),
    ],
)
def test_textbook_kernels_need_each_barrier(cpu, name, barriers, wanted):
    right = [wanted.ravel().tolist()] * 2
    assert textbook(cpu, name, 0) == right
    for dropped in range(1, barriers + 1):
        assert textbook(cpu, name, dropped) != right


@pytest.mark.parametrize("stride", [1, 64, 255, 256])
def test_a_thread_cannot_count_on_a_slot_that_another_writes(host, stride):
    needs_gcc()
    right = [result == TILES[0].ravel().tolist() for result in textbook(host, "own_slot", stride)]
    assert right == [stride == 256] * 2


def test_nor_on_one_that_another_writes_in_another_width(host):
    needs_gcc()
    apart, together = (textbook(host, "own_slot_in_two_widths", gap) for gap in (1, 0))
    assert [result[:2] for result in apart] == [[1, 2], [1, 2]]
    assert [result[:2] for result in together] == [[1, 0], [0x02000001, 2]]


def test_a_wholly_unused_read_faults(host):
    needs_gcc()
    page = Buffer(host.allocate(PAGE), PAGE)
    faulty(host, "wholly_unused_read", page, 5)
    with pytest.raises(DeviceFault, match=r"illegal (read|access)"):
        faulty(host, "wholly_unused_read", page, PAGE // 4)
    faulty(host, "wholly_unused_local_read", page, 3)
    with pytest.raises(DeviceFault, match="stack overflow"):
        # Into the guard above the stack, which has 64 KiB.
        faulty(host, "wholly_unused_local_read", page, 8192)
    host.free(page.address)


def test_dialect(cpu, capfd):
    data = np.zeros(4, np.float32)
    run(cpu, cpu.compile(KERNELS / "dialect.hip", DIALECT).kernel("div"), data, shared_bytes=4)
    assert list(data) == [5, 3, 7, cpu.target.wave_size]
    assert capfd.readouterr().out == "from thread 0\n"


@pytest.mark.parametrize("x", [1e-9, 0.3, 0.99])
def test_functions_that_the_c_library_lacks(cpu, x):
    data = np.full(9, x)
    run(cpu, cpu.compile(KERNELS / "dialect.hip", DIALECT).kernel("special_functions"), data)
    far, turn = x + 30, math.pi * x
    erfcx = (1 - 1 / (2 * far**2) + 3 / (4 * far**4)) / (far * math.sqrt(math.pi))
    wanted = [x, x, x, math.sin(turn), -math.cos(turn), erfcx, x**-0.5, math.pi, x ** (-1 / 3)]
    assert_allclose(data, wanted, rtol=2e-7)


def test_every_half_converts_exactly(cpu):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        # Ties, and values that rounding first to a float would make into ties.
        ties = (halves.astype(float) + np.roll(halves, -1).astype(float)) / 2
        wide = ties * (1 + np.resize([0, 0, 1e-12, -1e-12, 1e-4], 2**16))
        once, down, back = np.empty_like(halves), np.empty_like(halves), np.empty(2**16, np.float32)
        kernel = cpu.compile(KERNELS / "dialect.hip", DIALECT).kernel("to_half")
        run(cpu, kernel, wide, once, down, back, grid=(256,), block=(256,))
        assert_array_equal(once, wide.astype(np.float16))
        assert_array_equal(down, np.where(once > wide, np.nextafter(once, -np.inf), once))
        assert_array_equal(back, halves.astype(np.float32))


def test_a_source_with_clangs_vectors_goes_to_clang(host):
    if compiler.find_clang() is None:
        pytest.skip("neither clang++ nor ziglang is installed")
    address = host.allocate(16)
    host.write(address, np.arange(4, dtype=np.float32))
    run(host, host.compile(KERNELS / "clang_vectors.hip").kernel("reverse"), Buffer(address, 16))
    assert list(host.read(address, 16).view(np.float32)) == [3, 2, 1, 0]


def test_volatile_halves_and_a_dot_product(cpu):
    data = np.ones(3, np.float16)
    run(cpu, cpu.compile(KERNELS / "halves.hip").kernel("scale"), data)
    assert list(data) == [7, 1, 3]


BOUNDED = "__global__ void __launch_bounds__(64) k(int* x) { *x = f(*x); }"


@pytest.mark.parametrize(
    ("source", "rewrite"),
    [
        (
            "__device__ __forceinline__ int f(int n) { return n ? n * f(n - 1) : 1; }" + BOUNDED,
            "Write inline instead",
        ),
        ("__global__ void k(int* x) __launch_bounds__(64) {}", "before the kernel's name"),
        (
            "union U { int4 all; int each[4]; };\n"
            "__device__ int f(int n) { U a{}; U b = a; return b.each[n]; }" + BOUNDED,
            "copy a member",
        ),
    ],
    ids=["recursive", "bound last", "union"],
)
def test_what_only_hip_takes_is_refused_and_never_loses_its_bound(cpu, source, rewrite):
    with pytest.raises((CompileError, DeviceError)) as error:
        run(cpu, cpu.compile(source).kernel("k"), np.zeros(1, np.int32), block=(256,))
    if isinstance(error.value, CompileError):
        assert "That limit is the host's" in str(error.value)
        assert rewrite in str(error.value)
    else:
        assert "allow 64" in str(error.value)


@pytest.mark.parametrize(
    ("attribute", "options"),
    [
        ("__attribute__((amdgpu_flat_work_group_size(1, 64)))", []),
        ("", ["--gpu-max-threads-per-block=64"]),
        ("__launch_bounds__(64)", ["-fno-function-sections", "--gpu-max-threads-per-block=512"]),
    ],
)
def test_other_ways_to_bound_a_launch(cpu, attribute, options):
    source = f"__global__ void other() {{}} __global__ void {attribute} k() {{}}"
    kernel = cpu.compile(source, options=options).kernel("k")
    run(cpu, kernel, block=(64,))
    with pytest.raises(DeviceError, match="allow 64"):
        run(cpu, kernel, block=(65,))


def test_forceinline_beside_inline_keeps_the_bound(cpu):
    source = "__device__ inline __forceinline__ int f(int n) { return n + 1; }" + BOUNDED
    kernel, data = cpu.compile(source).kernel("k"), np.zeros(1, np.int32)
    run(cpu, kernel, data)
    assert data[0] == 1
    with pytest.raises(DeviceError, match="allow 64"):
        run(cpu, kernel, data, block=(65,))


def test_no_option_switches_a_check_off(cpu):
    options = ["-ftrivial-auto-var-init=uninitialized", "-fno-data-sections", "-fno-wrapv"]
    module, data = cpu.compile(KERNELS / "faults.hip", options=options), np.ones(4, np.float32)
    run(cpu, module.kernel("uncleared_sum"), data, np.int32(4))
    assert not abs(data[0]) < 1e30
    with pytest.raises(DeviceFault, match="outside a __shared__ array"):
        run(cpu, module.kernel("static_write"), data, np.int32(8), block=(2,))
    with pytest.raises(CompileError, match="its own checks"):
        cpu.compile(KERNELS / "faults.hip", options=["-fno-sanitize=all"])


def test_a_damaged_or_unwritable_cache_loses_no_check(host, tmp_path, monkeypatch):
    def overruns_its_bound(attempt):
        module = host.compile(KERNELS / "faults.hip", {"ATTEMPT": attempt})
        with pytest.raises(DeviceError, match="__launch_bounds__"):
            run(host, module.kernel("bounded<64>"), np.zeros(65), np.int32(0), block=(65,))

    monkeypatch.setenv("HIPCLAIM_CACHE", str(tmp_path))
    overruns_its_bound(1)
    (header,) = tmp_path.rglob("*.[gp]ch")
    header.write_bytes(header.read_bytes()[:100_000])
    overruns_its_bound(2)
    assert header.stat().st_size > 100_000
    monkeypatch.setenv("HIPCLAIM_CACHE", str(header))
    overruns_its_bound(3)


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        ("kill -KILL $$", "was killed"),
        ("echo 'g++: fatal error: Killed signal terminated program cc1plus'; exit 1", "Killed"),
        ("echo 'unit.cpp:1:1: fatal error: No space left on device'; exit 1", "No space left"),
        ("echo 'cc1plus: out of memory allocating 65536 bytes'; exit 1", "out of memory"),
    ],
)
def test_a_compile_that_is_cut_short_is_no_fault_of_the_source(
    host, tmp_path, monkeypatch, mishap, cause
):
    script, real = tmp_path / "c++", compiler.find_compiler()
    script.write_text(mishap)
    monkeypatch.setenv("HIPCLAIM_CACHE", str(tmp_path / "cache"))
    flaky = replace(real, command=("sh", str(script)))
    with pytest.raises(DeviceUnavailable, match=f"TMPDIR.*{cause}"):
        Recipe(Source.of("__global__ void k() {}"), flaky, 64, trusted=False).build("k")
    assert not any(path.stat().st_size for path in (tmp_path / "cache").glob("*/*"))


@pytest.mark.parametrize("line", ['static_assert(false, "{}");', '#warning "{}"\nint broken = ;'])
def test_a_source_that_speaks_of_memory_gets_its_own_error(host, line):
    source = line.format("this tile would run out of memory") + "\n__global__ void k() {}"
    with pytest.raises(CompileError, match="this tile would run out of memory"):
        host.compile(source).kernel("k")


def test_trusted_kernels_are_not_checked(host):
    data = np.zeros(1, np.int32)
    module = host.compile(KERNELS / "races.hip", trusted=True)
    run(host, module.kernel("lost_in_shared"), data, block=(64,))
    assert data[0] == 64


def test_other_python_threads_run_during_a_kernel(host):
    data = np.array([0, 1], np.int32)
    kernel = host.compile(KERNELS / "races.hip").kernel("lock")
    unlock = threading.Timer(0.05, data.put, [1, 0])  # The kernel spins until then.
    unlock.start()
    run(host, kernel, data, block=(8,))
    assert data[0] == 8


def test_hipcc_options(host):
    source = "__global__ void nothing() {}"
    tuning = ["-O3", "--offload-arch=gfx942", "-munsafe-fp-atomics", "-mllvm", "-x", "-std=c++20"]
    run(host, host.compile(source, options=tuning).kernel("nothing"))
    with pytest.raises(CompileError, match="-fno-such-thing"):
        host.compile(source, options=["-fno-such-thing"])


@pytest.mark.parametrize(
    "text",
    [
        "#include <hip/hip_cooperative_groups.h>",
        "__device__ hipFloatComplex z;",
        "__device__ int f() { return __builtin_amdgcn_ds_swizzle(1, 2) + __smid(); }",
        '__global__ void k() { asm volatile("s_nop 0"); }',
    ],
)
def test_what_the_header_lacks_leads_to_the_emulator(cpu, text):
    with pytest.raises(CompileError, match="--device host --arch gfx942"):
        cpu.compile(text)


def test_a_double4_needs_only_the_alignment_of_its_two_accesses(cpu, page):
    text = "__global__ void k(double4* v) { double4 a = v[0]; v[1] = a; v[2] = a + a; }"
    kernel = cpu.compile(text).kernel("k")
    cpu.write(page.address + 16, np.arange(4.0))
    run(cpu, kernel, Buffer(page.address + 16, 96))
    assert cpu.read(page.address + 48, 64).view(float).tolist() == [0, 1, 2, 3, 0, 2, 4, 6]
    with pytest.raises(DeviceFault, match="misaligned"):
        run(cpu, kernel, Buffer(page.address + 8, 96))


def test_a_function_that_is_never_defined(host):
    with pytest.raises(CompileError, match="absent"):
        host.compile("__device__ void absent(); __global__ void calls() { absent(); }")


def test_a_misspelt_kernel(host):
    with pytest.raises(CompileError, match=r"no kernel 'lokc' \(did you mean 'lock'"):
        host.compile(KERNELS / "races.hip").kernel("lokc")


def test_wrong_template_arguments(host):
    with pytest.raises(CompileError, match=r"^\S+ has no kernel 'bounded<float>': check the templ"):
        host.compile(KERNELS / "faults.hip").kernel("bounded<float>")


def test_a_kernel_and_its_module_are_found_again_in_memory(host):
    first, again = (host.compile(KERNELS / "races.hip").kernel("lock") for _ in range(2))
    assert first is again


def test_says_why_it_does_not_open(monkeypatch, tmp_path):
    with pytest.raises(DeviceUnavailable, match="host-wave64 or host-wave32, not host-wave16"):
        open_device("host", "host-wave16")
    monkeypatch.setenv("CXX", str(tmp_path / "absent"))
    with pytest.raises(DeviceUnavailable, match=r"CXX=.*absent does not run"):
        open_device("host")
    monkeypatch.delenv("CXX")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(compiler, "find_spec", lambda name: None)
    with pytest.raises(DeviceUnavailable, match=r"pip install .*'ziglang>="):
        open_device("host")

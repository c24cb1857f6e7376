"""Triton's AMD code on the emulator, launched as on a GPU."""

import inspect
import subprocess
import sys

import numpy as np
import pytest

import hipclaim
from hipclaim.claims.findings import FindingKind
from hipclaim_scripts.check import CheckFailed

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
triton = pytest.importorskip("triton", reason="Triton is not installed")
tl = triton.language
libdevice = pytest.importorskip("triton.language.extra.libdevice")

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("toolchain")]


def check(function, formula, arch="gfx942", **given):
    return hipclaim.check(function, formula, device="host", arch=arch, **given)


def launching(kernel, programs=1, **constants):
    def launch(x):
        y = torch.empty_like(x)
        kernel[(programs,)](x, y, x.numel(), **constants)
        return y

    return launch


def findings_of(function, formula=lambda x: x, **given):
    with pytest.raises(CheckFailed) as failure:
        check(function, formula, **given)
    return {finding.kind: finding for finding in failure.value.result.findings}


def line_of(kernel, words):
    lines, first = inspect.getsourcelines(kernel.fn)
    return first + next(at for at, line in enumerate(lines) if words in line)


@triton.jit
def product(a, b, c, M, N, K, SIDE: tl.constexpr, AS: tl.constexpr):
    a = tl.make_tensor_descriptor(a, [M, K], [K, 1], [SIDE, SIDE])
    rows, columns = tl.arange(0, SIDE)[:, None], tl.arange(0, SIDE)[None, :]
    sums = tl.zeros([SIDE, SIDE], tl.float32)
    for k in range(0, K, SIDE):
        right = tl.load(b + (k + rows) * N + columns, (k + rows < K) & (columns < N), other=0)
        sums = tl.dot(a.load([0, k]).to(AS), right.to(AS), sums)
    tl.store(c + rows * N + columns, sums, (rows < M) & (columns < N))


@pytest.mark.parametrize(
    ("arch", "through"), [("gfx942", "bfloat16"), ("gfx950", "float8e4nv"), ("gfx1201", "float16")]
)
def test_matrix_instructions(arch, through):
    def multiply(a, b):
        c = torch.empty(len(a), b.shape[1], device="cuda")
        product[(1,)](a.half(), b.half(), c, *c.shape, len(b), 64, getattr(tl, through))
        return c

    small = {
        "a": hipclaim.Domain.drawn(lambda rng, a: rng.integers(-8, 8, a)),
        "b": hipclaim.Domain.drawn(lambda rng, b: rng.integers(-8, 8, b)),
    }
    check(multiply, lambda a, b: a @ b, arch, a=(50, 144), b=(144, 48), domains=small)


@triton.jit
def scanned(x, y, n):
    at = tl.arange(0, 512)
    values = libdevice.tanh(tl.load(x + at, at < n, other=0).to(tl.float32))
    tl.store(y + at, tl.cumsum(values) + tl.max(tl.abs(values)), at < n)


def test_a_scan_a_reduction_and_the_device_library():
    def formula(x):
        return np.cumsum(np.tanh(x)) + abs(np.tanh(x)).max()

    check(launching(scanned), formula, x=(300,), dtype="bf16")


@triton.jit
def merged(mean, count, other_mean, other_count):
    both = count + other_count
    return mean + (other_mean - mean) * other_count / both, both


@triton.jit
def averaged(x, y, n):
    values = tl.load(x + tl.arange(0, 256))
    mean, _ = tl.reduce((values, tl.full([256], 1, tl.float32)), 0, merged)
    tl.store(y + tl.arange(0, 256), values - mean)


def test_lanes_may_round_their_copies_of_a_reduction_differently():
    check(launching(averaged), lambda x: x - x.mean(), x=(256,), domains={"x": (-1, 1)})


@triton.jit
def best(x, y, n):
    i = tl.arange(0, 256)
    tl.store(y, tl.argmax(tl.load(x + i, i < n, float("-inf")), 0, tie_break_left=False))


def test_lanes_may_break_a_tie_differently():
    def function(x):
        y = torch.empty(1, dtype=torch.int32, device=x.device)
        best[(1,)](x, y, len(x))
        return y

    check(function, lambda x: x.argmax().astype(np.int32), x=(131,))


@triton.jit
def divided(x, y, n):
    at = tl.arange(0, 128)
    tl.store(y + at, 1000 // tl.load(x + at, at < n), at < n)


def test_masked_lanes_may_divide_by_zero():
    check(launching(divided), lambda x: 1000 // x, x=(100,), dtype="int32", domains={"x": (1, 99)})


@triton.jit
def shifted(x, y, n, BY: tl.constexpr):
    at = tl.arange(0, 128)
    values = tl.load(x + (at + BY), at < n)
    tl.store(y + at, tl.where((at + BY >= 0) & (at + BY < n), values, 0), at < n)


@pytest.mark.parametrize("by", [1, -1])
def test_a_missing_mask_faults_at_its_line_though_the_result_is_right(by):
    launch = launching(shifted, BY=by)
    fault = findings_of(lambda x: launch(x if by < 0 else x.clone()), x=(100,))[
        FindingKind.ILLEGAL_ACCESS
    ]
    assert (fault.kernel, fault.line) == ("shifted", line_of(shifted, "tl.load"))
    assert fault.file.endswith("test_triton.py")


@triton.jit
def twice(x, y, n, REVERSES: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at))
    source = BLOCK - 1 - at if REVERSES else at
    tl.store(y + at, 2 * tl.load(y + source))


def test_waves_that_load_a_small_tile_for_nothing_do_not_race():
    check(launching(twice, REVERSES=False, BLOCK=64), lambda x: 2 * x, x=(64,))


def test_a_missing_barrier_fails_and_is_named():
    found = findings_of(launching(twice, REVERSES=True, BLOCK=256), lambda x: 2 * x[::-1], x=(256,))
    assert "tl.debug_barrier" in found[FindingKind.POSSIBLE_RACE].text


@triton.jit
def numbering(x, y, n):
    tl.store(y, tl.program_id(0))


def test_programs_that_race_fail():
    assert FindingKind.RACE in findings_of(launching(numbering, programs=2), x=(1,))


@triton.jit(debug=True)
def asserting(x, y, n):
    tl.device_assert(n < 3)


@triton.jit
def printing(x, y, n):
    tl.device_print("n", n)


def test_a_failed_assertion_traps_at_its_line_and_printing_is_unsupported():
    trap = findings_of(launching(asserting), x=(3,))[FindingKind.TRAP]
    assert trap.line == line_of(asserting, "device_assert")
    assert "device_print" in findings_of(launching(printing), x=(3,))[FindingKind.UNSUPPORTED].text


@triton.jit
def through_table(table, y, n):
    at = tl.arange(0, 64)
    x = tl.load(table).to(tl.pointer_type(tl.float32))
    tl.store(y + at, tl.load(x + at, at < n), at < n)


def test_launch_code_finds_a_gpu_also_in_a_backward_pass():
    def copied(x):
        driver = triton.runtime.driver.active
        assert x.is_cuda and x.device == driver.get_active_torch_device() and torch.version.hip
        described = torch.cuda.get_device_properties(x.device)
        assert (described.gcnArchName, described.warp_size) == ("gfx942", 64)
        assert driver.utils.get_device_properties(0)["max_shared_mem"] == 65536
        with torch.cuda.device(x.device), torch.cuda.stream(torch.cuda.Stream()):
            y, x = torch.empty(x.shape, device="cuda:0"), torch.from_numpy(x.numpy().copy())
            table = torch.tensor([x.data_ptr()]).to("cuda").cuda()
            kernel = through_table.warmup(table, y, len(x), grid=(1,))
            kernel._init_handles()
            assert 0 < kernel.n_regs < 32
            kernel[1, 1, 1](table, y, len(x))
        return y

    class Copy(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.clone())
        backward = staticmethod(lambda context, gradient: copied(gradient))

    def gradient(x):
        leaf = x.clone().requires_grad_()
        with torch.enable_grad():
            Copy.apply(leaf).backward(x)
        return leaf.grad

    check(gradient, lambda x: x, x=(37,))


def test_an_operator_that_is_registered_for_cuda_gets_the_tensors():
    def through_operator(x):
        @torch.library.custom_op("test_triton::copy", mutates_args=(), device_types="cuda")
        def copy(x: torch.Tensor) -> torch.Tensor:
            return launching(shifted, BY=0)(x) + torch.zeros(1, device=x.device)

        return copy(x)

    check(through_operator, lambda x: x, x=(37,))


def test_the_interpreter_is_not_passed_off_as_the_emulator():
    def partly_interpreted(x):
        from triton.runtime.interpreter import InterpretedFunction

        emulated = launching(twice, REVERSES=False, BLOCK=64)
        return launching(InterpretedFunction(twice.fn), REVERSES=False, BLOCK=64)(emulated(x))

    found = findings_of(partly_interpreted, lambda x: 4 * x, x=(64,))
    assert "unset TRITON_INTERPRET" in found[FindingKind.EXCEPTION].text


def test_a_release_that_has_not_been_tried_is_named():
    def pretending(x):
        version, sys.modules["triton"].__version__ = triton.__version__, "3.2.0"
        try:
            return launching(shifted, BY=0)(x)
        finally:
            sys.modules["triton"].__version__ = version

    found = findings_of(pretending, x=(64,))
    assert "this is 3.2.0" in found[FindingKind.UNSUPPORTED].text


def test_a_driver_stands_in_only_with_no_gpu_and_once_hipclaim_is_imported():
    script = (
        "from triton.runtime import driver\n"
        "try: driver.active\n"
        "except RuntimeError: import hipclaim; print(driver.active.get_current_target().arch)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == ("" if torch.cuda.device_count() else "gfx942\n")


def test_under_pytest_the_driver_answers_before_hipclaim_is_imported(tmp_path):
    (tmp_path / "test_first.py").write_text(
        "import sys\nfrom triton.runtime import driver\n"
        "assert 'hipclaim' not in sys.modules\n"
        "TARGET = driver.active.get_current_target()\n"
        "def test_it(): assert TARGET.warp_size\n"
    )
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, check=True)


@triton.jit
def odd_range():
    return tl.arange(0, 3)


@triton.jit
def calling(x, y, n):
    tl.store(y + odd_range(), 0)


def test_the_reason_why_a_helper_does_not_compile_is_shown():
    with pytest.raises(CheckFailed, match="power of 2"):
        check(launching(calling), lambda x: x, x=(3,))

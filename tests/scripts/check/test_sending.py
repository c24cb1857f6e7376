"""The worker runs what the caller has now. Each test passes first, so that old state could hide."""

import contextvars
import functools
import importlib
import linecache
import os
import subprocess
import sys
import textwrap
import threading
import types

import pytest
import yaml

import hipclaim
from hipclaim_scripts.check import CheckFailed, NoDevice
from hipclaim_scripts.check.sending.origins import is_users
from hipclaim_scripts.check.sending.triton_objects import may_be_behind

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
FACTOR = 2


def doubles(kernel):
    try:
        hipclaim.check(kernel, lambda x: 2 * x, x=(5,))
    except CheckFailed as error:
        if error.outcome != "wrong":
            raise
        return False
    return True


@pytest.fixture
def module(tmp_path):
    """Imports a file of the user's, and leaves `sys.path` alone, so that the worker is kept."""

    def load(source, name="users_kernels"):
        (file := tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        spec = importlib.util.spec_from_file_location(name, file)
        sys.modules[name] = made = importlib.util.module_from_spec(spec)
        exec(compile(file.read_text(), file, "exec"), vars(made))
        return made

    yield load
    sys.modules.pop("users_kernels", None)


def test_a_library_is_known_by_its_record_in_any_folder(tmp_path):
    (tmp_path / "lib-1.dist-info").mkdir()
    (tmp_path / "lib-1.dist-info/RECORD").write_text("lib/__init__.py,,\nsingle.py,,\n")
    files = {"lib.part": "lib/part.py", "single": "single.py", "mine": "mine.py"}
    users = [n for n in files if is_users({"__name__": n, "__file__": str(tmp_path / files[n])})]
    assert users == ["mine"]


def test_a_changed_global(monkeypatch):
    def kernel(x):
        return x * FACTOR

    assert doubles(kernel)
    monkeypatch.setitem(globals(), "FACTOR", 3)
    assert not doubles(kernel)


@pytest.mark.parametrize("using", ["numpy", "torch"])
def test_a_changed_formula(monkeypatch, using):
    op = hipclaim.define_op("Scale", using=using)(lambda x: x * FACTOR)
    hipclaim.check(lambda x: x * 2, op, x=(5,))
    monkeypatch.setitem(globals(), "FACTOR", 3)
    with pytest.raises(CheckFailed, match="is wrong"):
        hipclaim.check(lambda x: x * 2, op, x=(5,))


def test_a_context_variable_has_the_callers_value():
    factor = contextvars.ContextVar("factor")
    assert doubles(lambda x: x * factor.get(2))
    factor.set(3)
    assert not doubles(lambda x: x * factor.get(2))


def test_tritons_allocator_is_the_callers():
    triton = pytest.importorskip("triton", reason="Triton is not installed")

    def kernel(x):
        from triton.runtime._allocation import _allocator

        return x * _allocator.get()(1, 1, None)

    def with_allocator():
        triton.set_allocator(lambda *_: 2)
        hipclaim.check(kernel, lambda x: 2 * x, x=(5,), device="cpu")

    contextvars.copy_context().run(with_allocator)
    with pytest.raises(CheckFailed, match="no allocator was set"):
        hipclaim.check(kernel, lambda x: 2 * x, x=(5,), device="cpu")


def test_a_kernel_keeps_its_file_and_line():
    with pytest.raises(CheckFailed, match=r"ZeroDivisionError.*test_sending\.py, line"):
        doubles(lambda x: 1 // 0)


def test_a_patched_module_however_it_is_reached(module, monkeypatch):
    kernels = module("FACTOR = 2\ndef scale(x): return x * FACTOR")

    def imports(x):
        from users_kernels import scale

        return scale(x)

    ways = (
        imports,
        lambda x, name="scale": getattr(kernels, name)(x),
        lambda x: x * kernels.FACTOR,
    )
    assert all(map(doubles, ways))
    monkeypatch.setattr(kernels, "FACTOR", 3)
    assert not any(map(doubles, ways))


def test_a_module_that_is_edited_after_its_import_counts_as_imported(module):
    old = module("def scale(x): return x * 3")
    new = module("def scale(x): return x * 2")
    assert doubles(new.scale)
    assert not doubles(old.scale)


def test_a_class_that_loses_a_member(monkeypatch):
    class Base(torch.nn.Module):
        def forward(self, x):
            return x * 3

    class Scale(Base):
        def forward(self, x):
            return super().forward(x) * 0 + x * 2

    assert doubles(Scale())
    monkeypatch.delattr(Scale, "forward")
    assert not doubles(Scale())


def test_a_patched_library(monkeypatch):
    def kernel(x):
        return torch.mul(x, 2).abs().copysign(x) * (not hasattr(yaml, "BROKEN"))

    assert doubles(kernel)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "mul", lambda x, y: x)
        assert not doubles(kernel)
    with monkeypatch.context() as patch:
        patch.setattr(torch.Tensor, "copysign", lambda x, y: x)
        assert not doubles(kernel)
    with monkeypatch.context() as patch:
        patch.setattr(yaml, "BROKEN", True, raising=False)
        assert not doubles(kernel)
    assert doubles(kernel)


def test_pytorchs_switches_and_the_folder(monkeypatch, tmp_path):
    def kernel(x):
        return x * (2 + torch.backends.cuda.matmul.allow_tf32 + os.path.exists("mark"))  # noqa: PTH110

    assert doubles(kernel)
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        assert not doubles(kernel)
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False
    with torch.autocast("cpu"):
        assert not doubles(lambda x: x * (2 + torch.is_autocast_enabled("cpu")))
    assert doubles(kernel)
    (tmp_path / "mark").touch()
    monkeypatch.chdir(tmp_path)
    assert not doubles(kernel)


def test_the_choice_among_pytorchs_libraries_is_the_callers():
    from torch.nn.attention import SDPBackend, sdpa_kernel

    def kernel(x, first=SDPBackend.MATH):
        is_first = SDPBackend(torch._C._get_sdp_priority_order()[0]) == first
        return x * (2 + (is_first and torch.backends.miopen.immediate))

    with sdpa_kernel([SDPBackend.MATH], set_priority=True), torch.backends.miopen.flags(True):
        assert not doubles(kernel)
    assert doubles(kernel)


def test_what_a_kernel_changes_in_the_worker_does_not_last():
    def meddles(x):
        os.environ["USERS_FACTOR"] = "2"
        return x * 2

    assert doubles(meddles)
    assert not doubles(lambda x: x * int(os.environ.get("USERS_FACTOR", 3)))


def test_a_compiled_function_and_an_operator_follow_their_globals(monkeypatch, capsys):
    @torch.library.custom_op("users::scale", mutates_args=())
    def scale(x: torch.Tensor) -> torch.Tensor:
        return x * FACTOR

    def backend(graph, _):
        return lambda *inputs: [2 * each for each in graph(*inputs)]

    compiled = torch.compile(lambda x: x * (FACTOR - 1), backend=backend, fullgraph=True)
    assert compiled(torch.ones(1)) == 2  # Now the caller's module has the compiler's names too.
    ways = (scale, lambda x: torch.ops.users.scale(x), compiled)
    assert all(map(doubles, ways))
    monkeypatch.setitem(globals(), "FACTOR", 3)
    assert not any(map(doubles, ways))
    assert "KeyError" not in capsys.readouterr().out


def test_closures_share_their_cells_and_may_hold_tensors_caches_and_locks():
    factor, two, lock = 0, torch.tensor(2.0), threading.Lock()

    @functools.cache
    def prepare():
        nonlocal factor
        factor = two

    def kernel(x):
        with lock:
            prepare()
        return x * factor

    assert doubles(kernel)


def test_an_object_that_cannot_be_sent_is_refused_only_if_it_is_used():
    numbers = (n for n in range(9))
    assert doubles(lambda x: x * 2 if numbers is not None else x)
    with pytest.raises(TypeError, match="a generator cannot be pickled"):
        doubles(lambda x: x * next(numbers))


def test_a_closure_may_hold_pytests_own_objects(request):
    request.param = 2
    assert doubles(lambda x: x * request.param)


def test_a_triton_kernel_in_a_notebook(request):
    pytest.importorskip("triton", reason="Triton is not installed")
    if not torch.cuda.is_available():
        request.getfixturevalue("toolchain")
    cell = textwrap.dedent("""
        import torch, triton, triton.language as tl

        @triton.autotune([triton.Config({"BLOCK": n}) for n in (64, 128)], key=["n"])
        @triton.jit
        def double(x, y, n, BLOCK: tl.constexpr):
            at = tl.arange(0, BLOCK)
            tl.store(y + at, tl.load(x + at, at < n) * (3 if BLOCK == BAD else 2), at < n)

        def launch(x):
            y = torch.empty_like(x)
            double[(1,)](x, y, len(x))
            return y
    """)
    linecache.cache["<cell 1>"] = (len(cell), None, cell.splitlines(True), "<cell 1>")
    names = {"__name__": "__main__"}
    exec(compile(cell, "<cell 1>", "exec"), names)
    names["BAD"] = names["tl"].constexpr(0)
    assert doubles(names["launch"])
    names["BAD"] = names["tl"].constexpr(128)
    with pytest.raises(CheckFailed, match="scaled alike") as raised:
        hipclaim.check(names["launch"], lambda x: 2 * x, x=(5,))
    if not torch.cuda.is_available():  # On a GPU, Triton may have picked that one by itself.
        assert "configuration double:BLOCK=128" in str(raised.value)
        with pytest.raises(NoDevice, match="launched nothing"):
            doubles(lambda x, launch=names["launch"]: x * 2)


def test_a_triton_kernel_is_not_hidden_by_a_fallback_for_the_cpu(tmp_path, toolchain):
    pytest.importorskip("triton", reason="Triton is not installed")
    (tmp_path / "late.py").write_text(
        textwrap.dedent("""
        import torch, triton, triton.language as tl

        @triton.jit
        def triple(x, y, n):
            at = tl.arange(0, 64)
            tl.store(y + at, tl.load(x + at, at < n) * 3, at < n)
    """)
    )

    def kernel(x):
        if not x.is_cuda or len(x) < 5:
            return x * 2
        sys.path.append(str(tmp_path))
        import late

        late.triple[(1,)](x, y := torch.empty_like(x), len(x))
        return y

    with pytest.raises(CheckFailed, match="scaled alike"):
        hipclaim.check(kernel, lambda x: 2 * x, x=([3, 5],), device="host")
    assert hipclaim.check(kernel, lambda x: 2 * x, x=(3,), device="host").arch == "cpu"


def test_a_fallback_for_the_cpu_alone_is_no_pass(tmp_path, monkeypatch):
    pytest.importorskip("triton", reason="Triton is not installed")
    monkeypatch.setenv("HIPCLAIM_TOOLCHAIN", str(tmp_path))

    def kernel(x):
        if x.is_cuda:
            import triton  # noqa: F401
        return x * 2

    with pytest.raises(NoDevice, match='pass device="cpu"'):
        hipclaim.check(kernel, lambda x: 2 * x, x=(3,), device="host")
    assert not may_be_behind([], ["yaml"])


@pytest.mark.parametrize("line", ["import os, triton", "from triton import jit", "import tritonic"])
def test_a_library_that_has_yet_to_import_its_kernels(tmp_path, monkeypatch, line):
    pytest.importorskip("triton", reason="Triton is not installed")
    (tmp_path / "kernels.py").write_text(line)
    library = types.ModuleType(tmp_path.name)
    library.__path__ = [str(tmp_path)]
    monkeypatch.setitem(sys.modules, tmp_path.name, library)
    assert may_be_behind([tmp_path.name], []) == (line != "import tritonic")


def test_a_script_with_no_guard_sees_a_new_environment_and_leaves_no_process(tmp_path):
    (tmp_path / "script.py").write_text(
        textwrap.dedent("""
        import multiprocessing, os, sys, hipclaim

        ZERO = 0

        def kernel(x):
            x = x + getattr(sys.modules["__mp_main__"], "zero".upper())
            print("process", os.getpid(), "\\nprocess", os.getppid())
            return x * int(os.environ.get("USERS_FACTOR", 2))

        print("started")
        hipclaim.check(kernel, lambda x: 2 * x, x=(5,))
        os.environ["USERS_FACTOR"] = "3"
        hipclaim.check(kernel, lambda x: 3 * x, x=(5,))
        """)
    )
    command = [sys.executable, "script.py"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (run.returncode, run.stdout.count("started")) == (0, 1), run.stderr
    processes = {int(line.split()[1]) for line in run.stdout.splitlines() if "process" in line}
    assert len(processes) == 4
    for process in processes:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)

import ctypes
import functools
import os
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

import hipclaim
from hipclaim import Declined, Numerics, define_op
from hipclaim_scripts.check import CheckFailed, CheckWarning, NoDevice

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
check = hipclaim.check
ROOT = Path(__file__).parents[3]


def rms_norm(x, w=None, eps=1e-6):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * (1 if w is None else w)


def fused(x, w=None, eps=1e-6):
    y = x.float() * torch.rsqrt(x.float().square().mean(-1, keepdim=True) + eps)
    return (y if w is None else y * w).to(x.dtype)


def same(x):
    return x


def failure(*arguments, **options):
    with pytest.raises(CheckFailed) as raised:
        check(*arguments, **options)
    return raised.value


def test_a_right_kernel_passes_and_says_how_well():
    checked = check(fused, rms_norm, w=(33,), x=torch.Size((5, 33)), eps=0.5, dtype=torch.bfloat16)
    assert checked.sizes == ({"x": (5, 33), "w": (33,)},)
    assert 0 < checked.bound_used <= 1
    assert checked.warnings == ()


def test_a_wrong_kernel_is_explained():
    error = failure(lambda x, eps: fused(x, eps=eps / 2), rms_norm, x=(5, 33), w=None, eps=0.5)
    assert isinstance(error, AssertionError)
    assert (error.outcome, error.sizes) == ("wrong", {"x": (5, 33)})
    for words in ("x=(5, 33), eps=0.5 in fp32", "worst at [", "on the own fill", "times its bound"):
        assert words in str(error)


def test_a_failure_names_an_autograd_function_and_an_attribute_that_it_was_not_given():
    class Norm(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, epsilon=1e-6):
            return fused(x, eps=epsilon)

    message = str(failure(Norm.apply, rms_norm, x=(5, 33), eps=0.5))
    assert message.startswith("the kernel Norm is wrong")
    assert "no parameter called eps" in message


def test_attributes_reach_a_kernel_that_hides_its_parameters():
    def wrapper(*args, **kwargs):
        return fused(*args, **kwargs)

    check(wrapper, rms_norm, x=(5, 33), eps=0.5)
    check(wrapper, define_op("HiddenNorm")(rms_norm), x=(5, 33), eps=1e-6)
    check(torch.sum, torch.sum, using="torch", x=(3, 9), dim=1, keepdim=True)


def test_a_failure_names_the_declaration_that_explains_it():
    def eager(x, y):
        return (x * y + x) * y

    options = {"x": (99,), "y": (99,), "dtype": "bf16"}
    words = "numerics=hipclaim.Numerics(narrow_intermediates=True)"
    assert words in str(failure(eager, eager, **options))
    check(eager, eager, numerics=Numerics(narrow_intermediates=True), **options)


def test_types_layouts_and_strides_reach_the_kernel():
    def kernel(x, w, index):
        assert (x.dtype, w.dtype, index.dtype) == (torch.float16, torch.float32, torch.int32)
        assert (x.stride(), w.stride()) == ((1, 4), (3,))
        return (x * w)[index].half(), x.argmax(-1)

    def formula(x, w, index):
        return (x * w)[index], x.argmax(-1)

    check(
        kernel,
        formula,
        x=(4, 5),
        w=(5,),
        index=(7,),
        dtype=np.float16,
        types={"w": "fp32", "index": torch.int32},
        domains={"index": (0, 3)},
        layout={"x": "transposed", "w": (3,)},
    )


def test_none_and_other_objects_go_to_both_functions():
    def scale(x, bias, w, to=torch.float32):
        return (x * w if bias is None else x * w + bias).to(to)

    def kernel(x, bias, w, to):
        assert to is torch.float16
        return scale(x, bias, w, to)

    check(kernel, scale, using="torch", x=(9,), bias=None, w=(9,), to=torch.float16)


def test_an_input_may_be_updated_in_place():
    options = {"x": (9,), "y": (9,), "outputs": "x"}
    check(lambda x, y: x.add_(y), lambda x, y: x + y, **options)
    assert failure(lambda x, y: x + y, lambda x, y: x + y, **options).outcome == "wrong"


def test_a_formula_may_be_in_torch_or_the_gradient_of_an_op():
    check(torch.tanh, torch.tanh, using="torch", x=(9,))
    backward = define_op("Square", using="torch")(lambda x: x * x).gradient("SquareBackward")
    check(lambda x, dy: 2 * x * dy, backward, x=(9,), dy=(9,))
    assert failure(lambda x, dy: x * dy, backward, x=(9,), dy=(9,)).outcome == "wrong"


def test_a_parameter_with_the_name_of_an_option_is_given_apart():
    def formula(x, seed=1):
        return x * seed

    with pytest.raises(TypeError, match=r'arguments=\{"seed"'):
        check(formula, formula, x=(3,), seed=4)
    check(lambda x, seed: x * 4, formula, x=(3,), seed=7, arguments={"seed": 4})


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({}, TypeError, "give each input's dims"),
        ({"w": (3,)}, TypeError, "the formula needs x"),
        ({"x": torch.ones(2, 3)}, TypeError, r"give the dims: x=\(2, 3\)"),
        ({"x": (3,), "esp": 0.1}, TypeError, "did you mean 'eps'"),
        ({"x": (3,), "rtol": 0.1}, TypeError, "derives each bound"),
        ({"x": (3, 0)}, ValueError, r"x\[1\] must be from 1"),
        ({"x": (3, 2.5)}, TypeError, r"x\[1\] must be an int"),
        ({"x": (3, "n")}, TypeError, "add n=range"),
        ({"x": (3, 4), "w": (5,)}, ValueError, "could not be broadcast"),
        ({"x": (3,), "dtype": "bf17"}, ValueError, "did you mean 'bf16'"),
        ({"x": (3,), "layout": "transpose"}, ValueError, "did you mean 'transposed'"),
        ({"x": (3,), "layout": {"z": "padded"}}, ValueError, "no tensor is called z"),
        ({"x": (3,), "numerics": "tf32"}, TypeError, "numerics must be"),
        ({"x": (3,), "device": "tpu"}, ValueError, "device is one of"),
    ],
)
def test_a_mistake_in_the_call_is_not_blamed_on_the_kernel(options, kind, words):
    with pytest.raises(kind, match=words):
        check(fused, rms_norm, **options)


def test_a_kernel_with_other_parameters_is_a_mistake_in_the_call():
    with pytest.raises(TypeError, match="the kernel asks for b"):
        check(lambda a, b: a, same, x=(3,))


def test_a_torch_formula_that_is_not_declared_gets_a_hint():
    with pytest.raises(ValueError, match='using="torch"'):
        check(same, lambda x: torch.tanh(x), x=(3,))


def test_what_was_not_verified_never_passes():
    def declines(x):
        raise Declined("not today")

    assert failure(declines, same, x=(3,)).outcome == "declined"
    assert failure(same, lambda x: (x + 1e30) - 1e30 + x, x=(9,)).outcome == "unverifiable"


def test_a_device_that_is_absent_raises():
    with pytest.raises(NoDevice):
        check(same, same, x=(3,), arch="sm_1")


def test_a_fault_or_a_hang_costs_one_call():
    assert "SIGSEGV" in str(failure(lambda x: ctypes.string_at(8), same, x=(3,)))
    check(lambda x: x.clone(), same, x=(3,))
    assert failure(lambda x: time.sleep(99), same, x=(3,), timeout=2).outcome == "timed_out"
    check(lambda x: x.clone(), same, x=(3,))


def test_a_kernel_that_skips_fails_with_its_reason():
    error = failure(lambda x: pytest.skip("no GPU"), same, x=(5,))
    assert error.outcome == "error"
    assert "Skipped: no GPU" in str(error)


def test_prints_reach_the_caller(capsys):
    check(lambda x: print("hello from", os.getpid()) or x.clone(), same, x=(3,))
    assert int(re.search(r"hello from (\d+)", capsys.readouterr().out)[1]) != os.getpid()


def test_ranges_find_the_smallest_size_that_fails():
    def kernel(x, w):
        y = x * w
        y[2:, 20:] = 0
        return y

    sizes = {"x": ("m", "n"), "w": ("n",), "m": range(1, 9), "n": range(1, 200)}
    error = failure(kernel, lambda x, w: x * w, **sizes)
    assert error.sizes == {"x": (3, 21), "w": (21,)}
    assert "smallest" in str(error)


@pytest.mark.parametrize("key", [lambda x: 0, len], ids=["none", "rows"])
def test_a_table_that_is_kept_for_another_size_is_caught(key):
    scales = {}

    def kernel(x):
        return x * scales.setdefault(key(x), x.shape[1])

    error = failure(kernel, lambda x: x * x.shape[1], x=([2, 3], [2, 3]))
    assert error.outcome == "wrong" and "passes by itself, and fails after" in str(error)


def test_sizes_that_were_left_out_are_told():
    def kernel(x, most):
        if len(x) > most:
            raise Declined("too long")
        return x.clone()

    with pytest.warns(CheckWarning, match=r"declined.*x=\(3,\): too long"):
        checked = check(functools.partial(kernel, most=2), same, x=range(1, 4))
    assert checked.sizes == ({"x": (1,)}, {"x": (2,)})
    assert failure(functools.partial(kernel, most=1), same, x=range(1, 4)).outcome == "declined"
    with pytest.warns(CheckWarning, match="2 of 3 sizes were not tried"):
        check(functools.partial(kernel, most=9), same, x=range(1, 4), budget=1e-9)


def test_a_size_that_was_named_is_always_judged():
    def kernel(x):
        if len(x) == 3:
            raise Declined("not three")
        return x * (len(x) < 5)

    assert failure(kernel, same, x=([1, 2, 3, 4],)).outcome == "declined"
    assert failure(kernel, same, x=([1, 2, 5],), budget=1e-9).outcome == "wrong"
    with pytest.raises(ValueError, match="check so large a size by itself"):
        check(kernel, same, x=range(1, 2**30))


def test_a_size_that_cannot_be_judged_fails_unless_it_is_degenerate():
    def formula(x, blind):
        return (x + 1e30) - 1e30 + x if len(x) == blind else x

    kernel = lambda x, blind: x * (len(x) != blind)  # noqa: E731
    assert failure(kernel, formula, x=range(1, 5), blind=4).outcome == "unverifiable"
    with pytest.warns(CheckWarning, match="could not be judged"):
        check(kernel, formula, x=range(1, 5), blind=1)


def test_a_declined_size_hides_none_of_its_other_dims():
    def kernel(x):
        if len(x) == 4:
            raise Declined("not four rows")
        return x * (x.shape[1] != 6)

    for seed in range(3):
        assert failure(kernel, same, x=(range(1, 5), range(3, 7)), seed=seed).sizes["x"][1] == 6


def test_a_result_with_no_guards_is_no_pass():
    def kernel(x):
        return torch.frombuffer(bytearray(x.numpy().tobytes()), dtype=x.dtype)

    assert "had no guards" in str(failure(kernel, same, x=(9,), device="cpu"))
    check(lambda x: torch.from_numpy(x.numpy().copy()), same, x=(9,), device="cpu")


def test_the_readme_as_a_newcomer_runs_it(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    wrong = """
        def test_wrong():
            print("pid", __import__("os").getpid())
            hipclaim.check(lambda x: -x, lambda x: x, x=(3,))
    """
    (tmp_path / "test_mine.py").write_text(example + textwrap.dedent(wrong))
    command = [
        sys.executable,
        "-Bm",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-p",
        "no:benchmark",
    ]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert "1 failed, 1 passed" in run.stdout, run.stdout
    assert re.findall(r"^(\S+\.py):\d+:", run.stdout, re.MULTILINE) == ["test_mine.py"]
    assert [each.name for each in tmp_path.iterdir()] == ["test_mine.py"]

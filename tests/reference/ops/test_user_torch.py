"""Ops whose formulas are PyTorch's, against honest kernels and small faults."""

from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import hipclaim
from hipclaim import Bound, FunctionEngine, Numerics
from hipclaim.claims.finding_words import worded
from hipclaim.ops.registry import knowing
from hipclaim.ops.user.adopt import op_of
from hipclaim.ops.user.calls import OpError
from hipclaim.suite.case import Case
from hipclaim.suite.graph_json import graph_json
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.settings import Settings
from support.functions import graph_for
from support.graphs import graph_of, tensor
from support.references import by_numpy

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

import torch.nn.functional as F  # noqa: E402

from support.torch_formulas import LOSS, NORM, ROWS, SPELLINGS, complex_rope  # noqa: E402
from support.torch_kernels import BACKWARD  # noqa: E402

FEW_FILLS = Settings(fills=("own", "extreme"))


def op_for(formula, dims, **more):
    if "i" in dims:
        more = {"types": {"i": "int64"}, "domains": {"i": (0, 4)}} | more
    return op_of(formula, dims, {}, using="torch", **more)


def judged(prepared, op, dims, kernel, dtype="fp32", settings=None, **members):
    return ran(prepared, graph_for(op, dtype, **dims), {op.name: kernel}, settings, **members)


def ran(prepared, graph, functions, settings, **members):
    members |= {"name": "E", "functions": functions, "deterministic": False}
    engine = type("Engine", (FunctionEngine,), members)()
    engine.open(prepared.device)
    settings = settings or Settings()
    # Small cases would not go to the GPU by themselves, and one with a stated bound cannot.
    if prepared.kind != "host" and not graph.nodes[0].op.bounds:
        settings = replace(settings, reference="gpu")
    return run_case(Case("case", graph), engine, prepared, settings, lambda stage: None)


def assert_outcome(result, outcome):
    assert result.outcome == outcome, worded(result.findings)


def on_cpu(formula):
    """PyTorch's own kernels, which then find the formula's constants on their device."""
    return lambda *tensors: formula(*(t.cpu() for t in tensors)).to(tensors[0].device)


def estimate(formula, dtype="fp32", dims=ROWS, **more):
    [found] = by_numpy(graph_for(op_for(formula, dims, **more), dtype, **dims), "own")[1].values()
    return found


@pytest.mark.parametrize("name", SPELLINGS)
def test_pytorch_passes_its_own_formula_and_a_small_factor_does_not(prepared, name):
    formula, dims = SPELLINGS[name]
    op, kernel = op_for(formula, dims), on_cpu(formula)
    settings = Settings(fills=("own",))
    assert_outcome(judged(prepared, op, dims, kernel, settings=settings), "verified")

    def faulty(*tensors):
        y = kernel(*tensors)
        return y * 1.001 if y.is_floating_point() else (y + 1) % 37

    assert_outcome(judged(prepared, op, dims, faulty, settings=settings), "wrong")


@pytest.mark.parametrize("dtype", ["fp32", "bf16"])
@pytest.mark.parametrize("name", BACKWARD)
def test_a_backward_kernel_by_hand_passes_and_its_faults_do_not(prepared, name, dtype):
    formula, dims, kernel, faults = BACKWARD[name]
    forward = op_for(formula, dims)
    op, dims = forward.gradient("Backward"), dims | {"dy": forward.output_dims(dims, {})["y"]}
    assert_outcome(judged(prepared, op, dims, kernel, dtype), "verified")
    for fault in faults:
        assert_outcome(judged(prepared, op, dims, partial(kernel, fault=fault), dtype), "wrong")


def test_a_table_from_a_factory_is_rounded_and_a_wrong_base_still_shows(prepared):
    dims = {"x": (3000, 8)}

    def kernel(x, base=10000):
        place = partial(torch.arange, device=x.device)
        angles = place(len(x))[:, None] * torch.exp(-np.log(base) * place(0, 8, 2) / 8)
        (a, b), cos, sin = x.view(-1, 4, 2).unbind(-1), angles.cos(), angles.sin()
        return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(1)

    op = op_for(complex_rope, dims)
    assert_outcome(judged(prepared, op, dims, kernel, settings=FEW_FILLS), "verified")
    assert_outcome(judged(prepared, op, dims, partial(kernel, base=10001)), "wrong")


@pytest.mark.parametrize(
    "cast",
    [
        lambda h, x: h.to(x.dtype),
        lambda h, x: h.float().type_as(x),
        lambda h, x: h.bfloat16(),
        lambda h, x: torch.empty_like(x).copy_(h.float()),
    ],
)
def test_a_cast_widens_the_bound_and_leaves_the_reference(cast):
    plain = estimate(lambda x: x.exp() - 1, "bf16")
    rounded = estimate(lambda x: cast(x.exp(), x) - 1, "bf16")
    assert np.array_equal(plain.value, rounded.value)
    assert np.median(rounded.error / plain.error) > 2


def test_a_widening_and_a_last_cast_cost_nothing():
    plain = estimate(lambda x: torch.cat([x.exp(), x.sin()]).T, "bf16")
    cast = estimate(
        lambda x: torch.cat([x.float().exp().to(x.dtype), x.sin().bfloat16()]).T, "bf16"
    )
    np.testing.assert_allclose(cast.error, plain.error, rtol=0.01)


def test_a_kernel_may_make_a_cast_or_not_but_declares_any_other(prepared):
    formula, dims = SPELLINGS["llama_norm"][0], NORM
    op = op_for(lambda x, w, b: formula(x, w.float(), b).to(x.dtype), dims)
    wide = lambda x, w, b: formula(x.float(), w, b).to(x.dtype)  # noqa: E731
    for kernel in (op.function.inner, wide):
        assert_outcome(judged(prepared, op, dims, kernel, "bf16", FEW_FILLS), "verified")
    eager = lambda x: (x + 1) * x - x  # noqa: E731
    op, narrow = op_for(eager, ROWS), Numerics(narrow_intermediates=True)
    assert "narrow_intermediates" in worded(judged(prepared, op, ROWS, eager, "bf16").findings)
    assert_outcome(judged(prepared, op, ROWS, eager, "bf16", numerics=narrow), "verified")


@pytest.mark.parametrize("name", ["padding", "bias", "rope"])
def test_narrow_intermediates_cover_eager_pytorch_and_leave_a_table_in_fp32(prepared, name):
    def rope(x):
        angles = torch.arange(len(x), device=x.device)[:, None] * 0.7
        return x * angles.cos().to(x.dtype) + x.flip(1) * angles.sin().to(x.dtype)

    def convolution(x, w, b):
        return F.conv1d(x, w, groups=5) + b[:, None]

    formula, dims, kernel = {
        "padding": (*SPELLINGS["padding"], None),
        "bias": (
            lambda x, w, b: F.conv1d(x, w, b, groups=5),
            {"x": (5, 200), "w": (5, 1, 4), "b": (5,)},
            convolution,
        ),
        "rope": (rope, {"x": (3000, 2)}, None),
    }[name]
    op, narrow = op_for(formula, dims), Numerics(narrow_intermediates=True)
    own = Settings(fills=("own",))
    result = judged(prepared, op, dims, kernel or formula, "bf16", own, numerics=narrow)
    assert_outcome(result, "verified")
    assert result.not_judged == 0


def test_a_case_in_fp64_is_held_to_fp64(prepared):
    formula, dims = SPELLINGS["layer_norm"]
    op, in_fp32 = (
        op_for(formula, dims),
        lambda *given: formula(*(t.float() for t in given)).double(),
    )
    assert_outcome(judged(prepared, op, dims, formula, "fp64"), "verified")
    assert_outcome(judged(prepared, op, dims, in_fp32, "fp64"), "wrong")


@pytest.mark.parametrize("more", [{"bound": Bound.elementwise(8)}, {"types": {"w": "fp32"}}])
def test_so_is_one_with_a_stated_bound_or_a_narrower_input(prepared, more):
    def formula(x, w):
        return x.exp() * w.cos()

    def in_fp32(x, w):
        return formula(x.float(), w.float()).double()

    dims = {"x": (5, 33), "w": (5, 33)}
    op = op_for(formula, dims, **more)
    assert_outcome(judged(prepared, op, dims, formula, "fp64", FEW_FILLS), "verified")
    assert_outcome(judged(prepared, op, dims, in_fp32, "fp64", FEW_FILLS), "wrong")


def test_steps_that_a_formula_takes_in_fp32_have_its_errors_in_an_fp64_case(prepared):
    def turned(x):
        z = torch.view_as_complex(x.float().reshape(len(x), -1, 2))
        return torch.view_as_real(z * z.flip(0)).sum(1).to(x.dtype)

    dims = {"x": (9, 32)}
    op = op_for(turned, dims)
    assert_outcome(judged(prepared, op, dims, turned, "fp64", FEW_FILLS), "verified")
    assert_outcome(judged(prepared, op, dims, lambda x: turned(x) * 1.0001, "fp64"), "wrong")


@pytest.mark.parametrize(
    ("formula", "size", "fill"),
    [
        (lambda x: x.softmax(-1).topk(2).values, (13, 131), "edges"),
        (lambda x: (x + 1).max(-1).values, (13, 31), "edges"),
        (lambda x: F.max_pool2d(x.sigmoid(), 3, 2, 1), (8, 3, 8, 8), "edges"),
        (lambda x: F.kl_div(x, x.sigmoid() ** 2, reduction="none"), (8, 131), "extreme"),
    ],
    ids=["topk", "max", "max_pool", "kl_div"],
)
def test_a_gradient_passes_at_near_ties_and_underflows(prepared, formula, size, fill):
    def kernel(x, dy):
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            return torch.autograd.grad(formula(x), x, dy)[0]

    op = op_for(formula, {"x": size}).gradient("Backward")
    dims = {"x": size, "dy": tuple(formula(torch.zeros(size)).shape)}
    settings = Settings(fills=("own", fill))
    assert_outcome(judged(prepared, op, dims, kernel, settings=settings), "verified")
    [found] = by_numpy(graph_for(op, "fp32", **dims), "own")[1].values()
    assert np.median(found.error) < 1e-4


@pytest.mark.parametrize(
    "options", [(2,), (3, 2, 1), ((2, 3), (3, 1), (1, 0), (2, 1), True), (3, 3, 1, 1, True)]
)
@pytest.mark.parametrize("part", [0, 1], ids=["values", "indices"])
def test_max_pooling_gives_what_pytorch_does(prepared, options, part):
    def formula(x):
        return F.max_pool2d_with_indices(x, *options)[part]

    dims, settings = {"x": (2, 7, 10)}, Settings(fills=("own",))
    result = judged(prepared, op_for(formula, dims), dims, formula, settings=settings)
    assert (result.outcome, result.not_judged) == ("verified", 0)


def test_a_kernel_may_stay_among_logarithms(prepared):
    def naive(z, t):
        p = 1 / (1 + (-z).exp())
        return -(t * p.log() + (1 - t) * (1 - p).log())

    def kernel(z, t):
        return F.binary_cross_entropy_with_logits(z, t, reduction="none")

    dims = {"z": (37, 259), "t": (37, 259)}
    op = op_for(naive, dims, domains={"t": (0, 1)})
    assert_outcome(judged(prepared, op, dims, kernel, settings=FEW_FILLS), "verified")
    assert_outcome(judged(prepared, op, dims, lambda z, t: kernel(z, t) + 2e-5), "wrong")


def test_an_epsilon_beside_exponentials_shows(prepared):
    def attention(q, k, v, eps=1e-6):
        scores = ((F.elu(q) + 1) @ (F.elu(k) + 1).mT).tril()
        return scores @ v / (scores.sum(-1, keepdim=True) + eps)

    dims, settings = dict.fromkeys("qkv", (2, 33, 16)), Settings(fills=("own", "same-sign"))
    op = op_for(lambda q, k, v: attention(q, k, v), dims)
    for eps, outcome in ((1e-6, "verified"), (1e-4, "wrong")):
        kernel = partial(attention, eps=eps)
        assert_outcome(judged(prepared, op, dims, kernel, settings=settings), outcome)


@pytest.mark.parametrize(("terms", "outcome"), [(1024, "verified"), (128, "wrong")])
def test_narrow_intermediates_cover_the_parts_of_a_long_product_alone(prepared, terms, outcome):
    def split(a, b):
        parts = zip(a.float().chunk(4, 1), b.float().chunk(4), strict=True)
        return sum((left @ right).to(a.dtype) for left, right in parts)

    dims, numerics = {"a": (9, terms), "b": (terms, 11)}, Numerics(narrow_intermediates=True)
    op = op_for(lambda a, b: a @ b, dims)
    assert_outcome(judged(prepared, op, dims, split, "bf16", FEW_FILLS, numerics=numerics), outcome)


def test_what_is_read_back_from_an_updated_input_has_been_cast(prepared):
    def formula(x, z):
        z[:, :30] += x[:, :30]
        return (z.float() - 0.5).to(x.dtype)

    def faulty(x, z):
        y = formula(x, z)
        z[:, :30] *= 1 + 2**-7
        return y

    dims = dict.fromkeys("xz", (5, 37))
    op = op_for(formula, dims, outputs=["y", "z"])
    assert_outcome(judged(prepared, op, dims, formula, "bf16", FEW_FILLS), "verified")
    assert_outcome(judged(prepared, op, dims, faulty, "bf16", FEW_FILLS), "wrong")


@pytest.mark.parametrize(("dtype", "eps"), [("fp32", 2**-23), ("fp16", 2**-10), ("bf16", 2**-7)])
def test_a_formula_sees_the_type_of_the_case(dtype, eps):
    def formula(x):
        made = torch.ones(37, device="cuda", dtype=x.dtype) * x.sum(0).sigmoid().cuda()
        return torch.full_like(x, torch.finfo(made.dtype).eps)

    assert (estimate(formula, dtype).value == eps).all()


@contextmanager
def unusual_settings():
    torch.set_default_dtype(torch.bfloat16)
    try:
        with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
            yield
    finally:
        torch.set_default_dtype(torch.float32)


def test_an_engines_settings_neither_matter_nor_change():
    def formula(x):
        x = x.clone().requires_grad_()
        y = (x @ x.T * torch.linspace(0, 1, 5) / torch.tensor(0.3)).sin().sum()
        return torch.autograd.grad(y, x)[0]

    def state():
        flags = torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")
        return *flags, torch.ones(1).dtype, torch.ones(1).device, torch.get_rng_state().tolist()

    usual = estimate(formula)
    with unusual_settings():
        torch.manual_seed(7)
        before, found = state(), estimate(formula)
        assert state() == before
    assert np.array_equal(found, usual)


def test_a_constant_that_a_formula_changes_is_as_it_was():
    table = torch.ones(37)
    op = op_for(lambda x: x * table.mul_(2), ROWS, outputs="y")
    graph = graph_for(op, **ROWS)
    table.fill_(1)
    inputs, found = by_numpy(graph, "own")
    np.testing.assert_array_equal(
        *(2 * x for x in inputs.values()), *(e[0] for e in found.values())
    )
    assert (table == 1).all()


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (lambda x: F.dropout(x), "is random"),
        (lambda x: x + torch.randn(37), "aten.randn is random"),
        (lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.1), "is random"),
        (lambda x: torch.fft.fft(x).real, "aten._fft_r2c"),
        (lambda x: torch.linalg.inv(x[:, :5]), "aten.linalg_inv_ex"),
        (lambda x: torch.from_numpy(x.numpy() * 2), r"numpy\(\) leaves PyTorch"),
    ],
)
def test_what_cannot_be_seen_into_is_refused_by_name(formula, words):
    with pytest.raises(OpError, match=rf"{words}.*test_user_torch.py, line"):
        estimate(formula)


def test_an_op_with_its_own_bound_may_use_any_operator(prepared):
    def formula(x):
        return torch.fft.irfft(torch.fft.rfft(x) ** 2, 37)

    def kernel(x, count=37):
        return sum(x[:, at, None] * x.roll(at, 1) for at in range(count))

    op = op_for(formula, ROWS, bound=Bound.sum(37, scale=lambda x: x.square().mean(1, True)))
    assert_outcome(judged(prepared, op, ROWS, kernel, settings=FEW_FILLS), "verified")
    assert_outcome(judged(prepared, op, ROWS, partial(kernel, count=36)), "wrong")


def test_an_index_out_of_range_blames_the_formula_and_spares_the_device(prepared):
    formula = lambda x, i: x[i]  # noqa: E731
    op = op_for(formula, LOSS, domains={"i": (0, 99)})
    result = judged(prepared, op, LOSS, formula)
    assert_outcome(result, "unverifiable")
    assert "is outside an axis of 9" in worded(result.findings)
    assert_outcome(judged(prepared, op_for(formula, LOSS), LOSS, formula), "verified")


def test_a_formula_that_does_not_fit_in_memory_is_unverifiable(prepared):
    is_large = []

    def formula(x):
        return x + torch.zeros(2**46 if is_large else 1)[0]

    op = op_for(formula, ROWS)
    graph_for(op, **ROWS)
    is_large.append(True)
    result = judged(prepared, op, ROWS, torch.clone)
    assert_outcome(result, "unverifiable")
    assert "memory" in worded(result.findings)


def test_updates_marks_and_ties_reach_the_device_reference(prepared):
    def formula(x, z):
        z[:, :5] += x[:, :5]
        y = hipclaim.undefined(x.log(), where=x < 0.5)
        return y, (x * 2).round().argmax(-1)

    def kernel(x, z, fault=0):
        z[:, : 5 + (fault == 1)] += x[:, : 5 + (fault == 1)]
        last = 36 - (x * 2).round().flip(1).argmax(-1)
        return x.clamp(min=0.5).log(), last - int(fault == 2)

    dims, settings = dict.fromkeys("xz", (5, 37)), Settings(reference="gpu")
    op = op_for(formula, dims, outputs=["y", "best", "z"])
    result = judged(prepared, op, dims, kernel, settings=settings)
    assert_outcome(result, "verified")
    assert result.references == ("gpu",)
    for fault in (1, 2):
        faulty = partial(kernel, fault=fault)
        assert_outcome(judged(prepared, op, dims, faulty, settings=settings), "wrong")


def test_both_devices_carry_an_earlier_nodes_bound_through_a_formula(prepared):
    first, second = (
        op_for(formula, ROWS, name=name)
        for name, formula in {"First": lambda x: x.exp(), "Second": lambda x: x - 1}.items()
    )
    x, y = (tensor(uid, name, ROWS["x"], "half") for uid, name in enumerate("xy"))
    between = tensor(2, "between", ROWS["x"], "half", virtual=True)
    with knowing(first), knowing(second):
        nodes = [(first, {"x": x, "y": between}, {}), (second, {"x": between, "y": y}, {})]
        graph = graph_of(graph_json(nodes))
    for settings in (FEW_FILLS, replace(FEW_FILLS, reference="gpu")):
        for factor, outcome in ((1, "verified"), (1.02, "wrong")):
            functions = {"First": lambda x: x.exp(), "Second": lambda x, by=factor: x * by - 1}
            assert_outcome(ran(prepared, graph, functions, settings), outcome)


def test_a_gpu_lifts_the_limit_on_elements(prepared):
    dims = {"x": (4099, 4099)}
    op = op_for(lambda x: F.silu(x), dims)
    result = judged(prepared, op, dims, lambda x: F.silu(x), settings=FEW_FILLS)
    assert_outcome(result, "unverifiable" if prepared.kind == "host" else "verified")

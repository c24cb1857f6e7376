"""Each recorded pointwise call or reduction becomes a case that computes what PyTorch did."""

from math import inf
from random import Random

import pytest

from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Tensor, Wrapper
from hipclaim_scripts.workloads.traces.counting import converters
from hipclaim_scripts.workloads.traces.ops._formulas import RULES
from hipclaim_scripts.workloads.wanted import Unconverted
from support.traced_calls import assert_computes, assert_is_the_call, recorded

# Each is evaluated with the names of `operands`; `n=2` passes a Python number as the tensor n.
POINTWISE = """
    x.exp(); P.log(); P.sqrt(); P.rsqrt(); P.reciprocal(); x.sin(); x.cos(); P.tan(); x.erf()
    x.tanh(); x.sigmoid(); x.abs(); x.neg(); x.ceil(); x.floor(); x.trunc(); x.round(); x.frac()
    x.sign(); x.sgn(); x.sinh(); x.cosh(); x.exp2(); x.expm1(); P.log2(); P.log10(); P.log1p()
    x.erfc(); x.eq(y); x.ne(y); x.lt(y); x.le(0.1); x.gt(y); x.ge(0); x.logical_not()
    x.add(y); x.add_(y, alpha=-2); x.sub(y, alpha=3); torch.rsub(x, 2); x.mul_(y); x.div(y)
    x.floor_divide(y); x.remainder(0.7); x.fmod(y); x.pow(3); x.pow(0); x.pow(1); P.pow(-2)
    P.pow(0.5); P.pow(-0.5); P.pow(1.7); P.pow(y); torch.pow(3, y); x.square(); x.pow_(5)
    x.addcmul(y, z, value=0.3); x.addcdiv_(y, z, value=-2); x.lerp_(y, 0.1); x.lerp(y, weight)
    x.maximum(y); x.max(y); x.minimum(y); x.clamp(-1, 2); x.clamp(max=1); x.clamp(2, 1)
    x.clamp(y, z); x.clamp_min_(1); x.clamp_max(y); x.clamp(-inf, 1); x.tril(1); x.triu()
    torch.where(mask, x, y); torch.where(mask, 1.0, y); x.masked_fill(mask, -inf)
    x.masked_fill_(mask, 3); x.fill_(2.5); x.zero_(); x.fill_(-inf); target.copy_(x); x.double()
    torch.add(x, y, out=target); torch.exp(x, out=target.new_empty(0)); x.contiguous()
    x.relu(); x.relu_(); F.relu6(x); F.threshold(x, 0.5, 2); F.leaky_relu(x, 0.2); F.silu(x)
    F.hardtanh_(x); F.hardsigmoid(x); F.hardswish(x, True); F.gelu(x); F.elu(x, 0.5); F.selu(x)
    F.celu(x, 2); F.softplus(x, 2); F.softplus(x, 1, 1); F.mish(x); F.logsigmoid(x)
    aten._prelu_kernel(x, y); aten.threshold_backward(dy, x, 0); aten.silu_backward(dy, x)
    aten.leaky_relu_backward(dy, x, 0.1, False); aten.hardtanh_backward(dy, x, -1, 2)
    aten.hardsigmoid_backward(dy, x); aten.hardswish_backward(dy, x); aten.gelu_backward(dy, x)
    aten.sigmoid_backward(dy, y); aten.tanh_backward(dy, y); aten.mish_backward(dy, x)
    aten.elu_backward(dy, 2, 3, 1, False, x); aten.elu_backward(dy, 2, 3, 0.5, False, x)
    aten.elu_backward(dy, 2, 3, 0.5, True, x); aten.softplus_backward(dy, x, 2, 20)
    aten.softplus_backward(dy, x, 1, 1); aten.native_dropout_backward(dy, mask, 1.25)
    aten.log_sigmoid_backward(dy, x, buffer); x.logaddexp(y); F.hardshrink(x); F.softshrink(x, 1)
    aten.hardshrink_backward(dy, x, 1); aten.softshrink_backward(dy, x, 1)
"""
TYPED = """
    I + 2; I.add_(1); I * 2.5; I / 2; I.pow(2); I > 0.5; I.clamp(0, 2); I.relu(); I.sin(); I + y
    I.float(); I.bool(); H * 2.5; H + y; H > 0.1; H.mul(S); H + B; H.float(); S.add_(1); ~M; M & Y
    M | Y; M ^ Y; M.logical_and(Y); M.logical_or(Y); M.logical_xor(Y); M * y; M.long(); D * 2.5
"""
REDUCTIONS = """
    x.sum(); x.sum((0, -1)); x.sum(1, True); x.mean(); x.mean((-1, -2), True); x.prod(1); x.amax(0)
    x.amin((1, 2)); x.max(); x.min(); x.norm(); x.norm(1, 2); x.norm(inf); x.var(1); x.std()
    x.var(0, correction=0); x.logsumexp(-1); H.sum(1, dtype=torch.float); H.mean(0); I.sum(1)
    I.logsumexp(0); M.sum(); M.any(1); M.all(); S.sum(); D.sum(0); torch.sum(x, 1, out=target[:, 0])
"""


def calls(*texts):
    return [call.strip() for text in texts for call in text.strip().replace("\n", ";").split(";")]


def shuffled(torch, random, dims=(3, 4, 5)):
    order = random.sample(range(len(dims)), len(dims))
    return torch.empty_permuted(dims, order).uniform_(-4, 4)


def operands(torch, random):
    """By the name in a call's text: the graph's name for it, and the tensor."""
    made = {
        name: (name, shuffled(torch, random)) for name in ("x", "y", "z", "dy", "weight", "target")
    }
    x, y = made["x"][1], made["y"][1]
    kinds = {"P": x.abs() / 4 + 0.1, "I": x.long(), "H": x.half(), "M": x > 0, "D": x.double()}
    made |= {name: ("x", tensor) for name, tensor in kinds.items()}
    return made | {
        "mask": ("mask", y[0] > 0),
        "Y": ("y", y > 0),
        "B": ("y", y.bfloat16()),
        "buffer": ("buffer", (-x.abs()).exp()),
        "S": (None, torch.tensor(1.5)),
    }


@pytest.mark.parametrize("text", calls(POINTWISE, TYPED, REDUCTIONS))
def test_the_case_is_the_call(torch, text):
    torch.manual_seed(1)
    made = operands(torch, Random(text))
    code = compile(text, "call", "eval")
    scope = {name: made[name][1] for name in code.co_names if name in made}
    inputs = {made[name][0] or "xy"[at]: scope[name] for at, name in enumerate(scope)}
    inputs.setdefault("y", next((c for c in code.co_consts if isinstance(c, int | float)), None))
    modules = {"torch": torch, "F": torch.nn.functional, "aten": torch.ops.aten, "inf": inf}
    assert_is_the_call(torch, lambda **_: eval(code, modules | scope), inputs)


def test_every_rule_is_tried():
    tried = POINTWISE + TYPED
    others = {"bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not", "log_sigmoid_forward"}
    assert {name for name in RULES if f".{name}" not in tried} == others


@pytest.mark.parametrize("seed", range(25))
def test_an_output_lies_as_pytorch_lays_it(torch, seed):
    random = Random(seed)
    dims = [random.choice((1, 2, 3)) for _ in range(random.randint(1, 5))]

    def operand():
        own = [random.choice((size, size, size, 1)) for size in dims][random.choice((0, 0, 1)) :]
        x = shuffled(torch, random, [*own, 2])[..., 0] if seed % 3 else shuffled(torch, random, own)
        return x.expand(dims) if random.random() < 0.2 else x

    x, y = operand(), operand()
    wanted = assert_is_the_call(torch, lambda x, y: x * y, {"x": x, "y": y})
    assert tuple(wanted.draft.graph["tensors"][-1]["strides"]) == ((x * y).stride() or (1,))


def test_dropout_takes_its_mask_as_an_input(torch):
    x = torch.randn(4, 6)
    (y, kept), [wanted] = recorded(lambda: torch.native_dropout(x, 0.2, True))
    assert_computes(wanted, {"x": x, "kept": kept}, {"out": y})
    assert "dropout's mask is an input, and is not drawn" in wanted.assumed


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("i.div(2, rounding_mode='floor')", "rounding_mode"),
        ("i // 2", "in integers"),
        ("i & i", "bits of an integer"),
        ("i.max(0)", "index of an extreme"),
        ("torch.linalg.vector_norm(x, 3)", "orders 1, 2"),
        ("x.sum(dtype=torch.half)", "narrower"),
    ],
)
def test_what_no_graph_computes_is_refused(torch, text, reason):
    scope = {"torch": torch, "i": torch.arange(4), "x": torch.ones(4)}
    _, found = recorded(lambda: eval(text, scope))
    assert isinstance(found[-1], Unconverted)
    assert reason in found[-1].reason


def test_a_call_with_other_arguments_is_refused_and_raises_nothing_else():
    random, x = Random(0), Tensor((2, 4, 3, 2), (24, 6, 2, 1), "float")
    pool = (x, x, x, Tensor((4,), (1,), "int"), Tensor((), (), "double"), None, 1, 0.5, (1,), True)
    for name in [*converters()] * 2:
        call = Call(name, tuple(random.choices(pool, k=random.choice((1, 1, 2, 2, 3, 4, 5, 8)))))
        try:
            list(converters()[name](call))
        except (HipclaimError, Wrapper):
            continue

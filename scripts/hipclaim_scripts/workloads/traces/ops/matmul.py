"""Products of matrices, which `linear`, `matmul` and `einsum` all come down to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import isfinite, prod
from types import MappingProxyType

from hipclaim.authoring.ops.blas import Activation, gemm
from hipclaim.authoring.problem import Operand
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import UNRECORDED, Call, Converter, Tensor, Wrapper
from hipclaim_scripts.workloads.traces.memory import packed
from hipclaim_scripts.workloads.traces.ops._products import case, check_floats, no_tf32
from hipclaim_scripts.workloads.traces.ops._results import STRIDES_ASSUMED, type_asked
from hipclaim_scripts.workloads.wanted import Assuming


def _column(vector: Tensor) -> Tensor:
    return replace(vector, dims=(*vector.dims, 1), strides=(*vector.strides, 1))


def _row(vector: Tensor) -> Tensor:
    reach = vector.dims[0] * vector.strides[0]
    return replace(vector, dims=(1, *vector.dims), strides=(reach, *vector.strides))


def _factors(call: Call, first: int) -> tuple[Tensor, Tensor]:
    a, b = call.tensor(first), call.tensor(first + 1)
    a, b = _row(a) if len(a.dims) == 1 else a, _column(b) if len(b.dims) == 1 else b
    if not 2 <= len(a.dims) == len(b.dims):
        raise HipclaimError("its factors are no matrices of one rank")
    return a, b


def _out(call: Call, inputs: int) -> Tensor | None:
    """What it writes to, if the caller chose that: `out=`, or the first argument of `addmm_`."""
    if call.name.endswith("_"):
        return call.tensor(0)
    is_given = len(call.args) > inputs and isinstance(call.args[-1], Tensor)
    return call.optional_tensor(len(call.args) - 1) if is_given else None


def _gemm(
    a: Tensor,
    b: Tensor,
    type: str,
    out: Tensor | None,
    *assumed: str,
    alpha: float = 1,
    beta: float = 0,
    activation: Sequence[Activation] = (),
    others: Mapping[str, Tensor] = MappingProxyType({}),
) -> Assuming:
    """`others` are c, the bias and the scales."""
    d = packed((*a.dims[:-1], b.dims[-1]), type)
    out = _column(out) if out and len(out.dims) == 1 else out
    if out and out.dims == d.dims:  # Else PyTorch resizes it.
        d = out
    else:
        assumed = (STRIDES_ASSUMED, *assumed)
    if not (isfinite(alpha) and isfinite(beta)):
        raise HipclaimError("its alpha or beta is not finite")
    operands = {name: Operand(tensor.dims or (1,)) for name, tensor in others.items()}
    problem = gemm(
        Operand(a.dims),
        Operand(b.dims),
        alpha=alpha,
        beta=beta,
        c=operands.pop("c", None),
        bias=operands.pop("bias", None),
        scales=operands,
        activation=activation,
        compute="double" if a.dtype == "double" else "float",
    )
    result = "d" if len(problem.steps) > 1 else "c"
    return case(problem, {"a": a, "b": b, **others, result: d}, *assumed, *no_tf32(a))


def _product(call: Call) -> Iterator[Assuming]:
    if any(inner.name in ("aten::matmul", "aten::bmm", "aten::mm") for inner in call.inner):
        raise Wrapper  # vmap's, which has the sizes of one entry of the batch.
    a, b = _factors(call, 0)
    check_floats(a, b)
    yield _gemm(a, b, type_asked(call, 2, a.type), _out(call, 2))


def _integer_product(call: Call) -> Iterator[Assuming]:
    yield _gemm(*_factors(call, 0), "int", _out(call, 2))


def _added_product(call: Call, *, is_activated: bool = False) -> Iterator[Assuming]:
    """(c, a, b, beta, alpha), with an out_dtype before beta in one form."""
    a, b = _factors(call, 1)
    check_floats(a, b)
    scalars = [argument for argument in call.args[3:] if not isinstance(argument, Tensor)]
    has_type = len(scalars) == 3 and not is_activated
    type = type_asked(call, 3, a.type) if has_type else a.type
    assumed: tuple[str, ...] = ()
    if call.name == "aten::addmm" and scalars == [UNRECORDED] * 2:
        beta, alpha, assumed = 1.0, 1.0, ("alpha and beta are 1, as in a linear layer",)
    else:
        beta, alpha = call.number(3 + has_type), call.number(4 + has_type)
    terms = {"c": call.tensor(0)} if beta else {}
    if terms and call.name.startswith("aten::addmv") and terms["c"].dims:
        terms["c"] = _column(terms["c"])
    activation: list[Activation] = []
    if is_activated:
        mode, assumed = _activation(call)
        activation = [(mode, {})]
    out = _out(call, 5)
    yield _gemm(
        a, b, type, out, *assumed, alpha=alpha, beta=beta, activation=activation, others=terms
    )


def _activation(call: Call) -> tuple[str, tuple[str, ...]]:
    """A GPU has GELU's tanh form, fused or not. A CPU calls the exact one."""
    if not call.flag(5):
        return "relu_fwd", ()
    if call.kernels or not any(call.inside("aten::gelu_", "aten::gelu")):
        return "gelu_approx_tanh_fwd", ()
    return "gelu_fwd", ("the GELU after a product is the exact one, as on a CPU",)


def _scaled_product(call: Call) -> Iterator[Assuming]:
    a, b = _factors(call, 0)
    # Scales were once optional, and came after the bias and the type.
    is_old = len(call.args) > 3 and not isinstance(call.args[3], Tensor)
    scale_a, scale_b, bias, scale_result, type = (4, 5, 2, 6, 3) if is_old else (2, 3, 4, 5, 6)
    if call.optional_tensor(scale_result):
        raise HipclaimError("PyTorch's versions and devices differ in what scale_result does")
    places = {"scale_a": scale_a, "scale_b": scale_b, "bias": bias}
    others = {name: found for name, at in places.items() if (found := call.optional_tensor(at))}
    for name, whole in (("scale_a", (a.dims[0], 1)), ("scale_b", (1, b.dims[1]))):
        scale = others.get(name)
        if scale and (scale.type != "float" or (prod(scale.dims) > 1 and scale.dims != whole)):
            raise HipclaimError("only fp32 scales for a whole matrix, row or column are converted")
    sums = "fp8 products are summed in fp32"
    yield _gemm(a, b, type_asked(call, type, a.type), _out(call, 8), sums, others=others)


CONVERTERS: dict[str, Converter] = {
    **{f"aten::{name}": _product for name in ("mm", "bmm", "mv", "dot", "vdot")},
    **{
        f"aten::{name}{suffix}": _added_product
        for name in ("addmm", "baddbmm", "addmv")
        for suffix in ("", "_")
    },
    "aten::_addmm_activation": partial(_added_product, is_activated=True),
    "aten::_int_mm": _integer_product,
    "aten::_scaled_mm": _scaled_product,
}

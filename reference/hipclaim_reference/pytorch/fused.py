"""Fused operations in smaller steps, where PyTorch's own decomposition would not do.

Some hide a rounding that correct kernels make. Others are absent, differ between releases, or load
SymPy, which takes seconds. Each takes the arguments of aten's operator, in fp64, and may return
`NotImplemented` for those that are one step already.
"""

from collections.abc import Callable, Mapping, Sequence
from math import inf, pi, prod, sqrt
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten
Axes = Sequence[int] | None


def _add(a: Any, b: Any, alpha: float = 1) -> Any:
    return NotImplemented if alpha == 1 else a + alpha * b


def _sub(a: Any, b: Any, alpha: float = 1) -> Any:
    return NotImplemented if alpha == 1 else a - alpha * b


def _rsub(a: Tensor, b: Any, alpha: float = 1) -> Any:
    return -(a if alpha == 1 else alpha * a) + b


def _div(a: Tensor, b: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode is None:
        return NotImplemented
    if not torch.result_type(a, b).is_floating_point:
        return a // b if rounding_mode == "floor" else (a - a.fmod(b)) // b
    return (a / b).floor() if rounding_mode == "floor" else (a / b).trunc()


def _floor_divide(a: Any, b: Any) -> Any:
    return (a / b).floor() if torch.result_type(a, b).is_floating_point else NotImplemented


def _pow(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Tensor) or exponent not in (1, 2, 3):
        return NotImplemented
    base = base.to(torch.result_type(base, exponent))
    return base.clone() if exponent == 1 else base * base if exponent == 2 else base * base * base


def _with_bias(bias: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Any:
    """A kernel may round the product before it adds the bias."""
    product = a @ b if alpha == 1 else alpha * (a @ b)
    return product.add(bias, alpha=beta) if beta else product


def _convolution(x: Tensor, w: Tensor, bias: Tensor | None, *options: Any) -> Any:
    if bias is None:
        return NotImplemented
    return aten.convolution(x, w, None, *options) + bias.view(-1, *[1] * (w.ndim - 2))


def _index_add(start: Tensor, dim: int, index: Tensor, terms: Tensor, alpha: float = 1) -> Any:
    return NotImplemented if alpha == 1 else start.index_add(dim, index, alpha * terms)


def _scatter_reduce(
    start: Tensor, dim: int, index: Tensor, terms: Tensor, reduce: str, include_self: bool = True
) -> Any:
    if reduce != "mean" or not start.is_floating_point():
        return NotImplemented
    total = start.scatter_reduce(dim, index, terms, "sum", include_self=include_self)
    ones = torch.ones_like(start, dtype=torch.int64), torch.ones_like(terms, dtype=torch.int64)
    return total / ones[0].scatter_reduce(dim, index, ones[1], "sum", include_self=include_self)


def _count(x: Tensor, dim: Axes) -> int:
    return int(prod(x.shape[axis] for axis in dim) if dim and x.ndim else x.numel())


def _mean(x: Tensor, dim: Axes = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    return x.sum(dim, keepdim, dtype=dtype) / _count(x, dim)


def _var_mean(
    x: Tensor, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    mean = _mean(x, dim, keepdim=True)
    centred = x - mean
    freedom = max(0, _count(x, dim) - (1 if correction is None else correction))
    variance = (centred * centred).sum(dim, keepdim) / freedom
    return variance, mean.reshape(variance.shape)


def _std_mean(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    variance, mean = _var_mean(*args, **kwargs)
    return variance.sqrt(), mean


def _vector_norm(
    x: Tensor, order: float = 2, dim: Axes = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    size = x.abs()
    if order in (inf, -inf):
        return (size.amax if order > 0 else size.amin)(dim or (), keepdim)
    if order in (0, 1):
        return (size if order else (size != 0).double()).sum(dim, keepdim)
    total = (size**order).sum(dim, keepdim)
    return total.sqrt() if order == 2 else total ** (1 / order)


def _normalized(x: Tensor, dim: Sequence[int], eps: float) -> tuple[Tensor, Tensor, Tensor]:
    variance, mean = _var_mean(x, dim, correction=0, keepdim=True)
    rstd = (variance + eps).rsqrt()
    return (x - mean) * rstd, mean, rstd


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None, dims: Sequence[int]) -> Tensor:
    x = x if weight is None else x * weight.reshape(dims)
    return x if bias is None else x + bias.reshape(dims)


def _layer_norm(
    x: Tensor, dims: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, ...]:
    if tuple(x.shape[-len(dims) :]) != tuple(dims):
        raise ValueError(f"layer_norm over {list(dims)} does not fit an input of {list(x.shape)}")
    y, mean, rstd = _normalized(x.contiguous(), list(range(-len(dims), 0)), eps)
    return _affine(y, weight, bias, dims), mean, rstd


def _group_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, n: int, c: int, *options: Any
) -> tuple[Tensor, ...]:
    _, groups, eps = options
    y, mean, rstd = _normalized(x.reshape(n, groups, -1), [2], eps)
    y = _affine(y.reshape(n, c, -1), weight, bias, (c, 1))
    return y.reshape(x.shape), mean.squeeze(2), rstd.squeeze(2)


def _shifted(x: Tensor, dim: Any) -> tuple[Tensor, Tensor]:
    """The largest value, and the others less it."""
    top = x.amax(dim, keepdim=True)
    top = top.masked_fill(top.isinf(), 0)
    return top, x.contiguous() - top


def _softmax(x: Tensor, dim: int, half_to_float: bool = False) -> Tensor:
    powers = _shifted(x, dim)[1].exp()
    return powers / powers.sum(dim, keepdim=True)


def _safe_softmax(x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    return _softmax(x, dim).masked_fill(x.isneginf().all(dim, keepdim=True), 0)


def _log_softmax(x: Tensor, dim: int, half_to_float: bool = False) -> Tensor:
    _, shifted = _shifted(x, dim)
    return shifted - shifted.exp().sum(dim, keepdim=True).log()


def _logsumexp(x: Tensor, dim: Sequence[int], keepdim: bool = False) -> Tensor:
    top, shifted = _shifted(x.double(), dim)
    found = top + shifted.exp().sum(dim, keepdim=True).log()
    return found if keepdim else found.squeeze(tuple(dim))


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return 0.5 * x * (1 + (sqrt(2 / pi) * (x + 0.044715 * x**3)).tanh())
    return 0.5 * x * (1 + (x * sqrt(0.5)).erf())


def _softplus(x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    scaled = x if beta == 1 else x * beta
    curve = scaled.exp().log1p()
    return torch.where(scaled > threshold, x, curve if beta == 1 else curve / beta)


def _solve_triangular(
    a: Tensor, b: Tensor, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """By substitution, a row at a time."""
    if not left:
        return _solve_triangular(a.mT, b.mT, not upper, True, unitriangular).mT
    if upper:
        return _solve_triangular(a.flip(-2, -1), b.flip(-2), False, True, unitriangular).flip(-2)
    x = a.new_zeros(*torch.broadcast_tensors(a[..., :1, :1], b)[1].shape)
    for row in range(a.shape[-1]):
        rest = b[..., row, :] - (a[..., row, :row, None] * x[..., :row, :]).sum(-2)
        x[..., row, :] = rest if unitriangular else rest / a[..., row, row, None]
    return x


def _histc(x: Tensor, bins: int = 100, min: Any = 0, max: Any = 0) -> Tensor:
    low, high = x.aminmax() if min == max else (min, max)
    if low == high:
        low, high = low - 1, high + 1
    places = ((x - low) / (high - low) * bins).nan_to_num().floor().clamp(0, bins - 1).long()
    is_counted = ((low <= x) & (x <= high)).long()
    counts = is_counted.new_zeros(bins).index_add(0, places.flatten(), is_counted.flatten())
    return counts.to(x.dtype)


def _fake_quantize(x: Tensor, scale: Any, zero: Any, low: int, high: int) -> tuple[Tensor, Tensor]:
    codes = (x / scale).round() + zero
    return (codes.clamp(low, high) - zero) * scale, (low <= codes) & (codes <= high)


def _fake_quantize_channels(x: Tensor, scale: Tensor, zero: Tensor, axis: int, *ends: int) -> Any:
    dims = (-1, *[1] * (x.ndim - 1 - axis % x.ndim))
    return _fake_quantize(x, scale.view(dims), zero.view(dims), *ends)


def _scaled_mm(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Any = None, *_: Any
) -> Tensor:
    return _affine(a @ b * scale_a * scale_b, None, bias, (-1,))


FUSED: Mapping[str, Callable[..., Any]] = {
    "add": _add,
    "sub": _sub,
    "rsub": _rsub,
    "div": _div,
    "floor_divide": _floor_divide,
    "_cdist_forward": lambda a, b, p, _: _vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, [-1]),
    "linalg_solve_triangular": _solve_triangular,
    "pow": _pow,
    **dict.fromkeys(("addmm", "addmv", "baddbmm"), _with_bias),
    "convolution": _convolution,
    "index_add": _index_add,
    "scatter_reduce": _scatter_reduce,
    "mean": _mean,
    "var": lambda *args, **kwargs: _var_mean(*args, **kwargs)[0],
    "std": lambda *args, **kwargs: _std_mean(*args, **kwargs)[0],
    "var_mean": _var_mean,
    "std_mean": _std_mean,
    "linalg_vector_norm": _vector_norm,
    "native_layer_norm": _layer_norm,
    "native_group_norm": _group_norm,
    "_softmax": _softmax,
    "_safe_softmax": _safe_softmax,
    "_log_softmax": _log_softmax,
    "logsumexp": _logsumexp,
    "gelu": _gelu,
    "silu": lambda x: x * x.sigmoid(),
    "softplus": _softplus,
    "mish": lambda x: x * _softplus(x).tanh(),
    "histc": _histc,
    "fake_quantize_per_tensor_affine_cachemask": _fake_quantize,
    "fake_quantize_per_channel_affine_cachemask": _fake_quantize_channels,
    "_int_mm": lambda a, b: a.int() @ b.int(),
    "_scaled_mm": _scaled_mm,
    "polar": lambda size, angle: torch.complex(size * angle.cos(), size * angle.sin()),
    "_conj": lambda z: aten._conj_physical(z if isinstance(z, Tensor) else torch.tensor(z)),
}

"""PyTorch's smallest operations, each told to `Noise` as the kind of step that it is."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any

import torch
from torch import Tensor

from hipclaim_reference.bounds.drift import Addends
from hipclaim_reference.bounds.noise import FUNCTIONS, Noise, Unseen
from hipclaim_reference.pytorch.dtypes import NAMES, widened

# It takes the noise, an operator of aten's, and that operator's arguments.
Rule = Callable[..., Any]

_MOVES = """
    _reshape_alias _unsafe_index _unsafe_view abs amax amin aminmax cat clamp
    clamp_max clamp_min clone complex constant_pad_nd copysign cummax cummin diag_embed
    diagonal_backward embedding eye fill flip fmax fmin full full_like gather im2col index
    index_copy index_fill index_select isinf isnan isneginf isposinf kthvalue masked_fill
    masked_scatter masked_select maximum median
    minimum nan_to_num neg new_full new_ones new_zeros ones ones_like pixel_shuffle pixel_unshuffle
    reflection_pad1d reflection_pad2d relu repeat replication_pad1d replication_pad2d roll
    scalar_tensor select_backward select_scatter slice_backward slice_scatter stack take tril triu
    unsafe_split unsafe_split_with_sizes upsample_nearest1d upsample_nearest2d upsample_nearest3d
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
    where zero zeros zeros_like _conj_physical
"""
_JUMPS = """
    _local_scalar_dense _unique2 all any bucketize ceil count_nonzero eq equal floor frexp ge gt
    isin le logical_and logical_not logical_or logical_xor lt ne nonzero round searchsorted
    sgn sign signbit trunc unique_consecutive unique_dim
"""
_EMPTIES = "empty empty_like empty_permuted empty_strided new_empty new_empty_strided"
_FUNCTION_NAMES = {
    **{name: name for name in FUNCTIONS},
    **{f"a{name[3:]}": name for name in FUNCTIONS if name.startswith("arc")},
    **{f"special_{name}": name for name in FUNCTIONS},
    "lgamma": "gammaln",
    "sigmoid": "expit",
}


def moved(noise: Noise, op: Any, *args: Any, **kwargs: Any) -> Any:
    return op(*args, **kwargs)


def _jump(noise: Noise, op: Any, *args: Any, **kwargs: Any) -> Any:
    if reals := [arg for arg in args if isinstance(arg, float) or is_real(arg)]:
        noise.stepped(*reals)
    return op(*args, **kwargs)


def _empty(noise: Noise, op: Any, *args: Any, **kwargs: Any) -> Tensor:
    """What the formula never writes has no value."""
    out = op(*args, **kwargs)
    return out.fill_(torch.nan if is_real(out) else 0)


def is_real(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def _real(value: Any) -> Any:
    return value.double() if isinstance(value, Tensor) else value


def laid_out(noisy: Tensor, plain: Tensor) -> Tensor:
    """Later views depend on the strides, which must be the same in every run."""
    return noisy if noisy.stride() == plain.stride() else torch.empty_like(plain).copy_(noisy)


def _rounding(rule: Rule) -> Rule:
    """For a rule that also takes the plain result, and is needed only if that may be rounded."""

    def apply(noise: Noise, op: Any, *args: Any, **kwargs: Any) -> Tensor:
        out = op(*args, **kwargs)
        if noise.is_silent or not (out.is_floating_point() and out.numel()):
            return out
        return laid_out(rule(noise, op, out, *args, **kwargs), out)

    return apply


@_rounding
def _add(noise: Noise, op: Any, out: Tensor, a: Any, b: Any) -> Tensor:
    return noise.added(out, _real(a), _real(b))


@_rounding
def _multiply(noise: Noise, op: Any, out: Tensor, a: Any, b: Any) -> Tensor:
    return noise.multiplied(out, _real(a), _real(b))


@_rounding
def _function(noise: Noise, op: Any, out: Tensor, *args: Any) -> Tensor:
    name = {"div": "divide", "pow": "power"}.get(op.overloadpacket.__name__)
    return noise.function(
        name or _FUNCTION_NAMES[op.overloadpacket.__name__], out, *map(_real, args)
    )


@_rounding
def _range(noise: Noise, op: Any, out: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    if op.overloadpacket.__name__ == "arange" and all(float(arg).is_integer() for arg in args):
        return noise.constant(out)
    offsets = out - out[0]
    scaled = noise.constant(offsets)
    return noise.added(out + (scaled - offsets), float(out[0]), scaled)


def _terms(op: Any, x: Tensor, out: Tensor, args: tuple[Any, ...]) -> Any:
    if "cum" not in op.overloadpacket.__name__ or x.ndim == 0:
        return x.numel() // out.numel()
    dims = [size if axis == args[0] % x.ndim else 1 for axis, size in enumerate(x.shape)]
    return torch.arange(1, prod(dims) + 1, dtype=out.dtype, device=out.device).view(dims)


@_rounding
def _sum(noise: Noise, op: Any, out: Tensor, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    squares = op(x.double().square(), *args, **kwargs)
    dims = args[0] if args else kwargs.get("dim")
    axes = (dims,) if isinstance(dims, int) else tuple(dims or range(x.ndim))
    addends = Addends(x.double(), axes, is_scan="cum" in op.overloadpacket.__name__)
    terms = _terms(op, x, out, args)
    return noise.summed(out, squares, terms, bool((x < 0).any()), addends=addends)


@_rounding
def _log_scan(noise: Noise, op: Any, out: Tensor, x: Tensor, dim: int) -> Tensor:
    """Each term rounds the running logarithm, and the sum of size 1 that it is taken of."""
    return noise.summed(out, 1 + out.square(), _terms(op, x, out, (dim,)))


@_rounding
def _product(noise: Noise, op: Any, out: Tensor, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    return noise.product(out, _terms(op, x, out, args))


@_rounding
def _pool(noise: Noise, op: Any, out: Tensor, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """A mean over windows, or its gradient, which takes the forward input second."""
    name = op.overloadpacket.__name__
    window = args[name.endswith("backward")]
    terms = prod(window) if len(window) > 1 else window[0] ** (3 if "3d" in name else 2)
    squares = op(x.square(), *args, **kwargs)
    return noise.summed(out, squares / terms if "avg" in name else squares, terms + 1)


@_rounding
def _scattered_sum(
    noise: Noise, op: Any, out: Tensor, start: Tensor, *args: Any, **kwargs: Any
) -> Tensor:
    def again(change: Callable[[Tensor], Tensor], first: Tensor) -> Tensor:
        return op(first, *(change(arg) if is_real(arg) else arg for arg in args), **kwargs)

    terms = again(torch.ones_like, (start != 0).double())
    summed = noise.summed(out, again(torch.square, start.square()), terms.clamp(min=1))
    return torch.where(terms > 1, summed, out)


def _index_put(
    noise: Noise, op: Any, start: Tensor, indices: Any, values: Tensor, accumulate: bool = False
) -> Any:
    return (_scattered_sum if accumulate else moved)(noise, op, start, indices, values, accumulate)


def _scatter(noise: Noise, op: Any, *args: Any, **kwargs: Any) -> Any:
    """With or without a reduction. A mean has been taken apart already."""
    reduction = next((a for a in (*args, *kwargs.values()) if isinstance(a, str)), None)
    if reduction in (None, "amax", "amin") or not is_real(args[0]):
        return op(*args, **kwargs)
    if reduction in ("sum", "add") and is_real(args[3]):
        return _scattered_sum(noise, op, *args, **kwargs)
    raise Unseen(f'{op.overloadpacket} with reduce="{reduction}"')


def _products(terms: Callable[..., tuple[int, ...]], noise: Noise, op: Any, *args: Any) -> Any:
    if not args[0].is_floating_point():  # No GPU multiplies matrices of every type of integer.
        return op(*map(_real, args)).to(args[0].dtype)
    given = [noise.operand(arg) if isinstance(arg, Tensor) else arg for arg in args]
    out = op(*given)
    if noise.is_silent:
        return out

    def again(change: Callable[[Tensor], Tensor]) -> Any:
        results = op(*(change(arg) if isinstance(arg, Tensor) else arg for arg in given))
        return (results,) if isinstance(results, Tensor) else results

    def summed(at: int, total: Tensor | None) -> Tensor | None:
        if total is None or not (total.numel() and counts[at]):
            return total
        noisy = noise.contracted(
            total, squares[at].abs_(), counts[at], lambda: again(lambda x: x.sign().abs_())[at]
        )
        return laid_out(noisy, total)

    squares, counts = again(torch.square), terms(*args)
    return summed(0, out) if isinstance(out, Tensor) else tuple(summed(*o) for o in enumerate(out))


def _convolution_terms(x: Tensor, w: Tensor, _: None, *options: Any) -> tuple[int]:
    is_transposed, groups = options[3], options[5]
    channels = w.shape[0] // groups if is_transposed else w.shape[1]
    return (channels * prod(w.shape[2:]),)


def _convolution_gradient_terms(dy: Tensor, x: Tensor, w: Tensor, *options: Any) -> tuple[int, ...]:
    is_transposed, groups = options[4], options[6]
    positions = [tensor.numel() // tensor.shape[1] for tensor in (dy, x)]
    return dy.shape[1] // groups * prod(w.shape[2:]), positions[is_transposed], positions[0]


def _cast(noise: Noise, op: Any, x: Tensor, *, dtype: Any = None, **kwargs: Any) -> Tensor:
    dtype = dtype or x.dtype
    out = op(x, dtype=widened(dtype), **kwargs)
    if not dtype.is_floating_point:
        if x.is_floating_point():
            noise.stepped(x)
        return out
    return out if dtype == torch.float64 else laid_out(noise.cast(out, NAMES[dtype]), out)


def _copy(noise: Noise, op: Any, target: Tensor, source: Tensor, *args: Any) -> Tensor:
    if is_real(source) and not is_real(target):
        noise.stepped(source)
    return op(target, source)


def _best(noise: Noise, op: Any, x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """`argmax` and `max`, and their twins."""
    name = op.overloadpacket.__name__
    if dim is None and not name.startswith("arg"):
        return op(x)
    if x.ndim == 0:
        return op(x, dim, keepdim)
    keys, axis = (x.reshape(-1), 0) if dim is None else (x, dim % x.ndim)
    indices = noise.argmax(keys.double(), axis, largest=name.endswith("max")).unsqueeze(axis)
    found = keys.gather(axis, indices), indices
    kept = [1] * x.ndim if dim is None else indices.shape
    found = tuple((f.reshape(kept) if keepdim else f.squeeze(axis)).contiguous() for f in found)
    return found[1] if name.startswith("arg") else found


def _max_pool(
    noise: Noise,
    op: Any,
    x: Tensor,
    window: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    """An `argmax` of each window, so that its ties are open."""
    out, first = op(x, window, stride, padding, dilation, ceil_mode)
    rank = 3 if "3d" in op.overloadpacket.__name__ else 2
    places, is_inside = first.new_zeros(()), first.new_ones((), dtype=torch.bool)
    for axis in range(rank):
        size, step, pad, gap = (
            o[axis % len(o)] for o in (window, stride or window, padding, dilation)
        )
        starts, taps = (torch.arange(n, device=x.device) for n in (out.shape[axis - rank], size))
        dims = [1] * 2 * rank
        dims[axis], dims[rank + axis] = len(starts), size
        at = (starts[:, None] * step + taps * gap - pad).view(dims)
        places = places * x.shape[axis - rank] + at
        is_inside = is_inside & (at >= 0) & (at < x.shape[axis - rank])
    places, flat = places.where(is_inside, -1).flatten(rank), x.flatten(-rank)
    keys = flat[..., places].double().masked_fill_(places < 0, -torch.inf)
    chosen = places.expand_as(keys).gather(-1, noise.argmax(keys, -1)[..., None])[..., 0]
    chosen = chosen.where(chosen >= 0, first)
    found = flat.gather(-1, chosen.flatten(-rank)).view(out.shape)
    return laid_out(found, out), laid_out(chosen, first)


def _sort(
    noise: Noise,
    op: Any,
    x: Tensor,
    dim: int = -1,
    descending: bool = False,
    stable: bool | None = False,
    count: int | None = None,
) -> tuple[Tensor, Tensor]:
    order = noise.argsort(x.double(), dim % x.ndim, descending, bool(stable), count)
    indices = (order if count is None else order.narrow(dim, 0, count)).contiguous()
    return x.gather(dim, indices), indices


def _top(
    noise: Noise, op: Any, x: Tensor, k: int, dim: int = -1, largest: bool = True, _: bool = True
) -> tuple[Tensor, Tensor]:
    return _sort(noise, op, x, dim, largest, count=k)


_BY_NAMES: Mapping[str, Rule] = {
    _MOVES: moved,
    _JUMPS: _jump,
    _EMPTIES: _empty,
    " ".join((*_FUNCTION_NAMES, "div", "pow")): _function,
    "add sub": _add,
    "mul": _multiply,
    "arange linspace": _range,
    "sum cumsum": _sum,
    "logcumsumexp": _log_scan,
    "prod cumprod": _product,
    "avg_pool2d avg_pool3d avg_pool2d_backward avg_pool3d_backward": _pool,
    "max_pool2d_with_indices_backward max_pool3d_with_indices_backward": _pool,
    "index_add scatter_add": _scattered_sum,
    "index_put _unsafe_index_put": _index_put,
    "scatter scatter_reduce index_reduce": _scatter,
    "mm bmm mv dot": partial(_products, lambda a, b: (a.shape[-1],)),
    "convolution": partial(_products, _convolution_terms),
    "convolution_backward": partial(_products, _convolution_gradient_terms),
    "_to_copy": _cast,
    "copy_": _copy,
    "argmax argmin max min": _best,
    "max_pool2d_with_indices max_pool3d_with_indices": _max_pool,
    "sort": _sort,
    "topk": _top,
}
# By the operator's name in aten.
RULES: Mapping[str, Rule] = {
    name: rule for names, rule in _BY_NAMES.items() for name in names.split()
}

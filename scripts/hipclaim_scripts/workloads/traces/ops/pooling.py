"""Pooling and its gradients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import prod

from hipclaim.authoring.ops.pointwise import with_scalar
from hipclaim.authoring.ops.resample import pooling, pooling_gradient
from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Converter, Tensor, Wrapper
from hipclaim_scripts.workloads.traces.memory import like
from hipclaim_scripts.workloads.traces.ops._products import (
    case,
    check_floats,
    followed,
    per_axis,
)
from hipclaim_scripts.workloads.traces.ops._results import STRIDES_ASSUMED, unsqueezed
from hipclaim_scripts.workloads.wanted import Assuming

_INDEX = "a maximum's index is int32, where PyTorch's is int64"


@dataclass(frozen=True)
class _Pool:
    mode: str
    window: Dims
    stride: Dims
    pad: Dims
    post: Dims
    factor: float = 1.0  # Of an average that has a divisor of its own.
    has_index: bool = False


def _batched(x: Tensor, axes: int) -> Tensor:
    if len(x.dims) == axes + 1:
        return replace(x, dims=(1, *x.dims), strides=(x.dims[0] * x.strides[0], *x.strides))
    if len(x.dims) != axes + 2:
        raise HipclaimError("a tensor's rank does not suit the op")
    return x


def _sliding(mode: str, call: Call, at: int, sizes: Dims, is_ceil: bool) -> _Pool:
    """The window, the stride and the padding are the arguments from `at` on."""
    window = per_axis(call.integers(at), len(sizes))
    stride = per_axis(call.integers(at + 1) or window, len(sizes))
    pad = per_axis(call.integers(at + 2), len(sizes))
    if min(stride) < 1:
        raise HipclaimError("a stride is not positive")
    post = []
    for size, width, step, before in zip(sizes, window, stride, pad, strict=True):
        # With ceil_mode there is one more window, unless it would start past the input.
        short = -(size + 2 * before - width) % step
        starts_inside = size + 2 * before + short - width < size + before
        post.append(before + short * (is_ceil and starts_inside))
    return _Pool(mode, window, stride, pad, tuple(post))


def _maximum(call: Call, at: int, sizes: Dims) -> _Pool:
    pool = _sliding("max", call, at, sizes, call.flag(at + 4))
    dilation = per_axis(call.integers(at + 3), len(sizes))
    if any(step != 1 and width > 1 for step, width in zip(dilation, pool.window, strict=True)):
        raise HipclaimError("a graph has no dilated pooling")
    return replace(pool, has_index="with_indices" in call.name)


def _average(call: Call, at: int, sizes: Dims) -> _Pool:
    pool = _sliding("avgexcl", call, at, sizes, call.flag(at + 3))
    if divisor := call.integer(at + 5, 0):
        return replace(pool, mode="avgincl", factor=prod(pool.window) / divisor)
    if not call.flag(at + 4):
        return pool
    if pool.post == pool.pad:
        return replace(pool, mode="avgincl")
    if any(pool.pad):
        raise HipclaimError(
            "with ceil_mode, PyTorch counts the padding but not the overhang; "
            "a graph counts both or neither"
        )
    return pool


def _adaptive(call: Call, at: int, sizes: Dims) -> _Pool:
    is_backward = call.name.endswith("_backward")
    counts = call.tensor(0).dims[-len(sizes) :] if is_backward else call.integers(at)
    window, stride = [], []
    for size, count in zip(sizes, per_axis(counts, len(sizes)), strict=True):
        if count < 1:
            raise HipclaimError("a tensor has no elements")
        # Window i reaches from floor(i * size / count) to ceil((i + 1) * size / count).
        step, rest = divmod(size, count)
        if rest > 1 or not step:
            raise HipclaimError("its windows differ in size or spacing, which a graph's cannot")
        window.append(step + rest)
        stride.append(step)
    mode, none = "max" if "max" in call.name else "avgexcl", (0,) * len(sizes)
    return _Pool(mode, tuple(window), tuple(stride), none, none, has_index=mode == "max")


def _convert(axes: int, call: Call) -> Iterator[Assuming]:
    """A backward pass has the gradient before the forward pass's arguments."""
    is_backward = call.name.endswith("_backward")
    given = call.tensor(int(is_backward))
    check_floats(given)
    x = _batched(given, axes)
    read = _adaptive if "adaptive" in call.name else _maximum if "max" in call.name else _average
    pool = read(call, 1 + is_backward, x.dims[2:])
    problem = pooling(
        pool.mode,
        x.dims,
        pool.window,
        stride=pool.stride,
        pad=pool.pad,
        post=pool.post,
        padding_mode="neg_inf_pad" if pool.mode == "max" else "zero_pad",
        index="int32" if pool.has_index else None,
    )
    result, y_dims = "dx" if is_backward else "y", problem.operands["y"].dims
    # Without a batch dim, a result is contiguous.
    model = x if x is given else replace(x, strides=(0,) * len(x.dims))
    if is_backward:
        problem = pooling_gradient(problem)
        tensors = {"dy": _batched(call.tensor(0), axes), "dx": like(model)}
        if tensors["dy"].dims != y_dims:
            raise HipclaimError("the gradient does not have the output's sizes")
    else:
        tensors = {"x": x, "y": like(model, y_dims)}
    if pool.has_index:
        tensors["index"] = like(model, y_dims, "int")
    if pool.factor != 1:
        scaling = with_scalar("mul", tensors[result].dims, pool.factor)
        problem, _ = followed(problem, tensors, result, scaling)
    yield case(problem, tensors, STRIDES_ASSUMED, *(_INDEX,) * pool.has_index)


def _one_dim(call: Call) -> Iterator[Assuming]:
    """A CPU may compute it without indices. Otherwise PyTorch pools an image of one row."""
    if any(call.inside("aten::max_pool2d_with_indices")):
        raise Wrapper
    x = call.tensor(0)
    window, stride, pad, dilation = (call.integers(at) for at in range(1, 5))
    row = unsqueezed(x, (*x.dims[:-1], 1, *x.dims[-1:]))
    lists = ((1, *window), (1, *(stride or window)), (0, *pad), (1, *dilation))
    return _convert(2, replace(call, args=(row, *lists, call.flag(5))))


CONVERTERS: dict[str, Converter] = {
    "aten::max_pool1d": _one_dim,
    **{
        f"aten::{name.format(axes)}{suffix}": partial(_convert, axes)
        for name in (
            "max_pool{}d_with_indices",
            "avg_pool{}d",
            "adaptive_max_pool{}d",
            "_adaptive_avg_pool{}d",
        )
        for axes in (2, 3)
        for suffix in ("", "_backward")
    },
}

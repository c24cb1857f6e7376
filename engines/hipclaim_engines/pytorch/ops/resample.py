"""Pooling."""

from math import inf, prod

import torch

from hipclaim import Declined, Node, Numerics, Target
from hipclaim_engines.pytorch.backend import is_cpu
from hipclaim_engines.pytorch.dtypes import NARROW, working_type
from hipclaim_engines.pytorch.ops import Step, Tensors

_LARGEST_EXACT_DIVISOR = 256  # In bf16.


def forward(node: Node, target: Target) -> Step:
    if node.attrs["resample_mode"] == "maxpool":
        return _maximum(node, target)
    dtype = working_type(node, "x", "y")
    function, window = f"avg_pool{len(node.attrs['window'])}d", _window(node, dtype, target)

    def compute(given: Tensors) -> Tensors:
        pool = getattr(torch.ops.aten, function)
        return {"y": pool(given["x"].to(dtype), *window, False, _counts_padding(node))}

    return Step(function, compute)


def _maximum(node: Node, target: Target) -> Step:
    dtype, lowest = working_type(node, "x", "y"), torch.finfo(torch.float32).min
    name, window = (
        f"max_pool{len(node.attrs['window'])}d_with_indices",
        _window(node, dtype, target),
    )
    is_padded = any((*node.attrs["pre_padding"], *node.attrs["post_padding"]))
    if is_padded and node.attrs["padding_mode"] != "neg_inf_pad":
        raise Declined("max pooling whose padding competes as 0, since PyTorch's never wins")
    index = node.ports.get("index")
    if index and prod(node.ports["x"].dims[2:]) > index.type.largest + 1:
        raise Declined(f"more positions than an {index.dtype} index can name")

    def compute(given: Tensors) -> Tensors:
        # In PyTorch a NaN wins. Here only what is above fp32's lowest number does.
        x = given["x"].to(dtype)
        start = -inf if dtype in NARROW else lowest
        pool = getattr(torch.ops.aten, name)
        y, places = pool(x.where(x > start, start), *window, 1, _rounds_up(node))
        return {"y": y, "index": places.where(y > start, -1)}

    return Step(name, compute)


def backward(node: Node, target: Target) -> Step:
    dtype, rank = working_type(node, "dy", "dx"), len(node.attrs["window"])
    is_max, window = node.attrs["resample_mode"] == "maxpool", _window(node, dtype, target)
    function = f"max_pool{rank}d_with_indices_backward" if is_max else f"avg_pool{rank}d_backward"

    def compute(given: Tensors) -> Tensors:
        gradient, dy = getattr(torch.ops.aten, function), given["dy"].to(dtype)
        x = dy.new_empty(node.ports["dx"].dims)
        if not is_max:
            return {"dx": gradient(dy, x, *window, False, _counts_padding(node), None)}
        # PyTorch skips an index of -1, and trusts any other.
        index = given["index"].long().contiguous()
        index = index.where((index >= 0) & (index < x[0, 0].numel()), -1)
        return {"dx": gradient(dy.contiguous(), x, *window, [1] * rank, _rounds_up(node), index)}

    numerics = Numerics(narrow_partial_sums=dtype in NARROW and _rounds_shares(node, target))
    return Step(function, compute, numerics, deterministic=is_cpu(target) or rank == 2)


def _rounds_shares(node: Node, target: Target) -> bool:
    """Whether a gradient rounds to dx's type more than once. In 3D it adds to dx itself."""
    size, stride = node.attrs["window"], node.attrs["stride"]
    steps = zip(size, stride, node.ports["dy"].dims[2:], strict=True)
    overlaps = any(width > step and count > 1 for width, step, count in steps)
    if len(size) == 3:
        return True
    if node.attrs["resample_mode"] == "maxpool":
        return overlaps and is_cpu(target)
    return overlaps or prod(size) > _LARGEST_EXACT_DIVISOR


def _counts_padding(node: Node) -> bool:
    return bool(node.attrs["resample_mode"] == "avgpool_include_padding")


def _rounds_up(node: Node) -> bool:
    """Whether its padding at the ends is what `ceil_mode` adds to a maximum's."""
    attrs = node.attrs
    if attrs["resample_mode"] != "maxpool" or attrs["pre_padding"] == attrs["post_padding"]:
        return False
    x, y = (node.ports.get(port) or node.ports[f"d{port}"] for port in "xy")
    axes = zip(x.dims[2:], attrs["window"], attrs["stride"], attrs["pre_padding"], strict=True)
    # The last window must start before the padding does.
    counts = (min(-((w - n - 2 * p) // step), (n + p - 1) // step) + 1 for n, w, step, p in axes)
    return tuple(counts) == y.dims[2:]


def _window(node: Node, dtype: torch.dtype, target: Target) -> tuple[tuple[int, ...], ...]:
    """Its size, stride and padding."""
    size, padding = node.attrs["window"], node.attrs["pre_padding"]
    if len(size) not in (2, 3):
        raise Declined("pooling over other than 2 or 3 dims")
    if padding != node.attrs["post_padding"] and not _rounds_up(node):
        raise Declined("pooling with more padding on one side than on the other")
    if any(2 * pad > width for pad, width in zip(padding, size, strict=True)):
        raise Declined("pooling with padding of over half the window")
    if len(size) == 3 and node.attrs["resample_mode"] != "maxpool":
        x = node.ports.get("x") or node.ports["dx"]
        if any(width > length for width, length in zip(size, x.dims[2:], strict=True)):
            raise Declined("3D average pooling with a window larger than the input")
        if is_cpu(target) and dtype in NARROW:
            raise Declined("3D average pooling in 16 bits on the CPU")
    return size, node.attrs["stride"], padding


STEPS = {"ResampleFwdAttributes": forward, "ResampleBwdAttributes": backward}

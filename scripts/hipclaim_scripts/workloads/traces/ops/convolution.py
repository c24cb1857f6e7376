"""Convolutions and their gradients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.ops.reduction import reduction
from hipclaim.authoring.problem import Problem
from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Converter, Tensor
from hipclaim_scripts.workloads.traces.memory import packed, suggests_channels_last
from hipclaim_scripts.workloads.traces.ops._products import (
    case,
    check_floats,
    followed,
    no_tf32,
    per_axis,
)
from hipclaim_scripts.workloads.traces.ops._results import STRIDES_ASSUMED
from hipclaim_scripts.workloads.wanted import Assuming

_GENERAL = "x w bias stride pad dilation transposed extra groups"
_WITH_BIAS = "x w bias pad stride dilation groups"
_FUSED = "x w bias stride pad dilation groups"
_NATIVE = "x w _ bias stride pad"
# Each op's first arguments. `extra` is the output padding.
_SCHEMAS = {
    "convolution": _GENERAL,
    "_convolution": _GENERAL,
    "convolution_overrideable": _GENERAL,
    "cudnn_convolution": "x w pad stride dilation groups",
    "cudnn_convolution_transpose": "x w pad extra stride dilation groups",
    "cudnn_convolution_relu": _FUSED,
    "miopen_convolution": _WITH_BIAS,
    "miopen_convolution_transpose": "x w bias pad extra stride dilation groups",
    "miopen_convolution_relu": _FUSED,
    "miopen_depthwise_convolution": _WITH_BIAS,
    "mkldnn_convolution": _WITH_BIAS,
    "_conv_depthwise2d": f"{_NATIVE} dilation",
    "conv_depthwise3d": f"{_NATIVE} dilation",
    "_slow_conv2d_forward": _NATIVE,
    "slow_conv3d_forward": _NATIVE,
    "slow_conv_dilated2d": f"{_NATIVE} dilation",
    "slow_conv_dilated3d": f"{_NATIVE} dilation",
    "slow_conv_transpose2d": f"{_NATIVE} extra dilation",
    "slow_conv_transpose3d": f"{_NATIVE} extra dilation",
}
_BACKWARD = "dy x w _ stride pad dilation transposed extra groups mask"
# These give a contiguous result, whatever they are given.
_CHANNELS_FIRST = tuple(
    f"aten::{name}" for name in _SCHEMAS if name.endswith(("3d", "3d_forward", "depthwise2d"))
)
_MIOPEN = tuple(f"aten::{name}" for name in _SCHEMAS if name.startswith("miopen"))


@dataclass(frozen=True)
class _Layer:
    x: Tensor
    w: Tensor
    stride: Dims
    pad: Dims
    dilation: Dims
    extra: Dims | None  # The output padding, if it is transposed.
    groups: int

    @property
    def y_dims(self) -> Dims:
        x, w = self.x.dims, self.w.dims
        if self.extra is None:
            return self.problem("ConvolutionFwd").operands["y"].dims
        axes = zip(x[2:], w[2:], self.stride, self.pad, self.dilation, self.extra, strict=True)
        spatial = ((n - 1) * s - 2 * p + d * (k - 1) + 1 + e for n, k, s, p, d, e in axes)
        return (x[0], w[1] * self.groups, *spatial)

    def problem(self, op: str) -> Problem:
        """A transposed layer is the data gradient of the convolution from its y to its x."""
        x, post = self.x.dims, self.pad
        if self.extra is not None:
            # Output padding of a whole stride or more would give that convolution another window.
            axes = zip(self.pad, self.extra, self.stride, strict=True)
            x, post = self.y_dims, tuple(p - max(0, e - s + 1) for p, e, s in axes)
            if min(post) < 0:
                raise HipclaimError("a graph has no output padding that reaches past every window")
        filters, _, *window = self.w.dims
        of_layer = partial(convolution, op, x, filters, window, groups=self.groups)
        return of_layer(stride=self.stride, pad=self.pad, post=post, dilation=self.dilation)

    def ported(self, op: str, x: Tensor, w: Tensor, y: Tensor) -> tuple[Problem, dict[str, Tensor]]:
        """The problem of one of the layer's own passes, with its tensors by port."""
        if self.extra is not None:
            swapped = {"ConvolutionFwd": "ConvolutionBwd", "ConvolutionBwd": "ConvolutionFwd"}
            op, x, y = swapped.get(op, op), y, x
        return self.problem(op), dict(zip(DIRECTIONS[op].roles, (x, w, y), strict=True))


def _layer(call: Call, at: dict[str, int]) -> _Layer:
    x, w = call.tensor(at["x"]), call.tensor(at["w"])
    check_floats(x, w)
    if not 3 <= len(x.dims) == len(w.dims) <= 5:
        raise HipclaimError("the input and the filter need one rank, of 3 to 5")

    def lengths(name: str) -> Dims:
        return per_axis(call.integers(at[name]) if name in at else (1,), len(x.dims) - 2)

    is_transposed = call.flag(at["transposed"]) if "transposed" in at else "extra" in at
    if "groups" in at:
        groups = call.integer(at["groups"])
    else:
        groups = x.dims[1] if "depthwise" in call.name else 1
    if x.dims[1] != (w.dims[0] if is_transposed else w.dims[1] * groups):
        raise HipclaimError("the filter does not have the input's channels")
    extra = lengths("extra") if is_transposed else None
    return _Layer(x, w, lengths("stride"), lengths("pad"), lengths("dilation"), extra, groups)


def _is_channels_last(call: Call, layer: _Layer) -> bool:
    """Results are if the input or the filter is, and the back end that ran takes that layout."""
    if call.name in _CHANNELS_FIRST or any(call.inside(*_CHANNELS_FIRST)):
        return False
    # PyTorch has by then copied the input to the layout that it chose, which a variable decides.
    if len(layer.x.dims) > 3 and (ran := next(call.inside(*_MIOPEN), None)):
        return suggests_channels_last(ran.tensor(0))
    return suggests_channels_last(layer.x) or suggests_channels_last(layer.w)


def _positions(schema: str) -> dict[str, int]:
    return {name: position for position, name in enumerate(schema.split())}


def _per_channel(layer: _Layer, type: str, stride: int = 1) -> Tensor:
    vector = packed((1, layer.y_dims[1], *(1 for _ in layer.stride)), type)
    return replace(vector, strides=tuple(stride * step for step in vector.strides))


def _forward(schema: str, call: Call) -> Iterator[Assuming]:
    """The bias is in the same graph, also where PyTorch adds it in a kernel of its own."""
    at = _positions(schema)
    layer = _layer(call, at)
    y = packed(layer.y_dims, layer.x.type, _is_channels_last(call, layer))
    problem, tensors = layer.ported("ConvolutionFwd", layer.x, layer.w, y)
    result = "y" if layer.extra is None else "dx"
    if bias := call.optional_tensor(at["bias"]) if "bias" in at else None:
        vector = _per_channel(layer, bias.type, bias.strides[-1] if bias.strides else 1)
        add = pointwise("add", y.dims, vector.dims)
        problem, result = followed(problem, tensors, result, add)
        tensors["in_1"] = vector
    if call.name.endswith("_relu"):
        problem, result = followed(problem, tensors, result, pointwise("relu_fwd", y.dims))
    yield case(problem, tensors, STRIDES_ASSUMED, *no_tf32(layer.x))


def _backward(call: Call) -> Iterator[Assuming]:
    at = _positions(_BACKWARD)
    layer, dy = _layer(call, at), call.tensor(at["dy"])
    x, w, mask = layer.x, layer.w, call.flags(at["mask"])
    if dy.dims != layer.y_dims or len(mask) != 3:
        raise HipclaimError("its arguments do not describe a convolution's gradients")
    dx, dw = (packed(each.dims, each.type, _is_channels_last(call, layer)) for each in (x, w))
    if mask[0]:
        yield case(*layer.ported("ConvolutionBwd", dx, w, dy), STRIDES_ASSUMED, *no_tf32(x))
    if mask[1]:
        yield case(*layer.ported("ConvolutionWrw", x, dw, dy), STRIDES_ASSUMED, *no_tf32(x))
    dbias = _per_channel(layer, dy.type)
    if mask[2] and dbias.dims == dy.dims:  # A `Reduction` node must reduce something.
        yield case(pointwise("identity", dy.dims), {"in_0": dy, "out_0": dbias}, STRIDES_ASSUMED)
    elif mask[2]:
        total = reduction("add", dy.dims, (0, *range(2, len(dy.dims))))
        yield case(total, {"x": dy, "y": dbias}, STRIDES_ASSUMED)


CONVERTERS: dict[str, Converter] = {
    **{f"aten::{name}": partial(_forward, schema) for name, schema in _SCHEMAS.items()},
    "aten::convolution_backward": _backward,
}

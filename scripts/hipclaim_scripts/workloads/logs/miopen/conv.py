"""`MIOpenDriver conv`, after MIOpen's driver/conv_driver.hpp."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hipclaim.authoring.ops.composing import Composer
from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.problem import Draft, Operand, Problem, sizes
from hipclaim.graph.dtypes import ALIASES
from hipclaim.graph.node import Dims
from hipclaim.ops._norm import kept_dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.logs.flags import Flag, data_files, without_effect
from hipclaim_scripts.workloads.logs.miopen.shared import (
    COMMON,
    PAD_VALUE,
    RUNNING,
    TYPES,
    Driver,
    DriverFlags,
    input_sizes,
    per_axis_flags,
)

_TYPES = TYPES | {"fp32": "fp32", "int8": "int8"}
_VECTORS = "strides cannot describe a vectorised layout"
_CASTS = "a graph has no cast between a tensor's type and the one that it is computed in"
_PER_AXIS = {
    "fil": ("@yx", "3"),
    "conv_stride": ("#uv", "1"),
    "pad": ("$pq", "0"),
    "dilation": ("^lj", "1"),
}
# What `CBAInfer` has too.
GEOMETRY = {
    **PAD_VALUE,
    **per_axis_flags(_PER_AXIS),
    "spatial_dim": Flag("_", "2"),
    "out_channels": Flag("k", "32"),
    "group_count": Flag("g", "1"),
    "pad_mode": Flag("z", "default"),
    "in_layout": Flag("I"),
    "fil_layout": Flag("f"),
    "out_layout": Flag("O"),
}
FLAGS = {
    **COMMON,
    **RUNNING,
    **GEOMETRY,
    **input_sizes(batch=100),
    **without_effect(verification_cache="C", search="s", dump_output="o", solution="S"),
    # `math_type` permits TF32. Here an engine declares that for itself, in its numerics.
    **without_effect(gpualloc="G", init_output_nan="N", math_type="M"),
    **data_files(in_data="d", weights="e", in_bias="a", dout_data="D"),
    **per_axis_flags({"trans_output_pad": ("%YX", "0")}),
    "forw": Flag("F", "0"),
    "in_d": Flag("!", "32"),
    "mode": Flag("m", "conv"),
    "bias": Flag("b", "0"),
    "tensor_vect": Flag("Z", "0", _VECTORS),
    "vector_length": Flag("L", "1", _VECTORS),
    "in_cast_type": Flag("U", "-1", _CASTS),
    "out_cast_type": Flag("T", "-1", _CASTS),
    "wei_cast_type": Flag("R", "-1", _CASTS),
}


def _drafts(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Draft]:
    flags = DriverFlags(words, FLAGS)
    flags.require_whole(is_logged, "forw", "time")
    axes = flags.choice("spatial_dim", {"2": 2, "3": 3})
    mask = flags.choice("forw", {str(mask): mask or 7 for mask in range(8)})
    is_transposed = flags.choice("mode", {"conv": False, "trans": True})
    has_bias, dtype = flags.is_on("bias"), _TYPES[suffix]
    if suffix == "int8" and (mask != 1 or is_transposed or has_bias):
        raise HipclaimError("int8 converts only as a forward convolution: -F 1 -m conv -b 0")
    x, filters = flags.input_dims(axes), flags.integer("out_channels")
    shape = geometry(flags, axes, has_pad_mode=not is_transposed)
    layouts = [flags.layout(f"{tensor}_layout", axes) for tensor in ("in", "fil", "out")]
    ops, out_layout = ["ConvolutionFwd", "ConvolutionBwd", "ConvolutionWrw"], layouts[2]
    if is_transposed:
        if is_logged:  # The logger prints the filters of one group, and the driver takes them all.
            filters *= shape["groups"]
        # Its forward pass is the data gradient of the convolution from its output to its input.
        spatial = _transposed_sizes(flags, x[2:], shape)
        x, filters = (x[0], filters, *spatial), x[1]
        ops[:2], layouts = ops[1::-1], layouts[::-1]
    output = "dx" if is_transposed else "y"
    for bit, op in enumerate(ops):
        if mask >> bit & 1:
            problem = convolution(op, x, filters, **shape)
            own = dict(zip(DIRECTIONS[op].roles, layouts, strict=True))
            if has_bias and bit == 0:
                problem, own["out_0"] = _with_bias(problem, output, dtype), out_layout
            yield problem.stored(f"{dtype} {layouts[0]}", **own)
    if has_bias and mask > 1:
        y = convolution(ops[0], x, filters, **shape).operands[output].dims
        composer = Composer()
        total = composer.given("x", Operand(y)).reduced("add", (0, *range(2, len(y))))
        composer.keep(total, "y", Operand(total.dims))
        problem = composer.problem(f"add_{sizes(y)}_to_{sizes(total.dims)}")
        yield problem.stored(f"{dtype} {out_layout}")


def geometry(flags: DriverFlags, axes: int, *, has_pad_mode: bool = True) -> dict[str, Any]:
    """The arguments of `convolution` that follow the filters."""
    window, stride, pad, dilation = (flags.per_axis(name, axes) for name in _PER_AXIS)
    if has_pad_mode and (set(dilation) == {1} or set(window) == {1}):
        pad = _padding(flags, flags.per_axis("in", axes), window, stride, pad)
    groups = max(flags.integer("group_count"), 1)
    return {"window": window, "stride": stride, "pad": pad, "dilation": dilation, "groups": groups}


def _with_bias(problem: Problem, output: str, dtype: str) -> Problem:
    """The driver adds it in a second call, so the sum is rounded to its type before that."""
    y = problem.operands[output]
    rounded = problem.with_operands(**{output: replace(y, dtype=ALIASES[dtype])})
    return rounded.then(pointwise("add", y.dims, kept_dims(y.dims, (1,))), in_0=output)


def _padding(flags: DriverFlags, lengths: Dims, window: Dims, stride: Dims, given: Dims) -> Dims:
    """The driver's `same` pads both sides alike, so it may not keep the size."""
    same = tuple(
        max(width - (size % max(step, 1) or step), 0) // 2
        for size, width, step in zip(lengths, window, stride, strict=True)
    )
    modes = {"default": given, "conv": given, "same": same, "valid": (0,) * len(lengths)}
    return flags.choice("pad_mode", modes)


def _transposed_sizes(flags: DriverFlags, lengths: Dims, shape: Mapping[str, Any]) -> Iterator[int]:
    window, stride, pad, dilation = (
        shape[name] for name in ("window", "stride", "pad", "dilation")
    )
    extra = flags.per_axis("trans_output_pad", len(lengths))
    for axis, size in enumerate(lengths):
        if not 0 <= extra[axis] < stride[axis]:
            raise HipclaimError(
                f"output padding {list(extra)} must be below the stride {list(stride)}"
            )
        reach = dilation[axis] * (window[axis] - 1) + 1
        yield (size - 1) * stride[axis] + reach - 2 * pad[axis] + extra[axis]


DRIVERS = {"conv": Driver(FLAGS, tuple(_TYPES), _drafts)}

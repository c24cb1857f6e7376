"""`MIOpenDriver conv`, after MIOpen's driver/conv_driver.hpp."""

from collections.abc import Iterator, Sequence

from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution
from hipclaim.authoring.problem import Draft
from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.logs.flags import Flag, data_files, without_effect
from hipclaim_scripts.workloads.logs.miopen.shared import (
    COMMON,
    PAD_VALUE,
    RUNNING,
    TYPES,
    DriverFlags,
    input_sizes,
)

_TYPES = TYPES | {"fp32": "fp32", "int8": "int8"}
SUFFIXES = tuple(_TYPES)
_VECTORS = "strides cannot describe a vectorised layout"
_CASTS = "a graph has no cast between a tensor's type and the one that it is computed in"
# Each has a flag for the depth, the height and the width.
_PER_AXIS = {
    "fil": ("@yx", "3"),
    "conv_stride": ("#uv", "1"),
    "pad": ("$pq", "0"),
    "dilation": ("^lj", "1"),
    "trans_output_pad": ("%YX", "0"),
}
FLAGS = {
    **COMMON,
    **RUNNING,
    **PAD_VALUE,
    **input_sizes(batch=100),
    **without_effect(verification_cache="C", search="s", dump_output="o", solution="S"),
    # `math_type` permits TF32. Here an engine declares that for itself, in its numerics.
    **without_effect(gpualloc="G", init_output_nan="N", math_type="M"),
    **data_files(in_data="d", weights="e", in_bias="a", dout_data="D"),
    **{
        f"{name}_{axis}": Flag(short, default)
        for name, (shorts, default) in _PER_AXIS.items()
        for axis, short in zip("dhw", shorts, strict=True)
    },
    "forw": Flag("F", "0"),
    "spatial_dim": Flag("_", "2"),
    "in_d": Flag("!", "32"),
    "out_channels": Flag("k", "32"),
    "group_count": Flag("g", "1"),
    "mode": Flag("m", "conv"),
    "pad_mode": Flag("z", "default"),
    "in_layout": Flag("I"),
    "fil_layout": Flag("f"),
    "out_layout": Flag("O"),
    "bias": Flag("b", "0", "the driver adds the bias in a separate call; leave the flag out"),
    "tensor_vect": Flag("Z", "0", _VECTORS),
    "vector_length": Flag("L", "1", _VECTORS),
    "in_cast_type": Flag("U", "-1", _CASTS),
    "out_cast_type": Flag("T", "-1", _CASTS),
    "wei_cast_type": Flag("R", "-1", _CASTS),
}


def drafts(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Draft]:
    flags = DriverFlags(words, FLAGS)
    axes = flags.choice("spatial_dim", {"2": 2, "3": 3})
    mask = flags.choice("forw", {str(mask): mask or 7 for mask in range(8)})
    is_transposed = flags.choice("mode", {"conv": False, "trans": True})
    if suffix == "int8" and (mask != 1 or is_transposed):
        raise HipclaimError("int8 converts only as a forward convolution: -F 1 -m conv")
    x, filters = flags.input_dims(axes), flags.integer("out_channels")
    window, stride, pad, dilation = (
        flags.per_axis(name, axes) for name in ("fil", "conv_stride", "pad", "dilation")
    )
    layouts = [flags.layout(f"{tensor}_layout", axes) for tensor in ("in", "fil", "out")]
    ops = ["ConvolutionFwd", "ConvolutionBwd", "ConvolutionWrw"]
    groups = max(flags.integer("group_count"), 1)
    if is_transposed:
        if is_logged:  # The logger prints the filters of one group, and the driver takes them all.
            filters *= groups
        # Its forward pass is the data gradient of the convolution from its output to its input.
        spatial = _transposed_sizes(flags, x[2:], window, stride, pad, dilation)
        x, filters = (x[0], filters, *spatial), x[1]
        ops[:2], layouts = ops[1::-1], layouts[::-1]
    elif set(dilation) == {1} or set(window) == {1}:
        pad = _padding(flags, x[2:], window, stride, pad)
    for bit, op in enumerate(ops):
        if mask >> bit & 1:
            problem = convolution(
                op, x, filters, window, stride=stride, pad=pad, dilation=dilation, groups=groups
            )
            own = dict(zip(DIRECTIONS[op].roles, layouts, strict=True))
            yield problem.stored(f"{_TYPES[suffix]} {layouts[0]}", **own)


def _padding(flags: DriverFlags, sizes: Dims, window: Dims, stride: Dims, given: Dims) -> Dims:
    """The driver's `same` pads both sides alike, so it may not keep the size."""
    same = tuple(
        max(width - (size % max(step, 1) or step), 0) // 2
        for size, width, step in zip(sizes, window, stride, strict=True)
    )
    return flags.choice("pad_mode", {"default": given, "same": same, "valid": (0,) * len(sizes)})


def _transposed_sizes(
    flags: DriverFlags, sizes: Dims, window: Dims, stride: Dims, pad: Dims, dilation: Dims
) -> Iterator[int]:
    extra = flags.per_axis("trans_output_pad", len(sizes))
    for axis, size in enumerate(sizes):
        if not 0 <= extra[axis] < stride[axis]:
            raise HipclaimError(
                f"output padding {list(extra)} must be below the stride {list(stride)}"
            )
        reach = dilation[axis] * (window[axis] - 1) + 1
        yield (size - 1) * stride[axis] + reach - 2 * pad[axis] + extra[axis]

"""Functions of one, two or three tensors, element by element, with broadcasting."""

import ctypes
from collections.abc import Mapping, Sequence

from hipclaim import Buffer, Declined, Device, Node, Plan, Target, Tensor
from hipclaim_engines.hip.axes import MAX_RANK, strides_at_rank
from hipclaim_engines.hip.elements import FLOATS
from hipclaim_engines.hip.encoding import FP8, Encoding, encoding_of
from hipclaim_engines.hip.functions import FOR_ANY_NUMBERS, Function
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.node_by_node import is_scalar

NODE_TYPES = ("PointwiseAttributes",)
IN_PLACE = True

_PORTS = ("in_0", "in_1", "in_2", "out_0")
_INTEGERS = frozenset({"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"})
_TYPES = FLOATS | FP8 | _INTEGERS | {"boolean"}

_PerAxis = ctypes.c_int64 * MAX_RANK


class _Operand(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("scalar", ctypes.c_int64),
        ("strides", _PerAxis),
        ("encoding", Encoding),
        ("integer_bytes", ctypes.c_int),
        ("is_signed", ctypes.c_int),
    )


class _Walk(ctypes.Structure):
    _fields_ = (("dims", _PerAxis), ("size", ctypes.c_int64), ("rank", ctypes.c_int))


def check(node: Node, target: Target) -> None:
    mode, function = node.attrs["operation"], Function.of(node)
    for tensor in node.ports.values():
        if tensor.dtype not in _TYPES:
            raise Declined(f"no kernel for {tensor.dtype} tensors")
    if node.attrs["compute_data_type"] == "double":
        raise Declined("compute type double")
    if mode == "div" and not any(tensor.type.is_float for tensor in node.ports.values()):
        raise Declined("a division of integers")
    if mode.startswith("softplus") and function.beta == 0:
        raise Declined("a softplus_beta of 0")


def build(node: Node, device: Device) -> Plan:
    out, function = node.ports["out_0"], Function.of(node)
    kernel = "pointwise_integers" if _in_integers(node) else "pointwise_floats"
    launch = Kernels(device, __file__).over(kernel, out.size)
    tensors, rank = [node.ports.get(port) for port in _PORTS], len(out.dims)
    strides = [strides_at_rank(t, rank) if t else [0] * rank for t in tensors]
    if node.attrs["operation"] == "gen_index":
        strides[0] = [int(axis == node.attrs["axis"]) for axis in range(rank)]
    dims, *strides = _merged(out.dims, strides)
    walk = _Walk(tuple(dims), out.size, len(dims))

    def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
        operands = [_operand(t, steps, buffers) for t, steps in zip(tensors, strides, strict=True)]
        launch([function, walk, *operands])

    return Plan(run)


def _in_integers(node: Node) -> bool:
    mode = node.attrs["operation"]
    reads_floats = any(tensor.type.is_float for tensor in node.inputs.values())
    return mode == "gen_index" or (mode in FOR_ANY_NUMBERS and not reads_floats)


def _merged(dims: Sequence[int], strides: Sequence[Sequence[int]]) -> list[list[int]]:
    """The dims, then each tensor's strides, in as few axes as can be and the output's fastest
    first, so that neighbouring threads write neighbouring elements."""
    axes: list[list[int]] = []
    for size, *steps in sorted(zip(dims, *strides, strict=True), key=lambda axis: axis[-1]):
        if axes and steps == [axes[-1][0] * step for step in axes[-1][1:]]:
            axes[-1][0] *= size
        elif size > 1:
            axes.append([size, *steps])
    return [list(column) for column in zip(*(axes or [[1] + [0] * len(strides)]), strict=True)]


def _operand(
    tensor: Tensor | None, strides: Sequence[int], buffers: Mapping[int, Buffer]
) -> _Operand:
    if tensor is None:
        return _Operand()
    buffer = buffers[tensor.uid]
    if is_scalar(tensor):
        # An integer or a boolean: `Sequence` has made tensors of the others.
        return _Operand(None, int(buffer.value or 0), tuple(strides))
    if tensor.dtype in _INTEGERS:
        width = tensor.type.item_bytes, tensor.type.lowest < 0
        return _Operand(buffer.address, 0, tuple(strides), Encoding(), *width)
    return _Operand(buffer.address, 0, tuple(strides), encoding_of(tensor))

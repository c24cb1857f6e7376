"""Batched products of matrices."""

import ctypes

from hipclaim import Device, Node, Plan, Target, Tensor
from hipclaim_engines.hip.calls import Workspace, plan_of
from hipclaim_engines.hip.elements import (
    LARGEST_INT8,
    SUM_BYTES,
    check_floats,
    check_int8_sum,
    check_types,
    sum_type,
)
from hipclaim_engines.hip.encoding import FP8, Encoding, encoding_of
from hipclaim_engines.hip.launch import Kernels, parts_for
from hipclaim_engines.hip.stretched import Stretched

NODE_TYPES = ("MatmulAttributes",)


class _Factor(ctypes.Structure):
    _fields_ = (("first", Stretched), ("step", ctypes.c_int64), ("encoding", Encoding))


class _Product(ctypes.Structure):
    _fields_ = (
        ("a", _Factor),
        ("b", _Factor),
        ("c", Stretched),
        ("outputs", ctypes.c_int64),
        ("terms", ctypes.c_int64),
        ("parts", ctypes.c_int64),
        ("c_encoding", Encoding),
    )


def check(node: Node, target: Target) -> None:
    a, b, c = (node.ports[port] for port in "abc")
    if fp8 := [port for port, tensor in node.ports.items() if tensor.dtype in FP8]:
        check_floats(node, but=fp8)
        return
    check_types(node, (a, b), c, int8_outputs=("int32", "float"))
    check_int8_sum(a, a.dims[-1], LARGEST_INT8**2)


def build(node: Node, device: Device) -> Plan:
    a, b, c = (node.ports[port] for port in "abc")
    parts = parts_for(c.size, a.dims[-1])
    kernels = Kernels(device, __file__, SUM_TYPE=sum_type(a))
    product = _Product(
        a=_factor(a, c, summed_axis=-1),
        b=_factor(b, c, summed_axis=-2),
        c=Stretched.over(c.dims, c.strides),
        outputs=c.size,
        terms=a.dims[-1],
        parts=parts,
        c_encoding=encoding_of(c),
    )
    calls = [(kernels.over("multiply", c.size * parts), [product, a, b, Workspace(), c])]
    if parts > 1:
        calls.append((kernels.over("add_parts", c.size), [product, Workspace(), c]))
    return plan_of(*calls, workspace_bytes=workspace_bytes(node))


def workspace_bytes(node: Node) -> int:
    outputs = node.ports["c"].size
    parts = parts_for(outputs, node.ports["a"].dims[-1])
    return outputs * parts * SUM_BYTES if parts > 1 else 0


def _factor(tensor: Tensor, c: Tensor, summed_axis: int) -> _Factor:
    runs = [whole // own for whole, own in zip(c.dims[:-2], tensor.dims[:-2], strict=True)]
    strides = list(tensor.strides)
    step, strides[summed_axis] = strides[summed_axis], 0
    return _Factor(Stretched.over(c.dims, strides, [*runs, 1, 1]), step, encoding_of(tensor))

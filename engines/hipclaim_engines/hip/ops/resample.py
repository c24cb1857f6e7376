"""Max and average pooling."""

import ctypes
from math import prod

from hipclaim import Declined, Device, Node, Plan, Target, Tensor
from hipclaim_engines.hip.calls import Workspace, plan_of
from hipclaim_engines.hip.elements import (
    HIP_TYPES,
    INT32_MAX,
    LARGEST_INT8,
    check_int8_sum,
    check_types,
    sum_type,
)
from hipclaim_engines.hip.launch import Kernels, parts_for
from hipclaim_engines.hip.spatial import PerAxis, View, check_window, per_axis, view_of

NODE_TYPES = ("ResampleFwdAttributes",)

# The sizes of `Max::Partial` and `Average::Partial`.
_PARTIAL_BYTES = {"max": 8, "average": 4}


def check(node: Node, target: Target) -> None:
    x, y, index = node.ports["x"], node.ports["y"], node.ports.get("index")
    check_types(node, [x], y, int8_outputs=("int8",))
    check_pooling(node, x)
    if index and prod(x.dims[2:]) - 1 > index.type.largest:
        raise Declined(f"more spatial positions than an {index.dtype} index can name")
    if _kind(node) == "average":
        check_int8_sum(x, _terms(node), LARGEST_INT8)


def check_pooling(node: Node, x: Tensor) -> None:
    if len(x.dims) not in (4, 5):
        raise Declined("pooling over other than 2 or 3 spatial dims")
    check_window(node)
    if prod(node.attrs["window"]) > INT32_MAX:
        raise Declined("a window of 2^31 elements or more")


def build(node: Node, device: Device) -> Plan:
    x, y, index = node.ports["x"], node.ports["y"], node.ports.get("index")
    kernels = Kernels(device, __file__, INPUT_TYPE=HIP_TYPES[x.dtype], SUM_TYPE=sum_type(x))
    kind, parts = _kind(node), parts_for(y.size, _terms(node))
    geometry = _Geometry(
        x=view_of(x),
        y=view_of(y),
        index=view_of(index) if index else View(),
        padding=per_axis(node.attrs["pre_padding"], 0),
        stride=per_axis(node.attrs["stride"], 1),
        window=per_axis(node.attrs["window"], 1),
        parts=parts,
        padding_counts=_padding_counts(node),
    )
    results = [Workspace(), y, index]
    pool = kernels.over(f"{kind}_pool", y.size * parts), [geometry, x, *results]
    if parts == 1:
        return plan_of(pool)
    join_parts = kernels.over(f"{kind}_of_parts", y.size), [geometry, *results]
    return plan_of(pool, join_parts, workspace_bytes=y.size * parts * _PARTIAL_BYTES[kind])


class _Geometry(ctypes.Structure):
    _fields_ = (
        ("x", View),
        ("y", View),
        ("index", View),
        ("padding", PerAxis),
        ("stride", PerAxis),
        ("window", PerAxis),
        ("parts", ctypes.c_int64),
        ("padding_counts", ctypes.c_bool),
    )


def _kind(node: Node) -> str:
    return "max" if node.attrs["resample_mode"] == "maxpool" else "average"


def _terms(node: Node) -> int:
    """No window holds more of x's elements than this."""
    return int(prod(map(min, node.attrs["window"], node.ports["x"].dims[2:])))


def _padding_counts(node: Node) -> bool:
    if _kind(node) == "max":
        return bool(node.attrs["padding_mode"] != "neg_inf_pad")
    return bool(node.attrs["resample_mode"] == "avgpool_include_padding")

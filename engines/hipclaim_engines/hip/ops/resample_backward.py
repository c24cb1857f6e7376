"""The gradients of max and average pooling."""

import ctypes
from math import prod

from hipclaim import Device, Node, Plan, Target
from hipclaim_engines.hip.calls import Workspace, plan_of
from hipclaim_engines.hip.elements import check_floats
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.ops.resample import check_pooling
from hipclaim_engines.hip.spatial import PerAxis, View, per_axis, view_of

NODE_TYPES = ("ResampleBwdAttributes",)

_FLAG_BYTES = 4


def check(node: Node, target: Target) -> None:
    check_floats(node, but=["index"])
    check_pooling(node, node.ports["dx"])


def build(node: Node, device: Device) -> Plan:
    dy, dx, mode = node.ports["dy"], node.ports["dx"], node.attrs["resample_mode"]
    kernels = Kernels(device, __file__)
    geometry = _Geometry(
        dx=view_of(dx),
        dy=view_of(dy),
        padding=per_axis(node.attrs["pre_padding"], 0),
        stride=per_axis(node.attrs["stride"], 1),
        window=per_axis(node.attrs["window"], 1),
        padding_counts=mode == "avgpool_include_padding",
    )
    if mode != "maxpool":
        return plan_of((kernels.over("average_gradient", dx.size), [geometry, dy, dx]))

    index, planes = node.ports["index"], prod(dx.dims[:2])
    geometry.index = view_of(index)
    return plan_of(
        (kernels.over("clear_strays", planes), [geometry, Workspace()]),
        (kernels.over("find_strays", index.size), [geometry, index, Workspace()]),
        (kernels.over("max_gradient", dx.size), [geometry, dy, index, Workspace(), dx]),
        workspace_bytes=planes * _FLAG_BYTES,
    )


class _Geometry(ctypes.Structure):
    _fields_ = (
        *((name, View) for name in ("dx", "dy", "index")),
        *((name, PerAxis) for name in ("padding", "stride", "window")),
        ("padding_counts", ctypes.c_bool),
    )

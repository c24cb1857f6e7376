"""The gradients of max and average pooling."""

import ctypes
from collections.abc import Mapping
from math import prod

from hipclaim import Buffer, Device, Node, Plan, Target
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
        average = kernels.over("average_gradient", dx.size)
        return Plan(lambda buffers, _: average([geometry, buffers[dy.uid], buffers[dx.uid]]))

    index, planes = node.ports["index"], prod(dx.dims[:2])
    geometry.index = view_of(index)
    clear_strays = kernels.over("clear_strays", planes)
    find_strays = kernels.over("find_strays", index.size)
    maximum = kernels.over("max_gradient", dx.size)

    def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
        clear_strays([geometry, workspace])
        find_strays([geometry, buffers[index.uid], workspace])
        maximum([geometry, buffers[dy.uid], buffers[index.uid], workspace, buffers[dx.uid]])

    return Plan(run, workspace_bytes=planes * _FLAG_BYTES)


class _Geometry(ctypes.Structure):
    _fields_ = (
        *((name, View) for name in ("dx", "dy", "index")),
        *((name, PerAxis) for name in ("padding", "stride", "window")),
        ("padding_counts", ctypes.c_bool),
    )

"""Direct convolution, and its gradients for the data and for the weights."""

import ctypes
from dataclasses import dataclass
from math import gcd, prod

from hipclaim import Declined, Device, Node, Plan, Target, Tensor
from hipclaim_engines.hip.calls import Workspace, plan_of
from hipclaim_engines.hip.elements import (
    HIP_TYPES,
    LARGEST_INT8,
    SUM_BYTES,
    check_int8_sum,
    check_types,
    sum_type,
)
from hipclaim_engines.hip.launch import Kernels, parts_for
from hipclaim_engines.hip.ops import convolution_any_rank
from hipclaim_engines.hip.spatial import (
    SPATIAL_DIMS,
    PerAxis,
    View,
    check_window,
    per_axis,
    view_of,
)

# Each direction's name, and its ports that have the shapes of the forward pass's x, w and y.
_DIRECTIONS = {
    "ConvolutionFwdAttributes": ("forward", "x", "w", "y"),
    "ConvolutionBwdAttributes": ("data_gradient", "dx", "w", "dy"),
    "ConvolutionWrwAttributes": ("weight_gradient", "x", "dw", "dy"),
}
NODE_TYPES = tuple(_DIRECTIONS)


@dataclass(frozen=True)
class Problem:
    """A convolution in any direction, in the terms of its forward pass."""

    node: Node
    direction: str
    x: Tensor
    w: Tensor
    y: Tensor

    @classmethod
    def of(cls, node: Node) -> "Problem":
        direction, *ports = _DIRECTIONS[node.type]
        return cls(node, direction, *(node.ports[port] for port in ports))

    @property
    def output(self) -> Tensor:
        return self.node.ports[self.node.output_ports[0]]

    @property
    def inputs(self) -> tuple[Tensor, Tensor]:
        """In the order in which the kernels take them."""
        return {
            "forward": (self.x, self.w),
            "data_gradient": (self.y, self.w),
            "weight_gradient": (self.x, self.y),
        }[self.direction]

    @property
    def has_many_dims(self) -> bool:
        return len(self.x.dims) > 2 + SPATIAL_DIMS

    @property
    def flips(self) -> bool:
        return bool(self.node.attrs["conv_mode"] == "CONVOLUTION")

    @property
    def groups(self) -> int:
        return self.x.dims[1] // self.w.dims[1]

    @property
    def terms(self) -> int:
        """No output element is a sum of more products than this."""
        return {
            "forward": prod(self.w.dims[1:]),
            "data_gradient": self.w.dims[0] // self.groups * prod(self.w.dims[2:]),
            "weight_gradient": self.y.dims[0] * prod(self.y.dims[2:]),
        }[self.direction]


def check(node: Node, target: Target) -> None:
    problem = Problem.of(node)
    check_types(node, problem.inputs, problem.output, int8_outputs=("int32", "float"))
    if problem.has_many_dims and problem.inputs[0].dtype == "int8":
        raise Declined("int8 over more than 3 spatial dims")
    if node.attrs["conv_mode"] == "UNSET":
        raise Declined("conv_mode is UNSET")
    check_window(node)
    check_int8_sum(problem.inputs[0], problem.terms, LARGEST_INT8**2)


def build(node: Node, device: Device) -> Plan:
    problem = Problem.of(node)
    if problem.has_many_dims:
        tensors = problem.x, problem.w, problem.y
        return convolution_any_rank.plan(node, problem.direction, *tensors, device)
    (left, right), output = problem.inputs, problem.output
    kernels = Kernels(
        device,
        __file__,
        LEFT_TYPE=HIP_TYPES[left.dtype],
        RIGHT_TYPE=HIP_TYPES[right.dtype],
        SUM_TYPE=sum_type(left),
    )
    parts = parts_for(output.size, problem.terms)
    output_view = view_of(output, flipped=problem.direction == "weight_gradient" and problem.flips)
    results = [output_view, parts, Workspace(), output]
    convolve = kernels.over(problem.direction, output.size * parts)
    calls = [(convolve, [_geometry(problem), left, right, *results])]
    if parts > 1:
        calls.append((kernels.over("add_parts", output.size), results))
    return plan_of(*calls, workspace_bytes=workspace_bytes(problem))


def workspace_bytes(problem: Problem) -> int:
    parts = parts_for(problem.output.size, problem.terms)
    return problem.output.size * parts * SUM_BYTES if parts > 1 and not problem.has_many_dims else 0


class _Geometry(ctypes.Structure):
    _fields_ = (
        ("x", View),
        ("w", View),
        ("y", View),
        ("padding", PerAxis),
        ("stride", PerAxis),
        ("dilation", PerAxis),
        ("tap_period", PerAxis),
        ("group_filters", ctypes.c_int64),
    )


def _geometry(problem: Problem) -> _Geometry:
    attrs = problem.node.attrs
    periods = [s // gcd(s, d) for s, d in zip(attrs["stride"], attrs["dilation"], strict=True)]
    return _Geometry(
        x=view_of(problem.x),
        w=view_of(problem.w, flipped=problem.flips),
        y=view_of(problem.y),
        padding=per_axis(attrs["pre_padding"], 0),
        stride=per_axis(attrs["stride"], 1),
        dilation=per_axis(attrs["dilation"], 1),
        tap_period=per_axis(periods, 1),
        group_filters=problem.w.dims[0] // problem.groups,
    )

"""Pointwise functions, each by PyTorch's own kernel for it."""

from collections.abc import Callable
from functools import partial

import torch

from hipclaim import Declined, Node, Target
from hipclaim_engines.node_by_node import is_scalar
from hipclaim_engines.pytorch.dtypes import FP8, NARROW, held_as, working_type
from hipclaim_engines.pytorch.ops import Step, Tensors

Function = Callable[..., torch.Tensor]
aten = torch.ops.aten

# fmt: off
_SAME_NAME = (
    "abs", "add", "ceil", "div", "erf", "exp", "floor", "log", "logical_and", "logical_not",
    "logical_or", "mul", "neg", "reciprocal", "rsqrt", "sin", "sqrt", "sub", "tan",
)
# fmt: on
_PLAIN: dict[str, Function] = {
    **{name: getattr(torch, name) for name in _SAME_NAME},
    **{f"cmp_{name}": getattr(torch, name) for name in ("eq", "ge", "gt", "le", "lt")},
    "cmp_neq": torch.ne,
    "max_op": torch.maximum,
    "min_op": torch.minimum,
    "identity": torch.clone,
    "add_square": lambda a, b: torch.addcmul(a, b, b),
    "binary_select": lambda a, b, chosen: torch.where(chosen.bool(), a, b),
    "gelu_fwd": aten.gelu,
    "gelu_bwd": aten.gelu_backward,
    "gelu_approx_tanh_fwd": partial(aten.gelu, approximate="tanh"),
    "gelu_approx_tanh_bwd": partial(aten.gelu_backward, approximate="tanh"),
    "sigmoid_fwd": torch.sigmoid,
    "sigmoid_bwd": lambda dy, x: aten.sigmoid_backward(dy, x.sigmoid()),
    "tanh_fwd": torch.tanh,
    "tanh_bwd": lambda dy, x: aten.tanh_backward(dy, x.tanh()),
    "swish_fwd": aten.silu,
    "swish_bwd": aten.silu_backward,
}
# The starts of their names.
_FOR_INTEGERS = (
    *("abs", "add", "binary_select", "cmp_", "identity", "logical_"),
    *("max_op", "min_op", "mul", "neg", "sub"),
)
# Past this, softplus is its argument to within fp64's precision.
_SOFTPLUS_THRESHOLD = 40


def pointwise(node: Node, target: Target) -> Step:
    operation, dims = node.attrs["operation"], node.ports["out_0"].dims
    if operation == "gen_index":
        return _index(node)
    dtype = _computed_in(node)
    if operation in ("sigmoid_bwd", "tanh_bwd") and dtype in NARROW:
        raise Declined(f"{operation} in 16 bits: PyTorch's takes the forward pass's rounded result")
    function = _relu(node) if operation.startswith("relu") else _function(node)

    def compute(given: Tensors) -> Tensors:
        operands = (given[p] if p == "in_2" else given[p].to(dtype) for p in sorted(node.inputs))
        return {"out_0": function(*(operand.expand(dims) for operand in operands))}

    return Step(operation, compute)


def _computed_in(node: Node) -> torch.dtype:
    """The tensors' own type if PyTorch's kernels take it, and otherwise one that holds them."""
    operation = node.attrs["operation"]
    numbers = {p: t for p, t in node.ports.items() if t.dtype != "boolean" and p != "in_2"}
    if operation == "identity" and not is_scalar(node.ports["in_0"]):
        return held_as(node.ports["in_0"])  # The cast is then a single `copy_`.
    floats = [p for p, t in numbers.items() if t.type.is_float and t.dtype not in FP8]
    if len(floats) == len(numbers):
        return working_type(node, *floats)
    if any(tensor.type.is_float for tensor in numbers.values()):
        return torch.promote_types(working_type(node, *floats), torch.float32)
    if operation == "div":
        raise Declined("a division of integers")
    if not operation.startswith(_FOR_INTEGERS):
        return working_type(node)
    first, *others = {held_as(tensor) for tensor in numbers.values()}
    return torch.int64 if others or first in (torch.uint16, torch.uint32) else first


def _function(node: Node) -> Function:
    operation = node.attrs["operation"]
    if operation.startswith("swish") and _parameter(node, "swish_beta", 1) != 1:
        raise Declined("swish with a beta other than 1")
    alpha, beta = _parameter(node, "elu_alpha", 1), _parameter(node, "softplus_beta", 1)
    with_parameters: dict[str, Function] = {
        "elu_fwd": lambda x: aten.elu(x, alpha),
        "elu_bwd": lambda dy, x: aten.elu_backward(dy, alpha, 1, 1, False, x),
        "softplus_fwd": lambda x: aten.softplus(x, beta, _SOFTPLUS_THRESHOLD),
        "softplus_bwd": lambda dy, x: aten.softplus_backward(dy, x, beta, _SOFTPLUS_THRESHOLD),
    }
    return (_PLAIN | with_parameters)[operation]


def _relu(node: Node) -> Function:
    largest = torch.finfo(torch.float32).max
    low, high = _parameter(node, "relu_lower_clip", 0), _parameter(node, "relu_upper_clip", largest)
    slope, is_forward = _parameter(node, "relu_lower_clip_slope", 0), len(node.inputs) == 1
    if low > high:
        raise Declined("a ReLU whose lower clip is above its upper one")
    if slope and (low or high < largest):
        raise Declined("a leaky ReLU with a clip")
    if slope and is_forward:
        return lambda x: aten.leaky_relu(x, slope)
    if slope:
        return lambda dy, x: aten.leaky_relu_backward(dy, x, slope, False)
    if is_forward:
        return lambda x: x.clamp(low, high if high < largest else None)
    if high < largest:
        raise Declined("relu_bwd with an upper clip: PyTorch's passes no gradient at the clip")
    return lambda dy, x: aten.threshold_backward(dy, x, low)


def _parameter(node: Node, name: str, default: float) -> float:
    """hipDNN reads each as a float."""
    given = node.attrs[name]
    return default if given is None else float(torch.tensor(given, dtype=torch.float32))


def _index(node: Node) -> Step:
    dims, axis = node.ports["out_0"].dims, node.attrs["axis"]

    def compute(given: Tensors) -> Tensors:
        indices = torch.arange(dims[axis], device=given["in_0"].device)
        return {"out_0": indices.view(-1, *[1] * len(dims[axis + 1 :])).expand(dims)}

    return Step("arange", compute)


STEPS = {"PointwiseAttributes": pointwise}

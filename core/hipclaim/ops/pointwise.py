"""Functions of one, two or three tensors, element by element, with broadcasting."""

from collections.abc import Iterator
from typing import ClassVar, Literal, get_args

import msgspec

from hipclaim.graph.node import Catalogue, Dims, Node, Op, require
from hipclaim.ops._options import FLOATS, MEMORY, memory_options, type_option
from hipclaim.util.errors import FieldError
from hipclaim.util.schema import Finite

# fmt: off
Unary = Literal[
    "abs", "ceil", "elu_fwd", "erf", "exp", "floor", "gelu_approx_tanh_fwd", "gelu_fwd",
    "gen_index", "identity", "log", "logical_not", "neg", "reciprocal", "relu_fwd", "rsqrt",
    "sigmoid_fwd", "sin", "softplus_fwd", "sqrt", "swish_fwd", "tan", "tanh_fwd",
]
Binary = Literal[
    "add", "add_square", "cmp_eq", "cmp_ge", "cmp_gt", "cmp_le", "cmp_lt", "cmp_neq", "div",
    "elu_bwd", "gelu_approx_tanh_bwd", "gelu_bwd", "logical_and", "logical_or", "max_op", "min_op",
    "mul", "relu_bwd", "sigmoid_bwd", "softplus_bwd", "sub", "swish_bwd", "tanh_bwd",
]
# fmt: on
ARITY = dict.fromkeys(get_args(Unary), 1) | dict.fromkeys(get_args(Binary), 2)
ARITY["binary_select"] = 3


class Pointwise(Op):
    class Attributes(msgspec.Struct):
        operation: Literal[Unary, Binary, "binary_select", "unset"]
        relu_lower_clip: float | None = None
        relu_upper_clip: float | None = None
        relu_lower_clip_slope: Finite | None = None
        swish_beta: Finite | None = None
        elu_alpha: Finite | None = None
        softplus_beta: Finite | None = None
        axis: int | None = None

    name = group = "Pointwise"
    inputs, outputs, optional = ("in_0", "in_1", "in_2"), ("out_0",), ("in_1", "in_2")
    attributes_section = "inputs"
    unused_are_null = True
    catalogue: ClassVar[Catalogue] = {
        "dtype": FLOATS,
        **MEMORY,
        "mode": tuple(sorted(ARITY)),
        "broadcast": ("none", "some"),
    }

    def check(self, node: Node) -> None:
        operation, out = node.attrs["operation"], node.ports["out_0"]
        require(operation != "unset", "operation", "is unset")
        wanted = self.inputs[: ARITY[operation]]
        inputs = node.inputs
        if inputs.keys() != set(wanted):
            cause = f"{operation} takes {', '.join(wanted)}, not {', '.join(sorted(inputs))}"
            raise FieldError("inputs", cause)
        for port, tensor in inputs.items():
            if not broadcasts(tensor.dims, out.dims):
                cause = f"dims {list(tensor.dims)} do not broadcast to {list(out.dims)}"
                raise FieldError(port, cause)
        if operation == "gen_index":
            cause = f"must be an axis of out_0, not {node.attrs['axis']}"
            require(node.attrs["axis"] in range(len(out.dims)), "axis_tensor_uid", cause)

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        out = node.ports["out_0"]
        yield from type_option(out if out.type.is_float else node.ports["in_0"], FLOATS)
        yield from memory_options(tuple(node.ports.values()))
        yield "mode", node.attrs["operation"]
        stretched = any(tensor.dims != out.dims for tensor in node.inputs.values())
        yield "broadcast", "some" if stretched else "none"


def broadcasts(dims: Dims, to: Dims) -> bool:
    pairs = zip(reversed(dims), reversed(to), strict=False)
    return len(dims) <= len(to) and all(size in (1, wanted) for size, wanted in pairs)


OPS = (Pointwise(),)

"""What decides a pointwise node's bounds, for both references."""

from collections.abc import Mapping
from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np

from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Node
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.bounds.sums import accumulator, start_share
from hipclaim_reference.ops import Problem

LINEAR = ("add", "sub", "mul", "neg", "identity")
KEEPS_INTEGERS = (*LINEAR, "abs", "add_square", "max_op", "min_op", "binary_select")
GIVES_INTEGERS = ("cmp_", "logical_", "ceil", "floor", "gen_index")
_LAST_EXPONENT = 200.0


class Parameters(NamedTuple):
    lo: float
    hi: float
    slope: float
    alpha: float
    beta: float
    last_exponent: float = inf  # Of `exp`.

    @classmethod
    def of(cls, attrs: Mapping[str, Any]) -> "Parameters":
        """Upstream reads each as a float."""
        beta = "softplus_beta" if attrs["operation"].startswith("softplus") else "swish_beta"
        defaults = {
            "relu_lower_clip": 0.0,
            "relu_upper_clip": inf,
            "relu_lower_clip_slope": 0.0,
            "elu_alpha": 1.0,
            beta: 1.0,
        }
        given = [usual if attrs[name] is None else attrs[name] for name, usual in defaults.items()]
        with np.errstate(over="ignore"):
            return cls(*np.array(given, np.float32).tolist())


def parameters_of(node: Node) -> Parameters:
    """A result far past the output's range stays finite, so that a kernel may saturate it."""
    last_exponent = inf if node.ports["out_0"].dtype == "double" else _LAST_EXPONENT
    return Parameters.of(node.attrs)._replace(last_exponent=last_exponent)


class Reading(NamedTuple):
    """What can happen to an input on its way into the function."""

    largest: float  # A result past this may have overflowed its tensor.
    conversion: float  # The relative error of narrowing it to the compute type.


class Accumulation(NamedTuple):
    """Of an operand that is a sum, which a fused kernel may start from the other operand."""

    share: float  # The error that its additions make, as a share of what they carry along.
    partial: float  # How far partial sums may be from a total that is exact.


def precision_of(problem: Problem) -> Precision:
    if _computes_in_integers(problem.node) and not problem.node.ports["out_0"].type.is_float:
        return Precision(0.0, 0.0, 0.0, 0.0)
    return Precision.of(problem.node, problem.numerics)


def reading_of(node: Node, port: str) -> Reading:
    dtype, compute = node.ports[port].type, accumulator(node)
    narrows = dtype.name in ("double", "int32", "int64") and compute.name != "double"
    conversion = compute.roundoff if narrows and not _computes_in_integers(node) else 0.0
    return Reading(dtype.largest if dtype.is_float else inf, conversion)


def accumulation_of(problem: Problem, port: str) -> Accumulation:
    node, texture = problem.node, problem.textures[port]
    share = start_share(node, node.ports[port].type, texture, problem.numerics)
    return Accumulation(share, 2 * sqrt(texture.terms))


def _computes_in_integers(node: Node) -> bool:
    types = [DATA_TYPES[node.attrs["compute_data_type"]], *(t.type for t in node.inputs.values())]
    mode = node.attrs["operation"]
    is_closed = mode in (*KEEPS_INTEGERS, "div") or mode.startswith(GIVES_INTEGERS)
    return is_closed and not any(dtype.is_float for dtype in types)

"""What decides attention's bounds, for both references."""

from dataclasses import replace
from math import prod
from typing import NamedTuple

from hipclaim.engine.plan import Numerics
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Node
from hipclaim.ops.attention import score_dims
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.bounds.estimate import Texture, narrowing_roundoff
from hipclaim_reference.bounds.sums import SumRule, operand_roundoff, sum_rule
from hipclaim_reference.ops import Problem

LENGTHS = ("seq_len_q", "seq_len_kv")
_FACTORS = ("q", "k", "v", "do")


class Rules(NamedTuple):
    """What decides a node's bounds, for either reference."""

    over_k: SumRule  # For a sum along the head size of q and k.
    over_v: SumRule
    precision: Precision
    operand: float  # The declared round-off of every operand of a product of matrices.
    weight: float  # The round-off of P and dS, as they enter the next product.
    weight_floor: float  # Their absolute error where they are subnormal.

    @classmethod
    def of(cls, problem: Problem) -> "Rules":
        node, declared = problem.node, problem.numerics.rounded_operands
        types = {node.ports[port].dtype for port in _FACTORS if port in node.ports} | {declared}
        narrow = {
            DATA_TYPES[name]: narrowing_roundoff(DATA_TYPES[name], problem.numerics)
            for name in {"half", "bfloat16"} & types
        }
        operand = operand_roundoff(problem.numerics)
        plain = replace(problem, numerics=Numerics())
        return cls(
            over_k=_rule_for(plain, "q", node.ports["q"].dims[3]),
            over_v=_rule_for(plain, "v", node.ports["v"].dims[3]),
            precision=Precision.of(node, problem.numerics),
            operand=operand,
            weight=max([operand, *narrow.values()]),
            weight_floor=max([0.0, *(u * dtype.smallest_normal for dtype, u in narrow.items())]),
        )


def _rule_for(problem: Problem, port: str, terms: int) -> SumRule:
    """A kernel may scale the terms first, so no sum is taken to be exact."""
    textures = [problem.textures[name] for name in _FACTORS if name in problem.textures]
    texture = Texture.mixed(textures)
    return sum_rule(problem.node, problem.node.ports[port].type, terms, [texture], problem.numerics)


def output_rule(problem: Problem, port: str) -> SumRule:
    node = problem.node
    scores, out = prod(score_dims(node)), node.ports[port]
    return _rule_for(problem, port, scores // (out.size if port == "dbias" else prod(out.dims[:3])))


def attribute_scale(node: Node) -> float:
    scale = node.attrs["attn_scale_value"]
    return 1.0 if scale is None else float(scale)

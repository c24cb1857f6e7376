"""LRN's constants and what decides its bounds, for both references."""

from dataclasses import replace
from typing import NamedTuple

from hipclaim.ops.lrn import window_area, window_terms
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.bounds.estimate import Texture
from hipclaim_reference.bounds.sums import (
    ROUNDING_MARGIN,
    SumRule,
    accumulator,
    operand_roundoff,
    sum_rule,
)
from hipclaim_reference.ops import Problem

# A running sum that has lost more than this share of the scale is wrong, whatever came before.
_MOST_DRIFT = 2.0**-10


class Rules(NamedTuple):
    before: int
    after: int
    area: float
    alpha: float
    beta: float
    k: float
    operand_roundoff: float
    narrow_roundoff: float
    drift: float  # Of a running sum, for each unit of the root of its sheet's squared terms.
    most_drift: float
    precision: Precision
    rule: SumRule

    @classmethod
    def of(cls, problem: Problem) -> "Rules":
        node, numerics, textures = problem.node, problem.numerics, problem.textures.values()
        size, terms = node.attrs["window_size"], window_terms(node)
        [out] = (tensor.type for tensor in node.outputs.values())
        texture = Texture.mixed(textures)
        return cls(
            before=(size - 1) // 2,
            after=size // 2,
            area=float(window_area(node)),
            alpha=node.attrs["alpha"],
            beta=node.attrs["beta"],
            k=node.attrs["k"],
            operand_roundoff=operand_roundoff(numerics),
            narrow_roundoff=out.roundoff if numerics.narrow_partial_sums else 0.0,
            drift=ROUNDING_MARGIN * terms * accumulator(node).roundoff,
            most_drift=_MOST_DRIFT,
            precision=Precision.of(node, numerics),
            # The terms carry their operands' rounding.
            rule=sum_rule(node, out, terms, [texture], replace(numerics, rounded_operands=None)),
        )

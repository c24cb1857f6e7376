"""Layer normalisation: each column has a scale and a bias."""

from hipclaim.ops.layernorm import OPS
from hipclaim_reference.fills import Recipe
from hipclaim_reference.ops.norm import NormReference

_OWN = dict.fromkeys(("mean", "inv_variance"), Recipe(0, 1))

REFERENCES = {op.name: NormReference(_OWN) for op in OPS}

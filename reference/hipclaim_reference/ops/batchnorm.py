"""Batch normalisation: a row is a channel, and has one scale and one bias."""

from hipclaim.ops.batchnorm import OPS
from hipclaim_reference.fills import Recipe
from hipclaim_reference.ops.norm import NormReference

_OWN = {
    **dict.fromkeys(("mean", "prev_running_mean"), Recipe(-0.1, 0.1)),
    **dict.fromkeys(("inv_variance", "variance", "prev_running_variance"), Recipe(0.5, 1.5)),
    "momentum": Recipe(0, 1),
}

REFERENCES = {op.name: NormReference(_OWN, has_row_parameters=True) for op in OPS}

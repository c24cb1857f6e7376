"""Root-mean-square normalisation: layer normalisation about a mean of zero."""

from hipclaim.ops.rmsnorm import OPS
from hipclaim_reference.fills import Recipe
from hipclaim_reference.ops.norm import NormReference

REFERENCES = {op.name: NormReference({"inv_rms": Recipe(0, 1)}, is_centred=False) for op in OPS}

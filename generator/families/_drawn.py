"""Cases for an op that no family names, drawn as `add --random` draws them."""

from families import FLOATS, Cases
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.commands.add.from_op import Storages, from_op
from hipclaim_scripts.workloads.wanted import Unconverted

# For each bundle: how many problems, and the ways in which each is stored.
_BUNDLES = {
    "Plain": (8, Storages(FLOATS, ["channels_first"], ["packed"])),
    "Memory": (4, Storages(["fp16"], ["channels_last", "mixed"], ["mixed", "unaligned"])),
    "FarOffsets": (1, Storages(["fp32"], ["channels_first"], ["far24", "far32"])),
}


def drawn_cases(op: str) -> Cases:
    for bundle, (count, storages) in _BUNDLES.items():
        for request in from_op(op, (), storages, count, seed=0):
            if isinstance(request, Unconverted):
                raise HipclaimError(f"{op} needs a family, as none can be drawn: {request.reason}")
            yield f"quick/{op}/{bundle}", request.draft

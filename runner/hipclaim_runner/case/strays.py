"""Whether the bytes that changed around a buffer are the plan's fault."""

import numpy as np

from hipclaim.claims.findings import Finding, FindingKind
from hipclaim_runner.case.conditions import NAN
from hipclaim_runner.case.kernels.tallies import first_place
from hipclaim_runner.case.memory.arena import Region
from hipclaim_runner.devices.base import Backend

_HIGH_BYTE_OF_OWN_NAN = 0x7F


def stray_write(device: Backend, region: Region, poison: int, tally: np.void) -> Finding | None:
    if not tally["count"] or _is_from_narrow_atomic(device, region, poison, tally):
        return None
    return Finding(FindingKind.STRAY_WRITE, count=int(tally["count"]))


def _is_from_narrow_atomic(device: Backend, region: Region, poison: int, tally: np.void) -> bool:
    """NVIDIA's 16-bit atomic add rewrites its 32-bit word, and keeps all but a NaN's sign there.

    A true overrun by that one element still shows under the other poisons.
    """
    end, place = region.address + region.nbytes, first_place(tally)
    shares_a_word = tally["count"] == 1 and end % 4 == 2 and place == end + 1
    if not (device.kind == "nvidia" and poison == NAN and shares_a_word):
        return False
    return bool(device.read(place, 1)[0] == _HIGH_BYTE_OF_OWN_NAN)

"""The stage that a worker is in, kept in shared memory so that it outlives the worker."""

import ctypes
import mmap
import struct

from hipclaim.claims.findings import Phase
from hipclaim.suite.metadata import FILLS
from hipclaim_runner.case.blame import Stage
from hipclaim_runner.case.conditions import MOST_IN_A_ROUND
from hipclaim_runner.devices.suspicions import Suspicions

_STAGE = struct.Struct("16p16p256p2048s0d")  # Padded for what follows it.
# The latest stage, and then that of each queued call of a plan.
_STAGES_BYTES = (1 + MOST_IN_A_ROUND) * _STAGE.size
BOARD_BYTES = _STAGES_BYTES + ctypes.sizeof(Suspicions)


class StageBoard:
    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, BOARD_BYTES)

    def post(self, stage: Stage) -> None:
        texts = (stage.phase, stage.fill or "", stage.doing, stage.solver or "")
        encoded = [text.encode(errors="replace") for text in texts]
        for place in {0, stage.call}:
            _STAGE.pack_into(self._memory, place * _STAGE.size, *encoded)

    def read(self) -> Stage:
        """That of the device, if it is at a queued call: the worker itself may be far ahead."""
        place = min(self.suspicions().call, MOST_IN_A_ROUND)
        texts = _STAGE.unpack_from(self._memory, place * _STAGE.size)
        phase, fill, doing, solver = (t.rstrip(b"\0").decode(errors="replace") for t in texts)
        # A worker may be in the middle of a post.
        known_phase = next((each for each in Phase if each == phase), Phase.HIPCLAIM)
        known_fill = next((each for each in FILLS if each == fill), None)
        return Stage(doing, known_phase, known_fill, solver or None)

    def suspicions(self) -> Suspicions:
        """A copy of those of the case in hand."""
        return Suspicions.from_buffer_copy(self._memory, _STAGES_BYTES)

    def place_for_suspicions(self) -> Suspicions:
        """For the worker's device to write in."""
        return Suspicions.from_buffer(self._memory, _STAGES_BYTES)

    def clear(self) -> None:
        self._memory[:] = bytes(BOARD_BYTES)

    def close(self) -> None:
        self._memory.close()

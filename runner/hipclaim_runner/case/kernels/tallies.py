"""What the kernels that inspect memory send back."""

import ctypes

import numpy as np
from numpy.typing import NDArray

from hipclaim_runner.case.prepared_device import PreparedDevice

# The twin of `Tally` in tally.hpp.
TALLY = np.dtype(
    [
        ("count", np.uint64),
        ("first_inverted", np.uint64),
        ("checksum", np.uint64),
        ("not_judged", np.uint64),
        ("worst_share", np.float32),
        ("largest_wanted", np.float32),
        ("any_nonzero", np.uint64),
    ]
)


class Tallies:
    """Several kernels' tallies. Queue the kernels before anything else is requested."""

    def __init__(self, prepared: PreparedDevice, count: int) -> None:
        self._pending = prepared.readback.request(count * TALLY.itemsize)

    def slot(self, position: int) -> ctypes.c_void_p:
        return ctypes.c_void_p(self._pending.address + position * TALLY.itemsize)

    def read(self) -> NDArray[np.void]:
        return self._pending.read().view(TALLY)


class MarkCounts:
    """What `settle` in marks.hip finds of one output. Queue it before anything is requested."""

    def __init__(self, prepared: PreparedDevice) -> None:
        self._tallies = Tallies(prepared, 4)
        self.address = self._tallies.slot(0)

    @property
    def written(self) -> np.void:
        """Those of the unwritten that were written after all."""
        tally: np.void = self._tallies.read()[0]
        return tally

    @property
    def unwritten(self) -> int:
        return int(self._tallies.read()[1]["count"])

    @property
    def open(self) -> int:
        return int(self._tallies.read()[2]["count"])

    @property
    def unchanged(self) -> int:
        """Of an updated input, the judged elements that hold their first values."""
        return int(self._tallies.read()[3]["count"])


def first_place(tally: np.void) -> int:
    return int(~tally["first_inverted"])

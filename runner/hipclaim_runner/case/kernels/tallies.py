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


def first_place(tally: np.void) -> int:
    return int(~tally["first_inverted"])

"""What the kernels that inspect memory send back."""

import ctypes

import numpy as np
from numpy.typing import NDArray

from hipclaim_runner.checks.bench import Bench

# The twin of `Finding` in finding.hpp.
FINDING = np.dtype(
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


class Findings:
    """Several kernels' findings. Queue the kernels before anything else is requested."""

    def __init__(self, bench: Bench, count: int) -> None:
        self._parcel = bench.readback.request(count * FINDING.itemsize)

    def slot(self, position: int) -> ctypes.c_void_p:
        return ctypes.c_void_p(self._parcel.address + position * FINDING.itemsize)

    def read(self) -> NDArray[np.void]:
        return self._parcel.read().view(FINDING)


def first_place(finding: np.void) -> int:
    return int(~finding["first_inverted"])

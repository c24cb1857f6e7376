"""The rows of an output that lie past their batch's length: a ragged one's, or by `live_rows`."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from hipclaim.graph.arrays import Values
from hipclaim.ops.user.results import UNDEFINED
from hipclaim.suite.case import Case
from hipclaim.suite.memory_rules import LiveRows
from hipclaim_runner.case.compare import Expected
from hipclaim_runner.case.kernels.generator import InputSource
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.ragged import packing_of


class DeviceRows(ctypes.Structure):
    """The twin of `Rows` in marks.hip."""

    _fields_ = (
        ("lengths", ctypes.c_void_p),
        ("batch_size", ctypes.c_longlong),
        ("count", ctypes.c_longlong),
        ("row_size", ctypes.c_longlong),
    )


@dataclass(frozen=True, eq=False)
class Rows:
    dims: tuple[int, ...]
    axis: int
    lengths: Values

    def on(self, prepared: PreparedDevice) -> DeviceRows:
        return DeviceRows(prepared.upload(self.lengths), *self._sizes)

    def opened(self, expected: Expected) -> Expected:
        """With any value allowed in the dead rows."""
        at, (batch_size, count, row_size) = expected.indices, self._sizes
        indices = np.arange(at.start, at.stop) if isinstance(at, range) else at
        is_dead = indices // row_size % count >= self.lengths[indices // batch_size]
        wanted = np.where(is_dead, UNDEFINED, expected.wanted)
        return replace(expected, wanted=wanted, bound=np.where(is_dead, np.inf, expected.bound))

    @property
    def _sizes(self) -> tuple[int, int, int]:
        return prod(self.dims[1:]), self.dims[self.axis], prod(self.dims[self.axis + 1 :])


def live_rows(case: Case, sources: Mapping[int, InputSource]) -> dict[int, Rows]:
    """By the output's uid, for these inputs."""
    found, tensors = {}, case.graph.tensors
    ragged = (
        LiveRows(tensor.uid, like=tensor.uid) for tensor in case.graph.outputs if tensor.ragged
    )
    for rule in (*case.metadata.live_rows, *ragged):
        if rule.like is not None:
            packing = packing_of(tensors[rule.like], case.graph, sources)
            axis, lengths = packing.axis, packing.lengths.astype(float)
        else:
            assert rule.axis is not None and rule.lengths is not None
            axis, lengths = rule.axis, sources[rule.lengths].values().ravel()
        found[rule.uid] = Rows(tensors[rule.uid].dims, axis, lengths)
    return found


def with_dead_rows_open(
    case: Case, sources: Mapping[int, InputSource], expected: Expected
) -> Expected:
    rows = live_rows(case, sources).get(expected.tensor.uid)
    return rows.opened(expected) if rows else expected

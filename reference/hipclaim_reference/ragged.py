"""Which rows of a ragged tensor are live, and where they lie."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from hipclaim.graph.arrays import Values, read_golden
from hipclaim.graph.node import Node
from hipclaim.graph.ragged import OFFSETS_SUFFIX, ROWS
from hipclaim.graph.tensor import Tensor, span_of
from hipclaim.ops.user.calls import OpError
from hipclaim.util.errors import FileError

Counts = NDArray[np.int64]

# The ports whose rows each of attention's two lengths counts.
SIDES = {
    "seq_len_q": ("q", "o", "do", "dq", "stats", "max", "sum_exp"),
    "seq_len_kv": ("k", "v", "dk", "dv"),
}


def row_span(tensor: Tensor, axis: int = ROWS) -> int:
    """Elements from the first of one row to its last, over all its heads."""
    dims = tuple(1 if at in (0, axis) else size for at, size in enumerate(tensor.dims))
    return span_of(dims, tensor.strides)


def room_of(tensor: Tensor, offsets: Values, axis: int = ROWS) -> Counts:
    """How many rows lie between each batch's offset and the next."""
    gaps = np.diff(offsets.ravel()) * tensor.ragged_multiplier
    rows = np.clip(gaps // max(tensor.strides[axis], 1), 0, tensor.dims[axis])
    return np.asarray(rows, np.int64)


def lengths_of(node: Node, values: Mapping[str, Values], axis: int = ROWS) -> dict[str, Values]:
    """Each side's lengths, as given or else by its offsets. `node` is from `with_offsets`."""
    found = {}
    for side, ports in SIDES.items():
        rooms = [
            room_of(node.ports[port], values[port + OFFSETS_SUFFIX], axis)
            for port in ports
            if port + OFFSETS_SUFFIX in values
        ]
        if side in values:
            found[side] = values[side].ravel()[: node.ports["q"].dims[0]]
        elif rooms:
            found[side] = np.min(rooms, axis=0).astype(float)
    return found


@dataclass(frozen=True, eq=False)
class Packing:
    """A ragged tensor's place in its buffer, on one fill."""

    tensor: Tensor
    axis: int
    starts: Counts  # In elements: each batch's, and then the buffer's end.
    lengths: Counts
    slots: Counts  # The rows that are each batch's own, live or not.

    @classmethod
    def of(cls, tensor: Tensor, axis: int, offsets: Values, lengths: Values | None) -> "Packing":
        starts = offsets.ravel() * tensor.ragged_multiplier
        gaps, room = np.diff(starts), room_of(tensor, offsets, axis)
        if starts[0] < 0 or (gaps < 0).any():
            raise OpError(tensor.label, "its offsets are negative, or they decrease")
        live = room if lengths is None else np.clip(lengths, 0, tensor.dims[axis]).astype(np.int64)
        fitting = np.maximum((gaps - row_span(tensor, axis)) // max(tensor.strides[axis], 1) + 1, 0)
        for batch in np.flatnonzero(live > fitting)[:1]:
            cause = f"the {live[batch]} rows of batch {batch} do not fit before the next offset"
            raise OpError(tensor.label, cause)
        slots = np.minimum(fitting, tensor.dims[axis]).astype(np.int64)
        return cls(tensor, axis, starts.astype(np.int64), live, slots)

    @property
    def buffer(self) -> Tensor:
        """As a plain vector, which is never empty."""
        size = max(int(self.starts[-1]), 1)
        return structs.replace(self.tensor, dims=(size,), strides=(1,), ragged_offsets=None)

    def read(self, path: Path) -> Values:
        """A stored tensor, in its dims. The file lacks the dead rows, which become 0."""
        tensor = self.tensor
        batch, *places = np.ix_(*map(np.arange, tensor.dims))
        steps = zip(places, tensor.strides[1:], strict=True)
        offsets = self.starts[batch] + sum(place * stride for place, stride in steps)
        is_live = np.broadcast_to(places[self.axis - 1] < self.lengths[batch], tensor.dims)
        values, live = np.zeros(tensor.dims), offsets[is_live]
        if needed := int(live.max(initial=-1)) + 1:
            size, nbytes = path.stat().st_size, needed * tensor.type.item_bytes
            if size < nbytes or size % tensor.type.item_bytes:
                cause = f"has {size} bytes, but {tensor.label}'s live rows need {nbytes}"
                raise FileError(path, cause)
            values[is_live] = read_golden(path, structs.replace(self.buffer, dims=(needed,)))[live]
        return values

"""Which rows of a ragged tensor are live, and where they lie."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from hipclaim.graph.arrays import Values, read_golden
from hipclaim.graph.node import Node
from hipclaim.graph.ragged import OFFSETS_SUFFIX, ROWS
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.user.calls import OpError
from hipclaim.util.errors import FileError
from hipclaim.util.limits import MAX_SPAN

Counts = NDArray[np.int64]

# The ports whose rows each of attention's two lengths counts.
SIDES = {
    "seq_len_q": ("q", "o", "do", "dq", "stats", "max", "sum_exp"),
    "seq_len_kv": ("k", "v", "dk", "dv"),
}


def as_one_batch(tensor: Tensor, rows: int, axis: int = ROWS) -> Tensor:
    dims = (1, *tensor.dims[1:axis], rows, *tensor.dims[axis + 1 :])
    return structs.replace(tensor, dims=dims)


def row_span(tensor: Tensor, axis: int = ROWS) -> int:
    """Elements from the first of one row to its last, over all its heads."""
    return as_one_batch(tensor, 1, axis).span


def room_of(tensor: Tensor, offsets: Values, axis: int = ROWS) -> Counts:
    """How many rows lie between each batch's offset and the next."""
    gaps = np.diff(offsets.ravel()) * tensor.ragged_multiplier
    if (gaps < 0).any():
        raise OpError(tensor.label, "its offsets decrease, and no lengths are given")
    rows = np.clip(gaps // max(tensor.strides[axis], 1), 0, tensor.dims[axis])
    return np.asarray(rows, np.int64)


def lengths_of(node: Node, values: Mapping[str, Values], axis: int = ROWS) -> dict[str, Values]:
    """Each side's lengths, as given or else by its offsets. `node` is from `with_offsets`."""
    found = {}
    for side, ports in SIDES.items():
        if side in values:
            found[side] = values[side].ravel()[: node.ports["q"].dims[0]]
        elif ragged := [port for port in ports if port + OFFSETS_SUFFIX in values]:
            rooms = [room_of(node.ports[p], values[p + OFFSETS_SUFFIX], axis) for p in ragged]
            found[side] = np.min(rooms, axis=0).astype(float)
    return found


@dataclass(frozen=True, eq=False)
class Packing:
    """A ragged tensor's place in its buffer, on one fill."""

    tensor: Tensor
    axis: int
    starts: Counts  # In elements.
    lengths: Counts
    end: int  # Where a row after the last would start.

    @classmethod
    def of(cls, tensor: Tensor, axis: int, offsets: Values, lengths: Values | None) -> "Packing":
        """With `lengths`, the batches may lie in any order."""
        starts, stride = offsets.ravel() * tensor.ragged_multiplier, tensor.strides[axis]
        given = room_of(tensor, offsets, axis) if lengths is None else lengths
        live = np.clip(given, 0, tensor.dims[axis]).astype(np.int64)
        end = max(starts.max(), (starts[:-1] + live * stride).max())
        if starts.min() < 0 or end > MAX_SPAN:
            raise OpError(tensor.label, "its offsets are negative, or past the limit of 2^40")
        return cls(tensor, axis, starts[:-1].astype(np.int64), live, int(end))

    @property
    def buffer(self) -> Tensor:
        """As a plain vector, which is never empty."""
        beyond = row_span(self.tensor, self.axis) - self._stride  # If heads lie outside rows.
        size = max(self.end + max(beyond, 0), 1)
        return structs.replace(self.tensor, dims=(size,), strides=(1,), ragged_offsets=None)

    @property
    def padded(self) -> "Packing":
        """With each batch's dead rows too, as far as the next batch."""
        edges = np.unique([*self.starts, self.end])
        following = edges.take(np.searchsorted(edges, self.starts, "right"), mode="clip")
        room = (following - self.starts) // max(self._stride, 1)
        return replace(self, lengths=np.clip(room, self.lengths, self.tensor.dims[self.axis]))

    @property
    def overlaps(self) -> bool:
        """Whether two live elements share an address."""
        starts, lengths = (each[self.lengths > 0] for each in (self.starts, self.lengths))
        order, stride = np.argsort(starts), self._stride
        if stride and not (starts % stride).any():
            is_apart = (np.diff(starts[order]) >= lengths[order][:-1] * stride).all()
            if is_apart and as_one_batch(self.tensor, -(-self.end // stride), self.axis).nested:
                return False
        places = self._places()[1]
        return np.unique(places).size < places.size

    def agreed(self, values: Values) -> Values:
        """With one value for all the elements that share an address."""
        is_live, places = self._places()
        _, first, again = np.unique(places, return_index=True, return_inverse=True)
        result = values.copy()
        result[is_live] = values[is_live][first][again]
        return result

    def read(self, path: Path) -> Values:
        """A stored tensor, in its dims. The file lacks the dead rows, which become 0."""
        tensor, (is_live, places) = self.tensor, self._places()
        values = np.zeros(tensor.dims)
        if needed := int(places.max(initial=-1)) + 1:
            size, nbytes = path.stat().st_size, needed * tensor.type.item_bytes
            if size < nbytes or size % tensor.type.item_bytes:
                cause = f"has {size} bytes, but {tensor.label}'s live rows need {nbytes}"
                raise FileError(path, cause)
            vector = structs.replace(self.buffer, dims=(needed,))
            values[is_live] = read_golden(path, vector)[places]
        return values

    @property
    def _stride(self) -> int:
        return self.tensor.strides[self.axis]

    def _places(self) -> tuple[NDArray[np.bool_], Counts]:
        """Which elements are live, and where those lie."""
        tensor = self.tensor
        batch, *others = np.ix_(*map(np.arange, tensor.dims))
        steps = zip(others, tensor.strides[1:], strict=True)
        places = self.starts[batch] + sum(index * stride for index, stride in steps)
        is_live = np.broadcast_to(others[self.axis - 1] < self.lengths[batch], tensor.dims)
        return is_live, places[is_live]

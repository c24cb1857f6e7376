"""Where in a tensor the wrong elements lie, in a few hundred characters."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod

import numpy as np
from numpy.typing import NDArray

from hipclaim.claims.findings import Picture
from hipclaim_reference.gpu.structures import View
from hipclaim_runner.case.compare import Comparison, is_judged
from hipclaim_runner.case.judges import Expectations
from hipclaim_runner.case.marks import as_settled
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.devices.errors import OutOfMemory

_SPANS = 32  # The most into which a dim is cut.
_ROWS = 16
_SAMPLED = 2**17


def picture_of(
    mismatch: Comparison, prepared: PreparedDevice, view: View, expectations: Expectations
) -> Picture | None:
    """Only a chunk of a huge output has come to the host, so a sample stands for the rest."""
    parts, tensor, chunk = [mismatch], mismatch.expected.tensor, mismatch.expected.indices
    if mismatch.expected.judge == "gpu" and isinstance(chunk, range) and len(chunk) < tensor.size:
        others = np.unique(np.random.default_rng(0).integers(0, tensor.size - len(chunk), _SAMPLED))
        others[others >= chunk.start] += len(chunk)
        with suppress(OutOfMemory, MemoryError):
            expected = as_settled(expectations.from_device(tensor, others), expectations)
            parts.append(Comparison(expected, prepared.download(view, others)))
    with suppress(MemoryError):  # That must not hide that the output is wrong.
        return drawn(parts)
    return None


def drawn(parts: Sequence[Comparison]) -> Picture:
    """`parts` are of one tensor, and share no element."""
    dims = parts[0].expected.tensor.dims
    seen = np.concatenate([_judged(part) for part in parts])
    wrong = np.concatenate([part.wrong for part in parts])[seen]
    indices = np.concatenate([_indices(part) for part in parts])[seen]

    def spans(dim: int, most: int) -> tuple[NDArray[np.int64], int]:
        """The one in which each element lies, and how many there are."""
        count = min(dims[dim], most)
        return indices // prod(dims[dim + 1 :]) % dims[dim] * count // dims[dim], count

    along = tuple(_shades(*spans(dim, _SPANS), wrong) for dim in range(len(dims)))
    plane, grid = _telling_dims(along), []
    if plane:
        (row, rows), (column, columns) = spans(plane[0], _ROWS), spans(plane[1], _SPANS)
        cells = _shades(row * columns + column, rows * columns, wrong)
        grid = [cells[start : start + columns] for start in range(0, len(cells), columns)]
    return Picture(indices.size, int(wrong.sum()), along, plane, tuple(grid))


def _judged(part: Comparison) -> NDArray[np.bool_]:
    expected = part.expected
    with np.errstate(invalid="ignore"):
        return is_judged(expected.wanted, expected.bound, expected.tensor.type) | part.wrong


def _indices(part: Comparison) -> NDArray[np.int64]:
    at = part.expected.indices
    return np.arange(at.start, at.stop) if isinstance(at, range) else at.astype(np.int64)


def _shades(places: NDArray[np.int64], count: int, wrong: NDArray[np.bool_]) -> str:
    seen, bad = (np.bincount(each, minlength=count) for each in (places, places[wrong]))
    return "".join(np.select([seen == 0, bad == 0, bad == seen, 2 * bad >= seen], [*"?.#x"], "o"))


def _telling_dims(along: Sequence[str]) -> tuple[int, ...]:
    """The two of which the most is right, or else the last two. None if only one is long."""
    long = [dim for dim, shades in enumerate(along) if len(shades) > 1]
    ranked = sorted(long, key=lambda dim: along[dim].count(".") / len(along[dim]))
    return tuple(sorted(ranked[-2:])) if len(long) > 1 else ()

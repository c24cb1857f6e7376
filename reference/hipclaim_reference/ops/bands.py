"""An input whose rows, or batches of rows, each have a range of their own."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hipclaim.graph.arrays import Values, rounded
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.user.domains import Range
from hipclaim_reference.fills import MOST_PLANTED
from hipclaim_reference.ops.user_inputs import within

_ZERO_PERIOD = 17


class Band(NamedTuple):
    lo: float
    hi: float
    random_sign: bool = False
    by_exponent: bool = False  # Each power of two is as likely as the next.
    scales: Sequence[float] = (1,)  # Of a range below 0: each for one run of the last axis in turn.


class Planted(NamedTuple):
    """What chance seldom gives: corners, which lie at an end of every axis, and exact zeros."""

    first: float
    last: float
    others: float | None = None  # The first row's end, and the last row's start.
    zeros_from: int | None = None

    def negated(self) -> "Planted":
        """For the next input, so that neither their corners cancel nor their zeros meet."""
        others, zeros_from = self.others and -self.others, self.zeros_from and self.zeros_from + 1
        return Planted(-self.first, -self.last, others, zeros_from)

    def into(self, values: Values, tensor: Tensor, limits: Range) -> Values:
        """`values` are cycled to the tensor's size."""
        flat, length = np.resize(values, tensor.size), tensor.dims[-1]
        if self.zeros_from and limits[0] <= 0 <= limits[1]:
            flat[self.zeros_from :: _ZERO_PERIOD] = 0
        corners = {0: self.first}
        if self.others:
            corners |= {length - 1: self.others, tensor.size - length: self.others}
        corners[tensor.size - 1] = self.last
        flat[list(corners)] = rounded(np.clip([*corners.values()], *limits), tensor.dtype)
        return flat.reshape(tensor.dims)


def in_turn(ports: Iterable[str], planted: Planted) -> dict[str, Planted]:
    found = {}
    for port in ports:
        found[port], planted = planted, planted.negated()
    return found


def with_special(values: Values, special: Sequence[float], random: np.random.Generator) -> Values:
    """Each lies in up to two places of each row, along the last axis. The first also fills half of
    the second row and all of the third, as a mask would."""
    rows = values.reshape(-1, values.shape[-1]).copy()
    count, length = rows.shape
    for value in (*special, *special):
        chosen = np.flatnonzero(random.random(count) < 0.5)
        rows[chosen, random.integers(0, length, chosen.size)] = value
    rows[1:2, : length // 2] = rows[2:3] = special[0]
    return rows.reshape(values.shape)


def banded(
    tensor: Tensor, limits: Range, bands: Sequence[Band], random: np.random.Generator
) -> Values:
    """The bands in turn. A large tensor gets only its first rows, which are to be cycled."""
    rows = rows_of(tensor)
    if tensor.size // rows > MOST_PLANTED:
        rows = tensor.size // tensor.dims[-1]
    length = min(tensor.size // rows, MOST_PLANTED + 7)
    turns = -(-MOST_PLANTED // (length * len(bands)))
    values = np.empty((min(rows, turns * len(bands)), length))
    lowest, highest = limits
    for at, band in enumerate(bands[: len(values)]):
        part = values[at :: len(bands)]
        if not band.random_sign:
            lo, hi = within(tensor, limits, band.lo, band.hi).range
            part[:] = random.uniform(lo, hi, part.shape)
            if hi < 0 and len(band.scales) > 1:
                runs = np.arange(part.size).reshape(part.shape) // tensor.dims[-1]
                part *= np.take(band.scales, runs, mode="wrap")
            continue
        ends = np.log2(band[:2]) if band.by_exponent else band[:2]
        sizes = random.uniform(ends[0], ends[1], part.shape)
        part[:] = (2**sizes if band.by_exponent else sizes) * random.choice((-1, 1), part.shape)
        part[:] = np.where((lowest <= part) & (part <= highest), part, -part)
    return rounded(values.clip(lowest, highest), tensor.dtype)


def far_band(tensor: Tensor, mean: float, share: float, terms: int) -> Band:
    """Up to a power of two, and about `share` of it wide. If the type is too coarse for that, most
    elements round to the one value, and a few of each `terms` to the next."""
    spacing = tensor.type.roundoff
    if share >= 4 * spacing:
        return Band(mean * (1 - min(0.5, share)), mean)
    others = min(0.5, max((share / spacing) ** 2 / 12, 4 / terms))
    # Squares of a power of two would be exact.
    middle = 1 - 3.5 * spacing
    return Band(
        mean * (middle - others * spacing / 2), mean * (middle + (1 - others) * spacing / 2)
    )


def rows_of(tensor: Tensor) -> int:
    """The first axis that has several, unless that is the last."""
    return next((size for size in tensor.dims[:-1] if size > 1), 1)

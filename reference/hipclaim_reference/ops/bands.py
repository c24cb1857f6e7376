"""An input whose rows, or batches of rows, each have a range of their own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hipclaim.graph.arrays import Values, rounded
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.user.domains import Range
from hipclaim_reference.fills import MOST_PLANTED
from hipclaim_reference.ops.user_inputs import within


class Band(NamedTuple):
    lo: float
    hi: float
    random_sign: bool = False
    by_exponent: bool = False  # Each power of two is as likely as the next.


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
            continue
        ends = np.log2(band[:2]) if band.by_exponent else band[:2]
        sizes = random.uniform(ends[0], ends[1], part.shape)
        part[:] = (2**sizes if band.by_exponent else sizes) * random.choice((-1, 1), part.shape)
        part[:] = np.where((lowest <= part) & (part <= highest), part, -part)
    return rounded(values.clip(lowest, highest), tensor.dtype)


def rows_of(tensor: Tensor) -> int:
    """The first axis that has several, unless that is the last."""
    return next((size for size in tensor.dims[:-1] if size > 1), 1)

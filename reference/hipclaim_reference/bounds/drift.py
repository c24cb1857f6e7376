"""What a long sum loses when its roundings do not cancel. docs/internals/bounds.md says when."""

from types import ModuleType
from typing import NamedTuple

from hipclaim_reference.bounds.phases import Array

# Up to here, the bound for independent roundings covers those that all go one way.
SHORT_SUM = 256
# One thread may add a whole vocabulary. A longer sum is taken to be split into such chains.
LONGEST_CHAIN = 2**18
_GRIDS = 8


class Addends(NamedTuple):
    """The terms of a sum over these axes, or of a scan along the only one."""

    values: Array
    axes: tuple[int, ...]
    is_scan: bool = False

    def drift(self, xp: ModuleType, size: Array, unit: float, draw: int) -> Array | None:
        """The net error of rounding each term to the last place of a sum of this size, as adding
        it does. A kernel may have scaled the terms, so each draw shifts the grid of places.
        softmax.hip has its twin."""
        axes = [axis % self.values.ndim for axis in self.axes if self.values.ndim]
        terms, kept = 1, list(self.values.shape)
        for axis in axes:
            terms, kept[axis] = terms * kept[axis], 1
        if terms <= SHORT_SUM:
            return None
        shift = (draw % _GRIDS + 0.5) / _GRIDS
        sizes = size.reshape(self.values.shape if self.is_scan else kept)
        binade = xp.floor(xp.log2(sizes * min(1, LONGEST_CHAIN / terms)) + shift) - shift
        place = xp.exp2(binade) * (2 * unit)
        lost = self.values / place
        lost -= lost.round()
        if self.is_scan:
            return abs(xp.nan_to_num(lost * place).cumsum(axes[0]))
        return abs(xp.nan_to_num(lost.sum(tuple(axes)).reshape(kept) * place)).reshape(size.shape)

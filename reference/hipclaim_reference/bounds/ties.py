"""Where a formula leaves its answer open: either side of a step, or any of some equal keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hipclaim.graph.arrays import Values
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.phases import Array

Indices = NDArray[np.int64]
_KEPT_RANKINGS = 4


class Ties(Protocol):
    """Some elements of an output, each of which has several right values."""

    @property
    def indices(self) -> Indices: ...

    def nearest(self, got: Values) -> Estimate:
        """For each of those elements, the right value that is nearest to the one given."""


@dataclass(frozen=True, eq=False)
class EitherSide:
    indices: Indices
    low: Values
    high: Values
    error: Values

    def nearest(self, got: Values) -> Estimate:
        is_low = np.abs(got - self.low) <= np.abs(got - self.high)
        return Estimate(np.where(is_low, self.low, self.high), self.error)


@dataclass(frozen=True, eq=False)
class EqualKeys:
    """Whole rows of an output of indices. Each may name any key that ties with the wanted one."""

    indices: Indices
    wanted: Indices  # [rows, picks]
    keys: Values  # [rows, candidates]
    error: Values
    is_stable: bool

    @np.errstate(invalid="ignore")
    def nearest(self, got: Values) -> Estimate:
        got = got.reshape(self.wanted.shape)
        in_range = (got >= 0) & (got < self.keys.shape[1])
        picked = np.where(in_range, got, self.wanted).astype(np.int64)
        rows = np.arange(len(picked))[:, None]
        theirs, ours = self.keys[rows, picked], self.keys[rows, self.wanted]
        slack = self.error[rows, picked] + self.error[rows, self.wanted]
        is_right = (theirs == ours) | (np.abs(theirs - ours) <= slack)
        is_right |= np.isnan(theirs) & np.isnan(ours)
        if self.is_stable:
            is_right &= slack > 0
        order = np.argsort(picked, axis=1)
        repeats = np.diff(picked[rows, order], axis=1) == 0
        is_right[rows, order[:, 1:]] &= ~repeats
        is_right[rows, order[:, :-1]] &= ~repeats
        value = np.where(is_right, picked, self.wanted).ravel().astype(np.float64)
        return Estimate(value, np.zeros(value.shape))


class Ranking(NamedTuple):
    """An argmax or an argsort. Its axis is the last of both arrays here."""

    keys: Array
    order: Array
    axis: int
    is_stable: bool
    last: Array  # [..., 1]: the last index that is taken; or, of a whole sort, the greatest key's.

    def from_last(self, xp: ModuleType, keys: Array) -> Array:
        """These keys, or their like in another run, each less that of its row's `last`."""
        return keys - _taken(xp, keys, self.last)

    def places(self, xp: ModuleType, output: Array) -> Array | None:
        """If the output is the first or last few of each row: their flat indices in it, by row."""
        rows, width = prod(self.order.shape[:-1]), self.order.shape[-1]
        count, left = divmod(prod(output.shape), max(rows, 1))
        if left or not 0 < count <= width or not rows:
            return None
        shape = list(self.order.shape[:-1])
        shape.insert(self.axis, count)
        flat = xp.arange(rows * count, device=output.device).reshape(shape)
        places = xp.moveaxis(flat, self.axis, -1).reshape(rows, count)
        found, order = output.reshape(-1)[places], self.order.reshape(rows, width)
        for part in (order[:, :count], order[:, -count:]):
            if (found == part).all() or (found == xp.flip(part, (1,))).all():
                return places
        return None


class Orders:
    """The rankings of one run. Equal keys go by index; or are rotated by some places; or are
    shuffled, and the first shuffle reverses them. `levelled` comes from `NearTies`."""

    def __init__(
        self,
        xp: ModuleType,
        rotation: int = 0,
        shuffle: int = 0,
        levelled: Mapping[int, tuple[Array, Array]] | None = None,
    ) -> None:
        self._xp, self._rotation, self._shuffle = xp, rotation, shuffle
        self._levelled = levelled or {}
        self.count = 0
        self.widths: set[int] = set()  # Of the rankings whose ties are open.
        self.latest: dict[int, Ranking] = {}

    def argmax(self, keys: Array, axis: int, largest: bool, stable: bool) -> Array:
        xp, axis = self._xp, axis % keys.ndim
        keys = self._level(xp.moveaxis(keys, axis, -1))
        places = None if stable else self._places(keys)
        mixed = keys if places is None else keys[..., places]
        best = (xp.argmax if largest else xp.argmin)(mixed, -1)
        if self._rotation and not stable:
            passed = xp.cumsum(keys == (xp.amax if largest else xp.amin)(keys, -1)[..., None], -1)
            tied = passed[..., -1:]  # None, if the best is NaN.
            turned = (passed <= self._rotation % tied.clip(1, None)).sum(-1)
            best = xp.where(tied[..., 0] > 0, turned, best)
        best = xp.asarray(best if places is None else places[best])
        self._keep(Ranking(keys, best[..., None], axis, stable, best[..., None]))
        return best

    def argsort(
        self,
        keys: Array,
        axis: int,
        descending: bool = False,
        stable: bool = False,
        count: int | None = None,
    ) -> Array:
        """`count` is how many the formula takes, if that is known."""
        xp, axis = self._xp, axis % keys.ndim
        keys = self._level(xp.moveaxis(keys, axis, -1))
        places = None if stable else self._places(keys)
        mixed = keys if places is None else keys[..., places]
        if descending:  # Not by negation, since NaN counts as the greatest.
            backwards = xp.argsort(xp.flip(mixed, (-1,)), stable=True)
            order = keys.shape[-1] - 1 - xp.flip(backwards, (-1,))
        else:
            order = xp.argsort(mixed, stable=True)
        order = order if places is None else places[order]
        if self._rotation and not stable and prod(keys.shape):
            order = self._rotated(keys, order)
        count = count or (1 if descending else keys.shape[-1])
        self._keep(Ranking(keys, order, axis, stable, order[..., count - 1 : count]))
        return xp.moveaxis(order, -1, axis)

    def _level(self, keys: Array) -> Array:
        if self.count not in self._levelled:
            return keys
        is_near, last = self._levelled[self.count]
        if is_near.shape != keys.shape:  # An earlier tie has changed what is ranked.
            return keys
        return self._xp.where(is_near, _taken(self._xp, keys, last), keys)

    def _rotated(self, keys: Array, order: Array) -> Array:
        xp, flat = self._xp, order.reshape(-1)
        at = xp.arange(len(flat), device=keys.device)
        column = at % keys.shape[-1]
        ranked = keys.reshape(-1)[at - column + flat]
        is_first = (column == 0) | (ranked != xp.roll(ranked, 1))
        group = xp.cumsum(is_first, 0) - 1
        start, end = at[is_first][group], at[xp.roll(is_first, -1)][group] + 1
        return flat[start + (at - start + self._rotation) % (end - start)].reshape(order.shape)

    def _places(self, keys: Array) -> Array | None:
        self.widths.add(count := keys.shape[-1])
        if not self._shuffle:
            return None
        random = np.random.default_rng([self._shuffle, self.count])
        places = random.permutation(count) if self._shuffle > 1 else np.arange(count)[::-1].copy()
        return self._xp.asarray(places, device=keys.device)

    def _keep(self, ranking: Ranking) -> None:
        # Copies, since the formula may go on to change either.
        keys = self._xp.asarray(ranking.keys, dtype=self._xp.float64, copy=True)
        order, last = ranking.order + 0, ranking.last + 0
        self.latest[self.count] = ranking._replace(keys=keys, order=order, last=last)
        self.latest.pop(self.count - _KEPT_RANKINGS, None)
        self.count += 1


class NearTies:
    """The keys that noise can take past the last one that a ranking takes. The noisy runs choose
    only some of many, so the runs that break ties count them all as equal."""

    def __init__(self, xp: ModuleType, silent: Orders) -> None:
        self._xp = xp
        self._rankings = {
            step: ranking
            for step, ranking in silent.latest.items()
            if not ranking.is_stable and prod(ranking.keys.shape)
        }
        self._gaps = {step: r.from_last(xp, r.keys) for step, r in self._rankings.items()}
        self._are_near = {step: gaps == 0 for step, gaps in self._gaps.items()}

    def add(self, noisy: Orders) -> None:
        for step, gaps in self._gaps.items():
            if (found := noisy.latest.get(step)) and found.keys.shape == gaps.shape:
                moves = self._rankings[step].from_last(self._xp, found.keys) - gaps
                self._are_near[step] |= abs(moves) > abs(gaps)

    @property
    def levelled(self) -> Mapping[int, tuple[Array, Array]]:
        return {step: (self._are_near[step], r.last) for step, r in self._rankings.items()}


class Sides:
    """The least and greatest value that each element has had, and about the widest gap between."""

    def __init__(self, xp: ModuleType, value: Array) -> None:
        self._xp = xp
        self.least = self.below = self.above = self.greatest = value

    def add(self, value: Array) -> None:
        xp, below, above = self._xp, self.below, self.above
        gap = above - below
        is_inside = (below < value) & (value < above)
        is_nearer_below = value - below < above - value
        below = xp.where(is_inside & is_nearer_below, value, below)
        above = xp.where(is_inside & ~is_nearer_below, value, above)
        far_up, far_down = value - self.greatest > gap, self.least - value > gap
        self.below = xp.where(far_up, self.greatest, xp.where(far_down, value, below))
        self.above = xp.where(far_up, value, xp.where(far_down, self.least, above))
        self.least, self.greatest = xp.minimum(self.least, value), xp.maximum(self.greatest, value)

    @property
    def width(self) -> Array:
        """That of the wider side."""
        return self._xp.maximum(self.below - self.least, self.greatest - self.above)


def _taken(xp: ModuleType, keys: Array, at: Array) -> Array:
    """One key of each row."""
    rows = keys.reshape(-1, keys.shape[-1])
    return rows[xp.arange(len(rows), device=keys.device), at.reshape(-1)].reshape(at.shape)


def on_host(xp: ModuleType, array: Array) -> NDArray[Any]:
    return np.asarray(xp.asarray(array, device="cpu"))

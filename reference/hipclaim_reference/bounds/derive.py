"""A bound for each element from a formula alone: how far it strays when its steps are noisy."""

from collections.abc import Callable, Collection, Mapping
from itertools import product
from math import inf, prod
from types import ModuleType
from typing import NamedTuple

import numpy as np

from hipclaim.graph.dtypes import DataType
from hipclaim.util.errors import HipclaimError
from hipclaim_reference.bounds.moves import REACH
from hipclaim_reference.bounds.noise import Noise
from hipclaim_reference.bounds.phases import Array, Turn, Wheel
from hipclaim_reference.bounds.setting import Setting
from hipclaim_reference.bounds.ties import (
    EitherSide,
    EqualKeys,
    NearTies,
    Orders,
    Sides,
    Ties,
    on_host,
)

Run = Callable[[Noise], Mapping[str, Array]]

# Each draw is two runs. Coarse noise has less margin built in, so it is drawn more often.
_DRAWS, _COARSE_DRAWS = 8, 16
# Where all draws stray about equally far, one rounding dominates, and needs no margin.
_SCATTER_MARGIN = 12
# Each a rotation and a shuffle. The last few show whether the others have tried every equal key.
_ROTATIONS, _FIRST_TIE_BREAKS = 36, 2
_TIE_BREAKS = [(0, 1), *((n, 0) for n in range(1, _ROTATIONS + 4)), *((0, n) for n in range(2, 10))]
# Values fall on two sides of a step if the gap is this many times as wide as either side.
_GAP = 64
_SIDE_MARGIN = 4
# A factor that underflows in fp32, as the sigmoid in a SiLU does, times an input of up to 2^16.
UNDERFLOW = 2.0**-110
_SQUARES_UNDERFLOW = 2.0**-400  # The square of a smaller fp64 result's error may be 0.
# Round-offs for a value that one branch passes on and another computes: x may come as x * 6 / 6.
_PASSED_ON = 4
_FP64_SHARE = 2.0**-24  # Of an error in fp32, the most that the reference's own can be.
_FP64_NOISE = 2.0**-40
_LARGEST = 2.0**400  # From here on a value is a mark, such as that of an unwritten element.


class Derived(NamedTuple):
    value: Array
    error: Array  # Before the output is rounded. At a tie it spans every right value.
    ties: Ties | None


class _Strays:
    """What the runs have shown of one array."""

    def __init__(self, xp: ModuleType, value: Array, may_jump: bool) -> None:
        self._xp, self.value = xp, value
        self._is_finite = bool(xp.isfinite(value).all())
        self.sides = Sides(xp, value) if may_jump else None
        self.by_tie = xp.zeros_like(value, dtype=xp.bool)
        self.nearest: Array = inf  # The squared distance of the nearest noisy run, with `sides`.
        self._half: Array | None = None
        self._least: Array = inf  # Of the draws, as `_most` is: one in which nothing jumped.
        self._most = xp.zeros_like(value)
        self._draws, self._total, self._squares = 0, 0.0, 0.0

    def add(self, value: Array, is_coarse: bool) -> None:
        """Two in a row make a draw."""
        square = self._from(value)
        square *= square
        if self.sides:
            self.nearest = self._xp.where(square < self.nearest, square, self.nearest)
        if self._half is None:
            self._half = square
            return
        square += self._half
        self._half, self._most = None, self._xp.maximum(self._most, square)
        if self.sides:
            self._least = self._xp.where(square < self._least, square, self._least)
        if is_coarse:
            self._draws += 1
            self._total, self._squares = self._total + self._xp.sqrt(square), self._squares + square

    def add_tied(self, value: Array, widths: Collection[int]) -> None:
        """With `widths`, an element that moves only now is in a tie too wide to try. Any other
        along the ranked axis may be in it too."""
        distance = abs(self._from(value))
        self._most = self._xp.maximum(self._most, distance * distance)
        # To take one nearly equal key for another is no jump, if only its value is used.
        is_moved = (distance > _FP64_NOISE * abs(self.value)) & (distance > _GAP * self._least**0.5)
        if widths and (is_new := is_moved & ~self.by_tie).any():
            axis = max((at for at, size in enumerate(value.shape) if size in widths), default=-1)
            self._most = self._xp.where(is_new.any(axis, keepdims=True), inf, self._most)
        self.by_tie = self.by_tie | is_moved

    def error(self) -> Array:
        xp = self._xp
        error = xp.sqrt(self._most)
        if self._draws:
            mean = self._total / self._draws
            scatter = xp.sqrt(abs(self._squares / self._draws - mean * mean))
            tight = (mean + _SCATTER_MARGIN * scatter) / REACH
            error = xp.where(self.by_tie, error, xp.minimum(error, tight))
        return xp.where(error < inf, error, inf)

    def _from(self, value: Array) -> Array:
        if self.sides:
            self.sides.add(value)
        if self._is_finite:
            return value - self.value
        is_same = (value == self.value) | (self._xp.isnan(value) & self._xp.isnan(self.value))
        return self._xp.where(is_same, 0.0, value - self.value)


class _Pick(NamedTuple):
    """An output that is the indices which a ranking gave."""

    step: int
    places: Array
    wanted: Array  # [rows, picks]
    keys: _Strays  # As `_from_first` gives them.
    is_stable: bool


@np.errstate(all="ignore")
def derive(
    run: Run, xp: ModuleType, setting: Setting, types: Mapping[str, DataType]
) -> dict[str, Derived]:
    """For each port of `types`. docs/internals/ops/user.md has the method."""

    def results(noise: Noise) -> dict[str, Array]:
        found = run(noise)
        return {port: _as_stored(xp, found[port], dtype, noise) for port, dtype in types.items()}

    silent = Noise(xp, setting)
    values = results(silent)
    whole = (port for port, dtype in types.items() if not dtype.is_float)
    picks = {port: pick for port in whole if (pick := _pick(xp, silent.orders, values[port]))}

    def sampled(noise: Noise) -> dict[str, Array]:
        """Noise may take the formula to where it has no result, as past the end of a table."""
        try:
            found = results(noise)
        except HipclaimError:
            found = {}
        alike = {p: v for p, v in found.items() if v.shape == values[p].shape}
        return {port: alike[port] if port in alike else v * xp.nan for port, v in values.items()}

    others = [port for port in types if port not in picks]
    wheel, near = Wheel(xp), NearTies(xp, silent.orders if others else Orders(xp))
    noise = Noise(xp, setting, Turn(0), wheel)
    found = sampled(noise)
    is_coarse, may_jump = noise.coarse_steps > 0, noise.has_steps or noise.orders.count > 0
    strays = {port: _Strays(xp, value, may_jump) for port, value in values.items()}
    # With both signs, a value that lies on a step is seen on either side of it.
    draws, signs = range(_COARSE_DRAWS if is_coarse else _DRAWS), (1, -1) if may_jump else (1,)
    if not noise.moves.has_moved:  # The formula only moves or picks exact values.
        draws, signs = range(1), (1,)
    for draw, sign, is_sine in product(draws, signs, (False, True)):
        if (turn := Turn(draw, is_sine, sign)) != Turn(0):
            noise = Noise(xp, setting, turn, wheel)
            found = sampled(noise)
        near.add(noise.orders)
        for port, value in found.items():
            strays[port].add(value, is_coarse)
        for step, _, wanted, keys, _ in picks.values():
            ranking = noise.orders.latest.get(step)
            if ranking and prod(ranking.keys.shape) == prod(keys.value.shape):
                keys.add(_from_first(xp, ranking.keys, wanted), is_coarse)
            else:
                keys.add(keys.value * xp.nan, is_coarse)

    widths = silent.orders.widths
    for at, tie_break in enumerate(_TIE_BREAKS if widths and others else ()):
        found = sampled(Noise(xp, setting, orders=Orders(xp, *tie_break, near.levelled)))
        for port in others:
            strays[port].add_tied(found[port], widths if at >= _ROTATIONS else ())
        if at == _FIRST_TIE_BREAKS and not any(strays[port].by_tie.any() for port in others):
            break
    return {
        port: _picked(xp, values[port], picks[port])
        if port in picks
        else _bounded(xp, strays[port], types[port], setting, port in setting.updated)
        for port in types
    }


def _as_stored(xp: ModuleType, result: Array, dtype: DataType, noise: Noise) -> Array:
    value = xp.asarray(result, dtype=xp.float64)
    if not dtype.is_float:
        if result.dtype == xp.float64:
            noise.stepped(value)
        return (
            xp.asarray(value != 0, dtype=xp.float64) if dtype.name == "boolean" else xp.trunc(value)
        )
    # A last cast to the output's type is the rounding that every bound allows already.
    for target, before, after in noise.last_casts:
        is_candidate = target == dtype and prod(after.shape) == prod(value.shape)
        if is_candidate and not (abs(after.reshape(value.shape) - value) > 0).any():
            noise.coarse_steps -= 1
            is_cast = after.reshape(value.shape) == value
            return xp.where(is_cast, before.reshape(value.shape), value)
    return value


def _pick(xp: ModuleType, orders: Orders, output: Array) -> _Pick | None:
    for step, ranking in reversed(orders.latest.items()):
        if (places := ranking.places(xp, output)) is not None:
            wanted = xp.asarray(output.reshape(-1)[places], dtype=xp.int64)
            keys = _Strays(xp, _from_first(xp, ranking.keys, wanted), False)
            return _Pick(step, places, wanted, keys, ranking.is_stable)
    return None


def _from_first(xp: ModuleType, keys: Array, wanted: Array) -> Array:
    """By row, less the first that is wanted, since an error that they all share decides nothing."""
    keys = keys.reshape(len(wanted), -1)
    first = keys[xp.arange(len(keys), device=keys.device), wanted[:, 0]][:, None]
    return keys - xp.where(xp.isfinite(first), first, 0.0)


def _picked(xp: ModuleType, value: Array, pick: _Pick) -> Derived:
    """In a row with a tie, the error spans every index, and `EqualKeys` says which is right."""
    places, wanted, keys, slack = pick.places, pick.wanted, pick.keys.value, pick.keys.error()
    count = keys.shape[1]
    best = keys[xp.arange(len(keys), device=keys.device)[:, None], wanted]
    near = 2 * xp.amax(slack, 1)[:, None]
    is_apart = (keys < xp.amin(best, 1)[:, None] - near) | (keys > xp.amax(best, 1)[:, None] + near)
    is_tied = (~is_apart).sum(1) > wanted.shape[1]
    is_tied |= ~(abs(best[:, 1:] - best[:, :-1]) > near).all(1)
    if pick.is_stable:
        is_tied &= near[:, 0] > 0
    # Where noise could make any key the best, the formula has not chosen one.
    is_blind = (xp.amin(keys + slack, 1) >= xp.amax(keys - slack, 1)) | ~(near[:, 0] < inf)
    is_blind &= is_tied & (near[:, 0] > 0)
    is_tied &= ~is_blind
    error = xp.zeros_like(value.reshape(-1))
    error[places[is_tied]], error[places[is_blind]] = count - 1.0, inf
    if not is_tied.any():
        return Derived(value, error.reshape(value.shape), None)
    indices, *rows = (on_host(xp, a[is_tied]) for a in (places, wanted, keys, slack))
    ties = EqualKeys(indices.ravel(), rows[0], rows[1], rows[2], pick.is_stable)
    return Derived(value, error.reshape(value.shape), ties)


def _bounded(
    xp: ModuleType, strays: _Strays, dtype: DataType, setting: Setting, is_kept: bool
) -> Derived:
    value, error, sides, ties = strays.value, strays.error(), strays.sides, None
    is_finite, is_steady = xp.isfinite(value), error < inf
    if dtype.is_float:
        if not is_kept and (error > 0).any():
            passed = abs(value) * (_PASSED_ON * setting.accumulator.roundoff)
            error = xp.where((error == 0) & (abs(value) < _LARGEST), passed, error)
        is_tiny = (value != 0) & (abs(value) < _SQUARES_UNDERFLOW)
        error = xp.where((error > 0) | is_tiny, error + UNDERFLOW, error)
    error = xp.where(_is_swamped(xp, value, error), inf, error)
    if sides:
        is_split = (sides.above - sides.below > _GAP * sides.width) & is_steady
        size = xp.maximum(abs(sides.least), abs(sides.greatest))
        near = _SIDE_MARGIN * (sides.width + setting.accumulator.roundoff * size) * dtype.is_float
        span = xp.maximum(sides.greatest - value, value - sides.least)
        if dtype.is_float:
            # No run came near the reference: it is on a kink, or noise took it into a clamp.
            is_alone = (4 * strays.nearest > span * span) & is_steady
            error = xp.where(is_alone, xp.maximum(error, span + span / _GAP), error)
            is_split &= ~is_alone
        # Of three or more answers to a tie, the runs may have missed any.
        error = xp.where(is_split, span + near, xp.where(strays.by_tie, inf, error))
        if is_split.any():
            parts = (on_host(xp, a[is_split]) for a in (sides.below, sides.above, near))
            ties = EitherSide(np.flatnonzero(on_host(xp, is_split)), *parts)
    if not dtype.is_float:  # One that does not fit may wrap or saturate.
        error = xp.where((dtype.lowest <= value) & (value <= dtype.largest), error, inf)
    if not setting.texture.special:  # A NaN that no input brought says that there is no result.
        error = xp.where(xp.isnan(value), inf, error)
    # A NaN or an infinity that noise can remove is at a pole, or at the edge of a domain.
    return Derived(xp.where(is_finite | (error == 0), value, 0.0), error, ties)


def _is_swamped(xp: ModuleType, value: Array, error: Array) -> Array:
    """Whether the error is as large as the largest values that stand clear of their own."""
    size = abs(value)
    largest = xp.where((error < size) & (size < _LARGEST), size, 0.0).max()
    # The whole result may be 0, as a norm's is of constant rows, or of rows of one element.
    if not (size > _FP64_SHARE * error).any():
        largest = 1.0
    return (error >= largest) & (error > 0)

"""Dims that are given as ranges, and the awkward sizes that are tried in them."""

import inspect
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from math import isqrt
from numbers import Integral
from random import Random
from typing import Any

from hipclaim.graph.node import Dims
from hipclaim.util.limits import MAX_SPAN
from hipclaim.util.spelling import did_you_mean

Sizes = Mapping[str, int]  # A value for each variable.

_SMALL = (1, 2, 3, 7)
# Kernels take another path at a whole number of tiles, and just short of one. An odd number of
# most sizes of tile is here, for a kernel that takes it for a whole number of the next size.
_WHOLE_TILES = (16, 24, 64, 96, 127, 128, 768, 1024, 4096)
_PRIMES_DRAWN = 3
_FEW = 12  # So many choices are all tried.
_HOW = 'an int, a range, a list of ints, a name such as "n", or a function of such names'


class Space:
    """The dims of each input, in terms of variables that each have their choices."""

    def __init__(self, inputs: Mapping[str, Sequence[Any]], named: Mapping[str, Any]) -> None:
        self.choices = {name: _choices(name, given) for name, given in named.items()}
        self._unnamed: dict[int, str] = {}  # One range that is used twice is one variable.
        self._named = tuple(named)
        self._dims = {
            port: [self._dim(f"{port}[{axis}]", dim) for axis, dim in enumerate(dims)]
            for port, dims in inputs.items()
        }

    def _dim(self, where: str, dim: Any) -> Any:
        if isinstance(dim, range | list | tuple):
            name = self._unnamed.setdefault(id(dim), where)
            self.choices[name] = _choices(where, dim)
            return name
        if not isinstance(dim, str) and not callable(dim):
            return _size(where, dim)
        for name in names_in(dim):
            if name not in self._named:
                meant = did_you_mean(name, self._named)
                raise TypeError(f"{where} needs {name}{meant}: add {name}=range(1, 100), say")
        return dim

    def dims(self, sizes: Sizes) -> dict[str, Dims]:
        return {
            port: tuple(int(evaluated(sizes[d] if isinstance(d, str) else d, sizes)) for d in dims)
            for port, dims in self._dims.items()
        }


def names_in(dim: Any) -> list[str]:
    if isinstance(dim, str):
        return [dim]
    parameters = inspect.signature(dim).parameters.values() if inspect.isfunction(dim) else ()
    return [each.name for each in parameters if each.default is each.empty]


def evaluated(given: Any, sizes: Sizes) -> Any:
    return given(**{name: sizes[name] for name in names_in(given)}) if callable(given) else given


def _size(where: str, size: Any) -> int:
    if not isinstance(size, Integral) or isinstance(size, bool):
        raise TypeError(f"{where} must be {_HOW}, not {size!r}")
    if not 1 <= int(size) <= MAX_SPAN:
        raise ValueError(f"{where} must be from 1 to 2^40, not {size}")
    return int(size)


def _choices(where: str, given: Any) -> Sequence[int]:
    """In ascending order. A pair is the lowest and the highest, as in a domain."""
    if isinstance(given, tuple) and len(given) == 2:
        given = range(_size(where, given[0]), _size(where, given[1]) + 1)
    if not isinstance(given, range | list):
        return [_size(where, given)]
    if not given:
        raise ValueError(f"{where} has no size to choose: {given!r}")
    if isinstance(given, list):
        return sorted({_size(where, size) for size in given})
    ascending = given if given.step > 0 else given[::-1]
    _size(where, ascending[-1])
    # No tensor is empty, and `range(100)` is too natural to refuse.
    return ascending[bisect_left(ascending, 1) :]


def awkward(choices: Sequence[int], random: Random) -> list[int]:
    """The ends, small sizes, one past each power of two, some whole tiles, and some primes."""
    if len(choices) <= _FEW or isinstance(choices, list):
        return list(choices)
    lowest, highest = choices[0], choices[-1]
    past_tiles = (2**bits + 1 for bits in range(2, highest.bit_length()))
    drawn = (lowest * (highest / lowest) ** random.random() for _ in range(_PRIMES_DRAWN))
    primes = (_prime_from(int(size)) for size in drawn)
    powers = (1 << (highest.bit_length() - 1),)
    wanted = (lowest, lowest + 1, *_SMALL, *past_tiles, *_WHOLE_TILES, *powers, *primes, highest)
    return sorted({choices[bisect_left(choices, size)] for size in wanted if size <= highest})


def _prime_from(least: int) -> int:
    return next(n for n in count(max(least, 2)) if all(n % d for d in range(2, isqrt(n) + 1)))


def covering(
    values: Mapping[str, Sequence[int]], cost: Callable[[Sizes], int], most: int, random: Random
) -> Iterator[Sizes]:
    """Few combinations that hold each value, and cost no more than `most` where they can."""
    lowest = {name: each[0] for name, each in values.items()}
    yield lowest
    if cost(highest := {name: each[-1] for name, each in values.items()}) <= most:
        yield highest
    # A dim of 1 among larger ones may have any stride, even in a tensor that is contiguous.
    second = {name: each[:2][-1] for name, each in values.items()}
    lone_ones = (second | {name: 1} for name in values if lowest[name] == 1)
    yield from (sizes for sizes in lone_ones if cost(sizes) <= most)
    pending = {name: list(each) for name, each in values.items()}
    while any(pending.values()):
        lead = max(pending, key=lambda name: max(pending[name], default=0))
        sizes = lowest | {lead: pending[lead].pop()}
        for name in sorted(values.keys() - {lead}):
            # A dim of 1 hides most faults, so its second value is never too dear.
            fit = [
                v for v in values[name] if v in values[name][:2] or cost(sizes | {name: v}) <= most
            ]
            pool = [value for value in fit if value in pending[name]] or fit[1:] or fit
            sizes[name] = pool[int(random.random() * len(pool))]
            pending[name] = [value for value in pending[name] if value != sizes[name]]
        yield sizes

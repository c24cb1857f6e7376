"""An input's values. Each is a function of its index, so any part can be made anywhere."""

import ctypes
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil, floor, frexp, ldexp

import numpy as np
from numpy.typing import NDArray

from hipclaim.graph.arrays import Values, every, rounded
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.tensor import Tensor
from hipclaim_reference.bounds.estimate import Texture
from hipclaim_reference.fills import MOST_PLANTED, Recipe

Indices = NDArray[np.int64]

_SHARE_STEPS = 2**16
# So many are drawn at a time. Each takes a dozen passes, which should stay in the cache, and each
# pass on a sample's thread must then win back the interpreter's lock.
_DRAWN_AT_ONCE = 2**17
_FEW_VALUES = 64
_NARROW_RANGE = 1 / 8


class Generator(ctypes.Structure):
    """The twin of the one in generator.hpp."""

    _fields_ = (
        ("key", ctypes.c_ulonglong),
        ("start", ctypes.c_double),
        ("width", ctypes.c_double),
        ("table", ctypes.c_void_p),
        ("table_size", ctypes.c_longlong),
        ("kept_below", ctypes.c_uint),
        ("nan_below", ctypes.c_uint),
        ("whole", ctypes.c_bool),
        ("random_sign", ctypes.c_bool),
        ("by_offset", ctypes.c_bool),
    )


@dataclass(frozen=True, eq=False)
class InputSource:
    """The values of one input: drawn by a recipe, or listed in logical order and cycled."""

    tensor: Tensor
    content: Recipe | Values
    key: int = 0
    listed_whole: bool = False
    is_derived: bool = False  # From other inputs, so as random as they are.

    @cached_property
    def generator(self) -> Generator:
        """Its `table` is for whoever copies the list to the device to set."""
        # Elements that share an address must agree on their value, as those of a file do.
        by_offset = not (self.tensor.nested or self.tensor.ragged or self.listed_whole)
        recipe = self.content
        if not isinstance(recipe, Recipe):
            return Generator(table_size=recipe.size, by_offset=by_offset)
        start, width, whole = _range_of(recipe.lo, recipe.hi, recipe.whole, self.tensor.dtype)
        return Generator(
            key=self.key,
            start=start,
            width=width,
            kept_below=ceil(recipe.kept_share * _SHARE_STEPS),
            nan_below=ceil(recipe.nan_share * _SHARE_STEPS),
            whole=whole,
            random_sign=recipe.random_sign,
            by_offset=by_offset,
        )

    @cached_property
    def texture(self) -> Texture:
        if isinstance(self.content, Recipe):
            if self.content.lo == self.content.hi and not self.content.random_sign:
                return Texture(_step_of(self.values(np.zeros(1, np.int64))), repeats=True)
            # So do values that lie close together, or few of one sign, once sums are not exact.
            lo, hi, whole = self.content.lo, self.content.hi, self.generator.whole
            narrow = lo * hi > 0 and (whole or hi - lo < _NARROW_RANGE * abs(hi))
            repeats = (narrow and not self.content.random_sign) or self.generator.by_offset
            return Texture(float(whole), repeats)
        few = _has_at_most(self._listed, min(_FEW_VALUES, self.tensor.size // 2))
        # A list as long as that is no repetition to a sum.
        cycled = self.content.size < min(self.tensor.size, MOST_PLANTED) or not self.tensor.nested
        special = not every(np.isfinite(self._listed))
        return Texture(_step_of(self._listed), few or cycled, not self.is_derived, special=special)

    @property
    def largest(self) -> float:
        """Of its finite magnitudes."""
        content = self.content
        sizes = np.abs([content.lo, content.hi] if isinstance(content, Recipe) else content)
        return float(sizes.max(initial=0, where=np.isfinite(sizes)))

    @cached_property
    def _listed(self) -> Values:
        assert not isinstance(self.content, Recipe)
        return rounded(self.content, self.tensor.dtype)

    def values(self, indices: Indices | None = None) -> Values:
        """The elements at these logical indices, or all, as the tensor holds them."""
        tensor, generator = self.tensor, self.generator
        if indices is None:
            indices = np.arange(tensor.size).reshape(tensor.dims)
        if tensor.value is not None:
            return np.full(indices.shape, baked_value(tensor))
        if generator.by_offset:
            places = zip(np.unravel_index(indices, tensor.dims), tensor.strides, strict=True)
            indices = np.sum([place * stride for place, stride in places], axis=0)
        if isinstance(self.content, Recipe):
            return _drawn(generator, indices, tensor.dtype)
        return self._listed[indices % self._listed.size]


def baked_value(tensor: Tensor) -> float:
    """A 16-bit scalar is read as a float, and not rounded further."""
    dtype = "float" if tensor.dtype in ("half", "bfloat16") else tensor.dtype
    return float(rounded(np.array([tensor.value], float), dtype)[0])


@lru_cache(maxsize=1024)
def _range_of(lo: float, hi: float, whole: bool, dtype: str) -> tuple[float, float, bool]:
    """A generator's start and width, and whether it gives whole numbers."""
    whole = whole or not DATA_TYPES[dtype].is_float
    lo, hi = rounded(np.array([lo, hi], float), dtype).tolist()
    if whole:
        lo, hi = ceil(lo), floor(hi) + 1
    return lo, _with_24_bits(hi - lo) if hi > lo else 0.0, whole


@lru_cache(maxsize=1024)
def _held(value: float, dtype: str) -> float:
    return float(rounded(np.array([value]), dtype)[0])


def _drawn(generator: Generator, indices: Indices, dtype: str) -> Values:
    has_gaps = generator.kept_below < _SHARE_STEPS or generator.nan_below > 0
    if not (generator.width or generator.random_sign or has_gaps):
        return np.full(indices.shape, _held(generator.start + 0.0, dtype))
    if indices.size <= _DRAWN_AT_ONCE:
        return rounded(_draw(generator, indices), dtype)
    flat, values = indices.ravel(), np.empty(indices.size)
    for first in range(0, indices.size, _DRAWN_AT_ONCE):
        part = slice(first, first + _DRAWN_AT_ONCE)
        values[part] = rounded(_draw(generator, flat[part]), dtype)
    return values.reshape(indices.shape)


def _draw(generator: Generator, indices: Indices) -> Values:
    """SplitMix64 of the index; its bits then give the value, the sign and the gaps."""
    bits = indices.view(np.uint64) * 0x9E3779B97F4A7C15
    bits += generator.key
    bits ^= bits >> 30
    bits *= 0xBF58476D1CE4E5B9
    bits ^= bits >> 27
    bits *= 0x94D049BB133111EB
    values = (bits >> 40).astype(np.float64)
    values *= 2.0**-24
    values *= generator.width
    values += generator.start
    if generator.whole:
        np.floor(values, out=values)
    if generator.random_sign or generator.kept_below < _SHARE_STEPS or generator.nan_below:
        bits ^= bits >> 31  # The hash's last step, which leaves the value's bits as they are.
    if generator.random_sign:
        values = (values.view(np.uint64) ^ (bits >> 32 << 63)).view(np.float64)
    if generator.kept_below < _SHARE_STEPS:
        values = np.where((bits & 0xFFFF) < generator.kept_below, values, 0.0)
    if generator.nan_below:
        values[(bits >> 16 & 0xFFFF) < generator.nan_below] = np.nan
    return values


def _with_24_bits(width: float) -> float:
    """Then its product with 24 random bits is exact, and a fused multiply-add changes nothing."""
    fraction, exponent = frexp(width)
    return ldexp(floor(fraction * 2**24), exponent - 24)


def _step_of(values: Values) -> float:
    first = float(values.flat[0])
    if not every(values == first):
        return float(every(np.isfinite(values) & (values == np.rint(values))))
    if first.is_integer():
        return 1.0
    return abs(first) if frexp(abs(first))[0] == 0.5 else 0.0


def _has_at_most(values: Values, distinct: int) -> bool:
    """Its first few mostly settle it, and spare sorting the rest."""
    return all(np.unique(part).size <= distinct for part in (values[: 4 * distinct], values))

"""The ways to fill a case's inputs. No one of them finds every fault."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import floor, log2, sqrt

from hipclaim.engine.plan import Numerics
from hipclaim.graph.dtypes import DATA_TYPES, DataType
from hipclaim.graph.tensor import Tensor
from hipclaim.suite.metadata import Fill

# Room for the intermediate values of a transform, and for a square, in a 32-bit float.
_LARGE_IN_FLOAT = 2.0**50
# Listed values repeat after this many, so that a large tensor's cost NumPy little. A prime.
PERIOD = 16381
# NumPy makes the whole of an input in which values are planted, which is slow for a larger one.
MOST_PLANTED = 2**20


@dataclass(frozen=True)
class Recipe:
    """Uniform values from `lo` to `hi`."""

    lo: float = -1.0
    hi: float = 1.0
    whole: bool = False  # Integers alone, both ends included.
    random_sign: bool = False
    kept_share: float = 1.0  # The rest are 0.
    nan_share: float = 0.0

    @property
    def range(self) -> tuple[float, float]:
        return self.lo, self.hi


def constant(value: float) -> Recipe:
    return Recipe(value, value)


def power_of_two_below(limit: float) -> float:
    return float(2.0 ** floor(log2(limit)))


def largest_in(numerics: Numerics, *tensors: Tensor) -> float:
    """The largest magnitude that all these tensors hold, as does the plan's type for operands."""
    # As an fp64 number, int64's largest is 2^63, which it does not hold.
    types = _types(numerics, tensors)
    return min(2.0**62 if dtype.name == "int64" else dtype.largest for dtype in types)


def smallest_in(numerics: Numerics, *tensors: Tensor) -> float:
    """The least magnitude that is a normal number in all the types that `largest_in` looks at."""
    return max(dtype.smallest_normal for dtype in _types(numerics, tensors))


def _types(numerics: Numerics, tensors: Sequence[Tensor]) -> list[DataType]:
    operands = DATA_TYPES.get(numerics.rounded_operands or "", DATA_TYPES["float"])
    return [DATA_TYPES["float"], operands, *(tensor.type for tensor in tensors)]


def tiny_in(numerics: Numerics, *tensors: Tensor) -> float:
    """A power of two whose square is normal in fp32, and an eighth of which is in these tensors."""
    if not all(tensor.type.is_float for tensor in tensors):
        return 1.0
    return min(1.0, max(1 / _LARGE_IN_FLOAT, 8 * smallest_in(numerics, *tensors)))


def around(size: float) -> Recipe:
    """Either sign, from an eighth of the size up to it."""
    return Recipe(size / 8, size, random_sign=True)


def may_overflow(out: Tensor, numerics: Numerics) -> bool:
    """Whether a result can pass the output's range while all that leads to it stays in range."""
    keeps_wide = not (numerics.narrow_partial_sums or numerics.transform)
    return out.dtype == "half" and not out.virtual and keeps_wide


def has_ties(out: Tensor, numerics: Numerics) -> bool:
    """Whether whole numbers can sum exactly to a result that the output must round."""
    is_exact = not (numerics.narrow_partial_sums or numerics.transform or numerics.rounded_operands)
    return out.dtype in ("half", "bfloat16") and not out.virtual and is_exact


def exact_integers(terms: int, out: DataType, numerics: Numerics, thinned: bool) -> Recipe:
    """Integers whose sums the output holds exactly, so that one lost term shows."""
    limit = 2.0 ** min(out.precision or out.bits - 1, 24)
    # A sum of random signs stays within four deviations; narrow partial sums get no such luck.
    allowed = limit / 2 if numerics.narrow_partial_sums else (limit / 4) ** 2
    largest = 3 if 25 * terms <= allowed else 1
    kept_share = min(1.0, allowed / terms) if thinned else 1.0
    return Recipe(1, largest, whole=True, random_sign=True, kept_share=kept_share)


def factor_recipes(
    fill: Fill, terms: int, a: Tensor, b: Tensor, out: Tensor, numerics: Numerics
) -> tuple[Recipe, Recipe]:
    """For a sum of `terms` products of `a` and `b`, whose result must fit in `out`."""
    if fill == "integers" and has_ties(out, numerics):
        return _reaching_ties(terms, out.type)
    if fill == "integers":
        return (
            exact_integers(terms, out.type, numerics, thinned=True),
            exact_integers(terms, out.type, numerics, thinned=False),
        )
    room = largest_in(Numerics(), out) / (4 * terms)
    if fill == "extreme" and may_overflow(out, numerics) and a.type.is_float and b.type.is_float:
        # The sums' deviation is then a third of `room`: half to all of the output's range.
        room = 3 * out.type.largest / sqrt(terms)
        large = _operand_scale(a, numerics, sqrt(room) * 2**8)
        other = power_of_two_below(min(room / large, largest_in(numerics, b)))
        return _signed_up_to(large, a), _signed_up_to(other, b)
    if fill == "extreme":
        large = _operand_scale(a, numerics, sqrt(room) * 2**8 if a.type.is_float else sqrt(room))
        other = _operand_scale(b, numerics, room / large)
        return _signed_up_to(large, a), _signed_up_to(other, b)
    first, second = (
        _operand_scale(factor, numerics, min(sqrt(room), 1 if factor.type.is_float else 256))
        for factor in (a, b)
    )
    # Scaling by powers of two changes no rounding, so these two fills also try tiny operands.
    if fill == "constant":
        second, first = _unbalanced((second, b), (first, a), numerics)
        return constant(first), constant(second)
    first, second = _unbalanced((first, a), (second, b), numerics)
    return Recipe(first / 2, first), Recipe(second / 2, second)


def _reaching_ties(terms: int, out: DataType) -> tuple[Recipe, Recipe]:
    """Integers whose sums are exact in fp32. About a sixth pass the last odd one of the output."""
    squares = (0.7 * 2**out.precision) ** 2 / terms
    both = Recipe(1, max(1, floor(sqrt(3) * squares**0.25 - 0.5)), whole=True, random_sign=True)
    return replace(both, kept_share=min(1.0, squares)), both


def _unbalanced(
    small: tuple[float, Tensor], large: tuple[float, Tensor], numerics: Numerics
) -> tuple[float, float]:
    """Two operands' scales, with the first made tiny and their product kept."""
    tensors = small[1], large[1]
    if small[1] == large[1] or any(
        t.virtual or not t.type.has_infinity or t.type.bits < 16 for t in tensors
    ):
        return small[0], large[0]
    # A transform sums an operand's values, and may keep them in its type.
    headroom = 2.0**10 if numerics.transform else 2.0
    down = small[0] / tiny_in(numerics, small[1])
    shift = min(down, largest_in(numerics, large[1]) / large[0]) / headroom
    shift = power_of_two_below(max(1.0, shift))
    return small[0] / shift, large[0] * shift


def _operand_scale(tensor: Tensor, numerics: Numerics, limit: float) -> float:
    largest = largest_in(numerics, tensor)
    if not tensor.type.is_float:
        return max(1.0, min(largest, 255.0, floor(limit)))
    return power_of_two_below(min(limit, sqrt(largest), _LARGE_IN_FLOAT))


def _signed_up_to(scale: float, tensor: Tensor) -> Recipe:
    reaches_lowest = not tensor.type.is_float and scale == tensor.type.largest
    return Recipe(tensor.type.lowest if reaches_lowest else -scale, scale)

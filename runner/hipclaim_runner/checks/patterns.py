"""What the wrong elements of an output have in common, which often names the fault."""

from collections.abc import Iterator

import numpy as np

from hipclaim.arrays import Values, numpy_type, rounded
from hipclaim.dtypes import DATA_TYPES
from hipclaim.tensor import Tensor
from hipclaim_runner.checks.compare import Comparison, shares_of_bound

# Fewer wrong elements than this have too much in common by chance.
_ENOUGH = 3
_FEW_ROUNDINGS = 2.0**-6  # Four of bf16's.


def patterns(comparison: Comparison, poison: int, origin_of_nans: str) -> list[str]:
    return [*_of_values(comparison, poison, origin_of_nans), *_of_places(comparison)]


def is_systematic(comparison: Comparison) -> bool:
    """Whether the wrong elements share a place, a factor or a type, as no declared error does."""
    is_enough = np.count_nonzero(comparison.wrong) >= _ENOUGH
    is_alike = is_enough and (_narrower_type(comparison) or _common_factor(comparison))
    return any(_of_places(comparison)) or bool(is_alike)


def holds_poison(got: Values, tensor: Tensor, poison: int) -> bool:
    dtype = numpy_type(tensor.dtype)
    with np.errstate(invalid="ignore"):
        return bool(
            (got == np.full(dtype.itemsize, poison, np.uint8).view(dtype).astype(float)).all()
        )


def _of_values(comparison: Comparison, poison: int, origin_of_nans: str) -> Iterator[str]:
    got = comparison.got[comparison.wrong]
    if np.isnan(got).all():
        yield "NaN" + origin_of_nans
    elif holds_poison(got, comparison.expected.tensor, poison):
        yield "unwritten: they still hold the poison"
    elif np.isinf(got).all():
        yield "infinite"
    elif not got.any():
        yield "zero"
    elif got.size >= _ENOUGH and (name := _narrower_type(comparison)):
        yield f"right results that were narrowed to {name}"
    elif got.size >= _ENOUGH and (factor := _common_factor(comparison)):
        yield f"all scaled alike, by {factor:.4g}"
    elif got.size >= _ENOUGH and _is_like_rounding(comparison):
        yield "errors of the size of rounding to a 16-bit type"


@np.errstate(all="ignore")
def _narrower_type(comparison: Comparison) -> str | None:
    """One that the results went through. Of an exact op, it may have been the operands that did."""
    expected, wrong = comparison.expected, comparison.wrong
    got, wanted, bound = comparison.got[wrong], expected.wanted[wrong], expected.bound[wrong]
    for dtype in (DATA_TYPES["bfloat16"], DATA_TYPES["half"]):
        is_narrower = dtype.precision < expected.tensor.type.precision and bound.any()
        is_near = np.abs(got - wanted) <= 2 * dtype.roundoff * np.abs(wanted) + bound
        if is_narrower and is_near.all() and (rounded(got, dtype.name) == got).all():
            return dtype.label
    return None


@np.errstate(all="ignore")
def _is_like_rounding(comparison: Comparison) -> bool:
    """A sum that cancels keeps the errors of a usual one, so those are measured against that."""
    sizes, wrong = np.abs(comparison.expected.wanted), comparison.wrong
    errors = np.abs(comparison.got - comparison.expected.wanted)[wrong]
    is_small = (errors <= _FEW_ROUNDINGS * np.maximum(sizes[wrong], np.nanmedian(sizes))).all()
    return bool(is_small and np.median(errors / sizes[wrong]) <= _FEW_ROUNDINGS)


def _common_factor(comparison: Comparison) -> float | None:
    """A factor that would make every element right, the ones that are right already included."""
    expected, got = comparison.expected, comparison.got
    with np.errstate(all="ignore"):
        factor = float(got @ expected.wanted / (expected.wanted @ expected.wanted))
        bound = 2 * abs(factor) * expected.bound + 2 * expected.tensor.type.roundoff * np.abs(got)
        shares = shares_of_bound(got, factor * expected.wanted, bound, expected.tensor.type)
        # With a factor so near 1, it is the doubled bound that has made them right.
        is_far = (abs(factor - 1) * np.abs(expected.wanted) > expected.bound / 2).any()
        is_far &= abs(factor - 1) > expected.tensor.type.roundoff
    return factor if np.isfinite(factor) and is_far and shares.max() <= 1 else None


def _of_places(comparison: Comparison) -> Iterator[str]:
    tensor = comparison.expected.tensor
    positions = np.flatnonzero(comparison.wrong)
    if positions.size == tensor.size or not comparison.expected.is_whole:
        return
    places = comparison.coordinates(positions)
    in_memory = np.sort(sum(p * stride for p, stride in zip(places, tensor.strides, strict=True)))
    found = []
    for axis, (size, along) in enumerate(zip(tensor.dims, places, strict=True)):
        first, last, name = int(along.min()), int(along.max()), _axis_name(axis, len(tensor.dims))
        if size == 1 or (positions.size < _ENOUGH and positions.size < tensor.size // size):
            continue
        if first == size - 1:
            found.append(f"only the last {name}")
        elif last == 0:
            found.append(f"only the first {name}")
        elif positions.size == tensor.size // size * (last - first + 1):
            found.append(f"every element from {name} {first} to {last}")
    if not found and tensor.packed and in_memory[0] == tensor.size - positions.size:
        found.append(f"the last {positions.size} in memory")
    yield from found


def _axis_name(axis: int, rank: int) -> str:
    names = ["image", "channel", *["slice", "row", "column"][5 - rank :]] if 3 <= rank <= 5 else []
    return f"{names[axis]} (dim {axis})" if names else f"index of dim {axis}"

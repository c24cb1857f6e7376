"""The neighbours of a problem that take other paths through a kernel and its launcher."""

from collections.abc import Iterator
from itertools import product
from math import prod

from hipclaim.authoring.form import Arguments, Form, dims
from hipclaim.util.errors import HipclaimError

# A setting's name, and an axis of its dims.
_Place = tuple[str, int]

# Past a grid's second and third dims and a 16-bit count; then the same for an even size, and
# for one that is a multiple of a tile.
_LONG = (65_537, 65_538, 65_664)
_MOST_ELEMENTS = 2**21
_STORAGES = (
    *product(("channels_first", "transposed", "channels_last", "bshd"), ("packed", "padded")),
    *(("channels_first", strides) for strides in ("spread", "unaligned")),
)


def variants(form: Form, given: Arguments) -> Iterator[tuple[Arguments, tuple[str, str] | None]]:
    """Each with a layout and strides, or with None for those that were asked for."""
    resizer = _Resizer(form, given)
    for place in resizer.places:
        for variant in (resizer.with_size(given, place, 1), resizer.long_at(place)):
            if variant:
                yield variant, None
    # Launchers often have a path of their own for a batch of one.
    single = resizer.with_size(given, resizer.places[0], 1) if resizer.places else None
    yield from product(filter(None, (given, single)), _STORAGES)
    # Offsets that overflow an `int`, and an `unsigned`, along the first dim that is long enough.
    for strides, least in (("far31", 3), ("far32", 4)):
        for axis in [axis for name, axis in resizer.places if given[name][axis] >= least][:1]:
            yield given, ("channels_first", f"{strides}dim{axis}")


class _Resizer:
    def __init__(self, form: Form, given: Arguments) -> None:
        self._form, self._given = form, given
        shaped = (name for name in given if form.settings[name].read is dims)
        self.places = [(name, axis) for name in shaped for axis in range(len(given[name]))]

    def with_size(self, arguments: Arguments, place: _Place, size: int) -> Arguments | None:
        return next(filter(self._elements, self._resized(arguments, place, size)), None)

    def long_at(self, place: _Place) -> Arguments | None:
        """The other sizes become as small as the op lets them."""
        small, fixed = self._given, self._tied_to(place)
        for other in (each for each in self.places if each not in fixed):
            sizes = (size for size in (2, 3, 5) if size < small[other[0]][other[1]])
            tries = (self.with_size(small, other, size) for size in sizes)
            small = next(filter(None, tries), small)
        longs = (each for size in _LONG for each in self._resized(small, place, size))
        return next((each for each in longs if 0 < self._elements(each) <= _MOST_ELEMENTS), None)

    def _tied_to(self, place: _Place) -> list[_Place]:
        """Itself, and the place of the same size in each other input, nearest from the end."""
        given, (own, at) = self._given, place
        nearest: dict[str, _Place] = {}
        from_end = {(name, axis): len(given[name]) - axis for name, axis in self.places}
        for name, axis in sorted(self.places, key=lambda p: abs(from_end[p] - from_end[place])):
            if given[name][axis] == given[own][at]:
                nearest.setdefault(name, (name, axis))
        return list(nearest.values())

    def _resized(self, arguments: Arguments, place: _Place, size: int) -> Iterator[Arguments]:
        """Along with the sizes that may have to agree with it, and then alone."""
        for places in (self._tied_to(place), [place]):
            yield arguments | {
                name: (*arguments[name][:axis], size, *arguments[name][axis + 1 :])
                for name, axis in places
            }

    def _elements(self, arguments: Arguments) -> int:
        """Those of all its tensors, or 0 if the op takes no such sizes."""
        try:
            problem = self._form.build(**arguments)
            problem.stored()
        except HipclaimError:
            return 0
        return sum(prod(operand.dims) for operand in problem.operands.values())

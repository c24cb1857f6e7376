"""The fills of an op whose bounds are derived. See docs/internals/ops/formula-fills.md.

One fill tries several ranges at once, each in a band of its own: a row, or a batch of rows.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.ops.user.domains import Range
from hipclaim.suite.metadata import Fill
from hipclaim_reference.fills import Recipe, tiny_in
from hipclaim_reference.ops import user_inputs
from hipclaim_reference.ops.bands import (
    Band,
    Planted,
    banded,
    far_band,
    in_turn,
    rows_of,
    with_special,
)
from hipclaim_reference.ops.base import Inputs
from hipclaim_reference.ops.user_trial import Trial

# Each is tried in turn, until the results fit their types. 512 overflows an exponential in fp32,
# and a square in fp16.
_LARGE = (512, 64, 16, 4)
_SAME_SIGN = (4, 1, 2**-2, 2**-5, 2**-10)
_CONSTANT = (2, 2**-1, 2**-3, 2**-5, 2**-10)
_OFFSETS = (1024, 64, 4)
_NEGATIVE = 64
_LESS_NEGATIVE = (1, 1 / 4, 1 / 8)  # At those, an exponential is about as small as an epsilon.
# Among small whole numbers, one of these wins a maximum and stands out in a long sum.
_CORNERS, _LONG_SUM = (256, 32, 8, 4), 2**13
_MOST_CORNERED = 2**23
_FEWEST_ROWS = 4  # An ordinary one, and those that special values fill.
_WHOLE = (2**32, 2**15, 2**7)
# Where activations bend, saturate and switch formulas.
_MODERATE = 24
# Near the roots of the usual epsilons, and below those of the rest.
_TINY = (2.0**-12, 2.0**-24, 0.0, 2.0**-9, 2.0**-18)
# A right mean of a row is off by about its length in round-offs, which limits mean over spread.
_OFFSET_BY_LENGTH = 2**21
_FARTHEST = 2**11
# Where a formula that gives NaN may have a value.
_LIKELY_DOMAINS: tuple[Range, ...] = ((2.0**-24, inf), (2.0**-24, 1 - 2.0**-7), (1, inf))


class Choice(NamedTuple):
    """By port. Bands and planted values apply where the node is alone in its graph."""

    recipes: Mapping[str, Recipe]
    bands: Mapping[str, Sequence[Band]]
    planted: Mapping[str, Planted] = {}


@lru_cache(maxsize=16)
def fills_of(node: Node, numerics: Numerics) -> "Fills":
    return Fills(node, numerics)


class Fills:
    def __init__(self, node: Node, numerics: Numerics) -> None:
        self.node, self.numerics = node, numerics
        self._chosen: dict[Fill, Choice] = {}

    def recipes(self, fill: Fill) -> Mapping[str, Recipe]:
        return self._choice(fill).recipes

    def listed(self, fill: Fill, inputs: Inputs) -> dict[str, Values]:
        """The values of the inputs that have bands or planted values."""
        (_, bands, planted), found = self._choice(fill), {}
        for port, tensor in self.node.inputs.items():
            if not (inputs.is_alone and tensor.nested):
                continue
            if port in bands:
                found[port] = banded(tensor, self._limits[port], bands[port], inputs.random(tensor))
            if port in planted and tensor.size <= _MOST_CORNERED:
                values = found[port] if port in bands else inputs.values(port)
                assert values is not None
                found[port] = planted[port].into(values, tensor, self._limits[port])
            special = user_inputs.op_of(self.node).special.get(port)
            if special and fill == "edges" and port in found and tensor.type.has_infinity:
                length = tensor.dims[-1]
                # A large tensor gets only its first rows, which are to be cycled.
                rows = min(tensor.size // length, max(_FEWEST_ROWS, _MOST_CORNERED // length))
                values = np.resize(found[port], (rows, length))
                if values.size == tensor.size:
                    values = values.reshape(tensor.dims)
                found[port] = with_special(values, special, inputs.random(tensor))
        return found

    def _choice(self, fill: Fill) -> Choice:
        if fill not in self._chosen:
            self._chosen[fill] = self._chosen_anew(fill)
        return self._chosen[fill]

    def _chosen_anew(self, fill: Fill) -> Choice:
        if fill == "own":
            return Choice(self._own(self._limits), {})
        if fill == "integers":
            return self._integers()
        if fill == "constant":
            return self._fitting(self._scaled(size, size) for size in self._allowed(_CONSTANT))
        if fill == "same-sign":
            plain = self._fitting(self._scaled(s / 2, s) for s in self._allowed(_SAME_SIGN))
            if not self._data or not plain.recipes:
                return plain
            return self._fitting(
                [*(self._offset(plain, m) for m in self._allowed(_OFFSETS)), plain]
            )
        if fill == "extreme":
            whole = self._fitting([*map(self._whole, _WHOLE), Choice({}, {})])
            takers = dict.fromkeys([(*self._data, *self._by_row), tuple(self._data)])
            large = (
                self._large(whole, s, ports) for s in self._allowed(_LARGE) for ports in takers
            )
            return self._fitting([*large, whole], cancels=True)
        return self._fitting(
            [*map(self._tiny, (_TINY, [*filter(None, _TINY)], _TINY[:1])), Choice({}, {})]
        )

    def _integers(self) -> Choice:
        limits = {port: self._limits[port] for port in self._varied}
        found = user_inputs.integer_recipes(self.node, limits, self._terms, self.numerics)
        kept = self._terms * min((recipe.kept_share for recipe in found.values()), default=1)
        sizes = self._allowed(_CORNERS if kept > _LONG_SUM else _CORNERS[1:])
        ports = [port for port in self._data or self._varied[:1] if port in found]
        choices = [
            Choice(found, {}, in_turn(ports, Planted(3 * size / 4, size, -size / 2, zeros_from)))
            for size in sizes
            for zeros_from in (1, None)
            if size in _CORNERS
        ]
        return self._fitting([*choices, Choice(found, {})], cancels=True)

    def _scaled(self, lo: float, hi: float) -> Choice:
        ports, limits = self.node.ports, self._limits
        return Choice(
            {p: user_inputs.within(ports[p], limits[p], lo, hi) for p in self._varied}, {}
        )

    def _offset(self, plain: Choice, mean: float) -> Choice:
        """A narrow range far from 0, in which a variance from the mean square cancels."""
        port = self._data[0]
        tensor, usual = self.node.ports[port], plain.recipes[port]
        terms = tensor.dims[-1]
        if self._has_one_row and rows_of(tensor) > 1:
            terms = tensor.size // tensor.dims[1]
        ratio = min(_FARTHEST, _OFFSET_BY_LENGTH / terms)
        far, nearer = (far_band(tensor, mean, share / ratio, terms) for share in (1, 8))
        # Beside positive inputs, its products are all very negative, as a row of scores may be.
        negative = Band(-min(mean, _NEGATIVE), -min(mean, _NEGATIVE) / 2, scales=_LESS_NEGATIVE)
        bands = [negative, Band(*usual.range)]
        if self.numerics.one_pass_variance:
            return Choice(plain.recipes, {port: bands})
        if self._has_one_row:  # One range must then do for all of these.
            is_signed = self._limits[port][0] <= -mean
            return Choice(plain.recipes, {port: [Band(-far.hi, -far.lo) if is_signed else far]})
        return Choice(plain.recipes, {port: [far, *bands, nearer]})

    def _large(self, whole: Choice, size: float, ports: Sequence[str]) -> Choice:
        """The inputs take turns, since a product of two large ones is mostly past judging."""
        moderate = min(size, _MODERATE)
        large = [
            Band(1 / 4, size, random_sign=True, by_exponent=True),
            Band(-size, -size / 2),  # For a maximum that starts at 0, or a tail that counts as 0.
            Band(-size, size),
            Band(-moderate, moderate),
        ]
        recipes, bands = dict(whole.recipes), dict(whole.bands)
        for turn, port in enumerate(ports):
            tensor, turns = self.node.ports[port], len(ports)
            turns = turns if rows_of(tensor) >= turns else 1
            usual = Band(*self._choice("own").recipes[port].range)
            bands[port] = [b if at == turn % turns else usual for b in large for at in range(turns)]
            if turn == 0:
                recipes[port] = user_inputs.within(tensor, self._limits[port], -size, size)
        return Choice(recipes, bands)

    def _whole(self, size: int) -> Choice:
        """Integers with all their bits, which may be packed values. A list of counts is not so."""
        tensors = {port: self.node.ports[port] for port in self._varied}
        ranges = {
            port: (max(self._limits[port][0], -size), min(self._limits[port][1], size - 1))
            for port, t in tensors.items()
            if not t.type.is_float and (t.type.bits <= 16 or len(t.dims) > 1 or len(tensors) == 1)
        }
        # A recipe draws only 24 bits.
        wide = {port: [Band(lo, hi)] for port, (lo, hi) in ranges.items() if hi - lo >= 2**24}
        return Choice({port: Recipe(*ends) for port, ends in ranges.items()}, wide)

    def _tiny(self, sizes: Sequence[float]) -> Choice:
        """These show a constant that guards a root, a quotient or a logarithm."""
        recipes, bands, tensors = {}, {}, self.node.ports
        with_rows = (p for p in self._by_row if min(rows_of(tensors[p]), tensors[p].dims[-1]) > 1)
        for port in (*self._data, *with_rows):
            least = tiny_in(self.numerics, self.node.ports[port])
            first, (lowest, highest) = max(sizes[0], least), self._limits[port]
            if lowest <= first / 8 and first <= highest:
                recipes[port] = Recipe(first / 8, first, random_sign=lowest <= -first)
                held = (size and max(size, least) for size in sizes)
                bands[port] = [Band(size / 8, size, random_sign=bool(size)) for size in held]
        # Where rows have no results of their own, the corners among the integers are too few.
        ports = [port for port in self._data if port in bands and self._has_one_row]
        most = 2 * max((b.hi for p in ports for b in bands[p][: rows_of(tensors[p])]), default=0)
        planted = in_turn(ports, Planted(most, -3 * most / 4))
        return Choice(recipes, bands, planted)

    def _fitting(self, choices: Iterable[Choice], cancels: bool = False) -> Choice:
        """The first whose results fit, or do so as well as the last one's."""
        *others, last = choices
        if not self._trial.is_possible:
            # A result past its type's range is then an infinity, which tells less but is right.
            overflows_plainly = all(t.type.has_infinity for t in self.node.outputs.values())
            return others[0] if others and overflows_plainly else last
        unavoidable = None
        for choice in others:
            if not (misfits := self._trial.misfits(self._drawn(choice), cancels)):
                return choice
            # Some results may be infinite on purpose, as a mask's are: those are so at any scale.
            if unavoidable is None:
                unavoidable = self._trial.misfits(self._drawn(last), cancels)
            if misfits <= unavoidable and misfits < inf:
                return choice
        return last if unavoidable != inf else Choice({}, {})

    def _allowed(self, sizes: Sequence[float]) -> Sequence[float]:
        """A trial does not see the sums inside a formula, which a plan may keep in fp16."""
        halves = [t for t in self.node.ports.values() if t.dtype == "half"]
        if not (halves and self.numerics.narrow_partial_sums):
            return sizes
        most = sqrt(halves[0].type.largest / 4 / max(self._terms, *(t.dims[-1] for t in halves)))
        return [size for size in sizes if size <= most] or [min(sizes[-1], most)]

    def _drawn(self, choice: Choice) -> dict[str, Values]:
        node, random = self._trial.node, np.random.default_rng(0)
        recipes = {**self._own(self._limits, node), **choice.recipes}
        inputs = {port: user_inputs.drawn(node, port, r, random) for port, r in recipes.items()}
        for port, bands in choice.bands.items():
            tensor = node.ports[port]
            inputs[port] = np.resize(banded(tensor, self._limits[port], bands, random), tensor.dims)
        for port, planted in choice.planted.items():
            inputs[port] = planted.into(inputs[port], node.ports[port], self._limits[port])
        return inputs

    def _own(self, limits: Mapping[str, Range], node: Node | None = None) -> dict[str, Recipe]:
        """A smaller node's indices have a smaller range."""
        node = node or self.node
        fixed = (port for port in limits if not node.ports[port].type.is_float)
        limits = {**limits, **{p: user_inputs.limits_of(node, p, self.numerics) for p in fixed}}
        return {port: user_inputs.own_recipe(node, port, ends) for port, ends in limits.items()}

    @cached_property
    def _limits(self) -> dict[str, Range]:
        """An input with no domain is kept where the formula has a value, if a likely range does."""
        node, trial = self.node, self._trial
        given = {port: user_inputs.limits_of(node, port, self.numerics) for port in node.inputs}
        domains = user_inputs.op_of(node).definition.domains
        free = [p for p in self._varied if p not in domains and node.ports[p].type.is_float]

        def has_values(limits: Mapping[str, Range]) -> bool:
            random, own = np.random.default_rng(0), self._own(limits, trial.node)
            drawn = {
                port: user_inputs.drawn(trial.node, port, r, random) for port, r in own.items()
            }
            # A small tensor may by chance have no element near an end.
            for port in free:
                lo, hi = own[port].range
                drawn[port].flat[[-1, 0]] = hi - (hi - lo) / 128, lo + (hi - lo) / 128
            return not trial.undefined(drawn)

        if not free or not trial.is_possible or has_values(given):
            return given
        for lo, hi in _LIKELY_DOMAINS:
            found = given | {
                p: (max(lo, node.ports[p].type.smallest_normal), min(hi, given[p][1])) for p in free
            }
            if has_values(found):
                for port in free if len(free) > 1 else ():
                    wider = found | {port: given[port]}
                    found = wider if has_values(wider) else found
                return found
        return given

    @cached_property
    def _trial(self) -> Trial:
        return Trial.of(self.node)

    @cached_property
    def _has_one_row(self) -> bool:
        """Or as good as one, since the formula mixes the first main input's rows."""
        port, trial = self._data[0], self._trial
        if rows_of(self.node.ports[port]) == 1:
            return True
        return trial.is_possible and trial.mixes_rows(self._drawn(Choice({}, {})), port)

    @cached_property
    def _varied(self) -> list[str]:
        return [port for port in self.node.inputs if user_inputs.may_vary(self.node, port)]

    @cached_property
    def _data(self) -> list[str]:
        """The main floating inputs, and not the weights or biases that are spread over them."""
        tensors = {p: t for p in self._varied if (t := self.node.ports[p]).type.is_float}
        rank = max((len(tensor.dims) for tensor in tensors.values()), default=0)
        sizes = {port: t.size for port, t in tensors.items() if len(t.dims) == rank}
        largest = [port for port, size in sizes.items() if size >= next(iter(sizes.values()))]
        # The tokens, beside a larger cache or the weights of many experts.
        first = [p for p, t in tensors.items() if p not in self.node.outputs and len(t.dims) > 1][
            :1
        ]
        return [port for port in tensors if port in largest + first]

    @cached_property
    def _by_row(self) -> list[str]:
        """Smaller floating inputs with values for each row, such as a log-sum-exp or a step."""
        ports = self.node.ports
        others = (p for p in self._varied if ports[p].type.is_float and p not in self._data)
        lengths = {rows_of(ports[port]) for port in (*self._data, *self.node.outputs)} - {1}
        return [p for p in others if next((n for n in ports[p].dims if n > 1), 1) in lengths]

    @cached_property
    def _terms(self) -> int:
        """A guess at how many the first output sums."""
        first, out = (next(iter(ports.values())) for ports in (self.node.inputs, self.node.outputs))
        return max(first.size // out.size, 1 if first.dims == out.dims else first.dims[-1])

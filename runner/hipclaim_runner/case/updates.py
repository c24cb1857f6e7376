"""Explaining a plan that updates its inputs in place, and gets that wrong."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hipclaim.claims.findings import Pattern, PatternKind
from hipclaim.graph.arrays import Values, rounded
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.user.calls import OpError
from hipclaim_reference.evaluate import missing_reference
from hipclaim_reference.sample import UNAFFORDABLE, cost
from hipclaim_runner.case.compare import Comparison, Expected
from hipclaim_runner.case.judges import Expectations, Unverifiable, whole_on_cpu
from hipclaim_runner.case.kernels.generator import InputSource
from hipclaim_runner.case.outputs import OutputReading

Flags = NDArray[np.bool_]

# Of the wrong elements, the share that a cause must account for. Some match by chance, or miss.
_MOST = 0.9
# A result made from a result has the errors of both.
_WIDER = 4
# Which elements of an updated input had been overwritten when they were read: all, by a right first
# pass; those that ended right; all; or each element's neighbours, as on a chessboard.
_Guess = Literal["twice", "right", "all", "even", "odd"]
_GUESSES: tuple[_Guess, ...] = ("right", "all", "even", "odd")


class Updates:
    """What one run did to the inputs that it was to update."""

    def __init__(self, expectations: Expectations, wrong: Sequence[OutputReading]) -> None:
        self._expectations, self._graph = expectations, expectations.case.graph
        self._wrong = {reading.tensor.uid: reading.mismatches[0] for reading in wrong}
        self._results: dict[_Guess, dict[int, Expected]] = {}
        self._right: dict[int, Expected] = {}

    def patterns(self, tensor: Tensor) -> list[Pattern]:
        if not self._graph.updated:
            return []
        mismatch = self._wrong[tensor.uid]
        found = list(self._of_first_values(mismatch)) if tensor in self._graph.updated else []
        is_whole = all(each.expected.is_whole for each in self._wrong.values())
        has_reference = missing_reference(self._graph) is None
        if is_whole and has_reference and cost(self._graph) <= UNAFFORDABLE:
            try:
                found += self._of_later_values(mismatch, explained=bool(found))
            except (OpError, Unverifiable):  # The op need not take its own results.
                return found
        return found

    def _of_first_values(self, mismatch: Comparison) -> Iterator[Pattern]:
        expected, wrong = mismatch.expected, mismatch.wrong
        first = self._expectations.sources[expected.tensor.uid].values(np.array(expected.indices))
        is_kept = _same(expected.wanted, first)
        counts = {
            PatternKind.NOT_KEPT: np.count_nonzero(wrong & is_kept),
            PatternKind.NOT_UPDATED: np.count_nonzero(wrong & _same(mismatch.got, first)),
        }
        if expected.is_whole and is_kept.all():
            yield Pattern(PatternKind.NO_UPDATE_WANTED)
        elif sum(counts.values()) >= _MOST * np.count_nonzero(wrong):
            for kind in filter(counts.get, counts):
                # Of a large tensor, only a part is here to be counted.
                yield Pattern(kind, count=int(counts[kind]) if expected.is_whole else None)

    def _of_later_values(self, mismatch: Comparison, explained: bool) -> list[Pattern]:
        """Whether the op gives the wrong elements, if it is run on what the plan had written."""
        tensor, enough = mismatch.expected.tensor, _MOST * np.count_nonzero(mismatch.wrong)
        is_updated = tensor in self._graph.updated
        self._right = self._right or self._results_from({})
        if is_updated and not explained and self._matches(mismatch, "twice").sum() >= enough:
            return [Pattern(PatternKind.UPDATED_TWICE)]
        found = np.zeros_like(mismatch.wrong)
        for guess in _GUESSES:
            # An element was made from its own first value, whatever else had been overwritten.
            is_apt = ~self._overwritten(tensor, guess) if is_updated else mismatch.wrong
            if is_apt.any():
                found |= is_apt & self._matches(mismatch, guess)
            if found.sum() >= enough:
                return [Pattern(PatternKind.FROM_UPDATED)]
        return []

    def _matches(self, mismatch: Comparison, guess: _Guess) -> Flags:
        """The wrong elements that the guess gives."""
        if guess not in self._results:
            values = {tensor.uid: self._as_read(tensor, guess) for tensor in self._graph.updated}
            self._results[guess] = self._results_from(values)
        right, guessed = mismatch.expected, self._results[guess][mismatch.expected.tensor.uid]
        with np.errstate(invalid="ignore"):
            bound = _WIDER * (guessed.bound + right.bound)
            is_near = (np.abs(mismatch.got - guessed.wanted) <= bound) & np.isfinite(bound)
            # A guess that changes nothing explains nothing.
            is_other = np.abs(guessed.wanted - right.wanted) > right.bound
        return np.asarray(mismatch.wrong & is_near & is_other)

    def _as_read(self, tensor: Tensor, guess: _Guess) -> Values:
        first, right = self._expectations.sources[tensor.uid].values(), self._right[tensor.uid]
        later = rounded(right.wanted, tensor.dtype)
        if guess != "twice" and tensor.uid in self._wrong:
            later = self._wrong[tensor.uid].got
        is_later = self._overwritten(tensor, guess) & np.isfinite(right.bound)
        return np.where(is_later, later, first.ravel())

    def _overwritten(self, tensor: Tensor, guess: _Guess) -> Flags:
        if guess in ("even", "odd"):
            places = np.unravel_index(np.arange(tensor.size), tensor.dims)
            return np.asarray(sum(places) % 2 == (guess == "odd"))
        if guess == "right" and tensor.uid in self._wrong:
            return ~self._wrong[tensor.uid].wrong
        return np.ones(tensor.size, bool)

    def _results_from(self, values: Mapping[int, Values]) -> dict[int, Expected]:
        sources, tensors = dict(self._expectations.sources), self._graph.tensors
        for uid, listed in values.items():
            sources[uid] = InputSource(tensors[uid], listed, listed_whole=True, is_derived=True)
        found = whole_on_cpu(self._graph, sources, self._expectations.numerics)
        return {expected.tensor.uid: expected for expected in found}


def _same(a: Values, b: Values) -> Flags:
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))

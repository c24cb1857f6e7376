"""Explaining a plan that updates its inputs in place, and gets that wrong."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hipclaim.claims.findings import Pattern, PatternKind
from hipclaim.graph.arrays import Values, rounded
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.user.calls import OpError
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
# Which elements of an updated input held their results when they were read: all, as a first pass
# would leave them; all, as the plan left them; those that are right; or each element's neighbours.
_GUESSES = ("twice", "all", "right", "even", "odd")


class Updates:
    """What one run did to the inputs that it was to update."""

    def __init__(self, expectations: Expectations, wrong: Sequence[OutputReading]) -> None:
        self._expectations, self._graph = expectations, expectations.case.graph
        self._wrong = {reading.tensor.uid: reading.mismatches[0] for reading in wrong}
        self._guesses: dict[str, dict[int, Expected]] = {}
        self._right: dict[int, Expected] = {}

    def patterns(self, tensor: Tensor) -> list[Pattern]:
        if not self._graph.updated:
            return []
        mismatch = self._wrong[tensor.uid]
        found = list(self._of_first_values(mismatch)) if tensor in self._graph.updated else []
        is_whole = all(each.expected.is_whole for each in self._wrong.values())
        if is_whole and self._expectations.selection.cpu and cost(self._graph) <= UNAFFORDABLE:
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
            yield from (Pattern(kind, count=int(n)) for kind, n in counts.items() if n)

    def _of_later_values(self, mismatch: Comparison, explained: bool) -> list[Pattern]:
        """Whether the op gives the wrong elements, if it is run on what the plan had written."""
        tensor = mismatch.expected.tensor
        self._right = self._right or self._results_from({})
        matches = {name: self._matches(mismatch, name) for name in _GUESSES}
        enough = _MOST * np.count_nonzero(mismatch.wrong)
        is_twice = np.count_nonzero(matches.pop("twice")) >= enough
        if is_twice and tensor in self._graph.updated and not explained:
            return [Pattern(PatternKind.UPDATED_TWICE)]
        is_stale = np.count_nonzero(np.any(list(matches.values()), axis=0)) >= enough
        is_twice_too = is_twice and tensor not in self._graph.updated
        return [Pattern(PatternKind.FROM_UPDATED)] if is_stale or is_twice_too else []

    def _matches(self, mismatch: Comparison, name: str) -> Flags:
        if name not in self._guesses:
            values = {t.uid: self._guessed(t, name) for t in self._graph.updated}
            self._guesses[name] = self._results_from(values)
        guess = self._guesses[name][mismatch.expected.tensor.uid]
        with np.errstate(invalid="ignore"):
            bound = _WIDER * (guess.bound + mismatch.expected.bound)
            is_near = np.abs(mismatch.got - guess.wanted) <= bound
            # A guess that changes nothing explains nothing.
            is_other = np.abs(guess.wanted - mismatch.expected.wanted) > mismatch.expected.bound
        return np.asarray(is_near & is_other & np.isfinite(bound))[mismatch.wrong]

    def _guessed(self, tensor: Tensor, name: str) -> Values:
        """What the plan may have read in place of the tensor's first values."""
        first, right = self._expectations.sources[tensor.uid].values(), self._right[tensor.uid]
        mismatch, first = self._wrong.get(tensor.uid), first.ravel()
        has_value = np.isfinite(right.bound)
        once = np.where(has_value, rounded(right.wanted, tensor.dtype), first)
        last = np.where(has_value, mismatch.got, first) if mismatch else once
        if name in ("twice", "all"):
            return once if name == "twice" else last
        if name == "right":
            return np.where(mismatch.wrong, first, last) if mismatch else last
        is_odd = np.sum(np.unravel_index(np.arange(tensor.size), tensor.dims), axis=0) % 2 == 1
        return np.where(is_odd == (name == "odd"), last, first)

    def _results_from(self, values: Mapping[int, Values]) -> dict[int, Expected]:
        sources, tensors = dict(self._expectations.sources), self._graph.tensors
        for uid, listed in values.items():
            sources[uid] = InputSource(tensors[uid], listed, listed_whole=True, is_derived=True)
        found = whole_on_cpu(self._graph, sources, self._expectations.numerics)
        return {expected.tensor.uid: expected for expected in found}


def _same(a: Values, b: Values) -> Flags:
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))

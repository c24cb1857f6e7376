"""Trying a check's sizes from the smallest up, and reducing the first that fails."""

import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from hipclaim.claims.findings import Phase
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import FAILED_IN_USE, Outcome
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim_scripts.check.options import Options
from hipclaim_scripts.check.problem import Problems, Unsuitable, spelt
from hipclaim_scripts.check.runner import Runner
from hipclaim_scripts.check.sizes import Sizes, awkward, covering
from hipclaim_scripts.check.verdict import Checked, CheckFailed, explanation, headline

_FAULTS = FAILED_IN_USE | {Outcome.QUERY_ERROR}
# Ranges are tried far below what a device could hold, to keep a search short.
_MOST_COST = 2**20
_NEVER_PAST = 2**24


class _Try(NamedTuple):
    sizes: Sizes
    result: Result | Unsuitable

    @property
    def outcome(self) -> Outcome | None:
        return self.result.outcome if isinstance(self.result, Result) else None


def search(problems: Problems, runner: Runner, options: Options, started: float) -> Checked:
    """Raises `CheckFailed`, or `Unsuitable` if the formula refuses most sizes."""
    return _Search(problems, runner, options).run(started)


class _Search:
    def __init__(self, problems: Problems, runner: Runner, options: Options) -> None:
        self._problems, self._runner, self._options = problems, runner, options
        self._choices, self._dims = problems.space.choices, problems.space.dims
        random = Random(options.seed or 0)
        self._values = {name: awkward(each, random) for name, each in self._choices.items()}
        found = covering(self._values, problems.cost, _MOST_COST, random)
        self._planned = sorted({_key(sizes): sizes for sizes in found}.values(), key=problems.cost)
        self._tries: dict[object, _Try] = {}
        self._deadline: float | None = None  # The budget starts once a worker has.

    def run(self, started: float) -> Checked:
        notes = []
        for done, sizes in enumerate(self._planned):
            is_huge = done and self._problems.cost(sizes) > _NEVER_PAST and self._has_ranges
            if is_huge or self._is_late:
                why = "give so large a size by itself" if is_huge else "pass a longer budget="
                left = f"{len(self._planned) - done} of {len(self._planned)} sizes"
                notes.append(f"{left} were not tried, from {self._spelt(sizes)} up: {why}")
                break
            if (tried := self._try(sizes)).outcome in _FAULTS:
                raise self._failure(self._smallest(tried))
        passes = [each for each in self._tries.values() if each.outcome is Outcome.VERIFIED]
        others = [each for each in self._tries.values() if each.outcome is not Outcome.VERIFIED]
        if len(others) >= len(passes):
            raise self._failure(others[0], len(others))
        notes += self._try_in_pairs([each.sizes for each in passes])
        results = tuple(each.result for each in passes if isinstance(each.result, Result))
        identity = self._runner.confirmed(results)
        notes += (warning for result in results for warning in result.warnings)
        notes += self._on_unverified(others)
        notes += (f"the {identity.kind} device is weakened: {why}" for why in identity.weakened)
        return Checked(
            identity.device,
            identity.arch,
            tuple(self._dims(each.sizes) for each in passes),
            max(result.bound_used or 0.0 for result in results),
            max(result.not_judged for result in results),
            tuple(dict.fromkeys(notes)),
            round(time.perf_counter() - started, 3),
            results,
        )

    @property
    def _has_ranges(self) -> bool:
        return any(isinstance(choices, range) for choices in self._choices.values())

    @property
    def _is_late(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline

    def _try(self, sizes: Sizes) -> _Try:
        if _key(sizes) not in self._tries:
            try:
                result: Result | Unsuitable = self._runner.run(self._problems.case(sizes))
                self._deadline = self._deadline or time.monotonic() + self._options.budget
            except Unsuitable as error:
                result = error
            self._tries[_key(sizes)] = _Try(sizes, result)
        return self._tries[_key(sizes)]

    def _try_in_pairs(self, passes: Sequence[Sizes]) -> Iterator[str]:
        """Each size had fresh globals, which hides a table that is wrongly kept for the next."""
        for first, second in self._pairs(passes):
            if self._is_late:
                yield "not every dim was tried after another size: pass a longer budget="
                return
            if self._try(second).outcome in _FAULTS:
                raise self._failure(self._smallest(self._try(second)))
            if self._try(second).outcome is not Outcome.VERIFIED:
                continue
            result = self._runner.run_after(*map(self._problems.case, (first, second)))
            if result.outcome in _FAULTS:
                raise self._failure(_Try(second, result), after=first)

    def _pairs(self, passes: Sequence[Sizes]) -> Iterator[tuple[Sizes, Sizes]]:
        """One dim changes at a time, up and then down, since a table's key may lack any one."""
        varied = [name for name in self._choices if len({each[name] for each in passes}) > 1]
        if not varied:
            return
        # The least values are often 1, which broadcasts, or for which a table is trivial.
        least = {name: min(each[name] for each in passes) for name in varied}
        base = max(passes, key=lambda each: sum(each[name] > least[name] for name in varied))
        for name in varied:
            values = sorted({each[name] for each in passes} - {base[name]})
            other = {**base, name: next((v for v in values if v > base[name]), values[-1])}
            yield base, other
            if self._try(other).outcome is Outcome.VERIFIED:
                yield other, base

    def _smallest(self, failure: _Try) -> _Try:
        """Each try of a kernel that hangs would take the whole time limit."""
        before = None
        while failure is not before and failure.outcome is not Outcome.TIMED_OUT:
            before = failure
            for name in sorted(self._choices, key=before.sizes.__getitem__):
                failure = self._reduced(failure, name)
        return failure

    def _reduced(self, failure: _Try, name: str) -> _Try:
        """The first awkward value that fails, and then halving the gap below it."""
        choices, passing = self._choices[name], -1

        def at(place: int) -> bool:
            nonlocal failure, passing
            tried = self._try({**failure.sizes, name: choices[place]})
            failure, passing = (tried, passing) if tried.outcome in _FAULTS else (failure, place)
            return failure is tried

        for value in self._values[name]:
            if value >= failure.sizes[name] or self._is_late or at(bisect_left(choices, value)):
                break
        while (failing := bisect_left(choices, failure.sizes[name])) > passing + 1:
            if self._is_late:
                break
            at((passing + failing) // 2)
        return failure

    def _failure(self, tried: _Try, alike: int = 0, after: Sizes | None = None) -> Exception:
        """`alike` is how many sizes went unverified, if that is the failure."""
        is_search, result = len(self._planned) > 1, tried.result
        share = f"{alike} of the {len(self._tries)} sizes that were tried"
        if isinstance(result, Unsuitable):
            advice = (
                f"\nSo it is with {share}. Inputs share a dim by its name, as in "
                'x=("m", "n"), w=("n",), n=range(1, 5000); and a range may have a step.'
            )
            return ValueError(f"{result}{advice * is_search}")
        if result.outcome is Outcome.QUERY_ERROR and result.findings[0].phase is Phase.CHECK:
            return TypeError("\n".join(explanation(result)))  # The kernel's parameters do not fit.
        where = f"{DATA_TYPES[self._options.dtype].label}, on {self._runner.where}"
        lines = [
            f"{self._runner.name} {headline(result)} for {self._spelt(tried.sizes)} in {where}"
        ]
        lines += (f"  {line}" for line in (*explanation(result), *result.warnings))
        if result.outcome is Outcome.WRONG:
            lines += (
                f"  the kernel has no parameter called {name}" for name in self._runner.untold
            )
        if after:
            lines.append(
                f"That size passes by itself, and fails after a call for {self._spelt(after)}: "
                "does the kernel keep a table or a buffer from one size to the next?"
            )
        elif is_search and alike:
            lines.append(f"{share} were not verified.")
        elif is_search:
            passes = sum(each.outcome is Outcome.VERIFIED for each in self._tries.values())
            counts = f"{passes} of {len(self._tries)} passed"
            lines.append(f"This is the smallest size that was found to fail: {counts}.")
        return CheckFailed("\n".join(lines), result, self._dims(tried.sizes))

    def _on_unverified(self, others: Sequence[_Try]) -> Iterator[str]:
        for outcome in dict.fromkeys(each.outcome for each in others):
            (sizes, result), *more = (each for each in others if each.outcome is outcome)
            rest = f" (and {len(more)} more)" * bool(more)
            if isinstance(result, Unsuitable):
                yield f"the formula refuses a size{rest}: {result}"
            else:
                why, which = "; ".join(explanation(result)), self._spelt(sizes) + rest
                yield f"{self._runner.name} {headline(result)} for {which}: {why}"

    def _spelt(self, sizes: Sizes) -> str:
        return spelt({**self._dims(sizes), **self._problems.attributes(sizes)})


def _key(sizes: Sizes) -> object:
    return tuple(sizes.values())

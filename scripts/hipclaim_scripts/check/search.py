"""Trying a check's sizes from the smallest up, and reducing the first that fails."""

import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from math import inf
from random import Random
from typing import NamedTuple

from hipclaim.claims.findings import FindingKind, Phase
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import FAILED_IN_USE, Gap, Outcome
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim_scripts.check.options import Options
from hipclaim_scripts.check.problem import Problems, Unsuitable, spelt
from hipclaim_scripts.check.runner import Runner
from hipclaim_scripts.check.sizes import Sizes, awkward, covering
from hipclaim_scripts.check.verdict import Checked, CheckFailed, explanation, headline

_FAULTS = FAILED_IN_USE | {Outcome.QUERY_ERROR}
# Ranges are tried far below what a device could hold, to keep a search short.
_MOST_COST = 2**20
_MOST_ELEMENTS = 2**26
_LEAST_SOUND = 8
_SECONDS_TO_REDUCE = 60
_NOTHING_TO_JUDGE = (
    FindingKind.ALL_UNDEFINED,
    FindingKind.UNSTABLE_FORMULA,
    FindingKind.NO_UPDATE_SHOWS,
)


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
        self._refuse_huge_ranges()
        notes = list(self._try_planned())
        planned = list(self._tries.values())
        others = [each for each in planned if each.outcome is not Outcome.VERIFIED]
        if 2 * len(others) >= len(planned):
            raise self._failure(others[0], len(others))
        for sizes, _ in others:
            for name, value in sizes.items():
                self._make_up_for(name, value)
        passes = self._passes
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
    def _passes(self) -> list[_Try]:
        return [each for each in self._tries.values() if each.outcome is Outcome.VERIFIED]

    @property
    def _is_late(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline

    def _is_listed(self, name: str) -> bool:
        """Whether the user named each of its values."""
        return not isinstance(self._choices[name], range)

    def _is_verified(self, name: str, value: int) -> bool:
        return any(each.sizes[name] == value for each in self._passes)

    def _refuse_huge_ranges(self) -> None:
        first, *_ = counts = [self._problems.elements(sizes) for sizes in self._planned]
        most = max(_MOST_ELEMENTS, 16 * first)
        for sizes, count in zip(self._planned, counts, strict=True):
            if count > most and not all(map(self._is_listed, sizes)):
                raise ValueError(
                    f"the ranges reach {self._spelt(sizes)}, which has more than {most:,} "
                    "elements: end them sooner, and check so large a size by itself"
                )

    def _try_planned(self) -> Iterator[str]:
        left = []
        for sizes in self._planned:
            is_owed = (self._is_listed(n) and not self._is_verified(n, v) for n, v in sizes.items())
            if self._is_late and not any(is_owed):
                left.append(sizes)
            else:
                self._require_no_fault(sizes)
        if left:
            share = f"{len(left)} of {len(self._planned)} sizes"
            yield f"{share} were not tried, from {self._spelt(left[0])} up: the budget ran out"

    def _make_up_for(self, name: str, value: int) -> None:
        """A value of a size that went unverified gets another try, beside values that passed."""
        passes = sorted((each.sizes for each in self._passes), key=self._problems.cost)
        for base in passes[:2]:
            if self._is_verified(name, value):
                return
            tried = self._require_no_fault({**base, name: value})
        if self._is_verified(name, value):
            return
        # Over so few elements a norm, say, cancels to nothing. A refusal is no wrong result.
        is_degenerate = value < min(_LEAST_SOUND, *(each[name] for each in passes))
        if self._is_listed(name) or (tried.outcome is Outcome.UNVERIFIABLE and not is_degenerate):
            raise self._failure(tried, len(self._tries) - len(passes))

    def _require_no_fault(self, sizes: Sizes) -> _Try:
        tried = self._try(sizes)
        if tried.outcome in _FAULTS:
            raise self._failure(self._smallest(tried))
        if isinstance(tried.result, Result) and _was_not_checked(tried.result):
            raise self._failure(tried)
        return tried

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
                yield "not every dim was tried after another size: the budget ran out"
                return
            if self._require_no_fault(second).outcome is not Outcome.VERIFIED:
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
        self._deadline = min(self._deadline or inf, time.monotonic() + _SECONDS_TO_REDUCE)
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
            lines.append(f"{share} were not verified. To do without a size, leave it out.")
        elif is_search and result.outcome in _FAULTS:
            counts = f"{len(self._passes)} of {len(self._tries)} passed"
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


def _was_not_checked(result: Result) -> bool:
    """Whether it fell short for another reason than the kernel's refusal or the formula's."""
    if result.outcome is Outcome.UNVERIFIABLE:
        return result.findings[0].kind not in _NOTHING_TO_JUDGE
    return result.outcome not in (Outcome.VERIFIED, Outcome.DECLINED) or result.gap is Gap.UNGUARDED


def _key(sizes: Sizes) -> object:
    return tuple(sizes.values())

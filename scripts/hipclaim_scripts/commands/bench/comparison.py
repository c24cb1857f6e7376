"""Showing a run's times, and setting them beside its baseline's, case by case."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median, quantiles

from hipclaim.engine.solver import with_parameters
from hipclaim.suite.case import Case
from hipclaim.util.printing import counted, duration, say
from hipclaim_scripts.commands.bench.evidence import Change, compare
from hipclaim_scripts.commands.bench.saved import SavedTimes, Timed


class BaselineComparison:
    def __init__(self, cases: Sequence[Case], ours: SavedTimes, theirs: SavedTimes) -> None:
        self._cases = cases
        self._ours = {timed.test: timed for timed in ours.cases}
        # A renamed case is found by its digest. Among twins, the one of the same name is right.
        by_digest = {timed.digest: timed for timed in theirs.cases}
        by_both = {(timed.digest, timed.test): timed for timed in theirs.cases}
        digests = {case.test: case.digest() for case in cases}
        self._theirs = {
            test: by_both.get((digest, test), by_digest[digest])
            for test, digest in digests.items()
            if digest in by_digest
        }
        present = set(digests.values())
        unmatched = [timed.test for timed in theirs.cases if timed.digest not in present]
        self._changed = [test for test in unmatched if test in digests]
        self._unselected = len(unmatched) - len(self._changed)
        # A solver that is set against something else never promised to cover as much.
        self._must_cover = ours.solver in (None, theirs.solver)
        self.compared = [test for test in self._ours if test in self._theirs]

    def show_times(self, threshold: float, drift: float | None) -> bool:
        """Returns whether anything is slower."""
        pairs = [(self._ours[test].seconds, self._theirs[test].seconds) for test in self.compared]
        changes, overall = compare(pairs, drift) if pairs else ([], None)
        by_test = dict(zip(self.compared, changes, strict=True))
        for case in (case for case in self._cases if case.test in self._ours):
            say([case.test, times_line("candidate", case, self._ours[case.test])])
            if change := by_test.get(case.test):
                say(times_line("baseline", case, self._theirs[case.test]))
                say(f"  speed     {change_text(change, threshold)}")
            else:
                say("  baseline  has no time")
        if overall is None:
            return False
        counts = Counter(change.classified(threshold) for change in changes)
        tally = ", ".join(f"{n:,} {word}" for word, n in sorted(counts.items()))
        say(f"Compared {counted(len(changes), 'case')}: {tally}.")
        say(f"Geometric mean of the speeds: {change_text(overall, threshold)}.")
        counts[overall.classified(threshold)] += 1
        if counts["unsure"]:
            say("Unsure: past the threshold, but noise could explain it. More --rounds may tell.")
        return bool(counts["slower"])

    def show_gaps(self, untimed: Mapping[str, str]) -> bool:
        """Returns whether a case is lost."""
        only_theirs = [test for test in self._theirs if test not in self._ours]
        word = "LOST" if self._must_cover else "Not compared:"
        say(f"{word} {test}, which the baseline runs: {untimed[test]}" for test in only_theirs)
        say(f"Not compared: {test}, which has changed since it was saved" for test in self._changed)
        if self._unselected:
            say(f"Not compared: {counted(self._unselected, 'saved case')} not selected now")
        return self._must_cover and bool(only_theirs)


# About where a GPU's fp32 arithmetic, and no longer its memory, sets the pace.
_FLOP_PER_BYTE = 8
_WORDS = {"slower": "SLOWER", "faster": "faster", "unsure": "unsure", "same": "within threshold"}


def times_line(role: str, case: Case, timed: Timed) -> str:
    seconds = median(timed.seconds)
    lower, _, upper = quantiles(timed.seconds, method="inclusive")
    spread = f"+-{(upper - lower) / 2 / seconds:.1%}"
    solver = with_parameters(timed.solver or "", timed.parameters)
    line = f"  {role:<9} {duration(seconds):>10} {spread:>8} {rate(case, seconds):>14}  {solver}"
    return line.rstrip()


def change_text(change: Change, threshold: float) -> str:
    slowest, fastest = change.speed_range
    word = _WORDS[change.classified(threshold)]
    return f"{change.speed:.3f}x ({slowest:.3g} to {fastest:.3g}), {word}"


def rate(case: Case, seconds: float) -> str:
    # An input that is updated in place counts twice: it is read, and written.
    tensors = [t for t in case.graph.inputs + case.graph.outputs if t.value is None]
    # Holes are not moved, and an element that strides repeat is moved once.
    moved = sum(t.nbytes * min(t.size / t.span, 1) for t in tensors)
    flop = 2 * case.work()
    amount, unit = (flop, "FLOP/s") if flop >= _FLOP_PER_BYTE * moved else (moved, "B/s")
    for prefix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if amount / seconds >= size:
            return f"{amount / seconds / size:.4g} {prefix}{unit}"
    return f"{amount / seconds:.4g} {unit}"

"""Setting a run beside its baseline, case by case."""

from collections import Counter
from collections.abc import Mapping, Sequence

from hipclaim.suite.case import Case
from hipclaim.util.printing import counted, say
from hipclaim_scripts.commands.bench.evidence import compare
from hipclaim_scripts.commands.bench.saved import SavedTimes
from hipclaim_scripts.commands.bench.table import change_text, times_line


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
                say([times_line("baseline", case, self._theirs[case.test])])
                say([f"  speed     {change_text(change, threshold)}"])
            else:
                say(["  baseline  has no time"])
        if overall is None:
            return False
        counts = Counter(change.classified(threshold) for change in changes)
        tally = ", ".join(f"{n:,} {word}" for word, n in sorted(counts.items()))
        say([f"Compared {counted(len(changes), 'case')}: {tally}."])
        say([f"Geometric mean of the speeds: {change_text(overall, threshold)}."])
        counts[overall.classified(threshold)] += 1
        if counts["unsure"]:
            say(["Unsure: past the threshold, but noise could explain it. More --rounds may tell."])
        return bool(counts["slower"])

    def show_gaps(self, untimed: Mapping[str, str]) -> bool:
        """Returns whether a case is lost."""
        only_theirs = [test for test in self._theirs if test not in self._ours]
        word = "LOST" if self._must_cover else "Not compared:"
        say(f"{word} {test}, which the baseline runs: {untimed[test]}" for test in only_theirs)
        say(f"Not compared: {test}, which has changed since it was saved" for test in self._changed)
        if self._unselected:
            say([f"Not compared: {counted(self._unselected, 'saved case')} not selected now"])
        return self._must_cover and bool(only_theirs)

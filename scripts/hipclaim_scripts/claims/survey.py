"""Loading a whole suite, bundle by bundle, past whatever is wrong in it."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hipclaim.claims.sidecar import Sidecar
from hipclaim.suite.bundle import UNLISTED, Bundle, Entry
from hipclaim.suite.case import Case
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError, HipclaimError, shown
from hipclaim.util.spelling import did_you_mean

RUN_FIX = "run `hipclaim verify --fix`"
RUN_STALE = "run `hipclaim retract --stale --write`"
# Finding a likely meaning takes a pass over the sweep's ids, so only the first few get one.
_MAX_SUGGESTIONS = 10

# The ids of the cases to load, by the name of their bundle. None stands for all.
Shortlist = dict[str, Container[str] | None]


@dataclass(frozen=True)
class SuiteProblem:
    path: Path
    cause: str
    remedy: str
    is_error: bool = True

    @classmethod
    def warning(cls, path: Path, cause: str, remedy: str) -> "SuiteProblem":
        return cls(path, cause, remedy, is_error=False)

    def lines(self) -> list[str]:
        level = "error" if self.is_error else "warning"
        return [f"{level}: {shown(self.path)}: {self.cause}", f"    To mend it, {self.remedy}."]


@dataclass(frozen=True)
class LoadedBundle:
    bundle: Bundle
    entries: list[Entry]
    cases: dict[str, Case]  # By id: those that load.
    sidecar: Sidecar | None  # None if it does not load.
    errors: list[SuiteProblem]  # Each leaves in doubt what is tested, or what is claimed.


def survey(suite: Suite) -> Iterator[LoadedBundle]:
    bundles = suite.bundles()
    return survey_some(suite, bundles, dict.fromkeys(bundle.name for bundle in bundles))


def survey_some(
    suite: Suite, bundles: Sequence[Bundle], shortlist: Shortlist
) -> Iterator[LoadedBundle]:
    """`bundles` are all that the suite has."""
    # Test names can collide only under one prefix, so no more need be in memory at once.
    by_prefix = defaultdict(list)
    for bundle in bundles:
        by_prefix[bundle.test_prefix].append(bundle)
    listed: dict[str, list[Entry]] = defaultdict(list)
    for bundle in (bundle for bundle in bundles if bundle.name in shortlist):
        for entry in suite.entries(by_prefix.pop(bundle.test_prefix, [])):
            listed[entry.bundle.name].append(entry)
        yield _load(bundle, listed.pop(bundle.name, []), shortlist[bundle.name])


def _load(bundle: Bundle, entries: list[Entry], ids: Container[str] | None) -> LoadedBundle:
    cases, errors, sidecar = {}, [], None
    for entry in (entry for entry in entries if ids is None or entry.id in ids or entry.problem):
        try:
            cases[entry.id] = entry.load()
        except FileError as error:
            errors.append(SuiteProblem(error.path, error.cause, _remedy(error)))
    try:
        sidecar = Sidecar.read(bundle.sidecar)
    except FileError as error:
        errors.append(
            SuiteProblem(error.path, error.cause, "correct the file, or restore it from git")
        )
    else:
        errors += _false_claims(sidecar, entries, cases)
    # A fault in a template is met once for each case.
    return LoadedBundle(bundle, entries, cases, sidecar, list(dict.fromkeys(errors)))


def _remedy(error: FileError) -> str:
    if error.path.suffix == ".bin":
        return "fetch or write the golden data again, or correct the tensor"
    return "correct what is named here; until then a lane counts the case as invalid"


def _false_claims(
    sidecar: Sidecar, entries: list[Entry], cases: dict[str, Case]
) -> Iterator[SuiteProblem]:
    ids = {entry.id for entry in entries}
    is_unlisted = any(entry.id == UNLISTED and entry.problem for entry in entries)
    for engine, case_id in sidecar.repeated:
        cause = f"claims.{engine}: case {case_id!r} is listed more than once"
        yield SuiteProblem(
            sidecar.path, cause, f"{RUN_FIX}, which keeps the claims of every listing"
        )
    rejected = {case_id for case_id, case in cases.items() if case.metadata.expected_rejection}
    for engine, claimed in sidecar.claims.items():
        unknown = [] if is_unlisted else sorted(set(claimed) - ids)
        for position, case_id in enumerate(unknown):
            meant = did_you_mean(case_id, ids - set(claimed)) if position < _MAX_SUGGESTIONS else ""
            cause = f"claims.{engine}: the sweep has no case {case_id!r}{meant}"
            yield SuiteProblem(sidecar.path, cause, f"restore the case, or {RUN_STALE}")
        for case_id in sorted(rejected):
            if claimed.get(case_id):
                cause = f"claims.{engine}: case {case_id!r} is an expected_rejection, yet claimed"
                remedy = "remove that metadata key, or the claim with `hipclaim retract --filter`"
                yield SuiteProblem(sidecar.path, cause, remedy)


def find_case(suite: Suite, test: str) -> Case:
    bundles = suite.bundles()
    prefix = test.partition(".")[0]
    near = suite.entries(bundle for bundle in bundles if bundle.test_prefix == prefix)
    for entry in near:
        if entry.test == test or (entry.problem and entry.id == UNLISTED):
            return entry.load()
    names = [entry.test for entry in near or suite.entries(bundles)]
    holding = [name for name in names if test in name]
    meant = f" (did you mean {min(holding, key=len)!r}?)" if holding else did_you_mean(test, names)
    raise HipclaimError(f"{shown(suite.bundles_folder)} has no case called {test!r}{meant}")

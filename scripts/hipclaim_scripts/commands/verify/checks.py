"""What `verify` looks for, beyond the faults that keep a bundle or a sidecar from loading."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.obstacles import obstacles_to
from hipclaim.claims.sidecar import Sidecar, spaced
from hipclaim.claims.verdict import Gap
from hipclaim.suite.case import Case
from hipclaim.suite.categories import Categories
from hipclaim.suite.golden import Absence
from hipclaim.suite.suite import (
    TIERS,
    Suite,
)
from hipclaim.util.errors import FileError, shown
from hipclaim.util.files import parse_json, read_text
from hipclaim.util.patterns import matches_any
from hipclaim.util.printing import counted, first_few
from hipclaim.util.spelling import did_you_mean
from hipclaim_scripts.claims.rules import SuiteRules, known_engines
from hipclaim_scripts.claims.survey import RUN_FIX, LoadedBundle, SuiteProblem, survey
from hipclaim_scripts.commands.verify.misspelt import (
    Listing,
    listings_in,
    misspelt_archs,
    misspelt_engines,
)
from hipclaim_scripts.commands.verify.unread import unread_files

_NAMED_OTHERWISE = (Gap.REJECTION, Gap.STORED_DATA)  # Each has a problem of its own.


@dataclass
class Audit:
    problems: list[SuiteProblem] = field(default_factory=list)
    not_canonical: list[Path] = field(default_factory=list)
    unknown_types: set[str] = field(default_factory=set)
    sidecars: set[Path] = field(default_factory=set)  # Where the bundles would have theirs.
    bundles: int = 0
    cases: int = 0
    listings: list[Listing] = field(default_factory=list)

    @property
    def claims(self) -> int:
        return sum(listing.claims for listing in self.listings)

    @property
    def errors(self) -> int:
        return sum(problem.is_error for problem in self.problems)


def audit(suite: Suite) -> Audit:
    rules = SuiteRules.read(suite.root)
    remedy = "correct what is named here; until then no lane that reads it starts"
    found = Audit([SuiteProblem(error.path, error.cause, remedy) for error in rules.errors])
    for loaded in survey(suite):
        _audit_bundle(found, rules, loaded)
    found.problems += [
        *misspelt_engines(found.listings, known_engines(suite)),
        *misspelt_archs(found.listings),
        *(SuiteProblem(path, "is not in canonical form", RUN_FIX) for path in found.not_canonical),
        *unread_files(suite, found.sidecars),
    ]
    return found


def _audit_bundle(found: Audit, rules: SuiteRules, loaded: LoadedBundle) -> None:
    found.bundles += 1
    found.cases += len(loaded.entries)
    found.problems += [
        *loaded.errors,
        *_outside_tiers(loaded, rules.categories),
        *_unused_values(loaded),
        *_unknown_keys(loaded),
        *_unchecked_claims(rules, loaded),
    ]
    for case_id, case in loaded.cases.items():
        found.unknown_types.update(node.type for node in case.graph.nodes if not node.op)
        found.problems += _golden_data(loaded.bundle.path, case_id, case)
    found.sidecars.add(loaded.bundle.sidecar)
    if (sidecar := loaded.sidecar) is not None and sidecar.path.exists():
        found.listings += listings_in(sidecar)
        if not _is_canonical(sidecar):
            found.not_canonical.append(sidecar.path)


def _is_canonical(sidecar: Sidecar) -> bool:
    """Windows may add CRs and a byte-order mark. Upstream's tools read no UTF-16, though."""
    text = read_text(sidecar.path)
    is_tidy = text == sidecar.canonical_text() or (
        not sidecar.repeated and text == spaced(parse_json(text, sidecar.path))
    )
    return is_tidy and b"\0" not in sidecar.path.read_bytes()


def _outside_tiers(loaded: LoadedBundle, categories: Categories) -> Iterator[SuiteProblem]:
    tier = loaded.bundle.tier
    if categories.path:
        patterns = tuple(pattern for each in categories.tiers.values() for pattern in each.patterns)
        tests = [case.test for case in loaded.cases.values()]
        if tests and not any(matches_any(test, patterns) for test in tests):
            cause = "no tier's test_patterns match any of its cases"
            yield SuiteProblem.warning(
                loaded.bundle.path, cause, "move it, or add a pattern to a tier"
            )
    elif tier not in TIERS:
        cause = f"is in no tier's folder{did_you_mean(tier, TIERS)}"
        yield SuiteProblem.warning(
            loaded.bundle.path, cause, f"move it below one of {', '.join(TIERS)}"
        )


def _unused_values(loaded: LoadedBundle) -> Iterator[SuiteProblem]:
    cases_by_value = defaultdict(list)
    for entry in loaded.entries:
        if entry.id in loaded.cases and not entry.problem:
            for name in entry.unused_values():
                cases_by_value[name].append(entry.id)
    for name, ids in cases_by_value.items():
        cause = f"the template never reads values.{name} (in {first_few(ids, 3)})"
        yield SuiteProblem.warning(
            loaded.bundle.path, cause, "remove the value, or give it a placeholder"
        )


def _unknown_keys(loaded: LoadedBundle) -> Iterator[SuiteProblem]:
    for place in dict.fromkeys(key for c in loaded.cases.values() for key in c.unknown_keys()):
        cause = f"{place}: is an unknown key, so hipclaim ignores it"
        yield SuiteProblem.warning(
            loaded.bundle.path, cause, "correct its spelling or its place, or remove it"
        )


def _golden_data(bundle: Path, case_id: str, case: Case) -> Iterator[SuiteProblem]:
    golden, metadata = case.golden, case.metadata
    try:
        absence = golden.absence()
    except FileError as error:
        yield SuiteProblem(error.path, error.cause, "write it again with `dvc add`")
        return
    if absence and absence[0] is Absence.INCOMPLETE:
        cause = f"case {case_id!r}: its golden outputs are not used without {shown(absence[1])}"
        yield SuiteProblem.warning(bundle, cause, "fetch or add the missing files")
    elif metadata.no_cpu_reference and metadata.no_gpu_reference:
        must_run = metadata.enforcement_level == "full" and not metadata.expected_rejection
        if must_run and not golden.may_have_outputs():
            cause = f"case {case_id!r} refuses both references, and has no golden data"
            yield SuiteProblem.warning(bundle, cause, "add golden data, or allow a reference")


def _unchecked_claims(rules: SuiteRules, loaded: LoadedBundle) -> Iterator[SuiteProblem]:
    """One warning for each engine, target and cause."""
    if (sidecar := loaded.sidecar) is None:
        return
    ids = defaultdict(list)
    for case_id, case in loaded.cases.items():
        targets = {e: cases[case_id] for e, cases in sidecar.claims.items() if case_id in cases}
        if not targets:
            continue
        causes: dict[Claimant, str] = {}
        with suppress(FileError):  # A damaged pointer is an error of its own.
            for claimant, found in obstacles_to(case, targets, rules.configs, [rules.categories]):
                if found.certain and found.gap not in _NAMED_OTHERWISE:
                    causes.setdefault(claimant, found.reason)
        for claimant, cause in causes.items():
            ids[claimant, cause].append(case_id)
    for ((engine, arch, platform), cause), case_ids in sorted(ids.items()):
        claims = f"{counted(len(case_ids), 'claim')} ({first_few(sorted(case_ids), 3)})"
        yield SuiteProblem.warning(
            sidecar.path,
            f"claims.{engine}: no lane on {arch} {platform} checks {claims}: {cause}",
            "let the case run there, or remove the claim with `hipclaim retract`",
        )

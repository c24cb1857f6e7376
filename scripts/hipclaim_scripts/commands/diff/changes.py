"""Comparing the bundles that differ between a commit and the working tree."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.sidecar import Claim
from hipclaim.suite.bundle import SWEEP_FILE, Entry
from hipclaim.suite.config import ConfigEntry
from hipclaim.suite.suite import Suite, is_sidecar
from hipclaim.util.errors import FileError
from hipclaim_scripts.claims.overrides import essence
from hipclaim_scripts.commands.diff.setups import SuiteSetup
from hipclaim_scripts.commands.diff.sides import Cases, NotCompared, Side
from hipclaim_scripts.commands.diff.traits import traits_of
from hipclaim_scripts.commands.diff.trees import Commit
from hipclaim_scripts.commands.diff.unchecked import CaseVersion, newly_unchecked
from hipclaim_scripts.commands.diff.versions import (
    SIDECARS,
    Files,
    Versions,
    bundles_among,
)


@dataclass
class Changes:
    existed: bool
    lost: dict[Claimant, Cases] = field(default_factory=lambda: defaultdict(dict))
    # Lost too, though their sidecars still have them. By the reason why no lane checks them.
    unchecked: dict[str, dict[Claimant, Cases]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(dict))
    )
    gained: dict[Claimant, Cases] = field(default_factory=lambda: defaultdict(dict))
    added: Cases = field(default_factory=dict)
    removed: Cases = field(default_factory=dict)
    altered: Cases = field(default_factory=dict)  # Only those under a claim that stands.
    # Each with its engine.
    new_entries: list[tuple[str, ConfigEntry]] = field(default_factory=list)
    doubts: list[NotCompared] = field(default_factory=list)
    may_hide_loss: bool = False

    def count_lost(self) -> int:
        groups = (self.lost, *self.unchecked.values())
        return sum(len(cases) for by_lane in groups for cases in by_lane.values())


def changes_since(commit: Commit, suite: Suite) -> Changes:
    versions = Versions.of(commit, suite)
    changes = Changes(versions.existed, may_hide_loss=bool(versions.unseen))
    cause = "is a submodule, or a link to something that git does not hold"
    changes.doubts += [NotCompared(path, cause, at_commit=True) for path in versions.unseen]
    if not versions.existed and (gone := _vanished_sidecars(versions)):
        changes.may_hide_loss = True
        cause = "is gone or changed, and the suite may have moved: move it in a change of its own"
        changes.doubts += [NotCompared(path, cause, at_commit=True) for path in gone]
    before, now = versions.by_bundle(versions.before), versions.by_bundle(versions.now)
    were, are = bundles_among(versions.before), bundles_among(versions.now)
    changed = {name for name in before | now if before.get(name) != now.get(name)} | (were ^ are)
    # Both sides load from copies, so that both see the same kinds of file.
    with TemporaryDirectory(prefix="hipclaim-diff-") as scratch:
        setups = (
            SuiteSetup.at(commit, suite.root, Path(scratch, "setup")),
            SuiteSetup.now(suite.root),
        )
        if setups_differ := setups[0].differs_from(setups[1]):
            _compare_setups(*setups, changes)
            changed |= {name for name, files in now.items() if any(map(_is_sidecar, files))}
        names = sorted(changed)
        old_suite, new_suite = (
            versions.copy(
                {file: blob for name in names for file, blob in side.get(name, {}).items()},
                Path(scratch, label),
            )
            for label, side in (("before", before), ("now", now))
        )
        for name in names:
            old = Side(old_suite, name, name in were, changes.doubts, at_commit=True)
            new = Side(new_suite, name, name in are, changes.doubts, at_commit=False)
            same_files = _shared(before.get(name, {})) == _shared(now.get(name, {}))
            for claims, is_altered in _compare(old, new, same_files, changes):
                if is_altered is not None or setups_differ:
                    _compare_checks(claims, (old, new), setups, bool(is_altered), suite, changes)
    return changes


def _compare_setups(old: SuiteSetup, new: SuiteSetup, changes: Changes) -> None:
    for setup in (old, new):
        for error in setup.rules.errors:
            path = error.path.relative_to(setup.root).as_posix()
            changes.doubts.append(NotCompared(path, error.cause, at_commit=setup is old))
    changes.may_hide_loss |= bool(new.rules.errors)
    for engine, config in sorted(new.rules.configs.items()):
        known = set(map(essence, old.rules.config(engine)))
        changes.new_entries += ((engine, entry) for entry in config if essence(entry) not in known)


def _is_sidecar(file: str) -> bool:
    return file.startswith(f"{SIDECARS}/")


def _vanished_sidecars(versions: Versions) -> list[str]:
    """Anywhere in the commit: those that are gone, and have not come into the suite unchanged."""
    commit, arrived = versions.commit, Counter(versions.now.values())
    vanished = []
    for path, blob in commit.files(""):
        if blob and is_sidecar(path.rpartition("/")[2]) and not (commit.top / path).exists():
            arrived[blob] -= 1
            if arrived[blob] < 0:
                vanished.append(path)
    return vanished


def _shared(files: Files) -> Files:
    """Those that every case of a bundle depends on: all but the claims and a sweep's own list."""
    return {
        file: blob
        for file, blob in files.items()
        if not _is_sidecar(file) and not file.endswith(f"/{SWEEP_FILE}")
    }


def _compare(
    old: Side, new: Side, same_files: bool, changes: Changes
) -> Iterator[tuple[list[Claim], bool | None]]:
    """Yields the claims that stand on each case, and whether it was altered: None if its files
    were not even touched."""
    # A claim that has outlived its case is checked by no lane, so it is lost with the case.
    new.keep_claims_on(new.entries)
    old.keep_claims_on(old.entries | new.entries)
    claimed_before = {claim.case for claim in old.claims or ()}
    if old.claims is None or (claimed_before and (new.claims is None or not new.is_listed)):
        changes.may_hide_loss = True
    standing = claimed_before
    if old.claims is not None and new.claims is not None:
        _note_claims(old.claims - new.claims, old, changes.lost)
        _note_claims(new.claims - old.claims, new, changes.gained)
        standing = {claim.case for claim in old.claims & new.claims}
    if not (old.is_listed and new.is_listed):
        changes.may_hide_loss |= any(new.case(case_id) is None for case_id in sorted(standing))
        return
    changes.removed |= old.described(old.entries.keys() - new.entries.keys())
    changes.added |= new.described(new.entries.keys() - old.entries.keys())
    by_case = defaultdict(list)
    for claim in (old.claims or set()) & (new.claims or set()):
        by_case[claim.case].append(claim)
    for case_id in sorted(standing & old.entries.keys() & new.entries.keys()):
        entry = new.entries[case_id]
        if same_files and _reads_the_same(old.entries[case_id], entry):
            yield by_case[case_id], None
            continue
        fingerprint = new.fingerprint(case_id)
        if fingerprint is None:
            changes.may_hide_loss = True
            continue
        if is_altered := fingerprint != old.fingerprint(case_id):
            changes.altered[entry.test] = traits_of(new.case(case_id))
        yield by_case[case_id], is_altered


def _compare_checks(
    claims: list[Claim],
    sides: tuple[Side, Side],
    setups: tuple[SuiteSetup, SuiteSetup],
    is_altered: bool,
    suite: Suite,
    changes: Changes,
) -> None:
    """For the claims that stand on one case."""
    if not claims:
        return
    old, new = (side.case(claims[0].case) for side in sides)
    if old is None or new is None:
        return  # No lane checked it; or it does not load now, which is a doubt already.
    try:
        new = sides[1].with_untracked_data(claims[0].case, suite) if new.golden.is_named() else new
        versions = CaseVersion(old, setups[0]), CaseVersion(new, setups[1])
        for claim, obstacle in newly_unchecked(claims, *versions, is_altered):
            changes.unchecked[obstacle.reason][Claimant.of(claim)][new.test] = traits_of(new)
    except FileError as error:
        changes.doubts.append(NotCompared(error.path.name, error.cause, at_commit=False))
        changes.may_hide_loss = True


def _note_claims(claims: set[Claim], side: Side, by_lane: dict[Claimant, Cases]) -> None:
    described = side.described({claim.case for claim in claims})
    for claim in claims:
        test = side.test(claim.case)
        by_lane[Claimant.of(claim)][test] = described[test]


def _reads_the_same(old: Entry, new: Entry) -> bool:
    # As text, since Python holds 1, 1.0 and true equal, and a case's digest does not.
    is_as_readable = not new.problem and new.sweep_version >= old.sweep_version
    return is_as_readable and json.dumps(old.document) == json.dumps(new.document)

"""One version of a bundle, and what could not be read of it."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace

from msgspec import structs

from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim.suite.bundle import UNLISTED
from hipclaim.suite.case import Case
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError, shown
from hipclaim.util.schema import FrozenMap
from hipclaim_scripts.commands.diff.traits import Traits, traits_of
from hipclaim_scripts.commands.diff.versions import (
    BUNDLES,
)

Cases = dict[str, Traits]  # By test name.


@dataclass(frozen=True)
class NotCompared:
    path: str
    cause: str
    at_commit: bool


class Side:
    """A case is loaded only when it is asked for."""

    def __init__(
        self, suite: Suite, name: str, exists: bool, doubts: list[NotCompared], at_commit: bool
    ) -> None:
        self._root, self._doubts, self._at_commit = suite.root, doubts, at_commit
        self._loaded: dict[str, Case | None] = {}
        bundle = suite.bundle(name)
        self.entries = {entry.id: entry for entry in suite.entries([bundle] if exists else [])}
        self.is_listed = not (UNLISTED in self.entries and self.entries[UNLISTED].problem)
        self.claims: set[Claim] | None = None
        try:
            self.claims = set(Sidecar.read(bundle.sidecar))
        except FileError as error:
            self._doubt(error)
        if not self.is_listed:
            self.case(UNLISTED)
            self.entries = {}
        self._test_prefix = bundle.test_prefix

    def keep_claims_on(self, case_ids: Container[str]) -> None:
        if self.claims and self.is_listed:
            self.claims = {claim for claim in self.claims if claim.case in case_ids}

    def case(self, case_id: str) -> Case | None:
        if case_id not in self._loaded:
            self._loaded[case_id] = None
            try:
                if entry := self.entries.get(case_id):
                    self._loaded[case_id] = entry.load()
            except FileError as error:
                self._doubt(error)
        return self._loaded[case_id]

    def with_untracked_data(self, case_id: str, suite: Suite) -> Case:
        """The case as a lane would load it from the working tree."""
        entry = self.entries[case_id]
        return replace(entry, bundle=suite.bundle(entry.bundle.name)).load()

    def described(self, case_ids: Iterable[str]) -> Cases:
        return {self.test(i): traits_of(self.case(i)) for i in sorted(case_ids)}

    def fingerprint(self, case_id: str) -> object:
        """The digest, and the metadata that decides whether and how a lane checks the case."""
        try:
            if case := self.case(case_id):
                return case.digest(), structs.replace(
                    case.metadata, format_version=1, provenance=FrozenMap()
                )
        except FileError as error:
            self._doubt(error)
        return None

    def test(self, case_id: str) -> str:
        entry = self.entries.get(case_id)
        return entry.test if entry else f"{self._test_prefix}.{case_id}"

    def _doubt(self, error: FileError) -> None:
        path = "/".join(error.path.relative_to(self._root).parts[1:])
        cause = error.cause.replace(shown(self._root / BUNDLES), BUNDLES)
        self._doubts.append(NotCompared(path, cause, self._at_commit))

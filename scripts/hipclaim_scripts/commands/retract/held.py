"""The claims that a suite holds, and those of them that have outlived their case."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim.suite.bundle import UNLISTED, Bundle, name_piece
from hipclaim.suite.suite import Suite
from hipclaim_scripts.claims.lane import Lane


@dataclass(frozen=True, slots=True)
class Held:
    """A claim, and where it stands."""

    claim: Claim
    test: str
    sidecar: Path
    bundle: Bundle | None  # None in an orphaned sidecar.

    @property
    def lane(self) -> Lane:
        return Lane.of(self.claim)


def held_claims(suite: Suite, bundles: list[Bundle], orphans: list[Path]) -> Iterator[Held]:
    owners: dict[Path, Bundle | None] = {bundle.sidecar: bundle for bundle in bundles}
    for path, bundle in (owners | dict.fromkeys(orphans)).items():
        prefix = "_".join(map(name_piece, path.parent.relative_to(suite.sidecars_folder).parts))
        for claim in Sidecar.read(path):
            yield Held(claim, f"{prefix}.{name_piece(claim.case)}", path, bundle)


def stale_among(chosen: list[Held]) -> list[Held]:
    ids: dict[Bundle | None, set[str]] = {None: set()}
    for bundle in {h.bundle for h in chosen if h.bundle}:
        entries = bundle.entries()
        for entry in entries:
            if entry.id == UNLISTED and entry.problem:
                raise entry.problem  # Its cases may well exist.
        ids[bundle] = {entry.id for entry in entries}
    return [h for h in chosen if h.claim.case not in ids[h.bundle]]

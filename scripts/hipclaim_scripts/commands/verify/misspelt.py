"""Engines and architectures in sidecars that look like typos. No lane checks such a claim."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hipclaim.claims.sidecar import Sidecar
from hipclaim.engine.architectures import nearest_architecture
from hipclaim.engine.emulation import CLAIMABLE
from hipclaim.suite.config import config_name
from hipclaim.util.spelling import mistyped
from hipclaim_scripts.claims.survey import SuiteProblem

_RETRACT = "remove those claims with `hipclaim retract`, if the name is a typo"
_PYTORCH_ON_A_CPU = ("TORCH_ENGINE", "cpu")  # It runs no HIP there, so it names its own target.


@dataclass(frozen=True)
class Listing:
    """One engine's claims in one sidecar."""

    path: Path
    engine: str
    archs: frozenset[str]
    claims: int


def listings_in(sidecar: Sidecar) -> Iterator[Listing]:
    for engine, cases in sidecar.claims.items():
        archs = frozenset(arch for support in set(cases.values()) for arch, _ in support)
        yield Listing(sidecar.path, engine, archs, sum(map(len, cases.values())))


def misspelt_engines(listings: list[Listing], known: set[str]) -> Iterator[SuiteProblem]:
    """An engine that a lane loads from a file is known only by its other claims."""
    claims = Counter[str]()
    for listing in listings:
        claims[listing.engine] += listing.claims
    meant = {}
    for engine in (engine for engine in claims if not config_name(engine, known)):
        more_claimed = (
            other
            for other in claims
            if claims[other] > claims[engine] and not _differ_by_number(engine, other)
        )
        meant[engine] = mistyped(engine, sorted(known)) or mistyped(engine, more_claimed)
    for listing in listings:
        if likely := meant.get(listing.engine):
            cause = f"claims: unknown engine {listing.engine!r} (did you mean {likely!r}?)"
            remedy = f"{_RETRACT}; if not, give the engine a file in config/"
            yield SuiteProblem.warning(listing.path, cause, remedy)


def misspelt_archs(listings: list[Listing]) -> Iterator[SuiteProblem]:
    meant = {arch: nearest_architecture(arch, CLAIMABLE) for arch in unknown_archs(listings)}
    for listing in listings:
        for arch in sorted(listing.archs):
            if likely := meant.get(arch):
                unknown = f"unknown architecture {arch!r} (did you mean {likely!r}?)"
                cause = f"claims.{listing.engine}: {unknown}"
                yield SuiteProblem.warning(listing.path, cause, _RETRACT)


def unknown_archs(listings: list[Listing]) -> set[str]:
    claimed = {(listing.engine, arch) for listing in listings for arch in listing.archs}
    return {arch for _, arch in claimed - {_PYTORCH_ON_A_CPU}} - CLAIMABLE.keys()


def _differ_by_number(one: str, other: str) -> bool:
    return re.sub(r"\d", "", one) == re.sub(r"\d", "", other)

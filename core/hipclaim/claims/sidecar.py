"""Sidecars: the claims on one bundle's cases."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from hipclaim.engine.architectures import PLATFORMS
from hipclaim.suite.suite import SIDECAR_SUFFIX, SWEEP_SIDECAR
from hipclaim.util.errors import FieldError, in_file
from hipclaim.util.files import is_present, read_json, skim_json
from hipclaim.util.schema import FrozenMap, convert
from hipclaim.util.spelling import likely_choice

# The (arch, platform) pairs on which a case is claimed.
Support = frozenset[tuple[str, str]]


class Claim(NamedTuple):
    engine: str
    case: str
    arch: str
    platform: str


class _SidecarJson(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    claims: dict[str, Any]


class _GroupJson(msgspec.Struct, forbid_unknown_fields=True):
    cases: list[str]
    support: dict[str, list[str]]


class _SweepForm(_SidecarJson):
    claims: dict[str, list[_GroupJson]]


@dataclass(frozen=True)
class Sidecar:
    """Claims by engine and case id. A single graph's id is the stem of its file."""

    path: Path
    claims: Mapping[str, Mapping[str, Support]] = FrozenMap()
    # The (engine, id) pairs that the file lists more than once; `claims` has their union.
    repeated: tuple[tuple[str, str], ...] = ()

    @classmethod
    def read(cls, path: Path) -> "Sidecar":
        """A missing file means no claims."""
        return cls.parse(read_json(path), path) if is_present(path) else cls(path)

    @staticmethod
    def looks_sound(path: Path) -> bool:
        """Whether it is absent or has a sidecar's form. Much quicker than `read`."""
        form = _SweepForm if path.name == SWEEP_SIDECAR else _SidecarJson
        return not is_present(path) or skim_json(path, form)[0] is not None

    @classmethod
    def parse(cls, document: Any, path: Path) -> "Sidecar":
        """`path`'s name tells a sweep's sidecar from a single graph's."""
        claims, repeated = {}, []
        with in_file(path):
            for engine, listed in convert(document, _SidecarJson).claims.items():
                cases: dict[str, Support] = {}
                for ids, support in _groups(listed, path, f"claims.{engine}"):
                    for case in ids:
                        if case in cases:
                            repeated.append((engine, case))
                            cases[case] |= support
                        else:
                            cases[case] = support
                claims[engine] = FrozenMap(cases)
        return cls(path, FrozenMap(claims), tuple(repeated))

    def __iter__(self) -> Iterator[Claim]:
        for engine, cases in self.claims.items():
            for case, support in cases.items():
                for arch, platform in support:
                    yield Claim(engine, case, arch, platform)

    def __contains__(self, claim: Claim) -> bool:
        return (claim.arch, claim.platform) in self.claims.get(claim.engine, {}).get(claim.case, ())

    def changed(self, add: Iterable[Claim] = (), remove: Iterable[Claim] = ()) -> "Sidecar":
        claims = defaultdict(dict, {engine: dict(cases) for engine, cases in self.claims.items()})
        for engine, case, arch, platform in add:
            claims[engine][case] = claims[engine].get(case, frozenset()) | {(arch, platform)}
        for engine, case, arch, platform in remove:
            claims[engine][case] = claims[engine].get(case, frozenset()) - {(arch, platform)}
        return Sidecar(self.path, FrozenMap((e, FrozenMap(cases)) for e, cases in claims.items()))

    def canonical_text(self, before: "Sidecar | None" = None) -> str:
        """Sorted, but for an engine whose cases were in some other order before: they keep it."""
        listed = {}
        for engine, cases in self.claims.items():
            old = before.claims.get(engine, {}) if before else {}
            is_sorted = list(old) == list(chain(*_grouped(old, sorted(old)).values()))
            by_support = _grouped(cases, sorted(cases) if is_sorted else cases)
            if not is_sorted:
                by_support = {
                    s: by_support[s] for s in old.values() if s in by_support
                } | by_support
            groups = [{"cases": ids, "support": _by_arch(s)} for s, ids in by_support.items()]
            if groups:
                listed[engine] = groups if self.path.name == SWEEP_SIDECAR else groups[0]["support"]
        return spaced({"claims": listed, "version": 1})


def spaced(document: Any) -> str:
    """The form that upstream's checker insists on. It leaves the order of lists free."""
    return json.dumps(document, indent=2, sort_keys=True) + "\n"


def _grouped(cases: Mapping[str, Support], ids: Iterable[str]) -> dict[Support, list[str]]:
    by_support = defaultdict(list)
    for case in ids:
        if support := cases[case]:
            by_support[support].append(case)
    return by_support


def _groups(listed: Any, path: Path, where: str) -> Iterator[tuple[list[str], Support]]:
    if path.name != SWEEP_SIDECAR:
        support = _support(convert(listed, dict[str, list[str]], where), where)
        yield [path.name.removesuffix(SIDECAR_SUFFIX)], support
        return
    for position, group in enumerate(convert(listed, list[_GroupJson], where)):
        yield group.cases, _support(group.support, f"{where}[{position}].support")


def _support(by_arch: dict[str, list[str]], where: str) -> Support:
    for arch, platforms in by_arch.items():
        if not arch or ":" in arch:
            raise FieldError(where, f"{arch!r} is no architecture: give it up to the first colon")
        for platform in platforms:
            if platform not in PLATFORMS:
                meant = likely_choice(platform, PLATFORMS)
                raise FieldError(f"{where}.{arch}", f"unknown platform {platform!r}{meant}")
    return _shared(*[(arch, name) for arch, platforms in by_arch.items() for name in platforms])


@lru_cache(maxsize=2**12)
def _shared(*targets: tuple[str, str]) -> Support:
    """One object for equal sets, so that grouping cases by them compares no members."""
    return frozenset(targets)


@lru_cache(maxsize=2**12)
def _by_arch(support: Support) -> dict[str, list[str]]:
    by_arch = defaultdict(list)
    for arch, platform in sorted(support):
        by_arch[arch].append(platform)
    return by_arch

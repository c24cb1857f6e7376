"""Every claim that a suite's files hold, including those that no case reads."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim.suite.bundle import Bundle
from hipclaim.suite.suite import SIDECAR_SUFFIX, SWEEP_SIDECAR, Suite, is_sidecar
from hipclaim.util.errors import FileError
from hipclaim.util.files import read_json

_TOOLS_FOLDERS = (".git", ".dvc")


class Stray(NamedTuple):
    """A file that is a sidecar by its name or its content, and that no bundle reads."""

    path: Path
    claims: frozenset[Claim] | None  # None if it does not load.


@dataclass
class Ledger:
    """Each file is read once, when it is first needed."""

    suite: Suite
    _sidecars: dict[Path, Sidecar | FileError] = field(default_factory=dict)

    def sidecar(self, bundle: Bundle) -> Sidecar | FileError:
        if bundle.sidecar not in self._sidecars:
            try:
                self._sidecars[bundle.sidecar] = Sidecar.read(bundle.sidecar)
            except FileError as error:
                self._sidecars[bundle.sidecar] = error
        return self._sidecars[bundle.sidecar]

    def read_whole(self) -> "Ledger":
        """So that a lane accounts for the claims as they were when it began."""
        _ = self.claimants, self.case_ids
        return self

    @cached_property
    def sidecars(self) -> dict[Bundle, Sidecar | FileError]:
        return {bundle: self.sidecar(bundle) for bundle in self.suite.bundles()}

    @cached_property
    def strays(self) -> list[Stray]:
        return list(strays_in(self.suite, (bundle.sidecar for bundle in self.sidecars)))

    @cached_property
    def case_ids(self) -> dict[Bundle, frozenset[str] | None]:
        """Of each bundle that has claims. None for a sweep that cannot be listed."""
        claimed = (b for b, s in self.sidecars.items() if isinstance(s, Sidecar) and s.claims)
        return {bundle: bundle.case_ids() for bundle in claimed}

    @cached_property
    def claimants(self) -> Counter[Claimant]:
        """How many claims each has."""
        supports: Counter[tuple[str, frozenset[tuple[str, str]]]] = Counter()
        for sidecar in (s for s in self.sidecars.values() if isinstance(s, Sidecar)):
            for engine, cases in sidecar.claims.items():
                supports.update((engine, support) for support in cases.values())
        unread = (claim for stray in self.strays for claim in stray.claims or ())
        counts = Counter(map(Claimant.of, unread))
        for (engine, support), count in supports.items():
            for target in support:
                counts[Claimant(engine, *target)] += count
        return counts


def strays_in(suite: Suite, in_use: Iterable[Path]) -> Iterator[Stray]:
    """`in_use` is where the bundles have, or would have, their sidecars."""
    used = set(in_use)
    if not (others := sorted({*suite.sidecar_files(), *_candidates(suite)} - used)):
        return
    real = {os.path.realpath(path) for path in used}
    for path in (path for path in others if os.path.realpath(path) not in real):
        claims = _claims_in(path)
        is_apart = not path.is_relative_to(suite.bundles_folder)
        is_named = is_sidecar(path.name) or (is_apart and path.suffix == ".json")
        is_named |= claims is None and is_sidecar(path.name.lower().removesuffix(".txt"))
        # A copy of a sidecar that is read, as an editor or a merge leaves, hides nothing.
        has_more = claims and not claims <= _claims_beside(path, used)
        if has_more or (is_named and not is_hidden(suite, path)):
            yield Stray(path, claims)


def is_hidden(suite: Suite, path: Path) -> bool:
    return any(part.startswith(".") for part in path.relative_to(suite.root).parts)


def _candidates(suite: Suite) -> Iterator[Path]:
    """Under any name, and behind a dot too, where a suite's own walk does not look."""
    is_apart = os.path.realpath(suite.sidecars_folder) != os.path.realpath(suite.bundles_folder)
    for top in dict.fromkeys((suite.bundles_folder, suite.sidecars_folder)):
        takes_all = is_apart and top == suite.sidecars_folder
        for folder, folders, names in os.walk(top):
            folders[:] = (name for name in folders if name not in _TOOLS_FOLDERS)
            yield from (Path(folder, n) for n in names if takes_all or "support" in n.lower())


def _claims_in(path: Path) -> frozenset[Claim] | None:
    with suppress(FileError):
        document = read_json(path)
        stem = path.name.lstrip(".").partition(".support")[0]
        for name in (SWEEP_SIDECAR, stem + SIDECAR_SUFFIX):
            with suppress(FileError):
                return frozenset(Sidecar.parse(document, path.with_name(name)))
    return None


def _claims_beside(path: Path, used: set[Path]) -> set[Claim]:
    beside = (other for other in used if other.parent == path.parent)
    return {claim for other in beside for claim in _claims_in(other) or ()}

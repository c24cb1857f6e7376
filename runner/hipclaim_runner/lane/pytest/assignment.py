"""What another process, here or on another machine, needs in order to do its part of a lane."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from hipclaim.suite.bundle import Entry
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import HipclaimError
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.worker import Identity


@dataclass(frozen=True)
class Assignment:
    request: LaneRequest
    identity: Identity
    suite_folder: str
    bundles: tuple[str, ...]
    tests: frozenset[str]
    seconds_left: float = math.inf

    @classmethod
    def of(cls, request: LaneRequest, identity: Identity, entries: Iterable[Entry]) -> "Assignment":
        root, here, listed = request.suite.root, Path.cwd(), list(entries)
        # Another machine's checkout may lie anywhere, so long as its worker starts in it.
        related = root.is_relative_to(here) or here.is_relative_to(root)
        folder = os.path.relpath(root) if related else str(root)
        bundles = tuple(dict.fromkeys(entry.bundle.name for entry in listed))
        return cls(request, identity, folder, bundles, frozenset(entry.test for entry in listed))

    def here(self) -> "Assignment":
        """With this machine's copy of the suite."""
        root = Path(os.path.normpath(Path(self.suite_folder).absolute()))
        if (suite := Suite.at(root)) is None:
            raise HipclaimError(f"it has no suite at {root}; point it to one with //chdir=DIR")
        spec = replace(self.request.spec, suite=root)
        return replace(self, request=replace(self.request, suite=suite, spec=spec))

    def entries(self) -> list[Entry]:
        suite = self.request.suite
        listed = suite.entries(map(suite.bundle, self.bundles))
        return [entry for entry in listed if entry.test in self.tests]

"""The claims that apply to a lane."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hipclaim.bundle import UNLISTED, Entry
from hipclaim.errors import FileError
from hipclaim.sidecar import Claim, Sidecar
from hipclaim_runner.worker import Identity


@dataclass
class Claims:
    """The claims of one engine on one target. Each sidecar is read once, when first needed."""

    identity: Identity
    _sidecars: dict[Path, Sidecar | FileError] = field(default_factory=dict)

    def problem(self, entry: Entry) -> FileError | None:
        sidecar = self._sidecar(entry)
        return sidecar if isinstance(sidecar, FileError) else None

    def holds(self, entry: Entry) -> bool:
        sidecar = self._sidecar(entry)
        if isinstance(sidecar, FileError):
            return False
        engine, arch, platform = self.claimant
        ids = sidecar.claims.get(engine, ()) if entry.id == UNLISTED else (entry.id,)
        return any(Claim(engine, case, arch, platform) in sidecar for case in ids)

    @cached_property
    def claimant(self) -> tuple[str, str, str]:
        return self.identity.engine, self.identity.arch, self.identity.target.platform

    def other_claimants(self) -> list[tuple[str, str, str]]:
        """Whose claims the sidecars that were read do hold."""
        sidecars = (s for s in self._sidecars.values() if isinstance(s, Sidecar))
        found = {(c.engine, c.arch, c.platform) for sidecar in sidecars for c in sidecar}
        return sorted(found - {self.claimant})

    def _sidecar(self, entry: Entry) -> Sidecar | FileError:
        path = entry.bundle.sidecar
        if path not in self._sidecars:
            try:
                self._sidecars[path] = Sidecar.read(path)
            except FileError as error:
                self._sidecars[path] = error
        return self._sidecars[path]

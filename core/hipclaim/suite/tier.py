"""A tier: which tests it holds on a target, and how long it may take."""

import re
from dataclasses import dataclass

from hipclaim.engine.emulation import hardware_arch
from hipclaim.util.patterns import matches_any


@dataclass(frozen=True)
class Exclusion:
    label: str  # Its place in the file.
    patterns: tuple[str, ...]
    platform: str | None = None
    archs: re.Pattern[str] | None = None

    def applies(self, test: str, arch: str, platform: str) -> bool:
        return (
            self.platform in (None, platform)
            and (self.archs is None or any(map(self.archs.fullmatch, (arch, hardware_arch(arch)))))
            and matches_any(test, self.patterns)
        )


@dataclass(frozen=True)
class Tier:
    patterns: tuple[str, ...]
    exclusions: tuple[Exclusion, ...] = ()
    time_limit: float | None = None  # In seconds, for the whole tier.

    def holds(self, test: str, arch: str, platform: str) -> bool:
        return matches_any(test, self.patterns) and not self.excluding(test, arch, platform)

    def excluding(self, test: str, arch: str, platform: str) -> Exclusion | None:
        return next((e for e in self.exclusions if e.applies(test, arch, platform)), None)

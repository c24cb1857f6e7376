"""Claims that no lane will ever check, since a skip or an exclusion keeps their case from it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from hipclaim.case import Case
from hipclaim.categories import CATEGORIES_FILE, Categories
from hipclaim.config import EngineConfig
from hipclaim.errors import FileError, shown
from hipclaim.patterns import matches_any
from hipclaim.suite import Suite
from hipclaim_scripts._survey import Finding, LoadedBundle
from hipclaim_scripts._wording import counted, first_few


@dataclass
class Obstacles:
    """A suite's configurations and tiers. A file that does not load is an error, and no more."""

    configs: dict[str, EngineConfig] = field(default_factory=dict)
    categories: Categories | None = None  # The suite's file, if it has one that loads.
    errors: list[Finding] = field(default_factory=list)

    @classmethod
    def read(cls, suite: Suite) -> "Obstacles":
        found = cls()
        patterns = ("config/*.toml", "test_categories*.yaml", "config/test_categories*.yaml")
        for path in (path for pattern in patterns for path in sorted(suite.root.glob(pattern))):
            try:
                if path.suffix == ".toml":
                    if not path.name.startswith("."):
                        found.configs[path.stem] = EngineConfig.read(path).for_solver(None)
                elif path == suite.root / CATEGORIES_FILE:
                    found.categories = Categories.read(path)
                else:
                    Categories.read(path)
            except FileError as error:
                remedy = "correct what is named here; until then no lane that reads it starts"
                found.errors.append(Finding(error.path, error.cause, remedy))
        return found

    def unchecked_claims(self, loaded: LoadedBundle) -> Iterator[Finding]:
        """One warning for each engine, target and cause."""
        if (sidecar := loaded.sidecar) is None:
            return
        ids = defaultdict(list)
        for engine, claimed in sidecar.claims.items():
            config = self.configs.get(engine, EngineConfig())
            by_target = defaultdict(list)
            for case_id in claimed.keys() & self._at_risk(loaded, config):
                for target in claimed[case_id]:
                    by_target[target].append(case_id)
            for (arch, platform), case_ids in by_target.items():
                there = config.for_target(arch, platform)
                for case_id in case_ids:
                    case = loaded.cases[case_id]
                    if cause := self._cause(case, engine, there, arch, platform):
                        ids[engine, arch, platform, cause].append(case_id)
        for (engine, arch, platform, cause), case_ids in sorted(ids.items()):
            yield Finding(
                sidecar.path,
                f"claims.{engine}: no lane on {arch} {platform} checks "
                f"{counted(len(case_ids), 'claim')} ({first_few(sorted(case_ids), 3)}): {cause}",
                "let the case run there, or remove the claim with `hipclaim retract`",
                is_error=False,
            )

    def _at_risk(self, loaded: LoadedBundle, config: EngineConfig) -> set[str]:
        """The cases for which `_cause` may find one, on any target. They are usually few."""
        patterns = tuple(pattern for skip in config.test_skips for pattern in skip.filters)
        tiers = self.categories.tiers.values() if self.categories else ()
        patterns += tuple(p for tier in tiers for each in tier.exclusions for p in each.patterns)
        tiered = tuple(pattern for tier in tiers for pattern in tier.patterns)
        return {
            case_id
            for case_id, case in loaded.cases.items()
            if case.metadata.gpu_architecture
            or (patterns and matches_any(case.test, patterns))
            or (self.categories and not matches_any(case.test, tiered))
        }

    def _cause(
        self, case: Case, engine: str, config: EngineConfig, arch: str, platform: str
    ) -> str | None:
        for skip in config.test_skips:
            if matches_any(case.test, skip.filters):
                return f"skipped by {skip.label} of config/{engine}.toml"
        wanted = (case.metadata.gpu_architecture or "").partition(":")[0]
        if wanted and wanted != arch:
            return f"the metadata's gpu_architecture is {wanted}"
        if not self.categories or not self.categories.path:
            return None
        labels = []
        for tier in self.categories.tiers.values():
            if matches_any(case.test, tier.patterns):
                if not (exclusion := tier.excluding(case.test, arch, platform)):
                    return None
                labels.append(exclusion.label)
        file = shown(self.categories.path)
        if labels:
            return f"excluded by {first_few(list(dict.fromkeys(labels)), 2)} of {file}"
        return f"in no tier of {file}"

"""A suite's tiers: those of its `test_categories.yaml`, or else one for each folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hipclaim.suite.suite import CATEGORIES_FILE, TIERS
from hipclaim.suite.tier import Tier
from hipclaim.util.errors import FileError, HipclaimError, shown
from hipclaim.util.files import is_present
from hipclaim.util.patterns import matches_any
from hipclaim.util.schema import FrozenMap
from hipclaim.util.spelling import did_you_mean


@dataclass(frozen=True)
class Categories:
    tiers: Mapping[str, Tier]
    path: Path | None = None

    @classmethod
    def find(cls, suite_root: Path, given: Path | None = None) -> "Categories":
        """The file that was given, or the suite's, or else the default."""
        path = given or suite_root / CATEGORIES_FILE
        if given or is_present(path):
            return cls.read(path)
        if is_present(misnamed := path.with_suffix(".yml")):
            raise FileError(misnamed, f"is not read under this name: call it {CATEGORIES_FILE}")
        return cls.default()

    @classmethod
    def default(cls) -> "Categories":
        """Each tier is its own folder and those before it."""
        tiers, patterns = {}, list[str]()
        for name in TIERS:
            patterns += [f"{name}_*", f"{name}.*"]
            tiers[name] = Tier(tuple(patterns))
        return cls(FrozenMap(tiers))

    @classmethod
    def read(cls, path: Path) -> "Categories":
        from hipclaim.suite.categories_yaml import read_tiers  # PyYAML is slow to import.

        return cls(FrozenMap(read_tiers(path)), path)

    def holds_everywhere(self, test: str) -> bool:
        """Whether some tier holds it with no exclusion, on any target."""
        return any(
            matches_any(test, tier.patterns)
            and not any(matches_any(test, each.patterns) for each in tier.exclusions)
            for tier in self.tiers.values()
        )

    def tier(self, name: str) -> Tier:
        if name not in self.tiers:
            where = f" in {shown(self.path)}" if self.path else ""
            raise HipclaimError(
                f"no tier{where} is called {name!r}{did_you_mean(name, self.tiers)}; "
                f"there are {', '.join(self.tiers)}"
            )
        return self.tiers[name]

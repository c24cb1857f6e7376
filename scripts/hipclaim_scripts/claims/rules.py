"""The files beside a suite's bundles that decide which claims its lanes check."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path

from hipclaim.claims.obstacles import Obstacle, obstacles_to
from hipclaim.suite.case import Case
from hipclaim.suite.categories import CATEGORIES_FILE, Categories
from hipclaim.suite.config import EngineConfig
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError

RULE_FILES = ("config/*.toml", "test_categories*.yaml", "config/test_categories*.yaml")


@dataclass
class Rules:
    """A file that does not load is an error, and no more."""

    configs: dict[str, EngineConfig] = field(default_factory=dict)  # By engine.
    categories: Categories = field(default_factory=Categories.default)
    # Those for `--categories`, by their paths within the suite.
    other_categories: dict[str, Categories] = field(default_factory=dict)
    errors: list[FileError] = field(default_factory=list)

    @classmethod
    def read(cls, root: Path) -> "Rules":
        found = cls()
        for path in (path for pattern in RULE_FILES for path in sorted(root.glob(pattern))):
            try:
                if path.suffix == ".toml":
                    if not path.name.startswith("."):
                        found.configs[path.stem] = EngineConfig.read(path)
                elif path == root / CATEGORIES_FILE:
                    found.categories = Categories.read(path)
                else:
                    name = path.relative_to(root).as_posix()
                    found.other_categories[name] = Categories.read(path)
            except FileError as error:
                found.errors.append(error)
        return found

    def config(self, engine: str) -> EngineConfig:
        return self.configs.get(engine) or _NO_CONFIG

    def obstacles(
        self, case: Case, engine: str, targets: Iterable[tuple[str, str]]
    ) -> Iterator[tuple[tuple[str, str], Obstacle]]:
        """Raises `FileError` for a damaged DVC pointer."""
        return obstacles_to(case, targets, self.config(engine), [self.categories])


_NO_CONFIG = EngineConfig()


def known_engines(suite: Suite) -> set[str]:
    configured = {path.stem for path in suite.root.glob("config/*.toml")}
    return configured | entry_points(group="hipclaim.engines").names

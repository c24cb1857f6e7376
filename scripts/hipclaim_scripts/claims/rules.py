"""The files beside a suite's bundles that decide how its lanes check claims."""

from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path

from hipclaim.suite.categories import Categories
from hipclaim.suite.config import EngineConfig, config_name
from hipclaim.suite.suite import CATEGORIES_FILE, Suite
from hipclaim.util.errors import FileError

RULE_FILES = ("config/*.toml", "test_categories*.yaml", "config/test_categories*.yaml")


@dataclass
class SuiteRules:
    """A file that does not load is an error, and no more."""

    configs: dict[str, EngineConfig] = field(default_factory=dict)  # By the file's name.
    categories: Categories = field(default_factory=Categories.default)
    # Those for `--categories`, by their paths within the suite.
    other_categories: dict[str, Categories] = field(default_factory=dict)
    errors: list[FileError] = field(default_factory=list)

    @classmethod
    def read(cls, root: Path) -> "SuiteRules":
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
        return self.configs[name] if (name := config_name(engine, self.configs)) else EngineConfig()


def known_engines(suite: Suite) -> set[str]:
    configured = {path.stem for path in suite.root.glob("config/*.toml")}
    return configured | entry_points(group="hipclaim.engines").names

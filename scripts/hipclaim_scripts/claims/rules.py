"""The files beside a suite's bundles that decide which claims its lanes check, and how strictly."""

from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from pathlib import Path

from msgspec import structs

from hipclaim.claims.obstacles import Obstacle, always_applies, may_apply
from hipclaim.claims.verdict import Gap
from hipclaim.suite.case import Case
from hipclaim.suite.categories import Categories
from hipclaim.suite.config import ConfigEntry, EngineConfig, config_name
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


def variants(config: EngineConfig, test: str, arch: str, platform: str) -> list[EngineConfig]:
    """The overrides and numerics that may judge a case: those that always do, alone and with each
    one that turns on the solver or the product."""
    judging = replace(config, test_skips=(), known_failures=(), knobs=()).for_test(test)
    judging = judging.keeping(lambda entry: may_apply(entry, arch, platform))
    usual = [entry for entry in judging if always_applies(entry, arch)]
    choices = [usual, *([*usual, entry] for entry in judging if entry not in usual)]
    return [judging.keeping(chosen.__contains__) for chosen in choices if chosen]


def essence(entry: ConfigEntry) -> ConfigEntry:
    """Without what has no effect: its position, and its reason."""
    return structs.replace(entry, label="", reason="")


def laxness(case: Case, config: EngineConfig) -> Obstacle | None:
    """`config` is one of the case's variants. The obstacle is certain if that could be computed."""
    from hipclaim_runner.case.judges import Unverifiable  # These load NumPy.
    from hipclaim_runner.case.laxness import lax_entry

    try:
        label = lax_entry(case, config)
    except Unverifiable as error:
        labels = ", ".join(entry.label for entry in config)
        reason = f"zeros may pass by {labels}, and nothing here can tell: {error}"
        return Obstacle(Gap.OVERRIDE, reason, certain=False)
    return Obstacle(Gap.OVERRIDE, f"{label} would let an output of zeros pass") if label else None

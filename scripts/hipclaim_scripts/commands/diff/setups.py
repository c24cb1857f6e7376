"""A suite's files other than bundles and sidecars, now and at a commit. None of them is run."""

import ast
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path, PurePosixPath

from hipclaim.engine.naming import DEFAULT_ENGINE
from hipclaim.suite.project import Project
from hipclaim.suite.suite import PROJECT_FILE
from hipclaim.util.errors import FileError, HipclaimError
from hipclaim.util.files import read_bytes, write_bytes
from hipclaim_scripts.claims.rules import RULE_FILES, SuiteRules
from hipclaim_scripts.commands.diff.trees import Commit

_SETUP_FILES = [f"/{pattern}" for pattern in (PROJECT_FILE, *RULE_FILES)]


@dataclass
class SuiteSetup:
    root: Path
    rules: SuiteRules
    contents: dict[str, bytes] = field(default_factory=dict)  # Of the rules' files, by name.
    tier: str = "quick"  # These three are the project's defaults.
    engine: str | None = DEFAULT_ENGINE  # Its name. None for a file that does not spell it out.
    ops_source: bytes = b""

    @classmethod
    def now(cls, root: Path) -> "SuiteSetup":
        return cls._read(root, lambda name: _on_disk(root / name))

    @classmethod
    def at(cls, commit: Commit, suite_root: Path, scratch: Path) -> "SuiteSetup":
        folder = suite_root.resolve().relative_to(commit.top).as_posix()

        def content(name: str) -> bytes:
            if blob := commit.blob(f"{folder}/{name}"):
                return commit.read([blob])[blob]
            return _on_disk(suite_root / name)  # Beyond git, it is taken to be as it is now.

        for below in ("", "config/"):
            for name in (below + leaf for leaf in commit.names_in(f"{folder}/{below}")):
                if any(map(PurePosixPath("/", name).match, _SETUP_FILES)):
                    write_bytes(scratch / name, content(name))
        return cls._read(scratch, content)

    @classmethod
    def _read(cls, root: Path, content: Callable[[str], bytes]) -> "SuiteSetup":
        setup = cls(root, SuiteRules.read(root))
        for path in (path for pattern in RULE_FILES for path in root.glob(pattern)):
            setup.contents[path.relative_to(root).as_posix()] = _lines(_on_disk(path))
        try:
            project = Project(root)
        except FileError as error:
            setup.rules.errors.append(error)
            return setup
        setup.tier = project.tier() or setup.tier
        setup.ops_source = b"".join(_lines(content(name)) for name in project.ops_as_written())
        if engine := project.engine_file():
            setup.engine = _name_in(content(engine[0]), engine[1] or "Engine")
        elif name := project.engine():
            setup.engine = None if ":" in name else name
        return setup

    def differs_from(self, other: "SuiteSetup") -> bool:
        ours, theirs = ((s.contents, s.tier, s.engine, s.ops_source) for s in (self, other))
        return ours != theirs

    def may_test_by_default(self, engine: str) -> bool:
        if self.engine is None:
            return engine not in entry_points(group="hipclaim.engines").names
        return engine == self.engine

    def holds_by_default(self, test: str, arch: str, platform: str) -> bool:
        tier = self.rules.categories.tiers.get(self.tier)
        return tier is not None and tier.holds(test, arch, platform)


def _on_disk(path: Path) -> bytes:
    with suppress(HipclaimError):
        return read_bytes(path)
    return b""


def _lines(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def _name_in(source: bytes, member: str) -> str | None:
    """The `name` that a Python file's class gives itself as plain text."""
    with suppress(SyntaxError, ValueError, RecursionError):
        classes = (node for node in ast.parse(source).body if isinstance(node, ast.ClassDef))
        for statement in (each for node in classes if node.name == member for each in node.body):
            match statement:
                case ast.Assign([ast.Name("name")], ast.Constant(str(name))) | ast.AnnAssign(
                    ast.Name("name"), _, ast.Constant(str(name))
                ):
                    return name
    return None

"""The tuning store: each solver's best parameters and time, as sorted JSON Lines."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import msgspec

from hipclaim.engine.architectures import PLATFORMS, architecture_meant
from hipclaim.engine.device import Target
from hipclaim.graph.graph import Graph
from hipclaim.graph.identity import problem_text
from hipclaim.util.errors import FieldError, FileError, shown
from hipclaim.util.files import is_present, numbered_lines, parse_json_line, read_text, write_text
from hipclaim.util.outputs import OutputKind
from hipclaim.util.schema import convert
from hipclaim.util.spelling import likely_choice, mistyped

VERSION = 1
_SECONDS_FOR_LOCK = 120


class _Header(msgspec.Struct):
    tuning_store_version: int


class Tuned(msgspec.Struct, frozen=True, order=True, forbid_unknown_fields=True):
    """One solver's best on one problem and target."""

    engine: str
    arch: str
    platform: str
    problem: str
    solver: str
    id: int | None
    parameters: str
    seconds: Annotated[float, msgspec.Meta(gt=0)]

    @property
    def place(self) -> tuple[str, str, str, str]:
        """Entries of one place compete."""
        return self.engine, self.arch, self.platform, self.problem


@dataclass(frozen=True)
class Store:
    path: Path
    by_problem: Mapping[str, tuple[Tuned, ...]]  # From the fastest.
    unreadable: tuple[str, ...] = ()  # Lines. They are kept, for a person to mend.
    warnings: tuple[str, ...] = ()
    digest: str = ""

    @classmethod
    def read(cls, path: Path) -> "Store":
        text = read_text(path)
        lines = numbered_lines(text)
        if header := next(lines, None):
            _check_header(*header, path)
        found, unreadable, warnings = defaultdict(list), [], []
        for number, line in lines:
            try:
                entry = _entry(number, line, path)
                _check_target(entry, path)
                found[entry.problem].append(entry)
            except FileError as error:
                unreadable.append(line)
                warnings.append(f"{shown(path)}: line {number} is passed over: {error.cause}")
        by_problem = {
            problem: tuple(sorted(entries, key=lambda entry: (entry.seconds, entry.solver)))
            for problem, entries in found.items()
        }
        digest = hashlib.sha256(text.encode()).hexdigest()[:16]
        return cls(path, by_problem, tuple(unreadable), tuple(warnings), digest)

    @classmethod
    def read_or_empty(cls, path: Path) -> "Store":
        return cls.read(path) if is_present(path) else cls(path, {})

    def entries(self) -> list[Tuned]:
        return [entry for entries in self.by_problem.values() for entry in entries]

    def find(self, engine: str, target: Target, graph: Graph) -> list[Tuned]:
        """From the fastest. They may be outdated: only the engine can tell."""
        place = (engine, target.arch, target.platform, problem_text(graph))
        return [entry for entry in self.by_problem.get(place[-1], ()) if entry.place == place]

    def engines_like(self, engine: str, graph: Graph) -> list[str]:
        """The names in this problem's entries that look like typos for the engine's."""
        others = {entry.engine for entry in self.by_problem.get(problem_text(graph), ())} - {engine}
        return sorted(other for other in others if mistyped(other, [engine]))

    def about(self, graph: Graph) -> "Store":
        """The part that is worth sending to a worker."""
        problem = problem_text(graph)
        part = {problem: self.by_problem.get(problem, ())}
        return replace(self, by_problem=part, unreadable=(), warnings=())


TUNING_STORE = OutputKind("tuning store", Store.read)


def update(path: Path, drop: Callable[[Tuned], bool], add: Iterable[Tuned] = ()) -> int:
    """Returns how many were dropped. Writers take turns, and each replaces the file whole."""
    from filelock import FileLock, Timeout

    real = Path(os.path.realpath(path))
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(real.with_name(f".{real.name}.lock"), timeout=_SECONDS_FOR_LOCK):
            store = Store.read_or_empty(path)
            kept = [entry for entry in store.entries() if not drop(entry)]
            rows = sorted(json.dumps(msgspec.structs.asdict(entry)) for entry in {*kept, *add})
            lines = [json.dumps(msgspec.structs.asdict(_Header(VERSION))), *rows, *store.unreadable]
            write_text(path, "".join(f"{line}\n" for line in lines))
    except Timeout:
        raise FileError(path, f"another writer has held it for {_SECONDS_FOR_LOCK} s") from None
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror}") from None
    return len(store.entries()) - len(kept)


def _entry(number: int, line: str, path: Path) -> Tuned:
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(line, type=Tuned)
    try:  # The slow way, which explains more.
        return convert(parse_json_line(number, line, path), Tuned)
    except FieldError as error:
        raise FileError(path, str(error)) from None


def _check_target(entry: Tuned, path: Path) -> None:
    """No lane would ever match a misspelt one."""
    if entry.platform not in PLATFORMS:
        hint = likely_choice(entry.platform, PLATFORMS)
        raise FileError(path, f"platform: unknown platform {entry.platform!r}{hint}")
    name = entry.arch.partition(":")[0]
    if (meant := architecture_meant(name) or name) != entry.arch:
        cause = f"unknown architecture {entry.arch!r} (did you mean {meant!r}?)"
        raise FileError(path, f"arch: {cause}")


def _check_header(number: int, line: str, path: Path) -> None:
    try:
        version = convert(parse_json_line(number, line, path), _Header).tuning_store_version
    except (FieldError, FileError) as error:
        raise FileError(path, f"is no tuning store: {error.cause}") from None
    if version != VERSION:
        raise FileError(path, f"is a tuning store of version {version}, and {VERSION} is known")

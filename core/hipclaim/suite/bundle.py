"""Bundles: a single graph, or a sweep of cases over one template."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Literal

import msgspec

from hipclaim.graph.graph import Graph
from hipclaim.suite.absent import refuse_values_for
from hipclaim.suite.case import Case
from hipclaim.suite.golden import NO_GOLDEN, find_golden
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.metadata import Metadata, parse_metadata
from hipclaim.suite.template import Template, TensorPatch
from hipclaim.util.errors import FieldError, FileError, in_file
from hipclaim.util.files import is_present, parse_json, read_json, read_text
from hipclaim.util.limits import MAX_SWEEP_CASES
from hipclaim.util.schema import convert, keys_of, without_unknown

SWEEP_FILE = "sweep.json"
TEMPLATE_FILE = "graph.template.json"
METADATA_SUFFIX = ".meta.json"
# In place of a case's id in the test name of a sweep whose cases cannot be listed.
UNLISTED = "*"


class _SweepJson(msgspec.Struct):
    cases: Annotated[list[Any], msgspec.Meta(max_length=MAX_SWEEP_CASES)]
    version: Literal[1, 2] = 1


class _Unread:
    """In place of a case that is only counted."""


class _UnreadSweep(msgspec.Struct):
    cases: list[_Unread]


class _IdJson(msgspec.Struct):
    id: str


class _IdsJson(msgspec.Struct):
    cases: Annotated[list[_IdJson], msgspec.Meta(max_length=MAX_SWEEP_CASES)]


class _GoldenJson(msgspec.Struct):
    path: str


class _CaseJson(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(min_length=1)]
    values: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    golden: _GoldenJson | None = None
    tensor_patches: tuple[TensorPatch, ...] | None = None
    absent_tensors: Annotated[tuple[int, ...], msgspec.Meta(min_length=1)] | None = None


def name_piece(text: str) -> str:
    """Text as a test name has it. Upstream replaces each byte of a character, not the whole."""
    if text.isascii() and text.isidentifier():
        return text
    return re.sub(rb"\W", b"_", text.encode(errors="replace")).decode()


@dataclass(frozen=True)
class Bundle:
    root: Path  # The folder that holds the tiers.
    name: str  # Its graph or its `sweep.json`, below the root, with forward slashes.
    sidecar: Path

    @cached_property
    def path(self) -> Path:
        return self.root / self.name

    @cached_property
    def is_sweep(self) -> bool:
        return PurePosixPath(self.name).name == SWEEP_FILE

    @property
    def tier(self) -> str:
        return self.name.partition("/")[0]

    @cached_property
    def test_prefix(self) -> str:
        return "_".join(map(name_piece, self.name.split("/")[:-1]))

    def entries(self) -> list["Entry"]:
        """Its cases, not yet expanded. A fault shows when the case that it affects is loaded."""
        if not self.is_sweep:
            return [self._entry(self.path.stem, None)]
        try:
            sweep = _read_sweep(self.path)
        except (FieldError, FileError) as error:
            problem = error if isinstance(error, FileError) else FileError(self.path, str(error))
            return [Entry(f"{self.test_prefix}.{UNLISTED}", self, UNLISTED, problem=problem)]
        cases = enumerate(sweep.cases)
        return [self._entry(_id_of(case, at), case, sweep.version) for at, case in cases]

    def case_ids(self) -> frozenset[str] | None:
        """Much quicker than `entries`. None if the sweep is too broken to tell."""
        if not self.is_sweep:
            return frozenset({self.path.stem})
        try:
            listed = msgspec.json.decode(read_text(self.path), type=_IdsJson)
        except (FileError, msgspec.MsgspecError, RecursionError):
            return None
        return frozenset(case.id for case in listed.cases)

    @cached_property
    def template(self) -> Template:
        path = self.path.with_name(TEMPLATE_FILE)
        with in_file(path):
            return Template(read_json(path))

    def _entry(self, case_id: str, document: Any, version: int = 1) -> "Entry":
        test = f"{self.test_prefix}.{name_piece(case_id)}"
        return Entry(test, self, case_id, document, sweep_version=version)


def _read_sweep(path: Path) -> _SweepJson:
    text = read_text(path)
    if text.count(",") >= MAX_SWEEP_CASES:  # Else it cannot have too many.
        _count_cases(text, path)
    return convert(parse_json(text, path), _SweepJson)


def _count_cases(text: str, path: Path) -> None:
    """Keeping none, since too many would take gigabytes to parse."""
    numbers = count(1)

    def count_one(*_: object) -> _Unread:
        if next(numbers) > MAX_SWEEP_CASES:
            raise FileError(path, f"has more than the limit of {MAX_SWEEP_CASES} cases; split it")
        return _Unread()

    with suppress(msgspec.MsgspecError, RecursionError):  # Parsing it will say what is wrong.
        msgspec.json.decode(text, type=_UnreadSweep, dec_hook=count_one)


def _id_of(case: Any, position: int) -> str:
    given = case.get("id") if isinstance(case, dict) else None
    return given if isinstance(given, str) and given else f"cases[{position}]"


@dataclass(frozen=True)
class Entry:
    """A case as its bundle lists it: enough to select it, and to load it if it is selected."""

    test: str
    bundle: Bundle
    id: str  # Within a sweep; or the stem of a single graph's file.
    document: Any = field(default=None, repr=False, compare=False)
    problem: FileError | None = field(default=None, compare=False)
    sweep_version: int = field(default=1, compare=False)

    def load(self) -> Case:
        """Raises `FileError`, which names the file, the case and the field."""
        if self.problem:
            raise self.problem.with_traceback(None)
        try:
            return self._load_from_sweep() if self.bundle.is_sweep else self._load_single()
        except FieldError as error:
            where = f"case {self.id!r}: " if self.bundle.is_sweep else ""
            raise FileError(self.bundle.path, f"{where}{error}") from None
        except OSError as error:  # While looking for golden files.
            cause = f"case {self.id!r}: golden data cannot be read: {error.strerror}"
            raise FileError(self.bundle.path, cause) from None

    def unused_values(self) -> list[str]:
        """The values that the template never reads, of a case that loads."""
        return self.bundle.template.unused(self.document.get("values", {})) if self.document else []

    def _load_single(self) -> Case:
        path = self.bundle.path
        graph = parse_graph(read_json(path))
        meta_path = path.with_name(path.stem + METADATA_SUFFIX)
        given = read_json(meta_path) if is_present(meta_path) else {}
        with in_file(meta_path):
            metadata = parse_metadata(given, graph, "")
        return self._case(graph, metadata, path.parent, f"{path.stem}.", None)

    def _load_from_sweep(self) -> Case:
        document = self.document
        if isinstance(document, dict):
            document = without_unknown(document, keys_of(_CaseJson), "")
        listed = convert(document, _CaseJson)
        expanded = self._template_for(listed).expand(listed.values, listed.tensor_patches or ())
        try:
            graph = parse_graph(expanded)
        except FieldError as error:
            origin = f"it comes from {TEMPLATE_FILE} or from the case's values"
            origin += " or absent_tensors" * bool(listed.absent_tensors)
            raise FieldError(error.field, f"{error.cause}; {origin}") from None
        metadata = parse_metadata(listed.metadata, graph, "metadata")
        written = listed.golden.path if listed.golden else None
        folder = None if written is None else self._golden_folder(written)
        return self._case(graph, metadata, folder, "", written)

    def _template_for(self, listed: _CaseJson) -> Template:
        if not (absent := listed.absent_tensors):
            return self.bundle.template
        faults = {
            "needs the sweep's version to be 2": self.sweep_version < 2,
            "needs format_version 2 in the metadata": listed.metadata.get("format_version") != 2,
            "names a uid twice": len(set(absent)) < len(absent),
            "does not go with golden data": listed.golden is not None,
        }
        if cause := next((cause for cause, holds in faults.items() if holds), None):
            raise FieldError("absent_tensors", cause)
        refuse_values_for(absent, listed.values)
        return self.bundle.template.without(absent)

    def _golden_folder(self, written: str) -> Path:
        given = PureWindowsPath(written)  # Takes either kind of slash.
        path = Path(os.path.normpath(self.bundle.path.parent.joinpath(*given.parts)))
        if given.anchor or "\0" in written or not path.parent.is_relative_to(self.bundle.root):
            raise FieldError("golden.path", f"{written!r} leads outside the suite's bundles")
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()  # From Python 3.14, `is_dir` hides every other error too.
        folder = path if path.is_dir() else path.parent
        # A suite ignores such a folder, so its links are not checked.
        if any(name.startswith(".") for name in folder.relative_to(self.bundle.root).parts):
            raise FieldError("golden.path", f"{written!r} has a folder that begins with a dot")
        return folder

    def _case(
        self, graph: Graph, metadata: Metadata, folder: Path | None, prefix: str, path: str | None
    ) -> Case:
        """The case, with the golden data in `folder` once its shapes are known to make sense."""
        if metadata.expected_rejection:
            return Case(self.test, graph, metadata)
        if contradiction := graph.contradiction():
            raise FieldError("", contradiction)
        golden = find_golden(folder, prefix, graph, path) if folder else NO_GOLDEN
        if metadata.aliases and golden.is_named():
            raise FieldError("aliases", "golden data stores each tensor apart, so none is a view")
        return Case(self.test, graph, metadata, golden)

"""A case's stored tensors: raw files on disk, or only a DVC pointer to them."""

import hashlib
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path, PureWindowsPath

from hipclaim.graph.graph import Graph
from hipclaim.graph.tensor import Tensor
from hipclaim.util.errors import FileError, being
from hipclaim.util.files import is_present, read_text
from hipclaim.util.limits import MAX_YAML_CHARACTERS
from hipclaim.util.schema import FrozenMap


class Absence(IntEnum):
    """How stored data is absent, from the most easily mended up."""

    NOT_FETCHED = 1
    UNLISTED = 2  # The case names it, and there is neither a file nor a pointer to one.
    INCOMPLETE = 3  # Even with all that the pointers list, it is no whole set.


@dataclass(frozen=True)
class Golden:
    """Files by uid. Both sets are all or nothing, and outputs mean nothing without inputs."""

    inputs: Mapping[int, Path] = FrozenMap()
    outputs: Mapping[int, Path] = FrozenMap()
    # Where the case's files would be, whether or not they are; and the pointer to them.
    named: tuple[Path, ...] = ()
    pointer: Path | None = None
    input_files: tuple[Path, ...] = ()  # Those of `named` that make a whole set.
    output_files: tuple[Path, ...] = ()
    written: str | None = None  # A sweep case's `golden.path`.

    @property
    def files(self) -> dict[int, Path]:
        """Each tensor's own file, which for an output holds its result."""
        unchanged = {uid: path for uid, path in self.inputs.items() if uid not in self.before}
        return {**unchanged, **self.outputs}

    @property
    def before(self) -> dict[int, Path]:
        """The first values of the inputs that are updated in place."""
        return {u: p for u, p in self.inputs.items() if p.name.endswith(file_name(u, before=True))}

    def recorded(self) -> dict[str, str]:
        """The MD5 that the DVC pointer gives for each file, by name."""
        return _pointed_at(self.pointer) if self.pointer and is_present(self.pointer) else {}

    def checksums(self) -> dict[str, str]:
        """Each file's MD5, from DVC if need be: the same with or without the data on disk."""
        recorded = self.recorded()
        sums = {path.name: self._sums[path] or recorded.get(path.name) for path in self.named}
        return {name: md5 for name, md5 in sums.items() if md5}

    def is_named(self) -> bool:
        """Whether the case has stored data, on disk or not."""
        return self.written is not None or bool(self._pointers or self._known)

    def may_have_outputs(self) -> bool:
        """Once its data is fetched."""
        return not self._known.isdisjoint(self.output_files) if self._known else self.is_named()

    @property
    def missing(self) -> tuple[Path, ...]:
        """The files that its stored data needs, and that are not on disk."""
        if not self.is_named():
            return ()
        # Inputs alone are a whole set: a reference then supplies the outputs.
        whole = self.input_files + (self.output_files if self.may_have_outputs() else ())
        return tuple(path for path in whole if not path.is_file())

    def absence(self) -> tuple[Absence, Path] | None:
        """With one of the missing files, if there are any."""
        missing = self.missing
        for path in (path for path in missing if path not in self._known):
            return Absence.INCOMPLETE if self._known else Absence.UNLISTED, path
        return (Absence.NOT_FETCHED, missing[0]) if missing else None

    def altered_file(self) -> Path | None:
        """One on disk that is not what its pointer says."""
        listed = (p for p in (*self.inputs.values(), *self.outputs.values()) if p in self._listed)
        return next((path for path in listed if self._sums[path] != self._listed[path]), None)

    @cached_property
    def _sums(self) -> dict[Path, str | None]:
        return {path: _md5(path) for path in self.named}

    @cached_property
    def _pointers(self) -> list[Path]:
        """Besides the usual one: any that the case names, and those that `dvc add FILE` makes."""
        if self.pointer is None:
            return []
        others = [path.with_name(f"{path.name}.dvc") for path in self.named]
        if self.written and self.written.endswith(".dvc"):
            others.append(self.pointer.with_name(PureWindowsPath(self.written).name))
        return list(filter(is_present, dict.fromkeys([self.pointer, *others])))

    @cached_property
    def _listed(self) -> dict[Path, str]:
        sums = {name: md5 for each in self._pointers for name, md5 in _pointed_at(each).items()}
        return {path: sums[path.name] for path in self.named if path.name in sums}

    @cached_property
    def _known(self) -> set[Path]:
        """The files of use that are on disk, or that a pointer lists."""
        files = self.input_files + self.output_files
        return {path for path in files if path in self._listed or path.is_file()}


NO_GOLDEN = Golden()


def file_name(uid: int, before: bool = False) -> str:
    """An input that is updated in place has two files: its values before, and its result."""
    return f"tensor{uid}.before.bin" if before else f"tensor{uid}.bin"


def find_golden(folder: Path, prefix: str, graph: Graph, written: str | None) -> Golden:
    """Baked scalars and virtual tensors need no file."""
    paths = {uid: folder / (prefix + file_name(uid)) for uid in graph.tensors}
    before = {t.uid: folder / (prefix + file_name(t.uid, before=True)) for t in graph.updated}
    inputs = {t.uid: before.get(t.uid, paths[t.uid]) for t in graph.inputs if t.value is None}
    outputs = {t.uid: paths[t.uid] for t in graph.outputs}
    needed = (*inputs.items(), *outputs.items())
    absent = {path for uid, path in needed if not _is_there(path, graph.tensors[uid])}
    return Golden(
        inputs=FrozenMap(inputs if absent.isdisjoint(inputs.values()) else {}),
        outputs=FrozenMap({} if absent else outputs),
        named=(*paths.values(), *before.values()),
        pointer=folder / f"{prefix}tensors.dvc",
        input_files=tuple(inputs.values()),
        output_files=tuple(outputs.values()),
        written=written,
    )


def is_dvc_link(link: Path, real: Path) -> bool:
    """Whether it leads to what a pointer names in DVC's cache, which may lack that so far."""
    if link.suffix != ".bin" or link.is_dir():
        return False
    md5 = real.parent.name + real.name  # As DVC names the files in its cache.
    # The case's pointer, and the one that `dvc add` makes for a single file.
    names = (re.sub(r"tensor-?[0-9]+(\.before)?\.bin$", "tensors", link.name), link.name)
    pointers = filter(is_present, (link.with_name(f"{name}.dvc") for name in names))
    is_named = len(md5) == 32 and any(_pointed_at(each).get(link.name) == md5 for each in pointers)
    return is_named and _md5(link) in (md5, None)


def _is_there(path: Path, tensor: Tensor) -> bool:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    if not stat.S_ISREG(status.st_mode):
        raise FileError(path, "is a folder, a pipe or a device, not a file")
    size, wanted = status.st_size, tensor.span * tensor.type.item_bytes
    if size != wanted and not tensor.ragged:
        cause = f"has {size} bytes, but {tensor.label}'s dims and strides need {wanted}"
        raise FileError(path, cause)
    return True


def _md5(path: Path) -> str | None:
    if not path.is_file():
        return None
    with being("read", path), path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _pointed_at(pointer: Path) -> dict[str, str]:
    import yaml  # Few suites have pointers.

    try:
        outs = yaml.load(read_text(pointer, MAX_YAML_CHARACTERS), yaml.BaseLoader)["outs"]
        return {Path(out["path"]).name: out["md5"].lower() for out in outs}
    except (yaml.YAMLError, LookupError, TypeError, AttributeError, RecursionError):
        raise FileError(pointer, "is no DVC pointer: it needs `outs` with path and md5") from None

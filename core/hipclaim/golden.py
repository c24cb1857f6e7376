"""A case's stored tensors: raw files on disk, or only a DVC pointer to them."""

import hashlib
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hipclaim.errors import FileError
from hipclaim.files import is_present, read_text
from hipclaim.graph import Graph
from hipclaim.limits import MAX_YAML_CHARACTERS
from hipclaim.schema import FrozenMap
from hipclaim.tensor import Tensor


@dataclass(frozen=True)
class Golden:
    """Files by uid. Both sets are all or nothing, and outputs mean nothing without inputs."""

    inputs: Mapping[int, Path] = FrozenMap()
    outputs: Mapping[int, Path] = FrozenMap()
    # Where the case's files would be, whether or not they are; and the pointer to them.
    named: tuple[Path, ...] = ()
    pointer: Path | None = None
    missing: tuple[Path, ...] = ()  # The files that are needed and absent, if others are there.

    def recorded(self) -> dict[str, str]:
        """The MD5 that the DVC pointer gives for each file, by name."""
        return _pointed_at(self.pointer) if self.pointer and is_present(self.pointer) else {}

    def checksums(self) -> dict[str, str]:
        """Each file's MD5, from DVC if need be: the same with or without the data on disk."""
        recorded = self.recorded()
        sums = {path.name: _md5(path) or recorded.get(path.name) for path in self.named}
        return {name: md5 for name, md5 in sums.items() if md5}


NO_GOLDEN = Golden()


def find_golden(folder: Path, prefix: str, graph: Graph) -> Golden:
    """Look for `<prefix>tensor<uid>.bin`. Baked scalars and virtual tensors need no file."""
    paths = {uid: folder / f"{prefix}tensor{uid}.bin" for uid in graph.tensors}
    inputs = {t.uid: paths[t.uid] for t in graph.inputs if t.value is None}
    outputs = {t.uid: paths[t.uid] for t in graph.outputs}
    needed = inputs | outputs
    absent = {uid: path for uid, path in needed.items() if not _is_there(path, graph.tensors[uid])}
    # Inputs alone are a whole set: a reference then supplies the outputs.
    is_partial = 0 < len(absent) < len(needed) and absent != outputs
    return Golden(
        inputs=FrozenMap({} if absent.keys() & inputs else inputs),
        outputs=FrozenMap({} if absent else outputs),
        named=tuple(paths.values()),
        pointer=folder / f"{prefix}tensors.dvc",
        missing=tuple(absent.values()) if is_partial else (),
    )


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
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror}") from None


def _pointed_at(pointer: Path) -> dict[str, str]:
    import yaml  # Few suites have pointers.

    try:
        outs = yaml.load(read_text(pointer, MAX_YAML_CHARACTERS), yaml.BaseLoader)["outs"]
        return {Path(out["path"]).name: out["md5"].lower() for out in outs}
    except (yaml.YAMLError, LookupError, TypeError, AttributeError, RecursionError):
        raise FileError(pointer, "is no DVC pointer: it needs `outs` with path and md5") from None

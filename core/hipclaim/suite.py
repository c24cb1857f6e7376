"""A suite: a folder of bundles and their sidecars, in hipclaim's layout or in upstream's."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from hipclaim.bundle import METADATA_SUFFIX, SWEEP_FILE, TEMPLATE_FILE, Bundle, Entry
from hipclaim.errors import FileError, HipclaimError, shown

UPSTREAM_BUNDLES = "integration-test-bundles"
SWEEP_SIDECAR = "support.json"
SIDECAR_SUFFIX = ".support.json"
TIERS = ("quick", "standard", "comprehensive", "full")


@dataclass(frozen=True)
class Suite:
    root: Path
    bundles_folder: Path
    sidecars_folder: Path

    @classmethod
    def at(cls, root: Path) -> "Suite | None":
        if (root / "bundles").is_dir():
            return cls(root, root / "bundles", root / "sidecars")
        if (root / UPSTREAM_BUNDLES).is_dir():
            return cls(root, root / UPSTREAM_BUNDLES, root / UPSTREAM_BUNDLES)
        return None

    @classmethod
    def find(cls, start: Path) -> "Suite":
        """The suite that `start` is, or lies in."""
        if not start.exists():
            raise FileError(start, "no such folder")
        # As written first, since a suite's bundles may be a link to somewhere else.
        for path in (Path(os.path.normpath(start.absolute())), start.resolve()):
            for folder in (path, *path.parents):
                if suite := cls.at(folder):
                    return suite
        raise HipclaimError(
            f"{start.absolute()} is not in a suite: a folder with bundles/ or {UPSTREAM_BUNDLES}/. "
            "Name one with --suite, start one with `hipclaim init DIR`, "
            "or try `hipclaim run --starter`."
        )

    def bundles(self) -> list[Bundle]:
        found = []
        golden_folders: tuple[str, ...] = ()
        for folder, files in _walk(self.bundles_folder):
            if SWEEP_FILE in files or TEMPLATE_FILE in files:
                found.append(self.bundle(folder + SWEEP_FILE))
                golden_folders = (*golden_folders, f"{folder}golden/")
            elif not folder.startswith(golden_folders):
                found += [self.bundle(folder + name) for name in files if _is_graph(name)]
        return found

    def bundle(self, name: str) -> Bundle:
        """The bundle whose graph or sweep is at this path below the bundles' folder."""
        beside = self.sidecars_folder / name
        sidecar = SWEEP_SIDECAR if beside.name == SWEEP_FILE else beside.stem + SIDECAR_SUFFIX
        return Bundle(self.bundles_folder, name, beside.with_name(sidecar))

    def entries(self, bundles: Iterable[Bundle] | None = None) -> list[Entry]:
        """Every case of these bundles, or of all. Cases that share a test name do not load."""
        entries = [e for b in (self.bundles() if bundles is None else bundles) for e in b.entries()]
        by_name = defaultdict(list)
        for entry in entries:
            by_name[entry.test].append(entry)
        return [e if len(by_name[e.test]) == 1 else _colliding(e, by_name[e.test]) for e in entries]

    def sidecar_files(self) -> list[Path]:
        """Every sidecar on disk, orphans included, and any that lies unread beside its bundle."""
        roots = dict.fromkeys((self.sidecars_folder, self.bundles_folder))
        return [path for root in roots if root.is_dir() for path in _files(root, is_sidecar)]

    def metadata_files(self) -> list[Path]:
        return _files(self.bundles_folder, lambda name: name.endswith(METADATA_SUFFIX))


def is_sidecar(file_name: str) -> bool:
    return file_name == SWEEP_SIDECAR or file_name.endswith(SIDECAR_SUFFIX)


def _is_graph(name: str) -> bool:
    return name.endswith(".json") and not name.endswith(METADATA_SUFFIX) and not is_sidecar(name)


def _files(root: Path, is_wanted: Callable[[str], bool]) -> list[Path]:
    walked = _walk(root)
    return [root / (folder + name) for folder, names in walked for name in names if is_wanted(name)]


def _colliding(entry: Entry, namesakes: list[Entry]) -> Entry:
    other = next(namesake for namesake in namesakes if namesake is not entry)
    if other.bundle == entry.bundle and other.id == entry.id:
        cause = f"case {entry.id!r}: id: is used twice; give each case its own"
    else:
        cause = (
            f"case {entry.id!r}: its test name {entry.test} is also that of "
            f"{other.id!r} in {shown(other.bundle.path)}; rename one"
        )
    return replace(entry, problem=FileError(entry.bundle.path, cause))


def _walk(
    root: Path, prefix: str = "", real_paths: tuple[str, ...] = ()
) -> Iterator[tuple[str, list[str]]]:
    """Each folder, as a prefix for names, with its files; in order. Follows links but no loop."""
    real_paths = real_paths or (os.path.realpath(root),)
    try:
        with os.scandir(f"{root}/{prefix}") as listing:
            children = {c.name: c for c in listing if not c.name.startswith(".")}
        folders = {name: child.is_symlink() for name, child in children.items() if child.is_dir()}
    except OSError as error:
        raise FileError(root / prefix, f"cannot be listed: {error.strerror}") from None
    yield prefix, sorted(children.keys() - folders)
    for name, is_link in sorted(folders.items()):
        below = f"{real_paths[-1]}/{name}"
        real = os.path.realpath(below) if is_link else below
        if real not in real_paths:
            yield from _walk(root, f"{prefix}{name}/", (*real_paths, real))

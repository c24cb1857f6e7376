"""A suite: a folder of bundles and their sidecars, in hipclaim's layout or in upstream's."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from hipclaim.suite.bundle import METADATA_SUFFIX, SWEEP_FILE, TEMPLATE_FILE, Bundle, Entry
from hipclaim.suite.walk import check_link, walk
from hipclaim.util.errors import FileError, HipclaimError, shown
from hipclaim.util.files import is_present

UPSTREAM_BUNDLES = "integration-test-bundles"
SWEEP_SIDECAR = "support.json"
SIDECAR_SUFFIX = ".support.json"
PROJECT_FILE = "hipclaim.toml"
CATEGORIES_FILE = "test_categories.yaml"
OVERVIEW_FILE = "SUPPORT_MATRIX_OVERVIEW.md"
TIERS = ("quick", "standard", "comprehensive", "full")
# What commands read or write in a suite, unasked, beside its bundles and sidecars.
_OTHER_FILES = (PROJECT_FILE, CATEGORIES_FILE, OVERVIEW_FILE)
_OTHER_FOLDERS = ("config", ".hipclaim")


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
                    suite._check_top_folder()
                    return suite
        raise HipclaimError(
            f"{start.absolute()} is not in a suite: a folder with bundles/ or {UPSTREAM_BUNDLES}/. "
            "Name one with --suite, start one with `hipclaim init DIR`, "
            "or try `hipclaim run --starter`."
        )

    def bundles(self) -> list[Bundle]:
        """Raises `FileError` if a link among them or their sidecars leads outside the suite."""
        self._sidecars_apart()  # For the walk's checks alone.
        return [self.bundle(name) for name in bundle_names(self.walk(self.bundles_folder))]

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
        return self._sidecars_apart() + self._files(self.bundles_folder, is_sidecar)

    def metadata_files(self) -> list[Path]:
        return self._files(self.bundles_folder, lambda name: name.endswith(METADATA_SUFFIX))

    def _sidecars_apart(self) -> list[Path]:
        is_apart = self.sidecars_folder != self.bundles_folder and self.sidecars_folder.is_dir()
        return self._files(self.sidecars_folder, is_sidecar) if is_apart else []

    def _files(self, top: Path, is_wanted: Callable[[str], bool]) -> list[Path]:
        return [
            top / (folder + name)
            for folder, names in self.walk(top)
            for name in names
            if is_wanted(name)
        ]

    def walk(self, top: Path) -> Iterator[tuple[str, list[str]]]:
        return walk(top, inside=self._folders)

    @property
    def _folders(self) -> tuple[Path, ...]:
        return self.root, self.bundles_folder, self.sidecars_folder

    def _check_top_folder(self) -> None:
        # A broken link, or the text file that git makes of a link on Windows.
        if is_present(self.sidecars_folder) and not self.sidecars_folder.is_dir():
            raise FileError(self.sidecars_folder, "is no folder, so no claim could be read")
        others = [self.root / name for name in _OTHER_FILES + _OTHER_FOLDERS]
        others += (path for name in _OTHER_FOLDERS for path in self.root.glob(f"{name}/*"))
        for link in filter(Path.is_symlink, others):
            check_link(link, self._folders)


def bundle_names(listing: Iterable[tuple[str, list[str]]]) -> Iterator[str]:
    """From each folder, as a prefix for names, with its files; a folder before those in it."""
    golden_folders: tuple[str, ...] = ()
    for folder, files in listing:
        if SWEEP_FILE in files or TEMPLATE_FILE in files:
            yield folder + SWEEP_FILE
            golden_folders = (*golden_folders, f"{folder}golden/")
        elif not folder.startswith(golden_folders):
            yield from (folder + name for name in files if _is_graph(name))


def is_sidecar(file_name: str) -> bool:
    return file_name == SWEEP_SIDECAR or file_name.endswith(SIDECAR_SUFFIX)


def _is_graph(name: str) -> bool:
    return name.endswith(".json") and not name.endswith(METADATA_SUFFIX) and not is_sidecar(name)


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

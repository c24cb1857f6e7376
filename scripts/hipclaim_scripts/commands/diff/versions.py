"""A suite now and at a commit, as git's ids of its files: what changed shows with nothing loaded.

Whatever the suite's layout, files are named here as hipclaim's own layout would have them.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from hipclaim.suite.bundle import METADATA_SUFFIX, SWEEP_FILE, TEMPLATE_FILE
from hipclaim.suite.suite import (
    SIDECAR_SUFFIX,
    SWEEP_SIDECAR,
    UPSTREAM_BUNDLES,
    Suite,
    bundle_names,
    is_sidecar,
)
from hipclaim.util.errors import HipclaimError
from hipclaim.util.files import decode_text, read_bytes
from hipclaim_scripts.commands.diff.trees import Commit, blob_ids, files_on_disk, tracked_paths

BUNDLES, SIDECARS = "bundles", "sidecars"
_GOLDEN = re.compile(
    r"(?:(?P<stem>.*)\.)?(?:tensor-?\d+(?:\.before)?\.bin(?:\.dvc)?|tensors\.dvc)", re.DOTALL
)
# For what is no file, such as a pipe. It stands for an empty file, which does not load either.
_UNREADABLE = ""

Files = dict[str, str]  # Blob ids, by name.


@dataclass(frozen=True)
class Versions:
    commit: Commit
    before: Files
    now: Files
    on_disk: dict[str, str]  # A real path for each blob of `now`.
    existed: bool
    # Links out of the commit, and submodules. What lies there is taken to be as it is now.
    unseen: list[str]

    @classmethod
    def of(cls, commit: Commit, suite: Suite) -> "Versions":
        paths = _working_files(suite, commit.top)
        blobs = blob_ids(commit.top, paths.values())
        now = {name: blobs.get(path, _UNREADABLE) for name, path in paths.items()}
        before, unseen = {}, []
        folders = _folders_at(commit, suite)
        for kind, folder in folders.items():
            for name, blob in commit.files(folder):
                if blob:
                    if key := _key(kind, name):
                        before[key] = blob
                    continue
                below = f"{kind}/{name}".rstrip("/")
                before |= {k: v for k, v in now.items() if f"{k}/".startswith(f"{below}/")}
                if not name.endswith(".bin") and "golden" not in name.split("/"):
                    unseen.append(f"{folder}/{name}".strip("/"))
        on_disk = {blob: path for path, blob in blobs.items()}
        return cls(commit, before, now, on_disk, bool(folders), list(dict.fromkeys(unseen)))

    def by_bundle(self, files: Files) -> dict[str, Files]:
        """The files that each bundle's cases and claims depend on, even if it is gone."""
        sweeps = {_folder(name) for name in files if _leaf(name) in (SWEEP_FILE, TEMPLATE_FILE)}
        owned: dict[str, Files] = defaultdict(dict)
        golden = {}
        for name, blob in files.items():
            for owner in _owners(name, sweeps):
                owned[owner][name] = blob
            if _GOLDEN.fullmatch(_leaf(name)):
                golden[name] = blob
        if golden:
            for name in self._sweeps_that_reach_out(files):
                owned[name] |= golden
        return dict(owned)

    def copy(self, files: Files, root: Path) -> Suite:
        """A suite of these files alone."""
        stored = self._stored(files)
        try:
            for name, blob in files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                if blob in self.on_disk:
                    shutil.copyfile(self.on_disk[blob], root / name)
                else:
                    (root / name).write_bytes(stored.get(blob, b""))
        except OSError as error:
            raise HipclaimError(f"cannot copy bundles to {root}: {error.strerror}") from None
        return Suite(root, root / BUNDLES, root / SIDECARS)

    def _sweeps_that_reach_out(self, files: Files) -> Iterator[str]:
        """Those whose golden data may lie outside their own folder."""
        sweeps = {name: blob for name, blob in files.items() if _leaf(name) == SWEEP_FILE}
        stored = self._stored(sweeps)
        for name, blob in sweeps.items():
            path = self.on_disk.get(blob)
            data = read_bytes(Path(path)) if path else stored.get(blob, b"")
            if ".." in decode_text(data, Path(name), errors="replace"):
                yield _folder(name) + SWEEP_FILE

    def _stored(self, files: Files) -> dict[str, bytes]:
        """The blobs that only the commit has."""
        return self.commit.read(set(files.values()) - {_UNREADABLE} - self.on_disk.keys())


def _working_files(suite: Suite, top: Path) -> dict[str, str]:
    paths = {
        key: path
        for kind, folder in ((BUNDLES, suite.bundles_folder), (SIDECARS, suite.sidecars_folder))
        if folder.is_dir()
        for name, path in files_on_disk(suite, folder)
        if (key := _key(kind, name))
    }
    # No commit has the tensors that git does not track, so their DVC pointers speak for them.
    tensors = {key for key in paths if key.endswith(".bin")}
    tracked = tracked_paths(top) if tensors else set()
    return {key: path for key, path in paths.items() if key not in tensors or path in tracked}


def _folders_at(commit: Commit, suite: Suite) -> dict[str, str]:
    """Where the commit has the suite's bundles and sidecars, if it has the suite."""
    root = suite.root.resolve().relative_to(commit.top).as_posix()
    bundles, sidecars, upstream = (
        f"{root}/{name}".removeprefix("./") for name in (BUNDLES, SIDECARS, UPSTREAM_BUNDLES)
    )
    if commit.has(upstream) and not commit.has(bundles):
        bundles = sidecars = upstream
    if commit.has(bundles) or commit.has(sidecars):
        return {BUNDLES: bundles, SIDECARS: sidecars}
    return {}


def _key(kind: str, name: str) -> str | None:
    """A file's name here, if it is one that matters in a folder of this kind."""
    leaf = _leaf(name)
    matters = leaf.endswith(".json") or _GOLDEN.fullmatch(leaf)
    # A tree from elsewhere may hold names that would lead out of the copy on Windows.
    is_safe = ".." not in re.split(r"[\\/]", name)
    return (
        f"{kind}/{name}" if matters and is_safe and is_sidecar(leaf) == (kind == SIDECARS) else None
    )


def bundles_among(files: Files) -> set[str]:
    by_folder = defaultdict(list)
    for name in files:
        if name.startswith(f"{BUNDLES}/"):
            by_folder[_folder(name)].append(_leaf(name))
    return set(bundle_names(sorted(by_folder.items())))


def _owners(name: str, sweeps: set[str]) -> Iterator[str]:
    """The bundles that would read this file, whether or not they exist."""
    folder, leaf = _folder(name), _leaf(name)
    golden = _GOLDEN.fullmatch(leaf)
    if leaf in (SWEEP_FILE, TEMPLATE_FILE, SWEEP_SIDECAR):
        yield folder + SWEEP_FILE
    elif not golden:
        suffix = next((s for s in (METADATA_SUFFIX, SIDECAR_SUFFIX) if leaf.endswith(s)), ".json")
        yield f"{folder}{leaf.removesuffix(suffix)}.json"
    elif golden["stem"] is not None:
        yield f"{folder}{golden['stem']}.json"
    else:
        above = accumulate((f"{part}/" for part in folder.split("/")[:-1]), initial="")
        yield from (parent + SWEEP_FILE for parent in above if parent in sweeps)


def _leaf(name: str) -> str:
    return name.rpartition("/")[2]


def _folder(name: str) -> str:
    """Below the bundles' or the sidecars' folder, as a prefix for a bundle's name."""
    return name.partition("/")[2].removesuffix(_leaf(name))

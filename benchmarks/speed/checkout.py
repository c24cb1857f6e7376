"""Another version of hipclaim, to be a baseline."""

import os
from pathlib import Path
from shutil import unpack_archive

from benchmarks.speed.figure import CannotMeasureError
from benchmarks.speed.resnet50 import PROJECT
from hipclaim.util.errors import HipclaimError
from hipclaim.util.git import git

_FOLDERS = ("core", "reference", "engines", "runner", "scripts")


def environment_for(version: str, scratch: Path) -> dict[str, str]:
    """What makes Python import it. `version` is a checkout's folder, or a revision of this one."""
    if not (root := Path(version).resolve()).is_dir():
        root, archive = scratch / "baseline", scratch / "baseline.tar"
        try:
            archive.write_bytes(git(PROJECT, "archive", "--end-of-options", version, *_FOLDERS))
        except HipclaimError as error:
            raise CannotMeasureError(f"{version} is no folder, and {error}") from None
        unpack_archive(archive, root, filter="data")
    # Python would pass over a missing folder, and import this version after all.
    if missing := [name for name in _FOLDERS if not (root / name).is_dir()]:
        raise CannotMeasureError(f"{version} is no checkout of hipclaim: it has no {missing[0]}/")
    paths = (*(str(root / name) for name in _FOLDERS), os.environ.get("PYTHONPATH"))
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}

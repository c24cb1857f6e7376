"""Files that were meant to be read, and that no lane reads."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from hipclaim.claims.ledger import is_hidden, strays_in
from hipclaim.suite.bundle import METADATA_SUFFIX
from hipclaim.suite.categories import Categories
from hipclaim.suite.suite import (
    CATEGORIES_FILE,
    SIDECAR_SUFFIX,
    SWEEP_SIDECAR,
    Suite,
    is_sidecar,
)
from hipclaim.util.errors import FileError, shown
from hipclaim.util.files import is_present
from hipclaim_scripts.claims.survey import RUN_STALE, SuiteProblem

_ALMOST_JSON = re.compile(r"(.+)\.json(\.txt)?", re.IGNORECASE)  # Notepad adds the .txt.


def unread_files(suite: Suite, sidecars: Iterable[Path]) -> Iterator[SuiteProblem]:
    """`sidecars` is where the bundles have, or would have, theirs."""
    misnamed = {problem.path: problem for problem in _misnamed(suite)}
    strays = (stray.path for stray in strays_in(suite, sidecars))
    yield from (_stray(suite, path) for path in strays if path not in misnamed)
    yield from _orphaned_metadata(suite)
    yield from misnamed.values()


def _stray(suite: Suite, path: Path) -> SuiteProblem:
    if is_hidden(suite, path):
        cause = "has claims that are never checked, since a name that begins with a dot is ignored"
        return SuiteProblem.warning(path, cause, "remove the dot, or delete it")
    if not is_sidecar(path.name):
        cause = "is not named as a sidecar is, so any claims in it are never checked"
        remedy = f"call it {SWEEP_SIDECAR} for a sweep, or NAME{SIDECAR_SUFFIX} for NAME.json"
        return SuiteProblem(path, cause, remedy, is_error=path.suffix == ".json")
    if path.is_relative_to(suite.sidecars_folder):
        cause = "is the sidecar of no bundle, so its claims are never checked"
        return SuiteProblem(path, cause, f"move it to follow its bundle, or {RUN_STALE}")
    place = suite.sidecars_folder / path.relative_to(suite.bundles_folder)
    cause = "lies among the bundles, where this suite's layout does not read it"
    return SuiteProblem(path, cause, f"move it to {shown(place)}")


def _orphaned_metadata(suite: Suite) -> Iterator[SuiteProblem]:
    for path in suite.metadata_files():
        graph = path.with_name(path.name.removesuffix(METADATA_SUFFIX) + ".json")
        if not graph.exists():
            cause = f"has no effect, since there is no {graph.name} beside it"
            yield SuiteProblem.warning(path, cause, "name it after its graph, or delete it")


def _misnamed(suite: Suite) -> Iterator[SuiteProblem]:
    for top in filter(Path.is_dir, dict.fromkeys((suite.bundles_folder, suite.sidecars_folder))):
        for folder, names in suite.walk(top):
            for name in names:
                if not name.endswith(".json") and (near := _ALMOST_JSON.fullmatch(name)):
                    cause = "is never read, since its name does not end in .json"
                    yield SuiteProblem.warning(
                        top / (folder + name), cause, f"call it {near[1]}.json"
                    )
    if not is_present(suite.root / CATEGORIES_FILE):
        try:
            Categories.find(suite.root)
        except FileError as error:
            yield SuiteProblem.warning(
                error.path, error.cause, "rename it, or give each lane --categories"
            )

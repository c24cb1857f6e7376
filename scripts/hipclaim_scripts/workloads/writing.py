"""Writing new cases, so that each sweep has all of them or is as it was."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hipclaim.authoring.merging import merge_sweeps
from hipclaim.authoring.sweep import Json, case_entry, write_sweep
from hipclaim.util.files import new_folder, parse_json, read_text, write_bytes, write_text
from hipclaim_scripts.workloads.placing import Destination, golden_files

# The spacing before the first case, before its first key, and after that key's colon.
_FIRST_CASE = re.compile(r'"cases"\s*:\s*\[(\s*)\{(\s*)"[^"]*"\s*:( ?)')


def write_cases(destination: Destination) -> None:
    path = destination.bundle.path
    if destination.template is None:
        with new_folder(path.parent) as folder:
            write_sweep(folder, destination.drafts, open_ended=True)
            _write_golden(destination, folder)
    else:
        _write_golden(destination, path.parent)
        drafts = sorted(destination.drafts, key=lambda draft: draft.id)
        _extend_sweep(path, [case_entry(destination.template, draft) for draft in drafts])


def _write_golden(destination: Destination, folder: Path) -> None:
    for draft in destination.drafts:
        for path, content in golden_files(destination, draft).items():
            write_bytes(folder / path.relative_to(destination.bundle.path.parent), content)


def _extend_sweep(path: Path, cases: Sequence[Json]) -> None:
    """A merge with a sweep of the new cases alone keeps the text of all the others."""
    text = read_text(path)
    frame = json.dumps(parse_json(text, path) | {"cases": "\0"})
    listed = ",".join(_styled_like(text, case) for case in cases)
    merged, _ = merge_sweeps(path, "", text, frame.replace(json.dumps("\0"), f"[{listed}]"), 0)
    write_text(path, merged)


def _styled_like(sweep: str, case: Any) -> str:
    first = _FIRST_CASE.search(sweep)
    before_case, before_key, after_colon = first.groups() if first else ("", "", "")
    if "\n" not in before_key:
        return json.dumps(case, separators=(f",{after_colon}", f":{after_colon}"))
    margin = before_case.rpartition("\n")[2]
    indent = before_key.rpartition("\n")[2].removeprefix(margin)
    return json.dumps(case, indent=indent).replace("\n", f"\n{margin}")

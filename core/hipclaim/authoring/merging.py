"""Merging sweeps case by case. Each case keeps the text that its author gave it."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hipclaim.util.errors import FileError
from hipclaim.util.files import parse_json

T = TypeVar("T")

# In text that is known to be JSON: all that can stand between one key or value and the next.
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Piece(NamedTuple):
    """A case; or the frame, which is all the rest of the file, with a NUL in place of the cases."""

    meaning: str
    text: str


class _Spacing(NamedTuple):
    first: str
    between: str
    last: str


class _Conflict(NamedTuple):
    ours: _Piece | None
    theirs: _Piece | None


@dataclass(frozen=True)
class _Sweep:
    frame: _Piece | None
    spacing: _Spacing | None  # None if there is no case to space.
    cases: dict[str, _Piece]


def merge_sweeps(
    path: Path, base_text: str, our_text: str, their_text: str, marker_size: int
) -> tuple[str, list[str]]:
    """The merged text, and the ids in conflict. Raises `FileError` if they are not sweeps."""
    base = _parse(base_text, path) if base_text else _Sweep(None, None, {})
    ours, theirs = _parse(our_text, path), _parse(their_text, path)
    frame = _merged(base.frame, ours.frame, theirs.frame)
    if not isinstance(frame, _Piece):
        raise FileError(path, "both sides changed something other than its cases")
    cases = {
        case_id: merged
        for case_id in _order(list(base.cases), list(ours.cases), list(theirs.cases))
        if (merged := _merged(*(side.cases.get(case_id) for side in (base, ours, theirs))))
    }
    conflicts = [case_id for case_id, case in cases.items() if isinstance(case, _Conflict)]
    spacing = _newer(base.spacing, ours.spacing, theirs.spacing) or ours.spacing or theirs.spacing
    if not spacing or not cases:
        listed = ""
    elif conflicts:
        listed = _with_markers(list(cases.values()), spacing, marker_size)
    else:
        texts = (case.text for case in cases.values() if isinstance(case, _Piece))
        listed = spacing.first + spacing.between.join(texts) + spacing.last
    return frame.text.replace("\0", listed), conflicts


def _newer(base: T, ours: T, theirs: T) -> T:
    return theirs if ours == base else ours


def _merged(
    base: _Piece | None, ours: _Piece | None, theirs: _Piece | None
) -> _Piece | _Conflict | None:
    was, one, other = (piece.meaning if piece else None for piece in (base, ours, theirs))
    if one == other:
        return _newer(base, ours, theirs)
    if was in (one, other):
        return theirs if one == was else ours
    return _Conflict(ours, theirs)


def _order(base: list[str], ours: list[str], theirs: list[str]) -> list[str]:
    """By id if both sides are. Else each new case follows the one that it followed on its side."""
    if ours == sorted(ours) and theirs == sorted(theirs):
        return sorted({*ours, *theirs})
    leader, follower = ours, theirs
    if _is_reordered(base, theirs) and not _is_reordered(base, ours):
        leader, follower = theirs, ours
    in_leader, in_follower = set(leader), set(follower)
    # The follower's own cases, by the last case before them that both sides have.
    after: dict[str | None, list[str]] = defaultdict(list)
    anchor = None
    for case_id in follower:
        if case_id in in_leader:
            anchor = case_id
        else:
            after[anchor].append(case_id)
    order, waiting = [], after[None]
    for case_id in leader:
        if case_id in in_follower:
            order += waiting
            waiting = after[case_id]
        order.append(case_id)
    return order + waiting


def _is_reordered(base: list[str], side: list[str]) -> bool:
    positions = {case_id: position for position, case_id in enumerate(base)}
    kept = [positions[case_id] for case_id in side if case_id in positions]
    return kept != sorted(kept)


def _with_markers(cases: Sequence[_Piece | _Conflict], spacing: _Spacing, size: int) -> str:
    """Commas are placed so that the file is JSON whichever side of each conflict is kept."""
    indent = spacing.first.rpartition("\n")[2]
    certain = [i for i, case in enumerate(cases) if isinstance(case, _Piece) or all(case)]
    last = certain[-1] if certain else len(cases) - 1

    def written(piece: _Piece | None, position: int) -> str:
        before, after = "," * (position > last), "," * (position < last)
        return f"{indent}{before}{piece.text}{after}\n" if piece else ""

    blocks = ["\n"]
    for position, case in enumerate(cases):
        if isinstance(case, _Piece):
            blocks.append(written(case, position))
        else:
            ours, theirs = written(case.ours, position), written(case.theirs, position)
            blocks.append(f"{'<' * size} ours\n{ours}{'=' * size}\n{theirs}{'>' * size} theirs\n")
    return "".join(blocks) + spacing.last.rpartition("\n")[2]


def _parse(text: str, path: Path) -> _Sweep:
    document = parse_json(text, path)
    listed = document.pop("cases", None) if isinstance(document, dict) else None
    if not isinstance(listed, list) or document.get("version", 1) not in (1, 2):
        raise FileError(path, "is no sweep of version 1 or 2")
    ids = [case.get("id") if isinstance(case, dict) else None for case in listed]
    if not all(isinstance(case_id, str) for case_id in ids) or len(set(ids)) < len(ids):
        raise FileError(path, "has a case with no id of its own")

    opening = position = _start_of_cases(text)
    cases, gaps = {}, []
    for case in listed:
        start = _next_token(text, position)
        gaps.append(text[position:start])
        _, position = _DECODER.raw_decode(text, start)
        cases[case["id"]] = _Piece(_meaning(case), text[start:position])
    closing = _next_token(text, position)
    frame = _Piece(_meaning(document), f"{text[:opening]}\0{text[closing:]}")
    if not gaps:
        return _Sweep(frame, None, cases)
    between = gaps[1] if len(gaps) > 1 else f",{gaps[0]}"
    return _Sweep(frame, _Spacing(gaps[0], between, text[position:closing]), cases)


def _start_of_cases(text: str) -> int:
    """The position just past the bracket that opens the list of cases."""
    position = text.index("{") + 1
    while True:
        key, position = _DECODER.raw_decode(text, _next_token(text, position))
        position = _next_token(text, position)
        if key == "cases":
            return position + 1
        _, position = _DECODER.raw_decode(text, position)


def _next_token(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position


def _meaning(value: Any) -> str:
    # As text, since Python holds 1, 1.0 and true equal, and a case's digest does not.
    return json.dumps(value, sort_keys=True)

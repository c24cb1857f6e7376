"""What the page shows of a row beside its outcome: its source, and where it went wrong."""

import re
from typing import NamedTuple

from hipclaim.claims.findings import Finding, FindingKind, Picture
from hipclaim.claims.report import LARGEST_SHARE, Report, Row
from hipclaim.claims.verdict import Outcome
from hipclaim.util.limits import MAX_RANK, MAX_ROW_FINDINGS
from hipclaim_scripts.claims.reports.summaries import LogReport

_SOURCES = {"amd": "hardware", "nvidia": "hardware", "host": "host", "offline": "build"}
_UNTRIED = (Outcome.NOT_RUN, Outcome.SKIPPED, Outcome.INVALID)
_SHADES = re.compile(r"[?.ox#]{1,32}")
_SPECIAL = {"NaN": "NaN", "Infinity": "+∞", "-Infinity": "-∞"}


class ShownPicture(NamedTuple):
    tensor: str
    dims: tuple[int, ...]
    total: int  # Of the wrong elements in the whole tensor, so far as the judge looked.
    judge: str | None
    solver: str | None
    picture: Picture


def source_of(report: Report) -> str:
    """As evidence.js names them. Empty if the report does not say."""
    if isinstance(report, LogReport):
        return "log"
    if report.run.is_stand_in:
        return "stand-in"
    return "emulated" if report.run.emulates else _SOURCES.get(report.run.kind, "")


def evidence_of(row: Row, source: str) -> str:
    """A lane with a device may still only build a case."""
    if row.outcome in _UNTRIED:
        return ""
    return "build" if source and row.outcome in (Outcome.BUILT, Outcome.ACCEPTED) else source


def is_off_scale(row: Row) -> bool:
    return row.bound_used is not None and row.bound_used >= LARGEST_SHARE


def off_scale_words(row: Row) -> str:
    """In place of a share of the bound that is no number."""
    for each in row.findings:
        if isinstance(each.got, str):
            return f"got {_SPECIAL[each.got]}"
        if isinstance(each.wanted, str):
            return f"wanted {_SPECIAL[each.wanted]}"
        if each.bound == 0:
            return "must be exact"
    return "off the scale" if row.findings else "NaN, or off the scale"


def pictures_of(row: Row) -> tuple[ShownPicture, ...]:
    return tuple(
        ShownPicture(f.tensor or "", f.dims, f.count or 0, f.judge, f.solver, f.picture)
        for f in row.findings[:MAX_ROW_FINDINGS]
        if f.picture and _fits(f.picture, f)
    )


def why_undrawn(row: Row) -> str:
    """If a picture is missing that a reader would look for."""
    wrong = [each for each in row.findings if each.kind is FindingKind.WRONG_VALUES]
    if any(each.picture and not _fits(each.picture, each) for each in wrong):
        return "The report's picture is damaged."
    is_wordless = row.outcome is Outcome.WRONG and not row.findings
    if is_wordless or not all(each.picture for each in wrong):
        return "This report does not record where the wrong elements lie."
    return ""


def _fits(picture: Picture, finding: Finding) -> bool:
    along, plane, grid, dims = picture.along, picture.plane, picture.grid, finding.dims
    return (
        len(along) == len(dims) <= MAX_RANK
        and all(map(_SHADES.fullmatch, (*along, *grid)))
        and all(len(shades) <= size < 2**53 for shades, size in zip(along, dims, strict=True))
        and len(plane) == (2 if grid else 0)
        and all(0 <= dim < len(dims) for dim in plane)
        and len(grid) <= 32
    )

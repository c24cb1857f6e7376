"""The part of the page's data that comes from lane reports."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

from msgspec import structs

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.report import Report
from hipclaim.suite.case import Case
from hipclaim_scripts.claims.reports.summaries import LogReport
from hipclaim_scripts.commands.render.page.failures import ShownPicture, source_of
from hipclaim_scripts.commands.render.page.numbered import Numbered
from hipclaim_scripts.commands.render.page.repeating import repeating
from hipclaim_scripts.commands.render.page.results import CaseKey, Results, ShownRow

_MOST_PICTURES = 2000  # A lane in which all fails must not make the page slow to open.


class Outcomes:
    def __init__(self, reports: Sequence[Report]) -> None:
        self._results = Results(reports)
        self.lanes = self._results.lanes
        self._readings = Numbered[ShownRow]()
        self._latest: dict[Claimant, dict[int, list[tuple[int, float | None]]]] = defaultdict(dict)
        # Each report of a lane that has several is also kept whole, to be compared with another.
        self._own: dict[int, dict[int, tuple[ShownRow, float | None]]] = {
            at: {} for at, lane in enumerate(self.lanes) if self.lanes.count(lane) > 1
        }

    def add(
        self,
        case: Case,
        position: int,
        keys: list[CaseKey],
        is_claimed: Callable[[Claimant, int], bool],
    ) -> None:
        if by_lane := self._results.take(keys):
            form = case.digest(), case.formula()
            for lane, rows in by_lane.items():
                claimed = is_claimed(lane, position)
                latest = self._results.latest(rows, form, claimed)
                self._latest[lane][position] = [(self._readings[r], bound) for r, bound in latest]
                for report in {at for at, _ in rows if at in self._own}:
                    own = [listed for listed in rows if listed[0] == report]
                    self._own[report][position] = self._results.latest(own, form, claimed)[0]

    def data(self, positions: int) -> dict[str, Any]:
        # Their readings are numbered last, so that the latest failures get the room for pictures.
        own = [self._own_layer(at, positions) for at in range(len(self.lanes))]
        pictures = Numbered[ShownPicture]()
        reports = zip(self._results.reports, self._results.strays(), own, strict=True)
        return {
            "readings": [_reading(reading, pictures) for reading in self._readings],
            "pictures": list(map(_picture, pictures)),
            "reports": [
                _report(each, strays) | {"layer": layer} for each, strays, layer in reports
            ],
        }

    def layers(self, lane: Claimant, positions: int) -> list[dict[str, Any]]:
        """The first layer has each case's leading reading, the second its next, and so on."""
        latest = self._latest[lane]
        layers = zip_longest(*(latest.get(at, ()) for at in range(positions)), fillvalue=(-1, None))
        return list(map(_layer, layers))

    def _own_layer(self, report: int, positions: int) -> dict[str, Any] | None:
        if report not in self._own:
            return None
        own = {at: (self._readings[r], bound) for at, (r, bound) in self._own[report].items()}
        return _layer([own.get(at, (-1, None)) for at in range(positions)])


def _layer(pairs: Sequence[tuple[int, float | None]]) -> dict[str, Any]:
    """As text, which base.js unpacks: millions of numbers in JSON make the page slow to open."""
    palette = list(dict.fromkeys(reading for reading, _ in pairs))
    width = len(f"{len(palette) - 1:x}")
    codes = {reading: f"{at:0{width}x}" for at, reading in enumerate(palette)}
    return {
        "palette": palette,
        "codes": "".join([codes[reading] for reading, _ in pairs]),
        "bounds": ",".join(["" if bound is None else f"{bound:.4g}" for _, bound in pairs]),
    }


def _reading(reading: ShownRow, pictures: Numbered[ShownPicture]) -> dict[str, Any]:
    has_room = len(pictures) < _MOST_PICTURES
    kept = [pictures[each] for each in reading.pictures if has_room or each in pictures]
    fields = reading._asdict() | {"pictures": kept}
    if len(kept) < len(reading.pictures):
        fields["undrawn"] = "This page has no room for more pictures. Render fewer failures."
    return {name: v for name, v in fields.items() if v or name not in ShownRow._field_defaults}


def _picture(shown: ShownPicture) -> dict[str, Any]:
    fields = shown._asdict()
    return structs.asdict(fields.pop("picture")) | fields


def _report(report: Report, strays: list[bool]) -> dict[str, Any]:
    run = report.run
    return {
        "file": report.path.name,
        "engine": run.engine,
        "target": f"{run.arch} {run.platform}",
        "device": run.device,
        "compiler": run.versions.get("compiler", ""),
        "started": run.started,
        "commit": run.commit or "",
        "offline": run.kind == "offline",
        "evidence": source_of(report),
        "repeat": repeating(run),
        "weakened": run.weakened,
        # A log has no end row.
        "finished": report.end is not None or isinstance(report, LogReport),
        "rows": len(report.rows),
        "strays": len(strays),
        "failedStrays": sum(strays),
    }

"""The HTML page: the suite as compact data, with the script and the style that show it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from hipclaim.claims.report import Report
from hipclaim.claims.sidecar import Sidecar
from hipclaim.engine.emulation import CLAIMABLE
from hipclaim.suite.bundle import Bundle
from hipclaim.suite.case import Case
from hipclaim_scripts.claims.lane import Lane
from hipclaim_scripts.claims.reports.summaries import LogReport
from hipclaim_scripts.commands.render.matrix import Profile, in_order, op_name
from hipclaim_scripts.commands.render.results import CaseKey, Results, ShownRow

T = TypeVar("T")


class Facets(NamedTuple):
    """What the filters know of a case."""

    ops: tuple[str, ...]
    types: tuple[str, ...]
    layouts: tuple[str, ...]
    rejection: bool

    @classmethod
    def of(cls, case: Case) -> "Facets":
        rejection = case.metadata.expected_rejection
        options = () if rejection else Profile.of(case).options
        ops = {op_name(node.type) for node in case.graph.nodes}
        layouts = {value for _, (axis, value) in options if axis == "layout"}
        types = {value for _, (axis, value) in options if axis == "dtype"}
        types = types or {t.type.label for t in case.graph.tensors.values() if not t.virtual}
        return cls(tuple(sorted(ops)), tuple(sorted(types)), tuple(sorted(layouts)), rejection)


class Numbered(dict[T, int], Generic[T]):
    """Gives each distinct value a number, so that the page holds it once."""

    def __missing__(self, value: T) -> int:
        self[value] = len(self)
        return self[value]


class Page:
    """Cases go by their position. No name is ever a key of the page's data."""

    def __init__(self, title: str, reports: Sequence[Report]) -> None:
        self._title = title
        self.incomplete: list[str] = []  # The bundles that could not be read whole.
        self._results = Results(reports)
        self._cases: list[tuple[int, str, int]] = []  # Test prefix, rest of the name, traits.
        self._prefixes, self._traits = Numbered[str](), Numbered[Facets]()
        self._readings = Numbered[ShownRow]()
        self._claimed: dict[Lane, set[int]] = defaultdict(set)
        self._latest: dict[Lane, dict[int, list[tuple[int, float | None]]]] = defaultdict(dict)

    def add(self, bundle: Bundle, cases: Mapping[str, Case], sidecar: Sidecar) -> None:
        positions = {case_id: at for at, case_id in enumerate(cases, len(self._cases))}
        for engine, supports in sidecar.claims.items():
            for case_id, support in supports.items():
                for arch, platform in support:
                    self._claimed[Lane(engine, arch, platform)].add(positions[case_id])
        prefix = self._prefixes[f"{bundle.test_prefix}."]
        for case_id, case in cases.items():
            name = case.test.removeprefix(f"{bundle.test_prefix}.")
            self._cases.append((prefix, name, self._traits[Facets.of(case)]))
            keys: list[CaseKey] = [(bundle.name, case_id)]
            if not bundle.is_sweep:  # Its row may give the file's stem as the id, or none.
                keys.append((bundle.name, None))
            self._add_results(case, positions[case_id], keys)

    def html(self) -> str:
        from jinja2 import Environment, PackageLoader, StrictUndefined

        environment = Environment(
            loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined
        )
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        style, script = (
            Path(__file__).with_name(name).read_text(encoding="utf-8")
            for name in ("page.css", "page.js")
        )
        template = environment.get_template("page.html")
        return (
            template.render(
                data=self._data(), incomplete=self.incomplete, style=style, script=script
            )
            + "\n"
        )

    def _add_results(self, case: Case, position: int, keys: list[CaseKey]) -> None:
        if by_lane := self._results.take(keys):
            form = case.digest(), case.formula()
            for lane, rows in by_lane.items():
                latest = self._results.latest(rows, form, position in self._claimed[lane])
                self._latest[lane][position] = [(self._readings[r], bound) for r, bound in latest]

    def _data(self) -> dict[str, Any]:
        lanes = sorted({*self._claimed, *self._results.lanes})
        targets = {(lane.arch, lane.platform) for lane in lanes}
        reports = zip(self._results.reports, self._results.strays(), strict=True)
        return {
            "title": self._title,
            "prefixes": list(self._prefixes),
            "traits": [traits._asdict() for traits in self._traits],
            "cases": self._cases,
            "targets": [_target(*target) for target in in_order(targets)],
            "lanes": [self._lane(lane) for lane in lanes],
            "readings": [reading._asdict() for reading in self._readings],
            "reports": [_report(report, strays) for report, strays in reports],
        }

    def _lane(self, lane: Lane) -> dict[str, Any]:
        claimed, latest, positions = self._claimed[lane], self._latest[lane], len(self._cases)
        # The first layer has each case's leading reading, the second its next, and so on.
        layers = zip_longest(*(latest.get(at, ()) for at in range(positions)), fillvalue=(-1, None))
        return {
            "engine": lane.engine,
            "target": f"{lane.arch} {lane.platform}",
            "claimed": "".join("1" if at in claimed else "0" for at in range(positions)),
            "layers": [
                {"readings": [r for r, _ in layer], "bounds": [bound for _, bound in layer]}
                for layer in layers
            ],
        }


def _target(arch: str, platform: str) -> dict[str, str]:
    known = CLAIMABLE.get(arch)
    return {
        "name": f"{arch} {platform}",
        "arch": arch,
        "about": f"{known.family} · {platform}" if known else platform,
    }


def _report(report: Report, strays: int) -> dict[str, Any]:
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
        "weakened": run.weakened,
        # A log has no end row.
        "finished": report.end is not None or isinstance(report, LogReport),
        "rows": len(report.rows),
        "strays": strays,
    }

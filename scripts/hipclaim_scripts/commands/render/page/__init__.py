"""The HTML page: the suite as compact data, with the script and the style that show it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.report import Report
from hipclaim.claims.sidecar import Sidecar
from hipclaim.engine.emulation import CLAIMABLE
from hipclaim.suite.bundle import Bundle
from hipclaim.suite.case import Case
from hipclaim_scripts.commands.render.matrix import in_order
from hipclaim_scripts.commands.render.page.facets import Facets
from hipclaim_scripts.commands.render.page.numbered import Numbered
from hipclaim_scripts.commands.render.page.outcomes import Outcomes
from hipclaim_scripts.commands.render.page.results import CaseKey
from hipclaim_scripts.commands.render.page.vocabulary import vocabulary

# Joined in this order. The scripts become one module, so they share their top-level names.
_STYLES = ["page", "find", "compare", "failure"]
_SCRIPTS = [
    "base",
    "states",
    "address",
    "search",
    "filters",
    "matrix",
    "focus",
    "totals",
    "evidence",
    "lanes",
    "picture",
    "failure",
    "grouping",
    "traits",
    "differences",
    "sides",
    "members",
    "compare",
    "drawer",
    "start",
]


class Page:
    """Cases go by their position. No name is ever a key of the page's data."""

    def __init__(self, title: str, reports: Sequence[Report]) -> None:
        self._title = title
        self.incomplete: list[str] = []  # The bundles that could not be read whole.
        self._outcomes = Outcomes(reports)
        self._cases: list[tuple[int, str, int]] = []  # Test prefix, rest of the name, traits.
        self._prefixes, self._traits = Numbered[str](), Numbered[Facets]()
        self._claimed: dict[Claimant, set[int]] = defaultdict(set)

    def add(self, bundle: Bundle, cases: Mapping[str, Case], sidecar: Sidecar) -> None:
        positions = {case_id: at for at, case_id in enumerate(cases, len(self._cases))}
        for engine, supports in sidecar.claims.items():
            for case_id, support in supports.items():
                for arch, platform in support:
                    self._claimed[Claimant(engine, arch, platform)].add(positions[case_id])
        prefix = self._prefixes[f"{bundle.test_prefix}."]
        for case_id, case in cases.items():
            name = case.test.removeprefix(f"{bundle.test_prefix}.")
            self._cases.append((prefix, name, self._traits[Facets.of(case)]))
            keys: list[CaseKey] = [(bundle.name, case_id)]
            if not bundle.is_sweep:  # Its row may give the file's stem as the id, or none.
                keys.append((bundle.name, None))
            self._outcomes.add(case, positions[case_id], keys, self._is_claimed)

    def html(self) -> str:
        from jinja2 import Environment, PackageLoader, StrictUndefined

        environment = Environment(
            loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined
        )
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        style, script = _joined(_STYLES, ".css"), _joined(_SCRIPTS, ".js")
        template = environment.get_template("page.html")
        return (
            template.render(
                data=self._data(), incomplete=self.incomplete, style=style, script=script
            )
            + "\n"
        )

    def _is_claimed(self, lane: Claimant, position: int) -> bool:
        return position in self._claimed[lane]

    def _data(self) -> dict[str, Any]:
        lanes = sorted({*self._claimed, *self._outcomes.lanes})
        targets = {(lane.arch, lane.platform) for lane in lanes}
        return {
            "title": self._title,
            "prefixes": list(self._prefixes),
            "traits": [traits._asdict() for traits in self._traits],
            "cases": self._cases,
            "vocabulary": vocabulary(),
            "targets": [_target(*target) for target in in_order(targets)],
            "lanes": [self._lane(lane) for lane in lanes],
            **self._outcomes.data(len(self._cases)),
        }

    def _lane(self, lane: Claimant) -> dict[str, Any]:
        claimed, positions = self._claimed[lane], len(self._cases)
        return {
            "engine": lane.engine,
            "target": f"{lane.arch} {lane.platform}",
            "claimed": "".join("1" if at in claimed else "0" for at in range(positions)),
            "layers": self._outcomes.layers(lane, positions),
        }


def _joined(names: Sequence[str], suffix: str) -> str:
    files = (Path(__file__).with_name(name + suffix) for name in names)
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def _target(arch: str, platform: str) -> dict[str, str]:
    known = CLAIMABLE.get(arch)
    return {
        "name": f"{arch} {platform}",
        "arch": arch,
        "about": f"{known.family} · {platform}" if known else platform,
    }

"""The overview page. Each function below gives one section, as blocks of Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

from hipclaim.engine.architectures import ARCHITECTURES
from hipclaim.engine.emulation import CLAIMABLE
from hipclaim.graph.node import Op
from hipclaim.util.printing import counted, first_few
from hipclaim_scripts.claims.markdown import link, literal, table
from hipclaim_scripts.commands.render.gaps import (
    DETAILS,
    MAX_BYTES,
    NO_CLAIMS,
    Detail,
    gap_rows,
    lacked_bundles,
    lacked_options,
)
from hipclaim_scripts.commands.render.matrix import (
    ClaimedCases,
    Matrix,
    Tally,
    TargetName,
    count_offered,
    count_used,
    in_order,
    op_groups,
    options_of,
    options_used,
    sorted_ops,
    types_without_op,
)

_SHORTENED = (
    "Some lists are shortened or left out, to keep this page small. "
    "`hipclaim render --html FILE` lists every case."
)

_SUMMARY = "Summary by architecture"
_ENGINES = "By engine"
_OPTIONS = "Options by op"
_UNKNOWN = "Other node types"
_TARGETS = "Targets"

_HEADER = """\
# Support matrix overview

> Written by `hipclaim render`; do not edit it. **This page may lag the sidecars**, which hold \
the claims: a change of claims never touches it, and it is refreshed in a change of its own."""

_LEGEND = f"""\
An **option** is one choice that an op offers, such as a type, a layout or a mode. It is \
**tested** if some case uses it, and **claimed** on a target if such a case has a claim there. \
Options are counted one by one, never in combination, and a fused graph counts for each op in it.

| Cell | Meaning |
| --- | --- |
| ✅ 20/20 | Every option is claimed. |
| 🟡 12/20 | Some are. The cell links to what is missing. |
| 3/5 cases | Claimed cases, for a node type whose options hipclaim does not know. |
| {NO_CLAIMS} | Nothing is promised. It may well work: perhaps no lane has run there. |

A target or an op that a table leaves out has no claims there."""


def overview_of(matrix: Matrix) -> str:
    for detail in DETAILS:
        text = _page(matrix, detail)
        if len(text.encode()) < MAX_BYTES:
            break
    return text


def _page(matrix: Matrix, detail: Detail) -> str:
    most_used = sorted(types_without_op(matrix.tested), key=lambda name: -matrix.tested.cases[name])
    unknown = sorted(most_used[: detail.unknown_types])
    sections = {
        _SUMMARY: list(_summary(matrix, unknown)),
        _ENGINES: list(_engines(matrix, unknown)) if detail.engine_tables else [],
        _OPTIONS: list(_options(matrix, detail)),
        _UNKNOWN: list(_unknown(matrix, unknown, detail)),
        _TARGETS: list(_targets(matrix)),
    }
    headings = [heading for heading, blocks in sections.items() if blocks]
    blocks = [_HEADER, _totals(matrix), " · ".join(link(h, h) for h in headings), _LEGEND]
    if matrix.incomplete:
        names = first_few([literal(name) for name in matrix.incomplete])
        blocks.insert(1, f"**Incomplete:** what cannot be read in {names} is left out.")
    if detail != DETAILS[0] or len(unknown) < len(most_used):
        blocks.append(_SHORTENED)
    for heading in headings:
        blocks += [f"## {heading}", *sections[heading]]
    return "\n\n".join(blocks) + "\n"


def _totals(matrix: Matrix) -> str:
    ops, claimed = sorted_ops(), matrix.pooled.anywhere
    return (
        f"**{counted(matrix.tested.total, 'case')}**, {claimed.total:,} of them claimed, by "
        f"{counted(len(matrix.engines), 'engine')} on "
        f"{counted(len(matrix.pooled.by_target), 'target')}. Of {count_offered(ops):,} options, "
        f"{count_used(matrix.tested, ops):,} are tested and {count_used(claimed, ops):,} claimed."
    )


def _summary(matrix: Matrix, unknown: list[str]) -> Iterator[str]:
    if not matrix.engines:
        yield "There are no claims yet. `hipclaim harvest` adds them from lane reports."
        return
    yield "What at least one engine claims."
    groups = [(_group_heading(group), group, ops) for group, ops in op_groups()]
    for line, targets in groupby(in_order(matrix.pooled.by_target), _product_line):
        yield f"### {line} targets"
        if line == "Emulated":
            yield "A CPU ran the code for these GPUs. That is no claim about the GPUs themselves."
        yield _grid(matrix, matrix.pooled, list(targets), groups, unknown)


def _engines(matrix: Matrix, unknown: list[str]) -> Iterator[str]:
    for engine, claims in sorted(matrix.engines.items()):
        ops = [(op.name, op.name, [op]) for op in sorted_ops() if claims.anywhere.cases[op.type]]
        yield f"### Engine {literal(engine)}"
        targets = in_order(claims.by_target)
        yield _grid(matrix, claims, targets, ops, [t for t in unknown if claims.anywhere.cases[t]])


def _grid(
    matrix: Matrix,
    claims: ClaimedCases,
    targets: Sequence[TargetName],
    op_rows: Iterable[tuple[str, str, list[Op]]],
    unknown_types: Iterable[str],
) -> str:
    """Each of `op_rows` is the heading to link to, a label, and the ops that it counts."""
    columns = [claims.by_target[target] for target in targets]
    rows = [
        [label, *(_options_cell(column, ops, heading) for column in columns)]
        for heading, label, ops in op_rows
    ]
    for node_type in unknown_types:
        tested = matrix.tested.cases[node_type]
        cells = (_cases_cell(column.cases[node_type], tested) for column in columns)
        rows.append([literal(node_type), *cells])
    rows.append(["**Claimed cases**", *(f"{column.total:,}" for column in columns)])
    header = ["Op", *(f"{literal(arch)}<br>{platform}" for arch, platform in targets)]
    return table(header, rows, centred=len(targets))


def _options_cell(claimed: Tally, ops: list[Op], heading: str) -> str:
    if not any(claimed.cases[op.type] for op in ops):
        return NO_CLAIMS
    used, offered = count_used(claimed, ops), count_offered(ops)
    share = f"{used}/{offered}"
    return f"✅ {share}" if used == offered else f"🟡 {link(share, heading)}"


def _cases_cell(claimed: int, tested: int) -> str:
    share = f"{claimed:,}/{tested:,} cases"
    return NO_CLAIMS if not claimed else share if claimed == tested else link(share, _UNKNOWN)


def _options(matrix: Matrix, detail: Detail) -> Iterator[str]:
    for group, ops in op_groups():
        yield f"### {_group_heading(group)}"
        for op in ops:
            tested, claimed = (
                options_used(matrix.tested, op),
                options_used(matrix.pooled.anywhere, op),
            )
            cases = counted(matrix.tested.cases[op.type], "case")
            yield f"#### {op.name}"
            yield f"{cases}, {matrix.pooled.anywhere.cases[op.type]:,} claimed."
            states = (claimed, tested - claimed, set(options_of(op)) - tested)
            rows = (
                [axis, *(", ".join(v for v in values if (axis, v) in s) for s in states)]
                for axis, values in op.catalogue.items()
            )
            yield table(["Option", "Claimed", "Tested, but unclaimed", "Never tested"], rows)
            lacked = partial(lacked_options, op, claimed)
            if gaps := list(gap_rows(matrix, op.type, lacked, detail)):
                yield table(["Engine", "Targets", "Also missing, though claimed elsewhere"], gaps)


def _unknown(matrix: Matrix, unknown: list[str], detail: Detail) -> Iterator[str]:
    rows = [
        [
            literal(node_type),
            f"{matrix.tested.cases[node_type]:,}",
            f"{matrix.pooled.anywhere.cases[node_type]:,}",
            first_few([literal(name) for name in sorted(matrix.bundles[node_type])], 3),
        ]
        for node_type in unknown
    ]
    if rows:
        yield "hipclaim has no list of options for these. The bundles' sidecars name each claim."
        yield table(["Node type", "Cases", "Claimed on some target", "Bundles"], rows)
    gaps = []
    for node_type in unknown:
        lacked = partial(lacked_bundles, node_type, sorted(matrix.bundles[node_type]))
        gaps += [[literal(node_type), *row] for row in gap_rows(matrix, node_type, lacked, detail)]
    if gaps:
        yield table(["Node type", "Engine", "Targets", "Bundles with unclaimed cases"], gaps)


def _targets(matrix: Matrix) -> Iterator[str]:
    claimed = defaultdict(list)
    for arch, platform in in_order(matrix.pooled.by_target):
        claimed[arch].append(f"{matrix.pooled.by_target[arch, platform].total:,} on {platform}")
    rows = []
    for arch in dict.fromkeys([*ARCHITECTURES, *claimed]):
        known = CLAIMABLE.get(arch)
        facts = [known.family, known.products, str(known.wave_size)] if known else [""] * 3
        rows.append([literal(arch), *facts, ", ".join(claimed.get(arch, [NO_CLAIMS]))])
    yield table(["Architecture", "Family", "Products", "Wavefront", "Claimed cases"], rows)


def _group_heading(group: str) -> str:
    return f"{group} ops"  # A group may have the name of its only op.


def _product_line(target: TargetName) -> str:
    known = CLAIMABLE.get(target[0])
    return known.family.split()[0] if known else "Other"

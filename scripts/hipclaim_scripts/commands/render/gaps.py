"""The overview's rows of what each engine lacks, and how much of them it gives up to stay small."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from hipclaim.graph.node import Op
from hipclaim.util.printing import first_few
from hipclaim_scripts.claims.markdown import literal
from hipclaim_scripts.commands.render.matrix import (
    ClaimedCases,
    Matrix,
    Option,
    TargetName,
    in_order,
    options_of,
    options_used,
)


class Detail(NamedTuple):
    named: int  # How many options or bundles one row of gaps may name; 0 for no such rows.
    engine_gaps: bool = True  # Rows of gaps for each engine, and not only for all together.
    unknown_types: int = 100
    engine_tables: bool = True


MAX_BYTES = 90_000  # Well inside the 100 KB that the docs promise.
# The page takes the first of these that keeps it small enough.
DETAILS = (
    *(Detail(named) for named in (1000, 24, 8, 3)),
    *(Detail(named, engine_gaps=False, unknown_types=25) for named in (1000, 8)),
    Detail(0, engine_gaps=False, unknown_types=10),
    Detail(0, engine_gaps=False, unknown_types=10, engine_tables=False),
)


NO_CLAIMS = "no claims"


def gap_rows(
    matrix: Matrix,
    node_type: str,
    lacked: Callable[[ClaimedCases, TargetName, int], str],
    detail: Detail,
) -> Iterator[list[str]]:
    """A row for each set of targets on which an engine lacks the same things."""
    engines = {
        literal(engine): claims
        for engine, claims in sorted(matrix.engines.items())
        if claims.anywhere.cases[node_type]
    }
    if len(engines) > 1:
        engines = {"*All together*": matrix.pooled} | (engines if detail.engine_gaps else {})
    targets = in_order(matrix.pooled.by_target) if detail.named else []
    for label, claims in engines.items():
        targets_by_gap = defaultdict(list)
        for target in targets:
            has_claims = target in claims.by_target and claims.by_target[target].cases[node_type]
            if gap := lacked(claims, target, detail.named) if has_claims else NO_CLAIMS:
                targets_by_gap[gap].append(f"{literal(target[0])} {target[1]}")
        for position, (gap, names) in enumerate(targets_by_gap.items()):
            yield ["" if position else label, ", ".join(names), gap]


def lacked_options(
    op: Op, claimed: set[Option], claims: ClaimedCases, target: TargetName, limit: int
) -> str:
    gap = claimed - options_used(claims.by_target[target], op)
    return _named([option for option in options_of(op) if option in gap], limit)


def lacked_bundles(
    node_type: str, bundles: list[str], claims: ClaimedCases, target: TargetName, limit: int
) -> str:
    gap = [name for name in bundles if target not in claims.whole.get((node_type, name), ())]
    return first_few([literal(name) for name in gap], min(limit, 5))


def _named(options: list[Option], limit: int) -> str:
    by_axis = groupby(options[:limit], lambda option: option[0])
    parts = [f"{axis}: {', '.join(value for _, value in values)}" for axis, values in by_axis]
    if rest := options[limit:]:
        parts.append(f"and {len(rest)} more")
    return "; ".join(parts)

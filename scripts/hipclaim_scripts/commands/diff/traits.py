"""What a case is, in a few words; and what several cases have in common."""

from collections.abc import Collection
from typing import NamedTuple

from hipclaim.ops._options import LAYOUT_NAMES
from hipclaim.suite.case import Case

# The axes whose values say what they are, in the order in which they are named.
_SELF_EVIDENT = ("dtype", "layout", "spatial")


class Traits(NamedTuple):
    ops: tuple[str, ...]  # Empty for a case that does not load.
    options: frozenset[tuple[str, str]]


def traits_of(case: Case | None) -> Traits:
    if case is None:
        return Traits((), frozenset())
    nodes = case.graph.nodes
    ops = tuple(node.op_name for node in nodes)
    if case.metadata.expected_rejection:
        return Traits(ops, frozenset({("expected", "rejection")}))
    options = {option for node in nodes if node.op for option in node.op.options(node)}
    if not any(axis == "dtype" for axis, _ in options):
        options |= {("dtype", tensor.type.label) for tensor in case.graph.inputs[:1]}
    return Traits(ops, frozenset(options))


def in_common(cases: Collection[Traits]) -> list[str]:
    """The options that all of these cases have, such as `bf16`, `NHWC` and `groups depthwise`."""
    shared = set(frozenset.intersection(*{case.options for case in cases}))
    for layout, names in LAYOUT_NAMES.items():
        for rank, name in names.items():
            if (pair := {("layout", layout), ("spatial", f"{rank - 2}d")}) <= shared:
                shared = (shared - pair) | {("layout", name)}
    ordered = sorted(shared)
    evident = [value for wanted in _SELF_EVIDENT for axis, value in ordered if axis == wanted]
    return evident + [f"{axis} {value}" for axis, value in ordered if axis not in _SELF_EVIDENT]

"""The options that ops offer, and those of them that a set of cases uses."""

from collections.abc import Iterable
from itertools import groupby

from hipclaim.graph.node import Op
from hipclaim.ops.registry import known_ops
from hipclaim_scripts.commands.render.matrix import Coverage, Option


def sorted_ops() -> list[Op]:
    return sorted(known_ops().values(), key=lambda op: (op.group, op.name))


def op_groups() -> list[tuple[str, list[Op]]]:
    return [(group, list(ops)) for group, ops in groupby(sorted_ops(), lambda op: op.group)]


def options_of(op: Op) -> list[Option]:
    return [(axis, value) for axis, values in op.catalogue.items() for value in values]


def count_offered(ops: Iterable[Op]) -> int:
    return sum(len(options_of(op)) for op in ops)


def options_used(coverage: Coverage, op: Op) -> set[Option]:
    node_type = op.type
    return {option for option in options_of(op) if (node_type, option) in coverage.options}


def count_used(coverage: Coverage, ops: Iterable[Op]) -> int:
    return sum(len(options_used(coverage, op)) for op in ops)


def types_without_op(coverage: Coverage) -> list[str]:
    return sorted(coverage.cases.keys() - known_ops().keys())

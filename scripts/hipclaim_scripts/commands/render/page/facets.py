"""What the page's filters know of a case."""

from typing import NamedTuple

from hipclaim.suite.case import Case
from hipclaim_scripts.commands.render.matrix import Profile, op_name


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

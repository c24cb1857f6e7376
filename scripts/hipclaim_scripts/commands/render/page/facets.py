"""What the page's filters know of a case."""

from typing import NamedTuple

from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor, channels_last, strides_for
from hipclaim.ops._options import LAYOUT_NAMES
from hipclaim.suite.case import Case
from hipclaim_scripts.commands.render.matrix import Option

NO_LAYOUT = "no layout"


class Facets(NamedTuple):
    """A node goes by its first input. A virtual one is in no memory, and so says nothing."""

    ops: tuple[str, ...]
    types: tuple[str, ...]
    layouts: tuple[str, ...]
    ranks: tuple[str, ...]
    options: tuple[Option, ...]  # All but the types and the layouts.
    rejection: bool

    @classmethod
    def of(cls, case: Case) -> "Facets":
        graph, rejection = case.graph, case.metadata.expected_rejection
        leads, layouts, options = [], set[str](), set[Option]()
        for node in graph.nodes:
            lead = node.first_input
            if lead and lead.in_memory:
                leads.append(lead)
            # A graph that is invalid on purpose may not have any options.
            for axis, value in node.op.options(node) if node.op and not rejection else ():
                if axis not in ("dtype", "layout"):
                    options.add((axis, value))
                elif axis == "layout" and lead and not _is_epilogue(node, lead):
                    layouts.update(_layout_names(value, node, lead))
        leads = leads or [tensor for tensor in graph.tensors.values() if tensor.in_memory]
        types = {tensor.type.label for tensor in leads}
        types |= {"fp8" for label in types if label.startswith("fp8_")}
        return cls(
            tuple(sorted({node.op_name for node in graph.nodes})),
            tuple(sorted(types)),
            tuple(sorted(layouts or {NO_LAYOUT})),
            tuple(sorted({str(len(tensor.dims)) for tensor in leads})),
            tuple(sorted(options)),
            rejection,
        )


def _is_epilogue(node: Node, lead: Tensor) -> bool:
    """Such as the bias after a Matmul, which gives the Matmul no layout."""
    return lead.virtual and node.type == "PointwiseAttributes"


def _layout_names(layout: str, node: Node, lead: Tensor) -> list[str]:
    dims = lead.dims
    if layout == "channels_first" and lead.strides != strides_for(dims):
        # With one channel or one pixel both orders hold, and the strides say which was meant.
        is_last = lead.strides == strides_for(dims, channels_last(len(dims)))
        if is_last and all(t.has_order(channels_last(len(t.dims))) for t in node.ports.values()):
            layout = "channels_last"
    name = LAYOUT_NAMES.get(layout, {}).get(len(dims))
    return [layout, name] if name else [layout]

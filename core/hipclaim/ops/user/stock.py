"""An op of hipDNN's that is one NumPy formula. docs/internals/extending.md shows how to add one."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, get_type_hints

import msgspec

from hipclaim.graph.node import Node
from hipclaim.ops.user.calls import parameters_of
from hipclaim.ops.user.define import op_from
from hipclaim.ops.user.domains import Given
from hipclaim.ops.user.op import Definition, UserOp


class StockOp(UserOp):
    """A user's op may have had its name first, so a node is its own only with its ports."""

    def __reduce__(self) -> tuple[Any, ...]:
        from hipclaim.ops.registry import stock_formula

        return stock_formula, (self.type,)

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        yield from super().options(node)
        for port in self.optional:
            yield port, "yes" if port in node.ports else "no"


def stock_op(
    name: str,
    *,
    outputs: str | Sequence[str] = "y",
    optional: Collection[str] = (),
    domains: Mapping[str, Given] | None = None,
    types: Mapping[str, str] | None = None,
    attributes_section: str | None = None,
) -> Callable[[Callable[..., Any]], StockOp]:
    """As `define_op`. `optional` has the outputs that a node may leave out.

    An attribute follows a star and has the type of its annotation, so it needs no default. The
    JSON has the attributes beside the node's type, unless `attributes_section` names an object.
    """

    def decorate(function: Callable[..., Any]) -> StockOp:
        hints, parameters = get_type_hints(function), parameters_of(function).values()
        attributes = [
            (p.name, hints[p.name], msgspec.NODEFAULT if p.default is p.empty else p.default)
            for p in parameters
            if p.kind is p.KEYWORD_ONLY
        ]
        definition = Definition(
            name, function, outputs=outputs, domains=domains or {}, types=types or {}
        )
        op = op_from(definition, StockOp, attributes)
        assert isinstance(op, StockOp)
        kind = type(op)
        kind.optional = (*op.optional, *optional)
        kind.attributes_section = attributes_section
        kind.catalogue = {**op.catalogue, **dict.fromkeys(op.optional, ("no", "yes"))}
        return op

    return decorate

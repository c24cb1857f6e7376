"""An op of hipDNN's that is one NumPy formula. docs/internals/extending.md shows how to add one."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, get_type_hints

import msgspec

from hipclaim.graph.node import Dims, Node
from hipclaim.graph.tensor import Tensor
from hipclaim.ops._options import FLOATS, memory_options, type_option
from hipclaim.ops.user.calls import parameters_of, resolved
from hipclaim.ops.user.define import op_from
from hipclaim.ops.user.domains import Given, Range
from hipclaim.ops.user.op import Definition, UserOp

# It names the parameters of the formula that it needs, and gets an input's dims or an attribute.
OfDims = Callable[..., Any]
# For a parameter called `written`: the node's outputs by port, or None while there is no node.
Written = Mapping[str, Tensor] | None
# Stored reports hold fingerprints that also covered the code of `Domain`. Each stays in use until
# its op's formula changes.
_AS_STORED = {
    "1:2b1e41b03aa0e12c6d873ee9": "1:6e12aa2023e2562f37670df6",  # CausalConv1d
    "1:318054b6359d9f9741ab5ec1": "1:28e262fef5d2a83016ff2c40",  # Gdn
    "1:396f192c49feaf6c89917ea1": "1:7bbd7a039c39d8ecea424742",  # Kda
    "1:27bfdecfe696a57e39697abe": "1:222ef5dd3eb6734db8fac5de",  # MoeGroupedMatmul
    "1:66a7060ede23782ef38be518": "1:5f64ff07681bf7ff2d517bfa",  # MoeGroupedMatmulBwd
    "1:f34b8c61820c9b607df027bd": "1:17bbdb060d176eb114c16801",  # PagedCacheStore
}


class StockOp(UserOp):
    """A user's op may have had its name first, so a node is its own only with its ports."""

    is_users = False
    rules: OfDims | None = None
    features: ClassVar[Mapping[str, OfDims]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        from hipclaim.ops.registry import stock_formula

        return stock_formula, (self.type,)

    @cached_property
    def formula(self) -> str:
        found = super().formula
        return _AS_STORED.get(found, found)

    def output_dims(self, inputs: Mapping[str, Dims], attrs: Mapping[str, Any]) -> dict[str, Dims]:
        resolved(self.rules, self.arguments(inputs, attrs))
        return super().output_dims(inputs, attrs)

    def check(self, node: Node) -> None:
        resolved(self.rules, self._arguments_of(node))
        super().check(node)

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        yield from type_option(node.ports[self.inputs[0]], self.catalogue["dtype"])
        yield from memory_options(tuple(node.ports.values()))
        for port in self.optional:
            yield port, "yes" if port in node.ports else "no"
        arguments = self._arguments_of(node)
        for name, is_used in self.features.items():
            yield name, "yes" if resolved(is_used, arguments) else "no"

    def arguments_in(self, node: Node, inputs: Mapping[str, Any]) -> dict[str, Any]:
        asks = "written" in parameters_of(self.function)
        return super().arguments_in(node, inputs) | ({"written": node.outputs} if asks else {})

    def _arguments_of(self, node: Node) -> dict[str, Any]:
        return self.arguments_in(node, {port: t.dims for port, t in node.inputs.items()})


def stock_op(
    name: str,
    *,
    outputs: str | Sequence[str] = "y",
    optional: Collection[str] = (),
    rules: OfDims | None = None,
    shapes: OfDims | None = None,
    domains: Mapping[str, Given] | None = None,
    usual: Mapping[str, Range] | None = None,
    special: Mapping[str, tuple[float, ...]] | None = None,
    types: Mapping[str, str] | None = None,
    attributes_section: str | None = None,
    features: Mapping[str, OfDims] | None = None,
    dtypes: tuple[str, ...] = FLOATS,
    base: type[StockOp] = StockOp,
) -> Callable[[Callable[..., Any]], StockOp]:
    """As `define_op`. `optional` has the outputs that a node may leave out.

    An attribute follows a star and has the type of its annotation, so it needs no default, and
    may be null. The JSON has the attributes beside the node's type, unless `attributes_section`
    names an object. `rules` is called before all else, and `require`s what upstream does.

    `usual` has the range from which upstream draws an input, if not -1 to 1. `special` has the
    NaN and infinities for which upstream defines a result, and the `edges` fill plants them.

    The overview has a row for each of the first input's `dtypes`, and a no and a yes for each
    optional port and each of `features`.
    """

    def decorate(function: Callable[..., Any]) -> StockOp:
        hints, parameters = get_type_hints(function), parameters_of(function).values()
        attributes = [
            (p.name, hints[p.name], msgspec.NODEFAULT if p.default is p.empty else p.default)
            for p in parameters
            if p.kind is p.KEYWORD_ONLY and p.name != "written"
        ]
        definition = Definition(
            name, function, outputs=outputs, shapes=shapes, domains=domains or {}, types=types or {}
        )
        op = op_from(definition, base, attributes)
        assert isinstance(op, StockOp)
        op.rules = rules
        kind = type(op)
        kind.optional = (*op.optional, *optional)
        kind.attributes_section = attributes_section
        kind.usual, kind.special = usual or {}, special or {}
        kind.features = features or {}
        choices = dict.fromkeys((*op.optional, *op.features), ("no", "yes"))
        kind.catalogue = {**op.catalogue, "dtype": dtypes, **choices}
        return op

    return decorate

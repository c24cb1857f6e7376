"""A user's op and its stock bounds, as the rest of hipclaim sees them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from math import inf
from numbers import Integral, Real
from typing import Any, ClassVar, Literal

from hipclaim.graph.node import Catalogue, Dims, Node, Op, require_dims
from hipclaim.ops._options import FLOATS, MEMORY, memory_options, type_option
from hipclaim.ops.user.calls import OpError, blamed, resolved
from hipclaim.util.errors import FieldError
from hipclaim.util.spelling import did_you_mean

Terms = int | Callable[..., int]
Scale = float | Callable[..., Any]


@dataclass(frozen=True)
class Bound:
    """How far a correct kernel may be from an op's function. docs/internals/ops/user.md has why."""

    kind: Literal["exact", "elementwise", "sum"]
    terms: Terms = 1
    ulps: float = 0
    scale: Scale = 0

    def __post_init__(self) -> None:
        if self.kind not in ("exact", "elementwise", "sum"):
            raise OpError("Bound", "use Bound.exact(), Bound.elementwise() or Bound.sum(terms)")
        for name, value in (("ulps", self.ulps), ("scale", self.scale)):
            is_function = name == "scale" and callable(value)
            if not is_function and not (isinstance(value, Real) and 0 <= float(value) < inf):
                raise OpError("Bound", f"{name} must be finite and not negative, not {value!r}")

    @classmethod
    def exact(cls) -> "Bound":
        """For an op that moves, picks or counts values."""
        return cls("exact")

    @classmethod
    def elementwise(cls, ulps: float = 4, *, scale: Scale = 0) -> "Bound":
        """For a short formula, whose steps together lose `ulps` units in the last place.

        `scale` is the size of a value that cancels, such as the 1 in `exp(x) - 1`: a number, or a
        function of the inputs. Inputs that cancel each other need none.
        """
        return cls("elementwise", 1, ulps, scale)

    @classmethod
    def sum(cls, terms: Terms, *, ulps: float = 4, scale: Scale = 0) -> "Bound":
        """For a formula around a sum in any order. `terms` may be a function of the dims."""
        return cls("sum", terms, ulps, scale)


Range = tuple[float, float]


class UserOp(Op):
    """`define_op` makes a subclass for each op, with the ports and attributes of its function."""

    attributes_section = "attributes"
    unused_are_null = True
    has_false_ports = False
    catalogue: ClassVar[Catalogue] = {"dtype": FLOATS, **MEMORY}

    def __init__(
        self,
        function: Callable[..., Any],
        shapes: Callable[..., Any] | None,
        bounds: Mapping[str, Bound],
        domains: Mapping[str, Range | Callable[..., Range]],
    ) -> None:
        self.function = function
        self.bounds = bounds
        self._shapes = shapes
        self._domains = domains

    @property
    def label(self) -> str:
        return f"op {self.name}"

    @cached_property
    def formula(self) -> str:
        """A fingerprint of all that decides which outputs are right."""
        from hipclaim.ops.user.formula import fingerprint  # Most suites have no op of their own.

        bounds = {port: vars(self.bounds[port]) for port in self.outputs}
        return fingerprint(self.function, bounds, sorted(self._domains.items()))

    def output_dims(self, inputs: Mapping[str, Dims], attrs: Mapping[str, Any]) -> dict[str, Dims]:
        """By port. Attributes that are left out take their defaults. Raises `FieldError`."""
        if self._shapes is None:
            return dict.fromkeys(self.outputs, _broadcast(inputs))
        try:
            with blamed(self.label, "its shapes function"):
                given = resolved(self._shapes, self.arguments(inputs, attrs))
        except OpError as error:
            raise FieldError("", error.cause) from None
        by_port = given if isinstance(given, Mapping) else dict.fromkeys(self.outputs, given)
        if set(by_port) != set(self.outputs) or not all(map(_are_dims, by_port.values())):
            wanted = f"positive dims, or a dict of them for {', '.join(self.outputs)}"
            raise FieldError("", f"its shapes function must return {wanted}, not {given!r}")
        return {port: tuple(map(int, by_port[port])) for port in self.outputs}

    def arguments(self, inputs: Mapping[str, Any], attrs: Mapping[str, Any]) -> dict[str, Any]:
        """What the op's functions may ask for by name. An absent input is None."""
        known = {name: attrs[name] for name in self.Attributes.__struct_fields__ if name in attrs}
        filled = self.Attributes(**known)
        ports = {port: inputs.get(port) for port in self.inputs}
        return ports | {name: getattr(filled, name) for name in filled.__struct_fields__}

    def terms(self, node: Node, port: str) -> int:
        with blamed(self.label, "its bound's terms"):
            terms = resolved(self.bounds[port].terms, self._dims_and_attributes(node))
        if not isinstance(terms, Integral) or int(terms) < 1:
            raise OpError(self.label, f"its bound's terms must be a positive int, not {terms!r}")
        return int(terms)

    def domain(self, node: Node, port: str) -> Range | None:
        if port not in self._domains:
            return None
        with blamed(self.label, f"its domain for {port}"):
            return as_range(resolved(self._domains[port], self._dims_and_attributes(node)))

    def check(self, node: Node) -> None:
        declared = self.Attributes.__struct_fields__
        for name in node.attrs.keys() - {*declared, "compute_data_type"}:
            raise FieldError(name, f"the op has no such attribute{did_you_mean(name, declared)}")
        inputs = {port: tensor.dims for port, tensor in node.inputs.items()}
        for port, dims in self.output_dims(inputs, node.attrs).items():
            require_dims(port, node.ports[port], dims)
        try:
            self.work(node)
            for port in node.inputs:
                self.domain(node, port)
        except OpError as error:
            raise FieldError("", error.cause) from None

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        free = (tensor for port, tensor in node.inputs.items() if port not in self.types)
        yield from type_option(next(free, node.ports[self.outputs[0]]), FLOATS)
        yield from memory_options(tuple(node.ports.values()))

    def work(self, node: Node) -> int:
        return max(tensor.size * self.terms(node, port) for port, tensor in node.outputs.items())

    def _dims_and_attributes(self, node: Node) -> dict[str, Any]:
        return self.arguments({port: t.dims for port, t in node.inputs.items()}, node.attrs)


def as_range(given: Any) -> Range:
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if not is_pair or not all(isinstance(end, Real) for end in given) or not given[0] <= given[1]:
        raise ValueError(f"a domain is (lowest, highest), not {given!r}")
    return float(given[0]), float(given[1])


def _are_dims(dims: Any) -> bool:
    if not isinstance(dims, tuple | list) or not dims:
        return False
    return all(isinstance(size, Integral) and int(size) > 0 for size in dims)


def _broadcast(inputs: Mapping[str, Dims]) -> Dims:
    axes = [set(sizes) for sizes in zip_longest(*(d[::-1] for d in inputs.values()), fillvalue=1)]
    if any(len(sizes - {1}) > 1 for sizes in axes):
        listed = ", ".join(f"{port} {list(dims)}" for port, dims in inputs.items())
        raise FieldError("", f"the inputs do not broadcast, and the op gives no shapes: {listed}")
    return tuple(max(sizes) for sizes in reversed(axes))

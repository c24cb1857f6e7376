"""A user's op, as the rest of hipclaim sees it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, zip_longest
from numbers import Integral
from typing import Any, ClassVar, Literal, NamedTuple

from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Catalogue, Dims, Node, Op, require_dims
from hipclaim.ops._options import FLOATS, MEMORY, memory_options, type_option
from hipclaim.ops.user.bound import Bound
from hipclaim.ops.user.calls import OpError, blamed, resolved
from hipclaim.ops.user.domains import Domain, Given, Range, as_range
from hipclaim.ops.user.results import Marks, results_of
from hipclaim.util.errors import FieldError

Using = Literal["numpy", "torch"]
INDEX_TYPES: Mapping[Using, str] = {"numpy": "int32", "torch": "int64"}
_PROBLEMS_KEPT = 2**12


@dataclass(frozen=True)
class Definition:
    """What `define_op` was given. An op is made again from it in another process."""

    name: str
    function: Callable[..., Any]
    using: Using = "numpy"
    bound: Bound | Mapping[str, Bound] | None = None
    outputs: str | Sequence[str] | None = None
    shapes: Callable[..., Any] | None = None
    domains: Mapping[str, Given] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    # Each output that a node has only with an optional input, and that input.
    only_with: Mapping[str, str] = field(default_factory=dict)


class UserOp(Op):
    """`define_op` makes a subclass for each op, with the ports and attributes of its function."""

    attributes_section: ClassVar[str | None] = "attributes"
    unused_are_null = True
    has_false_ports = False
    # By port, what a stock op's fills hold: its `own` range, and values that are not finite.
    usual: ClassVar[Mapping[str, Range]] = {}
    special: ClassVar[Mapping[str, tuple[float, ...]]] = {}
    is_users = True
    catalogue: ClassVar[Catalogue] = {"dtype": FLOATS, **MEMORY}

    def __init__(self, definition: Definition, bounds: Mapping[str, Bound]) -> None:
        self.definition = definition
        self.function, self.using = definition.function, definition.using
        self.bounds = bounds  # An output that is not here has its bound derived.
        self._results: dict[object, Mapping[str, TrialOutput]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        from hipclaim.ops.user.define import op_from

        return op_from, (self.definition,)

    @property
    def label(self) -> str:
        return f"op {self.name}"

    @property
    def updated(self) -> tuple[str, ...]:
        """The inputs that are outputs too."""
        return tuple(port for port in self.outputs if port in self.inputs)

    @cached_property
    def formula(self) -> str:
        """A fingerprint of all that decides which outputs are right."""
        from hipclaim.ops.user.formula import fingerprint  # Most suites have no op of their own.

        bounds = {port: vars(self.bounds[port]) for port in self.outputs if port in self.bounds}
        # Stored reports hold fingerprints, so a default adds nothing.
        more = [(self.using, self.outputs)] if self.using != "numpy" or self.updated else []
        return fingerprint(self.function, bounds, sorted(self.definition.domains.items()), *more)

    def gradient(self, name: str, *, of: str | Sequence[str] | None = None) -> "UserOp":
        """The op that takes these inputs and `dy`, and gives `dx` for each input `x` in `of`."""
        from hipclaim.ops.user.gradient import gradient_op

        return gradient_op(self, name, of)

    def call(self, arguments: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Marks]]:
        """Each output's array, unchecked, and its marks. The function may change its arguments."""
        with blamed(self.label, "its function"):
            returned = self.function(**arguments)
        results, marks = results_of(self, returned, arguments)
        for port, needed in self.definition.only_with.items():
            if arguments[needed] is None:
                del results[port], marks[port]
        return results, marks

    def output_dims(self, inputs: Mapping[str, Dims], attrs: Mapping[str, Any]) -> dict[str, Dims]:
        """By port. Attributes that are left out take their defaults. Raises `FieldError`."""
        if self.definition.shapes is None:
            return self._dims_by_running(inputs, attrs)
        return self._stated_dims(inputs, self.arguments(inputs, attrs))

    def _stated_dims(
        self, inputs: Mapping[str, Dims], arguments: Mapping[str, Any]
    ) -> dict[str, Dims]:
        try:
            with blamed(self.label, "its shapes function", may_hang=self.is_users):
                given = resolved(self.definition.shapes, arguments)
        except OpError as error:
            raise FieldError("", error.cause) from None
        by_port = given if isinstance(given, Mapping) else dict.fromkeys(self.outputs, given)
        by_port = {**by_port, **{port: inputs[port] for port in self.updated}}
        if set(by_port) != set(self.outputs) or not all(map(_are_dims, by_port.values())):
            wanted = f"positive dims, or a dict of them for {', '.join(self.outputs)}"
            raise FieldError("", f"its shapes function must return {wanted}, not {given!r}")
        return {port: tuple(map(int, by_port[port])) for port in self.outputs}

    def output_types(
        self, inputs: Mapping[str, Dims], attrs: Mapping[str, Any], dtypes: Mapping[str, str]
    ) -> dict[str, str]:
        """By port, for inputs of these types. Raises `FieldError`."""
        ports = sorted((p for p in self.inputs if p in dtypes), key=lambda port: port in self.types)
        usual = dict.fromkeys(self.outputs, dtypes[ports[0]])
        for port, result in ({} if self.bounds else self._run(inputs, attrs, dtypes)).items():
            is_float = DATA_TYPES[result.dtype].is_float
            alike = [dtypes[p] for p in ports if DATA_TYPES[dtypes[p]].is_float == is_float]
            usual[port] = (alike or ["float"])[0] if result.follows else result.dtype
        usual |= {port: dtypes[port] for port in self.updated}
        return {port: self.types.get(port, usual[port]) for port in self.outputs}

    def arguments(self, inputs: Mapping[str, Any], attrs: Mapping[str, Any]) -> dict[str, Any]:
        """What the op's functions may ask for by name. An absent input is None."""
        known = {name: attrs[name] for name in self.Attributes.__struct_fields__ if name in attrs}
        filled = self.Attributes(**known)
        ports = {port: inputs.get(port) for port in self.inputs}
        return ports | {name: getattr(filled, name) for name in filled.__struct_fields__}

    def arguments_in(self, node: Node, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return self.arguments(inputs, node.attrs)

    def elements_made(self, node: Node) -> int:
        """About how many the formula makes, which is what it costs."""
        return sum(tensor.size for tensor in node.ports.values())

    def terms(self, node: Node, port: str) -> int:
        if port not in self.bounds:
            return 1
        with blamed(self.label, "its bound's terms"):
            terms = resolved(self.bounds[port].terms, self.arguments(_dims(node), node.attrs))
        if not isinstance(terms, Integral) or int(terms) < 1:
            raise OpError(self.label, f"its bound's terms must be a positive int, not {terms!r}")
        return int(terms)

    def domain(self, node: Node, port: str) -> Range | None:
        """The lowest and the highest value that an input may hold."""
        return self.range_of(port, _dims(node), node.attrs)

    def range_of(
        self, port: str, inputs: Mapping[str, Dims], attrs: Mapping[str, Any]
    ) -> Range | None:
        if (given := self.definition.domains.get(port)) is None:
            return None
        arguments = self.arguments(inputs, attrs)
        with blamed(self.label, f"its domain for {port}", may_hang=self.is_users):
            if isinstance(given, Domain):
                return given.range(inputs[port], arguments)
            return as_range(resolved(given, arguments))

    def check(self, node: Node) -> None:
        try:
            self.work(node)
            for port in node.inputs:
                self.domain(node, port)
        except OpError as error:
            raise FieldError("", error.cause) from None
        for port, needed in self.definition.only_with.items():
            if (port in node.ports) != (needed in node.ports):
                raise FieldError("", f"it has {port} if, and only if, it has {needed}")
        for port, dims in self._wanted_dims(node).items():
            if port in node.ports:
                require_dims(port, node.ports[port], dims)

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        free = (tensor for port, tensor in node.inputs.items() if port not in self.types)
        yield from type_option(next(chain(free, node.outputs.values())), FLOATS)
        yield from memory_options(tuple(node.ports.values()))

    def work(self, node: Node) -> int:
        return max(tensor.size * self.terms(node, port) for port, tensor in node.outputs.items())

    def _dims_by_running(
        self, inputs: Mapping[str, Dims], attrs: Mapping[str, Any]
    ) -> dict[str, Dims]:
        try:
            results = self._run(inputs, attrs, {})
        except FieldError as error:
            if dims := self._broadcast(inputs):
                return dict.fromkeys(self.outputs, dims)
            try:  # The case's own type, which is not known here, may be an integer.
                results = self._run(inputs, attrs, {p: self.types.get(p, "int32") for p in inputs})
            except FieldError:
                raise error from None
        return {port: result.dims for port, result in results.items()}

    def _wanted_dims(self, node: Node) -> Mapping[str, Dims]:
        inputs = _dims(node)
        if self.definition.shapes is not None:
            return self._stated_dims(inputs, self.arguments_in(node, inputs))
        if {tensor.dims for tensor in node.outputs.values()} == {self._broadcast(inputs)}:
            return {}
        exact = {port: t.dtype for port, t in node.inputs.items() if not t.type.is_float}
        return {port: r.dims for port, r in self._run(inputs, node.attrs, exact).items()}

    def _broadcast(self, inputs: Mapping[str, Dims]) -> Dims | None:
        """With a bound and no shapes, these dims are valid whatever the function does."""
        axes = [set(n) for n in zip_longest(*(dims[::-1] for dims in inputs.values()), fillvalue=1)]
        if not self.bounds or any(len(sizes - {1}) > 1 for sizes in axes):
            return None
        return tuple(max(sizes) for sizes in reversed(axes))

    def _run(
        self, inputs: Mapping[str, Dims], attrs: Mapping[str, Any], dtypes: Mapping[str, str]
    ) -> Mapping[str, "TrialOutput"]:
        from hipclaim.ops.user.shapes import tried  # It needs NumPy.

        dtypes = {port: self.types[port] for port in inputs if port in self.types} | dict(dtypes)
        key = repr((self.arguments(inputs, attrs), sorted(dtypes.items())))
        if key not in self._results:
            if len(self._results) >= _PROBLEMS_KEPT:
                self._results.clear()
            try:
                self._results[key] = tried(self, inputs, attrs, dtypes)
            except OpError as error:
                raise FieldError("", error.cause) from None
        return self._results[key]


class TrialOutput(NamedTuple):
    """What the function gave for an output."""

    dims: Dims
    dtype: str
    follows: bool  # Its type is only the trial's, and stands for that of the inputs.


def _dims(node: Node) -> dict[str, Dims]:
    return {port: tensor.dims for port, tensor in node.inputs.items()}


def _are_dims(dims: Any) -> bool:
    if not isinstance(dims, tuple | list) or not dims:
        return False
    return all(isinstance(size, Integral) and int(size) > 0 for size in dims)

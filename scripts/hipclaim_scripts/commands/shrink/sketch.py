"""A graph as numbers that can be lowered, and the one definition of simpler."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from hipclaim.authoring.resizing import Knob, Numbers, dims_of, resized
from hipclaim.graph.graph import Graph
from hipclaim.graph.node import Dims, Node, WrongDims
from hipclaim.graph.tensor import Tensor, channels_first, channels_last, strides_for
from hipclaim.suite.graph_json import parse_graph


@dataclass(frozen=True)
class Sketch:
    base: Graph  # Gives all that the numbers and the orders do not.
    numbers: Numbers
    orders: Mapping[int, Dims]  # Each tensor's axes, from the slowest to the fastest.
    derived: frozenset[int]  # The tensors whose dims an op dictates, or else its outputs.

    @classmethod
    def of(cls, graph: Graph) -> "Sketch":
        numbers: dict[Knob, int] = {}
        orders = {}
        for uid, tensor in graph.tensors.items():
            orders[uid] = _order_of(tensor)
            numbers |= {Knob("size", uid, axis): size for axis, size in enumerate(tensor.dims)}
            numbers |= {Knob("gap", uid, a): gap for a, gap in _gaps(tensor, orders[uid]).items()}
        for position, node in enumerate(graph.nodes):
            numbers |= _attributes(position, node)
        sketch = cls(graph, numbers, orders, frozenset())
        derived: set[int] = set()
        for position, node in enumerate(graph.nodes):
            dictated = [t for t in node.ports.values() if sketch._is_dictated(position, t.uid)]
            derived.update(tensor.uid for tensor in dictated or node.outputs.values())
        return replace(sketch, derived=frozenset(derived))

    def changed(self, numbers: Numbers) -> "Sketch":
        return replace(self, numbers={**self.numbers, **numbers})

    def knobs(self, *kinds: str) -> list[Knob]:
        return [knob for knob in self.numbers if knob.kind in kinds]

    @cached_property
    def graph(self) -> Graph:
        strides = {}
        for uid, tensor in self.base.tensors.items():
            gaps = [self.numbers[Knob("gap", uid, axis)] for axis in range(len(tensor.dims))]
            strides[uid] = _strides(dims_of(tensor, self.numbers), self.orders[uid], gaps)
        return parse_graph(resized(self.base, self.numbers, strides))

    @cached_property
    def complexity(self) -> tuple[int, ...]:
        """Less is simpler. Derived dims count late: a smaller filter makes a larger output."""
        tensors = self.graph.tensors.values()
        return (
            len(self.graph.nodes),
            sum(tensor.size for tensor in tensors if tensor.uid not in self.derived),
            sum(self.numbers[knob] for knob in self.knobs("attribute")),
            sum(tensor.size for tensor in tensors),
            sum(size > 1 for tensor in tensors for size in tensor.dims),
            sum(abs(self.numbers[knob]) for knob in self.knobs("gap")),
            sum(order != channels_first(len(order)) for order in self.orders.values()),
        )

    def objection(self) -> tuple[Node, Exception] | None:
        """The first node whose op refuses its shapes, and what it raised."""
        return next(((node, error) for node in self.graph.nodes if (error := refusal(node))), None)

    def keeping(self, positions: Collection[int]) -> Graph:
        """These nodes alone. A virtual tensor that loses its writer or readers gets a buffer."""
        nodes = [self.graph.nodes[position] for position in positions]
        read = {tensor.uid for node in nodes for tensor in node.inputs.values()}
        written = {tensor.uid for node in nodes for tensor in node.outputs.values()}
        document = self.graph.to_dict()
        document["nodes"] = [document["nodes"][position] for position in positions]
        document["tensors"] = [t for t in document["tensors"] if t["uid"] in read | written]
        for entry in document["tensors"]:
            tensor = self.graph.tensors[entry["uid"]]
            if tensor.virtual and tensor.uid not in read & written:
                strides = tensor.strides if tensor.nested else strides_for(tensor.dims)
                entry.update(virtual=False, data_type=tensor.dtype, strides=list(strides))
        return parse_graph(document)

    def _is_dictated(self, position: int, uid: int) -> bool:
        knob = Knob("size", uid, 0)
        error = refusal(self.changed({knob: self.numbers[knob] + 1}).graph.nodes[position])
        return isinstance(error, WrongDims) and error.uid == uid


def refusal(node: Node) -> Exception | None:
    assert node.op
    try:
        node.op.check(node)
    except Exception as error:  # A user's op may not expect an attribute of 0.
        return error
    return None


def _order_of(tensor: Tensor) -> Dims:
    """Dims of size 1 leave it open, so take the usual order that explains the strides best."""
    rank = len(tensor.dims)
    by_stride = tuple(sorted(range(rank), key=lambda axis: -tensor.strides[axis]))
    usual = filter(tensor.has_order, (channels_first(rank), channels_last(rank)))
    return min(
        usual, key=lambda order: sum(map(abs, _gaps(tensor, order).values())), default=by_stride
    )


def _gaps(tensor: Tensor, order: Dims) -> dict[int, int]:
    gaps, step = {}, 1
    for axis in reversed(order):
        gaps[axis] = tensor.strides[axis] - step
        step = _next_step(step, tensor.dims[axis], tensor.strides[axis])
    return gaps


def _strides(dims: Dims, order: Dims, gaps: list[int]) -> list[int]:
    strides, step = [0] * len(dims), 1
    for axis in reversed(order):
        strides[axis] = max(0, step + gaps[axis])
        step = _next_step(step, dims[axis], strides[axis])
    return strides


def _next_step(step: int, size: int, stride: int) -> int:
    return step if size == 1 else max(step, size * stride)


def whole_numbers(node: Node) -> dict[str, Dims]:
    """The op's own attributes that count something, each as a list."""
    declared = node.op.Attributes.__struct_fields__ if node.op else ()
    values = {name: node.attrs[name] for name in declared if name not in ("axis", "peer_stats")}
    lists = {name: v if isinstance(v, tuple | list) else (v,) for name, v in values.items()}
    return {name: tuple(v) for name, v in lists.items() if {*map(type, v)} == {int}}


def _attributes(position: int, node: Node) -> dict[Knob, int]:
    return {
        Knob("attribute", position, axis, name): number
        for name, numbers in whole_numbers(node).items()
        for axis, number in enumerate(numbers)
        if number > 0
    }

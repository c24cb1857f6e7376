"""A node of a graph, and the base class of the ops that give nodes their meaning."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import msgspec

from hipclaim.graph.tensor import Tensor
from hipclaim.util.errors import FieldError

PORT_SUFFIX = "_tensor_uid"
# The objects in which a node's JSON nests its fields.
SECTIONS = ("inputs", "outputs", "parameters", "attributes")
AXIS_KEY = "axis_tensor_uid"  # It looks like a port, but holds an axis.
CUSTOM_TYPE = "CustomOpAttributes"

Dims = tuple[int, ...]
Catalogue = Mapping[str, tuple[str, ...]]


def name_in_type(node_type: str) -> str:
    return node_type.removesuffix("Attributes") or node_type


class Node(msgspec.Struct, frozen=True):
    type: str
    name: str
    ports: Mapping[str, Tensor]
    attrs: Mapping[str, Any]
    output_ports: tuple[str, ...]
    op: "Op | None"  # None for a type that hipclaim does not know.
    updated_ports: tuple[str, ...] = ()  # Those of the output ports that are inputs too.

    @property
    def op_name(self) -> str:
        """What messages, folders and pages call it."""
        return self.op.name if self.op else name_in_type(self.type)

    @property
    def first_input(self) -> Tensor | None:
        ports = self.op.inputs if self.op else sorted(self.inputs)
        return next((self.ports[port] for port in ports if port in self.ports), None)

    @property
    def inputs(self) -> dict[str, Tensor]:
        written, updated = self.output_ports, self.updated_ports
        return {port: t for port, t in self.ports.items() if port not in written or port in updated}

    @property
    def outputs(self) -> dict[str, Tensor]:
        return {port: self.ports[port] for port in self.output_ports}

    @property
    def updated(self) -> dict[str, Tensor]:
        """The outputs that it writes over its inputs, by one port or by two with one tensor."""
        read = {tensor.uid for tensor in self.inputs.values()}
        return {port: tensor for port, tensor in self.outputs.items() if tensor.uid in read}


class Op(ABC):
    """One node type: its ports, its attributes, its shape rules and its options."""

    name: ClassVar[str]
    group: ClassVar[str]  # Its row in the overview's summary.
    inputs: ClassVar[tuple[str, ...]]
    outputs: ClassVar[tuple[str, ...]]  # One that is among the inputs is updated in place.
    optional: ClassVar[tuple[str, ...]] = ()
    types: ClassVar[Mapping[str, str]] = {}  # Of the ports that keep one type in all new cases.
    Attributes: ClassVar[type[Any]] = msgspec.defstruct("NoAttributes", [])
    # Every choice that the op offers, by axis, whether or not a case uses it.
    catalogue: ClassVar[Catalogue]

    # How upstream's JSON nests this node's fields.
    ports_are_nested: ClassVar[bool] = True
    attributes_section: ClassVar[str | None] = None
    unused_are_null: ClassVar[bool] = False
    # Ports and attributes that hipDNN gained later. Unused, they are left out, so that the digests
    # and keys which users have stored stay the same.
    later: ClassVar[tuple[str, ...]] = ()
    is_users: ClassVar[bool] = False  # Its type may then be that of a stock op with other maths.
    has_false_ports: ClassVar[bool] = True  # It writes `axis` as `axis_tensor_uid`.

    @property
    def type(self) -> str:
        return f"{self.name}Attributes"

    @abstractmethod
    def check(self, node: Node) -> None:
        """Raise `FieldError` if the node's shapes or attributes contradict the op."""

    @abstractmethod
    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        """The choices from the catalogue that a valid node makes, as (axis, value)."""

    def output_dims(self, inputs: Mapping[str, Dims], attrs: Mapping[str, Any]) -> dict[str, Dims]:
        """By port, for `add` to use if the op has no form there. By default, the first input's."""
        return dict.fromkeys(self.outputs, inputs[self.inputs[0]])

    def overwritten(self, node: Node) -> dict[str, str]:
        """For each output that has a uid of its own but an input's buffer, that input."""
        return {}

    def work(self, node: Node) -> int:
        """About how many multiply-adds a valid node takes."""
        return max(tensor.size for tensor in node.ports.values())


def require(condition: bool, field: str, cause: str) -> None:
    if not condition:
        raise FieldError(field, cause)


def require_shapes(**pairs: tuple[Dims | None, Dims]) -> None:
    """For each port, the dims that it has if it is there, and those that it must have."""
    for port, (dims, wanted) in pairs.items():
        cause = f"dims are {list(dims or ())}, but must be {list(wanted)}"
        require(dims is None or tuple(dims) == wanted, port, cause)


class WrongDims(FieldError):
    """A tensor's dims follow from the rest of its node. `shrink` resizes it to `wanted`."""

    uid: int
    wanted: Dims


def require_dims(port: str, tensor: Tensor, wanted: Dims) -> None:
    if tensor.dims != wanted:
        error = WrongDims(port, f"dims are {list(tensor.dims)}, but must be {list(wanted)}")
        error.uid, error.wanted = tensor.uid, wanted
        raise error

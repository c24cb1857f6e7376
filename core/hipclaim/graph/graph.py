"""A hipDNN graph: the problem that an engine is asked to compute."""

import json
from collections.abc import Mapping
from functools import cached_property, lru_cache
from math import prod
from typing import Any

import msgspec

from hipclaim.graph.node import Node
from hipclaim.graph.ragged import check_ragged
from hipclaim.graph.tensor import SHAPES_KEPT, Tensor, span_of
from hipclaim.util.errors import FieldError
from hipclaim.util.limits import MAX_RANK, MAX_SPAN

_COMPACT = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)
_MSGPACK = msgspec.msgpack.Encoder(order="sorted")


def compact_json(document: Any) -> bytes:
    return _COMPACT.encode(document).encode()


def snapshot_of(document: dict[str, Any]) -> bytes:
    """A graph's JSON, kept as MessagePack: that is quicker, and `verify` never needs the text."""
    try:
        return _MSGPACK.encode(document)
    except (OverflowError, TypeError, UnicodeEncodeError):  # Such as an integer of over 64 bits.
        return compact_json(document)


class Graph(msgspec.Struct, frozen=True, dict=True):
    name: str
    nodes: tuple[Node, ...]
    tensors: Mapping[int, Tensor]
    _snapshot: bytes  # From `snapshot_of` or `compact_json`.
    unknown_keys: tuple[str, ...] = ()  # At its top level. A node or a tensor may have none.

    @cached_property
    def document(self) -> bytes:
        """The JSON that it was read from, with sorted keys."""
        if self._snapshot.startswith(b"{"):
            return self._snapshot
        return compact_json(msgspec.msgpack.decode(self._snapshot))

    @cached_property
    def outputs(self) -> tuple[Tensor, ...]:
        """The tensors with a buffer that some node writes, in order of uid."""
        written = self._written()
        return tuple(t for t in self.tensors.values() if not t.virtual and t.uid in written)

    @cached_property
    def inputs(self) -> tuple[Tensor, ...]:
        """The tensors with a buffer that hold values before any node runs, in order of uid."""
        made = self._made()
        return tuple(t for t in self.tensors.values() if not t.virtual and t.uid not in made)

    @cached_property
    def updated(self) -> tuple[Tensor, ...]:
        """The inputs that are outputs too."""
        written = self._written()
        return tuple(tensor for tensor in self.inputs if tensor.uid in written)

    @cached_property
    def overwritten(self) -> dict[int, int]:
        """By uid, the outputs that are given an input's buffer, and that input."""
        pairs = (
            (node.ports[output].uid, node.ports[under].uid)
            for node in self.nodes
            for output, under in (node.op.overwritten(node) if node.op else {}).items()
            if {output, under} <= node.ports.keys()
        )
        return {output: under for output, under in pairs if output != under}

    @cached_property
    def stored(self) -> tuple[Tensor, ...]:
        """Each tensor with a buffer, once: the inputs, and then the other outputs."""
        return tuple({t.uid: t for t in (*self.inputs, *self.outputs)}.values())

    def to_json(self) -> str:
        """hipDNN's JSON for this graph, as text."""
        return self.document.decode()

    def to_dict(self) -> dict[str, Any]:
        """The same, parsed: a copy that the caller may change."""
        document: dict[str, Any] = json.loads(self.document)
        return document

    def contradiction(self) -> str | None:
        """Why no engine could compute this graph, if so: a case may be invalid on purpose."""
        try:
            for tensor in self.tensors.values():
                _check_tensor(tensor)
                if tensor.ragged:
                    check_ragged(tensor, self.tensors, self.inputs)
            self._check_order()
            for position, node in enumerate(self.nodes):
                _check_node(node, position)
        except FieldError as error:
            return str(error)
        return None

    def _written(self) -> set[int]:
        return {node.ports[port].uid for node in self.nodes for port in node.output_ports}

    def _made(self) -> set[int]:
        """The tensors that some node writes without reading them."""
        made: set[int] = set()
        for node in self.nodes:
            uids = [tensor.uid for tensor in node.ports.values()]
            for port in node.output_ports:
                uid = node.ports[port].uid
                may_be_read = node.updated_ports or uids.count(uid) > 1
                if not (may_be_read and port in node.updated):
                    made.add(uid)
        return made

    def _check_order(self) -> None:
        if not all(node.op for node in self.nodes):
            return  # An unknown node's outputs cannot always be told from its inputs.
        made, written = self._made(), set()
        stored_output = False
        for position, node in enumerate(self.nodes):
            for port, tensor in node.ports.items():
                is_produced = tensor.virtual or tensor.uid in made
                is_read = port not in node.output_ports or port in node.updated_ports
                if is_produced and is_read and tensor.uid not in written:
                    cause = f"{port} ({tensor.label}) is read before it is written"
                    raise FieldError(f"nodes[{position}]", cause)
            for port in node.output_ports:
                tensor = node.ports[port]
                if tensor.uid in written:
                    cause = f"{port} ({tensor.label}) is written twice"
                    raise FieldError(f"nodes[{position}]", cause)
                if tensor.uid not in made and tensor.by_value:
                    cause = f"{port} ({tensor.label}) is passed by value, so it cannot be updated"
                    raise FieldError(f"nodes[{position}]", cause)
                written.add(tensor.uid)
                stored_output = stored_output or not tensor.virtual
        if not stored_output:
            raise FieldError("tensors", "every output is virtual, so nothing could be checked")


def _check_tensor(tensor: Tensor) -> None:
    fault = _shape_fault(tensor.dims, tensor.strides)
    if not fault and tensor.by_value and tensor.size != 1:
        fault = f"dims: a scalar has one element, not {list(tensor.dims)}"
    if fault:
        raise FieldError(f"tensor {tensor.uid}", fault)


@lru_cache(maxsize=SHAPES_KEPT)
def _shape_fault(dims: tuple[int, ...], strides: tuple[int, ...]) -> str | None:
    if (rank := max(len(dims), len(strides))) > MAX_RANK:
        return f"has {rank} dims or strides; the limit is {MAX_RANK}"
    if not dims or min(dims) < 1:
        return f"dims: need 1 to {MAX_RANK} positive sizes, not {list(dims)}"
    if len(strides) != len(dims) or min(strides) < 0:
        wanted = f"one for each of the {len(dims)} dims, none negative"
        return f"strides: need {wanted}, not {list(strides)}"
    if span_of(dims, strides) > MAX_SPAN or prod(dims) > MAX_SPAN:
        return "dims: it has, or spans, more than the limit of 2^40 elements"
    return None


def _check_node(node: Node, position: int) -> None:
    if node.op is None:
        return
    try:
        node.op.check(node)
    except FieldError as error:
        raise FieldError(f"nodes[{position}] ({node.op.name})", str(error)) from None
    for port in node.output_ports:
        tensor = node.ports[port]
        stalled = 0 in tensor.strides and any(
            d > 1 and s == 0 for d, s in zip(tensor.dims, tensor.strides, strict=True)
        )
        if not tensor.virtual and not tensor.ragged and (stalled or tensor.span < tensor.size):
            cause = f"{port}: strides {list(tensor.strides)} overlap its elements"
            raise FieldError(f"nodes[{position}]", cause)

"""Reading and making the JSON of one node of a graph."""

import pickle
import re
from collections.abc import Mapping
from functools import cache
from math import isnan
from typing import Any

import msgspec

from hipclaim.graph.node import AXIS_KEY, CUSTOM_TYPE, PORT_SUFFIX, SECTIONS, Node, Op
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.registry import HOW_TO_LOAD, known_ops, op_taking, stock_formula
from hipclaim.suite.custom_json import custom_fields, custom_id, with_ports
from hipclaim.suite.tensor_json import data_type
from hipclaim.util.errors import FieldError
from hipclaim.util.schema import FrozenMap, convert, frozen, refuse_typos, without_unknown
from hipclaim.util.spelling import did_you_mean, letters, mistyped

# Keys that look like ports and are not.
_FALSE_PORTS = {AXIS_KEY: "axis", "peer_stats_tensor_uid": "peer_stats"}
_NODES_KEPT = 2**8
# Nodes that have been read, each with its ports' uids. A sweep's cases mostly repeat a few.
_read_nodes: dict[object, tuple[Node, dict[str, int]]] = {}


class _NodeJson(msgspec.Struct):
    type: str
    name: str
    compute_data_type: str
    inputs: dict[str, Any] | None = None
    outputs: dict[str, Any] | None = None
    parameters: dict[str, Any] | None = None
    attributes: dict[str, Any] | None = None


def read_node(
    entry: dict[str, Any], default_type: str, tensors: dict[int, Tensor], at: int
) -> Node:
    op = known_ops().get(str(entry.get("type")))
    if op and (stock := stock_formula(op.type)):
        op = op_taking(stock, _ports_named(entry))
    if entry.get("type") == CUSTOM_TYPE:
        op, entry = with_ports(entry, f"nodes[{at}]")
    # Unlike ==, a pickle tells 1 from 1.0 and from true.
    key = (pickle.dumps(entry), default_type, op)
    if key in _read_nodes:
        node, uids = _read_nodes[key]
        ports = FrozenMap({port: tensors[uid] for port, uid in uids.items() if uid in tensors})
        if len(ports) == len(uids):
            written = node.output_ports
            return Node(node.type, node.name, ports, node.attrs, written, op, node.updated_ports)
    node = _read_anew(entry, op, default_type, tensors, f"nodes[{at}]")
    if len(_read_nodes) >= _NODES_KEPT:
        _read_nodes.clear()
    _read_nodes[key] = node, {port: tensor.uid for port, tensor in node.ports.items()}
    return node


def _read_anew(
    entry: dict[str, Any], op: Op | None, default_type: str, tensors: dict[int, Tensor], where: str
) -> Node:
    head = convert(_given(entry), _NodeJson, where)
    fields = _fields(entry, where)
    if op:
        refuse_typos(_given(fields), _keys(op), where)
    uids: dict[str, Any] = {}
    attrs: dict[str, Any] = {}
    for key, value in fields.items():
        if not key.endswith(PORT_SUFFIX) or key in _FALSE_PORTS:
            attrs[_FALSE_PORTS.get(key, key)] = value
        elif value is not None:
            uids[key.removesuffix(PORT_SUFFIX)] = value
    attrs["compute_data_type"] = data_type(
        head.compute_data_type, default_type, f"{where}.compute_data_type"
    )
    ports = {
        port: _port(uid, tensors, f"{where}.{port}{PORT_SUFFIX}") for port, uid in uids.items()
    }
    if op:
        _check_ports(op, ports, where)
        typed, read, written = _typed(attrs, op, where), op.inputs, op.outputs
    else:
        _refuse_mistyped_type(head.type, ports, where)
        typed, read, written = {}, _port_names(head.inputs), _port_names(head.outputs)
    attrs = {key: frozen(value) for key, value in attrs.items() if key not in typed} | typed
    output_ports = tuple(port for port in written if port in ports)
    updated = tuple(port for port in output_ports if port in read)
    return Node(head.type, head.name, FrozenMap(ports), FrozenMap(attrs), output_ports, op, updated)


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def sections_of(entry: dict[str, Any]) -> list[dict[str, Any]]:
    """A node's JSON, and then the objects in which it nests its fields."""
    return [entry, *(entry[key] for key in SECTIONS if isinstance(entry.get(key), dict))]


def _ports_named(entry: dict[str, Any]) -> set[str]:
    sections = sections_of(entry)
    keys = {key for section in sections for key, uid in section.items() if uid is not None}
    ports = keys - _FALSE_PORTS.keys()
    return {key.removesuffix(PORT_SUFFIX) for key in ports if key.endswith(PORT_SUFFIX)}


def _port_names(section: dict[str, Any] | None) -> tuple[str, ...]:
    return tuple(key.removesuffix(PORT_SUFFIX) for key in section or ())


def _fields(entry: dict[str, Any], where: str) -> dict[str, Any]:
    """Its ports and attributes, from whichever section holds them."""
    fields = {key: value for key, value in entry.items() if key not in SECTIONS}
    for section in SECTIONS:
        for key, value in (entry.get(section) or {}).items():
            if key in fields and fields[key] != value:
                raise FieldError(f"{where}.{section}.{key}", "the node gives it two values")
            fields[key] = value
    del fields["type"], fields["name"]
    return fields


@cache
def _keys(op: Op) -> frozenset[str]:
    ports = (port + PORT_SUFFIX for port in (*op.inputs, *op.outputs))
    attributes = op.Attributes.__struct_fields__
    false_ports = (key for key, name in _FALSE_PORTS.items() if name in attributes)
    return frozenset((*ports, *attributes, *false_ports, "compute_data_type"))


def _typed(attrs: dict[str, Any], op: Op, where: str) -> dict[str, Any]:
    known = frozenset((*op.Attributes.__struct_fields__, "compute_data_type"))
    given = without_unknown(attrs, known, where)
    typed = msgspec.structs.asdict(convert(given, op.Attributes, where))
    for name, value in typed.items():
        for number in value if isinstance(value, tuple) else (value,):
            if type(number) is int and not -(2**63) <= number < 2**63:
                raise FieldError(f"{where}.{name}", "does not fit in 64 bits")
            if type(number) is float and isnan(number):
                raise FieldError(f"{where}.{name}", "must be a number, not NaN")
    return typed


def _port(uid: Any, tensors: dict[int, Tensor], where: str) -> Tensor:
    if type(uid) is not int:
        convert(uid, int, where)
    if uid not in tensors:
        raise FieldError(where, f"no tensor has the uid {uid}")
    return tensors[uid]


def _check_ports(op: Op, ports: dict[str, Tensor], where: str) -> None:
    declared = dict.fromkeys((*op.inputs, *op.outputs))
    for port in ports:
        if port not in declared:
            meant = did_you_mean(port, set(declared) - ports.keys())
            cause = f"{op.name} has no such port{meant}; it has {', '.join(declared)}"
            raise FieldError(f"{where}.{port}{PORT_SUFFIX}", cause)
    for port in declared:
        if port not in ports and port not in op.optional:
            raise FieldError(f"{where}.{port}{PORT_SUFFIX}", "is missing")


def _refuse_mistyped_type(written: str, ports: dict[str, Tensor], where: str) -> None:
    """A new type is allowed. One with a known op's ports and all but its name is a typo."""
    for op in known_ops().values():
        has_its_ports = ports.keys() <= {*op.inputs, *op.outputs}
        if has_its_ports and _is_typo_for(written, op):
            cause = f"unknown node type {written!r} (did you mean {op.type!r}?); {HOW_TO_LOAD}"
            raise FieldError(f"{where}.type", cause)


def _is_typo_for(written: str, op: Op) -> bool:
    if letters(written) in (letters(op.name), letters(op.type)):
        return True
    # Relu is not Gelu, nor Conv1d Conv2d.
    same_start = written[:1].lower() == op.type[0].lower()
    same_digits = re.findall(r"\d", written) == re.findall(r"\d", op.type)
    return same_start and same_digits and mistyped(written, [op.type]) is not None


def node_json(op: Op, ports: Mapping[str, Tensor], attrs: Mapping[str, Any]) -> dict[str, Any]:
    """A node with its fields nested as upstream's reader insists."""
    attrs = dict(attrs)
    compute = attrs.pop("compute_data_type", "float")
    entry: dict[str, Any] = {"type": op.type, "name": op.name, "compute_data_type": compute}
    if custom_id(op) is not None:
        return entry | custom_fields(op, ports, attrs)

    def section(name: str | None) -> dict[str, Any]:
        return entry if name is None else entry.setdefault(name, {})

    # Upstream names an updated tensor among the outputs alone.
    read = [p for p in op.inputs if p not in op.outputs or op.is_users]
    for direction, names in (("inputs", read), ("outputs", op.outputs)):
        for port in names:
            if port in ports or (op.unused_are_null and port not in op.later):
                uid = ports[port].uid if port in ports else None
                section(direction if op.ports_are_nested else None)[port + PORT_SUFFIX] = uid
    for name, value in msgspec.structs.asdict(convert(attrs, op.Attributes, op.name)).items():
        if value is None and (not op.unused_are_null or name in op.later):
            continue
        value = list(value) if isinstance(value, tuple) else value
        if op.has_false_ports and name in _FALSE_PORTS.values():
            section("inputs")[name + PORT_SUFFIX] = value
        else:
            section(op.attributes_section)[name] = value
    return entry

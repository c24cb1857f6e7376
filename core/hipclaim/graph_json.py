"""Reading and making hipDNN's graph JSON."""

import pickle
from collections.abc import Mapping, Sequence
from math import inf, nan
from typing import Annotated, Any

import msgspec

from hipclaim.dtypes import ALIASES, DATA_TYPES, DataType
from hipclaim.errors import FieldError, did_you_mean
from hipclaim.graph import Graph, Node, compact_json, snapshot_of
from hipclaim.ops import PORT_SUFFIX, Op, known_ops
from hipclaim.schema import FrozenMap, convert, frozen, refuse_slips
from hipclaim.tensor import Tensor

# The objects in which a node's JSON nests its fields.
_SECTIONS = ("inputs", "outputs", "parameters", "attributes")
# Keys that look like ports and are not.
_FALSE_PORTS = {"axis_tensor_uid": "axis", "peer_stats_tensor_uid": "peer_stats"}
_VALUE_TYPES = {
    "double": "Float64Value",
    "float": "Float32Value",
    "half": "Float16Value",
    "bfloat16": "BFloat16Value",
    "int32": "Int32Value",
    "int64": "Int64Value",
    "boolean": "BoolValue",
}
_ALIGNMENTS = frozenset(2**power for power in range(13))
_NODES_KEPT = 2**8
# Nodes that have been read, each with its ports' uids. A sweep's cases mostly repeat a few.
_read_nodes: dict[object, tuple[Node, dict[str, int]]] = {}


class _GraphJson(msgspec.Struct):
    name: str
    io_data_type: str
    intermediate_data_type: str
    compute_data_type: str
    nodes: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)]
    tensors: list[dict[str, Any]]


class _TensorJson(msgspec.Struct):
    uid: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
    name: str
    dims: tuple[int, ...]
    strides: tuple[int, ...]
    data_type: str
    virtual: bool
    alignment: int = 16
    value_type: str | None = None
    value: int | float | bool | None = None
    is_runtime_pass_by_value: bool = False
    ragged_offset_tensor_uid: int | None = None


class _PlainTensorJson(_TensorJson, forbid_unknown_fields=True):
    pass


class _PlainGraphJson(_GraphJson, forbid_unknown_fields=True):
    """A graph with no unknown key that might be a slip: one call reads it and all its tensors."""

    tensors: list[_PlainTensorJson]  # type: ignore[assignment]


class _NodeJson(msgspec.Struct):
    type: str
    name: str
    compute_data_type: str
    inputs: dict[str, Any] | None = None
    outputs: dict[str, Any] | None = None
    parameters: dict[str, Any] | None = None
    attributes: dict[str, Any] | None = None


def parse_graph(document: Any) -> Graph:
    """Read a concrete graph. Whether its shapes make sense is `Graph.contradiction`'s to say."""
    try:
        top: _GraphJson = msgspec.convert(document, _PlainGraphJson)
    except (msgspec.ValidationError, UnicodeEncodeError):
        top = convert(document, _GraphJson)
    for field in ("io_data_type", "intermediate_data_type", "compute_data_type"):
        if getattr(top, field) != "unset":
            _data_type(getattr(top, field), "unset", field)
    tensors: dict[int, Tensor] = {}
    for position, entry in enumerate(top.tensors):
        tensor = _tensor(entry, top, position)
        if tensors.setdefault(tensor.uid, tensor) is not tensor:
            raise FieldError(f"tensors[{position}].uid", f"{tensor.uid} is used twice")
    nodes = [_node(entry, top, tensors, position) for position, entry in enumerate(top.nodes)]
    # An unknown key may be nested too deeply to encode, which must show here and not later.
    snapshot = snapshot_of(document) if type(top) is _PlainGraphJson else compact_json(document)
    return Graph(top.name, tuple(nodes), FrozenMap(sorted(tensors.items())), snapshot)


def _data_type(name: str, default: str, where: str) -> str:
    name = default if name == "unset" else name
    if name in DATA_TYPES:
        return name
    if name == "unset":
        raise FieldError(where, "is unset, and so is the graph's default for it")
    meant = did_you_mean(ALIASES.get(name.lower(), name), [*DATA_TYPES, "unset"])
    raise FieldError(where, f"unknown data type {name!r}{meant}")


def _tensor(entry: dict[str, Any] | _TensorJson, top: _GraphJson, at: int) -> Tensor:
    read = convert(entry, _TensorJson, f"tensors[{at}]") if isinstance(entry, dict) else entry
    dtype, value = read.data_type, None
    if dtype not in DATA_TYPES:
        default = top.intermediate_data_type if read.virtual else top.io_data_type
        dtype = _data_type(dtype, default, f"tensors[{at}].data_type")
    if read.alignment not in _ALIGNMENTS:
        cause = f"{read.alignment} is no power of two up to 4096"
        raise FieldError(f"tensors[{at}].alignment", cause)
    if read.value is not None or read.value_type is not None:
        value = _baked_value(read, dtype, f"tensors[{at}]")
    return Tensor(
        uid=read.uid,
        name=read.name,
        dims=read.dims,
        strides=read.strides,
        dtype=dtype,
        virtual=read.virtual,
        alignment=read.alignment,
        value=value,
        runtime_scalar=read.is_runtime_pass_by_value,
        ragged=read.ragged_offset_tensor_uid is not None,
    )


def _baked_value(read: _TensorJson, dtype: str, where: str) -> float:
    if read.is_runtime_pass_by_value:
        raise FieldError(f"{where}.value", "a run-time scalar cannot have a baked value too")
    if read.value is None:
        raise FieldError(f"{where}.value", "is missing, though value_type is given")
    wanted = _VALUE_TYPES.get(dtype, "Float8Value")
    if read.value_type != wanted:
        raise FieldError(f"{where}.value_type", f"{dtype} needs {wanted}, not {read.value_type}")
    if wanted != "Float8Value":
        return read.value
    if read.value not in range(256):
        raise FieldError(f"{where}.value", f"Float8Value holds a raw byte, not {read.value}")
    return _decode_byte(int(read.value), DATA_TYPES[dtype])


def _decode_byte(byte: int, dtype: DataType) -> float:
    """The number that a raw byte stands for. By hand, so that loading a graph needs no NumPy."""
    negative, code = divmod(byte % 2**dtype.bits, 2 ** (dtype.bits - 1))
    if dtype.name == "fp8_e8m0":
        return nan if byte == 255 else dtype.smallest_normal * 2.0**byte
    if not dtype.is_float:
        return float(code + negative * dtype.lowest if dtype.lowest else byte)
    if dtype.name.endswith("_fnuz") and byte == 0x80:
        return nan
    steps = 2 ** (dtype.precision - 1)
    exponent, fraction = divmod(code, steps)
    scale = (1 + fraction / steps) * 2.0 ** (exponent - 1) if exponent else fraction / steps
    magnitude: float = dtype.smallest_normal * scale
    if magnitude > dtype.largest:
        magnitude = nan if fraction else inf
    return -magnitude if negative else magnitude


def _node(entry: dict[str, Any], top: _GraphJson, tensors: dict[int, Tensor], at: int) -> Node:
    op = known_ops().get(str(entry.get("type")))
    # Unlike ==, a pickle tells 1 from 1.0 and from true.
    key = (pickle.dumps(entry), top.compute_data_type, op)
    if key in _read_nodes:
        node, uids = _read_nodes[key]
        ports = FrozenMap({port: tensors[uid] for port, uid in uids.items() if uid in tensors})
        if len(ports) == len(uids):
            return Node(node.type, node.name, ports, node.attrs, node.output_ports, op)
    node = _read_node(entry, op, top, tensors, f"nodes[{at}]")
    if len(_read_nodes) >= _NODES_KEPT:
        _read_nodes.clear()
    _read_nodes[key] = node, {port: tensor.uid for port, tensor in node.ports.items()}
    return node


def _read_node(
    entry: dict[str, Any], op: Op | None, top: _GraphJson, tensors: dict[int, Tensor], where: str
) -> Node:
    head = convert(entry, _NodeJson, where)
    fields = {key: value for key, value in entry.items() if key not in _SECTIONS}
    for section in _SECTIONS:
        fields.update(entry.get(section) or {})
    del fields["type"], fields["name"]

    uids: dict[str, Any] = {}
    attrs: dict[str, Any] = {}
    for key, value in fields.items():
        if key.endswith(PORT_SUFFIX) and key not in _FALSE_PORTS:
            uids[key.removesuffix(PORT_SUFFIX)] = value
        else:
            attrs[_FALSE_PORTS.get(key, key)] = value
    attrs["compute_data_type"] = _data_type(
        head.compute_data_type, top.compute_data_type, f"{where}.compute_data_type"
    )
    ports = {
        port: _port(uid, tensors, f"{where}.{port}{PORT_SUFFIX}")
        for port, uid in uids.items()
        if uid is not None
    }
    typed: dict[str, Any] = {}
    if op is None:
        written = [key.removesuffix(PORT_SUFFIX) for key in head.outputs or ()]
    else:
        refuse_slips(fields, op.port_keys, where)
        _check_ports(op, ports, where)
        typed = msgspec.structs.asdict(convert(attrs, op.Attributes, where))
        written = list(op.outputs)
    attrs = {key: frozen(value) for key, value in attrs.items() if key not in typed} | typed
    output_ports = tuple(port for port in written if port in ports)
    return Node(head.type, head.name, FrozenMap(ports), FrozenMap(attrs), output_ports, op)


def _port(uid: Any, tensors: dict[int, Tensor], where: str) -> Tensor:
    if type(uid) is not int or uid not in tensors:
        raise FieldError(where, f"no tensor has the uid {uid!r}")
    return tensors[uid]


def _check_ports(op: Op, ports: dict[str, Tensor], where: str) -> None:
    declared = (*op.inputs, *op.outputs)
    for port in declared:
        if port not in ports and port not in op.optional:
            raise FieldError(f"{where}.{port}{PORT_SUFFIX}", "is missing")
    for port in ports:
        if port not in declared:
            cause = f"{op.name} has no such port; it has {', '.join(declared)}"
            raise FieldError(f"{where}.{port}{PORT_SUFFIX}", cause)


def tensor_json(tensor: Tensor) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "uid": tensor.uid,
        "name": tensor.name,
        "dims": list(tensor.dims),
        "strides": list(tensor.strides),
        "data_type": tensor.dtype,
        "virtual": tensor.virtual,
    }
    if tensor.alignment != 16:
        entry["alignment"] = tensor.alignment
    if tensor.value is not None:
        entry.update(value_type=_VALUE_TYPES[tensor.dtype], value=tensor.value)
    if tensor.runtime_scalar:
        entry["is_runtime_pass_by_value"] = True
    return entry


def node_json(op: Op, ports: Mapping[str, Tensor], attrs: Mapping[str, Any]) -> dict[str, Any]:
    """A node with its fields nested as upstream's reader insists."""
    attrs = dict(attrs)
    compute = attrs.pop("compute_data_type", "float")
    entry: dict[str, Any] = {"type": op.type, "name": op.name, "compute_data_type": compute}

    def section(name: str | None) -> dict[str, Any]:
        return entry if name is None else entry.setdefault(name, {})

    for direction, names in (("inputs", op.inputs), ("outputs", op.outputs)):
        for port in names:
            if port in ports or op.unused_are_null:
                uid = ports[port].uid if port in ports else None
                section(direction if op.ports_are_nested else None)[port + PORT_SUFFIX] = uid
    for name, value in msgspec.structs.asdict(convert(attrs, op.Attributes, op.name)).items():
        if value is None and not op.unused_are_null:
            continue
        value = list(value) if isinstance(value, tuple) else value
        if op.has_false_ports and name in _FALSE_PORTS.values():
            section("inputs")[name + PORT_SUFFIX] = value
        else:
            section(op.attributes_section)[name] = value
    return entry


def graph_json(
    nodes: Sequence[tuple[Op, Mapping[str, Tensor], Mapping[str, Any]]], name: str = ""
) -> dict[str, Any]:
    """The JSON of a graph, from each node's op, ports and attributes."""
    tensors = {tensor.uid: tensor for _, ports, _ in nodes for tensor in ports.values()}
    return {
        "name": name,
        "io_data_type": "unset",
        "intermediate_data_type": "float",
        "compute_data_type": "float",
        "nodes": [node_json(*node) for node in nodes],
        "tensors": [tensor_json(tensors[uid]) for uid in sorted(tensors)],
    }

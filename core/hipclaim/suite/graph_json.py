"""Reading and making hipDNN's graph JSON."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec

from hipclaim.graph.graph import Graph, compact_json, snapshot_of
from hipclaim.graph.node import Op
from hipclaim.graph.tensor import Tensor
from hipclaim.suite.node_json import node_json, read_node
from hipclaim.suite.respelling import respelt
from hipclaim.suite.tensor_json import TensorJson, data_type, read_tensor, tensor_json
from hipclaim.util.errors import FieldError
from hipclaim.util.limits import MAX_GRAPH_NODES, MAX_GRAPH_TENSORS
from hipclaim.util.schema import FrozenMap, convert, keys_of, without_unknown

_TENSOR_LIMIT = msgspec.Meta(max_length=MAX_GRAPH_TENSORS)


class _GraphJson(msgspec.Struct):
    name: str
    io_data_type: str
    intermediate_data_type: str
    compute_data_type: str
    nodes: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1, max_length=MAX_GRAPH_NODES)]
    tensors: Annotated[list[Any], _TENSOR_LIMIT]
    # These change no result.
    is_override_shape_enabled: bool | None = None
    min_required_engine_api_version: dict[str, int] | None = None
    preferred_engine_id: int | None = None
    id: Any = None


class _PlainTensorJson(TensorJson, forbid_unknown_fields=True):
    pass


class _PlainGraphJson(_GraphJson, forbid_unknown_fields=True):
    """A graph with no unknown key that might be a typo: one call reads it and all its tensors."""

    tensors: Annotated[list[_PlainTensorJson], _TENSOR_LIMIT]


def parse_graph(document: Any) -> Graph:
    """Read a concrete graph. Whether its shapes make sense is `Graph.contradiction`'s to say."""
    try:
        return _parse_as_written(document)
    except FieldError:
        # The graph keeps the new spelling: hipDNN would take any other for the enum's first member.
        return _parse_as_written(respelt(document))


def _parse_as_written(document: Any) -> Graph:
    try:
        top: _GraphJson = msgspec.convert(document, _PlainGraphJson)
        unknown = []
    except (msgspec.ValidationError, UnicodeEncodeError):
        top = convert(document, _GraphJson)
        top.tensors = [_tensor(entry, f"tensors[{at}]") for at, entry in enumerate(top.tensors)]
        unknown = [k for k, v in document.items() if k not in keys_of(_GraphJson) and v is not None]
    for field in ("io_data_type", "intermediate_data_type", "compute_data_type"):
        if getattr(top, field) != "unset":
            data_type(getattr(top, field), "unset", field)
    tensors: dict[int, Tensor] = {}
    for at, entry in enumerate(top.tensors):
        default_type = top.intermediate_data_type if entry.virtual else top.io_data_type
        tensor = read_tensor(entry, default_type, at)
        if tensors.setdefault(tensor.uid, tensor) is not tensor:
            raise FieldError(f"tensors[{at}].uid", f"{tensor.uid} is used twice")
    nodes = [read_node(e, top.compute_data_type, tensors, at) for at, e in enumerate(top.nodes)]
    # An unknown key may be nested too deeply to encode, which must show here and not later.
    snapshot = snapshot_of(document) if type(top) is _PlainGraphJson else compact_json(document)
    by_uid = FrozenMap(sorted(tensors.items()))
    return Graph(top.name, tuple(nodes), by_uid, snapshot, tuple(unknown))


def _tensor(entry: Any, where: str) -> TensorJson:
    if isinstance(entry, dict):
        entry = without_unknown(entry, keys_of(TensorJson), where)
    return convert(entry, TensorJson, where)


def graph_json(
    nodes: Sequence[tuple[Op, Mapping[str, Tensor], Mapping[str, Any]]],
) -> dict[str, Any]:
    """The JSON of a graph, from each node's op, ports and attributes."""
    tensors = {tensor.uid: tensor for _, ports, _ in nodes for tensor in ports.values()}
    return {
        "name": "",
        "io_data_type": "unset",
        "intermediate_data_type": "float",
        "compute_data_type": "float",
        "nodes": [node_json(*node) for node in nodes],
        "tensors": [tensor_json(tensors[uid]) for uid in sorted(tensors)],
    }

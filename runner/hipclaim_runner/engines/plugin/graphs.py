"""A graph as a plug-in gets it. Nothing is dropped: what cannot be sent is declined."""

import uuid
from collections.abc import Iterator
from typing import Any

from hipclaim.graph.graph import Graph
from hipclaim.graph.node import PORT_SUFFIX, Node
from hipclaim.graph.tensor import Tensor
from hipclaim.util.errors import Declined, FieldError
from hipclaim_runner.engines.plugin.messages import encode
from hipclaim_runner.engines.plugin.schema import NODES, fields_of

Version = tuple[int, int, int]
FIRST_API = (1, 0, 0)
_SECTIONS = ("inputs", "outputs", "parameters", "attributes")
_HEAD = ("type", "name", "compute_data_type", *_SECTIONS)


def encode_graph(graph: Graph, api: Version) -> bytes:
    """For a plug-in with this API version. An older one cannot see the newer fields."""
    document = graph.to_dict()
    needed, feature = max(_api_needs(document))
    try:
        document["tensors"] = [_tensor(t, graph.tensors[t["uid"]]) for t in document["tensors"]]
        document["nodes"] = list(map(_node, document["nodes"], graph.nodes))
        # A plug-in may take two graphs with one id for the same.
        document.update(min_required_engine_api_version=needed, id=tuple(uuid.uuid4().bytes))
        encoded = encode("Graph", document)
    except FieldError as error:
        place = f"\nat {error.field}" if error.field else ""
        raise Declined(f"hipDNN's schema cannot carry {error.cause}{place}") from None
    if needed > max(api, FIRST_API):  # Version 0 has the interface of 1.0.
        raise Declined(
            f"{feature} needs version {version_text(needed)} of the plug-in API, "
            f"and the plug-in has {version_text(api)}"
        )
    return encoded


def version_text(version: Version) -> str:
    return ".".join(map(str, version))


def _api_needs(document: dict[str, Any]) -> Iterator[tuple[Version, str]]:
    yield FIRST_API, "any graph"
    if document.get("is_override_shape_enabled"):
        yield (1, 1, 0), "is_override_shape_enabled"
    for tensor in document["tensors"]:
        if tensor.get("is_runtime_pass_by_value"):
            yield (1, 2, 0), "is_runtime_pass_by_value"
        if tensor.get("alignment") not in (None, 16):
            yield (1, 3, 0), "an alignment other than 16"
        if tensor.get("ragged_offset_tensor_uid") is not None:
            yield (1, 3, 0), "ragged_offset_tensor_uid"
        if tensor.get("ragged_offset_multiplier") not in (None, 1):
            yield (1, 4, 0), "ragged_offset_multiplier"


def _tensor(entry: dict[str, Any], tensor: Tensor) -> dict[str, Any]:
    if member := entry.pop("value_type", None):
        entry["value"] = member, entry["value"]
    return entry | {"data_type": tensor.dtype}


def _node(entry: dict[str, Any], node: Node) -> dict[str, Any]:
    if node.type not in NODES:
        raise FieldError("", f"the node type {node.type}")
    # Its ports and attributes, from whichever section holds them.
    sections = (entry, *(entry.get(name) or {} for name in _SECTIONS))
    given = {k: v for section in sections for k, v in section.items() if k not in _HEAD}
    for key, field in fields_of(node.type).items():
        name = key.removesuffix(PORT_SUFFIX)
        if key != name and name in node.attrs and name not in fields_of(node.type):
            given.pop(name, None)  # Such as `axis`, which only looks like a port.
            given[key] = node.attrs[name]
        if given.get(key) is not None or field.is_optional:
            continue
        # With hipclaim's default, since that is what the references compute.
        given[key] = node.attrs.get(key)
        if given[key] is None and field.type.startswith("["):
            given[key] = []  # Plug-ins do not expect a vector to be absent.
        if given[key] is None and key != name:
            raise FieldError("", f"a node of type {node.type} with no {name}")
    return {
        "name": node.name,
        "compute_data_type": node.attrs["compute_data_type"],
        "attributes": (node.type, given),
    }

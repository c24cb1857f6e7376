"""The two keys that say "same problem". Users have stored both, so neither's output may change."""

import hashlib
import json
from collections.abc import Mapping
from ctypes import c_float
from typing import Any

from hipclaim.graph.graph import Graph
from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor

RAGGED_OFFSETS = "ragged_offset_tensor_uid"


def uids_by_role(graph: Graph) -> list[int]:
    """Every uid, in an order that follows from the wiring alone."""
    wired = (node.ports[port].uid for node in graph.nodes for port in sorted(node.ports))
    return list(dict.fromkeys([*wired, *graph.tensors]))


def wiring(graph: Graph) -> str:
    """Equal for graphs with the same types of node, joined in the same way."""
    role = _roles(graph)
    nodes = [(n.type, sorted((p, role[t.uid]) for p, t in n.ports.items())) for n in graph.nodes]
    return json.dumps([nodes, [graph.tensors[uid].virtual for uid in role]])


def problem_key(graph: Graph) -> str:
    """Equal for graphs that ask the same of an engine. Even a size-1 dim's stride counts."""
    role, document = _roles(graph), graph.to_dict()
    written = {entry["uid"]: entry for entry in document["tensors"]}
    content = [
        wiring(graph),
        [_attributes(node.attrs, role) for node in graph.nodes],
        [_tensor(graph.tensors[uid], written[uid], role) for uid in role],
        bool(document.get("is_override_shape_enabled")),
    ]
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=dict).encode()).hexdigest()


def _roles(graph: Graph) -> dict[int, int]:
    return {uid: position for position, uid in enumerate(uids_by_role(graph))}


def _attributes(attrs: Mapping[str, Any], role: Mapping[int, int]) -> dict[str, Any]:
    described: dict[str, Any] = {}
    for name, value in attrs.items():
        if value is None or value is False or value == ():
            continue  # Each is a way to leave an attribute out.
        if isinstance(value, tuple) and name.endswith(("_tensor_uids", "peer_stats")):
            described[name] = [role.get(uid) for uid in value]
        else:
            described[name] = _as_float32(value) if isinstance(value, float) else value
    return described


def _tensor(tensor: Tensor, written: Mapping[str, Any], role: Mapping[int, int]) -> list[Any]:
    value = tensor.value
    if value is not None and tensor.type.is_float:
        value = float(value) if tensor.dtype == "double" else _as_float32(value)
    described = [tensor.dims, tensor.strides, tensor.dtype, tensor.alignment, value]
    ragged = [role.get(written.get(RAGGED_OFFSETS, "")), written.get("ragged_offset_multiplier", 1)]
    return [*described, tensor.runtime_scalar, ragged if tensor.ragged else None]


def _as_float32(value: float) -> float:
    """hipDNN holds such numbers as floats, and so writes 1e-5 as 9.999999747378752e-06."""
    return c_float(value).value


def problem_text(graph: Graph) -> str:
    """All that can bear on the choice of a solver. Tensors are numbered as they appear."""
    numbers: dict[int, int] = {}

    def mention(tensor: Tensor) -> str:
        if tensor.uid in numbers:
            return f"#{numbers[tensor.uid]}"
        numbers[tensor.uid] = len(numbers)
        return f"#{numbers[tensor.uid]} {_tensor_text(tensor)}"

    def node_text(node: Node) -> str:
        ports = [f"{port}={mention(node.ports[port])}" for port in sorted(node.ports)]
        later = node.op.later if node.op else ()
        attrs = {key: v for key, v in node.attrs.items() if v is not None or key not in later}
        if isinstance(peers := attrs.get("peer_stats"), list | tuple):
            attrs["peer_stats"] = len(peers)  # They are uids.
        settings = [f"{name}={_plain(attrs[name])}" for name in sorted(attrs)]
        return f"{node.type.removesuffix('Attributes')}({', '.join(ports + settings)})"

    return " ".join(map(node_text, graph.nodes))


def _tensor_text(tensor: Tensor) -> str:
    words = [tensor.dtype, _plain(tensor.dims), "strides", _plain(tensor.strides)]
    words += ["aligned", str(tensor.alignment)]
    words += [flag for flag in ("virtual", "runtime_scalar", "ragged") if getattr(tensor, flag)]
    return " ".join(words if tensor.value is None else [*words, "value", repr(tensor.value)])


def _plain(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, default=dict).replace('"', "")

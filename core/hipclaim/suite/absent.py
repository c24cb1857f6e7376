"""A case's `absent_tensors`: its sweep's template without some optional tensors."""

from collections.abc import Collection, Iterator
from typing import Any

from hipclaim.graph.node import AXIS_KEY, PORT_SUFFIX
from hipclaim.util.errors import FieldError

KEY = "absent_tensors"
_PORT_SECTIONS = ("inputs", "outputs")


def without_tensors(template: Any, absent: Collection[int]) -> Any:
    """A copy, in which the ports that named them are null. It shares what did not change."""
    tensors, nodes = _objects(template, "tensors"), _objects(template, "nodes")
    for uid in absent:
        flags = [tensor.get("virtual") for tensor in tensors if tensor.get("uid") == uid]
        if not flags:
            raise FieldError(KEY, f"the template has no tensor with the uid {uid}")
        if flags != [False]:
            raise FieldError(KEY, f"uid {uid} must have a literal `virtual` of false")
        if sum(uid in _ports(node) for node in nodes) > 1:
            raise FieldError(KEY, f"uid {uid} is on the ports of several nodes")
    reduced = template | {
        "tensors": [tensor for tensor in tensors if tensor.get("uid") not in absent],
        "nodes": [_disconnected(node, absent) for node in nodes],
    }
    for key, named in _references(reduced):
        if named in absent:
            raise FieldError(KEY, f"uid {named} is still named by the template's {key}")
    return reduced


def refuse_values_for(absent: Collection[int], values: dict[str, Any]) -> None:
    """A case that describes a tensor and drops it too has slipped in one of the two."""
    for key, value in values.items():
        if key == "tensors" and isinstance(value, list):
            named = [entry.get("uid") for entry in value if isinstance(entry, dict)]
        else:
            named = [uid for uid in absent if isinstance(value, dict) and str(uid) in value]
        for uid in absent:
            if uid in named:
                raise FieldError(f"values.{key}", f"describes uid {uid}, which is in {KEY}")


def _objects(template: Any, key: str) -> list[dict[str, Any]]:
    listed = template.get(key) if isinstance(template, dict) else None
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise FieldError(KEY, f"needs a template whose {key} are written out, as a list of objects")
    return listed


def _is_port(key: str) -> bool:
    return key.endswith(PORT_SUFFIX) and key != AXIS_KEY


def _sections(node: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: node[name] for name in _PORT_SECTIONS if isinstance(node.get(name), dict)}


def _ports(node: dict[str, Any]) -> Iterator[Any]:
    for section in _sections(node).values():
        for key, uid in section.items():
            if _is_port(key):
                if isinstance(uid, str):
                    raise FieldError(KEY, f"the template's {key} must be a uid or null, not text")
                yield uid


def _disconnected(node: dict[str, Any], absent: Collection[int]) -> dict[str, Any]:
    def is_dropped(key: str, uid: Any) -> bool:
        return _is_port(key) and type(uid) in (int, float) and uid in absent

    return node | {
        name: {key: None if is_dropped(key, uid) else uid for key, uid in section.items()}
        for name, section in _sections(node).items()
    }


def _references(part: Any, key: str = "") -> Iterator[tuple[str, float]]:
    """Each number under a key that has `uid` in its name."""
    if isinstance(part, dict):
        for name, item in part.items():
            yield from _references(item, name)
    elif isinstance(part, list):
        for item in part:
            yield from _references(item, key)
    elif type(part) in (int, float) and "uid" in key and key != AXIS_KEY:
        yield key, part

"""Expanding a sweep's template with one case's values."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from hipclaim.errors import FieldError, did_you_mean
from hipclaim.schema import convert

_PLACEHOLDER = re.compile(r"\$\{case\.([^{}]+)\}")
_PER_TENSOR = ("dims", "strides", "data_type")
_MISSING = object()
MAX_DEPTH = 64

# Takes a case's values, and its entries of `values.tensors` by uid.
_Expander = Callable[[dict[str, Any], dict[int, dict[str, Any]]], Any]


class TensorPatch(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    uid: int
    set: dict[str, Any] = {}
    remove: tuple[str, ...] = ()


class Template:
    """A template, analysed once, so that each of thousands of cases expands quickly."""

    def __init__(self, document: Any) -> None:
        self._used: set[str] = set()
        self._used_by_tensor: dict[int | None, set[str]] = defaultdict(lambda: {"uid"})
        self._expand = self._compile(document, None, 0) or (lambda values, tensors: document)

    def expand(self, values: dict[str, Any], patches: Sequence[TensorPatch] = ()) -> Any:
        """The case's graph. Parts that hold no placeholder are shared: do not change them."""
        graph = self._expand(values, _tensor_entries(values))
        return _patched(graph, patches) if patches else graph

    def unused(self, values: dict[str, Any]) -> list[str]:
        """The names of the values that no placeholder reads."""
        names = [name for name in _unread(values, self._used) if name != "tensors"]
        if "tensors" not in self._used:
            for uid, entry in _tensor_entries(values).items():
                if not (used := self._used_by_tensor[uid]).issuperset(entry):
                    names += [f"tensors[uid={uid}].{name}" for name in _unread(entry, used)]
        return names

    def _compile(self, part: Any, uid: int | None, depth: int) -> _Expander | None:
        """A function that expands `part`, or None if it holds no placeholder."""
        if depth > MAX_DEPTH:
            raise FieldError("", f"is nested more than {MAX_DEPTH} deep")
        if isinstance(part, str):
            match = _PLACEHOLDER.fullmatch(part)
            return self._placeholder(match[1], uid) if match else None
        if not isinstance(part, dict | list):
            return None
        if isinstance(part, dict) and "uid" in part:
            if type(part["uid"]) is int:
                uid = part["uid"]
            elif "dims" in part and not _PLACEHOLDER.fullmatch(str(part["uid"])):
                raise FieldError("tensors", f"a uid must be an integer, not {part['uid']!r}")
        items = part.items() if isinstance(part, dict) else enumerate(part)
        holes = [
            (key, fill) for key, item in items if (fill := self._compile(item, uid, depth + 1))
        ]

        def expand(values: dict[str, Any], tensors: dict[int, dict[str, Any]]) -> Any:
            copy: Any = part.copy()
            for key, fill in holes:
                copy[key] = fill(values, tensors)
            return copy

        return expand if holes else None

    def _placeholder(self, name: str, uid: int | None) -> _Expander:
        self._used.add(name)
        self._used_by_tensor[uid].add(name)
        path = name.split(".")
        is_one_key = len(path) == 1
        own_entry_only = uid is not None and name in _PER_TENSOR

        def look_up(values: dict[str, Any], tensors: dict[int, dict[str, Any]]) -> Any:
            own = None if uid is None else tensors.get(uid)
            if own and is_one_key and name in own:
                return own[name]
            found = _descend(own, path) if own else _MISSING
            if found is _MISSING and not own_entry_only:
                found = _descend(values, path)
            if found is _MISSING:
                where = f"values.tensors[uid={uid}]" if own_entry_only else "values"
                unread = (other.split("].")[-1] for other in self.unused(values))
                meant = did_you_mean(name, unread).replace("did you mean", "a slip in")
                raise FieldError(f"{where}.{name}", f"the template needs this value{meant}")
            return found

        return look_up


def _descend(value: Any, path: list[str]) -> Any:
    for key in path:
        if not isinstance(value, dict) or key not in value:
            return _MISSING
        value = value[key]
    return value


def _unread(values: dict[str, Any], used: set[str], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        name = prefix + key
        if name in used:
            continue
        if isinstance(value, dict):
            yield from _unread(value, used, f"{name}.")
        else:
            yield name


def _objects(listed: Any, where: str) -> list[dict[str, Any]]:
    if isinstance(listed, list) and set(map(type, listed)) <= {dict}:
        return listed  # Checked by hand first, since `convert` is slow to read such a type.
    return convert(listed, list[dict[str, Any]], where)


def _tensor_entries(values: dict[str, Any]) -> dict[int, dict[str, Any]]:
    entries: dict[int, dict[str, Any]] = {}
    listed = values.get("tensors", [])
    for entry in listed if isinstance(listed, list) else _objects(listed, "values.tensors"):
        uid = entry.get("uid") if isinstance(entry, dict) else None
        if type(uid) is not int or uid in entries:
            _objects(listed, "values.tensors")  # Says so if some entry is no object.
            field = f"values.tensors[{len(entries)}].uid"
            raise FieldError(field, "needs an integer of its own")
        entries[uid] = entry
    return entries


def _patched(graph: Any, patches: Sequence[TensorPatch]) -> Any:
    listed = graph.get("tensors") if isinstance(graph, dict) else None
    tensors = [dict(entry) for entry in _objects(listed, "tensors")]
    for position, patch in enumerate(patches):
        tensor = next((entry for entry in tensors if entry.get("uid") == patch.uid), None)
        if tensor is None:
            raise FieldError(f"tensor_patches[{position}].uid", f"no tensor has uid {patch.uid}")
        tensor.update(patch.set)
        for key in patch.remove:
            tensor.pop(key, None)
    return graph | {"tensors": tensors}

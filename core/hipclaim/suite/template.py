"""Expanding a sweep's template with one case's values."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import msgspec

from hipclaim.suite.absent import without_tensors
from hipclaim.suite.tensor_json import TensorJson
from hipclaim.util.errors import FieldError
from hipclaim.util.limits import MAX_EXPANDED_BYTES, MIB
from hipclaim.util.schema import convert, keys_of, refuse_typos
from hipclaim.util.spelling import closest, mistyped

PLACEHOLDER = re.compile(r"\$\{case\.([^{}]+)\}")
# What only a placeholder would start with.
_MEANT_AS_PLACEHOLDER = re.compile(r"\s?\s?(\$ ?[{(]|[${(]{1,2} ?case\.)", re.IGNORECASE)
# Upstream's reader wants these from each case, whether or not they vary.
PER_TENSOR = ("dims", "strides", "data_type")
_MISSING = object()

# Takes a case's values, and its entries of `values.tensors` by uid.
_Expander = Callable[[dict[str, Any], dict[int, dict[str, Any]]], Any]


class TensorPatch(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    uid: int
    set: dict[str, Any] = {}
    remove: tuple[str, ...] = ()


class _WithUid(msgspec.Struct):
    uid: int


class Template:
    """A template, analysed once, so that each of thousands of cases expands quickly."""

    def __init__(self, document: Any) -> None:
        self._document = document
        self._reduced: dict[frozenset[int], Template] = {frozenset(): self}
        self._used: set[str] = set()
        self._used_by_tensor: dict[int | None, set[str]] = defaultdict(lambda: {"uid"})
        self._placeholders: list[_Expander] = []
        self._expand = self._compile(document, None) or (lambda values, tensors: document)

    def without(self, absent: Iterable[int]) -> "Template":
        """The template of the cases that lack these tensors."""
        if (uids := frozenset(absent)) not in self._reduced:
            self._reduced[uids] = Template(without_tensors(self._document, uids))
        return self._reduced[uids]

    def expand(self, values: dict[str, Any], patches: Sequence[TensorPatch] = ()) -> Any:
        """The case's graph. Parts that hold no placeholder are shared: do not change them."""
        tensors = _tensor_entries(values)
        self._check_size(values, tensors)
        graph = self._expand(values, tensors)
        return _patched(graph, patches) if patches else graph

    def unused(self, values: dict[str, Any]) -> list[str]:
        """The names of the values that no placeholder reads."""
        names = [name for name in _unread(values, self._used) if name != "tensors"]
        if "tensors" not in self._used:
            for uid, entry in _tensor_entries(values).items():
                if not (used := self._used_by_tensor[uid]).issuperset(entry):
                    names += [f"tensors[uid={uid}].{name}" for name in _unread(entry, used)]
        return names

    def _check_size(self, values: dict[str, Any], tensors: dict[int, dict[str, Any]]) -> None:
        """Many placeholders may each take one large value."""
        if _size(values) * len(self._placeholders) > MAX_EXPANDED_BYTES:
            sizes = (_size(fill(values, tensors)) for fill in self._placeholders)
            if any(total > MAX_EXPANDED_BYTES for total in accumulate(sizes)):
                raise FieldError(
                    "values", f"expand past the limit of {MAX_EXPANDED_BYTES // MIB} MiB"
                )

    def _compile(self, part: Any, uid: int | None) -> _Expander | None:
        """A function that expands `part`, or None if it holds no placeholder."""
        if isinstance(part, str):
            name = _placeholder_name(part)
            return self._placeholder(name, uid) if name else None
        if not isinstance(part, dict | list):
            return None
        if isinstance(part, dict):
            if type(part.get("uid")) is int:
                uid = part["uid"]
            elif _is_tensor(part) and not _placeholder_name(str(part.get("uid"))):
                convert(part, _WithUid, "tensors")  # Says what is wrong with its uid.
        items = part.items() if isinstance(part, dict) else enumerate(part)
        holes = [(key, fill) for key, item in items if (fill := self._compile(item, uid))]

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
        own_entry_only = uid is not None and name in PER_TENSOR

        def look_up(values: dict[str, Any], tensors: dict[int, dict[str, Any]]) -> Any:
            own = None if uid is None else tensors.get(uid)
            if own and is_one_key and name in own:
                return own[name]
            found = _descend(own, path) if own else _MISSING
            if found is _MISSING and not own_entry_only:
                found = _descend(values, path)
            if found is _MISSING:
                where = f"values.tensors[uid={uid}]" if own_entry_only else "values"
                raise self._missing(name, where, values)
            return found

        self._placeholders.append(look_up)
        return look_up

    def _missing(self, name: str, where: str, values: dict[str, Any]) -> FieldError:
        if where != "values":
            refuse_typos(values, frozenset({"tensors"}), "values")
        unread = (other.split("].")[-1] for other in self.unused(values))
        meant = f" (a typo in {typo!r}?)" if (typo := closest(name, unread)) else ""
        return FieldError(f"{where}.{name}", f"the template needs this value{meant}")


def _is_tensor(part: dict[str, Any]) -> bool:
    return "dims" in part and ("uid" in part or "strides" in part)


def _placeholder_name(text: str) -> str | None:
    if match := PLACEHOLDER.fullmatch(text):
        return match[1]
    inner = text.strip("${}() ")
    if _MEANT_AS_PLACEHOLDER.match(text) and re.fullmatch(r"[\w.-]+", inner):
        first, _, rest = inner.partition(".")
        name = rest if rest and mistyped(first, ["case"]) else inner
        raise FieldError("", f"{text!r} is no placeholder (did you mean '${{case.{name}}}'?)")
    return None


def _size(value: Any) -> int:
    try:
        return len(msgspec.json.encode(value))
    except UnicodeEncodeError:
        return len(repr(value))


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


def _tensor_entries(values: dict[str, Any]) -> dict[int, dict[str, Any]]:
    return _by_uid(values.get("tensors", []), "values.tensors")


def _by_uid(listed: Any, where: str) -> dict[int, dict[str, Any]]:
    """Checked by hand, which is quicker. `convert` only puts a fault into words."""
    entries: dict[int, dict[str, Any]] = {}
    for entry in listed if isinstance(listed, list) else convert(listed, list[Any], where):
        uid = entry.get("uid") if isinstance(entry, dict) else None
        if type(uid) is not int or uid in entries:
            place = f"{where}[{len(entries)}]"
            convert(entry, _WithUid, place)
            raise FieldError(f"{place}.uid", f"{uid} is used twice")
        entries[uid] = entry
    return entries


def _patched(graph: Any, patches: Sequence[TensorPatch]) -> Any:
    tensors = _by_uid(graph.get("tensors") if isinstance(graph, dict) else None, "tensors")
    for position, patch in enumerate(patches):
        where = f"tensor_patches[{position}]"
        if patch.uid not in tensors:
            raise FieldError(f"{where}.uid", f"no tensor has uid {patch.uid}")
        refuse_typos(patch.set, keys_of(TensorJson), f"{where}.set")
        refuse_typos(dict.fromkeys(patch.remove), keys_of(TensorJson), f"{where}.remove")
        tensors[patch.uid] = tensor = tensors[patch.uid] | patch.set
        for key in patch.remove:
            tensor.pop(key, None)
    return graph | {"tensors": list(tensors.values())}

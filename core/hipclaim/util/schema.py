"""Turning parsed JSON into typed, frozen objects, with errors that name the field."""

import re
import sys
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Annotated, Any, Literal, NoReturn, TypeVar, cast, get_args, get_origin

import msgspec

from hipclaim.util.errors import FieldError
from hipclaim.util.spelling import closest, did_you_mean, letters, likely_choice, mistyped

T = TypeVar("T")
K = TypeVar("K")
V = TypeVar("V")

Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]

_OTHER_NAMES = {"fp16": "half", "float16": "half", "bf16": "bfloat16", "bfp16": "bfloat16"}
_PORT_ENDING = re.compile(r"(?<=.)(tensor|tensoru?id|uid)$")


class FrozenMap(dict[K, V]):
    """A read-only dict that, unlike `MappingProxyType`, can be sent to a worker."""

    __slots__ = ()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("this mapping is read-only; change a copy, made with dict()")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenMap, (dict(self),)

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def frozen(value: Any) -> Any:
    """A JSON value with its lists as tuples and its objects read-only."""
    if isinstance(value, list):
        return tuple(map(frozen, value))
    if isinstance(value, dict):
        return FrozenMap((key, frozen(item)) for key, item in value.items())
    return value


def convert(value: Any, into: type[T], where: str = "") -> T:
    """Check `value` against a type. Unknown keys pass, unless they are typos for known ones."""
    if (
        isinstance(value, dict)
        and (keys := keys_of(cast(Any, into)))
        and not keys.issuperset(value)
    ):
        refuse_typos(value, keys, where)
    try:
        return msgspec.convert(value, into)
    except UnicodeEncodeError:
        raise FieldError(where, "holds text that is not valid Unicode") from None
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `")
        path = place.partition("$")[2].removesuffix("`")
        cause = _with_choices(cause[0].lower() + cause[1:], path.lstrip("."), into)
        cause += " as a key" if place.startswith("key`") else ""
        raise FieldError((where + path).lstrip("."), cause) from None


def _with_choices(cause: str, path: str, struct: Any) -> str:
    """msgspec says which key or word is unknown, but not which ones are known."""
    fields = choices_of(struct)
    if not path and (key := cause.partition("contains unknown field ")[2]):
        return cause + likely_choice(key, fields)
    found = cause.partition("invalid enum value ")[2]
    choices = [str(choice) for choice in fields.get(path.partition("[")[0], ())]
    if not found or not choices:
        return cause
    if path.endswith("version"):
        return f"is {found}, and this hipclaim reads only version {' or '.join(choices)}"
    return cause + likely_choice(_OTHER_NAMES.get(letters(found), found), choices)


def refuse_typos(value: Mapping[str, Any], known: frozenset[str], where: str) -> None:
    """Upstream ignores unknown keys, so a misspelt one would silently take the default."""
    for key in value:
        meant = key not in known and _key_meant(str(key), known)
        if meant and meant not in value:
            raise FieldError(where, f"unknown key {key!r} (did you mean {meant!r}?)")


def without_unknown(value: dict[str, Any], known: frozenset[str], where: str) -> dict[str, Any]:
    """An unknown key may change what is meant, so it is refused unless it is null."""
    if known.issuperset(value):
        return value
    given = {key: item for key, item in value.items() if key in known or item is not None}
    refuse_typos(given, known, where)
    if unknown := [key for key in given if key not in known]:
        meant = did_you_mean(unknown[0], sorted(known - given.keys()))
        cause = "hipclaim cannot tell what it would change; remove it, or make it null"
        raise FieldError(where, f"unknown key {unknown[0]!r}{meant}: {cause}")
    return given


@lru_cache(maxsize=2**10)
def _key_meant(key: str, known: frozenset[str]) -> str | None:
    # The shared ending would make any two ports look alike.
    stems = {_PORT_ENDING.sub("", letters(name)): name for name in sorted(known)}
    stem = closest(_PORT_ENDING.sub("", letters(key)), stems, cutoff=0.82)
    return stems[stem] if stem else mistyped(key, known)


@cache
def keys_of(struct: Any) -> frozenset[str]:
    return frozenset(getattr(struct, "__struct_encode_fields__", ()))


def choices_of(struct: Any) -> dict[str, list[Any]]:
    """Each key of a struct, with the values that a `Literal` in its type allows."""

    def allowed(annotation: Any) -> list[Any]:
        if get_origin(annotation) is Literal:
            return list(get_args(annotation))
        return [value for part in get_args(annotation) for value in allowed(part)]

    fields = msgspec.structs.fields(struct) if keys_of(struct) else ()
    return {field.encode_name: allowed(field.type) for field in fields}

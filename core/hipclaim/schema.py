"""Turning parsed JSON into typed, frozen objects, with errors that name the field."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any, NoReturn, TypeVar, cast

import msgspec

from hipclaim.errors import FieldError, did_you_mean

T = TypeVar("T")
K = TypeVar("K")
V = TypeVar("V")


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
    """Check `value` against a type. Unknown keys pass, unless they are slips for known ones."""
    if isinstance(value, dict) and (keys := _keys(cast(Any, into))) and not keys.issuperset(value):
        refuse_slips(value, keys, where)
    try:
        return msgspec.convert(value, into)
    except UnicodeEncodeError:
        raise FieldError(where, "holds text that is not valid Unicode") from None
    except msgspec.ValidationError as error:
        cause, _, inner = str(error).partition(" - at `")
        field = (where + inner.removeprefix("$").removesuffix("`")).lstrip(".")
        raise FieldError(field, cause[0].lower() + cause[1:] + _hint(cause, into, field)) from None


def refuse_slips(value: Mapping[str, Any], known: frozenset[str], where: str) -> None:
    """Upstream ignores unknown keys, so a misspelt one would silently take the default."""
    for key in value:
        meant = key not in known and _slip_for(str(key), known)
        if meant and meant not in value:
            raise FieldError(where, f"unknown key {key!r} (did you mean {meant!r}?)")


@cache
def _slip_for(key: str, known: frozenset[str]) -> str | None:
    # The shared suffix would make any two ports look alike.
    stems = {name.removesuffix("_tensor_uid"): name for name in known}
    close = get_close_matches(key.lower().removesuffix("_tensor_uid"), stems, n=1, cutoff=0.82)
    return stems[close[0]] if close else None


@cache
def _keys(into: Any) -> frozenset[str]:
    return frozenset(getattr(into, "__struct_encode_fields__", ()))


def _hint(cause: str, into: Any, field: str) -> str:
    """For a word that is not one of a field's choices: the choices."""
    word = re.match(r"Invalid enum value '(.*)'", cause)
    if not word or not _keys(into):
        return ""
    for declared in msgspec.inspect.type_info(into).fields:  # type: ignore[attr-defined]
        if field.endswith(declared.encode_name):
            members = getattr(declared.type, "types", [declared.type])
            choices = [str(v) for member in members for v in getattr(member, "values", ())]
            return did_you_mean(word[1], choices) or f"; use one of {', '.join(choices)}"
    return ""

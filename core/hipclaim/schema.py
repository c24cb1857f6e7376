"""Turning parsed JSON into typed, frozen objects, with errors that name the field."""

import re
import reprlib
import sys
from collections.abc import Collection, Mapping
from functools import cache
from typing import Annotated, Any, NoReturn, TypeVar, cast

import msgspec

from hipclaim.dtypes import ALIASES
from hipclaim.errors import FieldError, did_you_mean
from hipclaim.spelling import mistyped, mistyped_key

T = TypeVar("T")
K = TypeVar("K")
V = TypeVar("V")

Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]

# msgspec's words for a number that is no `Int64`, or not `Finite`.
_PAST_64_BITS = re.compile(r"`int` [<>]= -?92233720368547758\d\d")
_NOT_FINITE = re.compile(r"`float` [<>]= -?1\.79769\d*e\+308")
_NUMBER_OR_BOOL = re.compile(r"[-+]?(\d+\.?|\.\d)\d{0,40}(e[-+]?\d+)?|true|false", re.IGNORECASE)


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
    if (
        isinstance(value, dict)
        and (keys := keys_of(cast(Any, into)))
        and not keys.issuperset(value)
    ):
        refuse_slips(value, keys, where)
    try:
        return msgspec.convert(value, into)
    except UnicodeEncodeError:
        raise FieldError(where, "holds text that is not valid Unicode") from None
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `")
        path = place.partition("$")[2].removesuffix("`")
        if place.startswith("key`"):
            cause = "has a key that is not text; put it in quotes"
        elif path.endswith("version") and cause.startswith("Invalid enum"):
            cause = _other_version(*_found_at(path, value, into))
        else:
            cause = _explained(cause[0].lower() + cause[1:], *_found_at(path, value, into))
        raise FieldError((where + path).lstrip("."), cause) from None


def refuse_slips(value: Mapping[str, Any], known: frozenset[str], where: str) -> None:
    """Upstream ignores unknown keys, so a misspelt one would silently take the default."""
    for key in value:
        meant = key not in known and mistyped_key(str(key), known)
        if meant and meant not in value:
            raise FieldError(where, f"unknown key {key!r} (did you mean {meant!r}?)")


@cache
def keys_of(struct: Any) -> frozenset[str]:
    return frozenset(getattr(struct, "__struct_encode_fields__", ()))


def _found_at(path: str, value: Any, into: Any) -> tuple[Any, list[Any]]:
    """The value at one of msgspec's paths, and the types allowed there. None if it hides a key."""
    allowed = _members(msgspec.inspect.type_info(into))
    if "[...]" in path:
        return None, []
    for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", path):
        if key:
            fields = (field for kind in allowed for field in getattr(kind, "fields", ()))
            inner = [field.type for field in fields if field.encode_name == key]
        else:
            inner = [kind.item_type for kind in allowed if hasattr(kind, "item_type")]
        value = value[key or int(index)]
        allowed = [member for kind in inner for member in _members(kind)]
    return value, allowed


def _members(kind: Any) -> list[Any]:
    return list(getattr(kind, "types", [kind]))


def _other_version(found: int, allowed: list[Any]) -> str:
    known = " or ".join(str(version) for kind in allowed for version in kind.values)
    return f"is {found}, and this hipclaim reads only version {known}"


def _explained(cause: str, found: Any, allowed: list[Any]) -> str:
    """msgspec's cause, with what was probably meant."""
    if _PAST_64_BITS.search(cause):
        return "does not fit in 64 bits"
    if _NOT_FINITE.search(cause):
        return f"must be finite, not {found}"
    if isinstance(found, dict) and cause.startswith("object "):
        keys = [field.encode_name for kind in allowed for field in getattr(kind, "fields", ())]
        return _about_keys(cause, found, keys)
    if cause.endswith("got `str`") and isinstance(found, str):
        cause += f" {reprlib.repr(found)}"
        if "`array" in cause:
            return f"{cause}; write a list, in [ ]"
        if _NUMBER_OR_BOOL.fullmatch(found.strip()) or found in ("null", "None"):
            return f"{cause}; remove the quotes"
    if choices := [str(choice) for kind in allowed for choice in getattr(kind, "values", ())]:
        return cause + (likely_choice(str(found), choices) or f"; use one of {', '.join(choices)}")
    return cause


def _about_keys(cause: str, found: dict[Any, Any], keys: list[str]) -> str:
    unknown = [str(key) for key in found if key not in keys]
    if missing := re.fullmatch(r"object missing required field `(.*)`", cause):
        for key in unknown:
            if did_you_mean(key, [missing[1]]) or sorted(key) == sorted(missing[1]):
                return f"unknown key {key!r} (did you mean {missing[1]!r}?)"
    if cause.startswith("object contains unknown field"):
        meant = likely_choice(unknown[0], keys) or f"; use one of {', '.join(keys)}"
        return f"unknown key {unknown[0]!r}{meant}"
    return cause


def likely_choice(word: str, choices: Collection[str]) -> str:
    """As `did_you_mean`, but it also knows that `fp16` is `half`, and `relu` may be `relu_fwd`."""
    if meant := mistyped(ALIASES.get(word.lower(), word), choices):
        return f" (did you mean {meant!r}?)"
    longer = [repr(choice) for choice in choices if choice.lower().startswith(f"{word.lower()}_")]
    return f" (did you mean {' or '.join(longer)}?)" if longer else did_you_mean(word, choices)

"""Writing and reading FlatBuffers by the schema's tables, from and to plain dicts.

A union's value is a pair: the name of its member, and that member's own value.
"""

import struct
from collections.abc import Mapping
from typing import Any

from flatbuffers import Builder
from flatbuffers.table import Table

from hipclaim.util.errors import FieldError
from hipclaim_runner.engines.plugin.schema import ENUMS, SCALARS, STRUCTS, TABLES, UNIONS, fields_of


def encode(table: str, values: Mapping[str, Any]) -> bytes:
    """Raises `FieldError` for what the schema cannot carry. None stands for an absent field."""
    builder = Builder()
    builder.Finish(_write_table(builder, table, values, ""))
    return bytes(builder.Output())


def _write_table(builder: Builder, table: str, values: Mapping[str, Any], where: str) -> int:
    fields, inline, offsets = fields_of(table), {}, {}
    for key, value in values.items():
        if value is None:
            continue
        place = f"{where}.{key}".lstrip(".")
        if key not in fields:
            raise FieldError(place, f"the key {key} of {table}")
        type, slot, _ = fields[key]
        if type in UNIONS:
            member, content = value
            inline[slot - 1] = bytes([UNIONS[type].index(member) + 1])
            offsets[slot] = _write(builder, member, content, place)
        elif type in SCALARS or type in ENUMS or type in STRUCTS:
            inline[slot] = _packed(type, value, place)
        else:
            offsets[slot] = _write(builder, type, value, place)
    builder.StartObject(2 * len(fields))  # Unused slots at the end take no room.
    for slot, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    for slot, packed in inline.items():
        _prepend(builder, packed)
        builder.Slot(slot)
    return int(builder.EndObject())


def _write(builder: Builder, type: str, value: Any, place: str) -> int:
    """What a table reaches by an offset."""
    if type in TABLES:
        return _write_table(builder, type, value, place)
    if type in STRUCTS:
        _prepend(builder, _packed(type, value, place))
        return int(builder.Offset())
    if not isinstance(value, str if type == "str" else list | tuple):
        raise _unfit(type, value, place)
    if type == "str":
        return int(builder.CreateString(value, errors="replace"))
    item = type[1:-1]
    if item in SCALARS:
        size, data = struct.calcsize(SCALARS[item]), [_packed(item, v, place) for v in value]
        builder.StartVector(size, len(data), size)
        for packed in reversed(data):
            _prepend(builder, packed)
    else:
        offsets = [_write(builder, item, v, f"{place}[{at}]") for at, v in enumerate(value)]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())


def _packed(type: str, value: Any, place: str) -> bytes:
    if type in ENUMS:
        members = ENUMS[type].split()
        if isinstance(value, str) and value.lower() in members:
            return bytes([members.index(value.lower())])
        if isinstance(value, int) and 0 <= value < len(members):
            return bytes([value])
        raise FieldError(place, f"the {type} {value}")
    code = SCALARS.get(type) or STRUCTS[type]
    if code == "?" and value not in (0, 1):  # It would pack anything.
        raise _unfit(type, value, place)
    if code not in "fd" and isinstance(value, float) and value.is_integer():
        value = int(value)
    try:
        return struct.pack(f"<{code}", *(value if isinstance(value, tuple) else (value,)))
    except (struct.error, OverflowError):
        raise _unfit(type, value, place) from None


def _unfit(type: str, value: Any, place: str) -> FieldError:
    return FieldError(place, f"{value!r:.60} as {place.rpartition('.')[2]}, whose type is {type}")


def _prepend(builder: Builder, packed: bytes) -> None:
    """A scalar or a struct, aligned to the largest power of two, up to 8, that divides its size."""
    builder.Prep(min(len(packed) & -len(packed), 8), len(packed))
    for byte in reversed(packed):
        builder.PrependUint8(byte)


def decode(table: str, data: bytes) -> dict[str, Any]:
    """The fields that are present. Raises `ValueError` if the bytes are no such table."""
    try:
        return _read_table(table, Table(data, Table(data, 0).Indirect(0)))
    except (struct.error, IndexError, TypeError) as error:
        raise ValueError(f"they are no {table}") from error


def _read_table(table: str, source: Table) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, (type, slot, _) in fields_of(table).items():
        if not (offset := source.Offset(4 + 2 * slot)):
            continue
        if type in UNIONS:
            tag_at = source.Offset(2 + 2 * slot)
            tag = source.Bytes[source.Pos + tag_at] if tag_at else 0
            if 0 < tag <= len(UNIONS[type]):  # A later schema may have more members.
                member = UNIONS[type][tag - 1]
                values[key] = member, _read(member, source, source.Pos + offset)
        else:
            values[key] = _read(type, source, source.Pos + offset)
    return values


def _read(type: str, source: Table, at: int) -> Any:
    if type in SCALARS:
        return struct.unpack_from(f"<{SCALARS[type]}", source.Bytes, at)[0]
    if type == "str":
        return source.String(at).decode(errors="replace")
    start = source.Indirect(at)
    if type in TABLES:
        return _read_table(type, Table(source.Bytes, start))
    item, count = type[1:-1], _read("i32", source, start)
    size = struct.calcsize(SCALARS.get(item, "I"))
    return [_read(item, source, start + 4 + size * position) for position in range(count)]

"""Loads, stores and atomics.

Each becomes an access to a buffer. An address is a buffer that starts there, and for a lane that
`exec` leaves out the buffer is empty.
"""

import re
from dataclasses import dataclass

from hipclaim_runner.devices.host.rewrite.assembly.instructions import Block, Instructions
from hipclaim_runner.devices.host.rewrite.assembly.statements import Statement, Unsupported
from hipclaim_runner.devices.host.rewrite.assembly.terms import Term

translates = Instructions()

_OLDER_SIZES = {
    **{
        "byte": "b8",
        "ubyte": "u8",
        "sbyte": "i8",
        "short": "b16",
        "ushort": "u16",
        "sshort": "i16",
    },
    **{"dword": "b32", **{f"dwordx{count}": f"b{32 * count}" for count in (2, 3, 4, 8, 16)}},
}
_SIZE = rf"({'|'.join(_OLDER_SIZES)}|[biu](?:8|16|32|64|96|128|256|512))"
_ATOMIC = re.compile(
    r"(?:pk_)?(add|sub|[su]?min|[su]?max|and|or|xor|inc|dec|swap|cmpswap)(?:_num)?"
    r"(?:_(x2|[biu](?:32|64)|f32|f64|f16|bf16))?"
)
_REAL_TYPES = {"f32": "float", "f64": "double", "f16": "<2 x half>", "bf16": "<2 x bfloat>"}
_PLAIN_BYTES = 0x30020000  # The last word of a resource that checks its range, on any target.
_VOLATILE = -(2**31)
_MOST_SHARED_BYTES = 160 * 1024


@dataclass(frozen=True)
class _Place:
    kind: str  # `raw` or `struct`.
    resource: Term
    position: tuple[Term | int, ...]  # The index if there is one, and the two offsets.
    policy: int

    def call(self, type_: str, name: str, *data: Term) -> Term:
        operands = *data, self.resource, *self.position, self.policy
        return self.resource.code.call(type_, f"amdgcn.{self.kind}.buffer.{name}", *operands)


def _offset(block: Block, statement: Statement, name: str = "offset") -> Term:
    return block.registers.sum_in(statement.modifiers.pop(name, "0"))


def _policy(statement: Statement) -> int:
    """An access that the whole device sees at once is how an atomic one is written."""
    is_wide = statement.modifiers.pop("scope", "") in ("scope_dev", "scope_sys")
    statement.flag("sc0", "nt", "slc", "dlc", "th")
    return _VOLATILE if statement.flag("glc", "sc1") or is_wide else 0


def _in_exec(block: Block, resource: Term) -> Term:
    if not (is_enabled := block.registers.is_enabled):
        return resource
    return is_enabled.either(resource, Term(block.code, resource.type, "zeroinitializer"))


def _at_address(block: Block, statement: Statement, pointer: Term) -> _Place:
    resource = block.code.call("<4 x i32>", "amdgcn.make.buffer.rsrc", pointer, 0, -1, _PLAIN_BYTES)
    return _Place("raw", _in_exec(block, resource), (0, 0), _policy(statement))


def _in_buffer(block: Block, statement: Statement, words: list[str], offset: Term) -> _Place:
    (lane_word, resource, scalar), registers = words, block.registers
    has_index, has_offset = statement.flag("idxen"), statement.flag("offen")
    index = [registers.read(lane_word, "b32")] if has_index else []
    if has_offset:
        offset += registers.whole(lane_word).field(32 * has_index, 32)
    position = *index, offset, registers.read(scalar, "b32")
    buffer = _in_exec(block, registers.whole(resource))
    return _Place("struct" if has_index else "raw", buffer, position, _policy(statement))


def _in_global(block: Block, statement: Statement, word: str, base: str, offset: Term) -> _Place:
    registers = block.registers
    if base in ("off", "null"):
        address = registers.read(word, "b64")
    else:
        address = registers.read(base, "b64") + registers.read(word, "b32").bits(64)
    return _at_address(block, statement, (address + offset.widened(64)).viewed("ptr"))


def _shared_pointer(block: Block, address: Term) -> Term:
    """Here shared memory does not start at 0, so an address must come from a pointer."""
    is_derived = address.compared("uge", _MOST_SHARED_BYTES)
    if is_enabled := block.registers.is_enabled:
        is_derived |= ~is_enabled
    block.registers.require(is_derived, "assembly that counts on where shared memory starts")
    return address.viewed("ptr addrspace(3)")


def _in_shared(block: Block, statement: Statement, word: str, offset: Term) -> _Place:
    pointer = _shared_pointer(block, block.registers.read(word, "b32") + offset)
    return _at_address(block, statement, pointer.cast("addrspacecast", "ptr"))


def _place_of(
    block: Block, statement: Statement, space: str, data: int
) -> tuple[_Place, list[str]]:
    """And the operands that are no part of it: a result if there is one, then `data` sources."""
    words, offset = statement.operands, _offset(block, statement)
    count = {"buffer": 3, "global": 2, "flat": 1, "ds": 1}[space] + data
    if len(words) - count not in (0, 1):
        raise Unsupported
    if space == "buffer":
        return _in_buffer(block, statement, words[-3:], offset), words[:-3]
    result, (address, *rest) = words[:-count], words[-count:]
    if space == "ds":
        return _in_shared(block, statement, address, offset), result + rest
    base = rest.pop() if space == "global" else "off"
    return _in_global(block, statement, address, base, offset), result + rest


def _loaded(place: _Place, size: str) -> Term:
    size = _OLDER_SIZES.get(size, size)
    if (width := int(size[1:])) > 32:
        return place.call(f"<{width // 32} x i32>", "load")
    return place.call(f"i{width}", "load").signed(size[0] == "i").widened(32)


def _store(block: Block, place: _Place, word: str, size: str, is_upper: bool = False) -> None:
    width = int(_OLDER_SIZES.get(size, size)[1:])
    value = block.registers.whole(word).field(16 * is_upper, width)
    place.call("void", "store", value.viewed(f"<{width // 32} x i32>") if width > 32 else value)


def _only(words: list[str]) -> str:
    if len(words) != 1:
        raise Unsupported
    return words[0]


def _to_shared(block: Block, place: _Place, size: str, offset: Term) -> None:
    block.registers.need_whole_exec()
    size = _OLDER_SIZES.get(size, size)
    if size[0] == "i":
        raise Unsupported
    pointer = _shared_pointer(block, block.registers.whole("m0") + offset)
    operands = place.resource, pointer, int(size[1:]) // 8, *place.position, 0, place.policy
    block.code.call("void", f"amdgcn.{place.kind}.buffer.load.lds", *operands)


@translates(rf"global_load_lds_{_SIZE}")
def _global_to_shared(block: Block, statement: Statement, size: str) -> None:
    (word, base), offset = statement.take(2), _offset(block, statement)
    _to_shared(block, _in_global(block, statement, word, base, offset), size, offset)


@translates(rf"(buffer|global|flat|ds)_(?:load|read)_{_SIZE}")
def _load(block: Block, statement: Statement, space: str, size: str) -> None:
    if space == "buffer" and len(statement.operands) >= 3 and statement.flag("lds"):
        offset = _offset(block, statement)
        place = _in_buffer(block, statement, statement.operands[-3:], offset)
        _to_shared(block, place, size, offset)
    else:
        place, words = _place_of(block, statement, space, 0)
        block.registers.write(_only(words), _loaded(place, size))


@translates(rf"(buffer|global|flat|ds)_(?:store|write)_(d16_hi_)?{_SIZE}(_d16_hi)?")
def _plain_store(block: Block, statement: Statement, space: str, *groups: str) -> None:
    place, words = _place_of(block, statement, space, 1)
    _store(block, place, _only(words), groups[1], bool(groups[0] or groups[2]))


@translates(rf"s_load_{_SIZE}")
def _scalar_load(block: Block, statement: Statement, size: str) -> None:
    block.registers.need_whole_exec()
    to, base, word = statement.take(3)
    place = _in_global(block, statement, word, base, _offset(block, statement))
    block.registers.write_scalar(to, _loaded(place, size))


@translates(r"ds_(read2|write2|load_2addr|store_2addr)(st64|_stride64)?_(b32|b64)")
def _two_addresses(block: Block, statement: Statement, name: str, wide: str, size: str) -> None:
    loads, unit = name.startswith(("read", "load")), int(size[1:]) // 8 * (64 if wide else 1)
    words = statement.take(2 if loads else 3)
    places = [
        _in_shared(block, statement, words[loads], _offset(block, statement, each) * unit)
        for each in ("offset0", "offset1")
    ]
    if loads:
        block.registers.write(words[0], block.code.joined([_loaded(p, size) for p in places]))
    else:
        for place, word in zip(places, words[1:], strict=True):
            _store(block, place, word, size)


@translates("ds_read_b64_tr_b16")
def _transposed(block: Block, statement: Statement) -> None:
    (to, word), registers = statement.take(2), block.registers
    registers.need_whole_exec()
    pointer = _shared_pointer(block, registers.read(word, "b32") + _offset(block, statement))
    registers.write(to, block.code.call("i64", "amdgcn.ds.read.tr16.b64", pointer))


@translates(r"(buffer|global|flat)_atomic_(\w+)")
@translates(r"(ds)_(\w+)")
def _atomic(block: Block, statement: Statement, space: str, rest: str) -> None:
    if not (match := _ATOMIC.fullmatch(rest.replace("_rtn", ""))):
        raise Unsupported
    name, suffix = match[1], {None: "u32", "x2": "u64"}.get(match[2], match[2])
    type_ = _REAL_TYPES.get(suffix) or f"i{suffix[1:]}"
    if suffix in _REAL_TYPES:
        name = f"f{name}"
    elif name in ("min", "max"):
        name = "su"[suffix[0] == "u"] + name
    returns = "return" in statement.modifiers.get("th", "") or statement.flag("glc", "sc0")
    place, words = _place_of(block, statement, space, 1)
    given = block.registers.whole(words[-1])
    data = [given.viewed(type_)]
    if name == "cmpswap":
        data.append(given.field(data[0].width, data[0].width))
    old = place.call(type_, f"atomic.{name}", *data)
    if len(words) == 2 or (space == "buffer" and returns):
        block.registers.write(words[0], old)

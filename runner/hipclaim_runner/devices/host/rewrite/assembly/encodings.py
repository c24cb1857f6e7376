"""How a vector instruction takes its sources and leaves its result: signs, parts, other lanes."""

import re
from collections.abc import Sequence

from hipclaim_runner.devices.host.rewrite.assembly.registers import Registers
from hipclaim_runner.devices.host.rewrite.assembly.statements import (
    INTEGER,
    REAL,
    Statement,
    Unsupported,
)
from hipclaim_runner.devices.host.rewrite.assembly.terms import Term, type_of, width_of

_WRAPPED = re.compile(r"(neg|abs|sext)\((.+)\)|(-)([^\d].*)|(\|)(.+)\|")
# SDWA's parts of a dword: the lowest bit of each, and its width.
_PARTS = {
    "dword": (0, 32),
    **{f"word_{at}": (16 * at, 16) for at in range(2)},
    **{f"byte_{at}": (8 * at, 8) for at in range(4)},
}
# DPP's control for each modifier, with each number that it may have.
_CONTROLS = {
    **{
        name: {by: first + by for by in range(16)}
        for name, first in (
            ("row_shl", 0x100),
            ("row_shr", 0x110),
            ("row_ror", 0x120),
            ("row_share", 0x150),
            ("row_newbcast", 0x150),
            ("row_xmask", 0x160),
        )
    },
    "wave_shl": {1: 0x130},
    "wave_rol": {1: 0x134},
    "wave_shr": {1: 0x138},
    "wave_ror": {1: 0x13C},
    "row_mirror": {0: 0x140},
    "row_half_mirror": {0: 0x141},
    "row_bcast": {15: 0x142, 31: 0x143},
}


class Encoding:
    """That of one statement."""

    def __init__(self, registers: Registers, statement: Statement) -> None:
        self._registers, self._statement, self._code = registers, statement, registers.code
        self._is_written: Term | None = None  # DPP may leave a lane out.
        self._upper_result: bool | None = None

    def sources(self, words: Sequence[str], suffixes: Sequence[str]) -> list[Term]:
        if len(words) != len(suffixes):
            raise Unsupported
        uppers = [0] * len(words)
        if "op_sel" in self._statement.modifiers and any("16" in each for each in suffixes):
            *uppers, upper_result = self._statement.numbers("op_sel", len(words) + 1)
            self._upper_result = bool(upper_result)
        return [
            self._source(at, *source)
            for at, source in enumerate(zip(words, suffixes, uppers, strict=True))
        ]

    def write(self, word: str, value: Term, keeps_upper_half: bool = False) -> None:
        registers, modifiers = self._registers, self._statement.modifiers
        start, width = self._part("dst_sel")
        unused = modifiers.pop("dst_unused", "unused_preserve").removeprefix("unused_")
        if width < 32 and unused == "preserve":
            value = registers.before(word).with_field(start, value.bits(width))
        elif width < 32:
            value = value.bits(width).signed(unused == "sext").widened(32) << start
        elif value.width == 16 and (keeps_upper_half or self._upper_result is not None):
            value = registers.before(word).with_field(16 if self._upper_result else 0, value)
        registers.write(word, value, self._is_written)

    def where_written(self, condition: Term) -> Term:
        return condition & self._is_written if self._is_written else condition

    def _source(self, at: int, word: str, suffix: str, is_upper: int) -> Term:
        word, wrappers = unwrapped(word)
        start, width = (16, 16) if is_upper else self._part(f"src{at}_sel")
        value = self._registers.read(word, "b32" if width < 32 else suffix)
        if at == 0:
            value = self._from_other_lane(value)
        if width < 32:
            value = value.field(start, width).signed("sext" in wrappers).widened(32)
        return with_signs(value.viewed(type_of(suffix)).signed(suffix[0] == "i"), wrappers)

    def _part(self, modifier: str) -> tuple[int, int]:
        if (name := self._statement.modifiers.pop(modifier, "dword")) not in _PARTS:
            raise Unsupported
        return _PARTS[name]

    def _from_other_lane(self, value: Term) -> Term:
        statement, code = self._statement, self._code
        if "dpp8" in statement.modifiers:
            self._registers.need_whole_exec()
            lanes = sum(lane << 3 * at for at, lane in enumerate(statement.numbers("dpp8", 8)))
            return value.bits(32).through("amdgcn.mov.dpp8", lanes)
        if (control := self._control()) is None:
            return value
        self._registers.need_whole_exec()
        masks = statement.number("row_mask", 15), statement.number("bank_mask", 15)
        gives_zero = statement.flag("bound_ctrl")  # Its 0 and its 1 mean the same.
        if masks != (15, 15) or not gives_zero:
            is_left_out = code.call("i32", "amdgcn.update.dpp", 1, 0, control, *masks, gives_zero)
            self._is_written = is_left_out.compared("eq", 0)
        moved = value.bits(max(value.width, 32))
        zero = code.constant(0, moved.type)
        return zero.through("amdgcn.update.dpp", moved, control, 15, 15, True)

    def _control(self) -> int | None:
        statement = self._statement
        if "quad_perm" in statement.modifiers:
            return sum(lane << 2 * at for at, lane in enumerate(statement.numbers("quad_perm", 4)))
        for name, controls in _CONTROLS.items():
            if name in statement.modifiers:
                statement.modifiers[name] = statement.modifiers[name] or "0"
                if (control := controls.get(statement.number(name))) is None:
                    raise Unsupported
                return control
        return None


def unwrapped(word: str) -> tuple[str, list[str]]:
    """An operand without its modifiers, and those from the inside out."""
    wrappers: list[str] = []
    while wrapped := _WRAPPED.fullmatch(word):
        wrapper, word = filter(None, wrapped.groups())
        wrappers.insert(0, {"-": "neg", "|": "abs"}.get(wrapper, wrapper))
    return word, wrappers


def with_signs(value: Term, wrappers: Sequence[str]) -> Term:
    for wrapper in wrappers:
        if (wrapper == "sext") == value.is_real:
            raise Unsupported
        if value.is_real:
            value = -value if wrapper == "neg" else value.through("fabs")
    return value


def half_of(registers: Registers, word: str, suffix: str, is_upper: int) -> Term:
    """One of the two numbers in a packed operand."""
    if not is_upper:
        return registers.read(word, suffix)
    width = width_of(type_of(suffix))
    is_inline = REAL.fullmatch(word) or (INTEGER.fullmatch(word) and -16 <= int(word, 0) <= 64)
    if is_inline and word not in ("0", "0.0"):
        raise Unsupported("which takes the upper half of a constant")  # Targets differ on it.
    upper = registers.read(word, f"b{2 * width}").field(width, width)
    return upper.viewed(type_of(suffix)).signed(suffix[0] == "i")

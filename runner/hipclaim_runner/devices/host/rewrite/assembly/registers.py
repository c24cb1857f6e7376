"""What one lane's registers hold as a block of assembly goes on."""

import struct
from collections.abc import Iterable
from functools import reduce
from operator import add, mul

from hipclaim_runner.devices.host.rewrite.assembly.statements import (
    INTEGER,
    NAMED,
    REAL,
    REFERENCE,
    Unsupported,
)
from hipclaim_runner.devices.host.rewrite.assembly.terms import Code, Term, type_of, width_of
from hipclaim_runner.devices.host.rewrite.syntax import Call

_UNWRITTEN = -1  # As a float of any width it is a NaN.
_PACKINGS = {16: "<e", 32: "<f", 64: "<d"}


class Registers:
    def __init__(self, code: Code, wave_size: int) -> None:
        self.code, self.wave_size = code, wave_size
        # Whether `exec` has this lane. None while it is as the block found it.
        self.is_enabled: Term | None = None
        self._registers: list[int | None] = []  # That of each `$n`; none if it is in memory.
        self._types: list[str] = []
        self._held: dict[int | str, Term] = {}  # By number, or a dword by its name.
        self._output_count = 0
        self.awaited: set[int | str] = set()  # Those that a load is yet to fill.

    def bind(self, call: Call, constraints: list[str], outputs: list[str]) -> None:
        """`outputs` has the types of the block's results."""
        self._types, self._output_count = list(outputs), len(outputs)
        results, arguments = iter(range(len(outputs))), iter(call.arguments)
        for constraint in constraints:
            if constraint.startswith("=") and "*" not in constraint:
                self._registers.append(next(results))
                continue
            argument, tied = next(arguments), constraint.partition("|")[0]
            register = self._registers[int(tied)] if tied.isdigit() else len(self._types)
            self._types.append(argument.type)
            self._registers.append(None if "*" in constraint else register)
            if register is not None:
                self._held[register] = Term(self.code, argument.type, argument.value)

    def results(self, may_wait_later: bool) -> list[Term]:
        if not may_wait_later:
            self._check_filled(range(self._output_count))
        return [self._bound(at).viewed(self._types[at]) for at in range(self._output_count)]

    def width_of(self, word: str) -> int:
        if (register := self._register_in(word)) is not None:
            return width_of(self._types[register])
        return 32 * len(self._dwords_in(word))

    def whole(self, word: str) -> Term:
        """All of a register, of whatever type it was last given."""
        if (register := self._register_in(word)) is not None:
            self._check_filled([register])
            return self._bound(register)
        if word == "m0":
            return self.code.call("i32", "amdgcn.assembly.read.m0")
        if word == "exec" or (word == "exec_lo" and self.wave_size == 32):
            return self.ballot(self.code.constant(True))
        names = self._dwords_in(word)
        if not all(name in self._held for name in names):
            raise Unsupported("which reads a register that this block has not written")
        self._check_filled(names)
        return self.code.joined([self._held[name] for name in names])

    def read(self, word: str, suffix: str) -> Term:
        """A register or a number, as one of assembly's types."""
        type_ = type_of(suffix)
        value = self._literal(word, type_) or self.whole(word)
        return value.viewed(type_).signed(suffix[0] == "i")

    def before(self, word: str, width: int = 32) -> Term:
        """What a destination holds, for an instruction that may write only a part of it."""
        if self._register_in(word) is None and self._dwords_in(word)[0] not in self._held:
            return self.code.constant(_UNWRITTEN, f"i{width}")
        # The part that is kept is not used, so a load may yet be filling it.
        awaited, self.awaited = self.awaited, set()
        kept = self.whole(word).bits(width)
        self.awaited = awaited
        return kept

    def sum_in(self, expression: str) -> Term:
        """An offset. Loops are not unrolled here, so an immediate operand may still vary."""
        products = (
            reduce(mul, (self.read(factor, "i32") for factor in term.split("*")))
            for term in expression.split("+")
        )
        return reduce(add, products)

    def write(self, word: str, value: Term, where: Term | None = None) -> None:
        """A vector register, in the lanes that `exec` has and for which `where` holds."""
        for condition in filter(None, (where, self.is_enabled)):
            width = max(value.width, 32)
            value = condition.either(value.bits(width), self.before(word, width))
        self.write_scalar(word, value)

    def write_scalar(self, word: str, value: Term) -> None:
        if (register := self._register_in(word)) is not None:
            self._held[register] = value
        elif word == "m0":
            self.code.call("void", "amdgcn.assembly.write.m0", value.bits(32))
        elif word in ("exec", "exec_lo"):
            self._restore_exec(value.bits(self.wave_size))
        elif word != "null":
            for at, name in enumerate(self._dwords_in(word)):
                self._held[name] = value.field(32 * at, 32)

    def begin_load(self, word: str) -> None:
        register = self._register_in(word)
        self.awaited.update(self._dwords_in(word) if register is None else [register])

    def _check_filled(self, registers: Iterable[int | str]) -> None:
        if self.awaited.intersection(registers):
            self.code.call("void", "amdgcn.assembly.early.use")

    def ballot(self, condition: Term) -> Term:
        votes = condition & self.is_enabled if self.is_enabled else condition
        return self.code.call(f"i{self.wave_size}", "amdgcn.ballot", votes)

    def own_bit(self, word: str) -> Term:
        """This lane's, in a mask."""
        below = self.code.call("i32", "amdgcn.mbcnt.lo", -1, 0)
        lane = self.code.call("i32", "amdgcn.mbcnt.hi", -1, below)
        return (self.read(word, f"b{self.wave_size}") >> lane).bits(1)

    def narrow_exec(self, condition: Term) -> None:
        self.is_enabled = condition & self.is_enabled if self.is_enabled else condition

    def need_whole_exec(self) -> None:
        if self.is_enabled:
            raise Unsupported("while the block has changed `exec`")

    def require(self, condition: Term, what: str) -> None:
        """Where it is false, `what` is unsupported."""
        text = Term(self.code, "ptr", self.code.output.string(what))
        self.code.call("void", "amdgcn.assembly.require", condition, text)

    def _restore_exec(self, mask: Term) -> None:
        self.is_enabled = None
        is_as_found = mask.compared("eq", self.whole("exec"))
        self.require(is_as_found, "assembly that sets `exec` to other lanes than it began with")

    def _register_in(self, word: str) -> int | None:
        if not (reference := REFERENCE.fullmatch(word)):
            return None
        if int(reference[1]) >= len(self._registers):
            raise Unsupported("which names an operand that it does not have")
        if (register := self._registers[int(reference[1])]) is None:
            raise Unsupported("whose operand is in memory")
        return register

    def _bound(self, register: int) -> Term:
        if register in self._held:
            return self._held[register]
        return self.code.constant(_UNWRITTEN, f"i{max(width_of(self._types[register]), 32)}")

    def _dwords_in(self, word: str) -> list[str]:
        if word in ("vcc", "vcc_lo", "vcc_hi"):
            return ["vcc_lo", "vcc_hi"][: self.wave_size // 32] if word == "vcc" else [word]
        if not (named := NAMED.fullmatch(word)):
            raise Unsupported
        first = int(named[2] or named[3])
        if not 0 <= (more := int(named[4] or first) - first) < 32:
            raise Unsupported
        return [f"{named[1]}{first + at}" for at in range(more + 1)]

    def _literal(self, word: str, type_: str) -> Term | None:
        width = width_of(type_)
        if INTEGER.fullmatch(word):
            # To a double, a literal gives the upper half.
            is_upper = type_ == "double" and not -16 <= int(word, 0) <= 64
            bits = int(word, 0) << (32 if is_upper else 0)
        elif REAL.fullmatch(word) and width in _PACKINGS and type_ != "bfloat":
            try:
                bits = int.from_bytes(struct.pack(_PACKINGS[width], float(word)), "little")
            except OverflowError:
                raise Unsupported from None
        elif word == "null":
            bits = 0
        else:
            return None
        return self.code.constant(bits % 2**width, f"i{width}")

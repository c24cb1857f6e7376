"""Values in the IR whose operators write the instructions that compute them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hipclaim_runner.devices.host.rewrite.assembly.statements import Unsupported
from hipclaim_runner.devices.host.rewrite.layout import BUFFER_RESOURCE, bits_of
from hipclaim_runner.devices.host.rewrite.output import Output
from hipclaim_runner.devices.host.rewrite.reader import Instruction
from hipclaim_runner.devices.host.rewrite.syntax import address_space

_REALS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
_POINTER_BITS = {3: 32, 5: 32, BUFFER_RESOURCE: 128}


def type_of(suffix: str) -> str:
    """The IR's type for one of assembly's, such as `u16` or `f32`."""
    return _REALS.get(suffix) or f"i{suffix[1:]}"


def width_of(type_: str) -> int:
    if type_.startswith("ptr"):
        return _POINTER_BITS.get(address_space(type_), 64)
    if type_[0] in "%{[" or not (bits := bits_of(type_)):
        raise Unsupported("whose operand is a structure")
    return bits


class Code:
    """What one block becomes."""

    def __init__(self, output: Output, location: str | None) -> None:
        self.output, self._location = output, location
        self.instructions: list[Instruction] = []

    def add(self, type_: str, text: str, name: str | None = None) -> "Term":
        name = None if type_ == "void" else name or self.output.fresh()
        opcode, _, rest = text.partition(" ")
        self.instructions.append(Instruction(name, opcode, rest, self._location))
        return Term(self, type_, name or "")

    def call(self, type_: str, intrinsic: str, *arguments: "Term | int") -> "Term":
        """A Python number is an `i32`, and a truth value an `i1`."""
        listed = (
            str(each) if isinstance(each, Term) else str(self.constant(each)) for each in arguments
        )
        return self.add(type_, f"call {type_} @llvm.{intrinsic}({', '.join(listed)})")

    def constant(self, number: int, type_: str = "i32") -> "Term":
        if isinstance(number, bool):
            return Term(self, "i1", str(number).lower())
        return Term(self, type_, str(number))

    def joined(self, parts: Sequence["Term"]) -> "Term":
        """The first is the lowest."""
        width = width_of(parts[0].type)
        whole = parts[0].bits(width * len(parts))
        for at, part in enumerate(parts[1:], 1):
            whole |= part.bits(width * len(parts)) << at * width
        return whole


@dataclass(frozen=True)
class Term:
    code: Code
    type: str
    value: str
    is_signed: bool = False

    def __str__(self) -> str:
        return f"{self.type} {self.value}"

    @property
    def width(self) -> int:
        return width_of(self.type)

    @property
    def is_real(self) -> bool:
        return self.type in _REALS.values()

    def signed(self, is_signed: bool = True) -> "Term":
        return replace(self, is_signed=is_signed)

    def cast(self, opcode: str, type_: str) -> "Term":
        return self if type_ == self.type else self.code.add(type_, f"{opcode} {self} to {type_}")

    def bits(self, width: int) -> "Term":
        """As an integer, cut short or filled out with zeros."""
        whole = self.cast(
            "ptrtoint" if self.type.startswith("ptr") else "bitcast", f"i{self.width}"
        )
        return whole.cast("zext" if width > self.width else "trunc", f"i{width}").signed(False)

    def viewed(self, type_: str) -> "Term":
        """The same bits, as a register holds them."""
        if type_ == self.type:
            return self
        opcode = "inttoptr" if type_.startswith("ptr") else "bitcast"
        return self.bits(width_of(type_)).cast(opcode, type_)

    def widened(self, width: int) -> "Term":
        return self.cast("sext" if self.is_signed else "zext", f"i{width}").signed(self.is_signed)

    def field(self, start: int, width: int) -> "Term":
        return (self.bits(start + width) >> start if start else self).bits(width)

    def with_field(self, start: int, part: "Term") -> "Term":
        kept = self.bits(32) & ~((1 << part.width) - 1 << start)
        return kept | part.bits(32) << start

    def through(self, intrinsic: str, *others: "Term | int") -> "Term":
        return self.code.call(self.type, intrinsic, self, *others).signed(self.is_signed)

    def either(self, if_true: "Term", if_false: "Term") -> "Term":
        return self.code.add(if_true.type, f"select {self}, {if_true}, {if_false}")

    def compared(self, condition: str, other: "Term | int") -> "Term":
        opcode = "fcmp" if self.is_real else "icmp"
        return self.code.add("i1", f"{opcode} {condition} {self}, {_value_of(other)}")

    def least(self, other: "Term") -> "Term":
        return self.through(self._by_kind("minimumnum", "smin", "umin"), other)

    def greatest(self, other: "Term") -> "Term":
        return self.through(self._by_kind("maximumnum", "smax", "umax"), other)

    def __neg__(self) -> "Term":
        return self.code.add(self.type, f"fneg {self}")

    def __invert__(self) -> "Term":
        return self ^ -1

    def __add__(self, other: "Term | int") -> "Term":
        return self._with("fadd" if self.is_real else "add", other)

    def __sub__(self, other: "Term | int") -> "Term":
        return self._with("fsub" if self.is_real else "sub", other)

    def __mul__(self, other: "Term | int") -> "Term":
        return self._with("fmul" if self.is_real else "mul", other)

    def __and__(self, other: "Term | int") -> "Term":
        return self._with("and", other)

    def __or__(self, other: "Term | int") -> "Term":
        return self._with("or", other)

    def __xor__(self, other: "Term | int") -> "Term":
        return self._with("xor", other)

    def __lshift__(self, by: "Term | int") -> "Term":
        return self._with("shl", self._distance(by))

    def __rshift__(self, by: "Term | int") -> "Term":
        return self._with("ashr" if self.is_signed else "lshr", self._distance(by))

    def _distance(self, by: "Term | int") -> "Term | int":
        """A GPU takes only the low bits of a shift's distance."""
        return by.bits(self.width) & self.width - 1 if isinstance(by, Term) else by

    def _with(self, opcode: str, other: "Term | int") -> "Term":
        made = self.code.add(self.type, f"{opcode} {self}, {_value_of(other)}")
        return made.signed(self.is_signed)

    def _by_kind(self, real: str, signed: str, unsigned: str) -> str:
        return real if self.is_real else signed if self.is_signed else unsigned


def _value_of(term: Term | int) -> str:
    return term.value if isinstance(term, Term) else str(term)

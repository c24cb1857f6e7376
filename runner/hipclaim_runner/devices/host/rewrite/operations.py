"""Calls to the runtime's operations (runtime/operations), which stand for the GPU's instructions.

Nothing here knows any of them: the runtime lists their names and kinds. Operands and the result
cross in slots of one size, so any operation can take any types.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hipclaim_runner.devices.host.rewrite import steps
from hipclaim_runner.devices.host.rewrite.intrinsics import treatment_of
from hipclaim_runner.devices.host.rewrite.layout import Layout, element_of
from hipclaim_runner.devices.host.rewrite.output import Output
from hipclaim_runner.devices.host.rewrite.steps import SITE, Role, Step
from hipclaim_runner.devices.host.rewrite.syntax import Operand

# `Call` in runtime/operations/operation.hpp.
_HEADER_BYTES, _SLOT_BYTES = 16, 128
_KINDS = {
    "lane": (Role.ALONE, 0),
    "load": (Role.ALONE, steps.READS),
    "store": (Role.ALONE, steps.WRITES),
    "wave": (Role.MEETS, 0),
    "exchange": (Role.MEETS, steps.ANY),
    "barrier": (Role.BARRIER, 0),
}
_TYPE_SUFFIX = re.compile(r"\.(v\d+)?(i|f|bf|p)\d+$")


@dataclass(frozen=True)
class Use:
    """One use of an operation."""

    name: str
    returns: str
    operands: Sequence[Operand]
    location: str | None
    result: str | None = None


class Operations:
    def __init__(self, kinds: Mapping[str, str], output: Output, layout: Layout) -> None:
        self.kinds, self._output, self._layout = kinds, output, layout
        self._callers: dict[tuple[object, ...], str] = {}
        # Where each thing that the emulator lacks is first used.
        self.unsupported: dict[str, str | None] = {}

    def name_for(self, callee: str) -> str | None:
        """The operation that takes over an intrinsic, or a function of the device libraries."""
        is_taken_over = callee.startswith(("@llvm.", "@__ockl_", "@__ocml_"))
        if not is_taken_over or treatment_of(callee):
            return None
        rest = callee.removeprefix("@llvm.").removeprefix("amdgcn.").removeprefix("@__")
        while (name := rest.replace(".", "_")) not in self.kinds:
            rest, was_overloaded = _TYPE_SUFFIX.subn("", rest)
            if not was_overloaded:
                return None
        return name

    def call(self, use: Use) -> Step:
        types = (use.returns, *(operand.type for operand in use.operands))
        if any(t == "metadata" or self._layout[t].stored > _SLOT_BYTES for t in types):
            return self.refuse(f"{use.name} on {types}", use.result, use.returns, use.location)
        kind = self.kinds[use.name]
        symbol = f"@hipclaim_op_{kind}_{use.name}"
        self._output.declare(f"declare void {symbol}(ptr)")
        key = (types, kind == "wave")
        if key not in self._callers:
            self._callers[key] = self._caller(*key)
        before = [] if use.returns == "void" else [f"{use.returns} zeroinitializer"]
        # An operation may hand such a value on, and a run must be the same each time.
        operands = (
            f"{each.type} zeroinitializer" if each.value in ("undef", "poison") else str(each)
            for each in use.operands
        )
        arguments = ", ".join([f"ptr {symbol}", f"ptr {SITE}", *before, *operands])
        code = f"call {use.returns} {self._callers[key]}({arguments})"
        role, touches = _KINDS[kind]
        return Step(f"{use.result} = {code}" if use.result else code, use.location, touches, role)

    def refuse(self, what: str, result: str | None, type_: str, location: str | None) -> Step:
        """It faults when it is reached, so that a file's other kernels can still run."""
        self.unsupported.setdefault(what, location)
        code = f"call void @hipclaim_unsupported(ptr {self._output.string(what)}, ptr {SITE})"
        return Step(f"{code}\n{result} = freeze {type_} poison" if result else code, location)

    def _caller(self, types: tuple[str, ...], in_wave: bool) -> str:
        name, returns = self._output.fresh("@hipclaim.operate"), types[0]
        slots = {at: type_ for at, type_ in enumerate(types) if type_ != "void"}
        parameters = "".join(f", {type_} %value{at}" for at, type_ in slots.items())
        lines = [
            f"define internal {returns} {name}(ptr %operation, ptr %site{parameters}) noinline {{",
            f"%call = alloca [{_HEADER_BYTES + _SLOT_BYTES * len(types)} x i8], align 16",
            "store ptr %site, ptr %call",
            "%signature = getelementptr ptr, ptr %call, i64 1",
            f"store ptr {self._signature(types)}, ptr %signature",
        ]
        for at, type_ in slots.items():
            lines += [
                f"%slot{at} = getelementptr i8, ptr %call, i64 {_HEADER_BYTES + _SLOT_BYTES * at}",
                f"store {type_} %value{at}, ptr %slot{at}, align 16",
            ]
        if in_wave:
            lines.append("call void @hipclaim_in_wave(ptr %operation, ptr %call)")
        else:
            lines.append("call void %operation(ptr %call)")
        if returns != "void":
            lines.append(f"%result = load {returns}, ptr %slot0, align 16")
        self._output.add(*lines, "ret void" if returns == "void" else f"ret {returns} %result", "}")
        return name

    def _signature(self, types: tuple[str, ...]) -> str:
        output, name = self._output, self._output.fresh("@hipclaim.signature")
        described = output.array(f"{name}.types", "{i8, i8, i16}", [*map(self._type, types)])
        fields = f"ptr {described}, i32 {len(types) - 1}"
        output.add(f"{name} = private constant {{ptr, i32}} {{{fields}}}")
        return name

    def _type(self, type_: str) -> str:
        element = element_of(type_)[1]
        letter = "f" if element in ("half", "double") else element[0]
        sizes = f"i8 {self._layout[element].stored % 256}, i16 {self._layout[type_].stored}"
        return f"{{i8 {ord(letter)}, {sizes}}}"

"""Rewrites one function, instruction by instruction."""

from dataclasses import replace

from hipclaim_runner.devices.host.rewrite import arithmetic, steps
from hipclaim_runner.devices.host.rewrite.accesses import Accesses
from hipclaim_runner.devices.host.rewrite.assembly.blocks import UNSUPPORTED, without_assembly
from hipclaim_runner.devices.host.rewrite.context import Context
from hipclaim_runner.devices.host.rewrite.flow import Flow
from hipclaim_runner.devices.host.rewrite.idioms import Idioms
from hipclaim_runner.devices.host.rewrite.intrinsics import (
    IN_PRELUDE,
    STATE,
    Treatment,
    kept_name,
    treatment_of,
)
from hipclaim_runner.devices.host.rewrite.lockstep import add_meetings
from hipclaim_runner.devices.host.rewrite.memory_instructions import reaches_grid, scope_of
from hipclaim_runner.devices.host.rewrite.narrow_pointers import NARROW, widened
from hipclaim_runner.devices.host.rewrite.operations import Use
from hipclaim_runner.devices.host.rewrite.reader import Function, Instruction
from hipclaim_runner.devices.host.rewrite.sinking import PROBE, sink_loads
from hipclaim_runner.devices.host.rewrite.sites import Sites
from hipclaim_runner.devices.host.rewrite.steps import SITE, Role, Step, Steps
from hipclaim_runner.devices.host.rewrite.syntax import Call, Operand, after, words_of
from hipclaim_runner.devices.host.rewrite.values import Values

_LOCAL_GAP_BYTES = 64
_BUFFER_POINTERS = ("addrspace(7)", "addrspace(8)", "addrspace(9)")


class FunctionRewriter:
    """First it lowers the function to `blocks`. Once callees' accesses are known, it can write."""

    def __init__(self, function: Function, context: Context) -> None:
        self._function, self._context = function, context
        self._output, self._operations = context.output, context.operations
        source = {b: [*without_assembly(code, context)] for b, code in function.blocks().items()}
        self._flow = Flow({label: block[-1].targets() for label, block in source.items()})
        copies = self._copied_parameters()
        self._values = Values(
            self._in_order(source), context.module.variables, context.layout, copies
        )
        sink_loads(self._flow, source, self._values)
        self._idioms = Idioms(self._flow, source, self._values)
        self._accesses = Accesses(self._output, context.layout, self._values, self._idioms)
        self._first_local: str | None = None
        self._on_entry = set(source[self._flow.order[0]])
        entry = [line for name in copies for line in self._announced(name)]
        self._labels = list(source)
        self.blocks = {label: self._block(source[label]) for label in self._flow.order}
        self.blocks[self._flow.order[0]][:0] = [*self._accesses.prologue, *entry]
        # Only a `phi` can still name these.
        self._unreached = {b: source[b][-1].targets() for b in source if b not in self.blocks}

    def write(self) -> None:
        header = self._function.header
        add_meetings(self._flow, self.blocks, 0 if self._function.is_kernel else steps.ANY)
        code = Sites(self._output, self._context.lines).place(self._flow, self.blocks)
        for label, targets in self._unreached.items():
            cases = "".join(f" i32 {at}, label %{to}" for at, to in enumerate(targets[1:]))
            jump = f"switch i32 0, label %{targets[0]} [{cases} ]" if targets else "unreachable"
            code[label] = [jump]
        linkage = self._context.linkage(header.prefix)
        parameters = _listed(header.arguments)
        lines = [f"define {linkage} {header.returns} {header.callee}({parameters}) #0 {{"]
        for label in self._labels:
            lines += [f"{label}:", *code[label]]
        self._output.add(*lines, "}")

    def _in_order(self, blocks: dict[str, list[Instruction]]) -> list[Instruction]:
        return [instruction for label in self._flow.order for instruction in blocks[label]]

    def _copied_parameters(self) -> dict[str, str]:
        """A kernel's launcher copies those that it takes by reference."""
        keyword = "byref" if self._function.is_kernel else "byval"
        parameters = self._function.header.arguments
        return {p.value: type_ for p in parameters if (type_ := p.attribute(keyword))}

    def _block(self, block: list[Instruction]) -> Steps:
        code: Steps = []
        for at, instruction in enumerate(block):
            if access := self._idioms.accesses.get(instruction):
                code += self._accesses.instruction(instruction, access)
            elif instruction.opcode == "fence":
                code += _fence(instruction, block[max(at - 1, 0) : at + 2])
            elif lower := _LOWERINGS.get(instruction.opcode):
                code += lower(self, instruction)
            elif define := _UNDEFINED_IN_PART.get(instruction.opcode):
                code += define(instruction, self._output)
            else:
                code.append(str(instruction))
        return code

    def _call(self, instruction: Instruction) -> Steps:
        call, result, location = instruction.call(), instruction.result, instruction.location
        if name := self._operations.name_for(call.callee):
            return [
                self._operations.call(Use(name, call.returns, call.arguments, location, result))
            ]
        if call.callee.startswith("@llvm."):
            return self._intrinsic(instruction, call)
        if call.is_variadic:
            what = f"a call to the variadic function {call.callee[1:]}"
            return [self._operations.refuse(what, result, call.returns, location)]
        is_known = call.callee in self._context.module.functions
        callee, touches = (call.callee, 0) if is_known else (None, steps.ANY)
        return [
            Step(_plain_call(instruction, call, call.callee), location, touches, Role.CALLS, callee)
        ]

    def _intrinsic(self, instruction: Instruction, call: Call) -> Steps:
        if call.callee in STATE:
            return [instruction.assigning(STATE[call.callee])]
        if call.callee in IN_PRELUDE:
            return [_plain_call(instruction, call, IN_PRELUDE[call.callee])]
        if call.callee.startswith("@llvm.ptrmask."):
            return self._masked(instruction, *call.arguments)
        match treatment_of(call.callee):
            case Treatment.KEEP:
                return [_plain_call(instruction, call, kept_name(call.callee))]
            case Treatment.PASS:
                first = call.arguments[0]
                return [instruction.assigning(f"select i1 true, {first}, {first}")]
            case Treatment.DROP:
                return [f"{instruction.result} = freeze ptr poison"] if instruction.result else []
            case Treatment.COPY:
                return self._accesses.copy(instruction, call)
            case Treatment.FILL:
                return self._accesses.fill(instruction, call)
        what, location = call.callee[1:], instruction.location
        return [self._operations.refuse(what, instruction.result, call.returns, location)]

    def _masked(self, instruction: Instruction, pointer: Operand, mask: Operand) -> Steps:
        wide, resize = self._output.fresh(), "bitcast" if mask.type == "i64" else "sext"
        masked = instruction.assigning(f"call ptr @llvm.ptrmask({pointer}, i64 {wide})")
        return [f"{wide} = {resize} {mask} to i64", masked]

    def _alloca(self, instruction: Instruction) -> Steps:
        parts, name = instruction.parts(), instruction.result or ""
        is_counted = any(part[0][0] == "i" and part[1] != "1" for part in parts[1:])
        if is_counted or instruction not in self._on_entry:
            what = "an array on the stack whose size is not fixed"
            return [self._operations.refuse(what, name, "ptr", instruction.location)]
        alignment = after(words_of(instruction.text), "align") or 16
        if not (announced := self._announced(name)):
            return [f"{name} = alloca {parts[0][0]}, align {alignment}"]
        padded = f"{{{parts[0][0]}, [{_LOCAL_GAP_BYTES} x i8]}}"
        return [f"{name} = alloca {padded}, align {alignment}", *announced]

    def _announced(self, local: str) -> list[str]:
        """The runtime must know of an array to which pointers lead that cannot be followed here."""
        array = self._values.array_of(local)
        if not array or not self._values.escapes(local):
            return []
        record = self._output.fresh()
        self._first_local = self._first_local or record
        return [
            f"{record} = alloca [3 x i64]",
            f"call void @hipclaim_enter_local(ptr {record}, ptr {local}, i64 {array.size})",
        ]

    def _return(self, instruction: Instruction) -> Steps:
        leave = f"call void @hipclaim_leave_locals(ptr {self._first_local})"
        return [leave, str(instruction)] if self._first_local else [str(instruction)]

    def _probe(self, instruction: Instruction) -> Steps:
        return self._accesses.probe(replace(instruction, opcode="load"))

    def _unsupported(self, instruction: Instruction) -> Steps:
        return [self._operations.refuse(instruction.text, None, "void", instruction.location)]

    def _unreachable(self, instruction: Instruction) -> Steps:
        fault = Step(f"call void @hipclaim_unreachable(ptr {SITE})", instruction.location)
        return [fault, str(instruction)]

    def _pointer_cast(self, instruction: Instruction) -> Steps:
        source, type_ = instruction.cast()
        if any(space in instruction.text for space in _BUFFER_POINTERS):
            what = f"a cast from {source.type} to {type_}"
            return [self._operations.refuse(what, instruction.result, type_, instruction.location)]
        if instruction.opcode == "inttoptr" and type_ in NARROW:
            return [*widened(instruction, self._output)]
        return [str(instruction)]


_LOWERINGS = {
    "call": FunctionRewriter._call,
    "alloca": FunctionRewriter._alloca,
    "ret": FunctionRewriter._return,
    "unreachable": FunctionRewriter._unreachable,
    PROBE: FunctionRewriter._probe,
    UNSUPPORTED: FunctionRewriter._unsupported,
    **dict.fromkeys(("inttoptr", "ptrtoint", "addrspacecast"), FunctionRewriter._pointer_cast),
}
_UNDEFINED_IN_PART = {
    **dict.fromkeys(("sdiv", "udiv", "srem", "urem"), arithmetic.division),
    **dict.fromkeys(("shl", "lshr", "ashr"), arithmetic.shift),
    **dict.fromkeys(("fptosi", "fptoui"), arithmetic.to_integer),
}


def _fence(fence: Instruction, neighbours: list[Instruction]) -> Steps:
    scope = scope_of(words_of(fence.text))
    is_barriers = any(".s.barrier" in each.text for each in neighbours) and not reaches_grid(scope)
    if is_barriers or scope.startswith(("wavefront", "singlethread")):
        return []
    code = f"call void @hipclaim_fence(i1 {str(reaches_grid(scope)).lower()}, ptr {SITE})"
    return [Step(code, fence.location, steps.ANY)]


def _plain_call(instruction: Instruction, call: Call, callee: str) -> str:
    return instruction.assigning(f"call {call.returns} {callee}({_listed(call.arguments)})")


def _listed(operands: list[Operand]) -> str:
    """Without attributes such as `noalias`, which held for a lane but do not for a fiber."""
    copied = (f" byval({type_})" if (type_ := each.attribute("byval")) else "" for each in operands)
    return ", ".join(f"{o.type}{copy} {o.value}" for o, copy in zip(operands, copied, strict=True))

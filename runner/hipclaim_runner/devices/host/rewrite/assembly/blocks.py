"""Translates a block, statement by statement. If any is unsupported, so is all of it."""

import re
from collections.abc import Iterator

from hipclaim_runner.devices.host.rewrite.assembly import arithmetic, control, matrices, memory
from hipclaim_runner.devices.host.rewrite.assembly.instructions import Block
from hipclaim_runner.devices.host.rewrite.assembly.registers import Registers
from hipclaim_runner.devices.host.rewrite.assembly.statements import (
    INTEGER,
    REFERENCE,
    Statement,
    Unsupported,
    statements_in,
)
from hipclaim_runner.devices.host.rewrite.assembly.terms import Code, Term
from hipclaim_runner.devices.host.rewrite.context import Context
from hipclaim_runner.devices.host.rewrite.reader import Instruction
from hipclaim_runner.devices.host.rewrite.syntax import Call

UNSUPPORTED = "unsupported"  # The opcode of an instruction whose text says what is.

_LOAD = re.compile(r"(?:buffer|global|flat|ds|s)_(?:load(?!_lds)|read|b?permute|swizzle).*")
_PATTERNS = [
    pattern
    for module in (control, memory, matrices, arithmetic)
    for pattern in module.translates.patterns
]


def without_assembly(instructions: list[Instruction], context: Context) -> Iterator[Instruction]:
    for instruction in instructions:
        may_be_one = instruction.opcode == "call" and " asm " in instruction.text
        if may_be_one and (call := instruction.call()).assembly:
            yield from _translated(instruction, call, *call.assembly, context)
        else:
            yield instruction


def _translated(
    instruction: Instruction, call: Call, text: str, constraint_text: str, context: Context
) -> list[Instruction]:
    code, target = Code(context.output, instruction.location), context.target
    registers = Registers(code, target.wave_size)
    is_rdna = target.architecture.wave_size == 32
    block = Block(code, registers, is_rdna, context.operations.kinds)
    constraints = [each for each in constraint_text.split(",") if each and each[0] != "~"]
    outputs = context.layout.fields(call.returns) if instruction.result else []
    shown = ""
    try:
        registers.bind(call, constraints, outputs)
        for statement in statements_in(_with_immediates(text, call, constraints)):
            shown = statement.text
            if shown.split()[0].lower() in context.lacked_mnemonics:
                raise Unsupported(f"which is no instruction of {target.architecture.name}")
            if any("{" in constraint for constraint in constraints):
                raise Unsupported("with an operand that is bound to a register by name")
            _translate(block, statement)
        if registers.is_enabled:
            raise Unsupported("after which `exec` is not restored")
        if instruction.result:
            results = registers.results(may_wait_later=context.has_waits)
            _assign(code, instruction.result, call.returns, results)
    except Unsupported as error:
        code.instructions.clear()
        what = ", ".join([f"the assembly `{shown.replace('$', '%')}`", *error.args])
        code.add("void", f"{UNSUPPORTED} {what}")
        if instruction.result:
            code.add(call.returns, f"freeze {call.returns} poison", instruction.result)
    return code.instructions


def _with_immediates(text: str, call: Call, constraints: list[str]) -> str:
    """The compiler writes them into the text, where they may be part of a word."""
    inputs = (at for at, each in enumerate(constraints) if each[0] != "=" or "*" in each)
    numbers = {
        str(at): argument.value
        for at, argument in zip(inputs, call.arguments, strict=True)
        if constraints[at] in ("n", "i") and INTEGER.fullmatch(argument.value)
    }
    return REFERENCE.sub(lambda reference: numbers.get(reference[1], reference[0]), text)


def _translate(block: Block, statement: Statement) -> None:
    for pattern, translate in _PATTERNS:
        if match := pattern.fullmatch(statement.mnemonic):
            is_load = _LOAD.fullmatch(statement.mnemonic) and "lds" not in statement.modifiers
            translate(block, statement, *match.groups())
            if is_load:
                block.registers.begin_load(statement.operands[0])
            if statement.modifiers:
                raise Unsupported(f"because of `{next(iter(statement.modifiers))}`")
            return
    raise Unsupported


def _assign(code: Code, name: str, type_: str, results: list[Term]) -> None:
    if len(results) == 1:
        code.add(type_, f"bitcast {results[0]} to {type_}", name)
        return
    whole = Term(code, type_, "poison")
    for at, result in enumerate(results):
        is_last = at == len(results) - 1
        whole = code.add(type_, f"insertvalue {whole}, {result}, {at}", name if is_last else None)

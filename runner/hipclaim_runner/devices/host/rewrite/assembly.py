"""Inline assembly. Each statement becomes the runtime's operation of the same name as its mnemonic.

An instruction's first operand is the operation's result, if the block writes it, and starts out
with the value that it had. The other registers and numbers are its operands, and the remaining
words are its modifiers.
"""

import re
from dataclasses import replace

from hipclaim_runner.devices.host.rewrite.layout import Layout
from hipclaim_runner.devices.host.rewrite.operations import Operations, Use
from hipclaim_runner.devices.host.rewrite.output import Output
from hipclaim_runner.devices.host.rewrite.reader import Instruction
from hipclaim_runner.devices.host.rewrite.steps import Steps
from hipclaim_runner.devices.host.rewrite.syntax import Call, Operand

_COMMENT = re.compile(r";.*|//.*|/\*.*?\*/")
_ENCODING = re.compile(r"_e(32|64)$")
_REGISTER = re.compile(r"\$\{?(\d+)(?::\w+)?\}?")
_WORD = re.compile(r"(?:[^\s,[(]|\[[^]]*\]|\([^)]*\))+|,")
_INTEGER = re.compile(r"-?(?:0x[0-9a-fA-F]+|0|[1-9]\d*)")
_REAL = re.compile(r"-?\d+\.\d+")


class _Unsupported(Exception):
    """The statement that is."""


class Assembly:
    """One block."""

    def __init__(self, operations: Operations, output: Output, layout: Layout) -> None:
        self._operations, self._output, self._layout = operations, output, layout
        self._registers: list[Operand] = []  # Each with the value that it has so far.
        self._names: list[int] = []  # The register that each `$n` means.
        self._output_count = 0

    def lower(self, instruction: Instruction, call: Call, text: str, constraints: str) -> Steps:
        statements = [line.strip() for line in _COMMENT.sub("", text).split("\n") if line.strip()]
        try:
            if "*" in constraints:
                raise _Unsupported(f"{'; '.join(statements)}, with an operand in memory")
            self._bind(call, constraints)
            uses = [self._use(statement, instruction.location) for statement in statements]
        except _Unsupported as error:
            what, location = f"the assembly `{error}`", instruction.location
            return [self._operations.refuse(what, instruction.result, call.returns, location)]
        return [*map(self._operations.call, uses), *self._results(instruction.result, call.returns)]

    def _bind(self, call: Call, constraints: str) -> None:
        wanted = [each for each in constraints.split(",") if each and not each.startswith("~")]
        self._output_count = sum(each.startswith("=") for each in wanted)
        types = self._layout.fields(call.returns)[: self._output_count]
        self._registers = [Operand(type_, "zeroinitializer") for type_ in types]
        self._names = list(range(self._output_count))
        for constraint, argument in zip(wanted[self._output_count :], call.arguments, strict=True):
            if not constraint.isdigit():
                self._names.append(len(self._registers))
                self._registers.append(argument)
            elif argument.type == self._registers[int(constraint)].type:
                self._names.append(int(constraint))
                self._registers[int(constraint)] = argument
            else:
                raise _Unsupported(f"{constraints}, which ties operands of different types")

    def _use(self, statement: str, location: str | None) -> Use:
        mnemonic, *words = _WORD.findall(statement)
        name = _ENCODING.sub("", mnemonic.lower())
        if name not in self._operations.kinds:
            raise _Unsupported(statement)
        operands, modifiers = [], []
        for before, word in zip([",", *words], words, strict=False):
            if before == "," and (operand := self._operand(word)):
                operands.append(operand)
            elif before == "," and word != "off" and "$" in statement:
                raise _Unsupported(statement)  # A register by its own name, or a negated one.
            elif word != ",":
                modifiers.append(_REGISTER.sub(lambda m: self._constant(m[0], statement), word))
        use = Use(name, "void", operands, location, modifiers=tuple(modifiers))
        first = _REGISTER.fullmatch(words[0]) if words else None
        if not first or self._operations.kinds[name] == "store":
            return use
        register, result = self._names[int(first[1])], self._output.fresh()
        old = self._registers[register]
        self._registers[register] = Operand(old.type, result)
        return replace(
            use, returns=old.type, operands=operands[1:], result=result, before=old.value
        )

    def _operand(self, word: str) -> Operand | None:
        if register := _REGISTER.fullmatch(word):
            return self._registers[self._names[int(register[1])]]
        if _INTEGER.fullmatch(word):
            return Operand("i32" if -(2**31) <= int(word, 0) < 2**32 else "i64", str(int(word, 0)))
        # The constants that an instruction can hold are powers of two, which LLVM takes as written.
        is_exact = _REAL.fullmatch(word) and float(word) * 1024 % 1 == 0
        return Operand("float", word) if is_exact else None

    def _constant(self, register: str, statement: str) -> str:
        operand = self._operand(register)
        if not operand or not _INTEGER.fullmatch(operand.value):
            raise _Unsupported(statement)
        return operand.value

    def _results(self, result: str | None, type_: str) -> list[str]:
        outputs = self._registers[: self._output_count]
        if not result:
            return []
        if len(outputs) == 1:
            return [f"{result} = select i1 true, {outputs[0]}, {outputs[0]}"]
        names = ["poison", *(self._output.fresh() for _ in outputs[1:]), result]
        return [
            f"{names[at + 1]} = insertvalue {type_} {names[at]}, {output}, {at}"
            for at, output in enumerate(outputs)
        ]

"""Arithmetic that LLVM leaves undefined: it gives what a GPU gives, or else it is a fault."""

from hipclaim_runner.devices.host.rewrite.layout import element_of, with_element
from hipclaim_runner.devices.host.rewrite.output import Output
from hipclaim_runner.devices.host.rewrite.reader import Instruction
from hipclaim_runner.devices.host.rewrite.steps import SITE, Step, Steps
from hipclaim_runner.devices.host.rewrite.syntax import Operand

# Through two words, of which the upper saturates, as in the code that LLVM makes for a GPU.
_TO_TWO_WORDS = """define internal i64 @hipclaim.{opcode}.{real}({real} %x) {{
  %whole = call {real} @llvm.trunc({real} %x)
  %is_mirrored = fcmp {mirrored} {real} %whole, 0.0
  %negated = fneg {real} %whole
  %value = select i1 %is_mirrored, {real} %negated, {real} %whole
  %scaled = fdiv {real} %value, 4294967296.0
  %upper = call {real} @llvm.floor({real} %scaled)
  %lower = call {real} @llvm.fma({real} %upper, {real} -4294967296.0, {real} %value)
  %low = call i32 @llvm.fptoui.sat({real} %lower)
  %high = call i32 @llvm.{upper_opcode}.sat({real} %upper)
  %first = insertelement <2 x i32> poison, i32 %low, i32 0
  %words = insertelement <2 x i32> %first, i32 %high, i32 1
  %joined = bitcast <2 x i32> %words to i64
  %opposite = sub i64 0, %joined
  %result = select i1 %is_mirrored, i64 %opposite, i64 %joined
  ret i64 %result
}}"""


def division(instruction: Instruction, output: Output) -> Steps:
    """By zero, or with a quotient that does not fit, it is a fault."""
    dividend, divisor = instruction.operands()
    if divisor.isdigit() and int(divisor):
        return [str(instruction)]
    type_, name = dividend.type, output.fresh()
    flags, lowest = with_element(type_, "i1"), -(2 ** (_width(type_) - 1))
    code: Steps = [f"{name}.bad = icmp eq {type_} {divisor}, zeroinitializer"]
    is_bad = f"{name}.bad"
    if instruction.opcode[0] == "s":
        code += [
            f"{name}.minus = icmp eq {type_} {divisor}, {_each(type_, -1)}",
            f"{name}.lowest = icmp eq {dividend}, {_each(type_, lowest)}",
            f"{name}.overflows = and {flags} {name}.minus, {name}.lowest",
            f"{name}.either = or {flags} {is_bad}, {name}.overflows",
        ]
        is_bad = f"{name}.either"
    if flags != "i1":
        code.append(f"{name}.any = call i1 @llvm.vector.reduce.or({flags} {is_bad})")
        is_bad = f"{name}.any"
    check = f"call void @hipclaim.check_division(i1 {is_bad}, ptr {SITE})"
    return [*code, Step(check, instruction.location), str(instruction)]


def shift(instruction: Instruction, output: Output) -> Steps:
    """A GPU looks only at the low bits of the count."""
    value, count = instruction.operands()
    if count[0] != "%" or (width := _width(value.type)) not in (16, 32, 64):
        return [str(instruction)]
    low = output.fresh()
    return [
        f"{low} = and {value.type} {count}, {_each(value.type, width - 1)}",
        instruction.assigning(f"{instruction.opcode} {value}, {low}"),
    ]


def to_integer(instruction: Instruction, output: Output) -> Steps:
    """A GPU's instructions saturate, as HIP's functions count on. Other widths are made of them."""
    (source, type_), opcode = instruction.cast(), instruction.opcode
    width, is_half = _width(type_), element_of(source.type)[1] == "half"
    if width == 64 and source.type in ("float", "double"):
        return [instruction.assigning(f"call i64 {_two_words(opcode, source, output)}({source})")]
    native = 16 if is_half and width <= 16 else 32 if is_half or width <= 32 else width
    saturated = with_element(type_, f"i{native}")
    code = f"call {saturated} @llvm.{'fptosi' if width < 16 else opcode}.sat({source})"
    if native == width:
        return [instruction.assigning(code)]
    name = output.fresh()
    resize = "trunc" if native > width else "sext" if opcode == "fptosi" else "zext"
    return [f"{name} = {code}", instruction.assigning(f"{resize} {saturated} {name} to {type_}")]


def _two_words(opcode: str, source: Operand, output: Output) -> str:
    is_mirrored = (opcode, source.type) == ("fptosi", "float")  # A float's lower word would round.
    output.declare(
        _TO_TWO_WORDS.format(
            opcode=opcode,
            real=source.type,
            mirrored="olt" if is_mirrored else "false",
            upper_opcode="fptoui" if is_mirrored else opcode,
        )
    )
    return f"@hipclaim.{opcode}.{source.type}"


def _width(type_: str) -> int:
    return int(element_of(type_)[1][1:])


def _each(type_: str, number: int) -> str:
    return f"splat ({element_of(type_)[1]} {number})" if type_[0] == "<" else str(number)

"""Scalar, vector and packed arithmetic, comparisons, and conversions."""

from hipclaim_runner.devices.host.rewrite.assembly.encodings import (
    Encoding,
    half_of,
    unwrapped,
    with_signs,
)
from hipclaim_runner.devices.host.rewrite.assembly.formulas import FORMULAS, Formula
from hipclaim_runner.devices.host.rewrite.assembly.instructions import Block, Instructions
from hipclaim_runner.devices.host.rewrite.assembly.statements import Statement, Unsupported
from hipclaim_runner.devices.host.rewrite.assembly.terms import Term

translates = Instructions()

_REAL_CONDITIONS = {
    **{name: f"o{name}" for name in ("lt", "le", "gt", "ge", "eq")},
    **{"lg": "one", "neq": "une", "nlg": "ueq", "o": "ord", "u": "uno"},
    **{"nlt": "uge", "nle": "ugt", "ngt": "ule", "nge": "ult"},
}


def _formula_of(mnemonic: str) -> Formula:
    if mnemonic not in FORMULAS:
        raise Unsupported
    return FORMULAS[mnemonic]


def _clamped(value: Term) -> Term:
    zero, one = (Term(value.code, value.type, bound) for bound in ("0.0", "1.0"))
    return value.greatest(zero).least(one)


def _computed(formula: Formula, sources: list[Term], clamps: bool) -> Term:
    if not clamps:
        return formula.compute(*sources)
    if formula.saturated and not sources[-1].is_real:
        return formula.saturated(*sources)
    if not (value := formula.compute(*sources)).is_real:
        raise Unsupported
    return _clamped(value)


@translates(r"v_(cmpx?)_([a-z]+)_([fiu](?:16|32|64))")
def _compare(block: Block, statement: Statement, kind: str, name: str, suffix: str) -> None:
    if suffix[0] == "f":
        condition = _REAL_CONDITIONS.get(name)
    else:
        ordered = {each: "su"[suffix[0] == "u"] + each for each in ("lt", "le", "gt", "ge")}
        condition = {"eq": "eq", "ne": "ne", **ordered}.get(name)
    if not condition:
        raise Unsupported
    registers, encoding = block.registers, Encoding(block.registers, statement)
    a, b = encoding.sources(statement.operands[-2:], [suffix] * 2)
    holds = encoding.where_written(a.compared(condition, b))
    implied = "exec" if kind == "cmpx" and block.is_rdna else "vcc"
    mask = statement.operands[0] if len(statement.operands) > 2 else implied
    if not mask.startswith("exec"):
        registers.write_scalar(mask, registers.ballot(holds))
    if kind == "cmpx":
        registers.narrow_exec(holds)


@translates("v_cndmask_b32")
def _choose(block: Block, statement: Statement) -> None:
    if len(statement.operands) == 3:
        statement.operands.append("vcc")
    to, *words, mask = statement.take(4)
    encoding = Encoding(block.registers, statement)
    if_clear, if_set = encoding.sources(words, ["f32"] * 2)
    encoding.write(to, block.registers.own_bit(mask).either(if_set, if_clear))


@translates(r"v_(add|sub)(c_co|b_co|_co_ci|_co)_u32")
def _with_carry(block: Block, statement: Statement, name: str, kind: str) -> None:
    to, carry, *words = statement.take(4 if kind == "_co" else 5)
    registers = block.registers
    total, *rest = (registers.read(word, "u32").bits(64) for word in words[:2])
    for term in (*rest, *(registers.own_bit(word).bits(64) for word in words[2:])):
        total = total + term if name == "add" else total - term
    registers.write(to, total.bits(32))
    registers.write_scalar(carry, registers.ballot(total.field(32, 1)))


@translates(r"v_mad(?:_co)?_u64_u32")
def _wide_product(block: Block, statement: Statement) -> None:
    to, carry, a, b, c = statement.take(5)
    registers = block.registers
    product = registers.read(a, "u32").bits(64) * registers.read(b, "u32").bits(64)
    total = product + registers.read(c, "u64")
    registers.write(to, total)
    registers.write_scalar(carry, registers.ballot(total.compared("ult", product)))


@translates("v_swap_b32")
def _swap(block: Block, statement: Statement) -> None:
    words = statement.take(2)
    values = [block.registers.read(word, "b32") for word in words]
    for word, value in zip(words, reversed(values), strict=True):
        block.registers.write(word, value)


@translates(r"v_dot([48])_i32_iu[84]")
def _dot_of_mixed_signs(block: Block, statement: Statement, count: str) -> None:
    to, *words = statement.take(4)
    a, b, c = (block.registers.read(word, "b32") for word in words)
    a_is_signed, b_is_signed = map(bool, statement.numbers("neg_lo", 2))
    operands = a_is_signed, a, b_is_signed, b, c, statement.flag("clamp")
    block.registers.write(to, block.code.call("i32", f"amdgcn.sudot{count}", *operands))


@translates(r"v_fma_mix(_f32|lo_f16|hi_f16)")
def _mixed_precision(block: Block, statement: Statement, kind: str) -> None:
    to, *words = statement.take(4)
    registers, sources = block.registers, []
    uppers, halves = statement.numbers("op_sel", 3), statement.numbers("op_sel_hi", 3)
    for (word, wrappers), is_upper, is_half in zip(
        map(unwrapped, words), uppers, halves, strict=True
    ):
        value = (
            half_of(registers, word, "f16", is_upper) if is_half else registers.read(word, "f32")
        )
        sources.append(with_signs(value.cast("fpext", "float"), wrappers))
    value = _computed(FORMULAS["v_fma_f32"], sources, statement.flag("clamp"))
    if kind != "_f32":
        value = registers.before(to).with_field(
            16 * (kind[0] == "h"), value.cast("fptrunc", "half")
        )
    registers.write(to, value)


@translates(r"v_cvt_(scalef32_)?(pk|sr|sr_pk)_(fp8|bf8|fp4)_(f32|f16|bf16)")
def _narrow(block: Block, statement: Statement, scaled: str, kind: str, to: str, wide: str) -> None:
    """`op_sel`, after its bits for two sources, names the half or the byte that is written."""
    word, *words = statement.operands or [""]
    count = 1 + (kind != "pk" or wide == "f32") + bool(scaled)
    pair = "b64" if (kind, wide) == ("sr_pk", "f32") else "f32"
    selected = statement.numbers("op_sel", 4)
    sources = Encoding(block.registers, statement).sources(words, [pair, *["f32"] * (count - 1)])
    if any(selected[:2]):
        raise Unsupported
    is_half = kind == "pk" and to != "fp4"
    part = selected[count] if is_half else selected[2] + 2 * selected[3]
    old = block.registers.before(word)
    operands = [old, *sources] if scaled else [*sources, old]
    name = statement.mnemonic.removeprefix("v_").replace("_", ".")
    block.registers.write(word, block.code.call("i32", f"amdgcn.{name}", *operands, part))


@translates(r"v_cvt_scalef32_pk_(f32|f16|bf16)_(fp8|bf8|fp4)")
def _widen(block: Block, statement: Statement, wide: str, narrow: str) -> None:
    to, word, scale = statement.take(3)
    registers, (low, high, *rest) = block.registers, statement.numbers("op_sel", 4)
    if any(rest) or (high and narrow != "fp4"):
        raise Unsupported
    operands = registers.read(word, "b32"), registers.read(scale, "f32"), low + 2 * high
    name = f"amdgcn.cvt.scalef32.pk.{wide}.{narrow}"
    registers.write(to, block.code.call("i64" if wide == "f32" else "i32", name, *operands))


@translates("v_pk_mov_b32")
def _packed_move(block: Block, statement: Statement) -> None:
    to, *words = statement.take(3)
    chosen = zip(words, statement.numbers("op_sel", 2), strict=True)
    halves = [half_of(block.registers, word, "b32", is_upper) for word, is_upper in chosen]
    block.registers.write(to, block.code.joined(halves))


@translates(r"v_pk_(\w+)")
def _packed(block: Block, statement: Statement, name: str) -> None:
    formula = _formula_of(f"v_{name}")
    count, clamps = len(formula.sources), statement.flag("clamp")
    to, *words = statement.take(count + 1 - formula.accumulates)
    words += [to] * formula.accumulates
    halves = []
    for selection, negation, default in (("op_sel", "neg_lo", 0), ("op_sel_hi", "neg_hi", 1)):
        uppers, signs = (
            statement.numbers(selection, count, default),
            statement.numbers(negation, count),
        )
        sources = [
            with_signs(half_of(block.registers, word, suffix, is_upper), ["neg"] * sign)
            for word, suffix, is_upper, sign in zip(
                words, formula.sources, uppers, signs, strict=True
            )
        ]
        halves.append(_computed(formula, sources, clamps))
    block.registers.write(to, block.code.joined(halves))


@translates(r"[sv]_\w+")
def _by_formula(block: Block, statement: Statement) -> None:
    formula = _formula_of(statement.mnemonic)
    count, registers = len(formula.sources), block.registers
    to, *words = statement.take(count + 1 - formula.accumulates)
    encoding = Encoding(registers, statement)
    sources = encoding.sources(words + [to] * formula.accumulates, formula.sources)
    value = _computed(formula, sources, statement.flag("clamp"))
    if statement.mnemonic.startswith("s_"):
        registers.write_scalar(to, value)
    else:  # CDNA's older 16-bit instructions clear the upper half.
        encoding.write(to, value, block.is_rdna or (count == 3 and not formula.accumulates))

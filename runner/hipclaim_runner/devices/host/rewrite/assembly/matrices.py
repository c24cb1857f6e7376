"""Matrix instructions. The runtime knows them by their intrinsics, which have the older names."""

from hipclaim_runner.devices.host.rewrite.assembly.instructions import Block, Instructions
from hipclaim_runner.devices.host.rewrite.assembly.statements import Statement, Unsupported
from hipclaim_runner.devices.host.rewrite.assembly.terms import Term

translates = Instructions()


def _operands(block: Block, words: list[str]) -> list[Term]:
    """A, B and C, from the words for D and for them."""
    registers, (to, a, b, c) = block.registers, words
    registers.need_whole_exec()
    sum_type = _sum_type(block, to)
    is_zero = c in ("0", "0.0")
    start = Term(block.code, sum_type, "zeroinitializer") if is_zero else registers.whole(c)
    return [_as_vector(each) for each in (registers.whole(a), registers.whole(b), start)]


def _sum_type(block: Block, to: str) -> str:
    if (words := block.registers.width_of(to) // 32) < 2:
        raise Unsupported("whose result takes more registers")
    return f"<{words} x i32>"


def _as_vector(value: Term) -> Term:
    return value.viewed(f"<{max(value.width // 32, 1)} x i32>")


def _multiply(block: Block, to: str, names: list[str], *operands: Term | int) -> None:
    if not (name := next((each for each in names if each in block.operations), None)):
        raise Unsupported
    intrinsic = f"amdgcn.{name.replace('_', '.')}"
    block.registers.write(to, block.code.call(_sum_type(block, to), intrinsic, *operands))


@translates(r"v_mfma_(scale_)?(f32_\w+_f8f6f4)")
def _scaled(block: Block, statement: Statement, scaled: str | None, name: str) -> None:
    words = statement.take(6 if scaled else 4)
    scales: list[Term | int] = [0] * 4
    if scaled:
        scales = []
        selections = statement.numbers("op_sel", 2), statement.numbers("op_sel_hi", 2)
        for word, low, high in zip(words[4:], *selections, strict=True):
            scales += [low + 2 * high, block.registers.whole(word).bits(32)]
    formats = statement.number("cbsz"), statement.number("blgp")
    _multiply(
        block, words[0], [f"mfma_scale_{name}"], *_operands(block, words[:4]), *formats, *scales
    )


@translates(r"v_(mfma_\w\d\d_\d+x\d+x\d+)(?:_\d+b)?(_?)(\w+)")
def _mfma(block: Block, statement: Statement, shape: str, is_newer: str, inputs: str) -> None:
    words = statement.take(4)
    newer = [f"{shape}_{inputs}", f"{shape}{inputs}_1k"] if is_newer else []
    negated = sum(sign << at for at, sign in enumerate(statement.numbers("neg", 3)))
    controls = statement.number("cbsz"), statement.number("abid"), statement.number("blgp", negated)
    _multiply(block, words[0], [*newer, shape + inputs], *_operands(block, words), *controls)


@translates(r"v_(wmma_(\w+?)_16x\w+)")
def _wmma(block: Block, statement: Statement, name: str, result: str) -> None:
    words = statement.take(4)
    a, b, c = _operands(block, words)
    if result == "i32":
        a_is_signed, b_is_signed = map(bool, statement.numbers("neg_lo", 2))
        _multiply(
            block, words[0], [name], a_is_signed, a, b_is_signed, b, c, statement.flag("clamp")
        )
    else:
        _multiply(block, words[0], [name], a, b, c, bool(statement.numbers("op_sel", 3)[2]))

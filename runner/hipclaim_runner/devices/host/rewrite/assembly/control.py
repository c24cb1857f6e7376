"""Waits, barriers, fences, `exec`, and moving values between lanes."""

import re

from hipclaim_runner.devices.host.rewrite.assembly.instructions import Block, Instructions
from hipclaim_runner.devices.host.rewrite.assembly.statements import (
    Statement,
    Unsupported,
    number_in,
)

translates = Instructions()


@translates(r"s_wait(?:cnt)?(?:_\w+)?|[sv]_nop|s_(?:setprio|delay_alu|clause|icache_inv)")
def _wait(block: Block, statement: Statement) -> None:
    """Every access ends at once, so it is only noted that the block has waited."""
    if statement.mnemonic.startswith("s_wait"):
        block.registers.awaited.clear()
    statement.modifiers.clear()


@translates(r"buffer_(?:wbl2|invl?2?|wbinvl1(?:_vol)?|gl[01]_inv)|global_(?:inv|wb|wbinv)")
def _fence(block: Block, statement: Statement) -> None:
    statement.flag("sc0", "sc1", "scope")
    block.code.add("void", 'fence syncscope("agent") seq_cst')


@translates(r"s_(barrier|barrier_signal|barrier_wait|sleep|endpgm)")
def _by_intrinsic(block: Block, statement: Statement, name: str) -> None:
    block.registers.need_whole_exec()
    suffix = "i16" if name == "barrier_wait" else "i32"
    operands = [block.registers.read(word, suffix) for word in statement.operands]
    intrinsic = name if name == "endpgm" else f"s.{name.replace('_', '.')}"
    block.code.call("void", f"amdgcn.{intrinsic}", *operands)


@translates("s_trap")
def _trap(block: Block, statement: Statement) -> None:
    if number_in(*statement.take(1)) != 2:
        raise Unsupported
    block.code.call("void", "trap")


@translates(r"s_(memtime|memrealtime)")
def _clock(block: Block, statement: Statement, name: str) -> None:
    (to,) = statement.take(1)
    block.registers.write_scalar(to, block.code.call("i64", f"amdgcn.s.{name}"))


@translates(r"s_and_saveexec_b(?:32|64)")
def _save_exec(block: Block, statement: Statement) -> None:
    (to, mask), registers = statement.take(2), block.registers
    stays = registers.own_bit(mask)
    registers.write_scalar(to, registers.whole("exec"))
    registers.narrow_exec(stays)


@translates(r"v_(readfirstlane|readlane|writelane)_b32")
def _one_lane(block: Block, statement: Statement, name: str) -> None:
    (to, *words), registers = statement.take(2 + (name != "readfirstlane")), block.registers
    registers.need_whole_exec()
    operands = [registers.read(word, "b32") for word in words]
    if name == "writelane":
        operands.append(registers.before(to))
    registers.write(to, block.code.call("i32", f"amdgcn.{name}", *operands))


@translates(r"ds_(bpermute|permute)_b32")
def _permute(block: Block, statement: Statement, name: str) -> None:
    (to, lane, word), registers = statement.take(3), block.registers
    registers.need_whole_exec()
    address = registers.read(lane, "b32") + registers.sum_in(statement.modifiers.pop("offset", "0"))
    registers.write(to, address.through(f"amdgcn.ds.{name}", registers.read(word, "b32")))


@translates("ds_swizzle_b32")
def _swizzle(block: Block, statement: Statement) -> None:
    (to, word), registers = statement.take(2), block.registers
    registers.need_whole_exec()
    pattern = _swizzle_pattern(statement.modifiers.pop("offset", "0"))
    registers.write(to, registers.read(word, "b32").through("amdgcn.ds.swizzle", pattern))


def _swizzle_pattern(text: str) -> int:
    if not text.startswith("swizzle("):
        return number_in(text)
    mode, *words = re.findall(r"\w+", text)[1:] or [""]
    match mode, [*map(number_in, words)]:
        case "quad_perm", [_, _, _, _] as lanes:
            return 0x8000 | sum(lane << 2 * at for at, lane in enumerate(lanes))
        case "swap", [size]:
            return 31 | size << 10
        case "reverse", [size]:
            return 31 | size - 1 << 10
        case "broadcast", [size, lane]:
            return 32 - size | lane << 5
    raise Unsupported


@translates(r"v_(permlanex?16)_b32")
def _permute_rows(block: Block, statement: Statement, name: str) -> None:
    (to, *words), registers = statement.take(4), block.registers
    registers.need_whole_exec()
    operands = [registers.read(word, "b32") for word in words]
    flags = map(bool, statement.numbers("op_sel", 2))
    registers.write(to, registers.before(to).through(f"amdgcn.{name}", *operands, *flags))


@translates(r"v_(permlane16|permlane32)_swap_b32")
def _swap_rows(block: Block, statement: Statement, name: str) -> None:
    words, registers = statement.take(2), block.registers
    registers.need_whole_exec()
    operands = [registers.read(word, "b32") for word in words]
    flags = bool(statement.number("fi")), statement.flag("bound_ctrl")
    pair = block.code.call("{ i32, i32 }", f"amdgcn.{name}.swap", *operands, *flags)
    for at, word in enumerate(words):
        registers.write(word, block.code.add("i32", f"extractvalue {pair}, {at}"))

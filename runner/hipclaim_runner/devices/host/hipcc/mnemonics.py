"""Asks the GPU's real assembler which instructions of a module's inline assembly it lacks."""

import re
import subprocess

from hipclaim_runner.devices.host.toolchain.tools import Tools

_BLOCK = re.compile(r' asm (?:\w+ )*"([^"]*)"')
_MNEMONIC = re.compile(r"\b(?:[sv]|ds|buffer|global|flat)_\w+")
# With no operands, an instruction that exists gets another error or none.
_LACKED = re.compile(r":(\d+):\d+: error: (?:instruction not supported|invalid instruction)")


def lacked_mnemonics(ir: str, arch: str, tools: Tools) -> set[str]:
    text = re.sub(r"\\[0-9A-F]{2}", " ", " ".join(_BLOCK.findall(ir)))
    if not (names := sorted(set(_MNEMONIC.findall(text.lower())))):
        return set()
    assembler = [*tools.clang, "--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-x", "assembler"]
    command = [*assembler, "-c", "-", "-o", "-"]
    done = subprocess.run(command, input="\n".join(names).encode(), capture_output=True)
    return {names[int(line) - 1] for line in _LACKED.findall(done.stderr.decode())}

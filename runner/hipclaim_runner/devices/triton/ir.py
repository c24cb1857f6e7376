"""Makes Triton's LLVM IR fit for the emulator's compiler, whose LLVM may be the older."""

import re
import struct
from pathlib import Path

import ml_dtypes
import numpy as np

from hipclaim_runner.devices.host.rewrite.layout import with_element
from hipclaim_runner.devices.host.rewrite.syntax import c_string, unquoted

_TYPES = {"half": np.float16, "bfloat": ml_dtypes.bfloat16, "float": np.float32, "double": float}
_PREFIXES = {"half": "0xH", "bfloat": "0xR"}
# The words of a line that matter here. A constant has the type that was named last.
_WORD = re.compile(
    r'"[^"]*"|nofpclass\([^)]*\)|(?<![-\w.$%@!])(?:(?P<type>half|bfloat|float|double)\b'
    r"|f0x(?P<bits>[0-9A-Fa-f]+)|(?P<number>[-+]inf\b|[-+]?\d+\.\d*(?:e[-+]?\d+)?)"
    r"|(?P<sign>[-+])(?P<nan>[qs]?nan)\b(?:\(0x(?P<payload>[0-9A-Fa-f]+)\))?)"
)
_FILE = re.compile(r'^(!\d+) = !DIFile\(filename: ("[^"]*"), directory: ("[^"]*")', re.MULTILINE)
# Triton lays out shared memory itself, and overstates its alignment. The hardware needs none.
_SHARED_ACCESS = re.compile(
    r"^(  (?:%\S+ = load|store) (?!atomic).*, ptr addrspace\(3\) .*, align )\d+", re.MULTILINE
)
_DIVISION = re.compile(
    r"^  (%\S+) = ([su](?:div|rem)(?: exact)?) (i\d+|<\d+ x i\d+>) (.*?), (%[^,\s]+)", re.MULTILINE
)
# How the device library begins a message to the host, for `tl.device_print` or a failed assertion.
_HOST_CALL = re.compile(
    r'^  %\S+ = load atomic i64, .* syncscope\("one-as"\) acquire, align 8(.*)', re.MULTILINE
)
# Triton 3.5 does not inline those. Only the trap after an assertion's message has its line.
_ASSERTION = re.compile(
    r"^  .* @__ockl_fprintf_stderr_begin\(\)(?=(?s:.*?)@llvm\.trap\(\)(.*))", re.MULTILINE
)
_PRINTING = re.compile(r"^  .* @__ockl_printf_begin\(.*?\)(.*)", re.MULTILINE)
_UNIT = re.compile(r"!DICompileUnit\(.*?file: (!\d+)")


def for_emulator(ir: str, file: str | None) -> str:
    """`file` has the kernel now. Triton's cache may hold it under a path where it once lay."""
    unit = _UNIT.search(ir)

    def with_whole_path(found: re.Match[str]) -> str:
        path = str(Path(unquoted(found[3]), unquoted(found[2])))
        text = c_string(file if file and unit and unit[1] == found[1] else path).partition(" c")[2]
        return '{} = !DIFile(filename: {}", directory: ""'.format(found[1], text[: -len('\\00"')])

    ir = _SHARED_ACCESS.sub(r"\g<1>1", _FILE.sub(with_whole_path, ir))
    ir = _ASSERTION.sub(r"  call void @llvm.trap()\1\n\g<0>", ir)
    ir = _PRINTING.sub(r"  call void @llvm.triton.device_print()\1\n\g<0>", ir)
    ending = "llvm.trap" if "s_trap 2" in ir else "llvm.triton.device_print"
    ir = _HOST_CALL.sub(rf"  call void @{ending}()\1\n\g<0>", ir)
    ir = _DIVISION.sub(_never_by_zero, ir)
    return "\n".join(map(_with_plain_reals, ir.split("\n")))


def _never_by_zero(division: re.Match[str]) -> str:
    """Masked lanes divide too, by the zero that they loaded, and a GPU lets them."""
    result, opcode, type_, dividend, divisor = division.groups()
    name, flags = f"%hipclaim.divisor.{result[1:]}", with_element(type_, "i1")
    return (
        f"  {name}.is_zero = icmp eq {type_} {divisor}, zeroinitializer\n"
        f"  {name}.one = zext {flags} {name}.is_zero to {type_}\n"
        f"  {name} = or {type_} {divisor}, {name}.one\n"
        f"  {result} = {opcode} {type_} {dividend}, {name}"
    )


def _with_plain_reals(line: str) -> str:
    """LLVM 23 writes `f0x3F800000`, `-inf` and `+qnan`, and decimals that are not exact."""
    type_ = None

    def rewritten(word: re.Match[str]) -> str:
        nonlocal type_
        type_ = word["type"] or type_
        if not type_ or not (word["bits"] or word["number"] or word["nan"]):
            return word[0]
        return _constant(type_, _bits_of(type_, word))

    return line if line.startswith(("!", ";")) else _WORD.sub(rewritten, line)


def _bits_of(type_: str, word: re.Match[str]) -> int:
    if word["bits"]:
        return int(word["bits"], 16)
    value = np.array(float(word["number"] or f"{word['sign']}inf"), _TYPES[type_])
    bits = int.from_bytes(value.tobytes(), "little")
    if word["nan"] in ("nan", "qnan"):
        bits |= 1 << ml_dtypes.finfo(value.dtype).nmant - 1
    return bits | int(word["payload"] or "0", 16)


def _constant(type_: str, bits: int) -> str:
    if type_ in _PREFIXES:
        return f"{_PREFIXES[type_]}{bits:04X}"
    if type_ == "float":  # It is written as the double of the same value.
        if bits >> 23 & 0xFF == 0xFF:
            bits = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
        else:
            bits = int.from_bytes(struct.pack(">d", *struct.unpack(">f", bits.to_bytes(4))))
    return f"0x{bits:016X}"

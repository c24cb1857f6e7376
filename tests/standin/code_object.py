"""An ELF file with what the `amd` device reads of a real one: the AMDGPU note and the symbols."""

import struct

import msgspec

VARIABLE = b"stand_in_variable"

_NAMES = b"\0.data\0" + VARIABLE + b"\0"
_HEADER_BYTES = 64


def encode(metadata, with_variable):
    packed = msgspec.msgpack.encode(metadata)
    note = struct.pack("<III8s", 7, len(packed), 32, b"AMDGPU") + packed + bytes(-len(packed) % 4)
    symbol = struct.pack("<IBBHQQ", _NAMES.index(VARIABLE), 0x11, 0, 4, 0, 4) * with_variable
    # The name, type and content of each section.
    sections = [(0, 0, b""), (0, 7, note), (0, 3, _NAMES), (0, 2, symbol), (1, 1, bytes(4))]
    body, table = b"", b""
    for name, kind, content in sections:
        table += struct.pack(
            "<II16xQQI12xQ",
            name,
            kind,
            _HEADER_BYTES + len(body),
            len(content),
            2,
            len(symbol) or 1,
        )
        body += content
    header = struct.pack("<6s34xQ10xHHH", b"\x7fELF\2\1", _HEADER_BYTES + len(body), 64, 5, 2)
    return header + body + table


def decode(read):
    """The metadata, given a function that reads `size` bytes at an offset in the file."""
    (size,) = struct.unpack("<I", read(_HEADER_BYTES + 4, 4))
    return msgspec.msgpack.decode(read(_HEADER_BYTES + 20, size))

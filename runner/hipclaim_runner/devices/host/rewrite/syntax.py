"""The words of LLVM's text, and the operands and calls that they make up.

A word is a name, a literal, a keyword, a comma, or all that lies in a pair of brackets. So every
type is one word.
"""

import re
from dataclasses import dataclass

NAME = r'(?:"[^"]*"|[-\w.$]+)'

_DEEPEST = 64  # Brackets in brackets.
_BRACKETS = r'[([{<](?:[^][(){}<>"]++|"[^"]*"|' * _DEEPEST + "(?!)" + r")*+[])}>]" * _DEEPEST
_WORD = re.compile(
    rf'ptr addrspace\(\d+\)|[@%!$c]?"[^"]*"|,|[^][(){{}}<>,\s"]+|{_BRACKETS}',
)
_CONSTANT_EXPRESSIONS = frozenset(
    {"getelementptr", "addrspacecast", "bitcast", "inttoptr", "ptrtoint", "ptrtoaddr", "trunc"}
    | {"add", "sub", "xor", "splat", "extractelement", "insertelement", "shufflevector"}
)
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


def parts_of(words: list[str]) -> list[list[str]]:
    """Split at each comma."""
    parts: list[list[str]] = [[]] if words else []
    for word in words:
        if word == ",":
            parts.append([])
        else:
            parts[-1].append(word)
    return parts


def inside(brackets: str) -> list[list[str]]:
    return parts_of(words_of(brackets[1:-1]))


def after(words: list[str], keyword: str) -> str | None:
    return words[words.index(keyword) + 1] if keyword in words else None


def unquoted(word: str) -> str:
    """The text of a string, or of a name without its sigil."""
    escaped = word.removeprefix('"').removesuffix('"').encode()
    plain = _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes.fromhex(m[1].decode()), escaped)
    return plain.decode(errors="surrogateescape")


def c_string(text: str) -> str:
    """A constant, with its type, that holds the text and a zero."""
    data = text.encode(errors="surrogateescape") + b"\0"
    shown = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data)
    return f'[{len(data)} x i8] c"{"".join(shown)}"'


def address_space(pointer_type: str) -> int:
    return int(pointer_type[len("ptr addrspace(") : -1] or 0)


@dataclass(frozen=True, slots=True)
class Operand:
    type: str
    value: str
    attributes: tuple[str, ...] = ()

    @staticmethod
    def of(words: list[str]) -> "Operand":
        if len(words) == 2:
            return Operand(words[0], words[1])
        starts = (at for at, word in enumerate(words) if word in _CONSTANT_EXPRESSIONS)
        start = next(starts, len(words) - 1)
        return Operand(words[0], " ".join(words[start:]), tuple(words[1:start]))

    def attribute(self, keyword: str) -> str | None:
        """What follows it, without brackets."""
        value = after(list(self.attributes), keyword)
        return value[1:-1] if value and value[0] == "(" else value

    def __str__(self) -> str:
        return f"{self.type} {self.value}"


@dataclass(frozen=True, slots=True)
class Call:
    """A call; or the first line of a function, with its parameters as the arguments."""

    prefix: list[str]  # Linkage, calling convention, flags and attributes.
    returns: str
    callee: str  # A name with its sigil, or `asm`.
    arguments: list[Operand]
    suffix: list[str]
    assembly: tuple[str, str] | None = None  # The text and the constraints.
    is_variadic: bool = False

    @staticmethod
    def of(words: list[str]) -> "Call":
        at = next(
            at
            for at, word in enumerate(words)
            if word[0] == "(" and _is_callee(words[at - 1]) and not _names_callee(words, at + 1)
        )
        callee, assembly = at - 1, None
        if words[callee][0] == '"':
            callee, assembly = (
                words.index("asm"),
                (unquoted(words[at - 3]), unquoted(words[at - 1])),
            )
        returns = callee - 2 if words[callee - 1][0] == "(" else callee - 1
        listed = inside(words[at])
        return Call(
            words[:returns],
            words[returns],
            words[callee],
            [Operand.of(part) for part in listed if part != ["..."]],
            words[at + 1 :],
            assembly,
            returns != callee - 1 or ["..."] in listed,
        )


def _is_callee(word: str) -> bool:
    return word[0] in '@%"' or word in ("null", "undef", "poison")


def _names_callee(words: list[str], at: int) -> bool:
    """Then the brackets before it are a variadic function's type."""
    return at < len(words) and words[at][0] in "@%"

"""The syntax of a block of assembly."""

import re
from dataclasses import dataclass, field

INTEGER = re.compile(r"-?(?:0x[0-9a-f]{1,16}|0b[01]{1,64}|0|[1-9]\d{0,19})")
REAL = re.compile(r"-?\d+\.\d*(?:e[-+]?\d+)?")
REFERENCE = re.compile(r"\$\{?(\d{1,3})(?::\w+)?\}?")  # To one of the block's operands.
NAMED = re.compile(r"([vsa])(?:(\d{1,3})|\[(\d{1,3})(?::(\d{1,3}))?\])")

_COMMENT = re.compile(r"/\*(?s:.*?)\*/|(?:;|//).*")
_WORD = re.compile(r"(?:[^\s,[(]|\[[^]]*\]|\([^)]*\))+|[^\s,]")
_ENCODING = re.compile(r"(?:_(?:e32|e64|sdwa|dpp))+$")
_MODIFIER = re.compile(r"(?!(?:abs|neg|sext)\()([a-z]\w*)(?:[:(](.*?)\)?)?")
_SPECIAL = re.compile(r"(?:vcc|exec)(?:_lo|_hi)?|m0|off|null")


class Unsupported(Exception):
    """The statement in hand cannot be translated. A message says what about it is the cause."""


@dataclass
class Statement:
    text: str
    mnemonic: str  # Without the suffix that chooses an encoding.
    operands: list[str] = field(default_factory=list)
    # Each is removed as it is understood, and one that is left makes the statement unsupported.
    modifiers: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def of(text: str) -> "Statement":
        mnemonic, *words = _WORD.findall(re.sub(r"\s*:\s*", ":", text.lower())) or [text]
        statement = Statement(text, _ENCODING.sub("", mnemonic))
        for word in words:
            is_register = NAMED.fullmatch(word) or _SPECIAL.fullmatch(word)
            if not is_register and (modifier := _MODIFIER.fullmatch(word)):
                statement.modifiers[modifier[1]] = modifier[2] or ""
            else:
                statement.operands.append(word)
        return statement

    def take(self, count: int) -> list[str]:
        if len(self.operands) != count:
            raise Unsupported
        return self.operands

    def flag(self, *names: str) -> bool:
        """Whether it has any of them."""
        return [self.modifiers.pop(name, None) for name in names] != [None] * len(names)

    def number(self, name: str, default: int = 0) -> int:
        return number_in(self.modifiers.pop(name, str(default)))

    def numbers(self, name: str, count: int, default: int = 0) -> list[int]:
        """Those in a list such as `op_sel:[0,1]`, which may stop short."""
        listed = re.findall(r"[^][,\s]+", self.modifiers.pop(name, ""))
        return [*map(number_in, listed), *[default] * count][:count]


def statements_in(text: str) -> list[Statement]:
    lines = (
        " ".join(line.split()) for line in _COMMENT.sub("", text.replace("$|", "|")).split("\n")
    )
    return [Statement.of(line) for line in lines if line]


def number_in(word: str) -> int:
    if not INTEGER.fullmatch(word):
        raise Unsupported
    return int(word, 0)

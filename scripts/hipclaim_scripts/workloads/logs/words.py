"""What the words of a command look like, whichever tool takes them."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

FLAG = re.compile(r"--?[A-Za-z_][-\w]*(?:=.*)?|-[!@#$%^&~]")
# Any start of a number, or of sizes and strides such as `2x3x4x4,NHWC`.
NUMERIC = re.compile(r"-?[\d.][-+\d.,xXe]*(?:(?<=,)[A-Z]+)?")
OMISSION = re.compile(r"[\[({]?\N{HORIZONTAL ELLIPSIS}|\$[\w{(@*]|%[\w*]|[{*]\w|etc$")

# Dots alone stand for what was left out, and must outlast the stripping of a sentence's end.
_DOTS = re.compile(r"(?<!\S)[\[(]?\.{3,}[\])]?(?!\S)")
_BOLD = re.compile(r"(?<!\S)\*\*(?=-|[^*]{1,80}\*\*)")  # Its opening. `**flags` is an omission.
_CLOSING = re.compile(r"(?:(?<=\w)[!?:]|[\"']}|[\"'.,)\]*])+$")
# `k=4`, `k: 4`, `-k4` and `c8`, in brackets or not.
_JOINED = re.compile(r"\W*([A-Za-z_]+|[A-Za-z]\w+)[=:](\S*)|\W*([A-Za-z_]+)(\d[-+\d.,xe]*[NCDHW]*)")
_UNUSUAL = re.compile(r"""["'*\\]|\.\.\.""")
_LINKS = ("and", "with", "then", "plus")


class FlagValue(NamedTuple):
    """A flag and its value, perhaps written as no tool would take them."""

    flag: str
    value: str
    is_proper: bool


def split(text: str) -> list[str]:
    """Without opening quotes. What closes a word stays, since a wrap may have cut it there."""
    if not _UNUSUAL.search(text):  # For speed.
        return text.split()
    words = _DOTS.sub("\N{HORIZONTAL ELLIPSIS}", _BOLD.sub("", text)).replace("-\\", "-").split()
    return [bare for word in words if (bare := word.lstrip("\"'"))]


def cleaned(words: Sequence[str]) -> list[str]:
    """Without the quotes and the punctuation of the list or sentence that they stand in."""
    return [
        bare for word in words if (bare := word if word[-1:].isalnum() else _CLOSING.sub("", word))
    ]


def apart(words: Sequence[str]) -> list[str]:
    """With `--flag=value` as two words."""
    pairs = (word.split("=", 1) if FLAG.fullmatch(word) else [word] for word in words)
    return [bare for pair in pairs for part in pair if (bare := part.lstrip("\"'"))]


def spelt(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name}"


def is_link(word: str) -> bool:
    """Whether flags after this word would still be those of the command before it."""
    return word.lower() in _LINKS or not any(map(str.isalpha, word))


def joined(word: str) -> tuple[str, str] | None:
    """The name and the value in a word that has both."""
    found = _JOINED.fullmatch(word)
    return found and (found[1] or found[3], found[2] or found[4] or "")


def settings(
    words: Sequence[str], vocabulary: Collection[str], switches: Collection[str] = ()
) -> Iterator[FlagValue | str]:
    """Each setting of a known flag, however it is written, and the words between them."""
    rest = [word for word in reversed(words) if word != "="]
    while rest:
        word = rest.pop()
        name, value = joined(word) or (word.lstrip("-([+/"), "")
        is_proper = word == spelt(name)
        if spelt(name) not in vocabulary:
            yield word
        elif spelt(name) in switches:
            yield FlagValue(spelt(name), "", is_proper)
        elif value:
            yield FlagValue(spelt(name), value, is_proper=False)
        elif rest and (NUMERIC.fullmatch(rest[-1]) or is_name(rest[-1], vocabulary)):
            yield FlagValue(spelt(name), rest.pop(), is_proper)
        elif is_proper and rest[1:] and FLAG.fullmatch(rest[-2]) and not FLAG.fullmatch(rest[-1]):
            yield FlagValue(word, rest.pop(), is_proper)
        elif is_proper and not rest:
            yield FlagValue(word, "", is_proper)
        else:
            yield word


def is_name(word: str, vocabulary: Collection[str]) -> bool:
    """Whether it is a base or a value that the tool knows."""
    return word in vocabulary and not word.startswith("-")

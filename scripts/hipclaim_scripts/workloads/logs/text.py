"""A text's lines, without what terminals, editors and loggers have done to them."""

import html
import re
from collections.abc import Iterator, Sequence

from hipclaim_scripts.workloads.logs.miopen import LOGGERS
from hipclaim_scripts.workloads.logs.tools import TOOLS

# Colours, the zeros that a crash leaves in a log, and the unseen characters of web pages.
_NOISE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00\xad\u200b-\u200f\u2060\ufeff]")
_ENTITY = re.compile(r"&#?\w{2,8};")
# What an editor or a web page makes of dashes and quotes.
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u201c\u201d", '"')
)
# A line's end within a JSON string, as in a notebook or a container's log, or within a web page.
_WRITTEN_END = re.compile(r"(?:\\r)?\\n|\\r(?=\")|<br ?/?>")
# A mail's quotation, or the prompt with which sh, PowerShell or cmd asks for more.
_PROMPT = re.compile(r"[\s>]*(?:More\?\s*)?")
_DIGITS = re.compile(r"\d+")

_KNOWN = {*LOGGERS, *(word for tool in TOOLS for word in (tool.program, *tool.vocabulary))}
_STARTS = {word[:end] for word in _KNOWN for end in range(1, len(word))}
_LONGEST = max(map(len, _KNOWN))
_FIRST_WORD = re.compile(r"[-\w]+|[!@#$%^](?!\S)")
_PREFIX_CHARACTERS = 200


def lines(text: str) -> Iterator[tuple[int, str]]:
    """Two become one where a wrap has cut a word that a tool knows, even across blank ones."""
    first, held, end, is_before_blank = 0, [""], "", False
    for number, line in _clean_lines(text):
        if not line.strip("> \t"):
            is_before_blank = True
            continue
        if (rest := _rest_of_word(end, held[0], line)) is None:
            yield first, "".join(held)
            if is_before_blank:
                yield number - 1, ""
            first, held, end = number, [line], line[-_LONGEST:]
        else:
            held.append(rest)
            end = (end + rest)[-_LONGEST:]
        is_before_blank = False
    yield first, "".join(held)


def most_lines(text: str) -> int:
    """How many `lines` may find."""
    return sum(map(text.count, ("\n", "\\n", '\\r"', "<br")))


def without_prefix(line: str, prefix: Sequence[str]) -> str:
    """Without the words that it shares with an earlier line: a time, a rank, a comment's mark."""
    words, shared = line.split(maxsplit=len(prefix)), 0
    for word, first in zip(words, prefix, strict=False):
        if word != first and _DIGITS.sub("0", word) != _DIGITS.sub("0", first):
            break
        shared += 1
    return _PROMPT.sub("", " ".join(words[shared:]), count=1)


def _clean_lines(text: str) -> Iterator[tuple[int, str]]:
    for number, written in enumerate(text.split("\n"), start=1):
        if "&" in written:
            written = _ENTITY.sub(lambda found: html.unescape(found[0]), written)
        line = _NOISE.sub("", written)
        plain = line if line.isascii() else line.translate(_TYPOGRAPHY)
        for part in _WRITTEN_END.split(plain) if "\\" in plain or "<" in plain else [plain]:
            yield number, part.rstrip()


def _rest_of_word(end: str, earlier: str, line: str) -> str | None:
    """The line from where it goes on with the word that ends the line before, if it does."""
    backwards = _FIRST_WORD.match(end[::-1])
    if not backwards or (start := backwards[0][::-1]) not in _STARTS:
        return None
    for prefix in ([], earlier[:_PREFIX_CHARACTERS].split()[:-1]):
        own = without_prefix(line, prefix)
        first = _FIRST_WORD.match(own)
        if (first and start + first[0] in _KNOWN) or (own and start + own in _STARTS):
            return own
    return None

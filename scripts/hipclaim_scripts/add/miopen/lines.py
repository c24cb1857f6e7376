"""Finding MIOpenDriver's commands in a log, a script or a bug report."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_PROGRAM = "MIOpenDriver"
# Colours, the zeros that a crash leaves in a log, and the unseen characters of web pages.
_NOISE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00\u200b\u2060\ufeff]")
# What an editor or a web page makes of dashes and quotes.
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u201c\u201d", '"')
)
_KNOWN_BASE = r"(?:conv|pool|bnorm|lrn)(?:b?fp\d+|int8)*"
# Lists of problems often leave the program's name out.
_BASE_ALONE = rf"(?<!\S)(?<!-m )(?<!--mode )(?P<alone>{_KNOWN_BASE})"
_MENTION = re.compile(f"{_PROGRAM}|{_BASE_ALONE}(?!\\S)")
_START = re.compile(
    rf"{_PROGRAM}(?:\.exe)?[\"']?,?\s+[\"']?"
    r"(?:(?P<before_flags>[\w?${}%]+)[\"']?,?(?=\s+[\"']?-)"
    rf"|(?P<last>{_KNOWN_BASE})\s*$"
    r"|(?=-\w+\s+\d))"  # The base was forgotten.
    rf"|{_BASE_ALONE}(?=\s+(?:-n|-M|--batchsize|--input)\s+\d)"
)
# A mail's quotation, or the prompt with which sh, PowerShell or cmd asks for more.
_PROMPT = re.compile(r"[\s>]*(?:More\?\s*)?")
_COMMENT = re.compile(r"(?:^|\s)#.*")
# The ways in which sh, cmd and PowerShell go on to another line. `-^` is a flag.
_CONTINUED = re.compile(r"(?:\\|(?<!-)\^|(?P<backtick>`))$")
_FLAG = r"(?:--?[A-Za-z_]\w*|-[!@#$%^])"
# A line that starts with a flag, or a number and a flag, was wrapped by a terminal or by mail.
# In quotes, it is the next of a script's strings.
_WRAPPED = re.compile(rf"(?:\d+\s+|[\"'])?{_FLAG}(?![^\s=\"'])")
# So was one that starts with a word and a flag, if the line before it lacks its last value.
_LACKS_VALUE = re.compile(rf"(?<!\S){_FLAG}$")
_WORD_AND_FLAG = re.compile(rf"\w+\s+{_FLAG}(?!\S)")
# Dots alone stand for what was left out, and must outlast the stripping of a sentence's end.
_DOTS = re.compile(r"(?<!\S)[\[(]?\.{3,}[\])]?(?!\S)")
# Shell syntax, a comment, the end of inline code, or that of a JSON log's message.
_END = re.compile(r"(?<!-)(?<!-\\)[|;&<>`]|\s#|\s\d>|\\[rn](?=[\"\\])")


class Command(NamedTuple):
    line: int
    base: str  # Such as `convfp16`.
    words: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join(filter(None, [_PROGRAM, self.base, *self.words]))


def find_commands(text: str) -> Iterator[Command]:
    for passage in _passages(text):
        line = " ".join(passage.parts)
        starts = list(_START.finditer(line))
        for start, following in zip(starts, [*starts[1:], None], strict=False):
            rest = line[start.end() : following.start() if following else None]
            rest = _DOTS.sub("\N{HORIZONTAL ELLIPSIS}", rest)
            words = _END.split(rest, maxsplit=1)[0].replace("-\\", "-").split()
            cleaned = (word.lstrip("\"'").rstrip("\"'.,)]*") for word in words)
            base = start["before_flags"] or start["last"] or start["alone"] or ""
            yield Command(passage.number, base, tuple(filter(None, cleaned)))


@dataclass
class _Passage:
    """A line from where it mentions a command, and the lines that go on from it."""

    number: int
    prefix: list[str]  # The words before that: a time, a rank, a comment's mark.
    is_inline_code: bool  # So a backtick ends it.
    parts: list[str] = field(default_factory=list)
    is_continued: bool = False

    def takes(self, line: str) -> bool:
        """Add the next line of the text, if it belongs."""
        own = self._without_prefix(line)
        if self.is_continued and own.startswith("#") and _PROGRAM not in own:
            return True
        has_last_value = _WORD_AND_FLAG.match(own) and _LACKS_VALUE.search(self.parts[-1])
        if not (self.is_continued or _WRAPPED.match(own) or has_last_value):
            return False
        self.add(own)
        return True

    def add(self, part: str) -> None:
        if (comment := _COMMENT.search(part)) and _PROGRAM not in comment[0]:
            part = part[: comment.start()]
        mark = _CONTINUED.search(part := part.rstrip())
        self.is_continued = mark is not None and not (mark["backtick"] and self.is_inline_code)
        self.parts.append(part[:-1] if self.is_continued else part)

    def _without_prefix(self, line: str) -> str:
        words, shared = line.split(), 0
        for word, first in zip(words, self.prefix, strict=False):
            if re.sub(r"\d+", "0", word) != re.sub(r"\d+", "0", first):
                break
            shared += 1
        return _PROMPT.sub("", " ".join(words[shared:]), count=1)


def _passages(text: str) -> Iterator[_Passage]:
    passage = None
    for number, line in enumerate(_NOISE.sub("", text).split("\n"), start=1):
        if not line.isascii():
            line = line.translate(_TYPOGRAPHY)
        if passage:
            if passage.takes(line):
                continue
            yield passage
            passage = None
        if mention := _MENTION.search(line):
            is_inline_code = re.search(r"`[^\s`]", line) is not None
            passage = _Passage(number, line[: mention.start()].split(), is_inline_code)
            passage.add(line[mention.start() :])
    if passage:
        yield passage

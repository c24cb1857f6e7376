"""How far a command reaches into the lines that follow it.

A line is the command's, or is not, or might be. The last kind is kept as a doubt, and the command
is refused if its cases depend on it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hipclaim.util.limits import MAX_COMMAND_WORDS
from hipclaim_scripts.workloads.logs.text import without_prefix
from hipclaim_scripts.workloads.logs.tool import Tool
from hipclaim_scripts.workloads.logs.words import (
    FLAG,
    NUMERIC,
    FlagValue,
    cleaned,
    is_link,
    is_name,
    joined,
    settings,
)

_COMMENT = re.compile(r"(?:^|\s)#.*")
# The ways in which sh, cmd and PowerShell go on to another line. `-^` is a flag.
_CONTINUED = re.compile(r"(?:\\\\?|(?<!-)\^|(?P<backtick>`))$")
# The shell's next command; or a redirection, an arrow or the end of inline code.
_END = re.compile(r"(?<!-)(?<!-\\)(?:(?P<next>[|;]|&(?!>))|[&<>`]+|\s\d>|-+>)&?")
_REDIRECTION = re.compile(r"(?<!\S)[\d&]?[<>]+&? ?[^\s|;&-][^\s|;&]*")
_MAY_HAVE_FLAG = re.compile(r"-(?<![\w=,]-)(?:-\w+|\S)(?![^\s\"'])")
_ITEM = re.compile(r"\d+[.)]")
# They often follow a command, with flags like its own. Another plain word there may be a stray one.
_PROGRAMS = {
    *("make", "ninja", "cmake", "ctest", "pytest", "python", "mpirun", "srun", "docker", "git"),
    *("head", "tail", "grep", "cut", "sort", "ls", "tar", "xargs", "ping", "ssh", "watch", "sudo"),
    *("ulimit", "kill", "echo", "export", "taskset", "numactl", "nice", "timeout", "dmesg"),
}
_LONGEST_VALUE = 100
_WORDS_TO_NAME = 5  # Enough to tell a command that is not converted from a mention of its tool.
# A number before one of these ends a phrase. Before other words it starts one: `3 tests fail`.
_AFTER_A_COMMAND = re.compile(r"\(|(?:and|but|on|in|with|which|is|fails|gives|crashes|hangs)$")


class Doubt(NamedTuple):
    text: str  # What might belong to the command.
    words: tuple[str, ...]  # The command, if it does.


@dataclass
class Passage:
    tool: Tool
    number: int  # Of its first line.
    prefix: Sequence[str]  # The words before the command on that line.
    is_inline_code: bool  # So a backtick ends it.
    is_in_sentence: bool  # So prose may follow it on any of its lines.
    is_named: bool  # Its program's name stands before it.
    is_logged: bool
    words: list[str] = field(default_factory=list)  # The last keeps its punctuation.
    doubts: dict[Doubt, int] = field(default_factory=dict)  # With the line of each.
    _is_open: bool = True  # Nothing but its own lines and blank ones have come so far.
    _is_continued: bool = False  # The last line that it was shown ends in a shell's mark.
    _is_after_blank: bool = False
    _was_whole_line: bool = False  # Its last word had a line to itself.
    _cut: str = ""  # Its last value, with what later lines may have added to that.

    @property
    def lacks_value(self) -> bool:
        return self._is_open and any(map(self.tool.needs_value, cleaned(self.words[-1:])))

    @property
    def is_bare(self) -> bool:
        """Whether it has only the program's name so far."""
        return self._is_open and not self.words

    @property
    def is_too_long(self) -> bool:
        """It then takes no more, since each doubt holds a copy of its words."""
        return len(self.words) > MAX_COMMAND_WORDS

    @property
    def _first_flag(self) -> int:
        """Where it stands among the words."""
        return 1 if self.tool.bases else 0

    def add(self, number: int, text: str, *, mid_word: bool = False) -> None:
        """Take a line, as far as the command goes in it."""
        code = _COMMENT.sub("", text).rstrip()
        is_commented = code != text.rstrip() and not code.endswith((",", '"', "'"))
        mark = _CONTINUED.search(code)
        self._is_continued = mark is not None and not (mark["backtick"] and self.is_inline_code)
        code = code[: mark.start()] if mark and self._is_continued else code
        end = _END.search(code)
        words = self.tool.split(code[: end.start()] if end else code)
        if mid_word:
            self.words[-1] += words.pop(0)
        if words:
            self.words[-1:] = cleaned(self.words[-1:])
        self.words += cleaned(words[:-1]) + [word for word in words[-1:] if cleaned([word])]
        self._is_after_blank, self._was_whole_line = False, len(words) == 1
        self._is_open = not end and (self._is_continued or not (is_commented or self._has_prose()))
        is_at_line_end = self._is_open and not self._is_continued
        self._cut = self.words[-1] if self.words and is_at_line_end else ""
        rest = _REDIRECTION.sub("", code[end.end() :]) if end else ""
        is_parted = not self.words and FLAG.match(rest.lstrip())  # No next command starts so.
        if end and not self.is_too_long and (is_parted or not end["next"]):
            self._doubt_flags(number, cleaned(self.tool.split(_before_end(rest, "next"))))

    def read(self, number: int, line: str) -> bool:
        """Look at a later line, and say whether it was taken."""
        if self.is_too_long or not (self._is_open or self._cut or _MAY_HAVE_FLAG.search(line)):
            self._is_continued = line.endswith("\\")
            return False  # Most of a long log.
        own = without_prefix(line, self.prefix)
        if not own.strip("\"' ") or (self._is_continued and own.startswith("#")):
            self._is_after_blank = True
            return False
        if self._is_open and self._is_continued:
            self.add(number, own)
            return True
        code = _COMMENT.sub("", own).rstrip()
        words = self.tool.split(_before_end(_CONTINUED.sub("", code)))
        # A number that looks like the prefix may yet be the rest of the last value.
        if self._cut and FLAG.match(own) and line.split(maxsplit=1)[0].isdigit():
            self._doubt_value(number, self._cut + line.split(maxsplit=1)[0])
        if self._is_open and words and cleaned(words):
            mid_word = self._finishes_word(cleaned(words))
            if mid_word or self._goes_on(cleaned(words)):
                self.add(number, own, mid_word=mid_word)
                return True
        self._doubt_cut(number, words)
        if not self._is_continued:  # Else the line is another program's.
            self._doubt_line(number, cleaned(words), is_sentence=code.endswith("."))
        self._is_open, self._is_continued = False, code.endswith("\\")
        return False

    def _has_prose(self) -> bool:
        """Whether a word after its flags is neither a flag nor a value."""
        last = cleaned(self.words[-2:])
        if not self.tool.convert or not last or not last[-1].strip("-"):
            return False
        if FLAG.fullmatch(last[-1]) or self.tool.needs_value(last[0]):
            return False
        return any(map(FLAG.fullmatch, self.words))

    def _finishes_word(self, words: Sequence[str]) -> bool:
        """Whether the line starts with the rest of a word. Only a flag after that shows it."""
        if self._cut in ("-", "--"):
            return True
        if not self._cut or self.lacks_value or FLAG.fullmatch(words[0]):
            return False
        if len(words) < 2 or not FLAG.fullmatch(words[1]):
            return False
        if len(self.words) == self._first_flag:
            return self._cut not in self.tool.bases and not self.is_in_sentence
        if NUMERIC.fullmatch(self._cut):
            return bool(NUMERIC.fullmatch(self._cut + words[0])) and not self._was_whole_line
        is_free_text = self._cut[-1] not in ",\"'" and self._cut not in self.tool.vocabulary
        return is_free_text and not joined(words[0])

    def _goes_on(self, words: Sequence[str]) -> bool:
        first, flags = words[0], [word for word in words if FLAG.fullmatch(word)]
        is_before_flag = bool(words[1:] and FLAG.fullmatch(words[1]))
        if not self.tool.convert and len(self.words) < _WORDS_TO_NAME:
            return True
        if not FLAG.fullmatch(first):
            is_known = NUMERIC.fullmatch(first) or is_name(first, self.tool.vocabulary)
            if not self.words:
                return first in self.tool.bases or (is_before_flag and not self.is_in_sentence)
            return self.lacks_value and bool(is_known or is_before_flag)
        if self.tool.convert and any(flag in self.words for flag in flags):
            return False  # It is a remark on that flag, or another problem.
        has_prose = len(words) > 2 * len(flags)
        if len(self.words) == self._first_flag and len(flags) > 1:
            return True  # A base alone is seldom a whole command.
        if self._is_after_blank:
            return not has_prose and first in self.tool.vocabulary
        return not has_prose or self.is_in_sentence

    def _doubt_cut(self, number: int, words: Sequence[str]) -> None:
        """A number that starts the line may be the rest of the last value."""
        cut, self._cut = self._cut, ""
        whole = cut + words[0] if cut and words else ""
        if not NUMERIC.fullmatch("".join(cleaned([whole]))) or len(whole) > _LONGEST_VALUE:
            return
        if not (following := cleaned(words[1:])):
            self._cut = whole
        elif not (self.is_in_sentence or _AFTER_A_COMMAND.match(following[0])):
            return
        elif _ITEM.fullmatch(words[0]) and (
            words[0][:-1] == "1" or any(map(_ITEM.fullmatch, self.prefix[:2]))
        ):
            return  # A list starts or goes on.
        self._doubt_value(number, whole)

    def _doubt_value(self, number: int, value: str) -> None:
        words = tuple(cleaned([*self.words[:-1], value]))
        self.doubts.setdefault(Doubt(" ".join(words[-2:]), words), number)

    def _doubt_line(self, number: int, words: Sequence[str], is_sentence: bool) -> None:
        """A line that is mostly flags may be the command's, even after lines that are not."""
        found = list(settings(words, self.tool.vocabulary, self.tool.switches))
        given = [one for one in found if isinstance(one, FlagValue)]
        has_flag = any(one.is_proper for one in given)
        if not (has_flag or (given and self._is_open)):
            return
        leading = words[: found.index(given[0])]
        strays = len(found) - len(given) - len(leading)
        if leading:
            is_stray = all(word.isalpha() and word.islower() for word in leading)
            is_near = self._is_open and has_flag and (is_stray or len(given) > 1)
            is_own = all(map(is_link, leading)) or (is_near and _PROGRAMS.isdisjoint(leading))
            is_possible = is_own and not is_sentence and len(leading) <= 4 and strays < len(given)
        elif not has_flag:
            is_possible = not strays
        else:
            is_near = self._is_open and (self.is_in_sentence or not self._is_after_blank)
            is_at_end = strays <= 1 or bool(_AFTER_A_COMMAND.match(str(found[1])))
            is_possible = is_near or is_at_end or len(given) > 1
        if is_possible:
            self._doubt(number, given, replaces=given[0].is_proper and not leading and not strays)

    def _doubt_flags(self, number: int, words: Sequence[str]) -> None:
        """Those after a redirection, or after inline code."""
        found = list(settings(words, self.tool.vocabulary, self.tool.switches))
        given = [one for one in found if isinstance(one, FlagValue) and one.is_proper]
        if len(found) <= 2 * len(given):
            self._doubt(number, given, replaces=False)

    def _doubt(self, number: int, given: Sequence[FlagValue], replaces: bool) -> None:
        """Of a repeated flag the last counts, so one that is put first can only fill a gap."""
        own = cleaned(self.words)
        for setting in given:
            pair = [word for word in (setting.flag, setting.value) if word]
            if replaces or not setting.value:
                end = self._first_flag
                while end < len(own) and own[end][0] == "-":
                    end += 1 if own[end] in self.tool.switches else 2
                words = (*own[:end], *pair)
            else:
                words = (*own[: self._first_flag], *pair, *own[self._first_flag :])
            self.doubts.setdefault(Doubt(" ".join(pair), words), number)


def _before_end(text: str, kind: str | int = 0) -> str:
    ends = (end.start() for end in _END.finditer(text) if end[kind])
    return text[: next(ends, None)]

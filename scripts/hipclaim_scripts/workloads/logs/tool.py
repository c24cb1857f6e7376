"""What describes a program whose command lines stand for a problem, and a library's log."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hipclaim.authoring.problem import Draft
from hipclaim_scripts.workloads.logs.flags import Flag, long_names
from hipclaim_scripts.workloads.logs.words import FLAG, apart, spelt, split
from hipclaim_scripts.workloads.wanted import Assuming, Refused

Made = Draft | Assuming | Refused
# From a command's words, and whether the library logged it. Raises `HipclaimError`.
Convert = Callable[[Sequence[str], bool], Iterable[Made]]


@dataclass(frozen=True)
class Tool:
    program: str
    convert: Convert | None = None
    bases: frozenset[str] = frozenset()  # What may stand before the flags, such as `convfp16`.
    vocabulary: frozenset[str] = frozenset()  # Those, its flags, and the values that are words.
    switches: frozenset[str] = frozenset()  # The flags that take no value.
    takes_equals: bool = False  # So `--flag=value` is read.
    metadata_key: str = "bench_command"  # Under which a case keeps its command.

    @classmethod
    def of_flags(
        cls, program: str, flags: Mapping[str, Flag], convert: Convert, values: Iterable[str] = ()
    ) -> "Tool":
        """One whose flags follow its name at once."""
        names = {spelt(one): flags[name] for one, name in long_names(flags).items()}
        switches = frozenset(name for name, flag in names.items() if flag.is_switch)
        vocabulary = frozenset((*names, *values))
        return cls(program, convert, frozenset(), vocabulary, switches, takes_equals=True)

    def split(self, text: str) -> list[str]:
        return apart(split(text)) if self.takes_equals else split(text)

    def needs_value(self, word: str) -> bool:
        return bool(FLAG.fullmatch(word)) and word not in self.switches


class Log(NamedTuple):
    """A record of a call that is no command, and stands on one line."""

    pattern: re.Pattern[str]
    # From the line, starting at the match: the tool's words, and how many calls it stands for.
    words_of: Callable[[str], tuple[Sequence[str], int]]
    tool: Tool

"""Reading a command's flags as its tool does, but ignoring nothing that matters."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, TypeVar

from hipclaim.authoring.form import integer, number, one_of, yes_or_no
from hipclaim.util.errors import HipclaimError
from hipclaim.util.spelling import did_you_mean
from hipclaim_scripts.workloads.logs.words import (
    OMISSION,
    FlagValue,
    apart,
    is_link,
    joined,
    settings,
    spelt,
)

T = TypeVar("T")

FEWEST_LOGGED = 7  # People seldom type so many flags in the very order of a logger.
_FLAG = re.compile(r"--?[^\d\s.-].*")
_STORAGE = re.compile(r"NCD?HW|ND?HWC|b?fp?(?:16|32|64)(?:_r)?|int8|trans", re.IGNORECASE)
_OTHER_NAMES = ("batch", "channel", "filter", "group", "kernel", "padding", "stride", "window")
# Words that are more likely a setting than prose.
NAMED_VALUES = {
    *("NCHW", "NHWC", "NCDHW", "NDHWC", "conv", "trans", "default", "same", "valid"),
    *("max", "avg", "avg_in", "within", "cross"),
}


class NoSuchSetting(HipclaimError):
    """The tool itself has no such flag, or no such value for it."""


class Flag(NamedTuple):
    short: str = ""  # Its letter, and any other that has been printed for it.
    default: str = ""
    refusal: str = ""  # Why no case can stand for a value other than the default.
    aliases: tuple[str, ...] = ()  # Its other long names.
    is_switch: bool = False  # So it takes no value.


def switch(short: str = "", refusal: str = "") -> Flag:
    return Flag(short, "0", refusal, is_switch=True)


def switches(**shorts: str) -> dict[str, Flag]:
    return {name: switch(short) for name, short in shorts.items()}


def long_names(known: Mapping[str, Flag]) -> dict[str, str]:
    """Each flag's name in the table, by every name that it has."""
    others = {one: name for name, flag in known.items() for one in (*flag.short, *flag.aliases)}
    return others | {name: name for name in known}


def without_effect(**shorts: str) -> dict[str, Flag]:
    """Flags that say how to run, time or check a problem, and not which."""
    return {name: Flag(short) for name, short in shorts.items()}


def data_files(**shorts: str) -> dict[str, Flag]:
    refusal = "it reads data from a file; leave it out, and give the data with --inputs"
    return {name: Flag(short, "", refusal) for name, short in shorts.items()}


class Flags:
    """Values by long name. As in the tools, the last of a repeated flag counts."""

    def __init__(
        self, words: Sequence[str], known: Mapping[str, Flag], *, takes_equals: bool = False
    ) -> None:
        self._known = known
        self.given: dict[str, str] = {}
        names = long_names(known)
        rest = (apart(words) if takes_equals else list(words))[::-1]
        while rest:
            if not _FLAG.fullmatch(rest[-1]):
                self._require_prose(rest[::-1], names)
                break
            word = rest.pop()
            if (name := names.get(word.lstrip("-"))) is None:
                raise NoSuchSetting(f"{word} is an unknown flag{_likely_flag(word, names)}")
            if not known[name].is_switch and (not rest or _FLAG.fullmatch(rest[-1])):
                raise HipclaimError(f"{word} has no value")
            self.given[name] = "1" if known[name].is_switch else rest.pop()
        for name, flag in known.items():
            if flag.refusal and not _is_same(self.text(name), flag.default):
                raise self.refusal(name, flag.refusal)

    def _require_prose(self, words: Sequence[str], names: Mapping[str, str]) -> None:
        """After the flags, only the sentence around the command may go on."""
        word = words[0]
        at = next((at for at, one in enumerate(words) if not is_link(one)), 0)
        if omission := next(filter(OMISSION.match, words[: at + 1]), None):
            raise HipclaimError(f"{omission!r} stands for flags that the line does not show")
        meant = _setting_meant(words[at:], names)
        if word in ("-", "--") and (meant or len(words) == 1):
            raise HipclaimError(f"a space or a line's end parts {word!r} from its flag")
        if meant:
            raise HipclaimError(f"{words[at]!r} stands where a flag should ({meant})")
        if any(map(_FLAG.fullmatch, words)) or word[0].isdigit() or not self.given:
            raise HipclaimError(f"{word!r} stands where a flag should")
        for word in words:
            name, value = joined(word) or ("", "")
            if "=" in word and value and name in names and names[name] not in self.given:
                raise HipclaimError(f"{word!r} is no flag (did you mean '{spelt(name)} {value}'?)")

    def require_rest_of(self, logged: Sequence[str]) -> None:
        """Refuses a line that has many of these in their order, but not the last of them."""
        own = [name for name in self.given if name in logged]
        if FEWEST_LOGGED <= len(own) < len(logged) and own == list(logged[: len(own)]):
            raise HipclaimError(
                "it has the flags that the library logs, but stops before "
                f"{spelt(logged[len(own)])}, so it is cut off; if it is not, add the rest"
            )

    def text(self, name: str) -> str:
        return self.given.get(name, self._known[name].default)

    def read(self, name: str, reader: Callable[[str], T]) -> T:
        try:
            return reader(self.text(name))
        except HipclaimError as error:
            raise NoSuchSetting(str(self.refusal(name, str(error)))) from None

    def integer(self, name: str) -> int:
        return self.read(name, integer)

    def number(self, name: str) -> float:
        return self.read(name, number)

    def is_on(self, name: str) -> bool:
        return self.read(name, yes_or_no)

    def choice(self, name: str, meanings: Mapping[str, T]) -> T:
        return meanings[self.read(name, one_of(meanings))]

    def refusal(self, name: str, reason: str) -> HipclaimError:
        flag = self._known[name]
        both = f"-{flag.short[0]} (--{name})" if flag.short else spelt(name)
        setting = both if flag.is_switch else f"{both} {self.text(name)}"
        return HipclaimError(f"{setting.rstrip()}: {reason}")


def _setting_meant(words: Sequence[str], names: Collection[str]) -> str:
    """What was meant, if the words start with a setting that is written as no flag is."""
    first = next(settings(words, {*map(spelt, names), *NAMED_VALUES}), None)
    if isinstance(first, FlagValue):
        return f"did you mean {first.flag!r}?"
    name, value = joined(words[0]) or ("", "")
    parts = {part for known in (*names, *_OTHER_NAMES) for part in known.lower().split("_")}
    if "=" in words[0] and (name.lower().rstrip("s") in parts or value in NAMED_VALUES):
        return "write a flag and its value"
    if words[0].rstrip("s") in _OTHER_NAMES and words[1:] and words[1].isdigit():
        return "write a flag and its value"
    if _STORAGE.fullmatch(words[0].rpartition("=")[2]):
        return "write it after its flag, or MIOpenDriver's type in the base, as in convfp16"
    return ""


def _likely_flag(word: str, names: Collection[str]) -> str:
    bare = word.lstrip("-")
    if (both := joined(bare)) and both[0] in names:
        return f" (did you mean '{spelt(both[0])} {both[1]}'?)"
    if len(bare) == 1:
        return f" (did you mean '-{bare.swapcase()}'?)" if bare.swapcase() in names else ""
    return did_you_mean(word, [spelt(name) for name in names if len(name) > 1])


def _is_same(text: str, default: str) -> bool:
    try:
        return text == default or number(text) == number(default)
    except HipclaimError:
        return False

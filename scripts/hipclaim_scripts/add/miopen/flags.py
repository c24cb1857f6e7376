"""Reading a command's flags as MIOpenDriver does, but ignoring nothing that matters."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, TypeVar

from hipclaim.errors import HipclaimError, did_you_mean
from hipclaim.ops import Dims
from hipclaim_scripts._cases.form import integer, number, one_of

T = TypeVar("T")

_FLAG = re.compile(r"--?[^\d\s.-].*")
_OMISSION = re.compile(r"[\[(]?\N{HORIZONTAL ELLIPSIS}|\$[\w{(@*]|%[\w*]")


class Flag(NamedTuple):
    short: str
    default: str = ""
    refusal: str = ""  # Why no case can stand for a value other than the default.


def without_effect(**shorts: str) -> dict[str, Flag]:
    """Flags that say how to run, time or check a problem, and not which."""
    return {name: Flag(short) for name, short in shorts.items()}


def data_files(**shorts: str) -> dict[str, Flag]:
    refusal = "it reads data from a file; leave it out, and give the data with --inputs"
    return {name: Flag(short, "", refusal) for name, short in shorts.items()}


COMMON = without_effect(iter="i", verify="V", time="t", wall="w", printconv="P")
RUNNING = without_effect(gpubuffer_check="~", tuning_policy="&", use_hip_graph="J")
PAD_VALUE = {"pad_val": Flag("r", "0", "padding is always zeros here")}
TYPES = {"": "fp32", "fp16": "fp16", "bfp16": "bf16"}
# `-F` in `pool` and `lrn`: whether the forward pass runs, and whether the backward one does.
PASSES = {"0": (True, True), "1": (True, False), "2": (False, True)}


def input_sizes(batch: int) -> dict[str, Flag]:
    return {
        "batchsize": Flag("n", str(batch)),
        "in_channels": Flag("c", "3"),
        "in_h": Flag("H", "32"),
        "in_w": Flag("W", "32"),
    }


class Flags:
    """Values by long name. As in the driver, the last of a repeated flag counts."""

    def __init__(self, words: Sequence[str], known: Mapping[str, Flag]) -> None:
        self._known = known
        self._values = {name: flag.default for name, flag in known.items()}
        names = {flag.short: name for name, flag in known.items()} | {name: name for name in known}
        for at in range(0, len(words), 2):
            word = words[at]
            if _OMISSION.match(word):
                raise HipclaimError(f"{word!r} stands for flags that the line does not show")
            if not _FLAG.fullmatch(word):
                if word in names and _lost_its_dash(word, words[at + 1 :]):
                    meant = f"did you mean {_spelt(word)!r}?"
                    raise HipclaimError(f"{word!r} stands where a flag should ({meant})")
                if word in ("-", "--") and _is_parted_from_its_name(words[at + 1 :], names):
                    raise HipclaimError(f"a space or a line's end parts {word!r} from its flag")
                if any(map(_FLAG.fullmatch, words[at:])) or word[0].isdigit():
                    raise HipclaimError(f"{word!r} stands where a flag should")
                break  # The sentence around the command goes on.
            if (name := names.get(word.lstrip("-"))) is None:
                raise HipclaimError(f"{word} is an unknown flag{_likely_flag(word, names)}")
            if at + 1 == len(words) or _FLAG.fullmatch(words[at + 1]):
                raise HipclaimError(f"{word} has no value")
            self._values[name] = words[at + 1]
        for name, flag in known.items():
            if flag.refusal and not _is_same(self.text(name), flag.default):
                raise self.refusal(name, flag.refusal)

    def text(self, name: str) -> str:
        return self._values[name]

    def read(self, name: str, reader: Callable[[str], T]) -> T:
        try:
            return reader(self.text(name))
        except HipclaimError as error:
            raise self.refusal(name, str(error)) from None

    def integer(self, name: str) -> int:
        return self.read(name, integer)

    def choice(self, name: str, meanings: Mapping[str, T]) -> T:
        return meanings[self.read(name, one_of(meanings))]

    def per_axis(self, prefix: str, axes: int) -> Dims:
        return tuple(self.integer(f"{prefix}_{axis}") for axis in "dhw"[-axes:])

    def input_dims(self, axes: int) -> Dims:
        return self.integer("batchsize"), self.integer("in_channels"), *self.per_axis("in", axes)

    def layout(self, name: str, axes: int) -> str:
        return self.choice(name, layouts(axes)) if self.text(name) else "channels_first"

    def refusal(self, name: str, reason: str) -> HipclaimError:
        flag = f"-{self._known[name].short} (--{name}) {self.text(name)}"
        return HipclaimError(f"{flag.rstrip()}: {reason}")


def layouts(axes: int) -> dict[str, str]:
    spatial = "DHW"[-axes:]
    return {f"NC{spatial}": "channels_first", f"N{spatial}C": "channels_last"}


def _spelt(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name}"


def _lost_its_dash(name: str, following: Sequence[str]) -> bool:
    """Some names are also words, with which the sentence around a command may go on."""
    return bool(following) and ("_" in name or following[0].isdigit())


def _is_parted_from_its_name(following: Sequence[str], names: Collection[str]) -> bool:
    """A dash may also start a remark."""
    return not following or (following[0] in names and _lost_its_dash(following[0], following[1:]))


def _likely_flag(word: str, names: Collection[str]) -> str:
    bare = word.lstrip("-")
    joined = re.fullmatch(r"(\w+)=(.+)", bare) or re.fullmatch(r"(.)(\d+)", bare)
    if joined and joined[1] in names:
        return f" (did you mean '{_spelt(joined[1])} {joined[2]}'?)"
    if len(bare) == 1:
        return f" (did you mean '-{bare.swapcase()}'?)" if bare.swapcase() in names else ""
    return did_you_mean(word, [_spelt(name) for name in names if len(name) > 1])


def _is_same(text: str, default: str) -> bool:
    try:
        return text == default or number(text) == number(default)
    except HipclaimError:
        return False

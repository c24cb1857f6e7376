"""A log that a crash or a full disk has ended within its last command."""

from collections.abc import Collection, Iterator
from itertools import islice

from hipclaim_scripts.workloads.logs.flags import FEWEST_LOGGED
from hipclaim_scripts.workloads.logs.lines import Command
from hipclaim_scripts.workloads.logs.words import FLAG

_MOST_MODELS = 100
_LONGEST_COMMAND = 2000


def doubts_at_end(
    text: str, commands: Collection[Command]
) -> Iterator[tuple[Command, tuple[str, ...], str]]:
    """The last command, the words that it may have had, and why it is refused if they matter.

    A logger ends its lines, and prints its flags in one order. So a line with no end, whose flags
    are only the first of an earlier line's, may have gone on as that one does.
    """
    last_line = " ".join(text[-_LONGEST_COMMAND:].rpartition("\n")[2].split()).rstrip(".,")
    if not last_line:
        return
    for last in (one for one in commands if one.words and last_line.endswith(str(one))):
        completions = filter(None, (_completed(last, model) for model in commands))
        reason = (
            "the text ends within this line, and an earlier line like it goes on, so it may be cut "
            "off; delete it, or if it is whole, end it with a line break"
        )
        for words in islice(completions, _MOST_MODELS):
            yield last, words, reason


def _completed(last: Command, model: Command) -> tuple[str, ...] | None:
    own, its = _flags(last), _flags(model)
    if model.tool.program != last.tool.program or len(its) < FEWEST_LOGGED:
        return None
    if model.is_logged and str(model).startswith(str(last)):  # It may be cut within a value.
        return model.words
    if its[: len(own)] != own or its == own or model.name != last.name:
        return None
    return *last.words, *model.words[model.words.index(its[len(own)]) :]


def _flags(command: Command) -> list[str]:
    return [word for word in command.words if FLAG.fullmatch(word)]

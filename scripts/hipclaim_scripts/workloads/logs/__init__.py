"""`--from-log`: a case for each problem of each command or logged call in a text."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from hipclaim.authoring.problem import Draft
from hipclaim.util.errors import FileError, HipclaimError
from hipclaim.util.files import decode_text, read_stream
from hipclaim.util.limits import MAX_DRIVER_COMMANDS, MAX_LOG_LINE_CHARACTERS, MAX_LOG_LINES
from hipclaim_scripts.workloads.logs.cuts import doubts_at_end
from hipclaim_scripts.workloads.logs.flags import NoSuchSetting
from hipclaim_scripts.workloads.logs.lines import Command, find_commands
from hipclaim_scripts.workloads.logs.passage import Doubt
from hipclaim_scripts.workloads.logs.text import most_lines
from hipclaim_scripts.workloads.wanted import Assuming, Conversion, Refused, Unconverted, Wanted

_NOTHING = (
    "has no MIOpenDriver line, and none of hipBLASLt or rocBLAS; MIOPEN_ENABLE_LOGGING_CMD=1, "
    "HIPBLASLT_LOG_MASK=32 and ROCBLAS_LAYER=2 log them"
)
# The words that a command may have been meant to have, each with why it is then refused.
_Readings = dict[tuple[str, ...], str]


def from_log(file: BinaryIO) -> Iterator[Conversion]:
    path = Path(getattr(file, "name", "-"))
    text = _text_of(file, path)
    commands: dict[Command, tuple[int, _Readings]] = {}
    calls: Counter[Command] = Counter()
    for found in find_commands(text):
        _, readings = commands.setdefault(found.command, (found.line, {}))
        calls[found.command] += found.calls
        for doubt, line in found.doubts.items():
            readings.setdefault(doubt.words, _nearby(doubt, line))
        if len(commands) > MAX_DRIVER_COMMANDS:
            raise FileError(path, f"has more than the limit of {MAX_DRIVER_COMMANDS:,} commands")
    if not commands:
        raise FileError(path, _NOTHING)
    for command, words, reason in doubts_at_end(text, commands):
        commands[command][1].setdefault(words, reason)
    for command, (line, readings) in commands.items():
        origin, shown, count = f"line {line}", str(command).strip(), calls[command]
        for one in _settled(command, readings):
            if isinstance(one, Refused):
                yield Unconverted(f"{origin}: {shown}", one.reason, count, command.name)
            else:
                metadata = one.draft.metadata | {command.tool.metadata_key: shown}
                draft = replace(one.draft, metadata=metadata)
                yield Wanted(draft, origin, count, one.assumed, command.name)


def _text_of(file: BinaryIO, path: Path) -> str:
    text = decode_text(read_stream(file, path), path, errors="replace")
    if most_lines(text) > MAX_LOG_LINES:
        raise FileError(
            path, f"has more than the limit of {MAX_LOG_LINES:,} lines; grep for its commands first"
        )
    if found := re.search(rf"^.{{{MAX_LOG_LINE_CHARACTERS + 1}}}", text, re.MULTILINE):
        line = text.count("\n", 0, found.start()) + 1
        raise FileError(
            path,
            f"has more than the limit of {MAX_LOG_LINE_CHARACTERS:,} characters in line {line}",
        )
    return text


def _nearby(doubt: Doubt, line: int) -> str:
    return (
        f"line {line} may give it '{doubt.text}'; if so, put that with its other flags, and if "
        "not, delete it"
    )


def _converted(command: Command) -> list[Assuming | Refused]:
    if command.fault:
        raise HipclaimError(command.fault)
    if not command.tool.program:
        raise HipclaimError("these flags follow no command such as conv or rocblas-bench")
    if not command.tool.convert:
        raise HipclaimError("its lines are not converted; give this problem with --op")
    made = command.tool.convert(command.words, command.is_logged)
    return [Assuming(one) if isinstance(one, Draft) else one for one in made]


def _settled(command: Command, readings: Mapping[tuple[str, ...], str]) -> list[Assuming | Refused]:
    """Another reading does no harm if the cases are the same either way.

    If only that reading converts, it is the likelier cause of the refusal.
    """
    try:
        made, is_refused = _converted(command), False
    except HipclaimError as error:
        made, is_refused = [Refused(str(error))], True
    for words, reason in readings.items():
        try:
            matters = _converted(command._replace(words=words)) != made
        except HipclaimError as error:
            matters = not (is_refused or isinstance(error, NoSuchSetting))
        if matters:
            return [Refused(reason)]
    return made

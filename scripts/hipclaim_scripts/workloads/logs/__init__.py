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
from hipclaim.util.limits import MAX_DRIVER_COMMANDS, MAX_LOG_LINE_CHARACTERS
from hipclaim_scripts.workloads.logs.flags import NoSuchSetting
from hipclaim_scripts.workloads.logs.lines import Command, find_commands
from hipclaim_scripts.workloads.logs.passage import Doubt
from hipclaim_scripts.workloads.wanted import Assuming, Conversion, Refused, Unconverted, Wanted

_NOTHING = (
    "has no MIOpenDriver line, and none of hipBLASLt or rocBLAS; MIOPEN_ENABLE_LOGGING_CMD=1, "
    "HIPBLASLT_LOG_MASK=32 and ROCBLAS_LAYER=2 log them"
)


def from_log(file: BinaryIO) -> Iterator[Conversion]:
    path = Path(getattr(file, "name", "-"))
    commands: dict[Command, tuple[int, dict[Doubt, int]]] = {}
    calls: Counter[Command] = Counter()
    for found in find_commands(_text_of(file, path)):
        _, doubts = commands.setdefault(found.command, (found.line, {}))
        calls[found.command] += found.calls
        for doubt, line in found.doubts.items():
            doubts.setdefault(doubt, line)
        if len(commands) > MAX_DRIVER_COMMANDS:
            raise FileError(path, f"has more than the limit of {MAX_DRIVER_COMMANDS:,} commands")
    if not commands:
        raise FileError(path, _NOTHING)
    for command, (line, doubts) in commands.items():
        origin, text, count = f"line {line}", str(command).strip(), calls[command]
        try:
            made = _converted(command)
            _settle(doubts, command, made)
        except HipclaimError as error:
            made = [Refused(str(error))]
        for one in made:
            if isinstance(one, Refused):
                yield Unconverted(f"{origin}: {text}", one.reason, count, command.name)
            else:
                metadata = one.draft.metadata | {command.tool.metadata_key: text}
                draft = replace(one.draft, metadata=metadata)
                yield Wanted(draft, origin, count, one.assumed, command.name)


def _text_of(file: BinaryIO, path: Path) -> str:
    text = decode_text(read_stream(file, path), path, errors="replace")
    if found := re.search(rf"^.{{{MAX_LOG_LINE_CHARACTERS + 1}}}", text, re.MULTILINE):
        line = text.count("\n", 0, found.start()) + 1
        raise FileError(
            path,
            f"has more than the limit of {MAX_LOG_LINE_CHARACTERS:,} characters in line {line}",
        )
    return text


def _converted(command: Command) -> list[Assuming | Refused]:
    if command.fault:
        raise HipclaimError(command.fault)
    if not command.tool.program:
        raise HipclaimError("these flags follow no command such as conv or rocblas-bench")
    if not command.tool.convert:
        raise HipclaimError("its lines are not converted; give this problem with --op")
    made = command.tool.convert(command.words, command.is_logged)
    return [Assuming(one) if isinstance(one, Draft) else one for one in made]


def _settle(doubts: Mapping[Doubt, int], command: Command, made: list[Assuming | Refused]) -> None:
    """Text that might belong to a command does no harm if the cases are the same either way."""
    for doubt, line in doubts.items():
        try:
            if _converted(command._replace(words=doubt.words)) == made:
                continue
        except NoSuchSetting:
            continue
        except HipclaimError:
            pass
        raise HipclaimError(
            f"line {line} may give it '{doubt.text}'; if so, put that with its other flags, and if "
            "not, delete it"
        )

"""`--from-log`: a case for each direction of each MIOpenDriver command in a text."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from hipclaim.authoring.problem import Draft
from hipclaim.util.errors import FileError, HipclaimError
from hipclaim.util.files import decode_text, read_stream
from hipclaim.util.limits import MAX_DRIVER_COMMANDS
from hipclaim_scripts.workloads.logs.flags import NoSuchSetting
from hipclaim_scripts.workloads.logs.lines import Command, find_commands
from hipclaim_scripts.workloads.logs.passage import Doubt
from hipclaim_scripts.workloads.wanted import Conversion, Unconverted, Wanted


def from_log(file: BinaryIO) -> Iterator[Conversion]:
    path = Path(getattr(file, "name", "-"))
    commands: dict[Command, tuple[int, dict[Doubt, int]]] = {}
    for found in find_commands(decode_text(read_stream(file, path), path, errors="replace")):
        _, doubts = commands.setdefault(found.command, (found.line, {}))
        for doubt, line in found.doubts.items():
            doubts.setdefault(doubt, line)
        if len(commands) > MAX_DRIVER_COMMANDS:
            raise FileError(path, f"has more than the limit of {MAX_DRIVER_COMMANDS:,} commands")
    if not commands:
        raise FileError(path, "has no MIOpenDriver line; MIOPEN_ENABLE_LOGGING_CMD=1 logs them")
    for command, (line, doubts) in commands.items():
        origin = f"line {line}"
        try:
            drafts = _drafts_of(command)
            _settle(doubts, command, drafts)
            yield from (Wanted(draft, origin) for draft in drafts)
        except HipclaimError as error:
            yield Unconverted(f"{origin}: {str(command).strip()}", str(error))


def _drafts_of(command: Command) -> list[Draft]:
    if not command.tool.program:
        raise HipclaimError("these flags give a problem, but follow no command such as conv")
    if not command.tool.drafts:
        raise HipclaimError("only MIOpenDriver's lines are converted; give this problem with --op")
    return command.tool.drafts(command.words, command.is_logged)


def _settle(doubts: Mapping[Doubt, int], command: Command, drafts: list[Draft]) -> None:
    """Text that might belong to a command does no harm if the cases are the same either way."""
    graphs = [draft.graph for draft in drafts]
    for doubt, line in doubts.items():
        try:
            if [one.graph for one in _drafts_of(command._replace(words=doubt.words))] == graphs:
                continue
        except NoSuchSetting:
            continue
        except HipclaimError:
            pass
        raise HipclaimError(
            f"line {line} may give it '{doubt.text}'; if so, put that with its other flags, and if "
            "not, delete it"
        )

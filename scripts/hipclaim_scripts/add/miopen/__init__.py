"""`--from-miopen`: a case for each direction of each MIOpenDriver command in a text."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from hipclaim.errors import FileError, HipclaimError, did_you_mean
from hipclaim.files import decode_text, read_stream
from hipclaim.limits import MAX_DRIVER_COMMANDS
from hipclaim_scripts._cases.problem import Draft
from hipclaim_scripts.add.miopen import bnorm, conv, lrn, pool
from hipclaim_scripts.add.miopen.lines import Command, find_commands
from hipclaim_scripts.add.wanted import Refusal, Request, Wanted

_DRIVERS = {"conv": conv, "pool": pool, "bnorm": bnorm, "lrn": lrn}
_BASES = {
    name + suffix: (driver, suffix)
    for name, driver in _DRIVERS.items()
    for suffix in driver.SUFFIXES
}


def from_miopen(file: BinaryIO) -> Iterator[Request]:
    path = Path(getattr(file, "name", "-"))
    commands: dict[str, Command] = {}
    for command in find_commands(decode_text(read_stream(file, path), path, errors="replace")):
        commands.setdefault(str(command), command)
        if len(commands) > MAX_DRIVER_COMMANDS:
            raise FileError(path, f"has more than the limit of {MAX_DRIVER_COMMANDS:,} commands")
    if not commands:
        raise FileError(path, "has no MIOpenDriver line; MIOPEN_ENABLE_LOGGING_CMD=1 logs them")
    for command in commands.values():
        origin = f"line {command.line}"
        try:
            yield from (Wanted(draft, origin) for draft in _drafts_of(command))
        except HipclaimError as error:
            yield Refusal(f"{origin}: {command}", str(error))


def _drafts_of(command: Command) -> list[Draft]:
    if command.base not in _BASES:
        meant = did_you_mean(command.base, _BASES) or f"; these are: {', '.join(_BASES)}"
        word = command.base or command.words[0]
        raise HipclaimError(f"{word} is not a command that can be converted{meant}")
    driver, suffix = _BASES[command.base]
    return [
        replace(draft, metadata=draft.metadata | {"miopen_driver": str(command)})
        for draft in driver.drafts(suffix, command.words)
    ]

"""The calls in MIOpen's API log, which `MIOPEN_ENABLE_LOGGING=1` turns on, that have no command."""

import re

NO_COMMAND = (
    "MIOpen's API log is not converted, and no logged command follows this call; log it with "
    "MIOPEN_ENABLE_LOGGING_CMD=1, or give its problem with --op"
)
_RECORD = re.compile(
    r"MIOpen\((?:HIP|OpenCL)\)[ \d.]{0,20}: "
    r"(?:miopenStatus_t (?P<function>miopen\w{1,80})\(|Command\b|miopen\w{1,80}: \S{0,200}Driver)"
)
_COMPUTES = re.compile(r"Forward|Backward|Adam|Execute|^miopenRun|^miopenFind|(Tensor|CTCLoss)$")
_PREPARES = re.compile(r"(Create|Destroy|Compile|[GS]et(?!Tensor$))[A-Z]")


class ApiCalls:
    """A call logs its command after its arguments. Other processes may write between the two."""

    def __init__(self) -> None:
        self._waiting: list[tuple[int, str]] = []

    def read(self, number: int, line: str) -> None:
        for record in _RECORD.finditer(line):
            if not (function := record["function"]):
                del self._waiting[-1:]
            elif _COMPUTES.search(function) and not _PREPARES.search(function):
                self._waiting.append((number, function))

    def without_command(self) -> list[tuple[int, str]]:
        """The line and function of each. A search may log a command, but needs none."""
        return [call for call in self._waiting if not call[1].startswith("miopenFind")]

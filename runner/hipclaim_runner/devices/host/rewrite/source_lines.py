"""From an instruction's debug location to the line that the user wrote."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from hipclaim_runner.devices.host.rewrite.syntax import unquoted

_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')
# The device code of HIP's headers, clang's, the C++ library's and Triton's.
_LIBRARY = re.compile(
    r"/include/hip/amd_detail/|/lib/clang/\d+/include/|/include/c\+\+/|/triton/language/"
)

# rocPRIM and the others that come with the toolchain. In their own kernels they have the only line.
_BUNDLED = re.compile(r"/runtime-[0-9a-f]{16}/include/")


class SourceLine(NamedTuple):
    file: str | None = None  # None in a library's function that was not inlined.
    line: int = 0
    function: str | None = None  # The library's function that this line calls, if any.

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.file else self.function or "an unknown line"


class SourceLines:
    def __init__(self, metadata: Mapping[str, str]) -> None:
        self._metadata = metadata
        self._nodes: dict[str, dict[str, str]] = {}
        self._lines: dict[str | None, SourceLine] = {None: SourceLine()}

    def __getitem__(self, location: str | None) -> SourceLine:
        callers = [location]
        while (last := callers[-1]) not in self._lines:
            callers.append(self._node(last or "").get("inlinedAt"))
        for each in reversed(callers[:-1]):
            self._lines[each] = self._resolve(self._node(each or ""))
        return self._lines[location]

    def _resolve(self, location: dict[str, str]) -> SourceLine:
        scope = self._node(location.get("scope", ""))
        file = unquoted(self._node(scope.get("file", "")).get("filename", ""))
        line, is_library = int(location.get("line", 0)), _LIBRARY.search(file)
        if file and line and not is_library:
            caller = self[location.get("inlinedAt") if _BUNDLED.search(file) else None]
            is_users = caller.file and not _BUNDLED.search(caller.file)
            return SourceLine(caller.file, caller.line) if is_users else SourceLine(file, line)
        caller = self[location.get("inlinedAt")]
        if caller.function or not is_library:
            return caller
        while "name" not in scope and "scope" in scope:
            scope = self._node(scope["scope"])
        return caller._replace(function=unquoted(scope.get("name", "")).partition("<")[0])

    def _node(self, name: str) -> dict[str, str]:
        if name not in self._nodes:
            self._nodes[name] = dict(_FIELD.findall(self._metadata.get(name, "")))
        return self._nodes[name]

"""Lets a source declare standard names for itself, as one written for hiprtc must.

A device's header has declared them already. So where the compiler reports a clash, a macro gives
the source's declaration, and all its uses, another name.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from hipclaim_runner.devices.compile.includes import without_comments
from hipclaim_runner.devices.compile.source import Source

Result = TypeVar("Result")

# In the words of g++, clang and NVRTC.
_CLASH = re.compile(
    r"error: (.*(?:redefin|redeclar|conflict|ambiguous|ambiguat|already (?:been )?de).*)"
)
_INTEGER_TYPE = r"\b(u?int\w+_t|s?size_t|ptrdiff_t)\b"
_OWN_INTEGER = re.compile(rf"\btypedef\b[^;{{]*?{_INTEGER_TYPE}\s*;|\busing\s+{_INTEGER_TYPE}\s*=")
_STD = re.compile(r"\bnamespace\s+std\s*\{")
_DECLARED = re.compile(r"\b(?:struct|class)\s+([a-z]\w+)\s*[{:;]|\b([a-z]\w+)\s*[(=;]")
_BRACES = re.compile(r"\{[^{}]*\}")


def is_clash(log: str) -> bool:
    """Whether the first error is that something is declared twice."""
    return bool(_CLASH.match(log, max(0, log.find("error: "))))


def allowing_own_names(
    source: Source, build: Callable[[Source], Result], failure: type[Exception]
) -> Result:
    """What `build` makes of the source. It raises `failure`, with the compiler's log."""
    first = None
    while True:
        try:
            return build(source)
        except failure as error:
            first = first or error
            blamed = set(re.findall(r"\w+", " ".join(_CLASH.findall(str(error)))))
            names = blamed and blamed & _declared_by(source) - dict(source.defines).keys()
            if not names:
                # A clash that is still there is best told in the source's own names.
                raise (first if blamed else error) from None
        renames = ((name, f"own_{name}") for name in sorted(names))
        source = replace(source, defines=(*source.defines, *renames))


def _declared_by(source: Source) -> set[str]:
    files = (content.decode(errors="replace") for content in source.files().values())
    code = "\n".join(map(without_comments, (source.unit(), *files)))
    found = _OWN_INTEGER.findall(code)
    for namespace in _STD.finditer(code):
        body, nested = code[namespace.end() :], 1
        while nested:
            body, nested = _BRACES.subn(";", body)
        found += _DECLARED.findall(body.partition("}")[0])
    return {first or second for first, second in found}

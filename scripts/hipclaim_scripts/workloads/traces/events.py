"""A trace's events, a piece of the file at a time.

Kineto fills text templates, so a name with a quote in it, a bare `inf` or a missing value leaves
a file that no JSON parser takes. msgspec decodes each piece that it can, and an event that it
cannot is read by the template.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
import webencodings

from hipclaim.util.errors import HipclaimError
from hipclaim.util.files import check_size
from hipclaim.util.limits import MAX_TRACE_BYTES

PIECE = 2**17  # Bytes.
LONGEST_EVENT = 2**24  # Characters, as is the next.
LONGEST_HEADER = 2**26  # And as many may follow the events.
_ABSENT = msgspec.Raw(b"null")


class Details(msgspec.Struct, gc=False):
    """The lists stay text, which is cheap to compare, until their call proves to be a new one."""

    dims: msgspec.Raw = msgspec.field(default=_ABSENT, name="Input Dims")
    strides: msgspec.Raw = msgspec.field(default=_ABSENT, name="Input Strides")
    types: msgspec.Raw = msgspec.field(default=_ABSENT, name="Input type")
    values: msgspec.Raw = msgspec.field(default=_ABSENT, name="Concrete Inputs")
    op_id: int = msgspec.field(default=0, name="External id")  # Rises as ops start.
    correlation: int = 0  # The same for a launch and its kernels.


class Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: float = 0.0  # Microseconds, as is the next.
    dur: float = 0.0
    args: Details | None = None


_MANY = msgspec.json.Decoder(list[Event], strict=False)
_ONE = msgspec.json.Decoder(Event, strict=False)
_NO_JSON = (ValueError, msgspec.MsgspecError, RecursionError)
_LIST = re.compile(r'\A\s*\[(?=\s*[{\]])|"traceEvents"\s*:\s*\[')
_GAP = re.compile(r"[\s,]*")
_BETWEEN_OBJECTS = re.compile(r"\}(?=\s*,\s*\{)")
_END_OF_EVENT = re.compile(r'\}(?=\s*,\s*\{\s*"(?:ph|name)"|\s*\]\s*,\s*"traceName")')
_TEMPLATE = re.compile(
    r'\{\s*"ph": ?"X",\s*"cat": ?"(?P<cat>\w+)",\s*"name": ?"(?P<name>.*)",\s*'
    r'"pid": ?(?P<pid>-?\d+),\s*"tid": ?(?P<tid>-?\d+),\s*'
    r'"ts": ?(?P<ts>[\d.]+),\s*"dur": ?(?P<dur>[\d.]+)(?P<rest>\s*(?:,\s*"args".*)?\})',
    re.DOTALL,
)
_DETAIL = re.compile(
    r'"(?:Input (?:Dims|Strides|type)|Concrete Inputs)": ?\[(?:[-\d\s,\[\]]|"[^"]*"(?!:))*\]'
    r'|"(?:External id|correlation)": ?\d+'
)
_CUT_OFF = "is cut off before the trace ends, so it does not show the whole workload"


def read_events(file: BinaryIO) -> Iterator[Event]:
    text = _Text(file)
    _skip_header(text)
    is_bare = text.ahead[: text.at].strip() == "["
    while True:
        text.extend()
        # Only a cut between two events leaves a list that decodes.
        cut = _BETWEEN_OBJECTS.search(text.ahead, max(0, len(text.ahead) - PIECE // 16))
        if cut:
            try:
                batch = _MANY.decode(f"[{text.ahead[: cut.end()].lstrip().removeprefix(',')}]")
            except _NO_JSON:
                pass
            else:
                text.at = cut.end()
                yield from batch
                continue
        stop = text.passed + (cut.end() if cut else len(text.ahead))
        while text.passed + text.at <= stop:
            if (event := _next_event(text)) is None:
                _check_end(text, "" if is_bare else "}")
                return
            yield event


class _Text:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._bytes = file, 0
        self._decoder = webencodings.IncrementalDecoder("utf-8", "replace")
        self.ahead = ""
        self.at = 0  # In `ahead`.
        self.passed = 0  # Characters before `ahead`.

    def extend(self) -> bool:
        """Forget what is before `at`, and read on. False at the file's end."""
        rest = self.ahead[self.at :]
        piece = self._file.read(PIECE)
        self._bytes += len(piece)
        check_size(self._bytes, Path(getattr(self._file, "name", "-")), MAX_TRACE_BYTES)
        self.passed += self.at
        self.ahead, self.at = rest + self._decoder.decode(piece, final=not piece), 0
        return bool(piece)


def _skip_header(text: _Text) -> None:
    """It holds the user's own metadata as it was given, which need not be JSON."""
    text.extend()
    is_json = text.ahead.lstrip().startswith(("{", "["))
    while is_json and text.passed < LONGEST_HEADER:
        if found := _LIST.search(text.ahead):
            text.at = found.end()
            return
        text.at = max(0, len(text.ahead) - 256)
        if not text.extend():
            break
    raise HipclaimError(
        'is no PyTorch profiler trace, or only the start of one: it has no list of "traceEvents"'
    )


def _next_event(text: _Text) -> Event | None:
    """None at the end of the list."""
    began = text.passed + text.at  # The space before an event counts towards its length.
    while True:
        gap = _GAP.match(text.ahead, text.at)
        start = text.at = gap.end() if gap else text.at
        if text.ahead.startswith("]", start):
            text.at += 1
            return None
        try:
            _, end = json.JSONDecoder().raw_decode(text.ahead, start)
            event = _ONE.decode(text.ahead[start:end])
        except _NO_JSON as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else str(error)
        else:
            text.at = end
            return event
        if found := _END_OF_EVENT.search(text.ahead, start):
            text.at = found.end()
            if salvaged := _by_template(text.ahead[start : text.at]):
                return salvaged
            place = text.passed + start
            raise HipclaimError(f"is damaged in the event at character {place}: {cause}")
        if text.passed + len(text.ahead) - began > LONGEST_EVENT:
            raise HipclaimError(
                f"is damaged at character {began}, or has an event there of more "
                f"than {LONGEST_EVENT} characters"
            )
        if not text.extend():
            raise HipclaimError(_CUT_OFF)


def _by_template(text: str) -> Event | None:
    phases = re.findall(r'"ph": ?"(\w)"', text)
    if not text.startswith("{") or len(phases) != 1:
        return None
    if phases != ["X"]:  # It has no duration, so it is no op, launch or kernel.
        return Event()
    if not (found := _TEMPLATE.fullmatch(text)):
        return None
    details = ",".join(_DETAIL.findall(found["rest"]))
    fields = json.dumps(
        {"ph": "X", **found.groupdict()} | {k: int(found[k]) for k in ("pid", "tid")}
    )
    with suppress(*_NO_JSON):
        return _ONE.decode(f'{fields[:-1]}, "args": {{{details}}}}}')
    return None


def _check_end(text: _Text, closing: str) -> None:
    """Reading on to the end also has gzip compare its checksum."""
    last, began = "", text.passed + text.at
    while True:
        if text.passed - began > LONGEST_HEADER:
            raise HipclaimError(f"has more than {LONGEST_HEADER} characters after its events")
        rest = text.ahead[text.at :]
        if re.search(r'"traceEvents"\s*:|"ph"\s*:\s*"X"', rest):
            raise HipclaimError("has events after its trace ends; give each trace its own file")
        last = rest.rstrip()[-1:] or last
        text.at = max(text.at, len(text.ahead) - 32)
        if not text.extend():
            break
    if last != closing:
        raise HipclaimError(_CUT_OFF if closing else "has text after its list of events")

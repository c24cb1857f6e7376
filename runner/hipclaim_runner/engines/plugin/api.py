"""hipDNN's C interface to an engine plug-in, in ctypes."""

import ctypes
import os
import re
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p
from typing import Any

from hipclaim_runner.engines.errors import LibraryError
from hipclaim_runner.engines.plugin.graphs import FIRST_API, Version, version_text
from hipclaim_runner.engines.plugin.log import INFO, Callback, Log


class Data(ctypes.Structure):
    _fields_ = (("ptr", c_void_p), ("size", c_size_t))

    @classmethod
    def of(cls, message: bytes) -> "Data":
        """It owns a copy, which is aligned, since plug-ins read it in place."""
        words = (c_int64 * (len(message) // 8 + 1))()
        ctypes.memmove(words, message, len(message))
        data = cls(ctypes.addressof(words), len(message))
        data.words = words
        return data


class DeviceBuffer(ctypes.Structure):
    _fields_ = (("uid", c_int64), ("ptr", c_void_p))


_TEXT, _DATA = POINTER(c_char_p), POINTER(Data)
_IDS = POINTER(c_int64), c_uint32, POINTER(c_uint32)
# Each function's parameters, by the start and the end of its name. All return a status.
_FUNCTIONS: dict[str, dict[str, tuple[Any, ...]]] = {
    "hipdnnPlugin": {
        "GetType": (POINTER(c_int),),
        "GetName": (_TEXT,),
        "GetVersion": (_TEXT,),
        "GetApiVersion": (_TEXT,),
        "GetLastErrorString": (_TEXT,),  # But this one.
        "SetLoggingCallback": (Callback,),
        "SetLogLevel": (c_int,),
    },
    "hipdnnEnginePlugin": {
        "GetAllEngineIds": _IDS,
        "GetEngineName": (c_int64, _TEXT),
        "Create": (POINTER(c_void_p),),
        "SetStream": (c_void_p, c_void_p),
        "Destroy": (c_void_p,),
        "GetApplicableEngineIds": (c_void_p, _DATA, *_IDS),
        "GetEngineDetails": (c_void_p, c_int64, _DATA, _DATA),
        "DestroyEngineDetails": (c_void_p, _DATA),
        "CreateExecutionContext": (c_void_p, _DATA, _DATA, POINTER(c_void_p)),
        "DestroyExecutionContext": (c_void_p, c_void_p),
        "GetWorkspaceSizeFromExecutionContext": (c_void_p, c_void_p, POINTER(c_size_t)),
        "ExecuteOpGraph": (c_void_p, c_void_p, c_void_p, POINTER(DeviceBuffer), c_uint32),
    },
}
_OPTIONAL = ("GetApiVersion", "SetLoggingCallback", "SetLogLevel", "GetEngineName")
_STATUSES = {
    1: "bad parameter",
    2: "invalid value",
    3: "internal error",
    4: "alloc failed",
    5: "not applicable",
    6: "not initialized",
}
_ENGINE_TYPE, _OTHER_TYPES = 1, {0: "of no stated type", 2: "for heuristics"}
_MOST_ENGINES = 2**16
_logs: list[Log] = []  # A library is never unloaded, and may call back at any time.


def is_plugin(library: ctypes.CDLL) -> bool:
    return any(hasattr(library, start + end) for start in _FUNCTIONS for end in _FUNCTIONS[start])


class Api:
    def __init__(self, library: ctypes.CDLL) -> None:
        self.library, self.log = library, Log()
        _logs.append(self.log)
        self._functions: dict[str, Any] = {}
        self._bind("hipdnnPlugin")
        self.call("GetType", kind := c_int())
        if kind.value != _ENGINE_TYPE:
            other = _OTHER_TYPES.get(kind.value, f"of the unknown type {kind.value}")
            raise LibraryError(f"it is a hipDNN plug-in {other}, not an engine plug-in")
        self.version = self._version()
        self._bind("hipdnnEnginePlugin")
        os.environ.setdefault("HIPDNN_LOG_LEVEL", "info")  # An older one has no SetLogLevel.
        # As in hipDNN, a plug-in that will not log is still of use.
        self._try("SetLoggingCallback", self.log.callback)
        self._try("SetLogLevel", INFO)

    def call(self, name: str, *arguments: object) -> None:
        function = self._functions[name]
        if status := function(*arguments):
            self._functions["GetLastErrorString"](message := c_char_p())
            how = _STATUSES.get(status, f"the unknown status {status}")
            why = _text(message) or "no reason given"
            raise LibraryError(f"{function.__name__} failed ({how}): {why}")

    def text(self, name: str) -> str:
        self.call(name, text := c_char_p())
        return _text(text)

    def engines(self) -> dict[int, str | None]:
        """The name of each, by id, if the plug-in gives one."""
        self.call("GetAllEngineIds", None, 0, count := c_uint32())
        if not 0 < count.value <= _MOST_ENGINES:
            raise LibraryError(f"the plug-in says that it has {count.value} engines")
        ids = (c_int64 * count.value)()
        self.call("GetAllEngineIds", ids, len(ids), count)
        return {id: self._engine_name(id) for id in ids[: count.value]}

    def log_from(self, level: int) -> None:
        if level != self.log.level:
            self.log.level = level
            self._try("SetLogLevel", level)

    def _engine_name(self, id: int) -> str | None:
        name = c_char_p()
        return (_text(name) or None) if self._try("GetEngineName", id, name) else None

    def _try(self, name: str, *arguments: object) -> bool:
        """Whether an optional function exists and succeeds."""
        return name in self._functions and not self._functions[name](*arguments)

    def _bind(self, start: str) -> None:
        for end, parameters in _FUNCTIONS[start].items():
            if function := getattr(self.library, start + end, None):
                function.argtypes = parameters
                self._functions[end] = function
            elif end not in _OPTIONAL:
                raise LibraryError(f"it is a hipDNN plug-in, but does not export {start}{end}")

    def _version(self) -> Version:
        if "GetApiVersion" not in self._functions:
            return FIRST_API
        text = self.text("GetApiVersion")
        if not (match := re.match(r"1\.(\d{1,9})\.(\d{1,9})", text)):
            wanted = f"{version_text(FIRST_API)} or a later 1.x.y"
            raise LibraryError(f"its plug-in API has the version {text!r}, not {wanted}")
        return 1, int(match[1]), int(match[2])


def _text(pointer: c_char_p) -> str:
    return (pointer.value or b"").decode(errors="replace")

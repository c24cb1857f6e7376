"""hipDNN's C interface to an engine plug-in, in ctypes. What hipDNN would refuse is an error."""

import ctypes
import os
import re
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p
from typing import Any

from hipclaim.engine.naming import hex_name
from hipclaim_runner.engines.errors import LibraryError
from hipclaim_runner.engines.plugin.graphs import Version
from hipclaim_runner.engines.plugin.log import INFO, Callback, Log
from hipclaim_runner.engines.shared_library import text_of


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
        "GetWorkspaceSize": (c_void_p, _DATA, _DATA, POINTER(c_size_t)),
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
_NO_NAME = 5
_ENGINE_TYPE, _OTHER_TYPES = 1, {0: "of no stated type", 2: "for heuristics"}
_MOST_ENGINES = 2**16
_MAY_BE_TOO_OLD = (
    "The plug-in gives no API version. If the table Node in its SDK's graph.fbs has no "
    "compute_data_type, it is too old to read hipclaim's graphs: build it with a later hipDNN."
)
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
        self.ids = self._all_ids()

    def call(self, name: str, *arguments: object, allowed: int = 0) -> int:
        function = self._functions[name]
        if (status := int(function(*arguments))) not in (0, allowed):
            self._functions["GetLastErrorString"](message := c_char_p())
            how = _STATUSES.get(status, f"the unknown status {status}")
            why = text_of(message.value) or "no reason given"
            raise LibraryError(f"{function.__name__} failed ({how}): {why}")
        return status

    def create(self, name: str, *arguments: object) -> c_void_p:
        """A handle or an execution context."""
        self.call(name, *arguments, made := c_void_p())
        if not made:
            raise LibraryError(f"hipdnnEnginePlugin{name} succeeded, but gave a null pointer")
        return made

    def text(self, name: str) -> str:
        self.call(name, text := c_char_p())
        return text_of(text.value)

    def engine_name(self, id: int) -> str | None:
        """If the plug-in gives one. hipDNN drops an engine for which this raises."""
        name = c_char_p()
        if "GetEngineName" not in self._functions:
            return None
        is_nameless = self.call("GetEngineName", id, name, allowed=_NO_NAME)
        return None if is_nameless else text_of(name.value) or None

    def applicable_ids(self, handle: c_void_p, graph: Data) -> list[int]:
        try:
            ids = self._listed("GetApplicableEngineIds", len(self.ids), handle, graph)
        except LibraryError as error:
            if self.version is None:
                raise LibraryError(f"{error}\n{_MAY_BE_TOO_OLD}") from None
            raise
        if unknown := sorted(set(ids) - set(self.ids)):
            cause = f"lists {hex_name(unknown[0])}, which is not one of the plug-in's engines"
            raise LibraryError(f"hipdnnEnginePluginGetApplicableEngineIds {cause}")
        return ids

    def details(self, handle: c_void_p, id: int, graph: Data) -> bytes:
        self.call("GetEngineDetails", handle, id, graph, details := Data())
        if not details.ptr:
            return b""
        copy = ctypes.string_at(details.ptr, details.size)
        self.call("DestroyEngineDetails", handle, details)
        return copy

    def log_from(self, level: int) -> None:
        if level != self.log.level:
            self.log.level = level
            self._try("SetLogLevel", level)

    def _all_ids(self) -> list[int]:
        self.call("GetAllEngineIds", None, 0, count := c_uint32())
        if not 0 < count.value <= _MOST_ENGINES:
            raise LibraryError(f"the plug-in says that it has {count.value} engines")
        if len(ids := self._listed("GetAllEngineIds", count.value)) != count.value:
            raise LibraryError(f"the plug-in has {count.value} engines, but lists {len(ids)}")
        return ids

    def _listed(self, name: str, room: int, *arguments: object) -> list[int]:
        self.call(name, *arguments, ids := (c_int64 * room)(), room, count := c_uint32())
        if count.value > room:
            cause = f"counts {count.value} engines, and the plug-in has {room}"
        elif len(set(listed := ids[: count.value])) < count.value:
            cause = "lists an engine twice"
        else:
            return listed
        raise LibraryError(f"hipdnnEnginePlugin{name} {cause}")

    def _try(self, name: str, *arguments: object) -> None:
        if name in self._functions:
            self._functions[name](*arguments)

    def _bind(self, start: str) -> None:
        for end, parameters in _FUNCTIONS[start].items():
            if function := getattr(self.library, start + end, None):
                function.argtypes = parameters
                self._functions[end] = function
            elif end not in _OPTIONAL:
                raise LibraryError(f"it is a hipDNN plug-in, but does not export {start}{end}")

    def _version(self) -> Version | None:
        if "GetApiVersion" not in self._functions:
            return None
        text = self.text("GetApiVersion")
        if not (match := re.match(r"([01])\.(\d{1,9})\.(\d{1,9})", text)):
            raise LibraryError(f"its plug-in API has the version {text!r}, not 0.x.y or 1.x.y")
        return int(match[1]), int(match[2]), int(match[3])

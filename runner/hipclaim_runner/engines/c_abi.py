"""include/hipclaim_engine.h in ctypes, and loading a library that follows it."""

import ctypes
from ctypes import (
    POINTER,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any, ClassVar

from hipclaim.util.errors import HipclaimError
from hipclaim.util.spelling import did_you_mean

ABI_VERSION = 1
OK, DECLINED, ERROR = range(3)
PREFIX = "hipclaim_engine_"


class LibraryError(HipclaimError):
    """A library does not load, breaks the header's rules, or reports an error."""


class Sized(ctypes.Structure):
    _fields_: ClassVar[Any] = (("size", c_size_t),)

    def __init__(self, **fields: object) -> None:
        super().__init__(size=ctypes.sizeof(self), **fields)


class Problem(Sized):
    _fields_ = (
        ("graph_json", c_char_p),
        ("device", c_char_p),
        ("arch", c_char_p),
        ("platform", c_char_p),
        ("wave_size", c_int32),
        ("max_block_threads", c_int32),
        ("max_shared_bytes", c_uint64),
        ("solver", c_char_p),
    )


class PlanInfo(Sized):
    _fields_ = (
        ("workspace_bytes", c_uint64),
        ("solver", c_char_p),
        ("nondeterministic", c_int32),
        ("narrow_partial_sums", c_int32),
        ("transform", c_int32),
        ("approximate_functions", c_int32),
        ("rounded_operands", c_char_p),
        ("one_pass_variance", c_int32),
    )


class Execution(Sized):
    _fields_ = (
        ("count", c_size_t),
        ("uids", POINTER(c_int64)),
        ("buffers", POINTER(c_void_p)),
        ("scalars", POINTER(c_double)),
        ("workspace", c_void_p),
        ("stream", c_void_p),
    )


# Each function's result, and its parameters. The version is first: another may have other names.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "abi_version": (c_uint32,),
    "name": (c_char_p,),
    "version": (c_char_p,),
    "message": (c_char_p,),
    "check": (c_int, POINTER(Problem)),
    "build": (c_int, POINTER(Problem), POINTER(c_void_p)),
    "describe": (c_int, c_void_p, POINTER(PlanInfo)),
    "execute": (c_int, c_void_p, POINTER(Execution)),
    "release": (None, c_void_p),
    "solver": (c_char_p, POINTER(Problem), c_size_t),
}
_OPTIONAL = ("solver",)


def load_functions(library: ctypes.CDLL) -> dict[str, Any]:
    """By name, less the prefix."""
    functions = {}
    for name, (result, *parameters) in _FUNCTIONS.items():
        if (function := getattr(library, PREFIX + name, None)) is None:
            if name in _OPTIONAL:
                continue
            raise LibraryError(
                f"it does not export {PREFIX}{name}. Define it as hipclaim_engine.h declares it, "
                "and include that header, whose folder `hipclaim include-dir` prints."
            )
        function.restype, function.argtypes = result, parameters
        functions[name] = function
        if name == "abi_version" and (found := function()) != ABI_VERSION:
            raise LibraryError(
                f"it has ABI version {found}, and this hipclaim has {ABI_VERSION}. "
                "Build it again with the header in the folder that `hipclaim include-dir` prints."
            )
    return functions


def opened(path: Path) -> ctypes.CDLL:
    if not path.is_file():
        meant = did_you_mean(path.name, (other.name for other in path.parent.glob("*.so*")))
        raise LibraryError(f"there is no such file{meant}")
    try:
        # By its whole path, or the loader would search for another of that name.
        return ctypes.CDLL(str(path.absolute()))
    except OSError as error:
        lacks_one = "cannot open shared object" in str(error)
        hint = " (put the folder of what it needs in LD_LIBRARY_PATH)" if lacks_one else ""
        raise LibraryError(f"the library does not load: {error}{hint}") from None

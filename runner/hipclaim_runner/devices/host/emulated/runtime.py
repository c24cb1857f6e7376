"""The emulator's libamdhip64 in this process, as runtime/api/lane.cpp offers it to a lane."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.devices.host.toolchain.prefix import Toolchain
from hipclaim_runner.devices.suspicions import Fault, Suspicions

# Each function's result, and its parameters.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "hipclaim_lane_become": (c_char_p, c_char_p),
    "hipclaim_lane_watch": (None, POINTER(Fault)),
    "hipclaim_lane_checks_all": (ctypes.c_bool,),
    "hipclaim_lane_keep_within": (None, c_size_t),
    "hipclaim_lane_schedule": (None, c_int, c_int),
    "hipclaim_lane_add_memory": (None, c_void_p, c_size_t, ctypes.c_bool),
    "hipclaim_lane_remove_memory": (None, c_void_p),
    "hipclaim_lane_expect_replicas": (None, POINTER(Suspicions)),
    "hipclaim_lane_launches": (c_uint64,),
    "hipclaim_lane_settle": (None,),
    "hipclaim_lane_describe": (c_uint, c_void_p, POINTER(c_uint), POINTER(c_uint)),
    "hipclaim_lane_parameter_bytes": (c_uint, c_void_p, c_uint),
    "hipGetErrorString": (c_char_p, c_int),
    "hipMemcpyDtoD": (c_int, c_void_p, c_void_p, c_size_t),
    "hipModuleLoadData": (c_int, POINTER(c_void_p), c_char_p),
    "hipModuleUnload": (c_int, c_void_p),
    "hipModuleGetFunction": (c_int, POINTER(c_void_p), c_void_p, c_char_p),
    "hipModuleGetGlobal": (c_int, POINTER(c_void_p), POINTER(c_size_t), c_void_p, c_char_p),
    "hipModuleLaunchKernel": (c_int, c_void_p, *(c_uint,) * 7, *(c_void_p,) * 3),
    "hipExtModuleLaunchKernel": (
        c_int,
        c_void_p,
        *(c_uint,) * 6,
        c_size_t,
        *(c_void_p,) * 5,
        c_uint,
    ),
}


def load_runtime(toolchain: Toolchain, arch: str) -> ctypes.CDLL:
    """A library that is loaded later, and needs a libamdhip64 of this version, gets this one."""
    try:
        runtime = ctypes.CDLL(str(toolchain.library))
    except OSError as error:
        raise DeviceUnavailable(f"the emulator's runtime does not load: {error}") from None
    for name, (result, *parameters) in _FUNCTIONS.items():
        function = getattr(runtime, name)
        function.restype, function.argtypes = result, parameters
    if (settled := runtime.hipclaim_lane_become(arch.encode()).decode()) != arch:
        raise DeviceUnavailable(f"this process emulates {settled} already, and cannot be {arch}")
    return runtime

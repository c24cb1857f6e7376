"""Making NVIDIA's context on a thread, while the process imports what it needs to use one."""

import ctypes
from contextlib import suppress
from threading import Thread

KIND = "nvidia"  # AMD's runtime may be the engine's own, so it cannot start before the engine.


def begin() -> None:
    """Only where one GPU is visible. What fails here fails again when the device is opened."""
    Thread(target=_retain_context, name="head start", daemon=True).start()


def _retain_context() -> None:
    gpus, context = ctypes.c_int(), ctypes.c_void_p()
    with suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1")
        failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(gpus))
        if not failed and gpus.value == 1:
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)

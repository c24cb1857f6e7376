"""Triton with no GPU: its AMD back end compiles, and the emulator or the offline device gets that.

Nothing here imports Triton or PyTorch before the user's code does.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from hipclaim_runner.devices import OFFLINE
from hipclaim_runner.devices.triton.after_import import after_import

if TYPE_CHECKING:
    from hipclaim_runner.devices.base import Backend


def stand_in_for_gpu(device: "Backend") -> None:
    """For the rest of this process, Triton and PyTorch take a device that is no GPU for one."""
    if device.is_emulated or device.kind == OFFLINE:
        after_import("torch", lambda: import_module(f"{__name__}.torch_as_gpu").install(device))
        after_import("triton", lambda: import_module(f"{__name__}.driver").install(device))
    elif device.on_cpu:
        after_import("triton", lambda: import_module(f"{__name__}.driver").install(None))

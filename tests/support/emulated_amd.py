"""The `amd` device on the emulator's runtime, under the real hip-python.

That proves our use of the bindings, and nothing about AMD's compiler, memory or timing.
"""

import pytest


def variables_for(toolchain):
    """What a new process needs in its environment to take that runtime for ROCm."""
    pytest.importorskip("hip", reason="hip-python is absent")
    return {"ROCM_PATH": str(toolchain.prefix), "LD_LIBRARY_PATH": str(toolchain.library.parent)}


def refusal(error, results=1):
    """A stand-in for one of hip-python's functions, which always fails."""
    from hip import hip

    return lambda *_: (hip.hipError_t[error], *[None] * results)

"""The solvers' kernels whose types are run-time values, under the GPUs' real compilers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hipclaim.errors import DeviceUnavailable
from hipclaim_engines.hip.launch import INCLUDE
from hipclaim_runner.devices.rtc.hiprtc import Hiprtc
from hipclaim_runner.devices.rtc.nvrtc import Nvrtc
from hipclaim_runner.devices.source import Source

ROCM = Path(os.environ.get("ROCM_PATH") or Path(__file__).parents[2] / ".rocm")
NAMES = (
    "direct_tiled",
    "depthwise",
    "_gemm",
    "im2col_gemm",
    "winograd_3x3",
    "fft",
    "fused_bias_activation",
    "implicit_gemm_thin",
)


def compile_all(compiler):
    for name in NAMES:
        path = INCLUDE.with_name("solvers") / f"{name}.hip"
        assert compiler.compile(Source.of(path, {}, [INCLUDE])).kernels


def test_nvrtc_takes_every_kernel():
    try:
        compiler = Nvrtc("sm_90")
    except DeviceUnavailable as error:
        pytest.skip(str(error))
    compile_all(compiler)


def test_hiprtc_takes_every_kernel():
    if not (ROCM / "lib" / "libhiprtc.so").exists():
        pytest.skip("ROCm's hiprtc is absent: set ROCM_PATH")
    # ROCm's libraries must be on the loader's path from the start of a process.
    paths = {"ROCM_PATH": str(ROCM), "LD_LIBRARY_PATH": str(ROCM / "lib")}
    subprocess.run([sys.executable, __file__, "gfx942"], env=os.environ | paths, check=True)


if __name__ == "__main__":
    compile_all(Hiprtc(sys.argv[1]))

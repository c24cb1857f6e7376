"""The variables with which a worker starts."""

import os

from hipclaim_runner.devices import OFFLINE
from hipclaim_runner.devices.compile.rocm import rocm_variables
from hipclaim_runner.worker.messages import Spec

_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Or glibc gives each large array back to the system, and NumPy spends its time on page faults.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}


def environment_for(spec: Spec) -> dict[str, str]:
    limits = dict.fromkeys(_THREAD_COUNTS, "1") if spec.shares_cores else {}
    # NumPy's samples have threads of their own, which a pool under each would only hinder.
    limits["OPENBLAS_NUM_THREADS"] = "1"
    rocm = rocm_variables(spec.suite) if spec.device == OFFLINE else {}
    return limits | _KEEP_FREED_MEMORY | dict(os.environ) | rocm

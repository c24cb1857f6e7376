"""`hipclaim.check` on small tensors: a process's first call, and the later ones."""

import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

import numpy as np
import torch

import hipclaim
from benchmarks.speed.figure import Figure, Options

_DIMS = (37, 129)


def formula(x: Any, w: Any) -> Any:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w


def torch_formula(x: Any, w: Any) -> Any:
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * w


def kernel(x: Any, w: Any) -> Any:
    return torch.nn.functional.rms_norm(x.float(), w.shape, w.float(), 1e-6).to(x.dtype)


def measure(options: Options) -> Iterator[Figure]:
    def check(dims: tuple[Any, Any] = _DIMS, using: Any = "numpy") -> object:
        chosen = formula if using == "numpy" else torch_formula
        return hipclaim.check(
            kernel, chosen, using=using, x=dims, w=dims[1:], dtype="bf16", device=options.device
        )

    cold = _seconds(check)
    later = median(_seconds(check) for _ in range(options.repeats))
    work = f"A later check of an RMS norm of {_DIMS}"
    yield Figure(work, later, "s", at_most=1)
    yield Figure(work, later, "s", "the first, with a cold cache", cold)
    check(using="torch")
    traced = median(_seconds(lambda: check(using="torch")) for _ in range(options.repeats))
    yield Figure(f"{work}, with a PyTorch formula", traced, "s", at_most=1)
    yield Figure(f"{work}, with a PyTorch formula", traced, "s", "with NumPy's", later)
    ranges = range(1, 65), range(1, 9 if options.small else 5000)
    yield Figure(f"A check of {ranges}", _seconds(lambda: check(ranges)), "s", "one size", later)


def _seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started

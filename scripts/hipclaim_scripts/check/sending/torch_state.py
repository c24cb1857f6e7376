"""PyTorch's switches, which change what a kernel computes, as the user's process has them."""

import functools
import importlib
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from hipclaim_scripts.check.sending.arrival import member

# Pairs of functions in `torch._C`, after `_get_` and `_set_`. A version need not have them all.
_SWITCHES = (
    "float32_matmul_precision",
    "cudnn_allow_tf32",
    "cublas_allow_fp16_reduced_precision_reduction",
    "cublas_allow_bf16_reduced_precision_reduction",
    "cublas_allow_fp16_accumulation",
    "cudnn_enabled",
    "cudnn_benchmark",
    "cudnn_deterministic",
    "mkldnn_enabled",
    "mkldnn_deterministic",
    "math_sdp_allow_fp16_bf16_reduction",
    "sdp_priority_order",
    "blas_preferred_backend",
    "linalg_preferred_backend",
    "rocm_fa_preferred_backend",
    "miopen_immediate",
    "cpu_allow_fp16_reduced_precision_reduction",
    "cudnn_depthwise_kernel",
    "cublaslt_prefer_grouped_gemm",
)
_ATTENTION = ("flash", "mem_efficient", "math", "cudnn", "overrideable")
# Each overrides those before it, and all of them the older switches for TF32.
_PRECISIONS = (
    ("generic", "all"),
    *(("cuda", op) for op in ("all", "matmul", "conv", "rnn")),
    *(("mkldnn", op) for op in ("all", "matmul", "conv", "rnn")),
)
_CONFIGS = ("torch._dynamo.config", "torch._inductor.config", "torch._functorch.config")

_Switch = tuple[Callable[[], Any], Callable[..., object]]


@dataclass(frozen=True)
class TorchState:
    switches: dict[str, Any] = field(default_factory=dict)
    configs: dict[str, dict[str, Any]] = field(default_factory=dict)
    # These hold only while the kernel runs, since they would change a formula too.
    autocast: dict[str, Any] = field(default_factory=dict)
    default_dtype: Any = None
    default_device: str | None = None

    @classmethod
    def now(cls) -> "TorchState":
        if "torch" not in sys.modules:
            return cls()
        import torch

        dtype, device = torch.get_default_dtype(), torch._GLOBAL_DEVICE_CONTEXT
        stack = torch.overrides._get_current_function_mode_stack()
        modes: list[Any] = [*stack, getattr(device, "device_context", None)]
        devices = [mode.device.type for mode in modes if type(mode).__name__ == "DeviceContext"]
        return cls(
            _read(),
            {n: sys.modules[n]._get_dict(skip_default=True) for n in _CONFIGS if n in sys.modules},
            {
                d: torch.get_autocast_dtype(d)
                for d in ("cpu", "cuda")
                if torch.is_autocast_enabled(d)
            },
            None if dtype is torch.float32 else dtype,
            devices[-1] if devices else None,
        )

    @contextmanager
    def applied(self) -> Iterator[None]:
        """It also undoes what the kernel itself does to the switches."""
        with ExitStack() as stack:
            stack.callback(_write, _read())
            _write(self.switches)
            for name, changes in self.configs.items():
                if changes:
                    stack.enter_context(importlib.import_module(name).patch(changes))
            yield

    def around(self, kernel: Callable[..., Any]) -> Callable[..., Any]:
        if not (self.autocast or self.default_dtype or self.default_device):
            return kernel
        import torch

        @functools.wraps(kernel, updated=())
        def call(*args: object, **kwargs: object) -> object:
            with ExitStack() as stack:
                for device, dtype in self.autocast.items():
                    stack.enter_context(torch.autocast(device, dtype))
                if self.default_device:
                    stack.enter_context(torch.device(self.default_device))
                stack.callback(torch.set_default_dtype, torch.get_default_dtype())
                torch.set_default_dtype(self.default_dtype or torch.float32)
                return kernel(*args, **kwargs)

        return call


@functools.cache
def _switches() -> dict[str, _Switch]:
    import torch

    pairs = {name: (f"_get_{name}", f"_set_{name}") for name in _SWITCHES}
    pairs |= {name: (f"_get_{name}_sdp_enabled", f"_set_sdp_use_{name}") for name in _ATTENTION}
    found = {
        name: (member(torch._C, getter), member(torch._C, setter))
        for name, (getter, setter) in pairs.items()
        if hasattr(torch._C, getter)
    }
    for key in _PRECISIONS:
        found[".".join(key)] = (
            functools.partial(torch._C._get_fp32_precision_getter, *key),
            functools.partial(torch._C._set_fp32_precision_setter, *key),
        )
    found["threads"] = torch.get_num_threads, torch.set_num_threads
    found["deterministic"] = (
        lambda: (
            torch.are_deterministic_algorithms_enabled(),
            torch.is_deterministic_algorithms_warn_only_enabled(),
        ),
        lambda on, warn_only: torch._C._set_deterministic_algorithms(on, warn_only=warn_only),
    )
    return found


def _read() -> dict[str, Any]:
    values = {}
    for name, (read, _) in _switches().items():
        # An older switch for TF32 refuses to answer once a newer one contradicts it.
        with suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
            values[name] = read()
    return values


def _write(values: dict[str, Any]) -> None:
    if values == (now := _read()):
        return
    for name, value in values.items():
        if now.get(name) != value:
            _switches()[name][1](*value if isinstance(value, tuple) else (value,))
            now = _read()

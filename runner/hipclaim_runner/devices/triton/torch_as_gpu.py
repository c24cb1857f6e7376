"""Lets launch code that was written for a GPU run on PyTorch's CPU tensors.

`device="cuda"` means the CPU. The user's code is told that tensors are on a GPU, and finds that
GPU in `torch.cuda`. PyTorch, Triton and hipclaim are told the truth, since they would act on it.
"""

import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import wraps
from traceback import walk_stack
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack

from hipclaim.util.origins import OWN_PACKAGES, package_of
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.triton import properties
from hipclaim_runner.devices.triton.arguments import exposed_storages

_INSIDERS = OWN_PACKAGES | {"torch", "triton"}
_LIBRARY_MODULES = ("torch.library", "torch._library")
_CPU, _GPU = torch.device("cpu"), torch.device("cuda", 0)


def install(device: Backend) -> None:
    mode = _CudaIsCpu()
    mode.__enter__()
    _keep_in_callbacks(mode)
    _disguise_tensors()
    set_default = torch.set_default_device  # Its own mode goes below ours.
    torch.set_default_device = lambda device: set_default(_without_gpu(device))
    _disguise(torch.cuda, _cuda(device))
    _disguise(torch.version, {"hip": "7.0.0", "cuda": None})
    accelerator = {"current_accelerator": lambda **_: torch.device("cuda")}
    _disguise(torch.accelerator, _common() | accelerator)


class _CudaIsCpu(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is torch.Tensor.cuda or function is torch.Tensor.pin_memory:
            return args[0]
        if function is torch.Tensor.record_stream:
            return None
        if function is torch.Tensor.to or function is torch._C._nn._parse_to:
            at = int(function is torch.Tensor.to)
            args = (*args[:at], *map(_without_gpu, args[at : at + 1]), *args[at + 1 :])
        if "device" in kwargs:
            kwargs = {**kwargs, "device": _without_gpu(kwargs["device"])}
        if kwargs.get("pin_memory"):
            kwargs = {**kwargs, "pin_memory": False}
        return function(*args, **kwargs)


def _without_gpu(device: Any) -> Any:
    is_named = isinstance(device, str | torch.device) and str(device).startswith("cuda")
    return _CPU if is_named or type(device) is int else device


def _keep_in_callbacks(mode: _CudaIsCpu) -> None:
    """A mode is off within each function that it sees, and some of those call the user's code."""

    def in_mode(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with nullcontext() if mode in _get_current_function_mode_stack() else mode:
                return function(*args, **kwargs)

        return call

    register = torch.library.Library.impl

    def register_swapped(
        library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **how: Any
    ) -> Any:
        """An operator's code for a GPU must get the CPU's tensors."""
        callers = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe(1)))
        caller = next(name for name in callers if not name.startswith(_LIBRARY_MODULES))
        if _is_users(caller) and fn is not torch.library.fallthrough_kernel:
            key = dispatch_key or library.dispatch_key
            fn, dispatch_key = in_mode(fn), {"CUDA": "CPU", "CPU": "CUDA"}.get(key, key)
        return register(library, op_name, fn, dispatch_key, **how)

    torch.autograd._engine_run_backward = in_mode(torch.autograd._engine_run_backward)
    torch.library.Library.impl = register_swapped


def _is_users(module: str) -> bool:
    return package_of(module) not in _INSIDERS


def _user_asks() -> bool:
    """Whether the caller's caller is the user's code."""
    return _is_users(sys._getframe(2).f_globals.get("__name__", ""))


def _disguise_tensors() -> None:
    real = torch._C.TensorBase

    def answering(truth: Callable[[Any], Any], answer: Callable[[Any], object]) -> Any:
        @wraps(truth)
        def ask(tensor: Any) -> object:
            is_disguised = _user_asks() and real.is_cpu.__get__(tensor)
            return answer(tensor) if is_disguised else truth(tensor)

        return ask

    def exposed(tensor: Any) -> object:
        exposed_storages.add(tensor.untyped_storage())
        return tensor.data_ptr()

    torch.Tensor.device = property(answering(real.device.__get__, lambda _: _GPU))
    torch.Tensor.is_cuda = property(answering(real.is_cuda.__get__, lambda _: True))
    torch.Tensor.is_cpu = property(answering(real.is_cpu.__get__, lambda _: False))
    torch.Tensor.get_device = answering(real.get_device, lambda _: 0)
    torch.Tensor.data_ptr = answering(real.data_ptr, exposed)


def _disguise(module: ModuleType, answers: Mapping[str, object]) -> None:
    class Disguised(type(module)):  # type: ignore[misc]
        def __getattribute__(self, name: str) -> Any:
            if name in answers and _user_asks():
                return answers[name]
            return super().__getattribute__(name)

    module.__class__ = Disguised


def _nothing(*args: object, **kwargs: object) -> None: ...


def _no_context(*args: object, **kwargs: object) -> nullcontext[None]:
    return nullcontext()


class _Done(nullcontext[None]):
    """A stream or an event. All work ends as it is launched."""

    cuda_stream, device = 0, _GPU
    synchronize = record = wait = wait_event = wait_stream = staticmethod(_nothing)

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def record_event(self, event: "_Done | None" = None) -> "_Done":
        return event or self

    def query(self) -> bool:
        return True


def _common() -> dict[str, object]:
    return {
        **dict.fromkeys(("synchronize", "empty_cache", "set_stream", "set_device_index"), _nothing),
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device_index": lambda: 0,
        "device_index": _no_context,
        "current_stream": _Done,
    }


def _cuda(device: Backend) -> dict[str, object]:
    described = SimpleNamespace(**properties.for_torch(device.target, device.memory_bytes))
    return {
        **_common(),
        **dict.fromkeys(("init", "set_device", "manual_seed", "manual_seed_all"), _nothing),
        **dict.fromkeys(("device", "device_of", "stream"), _no_context),
        **dict.fromkeys(("Stream", "Event", "default_stream"), _Done),
        "current_device": lambda: 0,
        "is_initialized": lambda: True,
        "is_current_stream_capturing": lambda: False,
        "is_bf16_supported": lambda *_, **__: True,
        "get_device_properties": lambda device=None: described,
        "get_device_name": lambda device=None: described.name,
        "get_device_capability": lambda device=None: (described.major, described.minor),
        "mem_get_info": lambda device=None: (described.total_memory,) * 2,
    }

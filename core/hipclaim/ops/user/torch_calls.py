"""Calling a PyTorch formula on one device, whatever an engine has made of PyTorch's settings."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, _pop_mode_temporarily
from torch.utils._device import _device_constructors
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only

# Some of them belong to the whole process.
_settings = threading.RLock()


@contextmanager
def default_settings() -> Iterator[None]:
    """As in a new process. All that an engine has set is back afterwards."""
    with _settings, ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        # The public setter loads Inductor. With this on, a GPU refuses some operators.
        is_on = torch.are_deterministic_algorithms_enabled()
        warns = torch.is_deterministic_algorithms_warn_only_enabled()
        stack.callback(torch._C._set_deterministic_algorithms, is_on, warn_only=warns)
        torch._C._set_deterministic_algorithms(False)
        stack.enter_context(_disable_current_modes())
        for _ in range(torch._C._len_torch_function_stack()):  # The default device is one.
            stack.enter_context(_pop_mode_temporarily())
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch._C._DisableAutocast())
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        stack.enter_context(torch.autograd.set_detect_anomaly(False))
        if "torch._dynamo" in sys.modules:  # Otherwise nothing is compiled, and it loads slowly.
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield


class OnDevice(TorchFunctionMode):  # type: ignore[misc]
    """Puts every tensor on one device, whichever the formula names or its constants are on."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self._device = torch.device(device)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if function in (torch.Tensor.cuda, torch.Tensor.cpu):
            function, args, kwargs = torch.Tensor.to, (args[0], self._device), {}
        elif function is torch.Tensor.to and args[1:] and type(args[1]) in (str, int, torch.device):
            args = (args[0], self._device, *args[2:])
        if "device" in kwargs or function in _device_constructors():
            kwargs["device"] = self._device
        args, kwargs = tree_map_only(torch.Tensor, self.placed, (args, kwargs))
        return self.call(function, args, kwargs)

    def placed(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor if tensor.device == self._device else tensor.to(self._device)

    def call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        return function(*args, **kwargs)

"""What a function's Triton kernels need of the engine. Triton is optional, and slow to import."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NoReturn
from unittest.mock import patch

from hipclaim import Device, Graph

if TYPE_CHECKING:
    from hipclaim_engines.functions.autotuning import Tuning

Rehearse = Callable[[], None]


class Launches:
    """Those of one plan."""

    def __init__(self, graph: Graph, device: Device, solver: str | None) -> None:
        self.graph, self._solver = graph, solver
        self._on_gpu = device.kind in ("amd", "nvidia")
        self._is_plain_host = device.target.arch.startswith("host")
        self._tuning: Tuning | None = None
        self.has_run = False

    @property
    def configurations(self) -> list[str]:
        """Those that its calls have had to choose from."""
        return list(self._tuning.met) if self._tuning else []

    @contextmanager
    def watched(self) -> Iterator[None]:
        with ExitStack() as stack:
            interpreter = sys.modules.get("triton.runtime.interpreter")
            if interpreter and not self._is_plain_host:
                stack.enter_context(patch.object(interpreter.InterpretedFunction, "run", _refuse))
            if "triton.runtime.autotuner" in sys.modules:
                from hipclaim_engines.functions.autotuning import Tuning

                self._tuning = self._tuning or Tuning(self._solver, times=self._on_gpu)
                stack.enter_context(self._tuning.applied())
            yield
        self.has_run = True

    def rehearse(self, calls: Rehearse, *, launches: bool) -> None:
        """Without `launches`, Triton only compiles."""
        if "triton" not in sys.modules and find_spec("triton") is None:
            return
        from triton.runtime.jit import JITFunction

        run, self._on_gpu = JITFunction.run, False  # Nothing is timed.

        def compile_only(*args: Any, **kwargs: Any) -> Any:
            return run(*args, **kwargs | {"warmup": True})

        with patch.object(JITFunction, "run", run if launches else compile_only), self.watched():
            calls()


def versions() -> dict[str, str]:
    version = getattr(sys.modules.get("triton"), "__version__", None)
    return {"triton": version} if version else {}


def _refuse(kernel: Any, *args: object, **kwargs: object) -> NoReturn:
    raise RuntimeError(
        f"{kernel.fn.__name__} would run in Triton's interpreter, which says nothing of this "
        "device: unset TRITON_INTERPRET"
    )

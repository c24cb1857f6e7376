"""What a function's Triton kernels need of the engine. Triton is optional, and slow to import."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NoReturn
from unittest.mock import patch

from hipclaim import Declined, Device, Graph

if TYPE_CHECKING:
    from hipclaim_engines.functions.autotuning import Tuning

Rehearse = Callable[[], None]


class Launches:
    """Those of one plan."""

    def __init__(self, graph: Graph, device: Device, solver: str | None, timed: bool) -> None:
        self.graph, self._solver = graph, solver
        self._times = timed and device.kind in ("amd", "nvidia")
        self._is_plain_host = device.target.arch.startswith("host")
        self._tuning: Tuning | None = None
        self.has_run = False

    @property
    def configurations(self) -> list[str]:
        """Those that its calls have had to choose from."""
        return list(self._tuning.met) if self._tuning else []

    @property
    def taken(self) -> str | None:
        names = self._tuning.taken if self._tuning else ()
        return next(iter(names)) if len(names) == 1 else None

    @contextmanager
    def watched(self) -> Iterator[None]:
        if self._solver and not _has_triton():
            raise Declined("its solvers are Triton's configurations, and Triton is not installed")
        with ExitStack() as stack:
            # One run of Triton 3.5's interpreter breaks its compiler for the rest of the process.
            if "triton" in sys.modules and not self._is_plain_host:
                from triton.runtime import interpreter

                stack.enter_context(patch.object(interpreter.GridExecutor, "__call__", _refuse))
            if self._solver or "triton.runtime.autotuner" in sys.modules:
                from hipclaim_engines.functions.autotuning import Tuning

                self._tuning = self._tuning or Tuning(self._solver, self._times)
                stack.enter_context(self._tuning.applied())
            yield
        self.has_run = True

    def advice_on(self, error: Exception) -> str | None:
        errors = sys.modules.get("triton.compiler.errors")
        if errors and isinstance(error, errors.CompilationError) and not error.error_message:
            # Triton shows only the call of a helper that does not compile.
            while isinstance(error.__cause__, errors.CompilationError):
                error = error.__cause__
            return f"in the function that this calls, {error}"
        # Launch code often asks for a GPU, and fails, before it reaches its kernel.
        if self._is_plain_host and "triton" in sys.modules and not isinstance(error, Declined):
            return "with no GPU, a Triton kernel needs the emulator: --device host --arch gfx942"
        return None

    def rehearse(self, calls: Rehearse, *, launches: bool) -> None:
        """Without `launches`, Triton only compiles."""
        if not _has_triton():
            return
        from triton.runtime.jit import JITFunction

        run = JITFunction.run

        def compile_only(*args: Any, **kwargs: Any) -> Any:
            return run(*args, **kwargs | {"warmup": True})

        with patch.object(JITFunction, "run", run if launches else compile_only), self.watched():
            calls()


def versions() -> dict[str, str]:
    version = getattr(sys.modules.get("triton"), "__version__", None)
    return {"triton": version} if version else {}


def _has_triton() -> bool:
    return "triton" in sys.modules or find_spec("triton") is not None


def _refuse(kernel: Any, *args: object, **kwargs: object) -> NoReturn:
    raise RuntimeError(
        f"{kernel.fn.__name__} would run in Triton's interpreter, which says nothing of this "
        "device: unset TRITON_INTERPRET"
    )

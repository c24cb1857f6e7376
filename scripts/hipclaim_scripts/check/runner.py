"""Choosing the device for a check's kernel, and running its cases there."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

from hipclaim.claims.findings import FindingKind
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Gap, Outcome
from hipclaim.suite.case import Case
from hipclaim.util.errors import HipclaimError
from hipclaim_runner.case.settings import ALL_SOLVERS, Settings
from hipclaim_runner.lane.solvers import run_as_asked
from hipclaim_runner.worker import Identity
from hipclaim_scripts.check.options import Options
from hipclaim_scripts.check.pool import POOL, Fault, KeptWorker, Place, packed
from hipclaim_scripts.check.problem import bound_to
from hipclaim_scripts.check.sending.torch_state import TorchState
from hipclaim_scripts.check.sending.triton_objects import is_kernel
from hipclaim_scripts.check.served import Content
from hipclaim_scripts.check.verdict import NoDevice

_EMULATED = "gfx942"


class Runner:
    """Runs the cases of one check."""

    def __init__(
        self, kernel: Callable[..., Any], constants: Mapping[str, Any], options: Options
    ) -> None:
        _refuse_misuse(kernel)
        self.name = f"the kernel {_name_of(kernel)}".strip()
        self._kernel, self._options = bound_to(kernel, constants), options
        parcel = packed(self._kernel)
        self._has_triton, self._may_have_triton = parcel.has_triton, parcel.may_have_triton
        self._identity: Identity | None = None

    @property
    def where(self) -> str:
        assert self._identity
        if self._identity.emulates:
            return f"an emulated {self._identity.emulates}"
        return "the CPU" if self._identity.kind == "host" else self._identity.device

    def run(self, case: Case) -> Result:
        place = self._place()
        try:
            with POOL.worker(place) as worker:
                self._identity = worker.open()
                result = self._run_on(worker, case)
        except HipclaimError as error:
            needs = (
                "With no GPU, a Triton kernel needs the emulator. " * self._is_emulated_for_triton
            )
            raise NoDevice(f"No device can run {self.name}. {needs}\n{error}") from None
        if (
            place == ("host", None)
            and self._options.device != "cpu"
            and self._may_want_triton(result)
        ):
            self._has_triton = True
            return self.run(case)
        return result

    def confirmed(self, passes: Sequence[Result]) -> Identity:
        """Raises `NoDevice` if what passed was only the kernel's way of doing without one."""
        assert self._identity
        if all(result.gap is Gap.NO_KERNEL for result in passes):
            raise NoDevice(
                f"{self.name} launched nothing on {self.where}, so only PyTorch's code for the CPU "
                'ran. If that is what is to be checked, pass device="cpu".'
            )
        return self._identity

    def _may_want_triton(self, result: Result) -> bool:
        """A kernel that is in a library shows itself only as it fails on the CPU."""
        if any(finding.kind is FindingKind.UNSUPPORTED for finding in result.findings):
            return True
        return self._may_have_triton and result.outcome in (Outcome.ERROR, Outcome.QUERY_ERROR)

    @property
    def _is_emulated_for_triton(self) -> bool:
        return self._options.arch is None and self._place()[1] is not None

    def _place(self) -> Place:
        device, arch = self._options.device, self._options.arch
        if device == "cpu":
            return "host", arch
        if device in ("auto", "cuda"):
            gpu = _gpu_kind()
            if device == "cuda" and not gpu:
                raise NoDevice(f"No GPU can run {self.name}: PyTorch finds none.")
            is_emulated = arch and (arch.startswith("host") or (arch[:3] == "gfx" and gpu != "amd"))
            device = "host" if is_emulated or not (gpu or arch) else gpu or "auto"
        if device == "host" and self._has_triton:
            return device, arch or _EMULATED
        return device, arch

    def _run_on(self, worker: KeptWorker, case: Case) -> Result:
        options = self._options
        worker.content_of = partial(
            Content, self._kernel, options.numerics, options.deterministic, TorchState.now()
        )
        try:
            settings = Settings(seed=options.seed, solver=ALL_SOLVERS)
            return run_as_asked(worker, case, settings, options.timeout)
        except Fault as fault:
            return fault.result
        finally:
            worker.content_of = None


def _gpu_kind() -> str | None:
    """Only one that PyTorch can use will do. Counting them takes no part of any."""
    import torch

    if not torch.cuda.device_count():
        return None
    return "amd" if torch.version.hip else "nvidia"


def _name_of(kernel: object) -> str:
    name = getattr(kernel.func if isinstance(kernel, partial) else kernel, "__name__", "")
    return name if isinstance(name, str) and name.isidentifier() and name != "kernel" else ""


def _refuse_misuse(kernel: object) -> None:
    if is_kernel(type(kernel)):
        raise TypeError(
            "check takes the function that launches a Triton kernel and returns its output, "
            "not the kernel itself"
        )
    if not callable(kernel):
        hint = ": check calls it, on inputs of its own" * hasattr(kernel, "shape")
        raise TypeError(f"the kernel must be a function, not a {type(kernel).__name__}{hint}")
    if find_spec("torch") is None:
        raise NoDevice("A kernel is given PyTorch's tensors, so check needs it: pip install torch")

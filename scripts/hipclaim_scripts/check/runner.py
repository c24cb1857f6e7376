"""Choosing the device for a check's kernel, and running its cases there."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import Parameter
from typing import Any

from hipclaim.claims.findings import FindingKind
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Gap, Outcome
from hipclaim.suite.case import Case
from hipclaim.util.errors import HipclaimError
from hipclaim.util.pytorch import why_unusable
from hipclaim.util.signatures import kernel_parameters
from hipclaim_runner.case.settings import ALL_SOLVERS, Settings
from hipclaim_runner.lane.solvers import run_as_asked
from hipclaim_runner.worker import Identity
from hipclaim_scripts.check.options import Options
from hipclaim_scripts.check.pool import POOL, Fault, KeptWorker, Place, packed
from hipclaim_scripts.check.problem import Problems, bound_to
from hipclaim_scripts.check.sending.torch_state import TorchState
from hipclaim_scripts.check.sending.triton_objects import is_kernel
from hipclaim_scripts.check.served import Content
from hipclaim_scripts.check.verdict import NoDevice

_EMULATED = "gfx942"
_ONLY_CPU = (
    "Only its code for the CPU ran, and it reaches code that may use Triton on a GPU. "
    'If the code for the CPU is what is to be checked, pass device="cpu".'
)


class Runner:
    """Runs the cases of one check."""

    def __init__(self, kernel: Callable[..., Any], problems: Problems, options: Options) -> None:
        _refuse_misuse(kernel)
        self.name = f"the kernel {_name_of(kernel)}".strip()
        self._kernel, self._options = bound_to(kernel, problems.constants), options
        self._parameters = {each.name: each for each in kernel_parameters(self._kernel)}
        self._attributes = problems.attribute_names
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
        """A kernel that is not in the parcel shows itself only as it runs."""
        result = self._run_in_place(case)
        if self._place() != ("host", None) or self._options.device == "cpu":
            return result
        if self._lacks_a_gpu(result):
            self._has_triton = True
            try:
                return self._run_in_place(case)
            except NoDevice as error:
                raise NoDevice(f"{error}\nOn the CPU: {result.reason}") from None
        if self._may_have_triton and result.outcome is Outcome.VERIFIED:
            return self._unless_a_fallback(case, result)
        return result

    def _unless_a_fallback(self, case: Case, on_cpu: Result) -> Result:
        """Code that launches a kernel on a GPU's tensors may do without one on the CPU's."""
        identity, self._has_triton = self._identity, True
        try:
            if (emulated := self._run_in_place(case)).gap is not Gap.NO_KERNEL:
                return emulated
        except NoDevice as error:
            raise NoDevice(f"{error}\n{_ONLY_CPU}") from None
        self._identity, self._has_triton = identity, False
        return on_cpu

    def run_after(self, earlier: Case, case: Case) -> Result:
        """With whatever the kernel has kept from a call on `earlier`. Each has passed alone."""
        return self._run_in_place(case, [earlier])

    def _run_in_place(self, case: Case, earlier: Sequence[Case] = ()) -> Result:
        place = self._place()
        try:
            with POOL.worker(place) as worker:
                self._identity = worker.open()
                return self._run_on(worker, case, earlier)
        except HipclaimError as error:
            needs = (
                "With no GPU, a Triton kernel needs the emulator. " * self._is_emulated_for_triton
            )
            raise NoDevice(f"No device can run {self.name}. {needs}\n{error}") from None

    @property
    def untold(self) -> list[str]:
        """Attributes that the kernel may have under another name, with a default of its own."""
        kinds = {each.kind for each in self._parameters.values()}
        has_default = any(each.default is not each.empty for each in self._parameters.values())
        if Parameter.VAR_KEYWORD in kinds or not (has_default or Parameter.VAR_POSITIONAL in kinds):
            return []
        return [name for name in self._attributes if name not in self._parameters]

    def _told(self, case: Case) -> Callable[..., Any]:
        """An engine passes no default to `(*args, **kwargs)`, and a check's values are defaults."""
        [node] = case.graph.nodes
        kinds = {each.kind for each in self._parameters.values()}
        is_wrapper = kinds >= {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}
        if not is_wrapper or self._attributes <= self._parameters.keys():
            return self._kernel
        return partial(self._kernel, **{name: node.attrs[name] for name in self._attributes})

    def confirmed(self, passes: Sequence[Result]) -> Identity:
        """Raises `NoDevice` if what passed was only the kernel's way of doing without one."""
        assert self._identity
        if all(result.gap is Gap.NO_KERNEL for result in passes):
            raise NoDevice(
                f"{self.name} launched nothing on {self.where}, so only PyTorch's code for the CPU "
                'ran. If that is what is to be checked, pass device="cpu".'
            )
        return self._identity

    def _lacks_a_gpu(self, result: Result) -> bool:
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

    def _run_on(self, worker: KeptWorker, case: Case, earlier: Sequence[Case]) -> Result:
        options, calls = self._options, [(self._told(each), each) for each in earlier]
        worker.content_of = partial(
            Content,
            self._told(case),
            options.numerics,
            options.deterministic,
            TorchState.now(),
            calls,
        )
        try:
            settings = Settings(seed=options.seed, solver=ALL_SOLVERS)
            if earlier:  # One autotune configuration will do.
                settings = Settings(seed=options.seed, others_follow=True)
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
    function = kernel.func if isinstance(kernel, partial) else kernel
    owner = getattr(function, "__self__", None)  # Every autograd function is called `apply`.
    name = getattr(owner if isinstance(owner, type) else function, "__name__", "")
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
    if why := why_unusable():
        raise NoDevice(f"check gives a kernel PyTorch's tensors. {why}")

"""What passes between a worker and the process that owns it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hipclaim.claims.verdict import Outcome
from hipclaim.engine.device import Target
from hipclaim.engine.emulation import emulated_arch, hardware_arch
from hipclaim.util.errors import HipclaimError
from hipclaim_runner.case.blame import Progress, Stage
from hipclaim_runner.devices.discovery import Placement, Seat

if TYPE_CHECKING:  # A worker's owner loads no NumPy.
    from hipclaim_runner.case.prepared_device import PreparedDevice

# The outcomes that a lack of memory, or of something else, can lead to.
MAY_BE_FOR_WANT = (Outcome.ERROR, Outcome.QUERY_ERROR, Outcome.UNVERIFIABLE, Outcome.SKIPPED)


@dataclass(frozen=True)
class Spec:
    """What a worker opens."""

    engine: str | None  # As `--engine` takes it. With none, the worker takes jobs, not cases.
    device: str = "auto"
    arch: str | None = None
    shares_cores: bool = False  # Other workers run beside it.
    platform: str | None = None
    suite: Path | None = None  # It may have a `.rocm`, and names for a plug-in's engines.
    knobs: tuple[tuple[str, str], ...] = ()  # As `--knob` gives them.
    gpus: tuple[int, ...] = ()  # Those picked, by their numbers among the visible ones.
    seat: Seat = field(default_factory=Seat)
    placement: Placement | None = None  # Which GPU that comes to, once a worker has looked.
    is_guess: bool = False  # `auto` has chosen the device, which must then be what it seems.
    preloaded: tuple[str, ...] = ()  # Slow imports that touch no driver, made once for all workers.

    def knob_arguments(self) -> list[str]:
        return [word for name, value in self.knobs for word in ("--knob", f"{name}={value}")]


@dataclass(frozen=True)
class Identity:
    """What a worker did open."""

    kind: str
    device: str
    target: Target
    arch: str  # As claims have it: an engine may rename the target's.
    engine: str = ""
    emulates: str | None = None  # If it is emulated: the `arch` of the real GPU's claims.
    weakened: tuple[str, ...] = ()
    versions: dict[str, str] = field(default_factory=dict)
    memory_bytes: int = field(default=0, compare=False)
    gpus: int = field(default=1, compare=False)  # How many the lane may use on this machine.

    def named(self, arch: str, is_emulated: bool) -> "Identity":
        """Whatever an engine calls its target, an emulated one has claims of its own."""
        if is_emulated:
            return replace(self, arch=emulated_arch(arch), emulates=arch)
        if (gpu := hardware_arch(arch)) != arch:
            raise HipclaimError(
                f"the engine calls {self.target.arch} {arch}, a name that only the emulator's "
                f"claims have: choose another, or run it with --device host --arch {gpu}"
            )
        return replace(self, arch=arch)

    @property
    def device_arch(self) -> str:
        """As `--arch` names the device."""
        return emulated_arch(self.target.arch) if self.emulates else self.target.arch


@dataclass(frozen=True)
class Last:
    """A worker's answer, after which it is unfit for another case."""

    answer: object


@dataclass(frozen=True)
class FindSolver:
    """The answer is why the engine is sure to have none of this name, or None."""

    name: str


class CloseEngine:
    """The answer is whether the engine had anything to close. If so, it takes no more cases."""


class Enclosed(ABC):
    """A request about a case that brings its own engine."""

    @abstractmethod
    def answered(self, prepared: "PreparedDevice", progress: Progress) -> object:
        """Called in the worker, in place of `case.answer`."""


def difference(wanted: Identity, found: Identity) -> str | None:
    """Why results from `found` do not belong in a report on `wanted`. Products may differ."""
    ours, theirs = _traits(wanted), _traits(found)
    for name in ours | theirs:
        if ours.get(name) != theirs.get(name):
            return f"its {name} is {theirs.get(name)!r}, not {ours.get(name)!r}"
    return None


def _traits(identity: Identity) -> dict[str, object]:
    return {
        "device": identity.kind,
        "engine": identity.engine,
        "architecture": identity.arch,
        "target": identity.target,
        "list of features": identity.device.partition(":")[2] if identity.kind == "amd" else "",
        "list of weaknesses": identity.weakened,
        **{f"version of {name}": version for name, version in identity.versions.items()},
    }


class WorkerError(HipclaimError):
    """A worker does not start."""


class WorkerLost(HipclaimError):
    """A job ended its worker, or reached its time limit."""

    def __init__(self, message: str, stage: Stage, timed_out: bool) -> None:
        super().__init__(message)
        self.stage = stage
        self.timed_out = timed_out

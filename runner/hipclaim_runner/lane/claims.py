"""The claims that apply to a lane, and why the lane may be too weak to confirm them."""

from dataclasses import dataclass
from functools import cached_property

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.ledger import Ledger
from hipclaim.claims.sidecar import Claim
from hipclaim.engine.solver import switches
from hipclaim.suite.bundle import UNLISTED, Entry
from hipclaim.suite.config import KnownFailure
from hipclaim.suite.metadata import FILLS
from hipclaim.suite.suite import PROJECT_FILE
from hipclaim.util.errors import FileError, HipclaimError, shown
from hipclaim.util.files import is_present
from hipclaim.util.printing import first_line, storable
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.devices import KINDS, runs_on_cpu
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.worker import Identity


@dataclass
class Claims:
    """The claims of one engine on one target."""

    identity: Identity
    ledger: Ledger

    def problem(self, entry: Entry) -> FileError | None:
        sidecar = self.ledger.sidecar(entry.bundle)
        return sidecar if isinstance(sidecar, FileError) else None

    def holds(self, entry: Entry) -> bool:
        return self._holds_on(self.claimant.arch, entry)

    def hardware_claiming(self, entry: Entry) -> str | None:
        """The GPU that this lane emulates, if the case is claimed for it."""
        gpu = self.identity.emulates
        return gpu if gpu and self._holds_on(gpu, entry) else None

    def _holds_on(self, arch: str, entry: Entry) -> bool:
        sidecar = self.ledger.sidecar(entry.bundle)
        if isinstance(sidecar, FileError):
            return False
        engine, _, platform = self.claimant
        ids = sidecar.claims.get(engine, ()) if entry.id == UNLISTED else (entry.id,)
        return any(Claim(engine, case, arch, platform) in sidecar for case in ids)

    @cached_property
    def claimant(self) -> Claimant:
        return Claimant(self.identity.engine, self.identity.arch, self.identity.target.platform)

    def of_other_engines(self) -> dict[str, int]:
        """How many claims each has on this target."""
        ours, counts = self.claimant, sorted(self.ledger.claimants.items())
        return {c.engine: n for c, n in counts if c[1:] == ours[1:] and c != ours}

    def refuse_wrong_lane(self, request: LaneRequest, passed_over: dict[str, str]) -> None:
        """A default must not stand in for the engine or the device that the claims are about."""
        others, dashes = self.of_other_engines(), request.dashes
        if others and not request.engine_is_named and self.claimant not in self.ledger.claimants:
            project = request.suite.root / PROJECT_FILE
            unnamed = f"{shown(project)} names none"
            if not is_present(project):
                unnamed = f"no {PROJECT_FILE} was found in {request.suite.root}"
            raise HipclaimError(
                f"no engine was named ({unnamed}), and the claims on {self.claimant.arch} are all "
                f"of {', '.join(others)}, not of {self.claimant.engine}: give {dashes}engine"
            )
        if request.require_claims and (missed := self._on_devices(passed_over)):
            causes = (f"\n  not {kind}: {first_line(why)}" for kind, why in passed_over.items())
            raise HipclaimError(
                f"{self.claimant.engine} has claims on {', '.join(missed)}, but the device that "
                f"opened is {self.identity.kind}: with {dashes}require-claims, say which is "
                f"meant by {dashes}device or {dashes}arch{''.join(causes)}"
            )

    def _on_devices(self, passed_over: dict[str, str]) -> list[str]:
        """The architectures with claims of this engine that these kinds of device may have."""

        def is_missed(arch: str) -> bool:
            kinds = [name for name, kind in KINDS.items() if arch.startswith(kind.arch_prefix)]
            # An engine may give a GPU a name of its own.
            return kinds[0] in passed_over if kinds else runs_on_cpu(self.identity.kind)

        engine, arch, platform = self.claimant
        ours = (c for c in self.ledger.claimants if (c.engine, c.platform) == (engine, platform))
        return sorted(c.arch for c in ours if passed_over and c.arch != arch and is_missed(c.arch))


def weaknesses(identity: Identity, settings: Settings) -> tuple[str, ...]:
    """Why a lane checks less than a claim stands for."""
    narrowed = [] if settings.fills == FILLS else [f"narrowed fills ({', '.join(settings.fills)})"]
    if settings.reference == "golden":
        narrowed.append("golden data alone, which judges only the own fill")
    return (*identity.weakened, *narrowed, *_limits_on_solvers(settings))


def _limits_on_solvers(settings: Settings) -> tuple[str, ...]:
    forced = [f"a forced solver ({settings.solver})"] if settings.forced_solver is not None else []
    found = (*forced, *(f"{name}={value}" for name, value in switches().items()))
    return tuple(map(storable, found))


def is_partial(settings: Settings, known: KnownFailure) -> bool:
    """Whether a pass is too narrow to show that this failure is gone."""
    return settings.fills != FILLS or (not known.solvers and bool(_limits_on_solvers(settings)))

"""What a worker can be asked about a case. One that ends short of its answer gives a `Result`."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from hipclaim.claims.report import Result
from hipclaim.suite.case import Case
from hipclaim_runner.case.settings import Settings

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Candidate:
    """One way to compute a problem."""

    solver: str
    id: int | None = None  # Only a `SolverEngine` has ids and parameters.
    parameters: str = ""


@dataclass(frozen=True)
class SolverList:
    names: tuple[str, ...] = ()  # Those that apply, or the forced one.
    candidates: tuple[Candidate, ...] = ()


@dataclass(frozen=True)
class Timing:
    seconds: tuple[float, ...]  # Of each sample.
    solver: str | None = None
    parameters: str = ""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class CaseRequest(Generic[Answer]):
    case: Case
    settings: Settings


class Verify(CaseRequest[Result]):
    """Take the case as far as its `enforcement_level` asks."""


@dataclass(frozen=True)
class Time(CaseRequest[Timing]):
    """Verify the case, unless this worker has with these settings, and then time it."""

    samples: int
    unverified: bool = False  # Such times may order candidates, and no more.


@dataclass(frozen=True)
class ListSolvers(CaseRequest[SolverList]):
    """Nothing is built."""

    with_candidates: bool = False

"""Spreading a lane over pytest-xdist's processes: the controller's end, and each process's."""

import math
import os
import pickle
import socket
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest

from hipclaim.claims.ledger import Ledger
from hipclaim.suite.bundle import Entry
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import HipclaimError
from hipclaim.util.printing import storable
from hipclaim_runner.devices.discovery import Seat
from hipclaim_runner.lane.claims import Claims
from hipclaim_runner.lane.interruption import signals_held_back
from hipclaim_runner.lane.pytest.pulse import watch_nodes
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.lane.rows import CaseRunner
from hipclaim_runner.worker import Identity, Worker, processes


@dataclass(frozen=True)
class Assignment:
    request: LaneRequest
    identity: Identity
    suite_folder: str
    bundles: tuple[str, ...]
    tests: frozenset[str]
    seconds_left: float = math.inf

    @classmethod
    def of(cls, request: LaneRequest, identity: Identity, entries: Iterable[Entry]) -> "Assignment":
        root, here, listed = request.suite.root, Path.cwd(), list(entries)
        # Another machine's checkout may lie anywhere, so long as its worker starts in it.
        related = root.is_relative_to(here) or here.is_relative_to(root)
        folder = os.path.relpath(root) if related else str(root)
        bundles = tuple(dict.fromkeys(entry.bundle.name for entry in listed))
        return cls(request, identity, folder, bundles, frozenset(entry.test for entry in listed))

    def here(self) -> "Assignment":
        """With this machine's copy of the suite."""
        root = Path(os.path.normpath(Path(self.suite_folder).absolute()))
        if (suite := Suite.at(root)) is None:
            raise HipclaimError(f"it has no suite at {root}; point it to one with //chdir=DIR")
        spec = replace(self.request.spec, suite=root)
        return replace(self, request=replace(self.request, suite=suite, spec=spec))

    def entries(self) -> list[Entry]:
        suite = self.request.suite
        listed = suite.entries(map(suite.bundle, self.bundles))
        return [entry for entry in listed if entry.test in self.tests]


_INPUT_KEY = "hipclaim_lane"


class Spreader:
    """On the controller: gives each xdist process its assignment and its seat."""

    def __init__(
        self,
        assignment: Assignment,
        remote_machines: Iterable[str] = (),
        deadline: float = math.inf,
    ) -> None:
        """xdist's local processes come first, and then one for each of `remote_machines`."""
        self._assignment = assignment
        self._remote_machines = list(remote_machines)
        self._deadline = deadline

    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: list[Any]) -> None:
        self._specs = specs
        self._local = len(specs) - len(self._remote_machines)
        # xdist would copy our pytest into each remote checkout, over the one installed there.
        _node_manager(config).roots = []
        watch_nodes(_node_manager(config))

    def pytest_configure_node(self, node: Any) -> None:
        # The process that replaces a lost one has the same spec, and so the same seat.
        position = next(at for at, spec in enumerate(self._specs) if spec is node.gateway.spec)
        machines = [socket.gethostname()] * self._local + self._remote_machines
        machine, request = machines[position], self._assignment.request
        seat = Seat(machines[:position].count(machine), machines.count(machine))
        request = replace(request, spec=replace(request.spec, shares_cores=True, seat=seat))
        left = self._deadline - time.monotonic()
        assignment = replace(self._assignment, request=request, seconds_left=left)
        node.workerinput[_INPUT_KEY] = (pickle.dumps(assignment), position < self._local)
        # xdist sends the command line too, and only as UTF-8, which a path need not be.
        node.workerinput["mainargv"] = list(map(storable, node.workerinput["mainargv"]))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # xdist would give a process that is in the middle of a case ten seconds more.
        cut_short = session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if cut_short and (manager := _node_manager(session.config)):
            manager.EXIT_TIMEOUT = 0.5


class UndisturbedStart:
    """A process that is signalled, or abandoned, while xdist starts it prints a traceback.

    Not for remote workers, whose start may hang.
    """

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._starting = ExitStack()
        session.config.add_cleanup(self._starting.close)
        self._starting.enter_context(signals_held_back())

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        self._starting.close()  # From here on, pytest lets xdist end its processes.


def _node_manager(config: Any) -> Any:
    return config.pluginmanager.getplugin("dsession").nodemanager


def join_lane(config: Any) -> tuple[Assignment, CaseRunner]:
    """In an xdist process: get ready to run the cases that the controller sends."""
    pickled, is_local = config.workerinput[_INPUT_KEY]
    assignment: Assignment = pickle.loads(pickled)
    if is_local:
        processes.die_with_parent()
    else:
        assignment = assignment.here()
    worker = Worker(assignment.request.spec, assignment.identity)
    config.add_cleanup(worker.close)
    deadline = time.monotonic() + assignment.seconds_left
    claims = Claims(assignment.identity, Ledger(assignment.request.suite))
    return assignment, CaseRunner(assignment.request, claims, worker, deadline)

"""Shrinking from start to end: find, fail, reduce, confirm, save."""

import shlex
import signal
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from hipclaim.claims.report import Result
from hipclaim.engine.tuning import TUNING_STORE
from hipclaim.graph.graph import Graph
from hipclaim.ops.registry import HOW_TO_LOAD, ops_arguments
from hipclaim.suite.bundle import Entry
from hipclaim.suite.case import Case
from hipclaim.suite.memory_rules import check_rules
from hipclaim.suite.metadata import FILLS
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FieldError, HipclaimError, shown
from hipclaim.util.printing import counted, say
from hipclaim.util.time_limits import alarm, handled
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.lane.interruption import signals_as_interrupt
from hipclaim_runner.lane.start import Configuration
from hipclaim_runner.worker import Spec, Worker, WorkerError
from hipclaim_scripts.claims.survey import find_case
from hipclaim_scripts.commands.shrink.saving import resized, save, suite_at
from hipclaim_scripts.commands.shrink.search import Search
from hipclaim_scripts.commands.shrink.sketch import whole_numbers
from hipclaim_scripts.commands.shrink.solver_choice import SolverChoice, store_for
from hipclaim_scripts.commands.shrink.symptom import SHRINKABLE, Symptom

_SEEDS_TO_TRY = 8
_STORE_FILE = "shrunk.tuning.jsonl"


@dataclass(frozen=True)
class ShrinkRequest:
    test: str
    suite: Suite
    spec: Spec
    settings: Settings  # With no configuration yet: that depends on what the worker opens.
    config_file: Path | None
    timeout: float | None
    output: Path
    budget: float


@dataclass(frozen=True)
class Reproducer:
    case: Case
    needs_flags: bool
    result: Result | None = None  # Of its run from disk, if that failed the same way.


def shrink(request: ShrinkRequest) -> None:
    case, output = find_case(request.suite, request.test), suite_at(request.output)
    with Worker(request.spec) as worker, signals_as_interrupt():
        session = _Session(request, case, output, worker)
        reproducer = None
        with suppress(KeyboardInterrupt, WorkerError):
            session.reduce(worker)
            worker.close()
            reproducer = session.confirm()
        reproducer = reproducer or Reproducer(session.steps[-1], needs_flags=True)
        with handled(signal.SIG_IGN, signal.SIGINT, signal.SIGTERM):
            entry = session.save(reproducer)
    say(["After:", *_described(entry.load().graph)])
    if reproducer.result:
        say(_indented(reproducer.result))
    else:
        say("Warning: the saved case was not seen to fail again. It may fail only at times.")
    say(session.lost_entries(entry.test, reproducer.needs_flags))
    command = session.command(entry.test, reproducer.needs_flags)
    say([f"Saved {shown(entry.bundle.path)}. To run it:", f"  {command}"])


class _Session:
    def __init__(self, request: ShrinkRequest, case: Case, output: Suite, worker: Worker) -> None:
        """Raises `HipclaimError` unless the case fails in a way that can be shrunk."""
        self._request, self._case, self._output = request, case, output
        self._identity = identity = worker.open()
        self._configuration = Configuration.find(request.suite, request.config_file, identity)
        asked = replace(request.settings, config=self._configuration.entries)
        self._choice = SolverChoice.of(worker, case, asked, request.timeout)
        self._settings = self._choice.applied_to(asked)
        plain_config = Configuration.find(output, None, identity).entries
        self._plain = Settings(config=plain_config, solver=self._settings.solver)
        self._store = output.root / _STORE_FILE
        if self._choice.tuned:
            TUNING_STORE.check(self._store, "--output")
        self._runs = 0
        self.steps = [case]  # Ever simpler cases that failed the same way.
        result = worker.run(case, self._settings, request.timeout)
        where = f"{case.test} is {result.outcome} for {identity.engine} on {identity.arch}"
        if result.outcome not in SHRINKABLE:
            cause = f"{where}, so there is no fault of the engine's to shrink\n{result.reason}"
            raise HipclaimError(cause.strip())
        self._symptom = Symptom.of(result.outcome, result.findings[0])
        say([f"Before: {case.test}", *_described(case.graph), *_indented(result)])

    def reduce(self, worker: Worker) -> None:
        case, budget = self._case, self._request.budget
        if reason := _reason_to_keep_whole(case):
            say(f"Kept whole: {reason}.")
            return

        def fails(graph: Graph) -> bool:
            smaller = resized(case, graph)
            try:
                check_rules(smaller.metadata, graph)
            except FieldError:  # Such as a view that no longer fits in its owner.
                return False
            return self._failure(worker, smaller, self._settings) is not None

        search = Search(case.graph, fails)
        try:
            say(f"Shrinking for up to {budget:g} s. Ctrl-C saves the best so far.")
            with alarm(budget, BudgetSpent):
                if case.golden.inputs and not fails(case.graph):
                    say("Kept whole: it fails only with its golden data, which has one size.")
                    return
                search.run()
            ending = "No simpler case that was tried fails the same way"
        except BudgetSpent:
            ending = "The budget is spent; shrink the saved case to go on"
        except KeyboardInterrupt:
            ending = "Interrupted"
        except WorkerError as error:
            ending = f"Stopped, as {error}"
        self.steps += [resized(case, graph) for graph in search.steps[1:]]
        say(f"{ending} ({counted(len(self.steps) - 1, 'step')}, {counted(self._runs, 'run')}).")

    def confirm(self) -> Reproducer | None:
        """The simplest that fails as `run` will meet it: from disk, and in a new process."""
        last = len(self.steps) - 1
        for position in dict.fromkeys((last, len(self.steps) // 2, 0)):
            for reproducer in self._variants(self.steps[position]):
                if result := self._failure_from_disk(reproducer):
                    if position < last:
                        say("The simplest case did not fail again, so this is an earlier one.")
                    return replace(reproducer, result=result)
        return None

    def save(self, reproducer: Reproducer) -> Entry:
        if reproducer.needs_flags and self._choice.tuned:
            store_for(reproducer.case.graph, self._choice.tuned, self._store)
        return save(reproducer.case, self._output)

    def command(self, test: str, needs_flags: bool) -> str:
        request, settings, config = self._request, self._settings, self._configuration.path
        flags = {
            "--suite": shown(self._output.root),
            "--engine": request.spec.engine,
            "--device": self._identity.kind,
            "--arch": self._identity.target.arch,
            "--filter": test,
            "--solver": settings.solver,
            "--timeout": f"{request.timeout:g}" if request.timeout else None,
        }
        if needs_flags:
            flags["--reference"] = None if settings.reference == "auto" else settings.reference
            flags["--seed"] = None if settings.seed is None else str(settings.seed)
            flags["--fills"] = None if settings.fills == FILLS else ",".join(settings.fills)
            flags["--store"] = shown(self._store) if self._choice.tuned else None
            flags["--config"] = shown(config) if config else None
        words = (word for flag, value in flags.items() if value for word in (flag, value))
        return shlex.join(
            ["hipclaim", "run", *words, *request.spec.knob_arguments(), *ops_arguments()]
        )

    def lost_entries(self, test: str, needs_flags: bool) -> Iterator[str]:
        """Entries go by test name, so one that judged the original may miss the saved case."""
        settings = self._settings if needs_flags else self._plain
        kept = set(settings.config.for_test(test))
        had = self._settings.config.for_test(self._case.test)
        for entry in (*had.numerics, *had.tolerance_overrides, *had.validator_overrides):
            if entry not in kept:
                yield (
                    f"Note: {entry.label} of the configuration judged the original, but not the "
                    f"saved case. To judge both alike, give its suite that entry for {test}."
                )

    def _variants(self, case: Case) -> Iterator[Reproducer]:
        yield Reproducer(case, needs_flags=False)
        if self._settings.seed is not None:
            # No seed in the metadata gives the same inputs as --seed, but some may fail too.
            for seed in range(_SEEDS_TO_TRY):
                reseeded = replace(case, metadata=structs.replace(case.metadata, seed=seed))
                yield Reproducer(reseeded, needs_flags=False)
        yield Reproducer(case, needs_flags=True)

    def _failure_from_disk(self, reproducer: Reproducer) -> Result | None:
        settings = self._settings if reproducer.needs_flags else self._plain
        with TemporaryDirectory() as folder, Worker(self._request.spec, self._identity) as worker:
            case = save(reproducer.case, suite_at(Path(folder))).load()
            if reproducer.needs_flags:  # Under its old name, which the configuration knows.
                case = replace(case, test=self._case.test)
            return self._failure(worker, case, settings)

    def _failure(self, worker: Worker, case: Case, settings: Settings) -> Result | None:
        self._runs += 1
        result = worker.run(case, settings, self._request.timeout)
        return result if self._symptom.shows_in(result, self._case.graph) else None


def _reason_to_keep_whole(case: Case) -> str | None:
    if case.metadata.expected_rejection:
        return "it is invalid on purpose"
    if unknown := [node.type for node in case.graph.nodes if node.op is None]:
        return f"the shape rules of {unknown[0]} are not known ({HOW_TO_LOAD})"
    if any(tensor.ragged for tensor in case.graph.tensors.values()):
        return "the offsets of a ragged tensor cannot follow a resize"
    return None


def _described(graph: Graph) -> Iterator[str]:
    for node in graph.nodes:
        numbers = (f"{name} {list(value)}" for name, value in whole_numbers(node).items())
        yield "  " + "  ".join([node.op_name, *numbers])
    for tensor in graph.tensors.values():
        memory = "virtual" if tensor.virtual else f"strides {list(tensor.strides)}"
        yield f"    {tensor.label}: {tensor.dtype} {list(tensor.dims)}, {memory}"


def _indented(result: Result) -> list[str]:
    return [f"  {line}" for line in f"{result.outcome}: {result.reason}".splitlines()]


class BudgetSpent(BaseException):
    """Like Ctrl-C, it must pass through code that catches `Exception`."""

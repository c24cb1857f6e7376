"""Tests the bounds from both sides: a real library must pass, and fail when it is 3% off."""

import json
import os
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import click
import msgspec

from hipclaim import Buffer, Device, Graph, Plan
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Outcome
from hipclaim.suite.case import Case
from hipclaim.suite.config import EngineConfig
from hipclaim.suite.suite import TIERS, Suite
from hipclaim.util.errors import HipclaimError
from hipclaim_engines.pytorch import Engine
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.lane.selection import select
from hipclaim_runner.lane.start import Configuration
from hipclaim_runner.worker import Spec, Worker, default_timeout

SCALE = 1.03
_JUDGED = (Outcome.VERIFIED, Outcome.WRONG)
_NOT_RUN = (Outcome.DECLINED, Outcome.SKIPPED, Outcome.ACCEPTED, Outcome.BUILT)


class Scaled(Engine):
    """TORCH_ENGINE, with each floating output multiplied by `SCALE`."""

    def build(self, graph: Graph, device: Device) -> Plan:
        from hipclaim_engines.pytorch.backend import wrapped

        plan = super().build(graph, device)

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            plan.run(buffers, workspace)
            for tensor in (tensor for tensor in graph.outputs if tensor.type.is_float):
                output = wrapped(tensor, buffers[tensor.uid], device.kind)
                output.copy_(output.double() * SCALE)

        return replace(plan, run=run)


@dataclass(frozen=True)
class SeededRun:
    case: Case
    seed: int | None  # None is what a lane has by default.
    result: Result
    known: str | None  # The reason of the known failure that covers the case.

    @property
    def op_and_type(self) -> tuple[str, str]:
        graph = self.case.graph
        narrowest = min((t.type for t in graph.outputs), key=lambda t: t.precision or 99)
        return graph.nodes[0].op_name + ("+fused" if graph.nodes[1:] else ""), narrowest.label


@dataclass(frozen=True)
class Experiment:
    suite: Suite
    device: str
    workers: int
    budget: float
    rows: TextIO | None

    def run(self, engine: str, cases: Iterable[Case], seeds: int) -> list[SeededRun]:
        """A case's seeds all go to one worker, whose library has chosen its kernels by then."""
        deadline, waiting = time.monotonic() + self.budget, deque(sorted(cases, key=Case.work))
        spec, runs = Spec(engine, self.device, shares_cores=self.workers > 1), []

        def work(worker: Worker) -> None:
            config = Configuration.find(self.suite, None, worker.open()).entries
            while time.monotonic() < deadline and (case := _next(waiting)):
                for run in _each_seed(worker, case, seeds, config, deadline):
                    runs.append(run)
                    self._save(engine, run)

        with ExitStack() as stack, ThreadPoolExecutor(self.workers) as threads:
            workers = [stack.enter_context(Worker(spec)) for _ in range(self.workers)]
            [identity, *_] = threads.map(Worker.open, workers)
            versions = ", ".join(f"{name} {version}" for name, version in identity.versions.items())
            click.echo(f"on {identity.device} ({versions})")
            list(threads.map(work, workers))
        if time.monotonic() >= deadline:
            click.echo(f"OUT OF TIME, with {len(waiting)} cases not begun")
        return runs

    def _save(self, engine: str, run: SeededRun) -> None:
        if self.rows:
            row = {"test": run.case.test, "seed": run.seed, "scaled": engine != Engine.name}
            click.echo(json.dumps(row | msgspec.to_builtins(run.result)), self.rows)


def _next(waiting: deque[Case]) -> Case | None:
    try:
        return waiting.popleft()
    except IndexError:  # Another thread may take the last one at any time.
        return None


def _each_seed(
    worker: Worker, case: Case, seeds: int, config: EngineConfig, deadline: float
) -> Iterator[SeededRun]:
    for seed in (None, *range(1, seeds)):
        limit = min(default_timeout(case, worker.open().kind), deadline - time.monotonic())
        result = worker.run(case, Settings(seed=seed, config=config), max(limit, 0.001))
        if time.monotonic() >= deadline:
            return
        known = config.known_failure(case.test, result.solver)
        yield SeededRun(case, seed, result, known.reason if known else None)
        if result.outcome not in _JUDGED:
            return


def print_failures(runs: list[SeededRun]) -> int:
    """Returns how many are not known failures."""
    failed = [run for run in runs if run.result.outcome not in (Outcome.VERIFIED, *_NOT_RUN)]
    groups = defaultdict(list)
    for run in failed:
        first = run.result.findings[0]
        cause = " ".join(filter(None, (first.kind, first.tensor, first.exception)))
        kind = f"{' '.join(run.op_and_type)}: {run.result.outcome}: {cause}"
        groups[f"known: {run.known}" if run.known else kind].append(run)
    for label, group in sorted(groups.items()):
        cases, example = len({run.case.test for run in group}), group[0]
        click.echo(f"{len(group):5} runs of {cases} cases, {label}")
        seed = f" --seed {example.seed}" if example.seed else ""
        click.echo(f"      such as {example.case.test}{seed}")
    return sum(run.known is None for run in failed)


def print_bounds_used(runs: list[SeededRun]) -> None:
    used: defaultdict[str, dict[str, float]] = defaultdict(dict)
    counts: Counter[str] = Counter()
    for run in (run for run in runs if run.result.outcome is Outcome.VERIFIED):
        op, dtype = run.op_and_type
        used[op][dtype] = max(used[op].get(dtype, 0), run.result.bound_used or 0)
        counts[op] += 1
    click.echo("Verified runs, and the largest bound_used by the narrowest output's type:")
    for op, by_type in sorted(used.items()):
        shares = "  ".join(f"{dtype} {share:.3f}" for dtype, share in sorted(by_type.items()))
        click.echo(f"{counts[op]:6} {op:36} {shares}")


def print_survivors(runs: list[SeededRun]) -> None:
    others = [run for run in runs if run.result.outcome is not Outcome.WRONG]
    wrong = len(runs) - len(others)
    click.echo(f"{wrong} of {len(runs)} cases are wrong ({wrong / max(len(runs), 1):.1%})")
    for run in sorted(others, key=lambda run: run.case.test):
        result = run.result
        click.echo(f"  {result.outcome}, bound_used {result.bound_used}: {run.case.test}")


@click.command()
@click.option("--suite", "folder", type=Path, default=Path(__file__).parents[1])
@click.option("--device", default="auto")
@click.option("--tier", type=click.Choice(TIERS), default="standard")
@click.option("--filter", "filters", multiple=True, help="Only the test names that match.")
@click.option("--seeds", type=click.IntRange(1), default=10, help="Runs of each case.")
@click.option("-n", "workers", type=click.IntRange(1), default=os.cpu_count())
@click.option(
    "--budget", type=float, default=float("inf"), help="Seconds for each of the two passes."
)
@click.option("--rows", type=click.File("w", lazy=False), help="Save each result as JSON Lines.")
def bounds(
    folder: Path,
    device: str,
    tier: str,
    filters: tuple[str, ...],
    seeds: int,
    workers: int,
    budget: float,
    rows: TextIO | None,
) -> None:
    """Run TORCH_ENGINE on each seed, then once with its floating outputs scaled.

    Exits 1 if a run fails that is no known failure, and 2 if none is judged.
    """
    suite = Suite.find(folder)
    selection = select(suite, tier, filters)
    selection.require_cases()
    loaded = (entry.load() for entry in selection.entries)
    cases = [case for case in loaded if not case.metadata.expected_rejection]
    experiment = Experiment(suite, device, workers, budget, rows)

    runs = experiment.run(Engine.name, cases, seeds)
    outcomes = Counter(run.result.outcome for run in runs)
    judged = [run for run in runs if run.result.outcome in _JUDGED]
    click.echo(f"{len(judged)} runs of {len({run.case.test for run in judged})} cases were judged")
    click.echo(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    unexplained = print_failures(runs)
    if not judged:
        raise HipclaimError("no case was judged")
    print_bounds_used(runs)

    click.echo(f"\nWith each floating output scaled by {SCALE}, for the cases that passed")
    passed = [run.case for run in runs if not run.seed and run.result.outcome is Outcome.VERIFIED]
    floating = [case for case in passed if any(t.type.is_float for t in case.graph.outputs)]
    print_survivors(experiment.run(f"{__file__}:Scaled", floating, 1))
    raise SystemExit(1 if unexplained else 0)


if __name__ == "__main__":
    try:
        bounds()
    except HipclaimError as error:
        click.echo(f"Error: {error}", err=True)
        raise SystemExit(2) from None

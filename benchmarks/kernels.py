"""HIP_ENGINE, tuned and verified, against the vendor's libraries in the same run."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import click
import torch

from benchmarks.builds import OrderBook
from benchmarks.speed.resnet50 import DIRECTIONS, layers
from benchmarks.vendor import vendor_calls
from hipclaim.authoring.ops.attention import attention
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.problem import Draft
from hipclaim.authoring.sweep import write_sweep
from hipclaim.claims.report import Result
from hipclaim.engine.device import Target
from hipclaim.engine.solver import parse_parameters, with_parameters
from hipclaim.suite.case import Case
from hipclaim.suite.suite import Suite
from hipclaim_engines.hip import Engine
from hipclaim_runner.case import solving
from hipclaim_runner.case.case import answer
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.requests import Candidate, Time, Timing
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.devices import open_device
from hipclaim_runner.devices.compile.hiprtc import Hiprtc
from hipclaim_runner.devices.compile.nvrtc import Nvrtc
from hipclaim_runner.devices.compile.source import Source

SEARCH_SAMPLES, SAMPLES = 3, 15
# A solver whose estimate is this many times the lowest is not tried.
HOPELESS = 4
# Long enough for PyTorch to queue its kernels behind it.
DELAY_CYCLES = 1_000_000


def products() -> Iterator[Draft]:
    """As a linear layer has them, with b stored as N x K."""
    for dtype, n, m in product(("fp16", "bf16"), (4096, 14336), (16, 512, 2049, 8192)):
        yield matmul((m, 4096), (4096, n)).stored(dtype, b="transposed")


def attentions() -> Iterator[Draft]:
    for size, causal in product((64, 128), (False, True)):
        yield attention("Sdpa", (1, 2048 // size, 4096, size), causal=causal).stored("bf16")


def convolutions(direction: str, storage: str) -> Iterator[Draft]:
    return (layer.problem(direction).stored(storage) for layer in layers())


WORK: Mapping[str, Callable[[], Iterator[Draft]]] = {
    "matmul": products,
    "attention": attentions,
    **{
        name + suffix: partial(convolutions, direction, storage)
        for suffix, storage in (("", "fp16 channels_last"), ("-fp32", "fp32"))
        for name, direction in zip(("forward", "data", "weights"), DIRECTIONS, strict=True)
    },
}


def cases_of(work: str) -> list[Case]:
    with TemporaryDirectory() as folder:
        write_sweep(Path(folder, "bundles/quick", work, "Large"), WORK[work]())
        return [entry.load() for entry in Suite.find(Path(folder)).entries()]


def candidates_for(case: Case, target: Target) -> list[Candidate]:
    """The first is what the engine chooses untuned."""
    engine = Engine()
    estimates = {s.solver.name: s.estimate for s in engine.standings(case.graph, target)}
    applying = {name: seconds for name, seconds in estimates.items() if seconds is not None}
    names = [n for n, seconds in applying.items() if seconds <= HOPELESS * min(applying.values())]
    return [one for name in names for one in solving.candidates(engine, name, case.graph, target)]


def sources_for(cases: list[Case], target: Target) -> list[Source]:
    engine, book = Engine(), OrderBook(target)
    for case in cases:
        for one in candidates_for(case, target):
            engine.build(case.graph, book, one.solver, parse_parameters(one.parameters))
    return list(book.variants)


def compile_into_cache(arch: str, source: Source) -> None:
    (Nvrtc(arch) if arch.startswith("sm_") else Hiprtc(arch)).compile(source)


def own_seconds(case: Case, prepared: PreparedDevice, one: Candidate, verified: bool) -> float:
    settings = Settings(solver=one.solver, parameters=parse_parameters(one.parameters))
    request = Time(case, settings, SAMPLES if verified else SEARCH_SAMPLES, unverified=not verified)
    timing: object = answer(request, Engine(), prepared, lambda stage: None)
    if not isinstance(timing, Timing):
        why = timing.reason if isinstance(timing, Result) else timing
        raise click.ClickException(f"{case.test} with {one}: {why}")
    return median(timing.seconds)


def vendor_seconds(run: Callable[[], object]) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times = []
    for _ in range(SAMPLES):
        torch.cuda._sleep(DELAY_CYCLES)
        start.record()
        run()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) / 1000)
    return float(median(times))


def compare(case: Case, prepared: PreparedDevice, shows_all: bool) -> tuple[float, float, float]:
    """TFLOP/s, and the speed beside the vendor's: tuned, and untuned."""
    candidates = candidates_for(case, prepared.device.target)
    times = {one: own_seconds(case, prepared, one, verified=False) for one in candidates}
    best, *others = sorted(times, key=times.__getitem__)
    tuned = own_seconds(case, prepared, best, verified=True)
    [node] = case.graph.nodes
    vendor, library = min((vendor_seconds(run), name) for name, run in vendor_calls(node).items())
    click.echo(f"{case.test}: {vendor / tuned:.2f} of {library}, {vendor * 1e6:.1f} us", err=True)
    for one, seconds in ((best, tuned), *((one, times[one]) for one in others if shows_all)):
        name = with_parameters(one.solver, one.parameters)
        click.echo(f"  {seconds * 1e6:9.1f} us  {name}", err=True)
    operations = case.work() * (1 if node.attrs.get("causal_mask") else 2)
    return 1e-12 * operations / tuned, vendor / tuned, vendor / times[candidates[0]]


@click.command()
@click.argument("works", nargs=-1, type=click.Choice(list(WORK)))
@click.option("--device", type=click.Choice(["amd", "nvidia"]), default="nvidia", show_default=True)
@click.option("--candidates", "shows_all", is_flag=True, help="Show the time of every candidate.")
def main(works: tuple[str, ...], device: str, shows_all: bool) -> None:
    """Prints geometric means. forward, data and weights are ResNet-50's convolutions and their
    gradients, in fp16 with channels last, or in fp32 and NCHW."""
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    cases = {work: cases_of(work) for work in works or WORK}
    # The pool forks before the device is open.
    with get_context("fork").Pool() as pool:
        prepared = PreparedDevice(open_device(device))
        target = prepared.device.target
        sources = sources_for([case for some in cases.values() for case in some], target)
        pool.map(partial(compile_into_cache, target.arch), sources, chunksize=1)
    lines = [
        f"{prepared.device.name}; PyTorch {torch.__version__}, cuDNN or MIOpen "
        f"{torch.backends.cudnn.version()}\n",
        "| Work | Cases | TFLOP/s | Of the vendor's speed | The same, untuned |",
        "|---|---|---|---|---|",
    ]
    for work, some in cases.items():
        columns = zip(*(compare(case, prepared, shows_all) for case in some), strict=True)
        speed, tuned, untuned = map(geometric_mean, columns)
        lines.append(f"| {work} | {len(some)} | {speed:.0f} | {tuned:.2f} | {untuned:.2f} |")
        click.echo(lines[-1], err=True)
    click.echo("\n".join(lines))


if __name__ == "__main__":
    main()

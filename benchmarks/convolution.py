"""Tuned HIP_ENGINE against the vendor's library and the naive solver, on ResNet-50 in fp32."""

import subprocess
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import click
import torch

from benchmarks.speed.process import HIPCLAIM
from benchmarks.speed.resnet50 import BATCH, DIRECTIONS, layers
from benchmarks.vendor import vendor_convolution
from hipclaim.authoring.sweep import write_sweep
from hipclaim.engine.tuning import Store
from hipclaim.suite.case import Case
from hipclaim.suite.suite import Suite
from hipclaim_engines.hip import Engine
from hipclaim_runner.case.case import answer
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.requests import Time, Timing
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.devices import open_device

SAMPLES = 15
# Long enough for PyTorch to queue its kernels behind it.
DELAY_CYCLES = 1_000_000


def vendor_seconds(case: Case) -> float:
    [node] = case.graph.nodes
    run = vendor_convolution(node, lambda dims: torch.rand(dims, device="cuda") - 0.5)
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times = []
    for _ in range(3 + SAMPLES):
        torch.cuda._sleep(DELAY_CYCLES)
        start.record()
        run()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) / 1000)
    return float(median(times[3:]))


def own_seconds(
    case: Case, prepared: PreparedDevice, settings: Settings, samples: int = SAMPLES
) -> tuple[float, str | None]:
    # The store holds only what `tune` verified.
    request = Time(case, settings, samples, unverified=True)
    timing = answer(request, Engine(), prepared, lambda stage: None)
    if not isinstance(timing, Timing):
        raise click.ClickException(f"{case.test} was not timed: {timing}")
    return median(timing.seconds), timing.solver


def compare(cases: list[Case], prepared: PreparedDevice, store: Store) -> str:
    rows = []
    for case in cases:
        tuned, solver = own_seconds(case, prepared, Settings(store=store))
        default, _ = own_seconds(case, prepared, Settings())
        naive, _ = own_seconds(case, prepared, Settings(solver="naive"), samples=3)
        vendor = vendor_seconds(case)
        rows.append((2e-12 * case.work() / tuned, vendor / tuned, vendor / default, naive / tuned))
        times = f"{tuned * 1e6:7.0f} us, vendor {vendor * 1e6:7.0f} us"
        click.echo(f"{case.test:75} {solver:20} {times}", err=True)
    return " | ".join(f"{geometric_mean(column):.2f}" for column in zip(*rows, strict=True))


@click.command()
@click.option("--device", type=click.Choice(["amd", "nvidia"]), default="nvidia", show_default=True)
@click.option("--direction", "directions", type=click.Choice(DIRECTIONS), multiple=True)
@click.option("--batch", default=BATCH, show_default=True)
def main(device: str, directions: tuple[str, ...], batch: int) -> None:
    """Tune, then time. Prints geometric means over the 23 distinct convolutions."""
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with TemporaryDirectory() as folder:
        root, store = Path(folder), Path(folder, "tuned.txt")
        for direction in directions or DIRECTIONS:
            drafts = [layer.problem(direction).stored("fp32") for layer in layers(batch=batch)]
            write_sweep(root / "bundles/quick" / direction / "ResNet50", drafts)
        tune = ["tune", "--suite", folder, "--device", device, "--store", str(store)]
        subprocess.run([*HIPCLAIM, *tune], stdout=2, check=True)
        suite, prepared = Suite.find(root), PreparedDevice(open_device(device))
        lines = [
            f"{prepared.device.name}; PyTorch {torch.__version__}, cuDNN or MIOpen "
            f"{torch.backends.cudnn.version()}\n",
            "| Op | Cases | TFLOP/s | Of the vendor's speed | The same, untuned | Times naive |",
            "|---|---|---|---|---|---|",
        ]
        for bundle in suite.bundles():
            cases = [entry.load() for entry in bundle.entries()]
            figures = compare(cases, prepared, Store.read(store))
            lines.append(f"| {bundle.name.split('/')[1]} | {len(cases)} | {figures} |")
    click.echo("\n".join(lines))


if __name__ == "__main__":
    main()

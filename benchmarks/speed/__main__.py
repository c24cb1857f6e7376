"""`python -m benchmarks.speed`: measure the parts, and show each figure as it comes."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import click

from benchmarks.speed.figure import CannotMeasureError, Options
from benchmarks.speed.machine import describe
from benchmarks.speed.parts import ON_A_GPU, PARTS, figures_of
from benchmarks.speed.results import Results
from hipclaim_runner.devices import KINDS
from hipclaim_runner.devices.errors import DeviceUnavailable


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option(
    "--json",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the figures here too.",
)
@click.option("--small", is_flag=True, help="Try the benchmark: tiny sizes, on the host device.")
@click.option("--device", type=click.Choice(KINDS), help="Default: the first that opens.")
@click.option("--workers", type=click.IntRange(1), help="Where any number may work. Default: auto.")
@click.option("--repeats", type=click.IntRange(1), default=3, help="Of what is cheap. Default: 3.")
@click.option("--baseline", help="For the small cases: a revision or a checkout to compare with.")
@click.option("--scale", type=click.FloatRange(0.01, 10), default=1.0, help="Of their number.")
@click.option(
    "--keep",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Work in a new folder in this one, and leave the suites, reports and logs there.",
)
def main(
    parts: tuple[str, ...],
    path: Path | None,
    small: bool,
    device: str | None,
    workers: int | None,
    repeats: int,
    baseline: str | None,
    scale: float,
    keep: Path | None,
) -> None:
    """Measure these parts, or all. Exits 1 if work went wrong, but not for a missed target."""
    kinds = (device,) if device else ("host",) if small else tuple(KINDS)
    try:
        with ProcessPoolExecutor(1) as pool:  # This process stays off the GPU.
            machine = pool.submit(describe, kinds).result()
    except DeviceUnavailable as error:
        raise click.ClickException(str(error)) from None
    results, went_wrong = Results(path, machine, small), False
    with TemporaryDirectory(prefix="speed-") as temporary:
        folder = Path(mkdtemp(prefix="speed-", dir=keep or temporary))
        for part in dict.fromkeys(parts or PARTS):
            if part in ON_A_GPU and machine["kind"] == "host" and not small:
                results.add_unmeasured(part, "it needs a GPU")
                continue
            options = Options(
                machine["kind"], small, folder / part, repeats, workers, baseline, scale
            )
            options.scratch.mkdir()
            try:
                for figure in figures_of(part, options):
                    results.add(part, figure)
                    went_wrong |= bool(figure.flaw)
            except CannotMeasureError as error:
                results.add_unmeasured(part, str(error))
                went_wrong = True
    click.echo(results.summary())
    raise SystemExit(int(went_wrong))


if __name__ == "__main__":
    main()

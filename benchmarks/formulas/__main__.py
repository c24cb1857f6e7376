"""Honest kernels failed and faults missed: by `hipclaim.check`, and by `assert_close`."""

import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from fnmatch import fnmatchcase
from multiprocessing import get_context

import click

from benchmarks.formulas.table import Trial, markdown

_TYPES = ("fp32", "fp16", "bf16")


@click.command()
@click.option("--device", type=click.Choice(["host", "nvidia", "amd"]), default="host")
@click.option("--only", multiple=True, metavar="GLOB", help="Keep each OP/KERNEL that matches.")
@click.option("--dtype", "dtypes", type=click.Choice(_TYPES), multiple=True, default=_TYPES)
@click.option("--large", is_flag=True, help="100 million elements, in place of the small sizes.")
@click.option("--honest", is_flag=True, help="Leave out the faults.")
@click.option("--shard", nargs=2, type=int, default=(0, 1), metavar="I N", help="Each Nth trial.")
@click.option("--jobs", type=click.IntRange(1), default=1, help="Processes at a time.")
@click.option("--alone", is_flag=True, help="Leave out assert_close.")
def main(
    device: str,
    only: tuple[str, ...],
    dtypes: tuple[str, ...],
    large: bool,
    honest: bool,
    shard: tuple[int, int],
    jobs: int,
    alone: bool,
) -> None:
    """Test each kernel. Exits with 1 if hipclaim fails an honest one or misses a fault."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    from benchmarks.formulas.methods import run
    from benchmarks.formulas.ops import OPS

    trials = [
        Trial(op.name, name, dtype, device, ("large",) if large else ("medium", "short"))
        for op in OPS.values()
        for name, kernel in op.kernels.items()
        for dtype in dtypes
        if any(fnmatchcase(f"{op.name}/{name}", glob) for glob in only or "*")
        and not (kernel.triton and device == "host")
        and not (kernel.faulty and honest)
        and op.left_out.get(name) not in (dtype, device)
    ][shard[0] :: shard[1]]
    if not trials:
        raise click.UsageError("no kernel matches")
    rows = []
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for done in as_completed(pool.submit(run, trial, not alone) for trial in trials):
            rows.append(done.result())
            click.echo(rows[-1], err=True)
    click.echo(markdown(rows))
    sys.exit(not all(row.as_it_should_be for row in rows))


if __name__ == "__main__":
    main()

"""Correct kernels, each with its own order of summation, over many seeds. None may fail."""

import sys
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase

import click

from benchmarks.zoo import options
from benchmarks.zoo.cases import claims_of, quick_cases
from benchmarks.zoo.hunt import worker_for
from benchmarks.zoo.specimens import correct
from hipclaim.claims.verdict import Outcome, judge
from hipclaim_runner.case.settings import Settings

# A worker costs a second or so to start, and one engine should still fill several cores.
SEEDS_PER_WORKER = 4


@click.command()
@options.device
@options.only
@options.jobs
@click.option("--arch", help="As for hipclaim run.")
@click.option("--seeds", type=click.IntRange(1), default=20, show_default=True)
def main(device: str, only: str, jobs: int, arch: str | None, seeds: int) -> None:
    """Run the quick tier on HIP_ENGINE and on each correct kernel. Exits with 1 if any fails."""
    identity = options.identity_of(device)
    able = [each for each in correct() if claims_of(each.kernel, identity.target)]
    engines = {"HIP_ENGINE": "HIP_ENGINE"} | {each.name: each.engine() for each in able}
    engines = {name: engine for name, engine in engines.items() if fnmatchcase(name, only)}
    if not engines:
        raise click.UsageError(f"no engine's name matches {only!r}")
    click.echo(identity.device)
    every_seed = range(1, seeds + 1)
    batches = [every_seed[at : at + SEEDS_PER_WORKER] for at in range(0, seeds, SEEDS_PER_WORKER)]
    with ThreadPoolExecutor(jobs) as pool:
        runs = [
            pool.submit(passes, name, engine, device, arch, batch)
            for name, engine in engines.items()
            for batch in batches
        ]
    sys.exit(not all(run.result() for run in runs))


def passes(name: str, engine: str, device: str, arch: str | None, seeds: range) -> bool:
    verified = failed = 0
    with worker_for(engine, device, arch) as worker:
        for seed in seeds:
            for case in quick_cases():
                result = worker.run(case, Settings(seed=seed))
                verified += result.outcome is Outcome.VERIFIED
                if judge(result.outcome, False, case.metadata.enforcement_level).fails_lane:
                    failed += 1
                    click.echo(f"{name}, seed {seed}: {case.test}: {result.outcome}")
                    click.echo(result.reason)
    click.echo(f"{name}, seeds {seeds[0]} to {seeds[-1]}: {verified} verified, {failed} failed")
    return verified > 0 and failed == 0


if __name__ == "__main__":
    main()

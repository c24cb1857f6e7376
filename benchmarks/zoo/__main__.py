"""Caught or missed, for each fault in the zoo: by hipclaim, and by upstream's method."""

import sys
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path

import click
import msgspec

from benchmarks.zoo import options, upstream
from benchmarks.zoo.cases import claims_of, in_order_for, quick_cases
from benchmarks.zoo.hunt import (
    BrokenZoo,
    Catch,
    arch_for,
    can_show,
    edited_worker,
    first_catch,
    require_pass,
    shows_on_host,
    worker_for,
)
from benchmarks.zoo.specimens import Specimen, faulty
from benchmarks.zoo.table import FaultRow, Results, cause_of, markdown
from hipclaim.suite.case import Case
from hipclaim.util.errors import HipclaimError
from hipclaim.util.files import write_text


@click.command()
@options.device
@options.only
@options.jobs
@click.option("--json", "json_file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--alone", is_flag=True, help="Leave out upstream's method.")
@options.gpu_code
def main(
    device: str, only: str, jobs: int, alone: bool, gpu_code: bool, json_file: Path | None
) -> None:
    """Run the quick tier on each faulty kernel. Exits with 1 if hipclaim misses one."""
    faults = [fault for fault in faulty() if fnmatchcase(fault.name, only)]
    faults = [fault for fault in faults if not (gpu_code and shows_on_host(fault))]
    if not faults:
        raise click.UsageError(f"no fault's name matches {only!r}")
    try:
        results = measure(faults, device, jobs, not alone)
    except (BrokenZoo, HipclaimError) as error:
        raise click.ClickException(str(error)) from None
    click.echo(markdown([results]))
    if json_file:
        write_text(json_file, msgspec.json.encode(results).decode() + "\n")
    sys.exit(any(row.can_show and not row.hipclaim for row in results.rows))


def measure(faults: list[Specimen], device: str, jobs: int, with_upstream: bool) -> Results:
    identity = options.identity_of(device)
    target = identity.target
    claims = {fault.kernel: claims_of(fault.kernel, target) for fault in faults}
    showing = [f for f in faults if can_show(f, device, target)]
    # Upstream's method runs every case of each fault that it misses, which is slow.
    compared = showing if with_upstream else []
    kernels = {fault.kernel for fault in compared}
    with ThreadPoolExecutor(jobs) as pool:
        false_reds = {k: pool.submit(_false_reds, k, claims[k], device) for k in kernels}
        ours = {fault: pool.submit(_by_hipclaim, fault, device) for fault in showing}
        theirs = {
            f: pool.submit(_by_upstream, f, claims[f.kernel], false_reds[f.kernel], device)
            for f in compared
        }
        catches: dict[Specimen, Catch] = {}
        catching: defaultdict[tuple[str, str | None], dict[str, Case]] = defaultdict(dict)
        for fault, future in ours.items():
            if found := future.result():
                case, catches[fault] = found
                catching[fault.kernel, arch_for(fault, device)][case.test] = case
        controls = [
            pool.submit(_control, kernel, device, arch, list(cases.values()))
            for (kernel, arch), cases in catching.items()
        ]
        for control in controls:
            control.result()
    caught = {fault: future.result() for fault, future in theirs.items()}
    return Results(
        device if identity.kind == "host" else identity.device,
        [
            FaultRow(
                f.name, f.change.kind, shows_on_host(f), f in showing, catches.get(f), caught.get(f)
            )
            for f in faults
        ],
        {kernel: (false_reds[kernel].result(), len(claims[kernel])) for kernel in sorted(kernels)},
    )


def _by_hipclaim(fault: Specimen, device: str) -> tuple[Case, Catch] | None:
    with edited_worker(fault, device) as edited:
        found = first_catch(fault, edited)
    said = f"{cause_of(found[1])}, in {found[0].test}" if found else "missed"
    click.echo(f"{fault.name}: {said}", err=True)
    return found


def _control(kernel: str, device: str, arch: str | None, cases: list[Case]) -> None:
    with worker_for(Specimen(kernel).engine(), device, arch) as unedited:
        for case in cases:
            require_pass(unedited, kernel, case)


def _false_reds(kernel: str, claims: frozenset[str], device: str) -> list[str]:
    cases = [case for case in quick_cases() if case.test in claims]
    failures = list(upstream.failures(Specimen(kernel).engine(), cases, claims, device, None))
    for failure in failures:
        if failure.outcome != "wrong":
            raise BrokenZoo(f"{kernel}, unedited, by upstream's method: {failure}")
    return [failure.test for failure in failures]


def _by_upstream(
    fault: Specimen, claims: frozenset[str], false_reds: Future[list[str]], device: str
) -> Catch | None:
    """A case that fails with and without the fault tells nothing."""
    cases = [case for case in in_order_for(fault, claims) if case.test not in false_reds.result()]
    arch, limit = arch_for(fault, device), fault.change.time_limit
    with closing(upstream.failures(fault.engine(), cases, claims, device, arch, limit)) as found:
        return next(found, None)


if __name__ == "__main__":
    main()

"""Running the self-test's jobs in a worker that can be lost, and printing a line for each."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, product

from hipclaim.claims.findings import BufferPlacement
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import HipclaimError
from hipclaim.util.printing import counted, say
from hipclaim_runner.devices.errors import DeviceFault
from hipclaim_runner.self_test import on_cases, probes
from hipclaim_runner.worker import Spec, Worker, WorkerLost

_SECONDS_A_JOB = 300
_ENDS: tuple[BufferPlacement, ...] = ("start", "end")


def run_self_test(kind: str, arch: str | None, starter: Suite) -> int:
    """Returns the exit status. Raises `HipclaimError` if the device does not open."""
    failures = 0
    with Worker(Spec(None, kind, arch)) as worker:
        found = worker.open()
        say(f"Device: {found.kind}, {found.arch} ({found.device})")
        for name, detail in (*found.versions.items(), *(("weakened", w) for w in found.weakened)):
            say(f"  {name}: {detail}")
        for title, test in _tests(worker, starter):
            try:
                say(f"ok      {title}: {test()}")
            except probes.NotOffered as error:
                say(f"-       {title}: not offered here: {error}", "yellow")
            except HipclaimError as error:
                failures += 1
                say(f"FAILED  {title}: {error}".replace("\n", "\n        ").split("\n"), "red")
    if failures:
        say(f"FAILED: {counted(failures, 'test')}; do not trust lanes on this device", "red")
        return 1
    say("PASSED", "green")
    return 0


def _tests(worker: Worker, starter: Suite) -> Iterator[tuple[str, Callable[[], str]]]:
    def in_worker(job: Callable[..., str], **arguments: object) -> Callable[[], str]:
        return partial(worker.call, partial(job, **arguments), _SECONDS_A_JOB)

    yield "launch and read-back", in_worker(probes.launch)
    yield "wavefront width", in_worker(probes.wavefront)
    yield "shuffles and barriers", in_worker(probes.shuffles_and_barriers)
    yield "refused launches", in_worker(probes.launch_limits)
    yield "guard pages", partial(_guard_pages, worker)
    yield "misaligned vector access", partial(_misaligned_vector, worker)
    yield "far offsets", in_worker(probes.far_offsets)
    by_op = on_cases.cases_by_op(starter)
    yield "poison", in_worker(on_cases.poison, cases=list(chain.from_iterable(by_op.values())))
    for op, cases in by_op.items():
        yield f"references for {op}", in_worker(on_cases.agreement, cases=cases)


def _guard_pages(worker: Worker) -> str:
    missed = [
        f"a {'write' if writes else 'read'} just past the {end}"
        for end, writes in product(_ENDS, (False, True))
        if not _faults(worker, partial(probes.access_beyond, end=end, writes=writes))
    ]
    if missed:
        raise probes.ProbeFailed(f"no fault from {', '.join(missed)}")
    return "a read and a write just past either end fault"


def _misaligned_vector(worker: Worker) -> str:
    if _faults(worker, probes.misaligned_vector):
        return "faults"
    return "reads the right values, so lanes on this device will not report one"


def _faults(worker: Worker, job: Callable[..., None]) -> bool:
    try:
        worker.call(job, _SECONDS_A_JOB)
    except DeviceFault:
        return True
    except WorkerLost as lost:
        if lost.timed_out or lost.stage != probes.FAULTING:
            raise
        return True
    return False

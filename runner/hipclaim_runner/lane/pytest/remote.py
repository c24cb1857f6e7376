"""Workers on other machines. Each is examined before the lane starts, and refused if it differs."""

import pickle
import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from importlib.metadata import version
from itertools import zip_longest

import execnet

from hipclaim.claims.ledger import Ledger
from hipclaim.util.errors import FileError, HipclaimError
from hipclaim.util.printing import storable
from hipclaim.util.time_limits import SECONDS_VARIABLE, stage_seconds
from hipclaim_runner.lane.claims import Claims
from hipclaim_runner.lane.output.header import commit_of
from hipclaim_runner.lane.output.paths import make_folder_for_failures
from hipclaim_runner.lane.pytest import sources
from hipclaim_runner.lane.pytest.spreading import Assignment
from hipclaim_runner.worker import Worker, difference

_SECONDS_TO_CONNECT = 60
_STAGES_TO_ANSWER = 8  # Those of starting an engine, and reading the suite.
_NO_PYTEST_SETTINGS = (
    "env:PYTEST_DISABLE_PLUGIN_AUTOLOAD=1",
    "env:PYTEST_ADDOPTS=",
    "env:PYTEST_PLUGINS=",
)
_EXAMINATION = f"from {__name__} import examine; channel.send(examine(*channel.receive()))"


@dataclass(frozen=True)
class Remote:
    spec: str  # For xdist.
    machine: str


def admit(given: Sequence[str], assignment: Assignment) -> list[Remote]:
    """A worker for each `--tx`, or `HipclaimError` for the first that cannot be one."""
    specs = [(text, spec) for text in given for spec in _expanded(text)]
    sockets = [address for _, spec in specs if (address := execnet.XSpec(spec).socket)]
    if len(set(sockets)) < len(sockets):
        raise HipclaimError("--tx names a socket twice, but its server takes one worker at a time")
    commit = commit_of(assignment.request.suite.root)
    contents, digests = _contents(assignment), sources.digests_of(assignment.request)
    question = (version("hipclaim"), pickle.dumps(assignment), contents, commit, digests)
    group = execnet.Group()
    try:
        return [Remote(spec, _ask(group, text, spec, question)) for text, spec in specs]
    finally:
        group.terminate(timeout=2)


def examine(
    release: str,
    pickled: bytes,
    contents: list[tuple[str, ...]],
    commit: str | None,
    digests: sources.Digests,
) -> tuple[str, str]:
    """On the other machine: its name, and why it is unfit, if it is."""
    try:
        if (ours := version("hipclaim")) != release:
            raise HipclaimError(f"it has hipclaim {ours}, not {release}")
        assignment: Assignment = pickle.loads(pickled).here()
        # The report names one commit, and the engine's sources are mostly in that checkout.
        if commit and (own := commit_of(assignment.request.suite.root)) not in (commit, None):
            raise HipclaimError(f"its checkout is at the commit {own}, not {commit}")
        with Worker(assignment.request.spec) as worker:
            if cause := difference(assignment.identity, worker.open()):
                raise HipclaimError(cause)
        for theirs, found in zip_longest(contents, _contents(assignment)):
            if theirs != found:
                test = (theirs or found)[0]
                raise HipclaimError(f"its suite differs, in the content or the claim of {test}")
        sources.require_same(digests, assignment.request)
        make_folder_for_failures(assignment.request, assignment.entries())
    except HipclaimError as error:
        return "", storable(str(error))
    return socket.gethostname(), ""


def _expanded(text: str) -> list[str]:
    """xdist's `N*SPEC`, shut off from the other machine's pytest settings."""
    count, star, rest = text.partition("*")
    copies, spec = (int(count), rest) if star and count.isdecimal() else (1, text)
    try:
        # Left to itself, xdist would make a new folder and start in that.
        stay = () if execnet.XSpec(spec).chdir else ("chdir=.",)
    except (ValueError, AttributeError, IndexError):
        copies = 0
    if not copies:
        raise HipclaimError(f"--tx {text!r} is not like ssh=HOST//chdir=DIR or socket=HOST:PORT")
    limit = f"env:{SECONDS_VARIABLE}={stage_seconds()}"
    return ["//".join((*_NO_PYTEST_SETTINGS, limit, *stay, spec))] * copies


def _ask(group: execnet.Group, text: str, spec: str, question: object) -> str:
    try:
        channel = _connect(group, spec).remote_exec(_EXAMINATION)
        channel.send(question)
        machine, refusal = channel.receive(_STAGES_TO_ANSWER * stage_seconds())
    except Exception as error:  # execnet raises a different one for each way of failing.
        cause = str(error).strip().rpartition("\n")[2] or type(error).__name__
        raise HipclaimError(f"the worker --tx {text} does not start: {cause}") from None
    if refusal:
        raise HipclaimError(f"the worker --tx {text} is refused: {refusal}")
    return str(machine)


def _connect(group: execnet.Group, spec: str) -> execnet.Gateway:
    """execnet would wait for ever on a server that is busy with someone else."""
    gateway: Future[execnet.Gateway] = Future()

    def connect() -> None:
        try:
            gateway.set_result(group.makegateway(spec))
        except Exception as error:
            gateway.set_exception(error)

    threading.Thread(target=connect, daemon=True).start()
    return gateway.result(_SECONDS_TO_CONNECT)


def _contents(assignment: Assignment) -> list[tuple[str, ...]]:
    """For each case, all that the suite contributes to its row."""
    claims = Claims(assignment.identity, Ledger(assignment.request.suite))
    contents: list[tuple[str, ...]] = []
    for entry in assignment.entries():
        try:
            case = entry.load()
            meta = case.metadata
            rules = (meta.expected_rejection, meta.minimum_vram_mb, meta.gpu_architecture)
            content = f"{case.digest()} {case.formula()} {rules!a} {meta.archs!a}"
        except FileError:
            content = "invalid"
        claim = "invalid" if claims.problem(entry) else str(claims.holds(entry))
        contents.append((entry.test, content, claim))
    return contents

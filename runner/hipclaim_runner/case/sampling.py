"""Computing NumPy's sample beside the device's work: on threads, or in a process of its own."""

import socket
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from multiprocessing.connection import Connection
from subprocess import DEVNULL, Popen
from typing import Any

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.graph import Graph
from hipclaim.ops.registry import known_ops
from hipclaim.ops.user.op import UserOp
from hipclaim_reference import evaluate
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.fills import PERIOD, Recipe
from hipclaim_reference.sample import UNAFFORDABLE, Sample, cost, pieces_of, sample_of
from hipclaim_runner.case.kernels.generator import Indices, InputSource

_THREADS = 3
_threads = ThreadPoolExecutor(_THREADS, "sample")
# Drawing the inputs is most of the work, and any part of them can be drawn alone.
_drawing_threads = ThreadPoolExecutor(2 * _THREADS, "draw")
_DRAWN_BY_A_THREAD = 2**16
_READY = "ready"


def evaluated(
    sample: Sample, sources: Mapping[int, InputSource], numerics: Numerics
) -> dict[int, Estimate]:
    inputs = {uid: _values(each, sample.indices(each.tensor)) for uid, each in sources.items()}
    textures = {tensor.uid: sources[tensor.uid].texture for tensor in sample.graph.inputs}
    return evaluate.on_cpu(sample.graph, inputs, textures, numerics)


def _values(source: InputSource, indices: Indices) -> Values:
    if (count := indices.size // _DRAWN_BY_A_THREAD) < 2:
        return source.values(indices)
    parts = _drawing_threads.map(source.values, np.array_split(indices.ravel(), count))
    return np.concatenate(list(parts)).reshape(indices.shape)


@dataclass(frozen=True)
class SampleRequest:
    graph: Graph
    sources: Mapping[int, InputSource]
    numerics: Numerics
    seed: int
    around: tuple[int, tuple[int, ...]] | None = None  # As `sample_of` takes it.


class SampleOnThreads:
    """By the uid of each output, and flat. It is empty if NumPy cannot afford even a sample."""

    def __init__(self, request: SampleRequest) -> None:
        graph, sources = request.graph, request.sources
        sample = sample_of(graph, request.seed, request.around)
        pieces = pieces_of(graph, sample, _THREADS) if cost(sample.graph) <= UNAFFORDABLE else []
        # Made here: a thread that made one too could replace it after its table has been set.
        for source in sources.values():
            _ = source.generator
        self._futures = [_threads.submit(evaluated, p, sources, request.numerics) for p in pieces]
        self.indices = {
            tensor.uid: np.concatenate([piece.indices(tensor).ravel() for piece in pieces])
            for tensor in (graph.outputs if pieces else ())
        }

    @cached_property
    def results(self) -> dict[int, Estimate]:
        pieces = [future.result() for future in self._futures]
        return {
            uid: Estimate(
                np.concatenate([piece[uid].value.ravel() for piece in pieces]),
                np.concatenate([piece[uid].error.ravel() for piece in pieces]),
            )
            for uid in self.indices
        }


class SampleInProcess:
    """The same from a `Sampler`'s process. If that has ended, threads do it, or raise the cause."""

    def __init__(self, request: SampleRequest, channel: Connection) -> None:
        self._request, self._channel = request, channel
        # Without what each has cached, which includes addresses on the device.
        sources = {uid: replace(source) for uid, source in request.sources.items()}
        with suppress(OSError):
            channel.send(replace(request, sources=sources))

    @cached_property
    def indices(self) -> dict[int, Indices]:
        return self._received("indices")  # type: ignore[no-any-return]

    @cached_property
    def results(self) -> dict[int, Estimate]:
        _ = self.indices  # They come first.
        return self._received("results")  # type: ignore[no-any-return]

    def _received(self, part: str) -> Any:
        try:
            return self._channel.recv()
        except (EOFError, OSError):
            self._channel.close()
            return getattr(SampleOnThreads(self._request), part)

    def finish(self) -> None:
        """Before the channel serves another."""
        with suppress(Exception):  # Whoever still wants the results will see it.
            _ = self.results


StartedSample = SampleOnThreads | SampleInProcess


class Sampler:
    """Threads take turns with the case's own for the interpreter's lock, at each launch. That
    slows a large case by a fifth, so a process takes over once it has started."""

    def __init__(self, has_spare_cores: bool) -> None:
        self._has_spare_cores = has_spare_cores
        self._process: tuple[Popen[bytes], Connection] | None = None
        self._latest: SampleInProcess | None = None

    def start(self, request: SampleRequest) -> StartedSample:
        if self._has_spare_cores and _can_be_sent(request) and (channel := self._free_channel()):
            self._latest = SampleInProcess(request, channel)
            return self._latest
        return SampleOnThreads(request)

    def _free_channel(self) -> Connection | None:
        """None while the process starts, or if it does not."""
        with suppress(EOFError, OSError):
            self._process = self._process or _new_process()
            channel = self._process[1]
            if self._latest:
                self._latest.finish()
                return channel
            if channel.poll() and channel.recv() == _READY:
                return channel
        return None

    def close(self) -> None:
        if self._process:
            process, channel = self._process
            process.kill()
            process.wait()
            channel.close()
        self._process = self._latest = None


def _can_be_sent(request: SampleRequest) -> bool:
    """A formula is the user's code, and long lists of values cost more to send than they save."""
    contents = (source.content for source in request.sources.values())
    is_short = all(isinstance(each, Recipe) or each.size <= PERIOD for each in contents)
    return is_short and not any(isinstance(node.op, UserOp) for node in request.graph.nodes)


def _new_process() -> tuple[Popen[bytes], Connection]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        command = [sys.executable, "-Pc", f"from {__name__} import serve; serve()"]
        process = Popen(command, stdin=theirs.fileno(), stdout=DEVNULL, stderr=DEVNULL)
        return process, Connection(ours.detach())


def serve() -> None:
    """Until its channel closes, or anything fails."""
    channel = Connection(0)
    known_ops()
    channel.send(_READY)
    while True:
        sample = SampleOnThreads(channel.recv())
        channel.send(sample.indices)
        channel.send(sample.results)

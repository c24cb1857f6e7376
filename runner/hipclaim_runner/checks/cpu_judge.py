"""NumPy as a judge: of a whole graph, or of a sample, on threads beside the device's work."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from hipclaim.engine import Numerics
from hipclaim.graph import Graph
from hipclaim_reference import evaluate
from hipclaim_reference.estimate import Estimate
from hipclaim_reference.sample import Sample, pieces_of
from hipclaim_runner.checks.compare import Expected
from hipclaim_runner.checks.generator import InputSource

_THREADS = 3
_threads = ThreadPoolExecutor(_THREADS, "sample")


def whole(graph: Graph, sources: Mapping[int, InputSource], numerics: Numerics) -> list[Expected]:
    results = _evaluate(Sample(graph, {}), sources, numerics)
    return [
        Expected("cpu", graph.tensors[uid], range(wanted.size), wanted.ravel(), bound.ravel())
        for uid, (wanted, bound) in results.items()
    ]


class StartedSample:
    """Which elements it holds is known at once, and what is wanted of them later."""

    def __init__(
        self, graph: Graph, sample: Sample, sources: Mapping[int, InputSource], numerics: Numerics
    ) -> None:
        self._outputs = graph.outputs
        # Made here: a thread that made one too could replace it after its table has been set.
        for source in sources.values():
            _ = source.generator
        pieces = pieces_of(graph, sample, _THREADS)
        self._futures = [_threads.submit(_evaluate, p, sources, numerics) for p in pieces]
        self.indices = {
            tensor.uid: np.concatenate([piece.indices(tensor).ravel() for piece in pieces])
            for tensor in graph.outputs
        }

    def wait(self) -> list[Expected]:
        results, expected = [future.result() for future in self._futures], []
        for tensor in self._outputs:
            wanted = np.concatenate([result[tensor.uid].value.ravel() for result in results])
            bound = np.concatenate([result[tensor.uid].error.ravel() for result in results])
            expected.append(Expected("cpu", tensor, self.indices[tensor.uid], wanted, bound))
        return expected


def _evaluate(
    sample: Sample, sources: Mapping[int, InputSource], numerics: Numerics
) -> dict[int, Estimate]:
    inputs = {uid: source.values(sample.indices(source.tensor)) for uid, source in sources.items()}
    textures = {uid: source.texture for uid, source in sources.items()}
    return evaluate.on_cpu(sample.graph, inputs, textures, numerics)

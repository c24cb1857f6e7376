"""Whether a configuration would let an output of zeros pass a case. It needs no device."""

from collections.abc import Iterator

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.ops.user.calls import OpError
from hipclaim.suite.case import Case
from hipclaim.suite.config import EngineConfig
from hipclaim.suite.metadata import FILLS
from hipclaim_reference import evaluate
from hipclaim_reference.sample import CHEAP, UNAFFORDABLE, cost, sample_of
from hipclaim_runner.case.compare import Expected, override_passes, zeros_for
from hipclaim_runner.case.inputs import sources_for
from hipclaim_runner.case.judges import Unverifiable, sampled_on_cpu, whole_on_cpu
from hipclaim_runner.case.ragged import read_stored
from hipclaim_runner.case.sampling import SampleOnThreads, SampleRequest


def lax_entry(case: Case, config: EngineConfig) -> str | None:
    """The label of an entry that would. `config` has only the entries that apply to the case.

    An override is lax if zeros pass any output on any fill. Declared numerics widen a bound that
    still follows the inputs, so they are lax only if zeros pass an output on every fill.
    Raises `Unverifiable` if nothing here can say what the outputs are.
    """
    if not (config.numerics or any(map(config.override_for, case.graph.outputs))):
        return None
    first: dict[int, float] = {}
    guarded = set()
    for expected in _wanted(case, config.declared_over(Numerics())):
        tensor, zeros = expected.tensor, zeros_for(expected)
        sizes = np.abs(expected.wanted[np.isfinite(expected.bound)])
        largest = float(sizes.max(initial=0, where=np.isfinite(sizes)))
        scale = largest / base if (base := first.setdefault(tensor.uid, largest)) else 1.0
        if zeros.wrong.any():
            guarded.add(tensor.uid)
            override = config.override_for(tensor)
            if override and override_passes(override, [zeros], largest, scale):
                return override.label
    if config.numerics and (unguarded := first.keys() - guarded):
        undeclared = (e for e in _wanted(case, Numerics()) if e.tensor.uid in unguarded)
        if any(zeros_for(expected).wrong.any() for expected in undeclared):
            return config.numerics[-1].label
    return None


def _wanted(case: Case, numerics: Numerics) -> Iterator[Expected]:
    """Of each output on each fill; or of a sample, if the case is large."""
    graph = case.graph
    if missing := evaluate.missing_reference(graph):
        if not case.golden.outputs:
            raise Unverifiable(missing)
        sources = sources_for(case, "own", None, numerics)
        for uid, path in case.golden.outputs.items():
            values = read_stored(path, graph.tensors[uid], graph, sources).ravel()
            bound = np.zeros_like(values)
            yield Expected("golden", graph.tensors[uid], range(values.size), values, bound)
        return
    sample = None if cost(graph) <= CHEAP else sample_of(graph, case.metadata.seed)
    if sample and cost(sample.graph) > UNAFFORDABLE:
        raise Unverifiable("too large for the CPU reference")
    try:
        for fill in FILLS:
            sources = sources_for(case, fill, None, numerics)
            if sample:
                request = SampleRequest(graph, sources, numerics, case.metadata.seed)
                yield from sampled_on_cpu(graph, SampleOnThreads(request))
            else:
                yield from whole_on_cpu(graph, sources, numerics)
    except OpError as error:
        raise Unverifiable(str(error)) from None

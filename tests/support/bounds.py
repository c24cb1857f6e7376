"""Holding an emulated kernel against the CPU reference, for a graph of one output."""

import numpy as np

from hipclaim.graph.arrays import rounded
from hipclaim_reference.sample import cost, sample_of
from hipclaim_runner.case.compare import shares_of_bound
from support.references import PLAIN, by_numpy, on_inputs


def passes(graph, fill, kernel, numerics=PLAIN):
    """`kernel` takes the inputs in fp32, in order of uid. Every element must be defined."""
    inputs, outputs = by_numpy(graph, fill, numerics)
    [out] = graph.outputs
    wanted = outputs[out.uid]
    assert np.isfinite(wanted.error).all()
    with np.errstate(all="ignore"):
        got = np.asarray(kernel(*map(np.float32, inputs.values())), float).reshape(out.dims)
        return bool((shares_of_bound(rounded(got, out.dtype), *wanted, out.type) <= 1).all())


def assert_a_sample_equals_the_whole(graph, most_cost=1 / 3, rtol=1e-7, atol=1e-12):
    sample = sample_of(graph, seed=3)
    assert cost(sample.graph) < most_cost * cost(graph)
    inputs, _ = by_numpy(graph)

    def picked(uid, values):
        return values[np.ix_(*sample.picks[uid])] if uid in sample.picks else values

    part = {uid: picked(uid, values) for uid, values in inputs.items()}
    whole = on_inputs(graph, inputs)
    for uid, result in on_inputs(sample.graph, part).items():
        for sampled, full in zip(result, whole[uid], strict=True):
            np.testing.assert_allclose(sampled, picked(uid, full), rtol, atol)

import time

import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim_reference.fills import Recipe
from hipclaim_runner.case.judges import whole_on_cpu
from hipclaim_runner.case.kernels.generator import InputSource
from hipclaim_runner.case.sampling import SampleInProcess, SampleOnThreads, Sampler, SampleRequest
from support.graphs import conv_json, graph_of

GRAPH = graph_of(conv_json(x=(9, 24, 21, 19), w=(40, 24, 3, 2)))


def request(seed, graph=GRAPH):
    sources = {t.uid: InputSource(t, Recipe(), key=seed + t.uid) for t in graph.inputs}
    return SampleRequest(graph, sources, Numerics(), seed)


def assert_as_on_threads(sample, seed):
    wanted = SampleOnThreads(request(seed))
    assert wanted.results
    np.testing.assert_equal((sample.results, sample.indices), (wanted.results, wanted.indices))


@pytest.fixture
def sampler():
    """Once its process has taken over."""
    sampler, deadline = Sampler(has_spare_cores=True), time.monotonic() + 120
    while not isinstance(sampler.start(request(0)), SampleInProcess):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    yield sampler
    sampler.close()


def test_a_sample_drawn_in_parts_has_the_values_of_the_whole():
    asked = request(1, graph_of(conv_json(x=(4, 96, 48, 48), w=(4, 96, 3, 3))))
    sample = SampleOnThreads(asked)
    [whole] = whole_on_cpu(asked.graph, asked.sources, asked.numerics)
    wanted = whole.wanted[sample.indices[whole.tensor.uid]]
    np.testing.assert_allclose(sample.results[whole.tensor.uid].value, wanted, atol=1e-12)


def test_each_sample_gets_its_own_results_in_whatever_order_they_are_read(sampler):
    samples = {seed: sampler.start(request(seed)) for seed in (1, 2, 3)}
    for seed in (3, 1, 2):
        assert_as_on_threads(samples[seed], seed)


def test_no_sample_is_lost_with_the_process(sampler):
    in_hand = sampler.start(request(1))
    sampler._process[0].kill()
    assert_as_on_threads(in_hand, 1)
    for seed in (2, 3):
        assert_as_on_threads(sampler.start(request(seed)), seed)

"""Writing cases as a template and a sweep."""

import json
from dataclasses import replace

import pytest

from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.problem import Draft
from hipclaim.authoring.sweep import topology, write_sweep
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import HipclaimError

CONV = convolution("ConvolutionFwd", (4, 3, 7, 5), 4, (3, 2))


def assert_round_trip(root, drafts):
    write_sweep(root / "bundles/quick/Op/Name", drafts)
    entries = Suite.find(root).entries()
    assert [entry.id for entry in entries] == sorted(draft.id for draft in drafts)
    graphs = {draft.id: draft.graph for draft in drafts}
    for entry in entries:
        written = json.dumps(graphs[entry.id], sort_keys=True, separators=(",", ":"))
        assert entry.load().graph.to_json() == written
        assert entry.unused_values() == []
    return entries


def test_a_sweep_gives_back_its_graphs(tmp_path):
    line = convolution("ConvolutionFwd", (1, 2, 9), 2, 2, stride=3, mode="CONVOLUTION")
    drafts = [
        CONV.stored("fp16 unaligned"),
        CONV.stored("int8", w="padded"),
        line.computed_in("half").stored(),
        CONV.with_wrong_dims("y", (1, 1, 1, 1)).stored(),
    ]
    entries = assert_round_trip(tmp_path, drafts)
    assert sum(entry.load().metadata.expected_rejection for entry in entries) == 1


def test_a_sweep_of_several_nodes_gives_back_its_graphs(tmp_path):
    def chain(first, second):
        biased = CONV.then(pointwise(first, (4, 4, 5, 4), (4, 1, 1)), in_0="y")
        return biased.then(pointwise(second, (4, 4, 5, 4)), in_0="out_0")

    drafts = [chain("add", "abs").stored("fp16"), chain("mul", "neg").stored()]
    graph = assert_round_trip(tmp_path, drafts)[0].load().graph
    assert [t.name for t in graph.tensors.values() if t.virtual] == ["y", "out_0"]
    assert [t.dtype for t in graph.outputs] == ["half"]


def test_upstreams_graphs_survive_being_swept_again(tmp_path, corpus):
    sweeps = {}
    for entry in Suite.find(corpus).entries():
        graph = entry.load().graph.to_dict()
        sweeps.setdefault(topology(graph), []).append(Draft(entry.test, graph))
    assert len(sweeps) > 10
    for position, drafts in enumerate(sweeps.values()):
        assert_round_trip(tmp_path / str(position), drafts)


def test_cases_that_cannot_share_a_sweep_write_nothing(tmp_path):
    draft = CONV.stored()
    with pytest.raises(HipclaimError, match="two cases would be named a_b"):
        write_sweep(tmp_path, [replace(draft, id="a-b"), replace(draft, id="a_b")])
    with pytest.raises(HipclaimError, match="differ in topology"):
        write_sweep(tmp_path, [draft, pointwise("abs", (3,)).stored()])
    assert list(tmp_path.iterdir()) == []

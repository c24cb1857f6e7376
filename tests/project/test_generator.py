"""Making cases, and the project's own suite."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.ops.resample import pooling, pooling_gradient
from hipclaim.authoring.problem import Draft
from hipclaim.authoring.storage import Storage
from hipclaim.authoring.sweep import topology, write_sweep
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import HipclaimError
from support.paths import PROJECT

CONV = convolution("ConvolutionFwd", (4, 3, 7, 5), 4, (3, 2))


def stored(words, dims):
    return Storage().changed(words).tensor(0, "x", dims)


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


@pytest.mark.parametrize(
    ("words", "strides"),
    [
        ("", (15, 5, 5, 1)),
        ("channels_last", (15, 1, 15, 3)),
        ("padded", (46, 13, 8, 1)),
        ("spread", (30, 10, 10, 2)),
        ("oddunit", (15, 5, 1021, 1)),
    ],
)
def test_stride_patterns(words, strides):
    assert stored(words, (2, 3, 1, 5)).strides == strides


@pytest.mark.parametrize("bits", [23, 24, 31, 32])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_far_offsets_pass_their_limit_though_each_stride_fits(bits, dim):
    tensor = stored(f"far{bits}dim{dim}", (4, 5, 6, 3))
    assert tensor.nested
    assert max(tensor.strides) < 2**31
    reach = tensor.strides[dim] * (tensor.dims[dim] - 1 if bits > 24 else 1)
    assert 2**bits < reach < 2 ** (bits + 1)


def test_ids_spell_out_what_is_not_usual():
    problem = convolution("ConvolutionBwd", (2, 4, 9, 8), 6, (3, 2), stride=(2, 1), pad=1, groups=2)
    draft = problem.stored("fp16 channels_last unaligned", w="fp32 padded")
    assert draft.id == "2x4x9x8_k6_f3x2_s2x1_p1x1_g2_fp16_nhwc_unaligned_w_fp32_padded"
    assert [tensor["alignment"] for tensor in draft.graph["tensors"]] == [2, 4, 2]
    assert draft.graph["tensors"][2]["dims"] == [2, 6, 5, 9]


def test_int8_inputs_get_their_whole_range_and_sum_into_int32():
    draft = CONV.stored("int8")
    assert [t["data_type"] for t in draft.graph["tensors"]] == ["int8", "int8", "int32"]
    whole = {"kind": "free", "lo": -128, "hi": 127}
    assert draft.metadata == {"inputs": {"0": whole, "1": whole}}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: CONV.stored("paded"), "did you mean 'padded'"),
        (lambda: CONV.stored(z="padded"), "no operand 'z'"),
        (lambda: CONV.stored("far32dim1"), "far32 needs a size of 4 or more in dim 1"),
        (lambda: CONV.with_wrong_dims("y", (4, 4, 5, 4)).stored(), "is valid, but"),
        (lambda: convolution("ConvolutionFwd", (1, 3, 4), 2, 1, groups=2), "no 2 groups"),
        (lambda: convolution("ConvolutionFwd", (1, 4, 4), 3, 1, groups=2).stored(), "no 2 groups"),
        (lambda: convolution("ConvolutionFwd", (1, 4, 4), 3, 1, dilation=0), "at least 1"),
        (lambda: pooling("max", (1, 1, 4, 4), 2, stride=0), "stride: must be at least 1"),
        (lambda: pooling("max", (1, 1, 4, 4), (2, 2, 2)), "window: needs 2 values"),
        (lambda: pooling("max", (1, 1, 4, 4), 5), "reaches over 5"),
        (lambda: pointwise("add", (2, 3), (2,)).stored(), "do not broadcast"),
    ],
)
def test_a_case_that_cannot_be_made_says_why(make, message):
    with pytest.raises(HipclaimError, match=message):
        make()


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


@pytest.mark.slow
def test_the_committed_bundles_are_what_the_generator_writes(tmp_path):
    subprocess.run([sys.executable, PROJECT / "generator/generate.py", tmp_path], check=True)

    def files(folder):
        return {path.relative_to(folder): path.read_text() for path in folder.rglob("*.json")}

    written, committed = files(tmp_path), files(PROJECT / "bundles")
    stale = [name for name in written | committed if written.get(name) != committed.get(name)]
    assert stale == [], "run: python generator/generate.py"


def test_quick_cases_are_small():
    entries = [entry for entry in Suite.find(PROJECT).entries() if entry.bundle.tier == "quick"]
    work = sorted(entry.load().work() for entry in entries)
    assert work[len(work) * 3 // 4] < 100_000
    assert work[-1] < 2_000_000


def test_an_int8_index_is_left_to_a_forward_pass():
    problem = pooling_gradient(pooling("max", (1, 2, 4, 4), 2, index="int8"))
    assert problem.stored().metadata == {}
    assert list(problem.stored("int8").metadata["inputs"]) == ["0"]

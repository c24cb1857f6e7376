"""`hipclaim add`: where a case goes, and how its sweep is written."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from sys import executable

import numpy as np
import pytest

from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.layernorm import layernorm
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.problem import scalar
from hipclaim.authoring.sweep import write_sweep
from hipclaim.graph.identity import problem_key
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim_scripts.workloads import writing
from support.adding import add, assert_verifies, cases, disguised, graph_file
from support.claims import add_claim, entries_of, hipclaim, snapshot
from support.interruptions import interruptions
from support.paths import PROJECT


def test_later_cases_join_the_sweep_in_order(suite):
    for words in ("stride=2", "pad=1 --strides unaligned", "mode=convolution", "stride=3"):
        add(suite, f"--op conv x=2x3x7x5 filters=4 window=3x2 {words}")
    [bundle] = Suite.find(suite).bundles()
    ids = [entry.id for entry in bundle.entries()]
    assert ids == sorted(ids) and len(ids) == 4
    assert len(bundle.path.read_text().splitlines()) == 6
    assert_verifies(suite)


def test_a_problem_is_skipped_in_any_tier_under_any_uids_and_names(suite):
    add(suite, "--op layernorm x=3x8 --tier full")
    before = snapshot(suite)
    same = layernorm((3, 8), epsilon=scalar(float(np.float32(1e-5)))).stored().graph
    output = add(suite, "--from-graph", graph_file(suite, disguised(same)))
    assert (
        "there already, as full_Layernorm_Default.ln_3x8_last1_saved_fp32_channels_first" in output
    )
    assert snapshot(suite) == before
    assert "Added 2 cases" in add(suite, "--op layernorm x=3x8 epsilon=1e-4,1e-3 --tier full")
    values = {case.graph.nodes[0].ports["epsilon"].value for case in cases(suite).values()}
    assert values == {1e-5, 1e-4, 1e-3} and len(Suite.find(suite).bundles()) == 1


def test_a_template_that_fixes_another_value_is_left_alone(suite):
    write_sweep(suite / "bundles/quick/Pointwise/Default", [pointwise("abs", (3,)).stored()])
    before = snapshot(suite)
    assert "+ quick_Pointwise_Variant2.neg_3_" in add(suite, "--op neg x=3")
    assert before.items() <= snapshot(suite).items()
    assert "+ quick_Pointwise_Default.abs_4_" in add(suite, "--op abs x=4")


def test_a_case_joins_the_sweep_that_is_most_like_it(suite):
    shutil.copytree(
        PROJECT / "bundles/quick/ConvolutionFwd", suite / "bundles/quick/ConvolutionFwd"
    )
    assert "_Plain." in add(suite, "--op conv x=2x3x19x5 filters=4 window=3x2")
    assert "_FarOffsets." in add(suite, "--op conv x=5x3x19x5 filters=4 window=3 --strides far32")
    assert_verifies(suite)


def test_an_id_that_another_problem_has_gets_a_suffix(suite):
    add(suite, "--op abs x=3")
    [sweep] = suite.rglob("sweep.json")
    sweep.write_text(sweep.read_text().replace("abs_3_", "abs_4_"))
    add(suite, "--op abs x=4")
    first, second = entries_of(suite)
    assert second[:-7] == first
    assert_verifies(suite)


def test_a_new_case_never_inherits_a_stale_claim(suite):
    add(suite, "--op abs x=3")
    add_claim(*entries_of(suite).values())
    shutil.rmtree(suite / "bundles/quick")
    assert "_Variant2." in add(suite, "--op abs x=3,4")
    add_claim(entries_of(suite)["abs_4_fp32_channels_first"])
    [sweep] = suite.rglob("sweep.json")
    sweep.write_text(sweep.read_text().replace("abs_4_", "renamed_").replace("[4]", "[5]"))
    output = add(suite, "--op abs x=4")
    assert "_Variant3." in output and "finds faults in quick/Pointwise/Variant2" in output


@pytest.mark.parametrize(("encoding", "end"), [("utf-16", "\r\n"), ("utf-8", "\n")])
@pytest.mark.parametrize("indent", [2, "\t", None])
def test_a_sweep_keeps_its_formatting(suite, encoding, end, indent):
    def saved(document, encoding="utf-8", end="\n"):
        return (json.dumps(document, indent=indent) + "\n").replace("\n", end).encode(encoding)

    add(suite, "--op abs x=3,5")
    [sweep] = suite.rglob("sweep.json")
    sweep.write_bytes(saved({"note": "kept"} | json.loads(sweep.read_bytes()), encoding, end))
    add(suite, "--op abs x=2,4,6")
    document = json.loads(sweep.read_bytes())
    assert [case["id"][4] for case in document["cases"]] == list("23456")
    assert sweep.read_bytes() == saved(document) and document["note"] == "kept"


def test_upstreams_sweeps_take_our_cases_in_their_own_uids(upstream):
    before = {test: case.digest() for test, case in cases(upstream).items()}
    assert "+ quick_ConvolutionBwd_Default." in add(
        upstream, "--op dgrad x=2x3x7x5 filters=4 window=3x2 --dtype int8"
    )
    assert "+ quick_Layernorm_Default." in add(upstream, "--op layernorm x=3x8 epsilon=0.5")
    after = cases(upstream)
    conv, norm = (case for test, case in after.items() if test not in before)
    wanted = convolution("ConvolutionBwd", (2, 3, 7, 5), 4, (3, 2)).stored("int8")
    assert [list(t.dims) for t in conv.graph.nodes[0].ports.values()] == [
        wanted.graph["tensors"][uid]["dims"] for uid in (2, 1, 0)
    ]
    assert set(conv.metadata.inputs) == {tensor.uid for tensor in conv.graph.inputs}
    assert norm.graph.nodes[0].ports["epsilon"].value == 0.5
    assert {test: after[test].digest() for test in before} == before
    assert hipclaim("verify", "--suite", upstream).exit_code == 0


def test_each_of_upstreams_sweeps_takes_back_a_case_that_it_lost(upstream, suite):
    for bundle in (bundle for bundle in Suite.find(upstream).bundles() if bundle.is_sweep):
        folder = shutil.copytree(bundle.path.parent, suite / "bundles/quick/Op/Sweep")
        (folder / "support.json").unlink(missing_ok=True)
        document, lost = json.loads(bundle.path.read_text()), bundle.entries()[-1].load().graph
        (folder / "sweep.json").write_text(json.dumps(document | {"cases": document["cases"][:1]}))
        output = add(suite, "--from-graph", graph_file(suite, disguised(lost.to_dict())))
        assert "+ quick_Op_Sweep." in output, bundle.name
        assert problem_key(lost) in {problem_key(case.graph) for case in cases(suite).values()}
        assert not any(
            entry.unused_values()
            for entry in Suite.find(suite).entries()
            if entry.id != document["cases"][0]["id"]
        )
        shutil.rmtree(folder)


def test_a_full_sweep_gets_no_more_cases(suite, monkeypatch):
    monkeypatch.setattr("hipclaim_scripts.workloads.placing.MAX_SWEEP_CASES", 2)
    add(suite, "--op abs x=1,2,3")
    add(suite, "--op abs x=4,5")
    assert [len(bundle.entries()) for bundle in Suite.find(suite).bundles()] == [2, 2, 1]


@pytest.mark.parametrize("sweep_exists", [False, True])
def test_ctrl_c_at_any_write_loses_nothing(suite, monkeypatch, sweep_exists):
    if sweep_exists:
        add(suite, "--op abs x=2")
    before = set(cases(suite))
    np.savez(npz := suite.parent / "bug.npz", in_0=np.zeros(3))
    words = ("add", "--suite", suite, "--op", "abs", "x=3", "--inputs", npz)
    for _ in interruptions(monkeypatch, lambda: hipclaim(*words)):
        assert set(cases(suite)) == before
    [added] = (case for test, case in cases(suite).items() if test not in before)
    assert added.golden.inputs
    assert_verifies(suite)


def test_a_dry_run_says_where_each_problem_is_claimed(suite):
    add(suite, "--op abs x=3,4")
    for arch in ("gfx942", "sm_90"):
        add_claim(entries_of(suite)["abs_3_fp32_channels_first"], "MINE", arch)
    shutil.rmtree(suite / ".hipclaim")
    before = snapshot(suite)
    lines = add(suite, "--op abs x=3,4,5 --dry-run").splitlines()
    assert lines[1].startswith("    claimed by MINE on gfx942 (linux), sm_90 (linux): quick_")
    assert lines[3].startswith("    has a case, but no claim: quick_Pointwise_Default.abs_4")
    assert lines[5].startswith("    has no case")
    assert lines[6].startswith("3 problems: 1 claimed, 1 with a case but no claim, 1 with no case")
    assert snapshot(suite) == before and not (suite / ".hipclaim").exists()


def test_a_failed_write_leaves_no_half_sweep(suite, monkeypatch):
    def full(path, data):
        raise FileError(path, "cannot be written: No space left on device")

    monkeypatch.setattr(writing, "write_bytes", full)
    np.savez(npz := suite.parent / "bug.npz", in_0=np.zeros(3))
    assert "No space left" in add(suite, "--op abs x=3 --inputs", npz, status=2)
    assert snapshot(suite) == {}


@pytest.mark.slow
def test_commands_at_once_lose_no_case(suite):
    def run(size):
        words = ["add", "--suite", suite, "--op", "abs", f"x={size}"]
        subprocess.run([executable, "-m", "hipclaim_scripts", *words], check=True)

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, (2, 3, 4)))
    assert len(cases(suite)) == 3 and len(Suite.find(suite).bundles()) == 1

"""`archs`, exact contents, colons and unsorted sidecars, through the commands that meet them."""

import json
import random
from collections import Counter

import pytest

from hipclaim.claims.obstacles import other_architecture
from hipclaim.claims.report import Report
from hipclaim.claims.sidecar import Claim, Sidecar, spaced
from hipclaim.engine.plan import Numerics
from hipclaim_runner.case.inputs import sources_for
from hipclaim_scripts.commands.shrink.saving import resized, save, suite_at
from support import lanes
from support.claimed import SIDECAR, claim, configure, set_case, write_suite
from support.claims import add_claim, claims_of, entries_of, hipclaim, row, snapshot, write_report
from support.graphs import abs_json, graph_of, write_json, write_single

LATER = {"format_version": 2}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_suite(tmp_path, claimed=())


def test_add_does_not_take_a_case_of_other_archs_for_the_same(root):
    write_single(root, "quick/Abs/Few", abs_json((9,)), LATER | {"archs": ["gfx950"]})
    before = entries_of(root).keys()
    hipclaim("add", "--from-graph", write_json(root / "new.json", abs_json((9,))))
    [new] = entries_of(root).keys() - before
    assert entries_of(root)[new].load().metadata.archs == ()


@pytest.mark.parametrize(
    ("arch", "runs"),
    [("gfx950", True), ("host-gfx950", True), ("gfx942", False), ("host-wave64", False)],
)
def test_archs_count_an_emulated_target_as_its_gpu_and_make_no_claim_elsewhere(root, arch, runs):
    write_report(root / "lane.jsonl", [row(entries_of(root)["a"])], arch=arch)
    set_case(root, metadata=LATER | {"archs": ["sm_90", "gfx950"]})
    assert (other_architecture(entries_of(root)["a"].load(), arch) is None) == runs
    assert hipclaim("harvest", "lane.jsonl", "--write").exit_code == 0
    assert bool(claims_of(root)) == runs


@pytest.mark.slow
def test_a_lane_skips_other_archs_and_applies_a_validators_tolerance(root):
    for name, archs in (("Here", ["host-wave64"]), ("There", ["gfx950"])):
        write_single(root, f"quick/Abs/{name}", abs_json((4,)), LATER | {"archs": archs})
    claim(root, "There")
    configure(root, "validator_overrides", tensors=["y"], validator="allclose", rtol=0.01)
    filters = (f"--filter=*.{name}" for name in ("a", "b", "*ere"))
    lanes.hipclaim(
        root, "run", "--device=host", "--report=lane.jsonl", *filters, ANSWER="abs(x) * 0.999"
    )
    rows = [json.loads(line) for line in (root / "lane.jsonl").read_text().splitlines()[1:-1]]
    found = {each["test"].partition(".")[2]: each["outcome"] for each in rows}
    assert found == {"a": "verified", "b": "wrong", "Here": "wrong", "There": "skipped"}
    hipclaim("retract", "--from", "lane.jsonl", "--write")
    assert {each.case for each in claims_of(root)} == {"There"}


@pytest.mark.parametrize("strides", [(3, 1), (1, 2), (1, 0), (3, 0)])
def test_exact_contents_are_in_logical_order_whatever_the_strides(root, strides):
    values = [5, 5, 5, 7, 7, 7] if 0 in strides else [1, 2, 3, 4, 5, 6]
    document = abs_json((2, 3))
    document["tensors"][0]["strides"] = strides
    recipe = {"kind": "values", "values": values, "repeat": False}
    write_single(root, "quick/Abs/Listed", document, LATER | {"inputs": {"0": recipe}})
    sources = sources_for(entries_of(root)["Listed"].load(), "own", None, Numerics())
    assert sources[0].values().ravel().tolist() == values


def test_a_shrunken_case_keeps_its_archs_and_its_whole_numbers(root):
    metadata = LATER | {"archs": ["gfx950"], "inputs": {"0": {"kind": "values", "values": [64]}}}
    write_single(root, "quick/Abs/Listed", abs_json(dtype="int32"), metadata)
    case = entries_of(root)["Listed"].load()
    saved = save(resized(case, graph_of(abs_json((2,), "int32"))), suite_at(root / "shrunk"))
    written = json.loads(saved.bundle.path.with_suffix(".meta.json").read_text())
    assert spaced(written) == spaced(metadata | {"shrunk_from": case.test})
    assert saved.load().unknown_keys() == []


def test_verify_finds_the_configuration_of_an_engine_with_a_colon(root):
    add_claim(entries_of(root)["a"], "maker:rope")
    configure(root, "test_skips", reason="not yet")
    (root / "config/MINE.toml").rename(root / "config/maker_rope.toml")
    output = hipclaim("verify").output
    assert ("skipped by test_skips #1" in output, "unknown engine" in output) == (True, False)


def group(ids, *archs):
    return {"cases": list(ids), "support": {arch: ["linux"] for arch in archs}}


def test_an_unsorted_sidecar_passes_and_keeps_its_order(root):
    def text(**claims):
        return spaced({"claims": claims, "version": 1})

    other = [group("c", "gfx90a"), group("ba", "gfx950")]
    (root / SIDECAR).parent.mkdir(parents=True)
    (root / SIDECAR).write_text(text(E=[group("cb", "gfx942")], OTHER=other))
    before = snapshot(root)
    assert (hipclaim("verify", "--fix").exit_code, snapshot(root)) == (0, before)
    write_report(root / "lane.jsonl", [row(entries_of(root)[name]) for name in "abc"])
    hipclaim("harvest", "lane.jsonl", "--write")
    assert (root / SIDECAR).read_text() == text(E=[group("cba", "gfx942")], OTHER=other)
    hipclaim("retract", "--engine", "E", "--filter", "*.b", "--write")
    assert (root / SIDECAR).read_text() == text(E=[group("ca", "gfx942")], OTHER=other)


def test_keeping_an_order_changes_no_claim_and_leaves_a_sorted_file_sorted(root):
    generator, path = random.Random(0), root / SIDECAR
    every = [Claim("E", case, arch, "linux") for case in "abcdef" for arch in "xyz"]
    for _ in range(200):
        shuffled = Sidecar(path).changed(add=generator.sample(every, 8))
        tidy = Sidecar.parse(json.loads(shuffled.canonical_text()), path)
        add, remove = generator.sample(every, 3), generator.sample(every, 3)
        after = shuffled.changed(add, remove)
        assert set(Sidecar.parse(json.loads(after.canonical_text(shuffled)), path)) == set(after)
        assert tidy.changed(add, remove).canonical_text(tidy) == after.canonical_text()


@pytest.mark.parametrize("name", ["hipdnn", "hipdnn-newer"])
def test_verify_and_render_accept_upstreams_trees_unchanged(corpus, name):
    suite = corpus.with_name(name)
    assert "0 errors, 0 warnings" in hipclaim("verify", "--suite", suite).output
    assert hipclaim("render", "--suite", suite, "--output", "-").exit_code == 0


@pytest.mark.slow
def test_the_engine_passes_upstreams_newer_cases(corpus, tmp_path):
    """On their own inputs alone, to save time."""
    suite = corpus.with_name("hipdnn-newer")
    flags = ("--device=host", "--tier=standard", "--fills=own", "--report=lane.jsonl")
    done = lanes.hipclaim(tmp_path, "run", "--suite", suite, *flags)
    outcomes = Counter(each.outcome for each in Report.read(tmp_path / "lane.jsonl").rows)
    assert (done.returncode, outcomes) == (0, {"verified": 27, "rejected": 1}), done.stdout

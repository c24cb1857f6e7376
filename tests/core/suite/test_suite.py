import json
import unicodedata

import pytest

from hipclaim.claims.sidecar import Sidecar
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError, HipclaimError
from hipclaim.util.limits import MAX_SWEEP_CASES
from hipclaim.util.patterns import matches_any
from support.claims import add_claim
from support.graphs import abs_json, write_abs_sweep, write_json, write_single

CASE = ([2], "float")


def names(root):
    return [entry.test for entry in Suite.find(root).entries()]


@pytest.mark.parametrize(
    ("bundles", "sidecars"),
    [("bundles", "sidecars"), ("integration-test-bundles", "integration-test-bundles")],
)
def test_both_layouts(tmp_path, bundles, sidecars):
    write_abs_sweep(tmp_path, "quick/Abs/S", {"a": CASE})
    write_single(tmp_path, "quick/Abs/v1.2", abs_json(), {"seed": 7})
    (tmp_path / "bundles").rename(tmp_path / bundles)
    suite = Suite.find(tmp_path / bundles / "quick/Abs")
    assert suite.root == tmp_path
    assert [bundle.sidecar for bundle in suite.bundles()] == [
        tmp_path / sidecars / "quick/Abs/v1.2.support.json",
        tmp_path / sidecars / "quick/Abs/S/support.json",
    ]
    assert [entry.load().metadata.seed for entry in suite.entries()] == [7, 42]


def test_outside_a_suite(tmp_path):
    with pytest.raises(HipclaimError, match="not in a suite"):
        Suite.find(tmp_path)
    with pytest.raises(FileError, match="no such folder"):
        Suite.find(tmp_path / "absent")


def test_what_is_no_graph(tmp_path):
    folder = write_abs_sweep(tmp_path, "quick/Abs/S", {"a": CASE}).parent
    write_abs_sweep(tmp_path, "quick/Abs/S/below", {"b": CASE})
    for name in ("notes.json", "golden/a/x.json", "../x.support.json", "../.hidden.json"):
        write_json(folder / name, {})
    assert names(tmp_path) == ["quick_Abs_S.a", "quick_Abs_S_below.b"]


@pytest.mark.parametrize(("encoding", "form"), [("utf-8-sig", "NFC"), ("utf-16", "NFD")])
def test_a_suite_is_the_same_however_it_is_saved_and_reached(tmp_path, encoding, form):
    def contents(root):
        entries = Suite.find(root).entries()
        return [(e.test, e.load().digest(), set(Sidecar.read(e.bundle.sidecar))) for e in entries]

    root = tmp_path / unicodedata.normalize(form, "my suité")
    write_abs_sweep(root, "quick/Abs/S", {"é": CASE})
    write_single(root, "quick/Abs/A", abs_json(), {"seed": 7})
    for entry in Suite.find(root).entries():
        add_claim(entry)
    clean = contents(root)
    for path in root.rglob("*.json"):
        text = json.dumps(json.loads(path.read_bytes()), indent=1, ensure_ascii=False)
        path.write_text(text, encoding, newline="\r\n")
    for name in ("bundles", "sidecars"):
        (root / name).symlink_to((root / name).rename(tmp_path / f"far {name}"))
    (tmp_path / "link").symlink_to(root)
    assert contents(tmp_path / "link") == clean
    assert all(claims for _, _, claims in clean)


def test_too_many_cases_are_refused_before_the_rest_is_parsed(tmp_path):
    path = write_abs_sweep(tmp_path, "quick/Abs/S", {})
    path.write_text('{"version": 1, "cases": [' + "{}," * (MAX_SWEEP_CASES + 1) + "never read")
    [entry] = Suite.find(tmp_path).entries()
    with pytest.raises(FileError, match=f"limit of {MAX_SWEEP_CASES} cases"):
        entry.load()


def test_a_sweep_may_have_as_many_cases_as_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("hipclaim.suite.bundle.MAX_SWEEP_CASES", 2)
    write_abs_sweep(tmp_path, "quick/Abs/S", {"a": CASE, "b": CASE})
    assert names(tmp_path) == ["quick_Abs_S.a", "quick_Abs_S.b"]


def test_a_test_name_replaces_each_odd_byte(tmp_path):
    write_abs_sweep(tmp_path, "quick/My Op/S-1", {"é.x": CASE})
    assert names(tmp_path) == ["quick_My_Op_S_1.___x"]


def test_a_bad_case_names_its_place_and_spares_the_rest(tmp_path):
    cases = {"good": CASE, "bad": ([2], "fp16"), "a-b": CASE, "a_b": CASE, "twice": CASE}
    path = write_abs_sweep(tmp_path, "quick/Abs/S", cases)
    sweep = json.loads(path.read_text())
    sweep["cases"] += [sweep["cases"][-1], None]
    write_json(path, sweep)
    good, *bad = Suite.find(tmp_path).entries()
    assert good.load().graph.tensors[0].dims == (2,)
    causes = [
        r"'bad': tensors\[0\].data_type.* comes from graph.template",
        *["also that of"] * 2,
        *["twice;"] * 2,
        "cases.6.",
    ]
    for entry, cause in zip(bad, causes, strict=True):
        with pytest.raises(FileError, match=rf"sweep\.json: case .*{cause}"):
            entry.load()


@pytest.mark.parametrize("text", ["{", '{"version": 3, "cases": []}', "[]"])
def test_a_sweep_that_cannot_be_listed_is_one_invalid_case(tmp_path, text):
    write_abs_sweep(tmp_path, "quick/Abs/S", {}).write_text(text)
    [entry] = Suite.find(tmp_path).entries()
    with pytest.raises(FileError, match=r"sweep\.json"):
        entry.load()


def test_only_an_expected_rejection_may_contradict_its_op(tmp_path):
    cases = {"meant": ([0], "float", {"expected_rejection": True}), "slip": ([0], "float")}
    write_abs_sweep(tmp_path, "quick/Abs/S", cases)
    meant, slip = Suite.find(tmp_path).entries()
    assert meant.load().graph.tensors[0].dims == (0,)
    with pytest.raises(FileError, match="positive sizes"):
        slip.load()


@pytest.mark.parametrize(
    ("patterns", "matches"),
    [(["q*.?"], True), (["x", "*a"], True), (["q"], False), (["q_S.[a]"], False), ([], False)],
)
def test_patterns_know_only_star_and_question_mark(patterns, matches):
    assert matches_any("q_S.a", tuple(patterns)) is matches


def test_the_whole_corpus_loads(corpus):
    entries = Suite.find(corpus).entries()
    cases = {entry.test: entry.load() for entry in entries}
    assert len(cases) == 100
    assert all(case.digest() for case in cases.values())
    assert not any(entry.unused_values() for entry in entries)
    patched = cases["quick_RMSNorm_Default.runtime_epsilon"].graph.nodes[0].ports["epsilon"]
    assert (patched.runtime_scalar, patched.value) == (True, None)
    for node in (node for case in cases.values() for node in case.graph.nodes if node.op):
        assert all(value in node.op.catalogue[axis] for axis, value in node.op.options(node))

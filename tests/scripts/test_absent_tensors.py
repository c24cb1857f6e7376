"""Sweeps of version 2, whose cases may lack some of the template's tensors."""

import json

import pytest

from hipclaim.graph.identity import problem_key
from hipclaim.suite.graph_json import parse_graph
from hipclaim.util.errors import FileError
from support.claimed import set_case, write_suite
from support.claims import entries_of, hipclaim, row, write_report
from support.graphs import single, tensor, write_json

FOLDER = "bundles/quick/Sdpa/Optional"
LATER = {"format_version": 2}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_suite(tmp_path, claimed=())


def attention(*absent, rows=3):
    ports = {port: tensor(uid, port, (1, 1, rows, 4)) for uid, port in enumerate("qkvo")}
    ports["attn_mask"] = tensor(4, "attn_mask", (1, 1, rows, rows))
    ports["stats"] = tensor(5, "stats", (1, 1, rows, 1))
    return single("Sdpa", {port: t for port, t in ports.items() if t.uid not in absent}, {})


def case_without(*absent):
    keys = ("uid", "dims", "strides")
    listed = [{key: entry[key] for key in keys} for entry in attention(*absent)["tensors"]]
    case = {"id": f"without{sum(absent)}", "values": {"tensors": listed}, "metadata": LATER}
    return case | {"absent_tensors": list(absent)} if absent else case


def write_optional(root, cases, edit=lambda template: None, version=2):
    template = attention()
    for entry in template["tensors"]:
        entry.update(dims="${case.dims}", strides="${case.strides}")
    edit(template)
    write_json(root / FOLDER / "graph.template.json", template)
    return write_json(root / FOLDER / "sweep.json", {"version": version, "cases": cases})


def test_each_case_is_the_graph_that_never_had_its_absent_tensors(root):
    choices = [(4,), (), (5, 4), (5,)]
    write_optional(root, [case_without(*absent) for absent in choices])
    for absent in choices:
        assert entries_of(root)[f"without{sum(absent)}"].load().graph.to_dict() == attention(
            *absent
        )
    assert "0 errors, 0 warnings" in hipclaim("verify").output


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"metadata": {}}, "needs format_version 2"),
        ({"absent_tensors": []}, "absent_tensors: expected `array` of length"),
        ({"absent_tensors": [4, 4]}, "names a uid twice"),
        ({"absent_tensors": [4, 9]}, "no tensor with the uid 9"),
        ({"absent_tensors": [4, 5]}, "values.tensors: describes uid 5"),
        ({"golden": {"path": "golden/a/tensors.dvc"}}, "golden data"),
        ({"tensor_patches": [{"uid": 4}]}, "no tensor has uid 4"),
        ({"metadata": LATER | {"inputs": {"4": {"seed": 1}}}}, "inputs.4: no tensor"),
        (case_without(0) | {"id": "without4"}, "q_tensor_uid: is missing"),
    ],
)
def test_a_case_that_breaks_a_rule_is_invalid_alone(root, change, cause):
    write_optional(root, [case_without(4) | change, case_without(5)])
    entries_of(root)["without5"].load()
    with pytest.raises(FileError, match=cause):
        entries_of(root)["without4"].load()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"version": 1}, "the sweep's version"),
        ({"edit": lambda t: t["tensors"][4].update(virtual=True)}, "`virtual`"),
        ({"edit": lambda t: t["nodes"].append(t["nodes"][0])}, "several nodes"),
        ({"edit": lambda t: t["tensors"][0].update(ragged_offset_tensor_uid=4)}, "still named"),
        ({"edit": lambda t: t["nodes"][0]["inputs"].update(q_tensor_uid="${case.q}")}, "or null"),
    ],
)
def test_a_sweep_may_not_allow_a_tensor_to_go(root, given, cause):
    write_optional(root, [case_without(4)], **given)
    with pytest.raises(FileError, match=cause):
        entries_of(root)["without4"].load()


def test_add_extends_a_sweep_of_optional_tensors(root):
    path = write_optional(root, [case_without(4), case_without()])
    before = json.loads(path.read_text())
    wanted = attention(4, rows=7)
    assert hipclaim("add", "--from-graph", write_json(root / "new.json", wanted)).exit_code == 0
    after = json.loads(path.read_text())
    [new] = [case for case in after["cases"] if case not in before["cases"]]
    assert (after["version"], len(after["cases"]), new["absent_tensors"]) == (2, 3, [4])
    assert problem_key(entries_of(root)[new["id"]].load().graph) == problem_key(parse_graph(wanted))


@pytest.mark.parametrize("fault", ["sweep", "template", "case", "single", "sidecar", "neighbour"])
def test_harvest_names_what_cannot_be_read_though_no_report_does(root, fault):
    write_report(root / "lane.jsonl", [row(entries_of(root)["b"])])
    cases = [case_without(4) | ({"zork": 1} if fault == "case" else {})]
    broken = write_optional(root, cases, version=3 if fault == "sweep" else 2)
    if fault == "neighbour":
        broken = entries_of(root)["a"].bundle.path
        set_case(root, zork=1)
    elif name := {
        "template": f"{FOLDER}/graph.template.json",
        "single": "bundles/quick/Abs/Cut/Cut.json",
        "sidecar": "sidecars/quick/Sdpa/Optional/support.json",
    }.get(fault):
        broken = write_json(root / name, {})
        broken.write_text("{")
    result = hipclaim("harvest", "lane.jsonl", "--write")
    assert (result.exit_code, "Added 1 claim" in result.output) == (1, True)
    assert f"cannot be read in {broken.relative_to(root)} keeps" in result.output

"""`hipclaim add` loads few of a suite's cases, and still finds a repeat in any of them."""

import json
import shutil

import pytest

from hipclaim.suite.bundle import Entry
from hipclaim.suite.suite import Suite
from hipclaim_scripts.workloads import shortlist
from support.adding import add
from support.paths import PROJECT


@pytest.fixture
def sweep(suite, monkeypatch):
    """Too large to be loaded whole."""
    monkeypatch.setattr(shortlist, "CASES_COMPARED", 2)
    add(suite, "--op abs x=3,5,9")
    return next(suite.rglob("sweep.json"))


def by_hand(template, case):
    for tensor in case["values"]["tensors"]:
        tensor["dims"] = [7]


def by_patches(template, case):
    uids = [tensor["uid"] for tensor in template["tensors"]]
    case["tensor_patches"] = [{"uid": uid, "set": {"dims": [7]}} for uid in uids]


def in_the_template(template, case):
    for tensor in template["tensors"]:
        tensor["dims"] = [7]


def by_another_placeholder(template, case):
    for tensor in template["tensors"]:
        tensor["dims"] = ["${case.length}"]
    case["values"]["length"] = 7


def with_its_type_a_placeholder(template, case):
    by_hand(template, case)
    [node] = template["nodes"]
    case["values"]["kind"], node["type"] = node["type"], "${case.kind}"


def beside_a_nan(template, case):
    by_hand(template, case)
    case["values"]["note"] = float("nan")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "edit",
    [
        by_hand,
        by_patches,
        in_the_template,
        by_another_placeholder,
        with_its_type_a_placeholder,
        beside_a_nan,
    ],
)
def test_a_repeat_is_found_however_it_was_written(suite, sweep, edit, encoding):
    assert "1 with no case" in add(suite, "--op abs x=7 --dry-run")
    paths = (sweep.with_name("graph.template.json"), sweep)
    template, listed = (json.loads(path.read_text()) for path in paths)
    edit(template, listed["cases"][1])
    for path, document in zip(paths, (template, listed), strict=True):
        path.write_text(json.dumps(document), encoding)
    assert "Added 0 cases; 1 there already" in add(suite, "--op abs x=7 --tier full")


def test_only_likely_cases_and_a_small_sweep_are_loaded(suite, sweep, monkeypatch):
    assert "_Variant2.abs_4" in add(suite, "--op abs x=4")
    loaded, load = [], Entry.load
    monkeypatch.setattr(Entry, "load", lambda entry: loaded.append(entry.id[:5]) or load(entry))
    assert "_Variant2.abs_6" in add(suite, "--op abs x=5,6")
    assert sorted(loaded) == ["abs_4", "abs_5"]


def test_a_broken_sweep_that_might_hide_a_repeat_is_named(suite, sweep):
    sweep.write_text(sweep.read_text()[:-9])
    assert "finds faults in quick/Pointwise/Default" in add(suite, "--op abs x=5")


def test_every_quick_case_of_the_project_is_shortlisted_for_its_own_graph(tmp_path):
    shutil.copytree(PROJECT / "bundles/quick", tmp_path / "bundles/quick")
    suite = Suite.find(tmp_path)
    entries = suite.entries()
    graphs = [entry.load().graph for entry in entries]
    chosen = shortlist.shortlist(suite.bundles(), "full", graphs)
    assert all(entry.id in chosen[entry.bundle.name] for entry in entries)

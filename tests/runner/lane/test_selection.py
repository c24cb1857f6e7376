import pytest

from hipclaim.suite.suite import Suite
from hipclaim.util.errors import HipclaimError
from hipclaim_runner.lane.selection import select
from support.graphs import abs_json, write_abs_sweep, write_single


@pytest.fixture
def suite(tmp_path):
    write_abs_sweep(tmp_path, "quick/Op/Sweep", {"a": ((3,), "float"), "b": ((4,), "float")})
    write_single(tmp_path, "standard/Op/Big", abs_json())
    write_single(tmp_path, "full/Op/Huge", abs_json())
    return Suite.find(tmp_path)


def names(suite, tier, *filters):
    return {entry.test for entry in select(suite, tier, filters).entries}


def test_a_tier_holds_those_before_it(suite):
    assert names(suite, "quick") == {"quick_Op_Sweep.a", "quick_Op_Sweep.b"}
    assert names(suite, "comprehensive") - names(suite, "quick") == {"standard_Op.Big"}
    assert len(names(suite, "full")) == 4
    with pytest.raises(HipclaimError, match="did you mean 'standard'"):
        select(suite, "standrad")


def test_filters_add_up(suite):
    assert names(suite, "full", "*.?", "*a") == names(suite, "quick")
    assert names(suite, "full", "quick_Op_Sweep.b", "f*") == {"quick_Op_Sweep.b", "full_Op.Huge"}


@pytest.mark.parametrize(
    ("pattern", "selected"),
    [("quick_Op_Sweep.a", True), ("*.a", True), ("q?ick*b", True), ("quick_Op.*", False)],
)
def test_an_unreadable_sweep_is_selected_if_it_might_match(suite, pattern, selected):
    (suite.bundles_folder / "quick/Op/Sweep/sweep.json").write_text("{")
    assert names(suite, "quick", pattern) == ({"quick_Op_Sweep.*"} if selected else set())


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [
        ("*Big", "does with --tier standard"),
        ("Sweep", "as '*Sweep*' does"),
        ("quick_Op_Swep.b", "did you mean 'quick_Op_Sweep.b'"),
        ("zzz", "names look like quick_Op_Sweep.a"),
    ],
)
def test_a_filter_that_matches_nothing_gets_a_hint(suite, pattern, hint):
    [note] = select(suite, "quick", ("*.a", pattern)).notes
    assert hint in note


def test_a_folder_that_is_no_tier_is_pointed_out(suite):
    write_single(suite.root, "quik/Op/Lost", abs_json())
    [note] = select(suite, "full").notes
    assert "quik is in no tier, so no lane runs it (did you mean 'quick'?)" in note

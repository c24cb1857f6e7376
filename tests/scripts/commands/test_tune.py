"""`hipclaim tune` and its search."""

from pathlib import Path

import pytest

from hipclaim.claims.findings import Finding, FindingKind
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Outcome
from hipclaim.engine.tuning import Store
from hipclaim.util.errors import FileError
from hipclaim_runner.case.requests import Candidate, Time, Timing
from hipclaim_runner.case.settings import Settings
from hipclaim_scripts.commands.tune.search import CandidateSearch
from support.graphs import write_abs_sweep

TUNE = ("tune", "--device", "host", "--store", "tuning.jsonl", "--samples", "1")


@pytest.mark.parametrize("text", ["notes\n", '{"tuning_store_version": 2}\n', "[]"])
def test_another_file_is_refused_and_left_alone(toys, text):
    toys.store.write_text(text)
    with pytest.raises(FileError, match="tuning store"):
        toys.remember(8, "general", 1, "", 1.0)
    assert (toys.hipclaim(*TUNE).exit_code, toys.store.read_text()) == (2, text)


def searched(budget, stored=()):
    """A tile takes its size in seconds, and the tile of 1 is wrong."""

    def ask(request):
        tile = request.settings.parameters["tile"]
        return Timing((tile,)) if request.unverified or tile != 1 else Result(outcome=Outcome.WRONG)

    search = CandidateSearch(ask, Time(None, Settings(), samples=1), budget)
    search.search([Candidate("tiled", 1, f"tile={tile}") for tile in (4, 3, 2, 1)], stored)
    return [c.parameters for c in search.best], [c.parameters for c in search.faults]


def test_the_fastest_candidate_cannot_win_if_it_is_wrong():
    assert searched(1000) == (["tile=2"], ["tile=1"])


def test_a_candidate_that_is_declined_as_it_runs_is_no_fault():
    declined = Result(outcome=Outcome.DECLINED, findings=(Finding(FindingKind.DECLINED, "large"),))
    search = CandidateSearch(lambda _: declined, Time(None, Settings(), samples=1), budget=1)
    search.search([Candidate("tiled")], ())
    assert (search.faults, search.notes) == ({}, {Candidate("tiled"): ("skipped: large",)})


def test_with_no_budget_the_default_and_the_stored_are_still_timed():
    assert searched(0) == (["tile=4"], [])
    assert searched(0, {("tiled", "tile=3")}) == (["tile=3"], [])


@pytest.mark.slow
def test_tune_stores_each_verified_solver_and_reports_the_wrong(toys):
    toys.remember(11, "doubling", 3, "", 1e-9)
    toys.remember(11, "wide_only", 6, "", 1e-9)  # It no longer applies.
    toys.remember(9, "general", 1, "", 1.0)
    done = toys.hipclaim(*TUNE, "--filter", "*n11")
    assert done.exit_code == 1
    assert "5 candidates timed" in done.output
    assert "FAILED quick_Pointwise_Abs.n11 with doubling: wrong" in done.output
    entries = Store.read(toys.store).entries()
    assert sorted(entry.solver for entry in entries) == ["blocked", "general", "general"]
    told = toys.hipclaim(
        "solvers", "explain", "quick_Pointwise_Abs.n11", "--arch", "host-wave64", *TUNE[3:5]
    )
    assert "the fastest in the store" in told.output
    assert "Warning" not in told.output


@pytest.mark.slow
def test_a_pass_by_an_override_that_lets_zeros_pass_is_pointed_out(toys):
    lax = "meta.version = 1\n[[tolerance_overrides]]\nfilters = ['*']\natol = 1e30\nrtol = 0"
    Path("lax.toml").write_text(lax)
    flags = ("--filter", "*n9", "--config", "lax.toml", "--solver", "sloppy")
    for command in (TUNE, ("bench", "--device", "host", "--rounds", "5")):
        done = toys.hipclaim(*command, *flags, engine="WithSloppy")
        assert "no evidence for a claim: it needed tolerance_overrides #1" in done.output


@pytest.mark.slow
def test_a_case_that_cannot_be_judged_costs_the_store_nothing(toys):
    unjudged = {"no_cpu_reference": True, "no_gpu_reference": True}
    write_abs_sweep(Path(), "quick/Pointwise/Abs", {"n9": ((9,), "float", unjudged)})
    toys.remember(9, "general", 1, "", 1.0)
    before, done = toys.store.read_text(), toys.hipclaim(*TUNE)
    assert (done.exit_code, "with general: unverifiable" in done.output) == (1, True), done.output
    assert toys.store.read_text() == before


@pytest.mark.slow
def test_tune_takes_one_solver_and_any_engine(toys, monkeypatch):
    monkeypatch.setenv("HIPCLAIM_DISABLE_SOLVERS", "dying")
    done = toys.hipclaim(*TUNE, "--filter", "*n11", "--solver", "one", engine="Plain")
    assert done.exit_code == 0, done.output
    assert "weakened: HIPCLAIM_DISABLE_SOLVERS=dying" in done.output
    assert [(e.solver, e.id) for e in Store.read(toys.store).entries()] == [("one", None)]
    typo = toys.hipclaim(*TUNE, "--solver", "bloked")
    assert (typo.exit_code, "did you mean 'blocked'" in typo.output) == (2, True)
    assert toys.hipclaim(*TUNE, "--filter", "*n128", engine="Plain").exit_code == 2

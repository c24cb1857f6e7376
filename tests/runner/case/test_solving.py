"""Forcing a solver, running them all, following a store, and timing, in a real worker."""

from ctypes import c_void_p
from dataclasses import replace

import numpy as np
import pytest

from hipclaim.engine.tuning import Store
from hipclaim.suite.case import Case
from hipclaim.suite.config import EngineConfig, KnownFailure, Skip
from hipclaim.util.errors import HipclaimError
from hipclaim_runner.case.case import answer
from hipclaim_runner.case.requests import ListSolvers, Time, Timing
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.case.timing import DELAY_SOURCE
from hipclaim_runner.lane.solvers import run_as_asked
from hipclaim_runner.worker import Spec, Worker
from support.graphs import abs_json, conv_json, graph_of
from support.numpy_engines import InNumpy
from support.paths import TEST_ENGINES
from support.results import assert_finds

ENGINE = TEST_ENGINES / "toy" / "engine.py"


@pytest.fixture(scope="module")
def toy():
    with Worker(Spec(str(ENGINE), "host")) as worker:
        yield worker


@pytest.fixture(scope="module")
def plain():
    with Worker(Spec(f"{ENGINE}:Plain", "host")) as worker:
        yield worker


def of_length(length):
    return Case("abs", graph_of(abs_json((length,))))


def run(worker, length, **settings):
    return run_as_asked(worker, of_length(length), Settings(**settings), None)


def run_all(worker, length, **tables):
    return run(worker, length, solver="all", config=EngineConfig(**tables))


def limited(kind, *solvers):
    return (kind(filters=("*",), solvers=solvers, reason="for a reason", label="an entry"),)


def test_a_forced_solver_runs_or_is_skipped(toy):
    assert run(toy, 11).outcome == "verified"
    assert run(toy, 11, solver="doubling").outcome == "wrong"
    skipped = run(toy, 8, solver="doubling")
    assert (skipped.outcome, skipped.gap) == ("skipped", "solver")
    assert "not of its lengths" in assert_finds(skipped, "skipped").detail
    assert run(toy, 8, solver="generl").outcome == "not_run"
    assert run(toy, 8, solver="blocked", parameters={"block": 3}).outcome == "error"


def test_a_solvers_name_is_checked_with_no_case(toy, plain):
    toy.require_solver("general")
    plain.require_solver("any name")
    for name, cause in {"generl": "did you mean 'general'", "ancient": "retired"}.items():
        with pytest.raises(HipclaimError, match=cause):
            toy.require_solver(name)


def test_solvers_are_listed_unless_the_case_ends_first(toy):
    listed = toy.ask(ListSolvers(of_length(8), Settings()))
    assert (listed.names, listed.candidates) == (("blocked", "general"), ())
    forced = toy.ask(ListSolvers(of_length(8), Settings(solver="blocked"), with_candidates=True))
    assert "block=64" in [candidate.parameters for candidate in forced.candidates]
    assert toy.ask(ListSolvers(of_length(8), Settings(solver="doubling"))).outcome == "skipped"


def test_one_wrong_solver_fails_the_case_by_name(toy):
    assert run(toy, 8, solver="all").solvers == ("blocked", "general")
    result = run(toy, 11, solver="all")
    assert (result.outcome, result.solver) == ("wrong", "doubling")
    assert result.solvers == ("blocked", "general", "doubling")
    assert_finds(result, "wrong_values", solver="doubling")


def test_a_known_crash_hides_no_other_solver(toy):
    assert run(toy, 13, solver="all").solver == "dying"
    result = run_all(toy, 13, known_failures=limited(KnownFailure, "dying"))
    assert (result.outcome, result.solver) == ("wrong", "doubling")
    assert_finds(result, "worker_died", solver="dying", exit_code=3)


def test_the_engines_own_choice_is_named_and_skipped_before_a_build_that_fails():
    with Worker(Spec(f"{ENGINE}:PreferringDying", "host")) as worker:
        skipping = EngineConfig(test_skips=limited(Skip, "dying"))
        assert run(worker, 13, config=skipping).outcome == "skipped"
        result = run(worker, 13)
    assert (result.outcome, result.solver) == ("crashed", "dying")


def test_a_known_failure_that_is_mended_lends_its_name(toy):
    result = run_all(toy, 8, known_failures=limited(KnownFailure, "general"))
    assert (result.outcome, result.solver) == ("verified", "general")


def test_skips_apply_to_each_and_the_usual_choice_must_be_proven(toy):
    result = run_all(toy, 13, test_skips=limited(Skip, "d*ing"))
    assert (result.outcome, result.solvers) == ("verified", ("blocked", "general"))
    assert "solver dying was skipped: for a reason" in result.warnings
    assert run_all(toy, 8, test_skips=limited(Skip, "blocked")).outcome == "skipped"


def test_an_engine_needs_no_base_class(plain):
    assert run_all(plain, 8).solvers == ("one", "two")
    assert run_all(plain, 11).solver == "two"
    assert run_all(plain, 13).findings[0].solver == ""
    assert_finds(run_all(plain, 9), "bad_plan", solver="two")
    without = run_all(plain, 128)
    assert (without.outcome, without.solvers) == ("verified", ())


def test_only_a_verified_plan_is_timed(toy):
    timing = toy.ask(Time(of_length(11), Settings(solver="general"), samples=3))
    assert (timing.solver, len(timing.seconds), min(timing.seconds) > 0) == ("general", 3, True)
    wrong = Time(of_length(11), Settings(solver="doubling"), samples=1)
    for _ in range(2):
        assert toy.ask(wrong).outcome == "wrong"
        assert isinstance(toy.ask(replace(wrong, unverified=True)), Timing)


def test_a_plan_is_verified_once_for_each_of_its_settings(prepared):
    def phases(seed):
        stages, request = [], Time(of_length(11), Settings(seed=seed), samples=1)
        assert isinstance(answer(request, InNumpy(np.abs), prepared, stages.append), Timing)
        return {stage.phase for stage in stages} & {"run", "time"}

    assert [phases(seed) for seed in (1, 1, 2)] == [{"run", "time"}, {"time"}, {"run", "time"}]


def test_a_misspelt_engine_in_a_store_is_named(toy, toys):
    toys.remember(8, "general", 1, "", 1.0)
    toys.store.write_text(toys.store.read_text().replace('"TOY"', '"toy"'))
    [warning] = run(toy, 8, store=Store.read(toys.store)).warnings
    assert "'toy' (did you mean 'TOY'?)" in warning


def test_a_store_chooses_and_outdated_entries_are_passed_over(toy, toys):
    for outdated in [
        ("ancient", 5, ""),
        ("renamed", 1, ""),
        ("general", 9, ""),
        ("doubling", 3, ""),
        ("blocked", 2, "block=7"),
        ("blocked", 2, "nonsense"),
    ]:
        toys.remember(8, *outdated, 1e-9)
    toys.remember(8, "general", 1, "", 1e-9, arch="gfx942")
    result = run(toy, 8, store=Store.read(toys.store))
    assert (result.outcome, result.solver, len(result.warnings)) == ("verified", "blocked", 6)
    toys.remember(8, "general", 1, "", 1e-6)
    toys.remember(8, "blocked", 2, "block=64", 2e-6)
    assert run(toy, 8, store=Store.read(toys.store)).solver == "general"
    assert run(toy, 8, store=Store.read(toys.store), solver="blocked").parameters == "block=64"


@pytest.mark.slow
def test_hip_engine_with_every_solver():
    with Worker(Spec("HIP_ENGINE", "host")) as worker:
        result = run_as_asked(
            worker, Case("conv", graph_of(conv_json())), Settings(solver="all"), None
        )
    assert result.outcome == "verified", result.reason
    assert {"naive", "implicit_gemm"} <= set(result.solvers)


def test_the_delay_kernel_runs_and_is_timed(prepared):
    def delay():
        prepared.launch(DELAY_SOURCE, "delay", 1, np.int64(1000), np.float32(1), c_void_p())

    assert prepared.device.seconds_of(delay) > 0

"""Forcing a solver, running them all, following a store, and timing, in a real worker."""

from ctypes import c_void_p
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from graphs import abs_json, conv_json, graph_of
from hipclaim.case import Case
from hipclaim.config import EngineConfig, KnownFailure, Skip
from hipclaim.tuning import Store
from hipclaim_runner.every_solver import with_every_solver
from hipclaim_runner.settings import Settings
from hipclaim_runner.timing import DELAY_SOURCE
from hipclaim_runner.worker import Spec, Worker

ENGINE = Path(__file__).parent / "toy" / "engine.py"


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
    return worker.run(of_length(length), Settings(**settings))


def run_all(worker, length, **tables):
    case, settings = of_length(length), Settings(config=EngineConfig(**tables))
    return with_every_solver(partial(worker.run, case), case, settings, outlives_crash=True)


def limited(kind, *solvers):
    return (kind(filters=("*",), solvers=solvers, reason="for a reason", label="an entry"),)


def test_a_forced_solver_runs_or_is_skipped(toy):
    assert run(toy, 11).outcome == "verified"
    assert run(toy, 11, solver="doubling").outcome == "wrong"
    skipped = run(toy, 8, solver="doubling")
    assert (skipped.outcome, "not of its lengths" in skipped.reason) == ("skipped", True)
    assert "did you mean 'general'" in run(toy, 8, solver="generl").reason
    assert "retired" in run(toy, 8, solver="ancient").reason
    assert run(toy, 8, solver="blocked", parameters={"block": 3}).outcome == "error"


def test_one_wrong_solver_fails_the_case_by_name(toy):
    assert run(toy, 8, solver="all").solvers == ("blocked", "general")
    result = run(toy, 11, solver="all")
    assert (result.outcome, result.solver) == ("wrong", "doubling")
    assert result.solvers == ("blocked", "general", "doubling")
    assert result.reason.startswith("solver doubling: ")


def test_a_known_crash_hides_no_other_solver(toy):
    assert run(toy, 13, solver="all").solver == "dying"
    result = run_all(toy, 13, known_failures=limited(KnownFailure, "dying"))
    assert (result.outcome, result.solver) == ("wrong", "doubling")
    assert "solver dying: the worker exited with status 3" in result.reason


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
    assert run_all(plain, 13).reason.startswith("the engine's own choice: ")
    assert "asked for the solver two, build gave one" in run_all(plain, 9).reason
    without = run_all(plain, 128)
    assert (without.outcome, without.solvers) == ("verified", ())


def test_only_a_verified_plan_is_timed(toy):
    case, settings = of_length(11), Settings(solver="general", samples=3, task="resample")
    first, again = toy.run(case, settings), toy.run(case, settings)
    assert (bool(first.references), again.references, again.outcome) == (True, (), "verified")
    assert len(first.times) == len(again.times) == 3
    assert min(again.times) > 0
    assert toy.run(case, replace(settings, seed=1)).references
    for _ in range(2):
        wrong = toy.run(case, replace(settings, solver="doubling"))
        assert (wrong.outcome, wrong.times) == ("wrong", ())
        assert run(toy, 11, solver="doubling", samples=1, task="time_unverified").outcome == "built"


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


def test_hip_engine_with_every_solver():
    with Worker(Spec("HIP_ENGINE", "host")) as worker:
        result = worker.run(Case("conv", graph_of(conv_json())), Settings(solver="all"))
    assert result.outcome == "verified", result.reason
    assert {"naive", "implicit_gemm"} <= set(result.solvers)


def test_the_delay_kernel_runs_and_is_timed(prepared):
    def delay():
        prepared.launch(DELAY_SOURCE, "delay", 1, np.int64(1000), np.float32(1), c_void_p())

    assert prepared.device.seconds_of(delay) > 0

"""`run --solver`, `run --store` and `shrink --solver`, as a user runs them."""

from pathlib import Path

import pytest

from hipclaim.claims.report import Report
from support.lanes import hipclaim, printed_arguments

pytestmark = pytest.mark.slow


def lane(toys, *flags, **variables):
    words = ("run", "--engine", toys.engine, "--device", "host", "--report", "lane.jsonl")
    return hipclaim(Path(), *words, *flags, **variables)


def report():
    read = Report.read(Path("lane.jsonl"))
    return read.run, {row.case: row for row in read.rows}


def test_a_forced_solver_weakens_the_lane(toys):
    done = lane(toys, "--solver", "wide_only", HIPCLAIM_DISABLE_SOLVERS="dying")
    run, rows = report()
    assert done.returncode == 0, done.stdout
    assert run.weakened == ("a forced solver (wide_only)", "HIPCLAIM_DISABLE_SOLVERS=dying")
    assert (rows["n128"].outcome, rows["n8"].outcome) == ("verified", "skipped")
    typo = lane(toys, "--solver", "generl", "--allow-empty")
    assert (typo.returncode, "did you mean 'general'" in typo.stdout) == (2, True)


def test_every_solver_and_a_store_leave_the_lane_strong(toys):
    toys.remember(8, "general", 1, "", 1e-6)
    done = lane(toys, "--solver", "all", "--store", toys.store, "-n", "2")
    run, rows = report()
    assert (done.returncode, run.weakened, run.solver) == (1, (), "all")
    assert run.store.startswith("tuning.jsonl (")
    assert (rows["n8"].outcome, rows["n8"].solvers) == ("verified", ("general", "blocked"))
    assert (rows["n11"].outcome, rows["n11"].solver) == ("wrong", "doubling")
    assert (rows["n13"].outcome, rows["n13"].solver) == ("crashed", "dying")
    assert {"--solver", "--store"} <= set(printed_arguments(done.stdout, "run"))

    assert "--store" in printed_arguments(done.stdout, "shrink")
    shrunk = hipclaim(Path(), *printed_arguments(done.stdout, "shrink"))
    assert shrunk.returncode == 0, shrunk.stdout
    assert "--solver doubling" in shrunk.stdout


def shrunk_with_blocks_of(toys, block, *flags):
    toys.remember(8, "blocked", 2, f"block={block}", 1e-6)
    words = ("quick_Pointwise_Abs.n8", "--store", toys.store, "--device", "host", *flags)
    return toys.hipclaim("shrink", *words, engine="WithBadParameters").output


def test_shrinking_keeps_the_tuned_parameters(toys):
    output = shrunk_with_blocks_of(toys, 64)
    assert "float [3]" in output
    again = hipclaim(Path(), *printed_arguments(output, "run"))
    assert again.returncode == 1 and ": wrong" in again.stdout, again.stdout


def test_shrinking_keeps_the_parameters_of_a_worker_that_was_lost(toys):
    output = shrunk_with_blocks_of(toys, 16, "--budget", 0.001)
    assert output.count("crashed: ") == 2 and "--store" in printed_arguments(output, "run")

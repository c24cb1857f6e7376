"""Engines that are shared libraries."""

import shutil
import subprocess
from pathlib import Path
from shlex import join
from types import SimpleNamespace

import pytest

from hipclaim.claims.report import Report
from hipclaim_runner.engines import INCLUDE_FOLDER
from hipclaim_runner.engines.errors import EngineError
from hipclaim_runner.engines.loading import load_engine, open_engine
from support.graphs import abs_json, write_single
from support.lanes import EXAMPLE, HIPCLAIM, hipclaim, rows_of
from support.results import assert_finds

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("cc", "g++", "make"))), reason="cc, g++ or make is not installed"
)
REPORT = ("--report", "lane.jsonl", "-n", "1")


def built(folder, *defines):
    source, library = Path(__file__).with_name("moody_library.c"), folder / "libmoody.so"
    flags = ["-std=c99", "-Wall", "-Werror", "-shared", "-fPIC", "-fvisibility=hidden", *defines]
    subprocess.run(["cc", *flags, f"-I{INCLUDE_FOLDER}", source, "-o", library], check=True)
    return str(library)


@pytest.mark.slow
def test_the_example_is_built_and_verified(tmp_path, toolchain):
    ignored = shutil.ignore_patterns("*.so")
    suite = shutil.copytree(EXAMPLE.with_name("compiled_library"), tmp_path / "add", ignore=ignored)
    subprocess.run(["make", "host", f"HIPCLAIM={join(HIPCLAIM)}"], cwd=suite, check=True)
    done = hipclaim(suite, "run", "--engine", "libadd_host.so", "--arch", "host-gfx942", *REPORT)
    assert done.returncode == 0, done.stdout
    found = sorted((row.outcome, row.solver or row.reason) for row in rows_of(suite).values())
    assert found == [("declined", "only fp32"), *[("verified", "one_thread_each")] * 2]
    assert "Unclaimed support: 2 cases" in done.stdout


@pytest.mark.slow
def test_each_fault_costs_one_case_and_each_plan_is_released(tmp_path):
    moods = ("crashes", "crashes_in_release", "declares", "fails", "fine", "declines")
    for position, mood in enumerate(moods):
        document = abs_json((1,)) | {"name": f"mood:{mood}"}
        write_single(tmp_path, f"quick/Abs/Case{position}", document)
    done = hipclaim(tmp_path, "run", "--engine", built(tmp_path), "--device", "host", *REPORT)
    assert done.returncode == 1, done.stdout
    listed = sorted(Report.read(tmp_path / "lane.jsonl").rows, key=lambda row: row.test)
    rows = dict(zip(moods, listed, strict=True))
    outcomes = ["crashed", "crashed", "verified", "error", "verified", "declined"]
    assert [row.outcome for row in listed] == outcomes, done.stdout
    assert_finds(rows["crashes_in_release"], "worker_died", phase="release")
    declared = {"transform": True, "rounded_operands": "tf32", "one_pass_variance": True}
    assert rows["declares"].numerics == declared
    assert "out of luck" in assert_finds(rows["fails"], "engine_error", phase="run").text
    assert rows["declines"].reason == "0 plans live on host host-wave64 64, sized 1"


@pytest.mark.slow
def test_each_solver_that_a_library_lists_is_built_by_name(tmp_path):
    write_single(tmp_path, "quick/Abs/Case", abs_json((1,)) | {"name": "mood:fine"})
    lane = ("run", "--engine", built(tmp_path, "-DSOLVERS"), "--device", "host", *REPORT)
    assert hipclaim(tmp_path, *lane, "--solver", "all").returncode == 1
    [row] = Report.read(tmp_path / "lane.jsonl").rows
    assert (row.outcome, row.solver, row.solvers) == ("error", "fails", ("fine", "fails"))


@pytest.mark.parametrize(
    ("defines", "message"),
    [
        (["-DNO_RELEASE"], "does not export hipclaim_engine_release"),
        (["-DNO_RELEASE", "-DABI=7"], "it has ABI version 7, and this hipclaim has 1"),
        (["-Dabort=absent_function"], "does not load: .*undefined symbol: absent_function"),
    ],
)
def test_a_library_that_breaks_the_rules_is_refused(tmp_path, defines, message):
    with pytest.raises(EngineError, match=f"libmoody.so: .*{message}"):
        load_engine(built(tmp_path, *defines))


def test_a_file_that_is_absent_or_no_library_is_refused(tmp_path):
    (tmp_path / "libtext.so").write_text("text")
    with pytest.raises(EngineError, match="does not load"):
        load_engine(str(tmp_path / "libtext.so"))
    with pytest.raises(EngineError, match=r"no such file \(did you mean 'libtext.so'"):
        load_engine(str(tmp_path / "libtest.so"))


def test_a_library_does_not_open_offline(tmp_path):
    engine = load_engine(built(tmp_path))
    assert engine.versions() == {"MOODY_LIBRARY": "2.5"}
    with pytest.raises(EngineError, match="no source for the device to compile"):
        open_engine(engine, SimpleNamespace(kind="offline"))

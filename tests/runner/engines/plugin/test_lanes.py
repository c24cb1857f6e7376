"""Lanes on a plug-in. Each case's graph is named for the fault that the toy is to make in it."""

import subprocess
import sys
from pathlib import Path

import pytest

from hipclaim.claims.report import Report
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.worker import Spec, Worker
from support.claims import add_claim, claims_of, entries_of
from support.graphs import abs_json, conv_json, single, tensor, write_single
from support.hip_programs import HIPCC
from support.lanes import hipclaim, printed_arguments
from support.results import assert_finds

pytestmark = pytest.mark.slow

NAME = "toy:pointwise"
LANE = ("run", "--device", "host", "--report", "lane.jsonl", "-n", "1")
CALLS = ("check", "details", "estimate", "build", "workspace", "run", "release")


def add_json(**scalar):
    ports = {
        "in_0": tensor(0, "x", (5,)),
        "in_1": tensor(1, "addend", (1,), **scalar),
        "out_0": tensor(2, "y", (5,)),
    }
    return single("Pointwise", ports, {"operation": "add"})


def write_cases(folder, *moods, **documents):
    for name, document in (dict.fromkeys(moods, abs_json((5,))) | documents).items():
        write_single(folder, f"quick/Toy/{name.replace(':', '_')}", document | {"name": name})


def rows_in(folder):
    return {Path(row.bundle).stem: row for row in Report.read(folder / "lane.jsonl").rows}


def test_each_fault_costs_one_case_which_keeps_its_log(toy, tmp_path):
    moods = [f"{fault}:{call}" for fault in ("crash", "fail") for call in CALLS]
    scalars = {"baked": add_json(value=2.5), "passed": add_json(runtime_scalar=True)}
    unwanted = {"unwanted": conv_json(), "half": abs_json(dtype="half")}
    write_cases(tmp_path, *moods, "fine", "short", **scalars, **unwanted)
    done = hipclaim(tmp_path, *LANE, "--engine", f"{toy}:{NAME}")
    rows = rows_in(tmp_path)
    assert {name: row.outcome for name, row in rows.items()} == {
        **{f"crash_{call}": "crashed" for call in CALLS},
        **{f"fail_{call}": "query_error" if call == "check" else "error" for call in CALLS},
        **dict.fromkeys(("fine", *scalars), "verified"),
        **dict.fromkeys(unwanted, "declined"),
        "short": "wrong",
    }, done.stdout
    for mood in moods:
        log = assert_finds(rows[mood.replace(":", "_")], "plugin_log").text
        assert log.endswith(f"warning: about to {mood}") and log.count("about to") == 1
    log = "info: built with 0 knobs\ninfo: running on 5 elements"
    assert_finds(rows["short"], "plugin_log", text=log)
    assert "ExecuteOpGraph failed (internal error): no luck in run" in rows["fail_run"].reason
    assert rows["unwanted"].reason.endswith("logs: only abs and add, with 0 contexts left")
    assert "logs no reason" in rows["half"].reason
    assert not rows["fine"].findings


def test_a_hang_costs_one_case(toy, tmp_path):
    write_cases(tmp_path, "hang:check", "fine")
    fine, hangs = (entry.load() for entry in entries_of(tmp_path).values())
    with Worker(Spec(f"{toy}:{NAME}", "host")) as worker:
        lost = worker.run(hangs, Settings(), timeout=1)
        assert (lost.outcome, worker.run(fine, Settings()).outcome) == ("timed_out", "verified")
    assert_finds(lost, "plugin_log", text="warning: about to hang:check")


@pytest.mark.parametrize(
    ("fault", "outcome", "processes"), [("crash", "crashed", "2"), ("hang", "timed_out", "1")]
)
def test_a_fault_in_destroy_fails_the_last_case(
    toy, tmp_path, monkeypatch, fault, outcome, processes
):
    monkeypatch.setenv("TOY_MOOD", f"{fault}:destroy")
    write_cases(tmp_path, "first", "last")
    done = hipclaim(tmp_path, *LANE[:-1], processes, "--timeout", "4", "--engine", f"{toy}:{NAME}")
    last = rows_in(tmp_path)["last"]
    assert (done.returncode, last.outcome) == (1, outcome), done.stdout
    assert "hipdnnEnginePluginDestroy" in last.reason


def test_knobs_are_sent_and_recorded_and_only_their_defaults_count(toy, tmp_path):
    unsteady = dict.fromkeys(("unsteady", "unsteady_as_declared"), add_json(value=1000.5))
    write_cases(tmp_path, "biased", "claimed", "tiled", "typo", "usual", **unsteady)
    add_claim(entries_of(tmp_path)["claimed"], NAME, "host-wave64")
    (tmp_path / "engine.toml").write_text(
        """meta = {version = 1}
        numerics = [
            {filters = ["*unsteady*"], rounding = "truncate"},
            {filters = ["*as_declared"], deterministic = false},
        ]
        knobs = [
            {filters = ["*biased"], values = {toy.bias = 0.5}},
            {filters = ["*claimed", "*tiled"], values = {"toy.tile" = 32, "toy.mode" = "7"}},
            {filters = ["*typo"], values = {tile = 32}},
        ]"""
    )
    flags = ("--engine", f"{toy}:{NAME}", "--config", "engine.toml", "--knob", "toy.mode=plain")
    done = hipclaim(tmp_path, *LANE, *flags)
    rows = rows_in(tmp_path)
    assert {name: (row.outcome, row.gap, row.verdict) for name, row in rows.items()} == {
        "biased": ("wrong", None, None),
        "claimed": ("verified", "knobs", "CLAIM_ACCEPTED"),
        "tiled": ("verified", "knobs", None),
        "typo": ("not_run", None, None),
        "unsteady": ("wrong", None, None),
        "unsteady_as_declared": ("verified", None, "UNCLAIMED_SUPPORT"),
        "usual": ("verified", None, "UNCLAIMED_SUPPORT"),
    }, done.stdout
    assert_finds(rows["unsteady"], "not_repeatable")
    assert "to review" not in done.stdout
    assert rows["tiled"].knobs == {"toy.mode": "plain", "toy.tile": 32}
    assert Report.read(tmp_path / "lane.jsonl").run.knobs == {"toy.mode": "plain"}
    assert printed_arguments(done.stdout, "run")[-2:] == list(flags[-2:])
    hipclaim(tmp_path, "harvest", "lane.jsonl", "--write")
    assert {claim.case for claim in claims_of(tmp_path)} == {
        "claimed",
        "unsteady_as_declared",
        "usual",
    }


def test_its_kernels_run_on_the_emulator(tmp_path, toolchain):
    source = Path(__file__).with_name("toy_plugin.cpp")
    flags = ["--offload-arch=gfx942", "-shared", "-fPIC", "-xhip", source, "-o", "libtoy.so"]
    subprocess.run([HIPCC, *flags], cwd=tmp_path, check=True)
    write_cases(tmp_path, "short", passed=add_json(runtime_scalar=True))
    done = hipclaim(tmp_path, *LANE, "--engine", f"libtoy.so:{NAME}", "--arch", "gfx942")
    found = {name: (row.outcome, row.gap) for name, row in rows_in(tmp_path).items()}
    assert found == {"passed": ("verified", None), "short": ("wrong", None)}, done.stdout


def test_an_error_from_destroy_fails_plain_pytest(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_MOOD", "fail:destroy")
    write_cases(tmp_path, "first", "last")
    options = ("--hipclaim-device=host", f"--hipclaim-engine={toy}:{NAME}")
    command = (sys.executable, "-m", "pytest", "bundles", *options)
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "1 failed, 1 passed" in done.stdout and "no luck in destroy" in done.stdout, done.stdout

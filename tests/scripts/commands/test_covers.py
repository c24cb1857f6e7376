"""`hipclaim covers`, and what `add` does with a whole workload."""

import gzip
import json
import os
import shlex
import subprocess

import pytest

from hipclaim.suite.suite import Suite
from support.claims import add_claim, hipclaim, snapshot
from support.lanes import HIPCLAIM
from support.paths import PROJECT

CONV = "MIOpenDriver conv -n 1 -c 3 -H 7 -W 7 -k 4 -y 3 -x 3 -F 1\n"
NEIGHBOUR = CONV.replace("-H 7", "-H 9")
HALF = CONV.replace("conv", "convfp16")
LARGE = "MIOpenDriver conv -n 256 -c 256 -H 56 -W 56 -k 256 -y 3 -x 3 -F 1\n"
RNN = "MIOpenDriver rnn -n 4 -W 8 -H 8\n"
LRN = "MIOpenDriver lrn -n 1 -c 7 -H 3 -W 3 -m cross -F 1\n"
AIM = "--engine E --arch gfx942"


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "suite/bundles").mkdir(parents=True)
    return tmp_path / "suite"


def call(suite, words, content, status):
    file = suite.parent / "workload"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    result = hipclaim(*shlex.split(words), file, "--suite", suite)
    assert result.exit_code == status, result.output
    return result


def add(suite, content, flags="", status=0):
    return call(suite, f"add {flags} --from-log", content, status).output


def answer(suite, content, flags=AIM, status=1):
    document = json.loads(call(suite, f"covers --json {flags}", content, status).stdout)
    assert document["covered"] == (status == 0)
    return document


def counts(document):
    return [tuple(lane["counts"].values()) for lane in document["lanes"]]


@pytest.fixture
def claimed(suite):
    add(suite, CONV)
    [entry] = Suite.find(suite).entries()
    add_claim(entry)
    return entry


def trace_of(*shapes):
    def event(at, dims):
        args = {"Input Dims": [dims], "Input type": ["float"], "Concrete Inputs": [""]}
        where = {"pid": 1, "tid": 1, "ts": 10 * at, "dur": 5}
        return {"ph": "X", "cat": "cpu_op", "name": "aten::relu", **where, "args": args}

    events = [event(at, dims) for at, dims in enumerate(shapes)]
    return json.dumps({"schemaVersion": 1, "traceEvents": events}).encode()


def test_repeats_are_counted_and_a_second_add_changes_nothing(suite):
    log = CONV * 2 + CONV.replace("-n 1", "--batchsize 1") + NEIGHBOUR + RNN * 5
    output = add(suite, log, status=1)
    kept = [e.load().metadata.provenance["occurrences"] for e in Suite.find(suite).entries()]
    assert sorted(kept) == [1, 3] and "(3 calls)" in output and "(5 calls)" in output
    assert ["All", "9", "2", "1"] in [line.split() for line in output.splitlines()]
    before = snapshot(suite)
    assert "Added 0 cases; 2 there already" in add(suite, log, status=1)
    assert snapshot(suite) == before


def test_many_refusals_are_summed_up_unless_all_are_asked_for(suite):
    log = "".join(RNN.replace("-n 4", f"-n {n}") for n in range(1, 201))
    brief = add(suite, log, status=1)
    assert "and 199 more like it" in brief and len(brief.splitlines()) < 15
    assert add(suite, log, "--all", status=1).count(": MIOpenDriver rnn -n") == 200


def test_a_large_problem_is_kept_whole_and_its_relatives_claim_is_not_its_own(suite):
    add(suite, LARGE)
    by_tier = {entry.bundle.tier: entry for entry in Suite.find(suite).entries()}
    large, small = by_tier["standard"].load(), by_tier["quick"].load()
    assert large.graph.nodes[0].ports["x"].dims == (256, 256, 56, 56)
    assert small.metadata.provenance["relative_of"] == by_tier["standard"].id
    assert "occurrences" not in small.metadata.provenance
    assert "Added 0 cases" in add(suite, LARGE)
    add_claim(by_tier["quick"])
    assert counts(answer(suite, LARGE)) == [(0, 1, 0, 0)]
    add_claim(by_tier["standard"])
    answer(suite, LARGE, status=0)


def test_a_tier_that_is_given_takes_a_problem_of_any_size(suite):
    add(suite, LARGE, "--tier quick")
    add(suite, LARGE)  # It needs no relative there.
    assert [entry.bundle.tier for entry in Suite.find(suite).entries()] == ["quick"]


def test_each_standing_is_counted_and_the_suite_is_left_alone(suite, claimed):
    before = snapshot(suite)
    log = CONV + NEIGHBOUR * 2 + HALF * 3 + LRN * 7 + RNN
    document = answer(suite, log)
    assert counts(document) == [(1, 1, 2, 1)] and document["calls"] == 14
    results = [
        (one["calls"], one["standing"], one["case"]) for one in document["lanes"][0]["results"]
    ]
    assert results == [
        (7, "none", None),
        (3, "none", None),
        (2, "option", None),
        (1, "exact", claimed.test),
    ]
    text = call(suite, "covers", log, 1).output
    assert text.index("7 calls  Lrn") < text.index("3 calls  Conv") < text.index("2 calls  Conv")
    [row] = [line for line in text.splitlines() if line.startswith("E  ")]
    assert row in add(suite, log, "--dry-run", status=1).splitlines()
    assert snapshot(suite) == before


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("", 0),
        (AIM, 0),
        ("--arch gfx942:xnack-", 0),
        ("--arch gfx950", 1),
        ("--engine OTHER", 1),
        (f"{AIM} --platform windows", 1),
    ],
)
def test_the_status_is_that_of_the_lanes_asked_about(suite, claimed, flags, status):
    answer(suite, CONV, flags, status)


@pytest.mark.parametrize(
    "target", [("host-gfx942", "linux"), ("host-wave64", "linux"), ("cpu", "linux")]
)
def test_a_claim_from_a_cpu_counts_only_where_its_target_is_named(suite, target):
    add(suite, CONV)
    add_claim(Suite.find(suite).entries()[0], "E", *target)
    assert counts(answer(suite, CONV)) == [(0, 0, 1, 0)]
    answer(suite, CONV, "")
    answer(suite, CONV, f"--arch {target[0]}", status=0)


def test_every_gpu_is_judged_unless_one_is_named(suite, claimed):
    add(suite, NEIGHBOUR)
    [other] = (entry for entry in Suite.find(suite).entries() if entry.id != claimed.id)
    add_claim(other, "E", "gfx942", "windows")
    answer(suite, CONV, "")
    answer(suite, CONV, AIM, status=0)
    answer(suite, NEIGHBOUR, AIM)


def test_what_is_not_converted_is_not_covered_unless_it_is_left_out(suite, claimed):
    assert counts(answer(suite, CONV + RNN)) == [(1, 0, 0, 1)]
    answer(suite, RNN)
    text = call(suite, "covers --leave-out '*rnn'", CONV + RNN, 0).output
    assert text.endswith("with 1 call left out\n")
    call(suite, "covers --leave-out '*'", CONV + RNN, 2)


@pytest.mark.parametrize("level", ["applicability", "buildable"])
def test_a_claim_that_checks_no_result_counts_for_nothing(suite, claimed, level):
    sweep = claimed.bundle.path
    weaker = f'"enforcement_level":"{level}","occurrences"'
    sweep.write_text(sweep.read_text().replace('"occurrences"', weaker))
    assert counts(answer(suite, CONV + NEIGHBOUR)) == [(0, 0, 2, 0)]


@pytest.mark.parametrize(
    ("entry", "status", "note"),
    [
        ("[[known_failures]]\nreason = 'a race'", 1, "a race"),
        ("[[known_failures]]\nreason = 'a race'\narchs = ['gfx950']", 0, ""),
        ("[[test_skips]]\nreason = 'slow'", 1, "skipped by"),
        ("[[tolerance_overrides]]\natol = 1e30\nrtol = 1.0", 1, "zeros"),
        ("[[tolerance_overrides]]\natol = 1e-9\nrtol = 1e-4", 0, "tolerance_overrides #1"),
    ],
)
def test_the_configuration_can_void_a_claim(suite, claimed, entry, status, note):
    (suite / "config").mkdir()
    (suite / "config/E.toml").write_text(f"[meta]\nversion = 1\n{entry}\nfilters = ['*']\n")
    assert note in answer(suite, CONV, status=status)["lanes"][0]["results"][0]["note"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_content_tells_a_trace_from_a_log(suite, claimed, pack):
    answer(suite, pack(CONV.encode()), status=0)
    trace = pack(trace_of([2, 3], [2, 3], [5]))
    assert [problem["calls"] for problem in answer(suite, trace)["problems"]] == [2, 1]
    assert "--from-trace" in add(suite, trace, status=2)
    call(suite, "add --from-trace", trace, 0)
    for entry in Suite.find(suite).entries():
        add_claim(entry)
        assert entry.test == claimed.test or entry.load().metadata.provenance["assumed"]
    assert "assumption" in call(suite, "covers", trace, 0).output.splitlines()[-1]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"hello",
        b"{}",
        trace_of(),
        trace_of([2], [3])[:-40],
        gzip.compress(CONV.encode(), mtime=0)[:-4],
    ],
)
def test_a_file_that_is_empty_or_cut_short_has_no_verdict(suite, claimed, content):
    assert "COVERED" not in call(suite, "covers", content, 2).output


def test_a_device_means_nothing_without_a_run(suite, claimed):
    assert "--device needs --run" in call(suite, "covers --device nvidia", CONV, 2).output


def test_the_cpu_does_not_stand_in_for_a_gpu(suite):
    (suite / "log").write_text(LRN)
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}
    engine = PROJECT / "examples/lrn_port/after.py"
    command = [*HIPCLAIM, "covers", "log", "--run", "--engine", engine]
    done = subprocess.run(command, cwd=suite, env=hidden, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "1 of 1 problem verified" in done.stdout and "give --device host" in done.stdout


@pytest.mark.slow
def test_a_run_counts_only_what_it_verifies(suite):
    engine = PROJECT / "examples/lrn_port/after.py"
    (suite / "log").write_text(LRN + LRN.replace("-c 7", "-c 5") + CONV)
    (suite / "skips.toml").write_text(
        "[meta]\nversion = 1\n[[test_skips]]\nfilters = ['*1x5x3x3*']\nreason = 'slow'\n"
    )
    before = snapshot(suite)
    flags = ["--engine", engine, "--device", "host", "--config", "skips.toml", "-n", "2"]
    command = [*HIPCLAIM, "covers", "log", "--run", "--json", *flags]
    done = subprocess.run(command, cwd=suite, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    [lane] = json.loads(done.stdout)["lanes"]
    assert [one["outcome"] for one in lane["results"]] == ["verified", "skipped", "declined"]
    assert lane["kind"] == "emulated" and snapshot(suite) == before

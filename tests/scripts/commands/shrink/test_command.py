"""`hipclaim shrink`, as a user runs it."""

import json
import mmap
import os
import signal
import subprocess

import numpy as np
import pytest

from hipclaim.suite.case import Case
from hipclaim.suite.suite import Suite
from hipclaim_scripts.commands.shrink.saving import save, suite_at
from support.graphs import abs_json, graph_of, write_single
from support.interruptions import interruptions
from support.lanes import HIPCLAIM, hipclaim, printed_arguments
from support.paths import TEST_ENGINES
from support.shrinking import CONVOLUTION, dims_of, fused

pytestmark = pytest.mark.slow

ENGINE = TEST_ENGINES / "flawed" / "engine.py"
FAULTY = TEST_ENGINES / "faulty" / "engine.py"
NAME = "standard_Big.case"
SHRINK = ("shrink", NAME, "--engine", ENGINE, "--device", "host")


def shrunk(folder, flaw, document, *flags, metadata=None):
    write_single(folder, "standard/Big/case", document, metadata)
    done = hipclaim(folder, *SHRINK, *flags, FLAW=flaw)
    assert done.returncode == 0, done.stdout
    assert "Warning" not in done.stdout
    [entry] = Suite.find(folder / "shrunk").entries()
    return entry.load(), done.stdout


def test_the_saved_case_is_minimal_and_ready_to_commit(tmp_path):
    recipes = {"0": {"kind": "free", "lo": 1, "hi": 2}}
    case, output = shrunk(tmp_path, "even_filter", CONVOLUTION, metadata={"inputs": recipes})
    x, w, _ = dims_of(case.graph)
    assert w == (1, 1, 2)
    assert x in ((1, 1, 1), (1, 1, 2))
    attrs = case.graph.nodes[0].attrs
    assert (attrs["stride"], attrs["dilation"]) == ((1,), (1,))
    assert x[2] + attrs["pre_padding"][0] + attrs["post_padding"][0] == 2
    [metadata] = (tmp_path / "shrunk/bundles/quick/ConvolutionFwd").rglob("*.meta.json")
    wanted = {"format_version": 1, "inputs": recipes, "shrunk_from": NAME}
    assert json.loads(metadata.read_text()) == wanted
    assert hipclaim(tmp_path / "shrunk", "verify").returncode == 0
    command = printed_arguments(output, "run")
    assert hipclaim(tmp_path, *command, FLAW="even_filter").returncode == 1
    assert hipclaim(tmp_path, *command, FLAW="none").returncode == 0


def test_groups_shrink_and_a_fused_node_is_dropped(tmp_path):
    case, output = shrunk(tmp_path, "groups", fused(CONVOLUTION, "y"), "--seed", 5)
    assert dims_of(case.graph) == [(1, 2, 1), (2, 1, 1), (1, 2, 1)]
    assert "--seed" not in printed_arguments(output, "run")


def test_padded_strides_keep_one_hole(tmp_path):
    case, _ = shrunk(tmp_path, "padded", abs_json((3, 5, 7), strides=(61, 10, 1)))
    x, y = case.graph.tensors.values()
    assert (x.size, x.span, y.packed) == (2, 3, True)


def test_a_tail_keeps_just_enough_elements(tmp_path):
    case, _ = shrunk(tmp_path, "tail", abs_json((3, 5, 700)))
    assert case.graph.outputs[0].size == 257


def test_an_offset_stays_just_past_2_to_the_31(tmp_path):
    case, _ = shrunk(tmp_path, "far", abs_json((3, 5, 7), strides=(2**30 + mmap.PAGESIZE, 7, 1)))
    x, y = case.graph.tensors.values()
    assert (x.dims, y.packed) == ((3, 1, 1), True)
    # Any nearer, the wrapped offset lands on a mapped page, and the crash becomes a wrong number.
    assert 2**31 < x.span <= 2**31 + mmap.PAGESIZE


def test_a_crash_shrinks(tmp_path):
    case, output = shrunk(tmp_path, "crash", abs_json((4, 9, 7)))
    assert dims_of(case.graph) == [(1, 3, 1)] * 2
    assert output.count("crashed: ") == 2


def test_a_time_out_shrinks(tmp_path):
    write_single(tmp_path, "standard/Big/case", abs_json((3, 1, 1)))
    hipclaim(tmp_path, *SHRINK, FLAW="none")  # So that no compile meets the time limit.
    case, output = shrunk(tmp_path, "hang", abs_json((3, 1, 1)), "--timeout", 2)
    assert dims_of(case.graph) == [(2, 1, 1)] * 2
    assert "--timeout" in printed_arguments(output, "run")


def test_a_stray_write_keeps_one_hole(tmp_path):
    document = abs_json((3, 5, 7), strides=(61, 10, 1)) | {"name": "right"}
    case, output = shrunk(tmp_path, "", document, "--engine", FAULTY)
    [y] = case.graph.outputs
    assert (y.size, y.span, output.count("  wrong: ")) == (2, 3, 2)


def test_a_race_shrinks_under_an_override_that_the_saved_case_lacks(tmp_path):
    override = f'[[tolerance_overrides]]\nfilters = ["{NAME}"]\natol = 0\nrtol = 0.5\n'
    (tmp_path / "loose.toml").write_text(f"[meta]\nversion = 1\n{override}")
    flags = ("--engine", FAULTY, "--config", "loose.toml")
    case, output = shrunk(tmp_path, "", abs_json() | {"name": "races"}, *flags)
    assert (case.graph.outputs[0].size, output.count("  wrong: ")) == (2, 2)
    assert "tolerance_overrides #1 of the configuration judged the original" in output


def test_it_does_not_slip_into_another_fault(tmp_path):
    case, _ = shrunk(tmp_path, "overwrite", abs_json((2, 3, 40)))
    assert dims_of(case.graph) == [(1, 1, 5)] * 2


def test_a_case_that_needs_its_golden_data_is_kept_whole(tmp_path):
    (tmp_path / "bundles/standard/Big").mkdir(parents=True)
    np.full(24, -1234.5, np.float32).tofile(tmp_path / "bundles/standard/Big/case.tensor0.bin")
    case, output = shrunk(tmp_path, "one_value", abs_json((2, 3, 4)))
    assert "only with its golden data" in output
    assert dims_of(case.graph) == [(2, 3, 4)] * 2
    assert case.golden.inputs[0].is_relative_to(tmp_path / "shrunk")


def test_saving_into_the_same_suite_overwrites_nothing(tmp_path):
    values = {"kind": "values", "values": [-1234.5, *range(23)], "repeat": False}
    metadata = {"format_version": 2, "inputs": {"0": values}}
    write_single(tmp_path, "standard/Big/case", abs_json((2, 3, 4)), metadata)
    other = write_single(tmp_path, "quick/Pointwise/Shrunk/x_1x1x1_fp32", abs_json((9, 9, 9)))
    before = other.read_bytes()
    for _ in range(2):
        assert hipclaim(tmp_path, *SHRINK, "--output", ".", FLAW="one_value").returncode == 0
    assert other.read_bytes() == before
    ids = sorted(entry.id for entry in Suite.find(tmp_path).entries())
    assert ids == ["case", "x_1x1x1_fp32", "x_1x1x1_fp32_2"]


def test_the_budget_ends_the_search(tmp_path):
    _, output = shrunk(tmp_path, "tail", abs_json((3, 5, 700)), "--budget", 0.001)
    assert "The budget is spent" in output


@pytest.mark.parametrize("while_confirming", [False, True])
def test_a_signal_saves_the_best_so_far(tmp_path, while_confirming):
    write_single(tmp_path, "standard/Big/case", abs_json((4, 900, 7)))
    options = {"cwd": tmp_path, "env": os.environ | {"FLAW": "crash"}, "text": True}
    command = [*HIPCLAIM, *SHRINK, "--budget", "0.001" if while_confirming else "300"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        if while_confirming:
            next(line for line in process.stdout if "The budget is spent" in line)
            process.send_signal(signal.SIGTERM)
            assert "Saved" in process.stdout.read()
        else:
            next(line for line in process.stdout if "Ctrl-C" in line)
            process.send_signal(signal.SIGINT)
            assert "Interrupted" in process.stdout.read()
    assert process.returncode == 0
    assert len(Suite.find(tmp_path / "shrunk").entries()) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (SHRINK, "is verified"),
        (("shrink", "standard_Big.cas"), f"did you mean {NAME!r}"),
        ((*SHRINK, "--output", "bundles/standard/Big/case.json"), "is not a folder"),
        ((*SHRINK, "--budget", "nan"), "not a positive number"),
    ],
)
def test_nothing_to_shrink(tmp_path, arguments, message):
    write_single(tmp_path, "standard/Big/case", abs_json())
    done = hipclaim(tmp_path, *arguments, FLAW="none")
    assert (done.returncode, message in done.stdout) == (2, True), done.stdout
    assert not (tmp_path / "shrunk").exists()


def test_a_save_that_was_cut_short_is_finished_under_the_same_name(tmp_path, monkeypatch):
    document = abs_json((3,))
    document["tensors"][0]["name"] = "../../x"
    case, suite = Case(NAME, graph_of(document)), suite_at(tmp_path / "out")
    for _ in interruptions(monkeypatch, lambda: save(case, suite)):
        assert not list(tmp_path.rglob("*fp32.json"))
    [entry] = Suite.find(tmp_path / "out").entries()
    assert entry.bundle.name == "quick/Pointwise/Shrunk/______x_3_fp32.json"
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == 2

"""An op of the user's own, through every command."""

import shutil

import numpy as np
import pytest

from hipclaim.suite.suite import Suite
from support.graphs import write_single
from support.lanes import EXAMPLE, hipclaim, printed_arguments, rows_of

pytestmark = pytest.mark.slow

OPS = ("--ops", "ops.py")
RUN = ("run", "--engine", "engine.py", "--device", "host", "--report", "lane.jsonl")
THREE_TYPES = ("--filter", "*5x150*")
FAULTS = {
    "no maximum": (" - largest)", ")"),
    "dropped tail": ("i < length; i += BLOCK) sum", "i < length / BLOCK * BLOCK; i += BLOCK) sum"),
    "1.03 times": ("/ sum)", "/ sum * 1.03f)"),
}


@pytest.fixture
def suite(tmp_path):
    return shutil.copytree(EXAMPLE.with_name("softmax"), tmp_path / "softmax")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def with_bound(suite):
    edit(suite / "ops.py", "import define_op", "import Bound, define_op")
    edit(suite / "ops.py", '"Softmax")', '"Softmax", bound=Bound.sum(lambda x, axis: x[axis]))')


def succeeds(suite, *arguments):
    done = hipclaim(suite, *arguments)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_the_engine_declines_hipdnns_own_softmax(suite):
    succeeds(suite, *RUN, "--starter", "--filter", "quick_Softmax_PlainStats.*", "--allow-empty")
    assert {row.outcome for row in rows_of(suite).values()} == {"declined"}


def test_the_right_kernel_is_verified_claimed_and_shown(suite):
    succeeds(suite, *RUN, *OPS, "-n", "2")
    rows = rows_of(suite)
    verified = [row for row in rows.values() if row.outcome == "verified"]
    assert len(verified) == len(rows) - 1 == 5
    assert all(row.references == ("cpu",) and not row.warnings for row in verified)
    succeeds(suite, "harvest", "lane.jsonl", "--write", *OPS)
    assert "5 claims: 0 errors" in succeeds(suite, "verify", *OPS)
    overview = succeeds(suite, "render", "--output", "-", *OPS)
    row = next(line for line in overview.splitlines() if line.startswith("| Softmax"))
    assert "5/9" in row


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails_in_each_type(suite, fault):
    edit(suite / "softmax.hip", *FAULTS[fault])
    done = hipclaim(suite, *RUN, *OPS, *THREE_TYPES, "-n", "1")
    assert [row.outcome for row in rows_of(suite).values()] == ["wrong"] * 3, done.stdout
    assert "needs their size" not in done.stdout
    if fault == "dropped tail":
        shrunk = succeeds(suite, *printed_arguments(done.stdout, "shrink"))
        [entry] = Suite.find(suite / "shrunk").entries()
        assert entry.load().graph.tensors[0].size == 1
        again = hipclaim(suite, *printed_arguments(shrunk, "run"))
        assert again.returncode == 1 and "elements are wrong" in again.stdout


def test_a_bound_that_lacks_a_scale_is_pointed_to(suite):
    with_bound(suite)
    edit(suite / "softmax.hip", "/ sum)", "/ sum + 1e-7f)")
    done = hipclaim(suite, *RUN, *OPS, "--filter", "*5x150_fp32*")
    assert done.returncode == 1 and "its Bound needs their size" in done.stdout


def test_an_op_that_is_not_loaded_says_how(suite):
    done = hipclaim(suite, *RUN, "--filter", "*5x150_fp32*")
    assert done.returncode == 1 and "name its file with --ops FILE" in done.stdout
    assert "--ops FILE" in succeeds(suite, "verify")


def test_a_function_that_raises_is_no_fault_of_the_engine(suite):
    edit(suite / "ops.py", "np.exp", "np.exponential")
    assert hipclaim(suite, *RUN, *OPS, "--filter", "*5x150_fp32*").returncode == 1
    [row] = rows_of(suite).values()
    assert row.outcome == "invalid" and "(ops.py, line 10)" in row.reason
    with_bound(suite)
    assert hipclaim(suite, *RUN, *OPS, "--filter", "*5x150_fp32*").returncode == 1
    [row] = rows_of(suite).values()
    assert row.outcome == "unverifiable"
    assert row.reason.startswith("op Softmax: its function raised AttributeError")
    assert "(ops.py, line 10)" in row.reason


def test_add_makes_cases_of_it_and_the_project_file_may_name_it(suite):
    shutil.rmtree(suite / "bundles" / "quick")
    (suite / "hipclaim.toml").write_text('version = 1\nops = ["ops.py"]\n')
    succeeds(suite, "add", "--op", "Softmax", "x=4x9", "axis=0,1", "--dtype", "fp32,bf16")
    nodes = [entry.load().graph.nodes[0] for entry in Suite.find(suite).entries()]
    found = {(node.attrs["axis"], node.ports["y"].dtype, node.ports["y"].dims) for node in nodes}
    assert found == {(axis, dtype, (4, 9)) for axis in (0, 1) for dtype in ("float", "bfloat16")}


def test_golden_data_is_judged_with_the_op_s_bound(suite):
    [entry] = (e for e in Suite.find(suite).entries() if "5x150_fp32" in e.id)
    path = write_single(suite, "quick/Softmax/Golden", entry.load().graph.to_dict())
    x = np.random.default_rng(0).uniform(-3, 3, (5, 150)).astype(np.float32)
    for uid, values in enumerate((x, np.exp(x) / np.exp(x).sum(1, keepdims=True))):
        values.tofile(path.with_name(f"Golden.tensor{uid}.bin"))
    succeeds(suite, *RUN, *OPS, "--filter", "*Golden*")
    assert [row.references for row in rows_of(suite).values()] == [("golden", "cpu")]

"""`hipclaim bench`. No test depends on how fast the machine is."""

import json

import pytest

from hipclaim.suite.categories import Categories
from hipclaim.suite.suite import Suite
from hipclaim_runner.lane.selection import select
from hipclaim_scripts.commands.bench.comparison import rate
from hipclaim_scripts.commands.bench.sides import measure
from support.claims import hipclaim
from support.graphs import write_abs_sweep
from support.lanes import EXAMPLE
from support.paths import PROJECT

# Its device's clock says what each solver costs, so that every ratio is known.
ENGINE = """
import runpy
from hipclaim import Declined, Plan

COSTS = {"quick": 1e-3, "slow": 4e-3, "idle": 1e-6, "narrow": 1e-3}

class Engine(runpy.run_path(EXAMPLE)["Engine"]):
    def check(self, graph, target):
        if graph.inputs[0].size in DECLINED:
            raise Declined("not any more")

    def solvers(self, graph, target):
        return [name for name in COSTS if name != "narrow" or graph.inputs[0].size < 11]

    def build(self, graph, device, solver="quick"):
        device.seconds_of = lambda work: COSTS[solver]
        return Plan(lambda *_: None) if solver == "idle" else super().build(graph, device)
"""


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_cases(tmp_path, n8=8, n9=9, n11=11)
    for name, declined in (("engine", ()), ("fewer", (9,))):
        constants = f"EXAMPLE = {str(EXAMPLE / 'engine.py')!r}\nDECLINED = {declined}"
        (tmp_path / f"{name}.py").write_text(constants + ENGINE)
    return tmp_path


def write_cases(folder, **sizes):
    write_abs_sweep(folder, "quick/Pointwise/Abs", {i: ((n,), "float") for i, n in sizes.items()})


def bench(*flags):
    usual = ("--device", "host", "--engine", "engine.py", "--rounds", "5", "--samples", "1")
    done = hipclaim("bench", *usual, *flags)
    return done.exit_code, done.output


@pytest.mark.slow
def test_a_wrong_kernel_gets_no_time(suite):
    status, output = bench("--solver", "idle", "--filter", "*n8", "--save", "run.json")
    assert status == 1, output
    assert "FAILED quick_Pointwise_Abs.n8 on the candidate: wrong" in output
    assert "B/s" not in output
    assert not (suite / "run.json").exists()


@pytest.mark.slow
def test_nothing_timed_exits_2(suite):
    status, output = bench("--engine", "fewer.py", "--filter", "*n9")
    assert (status, "1 case not timed: declined" in output) == (2, True), output


@pytest.mark.slow
def test_two_solvers_and_then_their_saved_run(suite):
    status, output = bench("--solver", "narrow", "--baseline-solver", "slow", "--save", "run.json")
    assert status == 0, output
    assert "Geometric mean of the speeds: 4.000x (4 to 4), faster" in output
    assert "16 kB/s" in output  # 8 floats in and 8 out, in 4 ms.
    assert "Not compared: quick_Pointwise_Abs.n11" in output

    status, output = bench("--engine", "fewer.py", "--baseline-run", "run.json", "--filter", "*n?")
    assert (status, "Compared 1 case: 1 same" in output) == (1, True), output
    assert "LOST quick_Pointwise_Abs.n9, which the baseline runs: declined" in output

    write_cases(suite, renamed=8, n9=10)
    status, output = bench("--baseline-run", "run.json", "--solver", "slow")
    assert (status, "Compared 1 case: 1 slower" in output) == (1, True), output
    assert "n9, which has changed since it was saved" in output
    saved = json.loads((suite / "run.json").read_text())
    versions = saved["versions"] | {"HIPCLAIM_ONLY_SOLVER": "slow"}
    (suite / "other.json").write_text(json.dumps(saved | {"versions": versions}))
    status, output = bench("--baseline-run", "other.json", "--filter", "*n9")
    assert (status, "nothing was compared" in output) == (2, True), output
    assert "the baseline's HIPCLAIM_ONLY_SOLVER is slow, not unset" in output

    for change, cause in [
        ({"device": "another"}, "is of host-wave64 (another, linux)"),
        ({"bench_run_version": 2}, "version 2"),
        ({"cases": [saved["cases"][0] | {"seconds": [0] * 5}]}, "damaged"),
    ]:
        (suite / "other.json").write_text(json.dumps(saved | change))
        status, output = bench("--baseline-run", "other.json")
        assert (status, cause in output) == (2, True), output
    assert "is the baseline" in bench("--baseline-run", "run.json", "--save", "run.json")[1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--save", "engine.py"), "is no saved run, so --save leaves it"),
        (("--baseline-run", "absent.json"), "cannot be read"),
        (("--baseline-run", "a.json", "--baseline-solver", "slow"), "goes with neither"),
        (("--threshold", "nan"), "not a percentage"),
        (("--solver", "all"), "one solver"),
    ],
)
def test_bad_input(suite, flags, cause):
    status, output = bench(*flags)
    assert (status, cause in output) == (2, True), output


@pytest.mark.slow
def test_both_versions_of_the_lrn_example_are_verified():
    port = PROJECT / "examples" / "lrn_port"
    engines = ("--engine", port / "after.py", "--baseline-engine", port / "before.py")
    cases = ("--suite", PROJECT, "--filter", "*LrnFwd*across_2x7x6x9_w5_a3_b0p75_k2_fp32_nhwc")
    status, output = bench(*engines, *cases, "--threshold", "1e9")
    assert (status, "Compared 1 case" in output) == (0, True), output


def test_heavy_arithmetic_is_rated_in_flops():
    categories = Categories.find(PROJECT, None)
    entries = select(
        Suite.find(PROJECT), "standard", ("standard_ConvolutionFwd*",), categories
    ).entries
    case = max((entry.load() for entry in entries[:10]), key=lambda case: case.work())
    assert rate(case, case.work() / 1e12) == "2 TFLOP/s"


def test_the_sides_alternate():
    turns = []

    class Side(str):
        def verify(self, case):
            turns.append(self.upper())

        def take_turn(self, case, samples):
            turns.append(self)

    measure(["case"], [Side("a"), Side("b")], rounds=4, samples=1)
    assert "".join(turns) == "ABabbaabba"

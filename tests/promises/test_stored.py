"""What users stored with a release opens whole in every later one."""

import json
import platform
import shutil
from types import SimpleNamespace

import msgspec
import pytest

from hipclaim.claims.report import Report
from hipclaim.suite.categories import Categories
from promises.samples import (
    GOLDEN,
    SINGLE,
    STORED,
    copy_samples,
    invoke,
    replace_in,
    rows_in,
    write_floats,
)
from support.lanes import hipclaim

CASES = {
    "Fused": ("accepted", "1:fe467c26029cb51515bfbc08"),
    "Offset": ("verified", "1:29e2aee2531da1174ec38db1"),
    "Holes": ("verified", "1:47f820322252c25fef79b51e"),
    "ranged": ("verified", "1:65c24853aa0bc84aed0d4973"),
    "listed": ("verified", "1:173ae5113d814b157ca54383"),
    "patched": ("verified", "1:1e3f30d7a70dbfd0d9154b67"),
    "stored": ("verified", "1:4370979ed03d18a099cc5742"),
    "asked": ("accepted", "1:5f7a2bad213ea9b9597302b6"),
    "built": ("built", "1:10a5e5a50788c66f0ce7c0e1"),
    "elsewhere": ("skipped", "1:d88951e6696648799da7a947"),
    "huge": ("skipped", "1:8e898e533528dc91af1b3c5c"),
    "invalid": ("rejected", "1:4fdaa56cecc12ac65d3db3c7"),
    "unwanted": ("declined", "1:4d4af8385aa29c45a9bac1fe"),
    "loose": ("verified", "1:a58713003472fa6b222a05c7"),
    "noisy": ("verified", "1:370ff851199af69a3db7cc13"),
    "skipped": ("skipped", "1:e2d0aef12875cbaecfebb22c"),
    "broken": ("wrong", "1:f7933d9d001e7ab5a44327d0"),
    "not_on_linux": ("skipped", None),
    "not_on_host": ("skipped", None),
}
CLAIMS = {
    ("TOY", "gfx942", "linux"): {"Holes", "unwanted"},
    ("TOY", "gfx942", "windows"): {"Holes"},
    ("TOY", "host-wave64", "linux"): {"Holes", "asked", "ranged"},
    ("TOY", "host-wave64", "windows"): {"unwanted"},
    ("vendor:OTHER", "sm_90", "linux"): {"Holes"},
}
ON_HOST = ("--device", "host")


@pytest.fixture(scope="module")
def lane(tmp_path_factory):
    """One lane over all the samples. The engine, its ops and the tier come from hipclaim.toml."""
    folder = copy_samples(tmp_path_factory.mktemp("stored"))
    done = hipclaim(folder, "run", *ON_HOST, "--store", "tuning-store-1.txt", "--report", "lane")
    assert done.returncode == 0, done.stdout
    return SimpleNamespace(
        run=json.loads((folder / "lane").read_text().splitlines()[0])["run"],
        rows=rows_in(folder / "lane"),
        seen={path.stem: json.loads(path.read_text()) for path in (folder / "seen").iterdir()},
    )


def claims_in(folder):
    """Read with no help from hipclaim."""
    claims = {}
    for path in folder.rglob("*support.json"):
        for engine, listed in json.loads(path.read_text())["claims"].items():
            single = [{"cases": [path.name.partition(".")[0]], "support": listed}]
            for group in listed if path.name == "support.json" else single:
                for arch, platforms in group["support"].items():
                    for name in platforms:
                        claims.setdefault((engine, arch, name), set()).update(group["cases"])
    return claims


def succeed(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 0, result.output
    return result.output


def test_every_sample_is_sound(suite):
    assert "20 cases in 4 bundles, 8 claims: 0 errors, 0 warnings" in succeed("verify")


@pytest.mark.slow
def test_each_case_keeps_its_outcome_and_its_digest(lane):
    assert {name: (row["outcome"], row["digest"]) for name, row in lane.rows.items()} == CASES


@pytest.mark.slow
def test_project_defaults(lane):
    assert (lane.run["engine"], lane.run["tier"]) == ("TOY", "smoke")
    assert lane.seen["offset.graph"]["attrs"][0]["offset"] == 0.5
    assert lane.rows["Offset"]["references"] == ["cpu"]


@pytest.mark.slow
def test_a_graph_reaches_the_engine_whole(lane):
    graph, dims, strides = lane.seen["fused.graph"], [1, 3, 3, 2], [18, 6, 2, 1]
    assert graph["tensors"] == {
        "1": ["x", [1, 2, 5, 4], [40, 1, 8, 2], "half", False, 16, None, False],
        "2": ["w", [3, 2, 2, 2], [8, 4, 2, 1], "half", False, 16, None, False],
        "3": ["sums", dims, strides, "float", True, 16, None, False],
        "4": ["factor", [1], [1], "float", False, 16, 0.25, False],
        "5": ["scaled", dims, strides, "float", True, 16, None, False],
        "6": ["term", [1], [1], "float", False, 16, None, True],
        "7": ["y", dims, strides, "bfloat16", False, 16, None, False],
    }
    assert graph["nodes"] == [
        ["ConvolutionFwdAttributes", "filter", {"x": 1, "w": 2, "y": 3}],
        ["PointwiseAttributes", "scale", {"in_0": 3, "in_1": 4, "out_0": 5}],
        ["PointwiseAttributes", "shift", {"in_0": 5, "in_1": 6, "out_0": 7}],
    ]
    convolution, scale, shift = graph["attrs"]
    wanted = {"pre_padding": [1, 0], "post_padding": [0, 0], "stride": [2, 1], "dilation": [1, 2]}
    wanted |= {"conv_mode": "CROSS_CORRELATION", "compute_data_type": "float"}
    assert {key: convolution[key] for key in wanted} == wanted
    assert (scale["operation"], shift["operation"]) == ("mul", "add")


@pytest.mark.slow
def test_a_template_is_expanded_and_patched(lane):
    ranged, patched = lane.seen["ranged.graph"], lane.seen["patched.graph"]
    assert ranged["attrs"][0]["operation"] == "abs"
    assert ranged["tensors"]["0"] == ["x", [4], [1], "float", False, 32, None, False]
    assert patched["tensors"]["0"] == ["x", [2], [2], "float", False, 16, None, False]


@pytest.mark.slow
def test_metadata_gives_the_same_inputs(lane):
    drawn = [-2.7717843055725098, -2.318131923675537, -2.6613821983337402, -2.476182699203491]
    by_default = [0.31714844703674316, 0.5673044919967651, -0.8498281240463257]
    assert lane.seen["ranged.input"] == drawn
    assert lane.seen["loose.input"] == by_default
    assert lane.seen["listed.input"] == [-1.5, 4, -1.5, 4, -1.5]
    assert lane.seen["patched.input"] == [-6, -6]


@pytest.mark.slow
def test_golden_data_is_the_input_and_the_judge(lane):
    assert lane.seen["holes.input"] == [[-1, 2], [-3, 4]]
    assert lane.seen["stored.input"] == [-7, 0.25, 8]
    assert lane.rows["Holes"]["references"] == ["golden"]
    assert lane.rows["stored"]["references"] == ["golden", "cpu"]


def test_a_digest_covers_golden_data_and_a_pointer_stands_for_it(suite):
    for name in GOLDEN:
        (suite / "bundles" / name).unlink()
    shutil.rmtree(suite / "sidecars")
    succeed("harvest", "report-1.txt", "--write")
    assert "Holes" in claims_in(suite)["TOY", "host-wave64", "linux"]

    shutil.rmtree(suite / "sidecars")
    write_floats(suite / "bundles" / SINGLE / "Holes.tensor3.bin", (-1, 2, 99, -3, 4))
    write_floats(suite / "bundles" / SINGLE / "Holes.tensor5.bin", (1, 3, 2, 5))
    succeed("harvest", "report-1.txt", "--write")
    assert "Holes" not in claims_in(suite)["TOY", "host-wave64", "linux"]


@pytest.mark.slow
def test_configuration(lane):
    applied = {name: row["overrides"] for name, row in lane.rows.items() if "overrides" in row}
    assert applied == {
        "ranged": ["numerics #1"],
        "loose": ["tolerance_overrides #1"],
        "noisy": ["validator_overrides #1"],
        "skipped": ["test_skips #1"],
    }
    declared = {"rounded_operands": "tf32", "approximate_functions": True}
    assert lane.rows["ranged"]["numerics"] == declared
    assert lane.rows["loose"]["passed_by_override"] and lane.rows["noisy"]["passed_by_override"]
    assert lane.rows["skipped"]["reason"] == "too slow here"
    assert lane.rows["broken"]["known_failure"] == "twice too large"


@pytest.mark.parametrize(
    ("flags", "left_out"),
    [
        (("--arch", "gfx1151"), {"excluded", "not_on_linux", "listed"}),
        (("--arch", "gfx942", "--platform", "windows"), {"excluded", "ranged"}),
        (("--arch", "gfx1151", "--tier", "nightly"), set()),
    ],
)
def test_categories(suite, flags, left_out):
    names = succeed("run", "--list", "--device", "offline", *flags).split()
    assert {name.rpartition(".")[2] for name in names} == {*CASES, "excluded"} - left_out


def test_the_time_limits_of_categories(suite):
    limits = {name: tier.time_limit for name, tier in Categories.find(suite).tiers.items()}
    assert limits == {"smoke": 1200, "nightly": 1800}


@pytest.mark.slow
def test_a_lane_enforces_the_sidecars(lane):
    verdicts = {name: row["verdict"] for name, row in lane.rows.items() if row["claimed"]}
    assert verdicts == dict.fromkeys(CLAIMS["TOY", "host-wave64", "linux"], "CLAIM_CONFIRMED")


@pytest.mark.parametrize("in_upstreams_layout", [False, True])
def test_each_claim_is_found_and_the_rest_are_kept(suite, in_upstreams_layout):
    if in_upstreams_layout:
        shutil.copytree("sidecars", "bundles", dirs_exist_ok=True)
        shutil.rmtree("sidecars")
        shutil.move("bundles", "integration-test-bundles")
    left = dict(CLAIMS)
    for engine, arch, name in CLAIMS:
        assert claims_in(suite) == left
        succeed("retract", "--engine", engine, "--arch", arch, "--platform", name, "--write")
        del left[engine, arch, name]
    assert claims_in(suite) == {}


@pytest.mark.slow
def test_a_tuning_store(suite, lane):
    assert (lane.rows["ranged"]["solver"], lane.rows["ranged"]["parameters"]) == ("tiled", "tile=8")
    assert lane.rows["listed"]["solver"] == "plain"
    flags = ("--arch", "host-wave64", "--store", "tuning-store-1.txt")
    done = hipclaim(suite, "solvers", "explain", "quick_Pointwise_Sweep.ranged", *flags)
    assert "20 us" in done.stdout and "10 us (tile=8)" in done.stdout


@pytest.mark.slow
def test_a_saved_bench_run(suite):
    replace_in(suite / "bench-run-1.json", "x86_64", platform.machine())
    flags = ("--filter", "*.ranged", "--rounds", "5", "--baseline-run", "bench-run-1.json")
    done = hipclaim(suite, "bench", *ON_HOST, *flags)
    assert done.returncode == 0, done.stdout
    rows = {words[0]: words for words in map(str.split, done.stdout.splitlines()) if words}
    assert rows["baseline"][1:4] == ["3", "s", "+-16.7%"] and rows["baseline"][-1] == "plain"
    assert "an old compiler" in done.stdout


def test_a_report(suite):
    said = succeed("harvest", "report-1.txt", "--write")
    target = "TOY", "host-wave64", "linux"
    assert claims_in(suite) == CLAIMS | {target: CLAIMS[target] | {"built", "listed", "loose"}}
    for kept in ("x86_64 CPU", "tolerance_overrides #1", "twice too large", "not this one"):
        assert kept in said


@pytest.mark.slow
def test_a_lane_still_writes_each_key_of_the_stored_report(lane):
    header = json.loads((STORED / "report-1.txt").read_text().splitlines()[0])
    assert header["run"].keys() - {"filters"} <= lane.run.keys()
    for name, row in rows_in(STORED / "report-1.txt").items():
        assert row.keys() <= lane.rows[name].keys()
        steady = row.keys() - {"seconds", "reason", "bound_used"}
        assert {key: lane.rows[name][key] for key in steady} == {key: row[key] for key in steady}


def test_a_report_from_before_findings_keeps_its_reasons():
    rows = {row.case: row for row in Report.read(STORED / "report-1.txt").rows}
    assert (rows["broken"].findings, rows["broken"].reason[:19]) == ((), "y: 3 of 3 elements ")


@pytest.mark.slow
def test_findings_open_whole_and_a_lane_still_writes_them(lane):
    stored = rows_in(STORED / "report-1-findings.txt")
    assert stored.keys() == {"broken", "unwanted", "skipped"}
    for row in Report.read(STORED / "report-1-findings.txt").rows:
        findings = stored[row.case]["findings"]
        assert json.loads(msgspec.json.encode(row.findings)) == findings
        for then, now in zip(findings, lane.rows[row.case]["findings"], strict=True):
            steady = then.keys() - {"text", "detail"}
            assert {key: now[key] for key in steady} == {key: then[key] for key in steady}


def test_an_upstream_log(suite):
    target = "TOY", "gfx942", "linux"
    succeed("harvest", "upstream-log-1.txt", "--write")
    succeed("retract", "--from", "upstream-log-1.txt", "--write")
    assert claims_in(suite) == CLAIMS | {target: {"Holes", "Offset", "ranged"}}

import json
import subprocess
import sys

import pytest

from support.claimed import replace_in
from support.claims import add_claim, claims_of, entries_of, hipclaim, row, snapshot, write_report
from support.graphs import abs_json, write_abs_sweep, write_json, write_single

SWEEP = "bundles/quick/Abs/S/sweep.json"
SIDECAR = "sidecars/quick/Abs/S/support.json"


@pytest.fixture
def suite(tmp_path):
    write_abs_sweep(tmp_path, "quick/Abs/S", {"alpha": ([2], "float"), "beta": ([3], "half")})
    write_single(tmp_path, "quick/Abs/One", abs_json(dims=(2,)))
    for entry in entries_of(tmp_path).values():
        add_claim(entry)
    return tmp_path


def verify(suite, *flags):
    return hipclaim("verify", "--suite", suite, *flags)


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    write_json(path, document)


def test_a_sound_suite_passes(suite):
    result = verify(suite / "bundles/quick")
    assert result.exit_code == 0
    assert result.output == "3 cases in 2 bundles, 3 claims: 0 errors, 0 warnings.\n"


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("bundles/quick/Abs/Two.JSON", "Two.json"),
        ("sidecars/quick/Abs/Two.support.json.txt", "Two.support.json"),
        ("test_categories.yml", "test_categories.yaml"),
    ],
)
def test_a_file_that_its_ending_hides_is_a_warning(suite, name, meant):
    (suite / name).write_text("{}")
    output = verify(suite).output
    assert f"{name}: " in output and f"call it {meant}" in output
    assert "0 errors, 1 warning" in output


@pytest.mark.parametrize(("seed", "errors"), [(3, 1), (None, 0)])
def test_a_key_beside_a_cases_metadata_is_an_error_unless_it_is_null(suite, seed, errors):
    edit(suite / SWEEP, lambda sweep: sweep["cases"][0].update(seed=seed))
    result = verify(suite)
    assert (result.exit_code, result.output.count("unknown key 'seed'")) == (errors, errors)


@pytest.mark.parametrize("version", [1, 2])
def test_unknown_metadata_is_named_at_version_2_unless_it_is_a_known_note(suite, version):
    metadata = {"format_version": version, "mirrors": [1], "case_key": "0b94", "later": None}
    edit(suite / SWEEP, lambda sweep: sweep["cases"][0].update(metadata=metadata))
    output = verify(suite).output
    assert ("metadata.mirrors: is an unknown key" in output) == (version == 2)
    assert f"0 errors, {version - 1} warning" in output


def test_a_graphs_unknown_key_is_a_warning_for_the_whole_sweep(suite):
    template = (suite / SWEEP).with_name("graph.template.json")
    edit(template, lambda graph: graph.update(leak=0.1))
    result = verify(suite)
    assert (result.exit_code, result.output.count("leak: is an unknown key")) == (0, 1)


def test_outside_a_suite_it_cannot_work(tmp_path):
    result = verify(tmp_path)
    assert result.exit_code == 2
    assert "not in a suite" in result.output


def test_every_problem_comes_in_one_run_with_its_file_and_a_remedy(suite):
    replace_in(suite / SIDECAR, "beta", "betta")
    write_single(suite, "quick/Abs/One", abs_json(), {"expected_rejection": True})
    write_single(suite, "quick/Abs/a-b", abs_json())
    write_single(suite, "quick/Abs/a_b", abs_json())
    write_single(suite, "quick/Abs/Gold", abs_json(dims=(2,)))
    (suite / "bundles/quick/Abs/Gold.tensor0.bin").write_bytes(bytes(7))
    write_single(suite, "quick/Abs/Ptr", abs_json())
    (suite / "bundles/quick/Abs/Ptr.tensors.dvc").write_text("outs: 3")
    shape = write_single(suite, "quick/Abs/Shape", abs_json())
    edit(shape, lambda graph: graph["tensors"][0].update(dims=[3, 5, 6]))
    (suite / "bundles/quick/Abs/Comma.json").write_text('{"name": "",}')
    empty = {"claims": {}, "version": 1}
    write_json(suite / "sidecars/quick/Abs/Shape.support.json", {"claims": {}, "version": 2})
    write_json(suite / "sidecars/quick/Abs/Gold.support.json", empty)
    write_json(suite / "sidecars/quick/Gone/support.json", empty)
    write_json(suite / "bundles/quick/Abs/One.support.json", empty)

    result = verify(suite)
    assert result.exit_code == 1
    lines = result.output.splitlines()
    wanted = [
        ("S/support.json", "no case 'betta' (did you mean 'beta'?)"),
        ("sidecars/quick/Abs/One.support.json", "expected_rejection"),
        ("a-b.json", "its test name quick_Abs.a_b is also"),
        ("a_b.json", "its test name quick_Abs.a_b is also"),
        ("Gold.tensor0.bin", "has 7 bytes"),
        ("Ptr.tensors.dvc", "no DVC pointer"),
        ("Shape.json", "do not broadcast"),
        ("Comma.json", "is not JSON"),
        ("Shape.support.json", "version"),
        ("Gold.support.json", "canonical form"),
        ("Gone/support.json", "no bundle"),
        ("bundles/quick/Abs/One.support.json", "does not read it"),
    ]
    for file, cause in wanted:
        [at] = [at for at, line in enumerate(lines) if f"{file}: " in line and cause in line]
        assert lines[at].startswith("error: ")
        assert lines[at + 1].startswith("    To mend it, ")
    assert f"{len(wanted)} errors, 0 warnings" in lines[-1]


def test_a_broken_template_is_one_error(suite):
    (suite / SWEEP).with_name("graph.template.json").unlink()
    assert "1 error," in verify(suite).output


def test_an_unreadable_sweep_does_not_make_its_claims_unknown(suite):
    (suite / SWEEP).write_text("{")
    assert "1 error," in verify(suite).output


def test_claims_on_a_sweep_that_was_emptied_are_errors(suite):
    edit(suite / SWEEP, lambda sweep: sweep["cases"].clear())
    assert "2 errors," in verify(suite).output


def test_fix_restores_the_form_and_keeps_every_claim(suite):
    groups = [
        {"cases": ["beta", "alpha"], "support": {"gfx942": ["windows", "linux"]}},
        {"cases": ["alpha"], "support": {"gfx90a": ["linux"]}},
    ]
    write_json(suite / SIDECAR, {"version": 1, "claims": {"E": groups}})
    claims, files = claims_of(suite), snapshot(suite)
    assert "'alpha' is listed more than once" in verify(suite).output
    assert snapshot(suite) == files
    assert verify(suite, "--fix").exit_code == 0
    assert verify(suite).exit_code == 0
    assert claims_of(suite) == claims


def test_fix_drops_no_claim_to_get_green(suite):
    replace_in(suite / SIDECAR, '"beta"', ' "gone"')
    claims = claims_of(suite)
    assert verify(suite, "--fix").exit_code == 1
    assert claims_of(suite) == claims


def test_a_windows_checkout_is_canonical(suite):
    for path in suite.rglob("*.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    files = snapshot(suite)
    assert verify(suite, "--fix").exit_code == 0
    assert snapshot(suite) == files


def test_likely_slips_are_warnings(suite):
    edit(suite / SWEEP, lambda sweep: sweep["cases"][0]["values"].update(spare=1))
    add_claim(entries_of(suite)["alpha"], engine="HIP_ENGNE", arch="GFX942")
    add_claim(entries_of(suite)["alpha"], engine="MY_ENGINE", arch="cpu")
    write_single(suite, "qiuck/Abs/Lost", abs_json())
    write_json(suite / "bundles/quick/Abs/Two.meta.json", {})
    (suite / "bundles/quick/Abs/One.tensor1.bin").write_bytes(bytes(8))
    no_judge = {"no_cpu_reference": True, "no_gpu_reference": True}
    write_single(suite, "quick/Abs/Unjudged", abs_json(), no_judge)
    result = verify(suite)
    assert result.exit_code == 0
    causes = ["values.spare", "mean 'HIP_ENGINE'", "mean 'gfx942'", "mean 'quick'", "no Two.json"]
    for cause in [*causes, "One.tensor0.bin", "refuses both references", "0 errors, 7 warnings"]:
        assert cause in result.output


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        ({"engine": "MY_ENIGNE"}, "did you mean 'MY_ENGINE'"),
        ({"engine": "my-engine"}, "did you mean 'MY_ENGINE'"),
        ({"engine": "MY_ENGINE2"}, "0 warnings"),
        ({"arch": "942"}, "did you mean 'gfx942'"),
        ({"arch": "MI300"}, "did you mean 'gfx942'"),
        ({"arch": "H100"}, "did you mean 'sm_90'"),
        ({"arch": "navi"}, "architectures unknown to hipclaim: navi"),
        ({"engine": "MY_ENGINE", "arch": "cpu"}, "architectures unknown to hipclaim: cpu"),
    ],
)
def test_a_misspelt_name_gets_its_likely_meaning(suite, slip, said):
    cases = entries_of(suite)
    for case in ("alpha", "beta"):
        add_claim(cases[case], engine="MY_ENGINE")
    add_claim(cases["One"], **slip)
    assert said in verify(suite).output


def test_pytorchs_own_name_for_the_host_is_known(suite):
    add_claim(entries_of(suite)["One"], engine="TORCH_ENGINE", arch="cpu")
    assert "unknown" not in verify(suite).output


def test_claims_that_no_lane_checks_are_warnings(suite):
    add_claim(entries_of(suite)["alpha"], arch="gfx90a")
    add_claim(entries_of(suite)["alpha"], engine="F")
    add_claim(entries_of(suite)["beta"], platform="windows")
    write_single(suite, "quick/Abs/One", abs_json(), {"gpu_architecture": "gfx950"})
    write_single(suite, "other/Abs/Lost", abs_json())
    add_claim(entries_of(suite)["Lost"])
    (suite / "config").mkdir()
    (suite / "config/E.toml").write_text(
        "meta.version = 1\n"
        "[[test_skips]]\nfilters = ['*']\nsolvers = ['one']\nreason = 'x'\n"
        "[[test_skips]]\nfilters = ['*.alpha']\narchs = ['gfx94']\nreason = 'x'\n"
    )
    (suite / "test_categories.yaml").write_text(
        "test_categories:\n"
        "  quick: {test_patterns: ['quick_*'], exclude: ['*.beta']}\n"
        "  full: {test_patterns: ['quick_*']}\n"
        "exclude_gpu:\n"
        "  exclude_gpu_gfx94X_windows: {test_patterns: ['*'], labels: [full]}\n"
    )
    result = verify(suite)
    assert result.exit_code == 0
    for cause in (
        "E: no lane on gfx942 linux checks 1 claim (alpha): skipped by test_skips #2",
        "windows checks 1 claim (beta): excluded by test_categories.quick.exclude, exclude_gpu.",
        "(One): the metadata's gpu_architecture is gfx950",
        "(Lost): in no tier of",
        "Lost.json: no tier's test_patterns match",
        "0 errors, 5 warnings",
    ):
        assert cause in result.output


def test_configuration_that_does_not_load_is_an_error(suite):
    (suite / "config").mkdir()
    files = ("config/E.toml", "config/test_categories_ci.yaml", "test_categories.yaml")
    for file in files:
        (suite / file).write_text("[")
    result = verify(suite)
    assert (result.exit_code, result.output.count("error: ")) == (1, 3)
    assert all(f"{file}: is not " in result.output for file in files)


def test_the_remedy_for_a_claimed_rejection_is_retract(suite):
    write_single(suite, "quick/Abs/One", abs_json(), {"expected_rejection": True})
    assert "`hipclaim retract --filter`" in verify(suite).output


def test_a_sidecar_in_utf_16_is_not_canonical(suite):
    path = suite / "sidecars/quick/Abs/One.support.json"
    write_single(suite, "quick/Abs/One", abs_json())
    text = '{\n  "claims": {},\n  "version": 1\n}\n'
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-16")
    assert (verify(suite).exit_code, verify(suite, "--fix").exit_code) == (1, 0)
    assert path.read_bytes() == text.encode()


def test_a_misnamed_sidecar_is_an_error(suite):
    (suite / "sidecars/quick").mkdir(parents=True, exist_ok=True)
    (suite / "sidecars/quick/One.json").write_text('{"claims": {}, "version": 1}')
    result = verify(suite)
    assert (result.exit_code, "One.json: is not named as a sidecar" in result.output) == (1, True)


def test_names_cannot_steer_the_terminal(suite):
    add_claim(entries_of(suite)["alpha"], engine="\x1b[2J\nerror\ud800", arch="gfx9420")
    assert "claims.\\x1b[2J\\nerror\\ud800: " in verify(suite).output


def test_the_corpus_passes_and_its_sidecars_are_rewritten_byte_for_byte(corpus, upstream):
    assert "100 cases in 21 bundles, 277 claims: 0 errors, 0 warnings" in verify(corpus).output
    for path in upstream.rglob("*support.json"):
        path.write_text(json.dumps(json.loads(path.read_text())))
    assert verify(upstream, "--fix").exit_code == 0
    assert snapshot(upstream) == snapshot(corpus)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["verify", "render", "harvest", "retract"])
def test_claim_commands_import_nothing_heavy(suite, command):
    graph = abs_json()
    scalar = {"uid": 7, "dims": [1], "strides": [1], "data_type": "fp8_e4m3", "value": 56}
    graph["tensors"].append(graph["tensors"][0] | scalar | {"value_type": "Float8Value"})
    write_single(suite, "quick/Abs/Baked", graph)
    report = write_report(suite / "lane.jsonl", [row(entries_of(suite)["Baked"])])
    extra = {"harvest": [report, "--write"], "retract": ["--from", report]}.get(command, [])
    arguments = [sys.executable, "-X", "importtime", "-m", "hipclaim_scripts", command, *extra]
    done = subprocess.run(arguments, cwd=suite, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "hipclaim.suite.suite" in imported
    assert not imported & {"numpy", "pytest", "hip", "cuda", "hipclaim_runner"}

"""A claim is confirmed only by the check that it stands for: in lanes, `diff` and `harvest`."""

import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from hipclaim.suite.config import DeclaredNumerics, EngineConfig
from hipclaim_runner.case.laxness import lax_entry
from support import claims
from support.claimed import (
    SIDECAR,
    SINGLE,
    SWEEP,
    claim,
    configure,
    replace_in,
    set_case,
    store,
    write_suite,
    write_tiers,
)
from support.claims import claims_of, entries_of, row, write_report
from support.graphs import conv_json, write_json, write_single
from support.lanes import hipclaim, printed_arguments, rows_of
from support.repositories import Repository

pytestmark = pytest.mark.slow

RUN = ("run", "--device", "host", "--report", "lane.jsonl")
HALF, SLOPPY = "abs(x) / 2", "abs(x) * 0.9"
RMS = {"tensors": ["y"], "validator": "rms"}
ON_HOST = {"exclude_gpu_host-wave64": {"test_patterns": ["*.a"], "labels": ["quick"]}}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    repository = Repository.create(tmp_path / "suite", monkeypatch)
    write_suite(repository.root)
    repository.commit()
    return repository


@pytest.fixture
def root(repository):
    return repository.root


def lane(root, *flags, status, answer="abs(x)"):
    done = hipclaim(root, *RUN, *flags, ANSWER=answer)
    assert done.returncode == status, done.stdout
    return done.stdout


def diff(status):
    result = claims.hipclaim("diff", "HEAD", "--fail-on-loss")
    assert result.exit_code == status, result.output
    return result.output


def harvested(root, report="lane.jsonl"):
    shutil.rmtree(root / "sidecars", ignore_errors=True)
    result = claims.hipclaim("harvest", report, "--write")
    assert result.exit_code == 0, result.output
    return {each.case for each in claims_of(root)}, result.output


def metadata(**keys):
    return lambda root: set_case(root, metadata=keys)


def entry(table, **keys):
    return lambda root: configure(root, table, **keys)


def rename(old, new):
    return lambda root: (root / old).rename(root / new)


# Each edit, with what the lane says of it.
LOSSES = {
    "memory": (metadata(minimum_vram_mb=4000000), "asks for 4000000 MB"),
    "architecture": (metadata(gpu_architecture="gfx950"), "gpu_architecture is gfx950"),
    "recipe": (metadata(inputs={"0": {"kind": "structured"}}), "no recipe"),
    "judges": (metadata(no_cpu_reference=True, no_gpu_reference=True), "(unverifiable)"),
    "rejection": (metadata(expected_rejection=True), "(not_rejected)"),
    "skip": (entry("test_skips", reason="later"), "(skipped): later"),
    "skip by solver": (entry("test_skips", reason="later", solvers=["pl*"]), "(skipped)"),
    "skip by device": (entry("test_skips", reason="later", archs=["CPU"]), "(skipped)"),
    "exclude": (lambda root: write_tiers(root, quick=["*.a"]), "(tier): excluded by"),
    "exclude by GPU": (lambda root: write_tiers(root, by_gpu=ON_HOST, quick=[]), "excluded by"),
    "atol": (entry("tolerance_overrides", atol=3e4, rtol=0), "zeros pass"),
    "rtol": (entry("tolerance_overrides", atol=0, rtol=1), "zeros pass"),
    "both": (entry("tolerance_overrides", atol=0.5, rtol=0.6), "zeros pass"),
    "rms": (entry("validator_overrides", **RMS, rms_threshold=1), "zeros pass"),
    "by solver": (entry("tolerance_overrides", atol=9, rtol=0, solvers=["plain"]), "zeros pass"),
    "data": (lambda root: set_case(root, golden={"path": "golden/a/tensors.dvc"}), "dvc pull"),
    "pointer": (lambda root: store(root, on_disk=(), listed=(0, 1)), "dvc pull"),
    "case": (lambda root: replace_in(root / SWEEP, '"a"', '"z"'), "has no such case"),
    "sidecar.txt": (rename(SIDECAR, f"{SIDECAR}.txt"), "not read: " + f"{SIDECAR}.txt"),
    "sidecar": (rename(SIDECAR, SIDECAR.replace("support.json", "Claims")), "Many/Claims"),
    "hidden": (rename("sidecars/quick/Abs/Many", "sidecars/quick/Abs/.Many"), ".Many/support"),
    "beside": (rename(SIDECAR, SWEEP.replace("sweep", "support")), "not read: bundles/"),
    "bundle": (rename(f"{SINGLE}.json", f"{SINGLE}.json.off"), "One.support.json"),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_claim_that_is_lost_fails_the_lane_and_the_diff(root, name):
    edit, said = LOSSES[name]
    edit(root)
    is_lax = said == "zeros pass"
    flags = ("--filter", "*.a") if is_lax else ()
    output = lane(root, "--require-claims", *flags, status=1, answer=SLOPPY if is_lax else "abs(x)")
    assert said in output
    assert ", 0 not enforced" not in output
    assert "claim lost**" in diff(1).replace("claims", "claim")


HARMLESS = {
    "another tier": lambda root: write_tiers(root, quick=["*.a"], full=[]),
    "another tier on a GPU": lambda root: write_tiers(root, by_gpu=ON_HOST, quick=[], full=[]),
    "unclaimed": lambda root: write_tiers(root, quick=["*.c"]),
    "skip elsewhere": entry("test_skips", reason="x", archs=["gfx9", "MI300X", "wave32"]),
    "skip on windows": entry("test_skips", reason="x", platforms=["windows"]),
    "memory": metadata(minimum_vram_mb=64),
    "architecture": metadata(gpu_architecture="host-wave64"),
    "one judge": metadata(no_gpu_reference=True),
    "numerics": entry("numerics", approximate_functions=True),
    "data": lambda root: store(root, listed=(0, 1)),
    "inputs": lambda root: store(root, on_disk=[0], listed=[0]),
    "backup": lambda root: shutil.copy(root / SIDECAR, root / f"{SIDECAR}~"),
    "notes": lambda root: (root / "sidecars/README.md").write_text("Claims of support."),
    "engine": lambda root: replace_in(root / "engine.py", "import os", "import os  # Why?"),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_what_loses_no_claim(root, name):
    HARMLESS[name](root)
    assert "0 failed, 0 not enforced" in lane(root, "--require-claims", status=0)
    diff(0)


def test_the_way_out_works_and_every_output_has_the_account(root, tmp_path):
    write_tiers(root, quick=["*.a"])
    assert "3 apply, 2 confirmed, 0 failed, 1 not enforced" in lane(root, status=0)
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "page")}
    flags = ("--require-claims", "--filter", "*.b", "--shard", "2/2", "--junit", "j.xml")
    done = hipclaim(root, *RUN, *flags, **github)
    assert done.returncode == 1
    assert "1 applies, 0 confirmed, 0 failed, 1 not enforced; 2 outside" in done.stdout
    assert "keep the case to another tier" in done.stdout
    assert r"| quick\_Abs\_Many\.a | tier |" in (tmp_path / "page").read_text()
    assert "quick_Abs_Many.a" in ElementTree.parse(root / "j.xml").find(".//error").text
    assert "(a): excluded by" in claims.hipclaim("verify").output
    assert claims.hipclaim(*printed_arguments(done.stdout, "retract")).exit_code == 0
    assert "2 apply, 2 confirmed" in lane(root, "--require-claims", "-n", 2, status=0)


def test_plain_pytest_keeps_the_same_account(root):
    store(root, on_disk=(), listed=(0, 1))
    flags = ("--hipclaim-device=host", "--hipclaim-require-claims", "-k", "One or Many.c")
    command = [sys.executable, "-Pm", "pytest", "bundles", *flags]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout
    assert "1 not enforced; 2 outside" in done.stdout and "dvc pull" in done.stdout
    (root / "hipclaim.toml").unlink()
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert (done.returncode, "give --hipclaim-engine" in done.stderr) == (4, True)


def test_a_claim_on_a_case_that_never_runs_is_counted_apart(root, repository):
    set_case(root, metadata={"enforcement_level": "buildable"})
    output = lane(root, "--require-claims", status=0)
    assert "2 confirmed, 1 confirmed only to their enforcement_level, 0 failed" in output
    assert "quick_Abs_Many.a (enforcement_level buildable)" in output
    assert "enforcement_level is buildable" in diff(1)
    repository.commit()
    set_case(root, metadata={"enforcement_level": "applicability"})
    diff(1)
    set_case(root, metadata={})
    diff(0)


def test_a_weakened_lane_confirms_nothing(root):
    output = lane(root, "--require-claims", "--fills", "own", status=1)
    assert "0 confirmed, 0 failed, 3 not enforced" in output
    assert rows_of(root)["a"].verdict == "CLAIM_ACCEPTED"


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        ({"on_disk": [], "listed": [0]}, ()),
        ({"on_disk": [0], "listed": [0, 1]}, ()),
        ({"on_disk": [1], "listed": [1]}, ()),
        ({"on_disk": [], "listed": [0], "pointer": "tensor0.bin.dvc"}, ()),
        ({"on_disk": [0], "listed": [1], "pointer": "tensor1.bin.dvc"}, ()),
        ({}, ("--reference", "cpu")),
    ],
)
def test_stored_data_that_was_not_used_proves_nothing(root, data, flags):
    store(root, **data)
    lane(root, *flags, status=0)
    one = rows_of(root)[None]
    assert (one.outcome, one.gap, one.verdict) == ("verified", "stored_data", "CLAIM_ACCEPTED")
    cases, output = harvested(root)
    assert cases == {"a", "b", "c"}
    assert ("--reference cpu" if flags else "dvc pull") in output


def test_a_bug_reports_values_cannot_be_lost_to_a_pointer(root, repository):
    wrong_for_minus_three = "np.where(x == -3, 0, abs(x))"
    store(root, on_disk=[0], listed=[0])
    repository.commit()
    lane(root, "--filter", "*.One", "--fills", "own", status=1, answer=wrong_for_minus_three)
    lane(root, status=0)
    store(root, on_disk=[])
    assert "dvc pull" in diff(1)
    assert "One" in harvested(root)[0]  # That lane had the data.
    shutil.rmtree(root / "sidecars")
    assert "no evidence for a claim" in lane(root, status=0)
    assert "One" not in harvested(root)[0]
    assert "dvc pull" in lane(root, "--filter", "*.One", status=1, answer=HALF)


def test_data_that_differs_from_its_pointer_proves_nothing(root):
    store(root, on_disk=[0], listed=[0])
    (root / f"{SINGLE}.tensor0.bin").write_bytes(bytes(16))
    assert "not what its pointer lists" in lane(root, "--require-claims", status=1)


def test_a_known_failure_that_passes_without_its_data_is_not_mended(root):
    shutil.rmtree(root / "sidecars")
    set_case(root, golden={"path": "golden/a/tensors.dvc"})
    configure(root, "known_failures", reason="on the stored inputs")
    lane(root, status=0)


def test_an_old_report_must_show_that_it_used_the_data(root):
    store(root, listed=(0, 1))
    one = entries_of(root)["One"]
    for references, proved in ((("gpu", "cpu"), set()), (("golden", "cpu"), {"One"})):
        report = write_report(root / "old.jsonl", [row(one, references=references)])
        assert harvested(root, report)[0] == proved


def test_an_override_counts_only_if_it_is_needed_and_zeros_pass(root):
    configure(root, "tolerance_overrides", atol=3e4, rtol=0)
    lane(root, "--require-claims", status=0)
    lane(root, "--filter", "*.a", status=1, answer=HALF)
    lane(root, "--filter", "*.a", status=0, answer=SLOPPY)
    assert harvested(root)[0] == set()
    old = row(entries_of(root)["a"], passed_by_override=True)
    assert harvested(root, write_report(root / "old.jsonl", [old], engine="MINE"))[0] == set()
    claim(root, "a")
    configure(root, "tolerance_overrides", atol=0, rtol=0.01)
    lane(root, "--require-claims", "--filter", "*.a", status=0, answer="abs(x) * 1.001")


def test_an_infinity_among_the_results_hides_no_lax_override(root):
    recipe = {"kind": "values", "values": [1, float("inf"), -2, 3]}
    set_case(root, metadata={"format_version": 2, "inputs": {"0": recipe}})
    replace_in(root / SWEEP, "Infinity", "1e39")
    configure(root, "tolerance_overrides", atol=0, rtol=1)
    answer = "abs(x) * 0.9 if np.isinf(x).any() else abs(x)"
    lane(root, "--filter", "*.a", status=0, answer=answer)
    assert rows_of(root)["a"].gap == "override"


def test_diff_lists_every_new_entry_and_only_a_new_one(root, repository):
    lines = [f"[[tolerance_overrides]]\nfilters=['*.a']\natol={n}e-6\nrtol=0" for n in range(1, 21)]
    write_json(root / "config/MINE.toml", "").write_text("\n".join(["meta.version=1", *lines]))
    output = diff(0)
    assert "- MINE: `tolerance_overrides #20`: filters `*.a`; atol `2e-05`" in output
    assert output.count("tolerance_overrides") == 20
    repository.commit()
    (root / "config/MINE.toml").write_text("\n".join(["meta.version=1", *lines[3:]]))
    assert "tolerance_overrides" not in diff(0)


def test_a_case_that_shrinks_under_an_old_override_is_lost(root, repository):
    configure(root, "tolerance_overrides", atol=1e-3, rtol=0)
    repository.commit()
    set_case(root, metadata={"inputs": {"0": {"kind": "free", "lo": -1e-4, "hi": 1e-4}}})
    assert "zeros pass" in diff(1)
    repository.commit()
    configure(root, "tolerance_overrides", atol=2e-3, rtol=0)
    diff(0)


def test_numerics_that_some_fill_still_guards_are_not_lax(tmp_path):
    write_single(tmp_path, "quick/Conv/C", conv_json(dtype="bfloat16"))
    wide = DeclaredNumerics(filters=("*",), narrow_partial_sums=True, transform=True)
    assert lax_entry(entries_of(tmp_path)["C"].load(), EngineConfig(numerics=(wide,))) is None


def test_a_claim_that_no_lane_checked_is_not_lost_again(root, repository):
    configure(root, "test_skips", reason="later")
    repository.commit()
    write_tiers(root, quick=["*.a"])
    diff(0)


def test_a_providers_tiers_can_lose_a_claim(root, repository):
    name = "config/test_categories_integration.yaml"
    write_tiers(root, name, quick=[])
    repository.commit()
    write_tiers(root, name, quick=["*.a"])
    diff(1)
    lane(root, "--require-claims", "--categories", name, status=1)


def test_the_default_tier_can_lose_a_claim(root, repository):
    write_tiers(root, quick=[], smoke=["*.a"])
    repository.commit()
    replace_in(root / "hipclaim.toml", "version = 1", 'version = 1\ntier = "smoke"')
    assert "**1 claim lost**" in diff(1)


def test_a_configuration_that_does_not_load_is_never_no_loss(root):
    write_json(root / "config/MINE.toml", [])
    assert "Could not tell" in diff(2)


def test_no_default_stands_in_for_the_engine(root):
    (root / "hipclaim.toml").rename(root / "hipclaim.toml.txt")
    output = lane(root, status=2)
    assert "no hipclaim.toml was found" in output and "give --engine" in output
    assert not (root / "lane.jsonl").exists()
    assert "**3 claims lost**" in diff(1)
    (root / "hipclaim.toml").write_text("version = 1")
    assert "hipclaim.toml names none" in lane(root, status=2)
    lane(root, "--engine", "HIP_ENGINE", "--filter", "*.a", status=0)


def test_a_renamed_engine_leaves_claims_that_are_named(root):
    replace_in(root / "engine.py", '"MINE"', '"MINE_2"')
    assert "not enforced here: MINE (3)" in lane(root, status=0)
    assert "default engine is now MINE_2" in diff(1)


def test_no_default_stands_in_for_a_gpu(root):
    if "Device: host" not in hipclaim(root, "run", "--require-claims").stdout:
        pytest.skip("no GPU: this machine has one that opens")
    claim(root, "a", "gfx950")
    done = hipclaim(root, "run", "--require-claims")
    assert (done.returncode, "--device or --arch" in done.stdout) == (2, True)
    assert hipclaim(root, "run").returncode == 0
    assert hipclaim(root, "run", "--require-claims", "--arch", "host-wave64").returncode == 0

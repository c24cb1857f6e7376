"""This repository's workflows. Their scripts run here with a hipclaim that only takes notes."""

import re
from functools import cache
from itertools import product

import pytest

from hipclaim.util.files import read_json
from support.paths import PROJECT
from support.workflows import actionlint, parsed, read_workflow, run_script

FOLDER = PROJECT / ".github" / "workflows"
WORKFLOWS = {path.name: read_workflow(path) for path in FOLDER.glob("*.yml")}
JOBS = [(name, job) for name, workflow in WORKFLOWS.items() for job in workflow["jobs"].values()]
GPUS = ["gfx942", "sm_90"]
NOTING = 'hipclaim() { (IFS="\t"; echo "$*") >> "$NOTES"; }\n'
# A value for each variable that a workflow sets from an expression.
GIVEN = (
    {"SEED": "", "SHARD": 1, "TIER": "quick", "LOSS_IS_MEANT": "false"},
    {"SEED": 71, "SHARD": 2, "TIER": "full", "LOSS_IS_MEANT": "true"},
)


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    """Each command that a workflow runs, with its parameters."""
    found = []
    for _, job in JOBS:
        matrix = job.get("strategy", {}).get("matrix", {})
        archs = GPUS if isinstance(matrix.get("arch"), str) else matrix.get("arch", [""])
        pairs = list(product(archs, matrix.get("engine", [""])))
        pairs += [(m["arch"], m["engine"]) for m in matrix.get("include", ()) if "engine" in m]
        for step in job.get("steps", ()):
            if "hipclaim " not in step.get("run", ""):
                continue
            known = job.get("env", {}) | step.get("env", {})
            for (arch, engine), given in product(pairs, GIVEN):
                values = given | {"ARCH": arch, "ENGINE": engine}
                variables = {name: value for name, value in values.items() if name in known}
                found += noted(step["run"], tmp_path_factory.mktemp("job"), variables)
    return [(name, parsed(name, *arguments)) for name, *arguments in found]


def noted(script, folder, variables):
    for name in ("sidecars", "config", ".github"):
        (folder / name).symlink_to(PROJECT / name)
    files = {"NOTES": folder / "notes", "GITHUB_STEP_SUMMARY": folder / "summary"}
    done = run_script(f"set -u\n{NOTING}{script}", folder, RUNNER_TEMP=folder, **files, **variables)
    assert done.returncode == 0, done.stdout
    return [line.split("\t") for line in files["NOTES"].read_text().splitlines()]


@cache
def claimants(tier="*"):
    """Each engine and architecture that a sweep of this tier has claims for."""
    sidecars = map(read_json, (PROJECT / "sidecars").glob(f"{tier}/**/support.json"))
    claims = (item for sidecar in sidecars for item in sidecar["claims"].items())
    return {(name, arch) for name, groups in claims for each in groups for arch in each["support"]}


def test_actionlint_finds_nothing():
    actionlint(PROJECT, *FOLDER.glob("*.yml"))


@pytest.mark.slow
def test_every_command_parses(commands):
    assert {name for name, _ in commands} >= {"run", "verify", "diff", "harvest", "render"}
    assert {given["fail_on_loss"] for name, given in commands if name == "diff"} == {True, False}


def claimant_of(lane):
    on_cpu = (lane["engine"], lane["device"]) == ("TORCH_ENGINE", "host")
    return lane["engine"], "cpu" if on_cpu else lane["arch"]


def test_each_lane_names_its_target_and_requires_the_claims_that_there_are(commands):
    lanes = [given for name, given in commands if name == "run"]
    assert {lane["device"] for lane in lanes} == {"host", "offline", "amd", "nvidia"}
    assert {lane["seed"] for lane in lanes} == {None, 71}
    for lane in lanes:
        assert lane["arch"] and lane["report"]
        assert lane["require_claims"] == (claimant_of(lane) in claimants()), lane


@pytest.mark.parametrize("tier", [path.name for path in sorted((PROJECT / "sidecars").glob("*/"))])
def test_every_claimant_has_a_lane_that_runs_its_claims(commands, tier):
    lanes = (given for name, given in commands if name == "run" and given["device"] != "offline")
    enforced = {
        claimant_of(lane)
        for lane in lanes
        if lane["require_claims"] and (lane["tier"] or "quick") in (tier, "full")
    }
    assert claimants(tier)
    assert not claimants(tier) - enforced


def test_the_gpus_run_every_tier_at_night():
    assert WORKFLOWS["nightly.yml"]["jobs"]["gpu"]["with"]["tier"] == "full"


def test_the_matrix_has_every_shard():
    job = WORKFLOWS["gpu.yml"]["jobs"]["gpu"]
    [count] = re.findall(r"\$SHARD/(\d+)", str(job["steps"]))
    assert job["strategy"]["matrix"]["shard"] == list(range(1, int(count) + 1))


def triggers(name):
    callers = (caller for caller, job in JOBS if job.get("uses", "").endswith(f"/{name}"))
    return set(WORKFLOWS[name]["on"]).union(*map(triggers, callers)) - {"workflow_call"}


def test_no_fork_can_start_a_job_on_a_self_hosted_runner():
    [name] = {name for name, job in JOBS if "self-hosted" in job.get("runs-on", "")}
    assert triggers(name) == {"push", "schedule", "workflow_dispatch"}


def test_one_job_alone_may_write_and_it_installs_nothing():
    assert all(each["permissions"] == {"contents": "read"} for each in WORKFLOWS.values())
    [(name, job)] = [(name, job) for name, job in JOBS if "permissions" in job]
    assert triggers(name) == {"schedule", "workflow_dispatch"}
    assert not re.search("install|hipclaim", str(job["steps"]))


def test_no_script_has_an_expression_pasted_into_it():
    scripts = [step["run"] for _, job in JOBS for step in job.get("steps", ()) if "run" in step]
    assert scripts
    assert not [script for script in scripts if "${{" in script]

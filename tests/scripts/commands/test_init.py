"""`hipclaim init`. The tutorial's test takes a new suite further."""

import os
import shutil
import sysconfig

import pytest
import yaml

from hipclaim.suite.suite import Suite
from support.claims import hipclaim
from support.interruptions import interruptions
from support.repositories import Repository
from support.workflows import actionlint, read_workflow, run_script

AWKWARD = "qa/it's a: $suite"


@pytest.fixture
def repository(tmp_path, monkeypatch):
    return Repository.create(tmp_path / "library", monkeypatch)


def init(folder, *flags):
    result = hipclaim("init", folder, *flags)
    assert result.exit_code == 0, result.output
    return result.output


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_the_workflow_passes_before_any_claim_and_enforces_claims_after(repository, tmp_path):
    repository.commit()
    assert "git init" not in init(AWKWARD, "--pages")
    repository.commit()
    [path] = (repository.root / ".github" / "workflows").iterdir()
    workflow = read_workflow(path)
    suite = repository.root / workflow["defaults"]["run"]["working-directory"]
    jobs = workflow["jobs"].values()
    steps = {step.get("name"): step.get("run") for job in jobs for step in job["steps"]}

    def step(name, status=0):
        done = run_script(
            steps[name],
            suite,
            PATH=sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
            ARCH="host-wave64",
            RUNNER_TEMP=tmp_path,
            GITHUB_STEP_SUMMARY=tmp_path / "summary",
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    step("Verify")
    step("Claims gained and lost")
    assert "PASSED: 6 of 7" in step("Lane")
    (downloaded := tmp_path / "reports" / "report-host-wave64").mkdir(parents=True)
    shutil.copy(tmp_path / "host-wave64.jsonl", downloaded)
    step("Render")
    assert "host-wave64.jsonl" in (tmp_path / "site" / "index.html").read_text()
    assert not repository.git("status", "--porcelain").stdout

    hipclaim("harvest", tmp_path / "host-wave64.jsonl", "--suite", suite, "--write")
    repository.commit()
    engine = suite / "engine.py"
    engine.write_text(engine.read_text().replace("MY_ENGINE", "RENAMED"))
    assert "there are claims of MY_ENGINE" in step("Lane", status=2)

    hipclaim("retract", "--suite", suite, "--engine", "MY_ENGINE", "--write")
    repository.commit()
    step("Claims gained and lost", status=1)


def test_the_workflow_passes_actionlint(repository):
    init(AWKWARD)
    init("published", "--pages")
    actionlint(repository.root)


def test_the_page_is_published_only_when_asked_and_never_from_a_pull_request(repository):
    folder = repository.root / ".github" / "workflows"
    assert "Pages" not in init("plain")
    plain = (folder / "hipclaim-plain.yml").read_text()
    assert "pages" not in plain and "write" not in plain

    assert "Add these jobs" not in init("asked", "--pages")
    workflow = read_workflow(folder / "hipclaim-asked.yml")
    lane, page, publish = workflow["jobs"].values()
    assert workflow["permissions"] == {"contents": "read"} and "permissions" not in lane | page
    assert publish["permissions"] == {"pages": "write", "id-token": "write"}
    assert [step["uses"] for step in publish["steps"]] == ["actions/deploy-pages@v5"]
    assert "&& github.event_name == 'push'" in page["if"] and "||" not in page["if"]
    assert "needs.page.result == 'success'" in publish["if"]

    advice = init("plain", "--pages").split("to its end:\n")[1].split("On GitHub")[0]
    assert (folder / "hipclaim-plain.yml").read_text() == plain
    assert (
        yaml.safe_load(plain + advice)["jobs"]
        == yaml.safe_load((folder / "hipclaim-asked.yml").read_text())["jobs"]
    )


def test_the_workflow_installs_only_from_a_known_source(repository, monkeypatch):
    monkeypatch.setattr("hipclaim.util.installation.public_source", lambda: None)
    assert "set HIPCLAIM_SOURCE" in init("one")
    workflow = read_workflow(repository.root / ".github/workflows/hipclaim-one.yml")
    [install] = [s["run"] for s in workflow["jobs"]["lane"]["steps"] if s.get("name") == "Install"]
    done = run_script(install, repository.root, **workflow["env"])
    assert done.returncode and "fill it in" in done.stdout

    source = "git+https://example.com/h@abc"
    monkeypatch.setattr("hipclaim.util.installation.public_source", lambda: source)
    assert "HIPCLAIM_SOURCE" not in init("two")
    workflow = read_workflow(repository.root / ".github/workflows/hipclaim-two.yml")
    assert workflow["env"] == {"HIPCLAIM_SOURCE": source}


def test_the_hooks_and_attributes_serve_a_subfolder(repository):
    init(AWKWARD)
    [local] = yaml.safe_load((repository.root / ".pre-commit-config.yaml").read_text())["repos"]
    assert len(local["hooks"]) == 2
    for hook in local["hooks"]:
        assert hipclaim(*hook["entry"].split()[1:], *hook["args"]).exit_code == 0
    sidecar = f"{AWKWARD}/sidecars/quick/A/B/support.json"
    assert repository.git("check-attr", "merge", sidecar).stdout.endswith("binary\n")


def test_nothing_is_overwritten_and_what_is_left_to_do_is_said(repository):
    mine = [".gitignore", ".gitattributes", ".pre-commit-config.yaml", "engine.py"]
    for name in mine:
        (repository.root / name).write_text("__pycache__/")
    (repository.root / "kernels.hip").symlink_to("absent")
    before = contents(repository.root)
    output = init(".")
    assert before.items() <= contents(repository.root).items()
    assert all(f"Kept  {name}\n" in output for name in [*mine, "kernels.hip"])
    assert not (repository.root / "absent").exists()
    assert "\n/.hipclaim/\n" in output and "__pycache__" not in output
    assert "id: verify-support-claims" in output and "may not suit your own engine.py" in output


def test_a_second_init_changes_nothing(tmp_path):
    assert "git init" in init(tmp_path)
    before = contents(tmp_path)
    output = init(tmp_path)
    assert contents(tmp_path) == before
    assert "Wrote" not in output and "Add " not in output


def test_a_path_with_spaces_and_accents_through_a_link(repository, tmp_path):
    (repository.root / "Zoë's kernels").mkdir()
    (link := tmp_path / "link").symlink_to(repository.root / "Zoë's kernels")
    init(link / "côté hôte")
    [path] = (repository.root / ".github" / "workflows").iterdir()
    assert read_workflow(path)["defaults"]["run"]["working-directory"] == "Zoë's kernels/côté hôte"
    assert len(Suite.find(link / "côté hôte").entries()) == 7
    assert hipclaim("verify", "--suite", link / "côté hôte").exit_code == 0


def test_a_second_try_finishes_what_ctrl_c_left(tmp_path, monkeypatch):
    def relative(root):
        return {path.relative_to(root): content for path, content in contents(root).items()}

    init(tmp_path / "whole")
    for _ in interruptions(monkeypatch, lambda: hipclaim("init", tmp_path / "cut")):
        init(tmp_path / "cut")
        assert relative(tmp_path / "cut") == relative(tmp_path / "whole")
        shutil.rmtree(tmp_path / "cut")


def test_a_suite_in_upstreams_layout_is_not_hidden_by_samples(tmp_path):
    (tmp_path / "integration-test-bundles").mkdir()
    init(tmp_path)
    assert Suite.find(tmp_path).bundles_folder.name == "integration-test-bundles"
    assert '\n# engine = "HIP_ENGINE"' in (tmp_path / "hipclaim.toml").read_text()
    assert '"integration-test-bundles"' in (tmp_path / ".github/workflows/hipclaim.yml").read_text()


def test_a_repository_that_ignores_the_folder_is_left_alone(repository):
    (repository.root / ".gitignore").write_text("scratch/\n")
    init("scratch")
    assert {path.name for path in repository.root.iterdir()} == {".git", ".gitignore", "scratch"}


@pytest.mark.parametrize("folder", ["file", "file/below", "${{ github.token }}", "a\nb", "x" * 300])
def test_an_unusable_folder_is_refused_before_anything_is_written(repository, folder):
    (repository.root / "file").touch()
    assert hipclaim("init", folder).exit_code == 2
    assert {path.name for path in repository.root.iterdir()} == {".git", "file"}

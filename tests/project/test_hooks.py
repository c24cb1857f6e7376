"""Both hooks, through real git and pre-commit."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.claims import add_claim, entries_of, hipclaim
from support.graphs import abs_json, write_single
from support.paths import PROJECT

pytestmark = pytest.mark.slow

VERIFY, RENDER = "verify-support-claims", "render-support-matrix-overview"


@pytest.fixture
def shell(tmp_path):
    """Runs a command with no hipclaim on PATH, and none of the user's git settings."""
    folders = os.environ["PATH"].split(os.pathsep)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    environment |= {
        "PATH": os.pathsep.join(f for f in folders if not Path(f, "hipclaim").exists()),
        "PRE_COMMIT_HOME": str(tmp_path / "pre-commit"),
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
    }
    if find_spec("hatchling"):
        # pre-commit still installs hipclaim, but borrows all else from here, with no download.
        environment |= {
            "PYTHONPATH": sysconfig.get_path("purelib"),
            "PIP_NO_DEPS": "1",
            "PIP_IGNORE_INSTALLED": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one inverted.
        }
    (tmp_path / "gitconfig").write_text(
        "[user]\nname = test\nemail = test@example.com\n[core]\nautocrlf = true\n"
    )

    def run(folder, *command, check=True):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    return run


def commit(shell, repository):
    """The ids of the hooks that refuse a commit of everything."""
    shell(repository, "git", "add", "-A")
    done = shell(repository, "git", "commit", "-m", "A change", check=False)
    failed = {hook for hook in (VERIFY, RENDER) if f"hook id: {hook}" in done.stderr}
    assert bool(done.returncode) == bool(failed), done.stdout + done.stderr
    assert not shell(repository, "git", "diff", "--name-only").stdout
    return failed


def walk_through_commits(shell, repository, suite):
    graph = write_single(suite, "quick/Abs/One", abs_json())
    shell(repository, "git", "init")
    shell(repository, sys.executable, "-m", "pre_commit", "install", "--install-hooks")
    assert commit(shell, repository) == set()
    assert not (suite / "SUPPORT_MATRIX_OVERVIEW.md").exists()

    hipclaim("render", "--suite", suite)
    sidecar = add_claim(entries_of(suite)["One"])
    sidecar.write_text(sidecar.read_text(), newline="\r\n")
    assert commit(shell, repository) == set()
    assert hipclaim("render", "--suite", suite, "--check").exit_code == 1

    sound = sidecar.read_text()
    sidecar.write_text(sound.replace("linux", "linx"))
    assert commit(shell, repository) == {VERIFY, RENDER}
    sidecar.write_text(sound + "\n")
    assert commit(shell, repository) == {VERIFY}
    sidecar.write_text(sound)
    graph.unlink()
    assert commit(shell, repository) == {VERIFY}


def test_this_repositorys_hooks_use_its_own_environment(shell, tmp_path):
    repository = tmp_path / "clone"
    repository.mkdir()
    for name in (".pre-commit-config.yaml", ".gitignore"):
        shutil.copy(PROJECT / name, repository)
    (repository / ".venv").mkdir()
    (repository / ".venv/bin").symlink_to(sysconfig.get_path("scripts"))
    walk_through_commits(shell, repository, repository)


def test_the_published_hooks_serve_a_suite_in_a_subfolder(shell, tmp_path):
    published = tmp_path / "hipclaim"
    settings = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    wheel = settings["tool"]["hatch"]["build"]["targets"]["wheel"]
    for folder in wheel["packages"]:
        shutil.copytree(PROJECT / folder, published / folder)
    for name in wheel["force-include"]:  # The starter suite plays no part here.
        (published / name).mkdir(parents=True)
        (published / name / ".keep").touch()
    for name in (".pre-commit-hooks.yaml", ".gitignore", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, published)
    shell(published, "git", "init")
    commit(shell, published)
    revision = shell(published, "git", "rev-parse", "HEAD").stdout.strip()

    repository = tmp_path / "kernels"
    repository.mkdir()
    hooks = ", ".join(f"{{id: {hook}, args: [--suite, qa/my süite]}}" for hook in (VERIFY, RENDER))
    config = f"repos:\n- repo: {published}\n  rev: '{revision}'\n  hooks: [{hooks}]\n"
    (repository / ".pre-commit-config.yaml").write_text(config)
    walk_through_commits(shell, repository, repository / "qa/my süite")

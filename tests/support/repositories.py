"""Real git repositories, for the tests of `diff` and `merge-driver`."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.graphs import write_abs_sweep


@dataclass
class Repository:
    root: Path

    @classmethod
    def create(cls, root, monkeypatch):
        """With none of the user's git settings, and no hipclaim on PATH."""
        for key in [key for key in os.environ if key.startswith("GIT_")]:
            monkeypatch.delenv(key)
        settings = root.with_name("gitconfig")
        settings.write_text(
            "[user]\nname = test\nemail = test@example.com\n[core]\neditor = true\n"
        )
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
        monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(root.parent))
        folders = os.environ["PATH"].split(os.pathsep)
        without = (folder for folder in folders if not Path(folder, "hipclaim").exists())
        monkeypatch.setenv("PATH", os.pathsep.join(without))
        root.mkdir()
        monkeypatch.chdir(root)
        repository = cls(root)
        repository.git("init", "--initial-branch=main")
        return repository

    def git(self, *arguments, check=True):
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def commit(self):
        self.git("add", "-A")
        return self.git("commit", "--allow-empty", "-m", "A change")

    def branch(self, name):
        self.git("switch", "-c", name, "main")


def write_sweep(suite, lengths, name="quick/Pointwise/Abs", compact=False):
    """A sweep of `abs`, from each id to the length of its tensors."""
    cases = {case: ([length], "float") for case, length in lengths.items()}
    path = write_abs_sweep(suite, name, cases)
    if compact:
        path.write_text(sweep_text(json.loads(path.read_text())["cases"], compact))
    return path


def sweep_text(cases, compact):
    if not compact:
        return json.dumps({"version": 1, "cases": cases}, indent=2) + "\n"
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    return f'{{"version": 1, "cases": [\n{lines}\n]}}\n'


def lengths_in(text):
    cases = json.loads(text)["cases"]
    return {case["id"]: case["values"]["tensors"][0]["dims"][0] for case in cases}

"""One clean environment for a whole test run, with a wheel that was built from the sdist."""

import os
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import venv
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

import pytest
from filelock import FileLock
from packaging.requirements import Requirement

from support.paths import PROJECT


@dataclass(frozen=True)
class Installed:
    root: Path

    @classmethod
    def shared(cls, tmp_path_factory):
        pytest.importorskip("hatchling", reason="hatchling is not installed")
        base = tmp_path_factory.getbasetemp()
        installed = cls((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "wheel")
        with FileLock(f"{installed.root}.lock"):
            if not (installed.bin / "hipclaim").exists():
                installed._make()
        return installed

    @property
    def bin(self):
        return self.root / "venv" / "bin"

    @property
    def packages(self):
        return Path(sysconfig.get_path("purelib", "venv", {"base": self.root / "venv"}))

    def built(self, suffix):
        [path] = self.root.glob(f"*{suffix}")
        return path

    def environment(self):
        """With no other hipclaim in reach, no package index, and none of the user's settings."""
        unwanted = ("GIT_", "GITHUB_", "PYTHON", "PYTEST_")
        folders = os.environ["PATH"].split(os.pathsep)
        path = [str(self.bin), *(f for f in folders if not Path(f, "hipclaim").exists())]
        return {key: value for key, value in os.environ.items() if not key.startswith(unwanted)} | {
            "PATH": os.pathsep.join(path),
            "PIP_NO_INDEX": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PRE_COMMIT_HOME": str(self.root / "pre-commit"),
            "GIT_CONFIG_GLOBAL": str(self.root / "gitconfig"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def run(self, folder, *command, status=0, **variables):
        done = subprocess.run(
            command,
            cwd=folder,
            env=self.environment() | {name: str(value) for name, value in variables.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, f"{command}\n{done.stdout}"
        return done.stdout

    def _make(self):
        venv.create(self.root / "venv", symlinks=True, clear=True)
        (self.root / "gitconfig").write_text("[user]\nname = test\nemail = test@example.com\n")
        build = (sys.executable, "-m", "hatchling", "build", "--directory", self.root, "--target")
        self.run(PROJECT, *build, "sdist")
        with tarfile.open(self.built(".tar.gz")) as sdist:
            sdist.extractall(self.root / "source", filter="data")
        self.run(*(self.root / "source").iterdir(), *build, "wheel")

        settings = tomllib.loads((PROJECT / "pyproject.toml").read_text())
        self._borrow([*settings["project"]["dependencies"], "pip", "pre-commit"])
        script = self.bin / "pre-commit"
        script.write_text(f'#!/bin/sh\nexec "{self.bin}/python" -m pre_commit "$@"\n')
        script.chmod(0o755)
        self.run(self.root, "python", "-m", "pip", "install", "--no-compile", self.built(".whl"))

    def _borrow(self, requirements):
        """Link to these packages and what they need, so that an undeclared one is missed."""
        for requirement in map(Requirement, requirements):
            if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
                continue
            found = distribution(requirement.name)
            tops = {file.parts[0] for file in found.files} - {"..", "__pycache__"}
            if new := [top for top in tops if not (self.packages / top).exists()]:
                for top in new:
                    (self.packages / top).symlink_to(found.locate_file(top))
                self._borrow(found.requires or [])

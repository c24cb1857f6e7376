"""Reading GitHub workflows, and running their scripts as a runner does."""

import os
import shutil
import subprocess

import click
import pytest
import yaml

from hipclaim_scripts.cli import main
from support.paths import PROJECT


def actionlint(folder, *paths):
    tool = shutil.which("actionlint", path=f"{PROJECT}/.tools/bin{os.pathsep}{os.environ['PATH']}")
    if not tool:
        pytest.skip("actionlint is not installed: make actionlint")
    done = subprocess.run([tool, *paths], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def read_workflow(path):
    document = yaml.safe_load(path.read_text())
    document["on"] = document.pop(True)  # YAML 1.1 takes the word for a boolean.
    return document


def run_script(script, folder, **variables):
    return subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def parsed(name, *arguments):
    """A command's parameters, as the real command reads them."""
    parent = click.Context(main, **main.context_settings)
    with main.get_command(parent, name).make_context(name, list(arguments), parent) as ctx:
        return ctx.params

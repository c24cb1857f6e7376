"""What every pytest run loads. It imports the rest only if a path in a suite's bundles is named."""

import os
from pathlib import Path

import pytest

from hipclaim_runner.devices import KINDS, OFFLINE

# hipclaim.suite.suite has these names too, but importing it would slow everyone's tests.
_OWN_BUNDLES, _UPSTREAM_BUNDLES = "bundles", "integration-test-bundles"
_SIGNS_OF_A_SUITE = (
    *("sidecars", "test_categories.yaml"),
    *(f"bundles/{tier}" for tier in ("quick", "standard", "comprehensive", "full")),
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("hipclaim", "hipclaim, for paths in a suite's bundles")

    def add(flag: str, **declaration: object) -> None:
        group.addoption(f"--hipclaim-{flag}", help=f"as hipclaim run --{flag}", **declaration)

    add("engine", metavar="ENGINE")
    add("knob", action="append", default=[], metavar="NAME=VALUE")
    add("device", default="auto", choices=("auto", *KINDS, OFFLINE))
    add("arch", metavar="ARCH")
    add("platform", choices=("linux", "windows"))
    add("config", type=Path, metavar="FILE")
    add("seed", type=int, metavar="N")
    add("timeout", type=float, metavar="SECONDS")
    add("report", type=Path, metavar="FILE")
    add("require-claims", action="store_true")
    add("allow-empty", action="store_true")


def pytest_configure(config: pytest.Config) -> None:
    start = config.invocation_params.dir
    given = () if config.args_source is config.ArgsSource.INVOCATION_DIR else config.args
    paths = (Path(os.path.normpath(start / text.partition("::")[0])) for text in given)
    if named := {path: root for path in paths if (root := _suite_around(path))}:
        from hipclaim_runner.lane.pytest import plain

        plain.configure(config, named)
    elif any(str(word).startswith("--hipclaim-") for word in config.invocation_params.args):
        # Other tests may pass, and would stand for a lane that never ran.
        raise pytest.UsageError("hipclaim: its flags need a path in a suite's bundles to test")


def _suite_around(path: Path) -> Path | None:
    """Other projects have folders called bundles too."""
    for folder in (path, *path.parents):
        signs = {_OWN_BUNDLES: _SIGNS_OF_A_SUITE, _UPSTREAM_BUNDLES: (_UPSTREAM_BUNDLES,)}
        found = any((folder.parent / sign).exists() for sign in signs.get(folder.name, ()))
        if found and folder.is_dir():
            return folder.parent
    return None

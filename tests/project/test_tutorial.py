"""The tutorial's own commands, on an installed wheel, and the output that it shows."""

import re

import pytest

from support.installed import Installed
from support.paths import PROJECT

pytestmark = pytest.mark.slow

STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)


def test_the_tutorial_works_as_written(tmp_path_factory, tmp_path):
    installed = Installed.shared(tmp_path_factory)
    page = (PROJECT / "docs/guide/tutorial.md").read_text()
    steps = STEP.findall(page)
    assert sum(bool(text) for step in steps for text in step) == page.count("```") // 2 > 0
    folder, last_folder = tmp_path, tmp_path / "folder"
    for commands, shown in steps:
        script = f'trap \'printf %s "$PWD" > "$LAST_FOLDER"\' EXIT\n{commands}'
        output = installed.run(
            folder,
            *("bash", "-eu", "-c", script),
            status=1 if "\nFAILED: " in shown else 0,
            HIPCLAIM=installed.built(".whl"),
            LAST_FOLDER=last_folder,
        )
        lines = iter(output.splitlines())
        for wanted in shown.splitlines():
            pattern = ".*".join(map(re.escape, wanted.split("...")))
            assert any(re.fullmatch(pattern, line) for line in lines), f"{wanted}\n\n{output}"
        folder = last_folder.read_text()
    assert not installed.run(folder, "git", "status", "--porcelain")

"""From a red cell to a command: what the page shows of a failure, and that the command works."""

import os
import shlex
import shutil
import subprocess
from urllib.parse import urlencode

import pytest

from hipclaim import define_op
from hipclaim.claims.findings import Finding, FindingKind, Picture
from hipclaim.claims.invocation import Invocation
from hipclaim.claims.report import STAND_IN, Report
from hipclaim.suite.graph_json import graph_json
from support import lanes
from support.claims import entries_of, row, write_report
from support.graphs import tensor, write_single
from support.page import cell, listed, words

pytestmark = pytest.mark.slow

OPS = """
from hipclaim import define_op

@define_op("Twice")
def twice(x):
    return x + x
"""
ENGINE = """
import numpy as np
from hipclaim import Plan

class Mine:
    name = "E"

    def check(self, graph, target):
        pass

    def solvers(self, graph, target):
        return ["sound", "it's $odd"]

    def build(self, graph, device, solver=None):
        (x,), (y,) = graph.inputs, graph.outputs

        def run(buffers, workspace):
            given = buffers[x.uid]
            values = 2 * device.read(given.address, given.nbytes).view("f4").reshape(x.dims)
            if solver == "it's $odd":
                values[:, -1] = np.nan
            device.write(buffers[y.uid].address, values.ravel().view("u1"))

        return Plan(run, solver=solver or "sound")
"""
# It changes the row, so a command that lost it would show.
CONFIG = '[meta]\nversion = 1\n[[tolerance_overrides]]\nfilters = ["*"]\natol = 1e-9\nrtol = 1e-9'


def opened(visit, *reports, arch="gfx942"):
    return visit(*reports, fragment="#" + urlencode({"cell": ["E", f"{arch} linux", ""]}, True))


def copied(page):
    """By the button, and then by pasting: the page is a file, and has been granted nothing."""
    page.get_by_role("button", name="Copy command").first.click()
    page.get_by_text("Copied.").wait_for()
    page.locator("#drawer").evaluate("e => e.insertAdjacentHTML('beforeend', '<textarea id=pad>')")
    page.press("#pad", "Control+V")
    return page.input_value("#pad")


def in_shell(command, folder, program):
    script = f'hipclaim() {{ {program} "$@"; }}\n{command}'
    environment = os.environ | {"GITHUB_ACTIONS": ""}
    return subprocess.run(
        ["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True
    )


def wrong(suite, **fields):
    finding = Finding(FindingKind.WRONG_VALUES, tensor="y", dims=(2,), count=1, **fields)
    return row(entries_of(suite)["f"], "wrong", findings=(finding,), bound_used=1e30, reason="bad")


def test_the_copied_command_fails_the_same_way_in_another_checkout(visit, suite, tmp_path):
    ports = {"x": tensor(0, "x", (3, 5)), "y": tensor(1, "y", (3, 5))}
    graph = graph_json([(define_op("Twice")(lambda x: x + x), ports, {})])
    for name in ("a* 'b' [c]?", "a* 'b' [c]? too", "another"):
        write_single(suite, f"standard/Twice/{name}", graph)
    files = {"my ops.py": OPS, "the engine's.py": ENGINE, "$HOME.toml": CONFIG}
    ops, engine, config = paths = [suite / name for name in files]
    for path in paths:
        path.write_text(files[path.name])
    flags = ["--suite", suite, "--engine", f"{engine}:Mine", "--ops", ops, "--config", config]
    flags += ["--device", "host", "--arch", "host-wave32", "--seed", 2**63 - 1, "--fills", "own"]
    flags += ["--solver", "it's $odd", "--tier", "standard", "--filter", "standard_*"]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    report, variables = tmp_path / "lane.jsonl", {"HIPCLAIM_COMPUTE_UNITS": "3", "TOKEN": "s3cret"}
    lane = lanes.hipclaim(elsewhere, "run", *flags, "--report", report, **variables)
    assert lane.returncode == 1, lane.stdout
    assert "Repeat: HIPCLAIM_COMPUTE_UNITS=3 hipclaim run " in lane.stdout
    assert "s3cret" not in report.read_text()

    (suite / "hipclaim.toml").write_text('version = 1\nops = ["my ops.py"]')  # For `render`.
    page = opened(visit, report, arch="host-wave32")
    (suite / "hipclaim.toml").unlink()
    command = copied(page)
    details = page.locator("details[open]")
    test = details.locator("summary").get_attribute("aria-label").rpartition(" ")[2]
    [first] = (each for each in Report.read(report).rows if each.test == test)
    assert first.case is None
    assert "a* 'b'" in first.bundle
    assert details.locator(".findings").inner_text() == first.reason
    assert listed(page)[0].endswith("got NaN")
    alternative = "Wrong elements of y [3, 5]: dim 0 at 0\u20132; dim 1 at 4."
    assert details.get_by_role("img", name=alternative).count() == 1
    assert "Drawn from all 15 elements" in words(details)

    other = shutil.move(suite, tmp_path / "other checkout")
    again = in_shell(f"{command} --report again.jsonl", other, shlex.join(lanes.HIPCLAIM))
    assert again.returncode == 1, again.stdout + again.stderr
    repeated = Report.read(other / "again.jsonl")
    [second] = repeated.rows
    for field in ("test", "outcome", "findings", "solver", "overrides"):
        assert getattr(second, field) == getattr(first, field), field
    assert first.overrides
    assert repeated.run.invocation == Report.read(report).run.invocation
    assert f"Repeat: {command}\n" in again.stdout


def test_a_reports_text_stays_text(visit, suite, tmp_path):
    text = "'\"; touch made; $(touch made) `touch made` </script><img src=x> * ! \\"
    environment = {"HIPCLAIM_IGNORE": text, "touch made; A": "1", "BASH_ENV": "made"}
    given = Invocation(text, seed=1, ops=(text,), knobs={text: text}, environment=environment)
    picture = Picture(2, 1, ("<b",))
    rows = [wrong(suite, picture=picture)]
    page = opened(visit, write_report(tmp_path / "a.jsonl", rows, invocation=given, tier="quick"))
    assert "picture is damaged" in words(page.locator("details"))
    command = copied(page)
    said = in_shell(command, tmp_path, r'printf "%s\n" "$HIPCLAIM_IGNORE" "$BASH_ENV"').stdout
    flags = ["--engine", text, "--seed", "1", "--knob", f"{text}={text}", "--ops", text]
    assert said.splitlines() == [text, "", "run", "--filter", "quick_Abs_S.f", *flags]
    assert not (tmp_path / "made").exists()

    given = Invocation("a\x1b[201~b")
    page = opened(visit, write_report(tmp_path / "a.jsonl", rows, invocation=given))
    page.get_by_text("hold control characters").wait_for()
    assert not page.locator(".command").count()


def test_a_result_that_is_no_number_is_not_shown_as_one(visit, suite, tmp_path):
    shown = {
        "got NaN": {"got": "NaN", "wanted": 1.0, "bound": 0.1},
        "got +∞": {"got": "Infinity", "wanted": 1.0, "bound": 0.0},
        "got -∞": {"got": "-Infinity", "wanted": 1.0, "bound": 0.1},
        "wanted NaN": {"got": 1.0, "wanted": "NaN", "bound": 0.1},
        "must be exact": {"got": 2.0, "wanted": 1.0, "bound": 0.0},
        "off the scale": {"got": 3e38, "wanted": 1.0, "bound": 1e-7},
    }
    reports = [
        write_report(tmp_path / f"{at}.jsonl", [wrong(suite, **fields)], arch=f"gfx{at}")
        for at, fields in enumerate(shown.values())
    ]
    page = visit(*reports)
    for at, expected in enumerate(shown):
        cell(page, arch=f"gfx{at}").click()
        assert listed(page)[0].endswith(expected)
        page.click("#close")


def test_an_older_report_says_what_it_cannot_know(visit, suite, tmp_path):
    old = row(entries_of(suite)["f"], "wrong", reason="y: wrong\nworst at [0]", bound_used=1e30)
    run = {"kind": "amd", "seed": 0, "tier": "quick", "store": "my (own).jsonl (ab12)"}
    page = opened(visit, write_report(tmp_path / "a.jsonl", [old], **run))
    assert listed(page)[0].endswith("NaN, or off the scale")
    assert copied(page) == (
        "hipclaim run --tier quick --filter quick_Abs_S.f --engine E --device amd --arch gfx942 "
        "--seed 0 --store 'my (own).jsonl'"
    )
    for said in ("worst at [0]", "not record where the wrong", "name stands in for --engine"):
        assert said in words(page.locator("details"))


def test_a_picture_of_a_part_says_so(visit, suite, tmp_path):
    picture = Picture(900, 1, ("?" * 30 + ".o",))
    finding = Finding(FindingKind.WRONG_VALUES, tensor="y", dims=(1000,), count=1, picture=picture)
    failed = row(entries_of(suite)["f"], "wrong", findings=(finding,))
    page = opened(visit, write_report(tmp_path / "a.jsonl", [failed]))
    assert words(page.locator("figcaption")) == (
        "Wrong elements of y [1000]: dim 0 within 969\u2013999. This speaks only of 900 of the "
        "1,000 elements: this reference judged no others, and more may be wrong."
    )


def test_each_source_of_evidence_looks_different_without_colour(visit, suite, tmp_path):
    runs = {
        "on hardware": {"arch": "gfx942", "kind": "amd"},
        "emulated": {"arch": "host-gfx942", "kind": "host", "emulates": "gfx942"},
        "on the host": {"arch": "host-wave64", "kind": "host"},
        "on a stand-in runtime": {"arch": "gfx950", "kind": "amd", "weakened": (STAND_IN,)},
        "build only": {"arch": "gfx1100", "kind": "offline"},
    }
    entries = entries_of(suite)
    rows = [row(entries["f"], "error"), row(entries["h"], "not_run")]
    page = visit(*(write_report(tmp_path / f"{n}.jsonl", rows, **run) for n, run in runs.items()))
    look = "e => getComputedStyle(e, '::before').content + getComputedStyle(e).borderStyle"
    looks = set()
    for name, run in runs.items():
        button = cell(page, arch=run["arch"])
        assert button.get_attribute("aria-label").endswith(f"; {name}")
        looks.add(in_cell := button.locator(".evidence").evaluate(look))
        assert page.locator("#legend").get_by_label(name, exact=True).evaluate(look) == in_cell
        button.click()
        assert page.locator("#cases tr:not(.details) .evidence").evaluate(look) == in_cell
        page.click("#close")
    assert len(looks) == len(runs)


def test_a_gpus_lane_that_only_built_a_case_is_no_evidence_from_hardware(visit, suite, tmp_path):
    entries = entries_of(suite)
    rows = [row(entries["f"]), row(entries["h"], "built")]
    page = visit(write_report(tmp_path / "a.jsonl", rows, kind="amd"))
    assert cell(page).get_attribute("aria-label").endswith("; 1 on hardware; 1 build only")


def test_declining_on_the_emulator_what_its_gpu_claims_is_a_failure(visit, suite, tmp_path):
    declined = row(entries_of(suite)["f"], "declined", claimed_for="gfx942")
    run = {"arch": "host-gfx942", "kind": "host", "emulates": "gfx942"}
    page = opened(visit, write_report(tmp_path / "a.jsonl", [declined], **run), arch=run["arch"])
    assert "--device host --arch host-gfx942" in page.inner_text(".command")

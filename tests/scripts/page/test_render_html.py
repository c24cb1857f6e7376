"""`render --html`, as a reader meets it in headless Chromium."""

import shutil
import zipfile

import pytest

from hipclaim.claims.verdict import Outcome
from support.claims import add_claim, entries_of, hipclaim, row, snapshot, write_report
from support.graphs import abs_json, write_abs_sweep, write_single
from support.page import cell, focused, listed, words

pytestmark = pytest.mark.slow

EARLY, LATE = "2026-01-01T10:00:00+00:00", "2026-01-01T09:30:00-02:00"


def test_cells_count_claims_and_open_their_cases(visit):
    page = visit(fragment="#empty=show")
    assert words(cell(page)) == "2 of 2"
    assert words(cell(page, "All ops")) == "2 of 3"
    assert words(cell(page, arch="gfx950")) == words(cell(page, "ConvolutionFwd")) == "no claims"
    assert "unsupported" not in page.content().lower()
    cell(page, engine="F", arch="gfx950").click()
    assert listed(page) == [
        "quick_Abs_S.h no claim",
        "quick_Abs_S.f claimed",
        "quick_Abs_S.no expected rejection",
    ]


@pytest.mark.parametrize(
    ("name", "value", "cells", "first"),
    [
        ("op", "ConvolutionFwd", 8, "no claims"),
        ("engine", "F", 6, "no claims"),
        ("target", "gfx942 linux", 6, "2 of 3"),
        ("type", "fp16", 8, "1 of 1"),
    ],
)
def test_filters_live_in_the_url(visit, name, value, cells, first):
    page = visit(fragment="#empty=show")
    buttons = page.locator("#matrix button")
    page.select_option(f"#{name}", value)
    page.reload()
    assert page.input_value(f"#{name}") == value
    assert (buttons.count(), words(buttons.first)) == (cells, first)
    page.click("#clear")
    assert buttons.count() == 12
    page.go_back()
    assert buttons.count() == cells


def test_layouts_filter(visit, suite):
    graph = abs_json()
    for tensor in graph["tensors"]:
        tensor.update(dims=[2, 3, 4], strides=[12, 1, 3])
    write_single(suite, "quick/Abs/Last", graph)
    page = visit(fragment="#layout=channels_last")
    cell(page).click()
    assert listed(page) == ["quick_Abs.Last no claim"]


def test_odd_urls_and_a_suite_with_no_claims(visit, suite):
    assert words(cell(visit(fragment="#target=gfx1100+linux"), arch="gfx1100")) == "no claims"
    page = visit(fragment="#op=ConvolutionFwd&type=fp16&cell=E&cell=gfx942+linux&page=9")
    assert words(page.locator("#range")) == words(page.locator("#empty")) == "No case matches."
    shutil.rmtree(suite / "sidecars")
    assert "no claims yet" in words(visit().locator("#empty"))


def test_every_outcome_keeps_its_name(visit, suite, tmp_path):
    write_abs_sweep(suite, "quick/Abs/All", {o.value: ([2], "float") for o in Outcome})
    entries = entries_of(suite)
    page = visit(write_report(tmp_path / "r.jsonl", [row(entries[o.value], o) for o in Outcome]))
    states = cell(page).get_attribute("aria-label").split("; ")[1:]
    named = {f"1 {o.replace('_', ' ')}" for o in Outcome if o not in ("built", "accepted")}
    assert set(states) == named | {"2 builds", "2 no result"}
    assert all(state in words(cell(page)) for state in states)


def test_results_and_lanes_are_shown(visit, suite, tmp_path):
    entries = entries_of(suite)
    rows = [
        row(entries["f"], bound_used=0.25),
        row(entries["h"], "declined", reason="no half"),
        row(entries["Small"], "declined", case=None),
        row(entries["f"], case="gone"),
    ]
    report = write_report(tmp_path / "r.jsonl", rows, device="Board", started=LATE)
    report.write_text(report.read_text().rpartition('{"end"')[0])
    with zipfile.ZipFile(tmp_path / "lanes.zip", "w") as archive:
        archive.write(report, "r.jsonl")
    page = visit(tmp_path / "lanes.zip")
    assert "1 claimed case failed" in words(page.locator("#totals"))
    assert words(cell(page)) == "2 of 2 ✕ 1 claimed, failed ✓ 1 verified"
    assert words(cell(page, "ConvolutionFwd")) == "no claims ○ 1 declined"
    assert "4 rows △ 1 not in this suite △ unfinished" in words(page.locator("#lanes"))
    cell(page).click()
    assert listed(page)[:2] == [
        "quick_Abs_S.h claimed ✕ declined no half 2026-01-01 11:30 UTC · Board",
        "quick_Abs_S.f claimed ✓ verified 2026-01-01 11:30 UTC · Board 25%",
    ]


WEAK, OFFLINE, STALE = {"weakened": ("a forced solver",)}, {"kind": "offline"}, {"digest": "1:0"}


@pytest.mark.parametrize(
    ("runs", "state"),
    [
        ([("wrong", {}, EARLY, {}), ("verified", {}, LATE, {})], "verified"),
        ([("verified", {}, EARLY, {}), ("wrong", {}, LATE, {})], "claimed, failed"),
        ([("verified", {}, "", {}), ("crashed", {}, "", {})], "claimed, failed"),
        ([("wrong", {}, EARLY, {}), ("verified", {}, LATE, WEAK)], "claimed, failed"),
        ([("wrong", {}, EARLY, {}), ("built", {}, LATE, OFFLINE)], "claimed, failed"),
        ([("wrong", {}, EARLY, {}), ("verified", STALE, LATE, {})], "claimed, failed"),
        ([("error", {}, EARLY, OFFLINE), ("verified", {}, LATE, {})], "claimed, failed"),
        ([("verified", {}, EARLY, {}), ("built", {}, LATE, OFFLINE)], "verified"),
        ([("verified", {}, EARLY, {}), ("wrong", {}, LATE, WEAK)], "verified"),
        ([("built", {}, LATE, OFFLINE)], "builds"),
        ([("verified", STALE, LATE, {})], "stale"),
        ([("verified", {}, LATE, WEAK)], "weakened"),
    ],
)
def test_which_row_speaks_for_a_case(visit, suite, tmp_path, runs, state):
    entry = entries_of(suite)["h"]
    reports = [
        write_report(tmp_path / f"{at}.jsonl", [row(entry, outcome, **fields)], started=time, **run)
        for at, (outcome, fields, time, run) in enumerate(runs)
    ]
    page = visit(*reports, fragment="#type=fp16")
    assert f": claimed 1 of 1; 1 {state};" in cell(page).get_attribute("aria-label") + ";"
    cell(page).click()
    assert len(listed(page)) == len({tuple(run) for *_, run in runs})
    assert ("weakened" in " ".join(listed(page))) == any(run is WEAK for *_, run in runs)


def test_the_keyboard_reaches_a_cell_and_its_pages_and_comes_back(visit, suite):
    write_abs_sweep(suite, "quick/Abs/Many", {f"c{n:03}": ([2], "float") for n in range(120)})
    page = visit(fragment="#empty=show")
    page.focus("#show-empty")
    for key in ["Tab", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight"]:
        page.keyboard.press(key)
    assert focused(page) == "Pointwise, E on gfx950 linux: no claims"
    page.keyboard.press("Enter")
    assert len(listed(page)) == 50
    for _ in range(3):
        page.press("#next", "Enter")
    assert (len(listed(page)), "page=3" in page.url) == (23, True)
    page.locator("#find").press_sequentially("C11")
    assert len(listed(page)) == 10
    page.press("#close", "Escape")
    page.wait_for_url(lambda url: "cell" not in url)
    assert focused(page) == "Pointwise, E on gfx950 linux: no claims"


@pytest.mark.parametrize(
    "name", ["</script><!--<script><u>x</u>", "\"'&amp;{{ 1 }}#%", "__proto__"]
)
def test_names_stay_text(visit, suite, tmp_path, name):
    graph = abs_json()
    graph["nodes"][0]["type"] = name
    write_single(suite, "quick/Odd/A", graph)
    entry = entries_of(suite)["A"]
    add_claim(entry, engine=name, arch=name)
    run = dict.fromkeys(("engine", "arch", "device", "commit", "started"), name)
    page = visit(write_report(tmp_path / "r.jsonl", [row(entry, "wrong", reason=name)], **run))
    page.select_option("#engine", name)
    cell(page, name, name, name).click()
    page.reload()
    assert words(page.locator("#drawer-title")) == f"{name}: {name} on {name} linux"
    assert listed(page) == [f"quick_Odd.A claimed ✕ wrong {name} {name} · {name}"]
    assert (page.locator("u").count(), page.locator("script").count()) == (0, 2)


def test_html_alone_leaves_the_suite_as_it_is(suite, tmp_path):
    before, page, overview = snapshot(suite), tmp_path / "p.html", tmp_path / "o.md"
    assert hipclaim("render", "--suite", suite, "--html", page).exit_code == 0
    both = hipclaim("render", "--suite", suite, "--html", "-", "--output", overview)
    assert both.stdout_bytes == page.read_bytes()
    assert overview.read_bytes().startswith(b"# Support matrix")
    assert snapshot(suite) == before


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--reports r.jsonl", "needs --html"),
        ("--html p.html r.jsonl", "unexpected argument"),
        ("--html p.html --check", "cannot take --html"),
        ("--html r.jsonl --reports r.jsonl", "would be overwritten"),
        ("--html p.html --reports r.jsonl gone.jsonl", "gone.jsonl"),
    ],
)
def test_bad_flags_write_nothing(suite, monkeypatch, flags, cause):
    monkeypatch.chdir(suite)
    write_report(suite / "r.jsonl", [])
    before = snapshot(suite)
    result = hipclaim("render", *flags.split())
    assert (result.exit_code, snapshot(suite)) == (2, before)
    assert cause in result.stderr

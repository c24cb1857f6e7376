"""Comparing two engines, targets or reports on the page."""

import json
import random
import re
from importlib.resources import files
from itertools import product
from urllib.parse import urlencode

import pytest
from msgspec.structs import replace

from hipclaim.claims.verdict import Outcome
from support.claims import add_claim, entries_of, row, write_report
from support.graphs import conv_json, write_abs_sweep, write_single
from support.page import words

pytestmark = pytest.mark.slow

OPS = {"Fwd": "ConvolutionFwd", "Wrw": "ConvolutionWrw"}
TYPES = {"fp32": "float", "fp16": "half", "bf16": "bfloat16"}
GROUPS = {"one": 4, "grouped": 2, "depthwise": 1}  # The filter's channels, of the input's four.
STRIDES = {"unit": 1, "strided": 2}
NAMES = ["_".join(parts) for parts in product(OPS, TYPES, GROUPS, STRIDES)]
E, F = ("E", "gfx942 linux"), ("F", "gfx942 linux")

# Each group as [direction, standings, words, share, names], found by opening it as a reader would.
READ_GROUPS = """() => [...document.querySelectorAll("#differences .group")].map((button) => {
  button.click();
  const card = button.closest(".card");
  let heading = card;
  while (heading.tagName !== "H3") heading = heading.previousElementSibling;
  const names = () => [...card.querySelectorAll(".members code")].map((e) => e.lastChild.data);
  const found = names();
  while (card.querySelector("#pairs-Next[aria-disabled=false]")) {
    card.querySelector("#pairs-Next").click();
    found.push(...names());
  }
  const texts = [heading, card.firstChild, ...button.children].map((each) => each.textContent);
  return [...texts, found];
})"""


@pytest.fixture
def suite(tmp_path):
    root = tmp_path / "suite"
    for name in NAMES:
        op, dtype, groups, stride = name.split("_")
        shapes = (1, 4, 5, 5), (4, GROUPS[groups], 3, 3)
        graph = conv_json(OPS[op], *shapes, TYPES[dtype], stride=(STRIDES[stride],) * 2)
        write_single(root, f"quick/Conv/{name}", graph)
    return root


@pytest.fixture
def lane(suite, tmp_path):
    """Writes a report, given the outcome of each name, or None to leave it out."""
    rows = {name: row(entry) for name, entry in entries_of(suite).items()}

    def lane(file, outcome_of=lambda name: "verified", fields=None, **run):
        outcomes = {name: outcome_of(name) for name in rows}
        listed = [
            replace(rows[name], outcome=Outcome(outcome), **(fields or {}))
            for name, outcome in outcomes.items()
            if outcome
        ]
        return write_report(tmp_path / f"{file}.jsonl", listed, **run)

    return lane


def address(a, b, **more):
    return "#" + urlencode({"a": a, "b": b, **more}, doseq=True)


def groups(page):
    return [" ".join(text.split()) for text in page.locator(".group").all_inner_texts()]


def verdict(page):
    return words(page.locator("#verdict"))


def on_f(name):
    if "bf16" in name and "_one_" not in name:
        return "declined"
    return "wrong" if name.startswith("Wrw_fp16") and name.endswith("strided") else "verified"


def test_two_engines_differ_both_ways_and_the_groups_say_where(visit, lane, suite):
    e = lane("e", lambda name: "crashed" if name.startswith("Fwd_fp32") else "verified")
    page = visit(e, lane("f", on_f, {"reason": "why"}, engine="F"))
    page.click("#show-compare")
    assert not page.locator("#matrix").is_visible()
    assert verdict(page) == (
        "They differ on 17 of 36 cases compared: 11 better on A, 6 better on B."
    )
    assert groups(page) == [
        "ConvolutionWrw, fp16, stride strided 3 of 3 such cases compared",
        "ConvolutionFwd or ConvolutionWrw, bf16, groups depthwise or grouped "
        "8 of 8 such cases compared",
        "ConvolutionFwd, fp32 6 of 6 such cases compared",
    ]
    assert page.locator(".reason").all_inner_texts() == ["B says: why"] * 2
    page.click("#swap")
    assert verdict(page).endswith("6 better on A, 11 better on B.")
    page.select_option("#op", "ConvolutionFwd")
    assert verdict(page).startswith("They differ on 10 of 18 cases")
    page.fill("#q", "bfp16 depthwise")
    page.locator("#verdict", has_text="They differ on 2 of 2 cases").wait_for()
    page.click("#show-matrix")
    assert page.locator("#matrix").is_visible()
    assert not page.locator("#compare").is_visible()
    add_claim(entries_of(suite)["Fwd_bf16_grouped_unit"], engine="F")
    page = visit(e, e.with_name("f.jsonl"), fragment=address(E, F, op="ConvolutionFwd"))
    broken = "A ✓ verified B ✕ declined, though claimed 1 case"
    assert words(page.locator("#differences h4").first) == broken


def test_two_reports_of_a_lane_lead_by_keyboard_to_the_older_failure(visit, lane):
    old = lane("old", on_f, {"reason": "<u>off</u>"}, started="2026-01-01T10:00:00Z", seed=7)
    page = visit(old, lane("new", started="2026-01-02T10:00:00Z", seed=8))
    page.set_viewport_size({"width": 390, "height": 800})
    page.press("#show-compare", "Enter")
    assert verdict(page).endswith("0 better on A, 11 better on B.")
    page.focus("#swap")
    for key in ["Tab", "Enter", "Tab", "Enter"]:
        page.keyboard.press(key)
    test = "quick_Conv.Wrw_fp16_depthwise_strided"
    for _ in range(2):  # As it was opened, and then from its address.
        assert page.evaluate("document.activeElement.textContent") == test
        assert "<u>off</u>" in words(page.locator(".pair .findings"))
        assert "seed 7" in words(page.locator(".pair .command")).replace("=", " ")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        page.reload()
    page.go_back()
    assert (page.locator(".pair").count(), page.locator(".members code").count()) == (0, 3)
    page.fill("#q", "off bf16")  # Only the older report has this reason.
    assert verdict(page).startswith("They differ on 8 of 12 cases")
    assert "stride strided” is not in this view" in words(page.locator("#gone"))


def test_what_was_not_run_is_neither_a_difference_nor_an_agreement(visit, lane):
    def partial(name):
        return {"Wrw_fp32": None, "Wrw_fp16": "not_run", "Wrw_bf16": "skipped"}.get(
            name[:8], "wrong" if "Fwd_fp32_one" in name else "verified"
        )

    reports = [
        lane("e", lambda name: partial(name) or "verified"),
        lane("f", lambda name: partial(name) if "Fwd" in name else None, engine="F"),
        lane("built", lambda name: "built", engine="Built", kind="offline"),
        lane("stale", fields={"digest": "1:0"}, engine="Stale"),
        lane("weak", engine="Weak", weakened=("a stand-in",)),
        lane("host", arch="host-gfx942", kind="host", emulates="gfx942"),
    ]
    page = visit(*reports, fragment=address(E, F))
    assert verdict(page) == (
        "They agree on all 18 cases compared. ✕ They agree on 2 failures. "
        "Another 6 cannot be compared. Neither has a current result for 12 cases."
    )
    assert groups(page) == ["ConvolutionWrw, fp32 6 of 6 such cases"]
    for engine in ("Built", "Stale", "Weak"):
        page.select_option("#b-engine", engine)
        assert verdict(page) == "No case can be compared."
    page.select_option("#b-engine", "E")
    assert "emulated" not in words(page.locator("#side-notes"))
    page.select_option("#b-target", "host-gfx942 linux")
    assert "emulated on a CPU" in words(page.locator("#side-notes p").last)
    page.select_option("#b-engine", "F")
    assert "no report of it" in words(page.locator("#side-notes p").last)
    assert verdict(page) == "No case can be compared. Neither has a current result for 12 cases."
    page.select_option("#a-target", "host-gfx942 linux")
    [(*_, description, share, names)] = page.evaluate(READ_GROUPS)  # They fill two pages.
    assert (description, share, names) == ("Every case", "36 of 36 such cases", sorted(NAMES))
    page.click("#show-matrix")
    page.click("#show-compare")
    assert "Built" not in words(page.locator("#side-notes"))


def test_two_targets_by_their_claims_and_addresses_that_name_no_side(visit, suite):
    write_abs_sweep(suite, "quick/Abs/S", {"no": ([0], "float", {"expected_rejection": True})})
    entries = entries_of(suite)
    for name in NAMES:
        add_claim(entries[name], arch="gfx950" if "bf16" in name else "gfx942")
        if "fp16" in name:
            add_claim(entries[name], arch="gfx950")
    page = visit(fragment=address(E, ("E", "gfx950 linux")))
    assert verdict(page) == (
        "They differ on 24 of 36 cases compared: 12 claimed only by A, 12 claimed only by B."
    )
    assert groups(page) == ["fp32 12 of 12 such cases", "bf16 12 of 12 such cases"]
    for b in (("E", "gfx95 linux"), (*E, "gone.jsonl"), ("__proto__",)):
        page.goto(page.url.partition("#")[0] + address(E, b))
        assert not page.locator("#compare").is_visible()
        assert b[-1] in words(page.locator("#unknown"))


def traits(name):
    op, dtype, grouping, stride = name.split("_")
    return {OPS[op], dtype, f"groups {grouping}", f"stride {stride}"}


def fits(name, description):
    """Reads `bf16, groups depthwise or grouped` as a person would."""
    for term in [] if description == "Every case" else description.split(", "):
        first, *others = term.split(" or ")
        lead = first[: first.rfind(" ") + 1]
        if not traits(name) & {first, *(lead + other for other in others)}:
            return False
    return True


def test_each_differing_case_is_in_one_group_whose_words_and_counts_are_true(visit, lane):
    rng = random.Random(0)
    vocabulary = sorted(set().union(*map(traits, NAMES)))

    def outcomes():
        kinds = ["wrong", "declined", None]
        rules = [(set(rng.sample(vocabulary, 2)), rng.choice(kinds)) for _ in range(4)]
        found = {n: next((o for r, o in rules if r <= traits(n)), "verified") for n in NAMES}
        return found | {name: rng.choice(kinds) for name in rng.sample(NAMES, 3)}

    lanes = {f"L{at}": outcomes() for at in range(5)}
    page = visit(*(lane(engine, each.get, engine=engine) for engine, each in lanes.items()))
    for one, other in zip(lanes, list(lanes)[1:], strict=False):
        page.goto(page.url.partition("#")[0] + address((one, E[1]), (other, E[1])))
        pairs = {name: (lanes[one][name], lanes[other][name]) for name in NAMES}
        found = page.evaluate(READ_GROUPS)
        differing = [name for name, (a, b) in pairs.items() if a != b]
        assert sorted(name for *_, names in found for name in names) == sorted(differing)
        for direction, standings, description, share, names in found:
            [(a, b)] = {pairs[name] for name in names}
            assert re.match(f"A . {a or 'no result'} B . {b or 'no result'} ", standings)
            way = {a: "Better on A", b: "Better on B"}.get("verified", "Neither")
            assert direction.startswith(way if a and b else "Cannot be compared")
            pool = [name for name in NAMES if all(pairs[name]) or not (a and b)]
            such = [name for name in pool if fits(name, description)]
            assert set(names) <= set(such)
            more = sum(pairs[name] == (a, b) for name in such) - len(names)
            counts = [len(names), len(such), *[more] * (more > 0)]
            assert list(map(int, re.findall(r"\d+", share))) == counts


def test_grouping_finds_a_planted_rule_and_parts_any_cases(browser):
    source = (files("hipclaim_scripts.commands.render.page") / "grouping.js").read_text()
    script = f"""(trials) => {{ {source}
      const axes = [0, 1, 2, 3, 4].flatMap(() => Array(4).fill({{ widest: 3, worth: 0.93 }}));
      return JSON.stringify(JSON.parse(trials).map((kinds) => groupKinds(
        poolsOf(kinds), axes, () => true, kinds.length % 50 + 1).map(
        (group) => [group.terms, group.kinds.map((kind) => kinds.indexOf(kind))])));
    }}"""
    rng, trials = random.Random(0), []
    for at in range(40):
        rule = {4 * axis + rng.randrange(4) for axis in rng.sample(range(5), 2)}
        kinds = []
        for _ in range(300 if at % 2 else rng.randrange(300)):
            if at % 2:
                own = [4 * axis + rng.randrange(4) for axis in range(5)]
                inside, outside = (3, 0) if rule <= set(own) else (0, 3)
            else:  # Noise, in which a kind may have no value on an axis, or several.
                own = rng.sample(range(20), rng.randrange(8))
                inside, outside = rng.randrange(3), rng.randrange(3)
            kinds.append({"traits": own, "inside": inside, "outside": outside})
        trials.append((rule if at % 2 else None, kinds))
    with browser.new_page() as page:
        results = json.loads(page.evaluate(script, json.dumps([kinds for _, kinds in trials])))
    for (rule, kinds), found in zip(trials, results, strict=True):
        wanted = [at for at, kind in enumerate(kinds) if kind["inside"]]
        assert sorted(at for _, members in found for at in members) == wanted
        for terms, members in found:
            assert members
            assert len(terms) <= 4
            assert all(set(term) & set(kinds[at]["traits"]) for term in terms for at in members)
            assert len({tuple(term) for term in terms}) == len(terms)
        if rule:
            assert [sorted(terms) for terms, _ in found] == [[[trait] for trait in sorted(rule)]]

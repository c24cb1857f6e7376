"""Every view of the page: on a phone, by keyboard, and under axe-core's accessibility rules."""

import pytest

from hipclaim.claims.findings import Finding, FindingKind, Picture
from support.claims import add_claim, entries_of, row, write_report
from support.paths import PROJECT

pytestmark = pytest.mark.slow

PHONE, DESK = {"width": 390, "height": 700}, {"width": 1000, "height": 600}
AXE = PROJECT / ".axe/node_modules/axe-core/axe.min.js"
LONG = "AnEngineWithAVeryLongName_" + "x" * 40
# Each view's address, what to click there, and something that only it shows.
VIEWS = [
    ("empty=show", [], "#matrix .broken"),
    (f"op={LONG}&layout=NCHW", [], "#unknown p"),
    ("cell=E&cell=gfx942+linux&cell=", [], "#drawer .picture"),
    ("a=E&a=gfx942+linux&b=E&b=host-gfx942+linux", [".group", ".members button"], ".pair .picture"),
]

VIOLATIONS = """async () => {
  const options = { rules: { "target-size": { enabled: true } }, resultTypes: ["violations"] };
  const { violations } = await axe.run(options);
  return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.target}`));
}"""
# Only the matrix may scroll sideways.
CLIPPED = """() => [...document.querySelectorAll("body *:not(#matrix-frame *)")]
  .filter((each) => each.checkVisibility())
  .filter((each) => {
    const { left, right } = each.getBoundingClientRect();
    const isFrame = each.matches(".card:not(#matrix-frame), dialog, button");
    return left < 0 || right > innerWidth || (isFrame && each.scrollWidth > each.clientWidth);
  })
  .map((each) => each.cloneNode().outerHTML)"""
FOCUS_IS_IN_SIGHT = """() => {
  const { left, right, top, bottom } = document.activeElement.getBoundingClientRect();
  const corners = [left + 4, right - 4].flatMap((x) => [[x, top + 4], [x, bottom - 4]]);
  return corners.every((at) => document.activeElement.contains(document.elementFromPoint(...at)));
}"""


@pytest.fixture
def page(visit, suite, tmp_path):
    """Wider and taller than its window, with long names and each kind of evidence."""
    entries = entries_of(suite)
    for arch in ("gfx90a", "gfx1100", "gfx1201", "sm_90", "host-wave64"):
        add_claim(entries["f"], engine=LONG, arch=arch)
    add_claim(entries["Small"], engine="F", arch="gfx950")
    picture = Picture(128, 40, (".x", "o#.?" * 8), (0, 1), ("." * 32, "o#.?" * 8))
    wrong = Finding(FindingKind.WRONG_VALUES, tensor="y", dims=(2, 64), count=40, picture=picture)
    failed = [
        row(entries["f"], bound_used=0.25),
        row(entries["h"], "wrong", reason="x" * 300, findings=(wrong,)),
    ]
    lanes = [
        (failed, {"device": "Board"}),
        ([row(entries["f"]), row(entries["h"])], {"arch": "host-gfx942", "kind": "host"}),
        ([row(entries["f"], "built")], {"engine": "F", "arch": "gfx950", "kind": "offline"}),
        ([row(entries["h"])], {"engine": "F", "weakened": ("a forced solver",)}),
    ]
    return visit(
        *(
            write_report(tmp_path / f"{at}.jsonl", rows, **run)
            for at, (rows, run) in enumerate(lanes)
        )
    )


@pytest.fixture
def axe():
    if not AXE.is_file():
        pytest.skip("axe-core is not installed: make axe")
    return AXE.read_text(encoding="utf-8")


def each_view(page):
    for address, clicks, proof in VIEWS:
        page.evaluate("address => location.hash = address", address)
        for selector in clicks:
            page.locator(selector).first.click()
        page.wait_for_selector(proof, timeout=10_000)
        yield address


def test_every_view_passes_axe_light_and_dark(axe, page):
    page.evaluate(axe)
    for address in each_view(page):
        for scheme, size in (("light", DESK), ("dark", PHONE)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size(size)
            assert not page.evaluate(VIOLATIONS), (address, scheme)


def test_axe_finds_faint_text_and_a_lost_label(axe, visit):
    page = visit()
    page.evaluate(axe)
    page.add_style_tag(content=":root { --quiet: #bbb; }")
    page.locator("label[for=op]").evaluate("label => label.remove()")
    broken = {each.split(":")[0] for each in page.evaluate(VIOLATIONS)}
    assert broken == {"color-contrast", "select-name"}


def test_a_phone_clips_nothing_and_shows_two_columns_of_cells(page):
    page.set_viewport_size(PHONE)
    second = page.locator("#matrix tbody tr").first.locator("button").nth(1).bounding_box()
    assert second["x"] + second["width"] < PHONE["width"]
    for address in each_view(page):
        assert not page.evaluate(CLIPPED), address


@pytest.mark.parametrize("size", [PHONE, DESK], ids=["phone", "desk"])
def test_the_focus_never_hides_under_the_sticky_headings(page, size):
    page.set_viewport_size(size | {"height": 400})
    frame = page.locator("#matrix-frame")
    frame.locator("button").first.focus()
    for key in ["End", *["ArrowDown"] * 7]:
        page.keyboard.press(key)
        assert page.evaluate(FOCUS_IS_IN_SIGHT), key
    assert frame.evaluate("frame => frame.scrollLeft > 0 && frame.scrollTop > 0")
    for key in ["ArrowLeft", "ArrowUp"] * 7:
        page.keyboard.press(key)
        assert page.evaluate(FOCUS_IS_IN_SIGHT), key
    assert frame.evaluate("frame => frame.scrollLeft + frame.scrollTop") == 0

"""One headless Chromium for all tests of `render --html`, and a small suite to show in it."""

import shutil

import pytest

from support.claims import add_claim, entries_of, hipclaim
from support.graphs import conv_json, write_abs_sweep, write_single


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def suite(tmp_path):
    root = tmp_path / "suite"
    rejected = ([0], "float", {"expected_rejection": True})
    cases = {"f": ([2], "float"), "h": ([2], "half"), "no": rejected}
    write_abs_sweep(root, "quick/Abs/S", cases)
    write_single(root, "quick/Conv/Small", conv_json())
    entries = entries_of(root)
    add_claim(entries["f"])
    add_claim(entries["h"])
    add_claim(entries["f"], engine="F", arch="gfx950")
    return root


@pytest.fixture
def visit(browser, suite, tmp_path):
    """Renders the suite and opens it. A script's error, or any request, fails the test."""
    page, file, faults = browser.new_page(), tmp_path / "page.html", []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(file.as_uri()) or faults.append(r.url))

    def visit(*reports, fragment=""):
        flags = ["--reports", *reports] if reports else []
        result = hipclaim("render", "--suite", suite, "--html", file, *flags)
        assert result.exit_code == 0, result.output
        page.goto("about:blank")
        page.goto(file.as_uri() + fragment)
        return page

    yield visit
    page.close()
    assert not faults

"""Reading the HTML page in a browser."""


def cell(page, op="Pointwise", engine="E", arch="gfx942"):
    return page.get_by_label(f"{op}, {engine} on {arch} linux: ")


def words(locator):
    return " ".join(locator.inner_text().split())


def listed(page):
    rows = page.locator("#cases tr:not(.details)")
    return [" ".join(text.split()) for text in rows.all_inner_texts()]


def focused(page):
    return page.evaluate("document.activeElement.ariaLabel")

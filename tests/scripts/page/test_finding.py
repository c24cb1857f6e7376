"""The page's top line, filters, search and address never say what is not so."""

import pytest

from hipclaim.ops.registry import op_named
from hipclaim.suite.graph_json import graph_json
from support.claims import add_claim, entries_of, row, write_report
from support.graphs import conv_json, single, tensor, write_abs_sweep, write_single
from support.page import cell, listed, words

pytestmark = pytest.mark.slow


def channels_last(graph):
    for each in graph["tensors"]:
        _, c, h, w = each["dims"]
        each["strides"] = [h * w * c, 1, w * c, c]
    return graph


def fused_in_fp32():
    """Two steps from fp16 to fp16, with a virtual fp32 tensor between them."""
    x, z = tensor(0, "x", (2, 3), "half"), tensor(2, "z", (2, 3), "half")
    y = tensor(1, "y", (2, 3), "float", virtual=True)
    steps = [({"in_0": x, "out_0": y}, "abs"), ({"in_0": y, "out_0": z}, "relu_fwd")]
    return graph_json([(op_named("Pointwise"), ports, {"operation": op}) for ports, op in steps])


@pytest.fixture
def entries(suite):
    """Beside the usual: f, h and no, of rank 1, and Small, an NCHW convolution in fp32."""
    shapes = {"a": (2, 3), "b": (3, 4), "c": (2, 4)}
    ports = {port: tensor(uid, port, shapes[port]) for uid, port in enumerate(shapes)}
    graphs = {
        "Product": single("Matmul", ports, {}),
        "Weights": channels_last(conv_json("ConvolutionWrw", dtype="bfloat16")),
        "Data": channels_last(conv_json("ConvolutionBwd", (2, 1, 7, 5), (1, 1, 3, 2), "half")),
        "Fused": fused_in_fp32(),
    }
    for name, graph in graphs.items():
        write_single(suite, f"quick/More/{name}", graph)
    return entries_of(suite)


def show(page, fragment):
    """As when the address is edited by hand."""
    page.goto(page.url.partition("#")[0] + fragment)
    return page


def ids_in(page, fragment, lane="cell=E&cell=gfx942+linux"):
    show(page, f"#{fragment}&{lane}")
    assert not words(page.locator("#unknown"))
    return {text.split()[0].partition(".")[2] for text in listed(page)}


def totals(page):
    return words(page.locator("#totals"))


def test_the_top_line_counts_every_failure_once(visit, entries, tmp_path):
    outcomes = {"f": "wrong", "Small": "wrong", "Product": "crashed", "Data": "declined"}
    rows = [row(entries[name], outcome) for name, outcome in outcomes.items()]
    rows += [row(entries["Fused"], "error", digest="1:0"), row(entries["h"], "not_run")]
    first = write_report(tmp_path / "a.jsonl", rows)
    first.write_text(first.read_text().rpartition('{"end"')[0])
    rows = [row(entries["Small"], "wrong"), row(entries["Weights"], "wrong")]
    weak = write_report(tmp_path / "b.jsonl", rows, arch="gfx950", weakened=("a forced solver",))
    page = visit(first, weak)
    assert totals(page) == (
        "7 cases, 2 of them claimed, and 1 expected rejection. ✕ 1 claimed case failed "
        "✕ 2 unclaimed cases failed △ 1 case failed on a weakened lane "
        "↻ 1 case failed, and changed since ! 1 case not run △ 1 lane unfinished △ 1 lane weakened"
    )
    assert cell(page, "Matmul").get_attribute("class") == "broken"
    assert "1 unclaimed case failed ✕ 2 cases failed outside" in totals(show(page, "#op=Matmul"))
    assert "3 cases failed outside this view" in totals(show(page, "#engine=F"))
    page.click("#failures")
    assert ids_in(page, page.url.partition("#")[2]) == {"f", "Small", "Product", "Fused"}


def test_known_failures_do_not_bury_the_others(visit, entries, tmp_path):
    rows = [row(entries[name], "wrong", known_failure="old") for name in ("f", "Small", "Data")]
    report = write_report(tmp_path / "a.jsonl", [*rows, row(entries["Product"], "wrong")])
    offline = write_report(tmp_path / "b.jsonl", [row(entries["Data"], "error")], kind="offline")
    page = visit(report, offline)
    assert totals(page).endswith(
        "✕ 1 claimed case failed ✕ 2 unclaimed cases failed ✕ 1 known failure"
    )
    assert ids_in(page, "q=is:unexpected") - {""} == {"f", "Product", "Data"}
    assert "4 cases failed outside this view" in totals(show(page, "#engine=F"))


def test_a_clean_lane_reads_as_clean(visit, entries, tmp_path):
    rows = [row(entries["f"]), row(entries["Small"], "declined"), row(entries["no"], "rejected")]
    page = visit(write_report(tmp_path / "r.jsonl", rows))
    assert totals(page) == "7 cases, 2 of them claimed, and 1 expected rejection."
    assert page.is_hidden("#failures")


def test_all_that_is_unknown_in_the_address_is_named(visit):
    page = visit()
    whole = words(page.locator("#matrix"))
    keys = ["op", "engine", "target", "type", "layout", "rank", "empty", "cell", "show", "page"]
    faults = {f"{key}=__proto__": f"Unknown {key} “__proto__”" for key in keys} | {
        "opp=Pointwise": "Unknown key “opp”",
        "type=fp16&type=fp32": "More than one type (“fp16”, “fp32”)",
        "cell=E&cell=gfx942+linux&cell=Abs": "Unknown cell “E”, “gfx942 linux”, “Abs”",
    }
    for fragment, fault in faults.items():
        show(page, f"#{fragment}")
        assert words(page.locator("#unknown")) == f"! {fault} in the address is ignored."
        assert words(page.locator("#matrix")) == whole
        assert page.is_hidden("#drawer")
    meant = {"op=ConvolutionFwdd": "ConvolutionFwd", "type=half": "fp16", "layout=nchw": "NCHW"}
    for fragment, value in meant.items():
        key, given = fragment.split("=")
        assert words(show(page, f"#{fragment}").locator("#unknown")) == (
            f"! Unknown {key} “{given}” in the address is ignored. Did you mean “{value}”?"
        )
    show(page, "#cell=E&cell=gfx942+linux&typ=fp16")
    assert "Unknown key “typ”" in words(page.locator("#drawer"))
    assert page.is_visible("#unknown")
    assert show(page, "#type=fp16").is_hidden("#unknown")


def test_filters_go_by_the_tensors_in_memory(visit, entries):
    page = visit()
    assert ids_in(page, "type=fp32") == {"f", "no", "Small", "Product"}
    assert ids_in(page, "type=fp16") == {"h", "Data", "Fused"}
    assert ids_in(page, "layout=NCHW") == {"Small"}
    assert ids_in(page, "layout=NHWC") == {"Weights", "Data"}
    assert ids_in(page, "layout=channels_last") == {"Weights", "Data"}
    assert ids_in(page, "rank=2") == {"Product", "Fused"}
    show(page, "#layout=NHWC")
    assert "leaves out 2 cases with no layout (Matmul, Pointwise)" in words(page.locator("main"))
    page.click("#show-left-out")
    assert ids_in(page, page.url.partition("#")[2]) == {"Product", "no"}


def test_every_control_follows_back_and_forward(visit, entries):
    add_claim(entries["Small"], engine="G")
    page = visit()
    controls = "all => all.map((each) => each.value)"
    steps = [
        lambda: page.select_option("#rank", "1"),
        lambda: page.locator("#q").press_sequentially("abs"),
        lambda: page.click("#show-empty"),
        lambda: cell(page).click(),
        lambda: page.locator("#find").press_sequentially("half"),
    ]

    def state():
        return page.eval_on_selector_all("input, select", controls), words(page.locator("body"))

    states = [state()]
    for step in steps:
        step()
        states.append(state())
    for earlier in reversed(states[:-1]):
        page.go_back()
        assert state() == earlier
    for later in states[1:]:
        page.go_forward()
        assert state() == later
    page.reload()
    assert state() == states[-1]


def test_search_takes_the_words_that_people_type(visit, entries, tmp_path):
    rows = [row(entries["Small"], "declined", reason="No solver takes odd filters")]
    page = visit(write_report(tmp_path / "r.jsonl", rows))
    searches = {
        "bfp16": {"Weights"},
        "fp16": {"h", "Data", "Fused"},
        "half+NHWC": {"Data"},
        "nhwc,+float16": {"Data"},
        "float+conv": {"Small"},
        "wrw": {"Weights"},
        "conv2d+f16": {"Data"},
        "dgrad": {"Data"},
        "backward": {"Data"},
        "gemm": {"Product"},
        "conv+groups": set(),
        "conv+filter": {"Small", "Weights", "Data"},
        "relu": {"Fused"},
        "spatial%3D2d+bf16": {"Weights"},
        "filters+solver": {"Small"},
        '"odd+filters"': {"Small"},
        '"filters+odd"': set(),
        "MI300+gemm": {"Product"},
        "MI355X+gemm": set(),
    }
    for text, found in searches.items():
        assert ids_in(page, f"q={text}") == found, text
    assert ids_in(page, "q=conv&find=declined+nchw") == {"Small"}
    assert ids_in(page, "q=solver", "cell=F&cell=gfx950+linux") == set()
    assert words(show(page, "#q=mi355").locator("thead").first).split()[2::5] == ["gfx950"]
    assert words(show(page, "#q=gemm+sdpa").locator("#empty")).endswith("Nothing here has “sdpa”.")


def test_empty_rows_and_columns_are_hidden_and_counted(visit, entries, tmp_path):
    page = visit(write_report(tmp_path / "r.jsonl", [row(entries["Small"], "declined")]))
    buttons = page.locator("#matrix button")
    assert (words(page.locator("#hidden-text")), buttons.count()) == (
        "7 rows have no claim and no result.",
        10,
    )
    page.select_option("#engine", "E")
    assert words(page.locator("#hidden-text")).startswith("3 rows and 1 column have")
    assert buttons.count() == 3
    page.click("#show-empty")
    page.reload()
    assert buttons.count() == 12
    assert words(cell(show(page, "#op=Matmul"), "Matmul")) == "no claims"
    assert words(cell(show(page, "#q=gemm"), "Matmul")) == "no claims"


def test_each_of_many_reasons_and_shares_stays_with_its_case(visit, suite, tmp_path):
    write_abs_sweep(suite, "quick/Abs/Many", {f"c{n:02}": ([2], "float") for n in range(1, 40)})
    entries = entries_of(suite)
    rows = [row(entries[f"c{n:02}"], reason=f"r{n}", bound_used=n / 100) for n in range(1, 40)]
    page = visit(write_report(tmp_path / "r.jsonl", rows), fragment="#q=many")
    cell(page).click()
    shown = [(parts[0][-2:], parts[5], parts[-1]) for parts in map(str.split, listed(page))]
    assert shown == [(f"{n:02}", f"r{n}", f"{n}%") for n in range(1, 40)]

import html
import os
import random
import re
import shutil
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from hipclaim.authoring.ops.composing import Composer
from hipclaim.authoring.problem import Operand
from hipclaim.engine.architectures import ARCHITECTURES
from hipclaim.ops.registry import op_named
from hipclaim.suite.case import Case
from hipclaim.suite.metadata import Metadata
from hipclaim_scripts.commands.render import matrix as matrix_module
from hipclaim_scripts.commands.render import overview
from hipclaim_scripts.commands.render.matrix import Matrix, Profile
from support.claims import add_claim, entries_of, hipclaim, snapshot
from support.graphs import abs_json, conv_json, graph_of, write_abs_sweep, write_single

OVERVIEW = "SUPPORT_MATRIX_OVERVIEW.md"
POINTWISE = sum(map(len, op_named("Pointwise").catalogue.values()))


@pytest.fixture
def suite(tmp_path):
    root = tmp_path / "suite"
    rejected = ([0], "bfloat16", {"expected_rejection": True})
    cases = {"f": ([2], "float"), "h": ([2], "half"), "no": rejected}
    write_abs_sweep(root, "quick/Abs/S", cases)
    write_single(root, "quick/Conv/Small", conv_json())
    entries = entries_of(root)
    add_claim(entries["f"])
    add_claim(entries["h"])
    add_claim(entries["f"], arch="gfx950")
    return root


def render(suite, *flags):
    return hipclaim("render", "--suite", suite, *flags)


def page(suite):
    result = render(suite, "--output", "-")
    assert result.exit_code == 0, result.output
    return result.stdout


def section(text, heading):
    return text.partition(f"# {heading}\n")[2].partition("\n#")[0]


def slugs_of(text):
    return [title.lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)]


def test_a_custom_op_node_counts_for_the_op_that_takes_it(suite):
    (ops := suite / "ops.py").write_text(
        "from hipclaim import define_op\n"
        "@define_op('Blend')\n"
        "def blend(a, *, custom_op_id='acme.blend'):\n"
        "    return 2 * a\n"
    )
    assert hipclaim("add", "--suite", suite, "--ops", ops, "--op", "Blend", "a=3").exit_code == 0
    result = render(suite, "--ops", ops, "--output", "-")
    assert "1 case, 0 claimed." in section(result.stdout, "Blend")
    assert "CustomOp" not in result.output


@pytest.mark.parametrize("dtype", ["fp16", "fp32"])
def test_a_type_that_only_passes_between_nodes_is_no_option(dtype):
    composer = Composer()
    x = composer.given("x", Operand((2, 3)))
    composer.keep(-(x * 2).reduced("add", (1,)), "y", Operand((2, 1)))
    graph = graph_of(composer.problem("fused").stored(dtype).graph)
    options = Profile.of(Case("fused", graph, Metadata())).options
    types = {(node_type, value) for node_type, (axis, value) in options if axis == "dtype"}
    assert types == {("PointwiseAttributes", dtype)}


def unknown_json(node_type):
    graph = abs_json()
    graph["nodes"][0]["type"] = node_type
    return graph


def test_options_are_claimed_tested_or_never_tested(suite):
    text = page(suite)
    assert "may lag the sidecars" in text
    assert "**3 cases**, 2 of them claimed, by 1 engine on 2 targets." in text
    cells = " | ".join(f"🟡 [{count}/{POINTWISE}](#pointwise)" for count in (6, 5))
    assert f"| Pointwise | {cells} |\n| **Claimed cases** | 2 | 1 |" in section(text, "Engine E")
    assert "| dtype | fp32, fp16 |  | bf16" in section(text, "Pointwise")
    assert "| E | gfx950 linux | dtype: fp16 |" in section(text, "Pointwise")
    assert "| dtype |  | fp32 | fp16, bf16, int8 |" in section(text, "ConvolutionFwd")


def test_no_claim_is_not_called_unsupported(suite):
    text = page(suite)
    assert "| Convolution | no claims | no claims |" in section(text, "CDNA targets")
    assert re.search(r"\| gfx1100 \|.* no claims \|", text)
    assert "unsupported" not in text.lower()


def test_the_summary_pools_engines_and_counts_a_case_once(suite):
    add_claim(entries_of(suite)["h"], engine="F", arch="gfx950")
    add_claim(entries_of(suite)["h"], engine="F")
    summary = section(page(suite), "CDNA targets")
    assert summary.count(f"[6/{POINTWISE}]") == 2
    assert "| **Claimed cases** | 2 | 2 |" in summary


def test_only_the_whole_catalogue_gets_a_tick(suite, monkeypatch):
    monkeypatch.setattr(type(op_named("Pointwise")), "catalogue", {"dtype": ("fp32", "fp16")})
    assert "| Pointwise | ✅ 2/2 | 🟡 [1/2](#pointwise) |" in page(suite)


def test_an_unknown_node_type_is_counted_in_cases(suite):
    for name in ("A", "B"):
        write_single(suite, f"quick/Warp/{name}", unknown_json("WarpAttributes"))
    add_claim(entries_of(suite)["A"], arch="cpu")
    text = page(suite)
    assert "| Warp | [1/2 cases](#other-node-types) |" in section(text, "Other targets")
    assert "| Warp | 2 | 1 | `quick/Warp/A.json`, `quick/Warp/B.json` |" in text
    assert "| cpu linux | `quick/Warp/B.json` |" in section(text, "Other node types")


def test_a_suite_with_no_claims_renders(suite):
    shutil.rmtree(suite / "sidecars")
    assert "There are no claims yet" in page(suite)


@pytest.mark.parametrize("name", ["<b>x</b>|`y`\\|", "[a](b) *c* _d_ &amp;", "a:smile:b", "__x__"])
def test_names_stay_text(suite, name):
    write_single(suite, "quick/Warp/A", unknown_json(name))
    add_claim(entries_of(suite)["A"], engine=name, arch=name.replace(":", "."))
    rendered = MarkdownIt("commonmark").enable("table").render(page(suite))
    text = f"<code>{html.escape(name)}</code>"
    assert f"<h3>Engine {text}</h3>" in rendered
    assert f"<td>{text}</td>" in rendered


def test_check_and_write(suite):
    assert render(suite, "--check").exit_code == 1
    assert render(suite).exit_code == 0
    assert (suite / OVERVIEW).read_text(encoding="utf-8") == page(suite)
    (suite / OVERVIEW).write_bytes(page(suite).replace("\n", "\r\n").encode())
    assert render(suite, "--check").exit_code == 0
    add_claim(entries_of(suite)["Small"])
    before = snapshot(suite)
    result = render(suite, "--check")
    assert (result.exit_code, snapshot(suite)) == (1, before)
    assert "stale" in result.output
    assert render(suite, "--check", "--output", "-").exit_code == 2


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("sidecars/quick/Abs/S/support.json", "linux", "linx"),
        ("sidecars/quick/Abs/S/support.json", '"h"', '"gone"'),
        ("sidecars/quick/Abs/S/support.json", '"h"', '"no"'),
        ("bundles/quick/Abs/S/sweep.json", "half", "fp16"),
    ],
)
def test_a_broken_file_fails_it_and_costs_only_itself(suite, file, old, new):
    write_single(suite, "quick/Abs/Sound", abs_json())
    add_claim(entries_of(suite)["Sound"], "SOUND_ENGINE")
    (suite / file).write_text((suite / file).read_text().replace(old, new))
    before = snapshot(suite)
    result = render(suite, "--output", suite.parent / "a.md", "--html", suite.parent / "a.html")
    assert (result.exit_code, file in result.stderr) == (1, True)
    assert snapshot(suite).items() >= before.items()
    for text in (path.read_text() for path in (suite.parent / "a.md", suite.parent / "a.html")):
        assert "SOUND_ENGINE" in text
        assert re.search("Incomplete:.* cannot be read in `?quick/Abs/S/sweep.json", text)
    assert render(suite, "--check", "--output", suite.parent / "a.md").exit_code == 1


@pytest.mark.slow
def test_the_same_tree_gives_the_same_bytes_anywhere(corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "copy")
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed, "PYTHONIOENCODING": "ascii"}
        command = [sys.executable, "-m", "hipclaim_scripts", "render", "--output", "-"]
        assert subprocess.check_output(command, cwd=copy, env=environment) == page(corpus).encode()


def test_every_link_has_one_heading(corpus):
    text = page(corpus)
    slugs = slugs_of(text)
    links = set(re.findall(r"\]\(#(.*?)\)", text))
    assert len(links) > 10
    assert all(slugs.count(link) == 1 for link in links)


@pytest.fixture
def twenty_ops(monkeypatch):
    """As large as the largest op that there is, each of them."""
    ops = [
        type("Op", (type(op_named("Pointwise")),), {"name": f"BatchnormInference{n}"})()
        for n in range(20)
    ]
    monkeypatch.setattr(matrix_module, "known_ops", lambda: {op.type: op for op in ops})
    return ops


def scattered_claims(ops, engines=5, unknown_types=0):
    """8 targets, where no two engines or targets have the same options of any op."""
    matrix, generator = Matrix(), random.Random(0)
    catalogues = {op.type: op.catalogue for op in ops}
    for number in range(unknown_types):
        catalogues[f"Custom{number}Attributes"] = {}
        matrix.bundles[f"Custom{number}Attributes"] = {f"quick/Custom/{n}.json" for n in range(9)}
    for node_type, catalogue in catalogues.items():
        options = [(node_type, (a, value)) for a, values in catalogue.items() for value in values]
        for engine in range(engines):
            for arch in list(ARCHITECTURES)[:8]:
                chosen = generator.sample(options, len(options) // 3)
                profile = Profile(frozenset({node_type}), frozenset(chosen))
                matrix.tested.add(profile, 25)
                for claims in (matrix.pooled, matrix.engines[f"SOME_LONG_ENGINE_NAME_{engine}"]):
                    claims.by_support[frozenset({(arch, "windows")})].add(profile, 25)
    return matrix


@pytest.mark.parametrize(("engines", "unknown_types"), [(5, 0), (5, 500), (30, 0)])
def test_the_page_stays_small_whatever_is_claimed(twenty_ops, engines, unknown_types):
    text = overview.overview_of(scattered_claims(twenty_ops, engines, unknown_types))
    assert len(text.encode()) < 90_000
    assert "Some lists are shortened" in text
    assert all(f"#### {op.name}\n" in text for op in twenty_ops)
    assert ("## By engine" in text) == (engines == 5)
    assert set(re.findall(r"\]\(#(.*?)\)", text)) <= set(slugs_of(text))


def test_a_partial_cell_leads_to_an_op_that_its_target_lacks_altogether(suite):
    add_claim(entries_of(suite)["Small"])
    text = page(suite)
    assert "| E | gfx950 linux | no claims |" in section(text, "ConvolutionFwd")
    assert "shortened" not in text


@pytest.mark.parametrize("name", ["Warp", "Softmax"])  # A stock op has that name, with other ports.
def test_an_op_that_is_not_loaded_gets_a_hint(suite, name):
    assert "--ops" not in render(suite).output
    write_single(suite, "quick/Warp/A", unknown_json(f"{name}Attributes"))
    assert f"no op is loaded for '{name}'; if that is an op of your own" in render(suite).stderr
    assert "0 cases" in section(page(suite), "Softmax")

"""The commands in the README and the docs parse, and their links lead somewhere."""

import re
import shlex
import shutil
from collections import Counter
from functools import cache
from importlib import import_module
from itertools import pairwise, takewhile
from urllib.parse import unquote, urlsplit

import click
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from docs import command_reference
from hipclaim_scripts.cli import main
from support.lanes import EXAMPLE, hipclaim
from support.paths import PROJECT

PAGES = sorted([*PROJECT.glob("*.md"), *(PROJECT / "docs").rglob("*.md")])
SHELLS = ("", "sh", "bash", "console", "yaml")
COMMAND = re.compile(
    r"(?:^\s*|[$:;|&] +)(?:\S*/)?((?:hipclaim|python3? -m benchmarks\S*)(?: .*|$))"
)


@cache
def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def inline(page, *types):
    return [t for block in tokens_of(page) for t in block.children or () if t.type in types]


def commands_in(page):
    blocks = [t.content for t in tokens_of(page) if t.type == "fence" and t.info in SHELLS]
    # A sentence may name a flag and leave out its value.
    spans = [re.sub(r" --\S+$", r"\g<0> VALUE", t.content) for t in inline(page, "code_inline")]
    lines = "\n".join([*blocks, *spans]).replace("\\\n", " ").splitlines()
    return [match[1] for line in lines if (match := COMMAND.search(line))]


def parse(line):
    """Raises `click.UsageError`. No file is opened, and a line may leave out what is required."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = list(takewhile(lambda word: word[0] not in lexer.punctuation_chars, lexer))
    command, arguments = command_of(words)
    context = click.Context(command, **main.context_settings)
    given, extra, parameters = command.make_parser(context).parse_args(arguments)
    if extra not in ([], ["VALUE"]):
        raise click.UsageError(f"{extra[0]!r} is one argument too many")
    for parameter in parameters:
        if hasattr(parameter.type, "choices"):
            value = given[parameter.name]
            for word in value if isinstance(value, list | tuple) else [value]:
                if isinstance(word, str) and not word.isupper():  # Not a placeholder, like TIER.
                    parameter.type.convert(word, parameter, context)


def command_of(words):
    if words[0] != "hipclaim":
        module = import_module(words[2])
        if hasattr(module, "__path__"):
            module = import_module(f"{words[2]}.__main__")
        (command,) = (value for value in vars(module).values() if isinstance(value, click.Command))
        return command, words[3:]
    if len(words) == 1 or words[1].startswith("-"):
        return main, words[1:]
    if not (command := main.get_command(click.Context(main), words[1])):
        raise click.UsageError(f"there is no command {words[1]!r}")
    return command, words[2:]


def anchors_in(page):
    """As GitHub makes them."""
    tokens, counts = tokens_of(page), Counter()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{anchor}-{counts[anchor]}" if counts[anchor] else anchor
            counts[anchor] += 1


def dead_links(page):
    for token in inline(page, "link_open", "image"):
        address = token.attrGet("href") or token.attrGet("src")
        link = urlsplit(address)
        target = page.parent / unquote(link.path) if link.path else page
        if link.scheme:
            continue
        needs_anchor = link.fragment and target.suffix == ".md"
        if not target.exists() or (needs_anchor and link.fragment not in anchors_in(target)):
            yield address


@pytest.mark.parametrize("needs_torch", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_every_command_parses(needs_torch, request):
    if needs_torch:
        request.getfixturevalue("torch")
    lines = [(page, line) for page in PAGES for line in commands_in(page)]
    assert len(lines) > 50
    faults = []
    for page, line in lines:
        try:
            if needs_torch == ("benchmarks.kernels" in line):
                parse(line)
        except click.UsageError as error:
            faults.append(f"{page.relative_to(PROJECT)}: {line}: {error.format_message()}")
    assert not faults, "\n".join(faults)


def test_every_relative_link_resolves():
    dead = [f"{page.relative_to(PROJECT)}: {link}" for page in PAGES for link in dead_links(page)]
    assert not dead, "\n".join(dead)


def test_every_page_can_be_reached_from_the_readme():
    reached = [PROJECT / "README.md"]
    for page in reached:
        paths = (urlsplit(link.attrGet("href")).path for link in inline(page, "link_open"))
        targets = {(page.parent / path).resolve() for path in paths}
        reached += targets.intersection(PAGES).difference(reached)
    assert set(PAGES) - set(reached) == set()


@pytest.mark.parametrize(
    "name", ["CONTRIBUTING.md", "docs/internals/architecture.md", "docs/internals/extending.md"]
)
def test_the_source_files_that_a_page_names_exist(name):
    folders = ("core", "reference", "engines", "runner", "scripts", "generator", "tests", "docs")
    paths = [f"/{p.relative_to(PROJECT)}" for f in folders for p in (PROJECT / f).rglob("*")]
    spans = (token.content for token in inline(PROJECT / name, "code_inline"))
    named = [span.rstrip("/") for span in spans if re.fullmatch(r"\w+/[\w/]+(/|\.py)", span)]
    assert named
    assert [n for n in named if not any(path.endswith(f"/{n}") for path in paths)] == []


def test_the_command_reference_is_current():
    assert command_reference.PAGE.read_text() == command_reference.markdown(), "run `make docs`"


@pytest.mark.slow
def test_every_op_that_a_page_defines_loads(tmp_path, torch):
    (tmp_path / "bundles").mkdir()
    blocks = [t.content for page in PAGES for t in tokens_of(page) if t.info == "python"]
    ops = [block for block in blocks if "@define_op" in block]
    assert len(ops) > 5
    for number, block in enumerate(ops):
        imports = "import numpy as np, torch\nfrom hipclaim import Domain, define_op\n"
        (file := tmp_path / f"ops_{number}.py").write_text(imports + block)
        done = CliRunner().invoke(main, ["verify", "--suite", str(tmp_path), "--ops", str(file)])
        assert done.exit_code == 0, done.output


def engines_in_the_guide():
    return [t.content for t in tokens_of(PROJECT / "docs/guide/engines.md") if t.info == "python"]


def test_the_table_of_functions_in_the_guide_passes(tmp_path, torch):
    (tmp_path / "bundles").mkdir()
    (tmp_path / "engine.py").write_text(engines_in_the_guide()[0])
    add, run = commands_in(PROJECT / "docs/guide/engines.md")[:2]
    assert hipclaim(tmp_path, *shlex.split(add, comments=True)[1:]).returncode == 0
    done = hipclaim(tmp_path, *shlex.split(run)[1:], "--device", "host")
    assert (done.returncode, "1 verified, 1 declined" in done.stdout) == (0, True), done.stdout


@pytest.mark.slow
def test_the_engine_in_the_guide_passes(tmp_path):
    _, code = engines_in_the_guide()
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "engine.py").write_text(code)
    done = hipclaim(tmp_path, "run", "--engine", "engine.py", "--device", "host")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    "line",
    [
        "hipclaim rnu",
        "hipclaim run --absent",
        "hipclaim run --device gpu  # a remark",
        "hipclaim verify one-too-many | tee log",
        ".venv/bin/python -m benchmarks.speed absent",
    ],
)
def test_a_stale_command_is_seen(tmp_path, line):
    page = tmp_path / "page.md"
    page.write_text(f"```sh\n{line}\n```\n")
    (found,) = commands_in(page)
    with pytest.raises(click.UsageError):
        parse(found)


def test_a_dead_link_is_seen(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# It's `here`\n\n[a](#its-here) [b](page.md#there) ![c](absent.png)\n")
    assert list(dead_links(page)) == ["page.md#there", "absent.png"]

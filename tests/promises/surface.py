"""The public surface, one fact a line. Run this file to record what surface.txt lacks.

A new flag, choice or argument adds lines and changes none, so a line that goes is a broken promise.
"""

import ctypes
import inspect
import os
import re
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path
from unittest.mock import Mock

import click
import yaml

import hipclaim
from hipclaim.authoring.registry import all_forms
from hipclaim.claims.findings import Finding, FindingKind, Pattern, PatternKind, Phase, Setup
from hipclaim.claims.verdict import Outcome, Verdict
from hipclaim.engine.device import Kernel, Module
from hipclaim.graph.dtypes import DATA_TYPES, DataType
from hipclaim.suite.metadata import FILLS
from hipclaim_runner.engines import c_library
from hipclaim_scripts.cli import main

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
LISTING = HERE / "surface.txt"
HEADER = ROOT / "runner/hipclaim_runner/engines/include/hipclaim_engine.h"
PACKAGES = ("core", "reference", "engines", "runner", "scripts")
CONSTRUCTED = ("Plan", "Numerics", "Target", "Buffer", "SolverEngine")
HANDED_OVER = {"DataType": DataType, "Module": Module, "Kernel": Kernel}


def documented(heading):
    """The names in the first two cells of each row under this heading, less any in brackets."""
    page = (ROOT / "docs/reference/interface.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    for row in re.findall(r"^\| `.*", section, re.MULTILINE):
        for _ in range(2):  # A remark may hold a link.
            row = re.sub(r"\([^()]*\)", "", row)
        yield [re.findall(r"`(\w+)`", cell) for cell in row.split("|")[1:3]]


def python():
    yield from (f"hipclaim.{name}" for name in hipclaim.__all__ if hasattr(hipclaim, name))
    public = {name: getattr(hipclaim, name) for name in hipclaim.__all__} | HANDED_OVER
    members = {name: members for (name,), members in documented("Python")}
    for name, value in public.items():
        assert name in members, f"{name} is public: give it a row in docs/reference/interface.md"
        if name in CONSTRUCTED or inspect.isfunction(value):
            yield from signature(name, value)
        if inspect.isclass(value) and issubclass(value, Exception):
            yield f"{name} is an exception"
        if inspect.isabstract(value):
            yield f"{name}: a subclass must define {', '.join(sorted(value.__abstractmethods__))}"
        for member in members[name]:
            yield from member_of(value, member)


def member_of(owner, member):
    name, value = f"{owner.__name__}.{member}", getattr(owner, member, None)
    if inspect.isfunction(value) or inspect.ismethod(value):
        yield from signature(name, value)
    elif hasattr(owner, member) or member in inspect.get_annotations(owner):
        is_inherited_setting = owner.__name__.startswith("Solver") and hasattr(owner, member)
        has_default = is_inherited_setting and not isinstance(value, property)
        yield f"{name} = {literal(value)}" if has_default else name


def signature(name, function):
    declared = inspect.signature(function).parameters.values()
    parameters = [p for p in declared if p.name != "self" and not p.name.startswith("_")]
    yield f"{name}({', '.join(p.name for p in parameters if p.default is p.empty)})"
    for position, p in enumerate(parameters, 1):
        places = {p.KEYWORD_ONLY: "by name", p.POSITIONAL_OR_KEYWORD: f"argument {position}"}
        default = "" if p.default is p.empty else f" = {literal(p.default)}"
        yield f"{name}: {p.name}{default}, {places.get(p.kind, p.kind.name)}"


def literal(value):
    is_plain_numerics = value == hipclaim.Numerics()  # Its repr grows with each new field.
    return "Numerics()" if is_plain_numerics else repr(value)


def engine():
    """What a real lane calls on witness.py."""
    with tempfile.TemporaryDirectory() as folder:
        lane = ["run", "--suite", ROOT / "examples/abs_engine", "--engine", HERE / "witness.py"]
        lane += ["--device", "host", "--solver", "all", "--fills", "own", "--report", "lane.jsonl"]
        command = [sys.executable, "-Pm", "hipclaim_scripts", *lane]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return sorted(set(Path(folder, "calls").read_text().splitlines()))


def commands():
    context = click.Context(main, **main.context_settings)
    yield from (f"hipclaim {flag}" for flag in context.help_option_names)
    yield from command_line("hipclaim", main)
    for name in main.list_commands(context):
        yield from command_line(f"hipclaim {name}", main.get_command(context, name))
    yield from (f"hipclaim ... --fills takes {fill}" for fill in FILLS)
    yield from (f"hipclaim add --dtype takes {name}" for name in DATA_TYPES)
    for form in all_forms():
        name = f"hipclaim add --op {form.op}"
        required = sorted(key for key, setting in form.settings.items() if setting.required)
        yield f"{name} needs {', '.join(required) or 'nothing'}"
        yield from (f"{name} takes {key}=" for key in form.settings if key not in required)
        yield from (f"{name} is also {alias}" for alias in form.aliases)


def command_line(name, command):
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    spellings = {p: [f"argument {position}"] for position, p in enumerate(arguments, 1)}
    spellings |= {p: p.opts + p.secondary_opts for p in command.params if p not in arguments}
    required = sorted(words[0] for p, words in spellings.items() if p.required)
    yield f"{name} needs {', '.join(required) or 'nothing'}"
    for parameter, words in spellings.items():
        for word in words:
            yield from (f"{name} {word}{fact}" for fact in facts_of(parameter))


def facts_of(parameter):
    kind = parameter.type
    if getattr(parameter, "is_flag", False):
        yield ""
        return
    # Releases of click differ in how they spell "no default".
    has_default = isinstance(parameter.default, str | int | float | Path)
    yield f" VALUE, by default {parameter.default}" if has_default else " VALUE"
    if parameter.multiple or parameter.nargs == -1:
        yield " may be repeated"
    yield from (f" takes {choice}" for choice in getattr(kind, "choices", ()))
    if isinstance(kind, click.IntRange | click.FloatRange):
        yield f" takes {kind.min} to {'any' if kind.max is None else kind.max}"


def plugin():
    (point,) = distribution("hipclaim").entry_points.select(group="pytest11")
    parser = Mock()  # Releases of pytest differ in how they keep an option.
    point.load().pytest_addoption(parser)
    for flags, declared in parser.getgroup().addoption.call_args_list:
        value = "" if declared.get("action") == "store_true" else " VALUE"
        default = f", by default {declared['default']}" if "default" in declared else ""
        for flag in flags:
            yield f"pytest {flag}{value}{default}"
            yield from (f"pytest {flag} takes {choice}" for choice in declared.get("choices", ()))


def variables():
    """Those that are documented, or are hipclaim's own. test_variables.py tries each."""
    names = {name for names, _ in documented("Environment variables") for name in names}
    sources = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    own = {name for path in sources for name in re.findall(r'"(HIPCLAIM_\w+)"', path.read_text())}
    return sorted(f"${name}" for name in names | own)


def finds_the_op_of_a_package():
    with tempfile.TemporaryDirectory() as folder:
        info = Path(folder, "my_ops-1.dist-info")
        info.mkdir()
        (info / "METADATA").write_text("Name: my_ops\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[hipclaim.ops]\nmine = ops\n")
        found_in = os.pathsep.join([folder, str(ROOT / "examples/softmax")])
        add = ["add", "--dry-run", "--op", "Softmax", "x=3x5"]
        command = [sys.executable, "-Pm", "hipclaim_scripts", *add]
        variables = os.environ | {"PYTHONPATH": found_in}
        done = subprocess.run(command, cwd=ROOT, env=variables, stdout=subprocess.DEVNULL)
        return done.returncode == 0


def registrations():
    for point in distribution("hipclaim").entry_points:
        point.load()
        yield f"entry point {point.name} in {point.group}"
    if finds_the_op_of_a_package():
        yield "entry points in hipclaim.ops are loaded"
    for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()):
        yield f"hook {hook['id']} runs {hook['entry']}"


def results():
    yield from (f"outcome {outcome.value}" for outcome in Outcome)
    yield from (f"verdict {verdict.value}" for verdict in Verdict)
    names = {"finding": FindingKind, "pattern": PatternKind, "phase": Phase}
    yield from (f"{name} {each.value}" for name, values in names.items() for each in values)
    for record in (Finding, Pattern, Setup):
        yield from (f"a {record.__name__.lower()} has {key}" for key in record.__struct_fields__)


def header():
    """What the header declares, and where the loader takes each field to be."""
    text = " ".join(re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.DOTALL).split())
    yield re.search(r"#define HIPCLAIM_ABI_VERSION \d+", text)[0]
    yield f"the loader takes version {c_library.ABI_VERSION}"
    yield from re.findall(r"HIPCLAIM_\w+ = \d+", text)
    for body, name in re.findall(r"typedef struct \{(.*?);\s*\} (\w+);", text):
        for position, field in enumerate(body.split(";"), 1):
            yield f"{name}: field {position} is {field.strip()}"
    yield from re.findall(r"HIPCLAIM_EXPORT ([\w *]+ hipclaim_engine_\w+\(.*?\));", text)
    for structure in (c_library.Problem, c_library.PlanInfo, c_library.Execution):
        for name, kind in structure._fields_:
            offset, size = getattr(structure, name).offset, ctypes.sizeof(kind)
            yield f"the loader's {structure.__name__}.{name} is {size} bytes at {offset}"


PARTS = (python, engine, commands, plugin, variables, registrations, results, header)


def recorded():
    """The listing's lines, by part."""
    parts = {part.__name__: [] for part in PARTS}
    for block in LISTING.read_text().split("# ")[1:]:
        name, *lines = block.strip().splitlines()
        parts[name] = lines
    return parts


def record_additions():
    listing, blocks = recorded(), []
    for part in PARTS:
        lines = dict.fromkeys([*listing[part.__name__], *part()])
        blocks.append("".join(f"{line}\n" for line in (f"# {part.__name__}", *lines)))
    LISTING.write_text("\n".join(blocks))


if __name__ == "__main__":
    record_additions()

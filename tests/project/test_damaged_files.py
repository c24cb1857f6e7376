"""A file with any value out of place is read, or refused with a message. It never crashes."""

import copy
import json
import tomllib
from contextlib import suppress
from random import Random

import pytest
import yaml

from hipclaim.suite.categories import Categories
from hipclaim.suite.config import EngineConfig
from hipclaim.util.errors import HipclaimError
from hipclaim_runner.devices.host.hipcc.arguments import parse
from hipclaim_runner.devices.host.hipcc.compile_commands import read_units
from hipclaim_runner.engines.plugin.knobs import BadKnob, checked
from promises.samples import STORED, copy_samples, invoke

ROUNDS = 150
JUNK = [
    *(0, -1, 2**63, 10**400, 0.5, 1e308, True, [], [[]], [""], ["[", 3], {}, {"": {}}, None),
    *("", " ", "*", "[", "'", "\\", "\0", "é\n", "</script>", "@x", "-o", "..", "/", "x" * 5000),
]


def damaged(document, random):
    document = copy.deepcopy(document)
    holder, key = random.choice(list(places(document)))
    if random.random() < 0.2:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(random.choice(JUNK))
    return document


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def as_toml(value):
    if isinstance(value, dict):
        return f"{{{', '.join(f'{json.dumps(k)} = {as_toml(v)}' for k, v in value.items())}}}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def assert_read_or_refused(path, document, write, read, rounds=ROUNDS):
    random, were_read = Random(0), 0
    for _ in range(rounds):
        path.write_text(write(damaged(document, random)), encoding="utf-8")
        with suppress(HipclaimError):
            were_read += bool(read(path))
    assert 0 < were_read < rounds


def test_a_compilation_database(tmp_path):
    (tmp_path / "list").write_text("-DA=1 -I 'my dir'")
    entries = [
        {"directory": ".", "file": "a.hip", "command": "ccache hipcc @list -o a.o -c a.hip"},
        {"directory": ".", "file": "b.cu", "arguments": ["nvcc", "--options-file", "list", "b.cu"]},
        {"directory": ".", "file": "c.cpp", "arguments": ["c++", "-x", "hip", "-I", "i", "c.cpp"]},
    ]

    def read(path):
        return [parse(unit.words, unit.folder) for unit in read_units(path)]

    assert_read_or_refused(tmp_path / "compile_commands.json", entries, json.dumps, read)


def test_an_engines_configuration(tmp_path):
    text = (STORED / "suite/config/TOY.toml").read_text()
    text += '[[knobs]]\nfilters = ["*"]\nvalues = {a.b = 1, "c.d" = "e"}'

    def write(document):
        return "\n".join(f"{key} = {as_toml(value)}" for key, value in document.items())

    def read(path):
        config = EngineConfig.read(path).for_target("gfx90a", "linux").for_test("a.ranged")
        return [config.for_solver("tiled").knob_values()]

    assert_read_or_refused(tmp_path / "TOY.toml", tomllib.loads(text), write, read)


def test_the_tiers(tmp_path):
    document = yaml.safe_load((STORED / "suite/test_categories.yaml").read_text())
    assert_read_or_refused(tmp_path / "tiers.yaml", document, yaml.safe_dump, Categories.read)


@pytest.mark.slow
def test_a_report_for_the_page(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_samples(tmp_path))
    lines = list(map(json.loads, (STORED / "report-1-findings.txt").read_text().splitlines()))

    def write(rows):
        return "".join(f"{json.dumps(row)}\n" for row in rows)

    def read(path):
        return invoke("render", "--html", "page.html", "--reports", path.name).exit_code == 0

    assert_read_or_refused(tmp_path / "lane.jsonl", lines, write, read, ROUNDS // 5)


@pytest.mark.parametrize(
    ("default", "constraint", "is_allowed"),
    [
        (
            ("IntValue", {"value": 2}),
            {"min_value": -2, "max_value": 8, "step": 2},
            lambda value: type(value) is int and value in range(-2, 9, 2),
        ),
        (
            ("FloatValue", {}),
            {"max_value": 1.0},
            lambda value: type(value) is float and 0 <= value <= 1,
        ),
        (("StringValue", {}), {"max_length": 2}, lambda value: len(value.encode()) <= 2),
    ],
    ids=["int", "float", "string"],
)
def test_a_knob_gets_only_what_its_engine_allows(default, constraint, is_allowed):
    listed = [{"knob_id": "k", "default_value": default, "constraint": ("", constraint)}]
    random, taken = Random(0), []
    texts = ("".join(random.choices("0128-.e_ né", k=random.randrange(4))) for _ in range(500))
    scalars = [one for one in JUNK if isinstance(one, int | float | str)]
    for given in (*texts, *scalars, "nan", "inf", "9" * 5000, "\udcff"):
        with suppress(BadKnob):
            taken.append(checked({"k": given}, listed).values["k"])
    assert taken and all(map(is_allowed, taken))

"""Finding an engine in a plug-in, and checking its knobs."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from hipclaim.claims.obstacles import obstacles_to
from hipclaim.engine.device import Target
from hipclaim.engine.naming import engine_id, hex_name
from hipclaim.suite.categories import Categories
from hipclaim.suite.config import EngineConfig
from hipclaim.suite.project import Project
from hipclaim.util.errors import Declined
from hipclaim_runner.engines.errors import EngineError, LibraryError
from hipclaim_runner.engines.loading import knobs_of, load_engine, open_engine
from hipclaim_runner.engines.plugin.knobs import BadKnob
from hipclaim_runner.engines.plugin.names import choose_engine
from support.claims import add_claim, entries_of
from support.graphs import abs_json, graph_of, write_single

NAME = "toy:pointwise"
HEX = hex_name(engine_id(NAME))
HOST = SimpleNamespace(kind="host", is_emulated=False, stream=0, target=Target("host", "linux", 64))


@pytest.fixture(autouse=True)
def log_level(monkeypatch):
    """Loading sets it, which must not reach other tests."""
    monkeypatch.setenv("HIPDNN_LOG_LEVEL", "info")


def test_an_id_is_hipdnns_hash_of_the_name():
    assert engine_id("MIOPEN_ENGINE") == 1563989756945604898
    assert engine_id("HIP_MLOPS_ENGINE") == engine_id("0xDD993EF5525F7BF9") == -2478880896520848391


def test_an_engine_is_found_by_name_by_id_or_by_being_alone(toy, monkeypatch):
    assert [load_engine(f"{toy}:{name}").name for name in (NAME, HEX.lower())] == [NAME, NAME]
    for tail in ("", ":", ":toy:pointwize"):
        with pytest.raises(EngineError, match=f":\n  {NAME}\n  TOY_IDLE$"):
            load_engine(f"{toy}{tail}")
    monkeypatch.setenv("TOY_ENGINES", "1")
    assert load_engine(str(toy)).versions() == {"toy_plugin": "0.3", "hipDNN plug-in API": "1.4.0"}


def test_bare_ids_take_their_names_from_the_file(toy, monkeypatch):
    monkeypatch.setenv("TOY_IDS_ONLY", "1")
    assert [load_engine(f"{toy}:{name}").name for name in (NAME, HEX)] == [NAME, NAME]
    with pytest.raises(EngineError, match=f"2 engines.*\n  {NAME}\n  TOY_IDLE$"):
        load_engine(str(toy))
    monkeypatch.setenv("TOY_BREAKS", "no name")
    assert load_engine(f"{toy}:0x7").name == "0x0000000000000007"


@pytest.mark.parametrize("name", ["hashed:early", "CLAIMED"])
def test_a_name_that_the_file_lacks_is_taken_from_the_suite(toy, tmp_path, monkeypatch, name):
    """Under its id, the engine's claims would not be enforced."""
    its_id = hex_name(engine_id(name))
    monkeypatch.setenv("TOY_IDS_ONLY", "1")
    monkeypatch.setenv("TOY_ID", its_id)
    write_single(tmp_path, "quick/Abs/Case", abs_json())
    assert load_engine(f"{toy}:{its_id}", suite=tmp_path).name == its_id
    (tmp_path / "config").mkdir()
    (tmp_path / "config/hashed_early.toml").touch()
    add_claim(entries_of(tmp_path)["Case"], "CLAIMED", "gfx942")
    assert load_engine(f"{toy}:{its_id}", suite=tmp_path).name == name


def test_a_name_that_is_not_its_ids_is_refused():
    with pytest.raises(LibraryError, match="hipDNN would drop"):
        choose_engine([7], lambda _: "SEVEN", [], "SEVEN")


def test_a_project_names_an_engine_from_its_own_folder(toy):
    root = toy.parents[1]
    (root / "hipclaim.toml").write_text(f'version = 1\nengine = "a.so:b/libtoy.so:{NAME}"')
    assert Project(root).engine() == f"{toy}:{NAME}"


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("TOY_TYPE", "2", "for heuristics, not an engine plug-in"),
        ("TOY_API", "2.0.0", "has the version '2.0.0'"),
        ("TOY_ENGINES", "0", "has 0 engines"),
        ("TOY_BREAKS", "all twice", "GetAllEngineIds lists an engine twice"),
        ("TOY_BREAKS", "all fewer", "has 2 engines, but lists 1"),
        ("TOY_BREAKS", "name", r"GetEngineName failed \(bad parameter\)"),
        ("TOY_BREAKS", "handle", "Create succeeded, but gave a null pointer"),
        ("TOY_MOOD", "fail:create", "Create failed .*no luck in create\n  about to fail"),
    ],
)
def test_a_plugin_that_is_of_no_use_is_refused(toy, monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    with pytest.raises(EngineError, match=message):
        open_engine(load_engine(f"{toy}:{NAME}"), HOST)


def test_an_engine_whose_name_fails_costs_no_other(toy, monkeypatch):
    monkeypatch.setenv("TOY_BREAKS", "name")
    assert load_engine(f"{toy}:TOY_IDLE").name == "TOY_IDLE"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("twice", "GetApplicableEngineIds lists an engine twice"),
        ("unknown", "lists 0x0000000000000007, which is not one of the plug-in's"),
        ("more", "counts 3 engines, and the plug-in has 2"),
        ("no details", "gave 0 bytes, and they are no EngineDetails"),
        ("details", "gave 9 bytes, and they are no EngineDetails"),
        ("context", "CreateExecutionContext succeeded, but gave a null pointer"),
    ],
)
def test_an_answer_that_hipdnn_would_refuse_is_an_error(toy, monkeypatch, rule, message):
    monkeypatch.setenv("TOY_BREAKS", rule)
    engine, graph = load_engine(f"{toy}:{NAME}"), graph_of(abs_json())
    with pytest.raises(LibraryError, match=message):
        engine.check(graph, HOST.target)
        engine.build(graph, HOST, knobs_of(engine, graph, {}))


def test_version_0_has_the_first_interface(toy, monkeypatch):
    monkeypatch.setenv("TOY_API", "0.1.0")
    engine, document = load_engine(f"{toy}:{NAME}"), abs_json()
    engine.check(graph_of(document), HOST.target)
    document["tensors"][0]["alignment"] = 4
    with pytest.raises(Declined, match=r"needs version 1\.3\.0 .* has 0\.1\.0"):
        engine.check(graph_of(document), HOST.target)


def test_one_with_no_version_that_cannot_read_a_graph_may_be_too_old(toy, tmp_path):
    source, old = Path(__file__).with_name("toy_plugin.cpp"), tmp_path / "libold.so"
    subprocess.run(["g++", "-shared", "-fPIC", "-DUNVERSIONED", source, "-o", old], check=True)
    graph = graph_of(abs_json() | {"name": "fail:check"})
    with pytest.raises(LibraryError, match=r"no luck in check\n.*too old"):
        load_engine(f"{old}:{NAME}").check(graph, HOST.target)
    with pytest.raises(LibraryError, match=r"no luck in check$"):
        load_engine(f"{toy}:{NAME}").check(graph, HOST.target)


def test_another_library_and_one_that_lacks_a_library_are_refused(toy, tmp_path):
    for name, needs in (("libgone.so", []), ("libneedy.so", ["-L.", "-lgone"])):
        flags = ["-shared", "-xc", "/dev/null", "-Wl,--no-as-needed", *needs]
        subprocess.run(["g++", *flags, "-o", name], cwd=tmp_path, check=True)
    with pytest.raises(EngineError, match=r"libgone.so: cannot open.*LD_LIBRARY_PATH"):
        load_engine(f"{tmp_path}/libneedy.so:{NAME}")
    with pytest.raises(EngineError, match=r"hipclaim_engine_abi_version.*nor hipdnnPluginGetType"):
        load_engine(f"{tmp_path}/libgone.so")


def test_overridable_shapes_need_their_function(toy):
    graph = graph_of(abs_json((3,)) | {"is_override_shape_enabled": True})
    with pytest.raises(Declined, match="needs hipdnnEnginePluginExecuteOpGraphWithOverrides"):
        load_engine(f"{toy}:{NAME}").check(graph, HOST.target)


def test_knobs_take_the_types_that_the_engine_lists(toy):
    engine = load_engine(f"{toy}:{NAME}", knobs={"toy.tile": "16", "toy.mode": "7"})
    knobs = knobs_of(engine, graph_of(abs_json()), {"toy.tile": 8, "toy.bias": 0})
    assert repr(knobs.values) == "{'toy.bias': 0.0, 'toy.mode': '7', 'toy.tile': 16}"
    assert knobs.changed == ("toy.mode",)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("toy.tyle", 8, r"did you mean 'toy.tile'\?\); it has toy.tile, toy.bias, toy.mode"),
        ("toy.tile", 12, "8 to 64 in steps of 8, not 12"),
        ("toy.tile", 72, "8 to 64"),
        ("toy.tile", 8.5, "a whole number"),
        ("toy.bias", "nan", "a number"),
        ("toy.bias", "1.5", "-1.0 to 1.0"),
        ("toy.mode", "fancy", "one of plain, 7"),
    ],
)
def test_a_knob_that_the_engine_does_not_allow_is_refused(toy, name, value, message):
    with pytest.raises(BadKnob, match=message):
        knobs_of(load_engine(f"{toy}:{NAME}"), graph_of(abs_json()), {name: value})


@pytest.mark.parametrize(
    ("note", "declared", "is_deterministic"),
    [
        (None, [], True),
        (1, [], True),  # It does not say to which type the inputs are rounded.
        (2, ["narrow_partial_sums"], True),
        (3, ["transform"], True),
        (4, [], False),
        (7, ["transform"], True),
        (99, [], True),
    ],
)
def test_numerical_notes_are_declarations(toy, monkeypatch, note, declared, is_deterministic):
    if note:
        monkeypatch.setenv("TOY_NOTE", str(note))
    engine = load_engine(f"{toy}:{NAME}")
    plan = engine.build(graph_of(abs_json()), HOST)
    engine.release_plans()
    assert (list(plan.numerics.declared()), plan.deterministic) == (declared, is_deterministic)


def test_other_engines_have_no_knobs():
    with pytest.raises(EngineError, match="only the engines of a hipDNN plug-in have knobs"):
        load_engine("HIP_ENGINE", knobs={"a": "1"})


def test_configured_knobs_may_leave_a_claim_unchecked(tmp_path):
    write_single(tmp_path, "quick/Abs/Case", abs_json())
    path = tmp_path / "toy.toml"
    path.write_text('meta = {version = 1}\nknobs = [{filters = ["*"], values = {a = 1}}]')
    case, configs = entries_of(tmp_path)["Case"].load(), {NAME: EngineConfig.read(path)}
    [(_, found)] = obstacles_to(
        case, {NAME: [("gfx942", "linux")]}, configs, [Categories.default()]
    )
    assert (found.gap, found.certain) == ("knobs", False)

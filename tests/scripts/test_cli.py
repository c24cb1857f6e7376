"""The command as a whole: help, completion, colour, and the defaults in hipclaim.toml."""

import os
import pty
import shlex
import subprocess
import sys
import sysconfig
from contextlib import suppress

import click
import pytest

from hipclaim_scripts.cli import main
from hipclaim_scripts.options import defaults_for
from support.claims import hipclaim
from support.lanes import EXAMPLE, HIPCLAIM
from support.workflows import parsed, run_script

ROOT = click.Context(main, **main.context_settings)
COMMANDS = main.list_commands(ROOT)


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_has_examples_that_parse(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = hipclaim(*filter(None, [name]), "--help").output
    lines = map(shlex.split, text.partition("Examples:\n")[2].splitlines())
    examples = [words[1:] for words in lines if words[:1] == ["hipclaim"]]
    assert examples
    suffixes = (".log", ".py", ".json", ".npz", ".hip", ".gz")
    for command, *arguments in examples:
        assert command == (name or command)
        for file in (word for word in arguments if word.endswith(suffixes)):
            (tmp_path / file).parent.mkdir(exist_ok=True)
            (tmp_path / file).touch()
        parsed(command, *arguments)


def test_a_misspelt_command_gets_its_likely_meaning():
    result = hipclaim("harvset")
    assert result.exit_code == 2
    assert "did you mean 'harvest'?" in result.output


def test_outside_a_suite_the_ways_in_are_named(tmp_path):
    result = hipclaim("verify", "--suite", tmp_path)
    assert result.exit_code == 2
    assert "hipclaim init" in result.output and "hipclaim run --starter" in result.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("--help >/dev/full", 2, "cannot be written"),
        ("run --engine engine.py --device host --filter '*.half' >&-", 2, ""),
        ("add --from-miopen - --dry-run <&-", 2, "has no MIOpenDriver line"),
    ],
)
def test_a_closed_or_full_stream_gives_no_traceback(line, status, said):
    command = f"{shlex.join(HIPCLAIM)} {line}"
    done = subprocess.run(command, shell=True, cwd=EXAMPLE, capture_output=True, text=True)
    assert done.returncode == status
    assert said in done.stderr and "Traceback" not in done.stderr


def test_a_name_that_the_outputs_encoding_lacks_is_escaped(tmp_path):
    (tmp_path / "bundles").mkdir()
    (tmp_path / "bundles" / "Zoë.json").write_text("{")
    environment = os.environ | {"PYTHONIOENCODING": "cp1251"}
    done = subprocess.run([*HIPCLAIM, "verify"], cwd=tmp_path, env=environment, capture_output=True)
    assert rb"Zo\xeb.json" in done.stdout


def test_ctrl_c_during_the_first_imports_gives_no_traceback(tmp_path):
    (tmp_path / "click.py").write_text("raise KeyboardInterrupt")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([*HIPCLAIM, "verify"], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "\nAborted!\n")


@pytest.mark.slow
def test_bash_completes_commands_flags_and_choices(tmp_path):
    (tmp_path / "bundles").mkdir()
    (tmp_path / "hipclaim.toml").write_text("broken")
    script = """
        eval "$(_HIPCLAIM_COMPLETE=bash_source hipclaim)"
        set +e
        for line in "ha" "run --sta" "run --device of"; do
          COMP_WORDS=(hipclaim $line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); COMPREPLY=()
          _hipclaim_completion hipclaim
          echo "${COMPREPLY[@]}"
        done
    """
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    assert run_script(script, tmp_path, PATH=path).stdout == "harvest\n--starter\noffline\n"


@pytest.mark.slow
@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_no_color_is_set(no_color):
    ours, theirs = pty.openpty()
    lane = ("run", "--engine", "engine.py", "--device", "host", "--filter", "*.half")
    environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    output = b""
    with subprocess.Popen([*HIPCLAIM, *lane], cwd=EXAMPLE, env=environment, stdout=theirs):
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                output += chunk
    assert b"INCONCLUSIVE" in output
    assert (b"\x1b[33m" in output) == (not no_color)


@pytest.fixture
def suite(tmp_path, monkeypatch):
    root = tmp_path / "suite"
    (root / "bundles").mkdir(parents=True)
    (root / "engine.py").touch()
    (root / "ops.py").touch()
    settings = 'version = 1\nengine = "engine.py:Mine"\ntier = "full"\nops = ["ops.py"]\n'
    (root / "hipclaim.toml").write_text(settings)
    monkeypatch.chdir(root)
    return root


def defaults(name, *arguments):
    return defaults_for(main.get_command(ROOT, name), list(arguments), ROOT)


def test_paths_start_from_the_suite(suite, monkeypatch):
    assert defaults("run") == {"engine": "engine.py:Mine", "tier": "full", "ops": ["ops.py"]}
    monkeypatch.chdir(suite / "bundles")
    assert defaults("shrink", "a")["engine"] == f"{suite}/engine.py:Mine"
    monkeypatch.chdir(suite.parent)
    assert defaults("run") == {}
    assert defaults("verify", "--suite=suite") == {"ops": ["suite/ops.py"]}


@pytest.mark.parametrize("engine", ["TORCH_ENGINE", "my_library.testing:Engine"])
def test_an_engine_that_is_no_file_stays_as_written(suite, engine):
    (suite / "hipclaim.toml").write_text(f'version = 1\nengine = "{engine}"')
    assert defaults("run") == {"engine": engine}


def test_a_flag_wins_even_over_a_default_that_is_missing(suite):
    (suite / "engine.py").unlink()
    assert defaults("run", "--engine", "HIP_ENGINE", "--ops", "other.py") == {"tier": "full"}


def test_add_takes_only_a_tier_that_is_a_folder(suite):
    assert defaults("add")["tier"] == "full"
    (suite / "hipclaim.toml").write_text('version = 1\ntier = "smoke"')
    assert (defaults("run"), defaults("add")) == ({"tier": "smoke"}, {})


def test_add_does_not_take_a_misspelt_tier_for_quick(suite):
    (suite / "hipclaim.toml").write_text('version = 1\ntier = "standrad"')
    result = hipclaim("add", "--op", "abs", "x=3")
    assert result.exit_code == 2 and "did you mean 'standard'" in result.output
    assert defaults("add", "--tier", "full") == {}
    assert defaults("run", "--categories", "other.yaml") == {"tier": "standrad"}
    (suite / "test_categories.yaml").write_text("test_categories: {standrad: {test_patterns: []}}")
    assert defaults("run") == {"tier": "standrad"}


def test_retract_takes_no_engine_from_the_file(suite):
    assert defaults("retract") == {"ops": ["ops.py"]}
    assert hipclaim("retract", "--write").exit_code == 2


def test_the_starter_suite_and_help_never_read_the_file(suite):
    (suite / "hipclaim.toml").write_text("broken")
    assert defaults("run", "--starter") == {}
    assert hipclaim("run", "-h").exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("broken", ["ops.py", "engine.py"])
def test_commands_and_plain_pytest_load_what_the_file_names(suite, broken):
    (suite / "bundles" / "quick").mkdir()
    (suite / broken).write_text("raise ValueError('it ran')")
    if broken == "ops.py":
        assert "it ran" in hipclaim("verify").output
    else:
        (suite / "hipclaim.toml").write_text('version = 1\nengine = "engine.py"')
    plugin = ("-p", "hipclaim_runner.lane.pytest.entry_point", "bundles", "--hipclaim-device=host")
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", *plugin]
    assert b"it ran" in subprocess.run(command, env=environment, capture_output=True).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('version = 1\nengin = "a"', "unknown key 'engin' (did you mean 'engine'?)"),
        ('version = 1\ncolour = "a"', "use one of version, engine, tier, ops"),
        ('version = 1\nengine = "engin.py"', "no file 'engin.py' (did you mean 'engine.py'?)"),
        ('version = 1\nengine = "a\\u0000/b.so"', "engine: there is no file"),
        ('version = 1\nops = ["gone/ops.py"]', "ops: there is no file 'gone/ops.py'"),
        ('version = 1\nops = "ops.py"', "ops: expected `array`"),
        ("version = 1\ntier = 3", "tier: expected `str"),
        ('version = 1\nengine = ""', "engine: expected `str` of length >= 1"),
        ('version = 2\nnewer = "a"', "reads only version 1"),
        ('tier = "quick"', "needs the line version = 1"),
        ("tier = quick", "is not TOML"),
        ('version = "1"', "version: expected `int"),
        ('version = 1\ntier = "quik"', "tier: no tier is called 'quik' (did you mean 'quick'?)"),
    ],
)
def test_a_slip_in_the_file_is_named(suite, text, cause):
    (suite / "hipclaim.toml").write_text(text)
    result = hipclaim("run")
    assert result.exit_code == 2
    assert "hipclaim.toml: " in result.output and cause in result.output

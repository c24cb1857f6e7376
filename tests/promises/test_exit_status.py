"""0 if all is well, 1 if something was found wrong, 2 if the command could not do its job."""

import shlex

import pytest

from hipclaim_scripts.cli import main
from promises.samples import SWEEP, copy_samples, invoke, replace_in
from support.lanes import hipclaim
from support.repositories import Repository

RUN = "run --device host --report lane.jsonl"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "line"),
    [
        (0, f"{RUN} --filter *.listed"),
        (1, f"{RUN} --filter *.broken --config bare.toml"),
        (2, f"{RUN} --filter *.unwanted"),
        (2, f"{RUN} --engine absent.py"),
    ],
)
def test_a_lane(suite, status, line):
    (suite / "bare.toml").write_text("[meta]\nversion = 1\n")
    done = hipclaim(suite, *line.split())
    assert done.returncode == status, done.stdout


@pytest.mark.parametrize(
    ("status", "line"),
    [
        (0, "--version"),
        (2, "absent"),
        (0, "verify"),
        (2, "verify --suite absent"),
        (0, "render"),
        (1, "render --check"),
        (0, "harvest report-1.txt"),
        (2, "harvest absent.jsonl"),
        (0, "retract --stale"),
        (2, "retract"),
        (0, "add --dry-run --op relu x=3x5"),
        (2, "add --dry-run --op absent"),
        (2, "diff absent"),
        (0, "include-dir"),
    ],
)
def test_a_command(suite, status, line):
    result = invoke(*shlex.split(line))
    assert result.exit_code == status, result.output


@pytest.mark.slow
def test_hipcc_has_a_compilers_status(suite, toolchain):
    statuses = [hipclaim(suite, "hipcc", flag).returncode for flag in ("--help", "--absent")]
    assert statuses == [0, 1]


@pytest.mark.parametrize("name", [name for name in main.list_commands(None) if name != "hipcc"])
def test_help_and_an_unknown_flag(suite, name):
    assert [invoke(name, flag).exit_code for flag in ("--help", "--absent")] == [0, 2]


def test_a_broken_suite_is_found_wrong(suite):
    replace_in(suite / "sidecars" / SWEEP / "support.json", '"asked"', '"absent"')
    assert [invoke(name).exit_code for name in ("verify", "render")] == [1, 1]


def test_a_lost_claim_is_found_wrong_if_asked(tmp_path, monkeypatch):
    repository = Repository.create(tmp_path / "suite", monkeypatch)
    copy_samples(repository.root)
    repository.commit()
    assert invoke("diff", "HEAD", "--fail-on-loss").exit_code == 0
    invoke("retract", "--arch", "sm_90", "--write")
    assert invoke("diff", "HEAD").exit_code == 0
    assert invoke("diff", "HEAD", "--fail-on-loss").exit_code == 1


@pytest.mark.parametrize(
    "words",
    [
        "--dtype fp64,fp32,fp16,bf16",
        "--layout channels_first,nchw,channels_last,nhwc,mixed,transposed,bshd",
        "--strides packed,padded,mixed,spread,oddunit,unaligned,far23,far24,far31,far32,far23dim1",
    ],
)
def test_add_takes_the_words_that_are_not_choices_to_click(suite, words):
    result = invoke("add", "--dry-run", "--op", "relu", "x=4x3x1x5", *words.split())
    assert result.exit_code == 0, result.output

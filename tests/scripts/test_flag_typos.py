"""A misspelt command or flag of a lane gets its likely meaning."""

import pytest
from click.testing import CliRunner

from hipclaim.engine.architectures import likely_arch
from hipclaim.util.errors import HipclaimError
from hipclaim_runner.engines.loading import load_engine
from hipclaim_runner.worker import Spec
from hipclaim_runner.worker.choice import named_kind
from hipclaim_scripts.cli import main
from support.lanes import EXAMPLE


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["rnu"], "did you mean 'run'"),
        (["list"], "there are add, bench"),
        (["run", "--device", "nvdia"], "did you mean 'nvidia'"),
        (["tune", "--device", "cuda"], "did you mean 'nvidia'"),
        (["bench", "--device", "CPU"], "did you mean 'host'"),
        (["run", "--platform", "Windows"], "did you mean 'windows'"),
        (["run", "--reference", "gold"], "did you mean 'golden'"),
        (["run", "--arch", ""], "it is empty"),
        (["run", "--engine", ""], "it is empty"),
        (["bench", "--suite", str(EXAMPLE), "--tier", "quik"], "did you mean 'quick'"),
    ],
)
def test_a_slip_is_refused(words, said):
    done = CliRunner().invoke(main, words)
    assert (done.exit_code, said in done.output) == (2, True), done.output


@pytest.mark.parametrize(
    ("arch", "meant"),
    [
        ("942", "gfx942"),
        ("sm90", "sm_90"),
        ("GFX942", "gfx942"),
        ("wave32", "host-wave32"),
        ("mi300x", "gfx942"),
    ],
)
def test_an_architecture_of_no_device(arch, meant):
    with pytest.raises(HipclaimError, match=f"did you mean '{meant}'"):
        named_kind(Spec(None, arch=arch))


def test_a_listing_doubts_an_unknown_architecture():
    done = CliRunner().invoke(main, ["run", "--suite", str(EXAMPLE), "--list", "--arch", "gfx924"])
    assert (done.exit_code, "did you mean 'gfx942'" in done.stderr) == (0, True)
    assert not likely_arch("gfx942:xnack-")


@pytest.mark.parametrize(("engine", "meant"), [("hip", "HIP_ENGINE"), ("torch", "TORCH_ENGINE")])
def test_an_engine_by_its_first_word(engine, meant):
    with pytest.raises(HipclaimError, match=f"did you mean '{meant}'"):
        load_engine(engine)

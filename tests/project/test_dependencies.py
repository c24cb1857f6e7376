"""An optional package that is absent, or of a release that will not do, is named."""

import sys
import tomllib

import pytest

import hipclaim
from hipclaim.util import pytorch
from hipclaim_engines.pytorch import Engine
from support.paths import PROJECT

EXTRAS = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def absolute(x):
    return abs(x)


USES = {
    "TORCH_ENGINE": Engine,
    "FunctionEngine": lambda: hipclaim.FunctionEngine().open(None),
    "check": lambda: hipclaim.check(absolute, absolute, x=(3,)),
    "define_op": lambda: hipclaim.define_op("Absolute", using="torch")(absolute),
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(version):
        (tmp_path / "torch.py").touch()
        (tmp_path / f"torch-{version}.dist-info").mkdir()
        (tmp_path / f"torch-{version}.dist-info/METADATA").write_text(f"Version: {version}\n")
        monkeypatch.syspath_prepend(tmp_path)

    pytorch.why_unusable.cache_clear()
    yield install
    pytorch.why_unusable.cache_clear()


@pytest.mark.parametrize("use", USES)
def test_an_old_pytorch_is_refused(install, use):
    install("2.8.0+rocm6.4")
    with pytest.raises(Exception, match=r"PyTorch 2\.9 or later, and this is 2\.8\.0\+rocm6\.4"):
        USES[use]()


@pytest.mark.parametrize("use", USES)
def test_without_pytorch_it_says_how_to_install_it(install, monkeypatch, use):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(Exception, match="not installed: pip install torch"):
        USES[use]()


@pytest.mark.parametrize("version", ["2.9.0", "2.10.0a0+git1234", "3.0.0.dev20270101+cu130"])
def test_what_the_extra_allows_is_taken(install, version):
    assert EXTRAS["torch"] == ["torch>={}.{}".format(*pytorch.OLDEST)]
    install(version)
    assert pytorch.why_unusable() is None

import os
import shutil
import signal
from pathlib import Path

import pytest

from hipclaim_runner.devices import KINDS, open_device
from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.devices.host.toolchain.prefix import find_toolchain
from hipclaim_runner.devices.host.toolchain.tools import find_tools

CORPUS = Path(__file__).parents[2] / "shared" / "corpus" / "hipdnn"
BESIDE_THE_HOST = [kind for kind in KINDS if kind != "host"]
SLOW_FIXTURES = {"device", "each_kind", "host", "toolchain", "torch"}
UNAVOIDABLE_SKIPS = ("no GPU:", "the upstream corpus is absent")


def pytest_configure():
    # The tests already run on every core, and PyTorch's threads would spin against them.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # A shell starts background jobs with Ctrl-C ignored, which commands under test inherit.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_itemcollected(item):
    if SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker(pytest.mark.slow)


def pytest_addoption(parser):
    help = "fail a test that is skipped for anything but want of a GPU or of the upstream corpus"
    parser.addoption("--no-optional-skips", action="store_true", help=help)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return refusing_optional_skips((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return refusing_optional_skips((yield), collector.config)


def refusing_optional_skips(report, config):
    if report.skipped and config.getoption("--no-optional-skips"):
        reason = str(report.longrepr)
        if not any(words in reason for words in UNAVOIDABLE_SKIPS):
            report.outcome, report.longrepr = "failed", f"may not be skipped here: {reason}"
    return report


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip("the upstream corpus is absent")
    return CORPUS


@pytest.fixture
def upstream(tmp_path, corpus):
    """A copy of the corpus, which a test may change."""
    copy = shutil.copytree(corpus, tmp_path / "upstream", copy_function=shutil.copyfile)
    for path in (copy, *copy.rglob("*")):
        path.chmod(0o755)
    return copy


@pytest.fixture(scope="session", params=["host-wave64", "host-wave32", *BESIDE_THE_HOST])
def device(request):
    """Every device in turn."""
    yield from opened(request.param)


@pytest.fixture(scope="session", params=["host-wave64", *BESIDE_THE_HOST])
def each_kind(request):
    """One device of each kind, for tests that the wavefront's width cannot affect."""
    yield from opened(request.param)


@pytest.fixture(scope="session")
def host():
    yield from opened("host-wave64")


@pytest.fixture(scope="session")
def toolchain():
    """What `hipclaim setup` installs."""
    try:
        find_tools()
    except DeviceUnavailable as error:
        pytest.skip(str(error))
    return find_toolchain()  # A runtime that does not build is a failure.


def opened(name):
    if name.startswith("host"):
        device = open_device("host", name)
    else:
        try:
            device = open_device(name)
        except DeviceUnavailable as error:
            pytest.skip(f"no GPU: {name}: {error}")
    yield device
    device.close()


@pytest.fixture(scope="session")
def prepared(each_kind):
    from hipclaim_runner.case.prepared_device import PreparedDevice

    prepared = PreparedDevice(each_kind)
    yield prepared
    prepared.close()


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture
def toys(tmp_path, monkeypatch):
    from support.toys import Toys

    monkeypatch.chdir(tmp_path)
    return Toys()

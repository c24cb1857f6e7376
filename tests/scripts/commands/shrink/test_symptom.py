"""When two cases fail the same way."""

import runpy
from types import SimpleNamespace

import pytest

from hipclaim import Declined, Plan
from hipclaim.suite.case import Case
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.settings import Settings
from hipclaim_scripts.commands.shrink.symptom import Symptom
from support.graphs import abs_json, graph_of
from support.paths import TEST_ENGINES

FAULTY = TEST_ENGINES / "faulty" / "engine.py"


class Raising:
    name = "RAISING"

    def __init__(self, error, in_check=False):
        self.error, self.in_check = error, in_check

    def check(self, graph, target):
        if self.in_check:
            raise self.error

    def build(self, graph, device):
        raise self.error


@pytest.fixture
def result_of(host):
    prepared = PreparedDevice(host)

    def run(engine, document):
        return run_case(
            Case("test", graph_of(document)), engine, prepared, Settings(), lambda _: None
        )

    yield run
    prepared.close()


def is_alike(result, other):
    symptom = Symptom.of(result.outcome, result.findings[0])
    return symptom.shows_in(other, graph_of(abs_json()))


def test_a_fault_is_itself_at_another_size_and_no_other(result_of):
    engine = runpy.run_path(str(FAULTY))["Engine"]()
    kernels = ("scaled", "overwrites_input", "writes_past_end")
    large, small = (
        {kernel: result_of(engine, abs_json(dims) | {"name": kernel}) for kernel in kernels}
        for dims in ((3, 5), (7,))
    )
    alike = {(a, b) for a in kernels for b in kernels if is_alike(large[a], small[b])}
    assert alike == {(kernel, kernel) for kernel in kernels}


def test_exceptions_are_told_apart_by_type_and_place(result_of):
    class Elsewhere(Raising):
        def build(self, graph, device):
            raise self.error

    def shows(engine):
        return is_alike(first, result_of(engine, abs_json()))

    first = result_of(Raising(KeyError("wide")), abs_json())
    assert shows(Raising(KeyError("narrow")))
    assert not shows(Raising(TypeError("wide")))
    assert not shows(Elsewhere(KeyError("wide")))
    assert not shows(Raising(KeyError("wide"), in_check=True))


def test_late_declines_are_told_apart_by_their_words_and_not_their_numbers(result_of):
    causes = ("wider than 64", "wider than 8", "taller than 64")
    first, narrower, other = (result_of(Raising(Declined(why)), abs_json()) for why in causes)
    assert (is_alike(first, narrower), is_alike(first, other)) == (True, False)


def test_refused_launches_are_told_apart_by_kernel_and_kind(result_of):
    def refused(name, grid, block):
        def build(graph, device):
            module = device.compile(
                "template <int N> __global__ void a() {} __global__ void b() {}"
            )
            return Plan(lambda *_: module.kernel(name).launch((grid,), (block,), []))

        return result_of(SimpleNamespace(check=lambda *_: None, build=build), abs_json())

    first = refused("a<2>", 1, 4096)
    assert is_alike(first, refused("a<1>", 1, 2048))
    assert not is_alike(first, refused("a<2>", 0, 64))
    assert not is_alike(first, refused("b", 1, 4096))

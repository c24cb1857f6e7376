from contextlib import ExitStack, closing
from functools import cache

import pytest

from benchmarks.zoo import upstream
from benchmarks.zoo.cases import added_case, quick_cases
from benchmarks.zoo.hunt import (
    EMULATOR,
    BrokenZoo,
    arch_for,
    edited_worker,
    first_catch,
    require_pass,
    shows_on_host,
    worker_for,
)
from benchmarks.zoo.specimens import Change, Edit, Specimen, correct, faulty
from benchmarks.zoo.table import PAGE
from hipclaim.util.errors import FileError, HipclaimError
from hipclaim_runner.case.settings import Settings

pytestmark = pytest.mark.slow

FAULTS = {fault.name: fault for fault in faulty()}


@pytest.fixture(scope="module")
def unedited():
    with ExitStack() as workers:

        @cache
        def worker(kernel, device, arch):
            return workers.enter_context(worker_for(Specimen(kernel).engine(), device, arch))

        yield worker


def skip_without(device, arch):
    try:
        with worker_for(None, device, arch) as worker:
            worker.open()
    except HipclaimError as error:
        pytest.skip(f"no GPU: {error}")


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught_by_a_case_that_the_unedited_kernel_passes(name, unedited, request):
    fault, device = FAULTS[name], "host"
    if fault.change.arch == "sm_90":
        device = "nvidia"
        skip_without(device, fault.change.arch)
    elif not shows_on_host(fault):
        device = EMULATOR
        request.getfixturevalue("toolchain")
    control = unedited(fault.kernel, device, arch_for(fault, device))
    with edited_worker(fault, device) as edited:
        found = first_catch(fault, edited)
        assert found, "the quick tier missed it"
        require_pass(control, fault.kernel, found[0])
        if fault.change.added:
            case = added_case(fault.change.added)
            assert first_catch(fault, edited, [case]), "the added case missed it"
            assert control.run(case, Settings()).outcome == "verified"


@pytest.mark.parametrize(
    "edit",
    [
        Edit("absolute.hip", "fabsf(x[i])", "no_such_function(x[i])"),
        Edit("absolute.py", "*sizes]", "*no_such_name]"),
    ],
)
def test_a_typo_in_an_edit_is_no_catch(edit):
    typo = Specimen("absolute", Change("typo", (edit,)))
    with edited_worker(typo, "host") as edited, pytest.raises(BrokenZoo, match="no_such_"):
        first_catch(typo, edited)


@pytest.mark.parametrize("old", ["fabsf", "no such text"])
def test_an_edit_must_apply_exactly_once(old):
    with pytest.raises(FileError, match=r"absolute\.toml: vague: .* times, not once"):
        Specimen("absolute", Change("vague", (Edit("absolute.hip", old, ""),))).sources()


def test_each_correct_variant_differs_from_the_rest():
    specimens = correct()
    assert len({(each.kernel, repr(each.sources())) for each in specimens}) == len(specimens)


def test_the_page_lists_each_fault_once():
    page = PAGE.read_text()
    assert [fault.name for fault in faulty() if page.count(f"| `{fault.name}` |") != 1] == []
    assert len(FAULTS) == len(faulty())


@pytest.mark.parametrize(
    ("name", "outcome"),
    [("absolute/third-of-the-tail-unwritten", "wrong"), ("absolute/one-past-the-end", None)],
)
@pytest.mark.parametrize("device", ["host", EMULATOR])
def test_upstreams_method_sees_values_but_no_small_overrun(name, outcome, device, request):
    if device == EMULATOR:
        request.getfixturevalue("toolchain")
    engine = FAULTS[name].engine()
    with closing(upstream.failures(engine, quick_cases(), frozenset(), device, None)) as found:
        assert next((catch.outcome for catch in found), None) == outcome

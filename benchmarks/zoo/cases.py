"""The quick tier, as the zoo meets it."""

from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from threading import Lock

import msgspec

from benchmarks.zoo.specimens import Specimen
from hipclaim.engine.device import Target
from hipclaim.suite.case import Case
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.metadata import Metadata
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import Declined, HipclaimError
from hipclaim_runner.engines.loading import load_engine
from hipclaim_scripts.commands.add.from_op import Storages, from_op
from hipclaim_scripts.workloads.wanted import Unconverted

_LOADING = Lock()  # Engine files all load under one module name.


@cache
def quick_cases() -> tuple[Case, ...]:
    """From the cheapest to the dearest."""
    suite = Suite.find(Path(__file__).parent)
    entries = suite.entries(bundle for bundle in suite.bundles() if bundle.tier == "quick")
    return tuple(sorted((entry.load() for entry in entries), key=Case.work))


def added_case(arguments: str) -> Case:
    """The one case of `hipclaim add --op ARGUMENTS`, whose only flag may be a last `--dtype`."""
    problem, _, dtype = arguments.partition(" --dtype ")
    op, *settings = problem.split()
    [request] = from_op(op, settings, Storages.read(dtype.split(), (), ()), count=None, seed=0)
    if isinstance(request, Unconverted):
        raise HipclaimError(f"{arguments}: {request.reason}")
    draft = request.draft
    return Case(draft.id, parse_graph(draft.graph), msgspec.convert(draft.metadata, Metadata))


@cache
def claims_of(kernel: str, target: Target) -> frozenset[str]:
    """The tests that the unedited kernel takes, which its owner would have claimed."""
    with _LOADING:
        engine = load_engine(Specimen(kernel).engine())
    claims = set()
    for case in quick_cases():
        try:
            engine.check(case.graph, target)
        except Declined:
            continue
        claims.add(case.test)
    return frozenset(claims)


def in_order_for(fault: Specimen, claims: frozenset[str]) -> list[Case]:
    def rank(case: Case) -> tuple[bool, bool]:
        return not fnmatchcase(case.test, fault.change.first), case.test not in claims

    return sorted(quick_cases(), key=rank)

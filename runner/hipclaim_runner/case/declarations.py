"""Which further declarations could explain a wrong output."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hipclaim.engine.plan import OPERAND_ROUNDOFF
from hipclaim.graph.graph import Graph
from hipclaim_reference.ops import reference_for
from hipclaim_runner.case.compare import Comparison
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.explain import is_systematic
from hipclaim_runner.case.judges import Expectations, Unverifiable
from hipclaim_runner.case.outputs import RequestedReadings
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.devices.errors import OutOfMemory

Declaration = dict[str, Any]
# Of the wrong elements, in a result that was truncated.
_SHARE_TOWARD_ZERO = 0.9


def covering(
    prepared: PreparedDevice, failed: Expectations, execution: Execution, mismatch: Comparison
) -> list[Declaration]:
    """Those that fit the pattern, and under which this execution's outputs would pass."""
    found = []
    for declaration in _fitting(failed.case.graph, mismatch):
        expectations = replace(failed, numerics=replace(failed.numerics, **declaration))
        if expectations.numerics == failed.numerics:
            continue
        try:
            with prepared.borrowed_scratch():
                expectations.compute(execution)
                readings = RequestedReadings(prepared, execution, expectations).read()
        except (Unverifiable, OutOfMemory, MemoryError):
            continue
        if not any(reading.mismatches for reading in readings):
            found.append(declaration)
    return found


def _fitting(graph: Graph, mismatch: Comparison) -> Iterator[Declaration]:
    """From the one that widens a bound least."""
    yield {"rounding": "nearest"}
    got, wanted = mismatch.got[mismatch.wrong], mismatch.expected.wanted[mismatch.wrong]
    if np.mean(np.abs(got) < np.abs(wanted)) >= _SHARE_TOWARD_ZERO:
        yield {"rounding": "truncate"}
    yield {"one_pass_variance": True}
    if is_systematic(mismatch):
        return
    yield from (
        {name: True} for name in ("approximate_functions", "transform", "narrow_partial_sums")
    )
    for name, roundoff in OPERAND_ROUNDOFF.items():
        if _has_operands_finer_than(roundoff, graph):
            yield {"rounded_operands": name}


def _has_operands_finer_than(roundoff: float, graph: Graph) -> bool:
    for node in graph.nodes:
        reference = reference_for(node.op)
        if reference and reference.has_inner_operands:
            return True
        # TF32 has twice fp16's round-off, since it may truncate, and yet holds every fp16 value.
        if any(0 < 2 * tensor.type.roundoff < roundoff for tensor in node.inputs.values()):
            return True
    return False

"""The elements of an output to which the op gives no value.

A formula marks them as unwritten or as undefined, and a case's `live_rows` leave others open.
To the comparisons they all have an infinite bound. Here the unwritten are checked instead.
"""

import ctypes
from dataclasses import replace
from pathlib import Path

import numpy as np

from hipclaim.ops.user.op import UserOp
from hipclaim.ops.user.results import UNDEFINED, UNWRITTEN
from hipclaim_reference.gpu.structures import View
from hipclaim_runner.case.compare import Expected
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.judges import Expectations
from hipclaim_runner.case.kernels.generator import Generator
from hipclaim_runner.case.kernels.surroundings import word_of
from hipclaim_runner.case.kernels.tallies import MarkCounts
from hipclaim_runner.case.live_rows import DeviceRows, live_rows, with_dead_rows_open
from hipclaim_runner.case.prepared_device import PreparedDevice

SOURCE = Path(__file__).with_name("kernels") / "marks.hip"
# As `Mark` in marks.hip.
_UNWRITTEN, _OPEN, _NOT_JUDGED = range(1, 4)


def settle(prepared: PreparedDevice, execution: Execution, expectations: Expectations) -> None:
    """Once the plan has run: check the unwritten elements, and zero all that have no value."""
    case, sources = expectations.case, expectations.sources
    rows = live_rows(case, sources)
    formulas = (node for node in case.graph.nodes if isinstance(node.op, UserOp))
    may_be_marked = {tensor.uid for node in formulas for tensor in node.outputs.values()}
    for uid in (tensor.uid for tensor in case.graph.outputs):
        wanted, marks = None, 0
        if uid in may_be_marked and not (wanted := expectations.on_device.get(uid)):
            [expected, *_] = (each for each in expectations.on_host if each.tensor.uid == uid)
            marks = _uploaded_marks(prepared, expected)
        if not (wanted or marks or uid in rows):
            continue
        dead = rows[uid].on(prepared) if uid in rows else DeviceRows()
        under = sources.get(case.graph.overwritten.get(uid, uid))
        first_values = under.generator if under else Generator()
        before = (first_values, np.int32(bool(under)), word_of(execution.conditions.poison))
        output, counts = execution.merged[uid], MarkCounts(prepared)
        given = (output, wanted or View(), ctypes.c_void_p(marks), dead, *before)
        prepared.launch(SOURCE, "settle", output.size, *given, counts.address)
        execution.marked[uid] = counts


def open_dead_rows(prepared: PreparedDevice, expectations: Expectations) -> None:
    """In what the reference on the device wants."""
    for uid, rows in live_rows(expectations.case, expectations.sources).items():
        if wanted := expectations.on_device.get(uid):
            prepared.launch(SOURCE, "open_dead_rows", wanted.size, wanted, rows.on(prepared))


def as_settled(expected: Expected, expectations: Expectations) -> Expected:
    """With zero in place of each mark, as `settle` leaves the output."""
    expected = with_dead_rows_open(expectations.case, expectations.sources, expected)
    if not np.count_nonzero(is_free := np.isinf(expected.bound)):
        return expected
    is_marked = is_free & ((expected.wanted == UNWRITTEN) | (expected.wanted == UNDEFINED))
    return replace(expected, wanted=np.where(is_marked, 0.0, expected.wanted))


def _uploaded_marks(prepared: PreparedDevice, expected: Expected) -> int:
    """Their address, or 0 if every element is judged."""
    is_free = np.isinf(expected.bound) & np.isfinite(expected.wanted)
    if not np.count_nonzero(is_free):
        return 0
    marks = np.where(is_free, np.uint8(_NOT_JUDGED), np.uint8(0))
    marks[is_free & (expected.wanted == UNWRITTEN)] = _UNWRITTEN
    marks[is_free & (expected.wanted == UNDEFINED)] = _OPEN
    return prepared.upload(marks)

"""Explaining a wrong output: its worst element, what the wrong ones share, and what would pass."""

import io
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from hipclaim.claims.findings import Finding, FindingKind, Pattern, PatternKind
from hipclaim.engine.plan import OPERAND_ROUNDOFF
from hipclaim.graph.arrays import Values, numpy_type, rounded
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.graph import Graph
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.user.op import UserOp
from hipclaim.suite.case import Case
from hipclaim.util.errors import FileError
from hipclaim.util.files import write_bytes
from hipclaim_reference.ops.base import reference_for
from hipclaim_reference.ops.user_numpy import Function
from hipclaim_runner.case.compare import Comparison, shares_of_bound
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.judges import Expectations, Unverifiable
from hipclaim_runner.case.kernels.generator import InputSource
from hipclaim_runner.case.outputs import OutputReading, RequestedReadings
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.devices.errors import OutOfMemory

_LARGEST_SAVED_INPUT = 2**27
_LONGEST_FILE_NAME = 240
# Of the largest result, or of 1: a few of fp32's roundings.
_CANCELLED_SHARE = 2.0**-20
# Fewer wrong elements than this have too much in common by chance.
_ENOUGH = 3
_FEW_ROUNDINGS = 2.0**-6  # Four of bf16's.


def wrong_values(reading: OutputReading, poison: int, nans: PatternKind) -> Finding:
    """`nans` is the pattern if all the wrong elements are NaN."""
    mismatch = reading.mismatches[0]
    patterns = (*_of_values(mismatch, poison, nans), *_of_places(mismatch))
    finding = mismatch.finding(FindingKind.WRONG_VALUES, reading.wrong_count)
    return structs.replace(finding, patterns=patterns, picture=reading.picture)


def derived_op(graph: Graph, uid: int) -> UserOp | None:
    """The last op on the way to this tensor whose bound comes from its formula."""
    needed = {uid}
    for node in reversed(graph.nodes):
        if ports := [port for port, tensor in node.outputs.items() if tensor.uid in needed]:
            if isinstance(node.op, UserOp) and not node.op.bounds.keys() >= set(ports):
                return node.op
            needed |= {tensor.uid for tensor in node.inputs.values()}
    return None


def missing_scale(case: Case, reading: OutputReading) -> list[Finding]:
    """A hint, where a user's own op is off by no more than a value that cancels would explain."""
    bounds = (
        node.op.bounds[port]
        for node in case.graph.nodes
        for port, tensor in node.outputs.items()
        if isinstance(node.op, UserOp)
        and port in node.op.bounds
        and tensor.uid == reading.tensor.uid
    )
    if all(bound.kind == "exact" or callable(bound.scale) for bound in bounds):
        return []
    mismatch = reading.mismatches[0]
    with np.errstate(invalid="ignore"):
        errors = np.abs(mismatch.got - mismatch.expected.wanted)[mismatch.wrong]
    if not (errors <= _CANCELLED_SHARE * max(1.0, reading.largest_wanted)).all():
        return []
    return [Finding(FindingKind.MISSING_SCALE)]


def wide_integers(case: Case, sources: Mapping[int, InputSource]) -> list[Finding]:
    """A hint, where a NumPy formula may count on its integers to wrap."""
    node, *others = case.graph.nodes
    is_numpy = isinstance(node.op, UserOp) and node.op.using == "numpy"
    if others or not is_numpy or all(t.type.is_float for t in node.inputs.values()):
        return []
    inputs = {port: sources[tensor.uid].values() for port, tensor in node.inputs.items()}
    return [Finding(FindingKind.WIDE_INTEGERS)] if Function.of(node).would_wrap(inputs) else []


def save_failure(
    folder: Path, case: Case, sources: Mapping[int, InputSource], wrong: list[OutputReading]
) -> Finding:
    """Inputs as `input_<uid>`; for each wrong output `got_<uid>`, `wanted_<uid>`, `bound_<uid>`."""
    arrays: dict[str, Any] = {
        f"input_{uid}": source.values()
        for uid, source in sources.items()
        if source.tensor.size <= _LARGEST_SAVED_INPUT
    }
    for reading in wrong:
        mismatch, uid = reading.mismatches[0], reading.tensor.uid
        expected = mismatch.expected
        parts = {"got": mismatch.got, "wanted": expected.wanted, "bound": expected.bound}
        shape = reading.tensor.dims if expected.is_whole else (-1,)
        arrays.update({f"{name}_{uid}": part.reshape(shape) for name, part in parts.items()})
        if not expected.is_whole:
            arrays[f"indices_{uid}"] = np.asarray(expected.indices)
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    # The checksum tells apart two names that are cut alike.
    is_long = len(case.test) > _LONGEST_FILE_NAME
    ending = f"_{zlib.crc32(case.test.encode()):08x}" if is_long else ""
    path = folder / f"{case.test[:_LONGEST_FILE_NAME]}{ending}.npz"
    try:
        write_bytes(path, content.getvalue())
    except FileError as error:  # A full disk must not hide that the output is wrong.
        return Finding(FindingKind.NOT_SAVED, str(error))
    return Finding(FindingKind.SAVED, str(path))


def is_systematic(comparison: Comparison) -> bool:
    """Whether the wrong elements share a place, a factor or a type, as no declared error does."""
    is_enough = np.count_nonzero(comparison.wrong) >= _ENOUGH
    is_alike = is_enough and (_narrower_type(comparison) or _common_factor(comparison))
    return any(_of_places(comparison)) or bool(is_alike)


def holds_poison(got: Values, tensor: Tensor, poison: int) -> bool:
    dtype = numpy_type(tensor.dtype)
    with np.errstate(invalid="ignore"):
        return bool(
            (got == np.full(dtype.itemsize, poison, np.uint8).view(dtype).astype(float)).all()
        )


def _of_values(comparison: Comparison, poison: int, nans: PatternKind) -> Iterator[Pattern]:
    got = comparison.got[comparison.wrong]
    if np.isnan(got).all():
        yield Pattern(nans)
    elif holds_poison(got, comparison.expected.tensor, poison):
        yield Pattern(PatternKind.UNWRITTEN)
    elif np.isinf(got).all():
        yield Pattern(PatternKind.INFINITE)
    elif not got.any():
        yield Pattern(PatternKind.ZERO)
    elif got.size >= _ENOUGH and (name := _narrower_type(comparison)):
        yield Pattern(PatternKind.NARROWED, dtype=name)
    elif got.size >= _ENOUGH and (factor := _common_factor(comparison)):
        yield Pattern(PatternKind.SCALED, factor=factor)
    elif got.size >= _ENOUGH and _is_like_rounding(comparison):
        yield Pattern(PatternKind.ROUNDING)


@np.errstate(all="ignore")
def _narrower_type(comparison: Comparison) -> str | None:
    """One that the results went through. Of an exact op, it may have been the operands that did."""
    expected, wrong = comparison.expected, comparison.wrong
    got, wanted, bound = comparison.got[wrong], expected.wanted[wrong], expected.bound[wrong]
    for dtype in (DATA_TYPES["bfloat16"], DATA_TYPES["half"]):
        is_narrower = dtype.precision < expected.tensor.type.precision and bound.any()
        is_near = np.abs(got - wanted) <= 2 * dtype.roundoff * np.abs(wanted) + bound
        if is_narrower and is_near.all() and (rounded(got, dtype.name) == got).all():
            return dtype.label
    return None


@np.errstate(all="ignore")
def _is_like_rounding(comparison: Comparison) -> bool:
    """A sum that cancels keeps the errors of a usual one, so those are measured against that."""
    sizes, wrong = np.abs(comparison.expected.wanted), comparison.wrong
    errors = np.abs(comparison.got - comparison.expected.wanted)[wrong]
    is_small = (errors <= _FEW_ROUNDINGS * np.maximum(sizes[wrong], np.nanmedian(sizes))).all()
    return bool(is_small and _CANCELLED_SHARE < np.median(errors / sizes[wrong]) <= _FEW_ROUNDINGS)


def _common_factor(comparison: Comparison) -> float | None:
    """A factor that would make every element right, the ones that are right already included."""
    expected, got = comparison.expected, comparison.got
    with np.errstate(all="ignore"):
        factor = float(got @ expected.wanted / (expected.wanted @ expected.wanted))
        bound = 2 * abs(factor) * expected.bound + 2 * expected.tensor.type.roundoff * np.abs(got)
        shares = shares_of_bound(got, factor * expected.wanted, bound, expected.tensor.type)
        # With a factor so near 1, it is the doubled bound that has made them right.
        is_far = (abs(factor - 1) * np.abs(expected.wanted) > expected.bound / 2).any()
        is_far &= abs(factor - 1) > expected.tensor.type.roundoff
    return factor if np.isfinite(factor) and is_far and shares.max() <= 1 else None


def _of_places(comparison: Comparison) -> Iterator[Pattern]:
    tensor = comparison.expected.tensor
    positions = np.flatnonzero(comparison.wrong)
    if positions.size == tensor.size or not comparison.expected.is_whole:
        return
    places = comparison.coordinates(positions)
    in_memory = np.sort(sum(p * stride for p, stride in zip(places, tensor.strides, strict=True)))
    found = []
    for axis, (size, along) in enumerate(zip(tensor.dims, places, strict=True)):
        first, last = int(along.min()), int(along.max())
        if size == 1 or (positions.size < _ENOUGH and positions.size < tensor.size // size):
            continue
        if first == size - 1:
            found.append(Pattern(PatternKind.ONLY_LAST, axis, first, last))
        elif last == 0:
            found.append(Pattern(PatternKind.ONLY_FIRST, axis, first, last))
        elif positions.size == tensor.size // size * (last - first + 1):
            found.append(Pattern(PatternKind.RANGE, axis, first, last))
    if not found and tensor.packed and in_memory[0] == tensor.size - positions.size:
        found.append(Pattern(PatternKind.TAIL))
    yield from found


Declaration = dict[str, Any]
# Of the wrong elements, in a result that was truncated.
_SHARE_TOWARD_ZERO = 0.9
_NARROW_STEPS: Declaration = {"narrow_intermediates": True}


def covering(
    prepared: PreparedDevice, failed: Expectations, execution: Execution, mismatch: Comparison
) -> list[Declaration]:
    """Those that fit the pattern, and under which this execution's outputs would pass."""
    graph = failed.case.graph

    def covers(declaration: Declaration) -> bool:
        expectations = replace(failed, numerics=replace(failed.numerics, **declaration))
        if expectations.numerics == failed.numerics:
            return False
        try:
            with prepared.borrowed_scratch():
                expectations.compute(execution)
                readings = RequestedReadings(prepared, execution, expectations).read()
        except (Unverifiable, OutOfMemory, MemoryError):
            return False
        return not any(reading.mismatches for reading in readings)

    fitting = list(_fitting(graph, mismatch))
    is_narrow = any(t.type.is_float and t.type.bits == 16 for t in graph.tensors.values())
    if not derived_op(graph, mismatch.expected.tensor.uid):
        last = [_NARROW_STEPS] if is_narrow and not is_systematic(mismatch) else []
        return list(filter(covers, fitting)) or list(filter(covers, last))
    # Eager PyTorch is the likeliest cause, and looser declarations would cover it by chance.
    if is_narrow and covers(_NARROW_STEPS):
        # Another rounding of the result alone excuses less: no cancellation of rounded values.
        first = [*(each for each in fitting if "rounding" in each), {"rounding": "twice"}]
        last = [each for each in fitting if "rounded_operands" in each]
        return [*filter(covers, first), _NARROW_STEPS, *filter(covers, last)]
    # A formula's fills have large rows beside small ones, whose faults a transform would excuse.
    return [each for each in fitting if "transform" not in each and covers(each)]


def _fitting(graph: Graph, mismatch: Comparison) -> Iterator[Declaration]:
    """From the one that widens a bound least."""
    yield {"rounding": "nearest"}
    got, wanted = mismatch.got[mismatch.wrong], mismatch.expected.wanted[mismatch.wrong]
    if np.mean(np.abs(got) < np.abs(wanted)) >= _SHARE_TOWARD_ZERO:
        yield {"rounding": "truncate"}
    yield {"one_pass_variance": True}
    if any(t.type.is_float and t.type.bits <= 16 for t in graph.inputs):
        yield {"truncated_sums": True}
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

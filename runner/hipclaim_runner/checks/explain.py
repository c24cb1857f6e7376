"""Turning a wrong output into a bug report."""

import io
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hipclaim.case import Case
from hipclaim.files import write_bytes
from hipclaim.own_ops.op import OwnOp
from hipclaim_runner.checks.generator import InputSource
from hipclaim_runner.checks.outputs import OutputReading
from hipclaim_runner.checks.patterns import patterns

_LARGEST_SAVED_INPUT = 2**27
_LONGEST_FILE_NAME = 240
# Of the largest result, or of 1: a few of fp32's roundings.
_CANCELLED_SHARE = 2.0**-20


def described(reading: OutputReading, poison: int, origin_of_nans: str) -> list[str]:
    tensor, mismatch = reading.tensor, reading.mismatches[0]
    judge = mismatch.expected.judge
    by = "golden data" if judge == "golden" else f"the {judge.upper()} reference"
    lines = [
        f"{tensor.label}: {reading.wrong_count} of {tensor.size} elements are wrong, by {by}",
        mismatch.worst_described(),
    ]
    if found := patterns(mismatch, poison, origin_of_nans):
        lines.append(f"pattern: {'; '.join(found)}")
    return lines


def missing_scale(case: Case, reading: OutputReading) -> list[str]:
    """A hint, where a user's own op is off by no more than a value that cancels would explain."""
    bounds = (
        node.op.bounds[port]
        for node in case.graph.nodes
        for port, tensor in node.outputs.items()
        if isinstance(node.op, OwnOp) and tensor.uid == reading.tensor.uid
    )
    if all(bound.kind == "exact" or callable(bound.scale) for bound in bounds):
        return []
    mismatch = reading.mismatches[0]
    with np.errstate(invalid="ignore"):
        errors = np.abs(mismatch.got - mismatch.expected.wanted)[mismatch.wrong]
    if not (errors <= _CANCELLED_SHARE * max(1.0, reading.largest_wanted)).all():
        return []
    return [
        "the errors are tiny: if values cancel in the op, as in a GELU or a log-softmax, "
        "its Bound needs their size, such as scale=lambda x: 1 + abs(x)"
    ]


def save_failure(
    folder: Path, case: Case, sources: Mapping[int, InputSource], wrong: list[OutputReading]
) -> Path:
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
    write_bytes(path, content.getvalue())
    return path

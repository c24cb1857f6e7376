"""The dims and types of an op's outputs, from a trial run of its function."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import combinations, islice, product
from math import inf, prod
from typing import Any

import numpy as np

from hipclaim.graph.dtypes import ALIASES, DATA_TYPES
from hipclaim.graph.node import Dims
from hipclaim.ops.user.calls import OpError, blamed, type_name
from hipclaim.ops.user.domains import Domain
from hipclaim.ops.user.hollow import FEW, Hollow, hollow
from hipclaim.ops.user.op import INDEX_TYPES, Result, UserOp
from hipclaim.ops.user.structures import Array, drawn

# NumPy never makes the whole of an input with more elements.
_MOST_MADE = 2**24
# PyTorch takes seconds to load what its tensors with no memory need.
_FEW_IN_TORCH = 2**18
# Those have no values either, so a formula that reads an index needs real ones.
_MOST_IN_TORCH = 2**28
_MOST_GUESSES = 32
Call = Callable[[Mapping[str, Any]], Any]


class NeedsDomain(OpError):
    """The function indexes with an input whose values nothing limits."""


def tried(
    op: UserOp,
    inputs: Mapping[str, Dims],
    attrs: Mapping[str, Any],
    dtypes: Mapping[str, str],
    advises: bool = True,
) -> dict[str, Result]:
    """An input that is not in `dtypes` is floating. Raises `OpError`."""
    (returned, _), ran_with = _explained(op, op.call, inputs, attrs, dtypes, advises)
    results = {port: _result(op, port, each, dtypes) for port, each in returned.items()}
    for port in op.updated:
        if results[port].dims != inputs[port]:
            found = f"{list(results[port].dims)} for {port}, which is {list(inputs[port])}"
            raise OpError(op.label, f"its function returned {found} and is updated in place")
    for port in dtypes:
        if not op.bounds and port in inputs and port not in op.definition.domains:
            _require_no_index(op, port, inputs, attrs, ran_with)
    return results


def _require_no_index(
    op: UserOp,
    port: str,
    inputs: Mapping[str, Dims],
    attrs: Mapping[str, Any],
    dtypes: Mapping[str, str],
) -> None:
    dtype = DATA_TYPES[dtypes[port]]
    if dtype.is_float or dtype.name == "boolean":
        return
    past = max(max(*dims, min(prod(dims), FEW)) for dims in inputs.values()) + 1
    value = min(past, int(dtype.largest))
    try:
        _run(op, op.call, inputs, attrs, dtypes, {port: value})
    except OpError as error:
        advice = f'write domains={{"{port}": (0, N - 1)}}, where N may come from a function of dims'
        cause = f"{port} has no domain, and where it is {value}, {error.cause}: {advice}"
        raise NeedsDomain(op.label, f"{cause}, or give it a Domain") from None


def returned_by(op: UserOp, inputs: Mapping[str, Dims]) -> Any:
    """Whatever the function returns, which need not suit the op's outputs."""

    def call(arguments: Mapping[str, Any]) -> Any:
        with blamed(op.label, "its function"):
            return op.function(**arguments)

    try:
        return _explained(op, call, inputs, {}, op.types)[0]
    except OpError:
        with suppress(OpError):  # The case's own type, which is not known here, may be an integer.
            return _run(op, call, inputs, {}, dict.fromkeys(inputs, "int32") | dict(op.types))
        raise


def _explained(
    op: UserOp,
    call: Call,
    inputs: Mapping[str, Dims],
    attrs: Mapping[str, Any],
    dtypes: Mapping[str, str],
    advises: bool = True,
) -> tuple[Any, Mapping[str, str]]:
    """What the call returned, and for which types."""
    run = partial(_run, op, call, inputs, attrs)
    try:
        return run(dtypes), dtypes
    except OpError as error:
        # A PyTorch formula that casts one operand of a product needs the other in that type.
        for narrow in ("bfloat16", "half") if op.using == "torch" else ():
            with suppress(OpError):
                narrowed = dict.fromkeys(inputs, narrow) | dict(dtypes)
                return run(narrowed), narrowed
        advice = _advice(op, run, inputs, dtypes) if advises else ""
        raise OpError(op.label, error.cause + advice) from None


def _advice(
    op: UserOp,
    run: Callable[[Mapping[str, str]], Any],
    inputs: Mapping[str, Dims],
    dtypes: Mapping[str, str],
) -> str:
    """What to write, if the function runs once some floating inputs are indices or masks."""
    free = [port for port in inputs if DATA_TYPES[dtypes.get(port, "float")].is_float]
    sets = (ports for count in (1, 2, 3) for ports in combinations(reversed(free), count))
    for ports, dtype in islice(product(sets, ("int64", "boolean")), _MOST_GUESSES):
        with suppress(OpError):
            run({**dtypes, **dict.fromkeys(ports, dtype)})
            label = "bool" if dtype == "boolean" else INDEX_TYPES[op.using]
            types = ", ".join(f'"{port}": "{label}"' for port in ports)
            ranges = ", ".join(f'"{port}": (0, N - 1)' for port in ports)
            advice = f". It needs another type for {' and '.join(ports)}: write types={{{types}}}"
            more = f", and for an index domains={{{ranges}}}, or give it a Domain"
            return advice + more * (dtype != "boolean")
    return ""


def _run(
    op: UserOp,
    call: Call,
    inputs: Mapping[str, Dims],
    attrs: Mapping[str, Any],
    dtypes: Mapping[str, str],
    fixed: Mapping[str, int] | None = None,
) -> Any:
    """First with no memory behind the large inputs, which a rare function cannot do without."""
    types = {port: dtypes.get(port, "float") for port in inputs}
    largest = max(map(prod, inputs.values()))

    def attempt(whole: bool) -> Any:
        is_made = whole and largest <= _MOST_MADE
        arrays = {port: _trial(op, port, inputs, attrs, types[port], is_made) for port in inputs}
        arrays |= {port: arrays[port] * 0 + value for port, value in (fixed or {}).items()}
        if op.using == "torch":
            return _in_torch(lambda given: call(op.arguments(given, attrs)), arrays, types, whole)
        with np.errstate(all="ignore"):
            return call(op.arguments(arrays, attrs))

    few, most = (_FEW_IN_TORCH, _MOST_IN_TORCH) if op.using == "torch" else (FEW, _MOST_MADE)
    try:
        return attempt(whole=largest <= few)
    except OpError as error:
        needs_values = op.using != "torch" or "meta" in error.cause.lower()
        if not (few < largest <= most and needs_values):
            raise
    return attempt(whole=True)


def _trial(
    op: UserOp,
    port: str,
    inputs: Mapping[str, Dims],
    attrs: Mapping[str, Any],
    dtype: str,
    whole: bool,
) -> Array:
    dims, is_float, random = inputs[port], DATA_TYPES[dtype].is_float, np.random.default_rng(0)
    kind = np.float64 if is_float else np.bool_ if dtype == "boolean" else np.int64
    lo, hi = op.range_of(port, inputs, attrs) or (-inf, inf)
    # Whole numbers may say how far a loop or a slice goes, so they are made if they can be.
    if not whole and prod(dims) > (FEW if is_float else _MOST_MADE // 16):
        array: Array = hollow(dims, kind(min(max(lo, is_float), hi)))
        return array
    if isinstance(op.definition.domains.get(port), Domain):
        return drawn(op, port, inputs, attrs, "even", random).astype(kind)
    if dtype == "boolean":
        return np.ones(dims, kind)
    if not is_float:
        return np.full(dims, min(max(np.ceil(lo), 0), hi), kind)
    lo = max(lo, min(0.5, hi - 0.5))
    return random.uniform(lo, min(lo + 0.5, hi), dims)


def _in_torch(
    call: Call, arrays: Mapping[str, Array], types: Mapping[str, str], whole: bool
) -> Any:
    import torch

    from hipclaim.ops.user.torch_calls import OnDevice, default_settings

    # PyTorch has little arithmetic for the narrower floats, and indexes only with wide integers.
    real = {"half": torch.float16, "bfloat16": torch.bfloat16, "double": torch.float64}
    device, tensors = "cpu" if whole else "meta", {}
    for port, array in arrays.items():
        kinds = {"f": real.get(types[port], torch.float32), "b": torch.bool, "i": torch.int64}
        kind = kinds[array.dtype.kind]
        if isinstance(array, Hollow):
            tensors[port] = torch.full(array.shape, array.item(0), dtype=kind, device=device)
        else:
            tensors[port] = torch.from_numpy(array).to(device, kind)
    with default_settings(), OnDevice(device):
        return call(tensors)


def _result(op: UserOp, port: str, returned: Any, dtypes: Mapping[str, str]) -> Result:
    if isinstance(returned, bool | int | float):
        returned = np.asarray(returned)
    name = type_name(getattr(returned, "dtype", None))
    if not hasattr(returned, "shape") or name not in ALIASES:
        found = name if hasattr(returned, "shape") else type(returned).__name__
        raise OpError(op.label, f"for {port}, its function returned {found}, not real numbers")
    if 0 in returned.shape:
        raise OpError(op.label, f"for {port}, its function returned no element")
    dtype = ALIASES[name]
    # The trial widens its inputs. A result of such a type has that of the input.
    if dtype == "int64":
        follows = bool(dtypes) and not any(DATA_TYPES[t].is_float for t in dtypes.values())
    elif op.using == "torch":
        floats = [DATA_TYPES[t] for t in dtypes.values() if DATA_TYPES[t].is_float]
        follows = dtype == "float" and bool(floats) and all(t.is_small_float for t in floats)
    else:
        follows = dtype == "double"
    return Result(tuple(map(int, returned.shape)) or (1,), dtype, follows)

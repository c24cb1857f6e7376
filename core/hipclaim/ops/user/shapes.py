"""The dims and types of an op's outputs, from a trial run of its function."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, islice, product
from math import inf, prod
from typing import Any

import numpy as np

from hipclaim.graph.dtypes import ALIASES, DATA_TYPES
from hipclaim.graph.node import Dims
from hipclaim.ops.user.calls import OpError, blamed, type_name
from hipclaim.ops.user.domains import Domain
from hipclaim.ops.user.hollow import FEW, Hollow, hollow
from hipclaim.ops.user.op import INDEX_TYPES, TrialOutput, UserOp
from hipclaim.ops.user.structures import Array, drawn

# NumPy never makes the whole of an input with more elements.
_MOST_MADE = 2**24
# PyTorch takes seconds to load what its tensors with no memory need.
_FEW_IN_TORCH = 2**18
# Those have no values either, so a formula that reads an index needs real ones.
_MOST_IN_TORCH = 2**28
_MOST_GUESSES = 32
Call = Callable[[Mapping[str, Any]], Any]
Types = Mapping[str, str]


class NeedsDomain(OpError):
    """The function indexes with an input whose values nothing limits."""


def tried(
    op: UserOp,
    inputs: Mapping[str, Dims],
    attrs: Mapping[str, Any],
    dtypes: Types,
    advises: bool = True,
) -> dict[str, TrialOutput]:
    """An input that is not in `dtypes` is floating. Raises `OpError`."""
    trial, given = _Trial(op, op.call, inputs, attrs), dict.fromkeys(inputs, "float") | dict(dtypes)
    try:
        (returned, _), ran_with = trial.in_any_types(dtypes)
    except OpError as error:
        raise OpError(op.label, error.cause + (trial.advice(given) if advises else "")) from None
    # A result in a type that only the trial used stands for one in its inputs' type.
    stand_ins = set(ran_with.values()) - set(given.values())
    if op.using == "numpy":
        is_whole = not any(DATA_TYPES[dtype].is_float for dtype in given.values())
        stand_ins = {"double", "int64"} if is_whole else {"double"}
    results = {port: _result(op, port, each, stand_ins) for port, each in returned.items()}
    for port in op.updated:
        if results[port].dims != inputs[port]:
            found = f"{list(results[port].dims)} for {port}, which is {list(inputs[port])}"
            raise OpError(op.label, f"its function returned {found} and is updated in place")
    for port in inputs:
        if _is_integer(given[port]) and not op.bounds and port not in op.definition.domains:
            trial.require_no_index(port, DATA_TYPES[given[port]].largest, ran_with)
    return results


def returned_by(op: UserOp, inputs: Mapping[str, Dims]) -> Any:
    """Whatever the function returns, which need not suit the op's outputs."""

    def call(arguments: Mapping[str, Any]) -> Any:
        with blamed(op.label, "its function"):
            return op.function(**arguments)

    trial = _Trial(op, call, inputs, {})
    try:
        return trial.in_any_types(op.types)[0]
    except OpError as error:
        with suppress(OpError):  # The case's own type, which is not known here, may be an integer.
            return trial.in_any_types(dict.fromkeys(inputs, "int32") | dict(op.types))[0]
        advice = trial.advice(dict.fromkeys(inputs, "float") | dict(op.types))
        raise OpError(op.label, error.cause + advice) from None


@dataclass(frozen=True)
class _Trial:
    op: UserOp
    call: Call
    inputs: Mapping[str, Dims]
    attrs: Mapping[str, Any]

    def in_any_types(self, dtypes: Types) -> tuple[Any, Types]:
        """What the call returned, and for which types of all the inputs."""
        given = dict.fromkeys(self.inputs, "float") | dict(dtypes)
        choices = [given]
        if self.op.using == "torch":
            # PyTorch has little arithmetic for the rarer types. And a formula that casts one
            # operand of a product needs the other in that type.
            wide = {port: _widened(dtype) for port, dtype in given.items()}
            unknown = [port for port in self.inputs if port not in dtypes]
            choices += [wide, *(wide | dict.fromkeys(unknown, t) for t in ("bfloat16", "half"))]
        errors = []
        for at, types in enumerate(choices):
            try:
                if types not in choices[:at]:
                    return self._run(types, {}), types
            except OpError as error:
                errors.append(error)
        raise errors[0]

    def advice(self, types: Types) -> str:
        """What to write, if the function runs once some floating inputs are indices or masks."""
        free = [port for port in self.inputs if DATA_TYPES[types[port]].is_float]
        sets = (ports for count in (1, 2, 3) for ports in combinations(reversed(free), count))
        for ports, dtype in islice(product(sets, ("int64", "boolean")), _MOST_GUESSES):
            with suppress(OpError):
                self._run({**types, **dict.fromkeys(ports, dtype)}, {})
                label = "bool" if dtype == "boolean" else INDEX_TYPES[self.op.using]
                typed = ", ".join(f'"{port}": "{label}"' for port in ports)
                ranges = ", ".join(f'"{port}": (0, N - 1)' for port in ports)
                what = f". It needs another type for {' and '.join(ports)}: write types={{{typed}}}"
                more = f", and for an index domains={{{ranges}}}, or give it a Domain"
                return what + more * (dtype != "boolean")
        return ""

    def require_no_index(self, port: str, largest: float, types: Types) -> None:
        past = max(max(*dims, min(prod(dims), FEW)) for dims in self.inputs.values()) + 1
        value = min(past, int(largest))
        try:
            self._run(types, {port: value})
        except OpError as error:
            cause = f"{port} has no domain, and where it is {value}, {error.cause}"
            advice = (
                f'write domains={{"{port}": (0, N - 1)}}, where N may be from a function of dims'
            )
            raise NeedsDomain(self.op.label, f"{cause}: {advice}, or give it a Domain") from None

    def _run(self, types: Types, fixed: Mapping[str, int]) -> Any:
        """First with no memory behind the large inputs, which a rare function cannot do without."""
        op, largest = self.op, max(map(prod, self.inputs.values()))

        def attempt(whole: bool) -> Any:
            is_made = whole and largest <= _MOST_MADE
            arrays = {port: self._array(port, types[port], is_made) for port in self.inputs}
            arrays |= {port: arrays[port] * 0 + value for port, value in fixed.items()}
            if op.using == "torch":
                return self._in_torch(arrays, types, "cpu" if whole else "meta")
            with np.errstate(all="ignore"):
                return self.call(op.arguments(arrays, self.attrs))

        few, most = (_FEW_IN_TORCH, _MOST_IN_TORCH) if op.using == "torch" else (FEW, _MOST_MADE)
        # A formula may pair each place along an axis with every other.
        is_small = (
            largest <= few and max(map(max, self.inputs.values())) ** 2 <= _MOST_IN_TORCH // 4
        )
        try:
            return attempt(whole=is_small)
        except OpError as error:
            needs_values = op.using != "torch" or "meta" in error.cause.lower()
            if is_small or largest > most or not needs_values:
                raise
        return attempt(whole=True)

    def _array(self, port: str, dtype: str, whole: bool) -> Array:
        op, dims, is_float = self.op, self.inputs[port], DATA_TYPES[dtype].is_float
        kind = np.float64 if is_float else np.bool_ if dtype == "boolean" else np.int64
        lo, hi = op.range_of(port, self.inputs, self.attrs) or (-inf, inf)
        # Whole numbers may say how far a loop or a slice goes, so they are made if they can be.
        if not whole and prod(dims) > (FEW if is_float else _MOST_MADE // 16):
            array: Array = hollow(dims, kind(min(max(lo, is_float), hi)))
            return array
        random = np.random.default_rng(0)
        if isinstance(op.definition.domains.get(port), Domain):
            return drawn(op, port, self.inputs, self.attrs, "even", random).astype(kind)
        if not is_float:  # 1 can divide, and is a length with something in it.
            return np.full(dims, min(max(np.ceil(lo), dtype == "boolean" or hi < inf), hi), kind)
        lo = max(lo, min(0.5, hi - 0.5))
        return random.uniform(lo, min(lo + 0.5, hi), dims)

    def _in_torch(self, arrays: Mapping[str, Array], types: Types, device: str) -> Any:
        import torch

        from hipclaim.ops.user.torch_calls import OnDevice, default_settings

        tensors = {}
        for port, array in arrays.items():
            kind = getattr(torch, DATA_TYPES[types[port]].numpy_name, None)
            if not isinstance(kind, torch.dtype) or types[port] == "int4":
                raise OpError(self.op.label, f"PyTorch has no {types[port]}")
            if isinstance(array, Hollow):
                tensors[port] = torch.full(array.shape, array.item(0), dtype=kind, device=device)
            else:
                tensors[port] = torch.from_numpy(array).to(device, kind)
        with default_settings(), OnDevice(device):
            return self.call(self.op.arguments(tensors, self.attrs))


def _is_integer(dtype: str) -> bool:
    return not DATA_TYPES[dtype].is_float and dtype != "boolean"


def _widened(dtype: str) -> str:
    return "int64" if _is_integer(dtype) else "float" if DATA_TYPES[dtype].is_small_float else dtype


def _result(op: UserOp, port: str, returned: Any, stand_ins: Collection[str]) -> TrialOutput:
    if isinstance(returned, bool | int | float):
        returned = np.asarray(returned)
    name = type_name(getattr(returned, "dtype", None))
    if not hasattr(returned, "shape") or name not in ALIASES:
        found = name if hasattr(returned, "shape") else type(returned).__name__
        raise OpError(op.label, f"for {port}, its function returned {found}, not real numbers")
    if 0 in returned.shape:
        raise OpError(op.label, f"for {port}, its function returned no element")
    return TrialOutput(
        tuple(map(int, returned.shape)) or (1,), ALIASES[name], ALIASES[name] in stand_ins
    )

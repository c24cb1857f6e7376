"""What becomes of each call: it is converted, listed as not converted, or needs no case."""

import json
import pkgutil
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import Enum, auto
from functools import cache
from importlib import import_module

from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces import kinds, ops
from hipclaim_scripts.workloads.traces.arguments import read_arguments, spelled
from hipclaim_scripts.workloads.traces.calls import Call, Converter, Tensor, Wrapper
from hipclaim_scripts.workloads.traces.nesting import Forest
from hipclaim_scripts.workloads.wanted import (
    Assuming,
    Conversion,
    Ignored,
    Refused,
    Unconverted,
    Wanted,
)

NO_STRIDES = "inputs are contiguous, but for a linear layer's weight: the trace has no strides"
NOTHING, WRAPS, PART = "computes nothing", "wraps other ops", "part of an op that is counted"


class _Within(Enum):
    WRAPPERS = auto()  # Or nothing at all.
    LINEAR = auto()  # A linear layer, in a trace that has no strides.
    LISTED = auto()  # An op with no converter, which stands for the others of its kind inside it.
    CONVERTED = auto()


@cache
def converters() -> Mapping[str, Converter]:
    names = (module.name for module in pkgutil.iter_modules(ops.__path__))
    modules = (import_module(f"{ops.__name__}.{name}") for name in names)
    return {
        name: converter
        for module in modules
        for name, converter in getattr(module, "CONVERTERS", {}).items()
    }


def conversions(forest: Forest) -> list[Conversion]:
    """In the order in which the calls first end. Each op is in the count of at least one."""
    calls = _Calls(forest)
    counts = Counter({(node, _Within.WRAPPERS): count for node, count in forest.roots.items()})
    found: list[Conversion] = []
    ignored: Counter[tuple[str, str]] = Counter()
    for at in reversed(range(len(forest.nodes))):  # So a node's count is whole when it is reached.
        for within in _Within:
            if not (count := counts.pop((at, within), 0)):
                continue
            results, inside = calls.fate(at, within)
            for result in reversed(results):
                if isinstance(result, Ignored):
                    ignored[result.name, result.reason] += count
                else:
                    found.append(result._replace(calls=count))
            for inner in forest.nodes[at].inner:
                counts[inner, inside] += count
    return [*reversed(found), *(Ignored(*key, count) for key, count in sorted(ignored.items()))]


class _Calls:
    def __init__(self, forest: Forest) -> None:
        read = [read_arguments(*head) if head.lists else ((), False) for head in forest.heads]
        heads = [Call(head.name, args) for head, (args, _) in zip(forest.heads, read, strict=True)]
        _check_recording(forest, heads)
        self._lacks_strides = [read[node.head][1] for node in forest.nodes]
        self._is_kernel = [not forest.heads[node.head].lists for node in forest.nodes]
        self._calls: list[Call] = []
        self._launches: list[bool] = []  # Whether there is a kernel anywhere inside.
        for head, inner in forest.nodes:
            called = tuple(self._calls[at] for at in inner if not self._is_kernel[at])
            kernels = tuple(self._calls[at].name for at in inner if self._is_kernel[at])
            self._calls.append(replace(heads[head], inner=called, kernels=kernels))
            self._launches.append(bool(kernels) or any(self._launches[at] for at in inner))

    def fate(self, at: int, within: _Within) -> tuple[list[Conversion], _Within]:
        """What one such call gives, and what those inside it are within."""
        call = self._calls[at]
        if self._is_kernel[at]:
            is_part = within in (_Within.LISTED, _Within.CONVERTED)
            return [] if is_part else [_stray_kernel(call.name)], within
        if call.name in kinds.IDLE:
            return [Ignored(call.name, NOTHING)], within
        if within is _Within.CONVERTED:
            return [Ignored(call.name, PART)], within
        wraps: list[Conversion] = [Ignored(call.name, WRAPS)]
        if kinds.is_redispatched(call):
            return wraps, within
        if call.name == "aten::linear" and self._lacks_strides[at]:
            return wraps, _Within.LINEAR
        if within is _Within.LINEAR and call.name in ("aten::mm", "aten::addmm"):
            call = _with_transposed_weight(call)
        if converter := converters().get(call.name):
            assumed = (NO_STRIDES,) * self._lacks_strides[at]
            try:
                return list(_converted(call, converter, assumed)), _Within.CONVERTED
            except Wrapper:
                return wraps, within
        # On a GPU, an op that computes launches a kernel.
        if kinds.only_wraps(call.name) or (self._launches[at] and not call.kernels):
            return wraps, within
        if within is _Within.LISTED:
            return [Ignored(call.name, PART)], within
        is_aten = call.name.startswith("aten::")
        listed = Unconverted(spelled(call), _why_not(call), name=call.name)
        return [listed], _Within.LISTED if is_aten or call.kernels else within


def _with_transposed_weight(call: Call) -> Call:
    at, args = 1 + (call.name == "aten::addmm"), list(call.args)
    if at < len(args) and isinstance(weight := args[at], Tensor) and len(weight.dims) == 2:
        args[at] = replace(weight, strides=(1, weight.dims[0]))
    return replace(call, args=tuple(args))


def _check_recording(forest: Forest, heads: list[Call]) -> None:
    if not any(head.lists for head in forest.heads):
        raise HipclaimError(
            "has no PyTorch ops; record it with "
            "torch.profiler.profile(activities=[ProfilerActivity.CPU, ...], record_shapes=True)"
        )
    if not any(head.args for head in heads):
        raise HipclaimError(
            "has no shapes; record it with torch.profiler.profile(record_shapes=True)"
        )


def _converted(call: Call, converter: Converter, assumed: tuple[str, ...]) -> Iterator[Conversion]:
    parts: list[Assuming | Refused] = []
    try:
        if not call.args:
            raise HipclaimError("its shapes are not recorded")
        for part in converter(call):
            parts.append(_storable(part) if isinstance(part, Assuming) else part)
    except HipclaimError as error:
        parts.append(Refused(str(error)))
    for part in parts:
        if isinstance(part, Assuming):
            yield Wanted(part.draft, spelled(call), 1, (*assumed, *part.assumed), call.name)
        else:
            yield Unconverted(spelled(call), part.reason, name=call.name)
    if not parts:
        yield Ignored(call.name, NOTHING)


def _storable(case: Assuming) -> Assuming | Refused:
    try:
        json.dumps(case.draft.graph, allow_nan=False)
    except ValueError:
        return Refused("an argument is infinite or NaN, and a graph's JSON has no such number")
    return case


def _why_not(call: Call) -> str:
    if re.match(r"triton_|cpp_fused|Torch-Compiled|CompiledFunction|## Call Compiled", call.name):
        return "a trace does not say what torch.compile's code computes"
    return "hipclaim has no graph for this op"


def _stray_kernel(name: str) -> Unconverted:
    if "GraphLaunch" in name:
        reason = "a graph's replay records no ops; trace a step that runs without the graph"
    else:
        reason = "a kernel that is no part of a known op, so the trace has no shapes for it"
    plain = name.removeprefix("void ").replace("(anonymous namespace)::", "")
    return Unconverted(name[:200], reason, name=re.split(r"[<(]", plain)[0][:80])

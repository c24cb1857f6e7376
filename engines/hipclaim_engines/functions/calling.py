"""Calling a graph's functions, node by node, on the lane's buffers."""

import mmap
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

import torch

from hipclaim import Buffer, Device, Graph, Tensor
from hipclaim.engine.supervision import Lender
from hipclaim_engines.functions.binding import Binding, bind
from hipclaim_engines.functions.results import (
    bits,
    fill_bytes,
    require_same_layout,
    require_written,
    results_of,
)
from hipclaim_engines.node_by_node import is_scalar
from hipclaim_engines.pytorch.allocator import UNGUARDED, lending
from hipclaim_engines.pytorch.backend import laid_out, shared, torch_device
from hipclaim_engines.pytorch.dtypes import held_as

Held = dict[int, torch.Tensor | float]  # By uid.
_ENDLESS = 2**30
_MAP_NORESERVE = 0x4000  # Python names it from 3.13 on.
_EAGER_SWITCHES = ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE")


class Calls:
    def __init__(self, graph: Graph, bindings: Sequence[Binding], device: Device) -> None:
        self._stored, self._bindings = graph.stored, bindings
        self._device, self._where = device, torch_device(device.kind)

    def run(self, buffers: Mapping[int, Buffer], lender: Lender) -> None:
        held: Held = {}
        for tensor in self._stored:
            buffer = buffers[tensor.uid]
            by_value = is_scalar(tensor) and buffer.value is not None
            held[tensor.uid] = _number(tensor, buffer.value) if by_value else shared(tensor, buffer)
        if lender.poison is None:
            self._call_all(held, None)
            return
        if "torch._dynamo" in sys.modules:
            for name in (name for name in _EAGER_SWITCHES if os.environ.get(name) == "1"):
                lender.warn(f"{name} is set, so what torch.compile would build was not checked")
        with lending(lender, self._device):
            self._call_all(held, lender)

    def rehearse(self) -> None:
        """On zeros in memory of its own, to see which kernels the functions launch."""
        held: Held = {}
        for tensor in self._stored:
            if is_scalar(tensor):
                held[tensor.uid] = _number(tensor, tensor.value)
            else:
                held[tensor.uid] = laid_out(tensor, self._zeros(tensor.nbytes))
        self._call_all(held, None)

    def _zeros(self, nbytes: int) -> torch.Tensor:
        """Strides may span more than the machine has, so only the pages in use take memory."""
        if self._where == "cuda":
            return torch.zeros(nbytes, dtype=torch.uint8, device=self._where)
        pages = mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE | _MAP_NORESERVE)
        return torch.frombuffer(pages, dtype=torch.uint8)

    def _call_all(self, held: Held, lender: Lender | None) -> None:
        """With no lender, nothing will be judged."""
        for binding in self._bindings:
            if lender and lender.wants_variety and binding.written:
                self._call_allocating(binding, held, lender)
            else:
                self._call(binding, held, lender)
        held.clear()  # Before the loans are counted.

    def _call_allocating(self, usual: Binding, held: Held, lender: Lender) -> None:
        """A function with an optional `out` has two paths, and its callers take both."""
        binding = bind(usual.node, usual.function, optional_outputs=False)
        try:
            self._call(binding, held, lender)
        except Exception:
            if left_out := sorted(set(usual.written) - set(binding.written)):
                lender.warn(f"it failed when left to allocate {', '.join(left_out)} itself")
            raise

    def _call(self, binding: Binding, held: Held, lender: Lender | None) -> None:
        node = binding.node
        for tensor in (node.ports[port] for port in binding.written):
            if tensor.uid not in held:
                held[tensor.uid] = self._empty(tensor)
        # Tensors of its own, since it may resize one or have it require a gradient.
        given = {port: _alias(held[t.uid]) for port, t in node.ports.items() if t.uid in held}
        with _compiled_or_failing():
            returned = binding.call(given)
        results = results_of(binding, returned, self._where)
        for port in binding.written:
            require_same_layout(port, given[port], held[node.ports[port].uid])
        if lender:
            self._wait()
            self._store(binding, results, held, lender)
        for port, result in results.items():
            held.setdefault(node.ports[port].uid, result)

    def _store(
        self, binding: Binding, results: dict[str, torch.Tensor], held: Held, lender: Lender
    ) -> None:
        copies, spent = [], []
        for port, result in results.items():
            tensor = binding.node.ports[port]
            target = held.get(tensor.uid)  # None for one that is virtual.
            is_view = any(_overlaps(result, each) for each in held.values())
            if port in binding.written:
                require_written(port, result, target)
                continue
            if not is_view and not lender.name(result.untyped_storage().data_ptr(), tensor.label):
                lender.note_unguarded(
                    f"the result {port} {UNGUARDED}: allocate it with PyTorch on the calling "
                    "thread and in no CUDA graph, or take it as a parameter called out"
                )
            if target is not None:
                # Another copy may overwrite a view.
                copies.append((bits(target), bits(result).clone() if is_view else bits(result)))
                spent += [] if is_view else [result]
        for target, source in copies:
            target.copy_(source)
        # A function that keeps its result's memory must not find the right answer there again.
        for result in spent:
            fill_bytes(result, lender.poison or 0)

    def _empty(self, tensor: Tensor) -> torch.Tensor:
        return torch.empty(tensor.dims, dtype=held_as(tensor), device=self._where)

    def _wait(self) -> None:
        """For every stream, since the results are read on one."""
        if self._where == "cuda":
            torch.cuda.synchronize()


def _overlaps(result: torch.Tensor, other: torch.Tensor | float) -> bool:
    if not isinstance(other, torch.Tensor):
        return False
    storage = other.untyped_storage()
    return bool(0 <= result.data_ptr() - storage.data_ptr() < storage.nbytes())


def _alias(value: torch.Tensor | float) -> torch.Tensor | float:
    return value.detach() if isinstance(value, torch.Tensor) else value


def _number(tensor: Tensor, value: float | None) -> float:
    return float(value or 0) if tensor.type.is_float else int(value or 0)


def _compiled_or_failing() -> AbstractContextManager[object]:
    """After eight recompiles, or on an error if so told, Dynamo runs the eager code in silence."""
    if (config := sys.modules.get("torch._dynamo.config")) is None:
        return nullcontext()
    patch: AbstractContextManager[object] = config.patch(
        recompile_limit=_ENDLESS,
        accumulated_recompile_limit=_ENDLESS,
        fail_on_recompile_limit_hit=True,
        suppress_errors=False,
    )
    return patch

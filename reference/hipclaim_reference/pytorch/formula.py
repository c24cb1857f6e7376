"""A PyTorch formula on one set of inputs, as the run that `derive` repeats."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from hipclaim.graph.node import Node
from hipclaim.ops.user.calls import OpError, blamed
from hipclaim.ops.user.op import UserOp
from hipclaim.ops.user.results import Marks
from hipclaim.ops.user.torch_calls import default_settings
from hipclaim_reference.bounds.noise import Noise
from hipclaim_reference.pytorch.dtypes import DTYPES, widened
from hipclaim_reference.pytorch.tape import Tape, default_type
from hipclaim_reference.pytorch.typed import Spellings, Typed, Typing

_MOST_CACHED_BYTES = 2**30


@contextmanager
def working_on(device: torch.device, op: UserOp) -> Iterator[None]:
    """For all that makes tensors. On a GPU, work goes to the stream of hipclaim's own kernels."""
    with ExitStack() as stack:
        stack.enter_context(default_settings())
        if device.type == "cuda":
            stack.callback(_release_cache, device)
            stack.enter_context(torch.cuda.stream(torch.cuda.default_stream(device)))
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            if not _is_out_of_memory(error):
                raise
            traceback.clear_frames(error.__traceback__)
            where = "GPU" if device.type == "cuda" else "host"
            why = f"its formula, in fp64, does not fit in the {where}'s memory: try smaller dims"
            raise OpError(op.label, why) from None


def _release_cache(device: torch.device) -> None:
    """PyTorch keeps what was freed, out of reach of the lane and its other workers."""
    if torch.cuda.memory_reserved(device) > _MOST_CACHED_BYTES:
        torch.cuda.empty_cache()


def _is_out_of_memory(error: BaseException | None) -> bool:
    if isinstance(error, OpError):
        return _is_out_of_memory(error.__context__)
    words = ("out of memory", "can't allocate memory", "ALLOC_FAILED")
    is_said = isinstance(error, RuntimeError) and any(each in str(error) for each in words)
    return is_said or isinstance(error, MemoryError)


class Formula:
    """The inputs, and the bounds of those that other nodes computed, are fp64 on one device."""

    def __init__(
        self, op: UserOp, node: Node, inputs: Mapping[str, Tensor], errors: Mapping[str, Tensor]
    ) -> None:
        self._op, self._node, self._inputs, self._errors = op, node, inputs, errors
        self._tape: Tape | None = None
        self.marks: dict[str, Marks] = {}  # Of the run with no noise.

    def __call__(self, noise: Noise) -> dict[str, Tensor]:
        try:
            if self._tape and self._tape.can_repeat:
                with blamed(self._op.label, "its function"), default_type(torch.float64):
                    found = self._tape.repeat(noise)
            else:
                found = self._recorded(noise)
        except OpError as error:
            if _is_out_of_memory(error):
                error.__context__ = error.__traceback__ = None  # They hold the tensors.
                raise MemoryError from None  # Which `derive` does not take for the noise's doing.
            raise
        for port, marks in self.marks.items():
            for at, _ in marks:  # Whatever is there must not sway the other elements' bounds.
                found[port] = found[port].masked_fill(at, 0)
        return {port: found[port].reshape(t.dims) for port, t in self._node.outputs.items()}

    def _recorded(self, noise: Noise) -> dict[str, Tensor]:
        op, ports = self._op, self._node.inputs
        device = next(iter(self._inputs.values())).device
        tape = Tape(noise, device, takes_apart=not op.bounds.keys() >= set(op.outputs))
        tensors = {}
        for port, tensor in ports.items():
            dtype, error = DTYPES[tensor.dtype], self._errors.get(port)
            make = partial(_input, self._inputs[port], error, widened(dtype))
            tensors[port] = Typed(tape.source(make, dtype, is_noisy=error is not None), dtype)
        typing = Typing(tape, tensors.values())
        with tape, typing, Spellings(typing):
            results, marks = op.call(op.arguments(tensors, self._node.attrs))
        results = {port: self._checked(port, result) for port, result in results.items()}
        with tape:
            types = {port: DTYPES[tensor.dtype] for port, tensor in self._node.outputs.items()}
            found = {port: typing.settled(results[port], types[port]) for port in results}
        if noise.is_silent:
            self.marks = {
                port: [(typing.typed(torch.as_tensor(mask)).wide, mark) for mask, mark in listed]
                for port, listed in marks.items()
            }
        tape.finish(found, types)
        self._tape = self._tape or tape
        return found

    def _checked(self, port: str, returned: Any) -> Tensor:
        dims = self._node.ports[port].dims
        if isinstance(returned, bool | int | float):
            returned = torch.tensor(returned, dtype=torch.float64, device="cpu")
        if not isinstance(returned, Tensor):
            found = f"{type(returned).__name__}, not a tensor"
        elif returned.is_complex():
            found = "complex numbers: return torch.view_as_real of them"
        elif (tuple(returned.shape) or (1,)) != dims:
            found = f"the shape {list(returned.shape)}, but the case has {list(dims)}"
        else:
            return returned
        raise OpError(self._op.label, f"for {port}, its function returned {found}")


def _input(values: Tensor, error: Tensor | None, dtype: torch.dtype, noise: Noise) -> Tensor:
    """A copy, which the formula may change."""
    if dtype.is_floating_point:
        noisy = noise.input(values, error)
        return noisy.clone() if noisy is values else noisy.contiguous()
    if error is not None:
        noise.stepped()
        values = noise.input(values, error).round()
    return values.to(dtype)

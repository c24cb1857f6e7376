"""A formula's run in fp64, recorded as small steps that can be repeated with other noise."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils.weak import WeakIdKeyDictionary

from hipclaim_reference.bounds.noise import Noise, Unseen
from hipclaim_reference.pytorch.complex_numbers import COMPLEX
from hipclaim_reference.pytorch.dtypes import is_inexact, is_narrow, widened
from hipclaim_reference.pytorch.fused import FUSED
from hipclaim_reference.pytorch.indices import MASK_TYPES, require_in_range
from hipclaim_reference.pytorch.steps import RULES, Rule, is_real, laid_out, moved

aten = torch.ops.aten
_SPENT_OPTIONS = ("alpha", "beta", "rounding_mode", "pin_memory")
_COMPLEX_MOVES = ("_to_copy", "copy_", "empty", "empty_like", "new_empty", "index_put")
_REARRANGING = ("cat", "stack", "clone", "_unsafe_view", "flip", "roll", "index_select", "where")
_MIXING = ("add", "sub", "mul", "div", "mm", "bmm", "mv", "dot", "convolution")
_INDEXING = ("index", "_unsafe_index")


class Mode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing is compiled while a formula runs, and Dynamo takes seconds to load."""
        return False


def mapped(change: Callable[[Any], Any], kind: Any, value: Any) -> Any:
    """Of an operator's arguments or results. PyTorch's own `tree_map` is ten times as slow."""
    if isinstance(value, kind):
        return change(value)
    if type(value) is dict:
        return {name: mapped(change, kind, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [mapped(change, kind, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def tensors_in(value: Any) -> list[Tensor]:
    found: list[Tensor] = []
    mapped(found.append, Tensor, value)
    return found


@contextmanager
def default_type(dtype: torch.dtype) -> Iterator[None]:
    """It is that of a quotient of integers, for one."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


class _Slot(NamedTuple):
    """Stands for a tensor that a step made."""

    number: int


@dataclass
class _Step:
    call: Callable[..., Any]  # It takes the noise first.
    args: Any
    kwargs: Any
    op: Any
    results: list[_Slot] = field(default_factory=list)
    last_uses: list[_Slot] = field(default_factory=list)


class Tape(Mode):
    """While it is active, operators on its own tensors are taken apart, run and recorded."""

    def __init__(self, noise: Noise, device: torch.device, takes_apart: bool) -> None:
        """Unless it `takes_apart`, any operator will do, and there may be no noise."""
        super().__init__()
        # False once Python has seen a value that noise can change.
        self.can_repeat = True
        self.is_single = False  # Whether the formula sees the present operator in fp32 or less.
        self._noise, self._device, self._takes_apart = noise, device, takes_apart
        self._steps: list[_Step] = []
        self._slots = WeakIdKeyDictionary()
        self._count = 0
        self._opened: set[Any] = set()  # Some decompositions lead back to their own operator.
        # By storage: whether noise can change it, and whether it is made from 16 bits or fewer.
        self._noisy: dict[int, bool] = {}
        self._narrow: dict[int, bool] = {}
        self._outputs: Mapping[str, Any] = {}

    def __contains__(self, tensor: Tensor) -> bool:
        return tensor in self._slots

    def source(
        self, make: Callable[[Noise], Tensor], dtype: torch.dtype, is_noisy: bool = False
    ) -> Tensor:
        """A tensor from outside, which stands for one of `dtype`. The tape must not be active."""
        tensor: Tensor = self._recorded(partial(_made, make), (), {})
        self._narrow[storage_of(tensor)] = is_narrow(dtype)
        self._noisy[storage_of(tensor)] |= is_noisy
        return tensor

    def constant(self, tensor: Tensor, dtype: torch.dtype) -> Tensor:
        return self.source(partial(_constant, tensor, self._device), dtype)

    def reinterpreted(self, tensor: Tensor, source: torch.dtype, target: torch.dtype) -> Tensor:
        """The bits that it has as one type, read as another."""

        def read(noise: Noise, wide: Tensor) -> Tensor:
            if source.is_floating_point:
                noise.stepped()
            return wide.to(source).view(target).to(widened(target), copy=True)

        with _disable_current_modes():
            bits: Tensor = self._recorded(read, (tensor,), {})
        self._narrow[storage_of(bits)] = is_narrow(target)
        return bits

    def note_read(self, tensors: Iterable[Tensor]) -> None:
        if any(self._noisy[storage_of(tensor)] for tensor in tensors):
            self.can_repeat = False

    def finish(self, outputs: Mapping[str, Tensor], types: Mapping[str, torch.dtype]) -> None:
        """Finds each tensor's last use, and drops each cast that is an output's own rounding."""
        self._outputs = {port: self._slots[tensor] for port, tensor in outputs.items()}
        # The types of the outputs to which a tensor is moved; and None, if it has another use.
        uses: dict[_Slot, set[torch.dtype | None]] = {}
        for port, slot in self._outputs.items():
            uses.setdefault(slot, set()).add(types[port])
        for step in reversed(self._steps):
            ends = {end for slot in step.results for end in uses.get(slot, ())}
            cast = step.kwargs.get("dtype") if step.op is aten._to_copy.default else None
            if cast and cast.is_floating_point and cast.itemsize == 2 and ends == {cast}:
                step.kwargs["dtype"] = torch.float64
            name = step.op and step.op.overloadpacket.__name__
            rearranges = name in _REARRANGING or (name and step.op.is_view)
            read: list[_Slot] = []
            mapped(read.append, _Slot, (step.args, step.kwargs))
            step.last_uses = list({*read, *step.results} - uses.keys())
            for slot in read:
                uses.setdefault(slot, set()).update(ends if rearranges else {None})

    def repeat(self, noise: Noise) -> Any:
        """The outputs. Each tensor is freed after its last use."""
        live: dict[_Slot, Tensor] = {}
        for step in self._steps:
            args, kwargs = mapped(live.__getitem__, _Slot, (step.args, step.kwargs))
            results = tensors_in(step.call(noise, *args, **kwargs))
            live.update(zip(step.results, results, strict=True))
            del args, kwargs, results
            for slot in step.last_uses:
                del live[slot]
        return mapped(live.__getitem__, _Slot, self._outputs)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = op.overloadpacket.__name__, dict(kwargs or {})
        # Attention is tagged so for its dropout, which shows once it is taken apart.
        if torch.Tag.nondeterministic_seeded in op.tags and "attention" not in name:
            raise ValueError(f"{op.overloadpacket} is random: make its numbers an input")
        if op.namespace == "prims":
            return self._in_steps(op.impl_aten, args, kwargs)
        if "device" in kwargs:
            kwargs["device"] = self._device
        if name != "_to_copy":
            args, kwargs = mapped(widened, torch.dtype, (args, kwargs))
        if not (self._takes_apart or name == "_to_copy" or "attention" in name):
            return self._step(moved, op, args, kwargs)
        if op.namespace == "aten":
            done = self._known(op, name, args, kwargs)
            if done is not NotImplemented:
                return done
        done = self._in_steps(op.decompose, args, kwargs)
        if done is NotImplemented and op in decomposition_table and op not in self._opened:
            self._opened.add(op)
            try:
                done = self._in_steps(decomposition_table[op], args, kwargs)
            finally:
                self._opened.remove(op)
        if done is NotImplemented:
            raise Unseen(str(op.overloadpacket))
        return done

    def _known(self, op: Any, name: str, args: Any, kwargs: Any) -> Any:
        if name != "_to_copy" and op.has_kernel_for_dispatch_key("CompositeImplicitAutograd"):
            return NotImplemented
        if returns_its_target(op) and name != "copy_" and torch.Tag.inplace_view not in op.tags:
            return self._in_steps(partial(_by_copy, op), args, kwargs)
        tensors, rule = tensors_in((args, kwargs)), RULES.get(name)
        is_complex = any(tensor.is_complex() for tensor in tensors)
        is_complex |= any(isinstance(arg, complex) for arg in args)
        if name in FUSED:
            done = self._in_steps(FUSED[name], args, kwargs)
            if done is not NotImplemented:
                return done
            kwargs = {key: value for key, value in kwargs.items() if key not in _SPENT_OPTIONS}
            if name in ("add", "sub"):
                args = args[:2]
        if op.is_view or torch.Tag.inplace_view in op.tags:
            rule = moved
        elif is_complex and name in COMPLEX:
            return self._in_steps(COMPLEX[name], args, kwargs)
        elif is_complex and rule not in (None, moved) and name not in _COMPLEX_MOVES:
            raise Unseen(f"{op.overloadpacket} of complex numbers")
        elif rule is None and _is_on_integers(op, tensors, args, kwargs):
            rule = moved
        return self._step(rule, op, args, kwargs) if rule else NotImplemented

    def _in_steps(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        with self:
            return function(*args, **kwargs)

    def _step(self, rule: Rule, op: Any, args: Any, kwargs: Any) -> Any:
        args, kwargs = mapped(self._own, Tensor, (args, kwargs))
        tensors = tensors_in((args, kwargs))
        if op.overloadpacket.__name__ in _INDEXING:
            self.note_read(t for t in tensors[1:] if t.dtype in MASK_TYPES)
        elif {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*op.tags}:
            self.note_read(tensors)
        are_narrow = [any(self._narrow[storage_of(t)] for t in tensors_in(arg)) for arg in args]
        done = self._recorded(
            partial(_applied, rule, op, are_narrow, self.is_single), args, kwargs, op
        )
        makes_narrow = any(are_narrow) or is_narrow(kwargs.get("dtype") or torch.float64)
        for tensor in tensors_in(done):
            self._narrow[storage_of(tensor)] = makes_narrow and is_inexact(tensor.dtype)
        return done

    def _own(self, tensor: Tensor) -> Tensor:
        return tensor if tensor in self else self.constant(tensor, tensor.dtype)

    def _recorded(self, call: Callable[..., Any], args: Any, kwargs: Any, op: Any = None) -> Any:
        is_noisy = any(self._noisy[storage_of(tensor)] for tensor in tensors_in((args, kwargs)))
        slots, named_slots = mapped(self._slots.__getitem__, Tensor, (args, kwargs))
        step = _Step(call, slots, named_slots, op)
        done = call(self._noise, *args, **kwargs)
        for tensor in tensors_in(done):
            self._count += 1
            self._slots[tensor] = _Slot(self._count)
            self._noisy[storage_of(tensor)] = is_noisy or is_inexact(tensor.dtype)
            step.results.append(self._slots[tensor])
        self._steps.append(step)
        return done


def storage_of(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _constant(tensor: Tensor, device: torch.device, noise: Noise) -> Tensor:
    wide = tensor.detach().to(device, widened(tensor.dtype), copy=True).resolve_conj()
    if is_inexact(wide.dtype):
        reals = torch.view_as_real(wide) if wide.is_complex() else wide
        reals.copy_(noise.constant(reals))
    return wide


def _applied(
    rule: Rule,
    op: Any,
    are_narrow: list[bool],
    is_single: bool,
    noise: Noise,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """A number, or a table that meets 16-bit values, is held in the type of the step."""
    name = op.overloadpacket.__name__
    require_in_range(name, args)
    noise.begin_step(any(are_narrow), is_single)
    holds_tables = noise.may_narrow and any(are_narrow) and name in _MIXING

    def held(arg: Any, is_held: bool) -> Any:
        is_table = holds_tables and not is_held and is_real(arg)
        return laid_out(noise.constant(arg), arg) if is_table else arg

    if name != "arange" and "upsample" not in name:  # Their numbers give sizes and places.
        args = tuple(noise.constant(arg) if type(arg) is float else arg for arg in args)
    return rule(noise, op, *map(held, args, are_narrow), **kwargs)


def _made(make: Callable[..., Tensor], noise: Noise, *args: Any) -> Tensor:
    noise.begin_step(False)
    return make(noise, *args)


def _is_on_integers(op: Any, tensors: list[Tensor], args: Any, kwargs: Any) -> bool:
    if any(is_inexact(tensor.dtype) for tensor in tensors):
        return False
    require_in_range(op.overloadpacket.__name__, args)
    return not any(is_inexact(tensor.dtype) for tensor in tensors_in(op(*args, **kwargs)))


def returns_its_target(op: Any) -> bool:
    """Whether it works in place, or takes `out`."""
    returns = op._schema.returns
    return bool(returns and returns[0].alias_info and returns[0].alias_info.is_write)


def _by_copy(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    """An operator that works in place or takes `out`, by way of the one that returns a result."""
    name = op.overloadpacket.__name__
    outs = [kwargs.pop(argument.name) for argument in op._schema.arguments if argument.is_out]
    if not hasattr(aten, name := name.removesuffix("_")):
        raise Unseen(str(op.overloadpacket))
    results = tensors_in(getattr(aten, name)(*args, **kwargs))
    for out, result in zip(outs, results, strict=False):
        if out.shape != result.shape:
            out.resize_(result.shape)
    done = [out.copy_(result) for out, result in zip(outs or args[:1], results, strict=True)]
    return done[0] if len(done) == 1 else tuple(done)

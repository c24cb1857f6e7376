"""What a formula sees: tensors of the case's types, each in front of an fp64 one on a tape."""

from collections.abc import Callable, Collection
from functools import reduce
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils.weak import WeakIdKeyDictionary

from hipclaim.ops.user.torch_calls import OnDevice
from hipclaim_reference.pytorch.dtypes import holds, is_inexact
from hipclaim_reference.pytorch.functional import REPLACED
from hipclaim_reference.pytorch.steps import RULES, moved
from hipclaim_reference.pytorch.tape import (
    Mode,
    Tape,
    default_type,
    mapped,
    returns_its_target,
    storage_of,
    tensors_in,
)

aten = torch.ops.aten
_CASTS = (Tensor.to, Tensor.type, Tensor.type_as, Tensor.half, Tensor.bfloat16)
_FROM_DATA = (torch.tensor, torch.as_tensor, Tensor.new_tensor)
_ABOUT_TYPES = (aten.promote_types.default, aten.can_cast.default, aten.result_type.Scalar_Scalar)
_ESCAPES = (Tensor.numpy, Tensor.__array__, Tensor.data_ptr, Tensor.__dlpack__)


class Typed(Tensor):  # type: ignore[misc]
    """It claims to be on the CPU, so that PyTorch takes the same path on every lane."""

    wide: Tensor
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, wide: Tensor, dtype: torch.dtype) -> "Typed":
        typed: Typed = Tensor._make_wrapper_subclass(
            cls, wide.shape, wide.stride(), wide.storage_offset(), dtype=dtype, device="cpu"
        )
        typed.wide = wide
        return typed

    @classmethod
    def __torch_dispatch__(cls, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError("a formula made this tensor, and must not keep it, as a cache does")

    def __repr__(self) -> str:
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            return repr(self.wide.to(self.dtype))


class Typing(Mode):
    """Gives each result the type that PyTorch would. A narrowing becomes a step of its own."""

    def __init__(self, tape: Tape, inputs: Collection[Typed]) -> None:
        super().__init__()
        self.tape, self._given = tape, {tensor.dtype for tensor in inputs}
        self._working_bytes = 8 if torch.float64 in self._given else 4
        self._inputs = {storage_of(tensor.wide) for tensor in inputs}
        # Storages of a 16-bit type that were written. What is read back from one has been cast,
        # and what stays there is rounded as any output is. Each is kept, so that its key is too.
        self._written: dict[int, Tensor] = {}
        self._constants = WeakIdKeyDictionary()

    def typed(self, tensor: Tensor) -> Typed:
        """A constant is copied, so that no run changes it for the next."""
        if isinstance(tensor, Typed) and tensor.wide in self.tape:
            return tensor
        if tensor not in self._constants:
            with _disable_current_modes():
                plain = tensor.wide if isinstance(tensor, Typed) else tensor
                self._constants[tensor] = Typed(
                    self.tape.constant(plain, tensor.dtype), tensor.dtype
                )
        typed: Typed = self._constants[tensor]
        return typed

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():  # `torch.from_numpy` gets here with `Spellings` on.
            return self._dispatched(op, args, kwargs)

    def _dispatched(self, op: Any, args: Any, kwargs: Any) -> Any:
        if op in _ABOUT_TYPES:
            with _disable_current_modes():
                return op(*args)
        args, kwargs = mapped(self.typed, Tensor, (args, kwargs or {}))
        if op is aten.view.dtype and any(map(is_inexact, (args[0].dtype, args[1]))):
            return self._reinterpreted(*args)
        if op.overloadpacket in (aten.nan_to_num, aten.nan_to_num_) and args[0].is_floating_point():
            args = _with_limits(*args)
        written = _targets(op, args, kwargs)

        def read(typed: Typed) -> Tensor:
            is_read = not (op.is_view or any(typed is target for target in written))
            if is_read and self._written and storage_of(typed.wide) in self._written:
                return aten._to_copy.default(typed.wide, dtype=typed.dtype)
            return typed.wide

        wide_args, wide_kwargs = mapped(read, Tensor, (args, kwargs))
        if op is aten._to_copy.default and is_inexact(kwargs.get("dtype") or args[0].dtype):
            wide_kwargs["dtype"] = _wide_or_cast(args[0].dtype, kwargs.get("dtype"))
        seen = kwargs.get("dtype") or _promoted(tensors_in(args)) or torch.float32
        self.tape.is_single = _real(seen) != torch.float64
        with default_type(torch.float64):
            if written and not _only_moves(op) and storage_of(written[0].wide) in self._written:
                _round_in_place(written[0])
            done = op(*wide_args, **wide_kwargs)
            if written:
                for target in written:
                    self._change(op, target, _promoted(tensors_in(args)))
                return tuple(written) if len(written) > 1 else written[0]
            return mapped(lambda wide: self._result(op, wide, args, kwargs), Tensor, done)

    def _result(self, op: Any, wide: Tensor, args: Any, kwargs: Any) -> Typed:
        if not is_inexact(wide.dtype):
            return Typed(wide, wide.dtype)
        operands = _promoted(tensors_in((args, kwargs)))
        dtype = _real(kwargs.get("dtype") or operands or torch.float32)
        if wide.is_complex():
            return Typed(wide, dtype.to_complex())
        if op is not aten._to_copy.default and not op.is_view:
            is_made = operands is None or "full" in op.overloadpacket.__name__
            if self._rounds(op, torch.float32 if is_made else operands, dtype):
                wide = aten._to_copy.default(wide, dtype=dtype)
        return Typed(wide, dtype)

    def _change(self, op: Any, target: Typed, operands: torch.dtype | None) -> None:
        wide = target.wide
        if (target.shape, target.stride()) != (wide.shape, wide.stride()):
            with no_dispatch():
                storage = Typed(wide, target.dtype).untyped_storage()
                layout = wide.storage_offset(), wide.shape, wide.stride()
                aten.set_.source_Storage_storage_offset(target, storage, *layout)
        if torch.Tag.inplace_view in op.tags or not wide.is_floating_point():
            return
        rounds = self._rounds(op, operands or target.dtype, target.dtype)
        if target.dtype.itemsize == 2 and (rounds or storage_of(wide) in self._inputs):
            self._written[storage_of(wide)] = wide
        elif rounds:
            _round_in_place(target)

    def _rounds(self, op: Any, operands: torch.dtype, dtype: torch.dtype) -> bool:
        """A plan declares that it rounds intermediates to its inputs' types. Arithmetic in a
        narrow type that the formula itself brought in is a cast."""
        is_foreign = dtype.itemsize < self._working_bytes and dtype not in self._given
        return not holds(dtype, operands) or (is_foreign and not _only_moves(op))

    def settled(self, tensor: Tensor, dtype: torch.dtype) -> Tensor:
        """The fp64 values of a result that is stored as `dtype`. The tape must be active."""
        typed = self.typed(tensor)
        if typed.dtype != dtype and storage_of(typed.wide) in self._written:
            return aten._to_copy.default(typed.wide, dtype=typed.dtype)
        return typed.wide

    def _reinterpreted(self, tensor: Typed, dtype: torch.dtype) -> Typed:
        """No alias, since the tensor behind has other bits."""
        if dtype == tensor.dtype:
            return Typed(aten.alias.default(tensor.wide), dtype)
        with default_type(torch.float64):
            return Typed(self.tape.reinterpreted(tensor.wide, tensor.dtype, dtype), dtype)


def _with_limits(x: Typed, nan: Any = None, high: Any = None, low: Any = None) -> tuple[Any, ...]:
    limits = torch.finfo(x.dtype)
    return x, nan, limits.max if high is None else high, limits.min if low is None else low


def _targets(op: Any, args: Any, kwargs: Any) -> list[Typed]:
    """The tensors that an operator writes."""
    if not returns_its_target(op):
        return []
    outs = [kwargs[argument.name] for argument in op._schema.arguments if argument.is_out]
    return tensors_in(outs or args[0])


def _only_moves(op: Any) -> bool:
    name = op.overloadpacket.__name__.removesuffix("_")
    is_move = RULES.get(name) is moved or name in ("copy", "index_put", "scatter")
    return is_move or torch.Tag.inplace_view in op.tags


def _round_in_place(tensor: Typed) -> None:
    tensor.wide.copy_(aten._to_copy.default(tensor.wide, dtype=tensor.dtype))


def _wide_or_cast(source: torch.dtype, target: torch.dtype | None) -> torch.dtype:
    """A cast to a tensor's own type counts too: it says that a kernel may round there."""
    if target and target.is_complex:
        return torch.complex128
    if target is None:
        return torch.complex128 if source.is_complex else torch.float64
    is_widening = source.is_floating_point and source != target and holds(target, source)
    return torch.float64 if is_widening else target


def _real(dtype: torch.dtype) -> torch.dtype:
    return dtype.to_real() if dtype.is_complex else dtype


def _promoted(tensors: list[Tensor]) -> torch.dtype | None:
    """Of those that are floating. A tensor with no axes counts only if it has no other beside."""
    inexact = [tensor for tensor in tensors if is_inexact(tensor.dtype)]
    types = {_real(t.dtype) for t in [t for t in inexact if t.ndim] or inexact}
    if len(types) > 1:  # PyTorch promotes no 8-bit type.
        types = {dtype for dtype in types if dtype.itemsize > 1} or {torch.float32}
    return reduce(torch.promote_types, types) if types else None


class Spellings(OnDevice):
    """What only shows above PyTorch's dispatcher."""

    def __init__(self, typing: Typing) -> None:
        super().__init__("cpu")
        self._typing = typing

    def placed(self, tensor: Tensor) -> Tensor:
        is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(tensor)  # By `torch.vmap`.
        return tensor if is_wrapped else self._typing.typed(tensor)

    def call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        if function in _ESCAPES:
            raise ValueError(f"{function.__name__}() leaves PyTorch, which a formula must not do")
        if function is Tensor.tolist:
            return self._listed(args[0])
        if function is Tensor.__format__:
            return repr(args[0]) if args[0].ndim else format(self._listed(args[0]), args[1])
        if function in (torch.tensor_split, Tensor.tensor_split):  # It reads an argument's memory.
            args = (args[0], *mapped(self._listed, Typed, args[1:]))
        if function in _FROM_DATA:
            return self._from_data(function, args, kwargs)
        done = REPLACED.get(function, function)(*args, **kwargs)
        if function in _CASTS and done is args[0] and _names_narrow_type(function, args, kwargs):
            return aten._to_copy.default(done, dtype=done.dtype)
        return done

    def _listed(self, tensor: Typed) -> Any:
        self._typing.tape.note_read([tensor.wide])
        with _disable_current_modes():
            return tensor.wide.tolist()

    def _from_data(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        *before, data = args[: 2 if function is Tensor.new_tensor else 1] or [kwargs.pop("data")]
        dtype = kwargs.get("dtype") or (before[0].dtype if before else None)
        if isinstance(data, Tensor):
            return data.to(dtype or data.dtype, copy=function is not torch.as_tensor)
        data = mapped(self._listed, Typed, data)
        if dtype and dtype.is_floating_point:
            return torch.tensor(data, dtype=torch.float64, device="cpu").to(dtype)
        return function(*before, data, *args[len(before) + 1 :], **kwargs)


def _names_narrow_type(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> bool:
    given = (*args[1:], *kwargs.values())
    is_named = function is not Tensor.to or any(isinstance(a, torch.dtype | Tensor) for a in given)
    return bool(is_named and args[0].is_floating_point() and args[0].dtype.itemsize == 2)

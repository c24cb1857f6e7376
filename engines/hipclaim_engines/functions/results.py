"""What a function returned: whether it is what the op gives, and putting it where it is judged."""

from collections.abc import Mapping

import torch

from hipclaim import Tensor
from hipclaim.engine.supervision import BadResult
from hipclaim_engines.functions.binding import Binding
from hipclaim_engines.pytorch.dtypes import held_as

_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def results_of(binding: Binding, returned: object, where: str) -> dict[str, torch.Tensor]:
    """By port. An output that the function was given is here only if it was returned as well."""
    tensors, op = binding.node.outputs, binding.node.op
    assert op is not None
    found = by_port(binding, returned)
    return {port: _checked(port, found[port], tensors[port], where, op.is_users) for port in found}


def require_same_layout(port: str, given: torch.Tensor, lanes: torch.Tensor) -> None:
    """PyTorch resizes an `out` of other dims, and then writes it in another order."""
    given = given if given.shape else given.view(1)
    if given.shape != lanes.shape:
        raise BadResult(f"{port} was resized from {list(lanes.shape)} to {list(given.shape)}")
    if not _is_same_memory(given, lanes):
        raise BadResult(f"{port} was given other memory or strides, and not written in place")


def require_written(port: str, returned: torch.Tensor, lanes: torch.Tensor) -> None:
    """Only the lane's is judged, so the function's caller must not be handed other values."""
    if not _is_same_memory(returned, lanes) and not torch.equal(bits(returned), bits(lanes)):
        raise BadResult(f"the function returned a new {port}, but must write the one it is given")


def fill_bytes(tensor: torch.Tensor, byte: int) -> None:
    size = tensor.itemsize
    with torch.inference_mode():  # It may have been made in that mode.
        bits(tensor).fill_(int.from_bytes(bytes([byte]) * size, signed=size > 1))


def _is_same_memory(a: torch.Tensor, b: torch.Tensor) -> bool:
    strides = zip(a.shape, a.stride(), b.stride(), strict=True)
    return a.data_ptr() == b.data_ptr() and all(size == 1 or s == t for size, s, t in strides)


def bits(tensor: torch.Tensor) -> torch.Tensor:
    """Copying or comparing floats or booleans need not keep a poison as it is."""
    return tensor.view(_INTEGERS[tensor.itemsize])


def by_port(binding: Binding, returned: object) -> dict[str, object]:
    outputs, node = binding.outputs, binding.node
    owed = tuple(port for port in outputs if port not in binding.written)
    if isinstance(returned, Mapping):
        if not set(owed) <= returned.keys() <= set(outputs):
            raise _miscounted(f"a dict of {', '.join(map(str, returned)) or 'nothing'}", owed)
        return dict(returned)
    values = list(returned) if isinstance(returned, tuple | list) else [returned]
    if not owed and not any(isinstance(value, torch.Tensor) for value in values):
        return {}  # Such as the kernel that a Triton launch returns.
    if returned is None:
        raise _miscounted("None", owed)
    assert node.op is not None
    pure = tuple(port for port in outputs if port not in node.inputs)
    for ports in (outputs, owed, pure, node.op.outputs):
        if len(values) == len(ports):
            return {port: v for port, v in zip(ports, values, strict=True) if port in outputs}
    raise _miscounted(f"{len(values)} result{'s' * (len(values) != 1)}", owed or outputs)


def _miscounted(what: str, owed: tuple[str, ...]) -> BadResult:
    wanted = f"it must return {', '.join(owed)}, or take a parameter called out"
    return BadResult(f"the function returned {what}, but {wanted}")


def _checked(port: str, result: object, tensor: Tensor, where: str, is_users: bool) -> torch.Tensor:
    if not isinstance(result, torch.Tensor):
        kind = "None" if result is None else f"of type {type(result).__name__}"
        raise BadResult(f"{port} is {kind}, but must be a PyTorch tensor")
    if result.layout is not torch.strided:
        raise BadResult(f"{port} has the layout {result.layout}, but must be dense")
    if result.device.type != where:
        raise BadResult(f"{port} is on the device {result.device}, but must be on {where}")
    if result.dtype != held_as(tensor):
        found = f"{port} has the type {result.dtype}, but must have {held_as(tensor)}"
        meant = f'if that type is meant, give the op types={{"{port}": {result.dtype}}}'
        raise BadResult(f"{found}\n{meant}" if is_users else found)
    # A graph has no tensor of rank 0.
    if (result.shape or (1,)) != tensor.dims:
        raise BadResult(f"{port} has dims {list(result.shape)}, but must have {list(tensor.dims)}")
    plain = result.detach().resolve_neg()
    return plain if plain.shape else plain.view(1)

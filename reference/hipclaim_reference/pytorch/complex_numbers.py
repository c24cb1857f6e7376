"""Complex arithmetic, in real steps."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def _complex_product(a: Any, b: Any) -> Tensor:
    (p, q), (r, s) = _parts(a), _parts(b)
    if q is None or s is None:
        return torch.complex(p * r, p * s if q is None else q * r)
    return torch.complex(p * r - q * s, p * s + q * r)


def _parts(z: Any) -> tuple[Any, Any]:
    """A real number has no second part."""
    if isinstance(z, Tensor):
        return torch.view_as_real(z).unbind(-1) if z.is_complex() else (z, None)
    return (z.real, z.imag) if isinstance(z, complex) else (z, None)


def _complex_sum(a: Any, b: Any) -> Tensor:
    (p, q), (r, s) = _parts(a), _parts(b)
    real = p + r
    return torch.complex(real, sum((x for x in (q, s) if x is not None), torch.zeros_like(real)))


def _partwise(op: Any) -> Callable[..., Tensor]:
    return lambda z, *args, **kwargs: torch.complex(*(op(p, *args, **kwargs) for p in _parts(z)))


def _complex_quotient(a: Any, b: Any) -> Tensor:
    r, s = _parts(b)
    if s is None:
        return _partwise(torch.div)(a, r)
    return _partwise(torch.div)(a * (r - 1j * s), r * r + s * s)


# For operators that are given a complex number. The others may only move it.
COMPLEX: Mapping[str, Callable[..., Any]] = {
    "add": _complex_sum,
    "sub": lambda a, b: _complex_sum(a, -b),
    "mul": _complex_product,
    "div": _complex_quotient,
    "sum": _partwise(aten.sum),
    "cumsum": _partwise(aten.cumsum),
    "abs": lambda z: torch.hypot(*_parts(z)),
    "sgn": lambda z: z / z.abs().clamp(min=torch.finfo().tiny),
    "exp": lambda z: torch.polar(_parts(z)[0].exp(), _parts(z)[1]),
}

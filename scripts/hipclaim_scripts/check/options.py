"""The options of a check, with all that can be said against them before anything runs."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from numbers import Integral, Real
from typing import Any

from hipclaim.engine.plan import Numerics
from hipclaim.graph.dtypes import ALIASES, DATA_TYPES
from hipclaim.ops.user.bound import Bound
from hipclaim.ops.user.calls import type_name
from hipclaim.ops.user.op import UserOp, Using
from hipclaim.util.signatures import declared_parameters
from hipclaim.util.spelling import did_you_mean
from hipclaim_runner.devices import KINDS

# PyTorch's names mean either vendor's GPU, and the host with no emulator.
_DEVICES = ("auto", *KINDS, "cuda", "cpu")


@dataclass
class Options:
    dtype: Any = "float"
    using: Using | None = None
    numerics: Numerics = field(default_factory=Numerics)
    deterministic: bool = True
    outputs: str | Sequence[str] | None = None
    domains: Mapping[str, Any] = field(default_factory=dict)
    types: Mapping[str, Any] = field(default_factory=dict)
    layout: str | Mapping[str, str | Sequence[int]] = ""
    bound: Bound | Mapping[str, Bound] | None = None
    device: Any = "auto"
    arch: str | None = None
    seed: int | None = None
    timeout: float | None = None
    budget: float = inf

    def __post_init__(self) -> None:
        wanted: Mapping[str, tuple[Any, str]] = {
            "numerics": (Numerics, "such as hipclaim.Numerics(narrow_intermediates=True)"),
            "deterministic": (bool, "True or False"),
            "domains": (Mapping, 'a dict, such as {"x": (0, 1)}'),
            "types": (Mapping, 'a dict, such as {"index": "int32"}'),
            "layout": (str | Mapping, 'words such as "transposed", or a dict of them by input'),
            "arch": (str | None, 'a name, such as "gfx942"'),
            "seed": (Integral | None, "a whole number"),
            "timeout": (Real | None, "a number of seconds"),
            "budget": (Real, "a number of seconds"),
        }
        for name, (kind, words) in wanted.items():
            if not isinstance(value := getattr(self, name), kind):
                raise TypeError(f"{name} must be {words}, not {value!r}")
        for name in ("timeout", "budget"):
            if (seconds := getattr(self, name)) is not None and not 0 < seconds <= inf:
                raise ValueError(f"{name} must be more than 0 seconds, not {seconds!r}")
        if self.using not in (None, "numpy", "torch"):
            raise ValueError(f'using is "numpy" or "torch", not {self.using!r}')
        if isinstance(self.dtype, Mapping | list | tuple):
            raise TypeError('dtype is one type; give a tensor its own with types={"w": "fp32"}')
        self.dtype = _data_type(self.dtype)
        self.types = {port: _data_type(dtype) for port, dtype in self.types.items()}
        self.seed = None if self.seed is None else int(self.seed)
        name = str(self.device).removesuffix(":0")
        if name not in _DEVICES:
            hint = "; CUDA_VISIBLE_DEVICES picks the GPU" * (":" in name)
            raise ValueError(f"device is one of {', '.join(_DEVICES)}, not {name!r}{hint}")
        self.device = name


def _data_type(dtype: Any) -> str:
    name = type_name(dtype).lower()
    name = ALIASES.get(name, name)
    if name not in DATA_TYPES:
        raise ValueError(f"unknown data type {dtype!r}{did_you_mean(name, ALIASES)}")
    return name


def parameters_in(formula: object) -> Mapping[str, inspect.Parameter]:
    return declared_parameters(formula.function if isinstance(formula, UserOp) else formula)


def refuse_clashes(
    formula: object, chosen: Collection[str], arguments: object, given: Collection[str]
) -> None:
    if not isinstance(arguments, Mapping):
        raise TypeError(f'arguments must be a dict, such as {{"seed": 3}}, not {arguments!r}')
    for name in arguments.keys() & given:
        raise TypeError(f"{name} is given twice: by itself, and in arguments")
    if not (inspect.isfunction(formula) or isinstance(formula, UserOp)):
        return  # A library's own `dtype` or `device` is never what is meant.
    for name, parameter in parameters_in(formula).items():
        if name in chosen and name not in arguments and parameter.default is not None:
            raise TypeError(
                f"{name} is both an option of check and a parameter of the formula: give the "
                f'formula\'s as arguments={{"{name}": ...}}, and then {name}= is the option'
            )

"""The code under test: it declines a graph with a reason, or builds a plan that computes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol, get_args

from hipclaim.engine.device import Buffer, Device, Target
from hipclaim.graph.graph import Graph

# It gets the buffers by uid, and the workspace.
Run = Callable[[Mapping[int, Buffer], Buffer], object]
KnobValue = int | float | str

# The unit round-off of each type to which a plan may round its operands. TF32 may truncate.
OPERAND_ROUNDOFF = {"tf32": 2.0**-10, "half": 2.0**-11, "bfloat16": 2.0**-8}
# "nearest" lets a tie go either way, and "truncate" lets any value go to either neighbour.
# With "twice", a result is rounded, scaled and rounded again.
Rounding = Literal["nearest", "truncate", "twice"]


@dataclass(frozen=True)
class Numerics:
    """What costs a plan accuracy. Each declaration widens the bounds by a stated rule."""

    narrow_partial_sums: bool = False  # Partial sums are rounded to the output's type.
    transform: bool = False  # Winograd, FFT and the like spread error across elements.
    rounded_operands: Literal["tf32", "half", "bfloat16"] | None = None
    approximate_functions: bool = False  # Fast exp, tanh, division and the like.
    one_pass_variance: bool = False  # A norm takes its variance as E[x^2] - mean^2.
    rounding: Rounding | None = None  # How results are narrowed, if not to the nearest even.
    narrow_intermediates: bool = False  # Each step's result is rounded to the tensors' 16-bit type.
    truncated_sums: bool = False  # Additions round toward zero, as in NVIDIA's matrix instructions.

    def __post_init__(self) -> None:
        allowed = {"rounded_operands": OPERAND_ROUNDOFF, "rounding": get_args(Rounding)}
        for name, choices in allowed.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{name} is one of {', '.join(choices)}, not {value!r}")

    def declared(self) -> dict[str, bool | str]:
        return {name: value for name, value in vars(self).items() if value}


@dataclass(frozen=True)
class Plan:
    """How an engine computes one graph."""

    run: Run
    workspace_bytes: int = 0
    solver: str | None = None
    deterministic: bool = True
    numerics: Numerics = Numerics()
    # `run` may be called again while its last call's work is still queued on the device.
    may_be_queued: bool = False


class Engine(Protocol):
    """May also have `open(device)`, `versions()` and `arch(target)`."""

    name: str

    def check(self, graph: Graph, target: Target) -> None:
        """Raise `Declined`, or promise a correct result."""

    def build(self, graph: Graph, device: Device) -> Plan: ...

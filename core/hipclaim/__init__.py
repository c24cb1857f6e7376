"""hipclaim's public interface: all that an engine or an op needs. Other modules are private."""

from importlib import import_module
from typing import TYPE_CHECKING

from hipclaim.engine.device import Buffer, Device, Target
from hipclaim.engine.plan import Numerics, Plan, Run
from hipclaim.engine.solver import Parameters, Solver, SolverEngine
from hipclaim.graph.graph import Graph
from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.user.bound import Bound
from hipclaim.ops.user.define import define_op
from hipclaim.ops.user.domains import Domain
from hipclaim.ops.user.results import undefined, unwritten
from hipclaim.util.errors import Declined

if TYPE_CHECKING:
    from hipclaim_engines.functions import FunctionEngine, backward
    from hipclaim_scripts.check import check

# These are built on the names above, and are loaded only when they are asked for.
_LAZY = {
    "FunctionEngine": "hipclaim_engines.functions",
    "backward": "hipclaim_engines.functions",
    "check": "hipclaim_scripts.check",
}

__all__ = [
    "Bound",
    "Buffer",
    "Declined",
    "Device",
    "Domain",
    "FunctionEngine",
    "Graph",
    "Node",
    "Numerics",
    "Parameters",
    "Plan",
    "Run",
    "Solver",
    "SolverEngine",
    "Target",
    "Tensor",
    "backward",
    "check",
    "define_op",
    "undefined",
    "unwritten",
]


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'hipclaim' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)

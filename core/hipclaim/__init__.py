"""hipclaim's public interface: all that an engine or an op needs. Other modules are private."""

from hipclaim.device import Buffer, Device, Target
from hipclaim.engine import Numerics, Plan, Run
from hipclaim.errors import Declined
from hipclaim.graph import Graph, Node
from hipclaim.own_ops.bound import Bound
from hipclaim.own_ops.define import define_op
from hipclaim.solver import Parameters, Solver, SolverEngine
from hipclaim.tensor import Tensor

__all__ = [
    "Bound",
    "Buffer",
    "Declined",
    "Device",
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
    "define_op",
]

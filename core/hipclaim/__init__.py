"""hipclaim's public interface: all that an engine or an op needs. Other modules are private."""

from hipclaim.engine.device import Buffer, Device, Target
from hipclaim.engine.plan import Numerics, Plan, Run
from hipclaim.engine.solver import Parameters, Solver, SolverEngine
from hipclaim.graph.graph import Graph
from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.user.define import define_op
from hipclaim.ops.user.domains import Domain
from hipclaim.ops.user.op import Bound
from hipclaim.util.errors import Declined

__all__ = [
    "Bound",
    "Buffer",
    "Declined",
    "Device",
    "Domain",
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

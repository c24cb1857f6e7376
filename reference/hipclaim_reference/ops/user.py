"""The reference of a user's op: its own function. docs/internals/ops/user.md has the bounds."""

from collections.abc import Mapping

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.ops.user.op import UserOp
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.fills import Recipe
from hipclaim_reference.ops import user_bounds, user_fills
from hipclaim_reference.ops.base import Inputs, Problem, Reference
from hipclaim_reference.ops.formula_fills import fills_of
from hipclaim_reference.ops.user_inputs import op_of, structured
from hipclaim_reference.ops.user_numpy import Function

# The function is called many times, and each call makes arrays of its own.
_ELEMENT_COST = 448


class UserReference(Reference):
    has_inner_operands = True

    def __init__(self, op: UserOp) -> None:
        sums = [port not in op.bounds or op.bounds[port].kind == "sum" for port in op.outputs]
        self.may_be_transformed, self.is_elementwise = all(sums), not any(sums)

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        if op_of(node).bounds:
            return user_fills.recipes(Function.of(node), fill, numerics)
        return fills_of(node, numerics).recipes(fill)

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe]:
        if op_of(node).bounds:
            return user_fills.edges(Function.of(node), numerics)
        return fills_of(node, numerics).recipes("edges")

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        listed = {} if op_of(node).bounds else fills_of(node, inputs.numerics).listed(fill, inputs)
        return listed | structured(node, fill, inputs)

    def cpu_cost(self, node: Node) -> int:
        return _ELEMENT_COST * op_of(node).elements_made(node)

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        node, function = problem.node, Function.of(problem.node)
        ports = [port for port in node.outputs if port not in function.op.bounds]
        found = user_bounds.evaluate(problem, inputs) if len(ports) < len(node.outputs) else {}
        derived = function.derived(problem, inputs, ports) if ports else {}
        for port, (value, error, ties) in derived.items():
            found[port] = Estimate(value, error)
            if ties:
                problem.ties[node.ports[port].uid] = ties
        return found

"""The last resorts: each op's general kernel, for every node that the engine takes."""

from math import prod

from hipclaim import Device, Node, Parameters, Run, Target
from hipclaim_engines.hip.ops import attention, convolution, matmul
from hipclaim_engines.hip.ops.attention_tensors import key_count
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers import (
    LAUNCH_SECONDS,
    AttentionBackwardSolver,
    AttentionSolver,
    ConvolutionSolver,
    MatmulSolver,
    NodeSolver,
)

_MULTIPLY_ADDS_PER_SECOND = 1e12


class Naive(ConvolutionSolver):
    name, id = "naive", 1

    def check_problem(self, problem: Problem, target: Target) -> None:
        """It takes them all."""

    def seconds(self, problem: Problem) -> float:
        return LAUNCH_SECONDS + problem.output.size * problem.terms / _MULTIPLY_ADDS_PER_SECOND

    def workspace(self, problem: Problem, parameters: Parameters) -> int:
        return convolution.workspace_bytes(problem)

    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run:
        return convolution.build(problem.node, device).run


class GeneralMatmul(MatmulSolver):
    name, id = "matmul_general", 15

    def check_problem(self, node: Node, target: Target) -> None:
        """It takes them all."""

    def seconds(self, node: Node) -> float:
        multiply_adds = node.ports["c"].size * node.ports["a"].dims[-1]
        return LAUNCH_SECONDS + multiply_adds / _MULTIPLY_ADDS_PER_SECOND

    def workspace(self, node: Node, parameters: Parameters) -> int:
        return matmul.workspace_bytes(node)

    def launcher(self, node: Node, device: Device, parameters: Parameters) -> Run:
        return matmul.build(node, device).run


class _GeneralAttention(NodeSolver[Node]):
    def check_problem(self, node: Node, target: Target) -> None:
        """It takes them all."""

    def seconds(self, node: Node) -> float:
        q, v = node.ports["q"].dims, node.ports["v"].dims
        multiply_adds = prod(q[:3]) * key_count(node) * (q[3] + v[3])
        # It first copies q, k and v.
        each = LAUNCH_SECONDS + multiply_adds / _MULTIPLY_ADDS_PER_SECOND
        return 3 * LAUNCH_SECONDS + len(node.outputs) * each

    def workspace(self, node: Node, parameters: Parameters) -> int:
        return attention.workspace_bytes(node)

    def launcher(self, node: Node, device: Device, parameters: Parameters) -> Run:
        return attention.build(node, device).run


class GeneralAttention(_GeneralAttention, AttentionSolver):
    name, id = "attention_general", 16


class GeneralAttentionBackward(_GeneralAttention, AttentionBackwardSolver):
    name, id = "attention_backward_general", 17


SOLVERS = (Naive(), GeneralMatmul(), GeneralAttention(), GeneralAttentionBackward())

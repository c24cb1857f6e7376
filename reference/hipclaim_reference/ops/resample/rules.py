"""What decides the bounds of pooling and of its gradient, for both references."""

from dataclasses import replace
from math import prod

from hipclaim.graph.node import Node
from hipclaim_reference.bounds.sums import SumRule, sum_rule
from hipclaim_reference.ops import Problem


def is_max(node: Node) -> bool:
    return bool(node.attrs["resample_mode"] == "maxpool")


def counts_padding(node: Node) -> bool:
    return bool(node.attrs["resample_mode"] == "avgpool_include_padding")


def overlap(node: Node) -> int:
    """No element of x lies in more windows than this."""
    axes = zip(node.attrs["window"], node.attrs["stride"], node.ports["dy"].dims[2:], strict=True)
    return int(prod(min(-(-window // stride), outputs) for window, stride, outputs in axes))


def average_rule(problem: Problem) -> SumRule:
    node, texture = problem.node, problem.textures["x"]
    out = node.ports["y"].type
    if out.is_float:
        # A kernel may scale each term before it sums them, so no sum need be exact.
        texture = replace(texture, step=0.0)
    return sum_rule(node, out, prod(node.attrs["window"]), [texture], problem.numerics)


def gradient_rule(problem: Problem, terms: int) -> SumRule:
    node, texture = problem.node, problem.textures["dy"]
    if not is_max(node):
        texture = replace(texture, step=0.0)  # Its terms are quotients.
    return sum_rule(node, node.ports["dx"].type, terms, [texture], problem.numerics)


def crowded_rule(problem: Problem) -> SumRule:
    """For an element that a bundle's own index names more often than any forward pass could."""
    return gradient_rule(problem, prod(problem.node.ports["dy"].dims[2:]))

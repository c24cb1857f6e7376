"""What both engines need to run a graph one node at a time."""

from collections.abc import Iterable

from hipclaim import Numerics, Tensor


def is_scalar(tensor: Tensor) -> bool:
    """Whether it comes by value: baked into the graph, or given at run time."""
    return tensor.value is not None or tensor.runtime_scalar


def joined_numerics(of_nodes: Iterable[Numerics]) -> Numerics:
    """All that any of them declares."""
    declared = {name: how for each in of_nodes for name, how in vars(each).items() if how}
    return Numerics(**declared)

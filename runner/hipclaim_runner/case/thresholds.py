"""Inputs that take a formula past a threshold which none of its fills reaches."""

from collections.abc import Collection
from contextlib import suppress

from hipclaim.engine.plan import Numerics
from hipclaim.ops.user.calls import OpError
from hipclaim.ops.user.op import UserOp
from hipclaim.suite.case import Case
from hipclaim_reference.fills import Recipe, largest_in
from hipclaim_reference.sample import UNAFFORDABLE, cost
from hipclaim_runner.case.aliases import views_of
from hipclaim_runner.case.compare import zeros_for
from hipclaim_runner.case.inputs import sources_for
from hipclaim_runner.case.judges import whole_on_cpu
from hipclaim_runner.case.kernels.generator import InputSource

_SIZES = (2.0**12, 2.0**20, 2.0**40)


def past_thresholds(
    case: Case, outputs: Collection[int], seed: int | None, numerics: Numerics
) -> dict[int, InputSource] | None:
    """The least that are found on which zeros would be wrong for one of these outputs."""
    node, *others = case.graph.nodes
    if not (isinstance(node.op, UserOp) and node.op.is_users):
        return None
    if not outputs or others or cost(case.graph) > UNAFFORDABLE:
        return None
    sources = sources_for(case, "own", seed, numerics)
    bounded = {node.inputs[port].uid for port in node.op.definition.domains if port in node.inputs}
    free = [t for t in node.inputs.values() if t.uid not in bounded and t.type.is_float]
    for size in _SIZES:
        for tensor in (tensor for tensor in free if tensor.value is None):
            most = min(size, largest_in(numerics, tensor))
            recipe = Recipe(max(-most, tensor.type.lowest), most)
            sources[tensor.uid] = InputSource(tensor, recipe, sources[tensor.uid].key)
        sources |= views_of(case, sources)
        with suppress(OpError):  # The formula need not take them.
            wanted = whole_on_cpu(case.graph, sources, numerics)
            if any(zeros_for(each).wrong.any() for each in wanted if each.tensor.uid in outputs):
                return sources
    return None

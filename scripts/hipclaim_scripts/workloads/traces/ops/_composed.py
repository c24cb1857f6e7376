"""A case of several nodes, whose inputs and outputs lie as a call's tensors do."""

from collections.abc import Mapping

from hipclaim.authoring.ops.composing import Composer, Term
from hipclaim.authoring.problem import Operand
from hipclaim_scripts.workloads.traces.calls import Tensor
from hipclaim_scripts.workloads.traces.memory import stored
from hipclaim_scripts.workloads.traces.ops._results import STRIDES_ASSUMED, working_type
from hipclaim_scripts.workloads.wanted import Assuming


class Composed:
    def __init__(self, type: str) -> None:
        self._composer = Composer(working_type(type))
        self._tensors: dict[str, Tensor] = {}

    def given(self, name: str, x: Tensor, recipe: Mapping[str, object] | None = None) -> Term:
        self._tensors[name] = x
        return self._composer.given(name, Operand(x.dims or (1,), recipe=recipe))

    def keep(self, name: str, result: Term, x: Tensor) -> None:
        self._tensors[name] = x
        self._composer.keep(result, name, Operand(x.dims or (1,)))

    def case(self, label: str) -> Assuming:
        problem = self._composer.problem(label)
        used = {name: x for name, x in self._tensors.items() if name in problem.operands}
        return Assuming(stored(problem, **used), (STRIDES_ASSUMED,))

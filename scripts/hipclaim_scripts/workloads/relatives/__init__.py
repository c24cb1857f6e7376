"""Which problems are too large for the quick tier, and a small one to stand for each there.

A kernel's path depends on how a size divides into tiles, and hardly on how many tiles there are.
So each size is lowered to one tile and its remainder, for the largest tile that the budget allows.
"""

from collections.abc import Mapping

from hipclaim.authoring.problem import Draft
from hipclaim.authoring.resizing import Json, Knob, dims_of, resized
from hipclaim.graph.graph import Graph
from hipclaim.ops.user.op import UserOp
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.memory_rules import RULE_KEYS
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.relatives.memory import strides_like
from hipclaim_scripts.workloads.relatives.sizes import Sizes, lowered

GPU_TIER = "standard"
RELATIVE_OF = "relative_of"
_COMMANDS = ("miopen_driver", "bench_command")  # They make the large problem, and not its relative.

# In multiply-adds, of which a lane on the host checks about 7 million a second.
LARGEST_QUICK_COST = 2**24
RELATIVE_BUDGET = 2**21
_COST_OF_AN_ELEMENT = 10
_COST_IN_A_FORMULA = 40  # More, for each element that a formula makes.
_HOLES_FOR_ONE = 8

_GAPS = Knob("gap", 0, 0)  # All gaps share one modulus.

Moduli = Mapping[Knob, int]


def host_cost(graph: Graph) -> int:
    work = sum(node.op.work(node) for node in graph.nodes if node.op)
    elements = sum(tensor.size for tensor in graph.tensors.values())
    span = sum(tensor.span for tensor in graph.stored)
    made = sum(node.op.elements_made(node) for node in graph.nodes if isinstance(node.op, UserOp))
    for_elements = _COST_OF_AN_ELEMENT * elements + _COST_IN_A_FORMULA * made
    return work + for_elements + span // _HOLES_FOR_ONE


def is_too_large(graph: Graph) -> bool:
    return host_cost(graph) > LARGEST_QUICK_COST


def small_relative(draft: Draft) -> Draft:
    """Raises `HipclaimError` if there is none."""
    graph = parse_graph(draft.graph)
    if _depends_on_sizes(draft, graph):
        raise HipclaimError("its data, offsets or lengths hold only for its own sizes")
    document = _Search(graph).best()
    metadata = {key: value for key, value in draft.metadata.items() if key not in _COMMANDS}
    return Draft(f"{draft.id}_small", document, metadata | {RELATIVE_OF: draft.id})


def _depends_on_sizes(draft: Draft, graph: Graph) -> bool:
    recipes = draft.metadata.get("inputs", {}).values()
    return bool(
        draft.data
        or draft.before
        or any(draft.metadata.get(key) for key in RULE_KEYS)
        or any(recipe.get("kind") == "values" for recipe in recipes)
        or any(tensor.ragged for tensor in graph.tensors.values())
    )


class _Search:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._sizes = graph, Sizes(graph)
        self._traits = _traits(graph)
        self._largest = max(max(tensor.size, tensor.span) for tensor in graph.tensors.values())

    def best(self) -> Json:
        """Filters, windows and heads keep their sizes, unless nothing else will do."""
        every = list(self._sizes.free)
        usual = [knob for knob in every if knob not in self._sizes.reluctant]
        untiled = [knob for knob in usual if knob in self._sizes.untiled]
        powers = [2**power for power in reversed(range(self._largest.bit_length()))]
        for knobs, candidates, budget in (
            (usual, powers[:-1], RELATIVE_BUDGET),
            (every, powers, RELATIVE_BUDGET),
            (every, powers[-2:], LARGEST_QUICK_COST),
        ):
            for modulus in candidates:
                tiled = [_GAPS, *(knob for knob in knobs if knob not in untiled)]
                moduli = dict.fromkeys(tiled, modulus) | dict.fromkeys(untiled, min(2, modulus))
                if self._fits(moduli, budget):
                    return self._document(self._raised(self._raised(moduli, tiled), untiled))
        raise HipclaimError("no smaller sizes keep its attributes and suit the host")

    def _raised(self, moduli: dict[Knob, int], knobs: list[Knob]) -> dict[Knob, int]:
        """What one modulus for all leaves of the budget goes to each of these in turn."""
        rising = list(knobs)
        while rising:
            for knob in list(rising):
                higher = moduli | {knob: 2 * moduli[knob]}
                is_whole = higher[knob] > self._sizes.free.get(knob, self._largest)
                if not is_whole and self._fits(higher, RELATIVE_BUDGET):
                    moduli = higher
                else:
                    rising.remove(knob)
        return moduli

    def _document(self, moduli: Moduli) -> Json:
        numbers = self._sizes.numbers(moduli)
        strides = {
            uid: strides_like(t, dims_of(t, numbers), lambda gap: lowered(gap, moduli[_GAPS]))
            for uid, t in self._graph.tensors.items()
        }
        return resized(self._graph, numbers, strides)

    def _fits(self, moduli: Moduli, budget: int) -> bool:
        graph = parse_graph(self._document(moduli))
        return (
            graph.contradiction() is None
            and host_cost(graph) <= budget
            and _traits(graph) == self._traits
        )


def _traits(graph: Graph) -> object:
    """Where the sizes are 1, and the options that claims are counted by."""
    options = (set(node.op.options(node)) for node in graph.nodes if node.op)
    ones = [[size == 1 for size in tensor.dims] for tensor in graph.tensors.values()]
    return ones, [chosen - {("strides", "past_2^31")} for chosen in options]

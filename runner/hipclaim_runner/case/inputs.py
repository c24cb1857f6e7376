"""Choosing each input's values for a fill: from the bundle, or by its ops' recipes."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values, every_code
from hipclaim.graph.graph import Graph
from hipclaim.graph.node import Node
from hipclaim.graph.ragged import with_offsets
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.gather import gather
from hipclaim.ops.user.domains import Domain
from hipclaim.ops.user.op import UserOp
from hipclaim.suite.case import Case
from hipclaim.suite.metadata import Fill, InputRecipe
from hipclaim_reference.declared import nodes_as_declared
from hipclaim_reference.evaluate import reference_of
from hipclaim_reference.fills import PERIOD, Recipe, constant
from hipclaim_reference.ops.base import reference_for
from hipclaim_runner.case.aliases import element_offsets, views_of
from hipclaim_runner.case.kernels.generator import InputSource, baked_value
from hipclaim_runner.case.ragged import read_stored, without_overlaps

_TYPE_DEFAULTS = {
    "fp4_e2m1": Recipe(-6, 6),
    "fp6_e2m3": Recipe(-7.5, 7.5),
    "fp6_e3m2": Recipe(-28, 28),
    "fp8_e8m0": Recipe(0.5, 2),
}


def has_edges(case: Case, seed: int | None, numerics: Numerics) -> bool:
    ops = (node.op for node in case.graph.nodes if isinstance(node.op, UserOp))
    domains = (each for op in ops for each in op.definition.domains.values())
    has_sparse = any(isinstance(each, Domain) and each.may_be_sparse for each in domains)
    return has_sparse or bool(_edges(case, seed, numerics))


def sources_for(
    case: Case, fill: Fill, seed: int | None, numerics: Numerics
) -> dict[int, InputSource]:
    """Every input, by uid. One that the fill does not speak of keeps the case's own values."""
    nodes = nodes_as_declared(case.graph, numerics)
    own = [(node, _recipes(node, "own", numerics)) for node in nodes]
    defaults = _op_recipes(own, "own", numerics)
    chosen: Mapping[int, Recipe | Values | None] = {}
    # One op's extreme result would be outside the next one's domain, unless it is a norm's.
    keeps_own = fill == "own" or (fill == "extreme" and len(nodes) > 1)
    if fill == "edges":
        # Whole numbers keep a fused graph exact as far as its last rounding.
        chosen = _op_recipes(own, "integers", numerics) if len(nodes) > 1 else {}
        chosen = {**chosen, **_edges(case, seed, numerics)}
    elif fill != "own":
        choosing = (each for each in own if not keeps_own or normalises_inputs(each[0], case.graph))
        chosen = _op_recipes(choosing, fill, numerics)
    sources: dict[int, InputSource] = {}
    # A ragged tensor's file is read by its offsets, so those come first.
    for tensor in sorted(case.graph.inputs, key=lambda each: each.ragged):
        written = case.metadata.inputs.get(tensor.uid, InputRecipe())
        own_seed = case.metadata.seed if written.seed is None else written.seed
        key = _key(own_seed, seed, tensor.uid, fill)
        if tensor.value is not None:
            source = InputSource(tensor, np.array([baked_value(tensor)]), key)
        elif (content := chosen.get(tensor.uid)) is not None:
            source = InputSource(tensor, content, key, is_derived=True)
        elif path := case.golden.inputs.get(tensor.uid):
            values = read_stored(path, tensor, case.graph, sources)
            source = InputSource(tensor, values.ravel(), key, listed_whole=True)
        else:
            source = InputSource(
                tensor, _own_content(tensor, written, defaults.get(tensor.uid)), key
            )
            is_range = written.kind == "free" and written.lo < written.hi
            if is_range and _draws_the_extent(case.graph, source, written.hi):
                source = InputSource(tensor, Recipe(written.lo, written.hi - 1), key)
        sources[tensor.uid] = source
    sources |= views_of(case, sources)
    for node in (with_offsets(each, case.graph.tensors) for each in case.graph.nodes):
        if reference := reference_for(node.op):
            inputs = _NodeInputs(
                case, node, sources, _key(case.metadata.seed, seed, fill), numerics
            )
            derived = reference.derived(node, "own" if keeps_own else fill, inputs)
            for port, values in derived.items():
                tensor = node.ports[port]
                if tensor.uid in sources and not (keeps_own and inputs.is_given(port)):
                    source = InputSource(tensor, values.ravel(), listed_whole=True, is_derived=True)
                    sources[tensor.uid] = source
    sources |= without_overlaps(case.graph, sources)
    return sources | views_of(case, sources)  # An owner may have been derived since.


def _edges(case: Case, seed: int | None, numerics: Numerics) -> dict[int, Recipe | Values]:
    return edges_of(case.graph, numerics, _key(case.metadata.seed, seed, "edges"))


@dataclass(frozen=True)
class _NodeInputs:
    case: Case
    node: Node
    sources: dict[int, InputSource]
    key: int
    numerics: Numerics

    @property
    def is_alone(self) -> bool:
        return len(self.case.graph.nodes) == 1

    def random(self, tensor: Tensor) -> np.random.Generator:
        return np.random.default_rng(_key(self.key, tensor.uid))

    def values(self, port: str) -> Values | None:
        source = self.sources.get(self.node.ports[port].uid)
        return source.values() if source else None

    def is_given(self, port: str) -> bool:
        tensor = self.node.ports[port]
        written = self.case.metadata.inputs.get(tensor.uid, InputRecipe())
        in_file = tensor.uid in self.case.golden.inputs
        return in_file or tensor.value is not None or written.kind is not None

    def draw(self, tensor: Tensor, recipe: Recipe) -> Values:
        return InputSource(tensor, recipe, _key(self.key, tensor.uid)).values()


def _own_content(tensor: Tensor, written: InputRecipe, default: Recipe | None) -> Recipe | Values:
    if written.kind == "free":
        return Recipe(written.lo, written.hi)
    if written.kind == "fixed":
        return constant(written.value)
    if written.kind == "values":
        return _as_listed(tensor, np.array(written.values, float))
    return default or _TYPE_DEFAULTS.get(tensor.dtype, Recipe(max(-1, tensor.type.lowest), 1))


def _draws_the_extent(graph: Graph, source: InputSource, hi: float) -> bool:
    """Upstream never draws an integer's `hi`, so its bundles give an index the extent as `hi`."""
    extents = (
        node.ports["x"].dims[node.attrs["axis"]]
        for node in graph.nodes
        if node.op is gather and node.ports["indices"].uid == source.tensor.uid
    )
    return hi in extents and source.values().max() == hi


def _as_listed(tensor: Tensor, values: Values) -> Values:
    """Where elements may meet, a source lists them by address. The last at an address wins."""
    if tensor.nested or tensor.ragged or values.size == 1:
        return values
    by_address = np.zeros(tensor.span)
    by_address[element_offsets(tensor)] = np.resize(values, tensor.size)
    return by_address


def _recipes(node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
    reference = reference_for(node.op)
    return reference.recipes(node, fill, numerics) if reference else {}


def _op_recipes(
    defaults: Iterable[tuple[Node, Mapping[str, Recipe]]], fill: Fill, numerics: Numerics
) -> dict[int, Recipe | None]:
    """An input is filled by the earliest node that has a default range for it, since that may be
    its domain; or else by the earliest that reads it."""
    ranged: dict[int, Recipe | None] = {}
    others: dict[int, Recipe | None] = {}
    for node, own in defaults:
        by_port = own if fill == "own" else _recipes(node, fill, numerics)
        for port, tensor in node.inputs.items():
            (ranged if port in own else others).setdefault(tensor.uid, by_port.get(port))
    return others | ranged


def _key(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little")


def edges_of(graph: Graph, numerics: Numerics, seed: int) -> dict[int, Recipe | Values]:
    """By uid. Empty if the other fills leave nothing to try."""
    nodes = nodes_as_declared(graph, numerics)
    found: dict[int, Recipe | Values] = {}
    for node in nodes:
        reference = reference_of(node)
        if len(nodes) == 1 or normalises_inputs(node, graph):
            by_port = reference.edges(node, numerics, seed)
        else:
            by_port = reference.fused_edges(node, numerics)
        # A tensor that is both operands must suit the second, which is the divisor.
        found |= {node.ports[port].uid: content for port, content in sorted(by_port.items())}
    free = {tensor.uid for tensor in graph.inputs if tensor.value is None}
    found |= _special_codes(graph, numerics, found, seed)
    return {uid: content for uid, content in found.items() if uid in free}


def normalises_inputs(node: Node, graph: Graph) -> bool:
    """Whether it is a norm of tensors that no other node reads or writes."""
    users = Counter(tensor.uid for each in graph.nodes for tensor in each.ports.values())
    is_alone = all(users[tensor.uid] == 1 for tensor in node.inputs.values())
    return is_alone and reference_of(node).normalises(node)


def _special_codes(
    graph: Graph, numerics: Numerics, found: dict[int, Recipe | Values], seed: int
) -> dict[int, Values]:
    """NaN and the infinities of 8-bit inputs, which kernels decode by hand."""
    ports = [(node, reference_of(node).special_ports(node)) for node in graph.nodes]
    is_defined = all(names for _, names in ports) and not numerics.transform
    if not (is_defined and all(t.type.has_infinity and t.type.bits > 8 for t in graph.outputs)):
        return {}
    tensors = [node.ports[name] for node, names in ports for name in names]
    has_sums = not all(reference_of(node).is_elementwise for node in graph.nodes)
    planted: dict[int, Values] = {}
    for tensor in (t for t in tensors if t.type.is_small_float and t.nested):
        random, codes = np.random.default_rng([seed, len(planted)]), every_code(tensor.dtype)
        special = [random.permutation(codes[test(codes)]) for test in (np.isinf, np.isnan)]
        # In a sum, one would hide another.
        chosen = np.concatenate(special)[: 1 if has_sums else tensor.size]
        if chosen.size:
            values = _listed(tensor, found.get(tensor.uid), random)
            # Tensors take turns at either end, so that their special values do not meet.
            (values[::-1] if len(planted) % 2 else values)[: chosen.size] = chosen
            planted[tensor.uid] = values
    return planted


def _listed(tensor: Tensor, content: Recipe | Values | None, random: np.random.Generator) -> Values:
    size = min(tensor.size, PERIOD)
    if isinstance(content, np.ndarray):
        return np.resize(content, size)
    return random.choice([1.0, 2.0] if tensor.type.lowest > 0 else [-2.0, -1.0, 1.0, 2.0], size)

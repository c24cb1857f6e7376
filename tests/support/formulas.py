"""Holding a kernel that NumPy imitates against the bounds that a formula alone gives."""

from dataclasses import dataclass

import numpy as np

from hipclaim.graph.arrays import rounded
from hipclaim.ops.registry import knowing
from hipclaim.ops.user.adopt import op_of
from hipclaim.suite.case import Case
from hipclaim.suite.graph_json import graph_json
from hipclaim.suite.metadata import FILLS
from hipclaim_reference import evaluate
from hipclaim_runner.case.compare import Comparison, Expected, at_ties
from hipclaim_runner.case.inputs import sources_for
from support.graphs import graph_of, tensor
from support.references import PLAIN


@dataclass
class Judged:
    """One fill. `expected` has each output whole, and then the ties."""

    inputs: list
    outputs: tuple
    expected: list

    @property
    def bound(self):
        return self.expected[0].bound

    def share(self, kernel):
        """Of the bound, at the worst element, by a kernel that is given fp32."""
        with np.errstate(all="ignore"):
            found = kernel(*(x.copy() for x in self.inputs))
        found = found if isinstance(found, tuple) else (found,)
        got = {
            t.uid: rounded(np.asarray(x, float).ravel(), t.dtype)
            for t, x in zip(self.outputs, found, strict=True)
        }
        return max(Comparison(e, got[e.tensor.uid][e.indices]).shares.max() for e in self.expected)


def graph_for(formula, dims, dtype="float", types=None, **definition):
    types = types or {}
    op = op_of(formula, dims, {}, types=types, **definition)
    shapes = dims | op.output_dims(dims, {})
    ports = {p: tensor(i, p, d, op.types.get(p, dtype)) for i, (p, d) in enumerate(shapes.items())}
    with knowing(op):
        return graph_of(graph_json([(op, ports, {})]))


def judged(graph, fill="own", numerics=PLAIN, seed=None):
    sources, ties = sources_for(Case("test", graph), fill, seed, numerics), {}
    values = {uid: source.values() for uid, source in sources.items()}
    textures = {uid: source.texture for uid, source in sources.items()}
    results = evaluate.on_cpu(graph, values, textures, numerics, ties)
    expected = [
        Expected("cpu", t, range(t.size), *(part.ravel() for part in results[t.uid]))
        for t in graph.outputs
    ]
    expected += [at_ties("cpu", t, ties[t.uid], numerics) for t in graph.outputs if t.uid in ties]
    kinds = {t.uid: np.float32 if t.type.is_float else np.int64 for t in graph.inputs}
    inputs = [values[uid].astype(kind) for uid, kind in sorted(kinds.items())]
    return Judged(inputs, graph.outputs, expected)


def on_every_fill(graph, numerics=PLAIN, seed=None):
    return {fill: judged(graph, fill, numerics, seed) for fill in FILLS}

"""The problems that `add --random` draws for an op, with what the reference makes of them."""

import numpy as np

from hipclaim.authoring.form import Dice
from hipclaim.authoring.registry import form_named
from hipclaim.util.errors import HipclaimError
from support.graphs import graph_of
from support.references import by_numpy


def document(op, **settings):
    return form_named(op)[0].build(**settings).stored().graph


def problems(op, count=6, fills=("own", "integers", "edges")):
    """Attributes, inputs and the outputs' estimates by port, on each fill of drawn problems."""
    form, dice, made = form_named(op)[0], Dice(op, {}), 0
    while made < count:
        try:
            graph = graph_of(document(op, **form.draw(dice)))
        except HipclaimError:
            continue
        made, [node] = made + 1, graph.nodes
        for fill in fills:
            inputs, outputs = by_numpy(graph, fill)
            given = {port: inputs[t.uid].reshape(t.dims) for port, t in node.inputs.items()}
            yield node.attrs, given, {port: outputs[t.uid] for port, t in node.outputs.items()}


def assert_close(found, wanted):
    assert np.isfinite(found.error).all()
    np.testing.assert_allclose(found.value, np.asarray(wanted), rtol=1e-7, atol=1e-12)

"""Holding the case of one recorded PyTorch call against that very call."""

import numpy as np

from hipclaim_scripts.workloads.wanted import Ignored, Unconverted
from support.on_arrays import case_from
from support.references import on_inputs
from support.traces import read, trace_of

_TOLERANCES = {"double": 1e-9, "float": 2e-5, "half": 4e-3, "bfloat16": 3e-2}
_TYPES = {"float32": "float", "float64": "double", "float16": "half", "bool": "boolean"}


def recorded(function, **options):
    """Its result, and what its trace converts to."""
    results = []
    found = read(trace_of(lambda: results.append(function()), **options))
    return results[0], [each for each in found if not isinstance(each, Ignored)]


def assert_is_the_call(torch, function, inputs, outputs=(None,), **options):
    """`inputs` and `outputs` have the graph's names; None is for its only output, or for none."""
    before = {name: _copy(torch, given) for name, given in inputs.items()}
    results, [wanted] = recorded(lambda: function(**inputs), **options)
    results = results if isinstance(results, tuple) else (results,)
    assert_computes(wanted, before, dict(zip(outputs, results, strict=False)))
    return wanted


def assert_computes(wanted, inputs, outputs):
    """The graph's dims and strides read PyTorch's memory, so wrong ones give wrong values."""
    assert not isinstance(wanted, Unconverted), wanted
    case = case_from(wanted.draft.graph, wanted.draft.metadata)
    values = {}
    for tensor in case.graph.inputs:
        if tensor.value is not None or tensor.runtime_scalar:
            values[tensor.uid] = np.array([inputs.get(tensor.name, tensor.value)], float)
        elif inputs.get(tensor.name) is not None:
            values[tensor.uid] = _read(inputs[tensor.name], tensor)
        else:
            values[tensor.uid] = np.full(tensor.dims, case.metadata.inputs[tensor.uid].value)
    estimates = on_inputs(case.graph, values)
    tensors = {tensor.name: tensor for tensor in case.graph.outputs}
    if outputs.keys() == {None}:
        [name] = tensors
        outputs = {name: outputs[None]}
    for tensor, result in ((tensors[name], result) for name, result in outputs.items() if name):
        value, error = estimates[tensor.uid]
        assert np.isfinite(error).all()
        tolerance = max(_TOLERANCES.get(t.dtype, 0) for t in case.graph.stored)
        value = np.broadcast_to(value, tensor.dims)
        np.testing.assert_allclose(
            _read(result, tensor), value, tolerance, tolerance, True, tensor.name
        )


def _copy(torch, given):
    if not isinstance(given, torch.Tensor):
        return given
    memory = given.untyped_storage().clone()
    return given.new_empty(0).set_(memory, given.storage_offset(), given.shape, given.stride())


def _read(given, tensor):
    name = str(given.dtype).removeprefix("torch.")
    assert _TYPES.get(name, name) == tensor.dtype, tensor.name
    return given.detach().as_strided(tensor.dims, tensor.strides).double().cpu().numpy()

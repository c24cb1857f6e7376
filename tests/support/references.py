"""Running the references alone, with no engine."""

import numpy as np

from hipclaim import Numerics
from hipclaim.graph.arrays import numpy_type, rounded, strided_view
from hipclaim.ops.user.op import UserOp
from hipclaim.suite.case import Case
from hipclaim.suite.golden import Golden
from hipclaim.suite.metadata import FILLS
from hipclaim_reference import evaluate
from hipclaim_reference.bounds.estimate import Texture
from hipclaim_reference.fills import Recipe
from hipclaim_runner.case.conditions import NAN, Conditions
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.inputs import sources_for
from hipclaim_runner.case.judges import Expectations, ReferenceSelection
from hipclaim_runner.case.kernels.generator import InputSource
from hipclaim_runner.case.kernels.tensors import fill as fill_tensor
from support.graphs import tensor

PLAIN = Numerics()
FLOATS = ("float", "half", "bfloat16")
DECLARATIONS = (
    PLAIN,
    Numerics(narrow_partial_sums=True),
    Numerics(transform=True),
    Numerics(rounded_operands="tf32"),
    Numerics(approximate_functions=True),
)


def short_errors(errors):
    """As the device holds them."""
    words = np.ascontiguousarray(errors, float).view(np.uint64)
    return ((words + 0xFFFFFFFF) >> 32).astype(np.uint32)


def pick(random, choices):
    return choices[random.integers(len(choices))]


def sizes(random, count, least, most):
    return tuple(random.integers(least, most + 1, count).tolist())


def any_strides(random, uid, name, dims, dtype, **fields):
    """A tensor with its axes in any order, and perhaps gaps between them."""
    strides, step = [0] * len(dims), 1
    for axis in random.permutation(len(dims)):
        strides[axis] = step
        step = step * dims[axis] + pick(random, (0, 0, 1, 3))
    return tensor(uid, name, dims, dtype, strides, **fields)


def by_numpy(graph, fill="own", numerics=PLAIN, seed=None):
    return on_case(Case("test", graph), fill, numerics, seed)


def on_case(case, fill="own", numerics=PLAIN, seed=None):
    """The inputs by uid, and the outputs' estimates by uid."""
    sources = sources_for(case, fill, seed, numerics)
    inputs = {uid: source.values() for uid, source in sources.items()}
    textures = {uid: source.texture for uid, source in sources.items()}
    return inputs, evaluate.on_cpu(case.graph, inputs, textures, numerics)


def stored_case(folder, graph, inputs):
    """A case that reads these inputs from files."""
    paths = {}
    for each in (t for t in graph.inputs if t.value is None):
        memory = np.zeros(each.span * each.type.item_bytes, np.uint8)
        with np.errstate(all="ignore"):
            strided_view(memory, each)[...] = inputs[each.uid].astype(numpy_type(each.dtype))
        paths[each.uid] = folder / f"{each.uid}.bin"
        memory.tofile(paths[each.uid])
    return Case("test", graph, golden=Golden(paths))


def on_inputs(graph, inputs):
    """The outputs' estimates by uid, for inputs of your own."""
    return evaluate.on_cpu(graph, inputs, dict.fromkeys(inputs, Texture()), PLAIN)


def assert_unrounded_or_nearest(result, exact, tensor, **tolerances):
    """A result with no bound has been rounded to its type."""
    exact = exact.reshape(tensor.dims)
    wanted = np.where(result.error == 0, rounded(exact, tensor.dtype), exact)
    np.testing.assert_allclose(result.value, wanted, **tolerances)


def assert_they_agree_on_any_fill(prepared, graph, random, seed):
    """On a fill and under a declaration that are drawn."""
    assert_references_agree(prepared, graph, pick(random, FILLS), pick(random, DECLARATIONS), seed)


def assert_references_agree(prepared, graph, fill="own", numerics=PLAIN, seed=None):
    assert_expectations_agree(prepared, Case("test", graph), fill, numerics, seed)


def by_both(prepared, case, fill="own", numerics=PLAIN, seed=None):
    """What NumPy and the GPU reference want of each output, in pairs; and the execution."""
    graph = case.graph
    prepared.next_fill()
    sources = sources_for(case, fill, seed, numerics)
    execution = Execution(prepared, graph, sources, 0, Conditions(NAN, "end", reverse=False))
    both = ReferenceSelection(golden=False, gpu=True, cpu=True, has_bounds=True)
    expectations = Expectations(prepared, case, both, fill, sources, numerics)
    for dump in (node.ports["rng_dump"] for node in expectations.awaited):  # As a plan would.
        mask = InputSource(dump, Recipe(0, 1, whole=True))
        fill_tensor(prepared, execution.merged[dump.uid], mask.generator)
        expectations.dumps[dump.uid] = mask.values().ravel()
    expectations.compute(execution)
    pairs = [
        (cpu, expectations.from_device(cpu.tensor, cpu.indices)) for cpu in expectations.on_host
    ]
    return pairs, execution


def assert_expectations_agree(prepared, case, fill="own", numerics=PLAIN, seed=None):
    """In values, to far within the bound; and in the bounds themselves."""
    graph, (pairs, execution) = case.graph, by_both(prepared, case, fill, numerics, seed)
    assert len(pairs) == len(graph.outputs)
    for cpu, gpu in pairs:
        context = f"{cpu.tensor.label} on the {fill} fill, {numerics}, of {graph.to_json()}"
        judged = np.isfinite(cpu.bound)
        if any(isinstance(node.op, UserOp) for node in graph.nodes):  # Its bound comes from draws.
            assert np.isfinite(gpu.bound[judged]).all(), context
        else:
            np.testing.assert_allclose(gpu.bound, cpu.bound, rtol=1e-5, atol=1e-44, err_msg=context)
        with np.errstate(invalid="ignore"):
            close = np.abs(gpu.wanted - cpu.wanted) <= 1e-5 * cpu.bound
        same = (gpu.wanted == cpu.wanted) | (np.isnan(gpu.wanted) & np.isnan(cpu.wanted))
        assert (close | same)[judged].all(), context
    assert execution.memory_faults() == []

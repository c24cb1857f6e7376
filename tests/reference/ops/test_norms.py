from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.authoring.ops.batchnorm import (
    batchnorm_backward,
    batchnorm_from_variance,
    batchnorm_inference,
    batchnorm_training,
)
from hipclaim.authoring.ops.layernorm import layernorm, layernorm_backward
from hipclaim.authoring.ops.rmsnorm import rmsnorm, rmsnorm_backward
from hipclaim.authoring.problem import Operand, scalar
from hipclaim.graph.arrays import rounded
from hipclaim.suite.metadata import FILLS
from hipclaim_reference import evaluate
from hipclaim_runner.case.compare import shares_of_bound
from support import norms
from support.bounds import assert_a_sample_equals_the_whole
from support.graphs import graph_of, single
from support.norms import Kernel
from support.references import (
    DECLARATIONS,
    FLOATS,
    PLAIN,
    any_strides,
    assert_references_agree,
    by_numpy,
    on_inputs,
    pick,
    sizes,
)

ONE_PASS = Numerics(one_pass_variance=True)
TWO_DIMS = {"count": 2, "parameters": "float"}
FORMS = {
    "inference": batchnorm_inference,
    "from variance": batchnorm_from_variance,
    "training": partial(batchnorm_training, running=True),
    "batchnorm backward": batchnorm_backward,
    "batchnorm recomputing": partial(batchnorm_backward, saved=False),
    "layernorm": partial(layernorm, **TWO_DIMS),
    "layernorm backward": partial(layernorm_backward, **TWO_DIMS),
    "layernorm recomputing": partial(layernorm_backward, saved=False, **TWO_DIMS),
    "rmsnorm": partial(rmsnorm, bias=True, **TWO_DIMS),
    "rmsnorm backward": partial(rmsnorm_backward, bias=True, **TWO_DIMS),
}
IN_TORCH = [name for name in FORMS if name != "inference" and "rmsnorm" not in name]
SUMMING = list(FORMS)[2:]
# Rows of 2 or 1 element; of 189 or 63; and of 3,010 or 1,505.
SHAPES = SHORT, MEDIUM, LONG = (2, 40, 1, 1), (3, 5, 7, 9), (2, 3, 35, 43)
CORRECT = (
    Kernel(),
    Kernel(norms.serial),
    Kernel(norms.serial, norms.scaled_first, folded=True),
    Kernel(norms.serial, norms.welford, folded=True),
    Kernel(moments=norms.merged_welford, folded=True),
)


def graph_for(problem, storage="fp32"):
    return graph_of(problem.stored(storage).graph)


def shares(graph, estimates, results):
    """By port, the largest error as a share of its bound."""
    found = {}
    for port, tensor in graph.nodes[0].outputs.items():
        value, bound = estimates[tensor.uid]
        assert np.isfinite(bound).all()
        found[port] = shares_of_bound(results[port], value, bound, tensor.type).max()
    return found


def worst_share(graph, fill, kernel):
    inputs, estimates = by_numpy(graph, fill)
    with np.errstate(over="ignore"):
        return max(shares(graph, estimates, kernel(graph.nodes[0], inputs)).values())


def exactly(graph, inputs):
    results = on_inputs(graph, inputs)
    return {graph.tensors[uid].name: result for uid, result in results.items()}


@pytest.mark.parametrize("name", FORMS)
def test_the_two_references_agree(prepared, name):
    random = np.random.default_rng(list(FORMS).index(name))
    for fill, numerics in product(FILLS, (*DECLARATIONS, ONE_PASS)):
        problem = FORMS[name](sizes(random, int(random.integers(3, 6)), 1, 5))
        [step] = problem.steps
        ports = {
            port: any_strides(random, uid, port, operand.dims, pick(random, FLOATS))
            for uid, (port, operand) in enumerate(problem.operands.items())
        }
        graph = graph_of(single(step.op, ports, step.attrs))
        assert_references_agree(prepared, graph, fill, numerics)


@pytest.mark.parametrize("name", FORMS)
def test_errors_are_carried_from_an_earlier_node(prepared, name):
    first = batchnorm_inference(MEDIUM)
    first = first.with_operands(y=Operand(MEDIUM, "bfloat16"))
    graph = graph_for(first.then(FORMS[name](MEDIUM), x="y"))
    for fill in FILLS[:-1]:
        assert_references_agree(prepared, graph, fill)
        inputs, estimates = by_numpy(graph, fill)
        earlier, later = graph.nodes
        inputs[later.ports["x"].uid] = Kernel()(earlier, inputs)["y"]
        for port, got in Kernel()(later, inputs).items():
            value, bound = estimates[later.ports[port].uid]
            assert (np.abs(got - value) <= bound).all(), (fill, port)


@pytest.mark.parametrize("name", IN_TORCH)
def test_numpy_agrees_with_pytorch_in_fp64(torch, name):
    graph = graph_for(FORMS[name](MEDIUM))
    inputs, estimates = by_numpy(graph)
    [node] = graph.nodes
    for port, wanted in norms.by_torch(torch, node, inputs, torch.double).items():
        np.testing.assert_allclose(estimates[node.ports[port].uid].value, wanted, atol=1e-11)


def test_rmsnorm_agrees_with_pytorch_in_fp64(torch):
    graph = graph_for(rmsnorm(MEDIUM, 2, epsilon=scalar(0.25)))
    inputs, _ = by_numpy(graph)
    x, scale = torch.tensor(inputs[0]), torch.tensor(inputs[1][0, 0])
    wanted = torch.nn.functional.rms_norm(x, scale.shape, scale, 0.25)
    np.testing.assert_allclose(exactly(graph, inputs)["y"].value, wanted, atol=1e-12)


@pytest.mark.parametrize(
    ("there", "back"),
    [
        ("training", "batchnorm backward"),
        ("layernorm", "layernorm backward"),
        ("rmsnorm", "rmsnorm backward"),
    ],
)
def test_gradients_match_finite_differences(there, back):
    forward, backward = (graph_for(FORMS[name](MEDIUM)) for name in (there, back))
    inputs, _ = by_numpy(forward)
    random = np.random.default_rng(0)
    known = {forward.tensors[uid].name: values for uid, values in inputs.items()}
    known |= {name: result.value for name, result in exactly(forward, inputs).items()}
    known["dy"] = random.normal(size=MEDIUM)
    gradients = exactly(backward, {t.uid: known[t.name] for t in backward.inputs})
    for port in ("x", "scale", "bias"):
        uid = forward.nodes[0].ports[port].uid
        step = 1e-6 * random.normal(size=inputs[uid].shape)
        up, down = (exactly(forward, inputs | {uid: inputs[uid] + s})["y"] for s in (step, -step))
        change = (known["dy"] * (up.value - down.value)).sum() / 2
        assert (gradients[f"d{port}"].value * step).sum() == pytest.approx(change, rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMS)
def test_correct_kernels_stay_within_the_bound(name):
    for x, dtype, fill in product(SHAPES, FLOATS, FILLS):
        graph = graph_for(FORMS[name](x), dtype)
        inputs, estimates = by_numpy(graph, fill)
        for kernel in CORRECT:
            found = shares(graph, estimates, kernel(graph.nodes[0], inputs))
            assert max(found.values()) <= 1, (x, dtype, fill, kernel, found)


@pytest.mark.parametrize("name", IN_TORCH)
def test_pytorch_stays_within_the_bound(torch, name):
    for x, dtype, fill in product(SHAPES, FLOATS, FILLS):
        graph = graph_for(FORMS[name](x), dtype)
        inputs, estimates = by_numpy(graph, fill)
        found = shares(graph, estimates, norms.by_torch(torch, graph.nodes[0], inputs))
        if name.startswith("layernorm") and "dx" in found and dtype != "float":
            found = {"dx": found["dx"]}  # On a CPU it sums the other two in x's type.
        assert max(found.values()) <= 1, (x, dtype, fill, found)


@pytest.mark.parametrize("name", FORMS)
def test_each_output_fails_if_it_is_three_percent_too_large(name):
    for x, dtype in product((MEDIUM, LONG), FLOATS):
        graph = graph_for(FORMS[name](x), dtype)
        inputs, estimates = by_numpy(graph)
        scaled = {port: 1.03 * got for port, got in Kernel()(graph.nodes[0], inputs).items()}
        assert min(shares(graph, estimates, scaled).values()) > 1, (x, dtype)


@pytest.mark.parametrize("name", SUMMING)
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_narrow_accumulator_and_a_dropped_term_fail(name, dtype):
    graph = graph_for(FORMS[name](LONG), dtype)
    assert worst_share(graph, "same-sign", Kernel(norms.in_fp16)) > 1
    assert worst_share(graph, "own", Kernel(norms.without_the_last)) > 1


@pytest.mark.parametrize("name", ["training", "layernorm"])
@pytest.mark.parametrize("dtype", ["float", "half"])
def test_only_a_far_mean_finds_a_variance_taken_in_one_pass(name, dtype):
    graph, kernel = graph_for(FORMS[name](MEDIUM), dtype), Kernel(moments=norms.one_pass)
    assert worst_share(graph, "own", kernel) <= 1 < worst_share(graph, "same-sign", kernel)


@pytest.mark.parametrize("name", ["training", "layernorm", "batchnorm recomputing"])
def test_a_declared_variance_in_one_pass_is_right_and_still_checked(name):
    for x, dtype, fill in product(SHAPES, FLOATS, FILLS):
        graph = graph_for(FORMS[name](x), dtype)
        [node] = graph.nodes
        inputs, estimates = by_numpy(graph, fill, ONE_PASS)
        for add in (norms.serial, norms.pairwise):
            results = Kernel(add, norms.one_pass)(node, inputs)
            for port, got in results.items():
                value, bound = estimates[node.ports[port].uid]
                used = shares_of_bound(got, value, bound, node.ports[port].type)
                assert used.max() <= 1, (x, dtype, fill, port)
        if x != SHORT:
            scaled = shares(graph, estimates, {port: 1.03 * got for port, got in results.items()})
            assert fill != "own" or min(scaled.values()) > 1, (x, dtype)


@pytest.mark.parametrize("dtype", ["half", "bfloat16"])
def test_rounding_x_before_its_scale_needs_a_declaration(dtype):
    graph = graph_for(rmsnorm(LONG, 3, saved=False), dtype)
    ports = graph.nodes[0].ports

    def share(fill, numerics):
        inputs, estimates = by_numpy(graph, fill, numerics)
        scale = inputs[ports["scale"].uid]
        unscaled = Kernel()(graph.nodes[0], inputs | {ports["scale"].uid: np.ones(scale.shape)})
        return shares(graph, estimates, {"y": rounded(unscaled["y"] * scale, dtype)})["y"]

    declared = Numerics(rounded_operands=dtype)
    assert max(share(fill, declared) for fill in FILLS) <= 1 < share("own", PLAIN)


def test_a_long_constant_channel_gives_its_bias():
    graph = graph_for(batchnorm_training((3, 2, 301, 307)))
    inputs, estimates = by_numpy(graph, "constant")
    ports = graph.nodes[0].ports
    value, bound = estimates[ports["y"].uid]
    assert (value == inputs[ports["bias"].uid]).all()
    assert (bound < 0.1).all()
    assert worst_share(graph, "constant", Kernel(norms.serial, norms.scaled_first, True)) <= 1


@pytest.mark.parametrize(("dtype", "fill"), [("bfloat16", "same-sign"), ("float", "own")])
def test_one_thread_may_sum_a_very_long_channel(dtype, fill):
    graph = graph_for(batchnorm_training((4, 1, 400, 500)), dtype)
    inputs, estimates = by_numpy(graph, fill)
    results = Kernel(norms.serial)(graph.nodes[0], inputs)
    assert max(shares(graph, estimates, results).values()) <= 1
    assert shares(graph, estimates, results | {"y": 1.03 * results["y"]})["y"] > 1


LOW_RANK = Operand((40, 1), "float")
LARGE = (4, 40, 21, 19)


@pytest.mark.parametrize(
    "problem",
    [
        FORMS["training"](LARGE).with_operands(scale=LOW_RANK, bias=LOW_RANK),
        *(FORMS[name](LARGE) for name in ("inference", "batchnorm recomputing", "rmsnorm")),
        layernorm((1, 160, 21, 19)),
    ],
    ids=lambda problem: problem.label,
)
def test_a_sample_gives_what_the_whole_gives_there(problem):
    assert_a_sample_equals_the_whole(graph_for(problem))


def test_what_is_not_computed_is_named():
    problem = batchnorm_training(MEDIUM)
    shared = replace(problem, steps=(replace(problem.steps[0], attrs={"peer_stats": (0,)}),))
    assert evaluate.missing_reference(graph_for(shared)).endswith("with peer_stats")
    document = rmsnorm_backward(MEDIUM).stored().graph
    del document["nodes"][0]["inputs"]["inv_rms_tensor_uid"]
    assert evaluate.missing_reference(graph_of(document)).endswith("with no inv_rms")

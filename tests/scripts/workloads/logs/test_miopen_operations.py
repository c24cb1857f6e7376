"""A MIOpenDriver line's cases compute, in the same memory, what that call computes."""

import io
from math import prod

import numpy as np
import pytest

from hipclaim.suite.graph_json import parse_graph
from hipclaim_scripts.workloads.logs import from_log
from hipclaim_scripts.workloads.wanted import Unconverted
from support.references import on_inputs

X = (2, 6, 3, 4)
SIZES = "-n 2 -c 6 -H 3 -W 4"


def converted(command, logger=""):
    prefix = f"MIOpen(HIP): Command [{logger}] ./bin/" if logger else ""
    return list(from_log(io.BytesIO(f"{prefix}MIOpenDriver {command}".encode())))


def graphs(command, logger=""):
    return [one.draft.graph for one in converted(command, logger)]


def offsets(tensor):
    return np.tensordot(tensor.strides, np.indices(tensor.dims), 1)


def drawn(*shapes):
    random = np.random.default_rng(5)
    return [random.integers(-128, 128, shape) / 64 for shape in shapes]


def run(wanted, **memory):
    """Each output's buffer, from each input's. One that the case fixes need not be given."""
    graph, inputs = parse_graph(wanted.draft.graph), {}
    for tensor in graph.inputs:
        recipe = wanted.draft.metadata.get("inputs", {}).get(str(tensor.uid), {})
        if (value := recipe.get("value", tensor.value)) is not None:
            inputs[tensor.uid] = np.full(tensor.dims, float(value))
        else:
            assert memory[tensor.name].size == tensor.size
            inputs[tensor.uid] = memory[tensor.name].ravel()[offsets(tensor)]
    results = on_inputs(graph, inputs)
    buffers = {tensor.name: np.empty(tensor.size) for tensor in graph.outputs}
    for tensor in graph.outputs:
        buffers[tensor.name][offsets(tensor)] = results[tensor.uid].value
    return buffers


def assert_holds(buffers, **arrays):
    assert buffers.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_allclose(buffers[name], np.ravel(array), rtol=1e-4, atol=1e-4)


def gradient(function, x, dy):
    """By differences just below x, which is the side that MIOpen takes at a kink."""
    steps = 1e-7 * np.eye(x.size).reshape(-1, *x.shape)
    y = function(x)
    return np.reshape([((y - function(x - step)) * dy).sum() / 1e-7 for step in steps], x.shape)


def last(array):
    return np.moveaxis(array, 1, -1)


def normalised(x, axes, epsilon=1e-5):
    mean, inverse = x.mean(axes, keepdims=True), (x.var(axes, keepdims=True) + epsilon) ** -0.5
    return (x - mean) * inverse, mean, inverse


ACTIVATIONS = {
    0: lambda x: x,
    1: lambda x: 1 / (1 + np.exp(-x)),
    2: lambda x: 1.5 * np.tanh(0.5 * x),
    3: lambda x: np.maximum(x, 0),
    4: lambda x: np.log1p(np.exp(x)),
    5: np.abs,
    6: lambda x: np.maximum(0.5 + 1.5 * x, 0) ** 2.5,
    7: lambda x: np.clip(x, 0, 0.5),
    8: lambda x: np.where(x > 0, x, 0.5 * x),
    9: lambda x: np.where(x > 0, x, 0.5 * np.expm1(x)),
    10: lambda x: np.clip(x, 0.5, 1.5),
}


@pytest.mark.parametrize("mode", ACTIVATIONS)
def test_activations(mode):
    forward, backward = converted(f"activ {SIZES} -m {mode} -A 0.5 -B 1.5 -G 2.5")
    x, dy = drawn(X, X)
    x.flat[:3] = 0, 0.5, 1.5
    assert_holds(run(forward, x=x), y=ACTIVATIONS[mode](x))
    if mode == 6:
        assert "ignores dy" in backward.reason
    else:
        assert_holds(run(backward, x=x, dy=dy), dx=gradient(ACTIVATIONS[mode], x, dy))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("algorithm", [0, 2])
@pytest.mark.parametrize(("mode", "axes"), [(0, (1, 2, 3)), (1, 1)])
def test_softmax(mode, axes, algorithm, layout):
    def softmax(x):
        y = np.exp(x) / np.exp(x).sum(axes, keepdims=True)
        return np.log(y) if algorithm == 2 else y

    held = last if layout == "NHWC" else np.asarray
    command = f"softmax {SIZES} -m {mode} -a {algorithm} -L {layout}"
    (forward, backward), [blend] = converted(command), converted(f"{command} -F 1 -A 2 -B 0.5")
    x, dy = drawn(X, X)
    assert_holds(run(forward, x=held(x)), y=held(softmax(x)))
    assert_holds(run(backward, y=held(softmax(x)), dy=held(dy)), dx=held(gradient(softmax, x, dy)))
    assert_holds(run(blend, x=held(x), old=held(dy)), out=held(2 * softmax(x) + 0.5 * dy))
    assert (parse_graph(forward.draft.graph).nodes[0].op.name == "Softmax") == (algorithm == 0)


@pytest.mark.parametrize("bits", range(8))
def test_gemm(bits):
    by_columns, of_a, of_b = (bits >> bit & 1 for bit in range(3))
    [case] = converted(f"gemm -m 3 -k 4 -n 5 -b 2 -A 2 -B -1 -C {by_columns} -u {of_a} -v {of_b}")
    a, b, c = drawn((2, 3, 4), (2, 4, 5), (2, 3, 5))

    def held(matrix, is_transposed=0):
        return matrix.swapaxes(1, 2) if by_columns != is_transposed else matrix

    assert_holds(run(case, a=held(a, of_a), b=held(b, of_b), c=held(c)), d=held(2 * a @ b - c))


@pytest.mark.parametrize("spatial", [0, 1])
@pytest.mark.parametrize("steps", [*enumerate(["cbna", "cna", "na", "cn", "cba", "ca", "cb"])])
def test_fusions(steps, spatial):
    number, steps = steps
    flags = f"-F {number} {SIZES} -k 6 -y 1 -x 1 -M {spatial} -m 8 -A 0.5 -O NHWC"
    [case] = converted(f"CBAInfer {flags}")
    each = (6, 1, 1) if spatial else X[1:]
    x, w, added, mean, variance, scale, bias = drawn(X, (6, 6), (6, 1, 1), *[each] * 4)
    y, variance = x, variance + 3
    y = np.einsum("nchw,kc->nkhw", y, w) if "c" in steps else y
    y = y + added if "b" in steps else y
    y = (y - mean) / np.sqrt(variance + 1e-6) * scale + bias if "n" in steps else y
    y = ACTIVATIONS[8](y) if "a" in steps else y
    statistics = {"mean": mean, "variance": variance, "scale": scale, "bias": bias}
    assert_holds(run(case, x=x, w=w, conv_bias=added, **statistics), y=last(y))


def test_a_convolutions_bias_and_its_gradient():
    forward, _, _, of_bias = converted(f"conv {SIZES} -k 5 -y 1 -x 1 -b 1 -O NHWC")
    x, w, bias, dy = drawn(X, (5, 6), (5, 1, 1), (2, 5, 3, 4))
    y = np.einsum("nchw,kc->nkhw", x, w) + bias
    assert_holds(run(forward, x=x, w=w, in_1=bias), out_0=last(y))
    assert_holds(run(of_bias, x=last(dy)), y=dy.sum((0, 2, 3)))


@pytest.mark.parametrize(("mode", "axes"), [(0, (0,)), (1, (0, 2, 3))])
@pytest.mark.parametrize("saved", [0, 1])
def test_batchnorm_with_an_activation(mode, axes, saved):
    def fused(x, scale, bias):
        return ACTIVATIONS[8](normalised(x, axes)[0] * scale + bias)

    command = f"bnorm -n 5 -c 2 -H 3 -W 2 -m {mode} -f 8 -x 0.5"
    [forward], [backward] = converted(command), converted(f"{command} -b 1 -s {saved}")
    x, dy, scale, bias = drawn(*[(5, 2, 3, 2)] * 2, *[(2, 1, 1) if mode else (2, 3, 2)] * 2)
    _, mean, inverse = normalised(x, axes)
    assert_holds(run(forward, x=x, scale=scale, bias=bias), y=fused(x, scale, bias))
    assert_holds(
        run(backward, x=x, dy=dy, scale=scale, bias=bias, mean=mean, inv_variance=inverse),
        dx=gradient(lambda x: fused(x, scale, bias), x, dy),
        dscale=gradient(lambda scale: fused(x, scale, bias), scale, dy),
        dbias=gradient(lambda bias: fused(x, scale, bias), bias, dy),
    )


def test_layer_and_group_norms():
    x, x2, scale, bias, of_channels = drawn(X, X, X[2:], X[2:], (6, 1, 1))
    y, mean, inverse = normalised(x, (2, 3), 0.5)
    [plain] = converted("layernorm -X 2x6x3x4 -o 2 -e 0.5")
    assert_holds(run(plain, x=x), y=y, mean=mean, inv_variance=inverse)
    newest, _ = converted("layernorm -N 2 -C 6 -H 3 -W 4 -o 2 -e 0.5 -m 1 -L NHWC")
    buffers = run(newest, x=last(x), scale=scale, bias=bias)
    assert_holds(buffers, y=last(y * scale + bias), mean=mean, inv_variance=inverse)
    [added] = converted("addlayernorm -X 2x6x3x4 -o 2 -e 0.5")
    assert_holds(run(added, x=x - x2, x2=x2), y=y, mean=mean, inv_variance=inverse)
    t5, _ = converted("t5layernorm -X 2x6x3x4 -e 0.5")
    inverse = ((x * x).mean(3, keepdims=True) + 0.5) ** -0.5
    assert_holds(run(t5, x=x, scale=scale[0]), y=x * inverse * scale[0], inv_rms=inverse)
    [grouped] = converted(f"groupnorm {SIZES} -D 0 -g 3 -m 1")
    y, mean, inverse = normalised(x.reshape(2, 3, -1), 2)
    buffers = run(grouped, x=x, scale=of_channels, bias=-of_channels)
    assert_holds(buffers, y=(y.reshape(X) - 1) * of_channels, mean=mean, inv_variance=inverse)


def test_a_layernorms_statistics_have_its_type():
    for graph in map(parse_graph, graphs("layernormbfp16 -X 4x8 -o 1 -F 0")):
        assert {t.dtype for t in graph.tensors.values() if t.value is None} == {"bfloat16"}


REDUCTIONS = [np.sum, np.prod, np.min, np.max, lambda x, axis: np.abs(x).max(axis), np.mean]
REDUCTIONS += [lambda x, axis: np.abs(x).sum(axis), lambda x, axis: np.sqrt((x * x).sum(axis))]


@pytest.mark.parametrize("mode", range(8))
def test_reduce(mode):
    x, old = drawn(X, (6, 4))
    [case] = converted(f"reduce -D 2,6,3,4 -R 2,0 -O {mode} -A 2 -B 0.5")
    assert_holds(run(case, x=x, old=old), y=2 * REDUCTIONS[mode](x, (0, 2)) + 0.5 * old)
    [unreduced] = converted(f"reduce -D 24,1 -R 1 -O {mode}")
    assert_holds(run(unreduced, x=old), y=REDUCTIONS[mode](old[None], 0))


def test_indices_count_through_the_reduced_dims_and_take_the_first_of_equals():
    x = drawn(X)[0].round()
    rows = np.abs(x).transpose(1, 3, 0, 2).reshape(24, 6)
    [case] = converted("reduce -D 2,6,3,4 -R 0,2 -O 4 -I 1")
    assert_holds(run(case, x=x), y=rows.max(1), index=rows.argmax(1))
    [least], [older] = converted("reduceextreme -X 2x6x3x4 -R 1 -O 3"), converted(f"argmax {SIZES}")
    assert_holds(run(least, x=x), y=x.min(1), index=x.argmin(1))
    assert_holds(run(older, x=x), index=x.argmax(0))


def test_a_calculation_may_count_nan_as_zero():
    [x] = drawn(X)
    [product] = converted("reducecalculation -X 2x6x3x4 -O 1 -R 2")
    assert_holds(run(product, x=x), y=x.prod(2))
    x.flat[::7] = np.nan
    [total] = converted(f"sum {SIZES} -N 1")
    assert_holds(run(total, x=x), y=np.nansum(x, 1))


def test_tensorop():
    a, b, old = drawn(X, X, X)
    results = [np.full(X, 3), 3 * a]
    results += [op(2 * a, -b) + 0.5 * old for op in (np.add, np.multiply, np.minimum, np.maximum)]
    for number, result in enumerate(results):
        [case] = converted(f"tensorop {SIZES} -o {number} -v 3 -A 2 -B -1 -G 0.5")
        assert_holds(run(case, a=a, b=b, old=old), out=result)


def test_prelu_rope_and_glu():
    def rope(x):
        return x * cos + np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(X) * sin

    def glu(x):
        return x[:, :3] / (1 + np.exp(-x[:, 3:]))

    x, dy, w, cos, sin = drawn(X, X, (6, 1, 1), X[1:], X[1:])
    [prelu] = converted("prelu -D 2x6x3x4 -P 6 -F 2")
    dx, dw = np.where(x > 0, dy, dy * w), (np.minimum(x, 0) * dy).sum((0, 2, 3))
    assert_holds(run(prelu, x=x, dy=dy, w=w), dx=dx, dw=dw)
    forward, backward = converted("rope -X 2x6x3x4 -F 0")
    assert_holds(run(forward, x=x, cos=cos, sin=sin), y=rope(x))
    assert_holds(run(backward, dy=dy, cos=cos, sin=sin), dx=gradient(rope, x, dy))
    forward, backward = converted("glu -D 2x6x3x4 -R 1 -F 0")
    assert_holds(run(forward, x=x), y=glu(x))
    assert_holds(run(backward, x=x, dy=dy[:, :3]), dx=gradient(glu, x, dy[:, :3]))


@pytest.mark.parametrize(
    ("logger", "logged", "typed", "assumed"),
    [
        ("LogCmdRedux", "reducefp -D 4,5 -R 1", "reduce -D 4,5 -R 1", "packed"),
        ("", "reducefp64 -A 0 -B 0 -C 6 -D 4,5 -R 1", "reducefp64 -D 4,5 -R 1", "alpha is 1"),
        ("", "layernormfp32 -n 4 -c 5 -W 6 -F 1 -m 1", "layernorm -X 4x5x6 -o 2 -m 1", "last dim"),
        ("", "t5layernormfp16 -n 4 -c 5 -F 2 -m 5", "t5layernormfp16 -X 4x5 -F 2", "packed"),
        ("", f"groupnormfp32 {SIZES} -g 2 -m 0 -F 1", f"groupnorm {SIZES} -g 2 -D 0", "epsilon"),
        ("LogCmdRoPE", "ropefp32 -input 1x2x3x4 -F 2", "rope -X 1x2x3x4 -F 2", "packed"),
        ("LogCmdPReLU", "prelufp32 --input {2,3} --weight {3} -F 2", "prelu -D 2x3 -P 3 -F 2", ""),
        ("LogCmdFusion", f"CBAInfer -F 1 {SIZES} -g 1", f"CBAInfer -F 1 {SIZES} -M 1", "channel"),
        ("LogCmdFusion", f"CAInferfp16 -J 5 {SIZES} -g 1", f"CBAInferfp16 -F 5 {SIZES}", "ReLU"),
        ("", f"CBAInferfp16 -J 2 {SIZES} -m 1 -I 0", f"CBAInferbfp16 -F 2 {SIZES} -M 1", "ReLU"),
    ],
)
def test_a_form_that_the_logger_prints(logger, logged, typed, assumed):
    assert graphs(logged, logger) == graphs(typed)
    assert assumed in " ".join(converted(logged, logger)[0].assumed)
    assert not converted(typed)[0].assumed


@pytest.mark.parametrize(
    ("logger", "command", "reason"),
    [
        ("LogCmdTensorOp", f"tensorop {SIZES} -o 2", "second tensor's sizes"),
        ("", "reducecalculationfp32 -F 1 -n 0 -R 1 -O 2", "leaves out the sizes"),
        ("", "sumfp32 -n 4 -c 5 -F 1 -n 0", "leaves out the dim"),
        ("", "reduce -D 4,5 -R 2", "no such dim"),
        ("", "reduce -F 2", "no backward pass"),
        ("", "reduceint8 -D 4,5 -R 1", "in this type"),
        ("", "reduceextreme -X 16777217", "at most 16,777,216"),
        ("", "layernorm -X 4x5", "no such dim"),
        ("", "layernorm -X 4x5 -n 4", "gives the sizes too"),
        ("", "groupnorm -c 6", "that it divides"),
        ("", "activ -m 10 -A 2 -F 1", "below the lower"),
        ("", "softmax -c 0", "1 or more"),
        ("", "prelu", "only PReLU's backward"),
    ],
)
def test_what_is_unknown_or_impossible_is_refused(logger, command, reason):
    [refusal] = converted(command, logger)
    assert isinstance(refusal, Unconverted) and reason in refusal.reason


@pytest.mark.parametrize(
    ("base", "size"),
    [("softmax", 307200), ("tensorop", 196608), ("reduce", 23040000), ("groupnorm", 2809856)],
)
def test_the_drivers_default_sizes(base, size):
    assert max(prod(tensor["dims"]) for tensor in graphs(base)[0]["tensors"]) == size


def test_repeats_are_counted():
    text = "MIOpenDriver activ -n 1\nMIOpenDriver rnn -n 1\n" * 3
    made = [(one.name, one.calls) for one in from_log(io.BytesIO(text.encode()))]
    assert made == [("MIOpenDriver activ", 3)] * 2 + [("MIOpenDriver rnn", 3)]

"""The lines of hipblaslt-bench and rocblas-bench, and those libraries' logs."""

import io
from itertools import product
from math import exp, pi, sqrt, tanh
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import numpy_type, strided_view
from hipclaim.suite.graph_json import parse_graph
from hipclaim_reference.bounds.estimate import Texture
from hipclaim_reference.evaluate import on_cpu
from hipclaim_scripts.workloads.logs import from_log
from hipclaim_scripts.workloads.wanted import Unconverted, Wanted

TYPES = {"f16_r": "half", "bf16_r": "bfloat16", "f32_r": "float", "f64_r": "double"}
ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: max(x, 0),
    "gelu": lambda x: x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))),
    "swish": lambda x: x / (1 + exp(-x)),
}


def conversions(text):
    return list(from_log(io.BytesIO(text.encode())))


def wanted(text):
    [one] = conversions(text)
    assert isinstance(one, Wanted), one
    return one


def tensors(text):
    return {t.name: t for t in parse_graph(wanted(text).draft.graph).stored}


def strides(text):
    return {name: tensor.strides for name, tensor in tensors(text).items()}


def run(line, seed):
    """Raw buffers by name, and the buffer that the case's reference writes. NaN is unwritten."""
    graph = parse_graph(wanted(line).draft.graph)
    random, raw, inputs = np.random.default_rng(seed), {}, {}
    for tensor in graph.inputs:
        values = random.integers(-4, 5, tensor.span) / (4 if tensor.type.is_float else 1)
        values = values if tensor.value is None else np.array([tensor.value])
        memory = values.astype(numpy_type(tensor.dtype))
        raw[tensor.name] = memory.astype(float)
        inputs[tensor.uid] = strided_view(memory.view(np.uint8), tensor).astype(float)
    results = on_cpu(graph, inputs, dict.fromkeys(inputs, Texture()), Numerics())
    written = {}
    for tensor in graph.outputs:
        written[tensor.name] = memory = np.full(tensor.span, np.nan)
        memory[np.tensordot(tensor.strides, np.indices(tensor.dims), 1)] = results[tensor.uid].value
    return raw, written, graph


def assert_holds(memory, elements):
    """It has these values at these offsets, and nothing elsewhere."""
    expected = np.full(max(elements) + 1, np.nan)
    expected[list(elements)] = list(elements.values())
    np.testing.assert_allclose(memory, expected, rtol=1e-6, atol=1e-6)


def draw_gemm(random, batch):
    call = SimpleNamespace(batch=batch, trans={}, ld={}, stride={})
    m, n, k = call.sizes = random.sample(range(1, 7), 3)
    for name, shape in {"a": (m, k), "b": (k, n), "c": (m, n), "d": (m, n)}.items():
        call.trans[name] = random.choice("NTC") if name in "ab" else "N"
        rows, columns = shape if call.trans[name] == "N" else shape[::-1]
        call.ld[name] = rows + random.choice((0, 1, 3))
        whole = call.ld[name] * columns
        call.stride[name] = random.choice((whole, whole + 5, *[0, 2] * (name in "ab")))
    call.alpha, call.beta = random.choice((1, 1, 2, -3)), random.choice((0, 0, 1, -2))
    return call


def gemm_flags(call, trans, names):
    words = [f"-{name} {size}" for name, size in zip("mnk", call.sizes, strict=True)]
    words += [f"--{trans}{name.upper()} {call.trans[name]}" for name in "ab"]
    words += [f"--ld{name} {call.ld[name]} --stride_{name} {call.stride[name]}" for name in names]
    return [*words, f"--alpha {call.alpha} --beta={call.beta} --batch_count {call.batch}"]


def each_element(call, raw):
    """By BLAS's definition: the row, the column, the offset in D, the sum, and beta times C."""

    def at(name, batch, row, column):
        row, column = (row, column) if call.trans[name] == "N" else (column, row)
        return batch * call.stride[name] + row + column * call.ld[name]

    m, n, k = call.sizes
    for p, i, j in product(range(call.batch), range(m), range(n)):
        total = sum(raw["a"][at("a", p, i, s)] * raw["b"][at("b", p, s, j)] for s in range(k))
        yield i, j, at("d", p, i, j), total, call.beta and call.beta * raw["c"][at("c", p, i, j)]


@pytest.mark.parametrize("seed", range(40))
def test_hipblaslt_computes_that_call(seed):
    random = Random(seed)
    call = draw_gemm(random, random.choice((1, 3)))
    read, written = random.choice([("f16_r", "f32_r"), ("bf16_r", "bf16_r"), ("f32_r", "f32_r")])
    activation, scale_a, scale_b = random.choice([*ACTIVATIONS]), *random.choices("012", k=2)
    extras = ["bias_vector", "scaleAlpha_vector", "scaleC", "scaleD", "use_e"]
    extras = random.sample(extras, random.randrange(4))
    words = [*gemm_flags(call, "trans", "abcd"), *(f"--{name}" for name in extras)]
    words += [f"-r {written} --a_type {read} --b_type {read} --activation_type {activation}"]
    words += [f"--scaleA {scale_a}", f"--scaleB {scale_b}", "--any_stride", "-v", "--flush"]
    words += [f"--lde {call.ld['d']} --stride_e {call.stride['d']}"]
    random.shuffle(words)
    raw, outputs, graph = run(" ".join(["hipblaslt-bench", *words]), seed)
    d, e = {}, {}
    for i, j, offset, total, term in each_element(call, raw):
        for name, kind, at in (("scale_a", scale_a, i), ("scale_b", scale_b, j)):
            total *= 1 if kind == "0" else raw[name][at if kind == "2" else 0]
        factor = call.alpha * (raw["alpha_vector"][i] if "scaleAlpha_vector" in extras else 1)
        x = factor * total + (term and term * (raw["scale_c"][0] if "scaleC" in extras else 1))
        e[offset] = x + (raw["bias"][i] if "bias_vector" in extras else 0)
        last = raw["scale_d"][0] if "scaleD" in extras else 1
        d[offset] = last * ACTIVATIONS[activation](e[offset])
    if "use_e" in extras:
        assert_holds(outputs.pop("e"), e)
    assert_holds(*outputs.values(), d)
    assert {t.dtype for t in graph.inputs[:2]} == {TYPES[read]}
    assert {t.dtype for t in graph.outputs} == {TYPES[written]}


@pytest.mark.parametrize("seed", range(40))
def test_rocblas_gemm_computes_that_call(seed):
    random = Random(seed)
    batching, ex = random.choice(("", "_strided_batched")), random.choice(("", "_ex"))
    call = draw_gemm(random, 3 if batching else 1)
    types = random.choice(("-r f32_r", "-r d", "-r h"))
    if ex and random.random() < 0.5:
        types = random.choice(("-r bf16_r --compute_type s", "-r i32_r --a_type i8 --b_type i8"))
    is_apart = ex and random.random() < 0.5
    words = [*gemm_flags(call, "transpose", "abcd"), types, *["--outofplace"] * bool(is_apart)]
    if not is_apart:
        call.ld["d"], call.stride["d"] = call.ld["c"], call.stride["c"]
    raw, outputs, _ = run(" ".join([f"rocblas-bench -f gemm{batching}{ex}", *words]), seed)
    d = {at: call.alpha * total + term for _, _, at, total, term in each_element(call, raw)}
    assert_holds(*outputs.values(), d)


@pytest.mark.parametrize("trans", "NT")
@pytest.mark.parametrize("function", ["gemv", "ger", "dot", "axpy", "scal", "geam"])
def test_rocblas_other_functions_compute_that_call(function, trans):
    raw, outputs, _ = run(
        f"rocblas-bench -f {function}_strided_batched -m 3 -n 4 --transposeA {trans} --lda 5 "
        "--ldb 6 --ldc 7 --incx 2 --incy 3 --alpha 2 --beta -3 --batch_count 2 --stride_a 21 "
        "--stride_b 25 --stride_c 29 --stride_x 9 --stride_y 13",
        seed=0,
    )
    a, b, c = map(raw.get, "abc")
    down, across = (1, 5) if trans == "N" else (5, 1)
    rows, columns = (3, 4) if trans == "N" else (4, 3)
    expected = {}
    for p, i, j in product(range(2), range(3), range(4)):
        x, y, in_a = 9 * p + 2 * j, 13 * p + 3 * j, 21 * p + i + 5 * j
        if function == "ger":
            expected[in_a] = c[in_a] + 2 * a[9 * p + 2 * i] * b[y]
        elif function == "dot":
            expected[p] = sum(a[9 * p + 2 * s] * b[13 * p + 3 * s] for s in range(4))
        elif function == "axpy":
            expected[y] = 2 * a[x] + b[y]
        elif function == "scal":
            expected[x] = 2 * a[x]
        elif function == "geam":
            from_a = a[21 * p + down * i + across * j]
            expected[29 * p + i + 7 * j] = 2 * from_a - 3 * b[25 * p + i + 6 * j]
    for p, i in product(range(2), range(rows)) if function == "gemv" else ():
        terms = (a[21 * p + down * i + across * s] * b[9 * p + 2 * s] for s in range(columns))
        expected[13 * p + 3 * i] = 2 * sum(terms) - 3 * c[13 * p + 3 * i]
    assert_holds(*outputs.values(), expected)


def test_defaults_and_repairs_are_each_programs_own():
    sizes = "-m 200 -n 3 -k 5 --batch_count 2"
    packed = {"a": (1000, 1, 200), "b": (15, 1, 5), "c": (600, 1, 200)}
    assert strides(f"hipblaslt-bench {sizes}") == packed
    assert strides(f"hipblaslt-bench {sizes} --lda 7 --stride_b 0") == packed
    assert strides(f"rocblas-bench -f gemm {sizes}") == {
        "a": (1, 200),
        "b": (1, 128),
        "c": (1, 200),
    }
    assert strides(f"rocblas-bench -f gemm_batched {sizes} --ldb 5") == packed
    assert strides(f"rocblas-bench -f gemm_strided_batched {sizes} --stride_b 0 --stride_c 1") == {
        "a": (16384, 1, 200),
        "b": (0, 1, 128),
        "c": (600, 1, 200),
    }
    assert tensors("hipblaslt-bench -m 2 -n 2")["a"].dtype == "half"
    assert tensors("rocblas-bench -f gemm -m 2")["a"].dtype == "float"


def test_a_plain_product_is_one_node_and_assumes_nothing():
    one = wanted("hipblaslt-bench -m 2 -n 3 -k 4 --alpha 1.000000 --beta 0.000000 --scaleA 0 -v 1")
    assert len(one.draft.graph["nodes"]) == 1 and not one.assumed


def test_a_logged_line_keeps_what_the_program_would_change():
    line = (
        "hipblaslt-bench --api_method c -m 2 -n 3 -k 4 --stride_a 0 --stride_b 12 --stride_c 6 "
        "--stride_d 6 --batch_count 2 --scale_type f32_r --bias_type f32_r"
    )
    assert strides(line)["a"] == (0, 1, 2) and "logged" in wanted(line).assumed[0]
    typed = "rocblas-bench -f gemm_ex -m 2 -n 3 -k 4 --ldc 2 --ldd 5"
    assert strides(typed)["c"] == (1, 2) and "no effect" in wanted(typed).assumed[0]
    assert strides(f"{typed} --algo 0 --solution_index 0 --flags 0")["c"] == (1, 5)


def test_fp8_that_the_gpu_decides_has_a_case_of_each_kind():
    line = "hipblaslt-bench -r f32_r --a_type f8_r --b_type bf8_r --bias_vector --scaleA --scaleB s"
    graphs = [parse_graph(one.draft.graph) for one in conversions(line)]
    assert [[tensor.dtype for tensor in graph.inputs] for graph in graphs] == [
        ["fp8_e4m3_fnuz", "fp8_e5m2_fnuz", "float", "float", "bfloat16"],
        ["fp8_e4m3", "fp8_e5m2", "float", "float", "bfloat16"],
    ]
    assert tensors(line.replace("8_r", "8_fnuz_r"))["a"].dtype == "fp8_e4m3_fnuz"


ROCBLAS = (
    "rocblas-bench -f gemm_strided_batched_ex --transposeA T -m 2 -n 3 -k 4 --lda 5 --ldb 6 "
    "--ldc 7 --ldd 8 --stride_a 0 --stride_b 30 --stride_c 40 --stride_d 50 --batch_count 9 "
    "--alpha 2 --beta -1 -r f16_r --compute_type f32_r --outofplace"
)
HIPBLASLT = (
    "hipblaslt-bench --transA T -m 2 -n 3 -k 4 --lda 5 --ldb 6 --ldc 7 --ldd 8 --stride_a 0 "
    "--stride_b 30 --stride_c 40 --stride_d 50 --batch_count 9 --alpha 2 --beta -1 --any_stride "
    "--bias_vector --bias_type f32_r --activation_type gelu"
)
KEYS = (
    "M: 2, N: 3, K: 4, lda: 5, ldb: 6, ldc: 7, ldd: 8, stride_a: 0, stride_b: 30, stride_c: 40, "
    "stride_d: 50, batch_count: 9, alpha: 2.0, beta: -1.0, transA: 'T', transB: N, "
    'a_type: "f16_r", b_type: f16_r, c_type: f16_r, d_type: f16_r'
)
LAYOUT = "=0x1 {}desc=[type=R_16F rows={} cols={} ld={} batch_count=9 batch_stride={}]"


@pytest.mark.parametrize(
    ("record", "line", "calls"),
    [
        (
            "rocblas_gemm_strided_batched_ex,T,N,2,3,4,2,0x1,f16_r,5,0,0x2,f16_r,6,30,-1,0x3,f16_r,"
            "7,40,0x4,f16_r,8,50,9,f32_r,0,0,none,atomics_allowed",
            ROCBLAS,
            1,
        ),
        (
            'rocBLAS error: No Tensile solution found for { a_type: "f16_r", b_type: "f16_r", '
            "c_type: f16_r, d_type: f16_r, compute_type: f32_r, transA: 'T', transB: 'N', M: 2, "
            "N: 3, K: 4, alpha: 2, row_stride_a: 1, col_stride_a: 5, row_stride_b: 1, "
            "col_stride_b: 6, row_stride_c: 1, col_stride_c: 7, row_stride_d: 1, col_stride_d: 8, "
            "beta: -1, batch_count: 9, strided_batch: true, stride_a: 0, stride_b: 30, "
            "stride_c: 40, stride_d: 50, atomics_mode: atomics_allowed }",
            ROCBLAS,
            1,
        ),
        ("hipblas-bench -f gemm -r d -m 2 -n 3", "rocblas-bench -f gemm -r d -m 2 -n 3", 1),
        (
            "[rank 0] rocblas_dgemv_64,T,2,3,0.5,0x1,5,0x2,2,1,0x3,4,atomics_not_allowed",
            "rocblas-bench -f gemv -r d --transposeA T -m 2 -n 3 --alpha 0.5 --lda 5 --incx 2 "
            "--beta 1 --incy 4",
            1,
        ),
        (
            '- { rocblas_function: "rocblas_gemm_strided_batched_ex", atomics_mode: '
            f'atomics_allowed, {KEYS}, compute_type: "f32_r", algo: 0, solution_index: 0, '
            "flags: none, call_count: 12 }",
            ROCBLAS,
            12,
        ),
        (
            '- {M: 2, rocblas_function: "rocblas_sgemm_strided_batched", transA: "N", transB: "T", '
            "N: 3, K: 4, batch_count: 2, iters: 10}",
            "hipblaslt-bench -r f32_r --transB T -m 2 -n 3 -k 4 --batch_count 2",
            1,
        ),
        (
            f"- {{ function: matmul, {KEYS}, scaleA: 0, swizzleA: false, bias_vector: true, "
            "bias_type: f32_r, compute_type: c_f32_r, activation_type: gelu, call_count: 7 }",
            HIPBLASLT,
            7,
        ),
        (
            f"[HIPBLASLT][6][Trace][rocblaslt_matmul] A{LAYOUT.format('A', 4, 2, 5, 0)} "
            f"B{LAYOUT.format('B', 4, 3, 6, 30)} C{LAYOUT.format('C', 2, 3, 7, 40)} "
            f"D{LAYOUT.format('D', 2, 3, 8, 50)} computeDesc=[computeType=COMPUTE_32F "
            "scaleType=R_32F transA=OP_T transB=OP_N epilogue=EPILOGUE_GELU_BIAS biasPointer=0x5 "
            "biasType=R_32F] workSpace=0 workSpaceSizeInBytes=0 alpha=2 beta=-1 stream=0",
            HIPBLASLT,
            1,
        ),
    ],
)
def test_a_record_is_the_problem_of_its_command(record, line, calls):
    one = wanted(record)
    assert (one.draft.graph, one.calls) == (wanted(line).draft.graph, calls)
    assert ("profile log" in str(one.assumed)) == (calls == 12)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("hipblaslt-bench -m 4 --gradient", "gradients"),
        ("hipblaslt-bench --grouped_gemm -m 4 -m 8", "group"),
        ("hipblaslt-bench -m 4 --scaleA 3", "block scales"),
        ("hipblaslt-bench -m 4 --swizzleA", "swizzled"),
        ("hipblaslt-bench -m 4 --c_type bf16_r", "one type for C and D"),
        ("hipblaslt-bench -m 4 --compute_input_typeA f8_fnuz_r", "cast"),
        ("hipblaslt-bench -m 4 -r i8_r --compute_type i32_r", "output of int32"),
        ("hipblaslt-bench -m 4 -r f64_r", "--compute_type"),
        ("hipblaslt-bench -m 4 -n 0", "empty"),
        ("hipblaslt-bench -m 4 --batch_count 2 --any_stride", "batch stride is 0"),
        ("hipblaslt-bench --yaml problems.yaml", "give the file"),
        ("rocblas-bench -f trsm -m 4", "are converted"),
        ("rocblas-bench -f gemm -r z", "complex"),
        ("rocblas-bench -f gemv -m 200", "--lda 128"),
        ("rocblas-bench -f axpy --incx -1", "positive increment"),
        ("rocblas-bench -f gemm_ex -r i32_r --a_type i8_r --b_type i8_r --flags 1", "fours"),
        ("hipblas-bench -f gemm_ex -m 4", "ROCBLAS_LAYER=2"),
        ("rocblas_zgemm,N,N,2,2,2,(1,0),0x1,2,0x2,2,(0,0),0x3,2", "complex"),
        ("rocblas_sgemm,N,N,8,8,8,1,0x7f,8", "cut off"),
        ("- { function: matmul, M: [2, 3] }", "one plain value"),
        ("- function: matmul\n  M: 4", "one line"),
        ("[Api][rocblaslt_matmul] A=0x1 Adesc=0x2", "HIPBLASLT_LOG_MASK=32"),
    ],
)
def test_what_no_graph_says_exactly_is_refused(line, reason):
    [one] = conversions(line)
    assert isinstance(one, Unconverted) and reason in one.reason


@pytest.mark.parametrize("between", ["", " "])
def test_records_that_share_a_line_are_all_read(between):
    records = [
        '- { rocblas_function: "rocblas_sgemm", transA: N, transB: N, M: 3, N: 4, K: 5 }',
        "rocblas_sgemm,N,N,6,4,5,1,0x1,6,0x2,5,0,0x3,6,atomics_allowed",
        "rocblas_sgemm,N,N,7,4,5,1,0x1,7,0x2,5,0,0x3,7,atomics_allowed",
        "rocblas_strsm,L,U,N,N,4,4,1,0x1,4,0x2,4,atomics_allowed",
    ]
    *products, solve = conversions(between.join(records))
    sizes = [parse_graph(one.draft.graph).outputs[0].dims for one in products]
    assert sizes == [(3, 4), (6, 4), (7, 4)]
    assert isinstance(solve, Unconverted)

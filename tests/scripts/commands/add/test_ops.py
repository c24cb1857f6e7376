"""`hipclaim add --op`."""

import shlex
from math import prod

import pytest

from hipclaim.authoring.registry import all_forms
from hipclaim.suite.suite import Suite
from support.adding import add, assert_verifies, cases
from support.claims import entries_of, hipclaim, snapshot

CONV = "--op conv x=2x3x7x5 filters=4 window=3x2"
MANY = ",".join(map(str, range(1, 1001)))


def test_the_cross_product_with_its_outputs_inferred(suite):
    add(suite, f"{CONV} stride=1,2x1 --dtype fp32,half --layout nchw,nhwc --strides packed,padded")
    made = cases(suite)
    assert len(made) == 16
    case = made["quick_ConvolutionFwd_Default.2x3x7x5_k4_f3x2_s2x1_fp16_nhwc"]
    y = case.graph.nodes[0].ports["y"]
    assert (y.dims, y.strides, y.dtype) == ((2, 4, 3, 4), (48, 1, 16, 4), "half")
    assert_verifies(suite)


def test_variants_have_each_size_one_and_long_and_a_single_batch_in_each_layout(suite):
    add(suite, "--op matmul a=2x3x7 b=2x7x7 --variants --dtype fp16")
    nodes = [case.graph.nodes[0] for case in cases(suite).values()]
    assert {node.ports["a"].dtype for node in nodes} == {"half"}
    sizes = {(*node.ports["a"].dims, node.ports["b"].dims[2]) for node in nodes}
    for axis in range(4):
        assert {1, 65_537} <= {each[axis] for each in sizes}
    assert max(map(prod, sizes)) <= 8 * 65_537
    stored = {(node.ports["a"].dims, node.ports["a"].strides) for node in nodes}
    assert {((2, 3, 7), (21, 1, 3)), ((1, 3, 7), (21, 1, 3)), ((2, 3, 7), (47, 1, 6))} <= stored
    assert {31, 32} <= {node.ports["a"].span.bit_length() - 1 for node in nodes}
    assert "Added 0 cases" in add(suite, "--op matmul a=2x3x7 b=2x7x7 --variants --dtype fp16")
    assert "--variants needs" in add(suite, "--op matmul --random 2 --variants", status=2)


def test_mixed_far_and_unaligned_storage(suite):
    add(suite, "--op add x=3x2x5 x2=1x2x5 --strides mixed,far31,unaligned")
    add(suite, "--op abs x=3x2x5 --layout mixed")
    tensors = {
        test.partition("_fp32_")[2]: list(case.graph.tensors.values())
        for test, case in cases(suite).items()
    }
    mixed = tensors.pop("ncw_in_0_padded_out_0_spread")
    assert [t.strides for t in mixed] == [(21, 8, 1), (10, 5, 1), (20, 10, 2)]
    assert [t.alignment for t in tensors.pop("ncw_unaligned")] == [4, 4, 4]
    assert [t.strides for t in tensors.pop("ncw_in_0_nwc")] == [(10, 1, 2), (10, 5, 1)]
    far = [[t.name for t in listed if t.span > 2**31] for listed in tensors.values()]
    assert far == [["in_0"], ["out_0"]]


@pytest.mark.parametrize("form", all_forms(), ids=lambda form: form.op)
def test_every_op_has_an_example_that_works_and_random_cases(suite, form):
    example, _ = (
        line
        for line in add(suite, f"--op {form.op}", status=2).splitlines()
        if "hipclaim add" in line
    )
    assert "Added 12 cases" in add(suite, f"--op {form.op} --random 12 --seed 3")
    add(suite, example.partition("hipclaim add")[2])
    for case in cases(suite).values():
        assert [node.op.name for node in case.graph.nodes] == [form.op]
        assert case.work() < 3_000_000
    assert_verifies(suite)


def test_random_cases_follow_the_seed_and_keep_what_is_given(suite):
    add(suite, "--op conv --random 3 --seed 1 filters=6 groups=1")
    assert list(entries_of(suite)) == [
        "1x6x2x1_k6_f1x3_s1x2_p0x1_fp32_nchw",
        "6x2x3x63_k6_f3x1_s2x2_p1x0_d1x2_fp32_nchw",
        "9x13x15x1_k6_f5x3_p3x1_d2x1_fp32_nchw",
    ]
    assert "Added 0 cases" in add(suite, "--op conv --random 3 --seed 1 filters=6 groups=1")
    assert "Added 3 cases" in add(suite, "--op conv --random 3 --seed 2 filters=6 groups=1")
    assert "1 of 2 random problems" in add(suite, "--op abs x=3 --random 2", status=1)


def test_settings_that_give_one_problem_are_not_counted_as_calls(suite):
    said = add(suite, "--op abs x=3 --strides packed,padded")
    assert "Added 1 case" in said and "calls" not in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--op convolutoin", "did you mean 'convolution'"),
        ("--op conv x=1x1x5 filter=2 window=1", "did you mean 'filters'"),
        ("--op conv x=1x1x5", "ConvolutionFwd needs window, filters"),
        ("--op conv x=5 --random 1", "x needs N, C and spatial dims"),
        ("--op abs x=2*3", "joined by x"),
        ("--op abs x=2x0", "1 or more"),
        ("--op abs 2x3", "is not NAME=VALUE"),
        ("--op abs x = 2", "no space around ="),
        ("--op abs x=2, 3", "no space after = or after a comma"),
        ("--op conv x=1x1x5 kernel=2", "did you mean 'window'"),
        ("--op abs x=2 x=3", "given twice"),
        ("--op abs x=2 --dtype fp17", "--dtype: 'fp17' is unknown"),
        ("--op abs x=2 --strides paded", "did you mean 'padded'"),
        ("--op abs x=2 --seed 1", "--seed needs --random"),
        ("--op abs --random 30000", "the limit is 20,000"),
        pytest.param(
            "--op conv x=1x1x9 "
            + " ".join(f"{name}={MANY}" for name in ("filters", "window", "pad")),
            "makes 1,000,000,000 cases",
            id="a billion",
        ),
        ("--from-miopen - --dtype fp16", "need --op"),
        ("", "Give one of"),
    ],
)
def test_a_slip_is_explained_and_writes_nothing(suite, words, message):
    assert message in add(suite, words, status=2)
    assert snapshot(suite) == {}


def test_what_cannot_be_made_is_listed_and_the_rest_is_added(suite):
    output = add(suite, "--op maxpool x=1x1x4x4 window=2,5", status=1)
    assert "window=5" in output and "reaches over 5, but the input has 4" in output
    assert list(entries_of(suite)) == ["max_1x1x4x4_w2x2_fp32_nchw"]


OWN_OPS = """
from hipclaim import Bound, define_op

@define_op("Project", bound=Bound.exact(), shapes=lambda x, w: product(x, w))
def project(x, w, bias=None, *, gain=1.0, flip=False, taps=(0.5, 0.5)):
    return x @ w

def product(x, w):
    if len(w) != 2 or x[-1] != w[0]:
        raise ValueError("w needs a row for each of x's columns")
    return (*x[:-1], w[1])
"""


def test_a_users_op_takes_its_ports_and_attributes(suite):
    (file := suite.parent / "ops.py").write_text(OWN_OPS)
    own = f"--ops {shlex.quote(str(file))} --op project"
    assert "x=3x5 w=3x5" in add(suite, own, status=2)
    add(suite, f"{own} x=2x3 w=3x7 gain=-0.5 flip=yes taps=1x2.5")
    [entry] = Suite.find(suite).entries()
    assert entry.id == "2x3_3x7_gainm0p5_fliptrue_taps1p0x2p5_fp32_channels_first"
    assert entry.document["values"]["tensors"][2]["dims"] == [2, 7]
    assert "needs a row" in add(suite, f"{own} x=2x3 w=4x7", status=1)
    assert "gain: 'much' is no float" in add(suite, f"{own} x=2x3 w=3x7 gain=much", status=2)
    assert "Added 5 cases" in add(suite, f"{own} --random 5")
    assert hipclaim("verify", "--suite", suite, "--ops", file).exit_code == 0


@pytest.mark.parametrize("name", ["fp64", "double", "float64"])
def test_fp64_cases_are_computed_in_fp64(suite, name):
    add(suite, f"--op matmul a=3x5 b=5x2 --dtype {name}")
    [case] = cases(suite).values()
    assert case.graph.nodes[0].attrs["compute_data_type"] == "double"

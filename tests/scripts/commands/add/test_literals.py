"""`hipclaim add`: one tensor's strides and alignment, as numbers."""

import pytest

from hipclaim.authoring.registry import all_forms
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.suite import Suite
from hipclaim_scripts.commands.add.from_op import Storages, from_op
from support.adding import add

CONV = "--op conv x=2x3x4x5 filters=4 window=3"


def tensors(suite):
    entries = Suite.find(suite).entries()
    return {e.id: {t.name: t for t in e.load().graph.tensors.values()} for e in entries}


@pytest.mark.parametrize(
    "text",
    [
        "70,1,16,3",
        "70x1x16x3",
        "'(70, 1, 16, 3)'",
        "[70, 1, 16, 3]",
        "'{70 1 16 3}'",
        "70, 1,16,3,",
    ],
)
def test_strides_are_read_as_pasted(suite, text):
    add(suite, f"{CONV} x.strides={text} stride=1,2")
    assert [case["x"].strides for case in tensors(suite).values()] == [(70, 1, 16, 3)] * 2


def test_ids_tell_the_cases_apart_and_a_named_layout_is_the_same_problem(suite):
    for words in (
        "x.strides=60,20,5,1",
        "",
        "x.strides=60,1,15,3",
        "x.strides=0,20,5,1",
        "y.strides=99,6,3,1",
        "y.alignment=4",
    ):
        add(suite, f"{CONV} {words}")
    cases = {name.removeprefix("2x3x4x5_k4_f3x3_fp32_"): c for name, c in tensors(suite).items()}
    assert sorted(cases) == [
        "nchw",
        "nchw_x_nhwc",
        "nchw_x_strides0x20x5x1",
        "nchw_y_align4",
        "nchw_y_strides99x6x3x1",
    ]
    assert cases["nchw_y_align4"]["y"].alignment == 4


def test_the_flags_lay_out_the_other_tensors(suite):
    add(suite, f"{CONV} x.strides=60,20,5,1 --layout nhwc --strides packed,far24")
    cases = tensors(suite).values()
    assert [case["x"].strides for case in cases] == [(60, 20, 5, 1)] * 3
    assert {case["y"].strides[1] for case in cases} == {1}


@pytest.mark.parametrize("form", all_forms(), ids=lambda form: form.op)
def test_every_tensor_of_every_op_takes_strides(form):
    def graph(*words):
        storages = Storages.read([], [], [])
        first, *_ = from_op(form.op, [*form.example.split(), *words], storages, None, 0)
        return parse_graph(first.draft.graph)

    stored = [t for t in graph().stored if not t.by_value]
    wanted = {t.name: tuple(3 * stride for stride in t.strides) for t in stored}
    words = [f"{name}.strides={strides}" for name, strides in wanted.items()]
    assert {t.name: t.strides for t in graph(*words).stored if t.name in wanted} == wanted


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("x.strides=20,5,1", 1, "x has the 4 dims 2x3x4x5, so it needs 4 strides, not the 3"),
        ("out.strides=1", 1, "no tensor 'out'; there are x, w, y"),
        ("x.strides=60,-20,5,1", 1, "must be 0 or more"),
        ("y.strides=0,6,3,1", 1, "y is an output"),
        ("y.strides=1000,6,1,1", 1, "overlap"),
        ("x.strides=60x20x5x1,70x20x5x1", 2, "is not one list of whole numbers"),
        ("x.strides=", 2, "is not one list of whole numbers"),
        ("x.stride=60,20,5,1", 2, "did you mean 'strides'"),
        ("x.strides=1,1,1,1 x.strides=2,2,2,2", 2, "given twice"),
        ("x.alignment=3", 2, "no power of two"),
        ("strides=60,20,5,1", 2, "x.strides="),
        ("--strides 60,20,5,1", 2, "TENSOR.strides="),
    ],
)
def test_bad_strides_are_refused_with_the_cause(suite, words, status, message):
    assert message in add(suite, f"{CONV} {words}", status=status)
    assert not tensors(suite)

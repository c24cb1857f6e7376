"""`CustomOp` nodes, with a formula and with none."""

import pytest

from hipclaim import define_op
from hipclaim.ops.registry import knowing
from hipclaim.util.errors import FieldError
from support.graphs import graph_of
from support.on_arrays import case_from, case_of, judged


@define_op("Blend")
def blend(a, b, *, custom_op_id="acme.blend", data=(3,)):
    return a - data[0] * b


@define_op("Plain")
def plain(a, b, *, custom_op_id="acme.plain"):
    return a - b


def document():
    return case_of(blend, a=(3, 5), b=(3, 5), data=(7,)).graph.to_dict()


def times(factor):
    def kernel(a, b, y):
        y[...] = a - factor * b

    return kernel


def test_the_node_is_upstreams():
    assert document()["nodes"] == [
        {
            "type": "CustomOpAttributes",
            "name": "Blend",
            "compute_data_type": "float",
            "custom_op_id": "acme.blend",
            "input_tensor_uids": [0, 1],
            "output_tensor_uids": [2],
            "data": [7],
        }
    ]


def test_the_formula_with_its_id_judges_it_and_gets_its_data(prepared):
    with knowing(plain), knowing(blend):
        case = case_from(document(), {})
    outcomes = [judged(prepared, case, times(factor)).outcome for factor in (7, 3)]
    assert outcomes == ["verified", "wrong"]


def test_with_no_formula_the_id_is_named(prepared):
    with knowing(plain):
        case = case_from(document(), {})
    assert [tensor.name for tensor in case.graph.outputs] == ["y"]
    result = judged(prepared, case, times(7))
    assert result.outcome == "unverifiable"
    assert 'custom_op_id="acme.blend"' in result.findings[0].text


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("input_tensor_uids", [0], "has 1 uids, but Blend's inputs are a, b"),
        ("output_tensor_uids", [9], "no tensor has the uid 9"),
        ("custom_op_id", "acme.plain", r"the parameter data=\(\)"),
    ],
)
def test_a_node_that_does_not_suit_the_formula_is_refused(key, value, message):
    graph = document()
    graph["nodes"][0][key] = value
    with knowing(plain), knowing(blend), pytest.raises(FieldError, match=message):
        graph_of(graph)

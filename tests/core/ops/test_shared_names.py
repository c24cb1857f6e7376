"""A user's op that has the name of a newer stock op, as the first release's example does."""

import pickle

import pytest

from hipclaim.authoring.registry import form_named
from hipclaim.ops.registry import forget_ops, op_named, use_ops
from hipclaim.ops.softmax import softmax as stock
from hipclaim.suite.graph_json import parse_graph
from hipclaim.util.errors import FieldError

RELEASED = """
import numpy as np
from hipclaim import Bound, define_op

@define_op("Softmax", bound=Bound.sum(lambda x, axis: x[axis]))
def softmax(x, *, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)

@define_op("Embedding", bound=Bound.exact(), shapes=lambda table, index: (*index, table[1]),
           domains={"index": lambda table: (0, table[0] - 1)}, types={"index": "int32"})
def embedding(table, index):
    return table[index]
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "ops.py").write_text(RELEASED)
    yield lambda: use_ops([tmp_path / "ops.py"])
    forget_ops()


def document(**arguments):
    return form_named("Softmax")[0].build(**arguments).stored("bf16").graph


def test_each_node_goes_to_the_op_whose_ports_it_has(load):
    upstreams = document(p=(2, 5), stats=True)
    load()
    mine = document(x=(2, 5))
    for graph, op in ((upstreams, stock), (mine, op_named("Softmax"))):
        read = parse_graph(graph)
        assert read.contradiction() is None
        assert pickle.loads(pickle.dumps(read)).nodes[0].op is op
    assert op_named("Softmax") is not stock
    forget_ops()
    assert parse_graph(mine).nodes[0].op is None


def test_the_stock_op_is_written_and_checked_as_upstream_has_it():
    graph = document(p=(2, 5), stats=True, stats_use_log2=True)
    [node] = graph["nodes"]
    assert node["stats_use_log2"] is True
    assert node["outputs"] == {"s_tensor_uid": 1, "stats_tensor_uid": 2}
    assert (graph["tensors"][2]["dims"], graph["tensors"][2]["data_type"]) == ([2, 1], "float")
    graph["tensors"][2]["dims"] = [1, 1]
    assert "must be [2, 1]" in parse_graph(graph).contradiction()
    node["outputs"]["stat_tensor_uid"] = node["outputs"].pop("stats_tensor_uid")
    with pytest.raises(FieldError, match="stat_tensor_uid"):
        parse_graph(graph)
    assert len(document(p=(2, 5))["tensors"]) == 2


def test_fingerprints_are_those_that_stored_reports_hold(load):
    load()
    assert op_named("Softmax").formula == "1:da7b1340d57b0afba795f914"
    assert op_named("Embedding").formula == "1:a2126555f4bf63e17cc1b69a"
    assert op_named("PagedCacheStore").formula == "1:17bbdb060d176eb114c16801"  # It has a Domain.

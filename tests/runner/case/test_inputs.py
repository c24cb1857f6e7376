import numpy as np
import pytest

from hipclaim import Numerics
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.suite.case import Case
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.metadata import parse_metadata
from hipclaim_reference.fills import Recipe
from hipclaim_runner.case.conditions import NAN, Conditions
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.inputs import sources_for
from hipclaim_runner.case.kernels.generator import InputSource
from support.graphs import abs_json, graph_of, single, tensor


def on_device(prepared, graph, source):
    prepared.next_fill()
    execution = Execution(prepared, graph, {0: source}, 0, Conditions(NAN, "end", reverse=False))
    values = prepared.download(execution.merged[0], range(source.tensor.size))
    assert execution.memory_faults() == []
    return values.reshape(source.tensor.dims)


def own_values(metadata, dtype="float", seed=None):
    graph = graph_of(abs_json((40, 50), dtype))
    case = Case("test", graph, parse_metadata(metadata, graph, ""))
    return sources_for(case, "own", seed, Numerics())[0].values()


@pytest.mark.parametrize("dtype", DATA_TYPES)
def test_the_device_draws_what_numpy_draws(prepared, dtype):
    of = DATA_TYPES[dtype]
    strides = None if of.bits < 8 else (1, 400, 13)
    graph = graph_of(abs_json((11, 8, 29), dtype, strides))
    recipes = [
        Recipe(max(of.lowest, -1e30), min(of.largest, 1e9)),
        Recipe(max(of.lowest, -0.03), 1),
        Recipe(1, 1, whole=True, random_sign=of.lowest < 0, kept_share=0.3),
        Recipe(1, 1, nan_share=0.1 if of.is_float and of.bits >= 8 else 0),
    ]
    for key, recipe in enumerate(recipes):
        source = InputSource(graph.tensors[0], recipe, key=2**63 + key)
        np.testing.assert_array_equal(on_device(prepared, graph, source), source.values())


def test_a_tensor_that_numpy_draws_in_pieces_is_the_devices(prepared):
    graph = graph_of(abs_json((3, 151, 157), "half"))
    source = InputSource(graph.tensors[0], Recipe(0, 0.01, random_sign=True, kept_share=0.9), key=5)
    np.testing.assert_array_equal(on_device(prepared, graph, source), source.values())


@pytest.mark.parametrize("strides", [(0, 1), (1, 1), (2, 3)])
def test_elements_that_share_an_address_share_a_value(prepared, strides):
    document = abs_json((6, 5))
    document["tensors"][0]["strides"] = list(strides)
    graph = parse_graph(document)
    for content in (Recipe(), np.arange(7.0)):
        source = InputSource(graph.tensors[0], content)
        np.testing.assert_array_equal(on_device(prepared, graph, source), source.values())


def test_a_range_is_used_as_written():
    values = own_values({"inputs": {"0": {"kind": "free", "lo": 2, "hi": 5}}})
    assert 2 <= values.min() < 2.01
    assert 4.99 < values.max() <= 5
    assert abs(values.mean() - 3.5) < 0.1


def test_an_integer_range_has_both_its_ends():
    values = own_values({"inputs": {"0": {"kind": "free", "lo": -128, "hi": 127}}}, "int8")
    assert (values.min(), values.max()) == (-128, 127)


@pytest.mark.parametrize(("hi", "largest"), [(4, 4), (5, 4), (6, 6)])
def test_an_index_whose_range_ends_at_the_extent_stays_below_it(hi, largest):
    ports = {
        "x": tensor(0, "x", (5,)),
        "indices": tensor(1, "indices", (200,), dtype="int32"),
        "y": tensor(2, "y", (200,)),
    }
    graph = graph_of(single("Gather", ports, {"axis": 0}))
    metadata = parse_metadata({"inputs": {"1": {"kind": "free", "lo": 0, "hi": hi}}}, graph, "")
    values = sources_for(Case("test", graph, metadata), "own", None, Numerics())[1].values()
    assert (values.min(), values.max()) == (0, largest)


def test_listed_values_are_cycled_in_logical_order():
    listed = {"format_version": 2, "inputs": {"0": {"kind": "values", "values": [1, 2, 3]}}}
    assert own_values(listed)[1, :3].tolist() == [3, 1, 2]


def test_values_change_with_a_seed_and_with_nothing_else():
    first = own_values({})
    assert (own_values({}) == first).all()
    for other in (own_values({"seed": 7}), own_values({}, seed=1)):
        assert (other != first).mean() > 0.99

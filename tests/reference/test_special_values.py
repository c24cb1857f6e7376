"""No NaN, infinity or overflow makes a bound mean that anything is right."""

import zlib
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.zoo.cases import quick_cases
from hipclaim import Declined
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.graph.arrays import every_code, numpy_type
from hipclaim_engines.hip import Engine
from hipclaim_reference import evaluate
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.compare import is_judged, shares_of_bound
from hipclaim_runner.case.settings import Settings
from support.attention_graphs import attention_graph
from support.graphs import graph_of
from support.references import assert_expectations_agree, by_numpy, on_case, stored_case
from support.results import kinds_in

MOST_ELEMENTS = 20_000
CAUSAL_GRADIENT = attention_graph("SdpaBackward", (1, 2, 5, 4), causal=True)


@cache
def examples():
    """The smallest case of each op in each mode, with each input in each of its types."""
    found = {}
    for case in quick_cases():
        graph = case.graph
        if case.metadata.expected_rejection or evaluate.missing_reference(graph):
            continue
        is_small = all(t.span <= MOST_ELEMENTS and t.nested for t in graph.tensors.values())
        if len(graph.nodes) > 1 or not is_small or graph.inputs[0].size < 8:
            continue
        [node] = graph.nodes
        if "rng_dump" in node.ports:  # What is wanted is not known until the engine has run.
            continue
        for port, tensor in node.inputs.items():
            if tensor.type.is_float and tensor.value is None:
                found.setdefault(f"{kind_of(node)}-{port}-{tensor.dtype}", (graph, port))
    return found


def kind_of(node):
    modes = (node.attrs.get(name) for name in ("operation", "mode", "resample_mode"))
    return " ".join([node.op.name, *filter(None, modes)])


def specials_of(dtype):
    if dtype.is_small_float:
        codes = every_code(dtype.name)
        return [*codes[np.isinf(codes)], *codes[np.isnan(codes)][:1], dtype.largest]
    return [np.nan, np.inf, -np.inf, min(dtype.largest, 2.0**40), min(dtype.largest, 2.0**127)]


def may_be_undefined(node, port, value):
    """As the op's page says."""
    op, mode = node.op.name, kind_of(node).partition(" ")[2]
    if not next(iter(node.outputs.values())).type.is_float and not mode.startswith(("cmp", "log")):
        return True  # An integer that does not fit.
    if np.isfinite(value):
        overflows_a_sum = value > 2.0**100 and op not in (
            "Pointwise",
            "BlockScaleDequantize",
            "Sdpa",
        )
        overflows_a_sum |= value > 2.0**100 and port.startswith("descale")
        is_exponent = op == "Softmax" or (op in ("Gdn", "Kda") and port == "g")
        return overflows_a_sum or is_exponent or op == "SdpaBackward" or mode == "tan"
    if mode in ("max_op", "min_op", "max", "min", "amax"):
        return np.isnan(value)
    if mode.startswith(("gelu", "swish")):
        return np.isinf(value)
    meets_padding = op.startswith("Convolution") and port == node.op.inputs[1]
    return mode.startswith("relu") or meets_padding or meets_masked_keys(node)


def meets_masked_keys(node):
    if not node.op.name.startswith("Sdpa"):
        return False
    bands = ("causal_mask", "causal_mask_bottom_right", "left_bound", "right_bound")
    has_band = any(node.attrs.get(name) not in (None, False, -1) for name in bands)
    return has_band or node.op.name == "SdpaBackward" or len(node.inputs) > 3


class Spoiling(Engine):
    """Writes one element of one output anew."""

    def __init__(self, tensor, place, value, inputs):
        super().__init__()
        start = place[0] * tensor.strides[0]
        if tensor.ragged_offsets is not None:
            start = inputs[tensor.ragged_offsets].flat[place[0]] * tensor.ragged_multiplier
        offset = int(start + np.dot(place[1:], tensor.strides[1:])) * tensor.type.item_bytes
        self.spoilt = tensor.uid, offset, np.array([value]).astype(numpy_type(tensor.dtype))

    def build(self, graph, device):
        plan, (uid, offset, value) = super().build(graph, device), self.spoilt

        def run(buffers, workspace):
            plan.run(buffers, workspace)
            device.synchronize()
            device.write(buffers[uid].address + offset, value.view(np.uint8))

        return replace(plan, run=run)


def far_from(wanted, bound, dtype):
    """For each element, 3 or a value of the type that is further off, and whether that is wrong."""
    choices = np.array([3, -dtype.largest, dtype.largest] if dtype.is_float else [0, 1], float)
    with np.errstate(all="ignore"):
        wrong = [
            shares_of_bound(np.full(wanted.shape, c), wanted, bound, dtype) > 1 for c in choices
        ]
    return choices[np.argmax(wrong, axis=0)], np.any(wrong, axis=0)


@pytest.mark.parametrize("name", examples())
def test_what_it_reaches_is_judged(name, prepared, tmp_path):
    graph, port = examples()[name]
    [node] = graph.nodes
    tensor, random = node.ports[port], np.random.default_rng(zlib.crc32(name.encode()))
    inputs, before = by_numpy(graph)
    for value in specials_of(tensor.type):
        planted = inputs[tensor.uid].copy()
        planted.flat[random.integers(tensor.size)] = value
        case = stored_case(tmp_path, graph, inputs | {tensor.uid: planted})
        if not np.isfinite(value) and not evaluate.missing_kernels(graph, "host"):
            assert_expectations_agree(prepared, case)
        for uid, (wanted, bound) in on_case(case)[1].items():
            out = graph.tensors[uid]
            judged = is_judged(wanted, bound, out.type)
            is_huge_score = (
                out.label == "stats" and port in ("q", "k") and 2.0**100 < value < np.inf
            )
            if not (is_huge_score or may_be_undefined(node, port, value)):
                assert judged[is_judged(*before[uid], out.type)].all(), (value, out.label)
            spoilt, is_wrong = far_from(wanted, bound, out.type)
            assert is_wrong[judged].all(), (value, out.label)
            reached = np.argwhere(judged & (wanted != before[uid].value))
            if len(reached) and takes(graph, prepared):
                place = tuple(random.choice(reached))
                result = run(case, Spoiling(out, place, spoilt[place], inputs), prepared)
                assert result.outcome == "wrong", (value, out.label, result.reason)
        if takes(graph, prepared) and not np.isfinite(value):
            result = run(case, Engine(), prepared)
            is_undefined = kinds_in(result) == ["all_undefined"]
            assert result.outcome == "verified" or is_undefined, (value, result.reason)


def planted_first(folder, graph, port, value=np.nan):
    inputs, _ = by_numpy(graph)
    uid = graph.nodes[0].ports[port].uid
    planted = inputs[uid].copy()
    planted.flat[0] = value
    return stored_case(folder, graph, inputs | {uid: planted})


@pytest.mark.parametrize("port", ["do", "o"])
def test_a_masked_key_may_get_the_nan_of_a_row_s_gradient(prepared, tmp_path, port):
    case = planted_first(tmp_path, CAUSAL_GRADIENT, port)
    assert_expectations_agree(prepared, case)
    dk = on_case(case)[1][case.graph.nodes[0].ports["dk"].uid]
    assert np.isnan(dk.value[0, 0, 0]).all()
    assert dk.is_undefined[0, 0, 1:].all()
    assert not dk.is_undefined[0, 1].any()


def test_infinite_stats_may_have_been_nan(prepared, tmp_path):
    case = planted_first(tmp_path, CAUSAL_GRADIENT, "stats", np.inf)
    assert_expectations_agree(prepared, case)
    dv = on_case(case)[1][case.graph.nodes[0].ports["dv"].uid]
    assert (dv.is_undefined[0, 0].all(), dv.is_undefined[0, 1].any()) == (True, False)


def test_exp_is_judged_in_all_of_fp64_s_range(prepared, tmp_path):
    case = planted_first(
        tmp_path, graph_of(pointwise("exp", (9,)).stored("fp64").graph), "in_0", 300
    )
    assert_expectations_agree(prepared, case)
    [wanted] = on_case(case)[1].values()
    assert wanted.value[0] == np.exp(300)


def test_both_references_let_an_undefined_operand_meet_the_padding(prepared, tmp_path):
    [graph, *_] = (c.graph for c in quick_cases() if "_PointwiseConvolutionWrw_" in c.test)
    assert_expectations_agree(prepared, planted_first(tmp_path, graph, "in_1"))


def takes(graph, prepared):
    try:
        Engine().check(graph, prepared.device.target)
    except Declined:
        return False
    return True


def run(case, engine, prepared):
    return run_case(case, engine, prepared, Settings(fills=("own",)), lambda stage: None)

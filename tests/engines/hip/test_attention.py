"""Attention's features in combination, which the suite has only one at a time."""

import random

import ml_dtypes
import numpy as np
import pytest

from hipclaim import Buffer
from hipclaim.authoring.ops.attention import attention
from hipclaim.authoring.problem import Operand
from hipclaim_engines.hip import Engine
from hipclaim_engines.hip.encoding import FP8
from support.graphs import graph_of
from support.hip_engine import assert_verified
from support.on_arrays import case_from


def drawn(op, rng):
    def maybe(*choices):
        return rng.choice(choices) if rng.random() < 0.4 else None

    batches, queries, keys = rng.randint(1, 3), rng.randint(2, 6), rng.randint(2, 11)
    settings = {
        "k_heads": maybe(1, 2, 3),
        "v_heads": maybe(1, 2),
        "v_size": maybe(1, 9),
        "left": maybe(1, 4),
        "mask": maybe((queries, keys), (batches, 1, 1, keys)),
        "dropout": maybe("mask", "seed"),
        **{name: maybe(True) for name in ("causal", "lengths", "ragged", "sink")},
        **(maybe({"alibi": True}, {"bottom_right": True}) or {}),
    }
    if op == "Sdpa":
        settings |= {name: maybe(True) for name in ("stats", "block_mask", "row_outputs")}
        settings |= {"page": maybe(1, 3, 4), "fp8": maybe("e4m3", "e5m2", "e5m2_fnuz")}
        settings |= {name: settings["fp8"] and maybe(True) for name in ("per_head", "scales")}
    else:
        settings["dbias"] = settings["mask"] and maybe(True)
    settings = {name: value for name, value in settings.items() if value}
    problem = attention(op, (batches, 6, queries, rng.choice((3, 8))), keys, **settings)
    choices = ("fp32", "fp16", "bf16"), ("bshd", "channels_first"), ("packed", "padded")
    return problem.stored(" ".join(map(rng.choice, choices)))


@pytest.mark.parametrize("op", ["Sdpa", "SdpaBackward"])
def test_random_combinations_are_verified(prepared, op):
    rng = random.Random(op)
    for turn in range(12):
        draft = drawn(op, rng)
        metadata = draft.metadata
        if turn % 2 and "dropout" in draft.id:  # Every tensor starts at an odd byte.
            tensors = draft.graph["tensors"]
            for tensor in tensors:
                tensor["alignment"] = 1
            starts = [{"uid": tensor["uid"], "start_offset": 1} for tensor in tensors]
            metadata = {**metadata, "format_version": 2, "start_offsets": starts}
        assert_verified(prepared, case_from(draft.graph, metadata), draft.id)


def test_the_rarer_forms_of_ports_are_verified(prepared):
    keys = 128 * 33  # A second word of tiles.
    problem = attention("Sdpa", (1, 2, 2, 2), keys, mask=(keys,), block_mask=True, fp8="e4m3")
    draft = problem.with_operands(
        block_mask=Operand((1, 2, 1, 2), "int32"),
        descale_q=Operand((1, 2, 2, 1), "float"),
        descale_v=Operand((1, 1, keys, 1), "float"),
    ).stored(attn_mask="fp8_e5m2")
    assert_verified(prepared, case_from(draft.graph, draft.metadata))


def test_a_ragged_tensor_keeps_its_layout():
    draft = attention("Sdpa", (2, 3, 5, 4), ragged=True).stored("channels_last", q="channels_first")
    ports = graph_of(draft.graph).nodes[0].ports
    assert {(t.strides, t.ragged_multiplier) for t in ports.values()} == {((60, 4, 12, 1), 12)}


@pytest.mark.parametrize("dtype", sorted(FP8))
def test_an_fp8_output_is_rounded_to_even_and_saturates(each_kind, dtype):
    """With one key, o is v."""
    size = 1024
    graph = graph_of(attention("Sdpa", (1, 1, 1, 1), v_size=size).stored(o=dtype).graph)
    q, k, v, o = (graph.nodes[0].ports[port] for port in "qkvo")
    kind = getattr(ml_dtypes, o.type.numpy_name)
    numbers = np.arange(256, dtype=np.uint8).view(kind).astype(np.float32)
    numbers = np.unique(numbers[np.isfinite(numbers)])
    ties = (numbers[1:] + numbers[:-1]) / 2
    values = np.concatenate([numbers, ties, ties * 1.001, ties * 0.999, [1e9, -1e9, np.nan]])
    values = np.resize(values, size).astype(np.float32)
    plan = Engine().build(graph, each_kind)
    sizes = {t.uid: t.nbytes for t in (q, k, v, o)} | {"workspace": plan.workspace_bytes}
    buffers = {key: Buffer(each_kind.allocate(nbytes), nbytes) for key, nbytes in sizes.items()}
    for tensor, content in ((q, values[:1] * 0), (k, values[:1] * 0), (v, values)):
        each_kind.write(buffers[tensor.uid].address, content.view(np.uint8))
    plan.run(buffers, buffers["workspace"])
    each_kind.synchronize()
    got = each_kind.read(buffers[o.uid].address, size).view(kind)
    for buffer in buffers.values():
        each_kind.free(buffer.address)
    wanted = values.clip(o.type.lowest, o.type.largest).astype(kind)
    assert np.isnan(values).any()
    np.testing.assert_array_equal(got.astype(np.float32), wanted.astype(np.float32))

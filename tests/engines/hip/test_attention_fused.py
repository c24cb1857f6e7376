"""Attention on matrix cores, with each of its tiles, and with values that no fill has."""

import random

import numpy as np
import pytest

from hipclaim import Declined
from hipclaim.authoring.ops.attention import attention
from hipclaim.engine.architectures import ARCHITECTURES
from hipclaim_engines.hip import Engine
from hipclaim_engines.hip.solvers.attention_fused import SOLVERS
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.worker import Spec, Worker
from support.graphs import graph_of
from support.on_arrays import case_from
from support.references import stored_case

[SOLVER] = SOLVERS
EMULATED = ["gfx942", "gfx1100", "gfx1201"]
MI300 = ARCHITECTURES["gfx942"].target("linux")
# Several tiles each way, and a window that leaves some whole, some cut and some out.
WINDOWED = attention(
    "Sdpa", (1, 1, 139, 16), 330, v_size=24, left=270, right=3, bottom_right=True, stats=True
)


@pytest.fixture(params=[*EMULATED, "amd", "nvidia"], scope="module")
def worker(request):
    if request.param in EMULATED:
        request.getfixturevalue("toolchain")
        spec = Spec(Engine.name, "host", request.param)
    else:
        spec = Spec(Engine.name, request.param)
    with Worker(spec) as worker:
        try:
            worker.open()
        except DeviceUnavailable as error:
            pytest.skip(f"no GPU: {request.param}: {error}")
        yield worker


def test_every_set_of_parameters(worker):
    draft = WINDOWED.stored("bf16")
    case = case_from(draft.graph, draft.metadata)
    every = list(SOLVER.all_parameters(case.graph, worker.open().target))
    assert len(every) >= 3
    for parameters in every:
        settings = Settings(solver=SOLVER.name, parameters=parameters, fills=("own",))
        result = worker.run(case, settings)
        assert result.outcome == "verified", (parameters, result.reason)


def test_more_heads_than_take_turns(worker):
    draft = attention("Sdpa", (3, 6, 65, 8), 3, k_heads=2).stored("fp16")
    settings = Settings(solver=SOLVER.name, fills=("own",))
    result = worker.run(case_from(draft.graph, draft.metadata), settings)
    assert result.outcome == "verified", result.reason


def drawn(rng):
    def maybe(*choices):
        return rng.choice(choices) if rng.random() < 0.4 else None

    batches, queries, keys = rng.randint(1, 2), rng.randint(1, 70), rng.randint(1, 70)
    settings = {
        "k_heads": maybe(1),
        "v_heads": maybe(1, 2),
        "left": maybe(1, 20),
        "right": maybe(3, 33),
        "mask": maybe((queries, keys), (batches, 1, 1, keys), (2, queries, 1)),
        "scale": maybe(-0.5, 0.0, 3.0),
        "scale_as": maybe("runtime", "tensor"),
        **{name: maybe(True) for name in ("causal", "bottom_right", "lengths", "sink", "stats")},
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    q = (batches, 2, queries, rng.randint(1, 16))
    problem = attention("Sdpa", q, keys, v_size=rng.randint(1, 16), **settings)
    return problem.stored(rng.choice(["fp16 bshd", "fp16 padded", "fp16 unaligned"]))


def test_random_problems(worker):
    rng = random.Random(worker.open().target.arch)
    settings = Settings(solver=SOLVER.name, parameters={"queries": 64, "keys": 32, "waves": 4})
    for draft in (drawn(rng) for _ in range(12)):
        result = worker.run(case_from(draft.graph, draft.metadata), settings)
        assert result.outcome == "verified", (draft.id, result.reason)


@pytest.mark.parametrize("port", ["q", "k", "v", "attn_mask", "sink_token"])
def test_special_values(worker, tmp_path, port):
    """Each head has one, in an early tile of keys or a late one."""
    values = [np.nan, np.inf, -np.inf, 2.0**40, 1.9 * 2.0**127, -1.9 * 2.0**127]
    heads = 2 * len(values)
    mask = (1, heads, 2, 70) if port == "attn_mask" else None
    sink = port == "sink_token"
    problem = attention("Sdpa", (1, heads, 2, 8), 70, scale=1.0, mask=mask, sink=sink, stats=True)
    graph, rng = graph_of(problem.stored("bf16").graph), np.random.default_rng(1)
    inputs = {tensor.uid: rng.uniform(-1, 1, tensor.dims) for tensor in graph.inputs}
    rows = inputs[graph.nodes[0].ports[port].uid].reshape(2, len(values), -1)
    rows[0, :, 0] = rows[1, :, -1] = values
    result = worker.run(stored_case(tmp_path, graph, inputs), Settings(solver=SOLVER.name))
    assert result.outcome == "verified", result.reason


def test_a_special_sink_reaches_a_query_with_no_key(worker, tmp_path):
    problem = attention("Sdpa", (1, 4, 3, 8), 2, causal=True, bottom_right=True, sink=True)
    graph, rng = graph_of(problem.stored("bf16").graph), np.random.default_rng(1)
    inputs = {tensor.uid: rng.uniform(-1, 1, tensor.dims) for tensor in graph.inputs}
    inputs[graph.nodes[0].ports["sink_token"].uid].flat = [np.nan, np.inf, -np.inf, -(2.0**40)]
    result = worker.run(stored_case(tmp_path, graph, inputs), Settings(solver=SOLVER.name))
    assert result.outcome == "verified", result.reason


@pytest.mark.parametrize("arch", [*EMULATED, "sm_80", "sm_86", "sm_90"])
@pytest.mark.parametrize("size", [1, 40, 64, 80, 96, 128, 192, 256])
def test_it_is_the_choice_for_each_usual_head(arch, size):
    target = ARCHITECTURES[arch].target("linux")
    for queries in (1, 4096):
        problem = attention("Sdpa", (2, 8, queries, size), 4096, k_heads=2, causal=True)
        graph = graph_of(problem.stored("fp16 bshd").graph)
        assert Engine().solvers(graph, target)[0] == SOLVER.name
        assert SOLVER.default_parameters(graph, target) in SOLVER.all_parameters(graph, target)


@pytest.mark.parametrize(
    ("settings", "storage", "reason"),
    [
        ({}, {"k": "bf16"}, "not all fp16 or all bf16"),
        ({}, {"v": "spread"}, "not packed"),
        ({"v_size": 257}, {}, "over 256"),
        ({"alibi": True}, {}, "ALiBi"),
        ({"ragged": True}, {}, "ragged"),
        ({"page": 4}, {}, "page_table_k"),
        ({"row_outputs": True}, {}, "sum_exp"),
    ],
)
def test_the_general_solver_takes_the_rest(settings, storage, reason):
    problem = attention("Sdpa", (2, 2, 8, 64), **settings)
    graph = graph_of(problem.stored("fp16 bshd", **storage).graph)
    with pytest.raises(Declined, match=reason):
        SOLVER.check(graph, MI300)
    assert Engine().solvers(graph, MI300)[0] == "attention_general"

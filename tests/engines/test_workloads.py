"""Both engines, on the types and graphs that logs and traces bring."""

from dataclasses import replace

import pytest

from hipclaim.authoring.ops.attention import attention
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.ops.pointwise import pointwise, with_scalar
from hipclaim.authoring.ops.reduction import reduction
from hipclaim.authoring.registry import form_named
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.engines.loading import load_engine
from support.on_arrays import case_from

X, C = (5, 67), (24, 32)
PRODUCT = matmul((24, 48), (48, 32))
SCALED = PRODUCT.then(with_scalar("mul", C, 0.5, "tensor"), in_0="c")
SOFTMAX = form_named("Softmax")[0].build(p=X, stats=True)
CASTS = (
    *(("int64", "bf16"), ("uint8", "fp32"), ("fp32", "int64"), ("int64", "bool")),
    *(("int16", "int32"), ("bf16", "fp8_e4m3"), ("fp8_e5m2_fnuz", "fp16")),
)


def written_over(problem, name):
    *before, last = problem.steps
    operands = {key: own for key, own in problem.operands.items() if key != last.ports["out_0"]}
    steps = (*before, replace(last, ports={**last.ports, "out_0": name}))
    return replace(problem, label=f"{problem.label}_in_place", steps=steps, operands=operands)


DRAFTS = [
    *(pointwise("identity", X).stored(source, out_0=target) for source, target in CASTS),
    pointwise("mul", X, X).stored("int64"),
    pointwise("mul", X, X).stored("bf16", in_1="bool"),
    reduction("add", (3, 300), (1,)).stored("bool", y="int64"),
    reduction("max", (3, 300), (1,)).stored("int64"),
    PRODUCT.stored("fp8_e4m3"),
    PRODUCT.stored("int8"),
    SCALED.stored("fp8_e4m3", b="fp8_e5m2"),
    written_over(PRODUCT.then(pointwise("add", C, C), in_0="c"), "in_1").stored("bf16"),
    SOFTMAX.stored("bf16"),
    SOFTMAX.stored("fp16 transposed"),
]


@pytest.fixture(params=["HIP_ENGINE", "TORCH_ENGINE"])
def engine(request, prepared):
    if request.param == "HIP_ENGINE":
        return load_engine(request.param)
    request.getfixturevalue("torch")
    engine = load_engine(request.param)
    engine.open(prepared.device)
    return engine


@pytest.mark.parametrize("draft", DRAFTS, ids=lambda draft: draft.id)
def test_each_is_verified(prepared, engine, draft):
    case = case_from(draft.graph, draft.metadata)
    is_fp8_product = case.graph.tensors[0].type.is_small_float and "a" in case.graph.nodes[0].ports
    if is_fp8_product and engine.name == "TORCH_ENGINE" and prepared.kind != "host":
        pytest.skip("on a GPU it takes few types of fp8 products")
    result = run_case(case, engine, prepared, Settings(), lambda stage: None)
    assert result.outcome == "verified", result.reason


def test_an_update_that_doing_nothing_would_pass_is_not_verified(prepared):
    draft = written_over(with_scalar("mul", X, 0.999), "in_0").stored("bf16")
    case, engine = case_from(draft.graph, draft.metadata), load_engine("HIP_ENGINE")
    result = run_case(case, engine, prepared, Settings(), lambda stage: None)
    assert (result.outcome, result.findings[0].kind) == ("unverifiable", "no_update_shows")


@pytest.mark.parametrize("op", ["Sdpa", "SdpaBackward"])
def test_dropout_is_judged_on_the_device_and_by_a_sample(prepared, monkeypatch, op):
    monkeypatch.setattr("hipclaim_runner.case.judges.CHEAP", 0)
    monkeypatch.setattr("hipclaim_reference.sample._SAMPLE_COST", 0)
    draft = attention(op, (5, 4, 9, 8), 11, dropout="seed").stored("bf16")
    case, engine = case_from(draft.graph, draft.metadata), load_engine("HIP_ENGINE")
    result = run_case(case, engine, prepared, Settings(), lambda stage: None)
    assert (result.outcome, result.references) == ("verified", ("gpu", "cpu")), result.reason

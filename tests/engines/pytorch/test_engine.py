"""TORCH_ENGINE, judged as a lane judges it."""

import ctypes
import subprocess
import sys
from types import SimpleNamespace

import pytest

from hipclaim import Buffer, Declined, Target
from hipclaim.authoring.ops.attention import attention
from hipclaim.authoring.ops.batchnorm import (
    batchnorm_backward,
    batchnorm_from_variance,
    batchnorm_training,
)
from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution
from hipclaim.authoring.ops.layernorm import layernorm, layernorm_backward
from hipclaim.authoring.ops.lrn import lrn
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.ops.reduction import reduction
from hipclaim.authoring.ops.resample import pooling, pooling_gradient
from hipclaim.authoring.ops.rmsnorm import rmsnorm
from hipclaim.authoring.ops.softmax import softmax
from hipclaim.claims.verdict import Outcome
from hipclaim.suite.case import Case
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.engines.loading import load_engine
from support.graphs import conv_json, graph_of, pool_json
from support.paths import PROJECT

HOST, NVIDIA, AMD = (Target(arch, "linux", 32) for arch in ("host-wave32", "sm_90", "gfx1100"))
X = (2, 4, 5, 7)
LOPSIDED = {"pad": (0, 2), "post": (1, 1), "stride": (2, 1), "groups": 2, "mode": "CONVOLUTION"}
BANDED = {"keys": 9, "k_heads": 2, "causal": True, "left": 3, "bottom_right": True, "lengths": True}
CONVOLVED = convolution("ConvolutionFwd", X, 4, 1)
ROUNDED_UP = pooling("max", X, 2, stride=2, post=1, padding_mode="neg_inf_pad", index="int32")

DRAFTS = [
    *(convolution(op, X, 6, (2, 3), **LOPSIDED).stored("fp16 padded") for op in DIRECTIONS),
    CONVOLVED.then(pointwise("add", X, (4, 1, 1)), in_0="y").stored("bf16"),
    pooling("avgexcl", X, 3, pad=1).stored("channels_last"),
    ROUNDED_UP.stored("fp16 channels_last"),
    pooling_gradient(ROUNDED_UP).stored(),
    pooling_gradient(pooling("max", X, 3, pad=1)).stored(),
    pointwise("relu_bwd", X, X, relu_lower_clip_slope=0.25).stored("bf16"),
    pointwise("binary_select", X, (7,), X).stored("fp16"),
    matmul((2, 3, 5), (4, 5, 7)).stored("bf16"),
    matmul((1, 5), (5, 7)).stored("oddunit"),
    reduction("norm2", X, (1, 3)).stored("fp16"),
    batchnorm_training(X, running=True).stored("fp16"),
    batchnorm_from_variance(X).stored("bf16"),
    *(batchnorm_backward(X, saved=saved).stored() for saved in (True, False)),
    layernorm(X, 2, saved=True).stored("fp16"),
    layernorm_backward(X, 2).stored(),
    rmsnorm(X, 1).stored("fp16"),
    lrn("LrnBwd", "across", X, 3).stored(),
    attention("Sdpa", (2, 4, 5, 8), causal=True).stored("bf16"),
    attention("Sdpa", (2, 4, 5, 8), stats=True, **BANDED).stored("fp16"),
    attention("SdpaBackward", (2, 4, 5, 8), **BANDED).stored("fp16"),
]


@pytest.fixture
def engine(torch):
    return load_engine("TORCH_ENGINE")


def verdict(prepared, engine, draft):
    engine.open(prepared.device)
    case = Case(draft.id, graph_of(draft.graph))
    return run_case(case, engine, prepared, Settings(), lambda stage: None)


@pytest.mark.parametrize("draft", DRAFTS, ids=lambda draft: draft.id)
def test_each_family_is_verified(prepared, engine, draft):
    result = verdict(prepared, engine, draft)
    assert result.outcome is Outcome.VERIFIED, result.reason


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        (pool_json(pre_padding=(1, 1), post_padding=(1, 1), padding_mode="zero_pad"), "competes"),
        (pool_json(mode="avgpool_include_padding", post_padding=(1, 0)), "on one side"),
        (conv_json(dtype="fp8_e4m3"), "ConvolutionFwd in fp8_e4m3"),
        (lrn("LrnFwd", "across", X, 4).stored().graph, "even window"),
        (pointwise("relu_bwd", X, X, relu_upper_clip=6).stored().graph, "no gradient at the clip"),
        (pointwise("relu_fwd", X, relu_upper_clip=-1).stored().graph, "above its upper"),
        (reduction("mul_no_zeros", X, (0,)).stored().graph, "mul_no_zeros"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_pytorch_defines_differently_is_declined_by_name(engine, document, reason):
    for target in (HOST, NVIDIA, AMD):
        with pytest.raises(Declined, match=reason):
            engine.check(graph_of(document), target)


def plan_on(engine, arch, draft):
    device = SimpleNamespace(
        kind="amd" if "gfx" in arch else "nvidia", target=Target(arch, "linux", 32)
    )
    return engine.build(graph_of(draft.graph), device)


def with_statistics(head, dtype):
    return attention("Sdpa", (1, 2, 5, head), stats=True).stored(dtype)


@pytest.mark.parametrize(
    ("arch", "head", "kernel"),
    [
        ("sm_90", 256, "flash_attention"),
        ("sm_89", 192, "flash_attention"),
        ("sm_89", 200, "efficient_attention"),
        ("sm_75", 8, "efficient_attention"),
        ("gfx942", 256, "flash_attention"),
    ],
)
def test_attention_takes_a_kernel_that_the_gpu_has(engine, arch, head, kernel):
    assert plan_on(engine, arch, with_statistics(head, "fp16")).solver == kernel


@pytest.mark.parametrize(
    ("arch", "head", "reason"),
    [("sm_75", 8, "before sm_80"), ("gfx1030", 8, "no fused kernel"), ("gfx942", 264, "over 256")],
)
def test_attention_with_no_such_kernel_is_declined(engine, arch, head, reason):
    with pytest.raises(Declined, match=reason):
        engine.check(graph_of(with_statistics(head, "bf16").graph), Target(arch, "linux", 32))


@pytest.mark.parametrize(("arch", "is_miopen"), [("gfx942", True), ("sm_90", False)])
def test_miopens_ways_are_declared_on_amd_alone(engine, arch, is_miopen):
    assert plan_on(engine, arch, CONVOLVED.stored()).deterministic != is_miopen
    for draft in (batchnorm_training(X), batchnorm_backward(X, saved=False)):
        assert plan_on(engine, arch, draft.stored()).numerics.one_pass_variance == is_miopen


@pytest.mark.parametrize(("reserved", "releases"), [(2**20, 0), (2**33, 1)])
def test_a_large_cache_is_given_back_between_cases(engine, torch, monkeypatch, reserved, releases):
    calls = []
    stats = {"reserved_bytes": {"all": {"current": reserved}}}
    monkeypatch.setattr(torch.cuda, "memory_stats_as_nested_dict", lambda: stats)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: calls.append(True))
    plan_on(engine, "sm_90", CONVOLVED.stored())
    assert len(calls) == releases


def test_sixteen_bit_data_reach_pytorch_as_they_are(engine, host, torch, monkeypatch):
    seen, convolve = [], torch.convolution
    monkeypatch.setattr(torch, "convolution", lambda *a: seen.append(a[0]) or convolve(*a))
    graph = graph_of(conv_json(dtype="bfloat16"))
    memory = {uid: torch.zeros(t.nbytes, dtype=torch.uint8) for uid, t in graph.tensors.items()}
    buffers = {uid: Buffer(raw.data_ptr(), len(raw), _owner=host) for uid, raw in memory.items()}
    engine.build(graph, host).run(buffers, Buffer(0, 0))
    assert [(x.dtype, x.data_ptr()) for x in seen] == [(torch.bfloat16, buffers[0].address)]


def test_it_names_its_architecture_and_its_libraries(engine, host, torch):
    assert [engine.arch(target) for target in (HOST, NVIDIA, AMD)] == ["cpu", "sm_90", "gfx1100"]
    engine.open(host)
    assert engine.versions()["torch"] == torch.__version__


def test_the_bounds_pass_the_library_and_fail_it_when_scaled(torch):
    options = ("--device=host", "--seeds=2", "-n1", "--filter=quick_Pointwise_Unary.rsqrt_*nchw")
    command = (sys.executable, PROJECT / "benchmarks" / "bounds.py", *options)
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    if torch.__version__ < "2.15":  # 2.16 has mended it.
        assert "known: PyTorch's rsqrt" in done.stdout
    assert "cases are wrong (100.0%)" in done.stdout


@pytest.mark.parametrize("each_kind", ["host-wave64"], indirect=True)
def test_an_overrun_of_a_result_that_is_then_copied_is_caught(prepared, engine, torch, monkeypatch):
    def overrunning(*arguments, convolve=torch.convolution):
        y = convolve(*arguments)
        roomy = y.new_empty(y.numel() + 1)  # So that PyTorch's own heap comes to no harm.
        roomy = y if prepared.loans.is_spot_check else roomy
        ctypes.memset(roomy.data_ptr() + y.nbytes, 0, 1)
        return y

    monkeypatch.setattr(torch, "convolution", overrunning)
    result = verdict(prepared, engine, convolution("ConvolutionFwd", X, 3, 1).stored())
    assert (result.outcome, result.findings[0].kind) == ("wrong", "stray_write")


def test_the_zeros_for_an_empty_row_hide_no_other_nan(prepared, engine, torch, monkeypatch):
    def naive(p, dim, dtype):
        return p.exp() / p.exp().sum(dim, keepdim=True)

    draft = softmax((5, 7), (1,)).stored()
    assert verdict(prepared, engine, draft).outcome == "verified"
    monkeypatch.setattr(torch.Tensor, "softmax", naive)
    assert verdict(prepared, engine, draft).outcome == "wrong"

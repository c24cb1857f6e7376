"""The command that builds every shipped kernel misses no file, and can fail."""

import pytest

from benchmarks.builds import build, variants_for
from hipclaim.engine.architectures import ARCHITECTURES
from hipclaim_runner.devices.compile.source import Source
from support.graphs import conv_json, graph_of
from support.paths import PROJECT

pytestmark = pytest.mark.slow


def test_it_takes_every_file_and_what_plans_ask_of_them():
    variants = variants_for(ARCHITECTURES["gfx942"].target("linux"), [graph_of(conv_json())])
    layers = ("core", "engines", "reference", "runner", "scripts")
    shipped = {path for layer in layers for path in (PROJECT / layer).rglob("*.hip")}
    assert {variant.origin for variant in variants} == shipped
    assert any(dict(variant.defines).get("SUM_TYPE") and variants[variant] for variant in variants)


def test_bad_source_and_a_missing_kernel_fail():
    pytest.importorskip("cuda.bindings", reason="NVRTC is not installed")
    source = Source.of("template <int N> __global__ void fill(int* x) { *x = N; }")
    assert build("sm_90", source, {"fill<3>"}).kernels == 1
    assert "no kernel other" in build("sm_90", source, {"other"}).error
    assert "does not compile" in build("sm_90", Source.of("__global__ void k() { ? }"), set()).error

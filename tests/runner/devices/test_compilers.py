"""The GPUs' real compilers, which need no GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hipclaim_runner.devices.compile.hiprtc import Hiprtc, kernel_notes, parameter_sizes
from hipclaim_runner.devices.compile.nvrtc import Nvrtc
from hipclaim_runner.devices.compile.source import Source
from hipclaim_runner.devices.errors import CompileError, DeviceUnavailable
from support.saved_sources import saved

pytestmark = pytest.mark.slow

KERNELS = Path(__file__).with_name("kernels")
ROCM = Path(os.environ.get("ROCM_PATH") or Path(__file__).parents[3] / ".rocm")
CONTRACT = Source.of(KERNELS / "contract.hip", {"T": "float", "N": 4})
# ROCm's libraries must be on the loader's path from the start, so their tests get a process.
IN_ROCM_PROCESS = "HIPCLAIM_TEST_ROCM" in os.environ


@pytest.fixture(scope="module")
def compiler():
    if IN_ROCM_PROCESS:
        return Hiprtc("gfx942:sramecc+:xnack-")
    try:
        return Nvrtc("sm_90")
    except DeviceUnavailable as error:
        pytest.skip(str(error))


def test_with_the_real_hiprtc():
    if not (ROCM / "lib" / "libhiprtc.so").exists():
        pytest.skip("ROCm's hiprtc is absent: set ROCM_PATH")
    paths = {"ROCM_PATH": str(ROCM), "LD_LIBRARY_PATH": str(ROCM / "lib")}
    child = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", __file__, "-k", "not real_hiprtc and not nvrtc"],
        capture_output=True,
        text=True,
        env=os.environ | paths | {"HIPCLAIM_TEST_ROCM": "1"},
    )
    assert child.returncode == 0, child.stdout + child.stderr
    assert "skipped" not in child.stdout


def test_finds_plain_kernels_without_another_compile(compiler):
    program = compiler.compile(CONTRACT)
    assert program.symbol("positions") == "positions"
    assert program.symbol("idle") == "_Z4idlev"
    assert program.symbol("library::store") == "_ZN7library5storeEPii"
    assert [program.symbol(name) for name in ("store", "sum", "flat")] == [None] * 3
    assert program.variables == []


def test_instantiates_templates_and_finds_variables(compiler):
    program = compiler.compile(Source.of(KERNELS / "variables.hip"), ["advance<1>"])
    assert program.symbol("advance<1>") == "_Z7advanceILi1EEvv"
    assert program.symbol("advance") is None
    assert "counter" in program.variables


def test_takes_the_option_for_partial_blocks(compiler):
    source = Source.of(KERNELS / "partial.hip", options=["-fno-offload-uniform-block"])
    program = compiler.compile(source)
    assert (program.symbol("shapes"), program.variables) == ("shapes", [])
    assert (b"\0__hipclaim_part\0" in program.code) == (compiler.kind == "nvidia")


def test_takes_common_idioms_under_any_defines(compiler):
    names = "T U N A B K C H W BLOCK TILE Value Count From To Pair Word Result value lane width"
    source = Source.of(KERNELS / "idioms.hip", {"NDEBUG": None}, options=["-O3", "-Wall"])
    assert compiler.compile(source, ["numbers"]).symbol("numbers")
    text = "#include <hip/hip_runtime.h>\n#include <limits>\n__global__ void k() { assert(1); }"
    assert compiler.compile(Source.of(text, dict.fromkeys(names.split(), 3))).symbol("k")


def test_a_source_may_bring_its_own_standard_library(compiler):
    assert compiler.compile(Source.of(KERNELS / "own_library.hip")).symbol("own")


def test_finds_kernels_however_they_are_named(compiler):
    program = compiler.compile(Source.of(KERNELS / "names.hip"))
    names = "namesake store_a outer::inner::nested unqualified outer::declared_first"
    assert all(map(program.symbol, names.split()))


def test_ndebug_comes_before_the_headers(compiler):
    text = "#include <cassert>\n__global__ void k() { assert(only_when_debugging); }"
    assert compiler.compile(Source.of(text, options=["-DNDEBUG"])).symbol("k")
    assert compiler.compile(Source.of(f"#define NDEBUG\n{text}")).symbol("k")
    with pytest.raises(CompileError, match="only_when_debugging"):
        compiler.compile(Source.of(text))


def test_fp8_under_any_defines(compiler):
    defines = dict.fromkeys(["T", "N", "value", "size", "kind", "code", "Format", "sign"], 3)
    assert compiler.compile(Source.of(KERNELS / "fp8.hip", defines)).symbol("round_trip")


def test_a_header_of_the_source_beats_a_standard_one_of_its_name(compiler, tmp_path):
    (tmp_path / "math.h").write_text("#define VALUE 1\n")
    source = Source.of(KERNELS / "value.hip", {"HEADER": '"math.h"'}, [tmp_path])
    assert compiler.compile(source).symbol("value")


@pytest.mark.parametrize(
    ("file", "defines", "advice"),
    [
        ("launcher.hip", {"CHEVRONS": True}, "Launch from Python"),
        ("launcher.hip", {"CHEVRONS": False}, "Launch from Python"),
        ("foreign.hip", {"MATRIX": True}, "matrix instructions"),
        ("foreign.hip", {"MATRIX": False}, "inline assembly"),
    ],
)
def test_says_what_it_cannot_take(compiler, file, defines, advice):
    with pytest.raises(CompileError, match=advice):
        compiler.compile(Source.of(KERNELS / file, defines))


def test_files_with_a_mark_and_crlf_in_a_folder_with_spaces_and_accents(compiler, tmp_path):
    path, _, folders = saved(tmp_path)
    text = '\ufeff#include "k.hip"\nstatic_assert(A * B == 42);'
    assert compiler.compile(Source.of(path, None, folders)).symbol("k")
    assert compiler.compile(Source.of(text, None, [path.parent, *folders])).symbol("k")
    with pytest.raises(CompileError) as error:
        compiler.compile(Source.of(path, {"o": "1"}, folders))
    assert f"\n{path}" in str(error.value)


def test_nvrtc_says_which_marks_it_cannot_take(compiler, tmp_path):
    path, _, folders = saved(tmp_path)
    with pytest.raises(CompileError, match="cannot take the byte-order mark"):
        compiler.compile(Source.of(f'#include "{path}"', None, folders))


def test_a_file_in_utf_16_is_named(compiler, tmp_path):
    with pytest.raises(CompileError, match=r"k\.hip is UTF-16.*save it as UTF-8"):
        compiler.compile(Source.of(*saved(tmp_path, "utf-16")))


def test_an_unknown_option_is_named(compiler):
    with pytest.raises(CompileError, match="no-such-option"):
        compiler.compile(Source.of("", options=["--no-such-option"]))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("typedef float f4 __attribute__((ext_vector_type(4)));", "vector attributes"),
        ('__global__ void k() { asm volatile("s_waitcnt vmcnt(0)"); }', "inline assembly"),
        ("__global__ void k(int** p) { __shared__ int s[16384]; *p = s; }", "48 KiB"),
    ],
)
def test_nvrtc_refuses_what_only_amd_has(compiler, text, advice):
    with pytest.raises(CompileError, match=advice):
        compiler.compile(Source.of(text))


if IN_ROCM_PROCESS:

    def test_takes_whatever_hiprtc_takes_by_itself(compiler):
        text = "struct __hip_bfloat16 {}; constexpr int INT_MAX = 1; __global__ void k() {}"
        assert compiler.compile(Source.of(text)).symbol("k")
        with pytest.raises(CompileError, match="oops") as error:
            compiler.compile(Source.of(f"{text} int n = oops;"))
        assert "redefinition" not in str(error.value)

    def test_the_fp8_header_in_the_sources_folders_comes_before_ours(compiler, tmp_path):
        (tmp_path / "hip/amd_detail").mkdir(parents=True)
        (tmp_path / "hip/amd_detail/amd_hip_fp8.h").write_text(
            "#define _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BF16_H_\nstruct __hip_bfloat16 {};\n"
            "#define _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_FP8_H_\nusing R = int;"
        )
        text = "#include <hip/hip_fp8.h>\n#include <cstdint>\n__global__ void k(R, std::int8_t) {}"
        assert compiler.compile(Source.of(text, include_dirs=[tmp_path])).symbol("k")

    def test_the_contract_does_without_a_constant_wave_size_as_rocm_7_must(compiler):
        defines = {"T": "float", "N": 4, "warpSize": "int(__builtin_amdgcn_wavefrontsize())"}
        assert compiler.compile(Source.of(CONTRACT.origin, defines)).symbol("positions")

    @pytest.mark.parametrize(("target", "wave"), [("gfx942:sramecc+:xnack-", 64), ("gfx1100", 32)])
    def test_reads_the_amdgpu_note(target, wave):
        program = Hiprtc(target).compile(CONTRACT)
        notes = kernel_notes(program.code)
        assert parameter_sizes(notes[program.symbol("by_value")]) == [1, 40, 2, 1, 8]
        assert parameter_sizes(notes["positions"]) == [8]
        assert notes[program.symbol("scale")][".max_flat_workgroup_size"] == 64
        assert notes[program.symbol("shared_memory")][".group_segment_fixed_size"] >= 512
        assert notes["positions"][".wavefront_size"] == wave


@pytest.mark.parametrize("directive", ["#include", "%:include", "/**/ # include"])
def test_compiles_again_when_a_header_changes(compiler, directive, tmp_path, monkeypatch):
    if IN_ROCM_PROCESS:  # Only the compiler knows of it.
        monkeypatch.setenv("HIPRTC_COMPILE_OPTIONS_APPEND", f"--sysroot={tmp_path}")
    (folder := tmp_path / "usr/include").mkdir(parents=True)
    text = f'// {tmp_path}\n{directive} <name.h>\nextern "C" __global__ void NAME() {{}}'
    source = Source.of(text, include_dirs=[] if IN_ROCM_PROCESS else [folder])
    for name in ("one", "two"):
        (folder / "name.h").write_text(f"#define NAME {name}")
        assert compiler.compile(source).kernels == [name]

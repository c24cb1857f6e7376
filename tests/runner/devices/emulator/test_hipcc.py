"""hipclaim's hipcc, as people and build systems call it."""

import json
import os
import shutil
from pathlib import Path

import pytest

from hipclaim.util.errors import HipclaimError
from hipclaim_runner.devices.host.hipcc.arguments import Goal, Source, parse
from support.hip_programs import HIPCC, execute

slow = pytest.mark.slow
PROJECT = Path(__file__).with_name("project")
ON_PATH = {**os.environ, "PATH": f"{HIPCC.parent}{os.pathsep}{os.environ['PATH']}"}
# It spares the seconds that HIP's headers take.
BARE = "__attribute__((global)) void kernel(int* data) { *data = 1; }\n"


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(PROJECT, tmp_path / "my project")


def succeeds(*command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is absent")
    done = execute(*command, env=ON_PATH, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusal(*arguments, **options):
    done = execute(HIPCC, *arguments, **options)
    assert done.returncode and "Traceback" not in done.stderr
    return done.stderr


@slow
def test_a_makefile_of_objects_an_archive_and_a_shared_library(toolchain, project):
    flags = '--offload-arch=gfx803,gfx1100\r\n--offload-arch=gfx942 "-mwavefrontsize64"\r\n'
    (project / "flags.txt").write_text(flags, encoding="utf-8-sig")
    make = ("make", "HIPCC=hipclaim-hipcc")
    succeeds(*make, cwd=project)
    assert succeeds(project / "program") == "37 3 1 gfx1100 wave64 threads3\n"

    assert "up to date" in succeeds(*make, cwd=project)
    (project / "rdna.hpp").touch()
    again = succeeds(*make, "--dry-run", cwd=project)
    assert "library.cpp" in again and "main.hip" not in again


@slow
@pytest.mark.parametrize(
    ("language", "settings", "printed"),
    [
        ("CXX", "CMAKE_CXX_COMPILER=hipclaim-hipcc GPU_TARGETS=gfx90a:xnack-", "gfx910 wave64"),
        ("HIP", "CMAKE_HIP_COMPILER=hipclaim-clang CMAKE_HIP_ARCHITECTURES=gfx1201", "1201 wave32"),
    ],
    ids=["CXX", "HIP"],
)
def test_cmake(toolchain, project, language, settings, printed):
    defines = [f"-D{setting}" for setting in settings.split()]
    defines += [f"-DLANGUAGE={language}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    succeeds("cmake", "-B", "build", *defines, cwd=project)
    succeeds("cmake", "--build", "build", cwd=project)
    output = succeeds(project / "build" / "program")
    assert output.startswith("37 3 1 ") and printed in output
    assert len(json.loads((project / "build" / "compile_commands.json").read_text())) == 4


@slow
def test_preprocessing_and_standard_input(hipcc, tmp_path):
    text = "#ifdef __gfx950__\nits own branch\n#endif\n"
    words = ("--offload-arch=gfx950:sramecc+", "-nogpuinc", "-x", "hip", "-")
    assert "its own branch" in hipcc("-E", *words, input=text).stdout
    hipcc("--genco", *words, "-o", tmp_path / "k.co", input=BARE)
    assert b"gfx950" in (tmp_path / "k.co").read_bytes()
    assert "HIP version: " in hipcc("--version").stdout


@slow
def test_a_feature_that_the_target_lacks_is_refused(toolchain, tmp_path):
    (tmp_path / "k.hip").write_text(BARE)
    assert "gfx1100:xnack+" in refusal("--offload-arch=gfx1100:xnack+", "-c", "k.hip", cwd=tmp_path)


@slow
def test_precompiled_code_is_an_error_that_names_it(hipcc, toolchain, tmp_path):
    (tmp_path / "k.hip").write_text(BARE)
    gpu = ("--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-S", "k.hip")
    hipcc(*gpu, "-o", "k.s", cwd=tmp_path)
    hipcc(*gpu, "-Xclang=-emit-obj", "-o", "k.hsaco", cwd=tmp_path)
    (tmp_path / "fat.c").write_text('__attribute__((section(".hip_fatbin"))) char code[] = "x";')
    hipcc("--emit-static-lib", "fat.c", "-o", "libfat.a", cwd=tmp_path)
    for name in ("k.s", "k.hsaco", "libfat.a"):
        assert f"{name}: error: this is precompiled GPU code" in refusal(name, cwd=tmp_path)

    (tmp_path / "blas.c").write_text("int rocblas_sgemm(); int main() { return rocblas_sgemm(); }")
    for more in ((), ("-lrocblas",)):
        assert "rocblas is a library of precompiled" in refusal("blas.c", *more, cwd=tmp_path)


@slow
def test_a_program_that_links_hipblas_runs_until_it_needs_its_kernels(hipcc, tmp_path):
    (tmp_path / "blas.c").write_text("""
        #include <hipblas/hipblas.h>
        #include <stdio.h>
        int main(int count, char** words) {
          hipblasHandle_t handle;
          if (hipblasCreate(&handle) || hipblasSetStream(handle, 0)) return 3;
          if (count > 1) hipblasSscal(handle, 0, 0, 0, 1);  // Even with its status ignored.
          return hipblasDestroy(handle);
        }""")
    hipcc("blas.c", "-lhipblas", "-lrocblas", "-o", "blas", cwd=tmp_path)
    assert execute(tmp_path / "blas").returncode == 0
    done = execute(tmp_path / "blas", "scale")
    assert done.returncode == 2 and "hipblasSscal, which is precompiled GPU code" in done.stderr


@slow
def test_a_report_leaves_out_a_long_list_of_parameters(hipcc, tmp_path):
    types, nulls = ", ".join(["const unsigned long*"] * 9), ", ".join(["nullptr"] * 10)
    (tmp_path / "k.hip").write_text(f"""#include <hip/hip_runtime.h>
        template <int N> __global__ void many(int* data, void (*)(int), {types}) {{ *data = N; }}
        int main() {{ many<3><<<1, 1>>>(nullptr, {nulls}); }}""")
    hipcc("k.hip", "-o", "k", cwd=tmp_path)
    assert "in the kernel void many<3>(...), on" in execute(tmp_path / "k").stderr


def test_without_the_toolchain_it_says_how_to_get_it(tmp_path):
    absent = {**os.environ, "HIPCLAIM_TOOLCHAIN": str(tmp_path)}
    assert "run: hipclaim setup" in refusal("k.hip", env=absent)


def test_the_kind_of_each_input():
    arguments = parse(["a.cpp", "b.c", "-x", "c++", "c.cpp", "d.so.2", "-xnone", "e.cu", "f.o"])
    kinds = {"a.cpp": "hip", "b.c": "c", "c.cpp": "c++", "e.cu": "hip"}
    assert arguments.sources == [Source(*pair) for pair in kinds.items()]
    assert (arguments.others, arguments.goal) == (["d.so.2", "f.o"], Goal.LINKED)


@pytest.mark.parametrize(
    ("words", "variable", "arch", "wave_size"),
    [
        ("", "", "gfx942", 64),
        ("--offload-arch=native", "", "gfx942", 64),
        ("--amdgpu-target=gfx803;gfx1201", "", "gfx1201", 32),
        ("--offload-arch=gfx90a --offload-arch=gfx950 --no-offload-arch=gfx90a", "", "gfx950", 64),
        ("--offload-arch=gfx90a:xnack+", "", "gfx90a:xnack+", 64),
        ("--offload-arch=gfx942", "gfx1100", "gfx1100", 32),
        ("--offload-arch=gfx1100 -mwavefrontsize64 -mno-wavefrontsize64", "", "gfx1100", 32),
    ],
)
def test_the_target(monkeypatch, words, variable, arch, wave_size):
    monkeypatch.setenv("HIPCLAIM_ARCH", variable)
    arguments = parse(words.split())
    assert (arguments.arch(), arguments.target(arch).wave_size) == (arch, wave_size)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--offload-arch=gfx94O", "does not know gfx94O"),
        ("-o", "-o needs a value"),
        ("-fsanitize=address", "checks of its own"),
        ("-target amdgcn-amd-amdhsa k.s", "precompiled GPU code"),
        ("@absent", "absent: cannot be read"),
        ("@loop", "without end"),
        ("@quote", "quote: No closing quotation"),
    ],
)
def test_a_bad_command_line(tmp_path, words, cause):
    (tmp_path / "loop").write_text("@loop")
    (tmp_path / "quote").write_text('-DNAME="a')
    with pytest.raises(HipclaimError, match=cause):
        parse(words.split(), tmp_path).arch()

"""`hipclaim compile`, and whole files in an offline lane."""

import json

import pytest

from hipclaim.util.errors import HipclaimError
from hipclaim_runner.devices.compile.rocm import find_rocm
from hipclaim_runner.devices.host.hipcc.compile_commands import chosen, read_units
from support.graphs import write_abs_sweep
from support.lanes import SWEEP, hipclaim, rows_of

# -nogpuinc spares the seconds that HIP's headers take.
BARE = """\
#define __global__ __attribute__((global))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
"""
SOURCES = {
    "my dir/plain.hip": "__global__ void one(int* x) { *x = VALUE; }\n__global__ void two() {}",
    "cdna.cu": "__global__ void k(unsigned long* x) { *x = __builtin_amdgcn_s_memtime(); }",
    "odd.hip": """extern "C" int hipGraphicsUnregisterResource(void*), rocblas_sgemm();
int host() { return hipGraphicsUnregisterResource(0) + rocblas_sgemm(); }
__global__ void k() { asm volatile("s_icache_inv\\ns_setkill 0"); }""",
}


def write_database(folder, *entries):
    (folder / "compile_commands.json").write_text(json.dumps(entries), encoding="utf-8")
    return folder


@pytest.mark.slow
def test_the_table_of_a_build(toolchain, tmp_path):
    (tmp_path / "my dir").mkdir()
    (tmp_path / "my dir" / "bare.h").write_text(BARE)
    flags = "-nogpuinc -include '../my dir/bare.h' -DVALUE=3 --offload-arch=gfx942,gfx1100 -MD"
    (build := tmp_path / "build").mkdir()
    entries = [{"directory": str(build), "file": "../c.cpp", "command": "g++ -c ../c.cpp"}]
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
        command = f"ccache /opt/rocm/bin/hipcc {flags} -o x.o -c '../{name}'"
        entries.append({"directory": str(build), "file": f"../{name}", "command": command})
    write_database(build, *entries)

    done = hipclaim(tmp_path, "compile", "-p", "build")
    table, _, causes = done.stdout.partition("\n\n")
    assert [" ".join(line.split()) for line in table.splitlines()] == [
        "file kernels gfx942 gfx1100 host-gfx942 host-gfx1100",
        "my dir/plain.hip 2 builds builds runs runs",
        "cdna.cu 1 builds no runs no",
        "odd.hip 1 builds builds partly partly",
    ]
    assert done.returncode == 1
    assert "cdna.cu, on gfx1100: cdna.cu:1:" in causes and "needs target feature" in causes
    for words in ("s_setkill", "odd.hip:3", "hipGraphicsUnregisterResource", "rocblas, which is"):
        assert words in causes
    assert [path.name for path in build.iterdir()] == ["compile_commands.json"]

    alone = ("my dir/plain.hip", "-DVALUE", "--flags=-nogpuinc -include 'my dir/bare.h'")
    done = hipclaim(tmp_path, "compile", *alone, "--arch", "gfx950")
    assert done.returncode == 0 and "1 file: 1 can be built" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "name HIP files"),
        (("compile_commands.json",), "with -p"),
        (("-p", "."), "compiles no file as HIP"),
        (("k.hip", "-p", "."), "k.hip is not in the compilation database"),
        (("k.hip", "--arch", "MI300X"), "gfx942"),
        (("k.hip",), "run: hipclaim setup"),
    ],
)
def test_what_it_cannot_work_with(tmp_path, arguments, cause):
    (write_database(tmp_path) / "k.hip").touch()
    done = hipclaim(tmp_path, "compile", *arguments, HIPCLAIM_TOOLCHAIN=str(tmp_path))
    assert done.returncode == 2 and cause in done.stdout


def test_which_entries_are_hip_and_what_is_kept_of_nvccs_options(tmp_path):
    commands = {
        "a.cpp": "clang++ -x hip -c a.cpp",
        "b.cpp": "g++ -c b.cpp",
        "c.c": "hipcc -c c.c",
        "d.cpp": "hipcc -c d.cpp",
        "e.cu": "nvcc -gencode arch=compute_90,code=sm_90 --options-file list -std=c++20 -c e.cu",
    }
    (tmp_path / "list").write_text('-I"my dir" -isystem=/other -DA=1')
    entries = ({"directory": ".", "file": f, "arguments": c.split()} for f, c in commands.items())
    units = chosen(read_units(write_database(tmp_path, *entries)), [])
    assert [unit.path.name for unit in units] == ["a.cpp", "d.cpp", "e.cu"]
    assert units[2].words == ("-I", "my dir", "-isystem", "/other", "-D", "A=1", "-std=c++20")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"file": "a.hip"}, "missing required field `directory`"),
        ({"file": "a.hip", "directory": "."}, "no command or arguments for a.hip"),
        ({"file": "a.hip", "directory": ".", "command": "hipcc 'a"}, "No closing quotation"),
        ({"file": "a.hip", "directory": ".", "command": "x" * 2**18}, "over 131,072 characters"),
    ],
)
def test_a_bad_entry(tmp_path, entry, cause):
    with pytest.raises(HipclaimError, match=cause):
        read_units(write_database(tmp_path, entry))


WHOLE = """\
#include <hip/hip_runtime.h>
#include <vector>
template <int size> static __global__ void fill(float* x) {
  __shared__ float tile[size];
  tile[threadIdx.x] = 1;
  __syncthreads();
  *x = tile[3];
}
void launch(std::vector<float*> all) { fill<8><<<1, 8>>>(all[0]); }
"""
ENGINE = """\
from pathlib import Path
from hipclaim import Plan

class Engine:
    name = "WHOLE"

    def check(self, graph, target):
        pass

    def build(self, graph, device):
        device.compile(Path(__file__).with_name("whole.hip")).kernel("fill<32>")
        return Plan(print)
"""


@pytest.mark.slow
@pytest.mark.skipif(find_rocm() is None, reason="ROCm's hiprtc is absent: make rocm")
def test_an_offline_lane_takes_a_file_with_host_code(toolchain, tmp_path):
    write_abs_sweep(tmp_path, SWEEP, {"one": ((1,), "float", {})})
    (tmp_path / "whole.hip").write_text(WHOLE)
    (tmp_path / "engine.py").write_text(ENGINE)
    flags = ("--engine", "engine.py", "--device", "offline", "--arch", "gfx1100")
    done = hipclaim(tmp_path, "run", *flags, "--report", "lane.jsonl")
    row = rows_of(tmp_path)["one"]
    assert (done.returncode, row.outcome) == (0, "built"), done.stdout
    assert [(use.name, use.shared_bytes) for use in row.kernels] == [("fill<32>", 128)]
    assert "whole.hip has host code, so it was compiled as hipcc would" in done.stdout

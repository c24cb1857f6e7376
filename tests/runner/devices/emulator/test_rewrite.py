"""The rewriter gives the CPU's results or a clear refusal, at a cost in proportion to its input."""

import cProfile
import pstats
import random
import tracemalloc

import pytest

from hipclaim_runner.devices.errors import Unsupported
from hipclaim_runner.devices.host.rewrite import module
from hipclaim_runner.devices.host.rewrite.assembly.formulas import FORMULAS
from hipclaim_runner.devices.host.rewrite.flow import Flow
from hipclaim_runner.devices.host.targets import EMULATED, CodeTarget
from support.drawn_kernels import drawn_program
from support.hip_programs import HIPCC, execute

TARGET = CodeTarget(EMULATED["gfx942"], 64)
DEVICE = "__attribute__((device))"


def kernel(lines, rest=""):
    body = "\n".join(line if line.endswith(":") else f"  {line}" for line in lines.split("\n"))
    return (
        'target triple = "amdgcn-amd-amdhsa"\n'
        f"define amdgpu_kernel void @k(ptr %p0, i32 %x0, i1 %c) {{\n{body}\n  ret void\n}}\n{rest}"
    )


@pytest.fixture
def rewritten(toolchain):
    return lambda text: module.rewrite(text, TARGET, toolchain.operations, 1, ())


@pytest.mark.parametrize(("seed", "arch"), [(1, "gfx942"), (2, "gfx1201")])
def test_drawn_kernels_give_what_the_cpu_does(hipcc, tmp_path, seed, arch):
    (tmp_path / "drawn.hip").write_text(drawn_program(seed, 8))
    flags = ["-O0", "-fwrapv", "-ffp-contract=off", f"--offload-arch={arch}"]
    hipcc(*flags, "drawn.hip", "-o", "drawn", cwd=tmp_path)
    done = execute(tmp_path / "drawn")
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_drawn_assembly_is_translated_or_refused_at_its_line(hipcc, tmp_path):
    draw = random.Random(1)
    names = [*draw.sample(list(FORMULAS), 8), "v_mfma_f32_4x4x1f32", "flat_load_dword", "ds_or_b32"]
    words = [*["$0", "$1", "$2"] * 9, "-$1", "|$2|", "$7", "v[3:1]", "0.5", "1.0e400", "9" * 5000]
    modifiers = ["", "", "", "clamp", "op_sel:[2,-1]", "row_shr:99", "offset:4*", "dst_sel:BYTE_1"]
    lines = []
    for at in range(300):
        name, result = draw.choice(names), draw.choice(["i8", "i32", "double", "<4 x float>"])
        count = len(FORMULAS[name].sources) + 1 if name in FORMULAS else draw.choice([2, 4])
        text = f"{name} {', '.join(draw.choices(words, k=count))} {draw.choice(modifiers)}"
        lines.append(f'%r{at} = call {result} asm "{text}", "=v,v,v"(i32 %x0, ptr %p0)')
    (tmp_path / "drawn.ll").write_text(kernel("\n".join(lines)))
    log = hipcc("--genco", "drawn.ll", cwd=tmp_path).stderr
    assert 30 < log.count("does not support the assembly") < 270


@pytest.mark.parametrize("seed", range(40))
def test_a_block_dominates_those_that_are_cut_off_without_it(seed):
    draw = random.Random(seed)
    blocks = [str(at) for at in range(9)]
    edges = {block: draw.sample(blocks[1:], draw.randint(1, 2)) for block in blocks}
    flow = Flow(edges)
    for block in flow.order:
        left = Flow(edges | {block: []}).order
        found = {other for other in flow.order if flow.dominates(block, [other])}
        assert found == {block, *set(flow.order).difference(left)}


# Each is repeated for every `i`, with `j` for the next, and followed by the second part.
GROWING = {
    "a walking pointer": ("%p{j} = getelementptr i8, ptr %p{i}, i32 4", "store i32 1, ptr %p{j}"),
    "a volatile sum": ("%v{i} = load volatile i32, ptr %p0\n%x{j} = add i32 %x{i}, %v{i}", ""),
    "a sum for a branch": (
        "%v{i} = load i32, ptr %p0\n%x{j} = add i32 %x{i}, %v{i}",
        "br i1 %c, label %yes, label %no\nyes:\nstore i32 %x{j}, ptr %p0\nbr label %no\nno:",
    ),
    "nested guards": (
        "%v{i} = load i32, ptr %p0\n%x{j} = add i32 %x{i}, %v{i}\n"
        "br i1 %c, label %in{i}, label %end\nin{i}:",
        "store i32 %x{j}, ptr %p0\nbr label %end\nend:",
    ),
    "loops": (
        "br label %loop{i}\nloop{i}:\nstore i32 1, ptr %p0\ncall void @llvm.amdgcn.s.barrier()\n"
        "br i1 %c, label %loop{i}, label %after{i}\nafter{i}:",
        "",
    ),
}


@pytest.mark.parametrize("name", GROWING)
def test_ten_times_the_code_takes_about_ten_times_the_work_and_memory(rewritten, name):
    def cost(count):
        repeated, end = GROWING[name]
        parts = [repeated.format(i=at, j=at + 1) for at in range(count)]
        text = kernel("\n".join([*parts, end.format(j=count)]))
        tracemalloc.start()
        with cProfile.Profile() as profile:
            rewritten(text)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return pstats.Stats(profile).total_calls, peak

    assert all(large < 15 * small for small, large in zip(cost(40), cost(400), strict=True))


def test_long_chains_need_no_deep_stack(rewritten):
    count = 1500
    walk = "".join(f"%p{at + 1} = getelementptr i8, ptr %p{at}, i32 4\n" for at in range(count))
    calls = "".join(f"!{at} = !DILocation(inlinedAt: !{at + 1})\n" for at in range(count))
    place = f'!{count} = !DILocation(line: 7, scope: !a)\n!a = !D(file: !b)\n!b = !F(filename: "f")'
    rest = f"%v = load i32, ptr %p{count}\ncall void @llvm.unheard.of(), !dbg !0"
    assert (
        str(rewritten(kernel(walk + rest, calls + place)).unsupported["llvm.unheard.of"]) == "f:7"
    )


def test_a_reduction_of_doubles_is_made_in_doubles(hipcc, tmp_path):
    sum_ = "%sum = call double @llvm.amdgcn.wave.reduce.fadd(double 0.1, i32 0)"
    (tmp_path / "k.ll").write_text(kernel(f"{sum_}\nstore double %sum, ptr %p0"))
    (tmp_path / "main.cpp").write_text(
        "#include <hip/hip_runtime_api.h>\n"
        "int main() { hipModule_t m; hipFunction_t k; double* p; int x; void* all[] = {&p, &x, &x};"
        'hipModuleLoad(&m, "k.co"), hipModuleGetFunction(&k, m, "k"), hipMallocManaged(&p, 8);'
        "hipModuleLaunchKernel(k, 1, 1, 1, 2, 1, 1, 0, 0, all, 0), hipDeviceSynchronize();"
        "return *p != 0.2; }"
    )
    hipcc("--genco", "k.ll", cwd=tmp_path)
    hipcc("-x", "c++", "main.cpp", cwd=tmp_path)
    assert execute(tmp_path / "a.out", cwd=tmp_path).returncode == 0


def test_an_array_made_in_a_branch_is_refused_at_its_line(hipcc, tmp_path):
    made = "%a = alloca i8, addrspace(5)\nstore ptr addrspace(5) %a, ptr %p0"
    code = f"br i1 %c, label %yes, label %no\nyes:\n{made}\nbr label %no\nno:"
    (tmp_path / "k.ll").write_text(kernel(code))
    assert "does not support an array on the stack" in hipcc("--genco", "k.ll", cwd=tmp_path).stderr


def test_code_past_the_limit_is_refused_unread(rewritten, monkeypatch):
    monkeypatch.setattr(module, "MOST_CHARACTERS", 1 << 20)
    with pytest.raises(Unsupported, match="is 2 MiB of LLVM IR, and the emulator takes 1"):
        rewritten("define " * 300_000)


def test_ir_as_people_write_it_gives_the_same_code(hipcc, tmp_path):
    clean = kernel('br label %"a = phi b"\n"a = phi b":\ncall void null()\nstore i32 1, ptr %p0')
    untidy = clean.replace("\n  ", "\n").replace("\n", " ; why\n").replace("\n", "\r\n")
    for text, name in ((clean, "clean.co"), (untidy, "untidy.co")):
        (tmp_path / "k.ll").write_bytes(text.encode())
        hipcc("--genco", "k.ll", "-o", name, cwd=tmp_path)
    assert (tmp_path / "clean.co").read_bytes() == (tmp_path / "untidy.co").read_bytes()


@pytest.mark.parametrize(
    ("name", "text", "status", "words"),
    [
        ("cut.ll", kernel("store i32 1, ptr %p0")[:-20], 1, "cut.ll:"),
        ("odd.ll", kernel("call void inttoptr (i64 8 to ptr)()"), 2, "cannot translate this code"),
        (
            "packed.hip",
            f"#pragma pack(8)\nstruct P {{ long a; __int128 b; }};\n{DEVICE} P p = {{1, 2}};",
            2,
            "struct.P, which packs a 128-bit integer",
        ),
    ],
    ids=["cut", "odd", "packed"],
)
def test_what_cannot_be_translated_is_refused(toolchain, tmp_path, name, text, status, words):
    (tmp_path / name).write_text(text)
    done = execute(HIPCC, "--genco", name, cwd=tmp_path)
    assert (done.returncode, words in done.stderr) == (status, True), done.stderr
    assert "Traceback" not in done.stderr

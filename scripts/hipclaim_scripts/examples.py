"""The examples at the end of each command's help."""

EXAMPLES = {
    "add": [
        "hipclaim add --op conv x=2x3x7x5 filters=4 window=3x2 stride=1,2 --dtype fp32,fp16",
        "hipclaim add --op relu --random 10 --strides packed,padded",
        "hipclaim add --from-miopen miopen.log --dry-run",
        "hipclaim add --from-graph bug.json --inputs bug.npz",
    ],
    "bench": [
        "hipclaim bench --filter '*Lrn*' --save before.json",
        "hipclaim bench --filter '*Lrn*' --baseline-run before.json",
        "hipclaim bench --engine after.py --baseline-engine before.py",
        "hipclaim bench --filter '*ConvolutionFwd*' --baseline-solver naive",
    ],
    "compile": [
        "hipclaim compile src/*.hip -I include",
        "hipclaim compile -p build/compile_commands.json --arch gfx942 --arch gfx1201",
    ],
    "devices": ["hipclaim devices", "hipclaim devices --self-test --device host"],
    "diff": ["hipclaim diff HEAD", "hipclaim diff origin/main --fail-on-loss"],
    "harvest": ["hipclaim harvest lane.jsonl", "hipclaim harvest reports --min-runs 2 --write"],
    "hipcc": [
        "hipclaim hipcc --offload-arch=gfx1100 test.hip -o test",
        "hipclaim hipcc -shared -fPIC kernels.hip engine.cpp -o libfoo.so",
    ],
    "include-dir": [
        'hipcc -shared -fPIC -I"$(hipclaim include-dir)" engine.cpp -o libfoo.so',
        "hipclaim include-dir",
    ],
    "init": ["hipclaim init my-kernels", "hipclaim init tests/kernels"],
    "merge-driver": ["hipclaim merge-driver --install"],
    "render": ["hipclaim render", "hipclaim render --html matrix.html --reports lane.jsonl"],
    "retract": ["hipclaim retract --from lane.jsonl", "hipclaim retract --stale --write"],
    "run": [
        "hipclaim run --report lane.jsonl",
        "hipclaim run --starter --arch host-wave32 --filter '*Resample*'",
        "hipclaim run --engine engine.py --device offline --arch gfx942",
    ],
    "setup": ["hipclaim setup", "hipclaim setup --download"],
    "shrink": ["hipclaim shrink quick_Pointwise_Unary.abs_3x5x37_fp32_ncw --output ."],
    "solvers": [
        "hipclaim solvers",
        "hipclaim solvers explain quick_ConvolutionFwd_Memory.1x1x7x7_k1_f1x1_fp32_nhwc",
        "hipclaim solvers retire fft",
    ],
    "tune": ["hipclaim tune --filter '*Convolution*' --store tuning.jsonl"],
    "verify": ["hipclaim verify", "hipclaim verify --suite tests/kernels --fix"],
}
FIRST_STEPS = ["hipclaim init my-kernels", "hipclaim run --suite my-kernels"]


def epilog(examples: list[str]) -> str:
    # click wraps no paragraph that starts with \b.
    return "\n  ".join(["\b\nExamples:", *examples])

"""A logged command that was cut short never passes for another problem."""

import io

import pytest

from hipclaim_scripts.workloads.logs import from_log
from hipclaim_scripts.workloads.wanted import Wanted

SIZES = "-n 2 -c 4 -H 6 -W 5"
WINDOW = "-y 2 -x 3 -p 1 -q 1 -u 2 -v 2"
MIOPEN = {
    "LogCmdConvolution": f"convfp16 {SIZES} -k 14 {WINDOW} -l 1 -j 1 -m conv -g 2 -F 4 -t 1",
    "LogCmdBNorm": f"bnormfp16 {SIZES} -m 1 -I 0 --forw 1 -b 0 -r 1 -s 1 --layout NHWC",
    "Pooling_logging_cmd": f"pool -M 0 --input 1x3x8x8,192x64x8x1 {WINDOW} -m avg -F 1 -t 1",
    "LogCmdLRN": "lrn -A 0.5 -B 0.75 -F 1 -H 6 -K 2 -N 3 -W 5 -c 4 -m 1 -n 12",
    "LogCmdActivation": f"activ {SIZES} -m 6 --forw 1 -A 1 -B 2 -G 2.5",
    "LogCmdSoftmax": f"softmax {SIZES} -F 1 -a 2 -m 0 -A 2.000000 -B 0.500000",
    "LogCmdLayerNorm": f"layernormfp32 {SIZES} -F 1 -m 1",
    "LogCmdGroupNorm": f"groupnormfp32 {SIZES} -g 2 -m 1 -F 1",
    "LogCmdReduceExtreme": "reduceextremefp32 -input 3x4x15 -F 1 -R 1 -O 4",
    "LogCmdRoPE": "ropefp32 -input 1x2x3x44 -F 2",
    "LogCmdTensorOp": f"tensorop {SIZES} -o 1 -v 0.500000",
}
LOGGED = [f"MIOpen(HIP): Command [{by}] ./bin/MIOpenDriver {line}" for by, line in MIOPEN.items()]
GEMM = "--transposeA T --transposeB N -m 12 -n 13 -k 14 --alpha 2"
BLAS = [
    f"./rocblas-bench -f gemm_strided_batched -r f32_r {GEMM} --lda 15 --stride_a 300 --ldb 16 "
    "--stride_b 400 --beta 1 --ldc 17 --stride_c 500 --batch_count 3",
    f"./rocblas-bench -f gemm_ex {GEMM} --a_type f16_r --lda 15 --b_type f16_r --ldb 16 --beta 1 "
    "--c_type f16_r --ldc 17 --d_type f16_r --ldd 17 --compute_type f32_r --algo 0 "
    "--solution_index 0 --flags 0",
    "hipblaslt-bench --api_method c -m 12 -n 13 -k 14 --lda 15 --ldb 16 --ldc 17 --ldd 18  "
    "--stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0  --alpha 2.000000 --beta 1.000000 "
    "--transA T --transB N --batch_count 1  --bias_vector --bias_source d --a_type bf16_r "
    "--b_type bf16_r --c_type bf16_r --d_type bf16_r --scale_type f32_r --bias_type f32_r  "
    "--compute_type f32_r",
]


def graphs(text):
    made = from_log(io.BytesIO(text.encode()))
    return [one.draft.graph for one in made if isinstance(one, Wanted)]


def assert_no_other_problem(text, line):
    whole = graphs(line)
    assert whole and all(graph in whole for graph in graphs(text)), text


@pytest.mark.parametrize("line", LOGGED + BLAS)
def test_a_cut_between_two_flags(line):
    start = line.index("--lda") if line in BLAS else line.index("MIOpenDriver")
    start = line.index("--ldc") if line.startswith("hipblaslt") else start
    for at in (at for at in range(start, len(line)) if line.startswith(" -", at)):
        assert_no_other_problem(f"{line[:at]}\n", line)


@pytest.mark.parametrize("line", [*LOGGED[:6], LOGGED[0].partition("] ")[2], *BLAS])
def test_a_log_that_ends_anywhere_in_a_line_that_it_had_before(line):
    for at in range(line.index(" -"), len(line)):
        assert_no_other_problem(f"{line}\n{line[:at]}", line)


def test_a_shorter_line_counts_if_it_has_an_end_or_the_rest_would_change_nothing():
    long = f"MIOpenDriver conv -F 1 {SIZES} -k 3 -y 2 -x 2"
    short = long.removesuffix(" -x 2")
    assert len(graphs(f"{long}\n{short}\n")) == len(graphs(f"{long} -t 1\n{long}")) == 2
    assert len(graphs(f"{long}\n{short}")) == 1

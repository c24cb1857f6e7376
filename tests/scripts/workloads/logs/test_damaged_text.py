"""`hipclaim add --from-miopen` reads a damaged text as the clean one, or refuses it."""

import io
import json
from functools import cache
from random import Random

import pytest

from hipclaim.util.errors import FileError
from hipclaim_scripts.workloads.logs import from_log
from hipclaim_scripts.workloads.wanted import Unconverted

LOGGED = "MIOpen(HIP): Command [LogCmdBNorm] ./bin/"
# In each, the last flag matters.
COMMANDS = [
    "MIOpenDriver convbfp16 -n 3 -c 2 -H 16 -W 5 -F 1 -k 128",
    "MIOpenDriver conv -n 2 -c 4 -H 5 -W 6 -F 2 -C /tmp/cache --in_layout NHWC -m trans",
    "MIOpenDriver convfp16 -_ 3 -! 4 -H 5 -W 6 -n 1 --forw 4 --out_channels 10 --fil_d 2",
    "MIOpenDriver poolfp16 -M 0 --input 1x3x12x8,288x96x8x1 -y 2 -x 2 -F 1 -m avg_in",
    "MIOpenDriver pool -F 1 -y 2 --input 2x3x10x12,NHWC",
    "MIOpenDriver bnormbfp16fp32 -n 4 -c 3 -H 9 -W 2 -m 1 --forw 1 -b 0 -s 1",
    "MIOpenDriver lrnfp16 -H 6 -W 3 -c 8 -m cross -n 1 -F 2 -B 0.75 -A 1.5e-05",
    "convfp16 -n 3 -c 2 -H 6 -W 5 -F 1 -k 12",
    "MIOpenDriver reducefp16 -O 3 -R 0,2 -D 16,3,20",
]
NOT_CONVERTED = [
    "MIOpenDriver dropoutfp16 -p 0.5 -e 1 -F 1",
    "MIOpenDriver kthvalue --dims 4x5 -k 2 -d 1",
    "MIOpenDriver conv -n 3 -c 2 -F 1 -g 10",
    "ckProfiler gemm 1 1 1 1 0 5 3840 4096",
]
OTHER = "MIOpenDriver lrn -n 1 -c 2 -H 3 -W 4 -F 1"
SETTINGS = [
    "{}",
    f"{OTHER}\n{{}}\n{OTHER}\n",
    f"{LOGGED}{{}}\nMIOpen(HIP): Info [Find] 3 solvers\n",
    "It fails with {} on my card. Please help.\n",
    "Run `{}`, and see.\n",
    "$ {} 2>&1 | tee log\n",
    "{}  # slow\n",
]
ROUNDS = 1500


@cache
def read(text):
    """The set of cases, or None for a status other than 0."""
    try:
        made = list(from_log(io.BytesIO(text.encode())))
    except FileError:
        return None
    if any(isinstance(request, Unconverted) for request in made):
        return None
    return {json.dumps(request.draft.graph) for request in made}


def placed(setting, command):
    return setting.replace("./bin/", "./bin/" * command.startswith("MIOpen")).format(command)


def assert_same_or_refused(clean, damaged):
    assert read(damaged) in (None, read(clean)), damaged


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS + NOT_CONVERTED)
def test_a_wrap_at_any_place(command):
    for setting in SETTINGS:
        text = f"{OTHER}\n{placed(setting, command)}"
        assert (read(text) is None) == (command in NOT_CONVERTED)
        for at in range(len(OTHER) + 1, text.index(command) + len(command)):
            assert_same_or_refused(text, f"{text[:at]}\n{text[at:]}")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_wrap_before_the_last_value_is_mended(command):
    for at in range(len(command.rpartition(" ")[0]) + 1):
        assert read(f"{command[:at]}\n{command[at:]}") == read(command), command[:at]


def test_a_text_wrapped_at_any_width_and_quoted():
    random = Random(5)
    for _ in range(ROUNDS):
        line = placed(random.choice(SETTINGS), random.choice(COMMANDS + NOT_CONVERTED))
        width, end = random.randint(8, 100), random.choice(["\n", "\r\n", "\n\n", " \n"])
        pieces = (
            whole[at : at + width]
            for whole in line.splitlines()
            for at in range(0, len(whole), width)
        )
        prefix = random.choice(["", "", "    ", "> ", "[rank{}]: ", "2024-05-01T10:00:{}Z "])
        wrapped = "".join(prefix.format(random.randrange(60)) + piece + end for piece in pieces)
        assert_same_or_refused(f"{OTHER}\n{line}", f"{OTHER}\n{wrapped}")


@pytest.mark.slow
@pytest.mark.parametrize(
    "stray",
    [
        *("\n\n", "\n \n\n", " \\\n\n", " and ", " with ", "\nwith ", "\n\nand ", " foo\n"),
        *("\nfoo ", " foo ", "\nsome stray words "),
        *("\nMIOpen(HIP): Info [Find] done\n", "\n7\n", "\n```\n```\n", "\n# sizes\n", " ... "),
        *(" conv ", " > log ", " 2>&1 ", " # sizes\n", ";\n", "\n-----\n", "\n* ", "<br>"),
        *(" > log 2>&1 ", " >log 2> errors < /dev/null ", "&nbsp;", "&#32;"),
    ],
)
def test_something_stray_between_any_two_words(stray):
    for command in COMMANDS + NOT_CONVERTED[:3]:
        words = command.split()
        for at in range(1, len(words)):
            damaged = " ".join(words[:at]) + stray + " ".join(words[at:])
            assert_same_or_refused(f"{OTHER}\n{command}", f"{OTHER}\n{damaged}")


@pytest.mark.parametrize(
    "form",
    [
        *("{name}={value}", "{name}{value}", "{name} {value}", "{name}: {value}", "{flag}={value}"),
        *("{name} = {value}", "{flag}{value}", "({flag} {value})", "- {name} {value}"),
        *("/{name} {value}", "and {name}={value}", "[{flag} {value}]"),
    ],
)
def test_any_flag_in_another_form(form):
    for command in COMMANDS:
        words = command.split()
        for at in (at for at, word in enumerate(words) if word.startswith("-")):
            flag, value = words[at : at + 2]
            if form == "{name}{value}" and not value[0].isdigit():
                continue  # Two words joined are a third.
            written = form.format(flag=flag, name=flag.lstrip("-"), value=value)
            for gap in " \n":
                damaged = f"{' '.join(words[:at])}{gap}{written} {' '.join(words[at + 2 :])}"
                assert_same_or_refused(f"{OTHER}\n{command}", f"{OTHER}\n{damaged}")


@pytest.mark.parametrize(
    "around",
    [
        "{} fails on H100, W7900 and x86_64",
        "{} - time is up",
        "{} -> wrong result",
        "{} <- this one",
        "{} rc=0 elapsed=0.3",
        "{} | head -n 5",
        "{}\n3 tests failed",
        "{}\n2024-05-01 10:00:00 INFO done",
        "{}\n0.25 ms",
        "{}\n100%|#####| 3/3",
        "1. Run {}\n2. See it fail\n3. Try again",
        "1. Then we run {}\n2) See it fail",
        "Steps:\n- {}\n- and then a list\n- n 4 times\n---\n-- \nBob",
        "{}\n\n-u 2 makes it pass.",
        "{}\n-F 1 is the forward pass",
        "{}\nIt passes with -k 8 or -u 2.",
        "{}\nChanging to -n 8 works",
        "{}\nmake -j 8\nls -l\ntail -n 20 log\nping -c 3 -W 2 host",
        "make MIOpenDriver -j 8\nMIOpenDriver --version\nMIOpenDriver conv --help\n{}",
        "{}\npython train.py \\\n  -u 2 \\\n  -v 3",
        "{}\n-rw-r--r-- 1 me me 12 May 1 log\n-- Configuring done",
        "{}\nN=4\nfor i in 1 2; do :; done",
        "{}\nPRNG seed: 12345678\nstats: name, n, c\nstats: fwd-conv3x3u1, 3, 2\nn = 7",
        "I built MIOpenDriver\nand MIOpenDriver conv is slow, as is the conv -u 2 -v 2 kind:\n{}",
        "Unlike rocblas-bench and ckProfiler, it takes no file.\nhipblaslt-bench --help\n{}",
        "rocblas_create_handle,atomics_allowed\nrocblas_set_stream,0,atomics_allowed\n{}",
        "Use rocblas_gemm_ex, rocblas_sgemm or rocblas_status_success,rocblas_handle.\n{}",
        "{}\nfilter sizes x=5 y=5",
        "We ran this {}\n1. first\n2. second",
        "{}\n\n## Step\n1\nv2 is out",
        "      7 {0}\n     12 {0}",
    ],
)
def test_what_surrounds_a_command_is_ignored(around):
    command = "MIOpenDriver conv -n 3 -c 2 -H 6 -W 5 -F 1 -k 4"
    assert read(around.format(command)) == read(command) is not None


@pytest.mark.parametrize("end", ["-t 1", "-F 1"])
def test_a_number_that_could_change_no_case_is_ignored(end):
    command = f"MIOpenDriver conv -n 3 -c 2 -H 6 -W 5 {end}"
    assert read(f"{command}\n134\n0.6931\n") == read(command) is not None


def test_a_time_stamp_is_no_start_of_a_sentence():
    assert read("2024-05-01T10:00:27Z MIOpenDriver lrn") == read("MIOpenDriver lrn") is not None


def refusals(text):
    made = from_log(io.BytesIO(f"{OTHER}\n{text}".encode()))
    return [f"{one.origin}: {one.reason}" for one in made if isinstance(one, Unconverted)]


@pytest.mark.parametrize(
    "text",
    [
        "MIOpenDriver conv\nbfp16 -n 3 -c 2 -H 6 -W 5 -F 1 -k 14",
        "MIOpenDriver convbfp16 -n 3 -c 2 -H 6 -W 5\n\n-F 1 -k 14",
        "MIOpenDriver convbfp16 -n 3 -c 2 -H 6 -W 5 -k 1\n4 -F\n1",
        "MIOpenDriver **convbfp16** -n 3 -c **2** **-H 6** -W 5 -F 1 -k 14",
        "MIOpenDriver: convbfp16 -n 3 -c 2 -H 6 -W 5 -F 1 -k 14",
        "$DRIVER convbfp16 -W 5 -H 6 -c 2 -n 3 -F 1 -k 14",
        'for line in "convbfp16 -n 3 -c 2 -H 6 -W 5 -F 1 -k 14"; do',
        json.dumps(["!MIOpenDriver convbfp16 -n 3 -c 2 \\\n", " -H 6 -W 5 -F 1 -k 14\n"], indent=1),
    ],
)
def test_what_has_one_reading_is_read(text):
    assert read(text) == read("MIOpenDriver convbfp16 -n 3 -c 2 -H 6 -W 5 -F 1 -k 14") is not None


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("MIOpenDriver conv -F 1 k=4", "'k=4' stands where a flag should (did you mean '-k'?)"),
        ("MIOpenDriver conv -F 1 c8", "did you mean '-c'"),
        ("MIOpenDriver conv -F 1 stride=2", "write a flag and its value"),
        ("MIOpenDriver conv -F 1 filters 4", "write a flag and its value"),
        ("MIOpenDriver conv -F 1 NHWC", "after its flag"),
        ("MIOpenDriver conv fp16 -F 1", "as in convfp16"),
        ("MIOpenDriver conv n=3 c=2", "did you mean '-n'"),
        ("MIOpenDriver conv $SIZES", "does not show"),
        ("MIOpenDriver conv -F 1 {sizes}", "does not show"),
        ("MIOpenDriver conv -F 1 -k 1\n6", "line 3 may give it '-k 16'"),
        ("MIOpenDriver conv -F 1 -k 1\n6 on my card", "line 3 may give it '-k 16'"),
        ("MIOpenDriver conv -F 1\ndone\n-k 4", "line 4 may give it '-k 4'"),
        ("MIOpenDriver conv -n 1 -k 2\n-n 3 -k 4", "line 3 may give it '-n 3'"),
        ("$BENCH -f gemm -m 8 -n 4 -k 2 --lda 8", "follow no command"),
        ("hipblaslt-bench # sizes\n-m 8 -n 4 -k 2", "line 3 may give it '-m 8'"),
        ("hipblaslt-bench;\n-m 8 -n 4 -k 2", "line 3 may give it '-m 8'"),
        ("hipblaslt-bench|\n-m 8", "line 3 may give it '-m 8'"),
        ("hipblaslt-bench; -m 8 -n 4", "line 2 may give it '-m 8'"),
        ("hipblaslt-bench>log -m 8 -n 4", "line 2 may give it '-m 8'"),
        ("rocblas-bench;\n-f gemm -m 4", "line 3 may give it '-f gemm'"),
        ("${BENCH} -m 3 -n 4 -k 5", "follow no command"),
        ('MIOpenDriver "$@"', "not a command that can be converted"),
        ("hipblaslt-bench $line", "does not show"),
        (f"{LOGGED}MIOpenDr", "cut off"),
        (f"{LOGGED}MIOpenDriver", "cut off"),
        (f"{LOGGED}MIOpenDriver conv -n 8 -c 64", "cut off"),
        ('{"ph": "X", "cat": "cpu_op", "name": "aten::mm"}', "a file of its own"),
        ("$DRIVER $BASE -n 1 -c 2 -H 3 -W 4", "follow no command"),
    ],
)
def test_what_has_none_or_two_is_refused(text, reason):
    [refusal] = refusals(text)
    assert refusal.startswith("line 2: ") and reason in refusal


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("rocsolver-bench -f getrf -r d -m 5", "rocsolver-bench -f getrf"),
        ("./rocsparse-bench -f csrmv -r s --mtx a.mtx", "rocsparse-bench -f csrmv"),
        ("rocfft-bench --length 64 -t 0", "rocfft-bench --length 64"),
        ("hiptensor-bench --yaml a.yaml", "hiptensor-bench --yaml"),
        ("./bin/ckProfiler grouped_conv_fwd 1 1 0", "ckProfiler grouped_conv_fwd 1 1 0"),
        ("tile_example_fmha_fwd -b=1 -h=8", "tile_example_fmha_fwd -b=1"),
        ("rocblas_sgemm,N,N,8,8,8,1,0x7f,8\nrocblas_sgemm,N,T,4,4,4,1,0x7e,4", "rocblas_sgemm"),
        ("[HIPBLASLT][600][Trace][rocblaslt_matmul] A=0x7f4d", "rocblaslt_matmul"),
        ("rnnfp16 -n 1 -W 8 -k 3", "MIOpenDriver rnnfp16 -n 1"),
        ("test_conv2d --group-count 1 --input 1 2 7 7 --weights 4 2 1 1 --pads 0", "test_conv2d"),
    ],
)
def test_a_problem_of_another_library_is_named(line, name):
    [refusal] = refusals(line)
    assert refusal.startswith(f"line 2: {name}")


@pytest.mark.parametrize(
    ("records", "named"),
    [
        ("LRNForward command", []),
        ("LRNForward LRNForward command command", []),
        ("SetTensorDescriptor LRNGetWorkSpaceSize ConvolutionForwardCompileSolution", []),
        ("FindConvolutionForwardAlgorithm", []),
        ("LRNForward command LRNBackward", ["LRNBackward"]),
        ("ConvolutionForwardBias LRNForward command", ["ConvolutionForwardBias"]),
        ("SetTensor FindSolutions command RunSolution", ["SetTensor", "RunSolution"]),
    ],
)
def test_a_call_in_the_api_log_is_named_unless_a_command_follows(records, named):
    call = "MIOpen(HIP): miopenStatus_t miopen{}(miopenHandle_t){{\nMIOpen(HIP): }}"
    log = [LOGGED + OTHER if one == "command" else call.format(one) for one in records.split()]
    found = refusals("\n".join(log))
    assert [refusal.split(": ")[1] for refusal in found] == [f"miopen{one}" for one in named]
    assert all("MIOPEN_ENABLE_LOGGING_CMD=1" in refusal for refusal in found)


@pytest.mark.parametrize("end", ["\n", "\\n", "<br>"])
def test_too_many_lines_are_refused(end):
    with pytest.raises(FileError, match="limit of 5,000,000 lines"):
        refusals(end * 5_000_001)


def test_an_endless_command_is_refused():
    [refusal] = refusals("MIOpenDriver conv" + " -n 1" * 10_000 + "\ndone\n-i 2" * 10_000)
    assert refusal.endswith("-n 1: it has more than the limit of 1,000 words")


def test_an_endless_line_is_refused():
    with pytest.raises(FileError, match="limit of 16,777,216 characters in line 2"):
        refusals("a" * (2**24 + 1))

"""`hipclaim add --from-miopen`."""

import io
import json
from random import Random

import pytest
from click.testing import CliRunner

from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim_scripts.cli import main
from hipclaim_scripts.workloads.logs import from_log
from hipclaim_scripts.workloads.wanted import Unconverted, Wanted

# From public bug reports.
REPORTED = [
    "conv -n 2 -c 2 -H 18 -W 19 -k 3 -y 7 -x 8 -p 0 -q 0 -u 1 -v 1 -w 1 -t 1 -i 1 -F 4",
    "convfp16 -n 1 -c 260 -H 35 -W 35 -k 308 -y 3 -x 3 -p 0 -q 0 -u 2 -v 2 -l 1 -j 1 -m conv "
    "-g 1 -F 1 -t 1 -i 1",
    "conv -n 1 -c 1 -H 7 -W 7 -k 1 -y 1 -x 1 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 --in_layout NHWC "
    "--out_layout NHWC -m conv -g 1 -F 1 -t 1",
    "poolfp16 -M 0 --input 1x3x128x64,24576x8192x64x1 -y 128 -x 64 -p 0 -q 0 -v 1 -u 1 -m avg "
    "-F 1 -t 1 -i 1",
    "bnorm -n 64 -c 512 -H 1 -W 1 -m 0 --forw 1 -b 0 -r 1",
    "lrn -H 7 -W 7 -n 1 -c 1056 -N 4 -K 1 -A 1 -B 1 -m within -F 0 -t 1",
]
LINE = "MIOpenDriver conv -n 2 -c 4 -H 9 -W 8 -k 6 -y 3 -x 2 -u 2 -F 1"


def requests(text):
    return list(from_log(io.BytesIO(text if isinstance(text, bytes) else text.encode())))


def graphs(text):
    made = requests(text)
    assert not [request for request in made if isinstance(request, Unconverted)]
    return [request.draft.graph for request in made]


def nodes(command):
    return [parse_graph(graph).nodes[0] for graph in graphs(f"MIOpenDriver {command}")]


def of_ports(node, field="dims"):
    return {port: getattr(tensor, field) for port, tensor in node.ports.items()}


def test_reported_convolutions():
    [wrw], [strided], [last] = map(nodes, REPORTED[:3])
    assert of_ports(wrw) == {"x": (2, 2, 18, 19), "dy": (2, 3, 12, 12), "dw": (3, 2, 7, 8)}
    assert of_ports(strided) == {
        "x": (1, 260, 35, 35),
        "w": (308, 260, 3, 3),
        "y": (1, 308, 17, 17),
    }
    assert set(of_ports(strided, "dtype").values()) == {"half"}
    assert of_ports(last, "strides") == {"x": (49, 1, 7, 1), "w": (1, 1, 1, 1), "y": (49, 1, 7, 1)}


def test_reported_pooling_batchnorm_and_lrn():
    [pool], [norm], lrns = map(nodes, REPORTED[3:])
    assert of_ports(pool) == {"x": (1, 3, 128, 64), "y": (1, 3, 1, 1)}
    assert (pool.attrs["resample_mode"], pool.ports["y"].dtype) == (
        "avgpool_exclude_padding",
        "half",
    )
    assert (norm.op.name, norm.ports["y"].dims) == ("Batchnorm", (64, 512, 1, 1))
    assert norm.ports["next_running_mean"].dims == (1, 512, 1, 1) and "mean" not in norm.ports
    assert [node.op.name for node in lrns] == ["LrnFwd", "LrnBwd"]
    for node in lrns:
        assert set(of_ports(node).values()) == {(1, 1056, 7, 7)}
        wanted = {"lrn_mode": "within_channel", "window_size": 4, "alpha": 1, "beta": 1, "k": 1}
        assert wanted.items() <= node.attrs.items()


@pytest.mark.parametrize(
    ("command", "ops"),
    [
        ("conv -F 0", "ConvolutionFwd ConvolutionBwd ConvolutionWrw"),
        ("conv -F 6", "ConvolutionBwd ConvolutionWrw"),
        ("conv -m trans -F 3", "ConvolutionBwd ConvolutionFwd"),
        ("pool", "ResampleFwd ResampleBwd"),
        ("lrnfp16 -F 2", "LrnBwd"),
        ("bnorm -m 1", "Batchnorm"),
        ("bnorm -m 1 -F 1 -b 1", "Batchnorm"),
        ("bnorm -m 1 --forw 0 -b 1 -s 1", "BatchnormBackward"),
        ("bnorm -m 1 --forw 2 -b 0 -s 1", "BatchnormInferenceVarianceExt"),
        ("bnorm -m 1 --forw 2 -r 1", "BatchnormInferenceVarianceExt"),
        ("bnorm -m 1 --forw 2 -r 1 -I 1", "BatchnormInference"),
    ],
)
def test_a_case_for_each_direction(command, ops):
    assert [node.op.name for node in nodes(command)] == ops.split()


@pytest.mark.parametrize(
    ("logged", "typed"),
    [
        ("lrn -A 0.001 -B 0.75 -F 2 -H 6 -K 1 -N 5 -W 3 -c 8 -m 1 -n 1", "-m cross"),
        ("lrn -A 0.001 -B 0.75 -F 1 -H 6 -K 1 -N 5 -W 3 -c 8 -m 0 -n 1", "-m within"),
        ("bnorm -n 4 -c 3 -H 9 -W 2 -M 1 --forw 0 -b 1", "-m 1"),
        ("bnorm -n 4 -c 3 -H 9 -W 1 -m 1 --forw 2 -b 0 -s 1", "-s 0 -r 1"),
        ("bnorm -n 4 -c 3 -H 9 -W 1 -m 1 --forw 0 -b 1 -r 1", "-s 1 -r 0"),
        ("bnorm -n 4 -c 3 -H 9 -W 1 -M 1 --forw 1 -b 0 -r 1", "-s 1 -r 0"),
    ],
)
def test_a_form_that_only_the_logger_prints(logged, typed):
    assert nodes(logged) == nodes(f"{logged} {typed}")


@pytest.mark.parametrize(
    ("flags", "typed"),
    [
        ("bnorm -m 1 --forw 1 -b 0 -s 1", "-s 0 -r 1"),
        ("bnorm -m 1 --forw 1 -b 0 -r 1", "-s 1 -r 0"),
        ("bnorm -m 1 --forw 1 -b 0 -r 1 -s 1 --layout NHWC", ""),
        ("bnorm -m 1 -I 0 --forw 1 -b 0 -s 1 --layout NCHW", "-s 1 -r 0"),
        ("bnorm -m 1 --forw 2 -b 0 -r 1 --layout NCHW", ""),
        ("conv -n 1 -c 4 -k 3 -m trans -g 2 -F 1", "-k 6"),
        ("conv -n 1 -c 4 -k 6 -m conv -g 2 -F 1", ""),
    ],
)
def test_a_logged_line_means_the_call_that_was_logged(flags, typed):
    logger = "LogCmdBNorm" if flags.startswith("bnorm") else "LogCmdConvolution"
    logged = graphs(f"MIOpen(HIP): Command [{logger}] ./bin/MIOpenDriver {flags}")
    assert logged == graphs(f"MIOpenDriver {flags} {typed}")


def test_a_logged_line_with_two_meanings_is_refused():
    line = "[LogCmdBNorm] ./bin/MIOpenDriver bnorm -m 1 --forw 1 -b 0 -s 1 --layout NCHW"
    [refusal] = requests(line)
    assert "both for saved and for running statistics" in refusal.reason


def test_the_drivers_defaults():
    assert of_ports(nodes("conv")[0]) == {
        "x": (100, 3, 32, 32),
        "w": (32, 3, 3, 3),
        "y": (100, 32, 30, 30),
    }
    assert set(of_ports(nodes("pool")[0]).values()) == {(100, 3, 32, 32), (100, 3, 30, 30)}
    assert nodes("bnorm -m 1")[0].ports["x"].dims == (32, 3, 32, 32)


def test_a_3d_convolution_by_long_and_by_short_flags():
    shared = "convbfp16 -n 1 -c 4 -H 9 -W 10 -k 6 -y 2 -x 3 -p 1 -q 2 -u 2 -v 3 -l 1 -j 2 -g 2 -F 1"
    long = "--spatial_dim 3 --in_d 8 --fil_d 1 --pad_d 0 --conv_stride_d 4 --dilation_d 3"
    [node] = nodes(f"{shared} {long} --fil_layout ndhwc")
    assert [node] == nodes(rf"{shared} -_ 3 -\! 8 -@ 1 '-$' 0 -# 4 -^ 3 -f NDHWC")
    assert of_ports(node) == {"x": (1, 4, 8, 9, 10), "w": (6, 2, 1, 2, 3), "y": (1, 6, 2, 5, 4)}
    assert (node.ports["w"].strides, node.ports["w"].dtype) == ((12, 1, 12, 6, 2), "bfloat16")


def test_a_transposed_convolution_swaps_input_and_output():
    [node] = nodes(
        "conv -m trans -n 1 -c 4 -H 5 -W 6 -k 6 -g 2 -y 3 -x 2 -u 2 -p 1 -Y 1 -I NHWC -F 1"
    )
    assert of_ports(node) == {"dy": (1, 4, 5, 6), "w": (4, 3, 3, 2), "dx": (1, 6, 10, 7)}
    assert (node.ports["dy"].strides[1], node.ports["dx"].strides[1]) == (1, 70)


@pytest.mark.parametrize(
    ("flags", "pad"), [("-z same", (1, 0)), ("-z valid", (0, 0)), ("-z same -l 2", (2, 2))]
)
def test_padding_modes(flags, pad):
    [node] = nodes(f"conv -H 9 -W 8 -y 3 -x 3 -u 2 -v 2 -p 2 -q 2 -F 1 {flags}")
    assert node.attrs["pre_padding"] == node.attrs["post_padding"] == pad


def test_poolings_v_is_the_heights_stride_and_its_maximum_skips_padding():
    forward, backward = nodes("pool --input 2x3x9x8,NHWC -y 3 -x 2 -v 2 -u 1 -p 1")
    assert (forward.attrs["stride"], forward.attrs["padding_mode"]) == ((2, 1), "neg_inf_pad")
    assert of_ports(forward) == {"x": (2, 3, 9, 8), "y": (2, 3, 5, 7), "index": (2, 3, 5, 7)}
    assert {tensor.strides[1] for tensor in backward.ports.values()} == {1}


def test_pooling_with_strides_and_in_the_older_form():
    [node] = nodes("pool --input 2x3x4x4,100x20x5x1 -F 1")
    assert of_ports(node, "strides") == {"x": (100, 20, 5, 1), "y": (12, 4, 2, 1)}
    [older] = nodes("pool -d 3 -n 2 -c 3 -D 4 -H 5 -W 6 -Z 2 -s 2 -m avg_in -F 1")
    assert [older] == nodes("pool -W 2x3x4x5x6 -Z 2 -s 2 -m avg_in -F 1")
    assert older.ports["y"].dims == (2, 3, 2, 3, 4)
    assert nodes("pool -H 7 -W 8 -F 1")[0].ports["x"].dims == (100, 3, 7, 8)


@pytest.mark.parametrize(
    ("command", "halves"),
    [("bnormfp16", "x y"), ("bnormfp16fp32", "x y scale bias"), ("bnormfp16fp32 -b 1", "x scale")],
)
def test_batchnorms_types(command, halves):
    [node] = nodes(f"{command} -m 1 -s 1 -D 2 --layout NDHWC")
    assert {port for port, t in node.ports.items() if t.dtype != "float"} == set(halves.split())
    assert node.ports["x"].strides == (6144, 1, 3072, 96, 3)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("convint8 -F 1 -b 1", "only as a forward"),
        ("conv --in_cast_type fp8", "no cast"),
        ("conv -Z 1 -L 4", "vectorised"),
        ("conv -d x.bin", "reads data from a file"),
        ("conv --in_layout NDHWC", "-I (--in_layout) NDHWC"),
        ("conv --batchsiz 2", "did you mean '--batchsize'"),
        ("conv --batchsize=2", "did you mean '--batchsize 2'"),
        ("conv -n2", "did you mean '-n 2'"),
        ("conv -K 2", "did you mean '-k'"),
        ("conv -n 2 F 1", "did you mean '-F'"),
        ("conv -n 2 in_layout NHWC", "did you mean '--in_layout'"),
        ("conv -n 2 %SIZES%", "does not show"),
        ("conv${TYPE} -n 2", "not a command that can be converted"),
        ("-n 2 -c 3", "not a command that can be converted"),
        ("pool -d 3 -n 2", "give the depth too"),
        ("conv -n two", "no whole number"),
        ("conv -n 2 -c", "-c has no value"),
        ("conv -n 2 3", "stands where a flag should"),
        ("conv -n 2 -k 3 and -y 2", "stands where a flag should"),
        ("conv -n 2 - c 8", "parts '-' from its flag"),
        ("conv -n 2 ... -F 1", "does not show"),
        ("conv -n 2 [...]", "does not show"),
        ("conv -n 2 \N{HORIZONTAL ELLIPSIS}", "does not show"),
        ('conv -n 2 "${SIZES}"', "does not show"),
        ("conv -c 3 -g 2", "no 2 groups"),
        ("conv -m trans -Y 1", "below the stride"),
        ("convint8 -F 2", "only as a forward"),
        ("pool -z same", "give the padding itself"),
        ("pool --output 1x1x1x1", "its sizes must be 100x3x30x30"),
        ("bnorm -m 1 -B 0.5", "blend"),
        ("rnn -n 3", "no graph can express"),
    ],
)
def test_what_no_case_can_express_is_refused(command, reason):
    [refusal] = requests(f"\nMIOpenDriver {command}")
    assert refusal.origin.startswith("line 2: MIOpenDriver") and reason in refusal.reason


@pytest.mark.parametrize(
    "text",
    [
        "MIOpenDriver conv -F 1 -m \nconv --in_layout \nNHWC -c 8",
        'run("MIOpenDriver conv -F 1 -m conv "\n    "--in_layout NHWC -c 8")',
        '["MIOpenDriver", "conv", "-F", "1", "-m", "conv",\n "--in_layout", "NHWC",\n "-c", "8"]',
        "MIOpenDriver conv -F 1 -m conv --in_layout NHWC -c 8 - time is up\nls -l",
    ],
)
def test_no_flag_is_lost_at_the_end_of_a_line(text):
    [wanted] = requests(text)
    whole = "MIOpenDriver conv -F 1 -m conv --in_layout NHWC -c 8"
    assert wanted.draft.metadata["miopen_driver"].removesuffix(" - time is up") == whole


@pytest.mark.parametrize(
    "text",
    [
        f"2024-05-01T10:00:00Z [rank0] MIOpen(HIP): Command [LogCmdConvolution] ./bin/{LINE}\n" * 3,
        f"Run MIOpenDriver like so: `{LINE}`, and see -k 9 fail.",
        f"It fails with {LINE}. Please help",
        f"$ {LINE} 2>&1 | tee -a out.log",
        f"{LINE} # -k 9",
        f"\x1b[32m{LINE}\x1b[0m",
        f'{{"log":"{LINE}\\n","stream":"stderr"}}',
        b"\xff\xfd garbage\n" + LINE.encode(),
        f"{LINE}\r\n".encode("utf-16"),
        LINE.encode("utf-8-sig"),
        f"{LINE}\0\0",
        LINE.replace(" -k", " \\\r\n  -k").replace(" 9", " \\\n 9"),
        LINE.replace("Driver", "Driver.exe").replace(" -k", " `\n -k").replace(" -x", " ^\n -x"),
        "> " + LINE.replace(" -k", "\n> -k"),
        LINE.replace("-", "\N{EN DASH}").replace(" ", "\N{NO-BREAK SPACE}"),
        LINE.removeprefix("MIOpenDriver "),
        LINE.replace(" 6", "\n6"),
        LINE.replace(" -k", "\n-! 5 -k"),
        LINE.replace(" -k", "`\n>> -k").replace(" -x", "^\nMore? -x"),
        LINE.replace(" -k", " \\ # sizes\n  # -g 2 \\\n  -k"),
        LINE.replace("-F", "\N{NON-BREAKING HYPHEN}F").replace("6", "\u201c6\u201d"),
        LINE.replace("MIOpenDriver", r'& "C:\Program Files\Zoë\MIOpenDriver.exe"'),
        json.dumps(LINE.split()),
    ],
)
def test_a_line_as_people_paste_it(text):
    assert graphs(text) == graphs(LINE)


def test_any_convolution_in_any_spelling_has_the_shapes_that_its_flags_say():
    random = Random(7)
    names = {"n": "batchsize", "c": "in_channels", "k": "out_channels", "H": "in_h", "W": "in_w"}
    names |= {"y": "fil_h", "x": "fil_w", "p": "pad_h", "q": "pad_w", "l": "dilation_h"}
    names |= {"j": "dilation_w", "u": "conv_stride_h", "v": "conv_stride_w"}
    for _ in range(150):
        v = {short: random.randint(1, 4) + 12 * (short in "HW") for short in names}
        flags = [f"{random.choice((f'-{s}', f'--{name}'))} {v[s]}" for s, name in names.items()]
        random.shuffle(flags)
        gaps = (" ", "\t ", " \\\n  ", "\r\n")
        [node] = nodes("conv -F 1" + "".join(random.choice(gaps) + flag for flag in flags))
        out = (
            len(range(0, v[size] + 2 * v[pad] - v[dilation] * (v[window] - 1), v[stride]))
            for size, pad, dilation, window, stride in ("Hplyu", "Wqjxv")
        )
        x, w = (tuple(v[short] for short in shorts) for shorts in ("ncHW", "kcyx"))
        assert of_ports(node) == {"x": x, "w": w, "y": (v["n"], v["k"], *out)}


def saved(random, commands):
    """Lines of words as a script or a log may hold them, and the line on which each starts."""
    prefix = random.choice(["", "", "# ", "> ", "[rank{}]: ", "2024-05-01T10:00:{:02}.5Z "])
    mark = random.choice([" \\", "\\", " `", "`", " ^", "^", "", " \\  # why"])
    program = random.choice(["{}", "./bin/{}", '"/opt/my rocm/é/{}"', r"& 'C:\\a b\\{}.exe'"])
    lines, starts = [], []
    for base, *words in commands:
        lines += random.sample(["MIOpen(HIP): Info [Find] done", "", "echo 3 -k"], 2)
        starts.append(len(lines) + 1)
        lines.append(f"{program.format('MIOpenDriver')} {base}")
        for flag, value in zip(words[::2], words[1::2], strict=True):
            if random.random() < 0.3:
                lines[-1] += mark
                lines.append(" ")
            lines[-1] += f" {flag} " + random.choice(["{}", '"{}"', "'{}'"]).format(value)
        lines[-1] += random.choice(["", "", " # -n 9", " 2>&1 | tee -a log", ";"])
    end = random.choice(["\n", "\r\n"])
    text = "".join(prefix.format(random.randrange(60)) + line + end for line in lines)
    return text.encode(random.choice(["utf-8", "utf-8-sig", "utf-16"])), starts


def test_commands_saved_in_any_way_give_the_cases_of_their_clean_lines():
    random = Random(3)
    clean = {line: requests(f"MIOpenDriver {line}") for line in REPORTED}
    for _ in range(100):
        chosen = random.sample(REPORTED, 3)
        data, starts = saved(random, map(str.split, chosen))
        pairs = zip(chosen, starts, strict=True)
        wanted = [r._replace(origin=f"line {start}") for line, start in pairs for r in clean[line]]
        assert requests(data) == wanted, data


def test_too_many_commands_are_refused_before_any_is_converted(monkeypatch):
    monkeypatch.setattr("hipclaim_scripts.workloads.logs.MAX_DRIVER_COMMANDS", 2)
    assert len(requests(f"{LINE}\n" * 3)) == 1
    with pytest.raises(FileError, match="more than the limit of 2 commands"):
        next(from_log(io.BytesIO(f"{LINE} -n 1\n{LINE} -n 2\n{LINE} -n 3".encode())))


def test_a_damaged_line_gives_valid_cases_or_a_reason():
    random = Random(11)
    junk = [
        "0",
        "-1",
        "2",
        "9" * 17,
        "9" * 5000,
        "nan",
        "1x",
        "0x0x0x0,1",
        "3x3x3x3,1x1",
        "-",
        "é",
        "trans",
    ]
    junk += [f"-{letter}" for letter in "FgDOYZz_"]
    kinds = set()
    for _ in range(800):
        base, first, *words = random.choice(REPORTED).split()
        for _ in range(random.randint(1, 2)):
            # Mostly a value, since a damaged flag is refused at once.
            words[random.randrange(0, len(words), random.choice((1, 2, 2)))] = random.choice(junk)
        for request in requests(" ".join(["MIOpenDriver", base, first, *words])):
            kinds.add(type(request))
            assert (
                isinstance(request, Unconverted)
                or not parse_graph(request.draft.graph).contradiction()
            )
    assert kinds == {Unconverted, Wanted}


def test_a_log_on_standard_input(tmp_path):
    (tmp_path / "bundles").mkdir()
    log = "".join(f"./bin/MIOpenDriver {line}\n" for line in [*REPORTED, "rnn -n 1"])
    words = ["add", "--suite", str(tmp_path), "--tier", "quick", "--from-miopen", "-"]
    result = CliRunner().invoke(main, words, input=log, catch_exceptions=False)
    assert result.exit_code == 1 and "line 7: MIOpenDriver rnn -n 1" in result.output
    kept = [e.load().metadata.provenance["miopen_driver"] for e in Suite.find(tmp_path).entries()]
    assert len(kept) == 7 and set(kept) == {f"MIOpenDriver {line}" for line in REPORTED}
    assert CliRunner().invoke(main, ["verify", "--suite", str(tmp_path)]).exit_code == 0
    empty = CliRunner().invoke(main, words, input="nothing here")
    assert empty.exit_code == 2 and "has no MIOpenDriver line" in empty.output

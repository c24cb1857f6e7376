"""Our hand-written headers against ROCm's own, on the expressions in host_kernels/probes.hip."""

import shlex
import subprocess
from functools import cache
from itertools import product
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from hipclaim.engine.device import Buffer
from hipclaim_runner.devices import open_device
from hipclaim_runner.devices.host.compiler import find_clang
from support.hip_programs import Hipcc

pytestmark = pytest.mark.slow

PROBES = Path(__file__).with_name("host_kernels") / "probes.hip"
EVERY_GROUP = "narrow more_narrow conversions integers mathematics vectors atomics waves fp8"
CAPACITY = 1600
OPERANDS = np.dtype(
    [
        ("doubles", "f8", 3),
        ("integers", "u8", 3),
        ("floats", "f4", 4),
        ("halves", "f2", 4),
        ("brains", ml_dtypes.bfloat16, 4),
    ]
)
LABEL = np.dtype([("text", "S120"), ("kind", "S1"), ("size", "u1"), ("ulps", "i2")])

# fmt: off
REALS = [
    np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 0.5, -1.5, 2, 2.5, 2.75, -2.75, 0.3, 6e-8, -3e-6,
    1 + 2**-8 + 2**-40, 1 + 2**-11 + 2**-40, 1 + 3 * 2**-8 - 2**-40, 1e-40, 5e-324, 244, -460,
    60000, 65520, 2**31, -3e38, 1e300,
]
INTEGERS = [
    0, 1, 2, -1, -2, 31, 32, 33, 127, 128, 255, 2049, 2051, -2051, 32767, 32768, 65519, 65520,
    2**23, 2**24 + 1, 2**24 + 2**16 + 1, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**53 + 1, 2**63 - 1,
    -(2**63),
]
# fmt: on

# Where ROCm 6.4 has a slip of the pen, which we do not copy.
SLIPS = {
    "__hgt2(p2, q2)",  # Its second result is always 1.
    "__hisnan2(p2)",  # Likewise.
    "__lanemask_gt()",  # It leaves out lane 63.
    "double(coded<__hip_fp8_e5m2>(u))",  # It saturates an infinity, though float() does not.
    *(  # It saturates a copy of the pair, and converts the original.
        f"__hip_fp8x2_{name}(make_float2(x, y)).__x"
        for name in ("e4m3", "e5m2", "e4m3_fnuz", "e5m2_fnuz")
    ),
}


@cache
def operands():
    """Every pair of special values, and then random ones of many sizes."""
    random, rows = np.random.default_rng(0), np.zeros(1536, OPERANDS)
    reals = random.normal(size=(rows.size, 4)) * 2.0 ** random.normal(0, 5, (rows.size, 4))
    integers = random.integers(-(2**63), 2**63, (rows.size, 3))
    integers >>= random.integers(0, 64, integers.shape)
    for values, specials in ((reals, REALS), (integers, INTEGERS)):
        pairs = list(product(specials, repeat=2))
        values[: len(pairs), :2] = pairs
        values[: len(pairs) : 2, 2] = random.choice(specials, len(pairs) // 2)
    with np.errstate(over="ignore"):
        rows["doubles"], rows["integers"] = reals[:, :3], integers
        rows["floats"] = rows["halves"] = rows["brains"] = reals
    return rows


def defines(groups, fnuz):
    macros = {"GROUPS": " ".join(f"GROUP({name})" for name in groups.split()), "FNUZ": int(fnuz)}
    macros["SMALL_FLOATS_ONLY"] = int(set(groups.split()) <= {"narrow", "fp8"})
    return macros | ({"FP8_HEADER": "<hip/hip_fp8.h>"} if "fp8" in groups else {})


def on_device(device, macros):
    arrays = [operands(), np.zeros(CAPACITY, LABEL), np.zeros((operands().size, CAPACITY), "u8")]
    buffers = [Buffer(device.allocate(array.nbytes), array.nbytes) for array in arrays]
    for buffer, array in zip(buffers, arrays, strict=True):
        device.copy(buffer, array.view(np.uint8))
    kernel = device.compile(PROBES, macros).kernel("probe")
    kernel.launch_threads((operands().size,), (64,), [*buffers, np.int32(CAPACITY)])
    device.synchronize()
    output = b"".join(device.read(each.address, each.nbytes).tobytes() for each in buffers[1:])
    for buffer in buffers:
        device.free(buffer.address)
    return columns(output)


def columns(output):
    """The label and the results of each probe."""
    labels = np.frombuffer(output, LABEL, CAPACITY)
    results = np.frombuffer(output, "u8", offset=labels.nbytes).reshape(-1, CAPACITY)
    return [probe for probe in zip(labels, results.T, strict=True) if probe[0]["text"]]


def numbers(label, bits):
    kind, size = label["kind"].decode(), label["size"]
    return bits.astype(f"u{size}").view(ml_dtypes.bfloat16 if kind == "B" else f"{kind}{size}")


def differences(ours, theirs):
    """By probe. All NaNs count as one."""
    found = {}
    for (label, bits), (wanted_label, wanted_bits) in zip(ours, theirs, strict=True):
        got, wanted = numbers(label, bits), numbers(wanted_label, wanted_bits)
        text = wanted_label["text"].decode()
        if got.dtype != wanted.dtype:
            found[text] = f"{got.dtype}, not {wanted.dtype}"
            continue
        distance = np.maximum(bits, wanted_bits) - np.minimum(bits, wanted_bits)
        with np.errstate(invalid="ignore"):
            distance[(got == wanted) & (label["ulps"] > 0)] = 0  # The two zeros are neighbours.
            wrong = (distance > label["ulps"]) & ~(np.isnan(got) & np.isnan(wanted))
        for row in np.flatnonzero(wrong)[:1]:
            found[text] = f"{got[row]}, not {wanted[row]}, for {operands()[row]}"
    return found


def assert_agreement(ours, theirs, slips=frozenset()):
    found, probed = differences(ours, theirs), {label["text"].decode() for label, _ in ours}
    report = "\n".join(f"{text}: {how}" for text, how in found.items() if text not in slips)
    assert found.keys() == slips & probed, report


@pytest.fixture(scope="module")
def with_rocm(toolchain, tmp_path_factory):
    @cache
    def results(arch, groups):
        program = tmp_path_factory.mktemp("probes") / arch
        flags = [f"-D{name}={text}" for name, text in defines(groups, arch == "gfx942").items()]
        flags += ["-DHIP_ENABLE_WARP_SYNC_BUILTINS", f"--offload-arch={arch}", "-w"]
        Hipcc(tmp_path_factory)(*flags, PROBES, "-o", program)
        command = [program, str(operands().size), str(CAPACITY)]
        done = subprocess.run(command, input=operands().tobytes(), capture_output=True, timeout=300)
        assert done.returncode == 0, done.stderr.decode()
        return columns(done.stdout)

    return results


@pytest.mark.parametrize(
    ("host", "arch", "groups", "clang"),
    [
        ("host-wave64", "gfx942", EVERY_GROUP, False),
        ("host-wave64", "gfx942", EVERY_GROUP, True),
        ("host-wave32", "gfx1201", "waves fp8", False),
    ],
    ids=["wave64", "clang", "wave32"],
)
def test_the_hosts_header_agrees_with_rocm(with_rocm, monkeypatch, host, arch, groups, clang):
    if clang:
        if (compiler := find_clang()) is None:
            pytest.skip("neither clang++ nor ziglang is installed")
        monkeypatch.setenv("CXX", shlex.join(word for word in compiler.command if word[0] != "-"))
    ours = on_device(open_device("host", host), defines(groups, arch == "gfx942"))
    slips = SLIPS - {"__lanemask_gt()"} if host == "host-wave32" else SLIPS
    assert_agreement(ours, with_rocm(arch, groups), slips)


def test_our_bfloat16_for_hiprtc_agrees_with_the_hosts(toolchain, host):
    macros = defines("narrow", fnuz=True)
    assert_agreement(on_device(open_device("host", "gfx942"), macros), on_device(host, macros))


@pytest.mark.parametrize("each_kind", ["nvidia"], indirect=True)
def test_the_headers_for_nvidia_agree_with_the_hosts(each_kind, host):
    macros = defines("narrow fp8", fnuz=False)
    assert_agreement(on_device(each_kind, macros), on_device(host, macros))

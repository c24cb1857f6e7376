"""Matrix instructions, against NumPy and the formulas by which AMD's guides place each element."""

import re
from dataclasses import dataclass
from functools import cache

import ml_dtypes
import numpy as np
import pytest

from hipclaim_runner.devices.host import runtime_sources
from support.lane_programs import LaneProgram, packed

pytestmark = pytest.mark.slow

FP8_PAIRS = [f"{a}_{b}" for a in ("fp8", "bf8") for b in ("fp8", "bf8")]
ANY_CDNA = """
    f32_32x32x1f32 f32_16x16x1f32 f32_4x4x1f32 f32_32x32x2f32 f32_16x16x4f32 f32_32x32x4f16
    f32_16x16x4f16 f32_4x4x4f16 f32_32x32x8f16 f32_16x16x16f16 i32_32x32x4i8 i32_16x16x4i8
    i32_4x4x4i8 f32_32x32x4bf16_1k f32_16x16x4bf16_1k f32_4x4x4bf16_1k f32_32x32x8bf16_1k
    f32_16x16x16bf16_1k f64_16x16x4f64 f64_4x4x4f64"""
ONLY_GFX90A = """
    f32_32x32x2bf16 f32_16x16x2bf16 f32_4x4x2bf16 f32_32x32x4bf16 f32_16x16x8bf16 i32_32x32x8i8
    i32_16x16x16i8"""
FROM_GFX942 = "i32_32x32x16_i8 i32_16x16x32_i8 " + " ".join(
    f"f32_{shape}_{pair}" for shape in ("32x32x16", "16x16x32") for pair in FP8_PAIRS
)
ONLY_GFX950 = """
    f32_32x32x16_f16 f32_16x16x32_f16 f32_32x32x16_bf16 f32_16x16x32_bf16 i32_32x32x32_i8
    i32_16x16x64_i8 scale_f32_32x32x64_f8f6f4 scale_f32_16x16x128_f8f6f4"""
ANY_RDNA = """
    f32_16x16x16_f16 f32_16x16x16_bf16 f16_16x16x16_f16 bf16_16x16x16_bf16 i32_16x16x16_iu8
    i32_16x16x16_iu4"""
NAMES = {
    "gfx90a": f"{ANY_CDNA} {ONLY_GFX90A}",
    "gfx942": f"{ANY_CDNA} {FROM_GFX942} f32_32x32x4_xf32 f32_16x16x8_xf32",
    "gfx950": f"{ANY_CDNA} {FROM_GFX942} {ONLY_GFX950}",
    "gfx1100": f"{ANY_RDNA} f16_16x16x16_f16_tied bf16_16x16x16_bf16_tied",
    "gfx1201": f"{ANY_RDNA} i32_16x16x32_iu4 " + " ".join(f"f32_16x16x16_{p}" for p in FP8_PAIRS),
}
TARGETS = [(arch, wave) for arch in NAMES for wave in (32, 64) if wave == 64 or arch[3] == "1"]
DTYPES = {
    **{"f64": np.float64, "f32": np.float32, "xf32": np.float32, "f16": np.float16},
    **{"bf16": ml_dtypes.bfloat16, "i32": np.int32, "i8": np.int8, "u8": np.uint8},
    **{"i4": ml_dtypes.int4, "u4": ml_dtypes.uint4, "fp4": ml_dtypes.float4_e2m1fn},
    **{"fp8": ml_dtypes.float8_e4m3fn, "fp8_fnuz": ml_dtypes.float8_e4m3fnuz},
    **{"bf8": ml_dtypes.float8_e5m2, "bf8_fnuz": ml_dtypes.float8_e5m2fnuz},
    **{"fp6": ml_dtypes.float6_e2m3fn, "bf6": ml_dtypes.float6_e3m2fn},
}
SMALL_FORMATS = ["fp8", "bf8", "fp6", "bf6", "fp4"]


def bits_of(format_):
    return int(re.search(r"\d+", format_)[0])


@dataclass(frozen=True)
class Use:
    """An instruction with its controls."""

    arch: str
    wave: int
    name: str
    a: str
    b: str
    d: str
    side: int
    depth: int
    blocks: int = 1
    cbsz: int = 0
    abid: int = 0
    blgp: int = 0
    upper: bool = False
    clamp: bool = False

    @property
    def is_scaled(self):
        return "scale" in self.name

    @property
    def expression(self):
        if self.is_scaled:
            a, b = map(SMALL_FORMATS.index, (self.a, self.b))
            return f"{self.name}(a, b, c, {a}, {b}, {a % 4}, d, {b % 4}, e)"
        if self.name.startswith("mfma"):
            return f"{self.name}(a, b, c, {self.cbsz}, {self.abid}, {self.blgp})"
        builtin = f"{self.name}_w{self.wave}{'_gfx12' * (self.arch == 'gfx1201')}"
        if self.d == "i32":
            return f"{builtin}({self.a[0] == 'i':d}, a, {self.b[0] == 'i':d}, b, c, {self.clamp:d})"
        has_halves = self.arch == "gfx1100" and self.d != "f32"
        return f"{builtin}(a, b, c{f', {self.upper:d}' * has_halves})"

    def __str__(self):
        return f"{self.arch}-{self.expression}".replace(" ", "")


def uses_of(arch, wave, short_name):
    d, side, depth, rest = re.search(r"(\w?[if]\d\d)_(\d+)x\d+x(\d+)_?(\w+)", short_name).groups()
    side, depth, d = int(side), int(depth), d.lstrip("_")
    formats = [each for each in rest.split("_") if each not in ("1k", "tied")]
    if arch == "gfx942":
        formats = [each + "_fnuz" * (each in ("fp8", "bf8")) for each in formats]
    name = f"{'wmma' if arch[3] == '1' else 'mfma'}_{short_name}"

    def use(a=formats[0], b=formats[-1], **controls):
        return Use(arch, wave, name, a, b, d, side, depth, **controls)

    if rest == "f8f6f4":
        return [use(a, b) for a in SMALL_FORMATS for b in SMALL_FORMATS]
    if rest.startswith("iu"):
        signs = [(a + rest[2], b + rest[2]) for a in "iu" for b in "iu"]
        return [*(use(*pair) for pair in signs), use(*signs[0], clamp=True)]
    if arch[3] == "1":
        return [use(), *[use(upper=True)] * (arch == "gfx1100" and d != "f32")]
    # Where a lane's share of numbers is more than one block needs, there are several.
    share = {"f32": 1, "f64": 1, "xf32": 2, "bf16": 2}.get(rest, 4)
    blocks = max(64 * share // (side * depth), 1)
    has_blgp = arch != "gfx90a" if d == "f64" else arch == "gfx90a" or blocks > 1 or rest == "f32"
    sizes = range(1, blocks.bit_length() * (d != "f64"))
    return [
        *(use(blocks=blocks, blgp=blgp) for blgp in range(8 if has_blgp else 1)),
        *(use(blocks=blocks, cbsz=c, abid=abid) for c in sizes for abid in {0, 1, 2**c - 1}),
    ]


USES = {
    (arch, wave): [use for name in NAMES[arch].split() for use in uses_of(arch, wave, name)]
    for arch, wave in TARGETS
}


class Guides:
    """Where an element lies: lists of lanes, and an item in each."""

    def input(self, use, matrix, block, line, k):
        bits, side = bits_of(use.a if matrix == "a" else use.b), use.side
        if use.arch == "gfx1100":
            return [line + copy for copy in range(0, use.wave, 16)], k
        if use.arch == "gfx1201":
            return self._rdna4_input(use, bits, line, k)
        if use.is_scaled and bits == 8:
            return [line + side * (k // 16 % (64 // side))], k % 16 + 16 * (2 * k // use.depth)
        share = use.depth * side * use.blocks // 64
        if matrix == "a":
            block = block >> use.cbsz << use.cbsz | use.abid
        lane = line + side * (block + use.blocks * (k // share))
        if matrix == "b" and use.d != "f64":
            halves, quarters = [lane % 32, lane % 32 + 32], [lane % 16 + q for q in (0, 16, 32, 48)]
            lane = [lane, *halves, (lane + 16) % 64, *quarters][use.blgp]
        return [lane], k % share

    def _rdna4_input(self, use, bits, line, k):
        k4, k3, k2 = k >> 4 & 1, k >> 3 & 1, k >> 2 & 1
        group, item = {
            (32, 16, 16): (k2, k3 * 4 + k % 4),
            (32, 8, 16): (k3, k % 8),
            (32, 4, 16): (k3, k % 8),
            (32, 4, 32): (k4, k % 16),
            (64, 16, 16): (k3 * 2 + k2, k % 4),
            (64, 8, 16): (k2 * 2 + k3, k % 4),
            (64, 4, 16): (k3, k % 8),
            (64, 4, 32): (k3 * 2 + k4, k % 8),
        }[use.wave, bits, use.depth]
        return [16 * group + line], item

    def output(self, use, block, i, j):
        if use.arch == "gfx1100":
            rows = use.wave // 16
            return [16 * (i % rows) + j], i // rows * 32 // bits_of(use.d) + use.upper
        if use.arch == "gfx1201":
            if use.wave == 32:
                return [i // 8 * 16 + j], i % 8
            return [i // 4 % 2 * 32 + i // 8 * 16 + j], i % 4
        if use.name == "mfma_f64_4x4x4f64":
            return [16 * i + 4 * block + j], 0
        side, height = use.side, 1 if use.d == "f64" else 4
        blocks = -(-64 * height // side**2)
        rows = 64 // blocks // side
        item = i % height + height * (
            i // (height * rows) + side // (height * rows) * (block // blocks)
        )
        return [j + side * (i // height % rows + rows * (block % blocks))], item


def taken(values, place, *shape):
    lanes, item = place(*np.indices(shape))
    return values[lanes[0], item].astype(np.float64)


def random_numbers(rng, format_, shape):
    """So few and so round that every sum is exact."""
    if format_[0] in "iu":
        limits = ml_dtypes.iinfo(DTYPES[format_])
        return rng.integers(limits.min, limits.max, shape, endpoint=True).astype(DTYPES[format_])
    return rng.choice([-3, -2, -1.5, -1, 0, 0.5, 1, 2, 3], shape).astype(DTYPES[format_])


def as_register(values, format_):
    bits = bits_of(format_)
    return packed(values.view(np.uint8), bits) if bits < 8 else values


def check(program, use, layouts):
    """Every register is filled at random, so taking a wrong item shows."""
    rng, shape = np.random.default_rng(0), (use.blocks, use.side)
    a, b, c = (
        random_numbers(rng, f, (use.wave, min(32, 1024 // bits_of(f))))
        for f in (use.a, use.b, use.d)
    )
    if use.arch == "gfx1100":
        a, b = (np.tile(each[:16], (use.wave // 16, 1)) for each in (a, b))
    if use.d == "i32":
        c[::2] = np.where(c[::2] > 0, 2**31 - 9, -(2**31) + 9)
    left = taken(a, lambda *at: layouts.input(use, "a", *at), *shape, use.depth)
    right = taken(b, lambda *at: layouts.input(use, "b", *at), *shape, use.depth)
    start = taken(c, lambda *at: layouts.output(use, *at), *shape, use.side)
    scales = rng.integers(126, 130, (2, use.wave, 4), np.uint8)
    for lines, format_, words in zip((left, right), (use.a, use.b), scales, strict=True):
        if use.is_scaled:
            _, line, k = np.indices(lines.shape)
            lines *= 2.0 ** (
                words[line + k // 32 * use.side, SMALL_FORMATS.index(format_) % 4] - 127.0
            )
    signs = [(-1) ** (use.blgp >> bit & 1) if use.d == "f64" else 1 for bit in range(3)]
    wanted = signs[0] * signs[1] * left @ right.transpose(0, 2, 1) + signs[2] * start
    if use.d == "i32":
        wanted = (wanted.clip(-(2**31), 2**31 - 1) if use.clamp else wanted).astype(np.int64)
    registers = as_register(a, use.a), as_register(b, use.b), c, *scales
    result = program(use.expression, DTYPES[use.d], 32, *registers)
    got = taken(result, lambda *at: layouts.output(use, *at), *shape, use.side)
    np.testing.assert_array_equal(got, wanted.astype(DTYPES[use.d]).astype(np.float64), str(use))


REFUSED = {
    "mfma_f32_16x16x16f16(a, b, c, 0, 0, 1)": "blgp for which its result is undefined",
    "mfma_f32_32x32x1f32(a, b, c, 2, 0, 0)": "blgp for which its result is undefined",
    "mfma_f32_32x32x1f32(a, b, c, 1, 2, 0)": "blgp for which its result is undefined",
    "mfma_f32_16x16x8bf16(a, b, c, 0, 0, 0)": "16x16x8bf16 on this target",
    "smfmac_f32_16x16x32_f16(a, b, c, d, 0, 0)": "support llvm.amdgcn.smfmac.f32.16x16x32.f16",
}


@pytest.fixture(scope="module")
def programs(hipcc, tmp_path_factory):
    @cache
    def program(arch, wave):
        expressions = [use.expression for use in USES[arch, wave]]
        expressions += REFUSED if arch == "gfx942" else []
        return LaneProgram(hipcc, tmp_path_factory.mktemp(arch), arch, wave, expressions)

    return program


def test_every_row_of_the_table_is_tried():
    table = (runtime_sources.FOLDER / "operations" / "matrix_table.hpp").read_text()
    tried = {use.name for uses in USES.values() for use in uses}
    assert set(re.findall(r"^\w+\((\w+),", table, re.MULTILINE)) == tried


@pytest.mark.parametrize(("arch", "wave"), TARGETS)
def test_products(programs, arch, wave):
    for use in USES[arch, wave]:
        check(programs(arch, wave), use, Guides())


@pytest.mark.parametrize(("expression", "reason"), REFUSED.items())
def test_what_has_no_defined_result_is_refused_with_its_line(programs, expression, reason):
    done = programs("gfx942", 64).attempt(expression, np.zeros(64))
    assert done.returncode and re.search(rf"lanes\.hip:\d+.*{reason}", done.stderr.decode())


@pytest.mark.parametrize(("wave", "lane", "matrix"), [(32, 31, "A"), (32, 16, "B"), (64, 48, "A")])
def test_rdna3_needs_copies_of_its_inputs(programs, wave, lane, matrix):
    inputs = np.ones((2, wave, 16), np.float16)
    inputs["AB".index(matrix), lane, 15] = 2
    done = programs("gfx1100", wave).attempt(f"wmma_f32_16x16x16_f16_w{wave}(a, b, c)", *inputs)
    said = f"lanes {lane % 16} and {lane} give wmma_f32_16x16x16_f16 different parts of {matrix}"
    assert done.returncode and said in done.stderr.decode()


def test_rdna3_multiplies_each_copy_in_its_own_order(programs):
    a, b = random_numbers(np.random.default_rng(0), "f16", (2, 16, 16))

    def product(upper_a, upper_b):
        operands = np.vstack([a, upper_a]), np.vstack([b, upper_b])
        return programs("gfx1100", 32)("wmma_f32_16x16x16_f16_w32(a, b, c)", "f4", 8, *operands)

    assert (product(a[:, ::-1], b[:, ::-1]) == product(a, b)).all()
    assert (product(a[:, ::-1], b) != product(a, b)).any()


@pytest.mark.parametrize("suffix", ["_tied", ""])
def test_rdna3_keeps_the_other_halves_of_16_bit_sums(programs, suffix):
    ones = np.ones((32, 16), np.float16)
    expression = f"wmma_f16_16x16x16_f16{suffix}_w32(a, b, c, 1)"
    result = programs("gfx1100", 32)(expression, np.float16, 16, ones, ones, 3 * ones)
    np.testing.assert_array_equal(result, np.tile([3, 19], (32, 8)))


@pytest.mark.parametrize(("arch", "wanted"), [("gfx90a", 0), ("gfx942", 2.0**-16)])
def test_gfx90a_flushes_subnormal_halves(programs, arch, wanted):
    tiny, ones = np.full((64, 4), 2.0**-20, np.float16), np.ones((64, 4), np.float16)
    result = programs(arch, 64)("mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)", np.float32, 4, tiny, ones)
    assert (result == wanted).all()


def test_xf32_keeps_ten_bits(programs):
    inputs = (
        np.full((64, 2), 1 + 2.0**-10 + 2.0**-11 + 2.0**-12, np.float32),
        np.ones((64, 2), np.float32),
    )
    result = programs("gfx942", 64)(
        "mfma_f32_16x16x8_xf32(a, b, c, 0, 0, 0)", np.float32, 4, *inputs
    )
    assert (result == 8 + 2.0**-7).all()


def test_scales_that_are_all_zero_mean_none(programs):
    ones = np.ones((64, 32), ml_dtypes.float8_e4m3fn)
    expression = "mfma_scale_f32_16x16x128_f8f6f4(a, b, c, 0, 0, 0, d, 0, e)"
    assert (programs("gfx950", 64)(expression, np.float32, 4, ones, ones) == 128).all()

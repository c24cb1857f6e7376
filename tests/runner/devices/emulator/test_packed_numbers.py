"""Conversions of small floats, against ml_dtypes; and dot products, against NumPy."""

from functools import cache

import ml_dtypes
import numpy as np
import pytest

from support.lane_programs import LaneProgram, packed, unpacked

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

FNUZ = {"fp8": ml_dtypes.float8_e4m3fnuz, "bf8": ml_dtypes.float8_e5m2fnuz}
OCP = {"fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2}
SIXES = {"fp6": ml_dtypes.float6_e2m3fn, "bf6": ml_dtypes.float6_e3m2fn}
PAIRED = {**OCP, "fp4": ml_dtypes.float4_e2m1fn}
WIDE = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
BYTES = {"gfx942": FNUZ, "gfx950": OCP, "gfx1201": OCP}
SCALE = "6.f"  # Only its exponent counts.
OLD = 0x12345678

# Each with the width of its items, and whether A's, B's and the sum's are signed.
DOTS = {
    "gfx942": {
        f"{sign}dot{32 // bits}(a, b, c, CLAMP)": (bits, *[sign == "s"] * 3)
        for sign in "su"
        for bits in (16, 8, 4)
    },
    "gfx1201": {
        f"sudot{32 // bits}({a}, a, {b}, b, c, CLAMP)": (bits, a, b, True)
        for bits in (8, 4)
        for a, b in ((0, 1), (1, 0))
    },
}
REAL_DOTS = [
    ("gfx942", "fdot2(a, b, c, 0)", np.float16, np.float16, np.float32),
    ("gfx950", "fdot2c_f32_bf16(a, b, c, 0)", WIDE["bf16"], WIDE["bf16"], np.float32),
    ("gfx1201", "fdot2_f32_bf16(a, b, c, 0)", WIDE["bf16"], WIDE["bf16"], np.float32),
    ("gfx1201", "fdot2_f16_f16(a, b, c)", np.float16, np.float16, np.float16),
    ("gfx1201", "fdot2_bf16_bf16(a, b, c)", WIDE["bf16"], WIDE["bf16"], WIDE["bf16"]),
    *(
        ("gfx1201", f"dot4_f32_{a}_{b}(a, b, c)", OCP[a], OCP[b], np.float32)
        for a in OCP
        for b in OCP
    ),
]
WORDS = [
    ("gfx942", "cvt_pkrtz(1.0009f, -1e9f)", 0xFBFF3C00),
    ("gfx942", "cvt_pknorm_i16(-2.f, 0.25f)", 0x20008001),
    ("gfx942", "cvt_pknorm_u16(2.f, -1.f)", 0x0000FFFF),
    ("gfx942", "cvt_pk_i16(-40000, 5)", 0x00058000),
    ("gfx942", "cvt_pk_u16(70000, 5)", 0x0005FFFF),
    ("gfx942", f"cvt_pk_u8_f32(300.f, 2, {OLD})", 0x12FF5678),
    ("gfx942", "cvt_off_f32_i4(12)", 0xBE800000),
    ("gfx950", "cvt_sr_f16_f32(a, 1.0001f, ~0u, 1)", 0x3C015678),
    ("gfx950", "cvt_sr_bf16_f32(a, 1.0077f, 0, 0)", 0x12343F80),
    ("gfx950", f"cvt_scalef32_f32_fp8(0x3800, {SCALE}, 1)", 0x40800000),
    ("gfx950", f"cvt_scalef32_f16_bf8(a, 0x3C0000, {SCALE}, 2, 1)", 0x44005678),
    ("gfx950", f"cvt_scalef32_sr_fp8_f32(a, 4.01f, ~0u, {SCALE}, 2)", 0x12395678),
]


def widening(name, wide):
    if name in SIXES:
        return f"cvt_scalef32_pk32_{wide}_{name}(a, {SCALE})"
    return f"cvt_scalef32_pk_{wide}_{name}(a, {SCALE}, 1)"


def narrowing(name, wide):
    if name in PAIRED:
        return f"cvt_scalef32_pk_{name}_{wide}(c, a{', b' * (wide == 'f32')}, {SCALE}, 1)"
    if wide == "f32":
        return f"cvt_scalef32_2xpk16_{name}_f32(a, b, {SCALE})"
    return f"cvt_scalef32_pk32_{name}_{wide}(a, {SCALE})"


def expressions_of(arch):
    for name in BYTES[arch]:
        yield from (f"cvt_f32_{name}(a, 2)", f"cvt_pk_f32_{name}(a, 1)")
        yield from (f"cvt_pk_{name}_f32(a, b, c, 1)", f"cvt_sr_{name}_f32(a, b, c, 1)")
    if arch == "gfx950":
        for name in PAIRED | SIXES:
            yield from (each(name, wide) for each in (widening, narrowing) for wide in WIDE)
        yield f"cvt_scalef32_sr_pk32_fp6_f32(a, b, {SCALE})"
    yield from (dot.replace("CLAMP", clamp) for dot in DOTS.get(arch, ()) for clamp in "01")
    yield from (row[1] for row in (*REAL_DOTS, *WORDS) if row[0] == arch)


@pytest.fixture(scope="module")
def programs(hipcc, tmp_path_factory):
    @cache
    def program(arch):
        wave = 32 if arch == "gfx1201" else 64
        return LaneProgram(hipcc, tmp_path_factory.mktemp(arch), arch, wave, expressions_of(arch))

    return program


def every(dtype):
    return np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)


def hard_values(dtype):
    """Each number, each tie between two, what is next to those, and what is out of range."""
    numbers = np.unique(every(dtype).astype(np.float32))
    numbers = numbers[np.isfinite(numbers)]
    numbers = np.append(numbers, 2 * numbers[-1] - numbers[-2])
    ties = (numbers[1:] + numbers[:-1]) / 2
    near = [np.nextafter(ties, np.float32(toward)) for toward in (-np.inf, np.inf)]
    values = np.concatenate([numbers, ties, *near, np.float32([-0.0, -1e-30, 1e30, -np.inf])])
    return np.resize(values, -(-len(values) // 32) * 32)


def assert_same(got, wanted):
    got, wanted = np.ravel(got).astype(np.float64), np.ravel(wanted).astype(np.float64)
    np.testing.assert_array_equal(got, wanted)
    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all()


@pytest.mark.parametrize("arch", BYTES)
@pytest.mark.parametrize("name", OCP)
class TestBytes:
    def test_widening(self, programs, arch, name):
        dtype = BYTES[arch][name]
        words = np.stack([np.roll(every(dtype), shift) for shift in range(4)], axis=1)
        assert_same(programs(arch)(f"cvt_f32_{name}(a, 2)", np.float32, 1, words), words[:, 2])
        assert_same(programs(arch)(f"cvt_pk_f32_{name}(a, 1)", np.float32, 2, words), words[:, 2:])

    def test_narrowing(self, programs, arch, name):
        dtype = BYTES[arch][name]
        values = np.append(hard_values(dtype), np.float32([np.nan]))
        old = np.full(len(values), OLD, np.uint32)
        got = programs(arch)(f"cvt_pk_{name}_f32(a, b, c, 1)", np.uint8, 4, values, -values, old)
        assert_same(got[:, 2:].view(dtype), np.stack([values, -values], axis=1).astype(dtype))
        assert (got[:, :2] == [0x78, 0x56]).all()

    @pytest.mark.parametrize("below", [1, 0x17, 0x2F])
    def test_stochastic_rounding_is_fair(self, programs, arch, name, below):
        low, high = every(BYTES[arch][name])[below : below + 2].astype(np.float32)
        values = np.full(64, -(low + (high - low) / 4), np.float32)
        seeds, old = np.arange(64, dtype=np.uint32) << 26, np.full(64, OLD, np.uint32)
        got = programs(arch)(f"cvt_sr_{name}_f32(a, b, c, 1)", np.uint32, 1, values, seeds, old)
        codes = np.repeat([0x80 | below, 0x80 | below + 1], [48, 16])
        assert (got[:, 0] == OLD & ~0xFF00 | codes << 8).all()


@pytest.mark.parametrize("wide", WIDE)
@pytest.mark.parametrize(("name", "dtype"), (PAIRED | SIXES).items())
def test_scaled_conversions(programs, name, dtype, wide):
    program, bits = programs("gfx950"), ml_dtypes.finfo(dtype).bits
    count, skipped = (32, 0) if name in SIXES else (2, 2)
    numbers = every(dtype).reshape(-1, count)
    codes = packed(np.pad(numbers.view(np.uint8), ((0, 0), (skipped, 0))), bits)
    got = program(widening(name, wide), WIDE[wide], count, codes)
    assert_same(got, (numbers.astype(np.float32) * 4).astype(WIDE[wide]))

    values = (hard_values(dtype) * 4).astype(WIDE[wide]).reshape(-1, count)
    operands = (values[:, ::2], values[:, 1::2]) if wide == "f32" else (values,)
    got = program(narrowing(name, wide), np.uint8, (skipped + count) * bits // 8, *operands)
    wanted = (values.astype(np.float32) / 4).astype(dtype)
    assert_same(unpacked(got, bits)[:, skipped:].view(dtype), wanted)


def test_each_number_of_a_stochastic_conversion_has_the_next_seed(programs):
    halfway, seed = np.full((1, 32), 4 * 1.0625, np.float32), np.uint32([0xB0000000])
    expression = f"cvt_scalef32_sr_pk32_fp6_f32(a, b, {SCALE})"
    got = unpacked(programs("gfx950")(expression, np.uint8, 24, halfway, seed), 6)
    assert_same(got.view(SIXES["fp6"])[0, :5], [1.125, 1, 1.125, 1.125, 1])


@pytest.mark.parametrize(("arch", "expression", "wanted"), WORDS)
def test_other_conversions(programs, arch, expression, wanted):
    assert hex(programs(arch)(expression, np.uint32, 1, np.uint32([OLD]))[0, 0]) == hex(wanted)


@pytest.mark.parametrize("clamp", "01")
@pytest.mark.parametrize(("arch", "dot"), [(arch, dot) for arch in DOTS for dot in DOTS[arch]])
def test_integer_dots(programs, arch, dot, clamp):
    bits, *signs = DOTS[arch][dot]
    words = np.random.default_rng(0).integers(0, 2**32, (3, 64), np.uint32)
    words[2, :48] = np.resize([2**31 - 2, 2**31 + 1, 2**32 - 2], 48)
    items = []
    for word, width, is_signed in zip(words.astype(np.int64), (bits, bits, 32), signs, strict=True):
        codes = word[:, None] >> np.arange(0, 32, width) & 2**width - 1
        items.append(codes - is_signed * (codes >> width - 1 << width))
    wanted, dtype = (
        (items[0] * items[1]).sum(1) + items[2][:, 0],
        np.int32 if signs[2] else np.uint32,
    )
    if clamp == "1":
        wanted = wanted.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    assert_same(programs(arch)(dot.replace("CLAMP", clamp), dtype, 1, *words), wanted.astype(dtype))


@pytest.mark.parametrize(("arch", "expression", "left", "right", "sum_"), REAL_DOTS)
def test_real_dots(programs, arch, expression, left, right, sum_):
    a, b, c = np.random.default_rng(0).integers(-4, 4, (3, 64, 4 // np.dtype(left).itemsize)) / 2
    got = programs(arch)(expression, sum_, 1, a.astype(left), b.astype(right), c.astype(sum_))
    np.testing.assert_array_equal(got[:, 0].astype(np.float64), (a * b).sum(1) + c[:, 0])

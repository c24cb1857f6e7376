"""What arithmetic instructions compute, whatever their encoding."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from inspect import signature

from hipclaim_runner.devices.host.rewrite.assembly.terms import Term, type_of

_Compute = Callable[..., Term]


@dataclass(frozen=True)
class Formula:
    sources: tuple[str, ...]  # Their types, as suffixes.
    compute: _Compute
    accumulates: bool = False  # The last source is the destination.
    saturated: _Compute | None = None  # What `clamp` makes of it, if its result is an integer.


def _intrinsic(name: str, returns: str | None = None, *more: int) -> _Compute:
    return lambda a, *rest: a.code.call(returns or a.type, name, a, *rest, *more)


def _median(a: Term, b: Term, c: Term) -> Term:
    if a.is_real:
        return a.through("amdgcn.fmed3", b, c)
    return a.least(b).greatest(a.greatest(b).least(c))


def _low_24(a: Term) -> Term:
    return a.bits(24).signed(a.is_signed).widened(32)


def _high_product(a: Term, b: Term) -> Term:
    return (a.widened(64) * b.widened(64)).field(32, 32)


def _saturating(name: str) -> _Compute:
    return lambda a, b: a.through(f"{'s' if a.is_signed else 'u'}{name}.sat", b)


def _leading_zeros(a: Term) -> Term:
    return a.compared("eq", 0).either(a.code.constant(-1), a.through("ctlz", False))


def _trailing_zeros(a: Term) -> Term:
    return a.compared("eq", 0).either(a.code.constant(-1), a.through("cttz", False))


_REAL, _INTEGER, _BITS = "f16 f32 f64", "i16 u16 i32 u32", "b16 b32 b64"
_ANY = f"{_REAL} {_INTEGER}"

# The names of instructions, the types that end them and that all their sources have, and the value.
_UNIFORM: list[tuple[str, str, _Compute]] = [
    ("v_mov s_mov v_accvgpr_read v_accvgpr_write v_accvgpr_mov", _BITS, lambda a: a),
    ("v_add v_add_nc s_add s_add_co", _ANY, lambda a, b: a + b),
    ("v_sub v_sub_nc s_sub s_sub_co", _ANY, lambda a, b: a - b),
    ("v_subrev v_subrev_nc", _ANY, lambda a, b: b - a),
    ("v_mul v_mul_lo s_mul", _ANY, lambda a, b: a * b),
    ("v_mul_hi s_mul_hi", "i32 u32", _high_product),
    ("v_mad v_mac v_madak v_madmk", _ANY, lambda a, b, c: a * b + c),
    ("v_fma v_fmac v_fmaak v_fmamk", _REAL, lambda a, b, c: a.through("fma", b, c)),
    ("v_min v_min_num s_min", _ANY, Term.least),
    ("v_max v_max_num s_max", _ANY, Term.greatest),
    ("v_min3 v_min3_num", _ANY, lambda a, b, c: a.least(b).least(c)),
    ("v_max3 v_max3_num", _ANY, lambda a, b, c: a.greatest(b).greatest(c)),
    ("v_med3 v_med3_num", _ANY, _median),
    ("v_minimum", _REAL, lambda a, b: a.through("minimum", b)),
    ("v_maximum", _REAL, lambda a, b: a.through("maximum", b)),
    ("v_add3", "u32", lambda a, b, c: a + b + c),
    ("v_lshl_add", "u32 u64", lambda a, b, c: (a << b) + c),
    ("v_add_lshl", "u32", lambda a, b, c: a + b << c),
    ("v_xad", "u32", lambda a, b, c: (a ^ b) + c),
    ("v_sad", "u32", lambda a, b, c: a.greatest(b) - a.least(b) + c),
    ("v_and s_and", _BITS, lambda a, b: a & b),
    ("v_or s_or", _BITS, lambda a, b: a | b),
    ("v_xor s_xor", _BITS, lambda a, b: a ^ b),
    ("v_xnor s_xnor", _BITS, lambda a, b: ~(a ^ b)),
    ("s_andn2 s_and_not1", _BITS, lambda a, b: a & ~b),
    ("v_not s_not", _BITS, lambda a: ~a),
    ("v_or3", "b32", lambda a, b, c: a | b | c),
    ("v_xor3", "b32", lambda a, b, c: a ^ b ^ c),
    ("v_and_or", "b32", lambda a, b, c: a & b | c),
    ("v_lshl_or", "b32", lambda a, b, c: a << b | c),
    ("v_bfi", "b32", lambda a, b, c: a & b | ~a & c),
    ("s_lshl", _BITS, lambda a, b: a << b),
    ("s_lshr s_ashr", f"{_BITS} i32 i64", lambda a, b: a >> b),
    ("v_lshlrev", _BITS, lambda a, b: b << a),
    ("v_lshrrev v_ashrrev", f"{_BITS} i16 i32 i64", lambda a, b: b >> a),
    ("v_alignbit", "b32", lambda a, b, c: a.through("fshr", b, c)),
    ("v_alignbyte", "b32", lambda a, b, c: a.through("fshr", b, c << 3)),
    ("v_bfe", "u32", lambda a, b, c: a.through("amdgcn.ubfe", b, c)),
    ("v_bfe", "i32", lambda a, b, c: a.through("amdgcn.sbfe", b, c)),
    ("v_perm", "b32", lambda a, b, c: a.through("amdgcn.perm", b, c)),
    ("v_bfrev s_brev", "b32", lambda a: a.through("bitreverse")),
    ("v_bcnt_u32", "b32", lambda a, b: a.through("ctpop") + b),
    ("v_ffbh v_clz_i32", "u32", _leading_zeros),
    ("v_ffbl v_ctz_i32", "b32", _trailing_zeros),
    ("v_mbcnt_lo_u32", "b32", lambda a, b: a.through("amdgcn.mbcnt.lo", b)),
    ("v_mbcnt_hi_u32", "b32", lambda a, b: a.through("amdgcn.mbcnt.hi", b)),
    ("v_pack_b32", "f16", lambda a, b: a.code.joined([a, b])),
]

_ONE_REAL = {
    **{name: name for name in ("floor", "ceil", "trunc")},
    **{name: f"amdgcn.{name}" for name in ("rcp", "rsq", "sqrt", "log", "sin", "cos", "fract")},
    "exp": "amdgcn.exp2",
    "rndne": "roundeven",
}

# The names of instructions, the types of their sources, and the value.
_MIXED: list[tuple[str, str, _Compute]] = [
    ("v_mul_i32_i24", "i32 i32", lambda a, b: _low_24(a) * _low_24(b)),
    ("v_mul_u32_u24", "u32 u32", lambda a, b: _low_24(a) * _low_24(b)),
    ("v_mad_i32_i24", "i32 i32 i32", lambda a, b, c: _low_24(a) * _low_24(b) + c),
    ("v_mad_u32_u24", "u32 u32 u32", lambda a, b, c: _low_24(a) * _low_24(b) + c),
    ("v_mad_i32_i16", "i16 i16 i32", lambda a, b, c: a.widened(32) * b.widened(32) + c),
    ("v_mad_u32_u16", "u16 u16 u32", lambda a, b, c: a.widened(32) * b.widened(32) + c),
    ("v_sad_u8", "b32 b32 u32", _intrinsic("amdgcn.sad.u8")),
    ("v_ldexp_f32", "f32 i32", _intrinsic("ldexp")),
    ("v_ldexp_f64", "f64 i32", _intrinsic("ldexp")),
    ("v_cvt_f32_f16", "f16", lambda a: a.cast("fpext", "float")),
    ("v_cvt_f32_bf16", "b16", lambda a: (a.bits(32) << 16).viewed("float")),
    ("v_cvt_f64_f32", "f32", lambda a: a.cast("fpext", "double")),
    ("v_cvt_f16_f32", "f32", lambda a: a.cast("fptrunc", "half")),
    ("v_cvt_f32_f64", "f64", lambda a: a.cast("fptrunc", "float")),
    ("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32", "f32 f32", _intrinsic("amdgcn.cvt.pkrtz", "i32")),
    ("v_cvt_pk_f16_f32", "f32 f32", _intrinsic("amdgcn.assembly.cvt.pk.f16", "i32")),
    ("v_cvt_pk_bf16_f32", "f32 f32", _intrinsic("amdgcn.assembly.cvt.pk.bf16", "i32")),
    ("v_cvt_pk_i16_i32", "i32 i32", _intrinsic("amdgcn.cvt.pk.i16")),
    ("v_cvt_pk_u16_u32", "u32 u32", _intrinsic("amdgcn.cvt.pk.u16")),
    ("v_cvt_pk_u8_f32", "f32 u32 b32", _intrinsic("amdgcn.cvt.pk.u8.f32", "i32")),
    ("v_cvt_off_f32_i4", "b32", _intrinsic("amdgcn.cvt.off.f32.i4", "float")),
    ("v_cvt_f32_fp8", "b32", _intrinsic("amdgcn.cvt.f32.fp8", "float", 0)),
    ("v_cvt_f32_bf8", "b32", _intrinsic("amdgcn.cvt.f32.bf8", "float", 0)),
    ("v_cvt_pk_f32_fp8", "b16", _intrinsic("amdgcn.cvt.pk.f32.fp8", "i64", False)),
    ("v_cvt_pk_f32_bf8", "b16", _intrinsic("amdgcn.cvt.pk.f32.bf8", "i64", False)),
]

# The names of dot products, the type of their sum, and their intrinsic.
_DOTS = [
    ("v_dot2_f32_f16 v_dot2c_f32_f16 v_dot2acc_f32_f16", "f32", "fdot2"),
    ("v_dot2_f32_bf16 v_dot2c_f32_bf16", "f32", "fdot2.f32.bf16"),
    ("v_dot2_f16_f16", "f16", "fdot2.f16.f16"),
    ("v_dot2_i32_i16 v_dot2c_i32_i16", "i32", "sdot2"),
    ("v_dot4_i32_i8 v_dot4c_i32_i8", "i32", "sdot4"),
    ("v_dot8_i32_i4 v_dot8c_i32_i4", "i32", "sdot8"),
    ("v_dot2_u32_u16", "u32", "udot2"),
    ("v_dot4_u32_u8", "u32", "udot4"),
    ("v_dot8_u32_u4", "u32", "udot8"),
]

_SATURATED = {
    **dict.fromkeys(("v_add", "v_add_nc"), _saturating("add")),
    **dict.fromkeys(("v_sub", "v_sub_nc"), _saturating("sub")),
}


def _conversions(real: str, integer: str) -> Iterator[tuple[str, Formula]]:
    sign = "s" if integer[0] == "i" else "u"
    to_integer = _intrinsic(f"fpto{sign}i.sat", type_of(integer))
    yield f"v_cvt_{integer}_{real}", Formula((real,), to_integer)
    yield (
        f"v_cvt_{real}_{integer}",
        Formula((integer,), lambda a: a.cast(f"{sign}itofp", type_of(real))),
    )


def _byte_as_float(byte: int) -> Formula:
    return Formula(("b32",), lambda a: a.field(8 * byte, 8).cast("uitofp", "float"))


def _formulas() -> Iterator[tuple[str, Formula]]:
    for names, suffixes, compute in _UNIFORM:
        count = len(signature(compute).parameters)
        for name in names.split():
            for suffix in suffixes.split():
                formula = Formula(
                    (suffix,) * count, compute, name.endswith("mac"), _SATURATED.get(name)
                )
                yield f"{name}_{suffix}", formula
    for name, intrinsic in _ONE_REAL.items():
        for suffix in _REAL.split():
            yield f"v_{name}_{suffix}", Formula((suffix,), _intrinsic(intrinsic))
    for names, sources, compute in _MIXED:
        for name in names.split():
            yield name, Formula(tuple(sources.split()), compute)
    for names, suffix, dot in _DOTS:
        plain, saturated = (_intrinsic(f"amdgcn.{dot}", type_of(suffix), c) for c in (False, True))
        for name in names.split():
            yield name, Formula(("b32", "b32", suffix), plain, "c_" in name, saturated)
    for sign in "iu":
        for real, width in (("f16", 16), ("f32", 32), ("f64", 32)):
            yield from _conversions(real, f"{sign}{width}")
    for byte in range(4):
        yield f"v_cvt_f32_ubyte{byte}", _byte_as_float(byte)


FORMULAS = dict(_formulas())

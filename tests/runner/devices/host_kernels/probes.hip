// Expressions that must come out the same with our headers as with ROCm's. GROUPS picks some.
#include "probes.hpp"

// clang-format off
#define FLOATS const float x = in.floats[0], y = in.floats[1], z = in.floats[2], w = in.floats[3];
#define DOUBLES const double d = in.doubles[0], e = in.doubles[1], f = in.doubles[2];
#define INTEGERS                                                                            \
  const unsigned long long ul = in.integers[0], vl = in.integers[1];                        \
  const long long il = ul, jl = vl;                                                         \
  const unsigned u = ul, v = vl, t = in.integers[2];                                        \
  const int i = u, j = v;
#define NARROWS(T, Pair, a, b, c, bits)                                                     \
  const T a = T##_raw_of(in.bits[0]), b = T##_raw_of(in.bits[1]), c = T##_raw_of(in.bits[2]); \
  const Pair a##2(a, b), b##2(b, c), c##2(c, T##_raw_of(in.bits[3]));
#define __half_raw_of __ushort_as_half
#define __hip_bfloat16_raw_of __ushort_as_bfloat16
#define HALVES NARROWS(__half, __half2, h, k, m, halves)
#define BRAINS NARROWS(__hip_bfloat16, __hip_bfloat162, p, q, r, brains)

// Where C++ leaves a conversion undefined, HIP does too.
template <class T>
__device__ T within(T value, float low, float high) {
  return float(value) >= low && float(value) <= high ? value : T(2.75f);
}
template <class T> __device__ T added(T a, T b) { return a += b; }
template <class T> __device__ T added_float(T a, float b) { return a += b; }
template <class T> __device__ T incremented(T a) { return ++a; }
template <class T> __device__ T decremented(T a) { return --a; }
template <class T, class From> __device__ T assigned(From value) { T a; a = value; return a; }
// Which of two zeros is the greater is the hardware's choice.
template <class T> __device__ T unsigned_zero(T a) { return float(a) == 0 ? T(0.0f) : a; }

#define LAYOUT(T) SAME(sizeof(T) * 1000 + alignof(T))
#define ARITHMETIC(a, b) SAME(a + b) SAME(a - b) SAME(a * b) SAME(-a) SAME(+a) SAME(added(a, b))
#define ORDER(a, b) SAME(a == b) SAME(a != b) SAME(a < b) SAME(a <= b) SAME(a > b) SAME(a >= b)
#define ONE_AND_TWO(ulps, name, a) NEAR(ulps, h##name(a)) NEAR(ulps, h2##name(a##2))
#define NARROW_FUNCTIONS(a, b, c)                                                           \
  ARITHMETIC(a, b) ORDER(a, b) SAME(a / b) SAME(incremented(a)) SAME(decremented(a))        \
  SAME(a##2 + b##2) SAME(a##2 - b##2) SAME(a##2 * b##2) SAME(a##2 / b##2) SAME(-a##2)       \
  SAME(a##2 == b##2) SAME(a##2 != b##2) SAME(added_float(a, y))                             \
  SAME(__hadd(a, b)) SAME(__hsub(a, b)) SAME(__hmul(a, b)) SAME(__hdiv(a, b))               \
  SAME(__hadd2(a##2, b##2)) SAME(__hsub2(a##2, b##2)) SAME(__hmul2(a##2, b##2))             \
  SAME(__h2div(a##2, b##2)) SAME(__hfma(a, b, c)) SAME(__hfma2(a##2, b##2, c##2))           \
  SAME(__hneg(a)) SAME(__hneg2(a##2)) SAME(__habs(a)) SAME(__habs2(a##2))                   \
  SAME(__heq(a, b)) SAME(__hne(a, b)) SAME(__hlt(a, b)) SAME(__hle(a, b))                   \
  SAME(__hgt(a, b)) SAME(__hge(a, b)) SAME(__hisnan(a)) SAME(__hisinf(a))                   \
  SAME(__heq2(a##2, b##2)) SAME(__hne2(a##2, b##2)) SAME(__hlt2(a##2, b##2))                \
  SAME(__hle2(a##2, b##2)) SAME(__hgt2(a##2, b##2)) SAME(__hge2(a##2, b##2))                \
  SAME(__low2float(a##2)) SAME(__high2float(a##2)) SAME(__lowhigh2highlow(a##2))            \
  ONE_AND_TWO(0, ceil, a) ONE_AND_TWO(0, floor, a) ONE_AND_TWO(0, rint, a)                  \
  ONE_AND_TWO(0, trunc, a) ONE_AND_TWO(0, rcp, a) ONE_AND_TWO(1, sqrt, a)                   \
  ONE_AND_TWO(1, rsqrt, a) ONE_AND_TWO(1, exp, a) ONE_AND_TWO(1, exp2, a)                   \
  ONE_AND_TWO(1, exp10, a) ONE_AND_TWO(1, log, a) ONE_AND_TWO(1, log2, a)                   \
  ONE_AND_TWO(1, log10, a) ONE_AND_TWO(2, sin, a) ONE_AND_TWO(2, cos, a)
#define NARROW_CONVERSIONS(name, T, a, b)                                                   \
  SAME(T(x)) SAME(T(d)) SAME(T(i)) SAME(T(u)) SAME(T(short(i))) SAME(float(a))              \
  SAME(assigned<T>(x)) SAME(int(within(a, -1e9, 1e9))) SAME(__float2##name(x))              \
  SAME(__##name##2float(a)) SAME(__##name##_as_short(a)) SAME(__##name##_as_ushort(a))      \
  SAME(__short_as_##name(i)) SAME(__float22##name##2_rn(make_float2(x, y)))                 \
  SAME(__##name##22float2(a##2)) SAME(__halves2##name##2(a, b)) SAME(__##name##2##name##2(a)) \
  SAME(__low2##name(a##2)) SAME(__high2##name(a##2)) SAME(__low2##name##2(a##2))            \
  SAME(__high2##name##2(a##2)) SAME(__lows2##name##2(a##2, b##2))                           \
  SAME(__highs2##name##2(a##2, b##2))

struct Own {
  float value;
  __device__ bool operator<(Own other) const { return value < other.value; }
};

PROBES(narrow) {
  FLOATS DOUBLES INTEGERS HALVES BRAINS
  NARROW_FUNCTIONS(h, k, m) NARROW_CONVERSIONS(half, __half, h, k)
  NARROW_FUNCTIONS(p, q, r) NARROW_CONVERSIONS(bfloat16, __hip_bfloat16, p, q)
  SAME(__hmax(h, k)) SAME(__hmin(h, k)) SAME(__hmax_nan(h, k)) SAME(__hmin_nan(h, k))
  SAME(unsigned_zero(__hmax(p, q))) SAME(unsigned_zero(__hmin(p, q))) SAME(__double2bfloat16(d))
  EACH_MODE(__float2half, x) SAME(__float2half2_rn(x)) SAME(__floats2half2_rn(x, y))
  SAME(max(h, k)) SAME(min(h, k)) SAME(max(p, q)) SAME(min(p, q)) SAME(min(Own{x}, Own{y}).value)
  SAME(__int2half_rn(i)) SAME(__uint2half_rn(u)) SAME(make_half2(h, k))
  SAME(__half2int_rn(within(h, -7e4, 7e4))) SAME(__half2int_rz(within(h, -7e4, 7e4)))

  const hip_bfloat16 old_p{float(p)}, old_q{float(q)};
  ARITHMETIC(old_p, old_q) ORDER(old_p, old_q) SAME(old_p / old_q) SAME(incremented(old_p))
  SAME(hip_bfloat16(x)) SAME(hip_bfloat16(x, hip_bfloat16::truncate)) SAME(hip_bfloat16(d))
  SAME(hip_bfloat16::round_to_bfloat16(x)) SAME(assigned<hip_bfloat16>(x))
}

// Our headers for hiprtc and NVRTC lack some of these, and leave the rest to the compiler.
#if !SMALL_FLOATS_ONLY
#define BOTH_LANES(name, a, b) SAME(__hb##name##2(a##2, b##2)) SAME(__hb##name##u2(a##2, b##2))
#define UNORDERED(name) SAME(__h##name##u(h, k)) SAME(__h##name##u(p, q)) \
  SAME(__h##name##u2(h2, k2)) BOTH_LANES(name, h, k) BOTH_LANES(name, p, q)

PROBES(more_narrow) {
  FLOATS INTEGERS HALVES BRAINS
  UNORDERED(eq) UNORDERED(ne) UNORDERED(lt) UNORDERED(le) UNORDERED(gt) UNORDERED(ge)
  SAME(__hisnan2(h2)) SAME(__hisnan2(p2)) SAME(__hisinf2(h2))
  SAME(h2 < k2) SAME(h2 <= k2) SAME(h2 > k2) SAME(h2 >= k2) SAME(incremented(h2)) SAME(decremented(p2))
  SAME(__hadd_sat(h, k)) SAME(__hsub_sat(h, k)) SAME(__hmul_sat(h, k)) SAME(__hfma_sat(h, k, m))
  SAME(__hadd2_sat(h2, k2)) SAME(__hsub2_sat(h2, k2)) SAME(__hmul2_sat(h2, k2))
  SAME(__hfma2_sat(h2, k2, m2)) SAME(unsigned_zero(__hmax2(p2, q2).y)) SAME(unsigned_zero(__hmin2(p2, q2).y))
  EACH_MODE(__half2short, within(h, -3e4, 3e4)) EACH_MODE(__half2ushort, within(h, 0, 7e4))
  EACH_MODE(__half2int, within(h, -7e4, 7e4)) EACH_MODE(__half2uint, within(h, 0, 7e4))
  EACH_MODE(__half2ll, within(h, -7e4, 7e4)) EACH_MODE(__half2ull, within(h, 0, 7e4))
  EACH_MODE(__short2half, short(i)) EACH_MODE(__ushort2half, ushort(u)) EACH_MODE(__int2half, i)
  EACH_MODE(__uint2half, u) EACH_MODE(__ll2half, il) EACH_MODE(__ull2half, ul)
  SAME(double(h)) SAME(bool(h)) SAME(bool(p)) SAME(__half(il)) SAME(float2(p2))
  SAME(std::isnan(hip_bfloat16(x))) SAME(std::isinf(hip_bfloat16(x))) SAME(std::iszero(hip_bfloat16(x)))
  SAME(HIPRT_INF_FP16) SAME(HIPRT_MAX_NORMAL_FP16) SAME(HIPRT_MIN_DENORM_FP16) SAME(HIPRT_ONE_BF16)
  SAME(HIPRT_NEG_ZERO_BF16) SAME(HIPRT_MAX_NORMAL_BF16) SAME(HIPRT_NAN_BF16)
}

#define FROM_REAL(name, a)                                                                     \
  EACH_MODE(__##name##2int, within(a, -2e9, 2e9)) EACH_MODE(__##name##2uint, within(a, 0, 4e9)) \
  EACH_MODE(__##name##2ll, within(a, -9e18, 9e18)) EACH_MODE(__##name##2ull, within(a, 0, 1e19)) \
  EACH_MODE(__ll2##name, il) EACH_MODE(__ull2##name, ul)

PROBES(conversions) {
  FLOATS DOUBLES INTEGERS
  FROM_REAL(float, x) FROM_REAL(double, d) EACH_MODE(__double2float, d)
  EACH_MODE(__int2float, i) EACH_MODE(__uint2float, u) SAME(__int2double_rn(i)) SAME(__uint2double_rn(u))
  SAME(__float_as_int(x)) SAME(__float_as_uint(x)) SAME(__int_as_float(i)) SAME(__uint_as_float(u))
  SAME(__double_as_longlong(d)) SAME(__longlong_as_double(il)) SAME(__double2hiint(d))
  SAME(__double2loint(d)) SAME(__hiloint2double(i, j))
}

#define EXTREMES(a, b) SAME(min(a, b)) SAME(max(a, b))
#define REAL_EXTREMES(a, b) SAME(unsigned_zero(min(a, b))) SAME(unsigned_zero(max(a, b)))

PROBES(integers) {
  FLOATS DOUBLES INTEGERS
  EXTREMES(i, j) EXTREMES(u, v) EXTREMES(il, jl) EXTREMES(ul, vl) EXTREMES(long(il), long(jl))
  EXTREMES(short(i), short(j)) EXTREMES(uchar(u), uchar(v)) EXTREMES(i, v) EXTREMES(u, j)
  EXTREMES(i, jl) EXTREMES(il, vl) EXTREMES(ul, v) EXTREMES(long(il), jl) EXTREMES(short(i), j)
  EXTREMES(char(i), short(j)) REAL_EXTREMES(x, y) REAL_EXTREMES(d, e) REAL_EXTREMES(x, e)
  REAL_EXTREMES(i, y) REAL_EXTREMES(d, jl) SAME(min(-1, 1u)) SAME(min<int>(u, j))
  SAME(abs(i | 1)) SAME(labs(il | 1)) SAME(llabs(il | 1)) SAME(abs(il | 1)) SAME(abs(x)) SAME(abs(d))
  SAME(__popc(u)) SAME(__popcll(ul)) SAME(__clz(i)) SAME(__clzll(il)) SAME(__ffs(i)) SAME(__ffs(u))
  SAME(__ffsll(il)) SAME(__ffsll(ul)) SAME(__brev(u)) SAME(__brevll(ul)) SAME(__byte_perm(u, v, t))
  SAME(__mul24(i, j)) SAME(__umul24(u, v)) SAME(__mulhi(i, j)) SAME(__umulhi(u, v))
  SAME(__mul64hi(il, jl)) SAME(__umul64hi(ul, vl)) SAME(__hadd(i, j)) SAME(__rhadd(i, j))
  SAME(__uhadd(u, v)) SAME(__urhadd(u, v)) SAME(__sad(i / 2, j / 2, t)) SAME(__usad(u, v, t))
  SAME(__funnelshift_l(u, v, t)) SAME(__funnelshift_r(u, v, t)) SAME(__funnelshift_lc(u, v, t % 40))
  SAME(__funnelshift_rc(u, v, t % 40)) SAME(__bitextract_u32(u, v % 16, t % 17))
  SAME(__bitextract_u64(ul, v % 32, t % 33)) SAME(__bitinsert_u32(u, v, t % 32, t / 32 % 31))
  SAME(__bitinsert_u64(ul, vl, t, t / 64)) SAME(__lastbit_u32_u64(ul))
  SAME(__fns32(u, v % 32, int(t % 9) - 4)) SAME(__fns64(ul, v % 31, int(t % 9) - 4))
  SAME(amd_mixed_dot(make_char4(i, j, t, 3), make_char4(j, t, -7, i), i, true))
  SAME(amd_mixed_dot(make_uchar4(u, v, t, 3), make_uchar4(v, t, 7, u), u, false))
  SAME(amd_mixed_dot(make_short2(i, j), make_short2(j, t), i, true))
  SAME(amd_mixed_dot(make_ushort2(u, v), make_ushort2(v, t), u, true))
  SAME(amd_mixed_dot(i, j, int(t), false)) SAME(amd_mixed_dot(u, v, t, true))
}

#define UNARY(ulps, name) NEAR(ulps, name##f(x)) NEAR(ulps, name(d))
#define OVERLOADED(ulps, name) UNARY(ulps, name) NEAR(ulps, name(x))
#define BINARY(ulps, name) NEAR(ulps, name##f(x, y)) NEAR(ulps, name(d, e))
#define BETWEEN(ulps, name, low, high) \
  NEAR(ulps, name##f(within(x, low, high))) NEAR(ulps, name(within(d, low, high)))

PROBES(mathematics) {
  FLOATS DOUBLES INTEGERS
  OVERLOADED(0, ceil) OVERLOADED(0, floor) OVERLOADED(0, rint) OVERLOADED(0, round) UNARY(0, trunc)
  UNARY(0, nearbyint) OVERLOADED(0, fabs) OVERLOADED(0, sqrt) UNARY(0, logb) BETWEEN(0, ilogb, -INFINITY, INFINITY)
  BETWEEN(0, lrint, -1e18, 1e18) BETWEEN(0, llround, -1e18, 1e18)
  BINARY(0, copysign) BINARY(0, fdim) BINARY(0, fmod) BINARY(0, remainder) BINARY(0, nextafter)
  SAME(unsigned_zero(fmaxf(x, y))) SAME(unsigned_zero(fmin(d, e))) SAME(unsigned_zero(fmax(x, j)))
  SAME(fmaf(x, y, z)) SAME(fma(d, e, f)) SAME(ldexpf(x, i % 300)) SAME(scalbn(d, i % 3000))
  SAME(isnan(x)) SAME(isinf(x)) SAME(isfinite(d)) SAME(signbit(x)) SAME(signbit(d)) SAME(sqrt(u))
  SAME(__fadd_rn(x, y)) SAME(__fsub_rn(x, y)) SAME(__fmul_rn(x, y)) SAME(__fdiv_rn(x, y))
  SAME(__frcp_rn(x)) SAME(__fmaf_rn(x, y, z)) SAME(__dadd_rn(d, e)) SAME(__dsub_rn(d, e))
  SAME(__dmul_rn(d, e)) SAME(__ddiv_rn(d, e)) SAME(__drcp_rn(d)) SAME(__dsqrt_rn(d))
  SAME(__fma_rn(d, e, f)) SAME(__saturatef(x)) SAME(__fdividef(x, y)) SAME(fdividef(x, y))

  OVERLOADED(4, exp) UNARY(4, exp2) UNARY(4, exp10) UNARY(4, expm1) OVERLOADED(4, log) UNARY(4, log2)
  UNARY(4, log10) UNARY(4, log1p) OVERLOADED(4, sin) UNARY(4, cos) UNARY(4, tan) UNARY(4, asin)
  UNARY(4, acos) UNARY(4, atan) UNARY(4, sinh) UNARY(4, cosh) OVERLOADED(4, tanh) UNARY(4, asinh)
  UNARY(4, acosh) UNARY(4, atanh) UNARY(4, cbrt) UNARY(4, rcbrt) OVERLOADED(4, rsqrt)
  UNARY(4, sinpi) UNARY(4, cospi) UNARY(4, erf) UNARY(16, erfc) UNARY(16, erfinv) BETWEEN(16, erfcinv, 1e-37, 3)
  BETWEEN(16, erfcx, -5, 1e30) BETWEEN(16, normcdf, -2, 1e30) BETWEEN(16, normcdfinv, 1e-37, 3)
  BETWEEN(16, tgamma, 0, 30) BETWEEN(16, lgamma, 0, 1e30) BINARY(4, pow) BINARY(4, atan2)
  BINARY(4, hypot) BINARY(4, rhypot) NEAR(4, pow(x, i % 5)) NEAR(4, powif(x, i % 5)) NEAR(4, powi(d, i % 5))
  NEAR(4, norm3df(x, y, z)) NEAR(4, rnorm3df(x, y, z)) NEAR(4, norm4df(x, y, z, w))
  NEAR(4, rnorm4df(x, y, z, w)) NEAR(4, norm3d(d, e, f)) NEAR(4, rnorm3d(d, e, f))
  NEAR(4, __fsqrt_rn(within(x, 1e-30, 1e30))) NEAR(4, __frsqrt_rn(within(x, 1e-30, 1e30)))
  NEAR(16, __expf(within(x, -8, 8))) NEAR(16, __exp10f(within(x, -3, 3))) NEAR(4, __logf(x))
  NEAR(4, __log2f(within(x, 1e-30, 1e30))) NEAR(4, __log10f(x)) NEAR(4, __powf(x, y))
  NEAR(16, __sinf(within(x, 0.1, 2.8))) NEAR(16, __cosf(within(x, -1.2, 1.2))) NEAR(16, __tanf(within(x, 0.1, 1.2)))
}

#define LAYOUTS(name) LAYOUT(name##1) LAYOUT(name##2) LAYOUT(name##3) LAYOUT(name##4)

PROBES(vectors) {
  FLOATS INTEGERS
  LAYOUTS(char) LAYOUTS(uchar) LAYOUTS(short) LAYOUTS(ushort) LAYOUTS(int) LAYOUTS(uint) LAYOUTS(long)
  LAYOUTS(ulong) LAYOUTS(longlong) LAYOUTS(ulonglong) LAYOUTS(float) LAYOUTS(double) LAYOUT(dim3)
  LAYOUT(__half) LAYOUT(__half2) LAYOUT(__half2_raw) LAYOUT(hip_bfloat16) LAYOUT(__hip_bfloat16)
  LAYOUT(__hip_bfloat162) LAYOUT(__hip_bfloat162_raw) SAME(char4(i).x) SAME(std::is_same_v<char4::value_type, char>)
  const float2 a(x, y), b(z, w);
  const int3 c(i / 2, j / 2, 1), n(t % 31, t % 7 + 1, 5);
  const uchar4 bytes(u, v, t, 9);
  SAME(c + n) SAME(-c) SAME(a + b) SAME(a - b) SAME(a * b) SAME(a / b) SAME(-a) SAME(a == b) SAME(a != b)
  SAME(a * 0.1) SAME(2 - a) SAME(a / i) SAME(incremented(a)) SAME(c / 2.5f) SAME(c % (n + 1)) SAME(c & n)
  SAME(c | n) SAME(c ^ n) SAME(~c) SAME(c >> n) SAME(n << n % 8) SAME(bytes + bytes) SAME(bytes * 300)
  SAME(float2(x)) SAME(make_int2(i, j)) SAME(a.data[1]) SAME(dim3(7).y)
}

// What an atomic function leaves in memory, or else returns.
#define ATOMIC(call, start) SAME((cell(start) = start, call, cell(start))) SAME((cell(start) = start, call))
#define ATOMICS(name, a, b) ATOMIC(name(&cell(a), b), a)
#define OF_INTEGERS(name) ATOMICS(name, i, j) ATOMICS(name, u, v) ATOMICS(name, ul, vl)
#define OF_ALL(name) OF_INTEGERS(name) ATOMICS(name, x, y) ATOMICS(name, d, e)

template <class T>
__device__ T& cell(T) {
  static __shared__ double cells[64];
  return reinterpret_cast<T&>(cells[threadIdx.x]);
}

PROBES(atomics) {
  INTEGERS
  // What becomes of NaNs, zeros and subnormals is the hardware's choice.
  const float x = i % 1000 + 0.1f, y = j % 1000 + 0.3f;
  const double d = il + 0.5, e = jl + 0.5;
  OF_ALL(atomicAdd) OF_ALL(atomicSub) OF_ALL(atomicExch) OF_ALL(atomicMin) OF_ALL(atomicMax)
  OF_INTEGERS(atomicAnd) OF_INTEGERS(atomicOr) OF_INTEGERS(atomicXor) OF_INTEGERS(atomicAdd_system)
  ATOMICS(atomicInc, u, v) ATOMICS(atomicDec, u, v) ATOMICS(atomicMin, il, jl) ATOMICS(atomicMax, il, jl)
  ATOMICS(safeAtomicAdd, x, y) ATOMICS(unsafeAtomicAdd, d, e) ATOMICS(unsafeAtomicMax, x, y)
  ATOMIC(atomicCAS(&cell(i), j, 5), i) ATOMIC(atomicCAS(&cell(ul), ul, vl), ul) ATOMIC(atomicCAS(&cell(x), x, y), x)
}

#define SHUFFLES(a, width)                                                                \
  SAME(__shfl(a, j % 200, width)) SAME(__shfl_up(a, v % 70, width))                       \
  SAME(__shfl_down(a, v % 70, width)) SAME(__shfl_xor(a, v % 64, width))

PROBES(waves) {
  FLOATS DOUBLES INTEGERS HALVES
  const unsigned long long all = ~0ull >> (64 - warpSize);
  SHUFFLES(i, warpSize) SHUFFLES(i, 16) SHUFFLES(u, 2) SHUFFLES(x, warpSize) SHUFFLES(d, 8)
  SHUFFLES(il, 32) SHUFFLES(h, warpSize) SHUFFLES(h2, 4) SAME(__shfl(short(i), 1)) SAME(__shfl_xor(u % 2 == 0, 1))
  SAME(__shfl_sync(all, x, j % 200)) SAME(__shfl_up_sync(all, i, 3)) SAME(__shfl_down_sync(all, d, 3, 8))
  SAME(__shfl_xor_sync(all, il, 5)) SAME(__ballot(i & 1)) SAME(__ballot64(i)) SAME(__any(u % 64 == 3))
  SAME(__all(u % 64 != 3)) SAME(__ballot_sync(all, i & 2)) SAME(__any_sync(all, i)) SAME(__all_sync(all, i))
  SAME(__activemask()) SAME(u % 3 ? __ballot(1) : 0) SAME(__match_any(u % 5)) SAME(__match_any_sync(all, u % 7 * 0.5f))
  SAME(__lane_id()) SAME(__lanemask_lt()) SAME(__lanemask_gt()) SAME(__lanemask_eq()) SAME(+warpSize)
  SAME(__syncthreads_count(i & 4)) SAME(__syncthreads_or(u % 64 == 3)) SAME(__syncthreads_and(i))
  SAME(__builtin_amdgcn_readfirstlane(i)) SAME(__builtin_amdgcn_ds_bpermute(v % warpSize * 4, i))
}
#endif

#define FP8(name, kind)                                                                         \
  SAME(__hip_fp8_##name(x).__x) SAME(__hip_fp8_##name(d).__x) SAME(__hip_fp8_##name(i).__x)     \
  SAME(__hip_fp8_##name(h).__x) SAME(__hip_fp8_##name(p).__x) LAYOUT(__hip_fp8x4_##name)        \
  SAME(__hip_cvt_float_to_fp8(x, __HIP_NOSAT, kind)) SAME(__hip_cvt_double_to_fp8(d, __HIP_NOSAT, kind)) \
  SAME(__hip_cvt_float2_to_fp8x2(make_float2(x, y), __HIP_NOSAT, kind))                         \
  SAME(__half(__hip_cvt_fp8_to_halfraw(u, kind))) SAME(__hip_fp8x2_##name(make_float2(x, y)).__x) \
  SAME(__hip_fp8x4_##name(make_float4(x, y, z, w)).__x) SAME(__hip_fp8x4_##name(small, -small).__x) \
  SAME(float(coded<__hip_fp8_##name>(u))) SAME(double(coded<__hip_fp8_##name>(u)))              \
  SAME(coded<__hip_fp8_##name>(u).operator __half()) SAME(bool(coded<__hip_fp8_##name>(u)))     \
  SAME(int(coded<__hip_fp8_##name>(u & ~4))) SAME(short(coded<__hip_fp8_##name>(u & ~4)))       \
  SAME(uchar(coded<__hip_fp8_##name>(u & ~4))) SAME(coded<__hip_fp8x2_##name>(u).operator float2()) \
  SAME(coded<__hip_fp8x2_##name>(u).operator __half2()) SAME(coded<__hip_fp8x4_##name>(u).operator float4().w)

template <class T>
__device__ T coded(unsigned bits) {
  T number;
  number.__x = bits;
  return number;
}

// Host code sees both families, and a GPU may have one alone.
#if !defined(__HIP_DEVICE_COMPILE__) || !defined(FP8_HEADER)
#define FP8_FAMILY
#elif FNUZ
#define FP8_FAMILY FP8(e4m3_fnuz, __HIP_E4M3_FNUZ) FP8(e5m2_fnuz, __HIP_E5M2_FNUZ)
#else
#define FP8_FAMILY FP8(e4m3, __HIP_E4M3) FP8(e5m2, __HIP_E5M2)
#endif

PROBES(fp8) {
  FLOATS DOUBLES INTEGERS HALVES BRAINS
  const __half2 small(within(h, -200, 200), within(k, -200, 200));
  FP8_FAMILY
}

__device__ void record_all(const Operands& in, Recorder& record) {
#define GROUP(name) name(in, record);
  GROUPS
}
// clang-format on

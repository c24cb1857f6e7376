// The intrinsics of half and bfloat16, and of their pairs, as ROCm has them: not always as CUDA
// does.
#pragma once

namespace hipclaim {

template <class T>
constexpr bool is_half = std::is_same_v<T, __half>;

// In which a product and a sum are fused.
template <class T>
using Wide = std::conditional_t<is_half<T>, double, float>;

}  // namespace hipclaim

#define HIPCLAIM_NARROW_UNARY(T, Pair, name, pair_name, result) \
  HIPCLAIM_INLINE T name(T a) { return result; }                \
  inline Pair pair_name(Pair a) { return {name(a.x), name(a.y)}; }

#define HIPCLAIM_NARROW_MATH(T, Pair, name, result) \
  HIPCLAIM_NARROW_UNARY(T, Pair, h##name, h2##name, result)

#define HIPCLAIM_NARROW_BINARY(T, Pair, name, suffix, result) \
  HIPCLAIM_INLINE T name##suffix(T a, T b) { return result; } \
  HIPCLAIM_INLINE Pair name##2##suffix(Pair a, Pair b) {      \
    return {name##suffix(a.x, b.x), name##suffix(a.y, b.y)};  \
  }

#define HIPCLAIM_NARROW_ARITHMETIC(T, Pair, name, op) \
  HIPCLAIM_NARROW_BINARY(T, Pair, name, , a op b)     \
  HIPCLAIM_NARROW_BINARY(T, Pair, name, _rn, a op b)  \
  HIPCLAIM_NARROW_BINARY(T, Pair, name, _sat, __saturatef(a op b))

#define HIPCLAIM_NARROW_FMA(T, Pair, suffix, finish)                                         \
  inline T __hfma##suffix(T a, T b, T c) {                                                   \
    return finish(T(fma(hipclaim::Wide<T>(a), hipclaim::Wide<T>(b), hipclaim::Wide<T>(c)))); \
  }                                                                                          \
  inline Pair __hfma2##suffix(Pair a, Pair b, Pair c) {                                      \
    return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)};                   \
  }

#define HIPCLAIM_NARROW_TEST(T, Pair, name, result)           \
  HIPCLAIM_INLINE bool __h##name(T a, T b) { return result; } \
  inline Pair __h##name##2(Pair a, Pair b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }

// The form with a `u` is also true of NaN; but not where it tests both of two halves at once.
#define HIPCLAIM_NARROW_COMPARISON(T, Pair, name, op, joined)                                      \
  HIPCLAIM_NARROW_TEST(T, Pair, name, float(a) op float(b))                                        \
  HIPCLAIM_NARROW_TEST(T, Pair, name##u, a != a || b != b || a op b)                               \
  inline bool __hb##name##2(Pair a, Pair b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
  inline bool __hb##name##u2(Pair a, Pair b) {                                                     \
    if (hipclaim::is_half<T>) return __hb##name##2(a, b);                                          \
    return __h##name##u(a.x, b.x) joined __h##name##u(a.y, b.y);                                   \
  }

// Between a half and an integer, HIP makes a plain cast, whatever mode the name has.
#define HIPCLAIM_UNLESS_HALF(T, mode, cast) \
  (hipclaim::is_half<T> ? hipclaim::Rounding::cast : hipclaim::Rounding::mode)

#define HIPCLAIM_NARROW_INTEGER(mode, T, type, name, Integer)                                      \
  inline Integer __##type##2##name##_##mode(T a) {                                                 \
    return hipclaim::saturated<Integer>(hipclaim::to_whole(a, HIPCLAIM_UNLESS_HALF(T, mode, rz))); \
  }                                                                                                \
  inline T __##name##2##type##_##mode(Integer a) {                                                 \
    return hipclaim::narrowed<T>(a, HIPCLAIM_UNLESS_HALF(T, mode, rn));                            \
  }

#define HIPCLAIM_NARROW_ROUNDING(mode, T, type)                       \
  HIPCLAIM_NARROW_INTEGER(mode, T, type, short, short)                \
  HIPCLAIM_NARROW_INTEGER(mode, T, type, ushort, ushort)              \
  HIPCLAIM_NARROW_INTEGER(mode, T, type, int, int)                    \
  HIPCLAIM_NARROW_INTEGER(mode, T, type, uint, uint)                  \
  HIPCLAIM_NARROW_INTEGER(mode, T, type, ll, long long)               \
  HIPCLAIM_NARROW_INTEGER(mode, T, type, ull, ullong)                 \
  HIPCLAIM_INLINE T __float2##type##_##mode(float a) {                \
    if (hipclaim::Rounding::mode == hipclaim::Rounding::rn) return a; \
    return hipclaim::narrowed<T>(a, hipclaim::Rounding::mode);        \
  }

#define HIPCLAIM_NARROW_FUNCTIONS(T, Pair, type)                                             \
  HIPCLAIM_INLINE T __float2##type(float a) { return a; }                                    \
  HIPCLAIM_INLINE T __double2##type(double a) { return a; }                                  \
  HIPCLAIM_INLINE float __##type##2float(T a) { return a; }                                  \
  HIPCLAIM_INLINE short __##type##_as_short(T a) { return hipclaim::bit_cast<short>(a); }    \
  HIPCLAIM_INLINE ushort __##type##_as_ushort(T a) { return hipclaim::bit_cast<ushort>(a); } \
  HIPCLAIM_INLINE T __short_as_##type(short a) { return hipclaim::from_bits<T>(a); }         \
  HIPCLAIM_INLINE T __ushort_as_##type(ushort a) { return hipclaim::from_bits<T>(a); }       \
  HIPCLAIM_EACH_ROUNDING(HIPCLAIM_NARROW_ROUNDING, T, type)                                  \
                                                                                             \
  inline Pair make_##type##2(T x, T y) { return {x, y}; }                                    \
  inline Pair __halves2##type##2(T x, T y) { return {x, y}; }                                \
  inline Pair __##type##2##type##2(T a) { return {a, a}; }                                   \
  inline Pair __float2##type##2_rn(float a) { return {a, a}; }                               \
  inline Pair __floats2##type##2_rn(float x, float y) { return {x, y}; }                     \
  inline Pair __float22##type##2_rn(float2 a) { return {a.x, a.y}; }                         \
  inline float2 __##type##22float2(Pair a) { return {a.x, a.y}; }                            \
  inline float __low2float(Pair a) { return a.x; }                                           \
  inline float __high2float(Pair a) { return a.y; }                                          \
  inline T __low2##type(Pair a) { return a.x; }                                              \
  inline T __high2##type(Pair a) { return a.y; }                                             \
  inline Pair __low2##type##2(Pair a) { return {a.x, a.x}; }                                 \
  inline Pair __high2##type##2(Pair a) { return {a.y, a.y}; }                                \
  inline Pair __lows2##type##2(Pair a, Pair b) { return {a.x, b.x}; }                        \
  inline Pair __highs2##type##2(Pair a, Pair b) { return {a.y, b.y}; }                       \
  inline Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; }                               \
                                                                                             \
  HIPCLAIM_NARROW_ARITHMETIC(T, Pair, __hadd, +)                                             \
  HIPCLAIM_NARROW_ARITHMETIC(T, Pair, __hsub, -)                                             \
  HIPCLAIM_NARROW_ARITHMETIC(T, Pair, __hmul, *)                                             \
  HIPCLAIM_INLINE T __hdiv(T a, T b) { return a / b; }                                       \
  inline Pair __h2div(Pair a, Pair b) { return a / b; }                                      \
  HIPCLAIM_NARROW_FMA(T, Pair, , )                                                           \
  HIPCLAIM_NARROW_FMA(T, Pair, _sat, __saturatef)                                            \
  HIPCLAIM_NARROW_BINARY(T, Pair, __hmax, , a > b || b != b ? a : b)                         \
  HIPCLAIM_NARROW_BINARY(T, Pair, __hmin, , a > b || a != a ? b : a)                         \
  HIPCLAIM_NARROW_BINARY(T, Pair, __hmax, _nan, a > b || a != a ? a : b)                     \
  HIPCLAIM_NARROW_BINARY(T, Pair, __hmin, _nan, b < a || b != b ? b : a)                     \
  HIPCLAIM_NARROW_UNARY(T, Pair, __hneg, __hneg2, -a)                                        \
  HIPCLAIM_NARROW_UNARY(T, Pair, __habs, __habs2, fabsf(a))                                  \
                                                                                             \
  HIPCLAIM_NARROW_COMPARISON(T, Pair, eq, ==, &&)                                            \
  HIPCLAIM_NARROW_COMPARISON(T, Pair, ne, !=, ||)                                            \
  HIPCLAIM_NARROW_COMPARISON(T, Pair, lt, <, &&)                                             \
  HIPCLAIM_NARROW_COMPARISON(T, Pair, le, <=, &&)                                            \
  HIPCLAIM_NARROW_COMPARISON(T, Pair, gt, >, &&)                                             \
  HIPCLAIM_NARROW_COMPARISON(T, Pair, ge, >=, &&)                                            \
  HIPCLAIM_INLINE bool __hisnan(T a) { return a != a; }                                      \
  inline Pair __hisnan2(Pair a) { return {__hisnan(a.x), __hisnan(a.y)}; }                   \
  inline std::conditional_t<hipclaim::is_half<T>, bool, int> __hisinf(T a) {                 \
    return std::isinf(float(a));                                                             \
  }                                                                                          \
  inline Pair __hisinf2(Pair a) { return {-__hisinf(a.x), -__hisinf(a.y)}; }                 \
                                                                                             \
  HIPCLAIM_NARROW_MATH(T, Pair, ceil, ceilf(a))                                              \
  HIPCLAIM_NARROW_MATH(T, Pair, cos, cosf(a))                                                \
  HIPCLAIM_NARROW_MATH(T, Pair, exp, expf(a))                                                \
  HIPCLAIM_NARROW_MATH(T, Pair, exp10, exp10f(a))                                            \
  HIPCLAIM_NARROW_MATH(T, Pair, exp2, exp2f(a))                                              \
  HIPCLAIM_NARROW_MATH(T, Pair, floor, floorf(a))                                            \
  HIPCLAIM_NARROW_MATH(T, Pair, log, logf(a))                                                \
  HIPCLAIM_NARROW_MATH(T, Pair, log10, log10f(a))                                            \
  HIPCLAIM_NARROW_MATH(T, Pair, log2, log2f(a))                                              \
  HIPCLAIM_NARROW_MATH(T, Pair, rcp, 1 / float(a))                                           \
  HIPCLAIM_NARROW_MATH(T, Pair, rint, rintf(a))                                              \
  HIPCLAIM_NARROW_MATH(T, Pair, rsqrt, rsqrtf(a))                                            \
  HIPCLAIM_NARROW_MATH(T, Pair, sin, sinf(a))                                                \
  HIPCLAIM_NARROW_MATH(T, Pair, sqrt, sqrtf(a))                                              \
  HIPCLAIM_NARROW_MATH(T, Pair, tanh, tanhf(a))                                              \
  HIPCLAIM_NARROW_MATH(T, Pair, trunc, truncf(a))

HIPCLAIM_NARROW_FUNCTIONS(__half, __half2, half)
HIPCLAIM_NARROW_FUNCTIONS(__hip_bfloat16, __hip_bfloat162, bfloat16)

inline float amd_mixed_dot(__half2 a, __half2 b, float sum, bool saturate) {
  const float total = double(a.x) * float(b.x) + double(a.y) * float(b.y) + sum;
  return saturate ? fminf(fmaxf(total, 0), 1) : total;
}

// <hip/hip_bfloat16.h> adds these to the standard library.
namespace std {
inline bool isnan(hip_bfloat16 a) { return isnan(float(a)); }
inline bool isinf(hip_bfloat16 a) { return isinf(float(a)); }
inline bool iszero(hip_bfloat16 a) { return a == 0; }
inline hip_bfloat16 abs(hip_bfloat16 a) { return fabsf(a); }
}  // namespace std

#define HIPRT_INF_FP16 __ushort_as_half(0x7C00)
#define HIPRT_NAN_FP16 __ushort_as_half(0x7FFF)
#define HIPRT_MAX_NORMAL_FP16 __ushort_as_half(0x7BFF)
#define HIPRT_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define HIPRT_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define HIPRT_ZERO_FP16 __ushort_as_half(0x0000)
#define HIPRT_ONE_FP16 __ushort_as_half(0x3C00)
#define HIPRT_INF_BF16 __ushort_as_bfloat16(0x7F80)
#define HIPRT_NAN_BF16 __ushort_as_bfloat16(0x7FFF)
#define HIPRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7F7F)
#define HIPRT_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define HIPRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define HIPRT_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define HIPRT_ONE_BF16 __ushort_as_bfloat16(0x3F80)

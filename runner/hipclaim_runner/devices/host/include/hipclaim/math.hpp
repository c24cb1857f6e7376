// The math functions that a GPU has and the C library lacks. Fast forms are as exact as plain ones.
#pragma once

// The C library declares many of these names for itself, and does not export them.
#define __cosf hipclaim_cosf
#define __exp10f hipclaim_exp10f
#define __exp2f hipclaim_exp2f
#define __expf hipclaim_expf
#define __log10f hipclaim_log10f
#define __log2f hipclaim_log2f
#define __logf hipclaim_logf
#define __powf hipclaim_powf
#define __sincosf hipclaim_sincosf
#define __sinf hipclaim_sinf
#define __tanf hipclaim_tanf
#define __tanhf hipclaim_tanhf

inline float __cosf(float x) { return cosf(x); }
inline float __exp10f(float x) { return exp10f(x); }
inline float __exp2f(float x) { return exp2f(x); }
inline float __expf(float x) { return expf(x); }
inline float __log10f(float x) { return log10f(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __logf(float x) { return logf(x); }
inline float __powf(float x, float y) { return powf(x, y); }
inline void __sincosf(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
inline float __sinf(float x) { return sinf(x); }
inline float __tanf(float x) { return tanf(x); }
inline float __tanhf(float x) { return tanhf(x); }
inline float __fdividef(float x, float y) { return x / y; }
inline float fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return x < 0 ? 0 : x > 1 ? 1 : x; }  // HIP keeps a NaN.
inline float __frsqrt_rn(float x) { return 1 / sqrt(double{x}); }
inline float __builtin_amdgcn_rcpf(float x) { return 1 / x; }
inline float __builtin_amdgcn_rsqf(float x) { return __frsqrt_rn(x); }
inline float __builtin_amdgcn_sqrtf(float x) { return sqrtf(x); }
inline float __builtin_amdgcn_exp2f(float x) { return exp2f(x); }

namespace hipclaim {

// sin(pi x + quarter_turns pi / 2), exact at the zeros.
inline double sine_of_half_turns(double x, int quarter_turns) {
  if (!std::isfinite(x)) return x - x;
  const double reduced = fmod(x, 2), nearest = rint(2 * reduced);
  const double angle = M_PI * (reduced - nearest / 2);
  const int quadrant = (int(nearest) + quarter_turns) & 3;
  const double size = quadrant & 1 ? cos(angle) : sin(angle);
  if (size == 0) return quarter_turns ? 0 : copysign(0, x);
  return quadrant & 2 ? -size : size;
}

// By bisection: slow, but right to the last bits at both ends.
inline double inverse_erfc(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
  if (y > 1) return -inverse_erfc(2 - y);
  double low = 0, high = 28;
  for (int step = 0; step < 110; ++step) {
    const double middle = (low + high) / 2;
    ((y > 0.5 ? erf(middle) < 1 - y : erfc(middle) > y) ? low : high) = middle;
  }
  return low;
}

inline double inverse_erf(double y) {
  if (fabs(y) >= 0.5) return copysign(inverse_erfc(1 - fabs(y)), y);
  double x = y;
  for (int step = 0; step < 6; ++step) x -= (erf(x) - y) / (M_2_SQRTPI * exp(-x * x));
  return x;
}

inline double scaled_erfc(double x) {
  if (x < 25) return expl(static_cast<long double>(x) * x) * erfcl(x);
  double sum = 1, term = 1;
  for (int k = 1; k < 9; ++k) sum += term *= -(2 * k - 1) / (2 * x * x);
  return sum * M_2_SQRTPI / (2 * x);
}

// A GPU's conversions saturate, and make 0 of NaN.
template <class Integer>
inline Integer saturated(double x) {
  using Limits = std::numeric_limits<Integer>;
  if (x != x) return 0;
  if (x >= double(Limits::max())) return Limits::max();
  return x <= double(Limits::min()) ? Limits::min() : Integer(x);
}

// The names are the suffixes of HIP's conversions.
enum class Rounding { rn, rz, ru, rd };

inline double to_whole(double x, Rounding mode) {
  return mode == Rounding::rn   ? rint(x)
         : mode == Rounding::rz ? trunc(x)
         : mode == Rounding::ru ? ceil(x)
                                : floor(x);
}

// Whether rounding `exact` in this mode gives the neighbour of `nearest`, not `nearest` itself.
inline bool rounds_past(long double nearest, long double exact, Rounding mode) {
  if (mode == Rounding::rz) return fabsl(nearest) > fabsl(exact);
  return mode == Rounding::ru ? nearest < exact : mode == Rounding::rd && nearest > exact;
}

template <class Real>
inline Real rounded(long double exact, Rounding mode) {
  const Real nearest = exact;
  if (!rounds_past(nearest, exact, mode)) return nearest;
  return std::nextafter(nearest, Real(nearest < exact ? INFINITY : -INFINITY));
}

}  // namespace hipclaim

// The C library has these since C23.
#define rsqrt hipclaim_rsqrt
#define rsqrtf hipclaim_rsqrtf
#define sinpi hipclaim_sinpi
#define sinpif hipclaim_sinpif
#define cospi hipclaim_cospi
#define cospif hipclaim_cospif

// As in HIP, the name without an `f` makes a double even of a float.
#define HIPCLAIM_UNARY(name, result)              \
  inline double name(double x) { return result; } \
  inline float name##f(float x) { return name(double{x}); }
HIPCLAIM_UNARY(rsqrt, 1 / sqrt(x))
HIPCLAIM_UNARY(rcbrt, 1 / cbrt(x))
HIPCLAIM_UNARY(sinpi, hipclaim::sine_of_half_turns(x, 0))
HIPCLAIM_UNARY(cospi, hipclaim::sine_of_half_turns(x, 1))
HIPCLAIM_UNARY(erfinv, hipclaim::inverse_erf(x))
HIPCLAIM_UNARY(erfcinv, hipclaim::inverse_erfc(x))
HIPCLAIM_UNARY(erfcx, hipclaim::scaled_erfc(x))
HIPCLAIM_UNARY(normcdf, erfc(-M_SQRT1_2* x) / 2)
HIPCLAIM_UNARY(normcdfinv, -M_SQRT2* hipclaim::inverse_erfc(2 * x))

#define HIPCLAIM_REAL_FUNCTIONS(T, f)                                              \
  inline T rhypot##f(T x, T y) { return 1 / hypot(double{x}, double{y}); }         \
  inline T norm3d##f(T x, T y, T z) { return hypot(hypot(double{x}, y), z); }      \
  inline T rnorm3d##f(T x, T y, T z) { return 1 / hypot(hypot(double{x}, y), z); } \
  inline T norm4d##f(T x, T y, T z, T w) {                                         \
    return hypot(hypot(double{x}, y), hypot(double{z}, w));                        \
  }                                                                                \
  inline T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d(x, y, z, w); }       \
  inline T powi##f(T x, int n) { return pow(double{x}, n); }                       \
  inline void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); }
HIPCLAIM_REAL_FUNCTIONS(double, )
HIPCLAIM_REAL_FUNCTIONS(float, f)

inline float pow(float x, int n) { return powif(x, n); }
inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }

#define HIPCLAIM_ROUNDED_ARITHMETIC(T, letter)                     \
  HIPCLAIM_INLINE T __##letter##add_rn(T a, T b) { return a + b; } \
  HIPCLAIM_INLINE T __##letter##sub_rn(T a, T b) { return a - b; } \
  HIPCLAIM_INLINE T __##letter##mul_rn(T a, T b) { return a * b; } \
  HIPCLAIM_INLINE T __##letter##div_rn(T a, T b) { return a / b; } \
  HIPCLAIM_INLINE T __##letter##rcp_rn(T a) { return 1 / a; }      \
  HIPCLAIM_INLINE T __##letter##sqrt_rn(T a) { return std::sqrt(a); }
HIPCLAIM_ROUNDED_ARITHMETIC(float, f)
HIPCLAIM_ROUNDED_ARITHMETIC(double, d)
HIPCLAIM_INLINE float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
HIPCLAIM_INLINE double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

#define HIPCLAIM_EACH_ROUNDING(define, ...) \
  define(rn, __VA_ARGS__) define(rz, __VA_ARGS__) define(ru, __VA_ARGS__) define(rd, __VA_ARGS__)

#define HIPCLAIM_CONVERSIONS(mode, Real, name, Integer)                                   \
  inline Integer __##Real##2##name##_##mode(Real x) {                                     \
    return hipclaim::saturated<Integer>(hipclaim::to_whole(x, hipclaim::Rounding::mode)); \
  }                                                                                       \
  inline Real __##name##2##Real##_##mode(Integer x) {                                     \
    return hipclaim::rounded<Real>(x, hipclaim::Rounding::mode);                          \
  }
#define HIPCLAIM_ALL_CONVERSIONS(mode, Real)                      \
  HIPCLAIM_CONVERSIONS(mode, Real, int, int)                      \
  HIPCLAIM_CONVERSIONS(mode, Real, uint, uint)                    \
  HIPCLAIM_CONVERSIONS(mode, Real, ll, long long)                 \
  HIPCLAIM_CONVERSIONS(mode, Real, ull, ullong)                   \
  inline float __##Real##2float_##mode(Real x) {                  \
    return hipclaim::rounded<float>(x, hipclaim::Rounding::mode); \
  }
HIPCLAIM_EACH_ROUNDING(HIPCLAIM_ALL_CONVERSIONS, float)
HIPCLAIM_EACH_ROUNDING(HIPCLAIM_ALL_CONVERSIONS, double)

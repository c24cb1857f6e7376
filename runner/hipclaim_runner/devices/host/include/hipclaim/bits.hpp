// Integer and bit intrinsics, and min and max.
#pragma once

HIPCLAIM_INLINE int __float_as_int(float x) { return hipclaim::bit_cast<int>(x); }
HIPCLAIM_INLINE uint __float_as_uint(float x) { return hipclaim::bit_cast<uint>(x); }
HIPCLAIM_INLINE float __int_as_float(int x) { return hipclaim::bit_cast<float>(x); }
HIPCLAIM_INLINE float __uint_as_float(uint x) { return hipclaim::bit_cast<float>(x); }
HIPCLAIM_INLINE long long __double_as_longlong(double x) {
  return hipclaim::bit_cast<long long>(x);
}
HIPCLAIM_INLINE double __longlong_as_double(long long x) { return hipclaim::bit_cast<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) {
  return __longlong_as_double(ullong{uint(high)} << 32 | uint(low));
}

HIPCLAIM_INLINE uint __popc(uint x) { return __builtin_popcount(x); }
HIPCLAIM_INLINE uint __popcll(ullong x) { return __builtin_popcountll(x); }
HIPCLAIM_INLINE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
HIPCLAIM_INLINE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
HIPCLAIM_INLINE int __ffs(int x) { return __builtin_ffs(x); }
HIPCLAIM_INLINE int __ffsll(long long x) { return __builtin_ffsll(x); }
inline uint __lastbit_u32_u64(uint64_t x) { return __builtin_ffsll(x) - 1; }

// The place of the nth bit that is set, counting up or down from `base`; or -1.
inline int __fns64(uint64_t bits, uint base, int nth) {
  if (nth == 0) return bits >> base & 1 ? base : -1;
  const int step = nth < 0 ? -1 : 1;
  for (uint place = base; place < 64; place += step)
    if (bits >> place & 1 && (nth -= step) == 0) return place;
  return -1;
}
inline int __fns32(uint bits, uint base, int nth) { return __fns64(bits, base, nth); }
inline int __fns(uint bits, uint base, int nth) { return __fns64(bits, base, nth); }

inline ullong __brevll(ullong x) {
  ullong reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed |= (x >> bit & 1) << (63 - bit);
  return reversed;
}
inline uint __brev(uint x) { return __brevll(x) >> 32; }

inline uint __byte_perm(uint low, uint high, uint selectors) {
  const ullong bytes = ullong{high} << 32 | low;
  uint result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selectors >> 4 * i & 7) & 0xFF) << 8 * i;
  return result;
}

inline uint __funnelshift_lc(uint low, uint high, uint shift) {
  return (ullong{high} << 32 | low) << (shift < 32 ? shift : 32) >> 32;
}
inline uint __funnelshift_rc(uint low, uint high, uint shift) {
  return (ullong{high} << 32 | low) >> (shift < 32 ? shift : 32);
}
inline uint __funnelshift_l(uint low, uint high, uint shift) {
  return __funnelshift_lc(low, high, shift & 31);
}
inline uint __funnelshift_r(uint low, uint high, uint shift) {
  return __funnelshift_rc(low, high, shift & 31);
}

#define HIPCLAIM_BIT_FIELDS(T, size)                                    \
  inline T __bitextract_u##size(T x, uint offset, uint width) {         \
    return x >> offset % size & ~(~T{0} << width % size);               \
  }                                                                     \
  inline T __bitinsert_u##size(T x, T field, uint offset, uint width) { \
    const T place = ~(~T{0} << width % size) << offset % size;          \
    return x ^ ((x ^ field << offset % size) & place);                  \
  }
HIPCLAIM_BIT_FIELDS(uint, 32)
HIPCLAIM_BIT_FIELDS(uint64_t, 64)

// Only the low 24 bits of each operand count.
HIPCLAIM_INLINE int __mul24(int a, int b) {
  return uint(int(uint(a) << 8) >> 8) * uint(int(uint(b) << 8) >> 8);
}
HIPCLAIM_INLINE int __umul24(uint a, uint b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
HIPCLAIM_INLINE int __mulhi(int a, int b) { return int64_t{a} * b >> 32; }
HIPCLAIM_INLINE uint __umulhi(uint a, uint b) { return uint64_t{a} * b >> 32; }
HIPCLAIM_INLINE long long __mul64hi(long long a, long long b) { return __int128_t{a} * b >> 64; }
HIPCLAIM_INLINE ullong __umul64hi(ullong a, ullong b) { return __uint128_t{a} * b >> 64; }
inline int __hadd(int a, int b) { return (int64_t{a} + b) >> 1; }
inline int __rhadd(int a, int b) { return (int64_t{a} + b + 1) >> 1; }
inline uint __uhadd(uint a, uint b) { return (uint64_t{a} + b) >> 1; }
inline uint __urhadd(uint a, uint b) { return (uint64_t{a} + b + 1) >> 1; }
inline uint __sad(int a, int b, uint sum) { return sum + (a > b ? uint(a) - b : uint(b) - a); }
inline uint __usad(uint a, uint b, uint sum) { return sum + (a > b ? a - b : b - a); }

// As in HIP, numbers of two types meet as doubles, and a NaN loses only in float and double. The
// form for any one type has two type parameters, so that a source's own template is preferred.
#define HIPCLAIM_EXTREME(name, beats)                                          \
  template <class A, class B, class Common = hipclaim::Meeting<A, B>>          \
  HIPCLAIM_INLINE constexpr Common name(A a, B b) {                            \
    return Common(b) beats Common(a) || a != a ? Common(b) : Common(a);        \
  }                                                                            \
  template <class T>                                                           \
  HIPCLAIM_INLINE constexpr T name(hipclaim::Same<T> a, hipclaim::Same<T> b) { \
    return a beats b ? a : b;                                                  \
  }                                                                            \
  HIPCLAIM_EXTREME_OF(int, name, beats)                                        \
  HIPCLAIM_EXTREME_OF(uint, name, beats)                                       \
  HIPCLAIM_EXTREME_OF(long, name, beats)                                       \
  HIPCLAIM_EXTREME_OF(ulong, name, beats)                                      \
  HIPCLAIM_EXTREME_OF(long long, name, beats)                                  \
  HIPCLAIM_EXTREME_OF(ullong, name, beats)                                     \
  HIPCLAIM_EXTREME_OF(float, name, beats)                                      \
  HIPCLAIM_EXTREME_OF(double, name, beats)                                     \
  HIPCLAIM_EXTREME_OF(uint, u##name, beats)                                    \
  HIPCLAIM_EXTREME_OF(long long, ll##name, beats)                              \
  HIPCLAIM_EXTREME_OF(ullong, ull##name, beats)                                \
  template <class A, class B, std::enable_if_t<std::is_same_v<A, B>, int> = 0> \
  HIPCLAIM_INLINE constexpr A name(A a, B b) {                                 \
    return a beats b ? a : b;                                                  \
  }
#define HIPCLAIM_EXTREME_OF(T, name, beats) \
  HIPCLAIM_INLINE constexpr T name(T a, T b) { return b beats a || a != a ? b : a; }

namespace hipclaim {

// An enumeration is first promoted, and may then need no double.
template <class A, class B>
using Meeting =
    std::enable_if_t<std::is_scalar_v<A> && std::is_scalar_v<B> && !std::is_same_v<A, B>,
                     std::conditional_t<std::is_enum_v<A> || std::is_enum_v<B>,
                                        decltype(std::declval<A>() + std::declval<B>()), double>>;

}  // namespace hipclaim

HIPCLAIM_EXTREME(min, <)
HIPCLAIM_EXTREME(max, >)

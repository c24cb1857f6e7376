// Arithmetic on 16-bit floats. Each operation is done in float and rounded once, which for
// + - * / is the correctly rounded result.
#pragma once

namespace __hipclaim {

template <class To, class From>
__device__ To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  return __builtin_bit_cast(To, from);
}

// Replaces *address with change(*address) atomically, and returns what was there.
template <class T, class Change>
__device__ T update(T* address, Change change) {
  using Word = std::make_unsigned_t<T>;
  Word* word = reinterpret_cast<Word*>(address);
  for (Word seen = *static_cast<volatile Word*>(word);;) {
    Word expected = seen;
    T old;
    memcpy(&old, &seen, sizeof(T));
    T changed = change(old);
    Word wanted;
    memcpy(&wanted, &changed, sizeof(T));
#ifdef __CUDACC_RTC__
    seen = atomicCAS(word, expected, wanted);
#else
    __atomic_compare_exchange_n(word, &seen, wanted, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
#endif
    if (seen == expected) return old;
  }
}

template <class T, class A, class B>
using if_both = std::enable_if_t<std::__is_one_of<A, T> && std::__is_one_of<B, T>, T>;

}  // namespace __hipclaim

// One instruction where there is one: nvrtc_atomics.hpp says why.
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 900
#define HIPCLAIM_ADD_AT(T, ptx_type, constraint, address, value)   \
  auto bits = __hipclaim::bits_as<std::make_unsigned_t<T>>(value); \
  asm volatile("atom.add.noftz." ptx_type " %0, [%1], %0;"         \
               : constraint(bits)                                  \
               : "l"(address)                                      \
               : "memory");                                        \
  return __hipclaim::bits_as<T>(bits)
#else
#define HIPCLAIM_ADD_AT(T, ptx_type, constraint, address, value) \
  return __hipclaim::update(address, [=](T old) { return T(old + value); })
#endif

#define HIPCLAIM_ATOMIC_ADD(T, ptx_type, constraint)          \
  template <class = void>                                     \
  __device__ T atomicAdd(T* address, T value) {               \
    HIPCLAIM_ADD_AT(T, ptx_type, constraint, address, value); \
  }                                                           \
  template <class = void>                                     \
  __device__ T unsafeAtomicAdd(T* address, T value) {         \
    return atomicAdd(address, value);                         \
  }

// Templates, so that only two operands of type T match. Any other mixture, and most comparisons,
// take the conversion to float.
#define HIPCLAIM_NARROW_OPERATOR(T, op)                                                \
  template <class A, class B>                                                          \
  friend __device__ __hipclaim::if_both<T, A, B> operator op(const A& a, const B& b) { \
    return T(float(a) op float(b));                                                    \
  }                                                                                    \
  template <class U>                                                                   \
  __device__ T& operator op## = (const U& b) {                                         \
    return *this = T(float(*this) op float(T(b)));                                     \
  }
#define HIPCLAIM_NARROW_OPERATORS(T)                          \
  HIPCLAIM_NARROW_OPERATOR(T, +)                              \
  HIPCLAIM_NARROW_OPERATOR(T, -)                              \
  HIPCLAIM_NARROW_OPERATOR(T, *)                              \
  HIPCLAIM_NARROW_OPERATOR(T, /)                              \
  __device__ T operator+() const { return *this; }            \
  __device__ T operator-() const { return T(-float(*this)); } \
  __device__ T& operator++() { return *this += 1; }           \
  __device__ T& operator--() { return *this -= 1; }

#define HIPCLAIM_PAIR_OPERATOR(Pair, op)                                                  \
  friend __device__ Pair operator op(Pair a, Pair b) { return {a.x op b.x, a.y op b.y}; } \
  __device__ Pair& operator op## = (Pair b) { return *this = *this op b; }
#define HIPCLAIM_PAIR(Pair, T)                                                             \
  struct alignas(4) Pair##_raw {                                                           \
    ushort x, y;                                                                           \
  };                                                                                       \
  struct alignas(4) Pair {                                                                 \
    T x, y;                                                                                \
    Pair() = default;                                                                      \
    __device__ Pair(T low, T high) : x(low), y(high) {}                                    \
    __device__ Pair(Pair##_raw raw) : x(T##_raw{raw.x}), y(T##_raw{raw.y}) {}              \
    __device__ operator Pair##_raw() const { return {x.__x, y.__x}; }                      \
    HIPCLAIM_PAIR_OPERATOR(Pair, +)                                                        \
    HIPCLAIM_PAIR_OPERATOR(Pair, -)                                                        \
    HIPCLAIM_PAIR_OPERATOR(Pair, *)                                                        \
    HIPCLAIM_PAIR_OPERATOR(Pair, /)                                                        \
    __device__ Pair operator-() const { return {-x, -y}; }                                 \
    friend __device__ bool operator==(Pair a, Pair b) { return a.x == b.x && a.y == b.y; } \
    friend __device__ bool operator!=(Pair a, Pair b) { return !(a == b); }                \
  };

// The intrinsics that half and bfloat16 share by name. As templates they cost nothing unless used.
#define HIPCLAIM_LAZY     \
  template <class = void> \
  __device__
#define HIPCLAIM_UNARY(T, Pair, name, pair_name, ...) \
  HIPCLAIM_LAZY T name(T value) {                     \
    float a = value;                                  \
    return T(__VA_ARGS__);                            \
  }                                                   \
  HIPCLAIM_LAZY Pair pair_name(Pair a) { return {name(a.x), name(a.y)}; }
#define HIPCLAIM_BINARY(T, Pair, name, ...) \
  HIPCLAIM_LAZY T name(T first, T second) { \
    float a = first, b = second;            \
    return T(__VA_ARGS__);                  \
  }                                         \
  HIPCLAIM_LAZY Pair name##2(Pair a, Pair b) { return {name(a.x, b.x), name(a.y, b.y)}; }
#define HIPCLAIM_COMPARISON(T, Pair, name, op)                       \
  HIPCLAIM_LAZY bool name(T a, T b) { return float(a) op float(b); } \
  HIPCLAIM_LAZY Pair name##2(Pair a, Pair b) { return {T(name(a.x, b.x)), T(name(a.y, b.y))}; }

// `Wide` is the type in which HIP fuses a product and a sum, and `Truth` that of its __hisinf.
#define HIPCLAIM_INTRINSICS(T, Pair, ptx_type, Wide, Truth)           \
  HIPCLAIM_BINARY(T, Pair, __hadd, a + b)                             \
  HIPCLAIM_BINARY(T, Pair, __hsub, a - b)                             \
  HIPCLAIM_BINARY(T, Pair, __hmul, a* b)                              \
  HIPCLAIM_BINARY(T, Pair, __hdiv, a / b)                             \
  HIPCLAIM_BINARY(T, Pair, __hmax, a > b || b != b ? a : b)           \
  HIPCLAIM_BINARY(T, Pair, __hmin, a > b || a != a ? b : a)           \
  HIPCLAIM_BINARY(T, Pair, __hmax_nan, a != a || a > b ? a : b)       \
  HIPCLAIM_BINARY(T, Pair, __hmin_nan, a > b || b != b ? b : a)       \
  HIPCLAIM_COMPARISON(T, Pair, __heq, ==)                             \
  HIPCLAIM_COMPARISON(T, Pair, __hne, !=)                             \
  HIPCLAIM_COMPARISON(T, Pair, __hlt, <)                              \
  HIPCLAIM_COMPARISON(T, Pair, __hle, <=)                             \
  HIPCLAIM_COMPARISON(T, Pair, __hgt, >)                              \
  HIPCLAIM_COMPARISON(T, Pair, __hge, >=)                             \
  HIPCLAIM_UNARY(T, Pair, __hneg, __hneg2, -a)                        \
  HIPCLAIM_UNARY(T, Pair, __habs, __habs2, fabsf(a))                  \
  HIPCLAIM_UNARY(T, Pair, hceil, h2ceil, ceilf(a))                    \
  HIPCLAIM_UNARY(T, Pair, hfloor, h2floor, floorf(a))                 \
  HIPCLAIM_UNARY(T, Pair, hrint, h2rint, rintf(a))                    \
  HIPCLAIM_UNARY(T, Pair, htrunc, h2trunc, truncf(a))                 \
  HIPCLAIM_UNARY(T, Pair, hsin, h2sin, sinf(a))                       \
  HIPCLAIM_UNARY(T, Pair, hcos, h2cos, cosf(a))                       \
  HIPCLAIM_UNARY(T, Pair, hexp, h2exp, expf(a))                       \
  HIPCLAIM_UNARY(T, Pair, hexp2, h2exp2, exp2f(a))                    \
  HIPCLAIM_UNARY(T, Pair, hexp10, h2exp10, exp10f(a))                 \
  HIPCLAIM_UNARY(T, Pair, hlog, h2log, logf(a))                       \
  HIPCLAIM_UNARY(T, Pair, hlog2, h2log2, log2f(a))                    \
  HIPCLAIM_UNARY(T, Pair, hlog10, h2log10, log10f(a))                 \
  HIPCLAIM_UNARY(T, Pair, hrcp, h2rcp, 1 / a)                         \
  HIPCLAIM_UNARY(T, Pair, hsqrt, h2sqrt, sqrtf(a))                    \
  HIPCLAIM_UNARY(T, Pair, hrsqrt, h2rsqrt, rsqrtf(a))                 \
  HIPCLAIM_LAZY bool __hisnan(T a) { return isnan(float(a)); }        \
  HIPCLAIM_LAZY Truth __hisinf(T a) { return bool(isinf(float(a))); } \
  HIPCLAIM_LAZY T __hfma(T a, T b, T c) {                             \
    return T(fma(Wide(float(a)), Wide(float(b)), Wide(float(c))));    \
  }                                                                   \
  HIPCLAIM_LAZY Pair __hfma2(Pair a, Pair b, Pair c) {                \
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};            \
  }                                                                   \
  HIPCLAIM_LAZY Pair __h2div(Pair a, Pair b) { return a / b; }        \
  HIPCLAIM_LAZY float __low2float(Pair a) { return a.x; }             \
  HIPCLAIM_LAZY float __high2float(Pair a) { return a.y; }            \
  HIPCLAIM_LAZY Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; } \
  HIPCLAIM_ATOMIC_ADD(T, ptx_type, "+h")                              \
  HIPCLAIM_ATOMIC_ADD(Pair, ptx_type "x2", "+r")

// The conversions, whose names hold that of the type: __float2half, __float2bfloat16.
#define HIPCLAIM_CONVERSIONS(T, Pair, name, to_whole)                                       \
  HIPCLAIM_LAZY T __float2##name(float a) { return T(a); }                                  \
  HIPCLAIM_LAZY T __float2##name##_rn(float a) { return T(a); }                             \
  HIPCLAIM_LAZY T __double2##name(double a) { return T(a); }                                \
  HIPCLAIM_LAZY T __int2##name##_rn(int a) { return T(a); }                                 \
  HIPCLAIM_LAZY T __uint2##name##_rn(unsigned a) { return T(a); }                           \
  HIPCLAIM_LAZY float __##name##2float(T a) { return a; }                                   \
  HIPCLAIM_LAZY int __##name##2int_rn(T a) { return int(to_whole(float(a))); }              \
  HIPCLAIM_LAZY int __##name##2int_rz(T a) { return int(float(a)); }                        \
  HIPCLAIM_LAZY short __##name##_as_short(T a) { return __hipclaim::bits_as<short>(a); }    \
  HIPCLAIM_LAZY ushort __##name##_as_ushort(T a) { return __hipclaim::bits_as<ushort>(a); } \
  HIPCLAIM_LAZY T __short_as_##name(short a) { return __hipclaim::bits_as<T>(a); }          \
  HIPCLAIM_LAZY T __ushort_as_##name(ushort a) { return __hipclaim::bits_as<T>(a); }        \
  HIPCLAIM_LAZY T __low2##name(Pair a) { return a.x; }                                      \
  HIPCLAIM_LAZY T __high2##name(Pair a) { return a.y; }                                     \
  HIPCLAIM_LAZY Pair make_##name##2(T a, T b) { return {a, b}; }                            \
  HIPCLAIM_LAZY Pair __halves2##name##2(T a, T b) { return {a, b}; }                        \
  HIPCLAIM_LAZY Pair __##name##2##name##2(T a) { return {a, a}; }                           \
  HIPCLAIM_LAZY Pair __low2##name##2(Pair a) { return {a.x, a.x}; }                         \
  HIPCLAIM_LAZY Pair __high2##name##2(Pair a) { return {a.y, a.y}; }                        \
  HIPCLAIM_LAZY Pair __lows2##name##2(Pair a, Pair b) { return {a.x, b.x}; }                \
  HIPCLAIM_LAZY Pair __highs2##name##2(Pair a, Pair b) { return {a.y, b.y}; }               \
  HIPCLAIM_LAZY Pair __float2##name##2_rn(float a) { return {T(a), T(a)}; }                 \
  HIPCLAIM_LAZY Pair __floats2##name##2_rn(float a, float b) { return {T(a), T(b)}; }       \
  HIPCLAIM_LAZY Pair __float22##name##2_rn(HIP_vector_type<float, 2> a) {                   \
    return {T(a.x), T(a.y)};                                                                \
  }                                                                                         \
  HIPCLAIM_LAZY HIP_vector_type<float, 2> __##name##22float2(Pair a) {                      \
    return {float(a.x), float(a.y)};                                                        \
  }

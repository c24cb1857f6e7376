// The overloads and the builtins of Clang that HIP kernels use, and NVRTC lacks.
#pragma once

namespace __hipclaim {

template <class A, class B, class Result>
using if_mixed =
    std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B> && !std::is_same_v<A, B>,
                     Result>;

// <cmath> computes in double unless all the arguments are floats.
template <class... T>
using if_promoted =
    std::enable_if_t<(std::is_arithmetic_v<T> && ...) && !(std::is_same_v<T, float> && ...),
                     double>;

}  // namespace __hipclaim

// As in HIP, numbers of two types meet as doubles. CUDA's own overloads come before these.
template <class A, class B>
constexpr __hipclaim::if_mixed<A, B, double> min(A a, B b) {
  return double(b) < double(a) || a != a ? double(b) : double(a);
}
template <class A, class B>
constexpr __hipclaim::if_mixed<A, B, double> max(A a, B b) {
  return double(b) > double(a) || a != a ? double(b) : double(a);
}

// With two type parameters, so that a source's own template is preferred.
template <class A, class B, std::enable_if_t<std::is_class_v<A> && std::is_same_v<A, B>, int> = 0>
constexpr A min(A a, B b) {
  return a < b ? a : b;
}
template <class A, class B, std::enable_if_t<std::is_class_v<A> && std::is_same_v<A, B>, int> = 0>
constexpr A max(A a, B b) {
  return a > b ? a : b;
}

#define HIPCLAIM_PROMOTE(name)                         \
  template <class... T>                                \
  __hipclaim::if_promoted<T...> name(T... arguments) { \
    return name(double(arguments)...);                 \
  }
HIPCLAIM_PROMOTE(atan2)
HIPCLAIM_PROMOTE(ceil)
HIPCLAIM_PROMOTE(copysign)
HIPCLAIM_PROMOTE(cos)
HIPCLAIM_PROMOTE(exp)
HIPCLAIM_PROMOTE(exp2)
HIPCLAIM_PROMOTE(fabs)
HIPCLAIM_PROMOTE(floor)
HIPCLAIM_PROMOTE(fma)
HIPCLAIM_PROMOTE(fmax)
HIPCLAIM_PROMOTE(fmin)
HIPCLAIM_PROMOTE(fmod)
HIPCLAIM_PROMOTE(hypot)
HIPCLAIM_PROMOTE(log)
HIPCLAIM_PROMOTE(log10)
HIPCLAIM_PROMOTE(log2)
HIPCLAIM_PROMOTE(pow)
HIPCLAIM_PROMOTE(round)
HIPCLAIM_PROMOTE(rsqrt)
HIPCLAIM_PROMOTE(sin)
HIPCLAIM_PROMOTE(sqrt)
HIPCLAIM_PROMOTE(tanh)
#undef HIPCLAIM_PROMOTE

// CUDA's own overloads serve its own types.
template <class T>
T __ldg(const T* address) {
  return *address;
}
template <class T>
T __builtin_nontemporal_load(const T* address) {
  return *address;
}
template <class T>
void __builtin_nontemporal_store(typename std::type_identity<T>::type value, T* address) {
  *address = value;
}

#define __builtin_inff() INFINITY
#define __builtin_inf() HUGE_VAL
#define __builtin_huge_valf() INFINITY
#define __builtin_huge_val() HUGE_VAL
#define __builtin_nanf(payload) NAN
#define __builtin_nan(payload) double(NAN)
#define __builtin_isnan isnan
#define __builtin_isinf isinf
#define __builtin_isfinite isfinite
#define __builtin_copysign copysign
#define __builtin_copysignf copysignf
#define __builtin_expf expf
#define __builtin_fabs fabs
#define __builtin_fabsf fabsf
#define __builtin_fma fma
#define __builtin_fmaf fmaf
#define __builtin_fmax fmax
#define __builtin_fmaxf fmaxf
#define __builtin_fmin fmin
#define __builtin_fminf fminf
#define __builtin_logf logf
#define __builtin_sqrt sqrt
#define __builtin_sqrtf sqrtf
#define __builtin_clz __clz
#define __builtin_clzll __clzll
#define __builtin_ctz(bits) (__ffs(bits) - 1)
#define __builtin_ctzll(bits) (__ffsll(bits) - 1)
#define __builtin_popcount __popc
#define __builtin_popcountll __popcll
#define __builtin_memcpy memcpy
#define __builtin_memset memset
#define __builtin_trap __trap

inline void abort() { __trap(); }

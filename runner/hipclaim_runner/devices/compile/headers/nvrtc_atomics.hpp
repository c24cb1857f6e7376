// The atomics that HIP has and CUDA lacks. Where CUDA has an overload, it beats these templates.
//
// None is a loop round atomicCAS: in such a loop a lane yields, the rest of its warp runs ahead,
// and a later shuffle finds the warp in pieces.
#pragma once

namespace __hipclaim {

template <class T>
using operand = typename std::type_identity<T>::type;
template <class T>
using if_word = std::enable_if_t<std::is_arithmetic_v<T> && sizeof(T) >= 4, T>;
template <class T>
using Unsigned = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
template <class T>
using Signed = std::make_signed_t<Unsigned<T>>;

}  // namespace __hipclaim

// One of CUDA's atomics, on the same bits taken as a Word.
#define HIPCLAIM_AS(Word, atomic)                                                \
  __hipclaim::bits_as<T>(atomic(reinterpret_cast<__hipclaim::Word<T>*>(address), \
                                __hipclaim::bits_as<__hipclaim::Word<T>>(value)))
#define HIPCLAIM_BITWISE(name)                                            \
  template <class T>                                                      \
  __hipclaim::if_word<T> name(T* address, __hipclaim::operand<T> value) { \
    return HIPCLAIM_AS(Unsigned, name);                                   \
  }
HIPCLAIM_BITWISE(atomicExch)
HIPCLAIM_BITWISE(atomicAnd)
HIPCLAIM_BITWISE(atomicOr)
HIPCLAIM_BITWISE(atomicXor)
#undef HIPCLAIM_BITWISE

template <class T>
std::enable_if_t<std::is_integral_v<T> && sizeof(T) == 8, T> atomicAdd(
    T* address, __hipclaim::operand<T> value) {
  return HIPCLAIM_AS(Unsigned, atomicAdd);
}
template <class T>
__hipclaim::if_word<T> atomicSub(T* address, __hipclaim::operand<T> value) {
  return atomicAdd(address, -value);
}

// Positive floats are ordered as their bits are, and negative ones the other way round.
#define HIPCLAIM_EXTREME(name, opposite)                                  \
  template <class T>                                                      \
  __hipclaim::if_word<T> name(T* address, __hipclaim::operand<T> value) { \
    if constexpr (std::is_floating_point_v<T>) {                          \
      if (isnan(value)) return *static_cast<volatile T*>(address);        \
      if (signbit(value)) return HIPCLAIM_AS(Unsigned, opposite);         \
    }                                                                     \
    if constexpr (std::is_signed_v<T>) {                                  \
      return HIPCLAIM_AS(Signed, name);                                   \
    } else {                                                              \
      return HIPCLAIM_AS(Unsigned, name);                                 \
    }                                                                     \
  }
HIPCLAIM_EXTREME(atomicMin, atomicMax)
HIPCLAIM_EXTREME(atomicMax, atomicMin)
#undef HIPCLAIM_EXTREME
#undef HIPCLAIM_AS

template <class T>
__hipclaim::if_word<T> atomicCAS(T* address, __hipclaim::operand<T> expected,
                                 __hipclaim::operand<T> wanted) {
  using __hipclaim::bits_as;
  using Word = __hipclaim::Unsigned<T>;
  Word* word = reinterpret_cast<Word*>(address);
  return bits_as<T>(atomicCAS(word, bits_as<Word>(expected), bits_as<Word>(wanted)));
}

#define HIPCLAIM_ALIAS(name, atomic)                                    \
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>> \
  T name(T* address, __hipclaim::operand<T> value) {                    \
    return atomic(address, value);                                      \
  }
HIPCLAIM_ALIAS(atomicAddNoRet, atomicAdd)
HIPCLAIM_ALIAS(safeAtomicAdd, atomicAdd)
HIPCLAIM_ALIAS(unsafeAtomicAdd, atomicAdd)
HIPCLAIM_ALIAS(unsafeAtomicMin, atomicMin)
HIPCLAIM_ALIAS(unsafeAtomicMax, atomicMax)
#undef HIPCLAIM_ALIAS

// Clang's scoped atomics. Every order and scope is taken as the strongest within one GPU.
#ifndef __ATOMIC_RELAXED
#define __ATOMIC_RELAXED 0
#define __ATOMIC_CONSUME 1
#define __ATOMIC_ACQUIRE 2
#define __ATOMIC_RELEASE 3
#define __ATOMIC_ACQ_REL 4
#define __ATOMIC_SEQ_CST 5
#endif
#define __HIP_MEMORY_SCOPE_SINGLETHREAD 1
#define __HIP_MEMORY_SCOPE_WAVEFRONT 2
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5

namespace __hipclaim {

template <class Access>
auto in_order(int order, Access access) {
  if (order != __ATOMIC_RELAXED) __threadfence();
  auto result = access();
  if (order != __ATOMIC_RELAXED) __threadfence();
  return result;
}

}  // namespace __hipclaim

template <class T>
T __hip_atomic_load(const T* address, int order, int) {
  return __hipclaim::in_order(order, [=] { return *static_cast<const volatile T*>(address); });
}

#define HIPCLAIM_SCOPED(name, atomic)                                           \
  template <class T>                                                            \
  T name(T* address, __hipclaim::operand<T> value, int order, int) {            \
    return __hipclaim::in_order(order, [=] { return atomic(address, value); }); \
  }
HIPCLAIM_SCOPED(__hip_atomic_store, atomicExch)
HIPCLAIM_SCOPED(__hip_atomic_exchange, atomicExch)
HIPCLAIM_SCOPED(__hip_atomic_fetch_add, atomicAdd)
HIPCLAIM_SCOPED(__hip_atomic_fetch_min, atomicMin)
HIPCLAIM_SCOPED(__hip_atomic_fetch_max, atomicMax)
HIPCLAIM_SCOPED(__hip_atomic_fetch_and, atomicAnd)
HIPCLAIM_SCOPED(__hip_atomic_fetch_or, atomicOr)
HIPCLAIM_SCOPED(__hip_atomic_fetch_xor, atomicXor)
#undef HIPCLAIM_SCOPED

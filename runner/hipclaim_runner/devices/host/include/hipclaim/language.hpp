// HIP's keywords and built-in variables.
#pragma once

#include <hipclaim/coordinates.hpp>
#include <hipclaim/integers.hpp>

#include "abi.hpp"

#define __HIPCC__ 1
#define __HIPCC_RTC__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __HIPCLAIM_HOST__ 1
#define HIP_VERSION_MAJOR 6
#define HIP_VERSION_MINOR 3
#define HIP_VERSION_PATCH 0
#define HIP_VERSION 60300000

#define __host__
#define __device__
#define __constant__
#define __managed__
#define __grid_constant__
#define __align__(bytes) __attribute__((aligned(bytes)))
// Empty, because standard headers write __attribute__((__noinline__)).
#define __noinline__

// g++ refuses a second `inline`, where clang only warns.
#ifdef HIPCLAIM_SOURCE_SAYS_INLINE
#define __forceinline__ __attribute__((always_inline))
#else
#define __forceinline__ inline __attribute__((always_inline))
#endif

// The one storage class that may also follow `static` or `extern`. See objects.py for the rest.
#define __shared__ thread_local
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

#ifdef __clang__
#define __global__ __attribute__((noinline))
#else
#define __global__ __attribute__((noipa))
#endif

// Leaves the bound where objects.py can read it: as that many bytes of padding before the kernel,
// or else, rounded up, as a quarter of its alignment.
#if defined(__x86_64__) && !defined(__clang__)
#define HIPCLAIM_BOUND(threads) patchable_function_entry((threads), (threads))
#else
#define HIPCLAIM_BOUND(threads) aligned(4 << (32 - __builtin_clz(((threads) - 1) | 31)))
#endif
#define __launch_bounds__(threads, ...) __attribute__((HIPCLAIM_BOUND(threads)))
#define amdgpu_flat_work_group_size(least, most) HIPCLAIM_BOUND(most)

// C++ does not allow `thread_local alignas(16) float tile[4]`, but does allow an attribute there.
#define alignas(...) __attribute__((aligned(::hipclaim::alignment<__VA_ARGS__>())))

#ifndef __clang__
// g++ would ignore this attribute and make a scalar. The error sends the source to clang.
#define ext_vector_type(lanes) vector_size(ext_vector_type_needs_clang)
#define __ext_vector_type__ ext_vector_type
#define __builtin_assume(condition) ((void)0)
#define __builtin_nontemporal_load(address) (*(address))
#define __builtin_nontemporal_store(value, address) ((void)(*(address) = (value)))
#endif

// Unoptimised code inlines nothing else.
#define HIPCLAIM_INLINE inline __attribute__((always_inline))

// Out of sight of the checks on memory accesses.
#define HIPCLAIM_UNCHECKED __attribute__((no_sanitize("thread"), noinline))

namespace hipclaim {

template <class T>
constexpr size_t alignment() {
  return alignof(T);
}

template <size_t bytes>
constexpr size_t alignment() {
  return bytes;
}

// As a parameter's type, it takes no part in deduction, so that the argument is converted.
template <class T>
using Same = typename std::enable_if<true, T>::type;

template <class To, class From>
HIPCLAIM_INLINE constexpr To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

extern const int wave_size;

}  // namespace hipclaim

struct dim3 {
  uint32_t x, y, z;
  constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;
using ullong = unsigned long long;

[[noreturn]] HIPCLAIM_INLINE void __trap() { __builtin_trap(); }
inline long long clock64() { return hipclaim_clock(); }
inline long long wall_clock64() { return hipclaim_clock(); }

// Hints to a GPU's caches. Those that bypass a cache may be polling, and so count as fences.
#define HIPCLAIM_LOAD(name, before)          \
  template <class T>                         \
  HIPCLAIM_INLINE T name(const T* address) { \
    before;                                  \
    return *address;                         \
  }
#define HIPCLAIM_STORE(name)                                       \
  template <class T>                                               \
  HIPCLAIM_INLINE void name(T* address, hipclaim::Same<T> value) { \
    *address = value;                                              \
  }
HIPCLAIM_LOAD(__ldg, )
HIPCLAIM_LOAD(__ldca, )
HIPCLAIM_LOAD(__ldcs, )
HIPCLAIM_LOAD(__ldlu, )
HIPCLAIM_LOAD(__ldcg, hipclaim_atomic(nullptr, 0))
HIPCLAIM_LOAD(__ldcv, hipclaim_atomic(nullptr, 0))
HIPCLAIM_STORE(__stwb)
HIPCLAIM_STORE(__stcg)
HIPCLAIM_STORE(__stcs)
HIPCLAIM_STORE(__stwt)

// <hip/hip_fp16.h>. CUDA's own header is part of the toolkit, which we do not require.
#pragma once

#include <hipclaim/narrow.hpp>

struct __half_raw {
  ushort x;
};

// A template only so that __half and _Float16 are distinct types, as they are in HIP.
template <int Which>
struct __hip_half {
  ushort __x;
  __hip_half() = default;
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, float>>>
  __hip_half(T value) {
    if constexpr (std::is_same_v<T, double>) {
      asm("cvt.rn.f16.f64 %0, %1;" : "=h"(__x) : "d"(value));
    } else {
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(__x) : "f"(float(value)));
    }
  }
  constexpr __hip_half(__half_raw raw) : __x(raw.x) {}
  operator __half_raw() const { return {__x}; }
  operator float() const volatile {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(__x));
    return value;
  }
  operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(__x));
    return value;
  }
  // A template, so that the class stays trivially copyable.
  template <class = void>
  void operator=(__hip_half other) volatile {
    __x = other.__x;
  }
  HIPCLAIM_NARROW_OPERATORS(__hip_half)
};

using __half = __hip_half<0>;
using _Float16 = __hip_half<1>;
using __fp16 = _Float16;

HIPCLAIM_PAIR(__half2, __half)
HIPCLAIM_INTRINSICS(__half, __half2, "f16", double, bool)
HIPCLAIM_CONVERSIONS(__half, __half2, half, truncf)  // HIP's __half2int_rn does not round.

using half = __half;
using half2 = __half2;

#define HIPCLAIM_DIRECTED(name, mode)                               \
  HIPCLAIM_LAZY __half name(float value) {                          \
    __half_raw raw;                                                 \
    asm("cvt." mode ".f16.f32 %0, %1;" : "=h"(raw.x) : "f"(value)); \
    return raw;                                                     \
  }
HIPCLAIM_DIRECTED(__float2half_rz, "rz")
HIPCLAIM_DIRECTED(__float2half_rd, "rm")
HIPCLAIM_DIRECTED(__float2half_ru, "rp")
#undef HIPCLAIM_DIRECTED

// <hip/hip_bf16.h>; and for NVRTC <hip/hip_bfloat16.h>, which hiprtc has built in.
#pragma once

#include <hipclaim/narrow.hpp>

namespace __hipclaim {

// To nearest, ties to even. A NaN stays one, whichever bits its payload has.
inline __device__ ushort to_bfloat16(float value) {
  unsigned bits = __float_as_uint(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return bits >> 16 | 0x40;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline __device__ float from_bfloat16(unsigned bits) { return __uint_as_float(bits << 16); }

}  // namespace __hipclaim

struct __hip_bfloat16_raw {
  ushort x;
};

struct __hip_bfloat16 {
  ushort __x;
  __hip_bfloat16() = default;
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, float>>>
  __device__ __hip_bfloat16(T value) : __x(__hipclaim::to_bfloat16(float(value))) {}
  constexpr __device__ __hip_bfloat16(__hip_bfloat16_raw raw) : __x(raw.x) {}
  __device__ operator __hip_bfloat16_raw() const { return {__x}; }
  __device__ operator float() const { return __hipclaim::from_bfloat16(__x); }
  HIPCLAIM_NARROW_OPERATORS(__hip_bfloat16)
};

HIPCLAIM_PAIR(__hip_bfloat162, __hip_bfloat16)
HIPCLAIM_INTRINSICS(__hip_bfloat16, __hip_bfloat162, "bf16")
HIPCLAIM_CONVERSIONS(__hip_bfloat16, __hip_bfloat162, bfloat16)

#ifdef __CUDACC_RTC__
using __nv_bfloat16 = __hip_bfloat16;
using __nv_bfloat162 = __hip_bfloat162;

struct hip_bfloat16 {
  ushort data;
  enum truncate_t { truncate };
  hip_bfloat16() = default;
  explicit hip_bfloat16(float value) : data(__hipclaim::to_bfloat16(value)) {}
  hip_bfloat16(float value, truncate_t) : data(__float_as_uint(value) >> 16 | isnan(value)) {}
  static hip_bfloat16 round_to_bfloat16(float value) { return hip_bfloat16(value); }
  static hip_bfloat16 round_to_bfloat16(float value, truncate_t) { return {value, truncate}; }
  hip_bfloat16& operator=(float value) { return *this = hip_bfloat16(value); }
  operator float() const { return __hipclaim::from_bfloat16(data); }
  HIPCLAIM_NARROW_OPERATORS(hip_bfloat16)
};

HIPCLAIM_ATOMIC_ADD(hip_bfloat16, "bf16", "+h")
#endif

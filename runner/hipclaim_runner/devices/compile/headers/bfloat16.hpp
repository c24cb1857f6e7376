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

// From a wider type HIP rounds twice, and makes up for it where the first was away from zero.
template <class T>
__device__ float on_the_way(T value) {
  const float nearest = float(value);
  if constexpr (std::is_arithmetic_v<T> && sizeof(T) >= 4 && !std::is_same_v<T, float>) {
    if (fabs(double(nearest)) > fabs(double(value)))
      return __uint_as_float((__float_as_uint(nearest) - 1) | 1);
  }
  return nearest;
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
  __device__ __hip_bfloat16(T value)
      : __x(__hipclaim::to_bfloat16(__hipclaim::on_the_way(value))) {}
  constexpr __device__ __hip_bfloat16(__hip_bfloat16_raw raw) : __x(raw.x) {}
  __device__ operator __hip_bfloat16_raw() const { return {__x}; }
  __device__ operator float() const { return __hipclaim::from_bfloat16(__x); }
  HIPCLAIM_NARROW_OPERATORS(__hip_bfloat16)
};

HIPCLAIM_PAIR(__hip_bfloat162, __hip_bfloat16)
HIPCLAIM_INTRINSICS(__hip_bfloat16, __hip_bfloat162, "bf16", float, int)
HIPCLAIM_CONVERSIONS(__hip_bfloat16, __hip_bfloat162, bfloat16, rintf)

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

// For these two types, HIP's `<=` is "not greater", which is true of NaN.
template <class T, class = std::enable_if_t<std::__is_one_of<T, __half, hip_bfloat16>>>
bool operator<=(const T& a, const T& b) {
  return !(float(a) > float(b));
}
template <class T, class = std::enable_if_t<std::__is_one_of<T, __half, hip_bfloat16>>>
bool operator>=(const T& a, const T& b) {
  return !(float(a) < float(b));
}
#endif

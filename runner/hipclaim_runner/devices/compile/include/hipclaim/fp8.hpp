// <hip/hip_fp8.h>, on every device. It rounds and saturates as gfx942 and gfx1201 do.
#pragma once

// The guard of HIP's own header, where a release of hiprtc builds that in.
#ifndef _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_FP8_H_

// As in HIP, a GPU with instructions for one family of formats lacks the other.
#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__)
#define HIP_FP8_TYPE_OCP 0
#else
#define HIP_FP8_TYPE_OCP 1
#endif
#if defined(__gfx1200__) || defined(__gfx1201__)
#define HIP_FP8_TYPE_FNUZ 0
#else
#define HIP_FP8_TYPE_FNUZ 1
#endif

// The source's defines are in force here: every name is reserved or standard.
enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };
using __hip_fp8_storage_t = unsigned char;
using __hip_fp8x2_storage_t = unsigned short;
using __hip_fp8x4_storage_t = unsigned;

namespace __hipclaim {

struct __Format8 {
  int __fraction_bits, __bias;
  unsigned __largest;  // The code of the largest finite number.
  bool __is_fnuz;      // It has one zero, no infinity, and one NaN in the place of minus zero.

  constexpr __device__ __Format8(__hip_fp8_interpretation_t __kind)
      : __fraction_bits(__kind & 1 ? 2 : 3),
        __bias((__kind & 1 ? 15 : 7) + (__kind >> 1)),
        __largest(__kind == __HIP_E4M3   ? 0x7E
                  : __kind == __HIP_E5M2 ? 0x7B
                                         : 0x7F),
        __is_fnuz(__kind >> 1) {}

  __device__ float __decode(unsigned __code) const {
    const unsigned __size = __code & 0x7F, __unit = 1 << __fraction_bits;
    const int __exponent = __size >> __fraction_bits;
    const unsigned __digits = __exponent ? __unit + __size % __unit : __size;
    float __value = ldexpf(__digits, (__exponent ? __exponent : 1) - __bias - __fraction_bits);
    if (__size > __largest) __value = __size == 0x7C ? INFINITY : NAN;
    return __is_fnuz && __code == 0x80 ? NAN : __code & 0x80 ? -__value : __value;
  }

  // A double is converted in software, which also saturates an infinity, or in FNUZ a NaN, and lets
  // nothing above the largest number round down to it.
  template <class _Real>
  __device__ unsigned char __encode(_Real __value, bool __saturates) const {
    constexpr bool __in_software = sizeof(_Real) == 8;
    const double __size = fabs(double(__value));
    const unsigned __sign = __double_as_longlong(__value) < 0 ? 0x80 : 0;
    if (__size != __size && !(__in_software && __is_fnuz))
      return __is_fnuz ? 0x80 : __sign | (__fraction_bits == 2 && !__in_software ? 0x7E : 0x7F);
    unsigned __code = __largest + 1;
    if (__size <= (__in_software ? __decode(__largest) : 0x1p17f)) {
      const int __least = 1 - __bias,
                __exponent = __size < ldexp(1.0, __least) ? __least : ilogb(__size);
      __code = ((__exponent - __least) << __fraction_bits) +
               int(rint(ldexp(__size, __fraction_bits - __exponent)));
    }
    if (__code > __largest)
      __code = __largest + !(__saturates && (__in_software || __size < INFINITY));
    return __is_fnuz && !__code ? 0 : __sign | __code;
  }
};

}  // namespace __hipclaim

#define HIPCLAIM_TO_FP8(_One, _Two, _Scalar, _Pair, _Real, _Widened, _Halves)                  \
  inline __device__ __hip_fp8_storage_t _One(_Scalar __value, __hip_saturation_t __saturation, \
                                             __hip_fp8_interpretation_t __kind) {              \
    return __hipclaim::__Format8(__kind).__encode(_Real(_Widened(__value)), __saturation);     \
  }                                                                                            \
  inline __device__ __hip_fp8x2_storage_t _Two(_Pair __pair, __hip_saturation_t __saturation,  \
                                               __hip_fp8_interpretation_t __kind) {            \
    const _Halves __both(__pair);                                                              \
    return _One(__both.x, __saturation, __kind) | _One(__both.y, __saturation, __kind) << 8;   \
  }
HIPCLAIM_TO_FP8(__hip_cvt_float_to_fp8, __hip_cvt_float2_to_fp8x2, float, float2, float, float,
                float2)
HIPCLAIM_TO_FP8(__hip_cvt_double_to_fp8, __hip_cvt_double2_to_fp8x2, double, double2, double,
                double, double2)
HIPCLAIM_TO_FP8(__hip_cvt_halfraw_to_fp8, __hip_cvt_halfraw2_to_fp8x2, __half_raw, __half2_raw,
                float, __half, __half2)
HIPCLAIM_TO_FP8(__hip_cvt_bfloat16raw_to_fp8, __hip_cvt_bfloat16raw2_to_fp8x2, __hip_bfloat16_raw,
                __hip_bfloat162_raw, float, __hip_bfloat16, __hip_bfloat162)
#undef HIPCLAIM_TO_FP8

inline __device__ __half_raw __hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t __code,
                                                      __hip_fp8_interpretation_t __kind) {
  return __half(__hipclaim::__Format8(__kind).__decode(__code));
}

inline __device__ __half2_raw __hip_cvt_fp8x2_to_halfraw2(__hip_fp8x2_storage_t __codes,
                                                          __hip_fp8_interpretation_t __kind) {
  return __half2(__half(__hip_cvt_fp8_to_halfraw(__codes, __kind)),
                 __half(__hip_cvt_fp8_to_halfraw(__codes >> 8, __kind)));
}

namespace __hipclaim {

template <__hip_fp8_interpretation_t _Kind>
struct __Fp8 {
  __hip_fp8_storage_t __x;
  static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE;
  static constexpr __hip_fp8_interpretation_t __default_interpret = _Kind;

  __Fp8() = default;
  __device__ __Fp8(double __value) : __x(__Format8(_Kind).__encode(__value, true)) {}
  template <class _Tp,
            std::enable_if_t<(std::is_arithmetic_v<_Tp> && !std::is_same_v<_Tp, double>) ||
                                 std::is_same_v<_Tp, __half> || std::is_same_v<_Tp, __hip_bfloat16>,
                             int> = 0>
  __device__ __Fp8(_Tp __value) : __x(__Format8(_Kind).__encode(float(__value), true)) {}

  __device__ operator float() const { return __Format8(_Kind).__decode(__x); }
  __device__ operator double() const { return float(*this); }
  __device__ operator __half() const { return __half(__Format8(_Kind).__decode(__x)); }
  __device__ operator __hip_bfloat16() const {
    return __hip_bfloat16(__Format8(_Kind).__decode(__x));
  }
  __device__ operator bool() const { return float(*this) != 0; }

  // It saturates, and makes 0 of NaN.
  template <class _Tp, std::enable_if_t<std::is_integral_v<_Tp>, int> = 0>
  __device__ operator _Tp() const {
    constexpr bool __has_sign = _Tp(-1) < 0;
    constexpr _Tp __most = ~0ull >> (64 - 8 * sizeof(_Tp) + __has_sign), __least = ~__most;
    const float __value = *this;
    if (__value != __value) return 0;
    return __value >= float(__most) ? __most : __value <= __least ? __least : _Tp(__value);
  }
};

template <__hip_fp8_interpretation_t _Kind>
struct __Fp8x2 {
  __hip_fp8x2_storage_t __x;

  __Fp8x2() = default;
  __device__ __Fp8x2(float2 __pair)
      : __x(__hip_cvt_float2_to_fp8x2(__pair, __HIP_SATFINITE, _Kind)) {}
  __device__ __Fp8x2(double2 __pair)
      : __x(__hip_cvt_double2_to_fp8x2(__pair, __HIP_SATFINITE, _Kind)) {}
  __device__ __Fp8x2(__half2 __pair) : __Fp8x2(__half22float2(__pair)) {}
  __device__ __Fp8x2(__hip_bfloat162 __pair) : __Fp8x2(__bfloat1622float2(__pair)) {}

  __device__ operator __half2() const { return __hip_cvt_fp8x2_to_halfraw2(__x, _Kind); }
  __device__ operator float2() const {
    return {__Format8(_Kind).__decode(__x & 0xFF), __Format8(_Kind).__decode(__x >> 8)};
  }
};

template <__hip_fp8_interpretation_t _Kind>
struct __Fp8x4 {
  __hip_fp8x4_storage_t __x;

  __Fp8x4() = default;
  __device__ __Fp8x4(float4 __all)
      : __x(__joined(float2(__all.x, __all.y), float2(__all.z, __all.w))) {}
  __device__ __Fp8x4(double4 __all)
      : __x(__joined(double2(__all.x, __all.y), double2(__all.z, __all.w))) {}
  // HIP puts the first pair in the upper half.
  __device__ __Fp8x4(__half2 __first, __half2 __second) : __x(__joined(__second, __first)) {}
  __device__ __Fp8x4(__hip_bfloat162 __first, __hip_bfloat162 __second)
      : __x(__joined(__second, __first)) {}

  __device__ operator float4() const {
    const __Format8 __format(_Kind);
    return {__format.__decode(__x & 0xFF), __format.__decode(__x >> 8 & 0xFF),
            __format.__decode(__x >> 16 & 0xFF), __format.__decode(__x >> 24)};
  }

 private:
  static __device__ unsigned __joined(__Fp8x2<_Kind> __low, __Fp8x2<_Kind> __high) {
    return __low.__x | unsigned(__high.__x) << 16;
  }
};

}  // namespace __hipclaim

// Structures, not aliases, since sources declare them ahead.
#define HIPCLAIM_FP8_TYPE(_Name, _Base, _Kind) \
  struct _Name : __hipclaim::_Base<_Kind> {    \
    using _Base::_Base;                        \
  };
#define HIPCLAIM_FP8_TYPES(_Name, _Kind)                 \
  HIPCLAIM_FP8_TYPE(__hip_fp8_##_Name, __Fp8, _Kind)     \
  HIPCLAIM_FP8_TYPE(__hip_fp8x2_##_Name, __Fp8x2, _Kind) \
  HIPCLAIM_FP8_TYPE(__hip_fp8x4_##_Name, __Fp8x4, _Kind)
#if HIP_FP8_TYPE_OCP
HIPCLAIM_FP8_TYPES(e4m3, __HIP_E4M3)
HIPCLAIM_FP8_TYPES(e5m2, __HIP_E5M2)
#endif
#if HIP_FP8_TYPE_FNUZ
HIPCLAIM_FP8_TYPES(e4m3_fnuz, __HIP_E4M3_FNUZ)
HIPCLAIM_FP8_TYPES(e5m2_fnuz, __HIP_E5M2_FNUZ)
#endif
#undef HIPCLAIM_FP8_TYPES
#undef HIPCLAIM_FP8_TYPE

#endif

// <limits>. In std itself, so that a source can specialise it; and therefore read only on an
// #include, as a source written for hiprtc has none and may bring its own.
#pragma once

// The source's defines are in force here: every name is reserved or standard.
namespace std {

template <class _Tp>
struct numeric_limits {
  static constexpr bool is_specialized = __hipclaim::is_integral_v<_Tp>;
  static constexpr bool is_integer = is_specialized, is_exact = is_specialized;
  static constexpr bool is_signed = __hipclaim::is_signed_v<_Tp>;
  static constexpr bool has_infinity = false, has_quiet_NaN = false, is_iec559 = false;
  static constexpr int radix = 2;
  static constexpr int digits = is_same_v<_Tp, bool> ? 1 : 8 * sizeof(_Tp) - is_signed;
  static constexpr _Tp max() {
    static_assert(is_specialized, "std::numeric_limits knows nothing of this type");
    return _Tp(~0ull >> (64 - digits));
  }
  static constexpr _Tp min() { return is_signed ? _Tp(-max() - 1) : _Tp(0); }
  static constexpr _Tp lowest() { return min(); }
  static constexpr _Tp epsilon() { return _Tp(0); }
  static constexpr _Tp denorm_min() { return _Tp(0); }
  static constexpr _Tp infinity() { return _Tp(0); }
  static constexpr _Tp quiet_NaN() { return _Tp(0); }
};
template <class _Tp>
struct numeric_limits<const _Tp> : numeric_limits<_Tp> {};

#define HIPCLAIM_LIMITS(_Tp, _Digits, _MaxExponent, _Max, _Min, _Epsilon)              \
  template <>                                                                          \
  struct numeric_limits<_Tp> {                                                         \
    static constexpr bool is_specialized = true, is_signed = true, is_iec559 = true;   \
    static constexpr bool is_integer = false, is_exact = false;                        \
    static constexpr bool has_infinity = true, has_quiet_NaN = true;                   \
    static constexpr int radix = 2, digits = _Digits;                                  \
    static constexpr int max_exponent = _MaxExponent, min_exponent = 3 - _MaxExponent; \
    static constexpr _Tp max() { return _Max; }                                        \
    static constexpr _Tp min() { return _Min; }                                        \
    static constexpr _Tp lowest() { return -_Max; }                                    \
    static constexpr _Tp epsilon() { return _Epsilon; }                                \
    static constexpr _Tp denorm_min() { return _Min * _Epsilon; }                      \
    static constexpr _Tp infinity() { return __builtin_bit_cast(float, 0x7f800000); }  \
    static constexpr _Tp quiet_NaN() { return __builtin_bit_cast(float, 0x7fc00000); } \
  };
HIPCLAIM_LIMITS(float, 24, 128, 0x1.fffffep127f, 0x1p-126f, 0x1p-23f)
HIPCLAIM_LIMITS(double, 53, 1024, 0x1.fffffffffffffp1023, 0x1p-1022, 0x1p-52)
#undef HIPCLAIM_LIMITS

}  // namespace std

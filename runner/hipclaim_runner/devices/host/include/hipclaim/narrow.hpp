// The 16-bit floating-point types. Each operation is done in float and rounded to nearest even.
#pragma once

namespace hipclaim {

// True of the 16-bit floating-point types.
template <class T>
constexpr bool is_narrow = false;

// Rounds to odd, so that rounding the result to 16 bits is the same as rounding `exact` itself.
inline float to_odd_float(double exact) {
  const float nearest = exact;
  if (nearest == exact || exact != exact) return nearest;
  return __uint_as_float((__float_as_uint(nearest) - (fabs(double{nearest}) > fabs(exact))) | 1);
}

struct Binary16 {
  static float on_the_way(double x) { return to_odd_float(x); }

#ifdef __F16C__
  typedef float Floats __attribute__((vector_size(16)));
  typedef short Shorts __attribute__((vector_size(16)));

  HIPCLAIM_INLINE static ushort encode(float x) {
    return Shorts(__builtin_ia32_vcvtps2ph(Floats{x}, 0))[0];
  }
#else
  static ushort encode(float x) {
    const uint bits = __float_as_uint(x), sign = bits >> 16 & 0x8000, size = bits & 0x7FFFFFFF;
    if (size > 0x7F800000) return sign | 0x7E00;
    if (size >= 0x47800000) return sign | 0x7C00;
    // Adding a half leaves a subnormal's rounded digits at the bottom of the sum.
    if (size < 0x38800000) return sign | (__float_as_uint(fabsf(x) + 0.5f) & 0x7FF);
    return sign | (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
  }
#endif

  HIPCLAIM_INLINE static float decode(ushort bits) {
    const uint sign = uint(bits & 0x8000) << 16, size = bits & 0x7FFF;
    if (size >= 0x7C00) return __uint_as_float(sign | 0x7F800000 | size << 13);
    if (size >= 0x400) return __uint_as_float(sign | ((size << 13) + 0x38000000));
    return __uint_as_float(sign | __float_as_uint(size * 0x1p-24f));
  }
};

struct Brain16 {
  // HIP rounds twice, and makes up for it only where the first rounding was away from zero.
  static float on_the_way(double x) {
    return fabs(double{float(x)}) > fabs(x) ? to_odd_float(x) : x;
  }

  HIPCLAIM_INLINE static ushort encode(float x) {
    const uint bits = __float_as_uint(x);
    return x != x ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  }

  HIPCLAIM_INLINE static float decode(ushort bits) { return __uint_as_float(uint{bits} << 16); }
};

// That of hip_bfloat16, which takes only floats.
struct OldBrain16 : Brain16 {
  static float on_the_way(double x) { return x; }
};

template <class T>
constexpr bool is_number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class Format, class T>
HIPCLAIM_INLINE ushort encode(T x) {
  if constexpr (std::is_same_v<T, float> || sizeof(T) <= 2)
    return Format::encode(float(x));
  else
    return Format::encode(Format::on_the_way(double(x)));
}

template <class Narrow>
HIPCLAIM_INLINE Narrow from_bits(ushort bits) {
  return bit_cast<Narrow>(bits);
}

template <class Narrow>
inline Narrow narrowed(double exact, Rounding mode) {
  const Narrow nearest(exact);
  if (!rounds_past(float(nearest), exact, mode)) return nearest;
  return from_bits<Narrow>(bit_cast<ushort>(nearest) + (fabsf(nearest) < fabs(exact) ? 1 : -1));
}

}  // namespace hipclaim

#ifdef __FLT16_MAX__
template <>
inline constexpr bool hipclaim::is_number<_Float16> = true;
template <>
inline constexpr bool hipclaim::is_narrow<_Float16> = true;
#ifdef __x86_64__
#define __fp16 _Float16
#endif
#endif

// Templates, so that `h * 2.0f` is a float product and `h * h` a 16-bit one, never ambiguous.
#define HIPCLAIM_NARROW_OPERATOR(op, assign)                                                 \
  template <class T, class = std::enable_if_t<hipclaim::is_narrow<T>>>                       \
  HIPCLAIM_INLINE T operator op(T a, T b) {                                                  \
    return T(float(a) op float(b));                                                          \
  }                                                                                          \
  template <class T, class = std::enable_if_t<hipclaim::is_narrow<T> && std::is_class_v<T>>> \
  HIPCLAIM_INLINE T& operator assign(T& a, hipclaim::Same<T> b) {                            \
    return a = a op b;                                                                       \
  }
#define HIPCLAIM_VOLATILE_OPERATOR(op, assign)                                               \
  template <class T, class = std::enable_if_t<hipclaim::is_narrow<T> && std::is_class_v<T>>> \
  HIPCLAIM_INLINE void operator assign(volatile T& a, hipclaim::Same<T> b) {                 \
    a = T(a) op b;                                                                           \
  }
HIPCLAIM_VOLATILE_OPERATOR(+, +=)
HIPCLAIM_VOLATILE_OPERATOR(*, *=)
HIPCLAIM_NARROW_OPERATOR(+, +=)
HIPCLAIM_NARROW_OPERATOR(-, -=)
HIPCLAIM_NARROW_OPERATOR(*, *=)
HIPCLAIM_NARROW_OPERATOR(/, /=)

#define HIPCLAIM_NARROW_TYPE(Name, Raw, Format, field)                                          \
  struct Name {                                                                                 \
    ushort field;                                                                               \
    enum truncate_t { truncate };                                                               \
    Name() = default;                                                                           \
    HIPCLAIM_INLINE constexpr Name(Raw raw) : field(raw.x) {}                                   \
    template <class T, std::enable_if_t<hipclaim::is_number<T>, int> = 0>                       \
    HIPCLAIM_INLINE Name(T x) : field(hipclaim::encode<hipclaim::Format>(x)) {}                 \
    template <class T, std::enable_if_t<hipclaim::is_narrow<T> && std::is_class_v<T>, int> = 0> \
    HIPCLAIM_INLINE explicit Name(T x) : Name(float(x)) {}                                      \
    Name(float x, truncate_t) : Name(hipclaim::narrowed<Name>(x, hipclaim::Rounding::rz)) {}    \
    static Name round_to_bfloat16(float x) { return x; }                                        \
    HIPCLAIM_INLINE operator float() const { return hipclaim::Format::decode(field); }          \
    HIPCLAIM_INLINE operator Raw() const { return {field}; }                                    \
    template <class = void>                                                                     \
    HIPCLAIM_INLINE void operator=(const volatile Name& other) volatile {                       \
      field = other.field;                                                                      \
    }                                                                                           \
    template <class = void>                                                                     \
    HIPCLAIM_INLINE void operator=(Name&& other) volatile {                                     \
      field = other.field;                                                                      \
    }                                                                                           \
    HIPCLAIM_INLINE operator float() const volatile { return hipclaim::Format::decode(field); } \
    template <class T, std::enable_if_t<std::is_same_v<T, Name>, int> = 0>                      \
    HIPCLAIM_INLINE Name(const volatile T& other) : field(other.field) {}                       \
    HIPCLAIM_INLINE Name operator+() const { return *this; }                                    \
    HIPCLAIM_INLINE Name operator-() const { return Raw{ushort(field ^ 0x8000)}; }              \
    Name& operator++() { return *this = float(*this) + 1; }                                     \
    Name& operator--() { return *this = float(*this) - 1; }                                     \
    Name operator++(int) { return std::exchange(*this, Name(float(*this) + 1)); }               \
    Name operator--(int) { return std::exchange(*this, Name(float(*this) - 1)); }               \
  };

struct __half_raw {
  ushort x;
};
struct __hip_bfloat16_raw {
  ushort x;
};

struct __half;
struct __hip_bfloat16;
struct hip_bfloat16;
template <>
inline constexpr bool hipclaim::is_narrow<__half> = true;
template <>
inline constexpr bool hipclaim::is_narrow<__hip_bfloat16> = true;
template <>
inline constexpr bool hipclaim::is_narrow<hip_bfloat16> = true;

HIPCLAIM_NARROW_TYPE(__half, __half_raw, Binary16, __x)
HIPCLAIM_NARROW_TYPE(__hip_bfloat16, __hip_bfloat16_raw, Brain16, data)
HIPCLAIM_NARROW_TYPE(hip_bfloat16, __hip_bfloat16_raw, OldBrain16, data)

// For these two types, HIP's `<=` is "not greater", which is true of NaN.
#define HIPCLAIM_NARROW_NOT(op, opposite)                                       \
  template <class T, class = std::enable_if_t<std::is_same_v<T, __half> ||      \
                                              std::is_same_v<T, hip_bfloat16>>> \
  HIPCLAIM_INLINE bool operator op(T a, T b) {                                  \
    return !(float(a) opposite float(b));                                       \
  }
HIPCLAIM_NARROW_NOT(<=, >)
HIPCLAIM_NARROW_NOT(>=, <)

#define HIPCLAIM_PAIR_OPERATOR(Pair, op, assign)                                               \
  HIPCLAIM_INLINE friend Pair operator op(Pair a, Pair b) { return {a.x op b.x, a.y op b.y}; } \
  HIPCLAIM_INLINE Pair& operator assign(Pair b) { return *this = *this op b; }

#define HIPCLAIM_PAIR_TYPE(Pair, T, ...)                                          \
  struct alignas(4) Pair##_raw {                                                  \
    ushort x, y;                                                                  \
  };                                                                              \
  struct alignas(4) Pair {                                                        \
    T x, y;                                                                       \
    Pair() = default;                                                             \
    HIPCLAIM_INLINE constexpr Pair(T x, T y) : x(x), y(y) {}                      \
    constexpr Pair(Pair##_raw raw) : x(T##_raw{raw.x}), y(T##_raw{raw.y}) {}      \
    operator Pair##_raw() const { return hipclaim::bit_cast<Pair##_raw>(*this); } \
    HIPCLAIM_PAIR_OPERATOR(Pair, +, +=)                                           \
    HIPCLAIM_PAIR_OPERATOR(Pair, -, -=)                                           \
    HIPCLAIM_PAIR_OPERATOR(Pair, *, *=)                                           \
    HIPCLAIM_PAIR_OPERATOR(Pair, /, /=)                                           \
    Pair& operator++() { return *this += Pair(1, 1); }                            \
    Pair& operator--() { return *this -= Pair(1, 1); }                            \
    Pair operator++(int) { return std::exchange(*this, *this + Pair(1, 1)); }     \
    Pair operator--(int) { return std::exchange(*this, *this - Pair(1, 1)); }     \
    Pair operator+() const { return *this; }                                      \
    Pair operator-() const { return {-x, -y}; }                                   \
    __VA_ARGS__                                                                   \
    friend bool operator==(Pair a, Pair b) { return a.x == b.x && a.y == b.y; }   \
    friend bool operator!=(Pair a, Pair b) { return !(a == b); }                  \
  };
HIPCLAIM_PAIR_TYPE(__half2, __half, )
HIPCLAIM_PAIR_TYPE(__hip_bfloat162, __hip_bfloat16, operator float2() const { return {x, y}; })

inline bool operator<(__half2 a, __half2 b) { return a.x < b.x && a.y < b.y; }
inline bool operator>(__half2 a, __half2 b) { return b < a; }
inline bool operator<=(__half2 a, __half2 b) { return !(b < a); }
inline bool operator>=(__half2 a, __half2 b) { return !(a < b); }

using half = __half;
using half2 = __half2;

#include "narrow_functions.hpp"

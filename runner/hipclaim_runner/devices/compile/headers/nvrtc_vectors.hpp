// <hip/hip_vector_types.h>. Macros then make `float4` mean `__hip_float4`, and so on.
#pragma once

namespace __hipclaim {

// clang-format off
template <class T, unsigned N> struct Lanes;
template <class T> struct Lanes<T, 1> { T x; };
template <class T> struct alignas(2 * sizeof(T)) Lanes<T, 2> { T x, y; };
template <class T> struct Lanes<T, 3> { T x, y, z; };
template <class T> struct alignas(4 * sizeof(T)) Lanes<T, 4> { T x, y, z, w; };
// clang-format on

template <class Scalar, class Result>
using if_scalar = std::enable_if_t<std::is_convertible_v<Scalar, double>, Result>;

}  // namespace __hipclaim

template <class T, unsigned N>
struct HIP_vector_type : __hipclaim::Lanes<T, N> {
  using value_type = T;
  using Lanes = __hipclaim::Lanes<T, N>;

  HIP_vector_type() = default;
  template <class... U, class = std::enable_if_t<sizeof...(U) == N && (N > 1)>>
  constexpr HIP_vector_type(U... values) : Lanes{T(values)...} {}
  template <class U, __hipclaim::if_scalar<U, int> = 0>
  constexpr HIP_vector_type(U value) : Lanes{} {
    for (unsigned i = 0; i < N; ++i) (*this)[i] = T(value);
  }
  constexpr HIP_vector_type(uint3 index) : Lanes{T(index.x), T(index.y), T(index.z)} {}

  constexpr T& operator[](unsigned i) { return lane(*this, i); }
  constexpr const T& operator[](unsigned i) const { return lane(*this, i); }

 private:
  template <class Self>
  static constexpr auto& lane(Self& self, unsigned i) {
    // clang-format off
    if constexpr (N > 3) if (i == 3) return self.w;
    if constexpr (N > 2) if (i == 2) return self.z;
    if constexpr (N > 1) if (i == 1) return self.y;
    // clang-format on
    return self.x;
  }
};

#define HIPCLAIM_VECTOR HIP_vector_type<T, N>
#define HIPCLAIM_OPERATOR(op)                                                               \
  template <class T, unsigned N>                                                            \
  constexpr HIPCLAIM_VECTOR operator op(HIPCLAIM_VECTOR a, HIPCLAIM_VECTOR b) {             \
    for (unsigned i = 0; i < N; ++i) a[i] = a[i] op b[i];                                   \
    return a;                                                                               \
  }                                                                                         \
  template <class T, unsigned N, class U>                                                   \
  constexpr __hipclaim::if_scalar<U, HIPCLAIM_VECTOR> operator op(HIPCLAIM_VECTOR a, U b) { \
    return a op HIPCLAIM_VECTOR(b);                                                         \
  }                                                                                         \
  template <class T, unsigned N, class U>                                                   \
  constexpr __hipclaim::if_scalar<U, HIPCLAIM_VECTOR> operator op(U a, HIPCLAIM_VECTOR b) { \
    return HIPCLAIM_VECTOR(a) op b;                                                         \
  }                                                                                         \
  template <class T, unsigned N, class U>                                                   \
  constexpr HIPCLAIM_VECTOR& operator op## = (HIPCLAIM_VECTOR & a, U b) {                   \
    return a = a op b;                                                                      \
  }
HIPCLAIM_OPERATOR(+)
HIPCLAIM_OPERATOR(-)
HIPCLAIM_OPERATOR(*)
HIPCLAIM_OPERATOR(/)
HIPCLAIM_OPERATOR(%)
HIPCLAIM_OPERATOR(&)
HIPCLAIM_OPERATOR(|)
HIPCLAIM_OPERATOR(^)
HIPCLAIM_OPERATOR(<<)
HIPCLAIM_OPERATOR(>>)
#undef HIPCLAIM_OPERATOR
#undef HIPCLAIM_VECTOR

template <class T, unsigned N>
constexpr HIP_vector_type<T, N> operator-(HIP_vector_type<T, N> a) {
  return a * T(-1);
}
template <class T, unsigned N>
constexpr HIP_vector_type<T, N> operator~(HIP_vector_type<T, N> a) {
  return a ^ T(-1);
}
template <class T, unsigned N>
constexpr bool operator==(HIP_vector_type<T, N> a, HIP_vector_type<T, N> b) {
  for (unsigned i = 0; i < N; ++i) {
    if (a[i] != b[i]) return false;
  }
  return true;
}
template <class T, unsigned N>
constexpr bool operator!=(HIP_vector_type<T, N> a, HIP_vector_type<T, N> b) {
  return !(a == b);
}

// The size is a template's parameter, so that a type which no kernel uses is never instantiated.
#define HIPCLAIM_SIZE(name, T, size)                                                               \
  using __hip_##name##size = HIP_vector_type<T, size>;                                             \
  template <class... U, unsigned N = size>                                                         \
  constexpr std::enable_if_t<sizeof...(U) == size, HIP_vector_type<T, N>> __hip_make_##name##size( \
      U... values) {                                                                               \
    return HIP_vector_type<T, N>(values...);                                                       \
  }
#define HIPCLAIM_SIZES(name, T) \
  HIPCLAIM_SIZE(name, T, 1)     \
  HIPCLAIM_SIZE(name, T, 2) HIPCLAIM_SIZE(name, T, 3) HIPCLAIM_SIZE(name, T, 4)
HIPCLAIM_SIZES(char, char)
HIPCLAIM_SIZES(uchar, unsigned char)
HIPCLAIM_SIZES(short, short)
HIPCLAIM_SIZES(ushort, unsigned short)
HIPCLAIM_SIZES(int, int)
HIPCLAIM_SIZES(uint, unsigned)
HIPCLAIM_SIZES(long, long)
HIPCLAIM_SIZES(ulong, unsigned long)
HIPCLAIM_SIZES(longlong, long long)
HIPCLAIM_SIZES(ulonglong, unsigned long long)
HIPCLAIM_SIZES(float, float)
HIPCLAIM_SIZES(double, double)
#undef HIPCLAIM_SIZES
#undef HIPCLAIM_SIZE

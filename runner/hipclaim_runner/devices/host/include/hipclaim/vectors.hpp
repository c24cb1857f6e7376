// float4 and its kin, with HIP's operators and a GPU's alignment; and the built-in variables.
#pragma once

template <class T, unsigned rank>
struct HIP_vector_type;

#ifdef __clang__
// clang checks no alignment in a trivial copy. So a union of vectors cannot be copied.
#define HIPCLAIM_VECTOR_COPIES(...)                                                        \
  HIPCLAIM_INLINE constexpr HIP_vector_type(const HIP_vector_type& other) : __VA_ARGS__ {} \
  HIPCLAIM_INLINE HIP_vector_type& operator=(const HIP_vector_type& other) {               \
    __builtin_memmove(static_cast<void*>(this), &other, sizeof other);                     \
    return *this;                                                                          \
  }
#else
#define HIPCLAIM_VECTOR_COPIES(...)
#endif

// HIP also has the components as `data`.
#define HIPCLAIM_VECTOR_COMPONENTS(rank, ...) \
  union {                                     \
    struct {                                  \
      T __VA_ARGS__;                          \
    };                                        \
    T data[rank];                             \
  };

#define HIPCLAIM_VECTOR_MEMBERS                               \
  using value_type = T;                                       \
  HIP_vector_type() = default;                                \
  HIPCLAIM_INLINE T& operator[](size_t i) { return (&x)[i]; } \
  HIPCLAIM_INLINE const T& operator[](size_t i) const { return (&x)[i]; }

// The constructors take any numbers, so that `float2{1, n}` narrows without complaint, as in HIP.
template <class T>
struct HIP_vector_type<T, 1> {
  HIPCLAIM_VECTOR_COMPONENTS(1, x)
  HIPCLAIM_VECTOR_MEMBERS
  HIPCLAIM_INLINE constexpr HIP_vector_type(T x) : x(x) {}
};

template <class T>
struct alignas(2 * sizeof(T)) HIP_vector_type<T, 2> {
  HIPCLAIM_VECTOR_COMPONENTS(2, x, y)
  HIPCLAIM_VECTOR_MEMBERS
  HIPCLAIM_VECTOR_COPIES(x(other.x), y(other.y))
  HIPCLAIM_INLINE constexpr explicit HIP_vector_type(T all) : x(all), y(all) {}
  template <class X, class Y>
  HIPCLAIM_INLINE constexpr HIP_vector_type(X x, Y y) : x(x), y(y) {}
};

template <class T>
struct HIP_vector_type<T, 3> {
  HIPCLAIM_VECTOR_COMPONENTS(3, x, y, z)
  HIPCLAIM_VECTOR_MEMBERS
  HIPCLAIM_INLINE constexpr explicit HIP_vector_type(T all) : x(all), y(all), z(all) {}
  template <class X, class Y, class Z>
  HIPCLAIM_INLINE constexpr HIP_vector_type(X x, Y y, Z z) : x(x), y(y), z(z) {}
};

template <class T>
struct alignas(4 * sizeof(T)) HIP_vector_type<T, 4> {
  HIPCLAIM_VECTOR_COMPONENTS(4, x, y, z, w)
  HIPCLAIM_VECTOR_MEMBERS
  HIPCLAIM_VECTOR_COPIES(x(other.x), y(other.y), z(other.z), w(other.w))
  HIPCLAIM_INLINE constexpr explicit HIP_vector_type(T all) : x(all), y(all), z(all), w(all) {}
  template <class X, class Y, class Z, class W>
  HIPCLAIM_INLINE constexpr HIP_vector_type(X x, Y y, Z z, W w) : x(x), y(y), z(z), w(w) {}
};

#define HIPCLAIM_VECTOR_FUNCTION    \
  template <class T, unsigned rank> \
  HIPCLAIM_INLINE
#define HIPCLAIM_VECTOR HIP_vector_type<T, rank>

#define HIPCLAIM_VECTOR_OPERATOR(op, assign)                                                     \
  HIPCLAIM_VECTOR_FUNCTION HIPCLAIM_VECTOR& operator assign(HIPCLAIM_VECTOR& a,                  \
                                                            const HIPCLAIM_VECTOR& b) {          \
    a.x assign b.x;                                                                              \
    if constexpr (rank > 1) a.y assign b.y;                                                      \
    if constexpr (rank > 2) a.z assign b.z;                                                      \
    if constexpr (rank > 3) a.w assign b.w;                                                      \
    return a;                                                                                    \
  }                                                                                              \
  HIPCLAIM_VECTOR_FUNCTION HIPCLAIM_VECTOR& operator assign(HIPCLAIM_VECTOR& a,                  \
                                                            hipclaim::Same<T> b) {               \
    return a assign HIPCLAIM_VECTOR(b);                                                          \
  }                                                                                              \
  HIPCLAIM_VECTOR_FUNCTION HIPCLAIM_VECTOR operator op(HIPCLAIM_VECTOR a, HIPCLAIM_VECTOR b) {   \
    return a assign b;                                                                           \
  }                                                                                              \
  HIPCLAIM_VECTOR_FUNCTION HIPCLAIM_VECTOR operator op(HIPCLAIM_VECTOR a, hipclaim::Same<T> b) { \
    return a assign b;                                                                           \
  }                                                                                              \
  HIPCLAIM_VECTOR_FUNCTION HIPCLAIM_VECTOR operator op(hipclaim::Same<T> a, HIPCLAIM_VECTOR b) { \
    return HIPCLAIM_VECTOR(a) op b;                                                              \
  }
HIPCLAIM_VECTOR_OPERATOR(+, +=)
HIPCLAIM_VECTOR_OPERATOR(-, -=)
HIPCLAIM_VECTOR_OPERATOR(*, *=)
HIPCLAIM_VECTOR_OPERATOR(/, /=)
HIPCLAIM_VECTOR_OPERATOR(%, %=)
HIPCLAIM_VECTOR_OPERATOR(&, &=)
HIPCLAIM_VECTOR_OPERATOR(|, |=)
HIPCLAIM_VECTOR_OPERATOR(^, ^=)
HIPCLAIM_VECTOR_OPERATOR(<<, <<=)
HIPCLAIM_VECTOR_OPERATOR(>>, >>=)

HIPCLAIM_VECTOR_FUNCTION HIPCLAIM_VECTOR operator+(HIPCLAIM_VECTOR a) { return a; }
HIPCLAIM_VECTOR_FUNCTION HIPCLAIM_VECTOR operator-(HIPCLAIM_VECTOR a) { return a *= T(-1); }
HIPCLAIM_VECTOR_FUNCTION HIPCLAIM_VECTOR operator~(HIPCLAIM_VECTOR a) { return a ^= T(-1); }
HIPCLAIM_VECTOR_FUNCTION HIPCLAIM_VECTOR& operator++(HIPCLAIM_VECTOR& a) { return a += T(1); }
HIPCLAIM_VECTOR_FUNCTION HIPCLAIM_VECTOR& operator--(HIPCLAIM_VECTOR& a) { return a -= T(1); }

HIPCLAIM_VECTOR_FUNCTION bool operator==(HIPCLAIM_VECTOR a, HIPCLAIM_VECTOR b) {
  for (unsigned i = 0; i < rank; ++i)
    if (a[i] != b[i]) return false;
  return true;
}

HIPCLAIM_VECTOR_FUNCTION bool operator!=(HIPCLAIM_VECTOR a, HIPCLAIM_VECTOR b) { return !(a == b); }

#define HIPCLAIM_VECTORS(name, T)                                                       \
  using name##1 = HIP_vector_type<T, 1>;                                                \
  using name##2 = HIP_vector_type<T, 2>;                                                \
  using name##3 = HIP_vector_type<T, 3>;                                                \
  using name##4 = HIP_vector_type<T, 4>;                                                \
  HIPCLAIM_INLINE constexpr name##1 make_##name##1(T x) { return {x}; }                 \
  HIPCLAIM_INLINE constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  HIPCLAIM_INLINE constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  HIPCLAIM_INLINE constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
HIPCLAIM_VECTORS(char, char)
HIPCLAIM_VECTORS(uchar, uchar)
HIPCLAIM_VECTORS(short, short)
HIPCLAIM_VECTORS(ushort, ushort)
HIPCLAIM_VECTORS(int, int)
HIPCLAIM_VECTORS(uint, uint)
HIPCLAIM_VECTORS(long, long)
HIPCLAIM_VECTORS(ulong, ulong)
HIPCLAIM_VECTORS(longlong, long long)
HIPCLAIM_VECTORS(ulonglong, ullong)
HIPCLAIM_VECTORS(float, float)
HIPCLAIM_VECTORS(double, double)

template <class T, unsigned rank, class Sum, class = std::enable_if_t<std::is_integral_v<T>>>
inline auto amd_mixed_dot(HIP_vector_type<T, rank> a, HIP_vector_type<T, rank> b, Sum sum,
                          bool saturate) {
  using Result = std::conditional_t<std::is_signed_v<T>, int, uint>;
  int64_t exact = Result(sum);
  for (unsigned i = 0; i < rank; ++i) exact += int64_t{a[i]} * b[i];
  return saturate ? hipclaim::saturated<Result>(exact) : Result(exact);
}

// Of eight numbers of four bits each.
#define HIPCLAIM_NIBBLE_DOT(T)                                      \
  inline T amd_mixed_dot(T a, T b, T sum, bool saturate) {          \
    int64_t exact = sum;                                            \
    for (int up = 0; up < 32; up += 4)                              \
      exact += (T(uint(a) << up) >> 28) * (T(uint(b) << up) >> 28); \
    return saturate ? hipclaim::saturated<T>(exact) : T(exact);     \
  }
HIPCLAIM_NIBBLE_DOT(int)
HIPCLAIM_NIBBLE_DOT(uint)

namespace hipclaim {

struct BuiltInIndex {
  uint32_t x, y, z;
  HIPCLAIM_INLINE operator dim3() const { return {x, y, z}; }
  HIPCLAIM_INLINE operator uint3() const { return {x, y, z}; }
};

}  // namespace hipclaim

#pragma GCC visibility push(default)
extern const hipclaim::BuiltInIndex threadIdx asm("hipclaim_thread_index");
extern const hipclaim::BuiltInIndex blockIdx asm("hipclaim_block_index");
extern const hipclaim::BuiltInIndex blockDim asm("hipclaim_block_size");
extern const hipclaim::BuiltInIndex gridDim asm("hipclaim_grid_size");
#pragma GCC visibility pop

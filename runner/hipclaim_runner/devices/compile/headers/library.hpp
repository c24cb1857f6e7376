// What kernels use of <cstdint>, <cmath>, <algorithm>, <utility> and <array>. See traits.hpp for
// the inner namespace.
#pragma once

namespace std {

#ifndef __CUDACC_RTC__
// The compiler knows this class by its name and its members.
template <class T>
class initializer_list {
  const T* first_ = nullptr;
  size_t size_ = 0;

 public:
  constexpr initializer_list() = default;
  constexpr size_t size() const { return size_; }
  constexpr const T* begin() const { return first_; }
  constexpr const T* end() const { return first_ + size_; }
};
#endif

// In std itself, or hiprtc's overloads for hip_bfloat16 would hide them.
using ::isinf, ::isnan;

namespace __hipclaim {

using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::int_fast8_t, ::int_fast16_t, ::int_fast32_t, ::int_fast64_t;
using ::intptr_t, ::uintptr_t, ::intmax_t, ::uintmax_t, ::size_t, ::ptrdiff_t;
using ::uint_fast8_t, ::uint_fast16_t, ::uint_fast32_t, ::uint_fast64_t;
using nullptr_t = decltype(nullptr);
enum class byte : unsigned char {};

using ::abs, ::labs, ::llabs, ::memcpy, ::memset, ::printf;
using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cos, ::cosh, ::sin, ::sinh;
using ::cbrt, ::erf, ::erfc, ::exp, ::exp2, ::expm1, ::hypot, ::lgamma, ::pow, ::sqrt, ::tgamma;
using ::ceil, ::floor, ::llrint, ::llround, ::lrint, ::lround, ::nearbyint, ::rint, ::round;
using ::ceilf, ::cosf, ::erff, ::exp2f, ::expf, ::fabsf, ::floorf, ::fmaf, ::fmaxf, ::fminf;
using ::copysign, ::fabs, ::fdim, ::fma, ::fmax, ::fmin, ::fmod, ::remainder, ::tan, ::tanh;
using ::copysignf, ::expm1f, ::fmodf, ::log1pf, ::log2f, ::logf, ::powf, ::rintf, ::roundf;
using ::frexp, ::ilogb, ::ldexp, ::log, ::log10, ::log1p, ::log2, ::logb, ::modf, ::scalbn;
using ::isfinite, ::nextafter, ::signbit, ::trunc;
using ::sinf, ::sqrtf, ::tanf, ::tanhf, ::truncf;

#ifndef __CUDACC_RTC__  // NVRTC has these.
template <class T>
constexpr remove_reference_t<T>&& move(T&& value) noexcept {
  return static_cast<remove_reference_t<T>&&>(value);
}
template <class T>
constexpr T&& forward(remove_reference_t<T>& value) noexcept {
  return static_cast<T&&>(value);
}
#endif

template <class T>
constexpr void swap(T& a, T& b) {
  T first = a;
  a = b;
  b = first;
}

template <class T>
constexpr const T& min(const T& a, const T& b) {
  return b < a ? b : a;
}
template <class T>
constexpr const T& max(const T& a, const T& b) {
  return a < b ? b : a;
}
template <class T>
constexpr const T& clamp(const T& value, const T& low, const T& high) {
  return value < low ? low : high < value ? high : value;
}
template <class T>
constexpr T min(initializer_list<T> values) {
  T least = *values.begin();
  for (const T& value : values) least = value < least ? value : least;
  return least;
}
template <class T>
constexpr T max(initializer_list<T> values) {
  T most = *values.begin();
  for (const T& value : values) most = most < value ? value : most;
  return most;
}

#ifndef __CUDACC_RTC__
// hipcc takes std::max(an_int64_t, 0L), but hiprtc's int64_t is a long long.
template <class A, class B>
using __either_long =
    enable_if_t<is_integral_v<A> && is_integral_v<B> && !is_same_v<A, B> &&
                    sizeof(A) + sizeof(B) == 16 && is_signed_v<A> == is_signed_v<B>,
                A>;
template <class A, class B>
constexpr __either_long<A, B> min(const A& a, const B& b) {
  return b < a ? b : a;
}
template <class A, class B>
constexpr __either_long<A, B> max(const A& a, const B& b) {
  return a < b ? b : a;
}
#endif

template <class A, class B>
struct pair {
  A first;
  B second;
  constexpr pair() : first(), second() {}
  constexpr pair(const A& a, const B& b) : first(a), second(b) {}
};
template <class A, class B>
constexpr pair<A, B> make_pair(A a, B b) {
  return {a, b};
}

template <class T, T... Values>
struct integer_sequence {
  using value_type = T;
  static constexpr size_t size() { return sizeof...(Values); }
};
template <class T, size_t Count, T... Values>
struct __count_up : __count_up<T, Count - 1, T(Count - 1), Values...> {};
template <class T, T... Values>
struct __count_up<T, 0, Values...> : type_identity<integer_sequence<T, Values...>> {};
template <class T, T Count>
using make_integer_sequence = typename __count_up<T, Count>::type;
template <size_t... Values>
using index_sequence = integer_sequence<size_t, Values...>;
template <size_t Count>
using make_index_sequence = make_integer_sequence<size_t, Count>;
template <class... T>
using index_sequence_for = make_index_sequence<sizeof...(T)>;

template <class T, size_t N>
struct array {
  T elements[N ? N : 1];
  using value_type = T;
  constexpr size_t size() const { return N; }
  constexpr T& operator[](size_t i) { return elements[i]; }
  constexpr const T& operator[](size_t i) const { return elements[i]; }
  constexpr T* data() { return elements; }
  constexpr const T* data() const { return elements; }
  constexpr T* begin() { return elements; }
  constexpr const T* begin() const { return elements; }
  constexpr T* end() { return elements + N; }
  constexpr const T* end() const { return elements + N; }
  constexpr void fill(const T& value) {
    for (T& element : *this) element = value;
  }
};

}  // namespace __hipclaim
}  // namespace std

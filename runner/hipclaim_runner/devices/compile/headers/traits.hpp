// <type_traits>. Reached through a using-directive, so that whatever hiprtc or the source
// declares in std itself takes precedence: hence every use here is qualified too.
#pragma once

namespace std {
namespace __hipclaim {}
using namespace __hipclaim;

namespace __hipclaim {

template <class T, T Value>
struct integral_constant {
  static constexpr T value = Value;
  using value_type = T;
  using type = integral_constant;
  constexpr operator T() const { return Value; }
  constexpr T operator()() const { return Value; }
};
template <bool Value>
using bool_constant = std::integral_constant<bool, Value>;
using true_type = std::bool_constant<true>;
using false_type = std::bool_constant<false>;

template <class T>
struct type_identity {
  using type = T;
};
template <class...>
using void_t = void;
template <class T>
__device__ T&& declval() noexcept;

// clang-format off
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> : type_identity<T> {};
template <bool If, class T = void> using enable_if_t = typename std::enable_if<If, T>::type;

template <bool, class T, class> struct conditional : type_identity<T> {};
template <class T, class F> struct conditional<false, T, F> : type_identity<F> {};
template <bool If, class T, class F> using conditional_t = typename conditional<If, T, F>::type;

template <class, class> struct is_same : std::false_type {};
template <class T> struct is_same<T, T> : std::true_type {};
template <class T, class U> constexpr bool is_same_v = is_same<T, U>::value;

#define HIPCLAIM_TRANSFORM(name, ...)                               \
  template <class T> struct name : type_identity<__VA_ARGS__> {};   \
  template <class T> using name##_t = typename name<T>::type;

HIPCLAIM_TRANSFORM(remove_const, T)
template <class T> struct remove_const<const T> : type_identity<T> {};
HIPCLAIM_TRANSFORM(remove_volatile, T)
template <class T> struct remove_volatile<volatile T> : type_identity<T> {};
HIPCLAIM_TRANSFORM(remove_reference, T)
template <class T> struct remove_reference<T&> : type_identity<T> {};
template <class T> struct remove_reference<T&&> : type_identity<T> {};
HIPCLAIM_TRANSFORM(remove_extent, T)
template <class T> struct remove_extent<T[]> : type_identity<T> {};
template <class T, size_t N> struct remove_extent<T[N]> : type_identity<T> {};
HIPCLAIM_TRANSFORM(remove_cv, remove_const_t<remove_volatile_t<T>>)
HIPCLAIM_TRANSFORM(remove_cvref, remove_cv_t<remove_reference_t<T>>)
HIPCLAIM_TRANSFORM(add_const, const T)
HIPCLAIM_TRANSFORM(add_pointer, remove_reference_t<T>*)
HIPCLAIM_TRANSFORM(add_lvalue_reference, T&)
HIPCLAIM_TRANSFORM(add_rvalue_reference, T&&)
HIPCLAIM_TRANSFORM(underlying_type, __underlying_type(T))

template <class Bare, class T> struct __pointee : type_identity<T> {};
template <class To, class T> struct __pointee<To*, T> : type_identity<To> {};
HIPCLAIM_TRANSFORM(remove_pointer, typename __pointee<remove_cv_t<T>, T>::type)

template <class T, class... Choices>
constexpr bool __is_one_of = (is_same_v<remove_cv_t<T>, Choices> || ...);

#define HIPCLAIM_PREDICATE(name, ...)                                      \
  template <class T> struct name : std::bool_constant<(__VA_ARGS__)> {};   \
  template <class T> constexpr bool name##_v = name<T>::value;

HIPCLAIM_PREDICATE(is_void, __is_one_of<T, void>)
HIPCLAIM_PREDICATE(is_integral, __is_one_of<T, bool, char, signed char, unsigned char, wchar_t,
                   char16_t, char32_t, short, unsigned short, int, unsigned, long, unsigned long,
                   long long, unsigned long long>)
HIPCLAIM_PREDICATE(is_floating_point, __is_one_of<T, float, double, long double>)
HIPCLAIM_PREDICATE(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)
template <class T> using __number_or_bool = conditional_t<is_arithmetic_v<T>, T, bool>;
HIPCLAIM_PREDICATE(is_signed, __number_or_bool<T>(-1) < __number_or_bool<T>(0))
HIPCLAIM_PREDICATE(is_unsigned, is_arithmetic_v<T> && !is_signed_v<T>)
HIPCLAIM_PREDICATE(is_const, !is_same_v<T, remove_const_t<T>>)
HIPCLAIM_PREDICATE(is_volatile, !is_same_v<T, remove_volatile_t<T>>)
HIPCLAIM_PREDICATE(is_pointer, !is_same_v<T, remove_pointer_t<T>>)
HIPCLAIM_PREDICATE(is_array, !is_same_v<T, remove_extent_t<T>>)
HIPCLAIM_PREDICATE(is_reference, !is_same_v<T, remove_reference_t<T>>)
HIPCLAIM_PREDICATE(is_lvalue_reference, false)
template <class T> struct is_lvalue_reference<T&> : std::true_type {};
HIPCLAIM_PREDICATE(is_rvalue_reference, is_reference_v<T> && !is_lvalue_reference_v<T>)
HIPCLAIM_PREDICATE(is_enum, __is_enum(T))
HIPCLAIM_PREDICATE(is_class, __is_class(T))
HIPCLAIM_PREDICATE(is_union, __is_union(T))
HIPCLAIM_PREDICATE(is_empty, __is_empty(T))
HIPCLAIM_PREDICATE(is_pod, __is_pod(T))
HIPCLAIM_PREDICATE(is_trivial, __is_trivial(T))
HIPCLAIM_PREDICATE(is_trivially_copyable, __is_trivially_copyable(T))
HIPCLAIM_PREDICATE(is_standard_layout, __is_standard_layout(T))
HIPCLAIM_PREDICATE(is_default_constructible, __is_constructible(T))
HIPCLAIM_PREDICATE(is_fundamental, is_arithmetic_v<T> || is_void_v<T>)
HIPCLAIM_PREDICATE(is_scalar, is_arithmetic_v<T> || is_enum_v<T> || is_pointer_v<T>)
HIPCLAIM_PREDICATE(negation, !T::value)

template <class Base, class T> struct is_base_of : std::bool_constant<__is_base_of(Base, T)> {};
template <class Base, class T> constexpr bool is_base_of_v = __is_base_of(Base, T);
template <class From, class To> constexpr bool is_convertible_v = __is_convertible_to(From, To);
template <class From, class To>
struct is_convertible : std::bool_constant<is_convertible_v<From, To>> {};
template <class T, class... Args> constexpr bool is_constructible_v = __is_constructible(T, Args...);
template <class T, class... Args>
struct is_constructible : std::bool_constant<is_constructible_v<T, Args...>> {};
template <class... T> constexpr bool conjunction_v = (T::value && ...);
template <class... T> struct conjunction : std::bool_constant<conjunction_v<T...>> {};
template <class... T> constexpr bool disjunction_v = (T::value || ...);
template <class... T> struct disjunction : std::bool_constant<disjunction_v<T...>> {};
template <class T> constexpr size_t alignment_of_v = alignof(T);
template <class T> struct alignment_of : std::integral_constant<size_t, alignof(T)> {};

HIPCLAIM_TRANSFORM(decay, conditional_t<is_array_v<remove_reference_t<T>>,
                   remove_extent_t<remove_reference_t<T>>*, remove_cvref_t<T>>)

template <class T, class Char, class Short, class Int, class Long, class LongLong>
using __of_rank = conditional_t<sizeof(T) == 1, Char, conditional_t<sizeof(T) == 2, Short,
    conditional_t<sizeof(T) == 4, Int,
    conditional_t<__is_one_of<T, long long, unsigned long long>, LongLong, Long>>>>;
HIPCLAIM_TRANSFORM(make_signed, __of_rank<T, signed char, short, int, long, long long>)
HIPCLAIM_TRANSFORM(make_unsigned, __of_rank<T, unsigned char, unsigned short, unsigned,
                   unsigned long, unsigned long long>)

template <class T, class... Rest> struct common_type : decay<T> {};
template <class T, class U, class... Rest>
struct common_type<T, U, Rest...>
    : common_type<decltype(true ? declval<T>() : declval<U>()), Rest...> {};
template <class... T> using common_type_t = typename common_type<T...>::type;
// clang-format on

#undef HIPCLAIM_TRANSFORM
#undef HIPCLAIM_PREDICATE

}  // namespace __hipclaim
}  // namespace std

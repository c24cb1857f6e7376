// How the runtime reaches a kernel and its shared memory.
#pragma once

namespace hipclaim {

// Mirrored by `Entry` in runtime.py.
struct Entry {
  void (*call)(void** arguments);
  size_t count;
  const size_t* sizes;
};

template <class T>
HIPCLAIM_INLINE std::conditional_t<alignof(T) <= 16, const T&, T> argument(const void* bytes) {
  struct Copy {
    alignas(T) char bytes[sizeof(T)];
  };
  if constexpr (alignof(T) <= 16) {
    return *static_cast<const T*>(bytes);
  } else {
    Copy copy;
    memcpy(copy.bytes, bytes, sizeof(T));
    return *reinterpret_cast<const T*>(copy.bytes);
  }
}

template <auto kernel, class Indices, class... Parameters>
struct Caller;

template <auto kernel, size_t... indices, class... Parameters>
struct Caller<kernel, std::index_sequence<indices...>, Parameters...> {
  static constexpr size_t sizes[] = {sizeof(Parameters)..., 0};

  HIPCLAIM_UNCHECKED static void call([[maybe_unused]] void** arguments) {
    kernel(argument<Parameters>(arguments[indices])...);
  }
};

template <auto kernel, class... Parameters>
constexpr Entry entry(void (*)(Parameters...)) {
  using Call = Caller<kernel, std::index_sequence_for<Parameters...>, Parameters...>;
  return {Call::call, sizeof...(Parameters), Call::sizes};
}

// Tells a kernel named `div` or `exp` from the C library's functions, which return something.
template <class... Parameters>
constexpr auto only_kernel(void (*kernel)(Parameters...)) {
  return kernel;
}

}  // namespace hipclaim

#define HIPCLAIM_ENTRY(symbol, ...)             \
  HIPCLAIM_API const ::hipclaim::Entry symbol = \
      ::hipclaim::entry<::hipclaim::only_kernel(&__VA_ARGS__)>(&__VA_ARGS__);

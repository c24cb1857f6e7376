// What the functions of libamdhip64 share. All work is done before the call that asks for it
// returns, and one call at a time.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "scheduler/launch.hpp"

// Last, since its macros break the C++ library's headers. Whatever it declares is exported.
#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#pragma GCC visibility pop

namespace hipclaim {

// A program's own destructors may still call the API, so nothing here is ever destroyed.
template <class T>
T& lasting() {
  static T& instance = *new T;
  return instance;
}

using Lock = std::lock_guard<std::recursive_mutex>;
inline std::recursive_mutex& api_mutex() { return lasting<std::recursive_mutex>(); }

// errors.cpp: keeps the result of a call for hipGetLastError and its kin.
hipError_t remember(hipError_t error);

// The fault of asking for what a GPU has and the emulator lacks.
hipError_t unsupported(const std::string& what);

// The body of an API function. It returns an error, or nothing for success.
template <class Body>
hipError_t api(Body body) {
  const Lock lock(api_mutex());
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return remember(hipSuccess);
  } else {
    return remember(body());
  }
}

// For a function that only gives a value back through a pointer.
template <class T, class Value>
hipError_t give(T* place, const Value& value) {
  if (!place) return hipErrorInvalidValue;
  *place = value;
  return hipSuccess;
}

// The same for a list. With no place, it is asked how long that is; else `count` is the room.
template <class T>
hipError_t give_list(T* place, size_t* count, const std::vector<T>& items) {
  if (!count) return hipErrorInvalidValue;
  for (size_t at = 0; place && at < *count; ++at) place[at] = at < items.size() ? items[at] : T{};
  return give(count, place ? std::min(*count, items.size()) : items.size());
}

template <class Items, class Item>
bool contains(const Items& items, const Item& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

constexpr size_t rounded_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// From the first byte of some rows to their last; or the largest size, if that overflows.
inline size_t span_of(size_t rows, size_t pitch, size_t width) {
  return std::min<__uint128_t>(__uint128_t{rows - 1} * pitch + width, SIZE_MAX);
}

// The objects of one kind that exist, so that a stale handle is an error and no crash.
template <class Object>
class Handles {
 public:
  static Object* create(Object object) {
    return *all().insert(new Object(std::move(object))).first;
  }
  static bool has(const void* handle) {
    return all().count(static_cast<Object*>(const_cast<void*>(handle)));
  }

  static hipError_t destroy(Object* handle) {
    if (!all().erase(handle)) return hipErrorInvalidHandle;
    delete handle;
    return hipSuccess;
  }

  static std::set<Object*>& all() { return lasting<std::set<Object*>>(); }
};

// capture.cpp: the error of a call that may not be made while a stream is being captured; or
// success. The first is for calls that a capture's mode may allow, and the second for the rest.
hipError_t unsafe_in_capture();
hipError_t refused_in_capture(hipError_t error);

// streams.cpp
bool is_stream(hipStream_t stream);
// The fault of using one that is not. HIP 7 no longer checks, and crashes.
hipError_t stale_stream();

// The body of an API function that takes a stream.
template <class Body>
hipError_t on_stream(hipStream_t stream, Body body) {
  return api([&] { return is_stream(stream) ? body() : stale_stream(); });
}

}  // namespace hipclaim

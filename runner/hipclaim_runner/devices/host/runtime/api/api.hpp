// What the functions of libamdhip64 share. All work is done before the call that asks for it
// returns, and one call at a time.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "scheduler/launch.hpp"

// Last, since its macros break the C++ library's headers. Whatever it declares is exported.
#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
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

// errors.cpp: keeps an error for hipGetLastError.
hipError_t remember(hipError_t error);

// The body of an API function. It returns an error, or nothing for success.
template <class Body>
hipError_t api(Body body) {
  const Lock lock(api_mutex());
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return hipSuccess;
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

// The objects of one kind that exist, so that a stale handle is an error and no crash.
template <class Object>
class Handles {
 public:
  static Object* create(Object object) {
    return *all().insert(new Object(std::move(object))).first;
  }
  static bool has(Object* handle) { return all().count(handle); }

  static hipError_t destroy(Object* handle) {
    if (!all().erase(handle)) return hipErrorInvalidHandle;
    delete handle;
    return hipSuccess;
  }

 private:
  static std::set<Object*>& all() { return lasting<std::set<Object*>>(); }
};

// streams.cpp
bool is_stream(hipStream_t stream);

// The body of an API function that takes a stream.
template <class Body>
hipError_t on_stream(hipStream_t stream, Body body) {
  return api([&] { return is_stream(stream) ? body() : hipErrorInvalidHandle; });
}

}  // namespace hipclaim

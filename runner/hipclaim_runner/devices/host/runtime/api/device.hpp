// The machine's GPUs. Work runs on the first that is visible, which by default is the only one.
#pragma once

#include "api.hpp"

namespace hipclaim {

struct Architecture {
  const char* name;
  int wave_size;
  size_t shared_bytes;
};

// The first call settles these: as HIPCLAIM_GPUS lists them, or else as one of HIPCLAIM_ARCH, or
// else as one of the loaded code's architecture.
const std::vector<const Architecture*>& gpus();
const Architecture& architecture();

constexpr int threads_per_compute_unit = 2048;
int compute_units();

// properties.cpp
hipDeviceProp_t properties(int device);
bool has_images(const Architecture& arch);

// That of an environment variable, from 1 to `most`.
size_t number_in(const char* variable, size_t otherwise, size_t most);

inline bool is_device(int device) { return size_t(device) < gpus().size(); }

// The body of an API function that takes a device's number.
template <class Body>
hipError_t on_device(int device, Body body) {
  return api([&] { return is_device(device) ? body() : hipErrorInvalidDevice; });
}

}  // namespace hipclaim

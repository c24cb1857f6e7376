// Copying and filling memory. As on a GPU, the pointers tell where it is, whatever the kind says.
#include <string.h>

#include <algorithm>

#include "allocations.hpp"
#include "reports.hpp"

namespace hipclaim {
namespace {

hipError_t copy(void* to, const void* from, size_t size) {
  if (!size) return standing_fault();
  if (!to || !from) return hipErrorInvalidValue;
  const void* source = bytes_at(from, size, "a copy reads");
  void* target = bytes_at(to, size, "a copy writes");
  if (source && target) memmove(target, source, size);
  return standing_fault();
}

template <class Word>
hipError_t fill(void* to, Word value, size_t count) {
  if (!count) return standing_fault();
  if (!allocation_near(reinterpret_cast<uintptr_t>(to))) return hipErrorInvalidValue;
  if (void* target = bytes_at(to, count * sizeof value, "a memset writes"))
    std::fill_n(static_cast<Word*>(target), count, value);
  return standing_fault();
}

// HIP 7 made this constant.
using HostSource = std::conditional_t < HIP_VERSION_MAJOR<7, void*, const void*>;

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipMemcpyAsync(void* to, const void* from, size_t size, hipMemcpyKind kind,
                          hipStream_t stream) {
  return on_stream(stream, [&] {
    const bool is_kind = unsigned(kind) <= hipMemcpyDefault || kind == hipMemcpyDeviceToDeviceNoCU;
    return is_kind ? copy(to, from, size) : hipErrorInvalidMemcpyDirection;
  });
}

hipError_t hipMemcpy(void* to, const void* from, size_t size, hipMemcpyKind kind) {
  return hipMemcpyAsync(to, from, size, kind, nullptr);
}

hipError_t hipMemcpyWithStream(void* to, const void* from, size_t size, hipMemcpyKind kind,
                               hipStream_t stream) {
  return hipMemcpyAsync(to, from, size, kind, stream);
}

hipError_t hipMemcpyHtoD(hipDeviceptr_t to, HostSource from, size_t size) {
  return hipMemcpy(to, from, size, hipMemcpyHostToDevice);
}

hipError_t hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t size) {
  return hipMemcpy(to, from, size, hipMemcpyDeviceToHost);
}

hipError_t hipMemcpyDtoD(hipDeviceptr_t to, hipDeviceptr_t from, size_t size) {
  return hipMemcpy(to, from, size, hipMemcpyDeviceToDevice);
}

hipError_t hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                            size_t width, size_t height, hipMemcpyKind kind, hipStream_t stream) {
  return on_stream(stream, [&] {
    hipError_t error =
        width > to_pitch || width > from_pitch ? hipErrorInvalidPitchValue : hipSuccess;
    for (size_t row = 0; row < height && !error; ++row)
      error = hipMemcpy(static_cast<char*>(to) + row * to_pitch,
                        static_cast<const char*>(from) + row * from_pitch, width, kind);
    return error;
  });
}

hipError_t hipMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                       size_t height, hipMemcpyKind kind) {
  return hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, nullptr);
}

hipError_t hipMemsetAsync(void* to, int value, size_t size, hipStream_t stream) {
  return on_stream(stream, [&] { return fill<uint8_t>(to, value, size); });
}

hipError_t hipMemset(void* to, int value, size_t size) {
  return hipMemsetAsync(to, value, size, nullptr);
}

hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) {
  return on_stream(stream, [&] { return fill(to, value, count); });
}

hipError_t hipMemsetD32(hipDeviceptr_t to, int value, size_t count) {
  return hipMemsetD32Async(to, value, count, nullptr);
}

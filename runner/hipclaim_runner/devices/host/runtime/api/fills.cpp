// The memsets.
#include <string.h>

#include "allocations.hpp"
#include "reports.hpp"
#include "stream_order.hpp"
#include "work.hpp"

namespace hipclaim {
namespace {

// By name, since HIP 7's guide announces another order for these members.
template <class Word>
hipMemsetParams fill_of_rows(void* to, size_t pitch, Word value, size_t width, size_t height) {
  hipMemsetParams made{};
  made.dst = to, made.pitch = pitch, made.value = value, made.elementSize = sizeof value;
  made.width = width, made.height = height;
  return made;
}

template <class Word>
hipMemsetParams linear_fill(void* to, Word value, size_t count) {
  return fill_of_rows(to, 0, value, count, 1);
}

}  // namespace

hipError_t check_fill(const hipMemsetParams& wanted) {
  const size_t unit = wanted.elementSize;
  if (unit != 1 && unit != 2 && unit != 4) return hipErrorInvalidValue;
  if (!wanted.width || !wanted.height) return hipSuccess;
  const bool rows_overlap = wanted.height > 1 && wanted.width * unit > wanted.pitch;
  if (rows_overlap || wanted.width > SIZE_MAX / unit) return hipErrorInvalidValue;
  return allocation_near(reinterpret_cast<uintptr_t>(wanted.dst)) ? hipSuccess
                                                                  : hipErrorInvalidValue;
}

hipError_t fill(const hipMemsetParams& wanted, hipStream_t stream) {
  if (!wanted.width || !wanted.height) return standing_fault();
  const size_t unit = wanted.elementSize, row_bytes = wanted.width * unit;
  const size_t span = span_of(wanted.height, wanted.pitch, row_bytes);
  std::vector<UsedBytes> used;
  for (size_t y = 0; y < wanted.height; ++y) {
    char* const meant = static_cast<char*>(wanted.dst) + y * wanted.pitch;
    void* const row = row_at(meant, row_bytes, wanted.dst, span, "a memset writes");
    if (!row) return standing_fault();
    add_use(used, meant, row_bytes, Use::write);
    if (unit == 1) memset(row, wanted.value, row_bytes);
    if (unit == 2) std::fill_n(reinterpret_cast<uint16_t*>(row), wanted.width, wanted.value);
    if (unit == 4) std::fill_n(reinterpret_cast<uint32_t*>(row), wanted.width, wanted.value);
  }
  const hipError_t race = note_work(stream, "a memset", used);
  return race ? race : standing_fault();
}

}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipMemset(void* to, int value, size_t size) { return hipMemsetD8(to, value, size); }

hipError_t hipMemsetAsync(void* to, int value, size_t size, hipStream_t stream) {
  return hipMemsetD8Async(to, value, size, stream);
}

hipError_t hipMemsetD8(hipDeviceptr_t to, uint8_t value, size_t count) {
  return submit_and_wait(linear_fill(to, value, count));
}

hipError_t hipMemsetD8Async(hipDeviceptr_t to, uint8_t value, size_t count, hipStream_t stream) {
  return submit(stream, linear_fill(to, value, count));
}

hipError_t hipMemsetD16(hipDeviceptr_t to, uint16_t value, size_t count) {
  return submit_and_wait(linear_fill(to, value, count));
}

hipError_t hipMemsetD16Async(hipDeviceptr_t to, uint16_t value, size_t count, hipStream_t stream) {
  return submit(stream, linear_fill(to, value, count));
}

hipError_t hipMemsetD32(hipDeviceptr_t to, int value, size_t count) {
  return submit_and_wait(linear_fill<uint32_t>(to, value, count));
}

hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) {
  return submit(stream, linear_fill<uint32_t>(to, value, count));
}

hipError_t hipMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return submit_and_wait(fill_of_rows<uint8_t>(to, pitch, value, width, height));
}

hipError_t hipMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                            hipStream_t stream) {
  return submit(stream, fill_of_rows<uint8_t>(to, pitch, value, width, height));
}

hipError_t hipMemset3DAsync(hipPitchedPtr to, int value, hipExtent extent, hipStream_t stream) {
  if (extent.height == to.ysize)
    return hipMemset2DAsync(to.ptr, to.pitch, value, extent.width, extent.height * extent.depth,
                            stream);
  hipError_t error = hipSuccess;
  for (size_t z = 0; z < extent.depth && !error; ++z)
    error = hipMemset2DAsync(static_cast<char*>(to.ptr) + z * to.ysize * to.pitch, to.pitch, value,
                             extent.width, extent.height, stream);
  return error;
}

hipError_t hipMemset3D(hipPitchedPtr to, int value, hipExtent extent) {
  hipError_t error = refused_in_capture(hipErrorStreamCaptureImplicit);
  if (!error) error = hipMemset3DAsync(to, value, extent, nullptr);
  return error ? error : hipStreamSynchronize(nullptr);
}

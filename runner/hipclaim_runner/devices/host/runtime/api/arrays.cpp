#include "arrays.hpp"

#include "allocations.hpp"
#include "device.hpp"
#include "stream_order.hpp"
#include "work.hpp"

namespace hipclaim {
namespace {

bool is_possible(const hipExtent& extent, unsigned flags) {
  const hipDeviceProp_t device = properties(0);
  const auto [width, height, depth] = device.maxTexture3D;
  const bool has_axes = flags & hipArrayLayered ? extent.depth : extent.height || !extent.depth;
  return has_axes && extent.width && extent.width <= size_t(width) &&
         extent.height <= size_t(height) && extent.depth <= size_t(depth);
}

hipMemcpy3DParms to_array(hipArray_const_t array, size_t x, size_t y, const void* from,
                          size_t pitch, size_t width, size_t height, hipMemcpyKind kind) {
  return copy_of_rows(part_of_array(array, {x, y, 0}, {width, height, 1}),
                      {const_cast<void*>(from), pitch}, width, height, kind);
}

hipMemcpy3DParms reversed(hipMemcpy3DParms wanted) {
  std::swap(wanted.srcPtr, wanted.dstPtr);
  return wanted;
}

// The old functions run on from one row into the next.
hipMemcpy3DParms along_array(hipArray_const_t array, size_t x, size_t y, const void* from,
                             size_t size, hipMemcpyKind kind) {
  const Lock lock(api_mutex());
  void* const start = part_of_array(array, {x, y, 0}, {}).ptr;
  const bool fits = start && size <= (array->rows() - y) * array->row_bytes() - x;
  return linear_copy(fits ? start : nullptr, from, size, kind);
}

}  // namespace

int channel_count(const hipChannelFormatDesc& channels) {
  const auto [x, y, z, w, kind] = channels;
  const bool is_size = x == 16 || x == 32 || (x == 8 && kind != hipChannelFormatKindFloat);
  if (!is_size || unsigned(kind) > hipChannelFormatKindFloat || z != w) return 0;
  return !y && !z ? 1 : y != x ? 0 : !z ? 2 : z == x ? 4 : 0;
}

hipPitchedPtr part_of_array(hipArray_const_t array, const hipPos& from, const hipExtent& extent) {
  const Lock lock(api_mutex());
  const auto fits = [](size_t start, size_t size, size_t all) {
    return start < all && size <= all - start;
  };
  if (!Arrays::has(array) || !fits(from.x, extent.width, array->row_bytes()) ||
      !fits(from.y, extent.height, array->rows()) || !fits(from.z, extent.depth, array->slices()))
    return {};
  const size_t offset = (from.z * array->rows() + from.y) * array->row_bytes() + from.x;
  return {array->address + offset, array->row_bytes(), array->row_bytes(), array->rows()};
}

}  // namespace hipclaim

using namespace hipclaim;

hipChannelFormatDesc hipCreateChannelDesc(int x, int y, int z, int w, hipChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

hipError_t hipMalloc3DArray(hipArray_t* array, const hipChannelFormatDesc* channels,
                            hipExtent extent, unsigned flags) {
  return api([&] {
    if (!has_images(architecture())) return hipErrorNotSupported;  // As on such a GPU.
    if (flags & hipArrayCubemap) return unsupported("cubemaps");
    constexpr unsigned known = hipArrayLayered | hipArraySurfaceLoadStore | hipArrayTextureGather;
    if (!array || !channels || !channel_count(*channels) || flags & ~known ||
        !is_possible(extent, flags))
      return hipErrorInvalidValue;
    hipArray made{nullptr, *channels, extent, flags};
    if (const hipError_t error =
            hipMalloc(&made.address, made.row_bytes() * made.rows() * made.slices()))
      return error;
    live_allocation_at(made.address)->owner = Owner::array;
    return give(array, Arrays::create(made));
  });
}

hipError_t hipMallocArray(hipArray_t* array, const hipChannelFormatDesc* channels, size_t width,
                          size_t height, unsigned flags) {
  return hipMalloc3DArray(array, channels, {width, height, 0}, flags);
}

hipError_t hipFreeArray(hipArray_t array) {
  return api([&] {
    if (!Arrays::has(array)) return array ? hipErrorInvalidValue : hipSuccess;
    host_waits_for_all();
    if (Allocation* allocation = live_allocation_at(array->address)) release(*allocation);
    return Arrays::destroy(array);
  });
}

hipError_t hipArrayGetInfo(hipChannelFormatDesc* channels, hipExtent* extent, unsigned* flags,
                           hipArray_t array) {
  return api([&] {
    if (!Arrays::has(array)) return hipErrorInvalidHandle;
    if (channels) *channels = array->channels;
    if (extent) *extent = array->extent;
    if (flags) *flags = array->flags;
    return hipSuccess;
  });
}

hipError_t hipGetChannelDesc(hipChannelFormatDesc* channels, hipArray_const_t array) {
  return api(
      [&] { return Arrays::has(array) ? give(channels, array->channels) : hipErrorInvalidHandle; });
}

hipError_t hipMemcpy2DToArray(hipArray_t array, size_t x, size_t y, const void* from, size_t pitch,
                              size_t width, size_t height, hipMemcpyKind kind) {
  return submit_and_wait(to_array(array, x, y, from, pitch, width, height, kind));
}

hipError_t hipMemcpy2DToArrayAsync(hipArray_t array, size_t x, size_t y, const void* from,
                                   size_t pitch, size_t width, size_t height, hipMemcpyKind kind,
                                   hipStream_t stream) {
  return submit(stream, to_array(array, x, y, from, pitch, width, height, kind));
}

hipError_t hipMemcpy2DFromArray(void* to, size_t pitch, hipArray_const_t array, size_t x, size_t y,
                                size_t width, size_t height, hipMemcpyKind kind) {
  return submit_and_wait(reversed(to_array(array, x, y, to, pitch, width, height, kind)));
}

hipError_t hipMemcpy2DFromArrayAsync(void* to, size_t pitch, hipArray_const_t array, size_t x,
                                     size_t y, size_t width, size_t height, hipMemcpyKind kind,
                                     hipStream_t stream) {
  return submit(stream, reversed(to_array(array, x, y, to, pitch, width, height, kind)));
}

hipError_t hipMemcpy2DArrayToArray(hipArray_t to, size_t to_x, size_t to_y, hipArray_const_t from,
                                   size_t x, size_t y, size_t width, size_t height,
                                   hipMemcpyKind kind) {
  const hipPitchedPtr source = part_of_array(from, {x, y, 0}, {width, height, 1});
  return hipMemcpy2DToArray(to, to_x, to_y, source.ptr, source.pitch, width, height, kind);
}

hipError_t hipMemcpyToArray(hipArray_t array, size_t x, size_t y, const void* from, size_t size,
                            hipMemcpyKind kind) {
  return submit_and_wait(along_array(array, x, y, from, size, kind));
}

hipError_t hipMemcpyFromArray(void* to, hipArray_const_t array, size_t x, size_t y, size_t size,
                              hipMemcpyKind kind) {
  return submit_and_wait(reversed(along_array(array, x, y, to, size, kind)));
}

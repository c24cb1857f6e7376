// Copying memory. As on a GPU, the pointers tell where it is, unless both are the host's own.
#include <string.h>

#include "allocations.hpp"
#include "arrays.hpp"
#include "reports.hpp"
#include "stream_order.hpp"
#include "work.hpp"

namespace hipclaim {
namespace {

hipPitchedPtr moved(hipPitchedPtr memory, const hipPos& to) {
  if (memory.ptr)
    memory.ptr =
        static_cast<char*>(memory.ptr) + (to.z * memory.ysize + to.y) * memory.pitch + to.x;
  return memory;
}

// A copy between two pointers, with its width in bytes.
struct Box {
  hipPitchedPtr to, from;
  hipExtent extent;

  bool is_empty() const { return !extent.width || !extent.height || !extent.depth; }
};

// Where there is an array, widths are in its texels.
Box box_of(const hipMemcpy3DParms& wanted) {
  const hipArray_t array = wanted.dstArray ? wanted.dstArray : wanted.srcArray;
  const size_t unit = Arrays::has(array) ? array->texel_bytes() : 1;
  const hipExtent extent{wanted.extent.width * unit, wanted.extent.height, wanted.extent.depth};
  const auto end = [&](hipArray_t own, const hipPitchedPtr& memory, const hipPos& at) {
    if (!own) return moved(memory, at);
    return memory.ptr ? hipPitchedPtr{} : part_of_array(own, {at.x * unit, at.y, at.z}, extent);
  };
  return {end(wanted.dstArray, wanted.dstPtr, wanted.dstPos),
          end(wanted.srcArray, wanted.srcPtr, wanted.srcPos), extent};
}

hipPitchedPtr drivers_end(hipMemoryType type, const void* on_host, void* on_device,
                          hipArray_t array, size_t pitch, size_t rows, const hipPos& at,
                          const hipExtent& extent) {
  if (type == hipMemoryTypeArray) return part_of_array(array, at, extent);
  void* const address = type == hipMemoryTypeHost ? const_cast<void*>(on_host) : on_device;
  return moved(
      {address, pitch ? pitch : at.x + extent.width, 0, rows ? rows : at.y + extent.height}, at);
}

hipMemcpy3DParms drivers_copy(const HIP_MEMCPY3D& all) {
  const hipExtent extent{all.WidthInBytes, all.Height, all.Depth};
  const hipPitchedPtr from =
      drivers_end(all.srcMemoryType, all.srcHost, all.srcDevice, all.srcArray, all.srcPitch,
                  all.srcHeight, {all.srcXInBytes, all.srcY, all.srcZ}, extent);
  const hipPitchedPtr to =
      drivers_end(all.dstMemoryType, all.dstHost, all.dstDevice, all.dstArray, all.dstPitch,
                  all.dstHeight, {all.dstXInBytes, all.dstY, all.dstZ}, extent);
  return {nullptr, {}, from, nullptr, {}, to, extent, hipMemcpyDefault};
}

hipMemcpy3DParms drivers_copy(const hip_Memcpy2D& all) {
  return drivers_copy(HIP_MEMCPY3D{all.srcXInBytes,
                                   all.srcY,
                                   0,
                                   0,
                                   all.srcMemoryType,
                                   all.srcHost,
                                   all.srcDevice,
                                   all.srcArray,
                                   all.srcPitch,
                                   0,
                                   all.dstXInBytes,
                                   all.dstY,
                                   0,
                                   0,
                                   all.dstMemoryType,
                                   all.dstHost,
                                   all.dstDevice,
                                   all.dstArray,
                                   all.dstPitch,
                                   0,
                                   all.WidthInBytes,
                                   all.Height,
                                   1});
}

void add_rows(std::vector<UsedBytes>& used, const hipPitchedPtr& end, hipExtent extent, Use use) {
  if (!live_allocation_at(end.ptr)) return;
  for (size_t z = 0; z < extent.depth; ++z)
    for (size_t y = 0; y < extent.height; ++y)
      add_use(used, moved(end, {0, y, z}).ptr, extent.width, use);
}

// HIP 7 made this constant.
using HostSource = std::conditional_t<(HIP_VERSION_MAJOR < 7), void*, const void*>;

}  // namespace

hipMemcpy3DParms copy_of_rows(hipPitchedPtr to, hipPitchedPtr from, size_t width, size_t height,
                              hipMemcpyKind kind) {
  return {nullptr, {}, from, nullptr, {}, to, {width, height, 1}, kind};
}

hipMemcpy3DParms linear_copy(void* to, const void* from, size_t size, hipMemcpyKind kind) {
  return copy_of_rows({to, size, size, 1}, {const_cast<void*>(from), size, size, 1}, size, 1, kind);
}

hipError_t check_copy(const hipMemcpy3DParms& wanted) {
  if (unsigned(wanted.kind) > hipMemcpyDefault && wanted.kind != hipMemcpyDeviceToDeviceNoCU)
    return hipErrorInvalidMemcpyDirection;
  const Box box = box_of(wanted);
  if (box.is_empty()) return hipSuccess;
  if (!box.to.ptr || !box.from.ptr) return hipErrorInvalidValue;
  const auto is_known = [](void* at) { return allocation_near(reinterpret_cast<uintptr_t>(at)); };
  const bool names_device = wanted.kind != hipMemcpyHostToHost && wanted.kind != hipMemcpyDefault;
  if (names_device && box.extent.height == 1 && !is_known(box.to.ptr) && !is_known(box.from.ptr))
    return hipErrorInvalidValue;
  if (box.extent.width > std::min(box.to.pitch, box.from.pitch)) return hipErrorInvalidPitchValue;
  const bool slices_overlap =
      box.extent.depth > 1 && box.extent.height > std::min(box.to.ysize, box.from.ysize);
  return slices_overlap ? hipErrorInvalidValue : hipSuccess;
}

hipError_t copy(const hipMemcpy3DParms& wanted, hipStream_t stream) {
  const Box box = box_of(wanted);
  if (box.is_empty()) return standing_fault();
  const auto [width, height, depth] = box.extent;
  const auto span = [&](const hipPitchedPtr& end) {
    return span_of(span_of(box.extent.depth, end.ysize, box.extent.height), end.pitch,
                   box.extent.width);
  };
  const auto row = [&](const hipPitchedPtr& end, size_t y, size_t z, const char* use) {
    return row_at(moved(end, {0, y, z}).ptr, box.extent.width, end.ptr, span(end), use);
  };
  std::vector<std::pair<void*, void*>> rows;
  for (size_t z = 0; z < depth; ++z)
    for (size_t y = 0; y < height; ++y) {
      void* const from = row(box.from, y, z, "a copy reads");
      void* const to = from ? row(box.to, y, z, "a copy writes") : nullptr;
      if (!to) return standing_fault();
      rows.emplace_back(to, from);
    }
  std::vector<UsedBytes> used;
  add_rows(used, box.from, box.extent, Use::read);
  add_rows(used, box.to, box.extent, Use::write);
  if (const hipError_t race = note_work(stream, "a copy", used)) return race;
  // A copy within the host's memory, or with a pageable end, is done before the call returns.
  const Allocation *source = live_allocation_at(box.from.ptr),
                   *target = live_allocation_at(box.to.ptr);
  if (!source || !target || (source->is_on_host() && target->is_on_host()))
    host_waits_for(progress_of(stream));
  for (const auto& [to, from] : rows) memmove(to, from, width);
  return standing_fault();
}

}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipMemcpy(void* to, const void* from, size_t size, hipMemcpyKind kind) {
  return submit_and_wait(linear_copy(to, from, size, kind));
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t size, hipMemcpyKind kind,
                          hipStream_t stream) {
  return submit(stream, linear_copy(to, from, size, kind));
}

hipError_t hipMemcpyWithStream(void* to, const void* from, size_t size, hipMemcpyKind kind,
                               hipStream_t stream) {
  const hipError_t error = hipMemcpyAsync(to, from, size, kind, stream);
  return error ? error : hipStreamSynchronize(stream);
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

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, HostSource from, size_t size, hipStream_t stream) {
  return hipMemcpyAsync(to, from, size, hipMemcpyHostToDevice, stream);
}

hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t size, hipStream_t stream) {
  return hipMemcpyAsync(to, from, size, hipMemcpyDeviceToHost, stream);
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t size,
                              hipStream_t stream) {
  return hipMemcpyAsync(to, from, size, hipMemcpyDeviceToDevice, stream);
}

hipError_t hipMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                              size_t size, hipStream_t stream) {
  if (to_device || from_device)
    return hipSetDevice(to_device ? to_device : from_device);  // Which fails.
  return hipMemcpyAsync(to, from, size, hipMemcpyDeviceToDevice, stream);
}

hipError_t hipMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t size) {
  const hipError_t error = hipMemcpyPeerAsync(to, to_device, from, from_device, size, nullptr);
  return error ? error : hipStreamSynchronize(nullptr);
}

hipError_t hipMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                       size_t height, hipMemcpyKind kind) {
  return submit_and_wait(
      copy_of_rows({to, to_pitch}, {const_cast<void*>(from), from_pitch}, width, height, kind));
}

hipError_t hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                            size_t width, size_t height, hipMemcpyKind kind, hipStream_t stream) {
  return submit(stream, copy_of_rows({to, to_pitch}, {const_cast<void*>(from), from_pitch}, width,
                                     height, kind));
}

hipError_t hipMemcpy3D(const hipMemcpy3DParms* wanted) {
  return wanted ? submit_and_wait(*wanted) : remember(hipErrorInvalidValue);
}

hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms* wanted, hipStream_t stream) {
  return wanted ? submit(stream, *wanted) : remember(hipErrorInvalidValue);
}

hipError_t hipMemcpyParam2D(const hip_Memcpy2D* wanted) {
  return wanted ? submit_and_wait(drivers_copy(*wanted)) : remember(hipErrorInvalidValue);
}

hipError_t hipMemcpyParam2DAsync(const hip_Memcpy2D* wanted, hipStream_t stream) {
  return wanted ? submit(stream, drivers_copy(*wanted)) : remember(hipErrorInvalidValue);
}

hipError_t hipDrvMemcpy2DUnaligned(const hip_Memcpy2D* wanted) { return hipMemcpyParam2D(wanted); }

hipError_t hipDrvMemcpy3D(const HIP_MEMCPY3D* wanted) {
  return wanted ? submit_and_wait(drivers_copy(*wanted)) : remember(hipErrorInvalidValue);
}

hipError_t hipDrvMemcpy3DAsync(const HIP_MEMCPY3D* wanted, hipStream_t stream) {
  return wanted ? submit(stream, drivers_copy(*wanted)) : remember(hipErrorInvalidValue);
}

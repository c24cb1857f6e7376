// Allocating and freeing memory.
#include "allocations.hpp"
#include "reports.hpp"
#include "stream_order.hpp"

namespace hipclaim {
namespace {

hipError_t allocate_now(void** pointer, Memory kind, size_t size, unsigned flags) {
  return api([&] {
    const hipError_t error = unsafe_in_capture();
    return error ? error : allocate_into(pointer, kind, size, flags);
  });
}

hipError_t free_now(void* pointer) {
  return api([&] {
    if (!pointer) return hipSuccess;
    if (const hipError_t error = unsafe_in_capture()) return error;
    host_waits_for_all();
    return free_allocation(pointer);
  });
}

}  // namespace

hipError_t allocate_into(void** pointer, Memory kind, size_t size, unsigned flags) {
  if (!pointer) return hipErrorInvalidValue;
  *pointer = size ? allocate(kind, size, flags) : nullptr;
  return size && !*pointer ? hipErrorOutOfMemory : hipSuccess;
}

hipError_t free_allocation(void* pointer) {
  if (!pointer) return hipSuccess;
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  Allocation* near = allocation_near(address);
  if (!near || !near->is_guarded() || near->region.begin != address ||
      near->owner == Owner::array || near->owner == Owner::mapping)
    return hipErrorInvalidValue;
  if (near->is_freed())
    return host_fault(Status::illegal_access,
                      text("an allocation of %zu bytes is freed twice", near->region.size));
  const hipError_t overrun = check_end(*near);
  release(*near);
  return overrun;
}

}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipMalloc(void** pointer, size_t size) {
  return allocate_now(pointer, Memory::device, size, 0);
}

hipError_t hipExtMallocWithFlags(void** pointer, size_t size, unsigned flags) {
  if (flags > hipDeviceMallocContiguous || (flags == hipMallocSignalMemory && size != 8))
    return remember(hipErrorInvalidValue);
  return allocate_now(pointer, flags == hipMallocSignalMemory ? Memory::pinned : Memory::device,
                      size, flags);
}

hipError_t hipMallocManaged(void** pointer, size_t size, unsigned flags) {
  if (!size || (flags != hipMemAttachGlobal && flags != hipMemAttachHost))
    return remember(hipErrorInvalidValue);
  return allocate_now(pointer, Memory::managed, size, flags);
}

hipError_t hipHostMalloc(void** pointer, size_t size, unsigned flags) {
  if (flags & hipHostMallocCoherent && flags & hipHostMallocNonCoherent)
    return remember(hipErrorInvalidValue);
  return allocate_now(pointer, Memory::pinned, size, flags);
}

hipError_t hipHostAlloc(void** pointer, size_t size, unsigned flags) {
  return hipHostMalloc(pointer, size, flags);
}
hipError_t hipMallocHost(void** pointer, size_t size) { return hipHostMalloc(pointer, size, 0); }
hipError_t hipMemAllocHost(void** pointer, size_t size) { return hipHostMalloc(pointer, size, 0); }

hipError_t hipMalloc3D(hipPitchedPtr* made, hipExtent extent) {
  if (!made) return remember(hipErrorInvalidValue);
  *made = {nullptr, rounded_up(extent.width, pitch_alignment), extent.width, extent.height};
  size_t size;
  if (made->pitch < extent.width || __builtin_mul_overflow(made->pitch, extent.height, &size) ||
      __builtin_mul_overflow(size, extent.depth, &size))
    return remember(hipErrorOutOfMemory);
  return hipMalloc(&made->ptr, size);
}

hipError_t hipMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  if (!pointer || !pitch) return remember(hipErrorInvalidValue);
  hipPitchedPtr made;
  const hipError_t error = hipMalloc3D(&made, {width, height, 1});
  std::tie(*pointer, *pitch) = std::tie(made.ptr, made.pitch);
  return error;
}

hipError_t hipMemAllocPitch(hipDeviceptr_t* pointer, size_t* pitch, size_t width, size_t height,
                            unsigned unit) {
  if (unit != 4 && unit != 8 && unit != 16) return remember(hipErrorInvalidValue);
  return hipMallocPitch(pointer, pitch, width, height);
}

hipError_t hipFree(void* pointer) { return free_now(pointer); }
hipError_t hipHostFree(void* pointer) { return free_now(pointer); }
hipError_t hipFreeHost(void* pointer) { return free_now(pointer); }

hipError_t hipHostRegister(void* pointer, size_t size, unsigned flags) {
  return api([&] {
    if (!pointer || !size) return hipErrorInvalidValue;
    if (live_allocation_at(pointer) || live_allocation_at(static_cast<char*>(pointer) + size - 1))
      return hipErrorHostMemoryAlreadyRegistered;
    add_region({reinterpret_cast<uintptr_t>(pointer), size, Space::global}, Memory::registered,
               flags);
    return hipSuccess;
  });
}

hipError_t hipHostUnregister(void* pointer) {
  return api([&] {
    if (!pointer) return hipErrorInvalidValue;
    const Allocation* found = live_allocation_at(pointer);
    if (!found || found->kind != Memory::registered) return hipErrorHostMemoryNotRegistered;
    host_waits_for_all();
    remove_region(found->region.begin);
    return hipSuccess;
  });
}

hipError_t hipMemGetInfo(size_t* unused, size_t* total) {
  return api([&] {
    if (unused) *unused = total_bytes() - allocated_bytes();
    if (total) *total = total_bytes();
  });
}

// Allocating memory, and asking about it.
#include "allocations.hpp"
#include "reports.hpp"

namespace hipclaim {
namespace {

hipError_t allocate_into(void** pointer, Memory kind, size_t size, unsigned flags) {
  if (!pointer) return hipErrorInvalidValue;
  *pointer = size ? allocate(kind, size, flags) : nullptr;
  return size && !*pointer ? hipErrorOutOfMemory : hipSuccess;
}

hipError_t free_allocation(void* pointer) {
  if (!pointer) return hipSuccess;
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  Allocation* near = allocation_near(address);
  if (!near || !near->is_guarded() || near->region.begin != address) return hipErrorInvalidValue;
  if (near->region.space == Space::freed)
    return host_fault(Status::illegal_access,
                      text("an allocation of %zu bytes is freed twice", near->region.size));
  release(*near);
  return hipSuccess;
}

bool is_hosts(const Allocation* allocation) {
  return allocation &&
         (allocation->kind == Memory::pinned || allocation->kind == Memory::registered);
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipMalloc(void** pointer, size_t size) {
  return api([&] { return allocate_into(pointer, Memory::device, size, 0); });
}

hipError_t hipMallocManaged(void** pointer, size_t size, unsigned flags) {
  return api([&] { return allocate_into(pointer, Memory::managed, size, flags); });
}

hipError_t hipHostMalloc(void** pointer, size_t size, unsigned flags) {
  return api([&] { return allocate_into(pointer, Memory::pinned, size, flags); });
}

hipError_t hipHostAlloc(void** pointer, size_t size, unsigned flags) {
  return hipHostMalloc(pointer, size, flags);
}

hipError_t hipMallocAsync(void** pointer, size_t size, hipStream_t stream) {
  return on_stream(stream, [&] { return hipMalloc(pointer, size); });
}

hipError_t hipMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return api([&] {
    size_t size;
    if (give(pitch, (width + 255) / 256 * 256)) return hipErrorInvalidValue;
    if (*pitch < width || __builtin_mul_overflow(*pitch, height, &size)) return hipErrorOutOfMemory;
    return hipMalloc(pointer, size);
  });
}

hipError_t hipFree(void* pointer) {
  return api([&] { return free_allocation(pointer); });
}

hipError_t hipHostFree(void* pointer) { return hipFree(pointer); }

hipError_t hipFreeAsync(void* pointer, hipStream_t stream) {
  return on_stream(stream, [&] { return hipFree(pointer); });
}

hipError_t hipHostRegister(void* pointer, size_t size, unsigned flags) {
  return api([&] {
    if (!pointer || !size) return hipErrorInvalidValue;
    if (live_allocation_at(pointer)) return hipErrorHostMemoryAlreadyRegistered;
    add_region({reinterpret_cast<uintptr_t>(pointer), size, Space::global}, Memory::registered,
               flags);
    return hipSuccess;
  });
}

hipError_t hipHostUnregister(void* pointer) {
  return api([&] {
    const Allocation* found = live_allocation_at(pointer);
    if (!found || found->kind != Memory::registered) return hipErrorHostMemoryNotRegistered;
    remove_region(found->region.begin);
    return hipSuccess;
  });
}

hipError_t hipHostGetDevicePointer(void** on_device, void* on_host, unsigned) {
  return api([&] {
    return is_hosts(live_allocation_at(on_host)) ? give(on_device, on_host) : hipErrorInvalidValue;
  });
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer) {
  return api([&] {
    hipPointerAttribute_t found{hipMemoryTypeUnregistered, hipInvalidDeviceId};
    if (const Allocation* allocation = live_allocation_at(pointer)) {
      const bool is_managed = allocation->kind == Memory::managed;
      void* const address = const_cast<void*>(pointer);
      found = {is_managed             ? hipMemoryTypeManaged
               : is_hosts(allocation) ? hipMemoryTypeHost
                                      : hipMemoryTypeDevice,
               0,
               address,
               is_managed || is_hosts(allocation) ? address : nullptr,
               is_managed,
               allocation->flags};
    }
    return give(attributes, found);
  });
}

hipError_t hipMemGetInfo(size_t* unused, size_t* total) {
  return api([&] {
    give(unused, total_bytes() - allocated_bytes());
    give(total, total_bytes());
  });
}

// Managed memory is always in both places.
hipError_t hipMemPrefetchAsync(const void* pointer, size_t size, int, hipStream_t stream) {
  return on_stream(stream, [&] {
    return pointer && bytes_at(pointer, size, "a prefetch of") ? hipSuccess : hipErrorInvalidValue;
  });
}

// What a pointer points to.
#include "allocations.hpp"
#include "reports.hpp"

namespace hipclaim {
namespace {

bool is_hosts(const Allocation& allocation) {
  return allocation.kind == Memory::pinned || allocation.kind == Memory::registered;
}

hipPointerAttribute_t attributes_at(const Allocation& allocation, const void* pointer) {
  void* const address = const_cast<void*>(pointer);
  if (allocation.kind == Memory::managed)
    return {hipMemoryTypeManaged, 0, address, address, true, allocation.flags};
  if (is_hosts(allocation))
    return {hipMemoryTypeHost, 0, address, address, false, allocation.flags};
  return {hipMemoryTypeDevice, 0, address, nullptr, false, allocation.flags};
}

template <class Body>
hipError_t on_allocation(const void* pointer, Body body) {
  return api([&] {
    const Allocation* allocation = live_allocation_at(pointer);
    return allocation ? body(*allocation) : hipErrorInvalidValue;
  });
}

template <class T>
hipError_t give_as(void* place, T value) {
  return give(static_cast<T*>(place), value);
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer) {
  return api([&] {
    const Allocation* allocation = live_allocation_at(pointer);
    const hipPointerAttribute_t unknown{hipMemoryTypeUnregistered, hipInvalidDeviceId};
    return give(attributes, allocation ? attributes_at(*allocation, pointer) : unknown);
  });
}

hipError_t hipPointerGetAttribute(void* place, hipPointer_attribute wanted,
                                  hipDeviceptr_t pointer) {
  return on_allocation(pointer, [&](const Allocation& allocation) {
    const hipPointerAttribute_t all = attributes_at(allocation, pointer);
    switch (wanted) {
      case HIP_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return give_as(place, all.type);
      case HIP_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return give_as(place, all.devicePointer);
      case HIP_POINTER_ATTRIBUTE_HOST_POINTER:
        return all.hostPointer ? give_as(place, all.hostPointer) : hipErrorInvalidValue;
      case HIP_POINTER_ATTRIBUTE_BUFFER_ID:
        return give_as<uint32_t>(place, allocation.number);
      case HIP_POINTER_ATTRIBUTE_IS_MANAGED:
        return give_as<bool>(place, all.isManaged);
      case HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return give_as(place, all.device);
      case HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return give_as(place, allocation.region.begin);
      case HIP_POINTER_ATTRIBUTE_RANGE_SIZE:
        return give_as<uint32_t>(place, allocation.region.size);
      case HIP_POINTER_ATTRIBUTE_MAPPED:
        return give_as(place, true);
      case HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return give_as(place, allocation.pool);
      default:
        return unsupported(text("the pointer attribute %d", wanted));
    }
  });
}

hipError_t hipDrvPointerGetAttributes(unsigned count, hipPointer_attribute* wanted, void** places,
                                      hipDeviceptr_t pointer) {
  hipError_t error = remember(count && wanted && places ? hipSuccess : hipErrorInvalidValue);
  for (unsigned at = 0; at < count && !error; ++at)
    error = hipPointerGetAttribute(places[at], wanted[at], pointer);
  return error;
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t* begin, size_t* size, hipDeviceptr_t pointer) {
  return api([&] {
    const Allocation* allocation = live_allocation_at(pointer);
    if (!allocation) return hipErrorNotFound;
    if (begin) *begin = reinterpret_cast<void*>(allocation->region.begin);
    if (size) *size = allocation->region.size;
    return hipSuccess;
  });
}

hipError_t hipMemPtrGetInfo(void* pointer, size_t* size) {
  return on_allocation(
      pointer, [&](const Allocation& allocation) { return give(size, allocation.region.size); });
}

hipError_t hipHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  return on_allocation(on_host, [&](const Allocation& allocation) {
    return !flags && attributes_at(allocation, on_host).hostPointer ? give(on_device, on_host)
                                                                    : hipErrorInvalidValue;
  });
}

hipError_t hipHostGetFlags(unsigned* flags, void* pointer) {
  return on_allocation(pointer, [&](const Allocation& allocation) {
    return is_hosts(allocation) ? give(flags, allocation.flags) : hipErrorInvalidValue;
  });
}

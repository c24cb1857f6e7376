// Memory in the order of a stream. A pool keeps nothing back, so a use after free always shows.
#include "allocations.hpp"
#include "device.hpp"
#include "streams.hpp"

struct ihipMemPoolHandle_t {
  size_t most_bytes = 0;  // Zero for no limit.
  std::shared_ptr<hipclaim::Usage> usage = std::make_shared<hipclaim::Usage>();
  int reuses[3] = {true, true, true};
  uint64_t threshold = 0;
};

namespace hipclaim {
namespace {

using Pools = Handles<ihipMemPoolHandle_t>;

struct DevicePools {
  hipMemPool_t first = Pools::create({}), current = first;
  std::shared_ptr<Usage> of_graphs = std::make_shared<Usage>();
};

DevicePools& pools() { return lasting<DevicePools>(); }

template <class Body>
hipError_t on_pool(hipMemPool_t pool, Body body) {
  return api([&] { return Pools::has(pool) ? body() : hipErrorInvalidValue; });
}

bool is_own(const hipMemLocation& location) {
  return location.type == hipMemLocationTypeDevice && !location.id;
}

// The high mark can only be set back.
hipError_t reset_high_mark(Usage& usage, const void* value) {
  return value && !*static_cast<const uint64_t*>(value) ? give(&usage.most_bytes, usage.bytes)
                                                        : hipErrorInvalidValue;
}

}  // namespace

hipError_t plan_allocation(hipMemAllocNodeParams& wanted) {
  if (!wanted.bytesize || !is_own(wanted.poolProps.location)) return hipErrorInvalidValue;
  if (const hipError_t error = allocate_into(&wanted.dptr, Memory::device, wanted.bytesize, 0))
    return error;
  Allocation& allocation = *live_allocation_at(wanted.dptr);
  allocation.owner = Owner::graph;
  release(allocation);
  allocation.usage = pools().of_graphs;
  return hipSuccess;
}

hipError_t allocate_planned(const hipMemAllocNodeParams& planned) {
  Allocation& allocation = *allocation_near(reinterpret_cast<uintptr_t>(planned.dptr));
  if (!allocation.is_freed()) return hipErrorInvalidValue;  // An earlier launch has left it.
  return revive(allocation) ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t free_in_stream(void* pointer, hipStream_t stream) {
  std::vector<UsedBytes> used;
  if (const Allocation* allocation = live_allocation_at(pointer))
    add_use(used, pointer, allocation->region.size, Use::write);
  const hipError_t race = note_work(stream, "hipFreeAsync", used);
  return race ? race : free_allocation(pointer);
}

}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipMallocFromPoolAsync(void** pointer, size_t size, hipMemPool_t pool,
                                  hipStream_t stream) {
  return on_stream(stream, [&] {
    if (!pointer || !Pools::has(pool)) return hipErrorInvalidValue;
    if (!size) return give(pointer, nullptr);
    if (stream_of(stream).capture) {
      hipMemAllocNodeParams wanted{
          {hipMemAllocationTypePinned, hipMemHandleTypeNone, {hipMemLocationTypeDevice}},
          nullptr,
          0,
          size};
      const hipError_t error = plan_allocation(wanted);
      *pointer = wanted.dptr;
      return error ? error : submit(stream, wanted);
    }
    if (pool->most_bytes && size > pool->most_bytes - pool->usage->bytes)
      return hipErrorOutOfMemory;
    if (const hipError_t error = allocate_into(pointer, Memory::device, size, 0)) return error;
    Allocation& allocation = *live_allocation_at(*pointer);
    allocation.pool = pool;
    allocation.count_in(pool->usage);
    return hipSuccess;
  });
}

hipError_t hipMallocAsync(void** pointer, size_t size, hipStream_t stream) {
  return api([&] { return hipMallocFromPoolAsync(pointer, size, pools().current, stream); });
}

hipError_t hipFreeAsync(void* pointer, hipStream_t stream) {
  return on_stream(stream, [&] {
    return pointer && stream_of(stream).capture ? submit(stream, hipMemFreeNodeParams{pointer})
                                                : free_in_stream(pointer, stream);
  });
}

hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t* pool, int device) {
  return on_device(device, [&] { return give(pool, pools().first); });
}

hipError_t hipDeviceGetMemPool(hipMemPool_t* pool, int device) {
  return on_device(device, [&] { return give(pool, pools().current); });
}

hipError_t hipDeviceSetMemPool(int device, hipMemPool_t pool) {
  return on_pool(pool, [&] {
    if (const hipError_t error = unsafe_in_capture()) return error;
    return device ? hipErrorInvalidValue : give(&pools().current, pool);
  });
}

hipError_t hipMemPoolCreate(hipMemPool_t* pool, const hipMemPoolProps* wanted) {
  return api([&] {
    if (const hipError_t error = unsafe_in_capture()) return error;
    if (!pool || !wanted || wanted->allocType != hipMemAllocationTypePinned ||
        !is_own(wanted->location))
      return hipErrorInvalidValue;
    return give(pool, Pools::create({wanted->maxSize}));
  });
}

hipError_t hipMemPoolDestroy(hipMemPool_t pool) {
  return on_pool(pool, [&] {
    if (const hipError_t error = unsafe_in_capture()) return error;
    if (pool == pools().first) return hipErrorInvalidValue;
    if (pool == pools().current) pools().current = pools().first;
    return Pools::destroy(pool);
  });
}

hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t) {
  return on_pool(pool, [] { return hipSuccess; });
}

hipError_t hipMemPoolGetAttribute(hipMemPool_t pool, hipMemPoolAttr wanted, void* place) {
  return on_pool(pool, [&] {
    auto* const bytes = static_cast<uint64_t*>(place);
    switch (wanted) {
      case hipMemPoolReuseFollowEventDependencies:
      case hipMemPoolReuseAllowOpportunistic:
      case hipMemPoolReuseAllowInternalDependencies:
        return give(static_cast<int*>(place), pool->reuses[wanted - 1]);
      case hipMemPoolAttrReleaseThreshold:
        return give(bytes, pool->threshold);
      case hipMemPoolAttrReservedMemCurrent:
      case hipMemPoolAttrUsedMemCurrent:
        return give(bytes, pool->usage->bytes);
      case hipMemPoolAttrReservedMemHigh:
      case hipMemPoolAttrUsedMemHigh:
        return give(bytes, pool->usage->most_bytes);
      default:
        return hipErrorInvalidValue;
    }
  });
}

hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr wanted, void* value) {
  return on_pool(pool, [&] {
    if (!value) return hipErrorInvalidValue;
    switch (wanted) {
      case hipMemPoolReuseFollowEventDependencies:
      case hipMemPoolReuseAllowOpportunistic:
      case hipMemPoolReuseAllowInternalDependencies:
        return give(pool->reuses + wanted - 1, *static_cast<int*>(value));
      case hipMemPoolAttrReleaseThreshold:
        return give(&pool->threshold, *static_cast<uint64_t*>(value));
      case hipMemPoolAttrReservedMemHigh:
      case hipMemPoolAttrUsedMemHigh:
        return reset_high_mark(*pool->usage, value);
      default:
        return hipErrorInvalidValue;
    }
  });
}

// A device may always read and write its own pools.
hipError_t hipMemPoolSetAccess(hipMemPool_t pool, const hipMemAccessDesc* wanted, size_t count) {
  return on_pool(pool, [&] {
    if (count && !wanted) return hipErrorInvalidValue;
    for (const hipMemAccessDesc* each = wanted; each < wanted + count; ++each)
      if (!is_own(each->location) || each->flags != hipMemAccessFlagsProtReadWrite)
        return hipErrorInvalidDevice;
    return hipSuccess;
  });
}

hipError_t hipMemPoolGetAccess(hipMemAccessFlags* flags, hipMemPool_t pool,
                               hipMemLocation* location) {
  return on_pool(pool, [&] {
    return location && is_own(*location) ? give(flags, hipMemAccessFlagsProtReadWrite)
                                         : hipErrorInvalidValue;
  });
}

hipError_t hipDeviceGetGraphMemAttribute(int device, hipGraphMemAttributeType wanted, void* place) {
  return on_device(device, [&] {
    if (unsigned(wanted) > hipGraphMemAttrReservedMemHigh) return hipErrorInvalidValue;
    const bool is_high =
        wanted == hipGraphMemAttrUsedMemHigh || wanted == hipGraphMemAttrReservedMemHigh;
    const Usage& usage = *pools().of_graphs;
    return give(static_cast<uint64_t*>(place), is_high ? usage.most_bytes : usage.bytes);
  });
}

hipError_t hipDeviceSetGraphMemAttribute(int device, hipGraphMemAttributeType wanted, void* value) {
  return on_device(device, [&] {
    const bool is_high =
        wanted == hipGraphMemAttrUsedMemHigh || wanted == hipGraphMemAttrReservedMemHigh;
    return is_high ? reset_high_mark(*pools().of_graphs, value) : hipErrorInvalidValue;
  });
}

hipError_t hipDeviceGraphMemTrim(int device) {
  return on_device(device, [] { return hipSuccess; });
}

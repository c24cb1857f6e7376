// Virtual memory. A reserved range has a twin, at which the host's system maps the bytes.
#include <sys/mman.h>

#include "allocations.hpp"

struct ihipMemGenericAllocationHandle {
  std::shared_ptr<void> bytes;  // Shared pages, which can be mapped again elsewhere.
  size_t size;
  hipMemAllocationProp properties;
  int references = 1;
};

namespace hipclaim {
namespace {

using Physical = Handles<ihipMemGenericAllocationHandle>;

struct Mapping {
  size_t size;
  std::shared_ptr<void> bytes;
  hipMemGenericAllocationHandle_t handle;
  hipMemAccessFlags access = hipMemAccessFlagsProtNone;
};

struct Range {
  char *reserved, *begin, *twin;
  size_t reserved_size, size;
  std::map<char*, Mapping> mappings;
  std::vector<uintptr_t> regions;
};

auto& ranges() { return lasting<std::map<char*, Range>>(); }

Range* range_with(void* pointer, size_t size) {
  const auto above = ranges().upper_bound(static_cast<char*>(pointer));
  if (above == ranges().begin()) return nullptr;
  Range& range = std::prev(above)->second;
  const size_t offset = static_cast<char*>(pointer) - range.begin;
  return size && offset < range.size && size <= range.size - offset ? &range : nullptr;
}

Mapping* mapping_at(void* pointer) {
  Range* const range = range_with(pointer, 1);
  if (!range) return nullptr;
  const auto above = range->mappings.upper_bound(static_cast<char*>(pointer));
  if (above == range->mappings.begin()) return nullptr;
  auto& [begin, mapping] = *std::prev(above);
  return pointer < begin + mapping.size ? &mapping : nullptr;
}

// Neighbours with the same access are one region, so that a tensor may lie across them.
void update_regions(Range& range) {
  for (const uintptr_t begin : std::exchange(range.regions, {})) remove_region(begin);
  Region* last = nullptr;
  for (const auto& [address, mapping] : range.mappings) {
    if (!mapping.access) continue;
    const auto begin = reinterpret_cast<uintptr_t>(address);
    const bool is_fixed = mapping.access == hipMemAccessFlagsProtRead;
    const Space space = is_fixed ? Space::constant : Space::global;
    if (last && last->begin + last->size == begin && last->space == space) {
      last->size += mapping.size;
      continue;
    }
    const char* const name = is_fixed ? "a mapping that is read-only" : nullptr;
    Allocation& made =
        add_region({begin, mapping.size, space, name, range.twin - range.begin}, Memory::device);
    made.owner = Owner::mapping;
    last = &made.region;
    range.regions.push_back(begin);
  }
}

// For a part of a range that is made of whole mappings. `change` is given each one's address.
template <class Change>
hipError_t change_mappings(void* pointer, size_t size, Change change) {
  Range* const range = range_with(pointer, size);
  if (!range) return hipErrorInvalidValue;
  std::vector<char*> starts;
  char *at = static_cast<char*>(pointer), *const end = at + size;
  for (; at < end && range->mappings.count(at); at += range->mappings[at].size)
    starts.push_back(at);
  if (at != end) return hipErrorInvalidValue;
  for (char* const start : starts) change(*range, start);
  update_regions(*range);
  return hipSuccess;
}

bool is_on_device(const hipMemAllocationProp* wanted) {
  return wanted && wanted->type == hipMemAllocationTypePinned &&
         wanted->location.type == hipMemLocationTypeDevice && !wanted->location.id;
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipMemGetAllocationGranularity(size_t* granule, const hipMemAllocationProp* wanted,
                                          hipMemAllocationGranularity_flags) {
  return remember(is_on_device(wanted) ? give(granule, page_bytes) : hipErrorInvalidValue);
}

// The address that is asked for is only a hint.
hipError_t hipMemAddressReserve(void** pointer, size_t size, size_t alignment, void*,
                                unsigned long long flags) {
  return api([&] {
    if (!pointer || !size || size % page_bytes || alignment & (alignment - 1) || flags)
      return hipErrorInvalidValue;
    alignment = std::max(alignment, page_bytes);
    Range made{};
    made.size = size;
    made.reserved_size = 2 * size + alignment + 2 * guard_bytes;
    if (std::max(size, alignment) > SIZE_MAX / 4 ||
        !(made.reserved = reserve(nullptr, made.reserved_size)))
      return hipErrorOutOfMemory;
    const auto start = reinterpret_cast<uintptr_t>(made.reserved);
    made.begin = made.reserved + (rounded_up(start + guard_bytes, alignment) - start);
    made.twin = made.begin + size + guard_bytes;
    watch_host_accesses();
    return give(pointer, (ranges()[made.begin] = made).begin);
  });
}

hipError_t hipMemAddressFree(void* pointer, size_t size) {
  return api([&] {
    const Range* const range = range_with(pointer, size);
    if (!range || range->size != size || !range->mappings.empty()) return hipErrorInvalidValue;
    munmap(range->reserved, range->reserved_size);
    ranges().erase(static_cast<char*>(pointer));
    return hipSuccess;
  });
}

hipError_t hipMemCreate(hipMemGenericAllocationHandle_t* handle, size_t size,
                        const hipMemAllocationProp* wanted, unsigned long long flags) {
  return api([&] {
    if (!handle || !size || size % page_bytes || !is_on_device(wanted) || flags)
      return hipErrorInvalidValue;
    if (size > total_bytes() - allocated_bytes()) return hipErrorOutOfMemory;
    void* const bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED) return hipErrorOutOfMemory;
    poison_bytes(bytes, size);
    allocated_bytes() += size;
    const auto give_back = [size](void* pages) { munmap(pages, size), allocated_bytes() -= size; };
    return give(handle, Physical::create({{bytes, give_back}, size, *wanted}));
  });
}

hipError_t hipMemRelease(hipMemGenericAllocationHandle_t handle) {
  return api([&] {
    if (!Physical::has(handle)) return hipErrorInvalidValue;
    return --handle->references ? hipSuccess : Physical::destroy(handle);
  });
}

hipError_t hipMemGetAllocationPropertiesFromHandle(hipMemAllocationProp* found,
                                                   hipMemGenericAllocationHandle_t handle) {
  return api([&] {
    return Physical::has(handle) ? give(found, handle->properties) : hipErrorInvalidValue;
  });
}

hipError_t hipMemRetainAllocationHandle(hipMemGenericAllocationHandle_t* handle, void* pointer) {
  return api([&] {
    const Mapping* const mapping = mapping_at(pointer);
    if (!handle || !mapping) return hipErrorInvalidValue;
    if (!Physical::has(mapping->handle) || mapping->handle->bytes != mapping->bytes)
      return unsupported("retaining a handle that has been released");
    ++mapping->handle->references;
    return give(handle, mapping->handle);
  });
}

hipError_t hipMemMap(void* pointer, size_t size, size_t offset,
                     hipMemGenericAllocationHandle_t handle, unsigned long long flags) {
  return api([&] {
    auto* const begin = static_cast<char*>(pointer);
    Range* const range = range_with(begin, size);
    if (!range || !Physical::has(handle) || size > handle->size || offset || flags ||
        (size | (begin - range->begin)) % page_bytes)
      return hipErrorInvalidValue;
    const auto next = range->mappings.lower_bound(begin);
    if (mapping_at(begin) || (next != range->mappings.end() && next->first < begin + size))
      return hipErrorInvalidValue;
    char* const twin = range->twin + (begin - range->begin);
    if (mremap(handle->bytes.get(), 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, twin) == MAP_FAILED)
      return hipErrorOutOfMemory;
    range->mappings[begin] = {size, handle->bytes, handle};
    return hipSuccess;
  });
}

hipError_t hipMemUnmap(void* pointer, size_t size) {
  return api([&] {
    return change_mappings(pointer, size, [](Range& range, char* start) {
      reserve(range.twin + (start - range.begin), range.mappings[start].size);
      range.mappings.erase(start);
    });
  });
}

hipError_t hipMemSetAccess(void* pointer, size_t size, const hipMemAccessDesc* wanted,
                           size_t count) {
  return api([&] {
    if (!wanted || count != 1 || wanted->location.type != hipMemLocationTypeDevice ||
        wanted->location.id)
      return hipErrorInvalidValue;
    return change_mappings(pointer, size, [&](Range& range, char* start) {
      range.mappings[start].access = wanted->flags;
    });
  });
}

hipError_t hipMemGetAccess(unsigned long long* access, const hipMemLocation* location,
                           void* pointer) {
  return api([&] {
    const Mapping* const mapping = mapping_at(pointer);
    return mapping && location && !location->id ? give(access, mapping->access)
                                                : hipErrorInvalidValue;
  });
}

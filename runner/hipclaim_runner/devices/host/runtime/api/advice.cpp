// Advice on managed memory. That is always in both places, so advice is only kept to be read back.
#include "allocations.hpp"
#include "device.hpp"

namespace hipclaim {
namespace {

struct Advice {
  uintptr_t first_page, last_page;
  int value;
};

// By an allocation's number and an attribute, oldest first.
auto& all_advice() { return lasting<std::map<std::pair<uint64_t, int>, std::vector<Advice>>>(); }

Advice on_pages(const void* pointer, size_t size, int value) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  return {address / page_bytes, (address + size - 1) / page_bytes, value};
}

hipError_t check_hint(const void* pointer, size_t size, int device, const char* use) {
  if (!pointer || !size) return hipErrorInvalidValue;
  if (device != hipCpuDeviceId && !is_device(device)) return hipErrorInvalidDevice;
  return bytes_at(pointer, size, use) ? hipSuccess : hipErrorInvalidValue;
}

void keep_advice(const void* pointer, size_t size, hipMemRangeAttribute attribute, int value) {
  const Allocation* allocation = live_allocation_at(pointer);
  if (!allocation) return;
  std::vector<Advice>& kept = all_advice()[{allocation->number, attribute}];
  const Advice fresh = on_pages(pointer, size, value);
  const auto is_replaced = [&](const Advice& old) {
    return fresh.first_page <= old.first_page && old.last_page <= fresh.last_page;
  };
  kept.erase(std::remove_if(kept.begin(), kept.end(), is_replaced), kept.end());
  kept.push_back(fresh);
}

// The value that all of these pages have; or else `mixed`.
int common_value(const std::vector<Advice>& kept, const Advice& pages, int unset, int mixed) {
  std::set<int> values;
  for (uintptr_t page = pages.first_page; page <= pages.last_page; ++page) {
    const auto covers = [&](const Advice& each) {
      return each.first_page <= page && page <= each.last_page;
    };
    const auto newest = std::find_if(kept.rbegin(), kept.rend(), covers);
    values.insert(newest == kept.rend() ? unset : newest->value);
  }
  return values.size() == 1 ? *values.begin() : mixed;
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipMemPrefetchAsync(const void* pointer, size_t size, int device, hipStream_t stream) {
  return on_stream(stream, [&] {
    const hipError_t error = check_hint(pointer, size, device, "a prefetch of");
    if (!error) keep_advice(pointer, size, hipMemRangeAttributeLastPrefetchLocation, device);
    return error;
  });
}

hipError_t hipMemAdvise(const void* pointer, size_t size, hipMemoryAdvise advice, int device) {
  return api([&] {
    if (const hipError_t error = unsafe_in_capture()) return error;
    const auto keep = [&](int named, hipMemRangeAttribute attribute, int value) {
      const hipError_t error = check_hint(pointer, size, named, "advice on");
      if (!error) keep_advice(pointer, size, attribute, value);
      return error;
    };
    switch (advice) {
      case hipMemAdviseSetReadMostly:
      case hipMemAdviseUnsetReadMostly:
        return keep(hipCpuDeviceId, hipMemRangeAttributeReadMostly,
                    advice == hipMemAdviseSetReadMostly);
      case hipMemAdviseSetPreferredLocation:
        return keep(device, hipMemRangeAttributePreferredLocation, device);
      case hipMemAdviseUnsetPreferredLocation:
        return keep(hipCpuDeviceId, hipMemRangeAttributePreferredLocation, hipInvalidDeviceId);
      case hipMemAdviseSetAccessedBy:
      case hipMemAdviseUnsetAccessedBy:
        return check_hint(pointer, size, device, "advice on");
      case hipMemAdviseSetCoarseGrain:
      case hipMemAdviseUnsetCoarseGrain:
        return keep(hipCpuDeviceId, hipMemRangeAttributeCoherencyMode,
                    advice == hipMemAdviseSetCoarseGrain);
    }
    return hipErrorInvalidValue;
  });
}

hipError_t hipMemRangeGetAttribute(void* place, size_t room, hipMemRangeAttribute wanted,
                                   const void* pointer, size_t size) {
  return api([&] {
    if (wanted == hipMemRangeAttributeAccessedBy)
      return unsupported("hipMemRangeAttributeAccessedBy");
    const bool is_place = wanted == hipMemRangeAttributePreferredLocation ||
                          wanted == hipMemRangeAttributeLastPrefetchLocation;
    const bool is_mode = wanted == hipMemRangeAttributeCoherencyMode;
    const Allocation* allocation = live_allocation_at(pointer);
    if (!allocation || room != sizeof(int) ||
        !(is_place || is_mode || wanted == hipMemRangeAttributeReadMostly))
      return hipErrorInvalidValue;
    if (const hipError_t error = check_hint(pointer, size, hipCpuDeviceId, "a question on"))
      return error;
    const int unset = is_place ? hipInvalidDeviceId : 0,
              mixed = is_mode ? hipMemRangeCoherencyModeIndeterminate : unset;
    const std::vector<Advice>& kept = all_advice()[{allocation->number, wanted}];
    return give(static_cast<int*>(place),
                common_value(kept, on_pages(pointer, size, 0), unset, mixed));
  });
}

hipError_t hipMemRangeGetAttributes(void** places, size_t* rooms, hipMemRangeAttribute* wanted,
                                    size_t count, const void* pointer, size_t size) {
  hipError_t error =
      remember(places && rooms && wanted && count ? hipSuccess : hipErrorInvalidValue);
  for (size_t at = 0; at < count && !error; ++at)
    error = hipMemRangeGetAttribute(places[at], rooms[at], wanted[at], pointer, size);
  return error;
}

hipError_t hipStreamAttachMemAsync(hipStream_t stream, void* pointer, size_t size, unsigned) {
  return on_stream(stream, [&] {
    return check_hint(pointer, std::max<size_t>(size, 1), hipCpuDeviceId, "an attachment of");
  });
}

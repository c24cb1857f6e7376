#include "regions.hpp"

#include <stdio.h>

namespace hipclaim {

View views[view_count];
List<Region> shared_in_use;
bool keeps_shadow;

namespace {

// Most launches use a few, and there are many launches.
List<View*> open_views;

void close_views() {
  for (View* view : open_views) view->size = 0;
  open_views.clear();
}

void note_shared(const Region& array) {
  for (const Region& known : shared_in_use)
    if (known.begin == array.begin) return;
  shared_in_use.push(array);
  poison(array);
}

[[noreturn]] void fail_bounds(const Region& region, uintptr_t address, size_t size, bool writes,
                              const Site* site) {
  const char *const verb = writes ? "write" : "read", *const name = region.name;
  const auto offset = static_cast<ptrdiff_t>(address - region.begin);
  const Culprit culprit{site, address};
  switch (region.space) {
    case Space::dynamic_shared:
      fail(Status::shared_overrun, {site},
           "%s of %zu bytes at offset %td of dynamic shared memory, past the %zu bytes that the "
           "launch asked for (shared_bytes)",
           verb, size, offset, region.size);
    case Space::shared:
      fail(Status::shared_overrun, {site},
           "%s of %zu bytes outside a __shared__ array, at offset %td of the %zu bytes of %s", verb,
           size, offset, region.size, name ? name : "the nearest");
    case Space::freed:
      fail(Status::illegal_access, culprit,
           "use after free: %s of %zu bytes at offset %td of a freed allocation of %zu bytes", verb,
           size, offset, region.size);
    case Space::none:
      fail(Status::illegal_access, culprit, "illegal %s of %zu bytes at address 0x%zx, which is %s",
           verb, size, size_t{address},
           address < 1 << 16
               ? "null or nearly"
               : "in no device, managed or pinned allocation (is it a host pointer?)");
    default:
      fail(Status::illegal_access, culprit,
           "illegal %s of %zu bytes at offset %td of the %zu bytes of %s", verb, size, offset,
           region.size, name ? name : "an allocation");
  }
}

}  // namespace

void begin_regions() {
  close_views();
  begin_shadow();
  shared_in_use.clear();
  for (size_t at = 0; at < launch.shared_count; ++at) shared_in_use.push(launch.shared[at]);
}

void keep_shadow(bool wanted) {
  if (wanted != keeps_shadow) close_views();
  keeps_shadow = wanted;
}

bool check_bounds(const Region& region, uintptr_t address, size_t size, Access access,
                  const Site* site) {
  const size_t offset = address - region.begin;
  const bool writes = access & access::writes;
  const auto fits = [&](size_t limit) { return offset < limit && size <= limit - offset; };
  if (fits(region.size) && region.space != Space::freed) {
    if (writes && region.space == Space::constant)
      fail(Status::illegal_access, {site, address}, "illegal write to %s, which is constant",
           region.name);
    return true;
  }
  if (!(access & access::may_stray) || !fits(region.size + region.slack))
    fail_bounds(region, address, size, writes, site);
  for (size_t at = offset; at < offset + size; ++at)
    if (at >= region.size) reinterpret_cast<unsigned char*>(region.begin)[at] = launch.poison;
  return false;
}

const View& open_view(const Region& region, uintptr_t address) {
  if (region.is_shared()) note_shared(region);
  const uintptr_t chunk = address - address % chunk_bytes;
  const uintptr_t begin = region.begin > chunk ? region.begin : chunk;
  const size_t size = left_in_chunk(begin, region.size - (begin - region.begin));
  const bool is_shadowed = keeps_shadow && region.space != Space::constant;
  View& view = view_slot(address);
  if (!view.size) open_views.push(&view);
  return view = {begin, static_cast<uint32_t>(size), region.space, region.shift,
                 is_shadowed ? cells_of(begin, size, region.is_shared()) : nullptr};
}

}  // namespace hipclaim

#include "allocations.hpp"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <deque>

#include "device.hpp"
#include "reports.hpp"
#include "settings.hpp"
#include "stream_order.hpp"

namespace hipclaim {
namespace {

// To fill more would use memory that the program may never touch.
constexpr size_t most_poisoned_bytes = 64 << 20;
// The addresses of so many freed allocations are kept from being used again.
constexpr size_t most_remembered = 4096;
// It fills the rest of the last page of memory that the host may use, where a write cannot fault.
constexpr char past_the_end = '\xA5';

struct Heap {
  std::map<uintptr_t, Allocation> by_address;
  std::deque<uintptr_t> freed;
  size_t bytes = 0;
  uint64_t regions_made = 0;
};

Heap& heap() { return lasting<Heap>(); }

size_t in_pages(size_t size) { return rounded_up(size, page_bytes); }

void unreserve(uintptr_t begin, size_t size) {
  munmap(reinterpret_cast<void*>(begin - guard_bytes), in_pages(size) + 2 * guard_bytes);
}

char* bytes_for(Memory kind, char* address, size_t size) {
  if (kind != Memory::device) {
    void* const bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED) return nullptr;
    if (mremap(bytes, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, address) == MAP_FAILED)
      return munmap(bytes, size), nullptr;
    memset(address + size, past_the_end, in_pages(size) - size);
    return static_cast<char*>(bytes);
  }
  auto* bytes = static_cast<char*>(aligned_alloc(256, rounded_up(size, 256)));
  if (bytes) poison_bytes(bytes, size);
  return bytes;
}

__attribute__((destructor)) void check_ends() {
  const std::unique_lock lock(api_mutex(), std::try_to_lock);
  if (!lock || settings().on_fault) return;
  for (const auto& [address, allocation] : heap().by_address) (void)check_end(allocation);
}

}  // namespace

char* reserve(void* where, size_t size) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (where ? MAP_FIXED : 0);
  void* reserved = mmap(where, size, PROT_NONE, flags, -1, 0);
  return reserved == MAP_FAILED ? nullptr : static_cast<char*>(reserved);
}

void poison_bytes(void* bytes, size_t size) {
  memset(bytes, settings().poison, std::min(size, most_poisoned_bytes));
}

void Allocation::count_in(const std::shared_ptr<Usage>& wanted) {
  usage = wanted;
  usage->most_bytes = std::max(usage->most_bytes, usage->bytes += region.size);
}

size_t total_bytes() {
  static const size_t machines = sysconf(_SC_PHYS_PAGES) * page_bytes;
  static const size_t total = number_in("HIPCLAIM_GPU_BYTES", machines, machines);
  return total;
}

size_t& allocated_bytes() { return heap().bytes; }

void* allocate(Memory kind, size_t size, unsigned flags) {
  if (size > total_bytes() - heap().bytes) return nullptr;
  char* reserved = reserve(nullptr, in_pages(size) + 2 * guard_bytes);
  if (!reserved) return nullptr;
  char *address = reserved + guard_bytes, *bytes = bytes_for(kind, address, size);
  const auto begin = reinterpret_cast<uintptr_t>(address);
  if (!bytes) {
    unreserve(begin, size);
    return nullptr;
  }
  watch_host_accesses();
  heap().bytes += size;
  add_region({begin, size, Space::global, nullptr, bytes - address}, kind, flags);
  return address;
}

hipError_t check_end(const Allocation& allocation) {
  if (!allocation.is_for_both_sides() || allocation.is_freed()) return hipSuccess;
  const Region& region = allocation.region;
  for (size_t at = region.size; at < in_pages(region.size); ++at)
    if (reinterpret_cast<const char*>(region.begin + region.shift)[at] != past_the_end)
      return host_fault(
          Status::illegal_access,
          text("overrun: before this, the host wrote at offset %zu of a %s "
               "allocation of %zu bytes",
               at, allocation.kind == Memory::managed ? "managed" : "pinned", region.size));
  return hipSuccess;
}

void release(Allocation& allocation) {
  Region& region = allocation.region;
  void* const bytes = reinterpret_cast<void*>(region.begin + region.shift);
  if (allocation.is_for_both_sides()) {
    host_waits_for_all();
    munmap(bytes, region.size);
    reserve(reinterpret_cast<void*>(region.begin), in_pages(region.size));
  } else {
    free(bytes);
  }
  forget_uses(region.begin, region.begin + region.size);
  region.space = Space::freed;
  heap().bytes -= region.size;
  if (allocation.usage) allocation.usage->bytes -= region.size;
  if (allocation.owner == Owner::graph) return;
  heap().freed.push_back(region.begin);
  if (heap().freed.size() <= most_remembered) return;
  const uintptr_t oldest = heap().freed.front();
  heap().freed.pop_front();
  unreserve(oldest, heap().by_address.at(oldest).region.size);
  remove_region(oldest);
}

bool revive(Allocation& allocation) {
  Region& region = allocation.region;
  auto* const address = reinterpret_cast<char*>(region.begin);
  const bool fits = region.size <= total_bytes() - heap().bytes;
  char* const bytes = fits ? bytes_for(Memory::device, address, region.size) : nullptr;
  if (!bytes) return false;
  region.space = Space::global;
  region.shift = bytes - address;
  heap().bytes += region.size;
  allocation.count_in(allocation.usage);
  return true;
}

void release_all() {
  host_waits_for_all();
  std::vector<Allocation*> live;
  for (auto& [address, allocation] : heap().by_address)
    if (allocation.is_guarded() && !allocation.is_freed() && allocation.owner != Owner::mapping)
      live.push_back(&allocation);
  for (Allocation* allocation : live) release(*allocation);
}

Allocation& add_region(const Region& region, Memory kind, unsigned flags) {
  return heap().by_address[region.begin] = {region, kind, flags, Owner::program,
                                            ++heap().regions_made};
}

void remove_region(uintptr_t begin) {
  if (const auto removed = heap().by_address.extract(begin))
    forget_uses(begin, begin + removed.mapped().region.size);
}

Allocation* allocation_near(uintptr_t address) {
  auto& all = heap().by_address;
  const auto above = all.upper_bound(address);
  Allocation* nearest = nullptr;
  size_t distance = SIZE_MAX;
  if (above != all.begin()) {
    Allocation& last = std::prev(above)->second;
    const uintptr_t end = last.region.begin + last.region.size;
    if (address < end) return &last;
    if (address - end < last.surroundings()) nearest = &last, distance = address - end;
  }
  if (above != all.end() &&
      above->first - address < std::min(distance, above->second.surroundings()))
    nearest = &above->second;
  return nearest;
}

Allocation* live_allocation_at(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  Allocation* near = allocation_near(address);
  const bool holds = near && address - near->region.begin < near->region.size;
  return holds && !near->is_freed() ? near : nullptr;
}

void* bytes_at(const void* pointer, size_t size, const char* use) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const Allocation* near = allocation_near(address);
  // The host's own memory may lie just beside these.
  const bool may_be_hosts = near && !near->is_guarded() &&
                            (near->kind == Memory::registered || !live_allocation_at(pointer));
  if (!near || may_be_hosts) return const_cast<void*>(pointer);
  const Region& region = near->region;
  const size_t offset = address - region.begin;
  const bool is_freed = near->is_freed();
  if (!is_freed && offset <= region.size && size <= region.size - offset)
    return reinterpret_cast<void*>(address + region.shift);
  host_fault(
      Status::illegal_access,
      text("%s: %s %zu bytes at offset %td of an allocation of %zu bytes",
           is_freed ? "use after free" : "overrun", use, size, ptrdiff_t(offset), region.size));
  return nullptr;
}

void* row_at(const void* row, size_t size, const void* first, size_t span, const char* use) {
  // Of a tensor with far strides a lane maps only the pages in use, so its rows lie apart.
  const auto is_mapped = [](const void* pointer) {
    const Allocation* holder = live_allocation_at(pointer);
    return holder && holder->owner == Owner::mapping;
  };
  if (is_mapped(first) && is_mapped(row)) return bytes_at(row, size, use);
  auto* const bytes = static_cast<char*>(bytes_at(first, span, use));
  return bytes ? bytes + (static_cast<const char*>(row) - static_cast<const char*>(first))
               : nullptr;
}

}  // namespace hipclaim

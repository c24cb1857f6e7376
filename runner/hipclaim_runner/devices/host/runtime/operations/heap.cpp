// malloc and free in a kernel, and so new and delete. Each block is a region of its own, and is
// checked like any allocation.
#include <sys/mman.h>

#include <deque>

#include "api/allocations.hpp"
#include "api/stream_order.hpp"
#include "checks/regions.hpp"
#include "checks/unwritten.hpp"
#include "operation.hpp"

namespace hipclaim {
namespace {

constexpr size_t heap_bytes = size_t{64} << 30, page_bytes = 4096, least_gap = 32;
constexpr size_t most_poisoned_bytes = 1 << 20;
// So many freed blocks of each size wait before one is used again, if the heap has room.
constexpr size_t most_waiting = 1024, most_waiting_bytes = size_t{1} << 30;

// A block of threads may be taken back and run again. So meanwhile the heap changes only through
// the journal, and uses no memory twice.
class KernelHeap {
 public:
  // Zero if there is no room.
  uintptr_t allocate(size_t size) {
    if (!size || size > total_bytes()) return 0;
    const size_t slot = slot_for(size);
    const uintptr_t begin = take(slot);
    if (!begin) return 0;
    memset(reinterpret_cast<void*>(begin), launch.poison, std::min(size, most_poisoned_bytes));
    add_region({begin, size, Space::global, nullptr, 0, slot - size}, Memory::variable);
    return begin;
  }

  void release(uintptr_t address, const Site* site) {
    Allocation* near = address - begin_ < used_ ? allocation_near(address) : nullptr;
    if (!near || near->region.begin != address)
      fail(Status::illegal_access, {site, address},
           "free of a pointer that no malloc or new in a kernel has returned");
    Region& region = near->region;
    if (region.space == Space::freed)
      fail(Status::illegal_access, {site, address}, "double free of an allocation of %zu bytes",
           region.size);
    set(region.space, Space::freed);
    forget_views(region);
    const size_t slot = slot_for(region.size);
    if (!is_second_run()) freed_[slot].push_back(address);
    if (!keeps_journal && slot >= page_bytes)
      madvise(reinterpret_cast<void*>(address), slot, MADV_DONTNEED);
  }

 private:
  static size_t slot_for(size_t size) {
    return size_t{2} << (63 - __builtin_clzll(size + least_gap - 1));
  }

  template <class T>
  static void set(T& place, T value) {
    if (keeps_journal) journal_write(&place, sizeof place);
    place = value;
  }

  static void forget_views(const Region& region) {
    for (uintptr_t page = region.begin / page_bytes * page_bytes; page < region.begin + region.size;
         page += page_bytes)
      if (View& view = view_slot(page); view.begin - region.begin < region.size) view.size = 0;
  }

  // What the last owner did is no race with the next.
  static void forget_accesses(uintptr_t address, size_t size) {
    for (size_t piece; size; address += piece, size -= piece) {
      piece = left_in_chunk(address, size);
      forget_uses(address, address + piece);
      if (Cell* cells = cells_of(address, piece, false))
        std::fill_n(cells, (piece + word_bytes - 1) / word_bytes, Cell{});
    }
  }

  uintptr_t take(size_t slot) {
    std::deque<uintptr_t>& waiting = freed_[slot];
    const bool has_waited =
        waiting.size() > most_waiting || waiting.size() * slot > most_waiting_bytes;
    if (has_waited && !keeps_journal) {
      const uintptr_t oldest = waiting.front();
      waiting.pop_front();
      if (keeps_shadow) forget_accesses(oldest, allocation_near(oldest)->region.size);
      return oldest;
    }
    const size_t alignment = std::min(slot, page_bytes);
    const size_t offset = (used_ + alignment - 1) / alignment * alignment;
    if (!begin_ || slot > heap_bytes - offset) return 0;
    set(used_, offset + slot);
    return begin_ + offset;
  }

  static uintptr_t reserved() {
    void* memory = mmap(nullptr, heap_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? 0 : reinterpret_cast<uintptr_t>(memory);
  }

  const uintptr_t begin_ = reserved();
  size_t used_ = page_bytes;  // The first block has a gap before it too.
  std::map<size_t, std::deque<uintptr_t>> freed_;
};

}  // namespace

LANE_OPERATION(ockl_dm_alloc) {
  call.result().as<uintptr_t>() = lasting<KernelHeap>().allocate(call[0].as<size_t>());
}

// As a store, it waits for the other lanes of the wave to finish with the memory.
STORE_OPERATION(ockl_dm_dealloc) {
  if (const auto address = call[0].as<uintptr_t>())
    lasting<KernelHeap>().release(address, call.site());
}

}  // namespace hipclaim

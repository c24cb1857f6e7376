// The checks on one access to memory other than a thread's stack. Every front end calls this.
#pragma once

#include "races.hpp"
#include "regions.hpp"
#include "unwritten.hpp"
#include "waits.hpp"

namespace hipclaim {

// Returns where the bytes are. It may let other threads run first.
void* check_access(uintptr_t address, size_t size, Access access, const Site* site);

// The same for a plain access about which there is nothing to say, as is true of nearly all. It
// calls nothing. Null if the access needs `check_access` after all.
template <bool writes>
__attribute__((always_inline)) inline void* check_quickly(uintptr_t address, size_t size,
                                                          Access access, const Site* site) {
  const View& view = view_slot(address);
  if (!view.holds(address, size) || !view.cells || after_write || vain_polls) return nullptr;
  if (writes && (keeps_journal || block.has_fenced)) return nullptr;
  const size_t first = address % word_bytes;
  const bool is_part = first | size % word_bytes, shared = view.is_shared();
  if (is_part && first + size > word_bytes) return nullptr;
  const unsigned bytes = is_part ? ((1u << size) - 1) << first : whole_word;
  Cell* const cells = view.cell_at(address);
  const size_t words = is_part ? 1 : size / word_bytes;

  for (size_t at = 0; at < words; ++at) {
    Cell& cell = cells[at];
    if (!is_settled(cell.write, shared)) return nullptr;
    if (writes ? !is_settled(cell.other, shared) : shared && (bytes & ~written_bytes(cell)))
      return nullptr;
    if (writes) continue;
    if ((cell.other.access & access::writes) && !is_settled(cell.other, shared)) return nullptr;
    record_read(cell, access, bytes, shared, site);
  }
  for (size_t at = 0; writes && at < words; ++at)
    record_write(cells[at], touch_now(access, bytes, site));
  return reinterpret_cast<void*>(address + view.shift);
}

// Quicker still, for a read within one word that another block has read, or another thread since
// the last barrier or signal, and that none has written in that time. Most reads of a tile or a
// table are such.
__attribute__((always_inline)) inline void* check_repeated_read(uintptr_t address, size_t size) {
  const View& view = view_slot(address);
  const size_t offset = address - view.begin;
  if (offset >= view.size || offset + size > view.size || after_write || vain_polls) return nullptr;
  if (view.cells) {
    const Cell& cell = *view.cell_at(address);
    const unsigned bytes =
        size == word_bytes ? whole_word : ((1u << size) - 1) << address % word_bytes;
    const uint64_t read = cell.other.time;
    const bool is_recent = read >= block.last_order && !(bytes & ~cell.other.bytes);
    if (view.is_shared()) {
      if (!is_recent || cell.write.time >= block.last_barrier) return nullptr;
      if (bytes & ~written_bytes(cell)) return nullptr;
    } else {
      if (!is_recent && read - launch_began >= block.run_began - launch_began) return nullptr;
      if (cell.write.time >= launch_began) return nullptr;
    }
  }
  return reinterpret_cast<void*>(address + view.shift);
}

inline void check_alignment(uintptr_t address, size_t alignment, const Site* site) {
  // A GPU keeps local arrays in registers, where alignment means nothing.
  if (address & (alignment - 1) && !in_stacks(address))
    fail(Status::misaligned_access, {site, address},
         "misaligned access at address 0x%zx, which needs %zu-byte alignment", size_t{address},
         alignment);
}

}  // namespace hipclaim

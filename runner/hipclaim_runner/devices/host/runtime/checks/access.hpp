// The checks on one access to memory other than a thread's stack. Every front end calls this.
#pragma once

#include "races.hpp"
#include "regions.hpp"
#include "unwritten.hpp"
#include "waits.hpp"

namespace hipclaim {

// For an access that lies within the view.
__attribute__((always_inline)) inline void* check_in_view(const View& view, uintptr_t address,
                                                          size_t size, Access access,
                                                          const Site* site) {
  auto* const bytes = reinterpret_cast<unsigned char*>(address + view.shift);
  const bool shared = view.space >= Space::shared, writes = access & access::writes;
  if (shared && (access & access::as_data)) access &= ~(access::atomic | access::acquires);
  if (vain_polls && !shared && !(access & access::atomic)) note_progress(address);
  if (!view.cells || !(access & (access::reads | access::writes))) return bytes;
  if (writes && block.has_fenced) access |= access::fenced;

  Cell* cell = view.cells + (address / word_bytes - view.begin / word_bytes);
  size_t first = address % word_bytes;
  for (unsigned char* word = bytes - first; word < bytes + size; word += word_bytes, first = 0) {
    const size_t left = bytes + size - word;
    const unsigned mask = (left < word_bytes ? (1u << left) - 1 : 15u) >> first << first;
    const WordAccess taken{*cell++, word, mask, access, shared, site};
    if (shared && (access & access::reads) && (mask & ~taken.written())) note_unwritten(taken);
    check_word(taken);
  }
  return bytes;
}

void* check_access_slowly(uintptr_t address, size_t size, Access access, const Site* site);

// Returns where the bytes are. It may let other threads run first.
__attribute__((always_inline)) inline void* check_access(uintptr_t address, size_t size,
                                                         Access access, const Site* site) {
  finish_write();
  const View& view = view_slot(address);
  const bool writes = access & access::writes;
  if (!view.holds(address, size) || (writes && (view.space == Space::constant || keeps_journal)))
    return check_access_slowly(address, size, access, site);
  return check_in_view(view, address, size, access, site);
}

inline void check_alignment(uintptr_t address, size_t alignment, const Site* site) {
  // A GPU keeps local arrays in registers, where alignment means nothing.
  if (address & (alignment - 1) && !in_stacks(address))
    fail(Status::misaligned_access, {site, address},
         "misaligned access at address 0x%zx, which needs %zu-byte alignment", size_t{address},
         alignment);
}

}  // namespace hipclaim

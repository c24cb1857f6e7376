// Two accesses to one byte, of which one is a write, with nothing to order them.
#pragma once

#include "ordering.hpp"

namespace hipclaim {

// The running thread's access to some bytes of a word.
inline Touch touch_now(Access access, unsigned bytes, const Site* site) {
  const auto offset = reinterpret_cast<intptr_t>(site) - reinterpret_cast<intptr_t>(launch.entry);
  constexpr Access kept = access::acquires - 1;
  return {now, static_cast<uint64_t>(block.thread),    access & kept, bytes,
          0,   static_cast<int32_t>(site ? offset : 0)};
}

// In shared memory, the bytes of a word that the block has written.
inline unsigned written_bytes(const Cell& cell) {
  return cell.write.time >= block.began ? cell.write.written : 0;
}

// Whether two accesses to parts of a word can be remembered as one. Lanes in lockstep meet before
// one can see what another has done, so to lay both at one lane invents no race.
inline bool are_one(const Touch& earlier, const Touch& later) {
  if (earlier.time != later.time || earlier.access != later.access) return false;
  return earlier.thread == later.thread ||
         (launch.is_rewritten && wave_of(earlier.thread) == block.wave);
}

inline void record_read(Cell& cell, Access access, unsigned bytes, bool shared, const Site* site) {
  const Touch read = touch_now(access, bytes, site);
  if (bytes & ~cell.other.bytes && are_one(cell.other, read)) cell.other.bytes |= bytes;
  // Another read since the last barrier or signal stands for this one too.
  else if ((cell.other.time < block.last_order || bytes & ~cell.other.bytes) &&
           is_settled(cell.other, shared))
    cell.other = read;
}

inline void record_write(Cell& cell, Touch write) {
  write.written = written_bytes(cell) | write.bytes;
  if (write.bytes != whole_word && are_one(cell.write, write)) write.bytes |= cell.write.bytes;
  cell.write = write;
}

struct WordAccess {
  Cell& cell;
  unsigned char* word;
  unsigned bytes;
  Access access;
  bool shared;
  const Site* site;
};

// Judges it against what the cell holds, and records it.
void check_word(const WordAccess& taken);

}  // namespace hipclaim

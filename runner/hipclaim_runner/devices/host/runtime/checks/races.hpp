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

inline void record_write(Cell& cell, Touch write) {
  write.written = written_bytes(cell) | write.bytes;
  // A thread may write a word a part at a time.
  const Touch last = cell.write;
  if (write.bytes != whole_word && last.time == write.time && last.thread == write.thread &&
      last.access == write.access)
    write.bytes |= last.bytes;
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

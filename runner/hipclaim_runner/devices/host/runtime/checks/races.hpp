// Two accesses to one byte, of which one is a write, with nothing to order them.
#pragma once

#include "ordering.hpp"

namespace hipclaim {

// A thread's access to one word.
struct WordAccess {
  Cell& cell;
  unsigned char* word;
  unsigned bytes;
  Access access;
  bool shared;
  const Site* site;

  Touch touch() const {
    const intptr_t offset = reinterpret_cast<intptr_t>(site) - reinterpret_cast<intptr_t>(launch.entry);
    constexpr Access kept = access::acquires - 1;
    return {now, static_cast<uint64_t>(block.thread), access & kept, bytes, 0,
            static_cast<int32_t>(site ? offset : 0)};
  }

  // In shared memory, the bytes that the block has written.
  unsigned written() const { return cell.write.time >= block.began ? cell.write.written : 0; }

  void record_write() const {
    Touch write = touch();
    write.written = written() | bytes;
    // Lanes that share a word each write a part.
    if (bytes != 15 && cell.write.time == now && cell.write.access == write.access &&
        cell.write.thread == write.thread)
      write.bytes |= cell.write.bytes;
    cell.write = write;
  }
};

// Judges and records an access that is atomic, or follows one that is not settled.
void check_word_fully(WordAccess taken);

__attribute__((always_inline)) inline void check_word(const WordAccess& taken) {
  Cell& cell = taken.cell;
  if ((taken.access & access::atomic) || !is_settled(cell.write, taken.shared))
    return check_word_fully(taken);
  const bool is_other_settled = is_settled(cell.other, taken.shared);
  if (!(taken.access & access::writes)) {
    if (is_other_settled) cell.other = taken.touch();
  } else if (is_other_settled) {
    taken.record_write();
  } else {
    check_word_fully(taken);
  }
}

}  // namespace hipclaim

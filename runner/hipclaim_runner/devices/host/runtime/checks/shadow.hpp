// What is remembered of each word of memory that a launch uses.
#pragma once

#include "scheduler/list.hpp"

namespace hipclaim {

// The kinds of access, as bits. Mirrored by rewrite/accesses.py.
using Access = unsigned;
namespace access {
constexpr Access reads = 1, writes = 2;
constexpr Access atomic = 4;       // Or volatile: two of these never race.
constexpr Access accumulates = 8;  // It writes back a sum or the like, so equal values still race.
constexpr Access fenced = 16;      // A write after a fence, which may be meant as a signal.
constexpr Access repeats = 32;     // A write of the value that another wave had just written.
// A cell holds none of the rest.
constexpr Access acquires = 64;  // The thread uses the value that this atomic finds.
constexpr Access merges = 128;   // A read for a maximum or the like, whose write is judged instead.
constexpr Access as_data = 256;  // A volatile read on which no branch depends: no flag, if shared.
constexpr Access may_stray = 512;     // A read that finds poison just past a shared array.
constexpr Access has_padding = 1024;  // A copy of a structure, parts of which nothing ever writes.
constexpr Access for_block = 2048;    // An atomic whose scope is no more than the block.
}  // namespace access

constexpr size_t word_bytes = 4;
constexpr unsigned whole_word = 0b1111;

#pragma pack(push, 4)
struct Touch {
  uint64_t time : 40, thread : 10, access : 6;
  uint64_t bytes : 4;    // Which of the word's it took, as bits.
  uint64_t written : 4;  // For a write to shared memory, all that the block has written so far.
  int32_t site;          // From the kernel's entry; or 0.
};
#pragma pack(pop)

// The last write, and the first other access that nothing has yet ordered. What it forgets can
// hide a race, and never invents one. Cells that are older than the launch mean nothing.
struct Cell {
  Touch write, other;
};

// The cells of this many bytes, from a multiple of it, lie in a row.
constexpr size_t chunk_bytes = 64 << 10;

// The process has no more than this of the machine's memory.
void limit_shadow(size_t memory_bytes);

void begin_shadow();

// Of bytes within one chunk. Null only where races are not fatal, once a launch has used much.
Cell* cells_of(uintptr_t address, size_t size, bool shared);

// The parts of global memory for which the launch has had cells.
struct Shadowed {
  uintptr_t begin, end;
  const Cell* cells;
};

extern List<Shadowed> shadowed;

inline size_t left_in_chunk(uintptr_t address, size_t size) {
  const size_t left = chunk_bytes - address % chunk_bytes;
  return size < left ? size : left;
}

// Visits the memory that holds the cells of a shared array.
template <class Visit>
void for_each_shadow(uintptr_t address, size_t size, Visit visit) {
  for (size_t piece; size; address += piece, size -= piece) {
    piece = left_in_chunk(address, size);
    const size_t words = (address % word_bytes + piece + word_bytes - 1) / word_bytes;
    visit(cells_of(address, piece, true), words * sizeof(Cell));
  }
}

}  // namespace hipclaim

#include "shadow.hpp"

#include <stdio.h>
#include <sys/mman.h>

#include "scheduler/block.hpp"
#include "scheduler/list.hpp"

namespace hipclaim {
namespace {

// Their cells take six times as much.
constexpr size_t most_shadowed_bytes = size_t{512} << 20;
constexpr int chunk_table_bits = 15;

struct ChunkEntry {
  uint64_t launch;  // An entry of an earlier launch is free.
  uintptr_t number;
  Cell* cells;
};

ChunkEntry chunk_table[1 << chunk_table_bits];
// Each launch takes them again from the start, and need not clear them.
List<Cell*> chunks;
size_t chunks_in_use;

ChunkEntry& chunk_entry(uintptr_t number) {
  for (size_t slot = number * 0x9E3779B97F4A7C15 >> (64 - chunk_table_bits);; ++slot) {
    ChunkEntry& entry = chunk_table[slot % (1 << chunk_table_bits)];
    if (entry.launch != launch_began || entry.number == number) return entry;
  }
}

// Most of a large launch's time would go to faults on small pages.
void add_chunks() {
  constexpr size_t cells = chunk_bytes / word_bytes, together = 64;
  constexpr size_t size = together * cells * sizeof(Cell);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Cell* const first = static_cast<Cell*>(or_fail(memory == MAP_FAILED ? nullptr : memory));
  if (chunks.size()) madvise(memory, size, MADV_HUGEPAGE);
  for (size_t at = 0; at < together; ++at) chunks.push(first + at * cells);
}

}  // namespace

void begin_shadow() { chunks_in_use = 0; }

Cell* cell_of(uintptr_t address, bool shared) {
  ChunkEntry& entry = chunk_entry(address / chunk_bytes);
  if (entry.launch != launch_began) {
    if (!shared && chunks_in_use * chunk_bytes >= most_shadowed_bytes) {
      if (!report.note[0])
        snprintf(report.note, sizeof report.note,
                 "races were sought only in the first %zu MiB that the launch used",
                 most_shadowed_bytes >> 20);
      return nullptr;
    }
    if (chunks_in_use == chunks.size()) add_chunks();
    entry = {launch_began, address / chunk_bytes, chunks[chunks_in_use++]};
  }
  return entry.cells + address % chunk_bytes / word_bytes;
}

}  // namespace hipclaim

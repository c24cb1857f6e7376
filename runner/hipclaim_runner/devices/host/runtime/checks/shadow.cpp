#include "shadow.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "scheduler/block.hpp"

namespace hipclaim {

List<Shadowed> shadowed;

namespace {

// Cells take six times as much as their bytes, and may have half of the memory.
size_t most_chunks(size_t memory_bytes) { return memory_bytes / (12 * chunk_bytes); }

constexpr size_t most_chunks_for_hints = 8192, most_shared_chunks = 4096;

struct ChunkEntry {
  uint64_t launch;  // An entry of an earlier launch is free.
  uintptr_t number;
  Cell* cells;
  uintptr_t last_asked;
};

ChunkEntry* chunk_table;
int chunk_table_bits;
size_t chunk_limit = SIZE_MAX;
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

void limit_shadow(size_t memory_bytes) {
  if (most_chunks(memory_bytes) < chunk_limit) chunk_limit = most_chunks(memory_bytes);
}

void begin_shadow() {
  if (!chunk_table) {
    limit_shadow(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    chunk_table_bits = 65 - __builtin_clzll(chunk_limit + most_shared_chunks);
    chunk_table =
        static_cast<ChunkEntry*>(or_fail(calloc(1 << chunk_table_bits, sizeof(ChunkEntry))));
  }
  chunks_in_use = 0;
  shadowed.clear();
}

Cell* cells_of(uintptr_t address, size_t size, bool shared) {
  ChunkEntry& entry = chunk_entry(address / chunk_bytes);
  if (entry.launch != launch_began) {
    const bool is_full = chunks_in_use >= chunk_limit;
    if (!shared && launch.races != Policy::fatal &&
        (is_full || chunks_in_use >= most_chunks_for_hints))
      return nullptr;
    if (!shared && is_full)
      fail(Status::out_of_memory, {},
           "there is memory to look for races in only %zu MiB, and the launch uses more (make it "
           "smaller, give a lane fewer workers, or set HIPCLAIM_IGNORE=races)",
           chunk_limit * chunk_bytes >> 20);
    if (chunks_in_use == chunks.size()) add_chunks();
    entry = {launch_began, address / chunk_bytes, chunks[chunks_in_use++]};
  }
  Cell* const cells = entry.cells + address % chunk_bytes / word_bytes;
  if (!shared && entry.last_asked != address) shadowed.push({address, address + size, cells});
  entry.last_asked = address;
  return cells;
}

}  // namespace hipclaim

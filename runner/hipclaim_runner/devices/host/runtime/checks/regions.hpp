// Where a kernel may reach, and a cache of where it has.
#pragma once

#include "scheduler/list.hpp"
#include "shadow.hpp"

namespace hipclaim {

// The part of a region that lies in one chunk.
struct View {
  uintptr_t begin;
  uint32_t size;
  Space space;
  intptr_t shift;
  Cell* cells;  // Those of its first word on; or null, if no shadow is kept.

  bool holds(uintptr_t address, size_t bytes) const {
    return address - begin < size && bytes <= size - (address - begin);
  }

  bool is_shared() const { return space >= Space::shared; }
  Cell* cell_at(uintptr_t address) const {
    return cells + (address / word_bytes - begin / word_bytes);
  }
};

constexpr size_t view_count = 16384;
extern View views[view_count];

// Pages that are a power of two apart, as the rows of a matrix are, get different slots. There are
// enough for a walk down a column of a large one.
inline View& view_slot(uintptr_t address) {
  return views[((address >> 12) ^ (address >> 26)) % view_count];
}

extern List<Region> shared_in_use;
extern bool keeps_shadow;

void begin_regions();
void keep_shadow(bool wanted);

inline void poison(const Region& array) {
  memset(reinterpret_cast<void*>(array.begin), launch.poison, array.size);
}

// Faults unless the kernel may make this access. False if it strays and has been given poison.
bool check_bounds(const Region& near, uintptr_t address, size_t size, Access access,
                  const Site* site);

// For an address that is in bounds.
const View& open_view(const Region& region, uintptr_t address);

}  // namespace hipclaim

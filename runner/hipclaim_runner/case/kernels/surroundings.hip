// The memory around and between the elements of a buffer, which a plan must leave alone.
#include "tally.hpp"

// Poisons the elements, so that all that differs from the poison afterwards is a stray write.
extern "C" __global__ void erase(View tensor, Bits poison) {
  FOR_EACH_ITEM(index, tensor.size) {
    write_bits(tensor.data, tensor.format, tensor.offset(index), poison);
  }
}

// Mapped memory, of which the addresses from `skip_begin` up to `skip_end` may hold anything.
// These two are twins of those in surroundings.py.
struct Island {
  const Bits* words;
  Index count;
  Bits skip_begin;
  Bits skip_end;
  Tally* tally;
};

struct Islands {
  Island at[8];
};

__device__ inline void scan(const Island& island, Bits poison) {
  const Index first_skipped = Index(island.skip_begin - Bits(island.words) + 7) / 8;
  const Index end_of_skipped = Index(island.skip_end - Bits(island.words)) / 8;
  const Index skipped = end_of_skipped > first_skipped ? end_of_skipped - first_skipped : 0;
  ThreadTally stray;
  FOR_EACH_ITEM(item, island.count - skipped) {
    const Bits* word = island.words + (item < first_skipped ? item : item + skipped);
    const Bits difference = *word ^ poison;
    for (int byte = 0; byte < 8 && difference; ++byte) {
      const Bits address = Bits(word) + byte;
      const bool is_skipped = address >= island.skip_begin && address < island.skip_end;
      if ((difference >> 8 * byte & 0xFF) && !is_skipped) stray.add(address);
    }
  }
  stray.report(island.tally);
}

// Those that are not needed have no words.
extern "C" __global__ void find_stray_writes(Islands islands, Bits poison) {
#pragma unroll
  for (const Island& island : islands.at) scan(island, poison);
}

// The memory around and between the elements of a buffer, which a plan must leave alone.
#include "finding.hpp"

// Poisons the elements, so that all that differs from the poison afterwards is a stray write.
extern "C" __global__ void erase(View tensor, Bits poison) {
  FOR_EACH_ITEM(index, tensor.size) {
    write_bits(tensor.data, tensor.format, tensor.offset(index), poison);
  }
}

// Over the words of a mapping, less the addresses from `skip_begin` up to `skip_end`.
extern "C" __global__ void find_stray_writes(const Bits* words, Index count, Bits skip_begin,
                                             Bits skip_end, Bits poison, Finding* finding) {
  const Index first_skipped = Index(skip_begin - Bits(words) + 7) / 8;
  const Index end_of_skipped = Index(skip_end - Bits(words)) / 8;
  const Index skipped = end_of_skipped > first_skipped ? end_of_skipped - first_skipped : 0;
  Tally stray;
  FOR_EACH_ITEM(item, count - skipped) {
    const Bits* word = words + (item < first_skipped ? item : item + skipped);
    const Bits difference = *word ^ poison;
    for (int byte = 0; byte < 8 && difference; ++byte) {
      const Bits address = Bits(word) + byte;
      const bool is_skipped = address >= skip_begin && address < skip_end;
      if ((difference >> 8 * byte & 0xFF) && !is_skipped) stray.add(address);
    }
  }
  stray.report(finding);
}

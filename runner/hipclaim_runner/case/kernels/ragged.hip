// A ragged tensor's live rows, between its packed buffer and a dense copy. See ragged.py.
#include "view.hpp"

enum Move { kPack, kUnpack, kErase };

struct Batch {
  Index start;
  Index length;
};

// `packed` has no stride for its batches. It goes byte by byte, since the buffer may be askew.
extern "C" __global__ void move_rows(View packed, unsigned char* dense, const Batch* batches,
                                     Index rows, Index row_size, int move, int poison) {
  const int bytes = packed.format.bits / 8;
  FOR_EACH_ITEM(index, packed.size) {
    const Batch batch = batches[index / (packed.size / packed.dims[0])];
    if (index / row_size % rows >= batch.length) continue;
    auto* here = static_cast<unsigned char*>(packed.data);
    here += (batch.start + packed.offset(index)) * bytes;
    for (int byte = 0; byte < bytes; ++byte) {
      if (move == kUnpack) {
        dense[index * bytes + byte] = here[byte];
      } else {
        here[byte] = move == kPack ? dense[index * bytes + byte] : poison;
      }
    }
  }
}

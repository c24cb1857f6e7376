// Storing in a paged cache: a thread for each element of x. A row of x is a token, and a row of the
// cache is a slot.
#include "encoding.hpp"
#include "matrix.hpp"

extern "C" __global__ void store_tokens(Matrix x, Matrix slots, Matrix scale, Matrix cache,
                                        Encoding encoding, Index count, Index columns,
                                        Index slot_count) {
  const float factor = scale.data ? scale.get(0, 0) : 1;
  for (Index item = first_item(); item < count; item += item_step()) {
    const Index token = item / columns, column = item % columns, slot = slots.index(0, token);
    if (slot < 0 || slot >= slot_count) continue;
    encode(cache.data, encoding, cache.offset(slot, column), x.get(token, column) * factor);
  }
}

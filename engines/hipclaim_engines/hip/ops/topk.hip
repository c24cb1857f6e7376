// The k best of each row: a thread for each element counts those that go before it, until it has
// found k. For most elements that is soon.
#include "matrix.hpp"

// NaN is above every number, and equals itself.
__device__ __forceinline__ bool is_above(float a, float b) { return a > b || (a != a && b == b); }

extern "C" __global__ void topk(Matrix x, Matrix indices, Matrix values, Index count, Index columns,
                                Index k, Index largest) {
  for (Index item = first_item(); item < count; item += item_step()) {
    const Index row = item / columns, column = item % columns;
    const float own = x.get(row, column);
    Index rank = 0;
    for (Index other = 0; other < columns && rank < k; ++other) {
      const float value = x.get(row, other);
      const bool above = is_above(value, own), below = is_above(own, value);
      rank += above == below ? other < column : largest ? above : below;
    }
    if (rank == k) continue;
    indices.set_index(row, rank, column);
    if (values.data) values.set(row, rank, own);
  }
}

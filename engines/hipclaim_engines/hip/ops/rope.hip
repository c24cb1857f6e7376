// Rotary position embedding: a thread for each element. The first of a pair writes both, so that y
// may be x.
#include "matrix.hpp"

extern "C" __global__ void rope(Matrix x, Matrix freqs, Matrix y, Index count, Index columns,
                                Index start, Index half, float scale) {
  for (Index item = first_item(); item < count; item += item_step()) {
    const Index row = item / columns, column = item % columns, i = column - start;
    if (i < 0 || i >= 2 * half) {
      y.set(row, column, scale * x.get(row, column));
    } else if (i < half) {
      const float a = x.get(row, column), b = x.get(row, column + half);
      const float first = freqs.get(row, i), second = freqs.get(row, i + half);
      y.set(row, column, scale * (a * cosf(first) - b * sinf(first)));
      y.set(row, column + half, scale * (b * cosf(second) + a * sinf(second)));
    }
  }
}

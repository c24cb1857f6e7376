// Gathering: a thread for each element of y. A row of x is a slice, and a row of y is a pick.
#include "matrix.hpp"

extern "C" __global__ void gather(Matrix x, Matrix indices, Matrix y, Index count, Index columns,
                                  Index slices) {
  for (Index item = first_item(); item < count; item += item_step()) {
    const Index pick = item / columns, column = item % columns, slice = indices.index(0, pick);
    if (slice >= 0 && slice < slices) y.set(pick, column, x.get(slice, column));
  }
}

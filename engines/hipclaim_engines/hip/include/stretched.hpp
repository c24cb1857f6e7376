// A tensor stretched over a larger shape: along each axis, an entry serves a run of places.
#pragma once

#include "matrix.hpp"

struct Stretched {
  Index size[kMaxRank];  // Of the larger shape. The fastest axis comes first.
  Index run[kMaxRank];
  Index stride[kMaxRank];
  int rank;

  // Of the element that serves this place, counted in row-major order.
  __device__ __forceinline__ Index offset(Index place) const {
    Index offset = 0;
#pragma unroll 1
    for (int axis = 0; axis < rank; ++axis) {
      const Index rest = place / size[axis], along = place - rest * size[axis];
      offset += (run[axis] == 1 ? along : along / run[axis]) * stride[axis];
      place = rest;
    }
    return offset;
  }
};

// A product of matrices whose elements are found through tables in the workspace.
// See spaces.py. Offsets and coordinates wrap, since a part of one may be negative.
#pragma once

#include "elements.hpp"

constexpr int kTileTerms = 16;

struct Step {
  unsigned plain, gathered, result, down, across;
};

// A row, a column or a term: its offsets in the two tensors that it runs through, and its move
// over the image. Rows are (plain, result), columns (gathered, result), terms (plain, gathered).
struct alignas(16) Place {
  unsigned first, second, down, across;
};

struct Product {
  int rows, columns, terms, groups, splits;
  unsigned height, width;
  Step group;
  ElementType result_type;
  bool result_along_rows;
  bool by_atomics;

  __device__ __forceinline__ int term_tiles() const {
    return (terms + kTileTerms - 1) / kTileTerms;
  }

  // The workspace holds the three tables, and then any split sums.
  __device__ __forceinline__ Place* column_table(Place* workspace) const {
    return workspace + rows;
  }
  __device__ __forceinline__ Place* term_table(Place* workspace) const {
    return column_table(workspace) + columns;
  }
  __device__ __forceinline__ float* split_sums(Place* workspace) const {
    return reinterpret_cast<float*>(term_table(workspace) + term_tiles() * kTileTerms);
  }

  // Split sums lie in the order of the result's memory.
  __device__ __forceinline__ int split_offset(int group, int row, int column) const {
    const int within = result_along_rows ? column * rows + row : row * columns + column;
    return group * rows * columns + within;
  }
};

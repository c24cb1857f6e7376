// Any tensor, of any type, seen as a matrix: some of its axes count the rows, the rest the columns.
#pragma once

#include "elements.hpp"
#include "work.hpp"

constexpr int kMaxRank = 8;

// Row-major counting over some of a tensor's axes.
struct Walk {
  Index size[kMaxRank];
  Index stride[kMaxRank];
  int rank;  // At least 1. The fastest axis comes first.

  __device__ __forceinline__ Index offset(Index number) const {
    Index offset = 0;
    // Unrolled at every use, these divisions would triple the time to compile.
#pragma unroll 1
    for (int axis = 0; axis < rank - 1; ++axis) {
      const Index rest = number / size[axis];
      offset += (number - rest * size[axis]) * stride[axis];
      number = rest;
    }
    return offset + number * stride[rank - 1];
  }
};

struct Matrix {
  void* data;  // Null for a port that is not used.
  Walk rows, columns;
  ElementType type;

  __device__ __forceinline__ Index offset(Index row, Index column) const {
    return rows.offset(row) + columns.offset(column);
  }

  __device__ __forceinline__ float get(Index row, Index column) const {
    return load(data, type, offset(row, column));
  }

  __device__ __forceinline__ void set(Index row, Index column, float value) const {
    store(data, type, offset(row, column), value);
  }

  // For int32 and int64, whose values a float may not hold.
  __device__ __forceinline__ Index index(Index row, Index column) const {
    const Index at = offset(row, column);
    return type == kInt64 ? static_cast<const Index*>(data)[at] : static_cast<const int*>(data)[at];
  }

  __device__ __forceinline__ void set_index(Index row, Index column, Index value) const {
    const Index at = offset(row, column);
    if (type == kInt64) static_cast<Index*>(data)[at] = value;
    if (type == kInt32) static_cast<int*>(data)[at] = static_cast<int>(value);
  }
};

// What attention's kernels know of a tensor. The other side is attention_tensors.py.
#pragma once

#include "encoding.hpp"
#include "work.hpp"

// A tensor of dims [batches, heads, rows, columns]. One that the node lacks has no data.
struct Strided {
  void* data;
  Index dims[4];
  Index strides[4];
  ElementType type;

  // `row` counts through the first three dims.
  __device__ Index offset(Index row, Index column) const {
    const Index plane = row / dims[2];
    return plane / dims[1] * strides[0] + plane % dims[1] * strides[1] +
           row % dims[2] * strides[2] + column * strides[3];
  }

  __device__ Index rows() const { return dims[0] * dims[1] * dims[2]; }
  __device__ float get(Index row, Index column) const {
    return load(data, type, offset(row, column));
  }
  __device__ void set(Index row, Index column, float value) const {
    store(data, type, offset(row, column), value);
  }
};

// A row of int32 or int64.
struct Integers {
  const void* data;
  Index stride;
  bool is_wide;

  __device__ Index operator[](Index i) const {
    return is_wide ? static_cast<const Index*>(data)[i * stride]
                   : static_cast<const int*>(data)[i * stride];
  }
};

// How many queries, or keys, each batch has.
struct Lengths {
  Integers given;
  Index multiplier, row_stride;  // 0, unless `given` holds a ragged tensor's offsets.
  Index full;

  __device__ Index of(Index batch) const {
    if (!given.data) return full;
    Index length = given[batch];
    if (row_stride) length = (given[batch + 1] - length) * multiplier / row_stride;
    return length < 0 ? 0 : lesser(length, full);
  }
};

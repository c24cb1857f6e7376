// What attention's kernels know of a tensor. The other side is attention_tensors.py.
// Defines: ALIGNED, whether every tensor is aligned to its element.
#pragma once

#include "encoding.hpp"
#include "work.hpp"

constexpr bool kAligned = ALIGNED;

using Bits = unsigned long long;

__device__ inline Bits bytewise(const void* data, Index offset, int size) {
  const unsigned char* bytes = static_cast<const unsigned char*>(data) + offset * size;
  Bits bits = 0;
  for (int i = size - 1; i >= 0; --i) bits = bits << 8 | bytes[i];
  return bits;
}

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
  __device__ float get(Index row, Index column) const { return read(offset(row, column)); }
  __device__ void set(Index row, Index column, float value) const {
    write(offset(row, column), value);
  }

  __device__ float read(Index at) const {
    if (kAligned) return load(data, type, at);
    if (type == kFloat) return __uint_as_float(bytewise(data, at, 4));
    const unsigned bits = bytewise(data, at, 2);
    return type == kHalf ? widened(__ushort_as_half(bits)) : __uint_as_float(bits << 16);
  }

  __device__ void write(Index at, float value) const {
    if (kAligned) return store(data, type, at, value);
    const int size = type == kFloat ? 4 : 2;
    const unsigned bits = type == kFloat  ? __float_as_uint(value)
                          : type == kHalf ? __half_as_ushort(__float2half(value))
                                          : __float_as_uint(widened(hip_bfloat16(value))) >> 16;
    for (int i = 0; i < size; ++i) static_cast<unsigned char*>(data)[at * size + i] = bits >> 8 * i;
  }
};

// A row of int32 or int64.
struct Integers {
  const void* data;
  Index stride;
  bool is_wide;

  __device__ Index operator[](Index i) const {
    if (!kAligned) {
      const Bits bits = bytewise(data, i * stride, is_wide ? 8 : 4);
      return is_wide ? static_cast<Index>(bits) : static_cast<int>(bits);
    }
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

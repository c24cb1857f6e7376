// A window that slides over three spatial dims. Tensors of lower rank get dims of size 1.
#pragma once

#include "result.hpp"

struct Window {
  Index size[3];
  Index stride[3];
  Index dilation[3];
  Index padding[3];

  // The input position that this tap of this output reads; it may lie in the padding.
  __device__ Index source(int axis, Index output, Index tap) const {
    return output * stride[axis] + tap * dilation[axis] - padding[axis];
  }

  // The output whose tap reads this input position, or -1.
  __device__ Index reader(int axis, Index input, Index tap, Index outputs) const {
    Index reach = input + padding[axis] - tap * dilation[axis];
    if (reach < 0 || take(reach, stride[axis]) != 0) return -1;
    return reach < outputs ? reach : -1;
  }
};

// The coordinates of an element of a tensor with dims [N, C, D, H, W].
struct Point {
  Index n, c, d, h, w;

  __device__ Index offset_in(const View& view) const {
    return n * view.strides[0] + c * view.strides[1] + d * view.strides[2] + h * view.strides[3] +
           w * view.strides[4];
  }

  __device__ bool is_within(const View& view) const {
    return d >= 0 && d < view.dims[2] && h >= 0 && h < view.dims[3] && w >= 0 && w < view.dims[4];
  }
};

struct Shape {
  Index dims[5];

  __device__ Point point(Index index) const {
    const Index w = take(index, dims[4]), h = take(index, dims[3]), d = take(index, dims[2]);
    const Index c = take(index, dims[1]);
    return {index, c, d, h, w};
  }
};

#define FOR_EACH_3D(i, j, k, sizes)        \
  for (Index i = 0; i < (sizes)[0]; ++i)   \
    for (Index j = 0; j < (sizes)[1]; ++j) \
      for (Index k = 0; k < (sizes)[2]; ++k)

// Batched products of matrices in fp64.
// `after_tiles`, they compute only what the tiled kernels left as NaN.
#include "block.hpp"

// Of the products that make c's element at `index`: every `step`-th, from `first` on.
__device__ inline Sum sum_products(const View& a, const View& b, Index index, Index first,
                                   Index step) {
  const Index rows = a.rank - 2, columns = a.rank - 1;
  Index in_b = take(index, b.dims[columns]) * b.strides[columns];
  Index in_a = take(index, a.dims[rows]) * a.strides[rows];
  for (Index axis = rows - 1; axis >= 0; --axis) {
    const Index size = a.dims[axis] > b.dims[axis] ? a.dims[axis] : b.dims[axis];
    const Index entry = take(index, size);
    in_a += entry / (size / a.dims[axis]) * a.strides[axis];
    in_b += entry / (size / b.dims[axis]) * b.strides[axis];
  }
  const Index terms = a.dims[columns], a_step = a.strides[columns], b_step = b.strides[rows];
  Sum sum;
  for (Index k = first; k < terms; k += step) {
    sum.add_product(a.load(in_a + k * a_step), b.load(in_b + k * b_step));
  }
  return sum;
}

extern "C" __global__ void matmul_by_threads(View a, View b, Result c, SumRule rule,
                                             int after_tiles) {
  if (after_tiles && !*c.has_nan) return;
  FOR_EACH_ITEM(index, c.size) {
    if (after_tiles && !is_nan(c.value[index])) continue;
    c.store(index, sum_products(a, b, index, 0, 1).result(rule));
  }
}

extern "C" __global__ void matmul_by_blocks(View a, View b, Result c, SumRule rule,
                                            int after_tiles) {
  if (after_tiles && !*c.has_nan) return;
  FOR_EACH_BLOCK_ITEM(index, c.size) {
    if (after_tiles && !is_nan(c.value[index])) continue;
    const Sum sum = block_total(sum_products(a, b, index, threadIdx.x, blockDim.x));
    if (threadIdx.x == 0) c.store(index, sum.result(rule));
  }
}

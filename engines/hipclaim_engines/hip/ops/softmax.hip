// Softmax: a block for each row, which it reads three times.
#include "block.hpp"
#include "matrix.hpp"

extern "C" __global__ void softmax(Matrix p, Matrix s, Matrix stats, Index rows, Index columns,
                                   float stats_factor) {
  for (Index row = blockIdx.x; row < rows; row += gridDim.x) {
    // It starts finite, so a row that is all -inf has a total of 0, and no NaN.
    float largest = kLowestFloat;
    for (Index column = threadIdx.x; column < columns; column += blockDim.x) {
      largest = fmaxf(largest, p.get(row, column));
    }
    largest = across_block(largest, [](float a, float b) { return fmaxf(a, b); });
    float total = 0;
    for (Index column = threadIdx.x; column < columns; column += blockDim.x) {
      total += expf(p.get(row, column) - largest);
    }
    total = block_sum(total);
    for (Index column = threadIdx.x; column < columns; column += blockDim.x) {
      s.set(row, column, total == 0 ? 0 : expf(p.get(row, column) - largest) / total);
    }
    if (stats.data && threadIdx.x == 0) stats.set(row, 0, (largest + logf(total)) * stats_factor);
  }
}

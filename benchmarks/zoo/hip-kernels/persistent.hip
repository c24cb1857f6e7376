// A product of 16-bit matrices on HIP_ENGINE's tile product, which is MFMA, WMMA or mma.sync.
// A block is one wave, and takes tile after tile of c. Defines: INPUT and OUTPUT, two types.
#include "tile_product.hpp"

using In = INPUT;
using Out = OUTPUT;
using Stage = SharedTile<In, kTile>;

struct Matrices {
  Index count, rows, columns, matrix_stride, row_stride, column_stride;

  __device__ Index offset(Index batch, Index row, Index column) const {
    return batch * matrix_stride + row * row_stride + column * column_stride;
  }
};

struct Product {
  Matrices a, b, c;
};

extern "C" __global__ void product(Product p, const In* a, const In* b, Out* c) {
  __shared__ Chunk memory[2][kTile * kTile / kChunk<In>];
  const Stage of_a{reinterpret_cast<In*>(memory[0])}, of_b{reinterpret_cast<In*>(memory[1])};
  const Index rows = p.c.rows, columns = p.c.columns, terms = p.a.columns;
  const Index down = (rows + kTile - 1) / kTile, across = (columns + kTile - 1) / kTile;
  const In zero = In(0.0f);

  for (Index tile = blockIdx.x; tile < p.c.count * down * across; tile += gridDim.x) {
    TileSums sums = {};
    const Index batch = tile / across / down;
    const Index top = tile / across % down * kTile, left = tile % across * kTile;
    for (Index first = 0; first < terms; first += kTile) {
      for (int at = lane(); at < kTile * kTile; at += kWave) {
        const int line = at / kTile, term = at % kTile;
        const Index m = top + line, n = left + line, k = first + term;
        *of_a.at(line, term) = m < rows && k < terms ? a[p.a.offset(batch, m, k)] : zero;
        *of_b.at(line, term) = n < columns && k < terms ? b[p.b.offset(batch, k, n)] : zero;
      }
      __syncthreads();
      TileA<In> from_a;
      TileB<In> from_b;
      from_a.load(of_a, 0, 0);
      from_b.load(of_b, 0, 0);
      multiply_add(sums, from_a, from_b);
      __syncthreads();
    }
    for (int i = 0; i < TileSums::kCount; ++i) {
      const Index row = top + TileSums::row(i), column = left + TileSums::column(i);
      if (row < rows && column < columns) c[p.c.offset(batch, row, column)] = Out(sums.values[i]);
    }
  }
}

// Batched products of matrices on matrix cores: a block for each part of each tile's sums.
// Defines: A_TYPE, B_TYPE, OUT_TYPE; A_FETCH and B_FETCH, the arguments of `Fetch`; SHAPE, those of
// `BlockProduct`; ALIGNED_RUNS, whether the rows of C are whole, aligned `Run`s.
#include "block_product.hpp"
#include "stretched.hpp"

#if MATRIX_CORES && defined(SHAPE)

// Its lines are the rows of A or C, or the columns of B. C's columns count as terms.
struct Operand {
  Stretched batch;
  Index line, term;  // Strides.
};

struct Product {
  Operand a, b, c;
  int rows, columns, terms;
  int parts, part_terms;  // Each part has its own copy of C, `part_stride` after the last.
  Index part_stride;
};

constexpr int kShape[] = {SHAPE};
constexpr int kRows = kShape[0], kColumns = kShape[1], kDepth = kShape[2];
using Block = BlockProduct<A_TYPE, B_TYPE, SHAPE>;

// With `kInChunks`, memory holds the tile's rows in whole, aligned chunks.
template <typename T, int kLines, bool kAlongTerms, bool kInChunks>
struct Fetch {
  static constexpr bool kTermsContiguous = kAlongTerms;
  static constexpr int kHeight = kAlongTerms ? kLines : kDepth;
  static constexpr int kWidth = kAlongTerms ? kDepth : kLines;
  using Mine = Chunks<T, kHeight, kWidth, Block::kThreads>;

  const T* first;  // Of this thread's elements.
  Index down, across;
  int rows_left, columns_left;

  __device__ __forceinline__ Fetch(const T* batch, const Operand& operand, int line, int lines,
                                   int term, int end)
      : down(kAlongTerms ? operand.line : operand.term),
        across(kInChunks     ? 1
               : kAlongTerms ? operand.term
                             : operand.line) {
    const int row = (kAlongTerms ? line : term) + Mine::row(0);
    const int column = (kAlongTerms ? term : line) + Mine::column();
    first = batch + row * down + column * across;
    rows_left = (kAlongTerms ? lines : end) - row;
    columns_left = (kAlongTerms ? end : lines) - column;
  }

  __device__ __forceinline__ void operator()(SharedTile<T, kWidth> tile) {
    const T* from = first;
#pragma unroll
    for (int i = 0; i < Mine::kCount; ++i, from += Mine::kDown * down) {
      if (!Mine::has(i)) break;
      T* to = tile.at(Mine::row(i), Mine::column());
      const int count = i * Mine::kDown < rows_left ? columns_left : 0;
      if constexpr (kInChunks) {
        start_copy(to, from, count > 0);
      } else {
        gather<T>(to, [&](int j) { return j < count ? from + j * across : nullptr; });
      }
    }
    first += kDepth * (kAlongTerms ? across : down);
    (kAlongTerms ? columns_left : rows_left) -= kDepth;
  }
};

// Blocks that run together cover a patch of C this many tiles high, and so share cached operands.
constexpr unsigned kBandTiles = 8;

extern "C" __global__ void __launch_bounds__(Block::kThreads, 1)
    multiply_tiles(Product p, const A_TYPE* a, const B_TYPE* b, OUT_TYPE* c) {
  const unsigned down = (p.rows + kRows - 1) / kRows;
  const unsigned across = (p.columns + kColumns - 1) / kColumns;
  const unsigned tile = blockIdx.x % (down * across), rest = blockIdx.x / (down * across);
  const unsigned part = rest % p.parts, batch = rest / p.parts;
  const unsigned top = tile / across / kBandTiles * kBandTiles, in_band = tile - top * across;
  const unsigned height = lesser(kBandTiles, down - top);
  const int row = (top + in_band % height) * kRows, column = in_band / height * kColumns;
  const int term = part * p.part_terms, end = lesser(Index(term) + p.part_terms, p.terms);

  c += p.c.batch.offset(batch) + part * p.part_stride + row * p.c.line + column * p.c.term;
  const int rows = p.rows - row, columns = p.columns - column;
  const Fetch<A_TYPE, kRows, A_FETCH> in_a(a + p.a.batch.offset(batch), p.a, row, p.rows, term,
                                           end);
  const Fetch<B_TYPE, kColumns, B_FETCH> in_b(b + p.b.batch.offset(batch), p.b, column, p.columns,
                                              term, end);
  const int steps = (end - term + kDepth - 1) / kDepth;
  Block::multiply(in_a, in_b, steps).each_run([&](int i, int j, const Run& values) {
    if (i >= rows) return;
    OUT_TYPE* to = c + i * p.c.line;
    if constexpr (ALIGNED_RUNS) {
      if (j < columns) store_run(to + j, values);
    } else {
#pragma unroll
      for (int k = 0; k < TileSums::kRun; ++k) {
        if (j + k < columns) to[(j + k) * p.c.term] = OUT_TYPE(values[k]);
      }
    }
  });
}

// The parts are packed, and are added in order.
extern "C" __global__ void add_parts(Product p, const float* parts, void* c, ElementType type) {
  for (Index output = first_item(); output < p.part_stride; output += item_step()) {
    float sum = 0;
#pragma unroll 4
    for (int part = 0; part < p.parts; ++part) sum += parts[part * p.part_stride + output];
    const Index line = output / p.columns, batch = line / p.rows;
    const Index in_batch = (line - batch * p.rows) * p.c.line + output % p.columns * p.c.term;
    store(c, type, p.c.batch.offset(batch) + in_batch, sum);
  }
}

#endif

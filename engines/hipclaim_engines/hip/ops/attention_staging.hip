// Copies between attention's tensors and packed fp32 ones in the workspace. Pages, ragged batches,
// fp8 and its scales end here: attention.hip knows none of them.
#include "attention.hpp"
#include "block.hpp"

constexpr int kRun = 8;  // A thread copies this many columns, so that it finds their row once.

// Where each batch of a tensor starts, in elements.
struct Starts {
  Integers offsets;  // No data unless it is ragged.
  Index multiplier;  // Of the offset, or else of the batch's number.

  __device__ Index of(Index batch) const {
    return (offsets.data ? offsets[batch] : batch) * multiplier;
  }
};

struct Pages {
  Integers table;  // No data unless it is paged.
  Starts starts;
  Index stride;
  Index count, rows;
};

struct Run {
  Index batch, head, row, column;
  Index packed;  // Where it starts in the copy.
  int count;
};

struct Stored {
  Strided x;  // With the dims of its copy.
  Encoding encoding;
  Starts starts;
  Pages pages;
  Lengths lengths;
  Strided factor;  // One in all, or one for each batch, group of heads or row.

  __device__ Index runs_per_row() const { return (x.dims[3] + kRun - 1) / kRun; }
  __device__ Index runs() const { return x.rows() * runs_per_row(); }

  __device__ Run run(Index item) const {
    const Index row = item / runs_per_row(), plane = row / x.dims[2];
    const Index column = item % runs_per_row() * kRun;
    const int count = static_cast<int>(lesser(kRun, x.dims[3] - column));
    return {plane / x.dims[1],        plane % x.dims[1],
            row % x.dims[2],          column,
            row * x.dims[3] + column, count};
  }

  __device__ bool is_live(const Run& at) const { return at.row < lengths.of(at.batch); }

  // Negative if the table names no page.
  __device__ Index offset(const Run& at) const {
    const Index within = at.head * x.strides[1] + at.column * x.strides[3];
    if (!pages.table.data) return starts.of(at.batch) + at.row * x.strides[2] + within;
    const Index page = pages.table[pages.starts.of(at.batch) + at.row / pages.rows * pages.stride];
    if (page < 0 || page >= pages.count) return -1;
    return page * x.strides[0] + at.row % pages.rows * x.strides[2] + within;
  }

  __device__ float factor_of(const Run& at) const {
    if (!factor.data) return 1;
    const Index group = at.head / (x.dims[1] / factor.dims[1]);
    const Index own = at.batch * factor.strides[0] + group * factor.strides[1];
    return factor.read(own + at.row * factor.strides[2]);
  }

  __device__ float read(Index at) const {
    return encoding.exponent_bits ? decoded(x.data, encoding, at) : x.read(at);
  }

  __device__ void write(Index at, float value) const {
    encoding.exponent_bits ? encode(x.data, encoding, at, value) : x.write(at, value);
  }
};

// Rows past a batch's length are not read, and nor are their entries of the table.
extern "C" __global__ void pack(Stored from, float* packed) {
  for (Index item = first_item(); item < from.runs(); item += item_step()) {
    const Run at = from.run(item);
    const Index start = from.is_live(at) ? from.offset(at) : -1, step = from.x.strides[3];
    const float factor = from.factor_of(at);
#pragma unroll 1
    for (int i = 0; i < at.count; ++i) {
      packed[at.packed + i] = start < 0 ? 0 : factor * from.read(start + i * step);
    }
  }
}

// A ragged tensor has no room for the rows past a batch's length.
extern "C" __global__ void unpack(Stored to, const float* packed) {
  for (Index item = first_item(); item < to.runs(); item += item_step()) {
    const Run at = to.run(item);
    if (to.starts.offsets.data && !to.is_live(at)) continue;
    const Index start = to.offset(at), step = to.x.strides[3];
    const float factor = to.factor_of(at);
#pragma unroll 1
    for (int i = 0; i < at.count; ++i) to.write(start + i * step, factor * packed[at.packed + i]);
  }
}

// One block.
extern "C" __global__ void find_amax(Strided amax, const float* values, Index count) {
  float most = 0;
  for (Index i = threadIdx.x; i < count; i += blockDim.x) most = fmaxf(most, fabsf(values[i]));
  most = across_block(most, [](float a, float b) { return fmaxf(a, b); });
  if (threadIdx.x == 0) amax.write(0, most);
}

// A product of fp16 matrices. A wave makes one tile of c, by its architecture's own instruction.
#include "tensor.hpp"

constexpr int kTile = 16;

template <class T, int size>
using Vector = T __attribute__((vector_size(size * sizeof(T))));

// The channel of a layout counts the batch.
struct Product {
  Layout a, b, c;
};

struct Tile {
  Product p;
  const In *a, *b;
  Out* c;
  Index batch, top, left;

  __device__ float a_at(int row, Index k) const {
    return p.a.holds(top + row, k) ? widened(a[p.a.offset(0, batch, top + row, k)]) : 0.0f;
  }
  __device__ float b_at(Index k, int col) const {
    return p.b.holds(k, left + col) ? widened(b[p.b.offset(0, batch, k, left + col)]) : 0.0f;
  }
  __device__ void store(int row, int col, float value) const {
    if (!p.c.holds(top + row, left + col)) return;
    c[p.c.offset(0, batch, top + row, left + col)] = narrowed(value);
  }
};

#if defined(__gfx942__)

using Four = Vector<_Float16, 4>;

__device__ Four four_of_a(const Tile& t, int row, Index k) {
  const In* first = t.a + t.p.a.offset(0, t.batch, t.top + row, k);
  const bool is_aligned = reinterpret_cast<size_t>(first) % sizeof(Four) == 0;
  if (t.p.a.holds(t.top + row, k + 3) && t.p.a.w_stride == 1 && is_aligned) {
    return *reinterpret_cast<const Four*>(first);
  }
  Four values;
  for (int i = 0; i < 4; ++i) values[i] = t.a_at(row, k + i);
  return values;
}

// Each group of 16 lanes holds four steps of the sum, and gets four rows in a run.
__device__ void multiply(const Tile& t) {
  const int line = threadIdx.x % kTile, group = threadIdx.x / kTile;
  Vector<float, 4> sums = {};
  for (Index k = 4 * group; k - 4 * group < t.p.a.w; k += kTile) {
    Four b;
    for (int i = 0; i < 4; ++i) b[i] = t.b_at(k + i, line);
    sums = __builtin_amdgcn_mfma_f32_16x16x16f16(four_of_a(t, line, k), b, sums, 0, 0, 0);
  }
  for (int i = 0; i < 4; ++i) t.store(4 * group + i, line, sums[i]);
}

#elif defined(__gfx1100__)

// Both halves of the wave hold all of a and b, and get every other row.
__device__ void multiply(const Tile& t) {
  const int line = threadIdx.x % kTile, side = threadIdx.x / kTile;
  Vector<float, 8> sums = {};
  for (Index k = 0; k < t.p.a.w; k += kTile) {
    Vector<_Float16, kTile> a, b;
    for (int i = 0; i < kTile; ++i) a[i] = t.a_at(line, k + i), b[i] = t.b_at(k + i, line);
    sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, sums);
  }
  for (int i = 0; i < 8; ++i) t.store(2 * i + side, line, sums[i]);
}

#else

__device__ void multiply(const Tile& t) {
  for (int i = threadIdx.x; i < kTile * kTile; i += blockDim.x) {
    float sum = 0;
    for (Index k = 0; k < t.p.a.w; ++k) sum += t.a_at(i / kTile, k) * t.b_at(k, i % kTile);
    t.store(i / kTile, i % kTile, sum);
  }
}

#endif

extern "C" __global__ void product(Product p, const In* a, const In* b, Out* c) {
  multiply({p, a, b, c, blockIdx.z, Index{blockIdx.x} * kTile, Index{blockIdx.y} * kTile});
}

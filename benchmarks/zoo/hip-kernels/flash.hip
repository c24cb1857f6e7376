// Flash attention, forward and backward, on packed tensors. A thread takes one row, and the keys
// come a tile at a time. P and dS are rounded to the inputs' type, as a matrix unit needs them.
#include "tensor.hpp"

constexpr int kTile = 64;
constexpr int kLargestHead = 128;
constexpr float kLog2E = 1.44269504f;

struct Problem {
  Index batches, heads, k_heads, v_heads, queries, keys, k_size, v_size;
  Index left, right, bottom_right;
};

struct Inputs {
  const In *q, *k, *v;
  const In* mask;                          // Null, or one value for each query and key.
  const int *query_lengths, *key_lengths;  // Null, or one for each batch.
};

__device__ inline float minus_infinity() { return __uint_as_float(0xFF800000u); }
__device__ inline float as_operand(float value) { return widened(static_cast<In>(value)); }

__device__ inline float dot(const In* a, const In* b, Index size) {
  float sum = 0;
  for (Index i = 0; i < size; ++i) sum += widened(a[i]) * widened(b[i]);
  return sum;
}

__device__ inline Index length_of(const int* lengths, Index batch, Index most) {
  if (!lengths) return most;
  const Index length = lengths[batch];
  return length < 0 ? 0 : length > most ? most : length;
}

struct Row {
  const Problem& p;
  const In *q, *k, *v, *mask;
  Index keys, diagonal;

  __device__ Row(const Problem& problem, const Inputs& in, Index row) : p(problem) {
    const Index query = row % p.queries, head = row / p.queries % p.heads;
    const Index batch = row / p.queries / p.heads;
    const Index k_head = head / (p.heads / p.k_heads);
    const Index v_head = head / (p.heads / p.v_heads);
    q = in.q + row * p.k_size;
    k = in.k + (batch * p.k_heads + k_head) * p.keys * p.k_size;
    v = in.v + (batch * p.v_heads + v_head) * p.keys * p.v_size;
    mask = in.mask ? in.mask + query * p.keys : nullptr;
    const Index queries = length_of(in.query_lengths, batch, p.queries);
    keys = query < queries ? length_of(in.key_lengths, batch, p.keys) : 0;
    diagonal = p.bottom_right ? query + keys - queries : query;
  }

  // In powers of two.
  __device__ float score(Index key, float scale) const {
    if (key >= keys) return minus_infinity();
    if (key <= diagonal - p.left || key > diagonal + p.right) return minus_infinity();
    const float product = dot(q, k + key * p.k_size, p.k_size);
    return (product * scale + (mask ? widened(mask[key]) : 0)) * kLog2E;
  }
};

struct Accumulator {
  Index size;
  float sums[kLargestHead] = {};

  __device__ void add(float weight, const In* values) {
    const float operand = as_operand(weight);
    for (Index i = 0; i < size; ++i) sums[i] += operand * widened(values[i]);
  }

  __device__ void rescale(float factor) {
    for (Index i = 0; i < size; ++i) sums[i] *= factor;
  }

  __device__ void write(Out* out, Index row, float factor) const {
    for (Index i = 0; i < size; ++i) out[row * size + i] = narrowed(sums[i] * factor);
  }
};

extern "C" __global__ void forward(Problem p, Inputs in, float scale, Out* o, float* stats) {
  const Index row = thread_index();
  if (row >= p.batches * p.heads * p.queries) return;
  const Row at(p, in, row);
  Accumulator sum{p.v_size};
  float top = minus_infinity(), total = 0;
  for (Index start = 0; start < at.keys; start += kTile) {
    float scores[kTile], new_top = top;
    for (int i = 0; i < kTile; ++i) {
      scores[i] = at.score(start + i, scale);
      new_top = fmaxf(new_top, scores[i]);
    }
    if (new_top == minus_infinity()) continue;
    const float shrink = exp2f(top - new_top);
    top = new_top;
    total *= shrink;
    sum.rescale(shrink);
    for (int i = 0; i < kTile; ++i) {
      const float weight = exp2f(scores[i] - top);
      total += weight;
      if (start + i < at.keys) sum.add(weight, at.v + (start + i) * p.v_size);
    }
  }
  sum.write(o, row, total == 0 ? 0 : 1 / total);
  if (stats) stats[row] = (top + log2f(total)) / kLog2E;
}

struct Saved {
  const In *o, *d_o;
  const float* stats;

  __device__ float probability(const Row& at, Index row, Index key, float scale) const {
    const float score = at.score(key, scale);
    return score == minus_infinity() ? 0 : exp2f(score - stats[row] * kLog2E);
  }

  __device__ float score_gradient(const Row& at, Index row, Index key, float scale) const {
    const Index size = at.p.v_size;
    const float delta = dot(d_o + row * size, o + row * size, size);
    const float dp = dot(d_o + row * size, at.v + key * size, size);
    return probability(at, row, key, scale) * (dp - delta);
  }
};

extern "C" __global__ void query_gradient(Problem p, Inputs in, float scale, Saved saved, Out* dq) {
  const Index row = thread_index();
  if (row >= p.batches * p.heads * p.queries) return;
  const Row at(p, in, row);
  Accumulator sum{p.k_size};
  for (Index key = 0; key < p.keys; ++key) {
    sum.add(saved.score_gradient(at, row, key, scale), at.k + key * p.k_size);
  }
  sum.write(dq, row, scale);
}

// k and v have the same heads.
extern "C" __global__ void key_gradients(Problem p, Inputs in, float scale, Saved saved, Out* dk,
                                         Out* dv) {
  const Index own = thread_index(), key = own % p.keys;
  if (own >= p.batches * p.k_heads * p.keys) return;
  const Index rows = p.heads / p.k_heads * p.queries, first = own / p.keys * rows;
  Accumulator k_sum{p.k_size}, v_sum{p.v_size};
  for (Index row = first; row < first + rows; ++row) {
    const Row at(p, in, row);
    k_sum.add(saved.score_gradient(at, row, key, scale), at.q);
    v_sum.add(saved.probability(at, row, key, scale), saved.d_o + row * p.v_size);
  }
  k_sum.write(dk, own, scale);
  v_sum.write(dv, own, 1);
}

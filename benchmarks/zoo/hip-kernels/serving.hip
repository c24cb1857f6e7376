// Attention with pages, ragged batches, sinks, fp8 descales and a dropout mask. A thread takes one
// row, and the keys come a page at a time.
#include <hip/hip_runtime.h>

struct E4m3 {
  unsigned char code;

  __device__ explicit operator float() const {
    if ((code & 0x7F) == 0x7F) return __uint_as_float(0x7FC00000u);
    const int exponent = code >> 3 & 15, fraction = code & 7;
    const float size = exponent ? ((8 + fraction) << exponent) / 1024.0f : fraction / 512.0f;
    return code >> 7 ? -size : size;
  }
};

#include "tensor.hpp"

constexpr int kLargestHead = 64;

template <typename T>
struct Rows {
  T* data;
  const int* offsets;  // Null, unless it is ragged. They count rows.
  const int* table;    // Null, unless it is paged.
  Index table_width;
  Layout at;

  __device__ T* row(Index batch, Index head, Index position) const {
    if (offsets) return data + at.offset(0, head, offsets[batch] + position, 0);
    if (!table) return data + at.offset(batch, head, position, 0);
    return data + at.offset(table[batch * table_width + position / at.h], head, position % at.h, 0);
  }
};

struct Problem {
  Rows<const In> q, k, v;
  Rows<float> stats;
  const int *query_lengths, *key_lengths;
  const float *sinks, *descale_q, *descale_k, *descale_v, *dropout_mask, *dropout_scale;
  Index keys, left, right, bottom_right;
};

__device__ inline float minus_infinity() { return __uint_as_float(0xFF800000u); }
__device__ inline float factor(const float* data, Index i) { return data ? data[i] : 1; }

__device__ inline float dot(const In* a, const In* b, Index size) {
  float sum = 0;
  for (Index i = 0; i < size; ++i) sum += widened(a[i]) * widened(b[i]);
  return sum;
}

__device__ inline Index length_of(const int* lengths, const int* offsets, Index batch, Index most) {
  return lengths ? lengths[batch] : offsets ? offsets[batch + 1] - offsets[batch] : most;
}

struct Query {
  const Problem& p;
  Index row, batch, head, position, kv_head, queries, keys;

  __device__ Query(const Problem& problem, Index number) : p(problem), row(number) {
    position = row % p.q.at.h;
    head = row / p.q.at.h % p.q.at.c;
    batch = row / p.q.at.h / p.q.at.c;
    kv_head = head / (p.q.at.c / p.k.at.c);
    queries = length_of(p.query_lengths, p.q.offsets, batch, p.q.at.h);
    keys = length_of(p.key_lengths, p.k.offsets, batch, p.keys);
  }

  __device__ bool is_live() const { return position < queries; }

  __device__ bool sees(Index key) const {
    const Index diagonal = p.bottom_right ? position + keys - queries : position;
    return is_live() && key < keys && key > diagonal - p.left && key <= diagonal + p.right;
  }

  __device__ float descale(const float* of) const { return factor(of, batch * p.k.at.c + kv_head); }
  __device__ float kept(Index key) const { return factor(p.dropout_mask, row * p.keys + key); }

  __device__ float score(const In* k, float scale) const {
    const float product = dot(p.q.row(batch, head, position), k, p.q.at.w);
    return product * descale(p.descale_q) * descale(p.descale_k) * scale;
  }
};

extern "C" __global__ void forward(Problem p, float scale, Rows<Out> o) {
  if (thread_index() >= o.at.n * o.at.c * o.at.h) return;
  const Query at(p, thread_index());
  if (o.offsets && !at.is_live()) return;
  const float sink = p.sinks && at.is_live() ? p.sinks[at.head] : minus_infinity();
  float sums[kLargestHead] = {}, top = sink, total = sink == minus_infinity() ? 0 : 1;
  const Index page = p.k.at.h;
  for (Index start = 0; start < at.keys; start += page) {
    const In *k = p.k.row(at.batch, at.kv_head, start), *v = p.v.row(at.batch, at.kv_head, start);
    for (Index i = 0; i < page; ++i) {
      if (!at.sees(start + i)) continue;
      const float score = at.score(k + i * p.k.at.h_stride, scale), new_top = fmaxf(top, score);
      const float shrink = expf(top - new_top), weight = expf(score - new_top);
      top = new_top;
      total = total * shrink + weight;
      for (Index d = 0; d < o.at.w; ++d) {
        const float value = widened(v[i * p.v.at.h_stride + d]);
        sums[d] = sums[d] * shrink + weight * at.kept(start + i) * value;
      }
    }
  }
  const float common = at.descale(p.descale_v) * factor(p.dropout_scale, 0);
  Out* out = o.row(at.batch, at.head, at.position);
  for (Index d = 0; d < o.at.w; ++d) out[d] = narrowed(total == 0 ? 0 : sums[d] / total * common);
  if (p.stats.data) *p.stats.row(at.batch, at.head, at.position) = top + logf(total);
}

struct Saved {
  Rows<const In> o, d_o;
  const float* dropout_scale_inv;
};

// Of dq, dk and dv in turn, a thread for each row. Every tensor is dense.
extern "C" __global__ void backward(Problem p, float scale, Saved saved, Rows<Out> out, int which) {
  const Index own = thread_index();
  if (own >= out.at.n * out.at.c * out.at.h) return;
  const Index group = p.q.at.c / p.k.at.c * p.q.at.h, size = p.v.at.w;
  float sums[kLargestHead] = {};
  for (Index term = 0; term < (which == 0 ? p.keys : group); ++term) {
    const Query at(p, which == 0 ? own : own / p.keys * group + term);
    const Index key = which == 0 ? term : own % p.keys;
    if (!at.sees(key)) continue;
    const In *k = p.k.row(at.batch, at.kv_head, key), *v = p.v.row(at.batch, at.kv_head, key);
    const In* d_o = saved.d_o.row(at.batch, at.head, at.position);
    const float stats = *p.stats.row(at.batch, at.head, at.position);
    const float probability = expf(at.score(k, scale) - stats) * factor(p.dropout_scale, 0);
    const float delta = dot(d_o, saved.o.row(at.batch, at.head, at.position), size) *
                        factor(saved.dropout_scale_inv, 0);
    const float ds = probability * (at.kept(key) * dot(d_o, v, size) - delta);
    const float weight = which == 2 ? probability * at.kept(key) : ds * scale;
    const In* values = which == 0 ? k : which == 1 ? p.q.row(at.batch, at.head, at.position) : d_o;
    for (Index d = 0; d < out.at.w; ++d) sums[d] += weight * widened(values[d]);
  }
  const Place to = out.at.place(own * out.at.w);
  for (Index d = 0; d < out.at.w; ++d) out.row(to.n, to.c, to.h)[d] = narrowed(sums[d]);
}

// Attention. A thread takes up to kColumns columns of one row of an output, so that it works out
// each score once. q, k, v and do come packed and in fp32, from attention_staging.hip.
// Defines: EXTRAS, whether any score meets ALiBi, a block mask, dropout or fp8.
#include "attention.hpp"
#include "dropout.hpp"

constexpr bool kExtras = EXTRAS;
constexpr int kColumns = 128;
constexpr int kMaskTile = 128;  // A bit of a block mask covers this many queries and keys.

__device__ inline float minus_infinity() { return __uint_as_float(0xFF800000u); }

__device__ inline float dot(const float* a, const float* b, Index size) {
  float sum = 0;
  for (Index i = 0; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

__device__ inline float scalar(const Strided& tensor, float otherwise) {
  return tensor.data ? tensor.read(0) : otherwise;
}

__device__ inline float alibi_slope(Index head, Index heads) {
  Index power = 1;
  while (2 * power <= heads) power *= 2;
  const float eighths = head < power ? head + 1 : head - power + 0.5f;
  return exp2f(-8 * eighths / power);
}

// All that the scores of one query depend on.
struct Query {
  Index row, batch, head, position;
  Index first_key, end_key;
  const float *q, *k, *v;
  float slope;

  __device__ bool keeps(Index key) const { return first_key <= key && key < end_key; }

  // Of its own element of a tensor, with none of the divisions of `Strided::offset`.
  __device__ Index offset(const Strided& x, Index column) const {
    const Index plane = batch * x.strides[0] + head * x.strides[1];
    return plane + position * x.strides[2] + column * x.strides[3];
  }
};

struct Attention {
  const float *q, *k, *v, *d_o;
  float* deltas;
  float* peaks;  // Each row's largest exponential of a key, if `amax_s` is wanted.
  Strided mask, block_mask, sinks, stats, row_max, row_sum;
  Strided scale_tensor, scale_s, descale_s, dropout_scale, dropout_scale_inv;
  Dropout dropout;
  Lengths queries, keys;
  Encoding biases;
  Encoding weights;  // No narrow float, unless they are rounded to one.
  Index heads, k_heads, v_heads, k_size, v_size;
  Index left, right;
  float attribute_scale, usual_dropout_scale, usual_dropout_scale_inv;
  bool bottom_right, alibi;

  __device__ float scale() const { return scalar(scale_tensor, attribute_scale); }
  __device__ float kept(Index row, Index key) const { return kExtras ? dropout.kept(row, key) : 1; }
  __device__ float kept_scale() const { return scalar(dropout_scale, usual_dropout_scale); }

  __device__ Query query(Index row) const {
    const Index position = row % queries.full, plane = row / queries.full, batch = plane / heads;
    const Index head = plane - batch * heads;
    const Index own_queries = queries.of(batch), own_keys = keys.of(batch);
    const Index diagonal = bottom_right ? position + own_keys - own_queries : position;
    return {row,
            batch,
            head,
            position,
            diagonal < left ? 0 : diagonal - left + 1,
            position < own_queries ? lesser(own_keys, diagonal + right + 1) : 0,
            q + row * k_size,
            k + plane / (heads / k_heads) * keys.full * k_size,
            v + plane / (heads / v_heads) * keys.full * v_size,
            kExtras && alibi ? alibi_slope(head, heads) : 0};
  }

  // A row past its batch's length has none.
  __device__ float sink(Index row) const {
    if (!sinks.data) return minus_infinity();
    const bool is_live = row % queries.full < queries.of(row / queries.full / heads);
    return is_live ? sinks.get(row, 0) : minus_infinity();
  }

  __device__ bool is_in_a_masked_tile(const Query& at, Index key) const {
    const Index row = (at.batch * heads + at.head) * block_mask.dims[2] + at.position / kMaskTile;
    const Index tile = key / kMaskTile, word = block_mask.type == kInt32 ? 4 : 1;
    const auto* bytes = static_cast<const unsigned char*>(block_mask.data);
    const Index byte = block_mask.offset(row, tile / 8 / word) * word + tile / 8 % word;
    return !(bytes[byte] >> tile % 8 & 1);
  }

  __device__ float bias(const Query& at, Index key) const {
    const Index offset = at.offset(mask, key);
    return kExtras && biases.exponent_bits ? decoded(mask.data, biases, offset) : mask.read(offset);
  }

  __device__ float score(const Query& at, Index key) const {
    if (kExtras && block_mask.data && is_in_a_masked_tile(at, key)) return minus_infinity();
    const float product = scale() * dot(at.q, at.k + key * k_size, k_size);
    const float biased = mask.data ? product + bias(at, key) : product;
    return kExtras && alibi ? biased + (key - at.position) * at.slope : biased;
  }

  // What multiplies a row of v, but for the factors that all the keys share.
  __device__ float weight(const Query& at, Index key, float exponential) const {
    if (!kExtras) return exponential;
    const float scaled = exponential * scalar(scale_s, 1);
    return (weights.exponent_bits ? rounded(scaled, weights) : scaled) * kept(at.row, key);
  }

  __device__ float probability(const Query& at, Index key) const {
    if (!at.keeps(key)) return 0;
    const float row_stats = stats.read(at.offset(stats, 0));
    return row_stats == minus_infinity() ? 0 : expf(score(at, key) - row_stats);
  }

  __device__ float delta(Index row) const {
    return deltas[row] * (kExtras ? scalar(dropout_scale_inv, usual_dropout_scale_inv) : 1);
  }

  // But for `kept_scale`.
  __device__ float score_gradient(const Query& at, Index key) const {
    const float p = probability(at, key);
    if (p == 0) return 0;
    const float dp = dot(d_o + at.row * v_size, at.v + key * v_size, v_size);
    return p * (kept(at.row, key) * dp - delta(at.row));
  }
};

// One thread's share of an output: a weighted sum of rows.
struct Share {
  Index row, first;
  int count;
  float sums[kColumns];

  __device__ static Index per_row(const Strided& out) {
    return (out.dims[3] + kColumns - 1) / kColumns;
  }

  __device__ Share(const Strided& out, Index item)
      : row(item / per_row(out)),
        first(item % per_row(out) * kColumns),
        count(static_cast<int>(lesser(kColumns, out.dims[3] - first))) {
    for (int i = 0; i < count; ++i) sums[i] = 0;
  }

  __device__ void add(float weight, const float* values) {
    if (weight == 0) return;
    const float* own = values + first;
    for (int i = 0, end = count; i < end; ++i) sums[i] += weight * own[i];
  }

  __device__ void rescale(float factor) {
    for (int i = 0; i < count; ++i) sums[i] *= factor;
  }

  __device__ void write(const Strided& out, float factor) const {
    const Index start = out.offset(row, first);
    for (int i = 0; i < count; ++i) out.write(start + i * out.strides[3], factor * sums[i]);
  }
};

#define FOR_EACH_SHARE(item, out) \
  for (Index item = first_item(); item < (out).rows() * Share::per_row(out); item += item_step())

extern "C" __global__ void attend_o(Attention a, Strided o) {
  FOR_EACH_SHARE(item, o) {
    Share share(o, item);
    const Query at = a.query(share.row);
    const float sink = a.sink(share.row);
    float top = sink, top_key = minus_infinity();
    // A weight that is rounded cannot be rescaled afterwards.
    if (kExtras && a.weights.exponent_bits) {
      for (Index key = at.first_key; key < at.end_key; ++key) top = fmaxf(top, a.score(at, key));
    }
    float total = sink == minus_infinity() ? 0 : expf(sink - top);
    for (Index key = at.first_key; key < at.end_key; ++key) {
      const float score = a.score(at, key);
      if (score == minus_infinity()) continue;
      if (score > top) {
        const float shrink = expf(top - score);
        share.rescale(shrink);
        total *= shrink;
        top = score;
      }
      const float exponential = expf(score - top);
      share.add(a.weight(at, key, exponential), at.v + key * a.v_size);
      total += exponential;
      top_key = fmaxf(top_key, score);
    }
    share.write(o, total == 0 ? 0 : a.kept_scale() * scalar(a.descale_s, 1) / total);
    if (share.first != 0) continue;
    if (a.stats.data) a.stats.set(share.row, 0, top + logf(total));
    if (a.row_max.data) a.row_max.set(share.row, 0, top);
    if (a.row_sum.data) a.row_sum.set(share.row, 0, total);
    if (a.peaks) a.peaks[share.row] = total == 0 ? 0 : expf(top_key - top);
  }
}

extern "C" __global__ void attend_rng_dump(Attention a, Strided dump) {
  for (Index item = first_item(); item < dump.rows() * dump.dims[3]; item += item_step()) {
    const Index row = item / dump.dims[3], key = item % dump.dims[3];
    dump.set(row, key, a.dropout.kept(row, key));
  }
}

extern "C" __global__ void find_deltas(Attention a, Strided o) {
  for (Index row = first_item(); row < o.rows(); row += item_step()) {
    float sum = 0;
    for (Index i = 0; i < a.v_size; ++i) sum += a.d_o[row * a.v_size + i] * o.get(row, i);
    a.deltas[row] = sum;
  }
}

extern "C" __global__ void attend_dq(Attention a, Strided dq) {
  FOR_EACH_SHARE(item, dq) {
    Share share(dq, item);
    const Query at = a.query(share.row);
    for (Index key = at.first_key; key < at.end_key; ++key) {
      share.add(a.score_gradient(at, key), at.k + key * a.k_size);
    }
    share.write(dq, a.scale() * a.kept_scale());
  }
}

// The queries that share a head of k or of v are consecutive rows.
template <bool kIsDk>
__device__ inline void sum_by_key(const Attention& a, const Strided& out) {
  const Index terms = a.heads / out.dims[1] * a.queries.full;
  FOR_EACH_SHARE(item, out) {
    Share share(out, item);
    const Index key = share.row % a.keys.full, first = share.row / a.keys.full * terms;
    for (Index row = first; row < first + terms; ++row) {
      const Query at = a.query(row);
      if (kIsDk) {
        share.add(a.score_gradient(at, key), at.q);
      } else if (at.keeps(key)) {
        share.add(a.probability(at, key) * a.kept(row, key), a.d_o + row * a.v_size);
      }
    }
    share.write(out, (kIsDk ? a.scale() : 1) * a.kept_scale());
  }
}

extern "C" __global__ void attend_dk(Attention a, Strided dk) { sum_by_key<true>(a, dk); }

extern "C" __global__ void attend_dv(Attention a, Strided dv) { sum_by_key<false>(a, dv); }

// One thread for each element, which sums over the dims along which the mask is broadcast.
extern "C" __global__ void attend_dbias(Attention a, Strided dbias) {
  const Index* full = a.mask.dims;
  const Index size = dbias.rows() * dbias.dims[3], terms = a.mask.rows() * full[3] / size;
  for (Index item = first_item(); item < size; item += item_step()) {
    float sum = 0;
    for (Index term = 0; term < terms; ++term) {
      Index at[4], own = item, summed = term;
      for (int axis = 3; axis >= 0; --axis) {
        Index& rest = dbias.dims[axis] == 1 ? summed : own;
        at[axis] = rest % full[axis];
        rest /= full[axis];
      }
      sum += a.score_gradient(a.query((at[0] * full[1] + at[1]) * full[2] + at[2]), at[3]);
    }
    dbias.set(item / dbias.dims[3], item % dbias.dims[3], sum * a.kept_scale());
  }
}

// One thread for each head.
extern "C" __global__ void attend_dsink_token(Attention a, Strided dsink) {
  const Index rows = a.queries.full, planes = a.sinks.dims[0] * a.heads;
  for (Index head = first_item(); head < a.heads; head += item_step()) {
    float sum = 0;
    for (Index plane = head; plane < planes; plane += a.heads) {
      for (Index row = plane * rows; row < (plane + 1) * rows; ++row) {
        const float sink = a.sink(row), stats = a.stats.get(row, 0);
        if (sink == minus_infinity() || stats == minus_infinity()) continue;
        sum -= expf(sink - stats) * a.delta(row);
      }
    }
    dsink.set(head, 0, sum * a.kept_scale());
  }
}

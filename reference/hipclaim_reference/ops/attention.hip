// Attention and its bounds in fp64. A block takes one row of an output at a time: its threads first
// share the row's weights, which they keep in the block's line, and then its columns.
#include "arithmetic.hpp"
#include "block.hpp"

constexpr double kScatterMargin = 4;

// Two independent errors.
__device__ inline double together(double a, double b) { return sqrt(a * a + b * b); }

// A term of a sum, with its errors sorted by how they add up. See attention_sums.py.
struct Inexact {
  double value;
  double carried;
  double scatter;
  double bias;

  __device__ Inexact narrowed(double roundoff, double floor) const {
    const double step = roundoff * value + clamped(value, -floor, floor);
    return {value, carried, together(scatter, step), bias + step};
  }
};

struct WeightedSum {
  Sum sum;
  double scatter_squares = 0;
  double bias = 0;

  __device__ void add(const Inexact& weight, Estimate x) {
    if (weight.value == 0) sum.skip(x);
    if (weight.value == 0 && (weight.carried == 0 || !is_finite(x.value))) return;
    sum.add_product({weight.value, weight.carried}, x);
    scatter_squares += (weight.scatter * x.value) * (weight.scatter * x.value);
    bias += weight.bias * x.value;
  }

  __device__ Estimate result(const SumRule& rule) const {
    const Estimate total = sum.result(rule);
    return {total.value, total.error + kScatterMargin * sqrt(scatter_squares) + fabs(bias)};
  }
};

__device__ inline Estimate scaled(Estimate x, Estimate scale) {
  return {x.value * scale.value,
          x.error * fabs(scale.value) + error_times(scale.error, fabs(x.value) + x.error)};
}

// A packed tensor of dims [batches, heads, rows, size].
struct Matrices {
  const Estimate* data;
  Index heads;
  Index size;
};

struct Query {
  Index row;  // Counts batches, heads and queries.
  Index batch, head, position;
};

// A view that the node lacks has no data.
struct Attention {
  Matrices q, k, v, o, d_o;
  View mask, scale_tensor, query_lengths, key_lengths, stats;
  View kept;  // The plan's dump of its dropout mask. Until there is one, nothing is dropped.
  Estimate* deltas;
  double attribute_scale;
  Index batches, heads, queries, keys;
  Index left, right, bottom_right;
  SumRule over_k, over_v;
  Precision precision;
  double operand, weight, weight_floor;
  Index has_special_gaps;  // v, o or its gradient may hold NaN or an infinity.
  Index has_dropout;
  double dropout_scale;  // 1 with no dropout.

  __device__ bool is_kept(Index place) const { return !kept.data || kept.at(place).value != 0; }

  // What dropout multiplies a weight by.
  __device__ double factor(Query at, Index key) const {
    return is_kept(at.row * keys + key) ? dropout_scale : 0;
  }

  __device__ Inexact dropped(const Inexact& x, double by, double roundings) const {
    if (!has_dropout) return x;
    const double carried = x.carried + roundings * precision.operation * fabs(x.value);
    return {x.value * by, carried * by, x.scatter * by, x.bias * by};
  }

  __device__ Index rows() const { return batches * heads * queries; }

  __device__ Query query(Index row) const {
    Index rest = row;
    const Index position = take(rest, queries), head = take(rest, heads);
    return {row, rest, head, position};
  }

  __device__ Estimate scale() const {
    return scale_tensor.data ? scale_tensor.load(0) : Estimate{attribute_scale, 0};
  }

  // The first row of the head of k or v that this query uses.
  __device__ const Estimate* head_for(Query at, const Matrices& x) const {
    return x.data + (at.batch * x.heads + at.head / (heads / x.heads)) * keys * x.size;
  }

  __device__ Index length(const View& lengths, Index batch, Index full) const {
    return lengths.data ? Index(clamped(lengths.at(batch).value, 0, full)) : full;
  }

  __device__ bool keeps(Query at, Index key) const {
    const Index own_queries = length(query_lengths, at.batch, queries);
    const Index own_keys = length(key_lengths, at.batch, keys);
    const Index diagonal = at.position + (bottom_right ? own_keys - own_queries : 0);
    return at.position < own_queries && key < own_keys && key > diagonal - left &&
           key <= diagonal + right;
  }

  __device__ Inexact dot(const Estimate* a, const Estimate* b, Index size,
                         const SumRule& rule) const {
    Sum sum;
    for (Index i = 0; i < size; ++i) sum.add_product(a[i], b[i]);
    const Estimate total = sum.result(rule);
    return {total.value, total.error, 2 * operand * fmax(sqrt(sum.squares), fabs(sum.total)), 0};
  }

  __device__ Inexact score(Query at, Index key) const {
    if (!keeps(at, key)) return {-infinity(), 0, 0, 0};
    const Inexact raw =
        dot(q.data + at.row * q.size, head_for(at, k) + key * k.size, k.size, over_k);
    const Estimate factor = scale(), product = scaled({raw.value, raw.carried}, factor);
    const Estimate added = mask.data ? mask.at(at.row * keys + key) : Estimate{0, 0};
    const double size = fabs(product.value) + fabs(added.value);
    return {product.value + added.value,
            product.error + added.error + 3 * precision.operation * size,
            raw.scatter * fabs(factor.value) + operand * fabs(added.value), 0};
  }

  __device__ static double weight_of(double score, double row_stats) {
    return score == -infinity() || row_stats == -infinity() ? 0 : exp(score - row_stats);
  }

  __device__ Inexact probability(const Inexact& of, Estimate row_stats, bool is_normalised,
                                 double total = 1) const {
    const double p = weight_of(of.value, row_stats.value) / (total > 0 ? total : 1);
    if (p == 0) return {0, row_stats.value < infinity() ? 0 : infinity(), 0, 0};
    const auto moved = [&](double error) {
      return is_normalised ? fmin(p * expm1(error), 1 + p * error) : p * expm1(error);
    };
    const double shift = row_stats.error + 3 * precision.operation * fabs(row_stats.value);
    const double scatter = moved(of.scatter + 2 * precision.function);
    return {p, moved(of.carried + shift) + fmin(p, precision.tiny), scatter, scatter};
  }

  __device__ Inexact saved_probability(Query at, Index key) const {
    return probability(score(at, key), stats.at(at.row), false).narrowed(weight, weight_floor);
  }

  __device__ Inexact score_gradient(Query at, Index key) const {
    const Inexact p = saved_probability(at, key);
    if (p.value == 0 && !has_special_gaps) return {0, p.carried, 0, 0};
    const Inexact whole =
        dot(d_o.data + at.row * v.size, head_for(at, v) + key * v.size, v.size, over_v);
    const Inexact dp = dropped(whole, factor(at, key), 2);
    const double gap = dp.value - deltas[at.row].value;
    if (p.value == 0) return {0, is_finite(gap) ? p.carried : infinity(), 0, 0};
    const double gap_error =
        dp.carried + deltas[at.row].error + 3 * precision.operation * fabs(gap);
    const double most = p.value + p.carried + p.scatter;
    const Inexact ds = {p.value * gap, p.carried * fabs(gap) + most * gap_error,
                        together(p.scatter * gap, most * dp.scatter), p.bias * gap};
    return ds.narrowed(weight, weight_floor / clamped(fabs(scale().value), precision.tiny, 1));
  }

  __device__ Estimate times_scale(Estimate x) const {
    const Estimate product = scaled(x, scale());
    return {product.value, product.error + precision.operation * fabs(product.value)};
  }
};

// One column of a matrix with rows of this size, each row under its weight.
__device__ inline Estimate weighted(const Inexact* weights, Index terms, const Estimate* column,
                                    Index size, const SumRule& rule) {
  WeightedSum sum;
  for (Index term = 0; term < terms; ++term) sum.add(weights[term], column[term * size]);
  return sum.result(rule);
}

extern "C" __global__ void unpack(View x, Estimate* packed) {
  FOR_EACH_ITEM(item, x.size) packed[item] = x.at(item);
}

extern "C" __global__ void copy_mask(Attention a, Result dump) {
  FOR_EACH_ITEM(item, dump.size) dump.store(item, {double(a.is_kept(item)), 0});
}

__device__ inline double log_sum_exp(const Inexact* scores, Index keys) {
  double top = -infinity(), total = 0;
  FOR_EACH_IN_BLOCK(key, keys) top = fmax(top, scores[key].value);
  top = across_block(top, [](double a, double b) { return fmax(a, b); });
  if (!is_finite(top)) top = 0;
  FOR_EACH_IN_BLOCK(key, keys) total += exp(scores[key].value - top);
  return top + log(block_total(total));
}

// A line has room for two terms for each key. `stats.value` is null if none are wanted.
extern "C" __global__ void attend(Attention a, SumRule rule, Inexact* lines, Result o,
                                  Result stats) {
  Inexact* weights = lines + blockIdx.x * 2 * a.keys;
  double* shared_squares = reinterpret_cast<double*>(weights + a.keys);
  const Precision& precision = a.precision;
  FOR_EACH_BLOCK_ITEM(row, a.rows()) {
    const Query at = a.query(row);
    FOR_EACH_IN_BLOCK(key, a.keys) weights[key] = a.score(at, key);
    const double lse = log_sum_exp(weights, a.keys);

    // Beside large scores, `lse` has lost digits even in fp64.
    double total = 0;
    FOR_EACH_IN_BLOCK(key, a.keys) total += a.weight_of(weights[key].value, lse);
    total = block_total(total);

    double kept = 0, moved = 0, lesser = 0, scatter_squares = 0;
    FOR_EACH_IN_BLOCK(key, a.keys) {
      const Inexact p = a.probability(weights[key], {lse, 0}, true, total);
      kept += weights[key].value != -infinity();
      moved += p.carried + p.bias;
      lesser += p.value > 0.5 ? 0 : p.value + p.carried;
      scatter_squares += p.scatter * p.scatter;
      const double shared =
          p.value == 0 ? 0 : p.carried / sqrt(p.value) + kScatterMargin * p.scatter;
      shared_squares[key] = fmin(shared * shared, 1 / p.value);
      weights[key] = a.dropped({p.value, 0, 0, 0}, a.factor(at, key), 2)
                         .narrowed(a.weight, a.weight_floor * fmax(a.dropout_scale, 1.0));
    }
    const double divisor = precision.operation * block_total(kept) + 2 * precision.function;
    moved = block_total(moved);
    moved += kScatterMargin * sqrt(block_total(scatter_squares));
    // Parts of a row may be joined by rounded stats, which are exact if one key has all the weight.
    const double others = fmin(block_total(lesser), 1.0) * fmin(1 + moved, double(a.keys));
    const double joining = fmin(expm1(precision.operation * fabs(lse)), others);

    FOR_EACH_IN_BLOCK(column, a.v.size) {
      const Estimate* v = a.head_for(at, a.v) + column;
      const Estimate mean = weighted(weights, a.keys, v, a.v.size, rule);
      // An error in a score moves the divisor too, so it counts only as far as v differs from o.
      double spread = 0, reach = 0;
      for (Index key = 0; key < a.keys; ++key) {
        const double own = v[key * a.v.size].value, apart = a.factor(at, key) * own - mean.value;
        spread += shared_squares[key] * apart * apart;
        const double at_most = a.dropout_scale * fabs(own) + fabs(mean.value);
        reach = fmax(reach, a.has_dropout ? at_most : fabs(apart));
      }
      const double scaled = (divisor + joining) * fabs(mean.value);
      o.store(row * a.v.size + column,
              {mean.value, mean.error + fmin(sqrt(spread), reach) + scaled});
    }
    if (stats.value && threadIdx.x == 0) {
      const double logarithm = precision.function * log(double(a.keys)) + precision.function_floor;
      const double error =
          moved + divisor + a.operand + logarithm + 2 * precision.operation * fabs(lse);
      stats.store(row, {lse, lse == -infinity() ? 0 : error});
    }
    __syncthreads();
  }
}

extern "C" __global__ void find_deltas(Attention a) {
  const Index size = a.v.size;
  FOR_EACH_ITEM(row, a.rows()) {
    const Inexact whole = a.dot(a.d_o.data + row * size, a.o.data + row * size, size, a.over_v);
    const Inexact delta = a.dropped(whole, a.dropout_scale > 0, 2);
    a.deltas[row] = {delta.value, delta.carried + delta.scatter};
  }
}

extern "C" __global__ void gradient_dq(Attention a, SumRule rule, Inexact* lines, Result dq) {
  Inexact* weights = lines + blockIdx.x * a.keys;
  FOR_EACH_BLOCK_ITEM(row, a.rows()) {
    const Query at = a.query(row);
    FOR_EACH_IN_BLOCK(key, a.keys) weights[key] = a.score_gradient(at, key);
    __syncthreads();
    FOR_EACH_IN_BLOCK(column, a.k.size) {
      const Estimate sum = weighted(weights, a.keys, a.head_for(at, a.k) + column, a.k.size, rule);
      dq.store(row * a.k.size + column, a.times_scale(sum));
    }
    __syncthreads();
  }
}

// The queries that share a head of k or of v are consecutive rows.
template <bool kIsDk>
__device__ inline void sum_by_key(const Attention& a, const SumRule& rule, Inexact* lines,
                                  const Result& out) {
  const Matrices& x = kIsDk ? a.q : a.d_o;
  const Index own_heads = kIsDk ? a.k.heads : a.v.heads, terms = a.heads / own_heads * a.queries;
  Inexact* weights = lines + blockIdx.x * terms;
  FOR_EACH_BLOCK_ITEM(row, a.batches * own_heads * a.keys) {
    const Index key = row % a.keys, first = row / a.keys * terms;
    FOR_EACH_IN_BLOCK(term, terms) {
      const Query at = a.query(first + term);
      weights[term] = kIsDk ? a.score_gradient(at, key)
                            : a.dropped(a.saved_probability(at, key), a.factor(at, key), 1);
    }
    __syncthreads();
    FOR_EACH_IN_BLOCK(column, x.size) {
      const Estimate sum = weighted(weights, terms, x.data + first * x.size + column, x.size, rule);
      out.store(row * x.size + column, kIsDk ? a.times_scale(sum) : sum);
    }
    __syncthreads();
  }
}

extern "C" __global__ void gradient_dk(Attention a, SumRule rule, Inexact* lines, Result dk) {
  sum_by_key<true>(a, rule, lines, dk);
}

extern "C" __global__ void gradient_dv(Attention a, SumRule rule, Inexact* lines, Result dv) {
  sum_by_key<false>(a, rule, lines, dv);
}

// `shape` has dbias's dims, made up to four.
extern "C" __global__ void gradient_dbias(Attention a, SumRule rule, View shape, Result dbias) {
  const Index full[4] = {a.batches, a.heads, a.queries, a.keys};
  FOR_EACH_ITEM(item, dbias.size) {
    WeightedSum sum;
    for (Index term = 0; term < a.rows() * a.keys / dbias.size; ++term) {
      Index at[4], own = item, summed = term;
      for (int axis = 3; axis >= 0; --axis) {
        at[axis] = take(shape.dims[axis] > 1 ? own : summed, full[axis]);
      }
      const Index row = (at[0] * a.heads + at[1]) * a.queries + at[2];
      sum.add(a.score_gradient({row, at[0], at[1], at[2]}, at[3]), {1, 0});
    }
    dbias.store(item, sum.result(rule));
  }
}

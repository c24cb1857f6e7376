// The norms, on matrices with a statistic for each row: the twin of norm_numpy.py.
// A view or a result of size 0 is a port that is not used.
#include "arithmetic.hpp"
#include "block.hpp"

struct Statistics {
  Estimate mean, variance, inverse;
};

// Of g, and of g * (x - mean).
struct RowSums {
  Estimate total, moment;
};

struct Norm {
  Precision precision;
  SumRule mean, variance, gradient, dscale, dbias;
  double folding, drift;
  Index rows, columns;
  bool is_centred, has_row_parameters, is_one_pass;
  Statistics* statistics;

  __device__ Number operator()(Estimate known) const { return {precision, known}; }
  __device__ Number operator()(double exact) const { return {precision, exact}; }

  __device__ Number read(const View& view, Index index, double unused = 0) const {
    return view.size ? (*this)(view.at(index)) : (*this)(unused);
  }

  __device__ Number parameter(const View& view, Index item) const {
    return read(view, has_row_parameters ? item / columns : item % columns);
  }

  // A row's one scale is applied after its sums.
  __device__ Number g(const View& dy, const View& scale, Index item) const {
    return has_row_parameters ? read(dy, item) : read(dy, item) * parameter(scale, item);
  }
};

__device__ inline double rounding(Sum sum, const SumRule& rule) {
  sum.carried = 0;
  return sum.result(rule).error;
}

__device__ inline double size_of(Number a, Number b) { return fabs(a.value) + fabs(b.value); }

// As one function, or as a root and a quotient.
__device__ inline Number inverse_root(Number total) {
  const Number root = total.rsqrt();
  return root.function_result(root.value, root.error);
}

// The sum of weight * (x - mean): as it stands, or as the difference of two sums.
struct CentredSum {
  Sum direct, of_x, of_mean;

  __device__ void add(Estimate weight, Estimate x, double mean) {
    direct.add_product(weight, {x.value - mean, x.error});
    of_x.add({weight.value * x.value, 0});
    of_mean.add({weight.value * mean, 0});
  }

  __device__ Estimate across_block(const SumRule& rule) const {
    const Sum all = block_total(direct);
    const double first = rounding(block_total(of_x), rule);
    const double expanded = first + rounding(block_total(of_mean), rule);
    return {all.total,
            is_finite(all.total) ? larger(rounding(all, rule), expanded) + all.carried : 1};
  }
};

// The mean's error is one shift of the whole row, so it meets the sum of g and not of |g|.
__device__ inline double shift_of(Estimate mean, Estimate total) {
  return mean.error * (fabs(total.value) + total.error);
}

extern "C" __global__ void take_statistics(Norm norm, View mean, View variance, View inverse,
                                           View epsilon) {
  FOR_EACH_ITEM(row, norm.rows) {
    const Number spread = norm.read(variance, row);
    const Number root =
        variance.size ? inverse_root(spread + norm.read(epsilon, 0)) : norm.read(inverse, row);
    norm.statistics[row] = {norm.read(mean, row), spread, root};
  }
}

extern "C" __global__ void measure_rows(Norm norm, View x, View epsilon, double default_epsilon) {
  FOR_EACH_BLOCK_ITEM(row, norm.rows) {
    const Index start = row * norm.columns;
    Sum values, squares, raw_squares;
    if (norm.is_centred) {
      FOR_EACH_IN_BLOCK(column, norm.columns) values.add(x.at(start + column));
    }
    values = block_total(values);
    const double mean = values.total / norm.columns;
    const double slip = rounding(values, norm.mean) / norm.columns;
    FOR_EACH_IN_BLOCK(column, norm.columns) {
      const Estimate element = x.at(start + column);
      const double deviation = fabs(element.value - mean);
      squares.add({deviation * deviation, element.error * (2 * deviation + element.error)});
      raw_squares.add({element.value * element.value, 0});
    }
    const Estimate sum = block_total(squares).result(norm.variance);
    const double cancelled = rounding(block_total(raw_squares), norm.variance) / norm.columns +
                             fabs(mean) * (2 * slip + norm.folding * fabs(mean));
    if (threadIdx.x != 0) continue;

    const double variance = sum.value / norm.columns;
    const double reach = sum.error / norm.columns + slip * (slip + norm.drift * sqrt(variance)) +
                         norm.precision.tiny + (norm.is_one_pass ? cancelled : 0);
    const double error = settled({variance, reach}).error;
    // No sum of squares is negative, so the error beyond its size can only lower the result.
    const double both_ways = norm.is_one_pass ? error : fmin(error, variance);
    const Number total =
        norm(Estimate{variance, both_ways}) + norm.read(epsilon, 0, default_epsilon);
    const Number root = inverse_root(total);
    const double lowered = -larger((both_ways - error) / (2 * total.value), -1);
    norm.statistics[row] = {{mean, is_finite(mean) ? slip + values.carried / norm.columns : 1},
                            {variance, error},
                            root.widened(lowered * root.value)};
  }
}

extern "C" __global__ void normalize(Norm norm, View xs, View scales, View biases, View order,
                                     Result y) {
  FOR_EACH_ITEM(item, xs.size) {
    const Statistics of_row = norm.statistics[item / norm.columns];
    const Number x = norm.read(xs, item), mean = norm(of_row.mean), inverse = norm(of_row.inverse);
    const Number scale = norm.parameter(scales, item), bias = norm.parameter(biases, item);
    const double parts = size_of(x, mean) * fabs(inverse.value * scale.value) + fabs(bias.value);
    const Number result = (x - mean) * inverse * scale + bias;
    y.store(order.offset(item), result.widened(norm.folding * parts));
  }
}

__device__ inline Number blend(const Norm& norm, Number momentum, Number previous, Number latest) {
  const Number result = (norm(1.0) - momentum) * previous + momentum * latest;
  return result.widened(norm.folding * size_of(previous, latest));
}

extern "C" __global__ void store_statistics(Norm norm, View momentum, View previous_mean,
                                            View previous_variance, Result mean, Result inverse,
                                            Result next_mean, Result next_variance) {
  FOR_EACH_ITEM(row, norm.rows) {
    const Statistics of_row = norm.statistics[row];
    if (mean.size) mean.store(row, of_row.mean);
    if (inverse.size) inverse.store(row, of_row.inverse);
    if (!next_mean.size) continue;
    const Number share = norm.read(momentum, 0);
    const double correction = norm.columns / fmax(norm.columns - 1.0, 1.0);
    const Number unbiased = norm(of_row.variance) * norm(correction);
    next_mean.store(row, blend(norm, share, norm.read(previous_mean, row), norm(of_row.mean)));
    next_variance.store(row, blend(norm, share, norm.read(previous_variance, row), unbiased));
  }
}

extern "C" __global__ void sum_rows(Norm norm, View x, View dy, View scale, RowSums* sums) {
  FOR_EACH_BLOCK_ITEM(row, norm.rows) {
    const Estimate mean = norm.statistics[row].mean;
    Sum plain;
    CentredSum centred;
    FOR_EACH_IN_BLOCK(column, norm.columns) {
      const Index item = row * norm.columns + column;
      const Estimate g = norm.g(dy, scale, item);
      plain.add(g);
      centred.add(g, x.at(item), mean.value);
    }
    const Estimate total = block_total(plain).result(norm.gradient);
    const Number moment = norm(centred.across_block(norm.gradient));
    if (threadIdx.x == 0) sums[row] = {total, moment.widened(shift_of(mean, total))};
  }
}

extern "C" __global__ void input_gradient(Norm norm, View xs, View dy, View scale,
                                          const RowSums* sums, View order, Result dx) {
  FOR_EACH_ITEM(item, xs.size) {
    const Index row = item / norm.columns;
    const Number x = norm.read(xs, item), g = norm.g(dy, scale, item);
    const Number mean = norm(norm.statistics[row].mean);
    const Number inverse = norm(norm.statistics[row].inverse), share = norm(1.0 / norm.columns);
    const Number level = norm.is_centred ? norm(sums[row].total) * share : norm(0.0);
    const Number slope = norm(sums[row].moment) * share * inverse * inverse;
    const double parts = size_of(x, mean) * fabs(slope.value) + size_of(g, level);
    const Number result = (g - level - (x - mean) * slope).widened(norm.folding * parts) * inverse;
    dx.store(order.offset(item), norm.has_row_parameters ? result * norm.read(scale, row) : result);
  }
}

extern "C" __global__ void parameter_gradients(Norm norm, View x, View dy, const RowSums* sums,
                                               Result dscale, Result dbias) {
  const bool by_row = norm.has_row_parameters;
  FOR_EACH_BLOCK_ITEM(parameter, dscale.size) {
    Sum plain;
    CentredSum centred;
    FOR_EACH_IN_BLOCK(term, by_row ? norm.columns : norm.rows) {
      const Index row = by_row ? parameter : term;
      const Index item = row * norm.columns + (by_row ? term : parameter);
      const Statistics of_row = norm.statistics[row];
      const Number gradient = norm.read(dy, item), element = norm.read(x, item);
      plain.add(gradient);
      centred.add(by_row ? gradient : gradient * norm(of_row.inverse),
                  element.widened(by_row ? 0 : of_row.mean.error), of_row.mean.value);
    }
    const Estimate total = block_total(plain).result(norm.dbias);
    Number moment = norm(centred.across_block(norm.dscale));
    if (threadIdx.x != 0) continue;
    if (by_row) {
      const Statistics of_row = norm.statistics[parameter];
      moment = moment.widened(shift_of(of_row.mean, sums[parameter].total)) * norm(of_row.inverse);
    }
    dscale.store(parameter, moment);
    if (dbias.size) dbias.store(parameter, total);
  }
}

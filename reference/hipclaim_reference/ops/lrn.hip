// Local response normalisation in fp64. Each kernel leaves a value for every element, in logical
// order, for the next to sum over windows.
#include "arithmetic.hpp"
#include "block.hpp"

// The tensor as [outer, rows, columns, inner]. A window covers rows and columns, and a sheet is
// all of them at one outer and one inner place.
struct Sheets {
  Index outer, rows, columns, inner;

  __device__ Index sheet_of(Index item) const {
    return item / (rows * columns * inner) * inner + item % inner;
  }
};

struct Rules {
  Index before, after;  // The forward window's reach.
  double area, alpha, beta, k;
  double operand_roundoff, narrow_roundoff, drift, most_drift;
  Precision precision;
  SumRule rule;

  __device__ Number exact(double value) const { return {precision, value}; }
  __device__ Number operand(const View& view, Index item) const {
    const Number read(precision, view.at(item));
    return read.widened(error_times(operand_roundoff, read.value));
  }
  __device__ Number saved(Number number) const {
    return number.widened(error_times(narrow_roundoff, number.value));
  }
  __device__ Number power(Number base, double exponent) const {
    return saved((base.log() * exact(exponent)).exp());
  }
};

__device__ inline Number window_sum(const Sheets& sheets, const Rules& f, const Estimate* terms,
                                    Index item, Index before, Index after) {
  Index rest = item / sheets.inner;
  const Index column = take(rest, sheets.columns), row = take(rest, sheets.rows);
  const Index up = row < before ? row : before, left = column < before ? column : before;
  Sum sum;
  for (Index down = -up; down <= after && row + down < sheets.rows; ++down) {
    for (Index right = -left; right <= after && column + right < sheets.columns; ++right) {
      sum.add(terms[item + (down * sheets.columns + right) * sheets.inner]);
    }
  }
  return {f.precision, sum.result(f.rule)};
}

__device__ inline Number scale_at(const Sheets& sheets, const Rules& f, const Estimate* squares,
                                  const double* drifts, Index item) {
  const Number sum = window_sum(sheets, f, squares, item, f.before, f.after);
  const Number weight = f.exact(f.alpha) / f.exact(f.area);
  const Number scale = f.exact(f.k) + weight * sum;
  const double drift = weight.value * drifts[sheets.sheet_of(item)];
  return f.saved(scale.widened(fmin(drift, f.most_drift * scale.value)));
}

extern "C" __global__ void square(Rules f, View x, Estimate* squares) {
  FOR_EACH_ITEM(item, x.size) {
    const Number value = f.operand(x, item);
    squares[item] = value * value;
  }
}

// How far a running sum of `terms` may stray on its way through each sheet.
extern "C" __global__ void drift_by_sheet(Sheets sheets, Rules f, const Estimate* terms,
                                          double* drifts) {
  const Index places = sheets.rows * sheets.columns;
  FOR_EACH_BLOCK_ITEM(sheet, sheets.outer * sheets.inner) {
    const Index first = sheet / sheets.inner * places * sheets.inner + sheet % sheets.inner;
    double squares = 0;
    FOR_EACH_IN_BLOCK(place, places) {
      const double term = terms[first + place * sheets.inner].value;
      if (is_finite(term)) squares += term * term;
    }
    squares = block_total(squares);
    if (threadIdx.x == 0) drifts[sheet] = f.drift * sqrt(squares);
  }
}

extern "C" __global__ void forward(Sheets sheets, Rules f, const Estimate* squares,
                                   const double* drifts, View x, Result y) {
  FOR_EACH_ITEM(item, y.size) {
    y.store(item, f.operand(x, item) / f.power(scale_at(sheets, f, squares, drifts, item), f.beta));
  }
}

extern "C" __global__ void backward_terms(Sheets sheets, Rules f, const Estimate* squares,
                                          const double* drifts, View x, View dy, Estimate* directs,
                                          Estimate* ratios) {
  FOR_EACH_ITEM(item, x.size) {
    const Number scale = scale_at(sheets, f, squares, drifts, item);
    const Number gradient = f.operand(dy, item);
    directs[item] = gradient / f.power(scale, f.beta);
    ratios[item] = gradient * f.operand(x, item) / f.power(scale, f.beta + 1);
  }
}

extern "C" __global__ void backward(Sheets sheets, Rules f, const Estimate* directs,
                                    const Estimate* ratios, const double* drifts, View x,
                                    Result dx) {
  FOR_EACH_ITEM(item, dx.size) {
    const Number sum = window_sum(sheets, f, ratios, item, f.after, f.before)
                           .widened(drifts[sheets.sheet_of(item)]);
    const Number weight = f.exact(2 * f.alpha * f.beta) / f.exact(f.area);
    dx.store(item, Number(f.precision, directs[item]) - weight * f.operand(x, item) * sum);
  }
}

// Reductions in fp64. Row r of `x` holds the terms of output r, and threads share a long row.
#include "arithmetic.hpp"

// In the order of `MODES`.
enum Mode { kAdd, kMul, kMin, kMax, kAmax, kAvg, kNorm1, kNorm2, kMulNoZeros };

// See reduction.py.
struct Limits {
  double relative;
  double tiny;
  double largest;
  double exact_below;
  double most_result;
};

struct Rules {
  SumRule sum;
  Limits limits;
  Precision precision;
  Index mode;
  Index terms;
  Index parts;
};

// Some of a row's terms. Each mode uses the members that it needs.
struct Part {
  Sum sum;
  double product = 1;
  double reach = 1;           // The product of the factors' largest possible magnitudes.
  double grown = 1;           // That of those above 1.
  double best = -infinity();  // Of a product, infinity once a factor is not finite.
  double worst_error = 0;

  __device__ void add_factor(Estimate factor, const Rules& rules) {
    if (rules.mode == kMulNoZeros) {
      if (factor.value == 0 && factor.error == 0) return;
      if (fabs(factor.value) <= factor.error + rules.precision.tiny) factor.error = infinity();
    }
    const double size = fmax(fabs(factor.value), 0.0) + factor.error;
    if (!is_finite(factor.value)) best = infinity();
    product *= factor.value;
    reach *= size;
    grown *= fmax(size, 1.0);
    worst_error = fmax(worst_error, factor.error);
  }

  __device__ void add_candidate(double value, double error) {
    best = fmax(best, value);
    worst_error = is_nan(value) ? infinity() : fmax(worst_error, error);
  }

  __device__ void add(Estimate term, const Rules& rules) {
    switch (rules.mode) {
      case kAdd:
      case kAvg:
        return sum.add(term);
      case kNorm1:
        return sum.add({fabs(term.value), term.error});
      case kNorm2:
        return sum.add_product(term, term);
      case kMin:
        return add_candidate(-term.value, term.error);
      case kMax:
        return add_candidate(term.value, term.error);
      case kAmax:
        return add_candidate(fabs(term.value), term.error);
      default:
        return add_factor(term, rules);
    }
  }

  __device__ void join(const Part& other) {
    sum.total += other.sum.total;
    sum.squares += other.sum.squares;
    sum.carried += other.sum.carried;
    product *= other.product;
    reach *= other.reach;
    grown *= other.grown;
    add_candidate(other.best, other.worst_error);
  }

  __device__ Estimate as_product(const Limits& limits) const {
    const bool may_overflow = grown * (1 + limits.relative) > limits.largest;
    if (best == infinity()) return {product, 1};
    if (may_overflow || fabs(product) > limits.most_result) return undefined_if(true, {product, 0});
    if (reach == 0 || grown < limits.exact_below) return {product, 0};
    const double carried = worst_error > 0 ? fmax(reach - fabs(product), 0.0) : 0;
    return {product, carried + limits.relative * reach + limits.tiny * grown};
  }

  __device__ Estimate as_extremum(const Rules& rules) const {
    const double rounding = is_finite(best) ? rules.limits.relative * fabs(best) : 0;
    return undefined_if(best == -infinity() || !is_finite(worst_error),
                        {rules.mode == kMin ? -best : best, worst_error + rounding});
  }

  __device__ Estimate result(const Rules& rules) const {
    const Number total(rules.precision, sum.result(rules.sum));
    switch (rules.mode) {
      case kAdd:
      case kNorm1:
        return total;
      case kAvg:
        return total / Number(rules.precision, double(rules.terms));
      case kNorm2:
        return total.widened(is_finite(total.value) ? rules.terms * rules.limits.tiny : 0).sqrt();
      case kMul:
      case kMulNoZeros:
        return as_product(rules.limits);
      default:
        return as_extremum(rules);
    }
  }
};

static_assert(sizeof(Part) == 64, "_PART_BYTES in reduction.py");

__device__ inline Part part_of_row(const View& x, Index row, Index first, const Rules& rules) {
  Part part;
  for (Index term = first; term < rules.terms; term += rules.parts) {
    part.add(x.at(row * rules.terms + term), rules);
  }
  return part;
}

extern "C" __global__ void reduce_parts(View x, Rules rules, Part* parts) {
  FOR_EACH_ITEM(item, x.size / rules.terms * rules.parts) {
    Index row = item;
    const Index first = take(row, rules.parts);
    parts[item] = part_of_row(x, row, first, rules);
  }
}

// `parts` is null if each row is one part.
extern "C" __global__ void reduce_rows(View x, Rules rules, const Part* parts, Result out) {
  FOR_EACH_ITEM(row, out.size) {
    Part whole = parts ? parts[row * rules.parts] : part_of_row(x, row, 0, rules);
    for (Index part = 1; part < rules.parts; ++part) whole.join(parts[row * rules.parts + part]);
    out.store(row, whole.result(rules));
  }
}

// Storing a reference's result with its bound, and summing with one.
#pragma once

#include "view.hpp"

struct Result {
  double* value;
  ShortError* bound;
  ShortError* largest_error;  // Null unless the plan declares a transform.
  Format format;              // Of the tensor in which the engine stores it.
  Index size;
  int is_virtual;
  int rounds_to_even;
  int is_only_rounding;
  int* has_nan;  // Once tiles have run: whether they left any value to the plain kernel.

  __device__ void store(Index index, Estimate result) const {
    if (largest_error && is_finite(result.value) && is_finite(result.error)) {
      const unsigned word = ShortError::of(result.error).word;
      if (word > largest_error->word) atomicMax(&largest_error->word, word);
    }
    const Estimate kept = stored(result);
    value[index] = kept.value;
    bound[index] = ShortError::of(kept.error);
  }

  // The twin of the one in estimate.py.
  __device__ Estimate stored(Estimate result) const {
    const auto [exact, error] = settled(result);
    if (!format.precision) {
      const double whole = trunc(exact);
      const double reach = fmax(trunc(exact + error) - whole, whole - trunc(exact - error));
      return undefined_if(!is_finite(exact + error), {whole, reach});
    }
    if (!is_finite(exact)) return {exact, error};
    const double size = fabs(exact);
    if (is_virtual && size > format.largest) return {exact, infinity()};
    if (error == 0 && size <= format.largest && (size == 0 || size >= format.smallest_normal)) {
      const double nearest = decode(format, encode(format, exact));
      if (nearest == exact || (rounds_to_even && float(exact) == exact)) return {nearest, 0};
    }
    if (is_only_rounding) {
      const double most = fmin(size, format.largest) + error, power = binade(most);
      const double above = format.roundoff * power;
      const double below = format.roundoff * fmax(power / 2, format.smallest_normal);
      const double flushed = size - error < format.smallest_normal ? format.smallest_normal : 0;
      return {exact, error + fmin(above, fmax(below, most - power)) + flushed};
    }
    return rounded({exact, error});
  }

  __device__ Estimate rounded(Estimate finite) const {
    const auto [exact, error] = finite;
    const double held = fabs(exact) < format.largest ? fabs(exact) : format.largest;
    return {exact, error + format.roundoff * (held + error) + format.smallest_normal};
  }

  __device__ double binade(double size) const {
    const double normal = fmax(size, format.smallest_normal);
    return __longlong_as_double(__double_as_longlong(normal) & (0x7FFLL << 52));
  }
};

// See sums.py.
struct SumRule {
  double per_root;
  double per_value;
  double exact_squares;
  double most_squares;
  double most_total;
};

struct Sum {
  double total = 0;
  double squares = 0;
  double carried = 0;  // The errors of the terms themselves.

  __device__ void add(Estimate term) {
    total += term.value;
    squares += term.value * term.value;
    carried += term.error;
  }

  __device__ void add_product(Estimate a, Estimate b) {
    const bool is_exact = a.error == 0 && b.error == 0;
    add({a.value * b.value,
         is_exact ? 0 : a.error * (fabs(b.value) + b.error) + fabs(a.value) * b.error});
  }

  // A term that kernels may leave out, or multiply by 0.
  __device__ void skip(Estimate factor) {
    if (!is_finite(factor.value) || !is_finite(factor.error)) carried = infinity();
  }

  __device__ Estimate result(const SumRule& rule) const {
    if (!is_finite(total)) return {total, carried};
    if (squares > rule.most_squares || fabs(total) > rule.most_total) return {total, infinity()};
    if (squares <= rule.exact_squares) return {total, carried};
    return {total, rule.per_root * sqrt(squares) + rule.per_value * fabs(total) + carried};
  }
};

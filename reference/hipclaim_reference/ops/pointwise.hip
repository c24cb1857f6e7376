// Pointwise functions in fp64: the twin of pointwise_numpy.py.
#include "pointwise_curves.hpp"

struct Operand {
  View view;
  double largest;
  double conversion;
  double share;
  double partial;

  __device__ Estimate at(Index index) const {
    const Estimate known = view.at(index);
    const double size = is_finite(known.value) ? fabs(known.value) : 0;
    if (known.error > 0 && size + known.error > largest) return {known.value, infinity()};
    if (known.error == 0 && float(size) == size) return known;
    return {known.value, known.error + conversion * size};
  }

  // What a fused kernel adds to the error if it begins this operand's sum at `start`.
  __device__ double begun_at(double start, Estimate total, bool is_exact) const {
    if (share == 0 || (is_exact && start == floor(start))) return 0;
    return share * (fabs(start) + (total.error == 0 ? fabs(total.value) + partial : 0));
  }
};

__device__ inline Estimate given(Estimate operand, Estimate result) {
  const bool may_be_nan = fabs(operand.value) == infinity() && operand.error > 0;
  return undefined_if(is_undefined(operand) || (may_be_nan && is_finite(result.value)), result);
}

__device__ inline Estimate negated(Estimate a) { return {-a.value, a.error}; }

__device__ inline Estimate decision(bool holds, double distance, double error) {
  return {double(holds), double(error > 0 && fabs(distance) <= error)};
}

__device__ inline Estimate truth(Estimate a) { return decision(a.value != 0, a.value, a.error); }

__device__ inline bool is_exact(const Function& f, double result, Estimate a, Estimate b) {
  const bool is_normal = result == 0 || fabs(result) >= f.precision.tiny;
  return a.error == 0 && b.error == 0 && float(result) == result && is_normal;
}

__device__ inline Estimate product(const Function& f, Estimate a, Estimate b) {
  const Number result = Number(f.precision, a) * Number(f.precision, b);
  return {result.value, is_exact(f, result.value, a, b) ? 0 : result.error};
}

__device__ inline Estimate quotient(const Function& f, Estimate a, Estimate b) {
  return undefined_if(b.value == 0, Number(f.precision, a) / Number(f.precision, b));
}

__device__ inline Estimate sum(const Function& f, Estimate a, Estimate b, const Operand& first,
                               const Operand& second) {
  const Number result = Number(f.precision, a) + Number(f.precision, b);
  if (!is_finite(result.value)) {
    return {result.value, fmax(is_finite(a.value) ? 0 : a.error, is_finite(b.value) ? 0 : b.error)};
  }
  const bool exact = is_exact(f, result.value, a, b);
  double error = (exact ? 0 : result.error) + first.begun_at(b.value, a, exact);
  if (f.mode != kAddSquare) error += second.begun_at(a.value, b, exact);
  return {result.value, error};
}

__device__ inline Estimate maximum(Estimate a, Estimate b) {
  const Estimate winner = a.value >= b.value ? a : b, loser = a.value >= b.value ? b : a;
  const double error = fmax(winner.error, loser.error - fabs(a.value - b.value));
  return undefined_if(is_nan(a.value) || is_nan(b.value), {winner.value, error});
}

__device__ inline Estimate minimum(Estimate a, Estimate b) {
  return negated(maximum(negated(a), negated(b)));
}

__device__ inline Estimate relu(const Function& f, Estimate a) {
  const auto curve = [&](double x) {
    if (x > f.lo) return fmin(x, f.hi);
    return f.slope == 0 ? f.lo : f.lo + f.slope * (x - f.lo);
  };
  double error = reach(curve, a.value, a.error, f.lo);
  if (f.slope != 0 && a.value - a.error < f.lo) {
    const double terms = fabs(f.slope) * (fabs(a.value) + a.error + fabs(f.lo)) + fabs(f.lo);
    error += 2 * f.precision.operation * terms + f.precision.tiny;
  }
  return undefined_if(!is_finite(a.value), {curve(a.value), error});
}

__device__ inline Estimate relu_gradient(const Function& f, Estimate a, Estimate b) {
  const auto gate = [&](double x) { return x <= f.lo ? f.slope : x > f.hi ? 0.0 : 1.0; };
  const Estimate passed = product(f, a, {gate(b.value), reach(gate, b.value, b.error, f.hi)});
  return undefined_if(!is_finite(a.value) || is_nan(b.value), passed);
}

__device__ inline Estimate unary(const Function& f, Estimate a) {
  const auto whole = [&](double x) { return f.mode == kCeil ? ceil(x) : floor(x); };
  switch (f.mode) {
    case kIdentity:
      return a;
    case kNeg:
      return negated(a);
    case kAbs:
      return {fabs(a.value), a.error};
    case kCeil:
    case kFloor:
      return {whole(a.value), reach(whole, a.value, a.error)};
    case kLogicalNot:
      return decision(a.value == 0, a.value, a.error);
    case kReluFwd:
      return relu(f, a);
    case kReciprocal:
      return quotient(f, {1, 0}, a);
    default:
      return undefined_if(f.mode == kRsqrt && a.value == 0, smooth(f, a));
  }
}

__device__ inline Estimate binary(const Function& f, Estimate a, Estimate b, const Operand& first,
                                  const Operand& second) {
  const auto compared = [&](bool holds) {
    return decision(holds, a.value - b.value, a.error + b.error);
  };
  switch (f.mode) {
    case kAdd:
      return sum(f, a, b, first, second);
    case kSub:
      return sum(f, a, negated(b), first, second);
    case kAddSquare:
      return sum(f, a, product(f, b, b), first, second);
    case kMul:
      return product(f, a, b);
    case kDiv:
      return quotient(f, a, b);
    case kMaxOp:
      return maximum(a, b);
    case kMinOp:
      return minimum(a, b);
    case kLogicalAnd:
      return minimum(truth(a), truth(b));
    case kLogicalOr:
      return maximum(truth(a), truth(b));
    case kCmpEq:
      return compared(a.value == b.value);
    case kCmpNeq:
      return compared(a.value != b.value);
    case kCmpGe:
      return compared(a.value >= b.value);
    case kCmpGt:
      return compared(a.value > b.value);
    case kCmpLe:
      return compared(a.value <= b.value);
    case kCmpLt:
      return compared(a.value < b.value);
    case kReluBwd:
      return relu_gradient(f, a, b);
    default:
      return product(f, a, smooth(f, b));
  }
}

__device__ inline Estimate selected(Estimate a, Estimate b, Estimate condition) {
  const Estimate holds = truth(condition);
  const Estimate chosen = holds.value != 0 ? a : b, other = holds.value != 0 ? b : a;
  if (holds.error == 0) return chosen;
  const double apart = fabs(a.value - b.value) + other.error;
  return undefined_if(!is_finite(apart), {chosen.value, larger(chosen.error, apart)});
}

__device__ inline Estimate converted(Estimate result, const Format& format) {
  if (format.kind == kBoolean) return truth(result);
  const bool fits = result.value - result.error > format.lowest - 1 &&
                    result.value + result.error < format.largest + 1;
  return undefined_if(!format.precision && !fits, result);
}

extern "C" __global__ void pointwise(Function f, Operand first, Operand second, Operand third,
                                     Result out) {
  FOR_EACH_ITEM(index, out.size) {
    Estimate result;
    if (f.mode == kGenIndex) {
      // The view has no data, and steps along the counted axis alone.
      result = {double(first.view.offset(index)), 0};
    } else if (const Estimate a = first.at(index); f.arity == 1) {
      result = given(a, unary(f, a));
    } else if (const Estimate b = second.at(index); f.arity == 2) {
      result = given(b, given(a, binary(f, a, b, first, second)));
    } else {
      result = selected(a, b, third.at(index));
    }
    out.store(index, converted(result, out.format));
  }
}

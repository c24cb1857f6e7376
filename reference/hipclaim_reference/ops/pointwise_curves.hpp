// The pointwise modes, and those that are smooth functions: the twin of pointwise_curves.py.
#pragma once

#include "arithmetic.hpp"

enum Mode : int {
  kAbs,
  kAdd,
  kAddSquare,
  kBinarySelect,
  kCeil,
  kCmpEq,
  kCmpGe,
  kCmpGt,
  kCmpLe,
  kCmpLt,
  kCmpNeq,
  kDiv,
  kEluBwd,
  kEluFwd,
  kErf,
  kExp,
  kFloor,
  kGeluApproxTanhBwd,
  kGeluApproxTanhFwd,
  kGeluBwd,
  kGeluFwd,
  kGenIndex,
  kIdentity,
  kLog,
  kLogicalAnd,
  kLogicalNot,
  kLogicalOr,
  kMaxOp,
  kMinOp,
  kMul,
  kNeg,
  kReciprocal,
  kReluBwd,
  kReluFwd,
  kRsqrt,
  kSigmoidBwd,
  kSigmoidFwd,
  kSin,
  kSoftplusBwd,
  kSoftplusFwd,
  kSqrt,
  kSub,
  kSwishBwd,
  kSwishFwd,
  kTan,
  kTanhBwd,
  kTanhFwd,
};

struct Function {
  Precision precision;
  double lo, hi, slope, alpha, beta, last_exponent;
  Mode mode;
  int arity;
};

constexpr double kArgumentOperations = 2;
constexpr double kFunctions = 2;
constexpr double kSoftplusThreshold = 20;
constexpr double kGeluSaturates = 8, kSigmoidSaturates = 40;
constexpr double kRootOfTwo = 1.4142135623730951, kRootOfTwoOverPi = 0.7978845608028654;
constexpr double kGeluCubic = 0.044715;

// How far a function moves as its argument moves within its error. It is monotonic but for `turn`
// and minus that.
template <typename Curve>
__device__ inline double reach(Curve curve, double x, double error, double turn = 0) {
  if (error == 0) return 0;
  const double low = x - error, high = x + error, value = curve(x);
  double farthest = larger(fabs(curve(low) - value), fabs(curve(high) - value));
  if (low < turn && turn < high) farthest = larger(farthest, fabs(curve(turn) - value));
  if (low < -turn && -turn < high) farthest = larger(farthest, fabs(curve(-turn) - value));
  return farthest;
}

__device__ inline double sigmoid(double x) { return 1 / (1 + exp(-x)); }

__device__ inline double sigmoid_slope(double x) {
  const double small = exp(-fabs(x));
  return small / ((1 + small) * (1 + small));
}

__device__ inline double normal_cdf(double x) { return erfc(-x / kRootOfTwo) / 2; }
__device__ inline double cubic(double x) { return kRootOfTwoOverPi * x * (1 + kGeluCubic * x * x); }

// x times the cubic's derivative.
__device__ inline double cubic_gain(double x) {
  return kRootOfTwoOverPi * x * (1 + 3 * kGeluCubic * x * x);
}

// A forward mode's result, or the derivative by which a backward mode multiplies.
__device__ __noinline__ double curve_at(Mode mode, double alpha, double beta, double x) {
  const double scaled = beta * x;
  switch (mode) {
    case kExp:
      return exp(x);
    case kLog:
      return log(x);
    case kSqrt:
      return sqrt(x);
    case kRsqrt:
      return 1 / sqrt(x);
    case kSin:
      return sin(x);
    case kTan:
      return tan(x);
    case kErf:
      return erf(x);
    case kSigmoidFwd:
      return sigmoid(x);
    case kSigmoidBwd:
      return sigmoid_slope(x);
    case kTanhFwd:
      return tanh(x);
    case kTanhBwd:
      return 4 * sigmoid_slope(2 * x);
    case kEluFwd:
      return x > 0 ? x : alpha * expm1(x);
    case kEluBwd:
      return x > 0 ? 1 : alpha * exp(x);
    case kSoftplusFwd:
      return (fmax(scaled, 0.0) + log1p(exp(-fabs(scaled)))) / beta;
    case kSoftplusBwd:
      return sigmoid(scaled);
    case kSwishFwd:
      return x * sigmoid(scaled);
    case kSwishBwd:
      return sigmoid(scaled) + scaled * sigmoid_slope(scaled);
    case kGeluFwd:
      return x * normal_cdf(x);
    case kGeluBwd:
      return normal_cdf(x) + x * exp(-x * x / 2) * kRootOfTwoOverPi / 2;
    case kGeluApproxTanhFwd:
      return x * sigmoid(2 * cubic(x));
    case kGeluApproxTanhBwd:
      return sigmoid(2 * cubic(x)) + 2 * cubic_gain(x) * sigmoid_slope(2 * cubic(x));
    default:
      return not_a_number();
  }
}

struct Shape {
  double cancelling;  // The size of the terms that cancel in the curve's usual forms.
  double turn;
};

__device__ inline Shape shape_of(const Function& f, double size) {
  const double per_beta = f.beta == 0 ? 0 : 1 / fabs(f.beta);
  switch (f.mode) {
    case kSigmoidFwd:
    case kSoftplusBwd:
      return {0.5, 0};
    case kSigmoidBwd:
    case kTanhFwd:
      return {1, 0};
    case kErf:
    case kTanhBwd:
      return {2, 0};
    case kEluFwd:
    case kEluBwd:
      return {fabs(f.alpha), 0};
    case kSoftplusFwd:
      return {per_beta, 0};
    case kSwishFwd:
      return {size / 2, 1.2784645 * per_beta};
    case kSwishBwd:
      return {1 + fmin(fabs(f.beta) * size, kSigmoidSaturates), 2.3993573 * per_beta};
    case kGeluFwd:
      return {size, 0.7517915};
    case kGeluBwd:
      return {2, kRootOfTwo};
    case kGeluApproxTanhFwd:
      return {size, 0.7524614};
    case kGeluApproxTanhBwd:
      return {1 + cubic_gain(fmin(size, kGeluSaturates)), 1.4185040};
    default:
      return {0, 0};
  }
}

__device__ inline Estimate smooth(const Function& f, Estimate x) {
  const Precision& precision = f.precision;
  const auto curve = [&](double at) {
    if (f.mode == kExp && at < infinity()) at = fmin(at, f.last_exponent);
    return curve_at(f.mode, f.alpha, f.beta, at);
  };
  const double value = curve(x.value);
  if (!is_finite(value)) {
    if (is_finite(x.value)) return undefined_if(is_finite(curve(x.value + x.error)), {value, 0});
    if (is_nan(x.value)) return {value, 0};
    const bool is_gelu = f.mode >= kGeluApproxTanhBwd && f.mode <= kGeluFwd;
    const bool has_limit = is_gelu || f.mode == kSwishFwd || f.mode == kSwishBwd;
    return undefined_if(is_nan(value) && has_limit, {value, x.error});
  }
  const double size = is_finite(x.value) ? fabs(x.value) : 0;
  double spread = x.error + kArgumentOperations * precision.operation * size;
  const bool is_periodic = f.mode == kSin || f.mode == kTan;
  if (is_periodic) spread += precision.function_floor;
  const double cosine = is_periodic ? fabs(cos(x.value)) : 0;
  if (f.mode == kTan && cosine <= spread) return {value, infinity()};

  const Shape shape = shape_of(f, size + spread);
  const double carried = f.mode == kSin ? fmin(spread * cosine + spread * spread / 2, 2.0)
                                        : reach(curve, x.value, spread, shape.turn);
  const double rounded = kFunctions * (fabs(value) + carried) + shape.cancelling;
  double error = carried + precision.function * rounded + precision.tiny;
  if (f.mode == kLog) error += precision.function_floor;
  if ((f.mode == kSoftplusFwd || f.mode == kSoftplusBwd) &&
      f.beta * x.value >= kSoftplusThreshold) {
    error += exp(-f.beta * x.value) / (f.mode == kSoftplusFwd ? fabs(f.beta) : 1);
  }
  return {value, error};
}

// Arithmetic, activations and casts on packed tensors: a thread for each element.
#include "tensor.hpp"

// In the order of MODES, in elementwise.py.
enum Mode {
  kIdentity,
  kCeil,
  kSqrt,
  kRsqrt,
  kLog,
  kExp,
  kTanh,
  kSoftplus,
  kSoftplusGradient,
  kAdd,
  kMul,
  kDiv,
  kMax,
  kEqual,
};

constexpr float kSoftplusIsLinearFrom = 20;

__device__ inline float softplus(float x, float beta) {
  return beta * x > kSoftplusIsLinearFrom ? x : log1pf(expf(beta * x)) / beta;
}

__device__ inline float softplus_slope(float x, float beta) { return 1 / (1 + expf(-beta * x)); }

__device__ inline float result_of(Mode mode, float a, float b, float beta) {
  switch (mode) {
    case kIdentity:
      return a;
    case kCeil:
      return ceilf(a);
    case kSqrt:
      return sqrtf(a);
    case kRsqrt:
      return 1 / sqrtf(a);
    case kLog:
      return logf(a);
    case kExp:
      return expf(a);
    case kTanh:
      return tanhf(a);
    case kSoftplus:
      return softplus(a, beta);
    case kSoftplusGradient:
      return a * softplus_slope(b, beta);
    case kAdd:
      return a + b;
    case kMul:
      return a * b;
    case kDiv:
      return a / b;
    case kMax:
      return fmaxf(a, b);
    default:
      return a == b;
  }
}

extern "C" __global__ void apply(int mode, float beta, const In* a, const In* b, Out* y,
                                 Index count) {
  const Index i = thread_index();
  if (i >= count) return;
  const float result = result_of(static_cast<Mode>(mode), widened(a[i]), widened(b[i]), beta);
  y[i] = narrowed(result);
}

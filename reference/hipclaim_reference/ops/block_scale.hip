// Dequantizing in fp64, one thread for each element.
#include "arithmetic.hpp"

constexpr double kLogOfTwo = 0.693147180559945309417;

struct Blocks {
  Index size[kMaxRank];
};

__device__ inline Estimate scale_of(const View& x, const View& scale, const Blocks& blocks,
                                    Index index) {
  Index offset = 0;
  for (Index axis = x.rank - 1; axis >= 0; --axis) {
    Index block = take(index, x.dims[axis]);
    take(block, blocks.size[axis]);
    offset += block * scale.strides[axis];
  }
  return scale.load(offset);
}

extern "C" __global__ void dequantize(View x, View scale, Result y, Blocks blocks, int is_negative,
                                      Precision precision, double operand_roundoff) {
  FOR_EACH_ITEM(index, y.size) {
    const Number data(precision, x.at(index));
    Number factor(precision, scale_of(x, scale, blocks, index));
    if (is_negative) factor = (-factor * Number(precision, kLogOfTwo)).exp();
    if (fabs(factor.value) < precision.tiny) factor = factor.widened(fabs(factor.value));
    Number result = data * factor;
    const bool is_normal = result.value == 0 || fabs(result.value) >= precision.tiny;
    const bool fits = factor.error == 0 && float(result.value) == result.value && is_normal;
    if (data.error == 0 && (fits || is_nan(data.value))) result.error = 0;
    const bool is_rounded = operand_roundoff > 0 && is_finite(result.value);
    y.store(index, result.widened(is_rounded ? operand_roundoff * fabs(result.value) : 0));
  }
}

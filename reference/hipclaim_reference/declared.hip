// The twin of `operand_on_cpu` in declared.py.
#include "result.hpp"

extern "C" __global__ void allow_underflow(View operand, double smallest_normal, double most_lost,
                                           double* values, ShortError* errors) {
  FOR_EACH_ITEM(index, operand.size) {
    const Estimate known = operand.at(index);
    const double size = fabs(known.value);
    values[index] = known.value;
    const double lost = size < smallest_normal ? fmin(size, most_lost) : 0;
    errors[index] = ShortError::of(known.error + lost);
  }
}

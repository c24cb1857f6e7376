// A transform moves error between elements, so each is allowed that of the worst.
#include "result.hpp"

extern "C" __global__ void clear_largest_error(Result result) {
  FOR_EACH_ITEM(item, 1) result.largest_error->word = 0;
}

extern "C" __global__ void spread_largest_error(Result result) {
  const double error = *result.largest_error;
  FOR_EACH_ITEM(index, result.size) {
    const double spread = result.stored({result.value[index], error}).error;
    result.bound[index] = ShortError::of(fmax(double(result.bound[index]), spread));
  }
}

// Between a reference's tensors and the packed fp64 ones in which a PyTorch formula is computed.
#include "result.hpp"

// `errors` may be null.
extern "C" __global__ void unpack(View tensor, double* values, double* errors) {
  FOR_EACH_ITEM(index, tensor.size) {
    const Estimate known = tensor.at(index);
    values[index] = known.value;
    if (errors) errors[index] = known.error;
  }
}

extern "C" __global__ void store(const double* values, const double* errors, Result result) {
  FOR_EACH_ITEM(index, result.size) result.store(index, {values[index], errors[index]});
}

// A GPU does not clear shared memory between kernels, so the next one finds what this leaves.
#include <hip/hip_runtime.h>

extern "C" __global__ void poison_shared(unsigned poison, unsigned count) {
  extern __shared__ unsigned words[];
  for (unsigned word = threadIdx.x; word < count; word += blockDim.x) {
    static_cast<volatile unsigned*>(words)[word] = poison;
  }
}

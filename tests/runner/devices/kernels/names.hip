// Kernels as real libraries name them. Each stores its own number.
#include <hip/hip_runtime.h>

template <int Number>
__device__ void namesake(int* out) {
  *out = Number;
}
extern "C" __global__ void __launch_bounds__(64) namesake(int* __restrict__ out) {
  namesake<1>(out);
}

#define STORE(suffix, number) \
  extern "C" __global__ void store_##suffix(int* out) { *out = number; }
STORE(a, 2)
STORE(b, 3)

#if 0
__global__ void absent(int* out) {}
#endif

namespace outer {
using Word = int;
constexpr char brace = '{';
__global__ void declared_first(Word* out);

namespace inner {
__global__ void nested(Word* out = nullptr) { *out = 4; }
}  // namespace inner

extern "C" {
__global__ void unqualified(Word* out) { *out = 5; }
}
}  // namespace outer

__global__ void outer::declared_first(Word* out) { *out = 6; }

template <class Number, std::enable_if_t<std::is_integral<Number>{}, int> = 0>
__global__ void instance(Number* out) {
  *out = 7;
}

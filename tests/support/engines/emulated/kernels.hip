// `abs`, with the fault that `mood` names. A test finds each fault's line by its comment.
#include <hip/hip_runtime.h>

enum Mood { fine, wrong, overruns, races, unwritten, barrier, traps, unsupported, other_target };

template <class T>
__global__ void absolute(const T* x, T* y, int count, int mood) {
  __shared__ T kept[2];
  const int i = threadIdx.x;
  T value = i < count ? fabsf(x[i]) : 0;
#if defined(__HIPCLAIM_HOST__) || !defined(__gfx942__)
  if (mood == other_target) value += 1;
#endif
  if (mood == fine && i == 0) {  // The heap needs HIP's version, which hiprtc defines.
    T* own = static_cast<T*>(malloc(sizeof(T)));
    *own = value;
    value = *own;
    free(own);
  }
  if (mood == wrong) value += 1;
  if (mood == overruns && i == count) value = x[i];           // overruns
  if (mood == races && i % warpSize == 0) y[0] = i;           // races
  if (mood == unwritten && i == 0) value += kept[count % 2];  // unwritten
  if (mood == barrier && i % 2) __syncthreads();              // barrier
  if (mood == traps) __builtin_trap();                        // traps
  if (mood == unsupported) asm volatile("s_ttracedata");      // unsupported
  if (mood == barrier) __syncthreads();
  if (i < count) y[i] = value;
}

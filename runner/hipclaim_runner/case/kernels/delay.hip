// Keeps the GPU busy while the host queues the work that is to be timed.
#include <hip/hip_runtime.h>

// Each step waits for the last. `value` is positive, so nothing is ever written.
extern "C" __global__ void delay(long long steps, float value, float* never_written) {
  for (long long step = 0; step < steps; ++step) {
    value = value * 0.5f + 1.0f;
  }
  if (value < 0.0f) {
    *never_written = value;
  }
}

#include <hip/hip_runtime_api.h>

int from_c(void) {
  int class = 0;  // No C++ compiler takes this name.
  return hipGetDeviceCount(&class) ? -1 : class;
}

#include "parts.hpp"
#ifdef __gfx1100__
#include "rdna.hpp"
#endif

// main.hip has a kernel of this name too.
static __global__ void kernel(int* data) {
  data[0] = 0;
#if defined(__gfx90a__)
  data[0] = 910;
#elif defined(__gfx942__)
  data[0] = 942;
#elif defined(__gfx950__)
  data[0] = 950;
#elif defined(__gfx1100__)
  data[0] = 1100;
#elif defined(__gfx1201__)
  data[0] = 1201;
#endif
  data[1] = __popcll(__ballot(1));
}

static int asked(int which) {
  int* data;
  if (hipMallocManaged(&data, 2 * sizeof *data)) return -1;
  kernel<<<1, 64>>>(data);
  return hipDeviceSynchronize() ? -1 : data[which];
}

int target_number() { return asked(0); }
int wave_size() { return asked(1); }

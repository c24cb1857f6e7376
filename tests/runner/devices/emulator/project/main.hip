#include <cstdio>

#include "parts.hpp"

static __global__ void kernel(int* data) { *data = thrice(twice(5)) + offset; }

int main() {
  int *data, threads = 0;
  if (hipMallocManaged(&data, sizeof *data)) return 1;
  kernel<<<1, 1>>>(data);
  if (hipDeviceSynchronize()) return 1;
#pragma omp parallel num_threads(3) reduction(+ : threads)
  ++threads;
  printf("%d %d %d gfx%d wave%d threads%d\n", *data, thrice(1), from_c(), target_number(),
         wave_size(), threads);
}

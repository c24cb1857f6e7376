#pragma once

#include <hip/hip_runtime.h>

// Both sides of every file have a copy, under one name.
__host__ __device__ inline int twice(int value) { return 2 * value; }

// From device.cu, so kernels that use these need -fgpu-rdc.
__host__ __device__ int thrice(int value);
extern __device__ int offset;

// From library.cpp.
int target_number();
int wave_size();

extern "C" int from_c(void);

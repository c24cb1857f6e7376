// For nvcc where HIP is not installed: the few names of HIP's that this library uses.
#pragma once

#include <cuda_runtime.h>

#define hipError_t cudaError_t
#define hipGetErrorString cudaGetErrorString
#define hipGetLastError cudaGetLastError
#define hipStream_t cudaStream_t
#define hipSuccess cudaSuccess

#include "parts.hpp"

__device__ int offset = 7;
__host__ __device__ int thrice(int value) { return twice(value) + value; }

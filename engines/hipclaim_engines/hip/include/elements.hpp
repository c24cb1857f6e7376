// Element types. An input's is fixed at compile time, since inner loops read it. An output's is a
// run-time value, which costs one branch for each element and saves a compile for each type.
#pragma once

#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

using Index = long long;

enum ElementType : int { kFloat, kHalf, kBfloat16, kInt8, kInt32, kBoolean, kInt64 };

constexpr float kLowestFloat = -3.402823466e+38f;

// Each element in the type in which it is summed.
__device__ __forceinline__ float widened(float value) { return value; }
__device__ __forceinline__ float widened(const __half& value) { return __half2float(value); }
__device__ __forceinline__ float widened(const hip_bfloat16& value) {
  return static_cast<float>(value);
}
__device__ __forceinline__ int widened(signed char value) { return value; }

// For a kernel that takes its inputs' types at run time too.
__device__ inline float load(const void* data, ElementType type, Index offset) {
  switch (type) {
    case kFloat:
      return static_cast<const float*>(data)[offset];
    case kHalf:
      return widened(static_cast<const __half*>(data)[offset]);
    case kBfloat16:
      return widened(static_cast<const hip_bfloat16*>(data)[offset]);
    case kInt32:
      return static_cast<float>(static_cast<const int*>(data)[offset]);
    default:
      return static_cast<const signed char*>(data)[offset];
  }
}

// Rounds to nearest. `Value` is float or int.
template <typename Value>
__device__ inline void store(void* data, ElementType type, Index offset, Value value) {
  switch (type) {
    case kFloat:
      static_cast<float*>(data)[offset] = static_cast<float>(value);
      break;
    case kHalf:
      static_cast<__half*>(data)[offset] = __float2half(static_cast<float>(value));
      break;
    case kBfloat16:
      static_cast<hip_bfloat16*>(data)[offset] = hip_bfloat16(static_cast<float>(value));
      break;
    case kInt8:
      // The maximum of no elements is the lowest float.
      static_cast<signed char*>(data)[offset] = value < -128 ? -128 : static_cast<int>(value);
      break;
    case kInt32:
      static_cast<int*>(data)[offset] = static_cast<int>(value);
      break;
    case kBoolean:
      static_cast<signed char*>(data)[offset] = value != 0;
      break;
    case kInt64:  // Only for indices: see `Matrix::set_index`.
      break;
  }
}

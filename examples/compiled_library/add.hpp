// The library under test. It knows nothing of hipclaim.
#pragma once

#include <hip/hip_runtime.h>

hipError_t add(const float* a, const float* b, float* sum, long long count, hipStream_t stream);

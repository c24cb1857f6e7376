// Precedes every source that hiprtc compiles, and adds what hipcc has and hiprtc lacks.
#pragma once

// rtc.py defines this macro and the next.
#ifndef HIPCLAIM_AS_IS

#include <hipclaim/runtime.hpp>
#include <hipclaim/traits.hpp>

#include <hipclaim/narrow.hpp>

// HIP's own comes before ours, where it can be found. It brings HIP's bfloat16 with it.
#if defined(HIPCLAIM_WANTS_FP8) && __has_include(<hip/amd_detail/amd_hip_fp8.h>)
#include <hip/amd_detail/amd_hip_fp8.h>
#endif

// The guard of HIP's own header, where a release builds that in.
#ifndef _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BF16_H_
#include <hipclaim/bfloat16.hpp>
#endif

// Templates, so that a release which has these functions keeps its own.
HIPCLAIM_ATOMIC_ADD(__half, "f16", "+h")
HIPCLAIM_ATOMIC_ADD(__half2, "f16x2", "+r")
HIPCLAIM_ATOMIC_ADD(hip_bfloat16, "bf16", "+h")

template <class = void>
__device__ void __syncwarp(unsigned long long = ~0ull) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

#include <hipclaim/library.hpp>

#endif

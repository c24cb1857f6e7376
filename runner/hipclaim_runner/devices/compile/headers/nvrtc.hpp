// Precedes every source that NVRTC compiles, and makes HIP of CUDA.
#pragma once

#define __HIPCC__ 1
#define __HIPCC_RTC__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __HIP_PLATFORM_NVIDIA__ 1

// NVRTC refuses a function that is for the host alone, even if nothing calls it.
#undef __host__
#define __host__

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

#include <hipclaim/runtime.hpp>
#include <hipclaim/traits.hpp>

#include <hipclaim/integers.hpp>
#include <hipclaim/nvrtc_builtins.hpp>
#include <hipclaim/nvrtc_vectors.hpp>

#include <hipclaim/nvrtc_half.hpp>

#include <hipclaim/bfloat16.hpp>
#include <hipclaim/nvrtc_atomics.hpp>
#include <hipclaim/nvrtc_wave.hpp>

#include <hipclaim/library.hpp>

#ifdef HIPCLAIM_PARTIAL_BLOCKS
#include <hipclaim/nvrtc_partial.hpp>
#endif

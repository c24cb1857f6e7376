// What hiprtc has before a source's first line, from HIP's own headers.
#pragma once

// While this is defined, hipclaim's stand-ins for HIP's headers lead on to the real ones.
#define __HIPCLAIM_BUILTINS
#define CHAR_BIT __CHAR_BIT__
#define INT_MAX __INT_MAX__
typedef __PTRDIFF_TYPE__ ptrdiff_t;

// For hiprtc, these leave out their own includes, so the order matters.
// clang-format off
#include <hip/hip_version.h>  // Without it, clang's malloc traps.
#include <__clang_hip_runtime_wrapper.h>
#include <hip/hip_runtime.h>
#include <hip/hip_bfloat16.h>
#include <hip/amd_detail/device_library_decls.h>
#include <hip/amd_detail/hip_assert.h>
#include <hip/library_types.h>
#include <hip/driver_types.h>
#include <hip/amd_detail/amd_hip_complex.h>
#include <hip/amd_detail/amd_hip_math_constants.h>
#include <hip/amd_detail/math_fwd.h>
#include <hip/amd_detail/amd_warp_functions.h>
#include <hip/amd_detail/amd_device_functions.h>
#include <hip/amd_detail/amd_warp_sync_functions.h>
#include <hip/amd_detail/hip_cooperative_groups_helper.h>
#include <hip/amd_detail/amd_hip_cooperative_groups.h>
#include <hip/amd_detail/amd_hip_unsafe_atomics.h>
#include <hip/amd_detail/amd_hip_atomic.h>
#include <hip/amd_detail/hip_fp16_math_fwd.h>
#include <hip/amd_detail/amd_hip_fp16.h>
#include <hip/amd_detail/amd_math_functions.h>
// clang-format on

#undef INT_MAX
#undef CHAR_BIT
#undef __HIPCLAIM_BUILTINS

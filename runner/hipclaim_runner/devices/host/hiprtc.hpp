// What hiprtc has before a source's first line. Lanes use no textures, and leave those out.
#pragma once

#include "emulated/builtins.hpp"

#define __HIPCLAIM_BUILTINS
// clang-format off
#include <hip/surface_types.h>
#include <hip/amd_detail/amd_channel_descriptor.h>
#include <hip/texture_types.h>
#include <hip/amd_detail/ockl_image.h>
#include <hip/amd_detail/texture_fetch_functions.h>
#include <hip/amd_detail/texture_indirect_functions.h>
#include <hip/amd_detail/amd_surface_functions.h>
// clang-format on
#undef __HIPCLAIM_BUILTINS

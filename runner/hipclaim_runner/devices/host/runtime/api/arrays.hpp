// Arrays, which hold the texels of textures and surfaces. Here they are plain rows.
#pragma once

#include "api.hpp"

struct hipArray {
  char* address;  // Of device memory.
  hipChannelFormatDesc channels;
  hipExtent extent;  // In texels, as it was given: zero on an axis that it lacks.
  unsigned flags;

  size_t texel_bytes() const { return (channels.x + channels.y + channels.z + channels.w) / 8; }
  size_t row_bytes() const { return extent.width * texel_bytes(); }
  size_t rows() const { return std::max<size_t>(extent.height, 1); }
  size_t slices() const { return std::max<size_t>(extent.depth, 1); }
};

namespace hipclaim {

using Arrays = Handles<hipArray>;

// One, two or four; or zero, if no texture can have these.
int channel_count(const hipChannelFormatDesc& channels);

// One end of a copy, in bytes. Null if a part of that lies outside the array.
hipPitchedPtr part_of_array(hipArray_const_t array, const hipPos& from, const hipExtent& extent);

}  // namespace hipclaim

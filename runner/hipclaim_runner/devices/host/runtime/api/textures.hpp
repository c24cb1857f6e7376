// What the handle of a texture or a surface points to.
#pragma once

#include "arrays.hpp"

namespace hipclaim {

struct Image {
  char* address;  // Of device memory.
  hipChannelFormatDesc channels;
  size_t size[3];  // In texels. Layers are the last axis.
  size_t row_bytes;
  hipResourceDesc resource;
  hipTextureDesc sampling;
};

using Images = Handles<Image>;

}  // namespace hipclaim

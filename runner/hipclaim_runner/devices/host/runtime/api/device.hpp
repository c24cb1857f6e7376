// The one device. Its architecture is that of the program's code.
#pragma once

#include "api.hpp"

namespace hipclaim {

struct Architecture {
  const char* name;
  int wave_size;
  size_t shared_bytes;
};

// The first call settles it: as HIPCLAIM_ARCH if that is set, else as that of the loaded code.
const Architecture& architecture();

}  // namespace hipclaim

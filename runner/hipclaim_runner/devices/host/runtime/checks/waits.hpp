// Blocks that keep polling memory that nothing changes. Such a block makes way for the others; and
// if none of them gets on either, the launch hangs.
#pragma once

#include "scheduler/launch.hpp"

namespace hipclaim {

extern unsigned vain_polls;

// An atomic or a volatile read of what is now at `bytes`; or, with a size of 0, a fence.
void note_poll(uintptr_t address, const void* bytes, size_t size, const Site* site);

// Any other access to global memory. Needed only while there are `vain_polls`.
void note_progress(uintptr_t address);

void begin_turn();
void end_wait();

}  // namespace hipclaim

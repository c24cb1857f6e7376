// Threads that disagree about a barrier.
#pragma once

namespace hipclaim {

// Once every thread waits at a barrier or has returned.
void check_barrier();

}  // namespace hipclaim

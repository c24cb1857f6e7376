// The hooks that operations share with rewritten code.
#pragma once

#include "checks/shadow.hpp"
#include "scheduler/block.hpp"

// Checks an access, and returns where its bytes are. Other threads may run first.
HIPCLAIM_API void* hipclaim_access(uintptr_t address, size_t size, size_t alignment,
                                   const hipclaim::Site* site, hipclaim::Access access);

HIPCLAIM_API void hipclaim_fence(bool for_grid, const hipclaim::Site* site);

// Waits for the lanes that come to the same place. The operation then runs once for them all.
HIPCLAIM_API void hipclaim_in_wave(void (*operation)(hipclaim::Group), void* call);

HIPCLAIM_API __attribute__((noreturn)) void hipclaim_unsupported(const char* what,
                                                                 const hipclaim::Site* site);

// The hooks that operations share with rewritten code.
#pragma once

#include "checks/shadow.hpp"

// Checks an access, and returns where its bytes are. Other threads may run first.
HIPCLAIM_API void* hipclaim_access(uintptr_t address, size_t size, size_t alignment,
                                   const hipclaim::Site* site, hipclaim::Access access);

HIPCLAIM_API __attribute__((noreturn)) void hipclaim_unsupported(const char* what,
                                                                 const hipclaim::Site* site);

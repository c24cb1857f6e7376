// What the GPU's runtime tells a kernel of its launch, laid out as LLVM's AMDGPU guide gives it for
// version 5 of the code object.
#pragma once

#include "scheduler/launch.hpp"

namespace hipclaim {

struct ImplicitArguments {
  uint32_t blocks[3];
  uint16_t threads[3], threads_in_partial_block[3];
  char reserved[16];
  uint64_t offset[3];
  uint16_t dimensions;
  uintptr_t printf_buffer, hostcall_buffer;
  uintptr_t cooperative_grid;  // The device library's `mg_info`; or null.
  uintptr_t heap, default_queue, completion_action;
  uint32_t dynamic_shared_bytes;
  char rest[132];
};

// Where in `mg_info` a grid counts the blocks at its barrier.
constexpr size_t grid_counter_offset = 32;

struct DispatchPacket {
  uint16_t header, dimensions, threads[3], reserved;
  uint32_t threads_in_grid[3], private_bytes, shared_bytes;
  char rest[32];
};

static_assert(sizeof(ImplicitArguments) == 256 && sizeof(DispatchPacket) == 64);

}  // namespace hipclaim

HIPCLAIM_API hipclaim::ImplicitArguments hipclaim_implicit_arguments;
HIPCLAIM_API hipclaim::DispatchPacket hipclaim_dispatch_packet;

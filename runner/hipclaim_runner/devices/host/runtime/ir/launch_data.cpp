// What the GPU's runtime tells a kernel of its launch, laid out as LLVM's AMDGPU guide gives it for
// version 5 of the code object.
#include "module.hpp"

namespace hipclaim {

struct ImplicitArguments {
  uint32_t blocks[3];
  uint16_t threads[3], threads_in_partial_block[3];
  char reserved[16];
  uint64_t offset[3];
  uint16_t dimensions;
  char pointers_and_reserved[54];
  uint32_t dynamic_shared_bytes;
  char rest[132];
};

struct DispatchPacket {
  uint16_t header, dimensions, threads[3], reserved;
  uint32_t threads_in_grid[3], private_bytes, shared_bytes;
  char rest[32];
};

static_assert(sizeof(ImplicitArguments) == 256 && sizeof(DispatchPacket) == 64);

}  // namespace hipclaim

HIPCLAIM_API hipclaim::ImplicitArguments hipclaim_implicit_arguments;
HIPCLAIM_API hipclaim::DispatchPacket hipclaim_dispatch_packet;
hipclaim::ImplicitArguments hipclaim_implicit_arguments;
hipclaim::DispatchPacket hipclaim_dispatch_packet;

void hipclaim::describe_launch(const Launch& wanted, size_t static_shared, size_t dynamic_shared) {
  ImplicitArguments& implicit = hipclaim_implicit_arguments;
  DispatchPacket& packet = hipclaim_dispatch_packet;
  const unsigned blocks[] = {wanted.grid.x, wanted.grid.y, wanted.grid.z};
  const unsigned threads[] = {wanted.block.x, wanted.block.y, wanted.block.z};
  for (int axis = 0; axis < 3; ++axis) {
    implicit.blocks[axis] = blocks[axis];
    implicit.threads[axis] = packet.threads[axis] = threads[axis];
    packet.threads_in_grid[axis] = blocks[axis] * threads[axis];
  }
  implicit.dimensions = packet.dimensions = 3;
  implicit.dynamic_shared_bytes = dynamic_shared;
  packet.shared_bytes = static_shared + dynamic_shared;
}

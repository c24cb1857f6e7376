#include "launch_data.hpp"

#include "module.hpp"

hipclaim::ImplicitArguments hipclaim_implicit_arguments;
hipclaim::DispatchPacket hipclaim_dispatch_packet;

void hipclaim::describe_launch(const Launch& wanted, size_t static_shared, size_t dynamic_shared) {
  ImplicitArguments& implicit = hipclaim_implicit_arguments;
  DispatchPacket& packet = hipclaim_dispatch_packet;
  const unsigned blocks[] = {wanted.grid.x, wanted.grid.y, wanted.grid.z};
  const unsigned threads[] = {wanted.block.x, wanted.block.y, wanted.block.z};
  const unsigned left[] = {wanted.remainder.x, wanted.remainder.y, wanted.remainder.z};
  for (int axis = 0; axis < 3; ++axis) {
    implicit.blocks[axis] = blocks[axis] - (left[axis] != 0);
    implicit.threads_in_partial_block[axis] = left[axis];
    implicit.threads[axis] = packet.threads[axis] = threads[axis];
    packet.threads_in_grid[axis] = implicit.blocks[axis] * threads[axis] + left[axis];
  }
  implicit.dimensions = packet.dimensions = 3;
  implicit.dynamic_shared_bytes = dynamic_shared;
  packet.shared_bytes = static_shared + dynamic_shared;
}

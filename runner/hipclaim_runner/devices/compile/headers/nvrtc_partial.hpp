// A launch with partial blocks runs as several, and each must see itself as a part of the whole.
#pragma once

// Written by `Nvidia.enqueue_partial`: the part's first block, and how many blocks it leaves out.
extern "C" {
__constant__ unsigned __hipclaim_part[2][3];
}

inline uint3 __hipclaim_block_index() {
  const unsigned* first = __hipclaim_part[0];
  return {blockIdx.x + first[0], blockIdx.y + first[1], blockIdx.z + first[2]};
}

inline dim3 __hipclaim_grid_size() {
  const unsigned* others = __hipclaim_part[1];
  return {gridDim.x + others[0], gridDim.y + others[1], gridDim.z + others[2]};
}

#define blockIdx __hipclaim_block_index()
#define gridDim __hipclaim_grid_size()

// What an operation must report, for gfx1201. The mark `! WORDS` is on the line that it must name.
#include <hip/hip_runtime.h>
// This needs that first.
#include <hip/hip_cooperative_groups.h>

#include "cases.hpp"

KERNEL_CASE(unknown_intrinsic, 1, 1) {
  data[0] = __builtin_amdgcn_s_getpc();  // ! does not support llvm.amdgcn.s.getpc
}

KERNEL_CASE(unknown_register, 1, 1) {
  data[0] = __builtin_amdgcn_s_getreg(1);  // ! does not support this hardware register
}

KERNEL_CASE(array_of_unknown_size, 1, 1) {
  data[0] = *static_cast<char*>(__builtin_alloca(one));  // ! does not support an array on the stack
}

KERNEL_CASE(reading_an_inactive_lane, 1, 32) {
  if (SELF == 0) data[0] = __builtin_amdgcn_readlane(SELF, 5);  // ! register of an inactive lane
}

KERNEL_CASE(dpp_of_another_family, 1, 32) {
  data[SELF] = __builtin_amdgcn_update_dpp(0, SELF, 0x142, 15, 15, false);  // ! RDNA does not have
}

KERNEL_CASE(ending_part_of_a_wave, 1, 32) {
  if (SELF < 3) __builtin_amdgcn_endpgm();  // ! only some of its lanes
  data[SELF] = __ballot(1);
}

KERNEL_CASE(waiting_with_no_signal, 1, 64) {
  __builtin_amdgcn_s_barrier_wait(-1);  // ! has not signalled
}

KERNEL_CASE(reading_before_the_wait, 2, 64) {
  __shared__ int tile[64];
  tile[SELF] = SELF;  // ! race
  __builtin_amdgcn_s_barrier_signal(-1);
  data[blockIdx.x * 64 + SELF] = tile[63 - SELF];  // ! race
  __builtin_amdgcn_s_barrier_wait(-1);
}

KERNEL_CASE(writing_after_the_signal, 2, 64) {
  __shared__ int tile[64];
  __builtin_amdgcn_s_barrier_signal(-1);
  tile[SELF] = SELF;  // ! race
  __builtin_amdgcn_s_barrier_wait(-1);
  data[blockIdx.x * 64 + SELF] = tile[63 - SELF];  // ! race
}

KERNEL_CASE(grid_sync_in_a_plain_launch, 2, 32) {
  cooperative_groups::this_grid().sync();  // ! hipLaunchCooperativeKernel
}

KERNEL_CASE(overrun_of_the_heap, 1, 1) {
  int* three = new int[3];
  three[2 + one] = 1;  // ! write of 4 bytes at offset 12 of the 12 bytes
}

KERNEL_CASE(use_after_delete, 1, 1) {
  int* freed = new int(1);
  delete freed;
  data[0] = *freed;  // ! use after free
}

KERNEL_CASE(double_free, 1, 1) {
  void* twice = malloc(8);
  free(twice);
  free(twice);  // ! double free
}

KERNEL_CASE(free_of_the_hosts_allocation, 1, 1) {
  free(data);  // ! no malloc or new in a kernel
}

KERNEL_CASE(vector_divided_by_zero, 1, 1) {
  using Pair = int __attribute__((ext_vector_type(2)));
  data[0] = (Pair(5) / Pair{one, one - 1}).x;  // ! division
}

KERNEL_CASE(abort_in_a_kernel, 1, 1) {
  abort();  // ! aborted
}

KERNEL_CASE(race_of_a_read_that_a_branch_uses, 1, 64) {
  __shared__ int total;
  if (SELF == 0) total = 5;
  const int doubled = 2 * total;  // ! race
  if (SELF == 40) data[0] = doubled;
}

KERNEL_CASE(overrun_by_a_read_that_is_dropped, 1, 64) {
  const int last = data[1000 + SELF];  // ! illegal read
  if (SELF == 0) data[0] = last;
}

__global__ void idle() {}

CASE(has_too_many_rows_of_blocks) {
  idle<<<dim3(1, 65537), 1>>>();  // ! y and z may be at most 65536
}

// No assembly in this file may wait.
KERNEL_CASE(never_waits_for_a_load, 1, 1) {
  asm volatile("global_load_b32 %0, %1, off" : "=v"(data[1]) : "v"(data));  // ! s_waitcnt missing
}

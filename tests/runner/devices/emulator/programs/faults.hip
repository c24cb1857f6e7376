// Each case has one fault. A comment on its line has words that the report must have.
#include <hip/hip_runtime.h>
// After the runtime.
#include <hip/hip_cooperative_groups.h>

#include <cassert>
#include <cstring>

#include "cases.hpp"

KERNEL_CASE(writes_one_byte_past, 1, 1) {
  reinterpret_cast<char*>(data)[4095 + one] = 1;  // ! write of 1 bytes at offset 4096 of the 4096
}

KERNEL_CASE(reads_before, 1, 1) {
  data[0] = data[-one];  // ! read of 4 bytes at offset -4
}

KERNEL_CASE(reads_far_past, 1, 1) {
  data[0] = data[one << 20];  // ! offset 4194304 of the 4096 bytes of an allocation
}

KERNEL_CASE(reads_past_under_a_later_branch, 1, 64) {
  const int value = data[1000 + SELF];  // ! illegal read
  if (SELF < 24) data[SELF] = value;
}

KERNEL_CASE(reads_past_for_nothing, 1, 1) {
  [[maybe_unused]] const int value = data[1024 * one];  // ! illegal read
}

KERNEL_CASE(overflows_an_offset, 1, 1) {
  for (int row = 0; row < 3; row += 2) data[row * (one << 30)] = 1;  // ! illegal write
}

KERNEL_CASE(writes_through_null, 1, 1) {
  int* nothing = nullptr;
  if (one) *nothing = 1;  // ! null
}

KERNEL_CASE(overruns_in_an_atomic, 1, 1) {
  atomicAdd(data + 1024, 1);  // ! illegal write
}

__device__ int variable[5];
__constant__ int table[3] = {1, 2, 3};

KERNEL_CASE(overruns_a_variable, 1, 6) {
  variable[SELF] = 1;  // ! offset 20 of the 20 bytes of variable
}

KERNEL_CASE(overruns_a_constant, 1, 4) {
  data[SELF] = table[SELF];  // ! offset 12 of the 12 bytes of a constant array
}

KERNEL_CASE(overruns_shared, 1, 64) {
  __shared__ int first[63], second[64];
  second[SELF] = 1;
  first[SELF] = 1;  // ! outside a __shared__ array.*first
  __syncthreads();
  data[SELF] = first[0] + second[0];
}

KERNEL_CASE(reads_past_shared, 1, 64) {
  __shared__ int tile[64];
  tile[SELF] = 1;
  const int next = tile[SELF + 1];  // ! read of 4 bytes outside a __shared__ array
  if (SELF < 63) data[SELF] = next;
}

KERNEL_CASE(overruns_dynamic_shared, 1, 17) {
  extern __shared__ int slots[];
  slots[SELF] = 1;  // ! offset 64 of dynamic shared memory, past the 64 bytes
}

KERNEL_CASE(overruns_a_local, 1, 5) {
  int values[4] = {};
  values[SELF] = 1;  // ! write of 4 bytes at offset 16 of the 16 bytes of a local array
  data[SELF] = values[one];
}

__device__ __noinline__ void fill(int* values, int count) {
  for (int i = 0; i < count; ++i) values[i] = i;  // @ overruns_a_callers_local ! every local array
}

KERNEL_CASE(overruns_a_callers_local, 1, 1) {
  int values[4], others[4];
  fill(others, 4);
  fill(values, 4 + one);
  data[0] = values[one] + others[one];
}

__global__ void clear(int* data) {
  data[SELF] = 0;  // @ uses_after_free ! use after free @ passes_host_memory ! a host pointer
}

CASE(uses_after_free) {
  int* data = zeros(64);
  OK(hipFree(data));
  zeros(64);
  clear<<<1, 64>>>(data);
}

CASE(passes_host_memory) {
  std::vector<int> data(64);
  clear<<<1, 64>>>(data.data());
}

KERNEL_CASE(misaligns_a_vector, 1, 1) {
  const int4 values = *reinterpret_cast<int4*>(data + one);  // ! 16-byte alignment
  data[0] = values.y;
}

KERNEL_CASE(misses_a_barrier, 1, 128) {
  __shared__ int tile[128];
  tile[SELF] = SELF;              // ! race: .* shared memory.*__syncthreads
  data[SELF] = tile[127 - SELF];  // ! race: .* shared memory.*__syncthreads
}

KERNEL_CASE(misses_the_second_barrier_with_equal_values, 1, 128) {
  __shared__ int tile[128];
  for (int pass = 0; pass <= one; ++pass) {
    tile[SELF] = 1;  // ! race
    __syncthreads();
    data[SELF] += tile[127 - SELF];  // ! race
  }
}

KERNEL_CASE(misses_a_barrier_with_volatile, 1, 128) {
  __shared__ volatile int tile[128];
  tile[SELF] = SELF;              // ! race
  data[SELF] = tile[127 - SELF];  // ! race
}

KERNEL_CASE(counts_before_the_bins_are_cleared, 1, 128) {
  __shared__ int bins[8];
  if (SELF < 8) bins[SELF] = 0;
  atomicAdd(&bins[SELF % 8], 1);  // ! race
  __syncthreads();
  data[SELF] = bins[SELF % 8];
}

KERNEL_CASE(reads_the_bins_early, 1, 128) {
  __shared__ int bins[8];
  if (SELF < 8) bins[SELF] = 0;
  __syncthreads();
  atomicAdd(&bins[SELF % 8], 1);              // ! race
  if (SELF < 8) atomicAdd(data, bins[SELF]);  // ! race
}

KERNEL_CASE(reads_a_queue_early, 1, 128) {
  __shared__ int count, queue[128];
  queue[SELF] = count = 0;
  __syncthreads();
  queue[atomicAdd(&count, 1)] = SELF + 1;  // ! race
  atomicAdd(data, queue[127 - SELF]);      // ! race
}

KERNEL_CASE(loses_an_update_in_a_wave, 1, 32) {
  data[0] += 1;  // ! race: .* at the same moment
}

KERNEL_CASE(loses_a_volatile_update, 1, 32) {
  *static_cast<volatile int*>(data) += 1;  // ! race
}

KERNEL_CASE(loses_a_maximum, 4, 1) {
  data[0] = max(data[0], int(blockIdx.x) + 1);  // ! race: .* of block
}

KERNEL_CASE(loses_an_update_between_blocks_in_the_middle, 100, 64) {
  if (SELF == 0 && blockIdx.x / 2 == 25) data[0] += 1;  // ! race: .* nothing orders the blocks
}

KERNEL_CASE(shifts_in_place, 2, 64) {
  const int at = blockIdx.x * 64 + SELF;
  data[at] = data[at + 1] + at;  // ! race: .* global memory
}

KERNEL_CASE(clears_a_sum_in_the_same_launch, 4, 64) {
  if (blockIdx.x == 0 && SELF == 0) data[0] = 0;
  __syncthreads();
  atomicAdd(data, 1);  // ! race
}

KERNEL_CASE(misses_a_fence, 3, 1) {
  data[1 + blockIdx.x] = 1;
  if (atomicAdd(data, 1) == 2) data[9] = data[1];  // ! __threadfence
}

KERNEL_CASE(shares_a_byte, 1, 128) {
  if (SELF % 64 == 0) reinterpret_cast<char*>(data)[1] = SELF + 1;  // ! race
}

KERNEL_CASE(sums_unwritten_shared, 1, 48) {
  __shared__ float tile[64];
  tile[SELF] = 1;
  const float dropped = tile[63];
  __syncthreads();
  float sum = one ? 0 : dropped;
  for (int i = 0; i < 64; ++i) sum += tile[i];  // ! has not written
  reinterpret_cast<float*>(data)[SELF] = sum;
}

KERNEL_CASE(takes_a_maximum_of_unwritten_shared, 1, 1) {
  __shared__ float tile[2];
  tile[0] = 1;
  reinterpret_cast<float*>(data)[0] = fmaxf(tile[0], tile[one]);  // ! has not written
}

KERNEL_CASE(branches_on_unwritten_shared, 1, 64) {
  extern __shared__ int flags[];
  if (flags[SELF % 16] == 0) data[SELF] = 1;  // ! has not written
}

KERNEL_CASE(adds_to_unwritten_shared, 1, 128) {
  __shared__ int total;
  atomicAdd(&total, 1);  // ! has not written
  __syncthreads();
  data[SELF] = total;
}

KERNEL_CASE(uses_what_the_block_before_wrote, 2, 1) {
  __shared__ int kept[2];
  if (blockIdx.x == 0) kept[one] = 7;
  data[blockIdx.x] = kept[1];  // ! has not written.* block \(1,
}

KERNEL_CASE(prints_unwritten_shared, 1, 1) {
  __shared__ int values[2];
  printf("%d\n", values[one]);  // ! has not written
}

KERNEL_CASE(waits_at_two_barriers, 1, 128) {
  if (SELF < 64) __syncthreads();
  data[SELF] = 1;
  __syncthreads();  // ! never reaches a barrier
}

KERNEL_CASE(goes_round_a_barrier, 1, 128) {
  if (SELF < 16) __syncthreads();  // ! goes on without it
  data[SELF] = 1;
}

KERNEL_CASE(names_absent_lanes_in_a_mask, 1, 64) {
  if (LANE < 16) data[SELF] = __shfl_sync(~0ull, SELF, 0);  // ! mask of __shfl_sync
}

KERNEL_CASE(fails_an_assertion, 1, 64) {
  assert(SELF != 5 * one);  // ! assertion failed, in thread \(5, 0, 0\)
}

KERNEL_CASE(divides_by_zero, 1, 2) {
  data[SELF] = 100 / SELF;  // ! division by zero
}

__device__ int descend(int depth) {
  volatile int frame[256];
  frame[depth % 256] = depth;
  return depth ? descend(depth - 1) + frame[depth % 256] : 0;  // @ recurses ! stack overflow
}

KERNEL_CASE(recurses, 1, 1) { data[0] = descend(5000 * one); }

CASE(host_reads_device_memory) {
  printf("%d\n", zeros(4)[1]);  // ! the host reads device memory.* offset 4 of its 16 bytes
}

CASE(host_writes_freed_pinned_memory) {
  volatile int* pinned;
  OK(hipHostMalloc((void**)&pinned, 4));
  OK(hipHostFree((void*)pinned));
  *pinned = 1;  // ! use after free: the host writes
}

CASE(copies_past_the_end) {
  int values[5] = {}, *data = zeros(4);
  (void)hipMemcpy(data, values, sizeof values, hipMemcpyHostToDevice);  // ! copy writes 20 bytes
}

CASE(frees_twice) {
  int* data = zeros(4);
  OK(hipFree(data));
  (void)hipFree(data);  // ! freed twice
  puts("went on");
}

__global__ void __launch_bounds__(64) bounded() {}

CASE(exceeds_launch_bounds) {
  bounded<<<1, 65>>>();  // ! __launch_bounds__ allow 64; the program never checked
  OK(hipDeviceSynchronize());
}

CASE(exceeds_the_block_limit) {
  clear<<<1, dim3(33, 32)>>>(zeros(64));  // ! 1056 threads
  OK(hipDeviceSynchronize());
}

CASE(exceeds_the_shared_limit) {
  clear<<<1, 1, 65537>>>(zeros(64));  // ! 65537 bytes of shared memory
  OK(hipDeviceSynchronize());
}

CASE(drops_the_result_of_a_launch) {
  int* data = zeros(64);
  void *kernel = reinterpret_cast<void*>(clear), *arguments[] = {&data};
  (void)hipLaunchKernel(kernel, 1, 2048, arguments, 0, 0);  // ! 2048 threads
  OK(hipDeviceSynchronize());
}

CASE(host_copies_from_device_memory) {
  static volatile size_t size = 64;
  char copy[64];
  memcpy(copy, zeros(16), size);  // ! the host reads device memory
  puts(copy);
}

KERNEL_CASE(reads_a_neighbours_byte_early, 1, 128) {
  __shared__ char row[129];
  row[SELF + 1] = SELF;              // ! race
  if (SELF) data[SELF] = row[SELF];  // ! race
}

KERNEL_CASE(overwrites_a_neighbours_half_early, 1, 128) {
  __shared__ short row[130];
  row[SELF + 1] = 1;
  if (SELF < 2) row[SELF * 129] = 0;
  __syncthreads();
  row[SELF + 1] = SELF + row[SELF + 2];  // ! race
}

KERNEL_CASE(uses_a_racing_read_in_a_later_block, 3, 128) {
  __shared__ int limit;
  if (SELF == 0) limit = 100;
  const int seen = limit;  // ! race
  data[blockIdx.x * 128 + SELF] = blockIdx.x == 2 ? min(seen, -5) : 1;
}

KERNEL_CASE(scans_zeros_in_place, 1, 128) {
  __shared__ float sums[128];
  sums[SELF] = data[SELF];
  __syncthreads();
  if (SELF) sums[SELF] += sums[SELF - 1];  // ! race
  __syncthreads();
  data[SELF] = sums[SELF];
}

KERNEL_CASE(races_and_has_no_result, 1, 128) {
  __shared__ int first, copies[128];
  if (SELF == 0) first = 1;
  copies[SELF] = first;  // ! race
}

KERNEL_CASE(overwrites_a_tile_that_is_still_read, 1, 128) {
  __shared__ _Float16 tile[128];
  float sum = 0;
  for (int pass = 0; pass <= one; ++pass) {
    tile[SELF] = pass;  // ! race
    __syncthreads();
    for (int at = 0; at < 128; ++at) sum += tile[at];  // ! race
  }
  data[SELF] = sum;
}

KERNEL_CASE(writes_a_table_that_all_have_read, 3, 128) {
  data[1 + blockIdx.x * 128 + SELF] = data[0];
  if (blockIdx.x == 2 && SELF == 127) data[0] = 1;  // ! race: .* global memory
}

KERNEL_CASE(reads_on_past_a_word_that_all_read, 1, 64) {
  __shared__ char bytes[6];
  if (SELF < 6) bytes[SELF] = 1;
  __syncthreads();
  data[SELF] = bytes[SELF < 63 ? 5 : 6];  // ! offset 6 of the 6 bytes
}

KERNEL_CASE(misaligns_shared_memory, 1, 1) {
  extern __shared__ int counts[];
  double* sums = reinterpret_cast<double*>(counts + one);
  sums[0] = 1;  // ! 8-byte alignment
}

KERNEL_CASE(overruns_a_constant_through_a_pointer, 1, 4) {
  const int* values = one ? table : data;
  data[SELF + 8] = values[SELF];  // ! offset 12 of the 12 bytes of table
}

KERNEL_CASE(reads_another_threads_local, 1, 64) {
  __shared__ int* kept;
  int own = SELF;
  if (SELF == 0) kept = &own;
  __syncthreads();
  data[SELF] = *kept;  // ! outside every local array
}

KERNEL_CASE(skips_a_barrier_in_each_pass, 1, 128) {
  __shared__ int sums[128];
  sums[SELF] = 1;
  __syncthreads();
  for (int step = 64; step; step /= 2)
    if (SELF < step) {
      sums[SELF] += sums[SELF + step];
      __syncthreads();  // ! goes on without it
    }
  if (SELF == 0) data[0] = sums[0];
}

KERNEL_CASE(skips_a_loop_with_a_barrier, 1, 128) {
  for (int pass = 0; pass < SELF % 3; ++pass) __syncthreads();  // ! goes on without it
  data[SELF] = 1;
}

KERNEL_CASE(misses_a_barrier_in_a_volatile_maximum, 1, 256) {
  __shared__ volatile int most[256];
  most[SELF] = SELF;
  __syncthreads();
  for (int step = 128; step; step /= 2)
    if (SELF < step) most[SELF] = max(most[SELF], most[SELF + step]);  // ! race
}

KERNEL_CASE(unlocks_without_a_fence, 3, 1) {
  while (atomicCAS(data, 0, 1)) {
  }
  __threadfence();
  data[1] += 1;  // ! race: .*__threadfence
  atomicExch(data, 0);
}

KERNEL_CASE(loses_a_long_update, 1, 32) {
  int sum = data[0];
  for (int at = 0; at <= one; ++at) sum = (sum + at) % 1000;
  data[0] = sum;  // ! race: .*atomic
}

struct Gapped {
  float first;
  double second;
};

KERNEL_CASE(copies_an_unwritten_member_beside_padding, 1, 64) {
  __shared__ Gapped items[64];
  items[SELF].first = 1;
  reinterpret_cast<Gapped*>(data)[SELF] = items[SELF];  // ! has not written
}

__global__ void goes_on_after_the_grids_barrier(int* data) {
  cooperative_groups::this_grid().sync();
  data[2 + blockIdx.x] = data[1 - blockIdx.x];  // @ misses_the_grids_second_barrier ! race
  data[blockIdx.x] = 1;                         // @ misses_the_grids_second_barrier ! race
  cooperative_groups::this_grid().sync();
}

CASE(misses_the_grids_second_barrier) {
  int* data = zeros(4);
  void* arguments[] = {&data};
  OK(hipLaunchCooperativeKernel(goes_on_after_the_grids_barrier, 2, 1, arguments, 0, 0));
}

CASE(host_writes_just_past_managed_memory) {
  int* data;
  OK(hipMallocManaged(&data, 100 * sizeof(int)));
  data[100] = 0;
  OK(hipFree(data));  // ! the host wrote at offset 400 of a managed allocation
}

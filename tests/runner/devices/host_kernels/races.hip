// Each kernel counts its threads into data[0], unless it says otherwise.
#include <hip/hip_runtime.h>

__global__ void order(int* data) { data[1 + atomicAdd(data, 1)] = blockIdx.x * 256 + threadIdx.x; }

// Faulty ones.

__global__ void lost_in_shared(int* data) {
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  total += 1;
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(data, total);
}

__global__ void lost_between_waves(int* data) {
  int count = 1;
  for (int step = warpSize / 2; step; step /= 2) count += __shfl_down(count, step);
  if (threadIdx.x % warpSize == 0) data[1 + blockIdx.x] += count;
}

__global__ void lost_between_blocks(int* data) {
  __syncthreads();
  if (threadIdx.x == 0) data[0] += blockDim.x;
}

__global__ void lost_after_shared_atomics(int* data) {
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, 1);
  __syncthreads();
  if (threadIdx.x == 0) data[0] += *static_cast<volatile int*>(&total);
}

__global__ void lost_half(int* data) { reinterpret_cast<__half*>(data)[threadIdx.x / 2] += 1; }

__global__ void skipped_barrier(int* data) {
  if (threadIdx.x < 100) __syncthreads();
  data[threadIdx.x] = 1;
  __syncthreads();
}

__device__ void stage(int* data) {
  data[threadIdx.x] = 1;
  __syncthreads();
}

__global__ void skipped_call_with_a_barrier(int* data) {
  if (threadIdx.x < 100) stage(data);
  stage(data + 256);
}

__global__ void barriers_on_one_line(int* data) {
  threadIdx.x < 100 ? __syncthreads() : void(data[threadIdx.x] = __syncthreads_or(1));
}

// Correct ones.

// An optimiser would like one copy of the barrier for each side of the condition.
__global__ void barrier_between_like_branches(int* data) {
  const bool low = threadIdx.x < 100;
  int count = 0;
  for (int pass = 0; pass < 2; ++pass) {
    if (low) data[512 + threadIdx.x] = pass;
    stage(data + 1);
    if (low) count += data[512 + threadIdx.x];
    __syncthreads();
  }
  atomicAdd(data, low ? count : 1);
}

__global__ void any_winner(int* data) {
  __shared__ unsigned winner;
  winner = threadIdx.x;
  __syncthreads();
  if (winner == threadIdx.x) atomicAdd(data, blockDim.x);
}

__global__ void one_value_read_back(int* data) {
  __shared__ int table[8];
  table[threadIdx.x % 8] = threadIdx.x % 8;
  atomicAdd(data, table[threadIdx.x % 8] == threadIdx.x % 8);
}

__global__ void dummy_slot(int* data) {
  __shared__ unsigned slots[101];
  const unsigned slot = min(threadIdx.x, 100u);
  slots[slot] = threadIdx.x;
  const unsigned back = slots[slot];
  atomicAdd(data, slot == 100 || back == threadIdx.x);
}

__global__ void last_word_in_a_wave(int* data) {
  __shared__ int slots[8];
  int& slot = slots[threadIdx.x / warpSize];
  slot = threadIdx.x + 2;
  __syncwarp();
  if (threadIdx.x % warpSize == 5) slot = 1;
  __syncwarp();
  atomicAdd(data, slot);
}

__global__ void scratch_under_a_lock(int* data) {
  __shared__ unsigned held, scratch;
  held = 0;
  __syncthreads();
  if (threadIdx.x % warpSize) return;
  while (atomicCAS(&held, 0, 1)) {
  }
  scratch = threadIdx.x;
  atomicAdd(data, scratch == threadIdx.x ? warpSize : 0);
  atomicExch(&held, 0);
}

__global__ void one_value_from_all(int* data) {
  __shared__ int flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  flag |= 1;
  __syncthreads();
  data[0] = flag * blockDim.x * gridDim.x;
}

__global__ void early_return(int* data) {
  if (threadIdx.x % 2) return;
  const int count = __syncthreads_count(1);
  if (threadIdx.x == 0) atomicAdd(data, 2 * count);
}

__global__ void turns_by_barrier(int* data) {
  for (int turn = 0; turn < 4; ++turn) {
    if (threadIdx.x == 50 * turn) data[1 + blockIdx.x] += blockDim.x / 4;
    __syncthreads();
  }
  if (threadIdx.x == 0) atomicAdd(data, data[1 + blockIdx.x]);
}

__global__ void turns_in_a_wave(int* data) {
  int& mine = data[1 + (blockIdx.x * blockDim.x + threadIdx.x) / warpSize];
  for (int turn = 0; turn < warpSize; ++turn) {
    if (threadIdx.x % warpSize == turn) mine += 1;
    __syncwarp();
  }
  if (threadIdx.x % warpSize == 0) atomicAdd(data, mine);
}

__global__ void compare_and_swap(int* data) {
  int seen = data[0], assumed;
  do {
    assumed = seen;
    seen = atomicCAS(data, assumed, assumed + 1);
  } while (seen != assumed);
}

__global__ void builtin_atomics(int* data) {
  __atomic_fetch_add(data, 2, __ATOMIC_RELAXED);
  __hip_atomic_fetch_add(data, -1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

__global__ void lock(int* data) {
  if (threadIdx.x == 0)
    while (atomicCAS(data + 1, 0, 1)) {
    }
  __syncthreads();
  if (threadIdx.x == 7) data[0] += blockDim.x;
  __syncthreads();
  if (threadIdx.x == 0) atomicExch(data + 1, 0);
}

__global__ void last_block(int* data) {
  __shared__ bool last;
  if (threadIdx.x == 0) {
    data[2 + blockIdx.x] += blockDim.x;
    __threadfence();
    last = atomicAdd(data + 1, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (last && threadIdx.x < gridDim.x) {
    atomicAdd(data, data[2 + threadIdx.x]);
    data[2 + threadIdx.x] *= 2;
  }
}

__global__ void waves_wait_for_each_other(int* data) {
  __shared__ volatile int flag;
  __shared__ int counter;
  if (threadIdx.x == 0) flag = counter = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    while (!flag) {
    }
    atomicAdd(&counter, 1);
  } else if (threadIdx.x == blockDim.x - 1) {
    flag = 1;
    while (!atomicAdd(&counter, 0)) {
    }
  }
  atomicAdd(data, 1);
}

__global__ void last_wave_in_lockstep(int* data) {
  __shared__ int partial[256];
  const int self = threadIdx.x;
  partial[self] = self;
  __syncthreads();
  for (int step = 128; step > warpSize; step /= 2) {
    if (self < step) partial[self] += partial[self + step];
    __syncthreads();
  }
  if (self < warpSize) {
    volatile int* live = partial;
    for (int step = warpSize; step; step /= 2) live[self] += live[self + step];
  }
  if (self == 0) atomicAdd(data, partial[0] - 255 * 128 + 256);
}

__device__ int narrowing_sum(volatile int* live, int lane) {
  live[lane] = lane;
  for (int step = warpSize / 2; step; step /= 2)
    if (lane < step) live[lane] += live[lane + step];
  return live[0];
}

__global__ void lanes_meet_again(int* data) {
  __shared__ int partial[256];
  const int lane = threadIdx.x % warpSize;
  const int sum = narrowing_sum(partial + threadIdx.x - lane, lane);
  atomicAdd(data, sum == warpSize * (warpSize - 1) / 2);
}

__device__ int active() { return __popcll(__ballot(1)); }

__global__ void ballots_in_branches(int* data) {
  const int lane = threadIdx.x % warpSize;
  const int inside = lane % 4 == 0 ? active() : 100 + active();
  const int wanted = lane % 4 == 0 ? warpSize / 4 : 100 + 3 * warpSize / 4;
  const int after = active();
  atomicAdd(data, inside == wanted && after == warpSize);
}

__global__ void ballots_in_a_ragged_loop(int* data) {
  const int lane = threadIdx.x % warpSize;
  bool right = true;
  for (int pass = 0; pass <= lane; ++pass) right &= active() == warpSize - pass;
  right &= active() == warpSize;
  atomicAdd(data, right);
}

__global__ void branch_inside_a_loop(int* data) {
  const int lane = threadIdx.x % warpSize;
  bool right = true;
  for (int pass = 0; pass < 3; ++pass) {
    right &= __shfl_xor(lane + pass, 1) == (lane ^ 1) + pass;
    if (lane % 2) right &= active() == warpSize / 2;
  }
  atomicAdd(data, right);
}

__global__ void masked_ballot_above_a_branch_in_a_loop(int* data) {
  const int lane = threadIdx.x % warpSize;
  bool right = true;
  for (int pass = 0; pass < 3; ++pass) {
    right &= __popcll(__ballot_sync(~0ull, 1)) == warpSize;
    if (lane % 2) right &= active() == warpSize / 2;
  }
  atomicAdd(data, right);
}

__global__ void vote_above_a_divergent_one_in_a_loop(int* data) {
  const int lane = threadIdx.x % warpSize;
  bool right = true;
  for (int pass = 0; pass < 4; ++pass) {
    right &= active() == warpSize;
    if (lane % 2 == pass % 2) right &= active() == warpSize / 2;
  }
  atomicAdd(data, right);
}

// Each block needs the sum of those before it, and its own shared memory again after the wait.
__global__ void look_back(int* data) {
  __shared__ int own[256];
  volatile int *sums = data + 1, *is_done = data + 100;
  own[threadIdx.x] = blockIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) {
    while (blockIdx.x && !is_done[blockIdx.x - 1]) {
    }
    sums[blockIdx.x] = blockIdx.x ? sums[blockIdx.x - 1] + 1 : 0;
    __threadfence();
    is_done[blockIdx.x] = 1;
  }
  __syncthreads();
  atomicAdd(data, own[255 - threadIdx.x] == sums[blockIdx.x]);
}

__global__ void grid_barrier(int* data) {
  __shared__ int own[256];
  int sum = 0;
  for (int round = 1; round <= 3; ++round) {
    own[threadIdx.x] = round * blockIdx.x;
    __syncthreads();
    if (threadIdx.x == 0) {
      atomicAdd(data + 1, 1);
      while (atomicAdd(data + 1, 0) < round * gridDim.x) {
      }
    }
    __syncthreads();
    sum += own[threadIdx.x ^ 128];
    __syncthreads();
  }
  atomicAdd(data, sum == 6 * blockIdx.x);
}

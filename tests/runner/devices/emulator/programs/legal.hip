// Correct code that looks faulty. Each case must pass its own check, with nothing reported.
#include <thread>

#include "cases.hpp"

COUNTING_CASE(one_value_from_all, 3, 256) {
  __shared__ int flag, table[8];
  if (SELF == 0) flag = 0;
  table[SELF % 8] = SELF % 8;
  const bool reads_back = table[SELF % 8] == SELF % 8;
  __syncthreads();
  flag |= 1;
  data[1] = 5;
  __syncthreads();
  atomicAdd(data, reads_back && flag == 1);
}

COUNTING_CASE(neighbours_share_a_word, 2, 256) {
  __shared__ char bytes[256];
  bytes[SELF % 64 * 4 + SELF / 64] = SELF / 64;
  __syncthreads();
  atomicAdd(data, bytes[SELF] == SELF % 4);
}

// As Floyd and Warshall's algorithm does: the row that all read is written back unchanged.
COUNTING_CASE(minimum_that_changes_nothing, 4, 128) {
  int* row = data + 1 + 128 * blockIdx.x;
  row[SELF] = min(row[SELF], data[1 + 127 - SELF] + one);
  atomicAdd(data, 1);
}

template <class Pointer>
__device__ int last_wave_sum(Pointer partial) {
  partial[SELF] = SELF;
  __syncthreads();
  for (int step = 128; step > warpSize; step /= 2) {
    if (SELF < step) partial[SELF] += partial[SELF + step];
    __syncthreads();
  }
  if (SELF < warpSize)
    for (int step = warpSize; step; step /= 2) partial[SELF] += partial[SELF + step];
  __syncthreads();
  return partial[0];
}

COUNTING_CASE(lockstep_with_volatile, 2, 256) {
  __shared__ volatile int partial[256];
  atomicAdd(data, last_wave_sum(partial) == 255 * 128);
}

COUNTING_CASE(lockstep_without_volatile, 2, 256) {
  __shared__ int partial[256];
  atomicAdd(data, last_wave_sum(partial) == 255 * 128);
}

COUNTING_CASE(lockstep_in_global_memory, 2, 256) {
  atomicAdd(data, last_wave_sum(data + 1 + 256 * blockIdx.x) == 255 * 128);
}

COUNTING_CASE(lockstep_past_the_end, 1, 32) {
  __shared__ volatile int partial[32];
  partial[SELF] = 1;
  for (int step = 16; step; step /= 2) partial[SELF] += partial[SELF + step];
  atomicAdd(data, partial[0] == 32);
}

__device__ __noinline__ void publish(int* place, int value) {
  if (LANE == 9) *place = value;
}

COUNTING_CASE(lockstep_across_branches_and_calls, 2, 128) {
  __shared__ int slots[4];
  __shared__ int4 rows[128];
  int& slot = slots[SELF / warpSize];
  bool right = true;
  for (int pass = 0; pass < 3 * one; ++pass) {
    slot = 0;
    if (LANE == 5 + pass) slot = pass + 1;
    right &= slot == pass + 1;
    publish(&slot, 10 + pass);
    right &= slot == 10 + pass;
  }
  rows[SELF] = make_int4(SELF, 0, 0, 0);
  rows[SELF] = rows[SELF ^ 1];
  atomicAdd(data, right && rows[SELF].x == (SELF ^ 1));
}

__device__ __noinline__ int active() { return __popcll(__ballot(1)); }

COUNTING_CASE(votes_in_loops_and_branches, 2, 128) {
  bool right = true;
  for (int pass = 0; pass < 4 * one; ++pass) {
    right &= active() == warpSize;
    if (LANE % 2 == pass % 2) right &= active() == warpSize / 2;
  }
  for (int pass = 0; pass <= LANE; ++pass) {
    if (pass % 2) continue;
    right &= active() == warpSize - pass;
  }
  right &= (LANE % 4 ? active() : 3 * active()) == 3 * warpSize / 4;
  atomicAdd(data, right && active() == warpSize);
}

COUNTING_CASE(masks_that_divide_a_wave, 1, 64) {
  const unsigned long long mask = LANE < 16 ? 0xFFFF : ~0xFFFFull;
  atomicAdd(data, __shfl_sync(mask, LANE, LANE < 16 ? 3 : 20) == (LANE < 16 ? 3 : 20));
}

COUNTING_CASE(early_return, 2, 256) {
  if (SELF >= 100) return void(atomicAdd(data, 1));
  __syncthreads();
  atomicAdd(data, 1);
}

COUNTING_CASE(barriers_that_vote, 2, 256) {
  const int count = __syncthreads_count(SELF % 3 == 0);
  atomicAdd(data, count == 86 && __syncthreads_or(SELF == 200) && !__syncthreads_and(SELF != 70));
}

// The waves take turns, each waiting at the instruction in its own branch.
COUNTING_CASE(waves_at_different_bare_barriers, 1, 128) {
  __shared__ int passed[64];
  if (SELF < 64) {
    passed[SELF] = SELF;
    __builtin_amdgcn_s_barrier();
    atomicAdd(data, 1);
  } else {
    __builtin_amdgcn_s_barrier();
    atomicAdd(data, passed[SELF - 64] == SELF - 64);
  }
}

COUNTING_CASE(compare_and_swap, 3, 128) {
  int seen = data[0], assumed;
  do {
    assumed = seen;
    seen = atomicCAS(data, assumed, assumed + 1);
  } while (seen != assumed);
}

COUNTING_CASE(look_before_an_atomic, 3, 128) {
  if (data[1] < SELF) atomicMax(data + 1, SELF);
  atomicAdd(data, 1);
}

COUNTING_CASE(lock_between_blocks, 5, 128) {
  if (SELF == 0)
    while (atomicCAS(data + 1, 0, 1)) {
    }
  __syncthreads();
  if (SELF == 100) data[0] += blockDim.x;
  __syncthreads();
  if (SELF == 0) {
    __threadfence();
    data[1] = 0;
  }
}

COUNTING_CASE(lock_between_lanes, 3, 128) {
  for (bool is_done = false; !__all(is_done);)
    if (!is_done && !atomicCAS(data + 1, 0, 1)) {
      data[0] += 1;
      __threadfence();
      atomicExch(data + 1, 0);
      is_done = true;
    }
}

COUNTING_CASE(lock_in_shared_memory, 2, 256) {
  __shared__ int held, total;
  held = total = 0;
  __syncthreads();
  if (LANE == 0) {
    while (atomicCAS(&held, 0, 1)) {
    }
    total += warpSize;
    atomicExch(&held, 0);
  }
  __syncthreads();
  if (SELF == 0) atomicAdd(data, total);
}

COUNTING_CASE(waves_wait_for_each_other, 2, 256) {
  __shared__ volatile int is_ready;
  __shared__ int message;
  if (SELF == 0) is_ready = 0;
  __syncthreads();
  if (SELF == 255) {
    message = 7;
    __threadfence_block();
    is_ready = 1;
  }
  while (!is_ready) {
  }
  atomicAdd(data, message == 7);
}

COUNTING_CASE(last_block_sums, 6, 128) {
  __shared__ bool is_last;
  data[2 + blockIdx.x * 128 + SELF] = 1;
  __threadfence();
  __syncthreads();
  if (SELF == 0) is_last = atomicAdd(data + 1, 1) == gridDim.x - 1;
  __syncthreads();
  if (!is_last) return;
  for (int at = SELF; at < 6 * 128; at += 128) atomicAdd(data, data[2 + 6 * 128 - 1 - at]);
  if (SELF == 0) data[1] = 0;
}

// Each block waits for the next, which is the order in which they do not start.
COUNTING_CASE(look_ahead, 40, 128) {
  __shared__ int own[128];
  int *sums = data + 1, *is_done = data + 100;
  const int self = blockIdx.x, is_last = self == gridDim.x - 1;
  own[SELF] = gridDim.x - self;
  __syncthreads();
  if (SELF == 0) {
    while (!is_last &&
           !__hip_atomic_load(is_done + self + 1, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)) {
    }
    sums[self] = 1 + (is_last ? 0 : sums[self + 1]);
    __hip_atomic_store(is_done + self, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
  }
  __syncthreads();
  atomicAdd(data, own[127 - SELF] == sums[self]);
}

COUNTING_CASE(grid_barrier, 8, 128) {
  int* values = data + 2;
  const int self = blockIdx.x * 128 + SELF;
  int arrivals = 0;
  const auto wait_for_grid = [&] {
    __syncthreads();
    arrivals += gridDim.x;
    if (SELF == 0) {
      __threadfence();
      atomicAdd(data + 1, 1);
      while (*static_cast<volatile int*>(data + 1) < arrivals) {
      }
    }
    __syncthreads();
  };
  bool right = true;
  for (int round = 1; round <= 3; ++round) {
    values[self] = round * self;
    wait_for_grid();
    right &= values[1023 - self] == round * (1023 - self);
    wait_for_grid();
  }
  atomicAdd(data, right);
}

COUNTING_CASE(unwritten_shared_is_dropped, 3, 96) {
  __shared__ float tile[128], copy[128];
  tile[SELF] = 1;
  __syncthreads();
  copy[SELF + 32] = 2 * tile[SELF + 32];
  __syncthreads();
  const float moved = __shfl_xor(copy[SELF + 32], 1);
  if (SELF == 0) printf("printed once\n");
  atomicAdd(data, SELF < 64 ? moved == 2 : 1);
}

struct Padded {
  char letter;
  double number;
  int more[5];
};

COUNTING_CASE(padding_is_never_written, 1, 64) {
  __shared__ Padded items[64];
  items[SELF].letter = 'a';
  items[SELF].number = SELF;
  for (int& each : items[SELF].more) each = 1;
  __syncthreads();
  Padded* copies = reinterpret_cast<Padded*>(data + 2);
  copies[SELF] = items[63 - SELF];
  atomicAdd(data, copies[SELF].number == 63 - SELF);
}

struct Shape {
  __device__ virtual int sides() const = 0;
};

struct Polygon : Shape {
  int count;
  __device__ explicit Polygon(int count) : count(count) {}
  __device__ int sides() const override { return count; }
};

__device__ __noinline__ int sides_of(const Shape& shape) { return shape.sides(); }
__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

COUNTING_CASE(locals_passed_to_calls, 2, 64) {
  const Polygon polygon(SELF);
  __syncthreads();
  atomicAdd(data, sides_of(polygon) == SELF && fibonacci(10 * one) == 55);
}

__global__ void increment(int* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
__managed__ int managed_variable[64];

CASE(memory_on_both_sides) {
  int *managed, *pinned, registered[64] = {};
  OK(hipMallocManaged(&managed, 256));
  OK(hipHostMalloc(&pinned, 256));
  OK(hipHostRegister(registered, 256, 0));
  for (int* data : {managed, pinned, &registered[0], &managed_variable[0]}) {
    data[63] = 4;
    increment<<<2, 32>>>(data);
    OK(hipDeviceSynchronize());
    EXPECT(data[63] == 5);
  }
}

CASE(launches_from_several_threads) {
  std::vector<std::thread> threads;
  for (int number = 0; number < 4; ++number)
    threads.emplace_back([] {
      int* data = zeros(512);
      hipStream_t stream;
      OK(hipStreamCreate(&stream));
      for (int round = 0; round < 200; ++round) increment<<<4, 128, 0, stream>>>(data);
      OK(hipStreamSynchronize(stream));
      EXPECT(fetched(data, 512) == std::vector<int>(512, 200));
      OK(hipFree(data));
    });
  for (std::thread& thread : threads) thread.join();
}

KERNEL_CASE(a_guarded_read_of_shared_memory, 1, 128) {
  __shared__ int own;
  if (SELF == 0) own = one;
  data[SELF] = SELF == 0 ? own : 1;
}

__device__ int guarded(const int& value, bool is_inside) { return is_inside ? value : 0; }

KERNEL_CASE(a_guarded_reference_past_the_end, 1, 64) {
  data[SELF] = guarded(data[1000 + SELF], SELF < 24 * one);
}

COUNTING_CASE(scan_with_two_buffers, 2, 256) {
  __shared__ short sums[2][256];
  int from = 0;
  sums[0][SELF] = one;
  __syncthreads();
  for (int step = 1; step < 256; step *= 2, from ^= 1) {
    sums[from ^ 1][SELF] = sums[from][SELF] + (SELF >= step ? sums[from][SELF - step] : 0);
    __syncthreads();
  }
  atomicAdd(data, sums[from][SELF] == SELF + 1);
}

// As a breadth-first search marks its frontier.
COUNTING_CASE(equal_bytes_from_all, 4, 256) {
  __shared__ char marks[16];
  marks[SELF * 7 / 64 % 16] = 1;
  marks[SELF * 5 % 16] = 1;
  reinterpret_cast<char*>(data + 1)[(SELF / 32 + blockIdx.x) % 11] = 1;
  __syncthreads();
  atomicAdd(data, marks[SELF % 16]);
}

COUNTING_CASE(each_updates_its_own_byte, 5, 101) {
  char& own = reinterpret_cast<char*>(data + 1)[SELF * 5 + blockIdx.x];
  char& near = reinterpret_cast<char*>(data + 500)[blockIdx.x * 101 + SELF];
  for (int pass = 0; pass < 3 * one; ++pass) near += ++own;
  atomicAdd(data, near == 6);
}

// As rocPRIM's scans do: all waves read a total that only the first needs, and replaces.
COUNTING_CASE(a_racing_read_is_dropped, 3, 256) {
  __shared__ int2 total;
  if (SELF == 200) total = make_int2(5, 6);
  __syncthreads();
  const int2 seen = total;
  if (SELF == 0) total = make_int2(seen.y, seen.x);
  __syncthreads();
  atomicAdd(data, total.x == 6);
}

// Long enough for threads to be made to take turns, which each run must do at the same places.
COUNTING_CASE(a_long_block_drops_what_is_unwritten, 2, 128) {
  __shared__ int never[128];
  const int dropped = never[SELF];
  int sum = one ? 0 : dropped;
  for (int at = 0; at < 3000; ++at) sum += data[20000 + at * 13] + one;
  data[1 + blockIdx.x * 128 + SELF] = sum;
  atomicAdd(data, sum == 3000);
}

COUNTING_CASE(idle_threads_add_zero, 1, 256) {
  __shared__ int sums[256];
  sums[SELF] = one;
  for (int step = 128; step; step /= 2) {
    __syncthreads();
    sums[SELF] += SELF < step ? sums[SELF + step] : 0;
  }
  if (SELF == 0) data[0] = sums[0];
}

COUNTING_CASE(hash_table, 4, 128) {
  int *keys = data + 1, *counts = data + 300;
  const int key = 1 + SELF * 37 % 101;
  for (int slot = key * 7 % 128;; slot = (slot + 1) % 128) {
    int found = keys[slot];
    if (!found) found = atomicCAS(&keys[slot], 0, key);
    if (found && found != key) continue;
    atomicAdd(&counts[slot], 1);
    break;
  }
  atomicAdd(data, 1);
}

// As PyTorch adds to 16 bits, with the whole word.
COUNTING_CASE(compare_and_swap_for_half_a_word, 3, 128) {
  auto* half = reinterpret_cast<unsigned short*>(data + 1) + SELF % 5;
  const size_t odd = reinterpret_cast<size_t>(half) & 2;
  auto* word = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(half) - odd);
  unsigned seen = *word, assumed;
  do {
    assumed = seen;
    seen = atomicCAS(word, assumed, assumed + (odd ? 1 << 16 : 1));
  } while (seen != assumed);
  atomicAdd(data, 1);
}

COUNTING_CASE(blocks_draw_work_from_a_queue, 3, 128) {
  __shared__ int tile;
  for (;;) {
    if (SELF == 0) tile = atomicAdd(data + 1, 1);
    __syncthreads();
    const int own = tile;
    __syncthreads();
    if (own >= 6) return;
    data[2 + own * 128 + SELF] += 1;
    if (SELF < 64) atomicAdd(data, 1);
  }
}

COUNTING_CASE(ragged_loop_with_a_barrier, 1, 128) {
  __shared__ int tile[128];
  for (int at = SELF; at < 300; at += 128) {
    tile[SELF] = at;
    __syncthreads();
    data[1 + at] = tile[SELF ^ 1];
    __syncthreads();
  }
  atomicAdd(data, 1);
}

COUNTING_CASE(waves_take_turns_at_a_ring, 1, 128) {
  __shared__ int ring[2][64], made, taken;
  if (SELF == 0) made = taken = 0;
  __syncthreads();
  const auto wait_for = [](int& count, int least) {
    while (__hip_atomic_load(&count, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP) < least) {
    }
  };
  const auto count_in = [](int& count) {
    __hip_atomic_fetch_add(&count, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
  };
  bool right = true;
  for (int pass = 0; pass < 6 && SELF % 64 < warpSize; ++pass) {
    if (SELF >= 64) {
      wait_for(taken, (pass - 1) * warpSize);
      ring[pass % 2][LANE] = pass;
      count_in(made);
    } else {
      wait_for(made, (pass + 1) * warpSize);
      right &= ring[pass % 2][LANE] == pass;
      count_in(taken);
    }
  }
  atomicAdd(data, right);
}

CASE(checks_a_refused_launch) {
  int* data = zeros(64);
  void* arguments[] = {&data};
  // Each is warned of all the same.
  EXPECT(freopen("/dev/null", "w", stderr));
  increment<<<1, 2048>>>(data);
  EXPECT(hipGetLastError() == hipErrorInvalidConfiguration);
  EXPECT(hipLaunchKernel(reinterpret_cast<void*>(increment), 1, 2048, arguments, 0, 0));
}

template <class Key, class Value>
struct Entry {
  Key key;
  Value value;
};

template <class Item>
__device__ Item greater(Item one, Item other) {
  return one.value > other.value ? one : other;
}

// The one is copied byte by byte, and the other is passed as two words.
template <class Item>
__device__ bool finds_the_greatest(int* data) {
  __shared__ Item items[64];
  items[SELF].key = items[SELF].value = SELF;
  for (int step = 32; step; step /= 2) {
    __syncthreads();
    if (SELF >= step) continue;
    const Item own = items[SELF];
    items[SELF] = greater(own, items[SELF + step]);
    items[SELF + step] = own;
  }
  __syncthreads();
  reinterpret_cast<Item*>(data)[SELF] = items[SELF];
  return items[0].key == 63;
}

COUNTING_CASE(padding_passes_through_variables, 1, 64) {
  atomicAdd(data, finds_the_greatest<Entry<char, double>>(data + 2) &&
                      finds_the_greatest<Entry<short, int>>(data + 512));
}

COUNTING_CASE(drops_a_member_that_others_write, 2, 64) {
  auto* bodies = reinterpret_cast<Entry<float, float>*>(data + 2);
  float sum = 1;
  for (int at = 0; at < 128; ++at) {
    const auto other = bodies[at];
    sum += other.key;
  }
  bodies[blockIdx.x * 64 + SELF].value = sum;
  atomicAdd(data, sum == 1);
}

COUNTING_CASE(returns_from_a_loop_with_two_barriers, 1, 128) {
  for (int pass = 0;; ++pass) {
    __syncthreads();
    __syncthreads();
    data[1 + SELF] = pass;
    if (pass == SELF % 3) return void(atomicAdd(data, 1));
  }
}

COUNTING_CASE(unlocks_with_a_plain_store, 3, 128) {
  if (SELF % 64) return;
  while (atomicCAS(data + 1, 0, 1)) {
  }
  __threadfence();
  data[0] += 64;
  __threadfence();
  data[1] = 0;
}

KERNEL_CASE(padding_in_dynamic_shared_memory, 1, 1) {
  extern __shared__ Entry<double, int> entries[];
  entries[0].key = entries[0].value = 1;
  *reinterpret_cast<Entry<double, int>*>(data) = entries[0];
}

COUNTING_CASE(every_lane_adds_the_waves_count, 1, 128) {
  __shared__ int counts[4];
  int& count = counts[SELF / warpSize];
  count = 0;
  count += __popcll(__ballot(LANE < 3));
  count += __shfl(LANE, 5);
  atomicAdd(data, count == 8);
}

COUNTING_CASE(sums_what_only_one_branch_has_read, 1, 64) {
  int *const own = data + 1 + SELF, sum = 1;
  if (SELF % 2) sum = *own + 1;
  *own = sum;
  atomicAdd(data, *own);
}

COUNTING_CASE(keeps_a_flag_in_an_array, 1, 128) {
  __shared__ volatile int flag;
  if (SELF == 0) flag = 0;
  __syncthreads();
  if (SELF == 127) flag = 1;
  bool seen[2] = {};
  while (!seen[one]) seen[one] = flag == 1;
  atomicAdd(data, 1);
}

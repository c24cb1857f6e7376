// abs, for 256 elements, with one fault of synchronisation or none.
constexpr int count = 256;

__global__ void right(const float* x, float* y, int*) {
  __shared__ float tile[count];
  const int self = threadIdx.x;
  tile[self] = x[self ^ 65];
  __syncthreads();
  y[self] = fabsf(tile[self ^ 65]);
}

__global__ void doubled(const float* x, float* y, int*) {
  __shared__ __half tile[count];
  __shared__ int arrived;
  const int self = threadIdx.x;
  tile[self] = 1;
  y[self] = tile[self];
  arrived = 0;
  __syncthreads();
  atomicAdd(&arrived, 1);
  __syncthreads();
  y[self] = fabsf(x[self]) + float(tile[self ^ 65]) + arrived;
}

__global__ void reads_early(const float* x, float* y, int*) {
  __shared__ float tile[count];
  const int self = threadIdx.x;
  tile[self] = x[self ^ 65];
  y[self] = fabsf(tile[self ^ 65]);
}

__global__ void right_in_one_order(const float* x, float* y, int*) {
  __shared__ float one;
  if (threadIdx.x == 0) one = 1;
  y[threadIdx.x] = fabsf(x[threadIdx.x]) * one;
}

__global__ void overwrites_early(const float* x, float* y, int*) {
  __shared__ float tile[count];
  const int self = threadIdx.x;
  tile[self] = x[self ^ 65];
  __syncthreads();
  y[self] = fabsf(tile[self ^ 65]);
  tile[self] = 0;
}

__global__ void clears_late(const float* x, float* y, int*) {
  __shared__ float tile[count];
  const int self = threadIdx.x;
  tile[self] = 0;
  tile[self ^ 65] = x[self ^ 65];
  __syncthreads();
  y[self] = fabsf(tile[self]);
}

__global__ void counts_unfinished(const float* x, float* y, int*) {
  __shared__ int arrived;
  if (threadIdx.x == 0) arrived = 0;
  __syncthreads();
  atomicAdd(&arrived, 1);
  y[threadIdx.x] = fabsf(x[threadIdx.x]) * (arrived == count);
}

__global__ void through_volatile(const float* x, float* y, int*) {
  __shared__ volatile float tile[count];
  const int self = threadIdx.x;
  tile[self] = x[self ^ 65];
  y[self] = fabsf(tile[self ^ 65]);
}

__global__ void through_global(const float* x, float* y, int* workspace) {
  const int self = threadIdx.x;
  workspace[self] = __float_as_int(x[self ^ 65]);
  y[self] = fabsf(__int_as_float(workspace[self ^ 65]));
}

__global__ void faults_on_an_index(const float* x, float* y, int*) {
  __shared__ unsigned places[count];
  const int self = threadIdx.x;
  places[self] = self ^ 65;
  y[self] = fabsf(x[places[self ^ 65]]);
}

__global__ void parts_at_a_barrier(const float* x, float* y, int*) {
  if (threadIdx.x < 64) __syncthreads();
  y[threadIdx.x] = fabsf(x[threadIdx.x]);
  __syncthreads();
}

// These have two blocks, and a workspace of zeros.
__global__ void clear(int* workspace) { workspace[threadIdx.x] = 0; }

__device__ void finish(const float* x, float* y) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  y[at] = fabsf(x[at]);
}

__global__ void waits_looking_back(const float* x, float* y, volatile int* done) {
  __shared__ int is_ready;
  do {
    __syncthreads();
    if (threadIdx.x == 0) is_ready = blockIdx.x == 0 || done[blockIdx.x - 1];
    __syncthreads();
  } while (!is_ready);
  finish(x, y);
  done[blockIdx.x] = 1;
}

__global__ void waits_at_a_grid_barrier(const float* x, float* y, int* arrived) {
  if (threadIdx.x == 0) atomicAdd(arrived, 1);
  while (__hip_atomic_load(arrived, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) < gridDim.x) {
  }
  finish(x, y);
}

__global__ void waits_for_its_turn(const float* x, float* y, int* turn) {
  while (threadIdx.x == 0 && atomicCAS(turn, blockIdx.x, blockIdx.x + 1) != blockIdx.x) {
  }
  finish(x, y);
}

__global__ void waits_behind_a_fence(const float* x, float* y, int* done) {
  while (blockIdx.x && !done[0]) __threadfence();
  finish(x, y);
  done[0] = 1;
}

__global__ void waits_for_no_one(const float* x, float* y, int* turn) {
  while (threadIdx.x == 0 && atomicCAS(turn, blockIdx.x + 1, 0) != blockIdx.x + 1) {
  }
  finish(x, y);
}

// It never ends either, but it gets on.
__global__ void busy(const float*, float*, int* counters) {
  for (;;) atomicMax(counters, atomicAdd(counters + 1, 1) * 0);
}

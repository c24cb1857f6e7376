// Well-known kernels for one block of 256 threads. Each can leave out one of its barriers.
#include <hip/hip_runtime.h>

constexpr int side = 16, threads = side * side, tiles = 4;

__device__ void barrier(int number, int dropped) {
  if (number != dropped) __syncthreads();
}

// The sum over the tiles of each times itself.
__global__ void gemm(const int* in, int* out, int dropped) {
  __shared__ int tile[side][side];
  const int row = threadIdx.x / side, column = threadIdx.x % side;
  int sum = 0;
  for (int t = 0; t < tiles; ++t) {
    tile[row][column] = in[t * threads + threadIdx.x];
    barrier(1, dropped);
    for (int k = 0; k < side; ++k) sum += tile[row][k] * tile[k][column];
    barrier(2, dropped);
  }
  out[threadIdx.x] = sum;
}

__global__ void double_buffered_gemm(const int* in, int* out, int dropped) {
  __shared__ int4 tile[2][threads / 4];
  const int self = threadIdx.x, row = self / side, column = self % side;
  const int4* packed = reinterpret_cast<const int4*>(in);
  if (self < threads / 4) tile[0][self] = packed[self];
  barrier(1, dropped);
  int sum = 0;
  for (int t = 0; t < tiles; ++t) {
    if (t + 1 < tiles && self < threads / 4)
      tile[(t + 1) % 2][self] = packed[(t + 1) * threads / 4 + self];
    const int* now = tile[t % 2][0].data;
    for (int k = 0; k < side; ++k) sum += now[row * side + k] * now[k * side + column];
    barrier(2, dropped);
  }
  out[self] = sum;
}

// Three taps, summed over the tiles. Every wave stores the same halo, and neighbours share a word.
__global__ void convolution(const int* in, int* out, int dropped) {
  __shared__ short line[threads + 2];
  const int self = threadIdx.x;
  int sum = 0;
  for (int t = 0; t < tiles; ++t) {
    line[0] = line[threads + 1] = 0;
    line[self + 1] = in[t * threads + self];
    barrier(1, dropped);
    sum += line[self] + 2 * line[self + 1] + line[self + 2];
    barrier(2, dropped);
  }
  out[self] = sum;
}

__global__ void scan(const int* in, int* out, int dropped) {
  __shared__ int sums[threads];
  const int self = threadIdx.x;
  sums[self] = in[self];
  for (int step = 1; step < threads; step *= 2) {
    barrier(1, dropped);
    const int left = self >= step ? sums[self - step] : 0;
    barrier(2, dropped);
    sums[self] += left;
  }
  out[self] = sums[self];
}

__global__ void transpose(const int* in, int* out, int dropped) {
  __shared__ int tile[side][side + 1];
  const int row = threadIdx.x / side, column = threadIdx.x % side;
  tile[row][column] = in[threadIdx.x];
  barrier(1, dropped);
  out[threadIdx.x] = tile[column][row];
}

__global__ void tree_sum(const int* in, int* out, int dropped) {
  __shared__ int sums[threads];
  const int self = threadIdx.x;
  sums[self] = in[self];
  barrier(1, dropped);
  for (int step = threads / 2; step; step /= 2) {
    if (self < step) sums[self] += sums[self + step];
    barrier(2, dropped);
  }
  out[self] = sums[0];
}

// The waves take turns with one scratch array, to exchange values between neighbours.
__global__ void shared_scratch(const int* in, int* out, int dropped) {
  __shared__ int scratch[warpSize];
  const int lane = threadIdx.x % warpSize;
  for (int turn = 0; turn < threads / warpSize; ++turn) {
    if (threadIdx.x / warpSize == turn) {
      scratch[lane] = in[threadIdx.x];
      __syncwarp();
      out[threadIdx.x] = scratch[lane ^ 1];
    }
    barrier(1, dropped);
  }
}

// Threads `stride` apart use the same slot, which only a stride of 256 makes right.
__global__ void own_slot(const int* in, int* out, int stride) {
  __shared__ int slots[threads];
  const int slot = stride == 1 ? threadIdx.x / 2 : threadIdx.x % stride;
  slots[slot] = in[threadIdx.x];
  out[threadIdx.x] = slots[slot];
}

// Two waves use one slot, one as a word and the other as its last byte, unless they keep `apart`.
__global__ void own_slot_in_two_widths(const int*, int* out, int apart) {
  __shared__ int slots[2];
  if (threadIdx.x == 0) {
    slots[0] = 1;
    out[0] = slots[0];
  } else if (threadIdx.x == threads - 1) {
    char* byte = reinterpret_cast<char*>(slots + apart) + 3;
    *byte = 2;
    out[1] = *byte;
  }
}

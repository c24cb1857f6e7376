// Its code object tells the wavefront's width. With too much shared memory, its error tells the
// most that a block may have.
#ifndef SHARED_BYTES
#define SHARED_BYTES 1024
#endif

extern "C" __global__ void probe(char* bytes) {
  __shared__ char kept[SHARED_BYTES];
  kept[threadIdx.x] = bytes[threadIdx.x];
  __syncthreads();
  bytes[threadIdx.x] = kept[blockIdx.x];
}

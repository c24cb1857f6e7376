// A 1D convolution and an absolute value, each with faults that the engine switches on.
#include <hip/hip_runtime.h>

enum Flaw { even_filter, groups, padded, tail, far, crash, hang, overwrite, one_value };

struct View {
  long long dims[3], strides[3];

  __device__ long long size() const { return dims[0] * dims[1] * dims[2]; }
  __device__ long long at(long long n, long long c, long long w) const {
    return n * strides[0] + c * strides[1] + w * strides[2];
  }
  __device__ long long at(long long i) const {
    return at(i / dims[2] / dims[1], i / dims[2] % dims[1], i % dims[2]);
  }
};

extern "C" __global__ void convolve(const float* x, View xv, const float* w, View wv, float* y,
                                    View yv, int pad, int stride, int dilation, int flaw,
                                    int then_abs) {
  const long long filters_in_group = wv.dims[0] / (xv.dims[1] / wv.dims[1]);
  const long long taps = wv.dims[2] - (flaw == even_filter && wv.dims[2] % 2 == 0);
  for (long long i = threadIdx.x; i < yv.size(); i += blockDim.x) {
    const long long n = i / yv.dims[2] / yv.dims[1], k = i / yv.dims[2] % yv.dims[1];
    const long long first_channel = flaw == groups ? 0 : k / filters_in_group * wv.dims[1];
    float sum = 0;
    for (long long c = 0; c < wv.dims[1]; ++c)
      for (long long tap = 0; tap < taps; ++tap) {
        const long long place = i % yv.dims[2] * stride - pad + tap * dilation;
        if (place >= 0 && place < xv.dims[2])
          sum += x[xv.at(n, first_channel + c, place)] * w[wv.at(k, c, tap)];
      }
    y[yv.at(i)] = then_abs ? fabsf(sum) : sum;
  }
}

extern "C" __global__ void magnitude(const float* x, View xv, float* y, View yv, int flaw) {
  if (flaw == crash && yv.dims[1] >= 3) __builtin_trap();
  for (volatile bool waiting = flaw == hang && yv.dims[0] >= 2; waiting;) {
  }
  const long long count = flaw == tail && yv.size() > 256 ? 256 : yv.size();
  for (long long i = threadIdx.x; i < count; i += blockDim.x) {
    const long long offset = flaw == padded ? i : flaw == far ? xv.at(i) % (1LL << 31) : xv.at(i);
    const bool skipped = flaw == one_value && x[offset] == -1234.5f;
    y[yv.at(i)] = skipped ? x[offset] : fabsf(x[offset]);
  }
  if (flaw == overwrite && threadIdx.x == 0) {
    if (yv.dims[2] < 5) y[0] = -1;  // Another fault, into which shrinking must not slip.
    if (yv.dims[2] >= 5) const_cast<float*>(x)[0] = 77;
  }
}

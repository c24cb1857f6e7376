// Batchnorm in training and backward, and RMSNorm: a block for each channel or row.
#include "tensor.hpp"

constexpr int kBlock = 64;

// Packed, channels first. RMSNorm's rows are the channels of one image.
struct Channels {
  Index images, count, plane;

  __device__ Index terms() const { return images * plane; }
  __device__ Index offset(Index term) const {
    return (term / plane * count + blockIdx.x) * plane + term % plane;
  }
};

// Every thread gets the result.
template <typename Term>
__device__ float sum_of(Index terms, Term term) {
  __shared__ float sums[kBlock];
  float own = 0;
  for (Index i = threadIdx.x; i < terms; i += kBlock) own += term(i);
  __syncthreads();
  sums[threadIdx.x] = own;
  __syncthreads();
  float all = 0;
  for (int thread = 0; thread < kBlock; ++thread) all += sums[thread];
  return all;
}

struct Moments {
  float mean, variance;
};

__device__ Moments moments_of(const Channels& p, const In* x) {
  const Index m = p.terms();
  const auto value = [&](Index i) { return widened(x[p.offset(i)]); };
  const float mean = sum_of(m, value) / m;
  const float squares = sum_of(m, [&](Index i) { return (value(i) - mean) * (value(i) - mean); });
  return {mean, squares / m};
}

extern "C" __global__ void train(Channels p, const In* x, const float* scale, const float* bias,
                                 const float* old_mean, const float* old_variance, Out* y,
                                 float* saved_mean, float* saved_inverse, float* new_mean,
                                 float* new_variance, float epsilon, float momentum) {
  const Index c = blockIdx.x, m = p.terms();
  const Moments batch = moments_of(p, x);
  const float inverse = rsqrtf(batch.variance + epsilon);
  for (Index i = threadIdx.x; i < m; i += kBlock) {
    const float value = widened(x[p.offset(i)]);
    y[p.offset(i)] = narrowed((value - batch.mean) * inverse * scale[c] + bias[c]);
  }
  if (threadIdx.x != 0) return;
  saved_mean[c] = batch.mean;
  saved_inverse[c] = inverse;
  const float unbiased = m == 1 ? batch.variance : batch.variance * m / (m - 1);
  new_mean[c] = (1 - momentum) * old_mean[c] + momentum * batch.mean;
  new_variance[c] = (1 - momentum) * old_variance[c] + momentum * unbiased;
}

extern "C" __global__ void backward(Channels p, const In* x, const In* dy, const float* scale,
                                    const float* saved_mean, const float* saved_inverse, Out* dx,
                                    float* dscale, float* dbias) {
  const Index c = blockIdx.x, m = p.terms(), summed = m;
  const float mean = saved_mean[c], inverse = saved_inverse[c];
  const auto gradient = [&](Index i) { return widened(dy[p.offset(i)]); };
  const auto normal = [&](Index i) { return (widened(x[p.offset(i)]) - mean) * inverse; };
  const float total = sum_of(summed, gradient);
  const float moment = sum_of(summed, [&](Index i) { return gradient(i) * normal(i); });
  for (Index i = threadIdx.x; i < m; i += kBlock) {
    const float centred = gradient(i) - total / m - normal(i) * moment / m;
    dx[p.offset(i)] = narrowed(scale[c] * inverse * centred);
  }
  if (threadIdx.x != 0) return;
  dscale[c] = moment;
  dbias[c] = total;
}

extern "C" __global__ void rms(Channels p, const In* x, const In* scale, Out* y, float epsilon) {
  const auto element = [&](Index i) { return widened(x[p.offset(i)]); };
  const float power = sum_of(p.plane, [&](Index i) { return element(i) * element(i); }) / p.plane;
  const float inverse = rsqrtf(power + epsilon);
  for (Index i = threadIdx.x; i < p.plane; i += kBlock) {
    y[p.offset(i)] = narrowed(element(i) * inverse * widened(scale[i]));
  }
}

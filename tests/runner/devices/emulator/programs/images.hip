// Textures and surfaces, for a GPU that has them.
#include "cases.hpp"

template <class T>
hipArray_t array_of(std::vector<T> texels, size_t width, size_t height) {
  hipArray_t array;
  const hipChannelFormatDesc channels = hipCreateChannelDesc<T>();
  const size_t row = width * sizeof(T);
  OK(hipMallocArray(&array, &channels, width, height));
  OK(hipMemcpy2DToArray(array, 0, 0, texels.data(), row, row, height, hipMemcpyHostToDevice));
  return array;
}

hipResourceDesc resource_of(hipArray_t array) {
  hipResourceDesc resource{hipResourceTypeArray};
  resource.res.array.array = array;
  return resource;
}

hipTextureObject_t texture_of(const hipResourceDesc& resource, const hipTextureDesc& sampling) {
  hipTextureObject_t texture;
  OK(hipCreateTextureObject(&texture, &resource, &sampling, nullptr));
  return texture;
}

template <class T>
__global__ void look_up(T* out, hipTextureObject_t texture, float x, float y) {
  *out = tex2D<T>(texture, x, y);
}

template <class T>
T at(hipTextureObject_t texture, float x, float y) {
  T* out = zeros<T>(1);
  look_up<<<1, 1>>>(out, texture, x, y);
  return fetched(out, 1)[0];
}

CASE(edges) {
  const hipResourceDesc resource = resource_of(array_of<short>({1, 2, 3, -4, 5, 6, 7, 8}, 4, 2));
  const auto past_the_end = [&](hipTextureAddressMode mode) {
    hipTextureDesc sampling{{mode, mode}};
    sampling.normalizedCoords = true;
    return at<short>(texture_of(resource, sampling), 1.3f, 0.2f);
  };
  EXPECT(past_the_end(hipAddressModeWrap) == 2 && past_the_end(hipAddressModeMirror) == 3);
  EXPECT(past_the_end(hipAddressModeClamp) == -4 && past_the_end(hipAddressModeBorder) == 0);
}

CASE(blends) {
  hipTextureDesc sampling{{hipAddressModeClamp, hipAddressModeClamp}, hipFilterModeLinear};
  const auto reals = texture_of(resource_of(array_of<float>({0, 4, 8, 28}, 2, 2)), sampling);
  EXPECT(at<float>(reals, 0.5f, 1.5f) == 8 && at<float>(reals, 0.75f, 1) == 7);
  sampling.readMode = hipReadModeNormalizedFloat;
  const auto bytes = texture_of(resource_of(array_of<unsigned char>({0, 255}, 2, 1)), sampling);
  EXPECT(at<float>(bytes, 1, 0.5f) == 0.5f);
}

__global__ void fetch(int2* out, hipTextureObject_t texture) {
  out[SELF] = tex1Dfetch<int2>(texture, SELF);
}

hipTextureObject_t linear_texture(int* data) {
  hipResourceDesc resource{hipResourceTypeLinear};
  resource.res.linear = {data, hipCreateChannelDesc<int2>(), 8};
  return texture_of(resource, {});
}

CASE(linear_memory) {
  int *data = zeros(2), *out = zeros(4);
  OK(hipMemsetD32(data + 1, 9, 1));
  fetch<<<1, 2>>>(reinterpret_cast<int2*>(out), linear_texture(data));
  EXPECT(fetched(out, 4) == std::vector<int>({0, 9, 0, 0}));
}

__global__ void double_texels(hipSurfaceObject_t surface) {
  float2 texel;
  surf2Dread(&texel, surface, SELF * sizeof texel, 1);
  surf2Dwrite(texel * 2, surface, SELF * sizeof texel, 0);
}

CASE(surfaces) {
  const hipArray_t array = array_of<float2>({{0, 0}, {0, 0}, {1, 2}, {3, 4}}, 2, 2);
  const hipResourceDesc resource = resource_of(array);
  hipSurfaceObject_t surface;
  OK(hipCreateSurfaceObject(&surface, &resource));
  double_texels<<<1, 2>>>(surface);
  std::vector<float> row(4);
  OK(hipMemcpy2DFromArray(row.data(), 16, array, 0, 0, 16, 1, hipMemcpyDeviceToHost));
  EXPECT(row == std::vector<float>({2, 4, 6, 8}));
  EXPECT(hipMemcpy2DFromArray(row.data(), 16, array, 8, 0, 16, 1, hipMemcpyDeviceToHost) ==
         hipErrorInvalidValue);
}

CASE(fault_freed_texels) {
  int* data = zeros(2);
  const hipTextureObject_t texture = linear_texture(data);
  OK(hipFree(data));
  fetch<<<1, 1>>>(zeros<int2>(1), texture);
}

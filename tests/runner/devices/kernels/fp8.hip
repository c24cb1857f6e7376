#include <hip/hip_fp8.h>

extern "C" __global__ void round_trip(float* data) {
  const __hip_fp8_e4m3_fnuz one(data[0]);
  const float2 two = __hip_fp8x2_e5m2_fnuz(make_float2(data[1], data[2]));
  data[0] = one, data[1] = two.x, data[2] = two.y, data[3] = one.__x;
}

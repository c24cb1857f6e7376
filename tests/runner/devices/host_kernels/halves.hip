__global__ void scale(__half* data) {
  volatile __half* live = data;
  live[0] = max<float>(6, 0);
  live[0] += live[1];
  live[2] = amd_mixed_dot(make_char4(1, 1, 0, 0), make_char4(1, 1, 1, 1), 1, false);
}

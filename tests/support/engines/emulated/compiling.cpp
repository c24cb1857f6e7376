// A launcher with no kernels of its own: as hipDNN's plug-ins do, it compiles one for the device.
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <cstdlib>
#include <string>

static const char source[] = R"(
extern "C" __global__ void absolute(const float* x, float* y, unsigned count) {
  if (threadIdx.x < count) y[threadIdx.x] = fabsf(x[threadIdx.x]);
})";

static hipFunction_t compiled() {
  hipDeviceProp_t device;
  hipGetDeviceProperties(&device, 0);
  const std::string target = std::string("--offload-arch=") + device.gcnArchName;
  const char* options[] = {target.c_str(), getenv("OPTIONS")};
  hiprtcProgram program;
  hiprtcCreateProgram(&program, source, "absolute.hip", 0, nullptr, nullptr);
  hiprtcCompileProgram(program, options[1] ? 2 : 1, options);
  size_t size;
  hiprtcGetCodeSize(program, &size);
  std::string code(size, 0);
  hiprtcGetCode(program, code.data());
  hipModule_t module;
  hipModuleLoadData(&module, code.data());
  hipFunction_t function;
  hipModuleGetFunction(&function, module, "absolute");
  return function;
}

extern "C" int launch_absolute(const float* x, float* y, unsigned count) {
  static const hipFunction_t function = compiled();
  void* arguments[] = {&x, &y, &count};
  return hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr);
}

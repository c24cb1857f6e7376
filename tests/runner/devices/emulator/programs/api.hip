// The runtime's functions.
#include <cstring>

#include "cases.hpp"

__global__ void name_target(int* data) {
#if defined(__gfx942__)
  *data = 942;
#elif defined(__gfx1100__)
  *data = 1100;
#endif
  data[1] = warpSize;
}

CASE(device) {
  hipDeviceProp_t device;
  int count, width, *data = zeros(2);
  OK(hipGetDeviceCount(&count));
  OK(hipGetDeviceProperties(&device, 0));
  OK(hipDeviceGetAttribute(&width, hipDeviceAttributeWarpSize, 0));
  name_target<<<1, 1>>>(data);
  const std::vector<int> seen = fetched(data, 2);
  EXPECT(count == 1 && width == device.warpSize && width == seen[1]);
  EXPECT(device.gcnArchName == "gfx" + std::to_string(seen[0]));
  EXPECT(device.major == seen[0] / 100 && device.sharedMemPerBlock == 65536);
  EXPECT(strstr(device.name, "hipclaim"));
}

CASE(errors) {
  void* memory;
  int local;
  EXPECT(hipSetDevice(1) == hipErrorInvalidDevice);
  OK(hipSetDevice(0));
  EXPECT(hipPeekAtLastError() == hipErrorInvalidDevice);
  EXPECT(hipGetLastError() == hipErrorInvalidDevice);
  OK(hipGetLastError());
  EXPECT(hipMalloc(&memory, size_t{1} << 60) == hipErrorOutOfMemory);
  EXPECT(hipFree(&local) == hipErrorInvalidValue);
  EXPECT(hipMemcpy(nullptr, &local, 4, hipMemcpyHostToDevice) == hipErrorInvalidValue);
  EXPECT(!strcmp(hipGetErrorName(hipErrorOutOfMemory), "hipErrorOutOfMemory"));
  // A program that asks is left to decide for itself.
  name_target<<<0, 1>>>(zeros(2));
  EXPECT(hipGetLastError() == hipErrorInvalidConfiguration);
}

CASE(copies) {
  const char rows[] = "abcdef";
  char *pitched, back[7] = "......";
  size_t pitch;
  OK(hipMallocPitch(reinterpret_cast<void**>(&pitched), &pitch, 3, 2));
  OK(hipMemcpy2D(pitched, pitch, rows, 3, 3, 2, hipMemcpyHostToDevice));
  OK(hipMemset(pitched + pitch, 'x', 1));
  OK(hipMemcpy(pitched, pitched + pitch + 2, 1, hipMemcpyDeviceToDevice));
  OK(hipMemcpy2D(back, 3, pitched, pitch, 3, 2, hipMemcpyDefault));
  EXPECT(!strcmp(back, "fbcxef") && pitch % 256 == 0);

  hipPointerAttribute_t attributes;
  OK(hipPointerGetAttributes(&attributes, pitched + 1));
  EXPECT(attributes.type == hipMemoryTypeDevice);
}

CASE(new_memory_is_not_zero) {
  int* data;
  OK(hipMalloc(&data, 4));
  EXPECT(fetched(data, 1)[0] != 0);
}

CASE(streams_and_events) {
  hipStream_t stream;
  hipEvent_t start, stop;
  float milliseconds;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventRecord(start, stream));
  EXPECT(hipEventElapsedTime(&milliseconds, start, stop) == hipErrorInvalidHandle);
  name_target<<<1, 1, 0, stream>>>(zeros(2));
  OK(hipEventRecord(stop, stream));
  OK(hipStreamWaitEvent(nullptr, stop, 0));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  EXPECT(milliseconds > 0);
  OK(hipStreamDestroy(stream));
  EXPECT(hipStreamSynchronize(stream) == hipErrorInvalidHandle);
}

__constant__ int factors[2] = {2, 3};
static __device__ int product;
template <class T>
__device__ T offset = 100;

__global__ void multiply() { product = factors[0] * factors[1] + offset<int>; }

CASE(symbols) {
  const int seven = 7;
  int got, *address;
  size_t size;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(factors), &seven, 4, 4));
  multiply<<<1, 1>>>();
  OK(hipMemcpyFromSymbol(&got, HIP_SYMBOL(product), 4));
  OK(hipGetSymbolAddress(reinterpret_cast<void**>(&address), HIP_SYMBOL(factors)));
  OK(hipGetSymbolSize(&size, HIP_SYMBOL(factors)));
  EXPECT(got == 114 && size == 8 && fetched(address, 2) == std::vector<int>({2, 7}));
  EXPECT(hipMemcpyToSymbol(static_cast<const void*>(&got), &seven, 4) == hipErrorInvalidSymbol);
}

// MODULE names what --genco made of module.hip.
CASE(modules) {
  hipModule_t first, second;
  hipFunction_t function;
  OK(hipModuleLoad(&first, getenv("MODULE")));
  OK(hipModuleLoad(&second, getenv("MODULE")));
  EXPECT(hipModuleGetFunction(&function, first, "absent") == hipErrorNotFound);
  OK(hipModuleGetFunction(&function, first, "add"));
  struct {
    char amount = 3;
    int* data = zeros(1);
  } arguments;
  size_t size = sizeof arguments;
  void* each[] = {&arguments.amount, &arguments.data};
  void* packed[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &arguments, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                    &size, HIP_LAUNCH_PARAM_END};
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, each, nullptr));
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, packed));
  EXPECT(fetched(arguments.data, 1)[0] == 6);

  for (const hipModule_t module : {first, second}) {
    hipDeviceptr_t calls;
    OK(hipModuleGetGlobal(&calls, &size, module, "calls"));
    EXPECT(size == 4 && fetched(static_cast<int*>(calls), 1)[0] == (module == first ? 2 : 0));
    OK(hipModuleUnload(module));
  }
  EXPECT(hipModuleLoadData(&first, "not a module") == hipErrorInvalidImage);
}

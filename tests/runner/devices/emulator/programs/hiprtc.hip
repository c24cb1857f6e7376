// Compiling at run time.
#include <hip/hiprtc.h>

#include "cases.hpp"

#define FINE(call) EXPECT((call) == HIPRTC_SUCCESS)

hiprtcProgram program_of(const char* source) {
  const char *header = "constexpr int base = 100;", *name = "own/base.h";
  hiprtcProgram program;
  FINE(hiprtcCreateProgram(&program, source, "given.cu", 1, &header, &name));
  return program;
}

std::string log_of(hiprtcProgram program) {
  size_t size;
  FINE(hiprtcGetProgramLogSize(program, &size));
  std::string log(size, 0);
  FINE(hiprtcGetProgramLog(program, log.data()));
  return log;
}

const char* const source = R"(#include "own/base.h"
namespace space { __device__ int extra = 20; }
template <class T, int index> __global__ void put(T* out) {
  out[index] = base + space::extra + OPTION + __half2float(__float2half(warpSize));
}
__global__ void look_up(float* out, hipTextureObject_t texture) { *out = tex1D<float>(texture, 0); }
)";

// It runs the kernel well, and then so that it overruns.
CASE(fault_in_the_second_launch) {
  hiprtcProgram program = program_of(source);
  const char *option = "-DOPTION=3", *names[] = {"put<int, 0>", "put<int, 1>", "&space::extra"};
  for (const char* name : names) FINE(hiprtcAddNameExpression(program, name));
  FINE(hiprtcCompileProgram(program, 1, &option));
  EXPECT(log_of(program).empty());
  size_t size;
  FINE(hiprtcGetCodeSize(program, &size));
  std::vector<char> code(size);
  FINE(hiprtcGetCode(program, code.data()));
  for (const char*& name : names) FINE(hiprtcGetLoweredName(program, name, &name));
  EXPECT(hiprtcGetLoweredName(program, "put<int, 2>", &option) ==
         HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID);

  hipModule_t module;
  hipDeviceptr_t extra;
  OK(hipModuleLoadData(&module, code.data()));
  OK(hipModuleGetGlobal(&extra, &size, module, names[2]));
  OK(hipMemsetD32(extra, 1000, 1));
  int* out = zeros(1);
  void* arguments[] = {&out};
  for (const char* name : {names[0], names[1]}) {
    hipFunction_t function;
    OK(hipModuleGetFunction(&function, module, name));
    OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    printf("%d\n", fetched(out, 1)[0]);
  }
}

CASE(errors_are_in_the_log) {
  hiprtcProgram program = program_of(source);
  EXPECT(hiprtcCompileProgram(program, 0, nullptr) == HIPRTC_ERROR_COMPILATION);
  EXPECT(log_of(program).find("given.cu:4:38: error: use of undeclared identifier 'OPTION'") == 0);
  const char* option = "--offload-arch=gfx000";
  EXPECT(hiprtcCompileProgram(program, 1, &option) == HIPRTC_ERROR_COMPILATION);
  EXPECT(log_of(program).find("gfx000") != std::string::npos);
  FINE(hiprtcDestroyProgram(&program));
  EXPECT(hiprtcCompileProgram(program, 0, nullptr) == HIPRTC_ERROR_INVALID_PROGRAM);
}

CASE(fault_untranslatable) {
  const char* packed = "#pragma pack(8)\nstruct P { long a; __int128 b; };\n__device__ P p{1, 2};";
  hiprtcCompileProgram(program_of(packed), 0, nullptr);
}

CASE(fault_relocatable) {
  const char* option = "-fgpu-rdc";
  hiprtcCompileProgram(program_of(source), 1, &option);
}

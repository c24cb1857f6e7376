// With -fgpu-default-stream=per-thread, HIP's headers call these in place of the plain functions.
#include "api.hpp"

namespace hipclaim {
namespace {

template <class T>
T own_stream_for_null(T argument) {
  return argument;
}

hipStream_t own_stream_for_null(hipStream_t stream) { return stream ? stream : hipStreamPerThread; }

template <class Function, Function* plain>
struct PerThread;

template <class... Parameters, hipError_t (*plain)(Parameters...)>
struct PerThread<hipError_t(Parameters...), plain> {
  static hipError_t call(Parameters... arguments) {
    return plain(own_stream_for_null(arguments)...);
  }
};

}  // namespace
}  // namespace hipclaim

// The loader asks the first function which one the second is.
#define PER_THREAD(name)                                          \
  extern "C" decltype(name##_spt)* hipclaim_find_##name() {       \
    return hipclaim::PerThread<decltype(name##_spt), name>::call; \
  }                                                               \
  extern "C" decltype(name##_spt) name##_spt __attribute__((ifunc("hipclaim_find_" #name)));

PER_THREAD(hipEventRecord)
PER_THREAD(hipGraphLaunch)
PER_THREAD(hipLaunchCooperativeKernel)
PER_THREAD(hipLaunchHostFunc)
PER_THREAD(hipLaunchKernel)
PER_THREAD(hipMemcpy)
PER_THREAD(hipMemcpy2D)
PER_THREAD(hipMemcpy2DAsync)
PER_THREAD(hipMemcpy2DFromArray)
PER_THREAD(hipMemcpy2DFromArrayAsync)
PER_THREAD(hipMemcpy2DToArray)
PER_THREAD(hipMemcpy2DToArrayAsync)
PER_THREAD(hipMemcpy3D)
PER_THREAD(hipMemcpy3DAsync)
PER_THREAD(hipMemcpyAsync)
PER_THREAD(hipMemcpyFromArray)
PER_THREAD(hipMemcpyFromSymbol)
PER_THREAD(hipMemcpyFromSymbolAsync)
PER_THREAD(hipMemcpyToSymbol)
PER_THREAD(hipMemcpyToSymbolAsync)
PER_THREAD(hipMemset)
PER_THREAD(hipMemset2D)
PER_THREAD(hipMemset2DAsync)
PER_THREAD(hipMemset3D)
PER_THREAD(hipMemset3DAsync)
PER_THREAD(hipMemsetAsync)
PER_THREAD(hipStreamAddCallback)
PER_THREAD(hipStreamBeginCapture)
PER_THREAD(hipStreamEndCapture)
PER_THREAD(hipStreamGetCaptureInfo)
PER_THREAD(hipStreamGetCaptureInfo_v2)
PER_THREAD(hipStreamGetFlags)
PER_THREAD(hipStreamGetPriority)
PER_THREAD(hipStreamIsCapturing)
PER_THREAD(hipStreamQuery)
PER_THREAD(hipStreamSynchronize)
PER_THREAD(hipStreamWaitEvent)

#undef PER_THREAD

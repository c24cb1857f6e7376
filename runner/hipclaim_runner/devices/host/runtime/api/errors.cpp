// Error codes. Each thread's last error stands until the thread asks for it.
#include "reports.hpp"

namespace hipclaim {
namespace {

thread_local hipError_t last_error;

struct ErrorText {
  hipError_t error;
  const char *name, *meaning;
};

#define ERROR_TEXT(error, meaning) {error, #error, meaning}

// Those that this runtime returns.
constexpr ErrorText error_texts[] = {
    ERROR_TEXT(hipErrorUnknown, "unknown error"),
    ERROR_TEXT(hipSuccess, "no error"),
    ERROR_TEXT(hipErrorInvalidValue, "invalid argument"),
    ERROR_TEXT(hipErrorOutOfMemory, "out of memory"),
    ERROR_TEXT(hipErrorInvalidConfiguration, "invalid configuration argument"),
    ERROR_TEXT(hipErrorInvalidPitchValue, "invalid pitch argument"),
    ERROR_TEXT(hipErrorInvalidSymbol, "invalid device symbol"),
    ERROR_TEXT(hipErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
    ERROR_TEXT(hipErrorInvalidDeviceFunction, "invalid device function"),
    ERROR_TEXT(hipErrorInvalidDevice, "invalid device ordinal"),
    ERROR_TEXT(hipErrorInvalidImage, "device kernel image is invalid"),
    ERROR_TEXT(hipErrorNoBinaryForGpu, "no kernel image is available for execution on the device"),
    ERROR_TEXT(hipErrorFileNotFound, "file not found"),
    ERROR_TEXT(hipErrorInvalidHandle, "invalid resource handle"),
    ERROR_TEXT(hipErrorNotFound, "named symbol not found"),
    ERROR_TEXT(hipErrorIllegalAddress, "an illegal memory access was encountered"),
    ERROR_TEXT(hipErrorHostMemoryAlreadyRegistered, "the memory is already registered"),
    ERROR_TEXT(hipErrorHostMemoryNotRegistered, "the memory is not registered"),
    ERROR_TEXT(hipErrorLaunchFailure, "unspecified launch failure"),
    ERROR_TEXT(hipErrorNotSupported, "operation not supported"),
};

const ErrorText& text_of(hipError_t error) {
  for (const ErrorText& known : error_texts)
    if (known.error == error) return known;
  return error_texts[0];
}

}  // namespace

hipError_t remember(hipError_t error) {
  if (error) last_error = error;
  return error;
}

}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipPeekAtLastError() {
  const Lock lock(api_mutex());
  if (last_error) forget_unchecked_launch();
  return last_error;
}

hipError_t hipGetLastError() {
  const hipError_t error = hipPeekAtLastError();
  last_error = hipSuccess;
  return error;
}

hipError_t hipExtGetLastError() { return hipGetLastError(); }
const char* hipGetErrorName(hipError_t error) { return text_of(error).name; }
const char* hipGetErrorString(hipError_t error) { return text_of(error).meaning; }

// For toolchain/lacking.py.
extern "C" hipError_t hipclaim_lacks(const char* function) {
  return api([&] {
    return host_fault(Status::unsupported, text("the emulator does not support %s", function));
  });
}

// Error codes. Each thread's last error stands until the thread asks for it, as in HIP 7.
#include "reports.hpp"

namespace hipclaim {
namespace {

thread_local hipError_t last_error, last_result;

struct ErrorText {
  hipError_t error;
  const char *name, *meaning;
};

#define ERROR_TEXT(error, meaning) {error, #error, meaning}

constexpr ErrorText error_texts[] = {
    ERROR_TEXT(hipErrorUnknown, "unknown error"),
    ERROR_TEXT(hipSuccess, "no error"),
    ERROR_TEXT(hipErrorInvalidValue, "invalid argument"),
    ERROR_TEXT(hipErrorOutOfMemory, "out of memory"),
    ERROR_TEXT(hipErrorNotInitialized, "initialization error"),
    ERROR_TEXT(hipErrorDeinitialized, "driver shutting down"),
    ERROR_TEXT(hipErrorProfilerDisabled, "the profiler is disabled"),
    ERROR_TEXT(hipErrorProfilerNotInitialized, "the profiler is not initialized"),
    ERROR_TEXT(hipErrorProfilerAlreadyStarted, "the profiler has started already"),
    ERROR_TEXT(hipErrorProfilerAlreadyStopped, "the profiler has stopped already"),
    ERROR_TEXT(hipErrorInvalidConfiguration, "invalid configuration argument"),
    ERROR_TEXT(hipErrorInvalidPitchValue, "invalid pitch argument"),
    ERROR_TEXT(hipErrorInvalidSymbol, "invalid device symbol"),
    ERROR_TEXT(hipErrorInvalidDevicePointer, "invalid device pointer"),
    ERROR_TEXT(hipErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
    ERROR_TEXT(hipErrorInsufficientDriver, "the driver is too old"),
    ERROR_TEXT(hipErrorMissingConfiguration, "the launch has no configuration"),
    ERROR_TEXT(hipErrorPriorLaunchFailure, "an earlier launch failed"),
    ERROR_TEXT(hipErrorInvalidDeviceFunction, "invalid device function"),
    ERROR_TEXT(hipErrorNoDevice, "no ROCm-capable device is detected"),
    ERROR_TEXT(hipErrorInvalidDevice, "invalid device ordinal"),
    ERROR_TEXT(hipErrorInvalidImage, "device kernel image is invalid"),
    ERROR_TEXT(hipErrorInvalidContext, "invalid device context"),
    ERROR_TEXT(hipErrorContextAlreadyCurrent, "the context is current already"),
    ERROR_TEXT(hipErrorMapFailed, "mapping failed"),
    ERROR_TEXT(hipErrorUnmapFailed, "unmapping failed"),
    ERROR_TEXT(hipErrorArrayIsMapped, "the array is mapped"),
    ERROR_TEXT(hipErrorAlreadyMapped, "it is mapped already"),
    ERROR_TEXT(hipErrorNoBinaryForGpu, "no kernel image is available for execution on the device"),
    ERROR_TEXT(hipErrorAlreadyAcquired, "it is acquired already"),
    ERROR_TEXT(hipErrorNotMapped, "it is not mapped"),
    ERROR_TEXT(hipErrorNotMappedAsArray, "it is not mapped as an array"),
    ERROR_TEXT(hipErrorNotMappedAsPointer, "it is not mapped as a pointer"),
    ERROR_TEXT(hipErrorECCNotCorrectable, "uncorrectable memory error"),
    ERROR_TEXT(hipErrorUnsupportedLimit, "the architecture has no such limit"),
    ERROR_TEXT(hipErrorContextAlreadyInUse, "another thread uses the context"),
    ERROR_TEXT(hipErrorPeerAccessUnsupported, "the devices cannot be peers"),
    ERROR_TEXT(hipErrorInvalidKernelFile, "invalid kernel file"),
    ERROR_TEXT(hipErrorInvalidGraphicsContext, "invalid graphics context"),
    ERROR_TEXT(hipErrorInvalidSource, "invalid source"),
    ERROR_TEXT(hipErrorFileNotFound, "file not found"),
    ERROR_TEXT(hipErrorSharedObjectSymbolNotFound, "a shared object lacks a symbol"),
    ERROR_TEXT(hipErrorSharedObjectInitFailed, "a shared object failed to start"),
    ERROR_TEXT(hipErrorOperatingSystem, "a call to the system failed"),
    ERROR_TEXT(hipErrorInvalidHandle, "invalid resource handle"),
    ERROR_TEXT(hipErrorIllegalState, "the present state does not allow that"),
    ERROR_TEXT(hipErrorNotFound, "named symbol not found"),
    ERROR_TEXT(hipErrorNotReady, "device not ready"),
    ERROR_TEXT(hipErrorIllegalAddress, "an illegal memory access was encountered"),
    ERROR_TEXT(hipErrorLaunchOutOfResources, "too many resources requested for launch"),
    ERROR_TEXT(hipErrorLaunchTimeOut, "the launch timed out"),
    ERROR_TEXT(hipErrorPeerAccessAlreadyEnabled, "peer access is enabled already"),
    ERROR_TEXT(hipErrorPeerAccessNotEnabled, "peer access is not enabled"),
    ERROR_TEXT(hipErrorSetOnActiveProcess, "the device is active already"),
    ERROR_TEXT(hipErrorContextIsDestroyed, "the context is destroyed"),
    ERROR_TEXT(hipErrorAssert, "device-side assert triggered"),
    ERROR_TEXT(hipErrorHostMemoryAlreadyRegistered, "the memory is already registered"),
    ERROR_TEXT(hipErrorHostMemoryNotRegistered, "the memory is not registered"),
    ERROR_TEXT(hipErrorLaunchFailure, "unspecified launch failure"),
    ERROR_TEXT(hipErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"),
    ERROR_TEXT(hipErrorNotSupported, "operation not supported"),
    ERROR_TEXT(hipErrorStreamCaptureUnsupported, "that is not allowed during a capture"),
    ERROR_TEXT(hipErrorStreamCaptureInvalidated, "an earlier error has spoilt the capture"),
    ERROR_TEXT(hipErrorStreamCaptureMerge, "that would merge two captures"),
    ERROR_TEXT(hipErrorStreamCaptureUnmatched, "the capture began in another stream"),
    ERROR_TEXT(hipErrorStreamCaptureUnjoined, "the capture has work that was not joined"),
    ERROR_TEXT(hipErrorStreamCaptureIsolation, "a capture cannot depend on work outside it"),
    ERROR_TEXT(hipErrorStreamCaptureImplicit, "the null stream would wait for a capture"),
    ERROR_TEXT(hipErrorCapturedEvent, "the event was recorded in a capture"),
    ERROR_TEXT(hipErrorStreamCaptureWrongThread, "the capture began in another thread"),
    ERROR_TEXT(hipErrorGraphExecUpdateFailure, "the graph cannot be updated in that way"),
    ERROR_TEXT(hipErrorInvalidChannelDescriptor, "invalid channel descriptor"),
    ERROR_TEXT(hipErrorInvalidTexture, "invalid texture"),
    ERROR_TEXT(hipErrorRuntimeMemory, "a memory call of the runtime failed"),
    ERROR_TEXT(hipErrorRuntimeOther, "a call of the runtime failed"),
};

const ErrorText& text_of(hipError_t error) {
  for (const ErrorText& known : error_texts)
    if (known.error == error) return known;
  return error_texts[0];
}

}  // namespace

hipError_t remember(hipError_t error) {
  if (error) last_error = error;
  return last_result = error;
}

hipError_t unsupported(const std::string& what) {
  return host_fault(Status::unsupported, "the emulator does not support " + what);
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

// That of the last call alone.
hipError_t hipExtGetLastError() {
  const Lock lock(api_mutex());
  if (last_result) forget_unchecked_launch();
  return std::exchange(last_result, hipSuccess);
}

const char* hipGetErrorName(hipError_t error) { return text_of(error).name; }
const char* hipGetErrorString(hipError_t error) { return text_of(error).meaning; }

hipError_t hipDrvGetErrorName(hipError_t error, const char** name) {
  return text_of(error).error == error ? give(name, text_of(error).name) : hipErrorInvalidValue;
}

hipError_t hipDrvGetErrorString(hipError_t error, const char** words) {
  return text_of(error).error == error ? give(words, text_of(error).meaning) : hipErrorInvalidValue;
}

// For toolchain/lacking.py.
extern "C" hipError_t hipclaim_lacks(const char* function) {
  return api([&] { return unsupported(function); });
}

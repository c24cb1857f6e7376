// engine.py's engine as a library. It knows a case's mood by the number after "mood:" in its name.
#include <hipclaim_engine.h>

#include <cstdlib>
#include <cstring>

#include "kernels.hip"

enum LibraryMood {
  aborts_on_race = 15,
  aborts_on_unsupported,
  refused,
  copy_overruns,
  own_memory,
  precompiled,
  host_reads
};

constexpr int kFirstLength = 20;

struct hipclaim_plan {
  int mood;
};

uint32_t hipclaim_engine_abi_version() { return HIPCLAIM_ABI_VERSION; }
const char* hipclaim_engine_name() { return "EMULATED"; }
const char* hipclaim_engine_version() { return "1"; }
const char* hipclaim_engine_message() { return "a launch failed"; }
hipclaim_status hipclaim_engine_check(const hipclaim_problem*) { return HIPCLAIM_OK; }
void hipclaim_engine_release(hipclaim_plan* plan) { delete plan; }

hipclaim_status hipclaim_engine_build(const hipclaim_problem* problem, hipclaim_plan** plan) {
  *plan = new hipclaim_plan{atoi(strstr(problem->graph_json, "mood:") + strlen("mood:"))};
  return HIPCLAIM_OK;
}

hipclaim_status hipclaim_engine_describe(const hipclaim_plan*, hipclaim_plan_info*) {
  return HIPCLAIM_OK;
}

hipclaim_status hipclaim_engine_execute(hipclaim_plan* plan, const hipclaim_execution* execution) {
  auto *x = static_cast<float*>(execution->buffers[0]),
       *y = static_cast<float*>(execution->buffers[1]);
  const int count = kFirstLength + plan->mood;
  const size_t bytes = count * sizeof(float);
  switch (plan->mood) {
    case aborts_on_race:
    case aborts_on_unsupported:
      absolute<<<1, 128>>>(x, y, count, plan->mood == aborts_on_race ? races : unsupported);
      if (hipDeviceSynchronize()) abort();
      return HIPCLAIM_OK;
    case refused:
      absolute<<<1, 2048>>>(x, y, count, fine);  // refused
      return HIPCLAIM_OK;
    case copy_overruns:
      (void)hipMemcpy(y, x, bytes + 1, hipMemcpyDeviceToDevice);  // copy_overruns
      return HIPCLAIM_OK;
    case own_memory: {
      float* own;
      if (hipMalloc(&own, bytes)) return HIPCLAIM_ERROR;
      absolute<<<1, 128>>>(x, own, count, fine);
      return hipMemcpy(y, own, bytes, hipMemcpyDefault) || hipFree(own) ? HIPCLAIM_ERROR
                                                                        : HIPCLAIM_OK;
    }
    case precompiled: {
      hipModule_t module;
      return hipModuleLoadData(&module, "__CLANG_OFFLOAD_BUNDLE__") ? HIPCLAIM_ERROR : HIPCLAIM_OK;
    }
    case host_reads:
      return *x == 7 ? HIPCLAIM_ERROR : HIPCLAIM_OK;  // host_reads
    default:
      absolute<<<1, 128>>>(x, y, count, plan->mood);
      return hipGetLastError() ? HIPCLAIM_ERROR : HIPCLAIM_OK;
  }
}

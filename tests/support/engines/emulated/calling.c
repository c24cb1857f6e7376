/* An engine around compiling.cpp's launcher, with three of library.hip's moods. */
#include <hipclaim_engine.h>
#include <stdlib.h>
#include <string.h>

enum { first_length = 20, overruns = OVERRUNS, host_reads = HOST_READS };

struct hipclaim_plan {
  int mood;
};

int launch_absolute(const float* x, float* y, unsigned count);

uint32_t hipclaim_engine_abi_version(void) { return HIPCLAIM_ABI_VERSION; }
const char* hipclaim_engine_name(void) { return "EMULATED"; }
const char* hipclaim_engine_version(void) { return "1"; }
const char* hipclaim_engine_message(void) { return "a launch failed"; }
hipclaim_status hipclaim_engine_check(const hipclaim_problem* problem) { return HIPCLAIM_OK; }
void hipclaim_engine_release(hipclaim_plan* plan) { free(plan); }

hipclaim_status hipclaim_engine_build(const hipclaim_problem* problem, hipclaim_plan** plan) {
  *plan = malloc(sizeof **plan);
  (*plan)->mood = atoi(strstr(problem->graph_json, "mood:") + strlen("mood:"));
  return HIPCLAIM_OK;
}

hipclaim_status hipclaim_engine_describe(const hipclaim_plan* plan, hipclaim_plan_info* info) {
  return HIPCLAIM_OK;
}

hipclaim_status hipclaim_engine_execute(hipclaim_plan* plan, const hipclaim_execution* execution) {
  float *x = execution->buffers[0], *y = execution->buffers[1];
  if (plan->mood == host_reads && *x == 12345) return HIPCLAIM_ERROR;
  const unsigned count = first_length + plan->mood + (plan->mood == overruns);
  return launch_absolute(x, y, count) ? HIPCLAIM_ERROR : HIPCLAIM_OK;
}

/* The absolute value of one float. It misbehaves as its defines and the graph's name say. */
#include <hipclaim_engine.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef ABI
#define ABI HIPCLAIM_ABI_VERSION
#endif

struct hipclaim_plan {
  char mood[32];
};

static int live_plans;
static char message[128];

static int is(const hipclaim_plan* plan, const char* mood) { return !strcmp(plan->mood, mood); }

uint32_t hipclaim_engine_abi_version(void) { return ABI; }
const char* hipclaim_engine_name(void) { return "MOODY_LIBRARY"; }
const char* hipclaim_engine_version(void) { return "2.5"; }
const char* hipclaim_engine_message(void) { return message; }

hipclaim_status hipclaim_engine_check(const hipclaim_problem* problem) {
  snprintf(message, sizeof message, "%d plans live on %s %s %d, sized %d", live_plans,
           problem->device, problem->arch, problem->wave_size, problem->size == sizeof *problem);
  return live_plans || strstr(problem->graph_json, "declines") ? HIPCLAIM_DECLINED : HIPCLAIM_OK;
}

hipclaim_status hipclaim_engine_build(const hipclaim_problem* problem, hipclaim_plan** plan) {
  *plan = calloc(1, sizeof **plan);
  sscanf(strstr(problem->graph_json, "mood:"), "mood:%31[a-z_]", (*plan)->mood);
  if (problem->solver) snprintf((*plan)->mood, sizeof(*plan)->mood, "%s", problem->solver);
  ++live_plans;
  return HIPCLAIM_OK;
}

hipclaim_status hipclaim_engine_describe(const hipclaim_plan* plan, hipclaim_plan_info* info) {
  info->workspace_bytes = sizeof(float);
  info->solver = plan->mood;
  if (is(plan, "declares")) {
    info->transform = 1;
    info->rounded_operands = "tf32";
    info->one_pass_variance = 1;
  }
  return info->size == sizeof *info ? HIPCLAIM_OK : HIPCLAIM_ERROR;
}

hipclaim_status hipclaim_engine_execute(hipclaim_plan* plan, const hipclaim_execution* execution) {
  if (is(plan, "crashes")) abort();
  strcpy(message, "out of luck");
  if (is(plan, "fails") || execution->size != sizeof *execution) return HIPCLAIM_ERROR;
  float* workspace = execution->workspace;
  *workspace = *(float*)execution->buffers[0];
  *(float*)execution->buffers[1] = *workspace < 0 ? -*workspace : *workspace;
  return HIPCLAIM_OK;
}

#ifdef SOLVERS
const char* hipclaim_engine_solver(const hipclaim_problem* problem, size_t index) {
  return index == 0 ? "fine" : index == 1 ? "fails" : NULL;
}
#endif

#ifndef NO_RELEASE
void hipclaim_engine_release(hipclaim_plan* plan) {
  if (is(plan, "crashes_in_release")) abort();
  free(plan);
  --live_plans;
}
#endif

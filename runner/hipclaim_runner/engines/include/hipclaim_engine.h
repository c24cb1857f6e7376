/* What a shared library exports, to be tested with `hipclaim run --engine libfoo.so`.
 *
 * C99 or C++. There is nothing to link against. All calls come from one thread, on which the
 * device's context is current, and no exception may leave one. Text is UTF-8.
 *
 * Within one ABI version, structs only gain fields at their end, and new functions are optional.
 * hipclaim allocates every struct and zeroes it, so a library built today keeps working. A library
 * that uses a later field first checks that `size` reaches it.
 */
#ifndef HIPCLAIM_ENGINE_H
#define HIPCLAIM_ENGINE_H

#include <stddef.h>
#include <stdint.h>

#define HIPCLAIM_ABI_VERSION 1
#define HIPCLAIM_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { HIPCLAIM_OK = 0, HIPCLAIM_DECLINED = 1, HIPCLAIM_ERROR = 2 } hipclaim_status;

/* The library defines this struct as it likes. */
typedef struct hipclaim_plan hipclaim_plan;

/* It lives, with its texts, until the call returns. */
typedef struct {
  size_t size;
  const char* graph_json; /* hipDNN's JSON. */
  const char* device;     /* "amd", "nvidia", or "host", which is the CPU. */
  const char* arch;       /* Such as "gfx942" or "sm_90". An emulating "host" gives its GPU's. */
  const char* platform;   /* Such as "linux". */
  int32_t wave_size;
  int32_t max_block_threads;
  uint64_t max_shared_bytes;
  const char* solver; /* For `build`: the solver to use, or null for the library's own choice. */
} hipclaim_problem;

/* Zero is the usual value of each field that the library sets. */
typedef struct {
  size_t size;
  uint64_t workspace_bytes;
  const char* solver;       /* A name for the report. It must live as long as the plan. */
  int32_t nondeterministic; /* Executions may differ in their bits. */
  /* What costs the plan accuracy. Each declaration widens the bounds by a stated rule. */
  int32_t narrow_partial_sums;
  int32_t transform;
  int32_t approximate_functions;
  const char* rounded_operands; /* "tf32", "half" or "bfloat16". */
  int32_t one_pass_variance;
} hipclaim_plan_info;

/* Each array has `count` entries: one for each tensor that is not virtual, in order of uid. */
typedef struct {
  size_t size;
  size_t count;
  const int64_t* uids;
  void* const* buffers;  /* On the device. Those of host-wave64 and host-wave32 are the CPU's. */
  const double* scalars; /* A scalar's value, to pass to a kernel; NaN for any other tensor. */
  void* workspace;       /* Null if the plan asks for none. */
  void* stream;          /* A hipStream_t or a cudaStream_t. */
} hipclaim_execution;

/* Returns HIPCLAIM_ABI_VERSION. */
HIPCLAIM_EXPORT uint32_t hipclaim_engine_abi_version(void);

/* The name under which claims are kept, and the library's version for the report. */
HIPCLAIM_EXPORT const char* hipclaim_engine_name(void);
HIPCLAIM_EXPORT const char* hipclaim_engine_version(void);

/* Why the last call declined or failed. It must live until the next call. */
HIPCLAIM_EXPORT const char* hipclaim_engine_message(void);

/* HIPCLAIM_OK promises a correct result. No other function may decline. */
HIPCLAIM_EXPORT hipclaim_status hipclaim_engine_check(const hipclaim_problem* problem);

/* Optional. For a problem that `check` accepts: the name of each solver that applies, counted
 * from 0, and then null. A name must live until the next call. */
HIPCLAIM_EXPORT const char* hipclaim_engine_solver(const hipclaim_problem* problem, size_t index);

/* If it fails, it leaves nothing to release. */
HIPCLAIM_EXPORT hipclaim_status hipclaim_engine_build(const hipclaim_problem* problem,
                                                      hipclaim_plan** plan);

HIPCLAIM_EXPORT hipclaim_status hipclaim_engine_describe(const hipclaim_plan* plan,
                                                         hipclaim_plan_info* info);

/* Queues the work on the stream, and need not wait. A plan is executed on many sets of buffers. */
HIPCLAIM_EXPORT hipclaim_status hipclaim_engine_execute(hipclaim_plan* plan,
                                                        const hipclaim_execution* execution);

/* Called once for each plan, when its work is done. */
HIPCLAIM_EXPORT void hipclaim_engine_release(hipclaim_plan* plan);

#ifdef __cplusplus
}
#endif

#endif

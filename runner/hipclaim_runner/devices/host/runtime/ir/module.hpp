// What a rewritten module says of itself. rewrite/tables.py writes these.
#pragma once

#include "scheduler/launch.hpp"

namespace hipclaim {

struct Parameter {
  uint32_t size, alignment;
};

struct Kernel {
  const char* name;
  void (*entry)(void** arguments);
  const Parameter* parameters;
  uint32_t parameter_count;
  uint32_t most_threads;
  uint32_t shared_bytes;  // Those of its static arrays.
  uint32_t takes_partial_blocks;
};

struct Variable {
  const char* name;  // Null for dynamic shared memory.
  char* address;
  size_t size, gap;
  Space space;
};

struct Module {
  uint64_t stamp;  // That of the runtime for which it was built.
  const char* arch;
  const Kernel* kernels;
  const Variable* variables;
  uint32_t kernel_count, variable_count;
  int wave_size;
};

// Fills in what a kernel reads of its launch. Call it before `run_launch`.
void describe_launch(const Launch& wanted, size_t static_shared, size_t dynamic_shared);

}  // namespace hipclaim

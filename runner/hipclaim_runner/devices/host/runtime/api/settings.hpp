// How kernels are run, and what becomes of a fault.
#pragma once

#include "scheduler/launch.hpp"

namespace hipclaim {

// A lane's worker sets these through lane.cpp.
struct Settings {
  // Without one, a fault is printed and ends the process. With one, it is told of the first fault,
  // and calls fail until `status` is cleared. The kernel is null if the host's code made it.
  void (*on_fault)(Status status, const Report& fault, const char* kernel) = nullptr;
  Suspicions* suspicions = nullptr;
  double patience = 10;
  uint64_t launches = 0;  // How many kernels have run.
  Status status = Status::done;
  Policy races = Policy::fatal, unwritten = Policy::fatal;
  int reverse = false;
  int poison = 0xFF;
  bool has_replicas = false;  // As in `Launch`.
};

Settings& settings();

}  // namespace hipclaim

// Only this runtime has it.
HIPCLAIM_API const char* hipclaim_emulated_arch();

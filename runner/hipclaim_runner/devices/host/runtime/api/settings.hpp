// How kernels are run, and what becomes of a fault.
#pragma once

#include "scheduler/launch.hpp"

namespace hipclaim {

// A process that judges kernels, as a lane's worker does, sets these through `hipclaim_settings`.
struct Settings {
  // Without one, a fault is printed and ends the process. With one, the first fault is left there
  // and in `status`, and calls fail until `status` is cleared.
  Report* report = nullptr;
  // Told of the fault that is left in `report`. The kernel is null if the host's code made it.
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

// Only this runtime has these two.
HIPCLAIM_API hipclaim::Settings* hipclaim_settings();
HIPCLAIM_API const char* hipclaim_emulated_arch();

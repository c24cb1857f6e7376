// What a lane's worker asks of the runtime. emulated/runtime.py is the other side.
#include <stdio.h>
#include <stdlib.h>

#include "allocations.hpp"
#include "checks/shadow.hpp"
#include "modules.hpp"
#include "reports.hpp"
#include "settings.hpp"

namespace hipclaim {

// Mirrors `Fault` in devices/suspicions.py.
struct LaneFault {
  uintptr_t address;
  char kind[32], kernel[512], where[512], message[1024], note[512];
};

namespace {

LaneFault* lane_fault;
// The bits in which an engine's address of a buffer differs from the true one.
uintptr_t disguise;

// As `FindingKind` spells them.
const char* finding_kind(Status status) {
  switch (status) {
    case Status::race:
      return "race";
    case Status::divergent_barrier:
      return "divergent_barrier";
    case Status::illegal_access:
      return "illegal_access";
    case Status::misaligned_access:
      return "misaligned_access";
    case Status::shared_overrun:
      return "shared_overrun";
    case Status::stack_overflow:
      return "stack_overflow";
    case Status::division_by_zero:
      return "division_by_zero";
    case Status::trap:
      return "trap";
    case Status::unwritten_shared:
      return "unwritten_shared";
    case Status::no_progress:
      return "no_progress";
    case Status::out_of_memory:  // For the emulator's own records.
    case Status::unsupported:
      return "unsupported";
    default:
      return "device_error";
  }
}

template <size_t size>
void copy_text(char (&to)[size], const char* from) {
  snprintf(to, size, "%s", from ? from : "");
}

// At once, since a library may end the process when it sees the error.
void record_fault(Status status, const Report& fault, const char* kernel) {
  if (!lane_fault) return;
  const Allocation* near = allocation_near(fault.address);
  lane_fault->address = fault.address + (near ? near->region.shift : 0);
  copy_text(lane_fault->kernel, kernel);
  copy_text(lane_fault->where, fault.where);
  copy_text(lane_fault->message, fault.message);
  copy_text(lane_fault->note, fault.note);
  copy_text(lane_fault->kind, finding_kind(status));
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

// Returns the device's architecture, which is this one unless it had been settled before.
HIPCLAIM_API const char* hipclaim_lane_become(const char* arch) {
  const Lock lock(api_mutex());
  unsetenv("HIPCLAIM_GPUS");
  setenv("HIPCLAIM_ARCH", arch, true);
  const char* settled = hipclaim_emulated_arch();
  unsetenv("HIPCLAIM_ARCH");
  return settled;
}

// From now on a fault is left in `place`, and no longer ends the process.
HIPCLAIM_API void hipclaim_lane_watch(LaneFault* place) {
  const Lock lock(api_mutex());
  lane_fault = place;
  settings().on_fault = record_fault;
}

// Waits for all work. Afterwards no error stands, but for what has been left in the place.
HIPCLAIM_API void hipclaim_lane_settle() {
  (void)hipDeviceSynchronize();
  const Lock lock(api_mutex());
  if (const UncheckedLaunch& refused = unchecked_launch();
      lane_fault && !*lane_fault->kind && !refused.message.empty()) {
    copy_text(lane_fault->where, refused.where.c_str());
    copy_text(lane_fault->message, refused.message.c_str());
    copy_text(lane_fault->kind, "device_error");
  }
  forget_unchecked_launch();
  settings().status = Status::done;
  (void)hipGetLastError();
}

HIPCLAIM_API bool hipclaim_lane_checks_all() {
  return settings().races == Policy::fatal && settings().unwritten == Policy::fatal;
}

HIPCLAIM_API void hipclaim_lane_keep_within(size_t memory_bytes) { limit_shadow(memory_bytes); }

HIPCLAIM_API void hipclaim_lane_schedule(int reverse, int poison) {
  settings().reverse = reverse;
  settings().poison = poison;
}

// With a place for hints, the next launches are Triton's. With null they are HIP's again.
HIPCLAIM_API void hipclaim_lane_expect_replicas(Suspicions* hints) {
  settings().has_replicas = hints;
  settings().suspicions = hints;
}

HIPCLAIM_API uint64_t hipclaim_lane_launches() { return settings().launches; }

// Memory of the runner's. If it `is_guarded`, nothing else lies within `guard_bytes` of it.
HIPCLAIM_API void hipclaim_lane_add_memory(uintptr_t address, size_t size, bool is_guarded) {
  const Lock lock(api_mutex());
  const uintptr_t begin = address ^ disguise;
  const Region region{begin, size, Space::global, nullptr, intptr_t(address - begin)};
  add_region(region, is_guarded ? Memory::device : Memory::variable).owner = Owner::mapping;
}

HIPCLAIM_API void hipclaim_lane_remove_memory(uintptr_t address) {
  const Lock lock(api_mutex());
  remove_region(address ^ disguise);
}

// Before any memory is added. It then has addresses that the host cannot touch, as a GPU's has: the
// true ones, with the bits flipped that this returns. Linux maps nothing so far below its mappings.
HIPCLAIM_API uintptr_t hipclaim_lane_hide_memory() {
  watch_host_accesses();
  return disguise = uintptr_t{1} << 46;
}

// Returns how many parameters the kernel has.
HIPCLAIM_API unsigned hipclaim_lane_describe(hipFunction_t function, unsigned* most_threads,
                                             unsigned* shared_bytes) {
  *most_threads = function->kernel->most_threads;
  *shared_bytes = function->kernel->shared_bytes;
  return function->kernel->parameter_count;
}

HIPCLAIM_API unsigned hipclaim_lane_parameter_bytes(hipFunction_t function, unsigned position) {
  return function->kernel->parameters[position].size;
}

// The targets for which the loaded kernels were built, with spaces between them.
HIPCLAIM_API const char* hipclaim_lane_targets() {
  const Lock lock(api_mutex());
  static std::string& targets = *new std::string;
  targets.clear();
  for (const Module* module : modules())
    if (module->kernel_count) targets += module->arch + std::string(" ");
  return targets.c_str();
}

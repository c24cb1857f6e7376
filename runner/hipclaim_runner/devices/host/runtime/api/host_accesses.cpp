// The host's code using device memory, memory that it has freed, or the results of work for which
// it has not waited. All lie in pages that fault.
#include <signal.h>
#include <ucontext.h>

#include "allocations.hpp"
#include "reports.hpp"
#include "stream_order.hpp"

namespace hipclaim {
namespace {

struct sigaction earlier_action;

void on_host_fault(int number, siginfo_t* info, void* context) {
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  const Lock lock(api_mutex());
  if (const Allocation* near = allocation_near(address); near && near->is_guarded()) {
    const greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const bool writes = registers[REG_ERR] & 2;
    void* const instruction = reinterpret_cast<void*>(registers[REG_RIP]);
    if (near->is_for_both_sides() && live_allocation_at(info->si_addr))
      return note_early_access(address, writes, instruction);
    const char* what =
        near->region.space == Space::freed ? "use after free: the host %s a freed allocation"
        : near->kind == Memory::device
            ? "the host %s device memory, which needs hipMemcpy or a managed allocation"
            : "the host %s outside an allocation";
    const std::string cause = text(what, writes ? "writes" : "reads");
    host_fault(Status::illegal_access,
               text("%s, at offset %td of its %zu bytes", cause.c_str(),
                    ptrdiff_t(address - near->region.begin), near->region.size),
               instruction);
  }
  // The instruction is repeated, and faults for whoever handled that before.
  sigaction(number, &earlier_action, nullptr);
  if (info->si_code <= 0) raise(number);
}

}  // namespace

void watch_host_accesses() {
  static bool is_watching;
  if (std::exchange(is_watching, true)) return;
  struct sigaction action{};
  action.sa_sigaction = on_host_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &earlier_action);
}

}  // namespace hipclaim

// The launch itself, and every way in which one ends early. The process survives them all.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include "runtime.hpp"

namespace hipclaim {
namespace {

constexpr int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
constexpr int signal_count = sizeof signals / sizeof *signals;

pthread_mutex_t one_launch = PTHREAD_MUTEX_INITIALIZER;
pthread_t launcher;
sigjmp_buf abandon;
Report* report;
volatile Status ending;
struct sigaction previous_actions[signal_count];
stack_t previous_stack;
char signal_stack[128 << 10];

const char* kind_of_access([[maybe_unused]] const ucontext_t* context) {
#ifdef __x86_64__
  constexpr int by_user = 4, was_write = 2;
  const auto page_fault = context->uc_mcontext.gregs[REG_ERR];
  if (page_fault & by_user) return page_fault & was_write ? "write" : "read";
#endif
  return "access";
}

void on_signal(int number, siginfo_t* info, void* context) {
  if (!pthread_equal(pthread_self(), launcher)) {
    // Not a kernel's: it comes again, to whoever handled it before.
    for (int i = 0; i < signal_count; ++i)
      if (signals[i] == number) sigaction(number, &previous_actions[i], nullptr);
    raise(number);
    return;
  }
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  if (number == SIGFPE)
    fail(Status::division_by_zero, 0,
         "integer division by zero, or of the lowest integer by -1 (a GPU does not stop for it, "
         "and goes on with an undefined value)");
  if (number != SIGSEGV && number != SIGBUS)
    fail(Status::trap, 0, "trap: the kernel aborted, or reached code marked as unreachable");
  if (info->si_code == SI_KERNEL)
    fail(Status::illegal_access, UINTPTR_MAX,
         "illegal access through a wild or misaligned pointer");
  if (in_stacks(address))
    fail(Status::stack_overflow, 0,
         "stack overflow: a thread has 512 KiB for its locals and calls");
  fail(Status::illegal_access, address, "illegal %s at address 0x%zx",
       kind_of_access(static_cast<ucontext_t*>(context)), size_t{address});
}

// Ours only while a kernel runs, so that the program's own handlers are left as they were.
void catch_signals() {
  launcher = pthread_self();
  stack_t stack{};
  stack.ss_sp = signal_stack;
  stack.ss_size = sizeof signal_stack;
  sigaltstack(&stack, &previous_stack);
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (int i = 0; i < signal_count; ++i) sigaction(signals[i], &action, &previous_actions[i]);
}

void restore_signals() {
  for (int i = 0; i < signal_count; ++i) sigaction(signals[i], &previous_actions[i], nullptr);
  sigaltstack(&previous_stack, nullptr);
}

}  // namespace

void fail(Status status, uintptr_t address, const char* format, ...) {
  char cause[sizeof report->message - 128];
  va_list values;
  va_start(values, format);
  vsnprintf(cause, sizeof cause, format, values);
  va_end(values);
  const Index thread = hipclaim_thread_index, block = hipclaim_block_index;
  snprintf(report->message, sizeof report->message,
           "%s, in thread (%u, %u, %u) of block (%u, %u, %u)", cause, thread.x, thread.y, thread.z,
           block.x, block.y, block.z);
  report->address = address;
  ending = status;
  siglongjmp(abandon, 1);
}

}  // namespace hipclaim

using namespace hipclaim;

HIPCLAIM_API Status hipclaim_launch(const void* request, Report* failure) {
  pthread_mutex_lock(&one_launch);
  memcpy(&launch, request, sizeof launch);
  report = failure;
  catch_signals();
  ending = Status::done;
  if (!sigsetjmp(abandon, 0)) run_grid();
  const Status status = ending;
  end_wait();
  restore_signals();
  fflush(stdout);
  pthread_mutex_unlock(&one_launch);
  return status;
}

HIPCLAIM_API void hipclaim_assert_fail(const char* condition, const char* file, unsigned line,
                                       const char*) {
  fail(Status::trap, 0, "assertion `%s` failed at %s:%u", condition, file, line);
}

// What the alignment sanitizer passes to its handler, under both compilers.
struct Misalignment {
  const char* file;
  uint32_t line, column;
  const void* type;
  unsigned char log_alignment;
};

HIPCLAIM_API void __ubsan_handle_type_mismatch_v1(const Misalignment* access, uintptr_t address) {
  // A GPU keeps local arrays in registers, where alignment means nothing.
  if (in_stacks(address)) return;
  fail(Status::misaligned_access, address,
       "misaligned access at address 0x%zx, which needs %d-byte alignment, at %s:%u",
       size_t{address}, 1 << access->log_alignment, access->file, access->line);
}

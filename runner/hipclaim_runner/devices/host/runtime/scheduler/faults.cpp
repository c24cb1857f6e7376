// The launch itself, and every way in which one ends early. The process survives them all.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <ucontext.h>

#include "block.hpp"
#include "checks/unwritten.hpp"
#include "checks/waits.hpp"

namespace hipclaim {

Launch launch;
Report report;

namespace {

constexpr int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
constexpr int signal_count = sizeof signals / sizeof *signals;

pthread_mutex_t one_launch = PTHREAD_MUTEX_INITIALIZER;
pthread_t launcher;
sigjmp_buf* abandon;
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

// It comes again, to whoever handled it before: a faulting instruction is simply repeated.
void pass_on(int number, const siginfo_t* info) {
  for (int i = 0; i < signal_count; ++i)
    if (signals[i] == number) sigaction(number, &previous_actions[i], nullptr);
  if (info->si_code <= 0 || number == SIGTRAP) raise(number);
}

void on_signal(int number, siginfo_t* info, void* context) {
  if (!pthread_equal(pthread_self(), launcher)) return pass_on(number, info);
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  if (number == SIGFPE) fail_division(nullptr);
  if (number != SIGSEGV && number != SIGBUS)
    fail(Status::trap, {}, "trap: the kernel aborted, or reached code marked as unreachable");
  if (info->si_code == SI_KERNEL)
    fail(Status::illegal_access, {nullptr, UINTPTR_MAX},
         "illegal access through a wild or misaligned pointer");
  if (in_stacks(address))
    fail(Status::stack_overflow, {source_of(*hipclaim_thread, nullptr)},
         "stack overflow: a thread has 512 KiB for its locals and calls");
  fail(Status::illegal_access, {nullptr, address}, "illegal %s at address 0x%zx",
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

void fail(Status status, Culprit culprit, const char* format, ...) {
  char cause[sizeof report.message - 128];
  va_list values;
  va_start(values, format);
  vsnprintf(cause, sizeof cause, format, values);
  va_end(values);
  const Index thread = hipclaim_thread_index, block = hipclaim_block_index;
  snprintf(report.message, sizeof report.message,
           "%s, in thread (%u, %u, %u) of block (%u, %u, %u)", cause, thread.x, thread.y, thread.z,
           block.x, block.y, block.z);
  report.where[0] = 0;
  if (const Site* site = culprit.site ? source_of(*hipclaim_thread, culprit.site) : nullptr)
    snprintf(report.where, sizeof report.where, "%s:%d", site->file, site->line);
  report.address = culprit.address;
  ending = status;
  siglongjmp(*abandon, 1);
}

void fail_division(const Site* site) {
  fail(Status::division_by_zero, {site},
       "integer division by zero, or of the lowest integer by -1 (a GPU does not stop for it, "
       "and goes on with an undefined value)");
}

Status attempt(void (*work)()) {
  sigjmp_buf here, *const outer = abandon;
  abandon = &here;
  if (!sigsetjmp(here, 0)) {
    work();
    ending = Status::done;
  }
  abandon = outer;
  return ending;
}

Status run_launch(const Launch& wanted, Report& outcome) {
  pthread_mutex_lock(&one_launch);
  launch = wanted;
  hipclaim_thread = nullptr;
  report.note[0] = 0;
  catch_signals();
  const Status status = attempt(run_grid);
  if (status == Status::illegal_access || status == Status::shared_overrun) note_unwritten_read();
  end_wait();
  restore_signals();
  fflush(stdout);
  if (status != Status::done) outcome = report;
  pthread_mutex_unlock(&one_launch);
  return status;
}

}  // namespace hipclaim

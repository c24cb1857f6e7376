#include "reports.hpp"

#include <cxxabi.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "settings.hpp"

namespace hipclaim {
namespace {

// As for hipclaim's commands.
constexpr int found_wrong = 1, could_not_work = 2;

[[noreturn]] void end_with(int status, const std::string& where, const std::string& lines) {
  fflush(nullptr);
  fprintf(stderr, "%s: error: %s\n", where.empty() ? "hipclaim" : where.c_str(), lines.c_str());
  _exit(status);
}

hipError_t deliver(Status status, const Report& fault, const char* kernel) {
  if (Settings& now = settings(); now.on_fault) {
    if (now.status == Status::done) {
      now.status = status;
      now.on_fault(status, fault, kernel);
    }
    return standing_fault();
  }
  const bool is_ours = status == Status::unsupported || status == Status::out_of_memory;
  const std::string note = fault.note[0] ? text("\n  note: %s", fault.note) : "";
  const std::string context = kernel ? text("the kernel %s", kernel) : "the host's code";
  end_with(is_ours ? could_not_work : found_wrong, fault.where,
           text("%s%s\n  in %s, on hipclaim's emulator of %s", fault.message, note.c_str(),
                context.c_str(), hipclaim_emulated_arch()));
}

__attribute__((destructor)) void judge_unchecked_launch() {
  const UncheckedLaunch& refused = unchecked_launch();
  if (!refused.message.empty())
    end_with(found_wrong, refused.where, refused.message + "; the program never checked for that");
}

}  // namespace

std::string text(const char* format, ...) {
  char made[2048];
  va_list values;
  va_start(values, format);
  vsnprintf(made, sizeof made, format, values);
  va_end(values);
  return made;
}

// They would push the cause out of a message.
static std::string without_long_parameters(const std::string& name) {
  if (name.size() <= 100 || name.back() != ')') return name;
  size_t start = name.size();
  for (int depth = 0; start-- && (depth += (name[start] == ')') - (name[start] == '('));) continue;
  return start < name.size() ? name.substr(0, start) + "(...)" : name;
}

const char* demangled(const char* symbol) {
  auto [known, is_new] = lasting<std::map<std::string, std::string>>().emplace(symbol, symbol);
  if (is_new && known->first.rfind("_Z", 0) == 0)
    if (char* plain = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)) {
      known->second = without_long_parameters(plain);
      free(plain);
    }
  return known->second.c_str();
}

void warn(const std::string& message) { fprintf(stderr, "hipclaim: %s\n", message.c_str()); }

void give_up(const std::string& message) { end_with(could_not_work, "", message); }

hipError_t kernel_fault(Status status, const Report& fault, const char* kernel) {
  return deliver(status, fault, kernel);
}

hipError_t host_fault(Status status, const std::string& message, void* instruction) {
  Report fault{};
  host_line(instruction).copy(fault.where, sizeof fault.where - 1);
  message.copy(fault.message, sizeof fault.message - 1);
  return deliver(status, fault, nullptr);
}

hipError_t standing_fault() {
  switch (settings().status) {
    case Status::done:
      return hipSuccess;
    case Status::illegal_access:
    case Status::shared_overrun:
      return hipErrorIllegalAddress;
    case Status::unsupported:
      return hipErrorNotSupported;
    default:
      return hipErrorLaunchFailure;
  }
}

UncheckedLaunch& unchecked_launch() { return lasting<UncheckedLaunch>(); }

void note_unchecked_launch(const std::string& message) {
  if (auto& first = unchecked_launch(); first.message.empty()) first = {host_line(), message};
}

void forget_unchecked_launch() { unchecked_launch().message.clear(); }

}  // namespace hipclaim

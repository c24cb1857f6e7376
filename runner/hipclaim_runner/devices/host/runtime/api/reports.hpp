// Telling the user of a fault.
#pragma once

#include "api.hpp"

namespace hipclaim {

std::string text(const char* format, ...) __attribute__((format(printf, 1, 2)));

// A C++ symbol as the source spells it. The result lasts.
const char* demangled(const char* symbol);

void warn(const std::string& message);

// For what makes it impossible to go on at all.
[[noreturn]] void give_up(const std::string& message);

// These end the process, unless the settings have `on_fault`. They then return an error.
hipError_t kernel_fault(Status status, const Report& fault, const char* kernel);
hipError_t host_fault(Status status, const std::string& message, void* instruction = nullptr);

// The error of a fault that the settings hold; or success.
hipError_t standing_fault();

// A GPU only refuses such a launch. So it is a fault once the program has ended without asking.
struct UncheckedLaunch {
  std::string where, message;  // The message is empty if there is none.
};

UncheckedLaunch& unchecked_launch();
void note_unchecked_launch(const std::string& message);
void forget_unchecked_launch();

// host_lines.cpp: FILE:LINE of the host's code that has called or faulted, if that can be found.
std::string host_line(void* faulting_instruction = nullptr);

// Whether the code that has called the runtime is sure to ignore what it returns.
bool host_drops_result();

}  // namespace hipclaim

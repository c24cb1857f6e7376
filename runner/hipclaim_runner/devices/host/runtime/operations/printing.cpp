// printf, and the message of a failed assert. HIP's headers begin a message, add the format and
// each argument to it, and say which is the last.
#include <stdio.h>

#include <deque>
#include <string>
#include <utility>

#include "checks/unwritten.hpp"
#include "operation.hpp"

namespace hipclaim {
namespace {

struct Argument {
  uint64_t bits;
  std::string text;  // If it is a string.
};

// A message is known by its last part. Parts never change, and are kept until the next launch, so a
// block that is taken back to the middle of a message can finish it again.
struct Part {
  const Part* previous;  // Null for the first, which holds the stream.
  Argument argument;
};

const Part* add_part(const Part* previous, Argument argument) {
  static auto& parts = *new std::deque<Part>;
  static uint64_t launch_of_parts;
  if (std::exchange(launch_of_parts, launch_began) != launch_began) parts.clear();
  return &parts.emplace_back(Part{previous, std::move(argument)});
}

template <class T>
std::string formatted(const std::string& format, T value) {
  std::string text(snprintf(nullptr, 0, format.c_str(), value), 0);
  snprintf(text.data(), text.size() + 1, format.c_str(), value);
  return text;
}

std::string converted(const std::string& format, const Argument& argument) {
  const char letter = format.back();
  if (letter == 's') return formatted(format, argument.text.c_str());
  if (strchr("aAeEfFgG", letter))
    return formatted(format, __builtin_bit_cast(double, argument.bits));
  return formatted(format, argument.bits);
}

// The format comes first.
std::string text_of(const std::deque<Argument>& arguments) {
  auto next = arguments.begin() + 1;
  const auto end = arguments.end();
  std::string text;
  for (const char* at = arguments[0].text.c_str(); *at; ++at) {
    if (*at != '%' || *++at == '%') {
      text += *at;
      continue;
    }
    std::string format = "%";
    for (; *at && strchr("-+ #0123456789.*hljzt", *at); ++at)
      format += *at == '*' && next != end ? std::to_string(int(next++->bits)) : std::string(1, *at);
    if (!*at || !strchr("aAcdeEfFgGiopsuxX", *at) || next == end) break;
    text += converted(format + *at, *next++);
  }
  return text;
}

void begin_message(Call& call, FILE* stream) {
  call.result().as<const Part*>() = add_part(nullptr, {reinterpret_cast<uintptr_t>(stream)});
}

// The result is the message so far; or, at its end, how many characters were printed.
void go_on(Call& call, const Part* part, bool is_last) {
  call.result().as<const Part*>() = part;
  if (!is_last) return;
  std::deque<Argument> arguments;
  for (; part->previous; part = part->previous) arguments.push_front(part->argument);
  const std::string text = text_of(arguments);
  if (journal_output(text.data(), text.size()))
    fwrite(text.data(), 1, text.size(), reinterpret_cast<FILE*>(part->argument.bits));
  call.result().as<uint64_t>() = text.size();
}

// The message, the string, its size, and whether it is the last.
void append_string(Call& call) {
  const auto address = call[1].as<uintptr_t>();
  const void* text = address ? call.memory(address, call[2].as<size_t>(), access::reads) : "(null)";
  const Argument argument{address, static_cast<const char*>(text)};
  go_on(call, add_part(call[0].as<const Part*>(), argument), call[3].as());
}

// The message, how many of the next seven are arguments, and whether they are the last.
void append_numbers(Call& call) {
  const Part* part = call[0].as<const Part*>();
  for (uint32_t at = 0; at < call[1].as(); ++at)
    part = add_part(part, {call[2 + at].as<uint64_t>()});
  go_on(call, part, call[9].as());
}

}  // namespace

LANE_OPERATION(ockl_printf_begin) { begin_message(call, stdout); }
LANE_OPERATION(ockl_fprintf_stderr_begin) { begin_message(call, stderr); }
LOAD_OPERATION(ockl_printf_append_string_n) { append_string(call); }
LOAD_OPERATION(ockl_fprintf_append_string_n) { append_string(call); }
LANE_OPERATION(ockl_printf_append_args) { append_numbers(call); }
LANE_OPERATION(ockl_fprintf_append_args) { append_numbers(call); }

}  // namespace hipclaim

// What binutils can tell of the host's code. It is asked only once something has gone wrong.
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "reports.hpp"

namespace hipclaim {
namespace {

// An instruction, as a file has it.
struct Caller {
  std::string quoted_path;
  size_t offset;
};

std::string for_shell(const std::string& word) {
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

std::vector<std::string> output_of(const std::string& command) {
  std::vector<std::string> lines;
  FILE* output = popen((command + " 2>/dev/null").c_str(), "r");
  for (char line[4096]; output && fgets(line, sizeof line, output);)
    lines.emplace_back(line, strcspn(line, "\n"));
  if (output) pclose(output);
  return lines;
}

bool has_any(const std::string& line, std::initializer_list<const char*> parts) {
  for (const char* part : parts)
    if (line.find(part) != line.npos) return true;
  return false;
}

// Where each caller outside the runtime and the C library goes on, innermost first.
std::vector<Caller> callers(void* faulting_instruction) {
  void* frames[32];
  Dl_info own, symbol;
  dladdr(reinterpret_cast<void*>(callers), &own);
  std::vector<Caller> places;
  for (int at = 0, count = backtrace(frames, std::size(frames)); at < count; ++at) {
    link_map* library;
    if (!dladdr1(frames[at], &symbol, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP))
      continue;
    const std::string path = *library->l_name ? library->l_name : text("/proc/%d/exe", getpid());
    if (symbol.dli_fbase == own.dli_fbase || has_any(path, {"/libc.so", "/ld-linux"})) continue;
    const size_t offset = reinterpret_cast<uintptr_t>(frames[at]) - library->l_addr;
    places.push_back({for_shell(path), offset + (frames[at] == faulting_instruction)});
  }
  return places;
}

}  // namespace

std::string host_line(void* faulting_instruction) {
  for (const auto& [path, offset] : callers(faulting_instruction))
    for (const auto& line : output_of("addr2line -i -e " + path + text(" %zx", offset - 1)))
      if (!has_any(line, {"??", ":?", "/include/hip/", "/include/c++/", "/sysdeps/", "/csu/"}))
        return line.substr(0, line.find(" (discriminator"));
  return "";
}

// The result is in %eax. Any doubt, such as a jump, counts as a use.
bool host_drops_result() {
  const std::vector<Caller> places = callers(nullptr);
  if (places.empty()) return false;
  const auto& [path, offset] = places[0];
  const std::string range = text("--start-address=%zu --stop-address=%zu ", offset, offset + 96);
  for (const std::string& line : output_of("objdump -d --no-show-raw-insn " + range + path)) {
    if (line.find(":\t") == line.npos) continue;
    const std::string code = line.substr(0, line.find_first_of("#<"));
    const std::string sources = code.substr(0, code.rfind(','));
    const std::string target = code.substr(sources.size(), strlen(",%eax"));
    const bool sets = target == ",%eax" || target == ",%rax";
    if (has_any(code, {"\txor    %eax,%eax"})) return true;
    if (has_any(sources, {"%eax", "%rax", "%ax", "%al", "%ah", "\tj", "\tret", "\tcl"}))
      return false;
    if (has_any(code, {"\tcall"}) || (sets && has_any(code, {"\tmov", "\tlea"}))) return true;
    if (has_any(code, {"%eax", "%rax", "%ax", "%al", "%ah"})) return false;
  }
  return false;
}

}  // namespace hipclaim

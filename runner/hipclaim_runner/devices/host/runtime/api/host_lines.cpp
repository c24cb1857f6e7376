// The source line of the host's code, from binutils' addr2line.
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

#include "reports.hpp"

namespace hipclaim {
namespace {

std::string for_shell(const std::string& word) {
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

bool is_users(const std::string& line) {
  for (const char* part : {"??", ":?", "/include/hip/", "/include/c++/", "/sysdeps/", "/csu/"})
    if (line.find(part) != line.npos) return false;
  return true;
}

std::string line_at(char* instruction) {
  Dl_info symbol, own;
  link_map* library;
  dladdr(reinterpret_cast<void*>(line_at), &own);
  if (!dladdr1(instruction, &symbol, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP))
    return "";
  const std::string path = *library->l_name ? library->l_name : text("/proc/%d/exe", getpid());
  if (symbol.dli_fbase == own.dli_fbase || path.find("/libc.so") != path.npos) return "";
  const size_t offset = reinterpret_cast<uintptr_t>(instruction) - library->l_addr;
  FILE* lines = popen(
      text("addr2line -i -e %s %zx 2>/dev/null", for_shell(path).c_str(), offset).c_str(), "r");
  std::string found;
  for (char line[1024]; lines && fgets(line, sizeof line, lines);)
    if (found.empty() && is_users(line)) found = line;
  if (lines) pclose(lines);
  return found.substr(0, std::min(found.find(" (discriminator"), found.find('\n')));
}

}  // namespace

std::string host_line(void* faulting_instruction) {
  void* frames[24];
  for (int at = 0, count = backtrace(frames, std::size(frames)); at < count; ++at) {
    // A return address belongs to what follows the call.
    char* instruction = static_cast<char*>(frames[at]) - (frames[at] != faulting_instruction);
    if (const std::string line = line_at(instruction); !line.empty()) return line;
  }
  return "";
}

}  // namespace hipclaim

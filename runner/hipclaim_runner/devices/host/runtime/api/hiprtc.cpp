// Compiling at run time. devices/host/hiprtc.py does the work, in a folder that both sides use.
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "device.hpp"
#include "reports.hpp"

struct _hiprtcProgram {
  std::string name, source;
  std::vector<std::string> headers;  // Each one's name, and then its text.
  std::map<std::string, std::string> lowered;
  std::string log, code;
};

namespace hipclaim {
namespace {

namespace files = std::filesystem;
using Programs = Handles<_hiprtcProgram>;

std::string content_of(const files::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

void write_list(const files::path& path, const std::vector<std::string>& words) {
  std::ofstream file(path, std::ios::binary);
  for (const std::string& word : words) file << word << '\0';
}

files::path own_prefix() {
  Dl_info library;
  dladdr(reinterpret_cast<void*>(own_prefix), &library);
  std::error_code ignored;
  return files::weakly_canonical(library.dli_fname, ignored).parent_path().parent_path();
}

// What it prints is the log. The files that it leaves tell how it fared, since a program may ignore
// its children.
void run_compiler(const files::path& folder) {
  std::string python = content_of(own_prefix() / "interpreter");
  std::string words[] = {python, "-Pm", "hipclaim_runner.devices.host.hiprtc", folder,
                         own_prefix()};
  char* arguments[std::size(words) + 1] = {};
  std::transform(std::begin(words), std::end(words), arguments,
                 [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (folder / "log").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child;
  const int error = posix_spawn(&child, python.c_str(), &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error)
    std::ofstream(folder / "log") << "hiprtc cannot start hipclaim with `" << python
                                  << "`: " << strerror(error) << "; run hipclaim setup";
  while (!error && waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

// An expression may be the name, its address, or a call with the address as its argument.
std::string bare_name(std::string expression) {
  if (const size_t open = expression.find('('); open != expression.npos && expression.back() == ')')
    expression = expression.substr(open + 1, expression.size() - open - 2);
  return expression.substr(std::min(expression.find_first_not_of("& "), expression.size()));
}

hiprtcResult compile(_hiprtcProgram& program, const std::vector<std::string>& options) {
  const char* const temporary = getenv("TMPDIR");
  std::string name =
      std::string(temporary && *temporary ? temporary : "/tmp") + "/hipclaim-hiprtc-XXXXXX";
  if (!mkdtemp(name.data()))
    return program.log = name + ": " + strerror(errno), HIPRTC_ERROR_INTERNAL_ERROR;
  const files::path folder = name;
  std::vector<std::string> names;
  for (const auto& [expression, symbol] : program.lowered) names.push_back(expression);
  write_list(folder / "unit", {program.name, program.source});
  write_list(folder / "headers", program.headers);
  write_list(folder / "options", options);
  write_list(folder / "names", names);
  run_compiler(folder);

  program.log = content_of(folder / "log");
  program.code = content_of(folder / "code");
  std::istringstream symbols(content_of(folder / "symbols"));
  for (auto& [expression, symbol] : program.lowered) std::getline(symbols, symbol);
  std::error_code ignored;
  const bool is_sources_fault = files::exists(folder / "refused", ignored);
  files::remove_all(folder, ignored);
  if (!program.code.empty()) return HIPRTC_SUCCESS;
  if (is_sources_fault) return HIPRTC_ERROR_COMPILATION;
  (void)api([&] {
    return host_fault(Status::unsupported,
                      program.log.substr(0, program.log.find_last_not_of('\n') + 1));
  });
  return HIPRTC_ERROR_INTERNAL_ERROR;
}

bool is_program(hiprtcProgram program) {
  const Lock lock(api_mutex());
  return Programs::has(program);
}

// Each program is for one thread at a time, and several may compile at once.
template <class Place, class Body>
hiprtcResult on_program(hiprtcProgram program, Place* needed, Body body) {
  if (!is_program(program)) return HIPRTC_ERROR_INVALID_PROGRAM;
  if (!needed) return HIPRTC_ERROR_INVALID_INPUT;
  if constexpr (std::is_void_v<decltype(body())>)
    return body(), HIPRTC_SUCCESS;
  else
    return body();
}

hiprtcResult refuse_linking(const char* function) {
  (void)api([&] { return unsupported(function); });
  return HIPRTC_ERROR_LINKING;
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

hiprtcResult hiprtcVersion(int* major, int* minor) {
  if (!major || !minor) return HIPRTC_ERROR_INVALID_INPUT;
  *major = 9, *minor = 0;  // In every release of AMD's.
  return HIPRTC_SUCCESS;
}

const char* hiprtcGetErrorString(hiprtcResult result) {
#define NAMED(name)   \
  case HIPRTC_##name: \
    return "HIPRTC_" #name
  switch (result) {
    NAMED(SUCCESS);
    NAMED(ERROR_OUT_OF_MEMORY);
    NAMED(ERROR_PROGRAM_CREATION_FAILURE);
    NAMED(ERROR_INVALID_INPUT);
    NAMED(ERROR_INVALID_PROGRAM);
    NAMED(ERROR_INVALID_OPTION);
    NAMED(ERROR_COMPILATION);
    NAMED(ERROR_BUILTIN_OPERATION_FAILURE);
    NAMED(ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION);
    NAMED(ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION);
    NAMED(ERROR_NAME_EXPRESSION_NOT_VALID);
    NAMED(ERROR_INTERNAL_ERROR);
    NAMED(ERROR_LINKING);
  }
#undef NAMED
  return "Invalid HIPRTC error code";
}

// HIP 7 made these constant.
using Texts = std::conditional_t<(HIP_VERSION_MAJOR < 7), const char**, const char* const*>;

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char* name,
                                 int count, Texts headers, Texts header_names) {
  if (!program) return HIPRTC_ERROR_INVALID_PROGRAM;
  if (!source || !*source || count < 0 || (count && !(headers && header_names)))
    return HIPRTC_ERROR_INVALID_INPUT;
  _hiprtcProgram made{name && *name ? name : "CompileSource", source};
  for (int at = 0; at < count; ++at) {
    if (!headers[at] || !header_names[at] || !*header_names[at]) return HIPRTC_ERROR_INVALID_INPUT;
    made.headers.insert(made.headers.end(), {header_names[at], headers[at]});
  }
  const Lock lock(api_mutex());
  *program = Programs::create(std::move(made));
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) {
  if (!program) return HIPRTC_ERROR_INVALID_INPUT;
  const Lock lock(api_mutex());
  return Programs::destroy(*program) ? HIPRTC_ERROR_INVALID_PROGRAM : HIPRTC_SUCCESS;
}

hiprtcResult hiprtcAddNameExpression(hiprtcProgram program, const char* expression) {
  return on_program(program, expression && *expression ? expression : nullptr, [&] {
    if (!program->code.empty()) return HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION;
    program->lowered[bare_name(expression)];
    return HIPRTC_SUCCESS;
  });
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, Texts options) {
  if (!is_program(program)) return HIPRTC_ERROR_INVALID_PROGRAM;
  if (count < 0 || (count && (!options || std::count(options, options + count, nullptr))))
    return HIPRTC_ERROR_INVALID_INPUT;
  std::vector<std::string> words(options, options + count);
  (void)api([&] { words.insert(words.begin(), architecture().name); });
  return compile(*program, words);
}

hiprtcResult hiprtcGetLoweredName(hiprtcProgram program, const char* expression,
                                  const char** symbol) {
  return on_program(program, expression ? symbol : nullptr, [&] {
    const auto found = program->lowered.find(bare_name(expression));
    if (found == program->lowered.end() || found->second.empty())
      return HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
    *symbol = found->second.c_str();
    return HIPRTC_SUCCESS;
  });
}

// As AMD's, an empty log has no size. Any other has its zero byte here, which callers count on.
hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* size) {
  return on_program(program, size, [&] { *size = program->log.size() + !program->log.empty(); });
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log) {
  return on_program(program, log, [&] {
    memcpy(log, program->log.c_str(), program->log.size() + !program->log.empty());
  });
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* size) {
  return on_program(program, size, [&] { *size = program->code.size(); });
}

hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code) {
  return on_program(program, code,
                    [&] { memcpy(code, program->code.data(), program->code.size()); });
}

hiprtcResult hiprtcGetBitcode(hiprtcProgram, char*) { return refuse_linking(__func__); }
hiprtcResult hiprtcGetBitcodeSize(hiprtcProgram, size_t*) { return refuse_linking(__func__); }
hiprtcResult hiprtcLinkComplete(hiprtcLinkState, void**, size_t*) {
  return refuse_linking(__func__);
}
hiprtcResult hiprtcLinkDestroy(hiprtcLinkState) { return refuse_linking(__func__); }

hiprtcResult hiprtcLinkCreate(unsigned, hipJitOption*, void**, hiprtcLinkState*) {
  return refuse_linking(__func__);
}

hiprtcResult hiprtcLinkAddFile(hiprtcLinkState, hipJitInputType, const char*, unsigned,
                               hipJitOption*, void**) {
  return refuse_linking(__func__);
}

hiprtcResult hiprtcLinkAddData(hiprtcLinkState, hipJitInputType, void*, size_t, const char*,
                               unsigned, hipJitOption*, void**) {
  return refuse_linking(__func__);
}

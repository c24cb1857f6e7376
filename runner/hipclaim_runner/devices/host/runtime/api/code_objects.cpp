// Modules that a program loads. What `--genco` makes is a shared library of device code alone.
#include <dlfcn.h>
#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "modules.hpp"
#include "reports.hpp"

struct ihipModule_t {
  // The loader knows a library by its path, so the file stays open while it is loaded.
  int file;
  void* library;
  std::vector<const hipclaim::Module*> parts;
  std::map<const hipclaim::Kernel*, hipFunction_t> functions;
};

namespace hipclaim {
namespace {

using CodeObjects = Handles<ihipModule_t>;

bool starts_with(const void* image, const char* magic) {
  return !strncmp(static_cast<const char*>(image), magic, strlen(magic));
}

// Kernels reach a `__managed__` variable through a pointer, which bears its name.
void connect_managed(const Module& module) {
  for (const Variable* at = module.variables; at < module.variables + module.variable_count; ++at)
    if (const Variable* storage = managed_storage(module, at->name))
      memcpy(at->address, &storage->address, sizeof storage->address);
}

hipError_t load(hipModule_t* loaded, const void* image, size_t most_bytes) {
  const auto& header = *static_cast<const Elf64_Ehdr*>(image);
  const bool is_elf = most_bytes >= sizeof header && starts_with(image, ELFMAG);
  if (starts_with(image, "__CLANG_OFFLOAD_BUNDLE__") || starts_with(image, "CCOB") ||
      (is_elf && header.e_machine == EM_AMDGPU))
    return host_fault(
        Status::unsupported,
        "the emulator cannot load a module that was compiled for a GPU; build it with "
        "hipclaim hipcc --genco");
  // The table of sections comes last.
  const size_t size = is_elf ? header.e_shoff + header.e_shnum * header.e_shentsize : 0;
  if (!size || size > most_bytes) return hipErrorInvalidImage;

  const int file = memfd_create("hipclaim-module", MFD_CLOEXEC);
  const size_t known = modules().size();
  const bool is_written = write(file, image, size) == ssize_t(size);
  void* library = is_written ? dlopen(text("/proc/self/fd/%d", file).c_str(), RTLD_NOW) : nullptr;
  if (!library) {
    warn(text("cannot load a module: %s", is_written ? dlerror() : strerror(errno)));
    close(file);
    return hipErrorInvalidImage;
  }
  const hipModule_t module =
      CodeObjects::create({file, library, {modules().begin() + known, modules().end()}});
  for (const Module* part : module->parts) connect_managed(*part);
  return give(loaded, module);
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  return api(
      [&] { return module && image ? load(module, image, SIZE_MAX) : hipErrorInvalidValue; });
}

// The options are for a compiler, and AMD's runtime ignores them too.
hipError_t hipModuleLoadDataEx(hipModule_t* module, const void* image, unsigned, hipJitOption*,
                               void**) {
  return hipModuleLoadData(module, image);
}

hipError_t hipModuleLoad(hipModule_t* module, const char* path) {
  return api([&] {
    if (!module || !path) return hipErrorInvalidValue;
    std::ifstream file(path, std::ios::binary);
    if (!file) return hipErrorFileNotFound;
    std::ostringstream content;
    content << file.rdbuf();
    const std::string image = content.str();
    return load(module, image.c_str(), image.size());
  });
}

hipError_t hipModuleUnload(hipModule_t module) {
  return api([&] {
    if (CodeObjects::has(module)) {
      for (const auto& [kernel, function] : module->functions) (void)Functions::destroy(function);
      dlclose(module->library);
      close(module->file);
    }
    return CodeObjects::destroy(module);
  });
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return api([&] {
    if (!CodeObjects::has(module)) return hipErrorInvalidHandle;
    if (!name) return hipErrorInvalidValue;
    for (const Module* part : module->parts)
      if (const Kernel* kernel = find_kernel(*part, name)) {
        hipFunction_t& known = module->functions[kernel];
        if (!known) known = Functions::create({kernel->name, part, kernel});
        return give(function, known);
      }
    return hipErrorNotFound;
  });
}

hipError_t hipModuleGetGlobal(hipDeviceptr_t* address, size_t* size, hipModule_t module,
                              const char* name) {
  return api([&] {
    if (!CodeObjects::has(module)) return hipErrorInvalidHandle;
    if (!name) return hipErrorInvalidValue;
    for (const Module* part : module->parts)
      if (const Variable* variable = find_variable(*part, name);
          variable && variable->space < Space::shared) {
        if (const Variable* storage = managed_storage(*part, name)) variable = storage;
        if (address) *address = variable->address;
        if (size) *size = variable->size;
        return hipSuccess;
      }
    return hipErrorNotFound;
  });
}

// Finding, choosing and resetting the device.
#include "device.hpp"

#include <stdlib.h>

#include <sstream>

#include "allocations.hpp"
#include "modules.hpp"
#include "reports.hpp"
#include "settings.hpp"
#include "stream_order.hpp"

namespace hipclaim {
namespace {

// The build defines this, and the default, from hipclaim's table of architectures.
constexpr Architecture architectures[] = {HIPCLAIM_ARCHITECTURES};

std::vector<std::string> listed_in(const char* variable) {
  const char* value = getenv(variable);
  std::istringstream list(value ? value : "");
  std::vector<std::string> words;
  for (std::string word; std::getline(list >> std::ws, word, ',');)
    words.push_back(word.substr(0, word.find_last_not_of(' ') + 1));
  return words;
}

// A source with no kernels has often been compiled without naming a target.
const char* architecture_of_code() {
  for (const Module* module : modules())
    if (module->kernel_count) return module->arch;
  return modules().empty() ? HIPCLAIM_DEFAULT_ARCH : modules().front()->arch;
}

const Architecture* architecture_named(const std::string& name, const char* variable) {
  for (const Architecture& known : architectures)
    if (name == known.name) return &known;
  give_up(text("%s is %s, which the emulator does not know", variable, name.c_str()));
}

// As in AMD's runtime, the list ends at a number that no GPU has, and one listed again is left out.
std::vector<const Architecture*> visible_among(const std::vector<const Architecture*>& installed) {
  std::vector<std::string> listed = listed_in("HIP_VISIBLE_DEVICES");
  if (listed.empty()) listed = listed_in("CUDA_VISIBLE_DEVICES");
  if (listed.empty()) return installed;
  std::vector<const Architecture*> visible;
  std::set<size_t> seen;
  for (const std::string& word : listed) {
    const size_t number = strtoul(word.c_str(), nullptr, 10);
    if (number >= installed.size() || word != std::to_string(number)) break;
    if (seen.insert(number).second) visible.push_back(installed[number]);
  }
  return visible;
}

// What hides real GPUs hides none of the emulator's, unless those have been listed.
std::vector<const Architecture*> find_gpus() {
  std::vector<const Architecture*> installed;
  for (const std::string& name : listed_in("HIPCLAIM_GPUS"))
    installed.push_back(architecture_named(name, "a GPU in HIPCLAIM_GPUS"));
  if (!installed.empty()) return visible_among(installed);
  const char* named = getenv("HIPCLAIM_ARCH");
  return {architecture_named(named && *named ? named : architecture_of_code(), "HIPCLAIM_ARCH")};
}

hipError_t only_first(int device) {
  return on_device(device,
                   [&] { return device ? unsupported("work on a second GPU") : hipSuccess; });
}

}  // namespace

const std::vector<const Architecture*>& gpus() {
  static const auto& found = *new auto(find_gpus());
  return found;
}

const Architecture& architecture() {
  if (gpus().empty()) give_up("none of the GPUs in HIPCLAIM_GPUS is visible");
  return *gpus().front();
}

// Programs size their grids by this, and here more blocks only take longer.
int compute_units() {
  static const int count = number_in("HIPCLAIM_COMPUTE_UNITS", 8, 1024);
  return count;
}

size_t number_in(const char* variable, size_t otherwise, size_t most) {
  const char* value = getenv(variable);
  if (!value || !*value) return otherwise;
  char* end;
  const size_t number = strtoul(value, &end, 10);
  if (*end || !number || number > most)
    give_up(text("%s is %s, and must be a number from 1 to %zu", variable, value, most));
  return number;
}

}  // namespace hipclaim

using namespace hipclaim;

const char* hipclaim_emulated_arch() { return architecture().name; }

hipError_t hipInit(unsigned flags) { return remember(flags ? hipErrorInvalidValue : hipSuccess); }
hipError_t hipRuntimeGetVersion(int* version) { return remember(give(version, HIP_VERSION)); }
hipError_t hipDriverGetVersion(int* version) { return hipRuntimeGetVersion(version); }
hipError_t hipGetDevice(int* device) { return remember(give(device, 0)); }
hipError_t hipSetDevice(int device) { return only_first(device); }

hipError_t hipGetDeviceCount(int* count) {
  return api([&] {
    const hipError_t error = give(count, gpus().size());
    return error || !gpus().empty() ? error : hipErrorNoDevice;
  });
}

hipError_t hipSetValidDevices(int* devices, int count) {
  if (count < 0 || (count && !devices)) return remember(hipErrorInvalidValue);
  return only_first(count ? *devices : 0);
}

hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) {
  return on_device(ordinal, [&] { return give(device, ordinal); });
}

hipError_t hipChooseDevice(int* device, const hipDeviceProp_t* wanted) {
  return remember(wanted ? give(device, 0) : hipErrorInvalidValue);
}

hipError_t hipDeviceSynchronize() {
  return api([] {
    const hipError_t error = refused_in_capture(hipErrorStreamCaptureUnsupported);
    if (!error) host_waits_for_all();
    return error ? error : standing_fault();
  });
}

hipError_t hipDeviceReset() { return api(release_all); }

hipError_t hipDeviceCanAccessPeer(int* can, int device, int peer) {
  return on_device(device, [&] { return is_device(peer) ? give(can, 0) : hipErrorInvalidDevice; });
}

hipError_t hipDeviceEnablePeerAccess(int, unsigned flags) {
  return remember(flags ? hipErrorInvalidValue : hipErrorInvalidDevice);
}

hipError_t hipDeviceDisablePeerAccess(int peer) {
  return on_device(peer,
                   [&] { return peer ? hipErrorPeerAccessNotEnabled : hipErrorInvalidDevice; });
}

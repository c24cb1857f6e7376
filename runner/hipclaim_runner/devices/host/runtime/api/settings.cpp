#include "settings.hpp"

#include <stdlib.h>

#include <sstream>

#include "reports.hpp"

namespace hipclaim {
namespace {

Settings from_environment() {
  Settings made;
  const char* ignored = getenv("HIPCLAIM_IGNORE");
  std::istringstream words(ignored ? ignored : "");
  for (std::string word; std::getline(words, word, ',');) {
    if (word != "races" && word != "unwritten")
      give_up("HIPCLAIM_IGNORE has `" + word + "`, and may only list races and unwritten");
    (word == "races" ? made.races : made.unwritten) = Policy::ignored;
    warn("HIPCLAIM_IGNORE switches off the check on " + word);
  }
  return made;
}

}  // namespace

Settings& settings() {
  static Settings current = from_environment();
  return current;
}

}  // namespace hipclaim

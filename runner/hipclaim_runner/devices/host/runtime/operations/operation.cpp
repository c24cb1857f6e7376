#include "operation.hpp"

#include <stdio.h>

namespace hipclaim {

const char* Call::modifier(const char* name) {
  const size_t length = strlen(name);
  for (int at = 0; const char* word = signature_->modifiers[at]; ++at) {
    if (strncmp(word, name, length) || (word[length] && !strchr(":(", word[length]))) continue;
    signature_->understood |= 1u << at;
    return word + length + (word[length] != 0);
  }
  return nullptr;
}

void Call::check_modifiers() const {
  for (int at = 0; const char* word = signature_->modifiers[at]; ++at) {
    if (signature_->understood >> at & 1) continue;
    char what[128];
    snprintf(what, sizeof what, "`%s` in this assembly", word);
    refuse(what);
  }
}

HIPCLAIM_API void hipclaim_check_modifiers(const Call& call) { call.check_modifiers(); }

}  // namespace hipclaim

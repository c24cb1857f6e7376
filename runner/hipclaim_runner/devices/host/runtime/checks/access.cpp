#include "access.hpp"

namespace hipclaim {

__attribute__((noinline)) void* check_access_slowly(uintptr_t address, size_t size, Access access,
                                                    const Site* site) {
  if (!size || !check_bounds(address, size, access, site)) return reinterpret_cast<void*>(address);
  void* bytes = nullptr;
  for (size_t piece; size; address += piece, size -= piece) {
    piece = left_in_chunk(address, size);
    const View view = open_view(address);
    void* const part = check_in_view(view, address, piece, access, site);
    if (keeps_journal && (access & access::writes) && view.space == Space::global)
      journal_write(part, piece);
    if (!bytes) bytes = part;
  }
  return bytes;
}

}  // namespace hipclaim

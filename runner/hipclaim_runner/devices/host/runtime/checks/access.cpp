#include "access.hpp"

namespace hipclaim {
namespace {

// For an access that lies within the view.
void* check_in_view(View view, uintptr_t address, size_t size, Access access, const Site* site) {
  auto* const bytes = reinterpret_cast<unsigned char*>(address + view.shift);
  const bool shared = view.is_shared(), writes = access & access::writes;
  if (shared && (access & access::as_data)) access &= ~(access::atomic | access::acquires);
  if (vain_polls && !shared && !(access & access::atomic)) note_progress(address);
  if (writes && !shared && keeps_journal) journal_write(bytes, size);
  if (!view.cells || !(access & (access::reads | access::writes))) return bytes;
  if (writes && block.has_fenced) access |= access::fenced;
  const bool needs_values = shared && (access & access::reads) && !(access & access::has_padding);

  Cell* cell = view.cell_at(address);
  size_t first = address % word_bytes;
  for (unsigned char* word = bytes - first; word < bytes + size; word += word_bytes, first = 0) {
    const size_t left = bytes + size - word;
    const unsigned mask = (left < word_bytes ? (1u << left) - 1 : whole_word) >> first << first;
    const WordAccess taken{*cell++, word, mask, access, shared, site};
    if (needs_values && (mask & ~written_bytes(taken.cell))) note_unwritten(taken);
    check_word(taken);
  }
  return bytes;
}

}  // namespace

__attribute__((noinline)) void* check_access(uintptr_t address, size_t size, Access access,
                                             const Site* site) {
  finish_write();
  if (const View& view = view_slot(address);
      view.holds(address, size) && (view.space != Space::constant || !(access & access::writes)))
    return check_in_view(view, address, size, access, site);
  const Region region = launch.locate(address);
  if (!size || !check_bounds(region, address, size, access, site))
    return reinterpret_cast<void*>(address);
  void* bytes = nullptr;
  for (size_t piece; size; address += piece, size -= piece) {
    piece = left_in_chunk(address, size);
    void* const part = check_in_view(open_view(region, address), address, piece, access, site);
    if (!bytes) bytes = part;
  }
  return bytes;
}

}  // namespace hipclaim

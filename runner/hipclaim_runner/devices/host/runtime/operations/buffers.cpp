// Loads and stores through a buffer resource. Out of its range, a load gives zero and a store is
// dropped, a dword at a time. Within it, they are checked like any other access.
#include "buffers.hpp"

#include "number_formats.hpp"

namespace hipclaim::buffers {
namespace {

void transfer(Call& call, const Place& place, char* data, size_t size, Access access) {
  place.check_stray(call, size, access);
  const size_t most = place.holds(0, size) ? size : 4;
  for (size_t at = 0; at < size; at += most) {
    const size_t piece = size - at < most ? size - at : most;
    if (!place.holds(at, piece)) continue;
    void* const memory = call.memory(place.address(at), piece, access);
    access& access::writes ? memcpy(memory, data + at, piece) : memcpy(data + at, memory, piece);
  }
}

// An access that is volatile, or that the whole device sees at once, is how an atomic one compiles.
bool is_coherent(Call& call, const Place& place) {
  const uint32_t policy = call[place.next_operand()].as();
  return policy >> 31 || policy & (runs_as(cdna3 | cdna4 | rdna4) ? 16 : 1);
}

void load(Call& call, bool is_structured, bool is_atomic) {
  const Place place(call, 0, is_structured);
  const bool polls = is_atomic || is_coherent(call, place);
  transfer(call, place, call.result().bytes(), call.result().type().bytes,
           access::reads | (polls ? access::atomic | access::acquires : 0));
}

// Where a lane's bytes go when a wave loads straight to shared memory. The second operand points
// there, but only the first lane's counts. The third is the size.
uintptr_t place_in_shared(Call& call) {
  hipclaim_in_wave(
      [](Group group) {
        const Wave wave(group);
        for (const int lane : wave) wave[lane][1].set(wave.first()[1]);
      },
      &call);
  const uint32_t size = call[2].as();
  if (size > 4 && !runs_as(cdna4)) call.refuse("a load of over 4 bytes to shared memory here");
  return call[1].as<uintptr_t>() + own_lane() * (size > 4 ? 16 : 4);
}

// Less than a dword is widened to one.
void store_in_shared(Call& call, uintptr_t address, const char* data) {
  const size_t size = call[2].as() < 4 ? 4 : call[2].as();
  memcpy(call.memory(address, size, access::writes), data, size);
}

// The operand after the size is an offset, for both sides.
void load_to_shared(Call& call) {
  const uintptr_t to = place_in_shared(call);
  const int32_t size = call[2].as(), offset = call[3].as();
  char data[16] = {};
  memcpy(data, call.memory(call[0].as<uintptr_t>() + offset, size, access::reads), size);
  store_in_shared(call, to + offset, data);
}

void buffer_to_shared(Call& call, bool is_structured) {
  const uintptr_t to = place_in_shared(call);
  Place place(call, 0, is_structured, 2);
  const uint32_t offset = call[place.next_operand()].as();
  place.advance(offset);
  char data[16] = {};
  transfer(call, place, data, call[2].as(), access::reads);
  store_in_shared(call, to + offset, data);
}

// Each 16 lanes load rows of 16 items, and each lane gets a column.
template <int bits>
void load_transposed(Call& call) {
  hipclaim_in_wave(nullptr, nullptr);
  memcpy(call[0].bytes(), call.memory(call[0].as<uintptr_t>(), 8, access::reads), 8);
  hipclaim_in_wave(
      [](Group group) {
        constexpr int rows = 64 / bits;
        const Wave wave(group);
        if (!wave.is_whole()) wave.first().refuse("a transposing load with inactive lanes");
        for (const int lane : wave)
          for (int row = 0; row < rows; ++row) {
            const Value loaded = wave[(lane & ~15) + (16 * row + lane % 16) / rows][0];
            const uint64_t item = numbers::code_at(loaded, bits, lane % rows);
            numbers::set_code(wave[lane].result(), bits, row, item);
          }
      },
      &call);
}

}  // namespace

LANE_OPERATION(make_buffer_rsrc) {
  const uint64_t stride = call[1].as<uint16_t>();
  call.result().as<Resource>() = {call[0].as<uint64_t>(), stride, stride >> 14, call[2].as(),
                                  call[3].as()};
}

BUFFER_OPERATION(LOAD_OPERATION, buffer_load) { load(call, is_structured, false); }
BUFFER_OPERATION(LOAD_OPERATION, atomic_buffer_load) { load(call, is_structured, true); }

BUFFER_OPERATION(STORE_OPERATION, buffer_store) {
  const Place place(call, 1, is_structured);
  transfer(call, place, call[0].bytes(), call[0].type().bytes,
           access::writes | (is_coherent(call, place) ? access::atomic : 0));
}

// Every load ends at once here, so those that a wave need not wait for are like the others.
BUFFER_OPERATION(EXCHANGE_OPERATION, buffer_load_lds) { buffer_to_shared(call, is_structured); }
BUFFER_OPERATION(EXCHANGE_OPERATION, buffer_load_async_lds) {
  buffer_to_shared(call, is_structured);
}

EXCHANGE_OPERATION(global_load_lds) { load_to_shared(call); }
EXCHANGE_OPERATION(global_load_async_lds) { load_to_shared(call); }
EXCHANGE_OPERATION(load_to_lds) { load_to_shared(call); }

EXCHANGE_OPERATION(ds_read_tr16_b64) { load_transposed<16>(call); }
EXCHANGE_OPERATION(ds_read_tr8_b64) { load_transposed<8>(call); }
EXCHANGE_OPERATION(ds_read_tr4_b64) { load_transposed<4>(call); }

}  // namespace hipclaim::buffers

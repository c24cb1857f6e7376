// Data-parallel primitives: an instruction takes an operand from a nearby lane.
#include "operation.hpp"
#include "target.hpp"

namespace hipclaim {
namespace {

constexpr int no_lane = -1;

int dpp_source(Call& call, int control, int lane) {
  const int row = lane & ~15, place = lane & 15, by = control & 15;
  if (control < 0x100) return (lane & ~3) | (control >> 2 * (lane & 3) & 3);  // quad_perm
  switch (control & ~15) {
    case 0x100:  // row_shl
      return place + by < 16 ? lane + by : no_lane;
    case 0x110:  // row_shr
      return place >= by ? lane - by : no_lane;
    case 0x120:  // row_ror
      return row | ((lane - by) & 15);
    case 0x150:  // row_share, or row_newbcast
      return row | by;
    case 0x160:  // row_xmask
      if (runs_as(cdna)) call.refuse("row_xmask on CDNA, which has no such control");
      return lane ^ by;
  }
  if (control == 0x140) return lane ^ 15;  // row_mirror
  if (control == 0x141) return lane ^ 7;   // row_half_mirror
  if (runs_as(rdna)) call.refuse("a DPP control that crosses rows, which RDNA does not have");
  switch (control) {
    case 0x130:  // wave_shl
      return lane + 1;
    case 0x134:  // wave_rol
      return (lane + 1) & 63;
    case 0x138:  // wave_shr
      return lane - 1;
    case 0x13C:  // wave_ror
      return (lane - 1) & 63;
    case 0x142:  // row_bcast:15
      return row - 1;
    case 0x143:  // row_bcast:31
      return lane >= 32 ? 31 : no_lane;
  }
  call.refuse("this DPP control");
}

// The value is followed by the control, the masks of rows and of banks, and the bound control. A
// lane that is masked off keeps the first operand, as does one with no source unless that is set.
void move_by_dpp(Wave wave, int value) {
  for (const int lane : wave) {
    Call& call = wave[lane];
    const int source = dpp_source(call, call[value + 1].as(), lane);
    const bool is_enabled =
        call[value + 2].as() >> lane / 16 & call[value + 3].as() >> lane / 4 % 4 & 1;
    if (is_enabled && wave.is_active(source))
      call.result().set(wave[source][value]);
    else if (!is_enabled || !call[value + 4].is_true())
      call.result().set(call[0]);
  }
}

}  // namespace

WAVE_OPERATION(update_dpp) { move_by_dpp(wave, 1); }
WAVE_OPERATION(mov_dpp) { move_by_dpp(wave, 0); }

}  // namespace hipclaim

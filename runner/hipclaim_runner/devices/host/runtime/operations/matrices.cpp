// Matrix instructions: a wave computes D = A B + C, with each matrix spread over its lanes.
#include "operation.hpp"

namespace hipclaim {
namespace {

// One block of `side` x `side` x `depth`. Lane i % side holds row i of A and column i of B, each
// group of lanes a part of the depth. The result is in runs of four rows, dealt to groups in turn.
template <class In, class Out, int side, int depth>
void mfma(Wave wave) {
  if (!wave.is_whole()) wave.first().refuse("a matrix instruction with inactive lanes");
  if (Call& call = wave.first(); call[3].as() | call[4].as() | call[5].as())
    call.refuse("a matrix instruction with cbsz, abid or blgp");
  constexpr int groups = 64 / side, each = depth / groups;
  Out rows[side][depth], columns[side][depth];
  for (const int lane : wave)
    for (int k = 0; k < each; ++k) {
      rows[lane % side][lane / side * each + k] = wave[lane][0].as<In>(k);
      columns[lane % side][lane / side * each + k] = wave[lane][1].as<In>(k);
    }
  for (const int lane : wave)
    for (int element = 0; element < side / groups; ++element) {
      const int row = (element / 4 * groups + lane / side) * 4 + element % 4;
      Out sum = wave[lane][2].as<Out>(element);
      for (int k = 0; k < depth; ++k) sum += rows[row][k] * columns[lane % side][k];
      wave[lane].result().as<Out>(element) = sum;
    }
}

}  // namespace

WAVE_OPERATION(mfma_f32_16x16x16f16) { mfma<_Float16, float, 16, 16>(wave); }

}  // namespace hipclaim

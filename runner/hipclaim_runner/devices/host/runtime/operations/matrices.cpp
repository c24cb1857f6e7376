// Matrix instructions: a wave computes D = A B + C, with each matrix spread over its lanes. The
// layouts are those of AMD's ISA guides, or of its matrix instruction calculator where they differ.
#include <stdio.h>

#include <initializer_list>

#include "number_formats.hpp"

namespace hipclaim::matrices {
namespace {

using namespace numbers;

constexpr Format i4 = integer(4), i8 = integer(8), i32 = integer(32);

struct Instruction {
  const char* name;
  int side, depth, blocks;
  Format a, b, d;
  Generations generations;

  int rows() const { return side * blocks; }
};

// The rows of A, or the columns of B, block after block. Each has `depth` numbers.
using Lines = double[16 * 128];

struct Product : Instruction {
  Wave wave;
  int c_operand = 2;
  int copies = 1;  // Of A and of B. With more, each group of lanes has its own.
  // Each run of this many rows of D goes to the next group of `side` lanes.
  int run = 4;
  // The items of C and D are this far apart, and start here.
  int item_step = 1, first_item = 0;
  bool negates_c = false, saturates = false, flushes = false;
  Lines left, right;

  Product(const Instruction& instruction, Wave lanes) : Instruction(instruction), wave(lanes) {
    if (!runs_as(generations)) refuse("on this target, which has no such instruction");
    if (!wave.is_whole()) refuse("with inactive lanes, whose registers it would read");
  }

  [[noreturn]] void refuse(const char* how) const {
    char what[160];
    snprintf(what, sizeof what, "%s %s", name, how);
    wave.first().refuse(what);
  }

  uint32_t control(int operand) const { return wave.first()[operand].as(); }

  // Each group of lanes holds a part of every line: `piece` numbers in a row, or else its whole
  // share, and then the next group takes over. A lane's numbers come from `source_of` it.
  template <class SourceOf>
  void gather(Lines lines, int operand, Format format, int groups, int piece, SourceOf source_of) {
    const int share = depth / groups;
    if (!piece) piece = share;
    for (int group = 0, lane = 0; group < groups; ++group)
      for (int line = 0; line < rows() * copies; ++line, ++lane) {
        const Value numbers = wave[source_of(lane)][operand];
        for (int first = 0; first < share; first += piece)
          for (int at = 0; at < piece; ++at)
            lines[line * depth + first * groups + group * piece + at] =
                number_at(numbers, format, first + at);
      }
  }

  void gather(Lines lines, int operand, Format format, int groups, int piece = 0) {
    gather(lines, operand, format, groups, piece, [](int lane) { return lane; });
  }

  template <class Change>
  void change(Lines lines, Change changed) {
    for (int at = 0; at < rows() * depth; ++at) lines[at] = changed(lines[at]);
  }

  // Floats and doubles are a chain of fused steps. What is narrower is rounded once, at the end.
  double sum_of(double sum, const double* row, const double* column) const {
    if (a.bits == 64)
      for (int k = 0; k < depth; ++k) sum = fma(row[k], column[k], sum);
    else if (a.bits == 32)
      for (int k = 0; k < depth; ++k) sum = static_cast<float>(row[k] * column[k] + sum);
    else
      for (int k = 0; k < depth; ++k) sum += row[k] * column[k];
    return saturates ? saturated(d, sum) : flushes ? flushed(d, sum) : sum;
  }

  // A group of lanes takes the turn that `turn_of` gives it.
  template <class TurnOf>
  void accumulate(TurnOf turn_of) {
    const int groups = wave.size() / side, share = rows() / groups;
    for (const int lane : wave) {
      const Value c = wave[lane][c_operand], result = wave[lane].result();
      const int turn = turn_of(lane / side), own = copies > 1 ? lane & -side : 0;
      for (int first = 0; first < share; first += run)
        for (int at = 0; at < run; ++at) {
          const int row = first * groups + turn * run + at;
          const int column = (row & -side) | (lane & (side - 1));
          const int item = first_item + (first + at) * item_step;
          const double start = number_at(c, d, item);
          set_number(result, d, item,
                     sum_of(negates_c ? -start : start, left + (own + row) * depth,
                            right + (own + column) * depth));
        }
    }
  }

  void accumulate() {
    accumulate([](int group) { return group; });
  }
};

int lane_by_blgp(int blgp, int lane) {
  if (blgp >= 4) return (blgp - 4) * 16 + lane % 16;
  if (blgp == 3) return (lane + 16) % 64;
  return blgp ? (blgp - 1) * 32 + lane % 32 : lane;
}

// Here cbsz and abid mean nothing, and the bits of blgp negate A, B and C.
void mfma_of_doubles(Product& product) {
  const uint32_t negated = product.control(5);
  if (runs_as(cdna2) && (product.control(3) | product.control(4) | negated))
    product.refuse("with cbsz, abid or blgp on this target");
  product.gather(product.left, 0, f64, product.depth);
  product.gather(product.right, 1, f64, product.depth);
  if ((negated ^ negated >> 1) & 1) product.change(product.left, [](double x) { return -x; });
  product.negates_c = negated & 4;
  product.run = 1;
  product.accumulate(
      [&](int group) { return product.blocks > 1 ? group % 4 * 4 + group / 4 : group; });
}

// A, B, C, cbsz, abid, blgp. In each 2^cbsz blocks in a row, all take A from the one that abid
// names.
void mfma(const Instruction& instruction, Wave wave, bool is_xf32 = false) {
  Product product(instruction, wave);
  if (product.d.bits == 64) return mfma_of_doubles(product);
  const uint32_t cbsz = product.control(3), abid = product.control(4), blgp = product.control(5);
  const bool takes_blgp =
      runs_as(cdna1 | cdna2) || product.blocks > 1 || (product.a.bits == 32 && !is_xf32);
  if (cbsz > 4 || 1 << cbsz > product.blocks || abid >> cbsz || blgp > (takes_blgp ? 7 : 0))
    product.refuse("with a cbsz, abid or blgp for which its result is undefined");
  const int groups = 64 / product.rows(), sharing = product.side << cbsz;
  product.gather(product.left, 0, product.a, groups, 0, [&](int lane) {
    return (lane & -sharing) + abid * product.side + (lane & (product.side - 1));
  });
  product.gather(product.right, 1, product.b, groups, 0,
                 [&](int lane) { return lane_by_blgp(blgp, lane); });
  product.flushes = runs_as(cdna2) && product.a.bits == 16;
  for (double* lines : {product.left, product.right}) {
    if (product.flushes) product.change(lines, [&](double x) { return flushed(product.a, x); });
    if (is_xf32)
      product.change(lines, [](float x) {
        return isnan(x) ? x : __builtin_bit_cast(float, __builtin_bit_cast(uint32_t, x) & ~0x1FFFu);
      });
  }
  product.accumulate();
}

// A, B, C, their two formats, and then for each of A and B the choice of a byte and a word of
// scales. A lane's scale is for 32 numbers in a row, which with 8 bits are not those that it holds.
void scaled_mfma(const Instruction& instruction, Wave wave) {
  constexpr Format formats[] = {ocp_fp8, ocp_bf8, fp6, bf6, fp4};
  Product product(instruction, wave);
  // For scales that are both the constant 0, the compiler picks the instruction that has none.
  bool is_scaled = false;
  for (const int lane : wave) is_scaled |= wave[lane][6].as() || wave[lane][8].as();
  for (const int operand : {0, 1}) {
    const uint32_t format = product.control(3 + operand), byte = product.control(5 + 2 * operand);
    if (format > 4 || byte > 3) product.refuse("with an unknown format, or byte of its scales");
    double* const lines = operand ? product.right : product.left;
    product.gather(lines, operand, formats[format], 64 / product.side, format < 2 ? 16 : 32);
    for (int lane = 0; is_scaled && lane < 64; ++lane) {
      const double scale = scale_of(wave[lane][6 + 2 * operand].as<uint8_t>(byte));
      double* const scaled = lines + lane % product.side * product.depth + lane / product.side * 32;
      for (int k = 0; k < 32; ++k) scaled[k] *= scale;
    }
  }
  product.accumulate();
}

// AMD's guide asks for equal copies. rocWMMA's have the same numbers in another order, which works
// because each 16 lanes multiply their own.
void check_copies(const Product& product, const Lines lines, char matrix) {
  uint64_t digests[64] = {};
  for (const int lane : product.wave) {
    for (int k = 0; k < 16; ++k) {
      uint64_t mixed = __builtin_bit_cast(uint64_t, lines[16 * lane + k]);
      for (int round = 0; round < 2; ++round) mixed = (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15;
      digests[lane] += mixed;
    }
    if (digests[lane] != digests[lane % 16])
      fail(Status::trap, {product.wave.first().site()},
           "lanes %d and %d give %s different parts of %c, but on RDNA 3 each 16 lanes must hold "
           "a copy of it all",
           lane % 16, lane, product.name, matrix);
  }
}

// A, B, C, and for 16-bit results the half of each register that holds them on RDNA 3. For integers
// it is whether A is signed, A, the same for B, C, and whether to saturate.
void wmma(const Instruction& instruction, Wave wave) {
  Product product(instruction, wave);
  int a_operand = 0, b_operand = 1;
  if (Call& call = wave.first(); product.d.is_integer()) {
    a_operand = 1, b_operand = 3, product.c_operand = 4;
    product.a = integer(product.a.bits, call[0].is_true());
    product.b = integer(product.b.bits, call[2].is_true());
    product.saturates = call[5].is_true();
  }
  // RDNA 4 orders k in several ways, but for A and B alike, so no result can show it.
  const int words = product.depth * product.a.bits / 32, quarters = wave.size() / 16;
  const int groups = runs_as(rdna3) ? 1 : words < quarters ? words : quarters;
  if (runs_as(rdna3)) product.copies = quarters;
  product.gather(product.left, a_operand, product.a, groups);
  product.gather(product.right, b_operand, product.b, groups);
  if (runs_as(rdna4)) {
    product.run = 16 / quarters;
    return product.accumulate(
        [&](int group) { return quarters == 4 ? group % 2 * 2 + group / 2 : group; });
  }
  check_copies(product, product.left, 'A');
  check_copies(product, product.right, 'B');
  product.run = 1;
  if (product.d.bits == 16) {
    product.item_step = 2, product.first_item = wave.first()[3].is_true();
    // Only the tied forms promise C's other halves, but ggml counts on them with the rest too.
    for (const int lane : wave) wave[lane].result().set(wave[lane][2]);
  }
  product.accumulate();
}

}  // namespace

#define MFMA(name, ...) \
  WAVE_OPERATION(name) { mfma({#name, __VA_ARGS__}, wave); }
#define XF32(name, ...) \
  WAVE_OPERATION(name) { mfma({#name, __VA_ARGS__}, wave, true); }
#define SCALED(name, ...) \
  WAVE_OPERATION(name) { scaled_mfma({#name, __VA_ARGS__}, wave); }
#define WMMA(name, ...) \
  WAVE_OPERATION(name) { wmma({#name, __VA_ARGS__}, wave); }

#include "matrix_table.hpp"

}  // namespace hipclaim::matrices

// Softmax in fp64, a block for each row. Each step's error has the size that bounds/noise.py gives
// it, and they are joined by first-order rules in place of noisy runs.
#include "arithmetic.hpp"
#include "block.hpp"

// Margins on the roots of summed squares. The formula moves each step by kReach times its error, in
// random directions, and at a few elements of a million they nearly cancel in every draw. kMargin
// stays under what those get.
constexpr double kReach = 3, kMargin = 1, kCoarseMargin = 2.25;
constexpr double kOperation = 3, kFunction = 4;  // In unit round-offs.
constexpr double kAlike = 0.99;
constexpr double kShortSum = 256, kLongestChain = 1 << 18;  // As in bounds/drift.py.
constexpr int kGrids = 8;

// What the plan has not declared is 0.
struct Rules {
  double unit;
  double underflow;
  double operand, operand_bits;           // Of the type to which inputs are rounded.
  double truncation;                      // What a sum loses if its terms are truncated so.
  double approximate, approximate_floor;  // The errors of fast functions.
  double narrow, narrow_sums;             // The round-offs of 16-bit steps, and of partial sums.
  double narrow_tiny, narrow_largest;
  double repeats, has_few_values, is_ordered, is_narrow_case;  // Each 0 or 1.
  double is_special;  // Whether an input may be NaN or infinite.
  double base;        // What `stats` is divided by.

  __device__ double narrowed(double size, double roundoff) const {
    return fmin(fmax(size, narrow_tiny) * roundoff, size);
  }

  __device__ double of_input(double x) const {
    if (operand == 0) return 0;
    int exponent;
    const double digits = ldexp(frexp(x, &exponent), int(operand_bits));
    return digits == trunc(digits) ? 0 : operand * fabs(x);
  }
};

// exp(x - largest). Errors of the accumulator are fine, and add as squares; declared ones are
// coarse.
struct Power {
  double gap = -infinity(), value = 0;
  double fine = 0;    // Relative.
  double coarse = 0;  // How far the power may grow.

  __device__ Power(Estimate x, double largest, const Rules& rules) {
    if (x.value == -infinity()) return;
    gap = x.value - largest;
    value = exp(gap);
    const double shifting = kOperation * (fabs(x.value) + fabs(largest));
    fine = rules.unit * hypot(shifting, kFunction - 2 * gap);
    const double input = x.error + rules.of_input(x.value);
    coarse = grown(input + rules.narrowed(-gap, rules.narrow) + rules.approximate);
    coarse += rules.narrowed(value, rules.narrow);
  }

  // How far it may grow if its exponent is off by `error`. The value itself may have underflowed.
  __device__ double grown(double error) const {
    return error < 1 ? value * expm1(error) : exp(gap + error) - value;
  }
  // It grows by more than it shrinks, so even errors that cancel raise a total by up to this.
  __device__ double bias() const { return coarse ? coarse / (1 + value / coarse) / 2 : 0; }
  __device__ double fine_square() const { return value * fine * value * fine; }
};

struct Row {
  double largest, total;
  double fine_squares, coarse, coarse_squares, bias;  // What the powers bring to the total.
  double summing, coarse_summing;                     // The sum's own errors, as shares of it.
  // Where values repeat, the count of the greatest powers and their coarse errors. Equal values
  // round alike, so these move as one.
  Sum leaders;

  __device__ Row(const View& p, Index first, Index terms, const Rules& rules) {
    double most = -infinity();
    FOR_EACH_IN_BLOCK(at, terms) most = larger(most, p.at(first + at).value);
    largest = across_block(most, [](double a, double b) { return larger(a, b); });
    Sum own, own_coarse, own_leaders;
    FOR_EACH_IN_BLOCK(at, terms) {
      const Power power(p.at(first + at), largest, rules);
      own.add({power.value, power.fine_square()});
      own_coarse.add({power.coarse, power.bias()});
      if (rules.has_few_values && power.gap == 0) own_leaders.add({1, power.coarse});
    }
    const Sum sum = block_total(own);
    total = sum.total;
    fine_squares = sum.carried;
    coarse = block_total(own_coarse.total);
    coarse_squares = block_total(own_coarse.squares);
    bias = block_total(own_coarse.carried);
    if (rules.has_few_values) leaders = block_total(own_leaders);
    const bool may_drift = terms > kShortSum && !rules.has_few_values;
    const double lost = may_drift ? drift(p, first, terms, rules) : 0;
    set_summing(sqrt(sum.squares) / total, double(terms), lost, rules);
  }

  // In round-offs of the total: the net error of rounding each power to its last place, on the
  // worst of several grids.
  __device__ double drift(const View& p, Index first, Index terms, const Rules& rules) const {
    const double exponent = log2(total * fmin(1.0, kLongestChain / double(terms)));
    double per_place[kGrids], lost[kGrids] = {}, most = 0;
    for (int grid = 0; grid < kGrids; ++grid) {
      const double shift = (grid + 0.5) / kGrids;
      per_place[grid] = exp2(shift - floor(exponent + shift)) / (2 * rules.unit);
    }
    FOR_EACH_IN_BLOCK(at, terms) {
      const double power = exp(p.at(first + at).value - largest);
      for (int grid = 0; grid < kGrids; ++grid) {
        const double places = power * per_place[grid];
        lost[grid] += places - rint(places);
      }
    }
    // A row with no finite total gives NaN, which fmax passes over.
    for (int grid = 0; grid < kGrids; ++grid) {
      most = fmax(most, fabs(block_total(lost[grid])) / per_place[grid] / (total * rules.unit));
    }
    return most;
  }

  __device__ void set_summing(double root, double terms, double lost, const Rules& rules) {
    const double scatter = root * root * terms - 1, last_place = 2 * rules.unit * terms;
    const bool is_coarse = rules.is_narrow_case || rules.has_few_values;
    const bool are_alike = scatter < 1 - kAlike && (is_coarse || scatter < last_place * last_place);
    double roundoffs = kOperation * (1 + root) * sqrt(terms);
    if (rules.repeats || are_alike) roundoffs += terms / 2;
    roundoffs = fmax(roundoffs, fmin(lost, terms / 2)) + kOperation * fabs(largest);
    roundoffs += terms * (rules.has_few_values * (1 + root) / 4 + rules.is_ordered * root);
    summing = rules.unit * roundoffs;
    coarse_summing = rules.narrow_sums * (1 + root) + rules.narrow + rules.truncation;
  }

  // The relative error of the total, but for one power, with `more` of the accumulator's. A long
  // sum's error keeps its whole margin, less the most that the other steps can cancel of it. Beside
  // coarse errors the formula drops that margin.
  __device__ double fine_without(double square, double more, const Rules& rules) const {
    const double others = fmax(fine_squares - square, 0.0) / (total * total);
    const double rest = sqrt(others + more * more);
    const double reach = coarse > 0 || rules.operand ? 0 : kReach;
    return fmax(kMargin * hypot(rest, summing), reach * (summing - 2 * rest));
  }

  // What coarse errors add to the total, but for `own`. Unless values repeat, many partly cancel.
  __device__ double coarse_without(double own, const Rules& rules) const {
    const double at_worst = fmax(coarse - own, 0.0);
    const double likely = kCoarseMargin * sqrt(fmax(coarse_squares - own * own, 0.0));
    return rules.has_few_values ? at_worst : fmin(at_worst, likely + bias);
  }

  // How far they move the share of a power that is one of `count` equals.
  __device__ double coarse_share(const Power& power, double count, const Rules& rules) const {
    const double grown = count > 1 ? leaders.carried : power.coarse;
    const double own = count * power.value, others = fmax(total - own, 0.0);
    const double others_grown = coarse_without(grown, rules);
    // Each side may shrink by the factor by which it may grow.
    const auto shrunk = [](double size, double by) { return size ? size / (1 + by / size) : 0; };
    const double most = (own + grown) / (own + grown + shrunk(others, others_grown));
    const double least = shrunk(own, grown) / (shrunk(own, grown) + others + others_grown);
    const double together = fmax(most - own / total, own / total - least) / count;
    return together + fabs(power.coarse - grown / count) / total;
  }

  __device__ Estimate share(const Power& power, const Rules& rules) const {
    if (!is_finite(total)) return undefined_if(!rules.is_special, {total, 0});
    if (power.gap == -infinity()) return {0, 0};
    // A power is above the line and below it, so its error cancels by its share.
    const double count = power.gap == 0 && leaders.carried > 0 ? leaders.total : 1;
    const double value = power.value / total, rest = 1 - count * value;
    const double own = hypot(rest * power.fine, kFunction * rules.unit);
    const double fine = fine_without(count * power.fine_square(), own, rules);
    const double relative = fine + coarse_summing + 1.5 * rules.approximate;
    const double moved = coarse > 0 ? coarse_share(power, count, rules) : 0;
    double error = power.grown(relative) / total + moved * (1 + relative);
    error += rules.narrowed(value, rules.narrow);
    if (error > 0 || value > 0) error += rules.underflow;
    return undefined_if(!(error < 1) || is_lost(rules), {value, error});
  }

  __device__ Estimate logarithm(const Rules& rules) const {
    if (!is_finite(total)) return undefined_if(!rules.is_special, {total, 0});
    if (total == 0) return {-infinity(), 0};
    const double ln = log(total), size = fabs(largest + ln), steps = rules.base == 1 ? 0 : 1;
    const double adding = kOperation * (fabs(largest) + ln);
    const double own = hypot(hypot(adding, kFunction * ln + 2), steps * kFunction * size);
    double error = fine_without(0, rules.unit * own, rules);
    error += log1p(coarse_without(0, rules) / total) + coarse_summing;
    error += rules.approximate * (0.5 + 1.5 * (ln + steps * size)) + rules.approximate_floor;
    error +=
        rules.narrowed(ln, rules.narrow) + (1 + 2 * steps) * rules.narrowed(size, rules.narrow);
    return undefined_if(is_lost(rules), {(largest + ln) / rules.base, error / rules.base});
  }

  // An input is undefined, or the total may overflow.
  __device__ bool is_lost(const Rules& rules) const {
    return !((total + coarse) * (1 + coarse_summing) < rules.narrow_largest);
  }
};

// An output that the node lacks has no memory.
extern "C" __global__ void softmax(View p, Index terms, Rules rules, Result s, Result stats) {
  FOR_EACH_BLOCK_ITEM(at, p.size / terms) {
    const Index first = at * terms;
    const Row row(p, first, terms, rules);
    FOR_EACH_IN_BLOCK(column, terms) {
      const Power power(p.at(first + column), row.largest, rules);
      s.store(first + column, row.share(power, rules));
    }
    if (stats.value && threadIdx.x == 0) stats.store(at, row.logarithm(rules));
  }
}

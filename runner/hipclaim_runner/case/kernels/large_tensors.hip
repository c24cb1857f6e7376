// The kernels of tensors.hip again, at the speed of memory, for large tensors of the commonest
// types. The type is a constant, and a thread finds its place once for a whole run of elements.
#include "comparison.hpp"
#include "octets.hpp"

// The twins of those in walks.py.
constexpr int kFillRun = 16;
constexpr int kCompareRun = 4;
constexpr int kWalkAxes = 3;

struct Step {
  unsigned offset;
  unsigned index;
};

// Elements at even steps, both in memory and in logical order.
struct Run {
  Index offset;
  Index index;
  unsigned length;
};

struct Walk {
  unsigned runs;
  unsigned sizes[kWalkAxes];
  Step steps[kWalkAxes];
  Step along_run;
  unsigned length;
  unsigned short_length;
  unsigned first_short;  // From this place on axis 1, runs have the short length.

  __device__ Run run(unsigned number) const {
    Run run = {0, 0, length};
#pragma unroll
    for (int axis = kWalkAxes - 1; axis >= 0; --axis) {
      if (sizes[axis] == 1) continue;
      const unsigned rest = axis == 0 ? 0 : number / sizes[axis];
      const unsigned place = number - rest * sizes[axis];
      run.offset += Bits(place) * steps[axis].offset;
      run.index += Bits(place) * steps[axis].index;
      if (axis == 1 && place >= first_short) run.length = short_length;
      number = rest;
    }
    return run;
  }
};

template <Kind kKind, typename Word>
struct Elements {
  Word* words;
  Format format;

  __device__ explicit Elements(const View& view)
      : words(static_cast<Word*>(view.data)), format(view.format) {
    format.kind = kKind;
  }

  template <int kLongest, typename Visit>
  __device__ void for_each(const Walk& walk, const Run& run, Visit visit) const {
    Word* word = words + run.offset;
#pragma unroll
    for (int place = 0; place < kLongest; ++place, word += walk.along_run.offset) {
      if (place < run.length) visit(place, *word);
    }
  }
};

template <typename Work>
__device__ __forceinline__ void with_elements(const View& view, Work work) {
  if (view.format.kind == kFloat) work(Elements<kFloat, unsigned>(view));
  if (view.format.kind == kHalf) work(Elements<kHalf, unsigned short>(view));
  if (view.format.kind == kBfloat16) work(Elements<kBfloat16, unsigned short>(view));
}

// Past the run's end too: that costs less than asking.
__device__ __forceinline__ void draw_run(const Generator& generator, const Format& format,
                                         const Walk& walk, const Run& run,
                                         unsigned (&bits)[kFillRun]) {
  const auto draw_all = [&](auto value_of) {
    Bits counter = spaced(run.index) + generator.key;
#pragma unroll
    for (int place = 0; place < kFillRun; ++place) {
      bits[place] = unsigned(encode(format, value_of(mixed(counter))));
      counter += spaced(walk.along_run.index);
    }
  };
  if (is_plain(generator)) {
    draw_all([&](Bits random) { return in_range(generator, random); });
  } else {
    draw_all([&](Bits random) { return drawn<float>(generator, random); });
  }
}

extern "C" __global__ void fill(Walk walk, View tensor, Generator generator) {
  with_elements(tensor, [&](auto elements) {
    FOR_EACH_ITEM(number, walk.runs) {
      const Run run = walk.run(number);
      unsigned filled[kFillRun];
      draw_run(generator, elements.format, walk, run, filled);
      elements.template for_each<kFillRun>(walk, run,
                                           [&](int place, auto& word) { word = filled[place]; });
    }
  });
}

extern "C" __global__ void find_changed(Walk walk, View tensor, Generator generator, Tally* tally) {
  with_elements(tensor, [&](auto elements) {
    FOR_EACH_ITEM(number, walk.runs) {
      const Run run = walk.run(number);
      unsigned found[kFillRun] = {}, filled[kFillRun], differences = 0;
      elements.template for_each<kFillRun>(walk, run,
                                           [&](int place, auto word) { found[place] = word; });
      draw_run(generator, elements.format, walk, run, filled);
#pragma unroll
      for (unsigned place = 0; place < kFillRun; ++place) {
        if (found[place] != filled[place]) differences |= 1 << place;
      }
      differences &= (1 << run.length) - 1;
      if (!differences) continue;
      const Index first = run.index + Index(__ffs(differences) - 1) * walk.along_run.index;
      ThreadTally{Bits(__popc(differences)), first}.report(tally);
    }
  });
}

// This and the next take a walk over octets, and a generator that makes no NaN.
extern "C" __global__ void __launch_bounds__(256, 4)
    fill_octets(Walk walk, Within within, View tensor, Generator generator) {
  FOR_EACH_ITEM(number, walk.runs) {
    const Run run = walk.run(number);
    Octet* octets = static_cast<Octet*>(tensor.data) + run.offset;
    with_octets(generator, tensor.format.kind, run.index, within, [&](auto next) {
#pragma unroll 1
      for (unsigned left = run.length; left > 0; --left, octets += walk.along_run.offset)
        *octets = next();
    });
  }
}

extern "C" __global__ void __launch_bounds__(256, 4)
    find_changed_octets(Walk walk, Within within, View tensor, Generator generator, Tally* tally) {
  FOR_EACH_ITEM(number, walk.runs) {
    const Run run = walk.run(number);
    if (run.length == 0) continue;
    const Octet* octets = static_cast<Octet*>(tensor.data) + run.offset;
    unsigned differences = 0;
    with_octets(generator, tensor.format.kind, run.index, within, [&](auto next) {
      Octet found = *octets;
#pragma unroll 1
      for (unsigned left = run.length;;) {
        const Octet filled = next();
#pragma unroll
        for (int i = 0; i < kOctet / 2; ++i) differences |= minus(found.pairs[i], filled.pairs[i]);
        if (--left == 0) break;
        found = *(octets += walk.along_run.offset);  // So that it arrives during the next draw.
      }
    });
    if (!differences) continue;
    // Which ones have changed is seldom asked, and may be slow.
    ThreadTally changed;
    for (Bits item = 0; item < run.length * kOctet; ++item) {
      const Bits place = item / kOctet, own = item % kOctet;
      const Index index = run.index + place * walk.along_run.index + own * within.index_step;
      const Index offset = (run.offset + place * walk.along_run.offset) * kOctet + own;
      const Bits filled =
          encode(tensor.format, drawn(generator, mixed(spaced(index) + generator.key)));
      if (static_cast<unsigned short*>(tensor.data)[offset] == filled) continue;
      if (changed.count++ == 0 || index < changed.first) changed.first = index;
    }
    changed.report(tally);
  }
}

// With no `wanted.data`, gives the checksum alone.
extern "C" __global__ void compare(Walk walk, View output, View wanted, Tally* tally) {
  Comparison comparison;
  with_elements(output, [&](auto elements) {
    FOR_EACH_ITEM(number, walk.runs) {
      const Run run = walk.run(number);
      // All the loads come first, so that they are in flight together.
      unsigned bits[kCompareRun] = {};
      double values[kCompareRun] = {};
      ShortError bounds[kCompareRun] = {};
      elements.template for_each<kCompareRun>(walk, run, [&](int place, auto word) {
        bits[place] = word;
        if (!wanted.data) return;
        const Index index = run.index + Bits(place) * walk.along_run.index;
        values[place] = static_cast<const double*>(wanted.data)[index];
        bounds[place] = wanted.error[index];
      });
#pragma unroll
      for (unsigned place = 0; place < kCompareRun; ++place) {
        if (place >= run.length) break;
        const Index index = run.index + Bits(place) * walk.along_run.index;
        const double got = decode(elements.format, bits[place]);
        comparison.add_to_checksum(index, bits[place], got);
        if (wanted.data)
          comparison.judge(index, got, {values[place], bounds[place]}, output.format);
      }
    }
  });
  comparison.report(tally);
}

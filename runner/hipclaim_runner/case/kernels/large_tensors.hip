// The kernels of tensors.hip again, at the speed of memory, for large tensors of the commonest
// types. The type is a constant, and a thread finds its place once for a whole run of elements.
#include "comparison.hpp"

// The twins of those in walks.py.
constexpr int kFillRun = 16;
constexpr int kCompareRun = 4;
constexpr int kWalkAxes = 3;
constexpr int kOctet = 8;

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

// Eight neighbouring 16-bit elements. Hashing takes nearly all the instructions that a GPU can
// issue for so few bytes, so these are found, rounded and moved together.
struct alignas(16) Octet {
  unsigned pairs[kOctet / 2];
};

// From an octet's first element to the others. The twin of the one in walks.py.
struct Within {
  Index index_step;
  // `spaced` of the steps to the other seven, and then to the run's next octet. The compiler would
  // multiply these out each time.
  Bits counters[kOctet];
};

// As `encode` does, of anything but NaN.
template <Kind kKind>
__device__ inline unsigned encode_pair(float first, float second) {
#if __CUDA_ARCH__ >= 800
  unsigned pair;
  if (kKind == kHalf) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
#else
  return unsigned(encode({kKind}, first) | encode({kKind}, second) << 16);
#endif
}

// Then `in_range` rounds only on its way to a float, as one multiply-add of floats does.
__device__ inline bool is_exact_in_doubles(const Generator& generator) {
  const double start = fabs(generator.start), width = generator.width;
  const bool are_close = start <= 8 * width && start >= 0x1p-24 * width;
  return float(width) == width && (are_close || start == 0 || width == 0);
}

// The leading 24 bits, as a number below 1.
__device__ inline float fraction(Bits random) {
#ifdef __CUDA_ARCH__
  return __uint_as_float(random >> 40) * 0x1p125f;  // Quicker than a conversion.
#else
  return float(unsigned(random >> 40)) * 0x1p-24f;
#endif
}

// Of a walk over octets. `visit` takes a run, and a function that draws its octets in turn.
template <Kind kKind, typename Value, typename Visit>
__device__ __forceinline__ void visit_octets(const Walk& walk, const View& tensor, Bits key,
                                             const Within& within, Value value_of, Visit visit) {
  FOR_EACH_ITEM(number, walk.runs) {
    const Run run = walk.run(number);
    Bits first = spaced(run.index) + key;
    visit(run, [&] {
      Octet drawn;
#pragma unroll
      for (int i = 0; i < kOctet; i += 2) {
        const Bits even = i ? first + within.counters[i - 1] : first,
                   odd = first + within.counters[i];
        drawn.pairs[i / 2] = encode_pair<kKind>(value_of(mixed(even)), value_of(mixed(odd)));
      }
      first += within.counters[kOctet - 1];
      return drawn;
    });
  }
}

template <typename Visit>
__device__ __forceinline__ void for_each_octet(const Walk& walk, const View& tensor,
                                               const Generator& generator, const Within& within,
                                               Visit visit) {
  const auto with = [&](auto value_of) {
    if (tensor.format.kind == kHalf) {
      visit_octets<kHalf>(walk, tensor, generator.key, within, value_of, visit);
    } else {
      visit_octets<kBfloat16>(walk, tensor, generator.key, within, value_of, visit);
    }
  };
  if (is_plain(generator) && is_exact_in_doubles(generator)) {
    const float start = generator.start, width = generator.width;
    with([&](Bits random) { return fmaf(fraction(random), width, start); });
  } else {
    with([&](Bits random) { return drawn<float>(generator, random); });
  }
}

extern "C" __global__ void fill_octets(Walk walk, Within within, View tensor, Generator generator) {
  for_each_octet(walk, tensor, generator, within, [&](const Run& run, auto draw) {
    Octet* octets = static_cast<Octet*>(tensor.data) + run.offset;
#pragma unroll 1
    for (unsigned place = 0; place < run.length; ++place) {
      *octets = draw();
      octets += walk.along_run.offset;
    }
  });
}

__device__ inline void report_changes(const Octet& found, const Octet& filled, Index index,
                                      Index index_step, Tally* tally) {
  unsigned changed = 0;
#pragma unroll
  for (int i = 0; i < kOctet; ++i) {
    if ((found.pairs[i / 2] ^ filled.pairs[i / 2]) >> i % 2 * 16 & 0xFFFF) changed |= 1 << i;
  }
  ThreadTally{Bits(__popc(changed)), index + (__ffs(changed) - 1) * index_step}.report(tally);
}

extern "C" __global__ void find_changed_octets(Walk walk, Within within, View tensor,
                                               Generator generator, Tally* tally) {
  for_each_octet(walk, tensor, generator, within, [&](const Run& run, auto draw) {
    const Octet* octets = static_cast<Octet*>(tensor.data) + run.offset;
    if (run.length == 0) return;
    Octet found = *octets;
#pragma unroll 1
    for (unsigned place = 0;;) {
      const Octet filled = draw();
      unsigned differences = 0;
#pragma unroll
      for (int i = 0; i < kOctet / 2; ++i) differences |= found.pairs[i] ^ filled.pairs[i];
      if (differences) {
        const Index index = run.index + Bits(place) * walk.along_run.index;
        report_changes(found, filled, index, within.index_step, tally);
      }
      if (++place == run.length) return;
      found = *(octets += walk.along_run.offset);  // Here, so that it arrives during the next draw.
    }
  });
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

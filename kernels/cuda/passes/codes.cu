#include "kernels/cuda/passes/codes.h"
#include "kernels/cuda/simt/simt.h"

namespace taper::gpu {
namespace {

/// Replaces any NaN by the CPU's, since a GPU's own NaN has different bits.
TAPER_DEVICE float withCanonicalNan(float value) {
  return isNan(value) ? kNan : value;
}

/// Holds what one value is at each stage of quantizing.
template <class Real>
struct Stages {
  Real input;
  float scaled;
  ElementCodec::Result rounded;
  float output;
  float error;
};

template <class Real>
TAPER_DEVICE Stages<Real> stagesOf(const Quantize<Real>& kernel, std::size_t index) {
  const Real input = kernel.slab.template valueAt<Real>(index);
  const float narrowed = kernel.slab.valueAt(index);
  const Origin origin{narrowed, kernel.slab.first + index, kernel.slab.type};
  const ElementScale scale = kernel.scales.at(origin.index);
  const float scaled = scale.scale(narrowed);
  const ElementCodec::Result rounded =
      std::is_same_v<Real, double> && kernel.unscaled
          ? kernel.codec.round(input, origin)
          : kernel.codec.round(keepFinite(narrowed, scaled), origin);
  const float output = scale.unscale(rounded.value);
  return {input, scaled, rounded, output, narrowToFloat(output - input)};
}

template <class Real>
TAPER_DEVICE void storeYield(const Quantize<Real>& kernel, std::size_t index,
                             const Stages<Real>& stages) {
  const Span<std::byte> yielded = kernel.yielded;
  if (kernel.yieldSize == sizeof(float)) {
    const float unrounded = kernel.output == PassOutput::Outputs ? stages.output : stages.error;
    yielded.as<float>()[index] =
        withCanonicalNan(kernel.output == PassOutput::Codes ? stages.rounded.value : unrounded);
  } else if (kernel.yieldSize == 2) {
    yielded.as<std::uint16_t>()[index] = kernel.codec.codeOf(stages.rounded.value);
  } else if (kernel.yieldSize == 1) {
    yielded.as<std::uint8_t>()[index] = kernel.codec.codeOf(stages.rounded.value);
  }
}

}  // namespace

template <class Real>
TAPER_DEVICE void Quantize<Real>::run() const {
  const Span<std::byte> shared = sharedMemory(sharedBytes());
  const Span<std::uint32_t> counts =
      shared.as<std::uint32_t>().first(measure >= Measure::Errors ? kBins : 0);
  for (unsigned bin = threadIndex(); bin < counts.size; bin += kThreads) {
    counts[bin] = 0;
  }
  syncBlock();

  BlockTotals own;
  forEachIndex<Quantize>(slab.count, [&](std::size_t index) {
    const Stages<Real> stages = stagesOf(*this, index);
    storeYield(*this, index, stages);
    if (measure >= Measure::Sums) {
      own.sums.add(stages.input, stages.output);
      own.sums.overflow += stages.rounded.overflowed ? 1 : 0;
    }
    if (measure >= Measure::Errors) {
      own.worst.include(WorstElement::of(slab.first + index, narrowToFloat(stages.input),
                                         withCanonicalNan(stages.output), stages.error));
      addAtomically(counts[MagnitudeHistogram::binOf(withCanonicalNan(stages.error))], 1);
    }
    if (measure >= Measure::ScaledValues) {
      const std::size_t bin = MagnitudeHistogram::binOf(withCanonicalNan(stages.scaled));
      addAtomically(counts[MagnitudeHistogram::kBins + bin], 1);
    }
  });
  if (measure == Measure::Nothing) {
    return;
  }

  const auto include = [](BlockTotals& total, const BlockTotals& part) {
    total.sums += part.sums;
    total.worst.include(part.worst);
  };
  // The barrier in `reduceBlock` also ensures that the histogram counts are complete.
  own = reduceBlock(own, shared.from(kBins * sizeof(std::uint32_t)).template as<BlockTotals>(),
                    include);
  if (threadIndex() == 0) {
    include(totals[blockIndex().x], own);
  }
  for (unsigned bin = threadIndex(); bin < counts.size; bin += kThreads) {
    if (counts[bin] != 0) {
      addAtomically(bins[bin], std::uint64_t{counts[bin]});
    }
  }
}

TAPER_DEVICE void EncodeByTable::run() const {
  const auto encode = [this](float value) -> std::uint32_t {
    return table[encodeIndex(bitsOf(applyScale(value, scale)))];
  };
  const std::size_t fours = values.size / 4;
  // The table lookups are part of the load step, since none could move ahead of an earlier store.
  const auto encodeFour = [&](std::size_t four) {
    const Floats4 next = loadOnce(values.as<Floats4>()[four]);
    return encode(next[0]) | encode(next[1]) << 8 | encode(next[2]) << 16 | encode(next[3]) << 24;
  };
  forEachLoaded<EncodeByTable>(fours, encodeFour, [this](std::size_t four, std::uint32_t word) {
    codes.as<std::uint32_t>()[four] = word;
  });
  forEachIndex<EncodeByTable>(values.size % 4, [&](std::size_t index) {
    codes[4 * fours + index] = encode(values[4 * fours + index]);
  });
}

TAPER_DEVICE void Decode::run() const {
  forEachLoaded<Decode>(
      slab.count, [&](std::size_t index) { return slab.valueAt(index); },
      [&](std::size_t index, float value) {
        outputs[index] = withCanonicalNan(scales.at(slab.first + index).unscale(value));
      });
}

template const void* entryOf<Quantize<float>>();
template const void* entryOf<Quantize<double>>();
template const void* entryOf<EncodeByTable>();
template const void* entryOf<Decode>();

}  // namespace taper::gpu

#include "kernels/cpu/quantizer.h"

#include <array>
#include <cstring>
#include <optional>

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/magnitude_counter.h"
#include "kernels/cpu/scaler.h"
#include "kernels/cpu/value_reader.h"

namespace taper {
namespace {

/// A piece has this many values, so that its six arrays fit a 32 KB first-level cache.
constexpr std::size_t kPiece = 1024;
constexpr std::size_t kSlab = std::size_t{1} << 22;

/// Quantizes chunks on one thread, and holds that thread's buffers and histograms.
class ChunkQuantizer {
public:
  ChunkQuantizer(const ValueSource& source, const Codec& codec, const ScaleTable& scales,
                 const PassRequest& request)
      : reader_(source),
        type_(source.type),
        codec_(&codec),
        scaler_(scales),
        roundsOnce_(source.isWide() && scales.isUnscaled()),
        request_(&request) {
    if (request.measure >= Measure::Errors) {
      errorSizes_.emplace();
    }
    if (request.measure >= Measure::ScaledValues) {
      scaledSizes_.emplace();
    }
    if (request.output == PassOutput::Codes) {
      exact_.emplace(*codec.format, RoundingRule{});
    }
  }

  ErrorSums run(IndexRange chunk, std::byte* output) {
    const std::span<const float> values = reader_.floats(chunk);
    const std::span<const double> wide = reader_.unrounded();
    const std::size_t yieldSize = request_->yieldSize(*codec_->format);
    const Kernels& loops = kernels();
    ErrorLanes lanes;
    chunk.forEachPiece(kPiece, [&](IndexRange range) {
      const std::size_t offset = range.begin - chunk.begin;
      const std::size_t count = range.size();
      const std::span<const float> inputs = values.subspan(offset, count);
      scaler_.moveTo(range);
      scaler_.scale(inputs, scaled_.data());
      if (roundsOnce_) {
        lanes.rest.overflow += roundOnce(wide.subspan(offset, count), range.begin);
      } else {
        const RoundInput input{inputs, scaled_.data(), range.begin, type_};
        lanes.rest.overflow += loops.round(*codec_, input, rounded_.data());
      }
      scaler_.unscale({rounded_.data(), count}, outputs_.data());
      if (wide.empty()) {
        loops.addErrors(inputs, outputs_.data(), lanes, errors_.data());
      } else {
        addWideErrors(wide.subspan(offset, count), lanes.rest);
      }
      addDistributions(range, inputs, lanes.rest.maxError);
      if (yieldSize > 0) {
        write(count, output + offset * yieldSize);
      }
    });
    return lanes.total();
  }

  void addDistributionsTo(PassResult& result) const {
    result.worst.include(worst_);
    if (errorSizes_) {
      errorSizes_->addTo(result.errors);
    }
    if (scaledSizes_) {
      scaledSizes_->addTo(result.scaledValues);
    }
  }

private:
  /// Rounds straight from float64, since rounding twice through float32 sometimes goes wrong.
  std::size_t roundOnce(std::span<const double> inputs, std::size_t firstIndex) {
    std::size_t overflows = 0;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Rounded result =
          roundValue(*codec_->format, codec_->rule, inputs[i], {.index = firstIndex + i});
      rounded_[i] = static_cast<float>(result.value);
      overflows += result.overflowed ? 1 : 0;
    }
    return overflows;
  }

  void addWideErrors(std::span<const double> inputs, ErrorSums& sums) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      sums.add(inputs[i], outputs_[i]);
      errors_[i] = narrowToFloat(outputs_[i] - inputs[i]);
    }
  }

  /// Updates the histograms and the worst element. No finite input's error exceeds `errorBound`.
  void addDistributions(IndexRange range, std::span<const float> inputs, double errorBound) {
    if (!errorSizes_) {
      return;
    }
    errorSizes_->add({errors_.data(), range.size()});
    if (scaledSizes_) {
      scaledSizes_->add({scaled_.data(), range.size()});
    }
    if (narrowToFloat(errorBound) > worst_.error) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        worst_.include(WorstElement::of(range.begin + i, inputs[i], outputs_[i], errors_[i]));
      }
    }
  }

  void write(std::size_t count, std::byte* out) const {
    const int bits = codec_->format->bits;
    const std::span<const float> rounded(rounded_.data(), count);
    if (request_->output != PassOutput::Codes) {
      const auto& values = request_->output == PassOutput::Outputs ? outputs_ : errors_;
      std::memcpy(out, values.data(), rounded.size_bytes());
    } else if (bits <= 8) {
      kernels().encode(*exact_, rounded, 1, reinterpret_cast<std::uint8_t*>(out));
    } else if (bits <= 16) {
      kernels().pack(*exact_, rounded, reinterpret_cast<std::uint16_t*>(out));
    } else {
      std::memcpy(out, rounded.data(), rounded.size_bytes());
    }
  }

  ValueReader reader_;
  SourceType type_;
  const Codec* codec_;
  /// This codec encodes values that are already rounded, so any rule that keeps them will do.
  std::optional<Codec> exact_;
  Scaler scaler_;
  bool roundsOnce_;
  const PassRequest* request_;
  std::optional<MagnitudeCounter> errorSizes_;
  std::optional<MagnitudeCounter> scaledSizes_;
  WorstElement worst_;
  alignas(64) std::array<float, kPiece> scaled_{};
  std::array<float, kPiece> rounded_{};
  std::array<float, kPiece> outputs_{};
  std::array<float, kPiece> errors_{};
};

}  // namespace

PassResult quantizeOnCpu(const ValueSource& source, IndexRange values, const Codec& codec,
                         const ScaleTable& scales, const PassRequest& request, const Job& job) {
  std::vector<ChunkQuantizer> workers(workerCount(values.pieceCount(kChunk)),
                                      {source, codec, scales, request});
  const std::size_t yieldSize = request.yieldSize(*codec.format);
  Buffer<std::byte> output;
  PassResult result;
  values.forEachPiece(kSlab, [&](IndexRange slab) {
    output.prepare(slab.size() * yieldSize);
    std::vector<ErrorSums> sums(slab.pieceCount(kChunk));
    parallelFor(sums.size(), job.quiet(), [&](std::size_t index, std::size_t worker) {
      sums[index] = workers[worker].run(slab.piece(index, kChunk),
                                        output.data() + index * kChunk * yieldSize);
    });
    for (const ErrorSums& chunk : sums) {
      result.sums += chunk;
    }
    if (yieldSize > 0) {
      request.onSlab(slab, {output.data(), output.size()});
    }
    job.report(values.shareUpTo(slab.end));
  });
  for (const ChunkQuantizer& worker : workers) {
    worker.addDistributionsTo(result);
  }
  return result;
}

}  // namespace taper

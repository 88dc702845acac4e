#include "kernels/cpu/quantizer.h"

#include <array>
#include <cstring>
#include <memory>
#include <optional>

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/magnitude_counter.h"
#include "kernels/cpu/scaler.h"
#include "kernels/cpu/value_reader.h"

namespace taper {
namespace {

/// A piece has this many values, so that its arrays fit a 32 KB first-level cache.
constexpr std::size_t kPiece = Kernels::kMostMeasured;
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
        derivesScales_(scales.words.empty()),
        roundsOnce_(source.isWide() && scales.isUnscaled()),
        request_(&request) {
    if (request.measure >= Measure::Errors) {
      errorSizes_ = std::make_unique<MagnitudeCounter>();
    }
    if (request.measure >= Measure::ScaledValues) {
      scaledSizes_ = std::make_unique<MagnitudeCounter>();
    }
    if (request.output == PassOutput::Codes) {
      exact_.emplace(*codec.format, RoundingRule{});
    }
  }

  ErrorSums run(IndexRange chunk, std::byte* output) {
    const std::span<const float> values = reader_.floats(chunk);
    const std::span<const double> wide = reader_.unrounded();
    const std::size_t yieldSize = request_->yieldSize(*codec_->format);
    // Once the fused kernel has declined a piece, it would probably decline the next ones too.
    bool fuses = yieldSize == 0 && wide.empty() && !scaledSizes_;
    ErrorLanes lanes;
    chunk.forEachPiece(kPiece, [&](IndexRange range) {
      const std::size_t offset = range.begin - chunk.begin;
      Piece piece{range.begin, values.subspan(offset, range.size()),
                  wide.empty() ? wide : wide.subspan(offset, range.size())};
      piece.scales = derivesScales_ ? scaler_.scalesOf(piece.inputs, *codec_->format)
                                    : scaler_.scalesAt(range);
      fuses = fuses &&
              kernels().tryMeasure(*codec_, piece.scales, piece.inputs, lanes, errorSizes_.get());
      if (!fuses) {
        quantize(piece, lanes);
        countSizes(range.size());
      }
      if (errorSizes_ && narrowToFloat(lanes.rest.maxError) > worst_.error) {
        if (ErrorLanes again; fuses) {
          quantize(piece, again);
        }
        findWorst(piece);
      }
      if (yieldSize > 0) {
        write(range.size(), output + offset * yieldSize);
      }
    });
    return lanes.total();
  }

  void addFindingsTo(PassResult& result) const {
    result.worst.include(worst_);
    if (derivesScales_) {
      result.amax = std::max(result.amax.value_or(0), scaler_.amax());
    }
    if (errorSizes_) {
      errorSizes_->addTo(result.errors);
    }
    if (scaledSizes_) {
      scaledSizes_->addTo(result.scaledValues);
    }
  }

private:
  struct Piece {
    std::size_t begin = 0;
    std::span<const float> inputs;
    std::span<const double> wide;  ///< The float64 values behind `inputs`, if there are any.
    PieceScales scales;
  };

  /// Fills the four arrays a step at a time, and adds the piece's errors to `lanes`.
  void quantize(const Piece& piece, ErrorLanes& lanes) {
    const Kernels& loops = kernels();
    loops.scale(piece.scales, piece.inputs, scaled_.data());
    const RoundInput input{piece.inputs, scaled_.data(), piece.begin, type_};
    lanes.rest.overflow += roundsOnce_ ? roundOnce(piece.wide, piece.begin)
                                       : loops.round(*codec_, input, rounded_.data());
    loops.unscale(piece.scales, {rounded_.data(), piece.inputs.size()}, outputs_.data());
    if (piece.wide.empty()) {
      loops.addErrors(piece.inputs, outputs_.data(), lanes, errors_.data());
    } else {
      addWideErrors(piece.wide, lanes.rest);
    }
  }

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

  void countSizes(std::size_t count) {
    if (errorSizes_) {
      errorSizes_->add({errors_.data(), count});
    }
    if (scaledSizes_) {
      scaledSizes_->add({scaled_.data(), count});
    }
  }

  void findWorst(const Piece& piece) {
    for (std::size_t i = 0; i < piece.inputs.size(); ++i) {
      worst_.include(WorstElement::of(piece.begin + i, piece.inputs[i], outputs_[i], errors_[i]));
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
  bool derivesScales_;
  bool roundsOnce_;
  const PassRequest* request_;
  std::unique_ptr<MagnitudeCounter> errorSizes_;
  std::unique_ptr<MagnitudeCounter> scaledSizes_;
  WorstElement worst_;
  alignas(64) std::array<float, kPiece> scaled_{};
  std::array<float, kPiece> rounded_{};
  std::array<float, kPiece> outputs_{};
  std::array<float, kPiece> errors_{};
};

}  // namespace

PassResult quantizeOnCpu(const ValueSource& source, IndexRange values, const Codec& codec,
                         const ScaleTable& scales, const PassRequest& request, const Job& job) {
  const std::size_t count = workerCount(values.pieceCount(kChunk));
  std::vector<ChunkQuantizer> workers;
  workers.reserve(count);
  while (workers.size() < count) {
    workers.emplace_back(source, codec, scales, request);
  }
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
    worker.addFindingsTo(result);
  }
  return result;
}

}  // namespace taper

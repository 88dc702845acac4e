#include "engine/scaling/quantize_pass.h"

#include <array>

#include "engine/scaling/scale_plan.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/scaler.h"

namespace taper {
namespace {

/// Values per piece. The six arrays of one fit a 32 KB first-level cache.
constexpr std::size_t kPiece = 1024;

/// One thread's buffers.
class ChunkQuantizer {
public:
  ChunkQuantizer(const TensorData& data, const Codec& codec)
      : reader_(data), wideReader_(data), type_(data.type), codec_(&codec) {}

  template <class Visit>
  ErrorSums run(IndexRange chunk, const ScaleTable& scales, const Visit& visit) {
    const std::span<const float> values = reader_.floats(chunk);
    const auto wide = type_.fitsFloat() ? std::span<const double>() : wideReader_.wideValues(chunk);
    const bool unscaled =
        scales.kind == ScaleKind::Float && scales.grid.tileCount() == 1 && scales.scaleOf(0) == 1;
    const Kernels& loops = kernels();
    const SourceType sourceType = type_.sourceType();
    Scaler scaler(scales);
    ErrorLanes lanes;
    chunk.forEachPiece(kPiece, [&](IndexRange range) {
      const std::size_t offset = range.begin - chunk.begin;
      const std::size_t count = range.size();
      const std::span<const float> inputs = values.subspan(offset, count);
      scaler.moveTo(range);
      scaler.scale(inputs, scaled_.data());
      if (!wide.empty() && unscaled) {
        lanes.rest.overflow += roundOnce(wide.subspan(offset, count), range.begin);
      } else {
        const RoundInput input{inputs, scaled_.data(), range.begin, sourceType};
        lanes.rest.overflow += loops.round(*codec_, input, rounded_.data());
      }
      scaler.unscale({rounded_.data(), count}, outputs_.data());
      if (wide.empty()) {
        loops.addErrors(inputs, outputs_.data(), lanes, errors_.data());
      } else {
        addWideErrors(wide.subspan(offset, count), lanes.rest);
      }
      visit(QuantizedPiece{range,
                           inputs,
                           {scaled_.data(), count},
                           {rounded_.data(), count},
                           {outputs_.data(), count},
                           {errors_.data(), count},
                           lanes.rest.maxError});
    });
    return lanes.total();
  }

private:
  /// Going through float32 would round twice, and now and then to the wrong side.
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

  TensorReader reader_;
  TensorReader wideReader_;
  ElementType type_;
  const Codec* codec_;
  alignas(64) std::array<float, kPiece> scaled_{};
  std::array<float, kPiece> rounded_{};
  std::array<float, kPiece> outputs_{};
  std::array<float, kPiece> errors_{};
};

}  // namespace

ErrorSums quantizePass(const Subject& subject, const Quantization& quantization,
                       const PassObserver& observer, const Job& job,
                       std::optional<IndexRange> part) {
  const TensorData data = subject.data(job);
  const IndexRange wanted = part.value_or(data.all());
  const ScalePlan plan(subject, quantization, job.quiet());
  const Codec codec(*quantization.format, quantization.rule);
  std::vector<ChunkQuantizer> workers(workerCount(wanted.pieceCount(kChunk)), {data, codec});
  const auto tell = [](const auto& listener, const auto&... news) {
    if (listener) {
      listener(news...);
    }
  };

  ErrorSums total;
  for (const Band& band : plan.bandsOver(wanted)) {
    const ScaleTable scales = plan.scalesOf(band, job.quiet());
    tell(observer.onScales, scales);
    const IndexRange values{std::max(band.values.begin, wanted.begin),
                            std::min(band.values.end, wanted.end)};
    values.forEachPiece(PassObserver::kWave, [&](IndexRange wave) {
      tell(observer.beforeWave, wave);
      std::vector<ErrorSums> sums(wave.pieceCount(kChunk));
      parallelFor(sums.size(), job.quiet(), [&](std::size_t index, std::size_t worker) {
        sums[index] = workers[worker].run(
            wave.piece(index, kChunk), scales,
            [&](const QuantizedPiece& piece) { tell(observer.onPiece, piece, worker); });
      });
      for (const ErrorSums& chunk : sums) {
        total += chunk;
      }
      tell(observer.afterWave, wave);
      job.report(static_cast<double>(wave.end - wanted.begin) / static_cast<double>(wanted.size()));
    });
  }
  return total;
}

}  // namespace taper

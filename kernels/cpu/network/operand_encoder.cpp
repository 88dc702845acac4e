#include "kernels/cpu/network/operand_encoder.h"

#include <vector>

#include "kernels/base/parallel.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/scaler.h"
#include "kernels/network/operations.h"

namespace taper {
namespace {

/// A piece has this many values, so that it and its scaled copy stay in the first-level cache.
constexpr std::size_t kOperandPiece = 2048;
constexpr std::size_t kOperandTask = 8 * kOperandPiece;

using Piece = std::array<float, kOperandPiece>;

/// Calls `visit(range, values, worker)` for each piece of a source.
template <class Visit>
void forEachSourcePiece(const Source& source, const Visit& visit) {
  const IndexRange all{0, source.values.size()};
  parallelForInShares(all.pieceCount(kOperandTask), [&](std::size_t task, std::size_t worker) {
    alignas(64) Piece room;
    all.piece(task, kOperandTask).forEachPiece(kOperandPiece, [&](IndexRange range) {
      const Source part = source.part(range);
      std::span<float> values = part.values.floats;
      if (part.activated || values.empty()) {
        values = std::span(room).first(range.size());
        kernels().runRows(op::Write{part, {values}}, {range.size(), range.size()}, {0, 1});
      }
      visit(range, values, worker);
    });
  });
}

/// Each worker's statistics have a cache line to themselves, which avoids false sharing.
struct alignas(64) WorkerReading : SiteStatistics {};

void addUp(const std::vector<WorkerReading>& parts, SiteStatistics& total) {
  for (const SiteStatistics& part : parts) {
    total.amax = std::max(total.amax, part.amax);
    total.underflow += part.underflow;
    total.overflow += part.overflow;
    total.nonfinite += part.nonfinite;
  }
}

void spreadScales(const OperandView& target, IndexRange range, float* out) {
  if (target.scales.size() <= 1) {
    std::fill_n(out, range.size(), target.scaleAt(0));
  } else if (target.grid.tileColumns == 1) {
    target.grid.forEachRun(range, [&](const GridRun& run) {
      out = std::copy_n(&target.scales[run.firstTile], run.values.size(), out);
    });
  } else {
    target.grid.forEachTilePart(range, [&](std::size_t tile, IndexRange part) {
      out = std::fill_n(out, part.size(), target.scales[tile]);
    });
  }
}

class PieceEncoder {
public:
  PieceEncoder(const Codec& codec, SourceType type)
      : codec_(&codec), exact_(*codec.format, {}), type_(type) {}

  void encode(const OperandView& target, IndexRange range, std::span<const float> values,
              const ValueCounts& amaxAndZeros, SiteStatistics& statistics) const {
    const bool direct = !target.bytes.empty() && codec_->rule.isMonotonic();
    if (direct && target.scales.size() <= 1 && fits(amaxAndZeros.greatest * target.scaleAt(0))) {
      statistics.underflow +=
          encodeDirectly(values, target.scaleAt(0), &target.bytes[range.begin]) -
          amaxAndZeros.zeros;
      return;
    }
    alignas(64) Piece room;
    const std::span<float> scaled(room.data(), values.size());
    spreadScales(target, range, scaled.data());
    kernels().multiply(values, scaled.data(), scaled.data());
    if (direct && fits(kernels().amaxAndZeros(scaled).greatest)) {
      statistics.underflow +=
          encodeDirectly(scaled, 1, &target.bytes[range.begin]) - amaxAndZeros.zeros;
      return;
    }
    statistics.overflow +=
        kernels().round(*codec_, {values, scaled.data(), range.begin, type_}, scaled.data());
    statistics.underflow += kernels().amaxAndZeros(scaled).zeros - amaxAndZeros.zeros;
    if (codec_->ofNan == 0 && isNan(amaxAndZeros.greatest)) {
      statistics.underflow -= std::ranges::count_if(values, isNan);
    }
    write(scaled, target, range.begin);
  }

private:
  bool fits(float magnitude) const { return magnitude <= codec_->format->largest; }

  /// Encodes the values in one step, and returns how many of the codes are zero.
  std::size_t encodeDirectly(std::span<const float> values, float scale,
                             std::uint8_t* codes) const {
    const Format& format = *codec_->format;
    kernels().encode(*codec_, values, scale, codes);
    const unsigned signBit = format.negativeZero ? 1U << (format.bits - 1) : 0;
    return kernels().countZeros({codes, values.size()}, static_cast<std::uint8_t>(~signBit));
  }

  void write(std::span<const float> rounded, const OperandView& target, std::size_t first) const {
    if (!target.bytes.empty()) {
      kernels().encode(exact_, rounded, 1, &target.bytes[first]);
    } else if (!target.wide.halves.empty()) {
      kernels().pack(exact_, rounded, &target.wide.halves[first]);
    } else {
      std::ranges::copy(rounded, &target.wide.floats[first]);
    }
  }

  const Codec* codec_;
  Codec exact_;  ///< This codec encodes values that are already rounded.
  SourceType type_;
};

}  // namespace

void findOperandMaxima(const Source& source, std::span<const Operand> targets,
                       SiteStatistics& statistics) {
  std::vector<WorkerReading> parts(threadCount());
  // Workers share tiles, so each keeps maxima of its own: by target, then by worker.
  std::vector<std::vector<float>> maxima;
  for (const Operand& target : targets) {
    maxima.emplace_back(target.scales.count() > 1 ? parts.size() * target.scales.count() : 0);
  }
  forEachSourcePiece(source, [&](IndexRange range, std::span<float> values, std::size_t worker) {
    float amax = kernels().amaxAndZeros(values).greatest;
    if (!isFinite(amax)) {
      amax = static_cast<float>(kernels().range(values).amax());
      parts[worker].nonfinite += values.size() - std::ranges::count_if(values, isFinite<float>);
    }
    parts[worker].amax = std::max(parts[worker].amax, amax);
    for (std::size_t index = 0; index < targets.size(); ++index) {
      if (!maxima[index].empty()) {
        float* own = &maxima[index][worker * targets[index].scales.count()];
        raiseTileMaxima(targets[index].grid, range.begin, values, 0, own);
      }
    }
  });

  addUp(parts, statistics);
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const std::span<float> tiles = targets[index].scales.floats();
    std::ranges::fill(
        tiles, tiles.size() == 1 ? std::ranges::max(parts, {}, &SiteStatistics::amax).amax : 0);
    for (std::size_t first = 0; first < maxima[index].size(); first += tiles.size()) {
      kernels().raiseMaxima({&maxima[index][first], tiles.size()}, 1, tiles.data());
    }
  }
}

void encodeOperands(const Source& source, std::span<const Operand> targets, const Codec& codec,
                    SiteStatistics& statistics) {
  const PieceEncoder encoder(codec, source.type());
  std::vector<OperandView> views;
  for (const Operand& target : targets) {
    const OperandView& view = views.emplace_back(target.view());
    const auto least =
        view.scales.empty() ? 1 : static_cast<float>(kernels().range(view.scales).min);
    statistics.greatestFactor = std::max(statistics.greatestFactor, 1 / least);
    statistics.encoded += source.values.size();
  }
  std::vector<WorkerReading> parts(threadCount());
  forEachSourcePiece(source, [&](IndexRange range, std::span<float> values, std::size_t worker) {
    const ValueCounts amaxAndZeros = kernels().amaxAndZeros(values);
    for (const OperandView& view : views) {
      encoder.encode(view, range, values, amaxAndZeros, parts[worker]);
    }
  });
  addUp(parts, statistics);
}

}  // namespace taper

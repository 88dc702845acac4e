#include "engine/quantize/scale_plan.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "engine/quantize/clipping.h"
#include "kernels/base/parallel.h"
#include "kernels/cpu/value_reader.h"

namespace taper {
namespace {

constexpr std::size_t kBandValues = std::size_t{1} << 21;
/// Clipping a group needs all its values at once. At most this many values are gathered at a time.
constexpr std::size_t kGatheredValues = std::size_t{1} << 25;

std::size_t tileCapacity(const TileGrid& grid) {
  return std::min(grid.tileRows, grid.rows) * std::min(grid.tileColumns, grid.columns);
}

/// Sets the word of each of the table's tiles, counted from 0, on all threads.
template <class WordOf>
void fillWords(ScaleTable& table, const Job& job, const WordOf& wordOf) {
  constexpr std::size_t kTilesAtOnce = 4096;
  const IndexRange tiles{0, table.words.size()};
  parallelFor(tiles.pieceCount(kTilesAtOnce), job, [&](std::size_t index, std::size_t) {
    const IndexRange piece = tiles.piece(index, kTilesAtOnce);
    for (std::size_t tile = piece.begin; tile < piece.end; ++tile) {
      table.words[tile] = wordOf(tile);
    }
  });
}

/// Calls `visit` for chunks of a band that include all values of `tiles`. Where rows are long
/// enough to be worth a read each, the chunks include no other values.
template <class Visit>
void forEachChunkIn(const TileGrid& grid, const Band& band, IndexRange tiles, const Visit& visit) {
  constexpr std::size_t kLongRow = 256;
  if (tiles == band.tiles || grid.columns < kLongRow) {
    band.values.forEachPiece(kChunk, visit);
    return;
  }
  grid.forEachRun(band.values, [&](const GridRun& run) {
    const auto startOf = [&](std::size_t tile) {
      const std::size_t skipped =
          (std::max(tile, run.firstTile) - run.firstTile) * grid.tileColumns;
      return std::min(run.values.begin + skipped, run.values.end);
    };
    IndexRange{startOf(tiles.begin), startOf(tiles.end)}.forEachPiece(kChunk, visit);
  });
}

}  // namespace

ScalePlan::ScalePlan(const TensorHandle& handle, const Quantization& quantization, const Job& job)
    : device_(&handle.device()),
      source_(handle.data(job).values()),
      quantization_(quantization),
      grid_(gridFor(handle.tensor().shape, quantization)) {
  if (hasOneScale(handle.tensor().shape, quantization)) {
    oneScale_ = tensorScale(handle, quantization, true, job);
  } else if (quantization.format->scaleKind == ScaleKind::Nv) {
    global_ = quantization.globalScale ? *quantization.globalScale
                                       : nvGlobalScale(narrowToFloat(handle.range(job).amax()));
  } else if (quantization.clip.kind != Clip::Kind::Amax && tileCapacity(grid_) > kGatheredValues) {
    refuse(handle.tensor().file,
           fmt::format("clipping by {} needs groups of at most {} values; scale per tensor, or in "
                       "smaller groups",
                       quantization.clip.text(), kGatheredValues));
  }
}

std::vector<Band> ScalePlan::bandsOver(IndexRange values) const {
  if (values.empty()) {
    return {};
  }
  return oneScale_ ? std::vector{Band{values, {0, 1}}} : grid_.bandsOver(values, kBandValues);
}

ScaleTable ScalePlan::scalesOf(const Band& band, const Job& job) const {
  if (oneScale_) {
    return ScaleTable::single(source_.count, *oneScale_);
  }
  const Format& format = *quantization_.format;
  ScaleTable table{format.scaleKind, grid_, band.tiles.begin,
                   std::vector<std::uint32_t>(band.tiles.size()), global_};
  if (format.scaleKind == ScaleKind::Hif4) {
    fillHif4(table, band, job);
  } else if (quantization_.clip.kind != Clip::Kind::Amax) {
    fillClipped(table, band, job);
  } else {
    const std::vector<float> maxima = device_->tileMaxima(source_, band.values, grid_, job);
    fillWords(table, job, [&](std::size_t tile) {
      switch (format.scaleKind) {
        case ScaleKind::Mx:
          return mxWord(static_cast<float>(format.largest), maxima[tile], quantization_.mxRule);
        case ScaleKind::Nv:
          return nvWord(maxima[tile], global_);
        default:
          return bitsOf(scaleFor(maxima[tile], quantization_.target, quantization_.pow2));
      }
    });
  }
  return table;
}

std::optional<ScaleTable> ScalePlan::derivedInPass() const {
  const Format& format = *quantization_.format;
  if (!device_->derivesBlockScales() || !format.isBlockFormat() ||
      quantization_.clip.kind != Clip::Kind::Amax || !grid_.inWholeBlocks(format.blockSize)) {
    return std::nullopt;
  }
  return ScaleTable{
      .kind = format.scaleKind, .grid = grid_, .global = global_, .mxRule = quantization_.mxRule};
}

void ScalePlan::fillHif4(ScaleTable& table, const Band& band, const Job& job) const {
  const bool downward = grid_.tileColumns == 1;
  TileGrid fine = grid_;
  (downward ? fine.tileRows : fine.tileColumns) = kHif4Group;
  const std::vector<float> maxima = device_->tileMaxima(source_, band.values, fine, job);
  const std::size_t firstGroup = fine.tileAt(band.values.begin);

  fillWords(table, job, [&](std::size_t tile) {
    const GridRun corner = grid_.runAt(grid_.firstValueOf(band.tiles.begin + tile), 0);
    const std::size_t left = downward ? grid_.rows - corner.row : grid_.columns - corner.column;
    const std::size_t first = fine.tileAt(corner.values.begin) - firstGroup;
    std::array<float, kHif4Groups> groups{};
    for (std::size_t group = 0; group < groups.size() && group * kHif4Group < left; ++group) {
      groups[group] = maxima[first + group * (downward ? grid_.columns : 1)];
    }
    return hif4Word(groups);
  });
}

void ScalePlan::fillClipped(ScaleTable& table, const Band& band, const Job& job) const {
  const Codec codec = monotonicCodec(quantization_);
  const std::size_t capacity = tileCapacity(grid_);
  ValueReader reader(source_);
  band.tiles.forEachPiece(kGatheredValues / capacity, [&](IndexRange tiles) {
    std::vector<float> gathered(tiles.size() * capacity);
    std::vector<std::uint32_t> counts(tiles.size());
    forEachChunkIn(grid_, band, tiles, [&](IndexRange chunk) {
      job.check();
      const std::span<const float> values = reader.floats(chunk);
      grid_.forEachTilePart(chunk, [&](std::size_t tile, IndexRange part) {
        if (tile < tiles.begin || tile >= tiles.end) {
          return;
        }
        const std::size_t slot = tile - tiles.begin;
        for (const float value : values.subspan(part.begin - chunk.begin, part.size())) {
          if (std::isfinite(value)) {
            gathered[slot * capacity + counts[slot]++] = value;
          }
        }
      });
    });
    parallelFor(tiles.size(), job, [&](std::size_t slot, std::size_t) {
      const float scale =
          groupScale({&gathered[slot * capacity], counts[slot]}, quantization_, codec);
      table.words[tiles.begin + slot - band.tiles.begin] = bitsOf(scale);
    });
  });
}

}  // namespace taper

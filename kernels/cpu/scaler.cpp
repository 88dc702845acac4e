#include "kernels/cpu/scaler.h"

#include <algorithm>
#include <bit>

#include "kernels/cpu/kernels.h"
#include "kernels/scaling/scale_rules.h"

namespace taper {
namespace {

/// Writes `factorOf(word)` to `out` for each of `values`, using the word of that value's tile.
template <class FactorOf>
void spread(const ScaleTable& table, IndexRange values, std::vector<float>& out,
            const FactorOf& factorOf) {
  if (table.grid.tileColumns == 1) {
    table.grid.forEachRun(values, [&](const GridRun& run) {
      const std::uint32_t* words = &table.words[run.firstTile - table.firstTile];
      std::transform(words, words + run.values.size(), &out[run.values.begin - values.begin],
                     factorOf);
    });
    return;
  }
  table.grid.forEachTilePart(values, [&](std::size_t tile, IndexRange part) {
    std::fill_n(&out[part.begin - values.begin], part.size(),
                factorOf(table.words[tile - table.firstTile]));
  });
}

constexpr float mxReciprocal(std::uint32_t word) {
  return mxScale(2 * kFloatBias - word);
}

}  // namespace

PieceScales Scaler::scalesAt(IndexRange values) {
  const TileGrid& grid = table_->grid;
  if (table_->kind == ScaleKind::Float && table_->words.size() == 1) {
    return sharedScale(table_->firstTile);
  }
  const bool hif4 = table_->kind == ScaleKind::Hif4;
  const std::size_t size = grid.tileColumns;
  if (std::has_single_bit(size) && grid.inWholeBlocks(size) && values.begin % size == 0 &&
      (!hif4 || size == kHif4Group * kHif4Groups)) {
    const PieceScales scales =
        prepare(roundUp(values.size(), size), std::countr_zero(hif4 ? kHif4Group : size));
    decodeTiles(values.begin / size, values.pieceCount(size));
    return scales;
  }
  const GridRun run = grid.runAt(values.begin, values.end);
  if (!hif4 && run.values == values && run.column % size + values.size() <= size) {
    return sharedScale(run.firstTile);
  }
  const PieceScales scales = prepare(values.size(), 0);
  spreadTiles(values);
  return scales;
}

PieceScales Scaler::scalesOf(std::span<const float> values, const Format& format) {
  const BlockRule rule{&format, table_->mxRule, table_->global};
  const PieceScales scales = prepare(values.size(), blockShiftOf(table_->kind));
  amax_ = std::max(amax_, kernels().blockScales(rule, values, factors_.data(), seconds_.data()));
  return scales;
}

PieceScales Scaler::prepare(std::size_t count, int shift) {
  factors_.resize((count >> shift) + PieceScales::kPadding);
  seconds_.resize(factors_.size());
  factors_[0] = table_->global;  // This stays only for NVFP4.
  return {table_->kind, shift, factors_.data(), seconds_.data()};
}

PieceScales Scaler::sharedScale(std::size_t tile) {
  const PieceScales scales = prepare(1, PieceScales::kShared);
  decodeTiles(tile, 1);
  return scales;
}

void Scaler::decodeTiles(std::size_t firstTile, std::size_t count) {
  const auto words = std::span(table_->words).subspan(firstTile - table_->firstTile, count);
  switch (table_->kind) {
    case ScaleKind::Float:
      std::ranges::transform(words, factors_.begin(), floatFromBits);
      break;
    case ScaleKind::Mx:
      std::ranges::transform(words, factors_.begin(), mxScale);
      std::ranges::transform(words, seconds_.begin(), mxReciprocal);
      break;
    case ScaleKind::Nv:
      std::ranges::transform(words, seconds_.begin(), nvDivisor);
      break;
    case ScaleKind::Hif4:
      for (std::size_t i = 0; i < count * kHif4Groups; ++i) {
        factors_[i] = hif4Scale(words[i / kHif4Groups], i % kHif4Groups);
        seconds_[i] = hif4Unscale(words[i / kHif4Groups], i % kHif4Groups);
      }
      break;
  }
}

void Scaler::spreadTiles(IndexRange values) {
  switch (table_->kind) {
    case ScaleKind::Float:
      spread(*table_, values, factors_, [](std::uint32_t word) { return floatFromBits(word); });
      break;
    case ScaleKind::Mx:
      spread(*table_, values, factors_, mxScale);
      spread(*table_, values, seconds_, mxReciprocal);
      break;
    case ScaleKind::Nv:
      spread(*table_, values, seconds_, nvDivisor);
      break;
    case ScaleKind::Hif4:
      spreadHif4(values);
      break;
  }
}

void Scaler::spreadHif4(IndexRange values) {
  const TileGrid& grid = table_->grid;
  grid.forEachRun(values, [&](const GridRun& run) {
    const bool downward = grid.tileColumns == 1;
    const std::size_t lead = downward ? 0 : run.column % grid.tileColumns;
    const std::uint32_t* words = &table_->words[run.firstTile - table_->firstTile];
    constexpr std::size_t kBlock = kHif4Group * kHif4Groups;
    for (std::size_t i = 0; i < run.values.size();) {
      const std::size_t place = (downward ? run.row : lead + i) % kBlock;
      const std::uint32_t word = words[downward ? i : (lead + i) / kBlock];
      const std::size_t count =
          downward ? 1 : std::min(kHif4Group - place % kHif4Group, run.values.size() - i);
      const std::size_t offset = run.values.begin - values.begin + i;
      std::fill_n(&factors_[offset], count, hif4Scale(word, place / kHif4Group));
      std::fill_n(&seconds_[offset], count, hif4Unscale(word, place / kHif4Group));
      i += count;
    }
  });
}

void raiseTileMaxima(const TileGrid& grid, std::size_t begin, std::span<const float> values,
                     std::size_t firstTile, float* maxima) {
  grid.forEachRun({begin, begin + values.size()}, [&](const GridRun& run) {
    std::span<const float> rest = values.subspan(run.values.begin - begin, run.values.size());
    float* next = maxima + (run.firstTile - firstTile);
    // The run may start inside a tile.
    const std::size_t lead = run.column % grid.tileColumns;
    if (lead != 0) {
      const std::size_t count = std::min(grid.tileColumns - lead, rest.size());
      kernels().raiseMaxima(rest.first(count), count, next++);
      rest = rest.subspan(count);
    }
    if (!rest.empty()) {
      kernels().raiseMaxima(rest, std::min(grid.tileColumns, rest.size()), next);
    }
  });
}

}  // namespace taper

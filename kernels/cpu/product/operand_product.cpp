#include "kernels/cpu/product/operand_product.h"

#include "kernels/base/parallel.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/product/product_plan.h"

namespace taper {
namespace {

/// Cuts an operand into blocks, and holds the decoding table that they share.
class Side {
public:
  explicit Side(const Operand& operand) : operand_(&operand), view_(operand.view()) {
    if (operand.elements.elementSize == 1) {
      for (std::size_t code = 0; code < halves_.highs.size(); ++code) {
        const std::uint16_t bits = bf16Bits(operand.table[code]);
        halves_.highs[code] = bits >> 8;
        halves_.lows[code] = bits & 0xFF;
      }
    }
  }

  /// Returns the end of the run of terms that share their scales with `term`.
  std::size_t blockEnd(std::size_t term) const {
    return std::min(roundUp(term + 1, operand_->blockLength()), operand_->depth());
  }

  /// Returns the block that starts at `term`, and writes 1 / scale for each lane to `factors`.
  BlockSide block(std::size_t matrix, IndexRange lanes, std::size_t term, float* factors) const {
    const Extents& extents = operand_->elements.extents;
    const bool byRows = operand_->summed == Summed::Columns;
    const std::size_t row = matrix * extents.rows + (byRows ? lanes.begin : term);
    const std::size_t first = row * extents.columns + (byRows ? term : lanes.begin);
    if (view_.scales.size() <= 1) {
      std::fill_n(factors, lanes.size(), 1 / view_.scaleAt(0));
    } else {
      writeFactors(view_.tileAt(first), lanes, factors);
    }
    return {&view_, &halves_, first, extents.columns, byRows, lanes.size(), factors};
  }

private:
  void writeFactors(std::size_t tile, IndexRange lanes, float* factors) const {
    const TileGrid& grid = view_.grid;
    const bool byRows = operand_->summed == Summed::Columns;
    const std::size_t lanesPerTile = byRows ? grid.tileRows : grid.tileColumns;
    const std::size_t nextTile = byRows ? grid.tilesAcross() : 1;
    std::size_t left = lanesPerTile - lanes.begin % lanesPerTile;
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      factors[lane] = 1 / view_.scales[tile];
      if (--left == 0) {
        left = lanesPerTile;
        tile += nextTile;
      }
    }
  }

  const Operand* operand_;
  OperandView view_;
  HalfTable halves_{};
};

/// Chooses blocks as large as the cache allows, since each block decodes its operands again, but
/// small enough to give every thread some work.
Extents blockExtents(const Extents& whole) {
  constexpr std::size_t kSmallest = 64;
  const auto wanted = 2 * static_cast<std::size_t>(threadCount());
  const auto evenly = [](std::size_t extent, std::size_t most) {
    return roundUp(divideRoundingUp(extent, divideRoundingUp(extent, most)), kWidestPanel);
  };
  Extents block{evenly(whole.rows, BlockWorkspace::kLanes),
                evenly(whole.columns, BlockWorkspace::kLanes)};
  const auto count = [&] {
    return whole.matrices * divideRoundingUp(whole.rows, block.rows) *
           divideRoundingUp(whole.columns, block.columns);
  };
  while (count() < wanted && std::max(block.rows, block.columns) > kSmallest) {
    std::size_t& longer = block.rows >= block.columns ? block.rows : block.columns;
    longer = roundUp(longer / 2, kWidestPanel);
  }
  return block;
}

/// Whether `out` is float32, and aligned and padded as `BlockProduct::sums` requires.
bool canHoldSums(const Array& out) {
  return out.elementSize == kFloatSize && out.extents.columns % kWidestPanel == 0 &&
         reinterpret_cast<std::uintptr_t>(out.floats().data()) % alignof(BlockWorkspace) == 0;
}

BlockWorkspace& roomOfThisThread() {
  thread_local const auto kRoom = std::make_unique<BlockWorkspace>();
  return *kRoom;
}

}  // namespace

const ProductKernels& productKernelsFor(const Operand& first, const Operand& second) {
  const OperandTraits traits{.hasLevels = false,
                             .fitsBf16 = first.suitsBf16() && second.suitsBf16()};
  return **std::ranges::find_if(kernels().products, [&traits](const ProductKernels* loops) {
    return loops->multiplyBlock != nullptr && traits.suit(*loops);
  });
}

void multiplyOperands(const Operand& first, const Operand& second, const Array& out, bool adds,
                      const ProductKernels& loops) {
  const Side left(first);
  const Side right(second);
  const Extents block = blockExtents(out.extents);
  const IndexRange allRows{0, out.extents.rows};
  const IndexRange allColumns{0, out.extents.columns};
  const std::size_t across = allColumns.pieceCount(block.columns);
  const std::size_t perMatrix = allRows.pieceCount(block.rows) * across;
  const std::size_t mostTerms = BlockWorkspace::kSteps * kFloatSize / sizeOf(loops.operands);
  const bool inPlace = canHoldSums(out);

  parallelForInShares(out.extents.matrices * perMatrix, [&](std::size_t task, std::size_t) {
    const std::size_t matrix = task / perMatrix;
    const IndexRange rows = allRows.piece(task % perMatrix / across, block.rows);
    const IndexRange columns = allColumns.piece(task % across, block.columns);
    const std::size_t corner =
        (matrix * allRows.size() + rows.begin) * allColumns.size() + columns.begin;
    BlockWorkspace& room = roomOfThisThread();
    for (std::size_t term = 0; term < first.depth();) {
      const std::size_t end =
          std::min({term + mostTerms, left.blockEnd(term), right.blockEnd(term)});
      loops.multiplyBlock({.first = left.block(matrix, rows, term, room.firstFactors.data()),
                           .second = right.block(matrix, columns, term, room.secondFactors.data()),
                           .depth = end - term,
                           .starts = term == 0 && (!inPlace || !adds),
                           .sums = inPlace ? &out.floats()[corner] : room.sums.data(),
                           .sumStride = inPlace ? allColumns.size() : BlockWorkspace::kSumStride},
                          room);
      term = end;
    }
    for (std::size_t row = 0; !inPlace && row < rows.size(); ++row) {
      const std::span<float> sums(&room.sums[row * BlockWorkspace::kSumStride], columns.size());
      const std::size_t start = corner + row * allColumns.size();
      if (out.elementSize == kBf16Size) {
        kernels().narrow(sums, &out.as<std::uint16_t>()[start]);
      } else if (float* target = &out.floats()[start]; adds) {
        std::transform(sums.begin(), sums.end(), target, target, std::plus());
      } else {
        std::ranges::copy(sums, target);
      }
    }
  });
}

}  // namespace taper

// The loops of block_product.h, for any instruction set. Part of float_loops-inl.h, and it needs:
//
//   kBlockRows, the lanes of the first side whose sums stay in registers;
//   RunDecoder, made from a BlockSide, whose call (index, count, out) writes elements as Operands.
//     It may write on to the next multiple of 64.

constexpr std::size_t kSteps = BlockWorkspace::kSteps;
constexpr std::size_t kTermsPerStep = kTerms<kFloatType>;

/// Prefetches a row some way ahead, as rows lie too far apart for the hardware to foresee.
class RowPrefetcher {
public:
  HWY_INLINE RowPrefetcher(const BlockSide& side, std::size_t count) {
    const OperandView& operand = *side.operand;
    const std::array all{std::as_bytes(operand.bytes), std::as_bytes(operand.wide.halves),
                         std::as_bytes(operand.wide.floats)};
    const auto bytes = std::ranges::max(all, {}, &std::span<const std::byte>::size);
    size_ = bytes.size() / (operand.bytes.size() + operand.wide.size());
    ahead_ = reinterpret_cast<std::uintptr_t>(bytes.data()) + kRowsAhead * side.stride * size_;
    rowBytes_ = count * size_;
  }

  HWY_INLINE void operator()(std::size_t index) const {
    for (std::size_t byte = 0; byte < rowBytes_; byte += kCacheLine) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the end, as no pointer may.
      __builtin_prefetch(reinterpret_cast<const void*>(ahead_ + index * size_ + byte), 0, 2);
    }
  }

private:
  static constexpr std::size_t kRowsAhead = 16;

  std::size_t size_;
  std::uintptr_t ahead_;
  std::size_t rowBytes_;
};

/// Decodes an operand whose lanes are rows, giving each lane room for kSteps words.
HWY_INLINE void decodeRows(const BlockSide& side, IndexRange lanes, std::size_t depth,
                           float* words) {
  const RunDecoder decode(side);
  const RowPrefetcher prefetch(side, depth);
  for (std::size_t lane = lanes.begin; lane < lanes.end; ++lane, words += kSteps) {
    prefetch(side.first + lane * side.stride);
    decode(side.first + lane * side.stride, depth, reinterpret_cast<Operand*>(words));
    if (depth % kTermsPerStep != 0) {
      std::memset(reinterpret_cast<Operand*>(words) + depth, 0, sizeof(Operand));
    }
  }
}

/// Decodes an operand whose lanes are columns. Words go by panel of kPanel lanes, step, then lane.
template <std::size_t kPanel>
void decodeColumns(const BlockSide& side, std::size_t depth, float* words) {
  const RunDecoder decode(side);
  const RowPrefetcher prefetch(side, side.lanes);
  alignas(kCacheLine) std::array<std::array<Operand, BlockWorkspace::kLanes + 64>, kTermsPerStep>
      rows{};
  alignas(kCacheLine) std::array<std::uint32_t, BlockWorkspace::kPaddedLanes> step{};
  const std::size_t padded = roundUp(side.lanes, kPanel);
  for (std::size_t term = 0; term < depth; term += kTermsPerStep, words += kPanel) {
    prefetch(side.first + term * side.stride);
    decode(side.first + term * side.stride, side.lanes, rows[0].data());
    const void* source = rows[0].data();
    if constexpr (kTermsPerStep == 2) {
      if (term + 1 < depth) {
        prefetch(side.first + (term + 1) * side.stride);
        decode(side.first + (term + 1) * side.stride, side.lanes, rows.back().data());
      } else {
        rows.back().fill(0);
      }
      for (std::size_t lane = 0; lane < roundUp(padded, kPanelWidth); ++lane) {
        step[lane] = static_cast<std::uint32_t>(rows[0][lane]) |
                     static_cast<std::uint32_t>(rows.back()[lane]) << 16;
      }
      source = step.data();
    }
    for (std::size_t lane = 0; lane < padded; lane += kPanel) {
      std::memcpy(words + lane * kSteps, static_cast<const float*>(source) + lane,
                  kPanel * sizeof(float));
    }
  }
}

/// Transposes one panel from the order of `decodeRows` to that of `decodeColumns`, in 4 × 4 tiles.
HWY_INLINE void transposePanel(const float* rows, std::size_t steps, float* panel) {
  using Four = float __attribute__((vector_size(16), may_alias));
  for (std::size_t step = 0; step < steps; step += 4) {
#pragma GCC unroll 8
    for (std::size_t lane = 0; lane < kPanelWidth; lane += 4) {
      const auto* from = reinterpret_cast<const Four*>(rows + lane * kSteps + step);
      auto* to = reinterpret_cast<Four*>(panel + step * kPanelWidth + lane);
      constexpr std::size_t kDown = kSteps / 4;
      const Four upperLeft = __builtin_shufflevector(from[0], from[kDown], 0, 4, 1, 5);
      const Four upperRight = __builtin_shufflevector(from[0], from[kDown], 2, 6, 3, 7);
      const Four lowerLeft = __builtin_shufflevector(from[2 * kDown], from[3 * kDown], 0, 4, 1, 5);
      const Four lowerRight = __builtin_shufflevector(from[2 * kDown], from[3 * kDown], 2, 6, 3, 7);
      constexpr std::size_t kNext = kPanelWidth / 4;
      to[0] = __builtin_shufflevector(upperLeft, lowerLeft, 0, 1, 4, 5);
      to[kNext] = __builtin_shufflevector(upperLeft, lowerLeft, 2, 3, 6, 7);
      to[2 * kNext] = __builtin_shufflevector(upperRight, lowerRight, 0, 1, 4, 5);
      to[3 * kNext] = __builtin_shufflevector(upperRight, lowerRight, 2, 3, 6, 7);
    }
  }
}

/// Multiplies one panel of the second operand by every tile of the first.
template <bool kLanesAreRows>
void multiplyTiles(const BlockProduct& block, const float* panel, std::size_t column,
                   BlockWorkspace& room) {
  constexpr std::size_t kNextLane = kLanesAreRows ? kSteps : 1;
  constexpr std::size_t kNextStep = kLanesAreRows ? 1 : kBlockRows;
  const float* end = panel + divideRoundingUp(block.depth, kTermsPerStep) * kPanelWidth;
  const bool starts = block.starts;
  const std::size_t rows = block.first.lanes;
  const std::size_t sumStride = block.sumStride;
  for (std::size_t row = 0; row < rows; row += kBlockRows) {
    std::array<std::array<Floats, 2>, kBlockRows> sums;
#pragma GCC unroll 16
    for (auto& pair : sums) {
      pair = {Floats{}, Floats{}};
    }
    const float* words = &room.firstWords[row * kSteps];
#pragma GCC unroll 2
    for (const float* next = panel; next != end; next += kPanelWidth, words += kNextStep) {
      const Pair others{load<Words>(next), load<Words>(next + kLanes)};
#pragma GCC unroll 16
      for (std::size_t lane = 0; lane < kBlockRows; ++lane) {
        const auto word = broadcast<Words>(words + lane * kNextLane);
        sums[lane][0] = accumulate(As<kFloatType>(), others[0], word, sums[lane][0]);
        sums[lane][1] = accumulate(As<kFloatType>(), others[1], word, sums[lane][1]);
      }
    }
    const float* factors = block.second.factors + column;
    const std::array columnFactors{load(factors), load(factors + kLanes)};
    float* totals = block.sums + row * sumStride + column;
#pragma GCC unroll 16
    for (std::size_t lane = 0; lane < kBlockRows; ++lane, totals += sumStride) {
      if (row + lane == rows) {
        break;
      }
      const Floats factor = broadcast(&block.first.factors[row + lane]);
#pragma GCC unroll 2
      for (std::size_t half = 0; half < 2; ++half) {
        const Floats before = starts ? Floats{} : load(totals + half * kLanes);
        store(multiplyAdd(sums[lane][half] * factor, columnFactors[half], before),
              totals + half * kLanes);
      }
    }
  }
}

inline void multiplyBlock(const BlockProduct& block, BlockWorkspace& room) {
  const BlockSide& first = block.first;
  const BlockSide& second = block.second;
  if (first.lanesAreRows) {
    decodeRows(first, {0, first.lanes}, block.depth, room.firstWords.data());
  } else {
    decodeColumns<kBlockRows>(first, block.depth, room.firstWords.data());
  }
  if (!second.lanesAreRows) {
    decodeColumns<kPanelWidth>(second, block.depth, room.secondWords.data());
  }
  for (std::size_t column = 0; column < second.lanes; column += kPanelWidth) {
    if (second.lanesAreRows) {
      // The second panel's place is free, since each panel is used as soon as it is made.
      float* rows = &room.secondWords[kPanelWidth * kSteps];
      decodeRows(second, {column, std::min(column + kPanelWidth, second.lanes)}, block.depth, rows);
      transposePanel(rows, divideRoundingUp(block.depth, kTermsPerStep), room.secondWords.data());
    }
    const float* panel = &room.secondWords[second.lanesAreRows ? 0 : column * kSteps];
    (first.lanesAreRows ? multiplyTiles<true> : multiplyTiles<false>)(block, panel, column, room);
  }
}

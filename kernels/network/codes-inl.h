// This part of operations-inl.h has the operations on scales and codes.

TAPER_ROWWISE void runRow(const op::ChooseScales& op, const Row& row) {
  const std::size_t size = op.policy.timing.memorySize();
  for (std::size_t tile = row.first + memberIndex(); tile < row.first + row.size;
       tile += kTeamSize) {
    op.tiles[tile] = op.policy.next(op.tiles[tile], op.tick, op.memory.subspan(tile * size, size));
  }
}

TAPER_ROWWISE void runRow(const op::Decode& op, const Row& row) {
  for (std::size_t i = row.first + memberIndex(); i < row.first + row.size; i += kTeamSize) {
    const std::size_t index = i * op.stride;
    const float element = op.operand.elementAt(index);
    const float original =
        op.original.values.empty() ? 0 : firstOf(get(op.original, index, Place{0, 1}));
    op.out[i] = taper::keepFinite(element, element / op.operand.scaleAt(index)) - original;
  }
}

TAPER_ROWWISE void runRow(const op::DecodeRows& op, const Row& row) {
  const OperandView& operand = op.operand;
  const float factor = 1 / operand.scales[row.index];
  for (std::size_t i = row.first + memberIndex(); i < row.first + row.size; i += kTeamSize) {
    op.out[i] =
        operand.table[operand.bytes.empty() ? operand.wide.halves[i] : operand.bytes[i]] * factor;
  }
}

TAPER_ROWWISE void chooseHif4Scales(const op::ChooseBlockScales& op, std::size_t block) {
  const TileGrid& blocks = op.grid.blocks;
  const TileGrid& groups = op.grid.groups;
  const std::size_t stripe = block / blocks.tilesAcross();
  const std::size_t across = block % blocks.tilesAcross();
  const bool isDownward = op.grid.isDownward;
  const std::size_t along = (isDownward ? stripe % blocks.tilesDown() : across) * kHif4Groups;
  const std::size_t count = (isDownward ? groups.tilesDown() : groups.tilesAcross()) - along;
  const std::size_t stride = isDownward ? groups.columns : 1;
  const std::size_t first =
      isDownward ? (stripe / blocks.tilesDown() * groups.tilesDown() + along) * stride + across
                 : stripe * groups.tilesAcross() + along;
  std::array<float, kHif4Groups> maxima{};
  for (std::size_t group = 0; group < kHif4Groups; ++group) {
    maxima[group] = group < count ? op.groups[first + group * stride] : 0;
  }
  const std::uint32_t word = op.grid.words[block] = hif4Word(maxima);
  for (std::size_t group = 0; group < kHif4Groups && group < count; ++group) {
    op.groups[first + group * stride] = hif4Scale(word, group);
  }
}

TAPER_ROWWISE void runRow(const op::ChooseBlockScales& op, const Row& row) {
  for (std::size_t block = row.first + memberIndex(); block < row.first + row.size;
       block += kTeamSize) {
    if (op.grid.kind == ScaleKind::Hif4) {
      chooseHif4Scales(op, block);
      continue;
    }
    float& own = op.groups[block];
    const bool isNv = op.grid.kind == ScaleKind::Nv;
    const std::uint32_t word =
        isNv ? nvWord(own, op.global[0]) : mxWord(op.mxRule.value, own, op.mxRule.mxRule);
    op.grid.bytes[block] = static_cast<std::uint8_t>(word);
    own = isNv ? taper::keepFinite(1, op.global[0] / nvDivisor(word)) : mxScale(word);
  }
}

TAPER_ROWWISE void runRow(const op::PackNibbles& op, const Row& row) {
  const std::size_t end = row.first + row.size;
  const std::size_t wholeEnd = std::min(end, op.codes.size() / 2);
  for (std::size_t i = row.first + memberIndex(); i < wholeEnd; i += kTeamSize) {
    op.out[i] = op.codes[2 * i] | op.codes[2 * i + 1] << 4;
  }
  if (wholeEnd < end && memberIndex() == 0) {
    op.out[wholeEnd] = op.codes[2 * wholeEnd];
  }
}

template <ScaleKind kKind>
TAPER_ROWWISE void expandRow(const op::ExpandBlocks& op, const Row& row) {
  const op::BlockGrid& grid = op.grid;
  const GridRun run = grid.blocks.runAt(row.first, row.first);
  // Blocks are as long as a power of two, unless the whole row is shorter.
  int shift = 0;
  while (std::size_t{1} << shift < grid.blocks.tileColumns) {
    ++shift;
  }
  for (std::size_t column = memberIndex(); column < row.size; column += kTeamSize) {
    const std::size_t index = row.first + column;
    const std::size_t block = run.firstTile + (column >> shift);
    float factor = 0;
    if constexpr (kKind == ScaleKind::Nv) {
      factor = op.e4m3Table[grid.bytes[block]];
    } else if constexpr (kKind == ScaleKind::Mx) {
      factor = floatFromBits(std::uint32_t{grid.bytes[block]} << kFloatMantissaBits);
    } else {
      const std::size_t group = (grid.isDownward ? run.row : column) / kHif4Group % kHif4Groups;
      const std::uint32_t word = grid.words[block];
      factor = floatFromBits(bitsOf(hif4Base(word)) +
                             (hif4Doublings(word, group) << kFloatMantissaBits));
    }
    const unsigned code = op.nibbles[index / 2] >> index % 2 * 4 & 0xF;
    op.out[index] = static_cast<std::uint16_t>(bitsOf(op.table[code] * factor) >> 16);
  }
}

TAPER_ROWWISE void runRow(const op::ExpandBlocks& op, const Row& row) {
  if (op.grid.kind == ScaleKind::Nv) {
    expandRow<ScaleKind::Nv>(op, row);
  } else if (op.grid.kind == ScaleKind::Mx) {
    expandRow<ScaleKind::Mx>(op, row);
  } else {
    expandRow<ScaleKind::Hif4>(op, row);
  }
}

/// Returns the factor of a row of `op::MixRows`: its sign, and what makes the transform
/// orthonormal.
constexpr float mixingFactor(std::size_t row) {
  return (mixBits(static_cast<std::uint32_t>(row)) & 1) != 0 ? -0.25F : 0.25F;
}

TAPER_ROWWISE void runRow(const op::MixRows& op, const Row& row) {
  constexpr std::size_t kRows = op::MixRows::kRows;
  const std::size_t start = row.first * kRows;
  const std::size_t rows = (op.out.size() - start) / row.size;
  for (const Place at : Columns(row.size)) {
    for (std::size_t i = 0; rows < kRows && i < rows; ++i) {
      put(get(op.in, start + i * row.size, at), op.out, start + i * row.size, at);
    }
    if (rows < kRows) {
      continue;
    }
    Floats values[kRows];  // NOLINT(modernize-avoid-c-arrays): std::array drops the alignment.
    TAPER_UNROLL_FULLY
    for (std::size_t i = 0; i < kRows; ++i) {
      values[i] = get(op.in, start + i * row.size, at) * all(op.undoes ? 1 : mixingFactor(i));
    }
    TAPER_UNROLL_FULLY
    for (std::size_t pair = 0; pair < 4 * kRows / 2; ++pair) {
      // Each of the four rounds joins the rows whose numbers differ in one bit.
      const std::size_t bit = std::size_t{1} << pair / (kRows / 2);
      const std::size_t within = pair % (kRows / 2);
      const std::size_t i = within / bit * 2 * bit + within % bit;
      const Floats difference = values[i] - values[i + bit];
      values[i] = values[i] + values[i + bit];
      values[i + bit] = difference;
    }
    TAPER_UNROLL_FULLY
    for (std::size_t i = 0; i < kRows; ++i) {
      put(values[i] * all(op.undoes ? mixingFactor(i) : 1), op.out, start + i * row.size, at);
    }
  }
}

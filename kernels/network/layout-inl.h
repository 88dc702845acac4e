// This part of operations-inl.h has the operations that move values about.

TAPER_ROWWISE void runRow(const op::Embed& op, const Row& row) {
  const std::size_t first = op.tokens[row.index] * row.size;
  const Floats factor = all(op.factors.empty() ? 1 : op.factors[row.index]);
  for (const Place at : Columns(row.size)) {
    put(get(op.table, first, at) * factor, op.out, row.first, at);
  }
}

TAPER_ROWWISE void runRow(const op::ScatterRows& op, const Row& row) {
  const std::size_t first = op.places[row.index] * row.size;
  const Floats factor = all(op.factors.empty() ? 1 : op.factors[row.index]);
  for (const Place at : Columns(row.size)) {
    put(get(op.total, first, at) + get(op.values, row.first, at) * factor, op.total, first, at);
  }
}

TAPER_ROWWISE void runRow(const op::CopyColumns& op, const Row& row) {
  const std::size_t from = op.in.first + row.index / op.repeats * op.in.stride;
  const std::size_t to = op.out.first + row.index * op.out.stride;
  for (const Place at : Columns(row.size)) {
    put(get(op.in.values, from, at), op.out.values, to, at);
  }
}

TAPER_ROWWISE void addRow(std::span<float> source, std::size_t first, std::span<float> total,
                          const Row& row) {
  for (const Place at : Columns(row.size)) {
    put(get(total, row.first, at) + get(source, first, at), total, row.first, at);
  }
}

// Each row of the table looks for its tokens, so that the sums need no atomics and keep one order.
TAPER_ROWWISE void runRow(const op::EmbedBack& op, const Row& row) {
  for (const Place at : Columns(op.adds ? 0 : row.size)) {
    put(all(0), op.tableGradient, row.first, at);
  }
  for (std::size_t token = 0; token < op.tokens.size(); ++token) {
    if (op.tokens[token] == row.index) {
      addRow(op.gradient, token * row.size, op.tableGradient, row);
    }
  }
}

TAPER_ROWWISE void runRow(const op::MoveHeads& op, const Row& row) {
  const std::size_t size = row.size / op.headCount;
  const std::size_t firstHead = row.index / op.context * op.headCount;
  const std::size_t matrixSize = op.context * size;
  for (std::size_t head = 0; head < op.headCount; ++head) {
    const std::size_t inTokens = row.index * op.columns + op.firstColumn + head * size;
    const std::size_t inHeads =
        (firstHead + head) * op.copies * matrixSize + row.index % op.context * size;
    for (const Place at : Columns(size)) {
      if (op.toHeads) {
        for (std::size_t copy = 0; copy < op.copies; ++copy) {
          put(get(op.tokens, inTokens, at), op.heads, inHeads + copy * matrixSize, at);
        }
        continue;
      }
      Floats sum = get(op.heads, inHeads, at);
      for (std::size_t copy = 1; copy < op.copies; ++copy) {
        sum = sum + get(op.heads, inHeads + copy * matrixSize, at);
      }
      put(sum, op.tokens, inTokens, at);
    }
  }
}

TAPER_ROWWISE void runRow(const op::Rotate& op, const Row& row) {
  const std::size_t angles = row.index * op.pairs % op.cosines.size();
  for (std::size_t first = row.first + op.offset; first < row.first + row.size;
       first += op.headSize) {
    for (const Place at : Columns(op.interleaved ? 0 : op.pairs)) {
      const Floats cosine = get(op.cosines, angles, at);
      const Floats sine = get(op.sines, angles, at) * all(op.direction);
      const Floats x = get(op.tokens, first, at);
      const Floats y = get(op.tokens, first + op.pairs, at);
      put(x * cosine - y * sine, op.tokens, first, at);
      put(y * cosine + x * sine, op.tokens, first + op.pairs, at);
    }
    for (std::size_t pair = memberIndex(); op.interleaved && pair < op.pairs; pair += kTeamSize) {
      const float cosine = op.cosines[angles + pair];
      const float sine = op.sines[angles + pair] * op.direction;
      const float x = op.tokens[first + 2 * pair];
      const float y = op.tokens[first + 2 * pair + 1];
      op.tokens[first + 2 * pair] = x * cosine - y * sine;
      op.tokens[first + 2 * pair + 1] = y * cosine + x * sine;
    }
  }
}

TAPER_ROWWISE void runRow(const op::Transpose& op, const Row& row) {
  const std::size_t column = row.index % op.columns;
  const std::size_t first = (row.index - column) * row.size + column;
  for (std::size_t i = memberIndex(); i < row.size; i += kTeamSize) {
    op.out[row.first + i] = op.in[first + i * op.columns];
  }
}

// In Unfold and Fold, a negative coordinate wraps round, and so fails the test for the far edge.

TAPER_ROWWISE void runRow(const op::Unfold& op, const Row& row) {
  const op::Windows& windows = op.windows;
  const std::size_t pixelBytes = row.size / (windows.kernel * windows.kernel);
  const std::size_t line = row.index / windows.across();
  const std::size_t image = line / windows.down();
  const std::size_t top = line % windows.down() * windows.stride - windows.kernel / 2;
  const std::size_t left = row.index % windows.across() * windows.stride - windows.kernel / 2;
  std::size_t target = row.first;
  for (std::size_t y = top; y != top + windows.kernel; ++y) {
    for (std::size_t x = left; x != left + windows.kernel; ++x, target += pixelBytes) {
      const bool inside = y < windows.height && x < windows.width;
      const std::size_t pixel = (image * windows.height + y) * windows.width + x;
      const std::span<std::uint8_t> to = op.patches.subspan(target, pixelBytes);
      const std::span<std::uint8_t> from = op.images.subspan(inside ? pixel * pixelBytes : 0);
      for (std::size_t byte = memberIndex(); byte < pixelBytes; byte += kTeamSize) {
        const std::uint8_t value = from[byte];
        to[byte] = inside ? value : 0;
      }
    }
  }
}

TAPER_ROWWISE void runRow(const op::Fold& op, const Row& row) {
  const op::Windows& windows = op.windows;
  const std::size_t line = row.index / windows.width;
  const std::size_t image = line / windows.height;
  const std::size_t y = line % windows.height + windows.kernel / 2;
  const std::size_t x = row.index % windows.width + windows.kernel / 2;
  for (std::size_t dy = y % windows.stride; dy < windows.kernel; dy += windows.stride) {
    const std::size_t down = (y - dy) / windows.stride;
    for (std::size_t dx = x % windows.stride; dx < windows.kernel; dx += windows.stride) {
      const std::size_t across = (x - dx) / windows.stride;
      if (down < windows.down() && across < windows.across()) {
        const std::size_t window = (image * windows.down() + down) * windows.across() + across;
        const std::size_t first = window * windows.size() + (dy * windows.kernel + dx) * row.size;
        addRow(op.patches, first, op.images, row);
      }
    }
  }
}

TAPER_ROWWISE Floats greatestTap(std::span<float> patches, std::size_t taps, const Row& row,
                                 Place at) {
  Floats greatest = get(patches, row.first * taps, at);
  for (std::size_t tap = 1; tap < taps; ++tap) {
    greatest = greater(greatest, get(patches, row.first * taps + tap * row.size, at));
  }
  return greatest;
}

TAPER_ROWWISE void runRow(const op::MaxPool& op, const Row& row) {
  for (const Place at : Columns(row.size)) {
    put(greatestTap(op.patches, op.patches.size() / op.out.size(), row, at), op.out, row.first, at);
  }
}

TAPER_ROWWISE void runRow(const op::MaxPoolBack& op, const Row& row) {
  const std::size_t taps = op.patches.size() / op.gradient.size();
  for (const Place at : Columns(row.size)) {
    const Floats greatest = greatestTap(op.patches, taps, row, at);
    Floats unclaimed = get(op.gradient, row.first, at);
    for (std::size_t tap = 0; tap < taps; ++tap) {
      const std::size_t first = row.first * taps + tap * row.size;
      const Floats passedOn = wherePositive(greatest - get(op.patches, first, at), unclaimed);
      put(unclaimed - passedOn, op.patches, first, at);
      unclaimed = passedOn;
    }
  }
}

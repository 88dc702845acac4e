// This part of operations-inl.h has the elementwise operations and the plain sums.

TAPER_ROWWISE void runRow(const op::Write& op, const Row& row) {
  for (const Place at : Columns(row.size)) {
    put(get(op.source, row.first, at), op.out, row.first, at);
  }
}

TAPER_ROWWISE void runRow(const op::Combine& op, const Row& row) {
  const bool hasFirst = !op.first.empty();
  const bool hasSecond = !op.second.empty();
  const std::size_t start = hasSecond ? row.index / op.repeats * row.width % op.second.size() : 0;
  for (const Place at : Columns(row.size)) {
    const Floats first = hasFirst ? get(op.first, row.first, at) * all(op.firstFactor) : all(0);
    const Floats second = hasSecond ? get(op.second, start, at) * all(op.secondFactor) : all(0);
    put(op.multiplies ? first * second : first + second, op.out, row.first, at);
  }
}

/// Returns the derivative of the activation function at `x`.
TAPER_ROWWISE Floats slopeOf(Activation activation, Floats x) {
  constexpr float kDensityAtZero = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  // The functions other than ReLU and exact GELU have the form x σ(u).
  Floats u = x;
  Floats slopeOfU = all(1);
  switch (activation) {
    case Activation::Relu:
      return wherePositive(x, all(1));
    case Activation::Gelu:
      return normalDistribution(x) + x * all(kDensityAtZero) * decay(all(0.5F) * x * x);
    case Activation::GeluTanh:
      u = x * (all(kGeluLinear) + all(kGeluCubic) * x * x);
      slopeOfU = all(kGeluLinear) + all(3 * kGeluCubic) * x * x;
      break;
    case Activation::GeluSigmoid:
      slopeOfU = all(kGeluSigmoidSlope);
      u = x * slopeOfU;
      break;
    case Activation::Silu:
      break;
  }
  const Floats share = sigmoid(u);
  return share + x * share * (all(1) - share) * slopeOfU;
}

TAPER_ROWWISE void runRow(const op::ActivateBack& op, const Row& row) {
  const Source& source = op.source;
  const bool gated = !source.gate.empty();
  for (const Place at : Columns(row.size)) {
    const Floats gradient = get(op.gradient, row.first, at);
    const Floats values = get(source.values, row.first, at);
    const Floats x = gated ? get(source.gate, row.first, at) : values;
    const Floats ofX = gradient * slopeOf(source.activation, x);
    if (gated) {
      put(ofX * values, op.gateGradient, row.first, at);
    }
    put(gated ? gradient * activated(source.activation, x) : ofX, op.gradient, row.first, at);
  }
}

/// Returns the values that one word of the ReLU bit mask covers.
TAPER_ROWWISE std::span<float> markedBy(std::size_t word, std::span<float> values) {
  const std::size_t first = word * op::kMarksPerWord;
  return values.subspan(first, std::min(first + op::kMarksPerWord, values.size()) - first);
}

// These two zero values with a bit mask, since a branch would be mispredicted at every other value.

TAPER_ROWWISE void runRow(const op::Relu& op, const Row& row) {
  for (std::size_t word = row.first + memberIndex(); word < row.first + row.size;
       word += kTeamSize) {
    const std::span<float> values = markedBy(word, op.values);
    std::uint32_t marks = 0;
    for (std::uint32_t bit = 0; bit < values.size(); ++bit) {
      const std::uint32_t stays = values[bit] <= 0 ? 0 : 1;
      values[bit] = floatFromBits(bitsOf(values[bit]) & (0 - stays));
      marks |= stays << bit;
    }
    op.marks[word] = marks;
  }
}

TAPER_ROWWISE void runRow(const op::ReluBack& op, const Row& row) {
  for (std::size_t word = row.first + memberIndex(); word < row.first + row.size;
       word += kTeamSize) {
    const std::span<float> values = markedBy(word, op.gradient);
    const std::uint32_t marks = op.marks[word];
    for (std::uint32_t bit = 0; bit < values.size(); ++bit) {
      values[bit] = floatFromBits(bitsOf(values[bit]) & (0 - (marks >> bit & 1)));
    }
  }
}

TAPER_ROWWISE void runRow(const op::SumColumns& op, const Row& row) {
  const std::size_t column = row.first % op.columns;
  const std::size_t groupSize = op.groupRows * op.columns;
  const std::size_t begin = row.first / op.columns * groupSize;
  const std::size_t end = std::min(begin + groupSize, op.values.size());
  for (const Place at : Columns(row.size)) {
    const Floats centre = op.centres.empty() ? all(0) : get(op.centres, column, at);
    Floats sum = all(0);
    for (std::size_t first = begin + column; first < end; first += op.columns) {
      const Floats value = get(op.values, first, at) - centre;
      const Floats factor = op.factors.empty() ? all(1) : get(op.factors, first, at);
      sum = sum + value * (op.squares ? value : factor);
    }
    const Floats before = op.adds ? get(op.sums, row.first, at) : all(0);
    put(before + sum * all(op.factor), op.sums, row.first, at);
  }
}

TAPER_ROWWISE void runRow(const op::SumSquares& op, const Row& row) {
  Floats sums = all(0);
  for (const Place at : Columns(row.size)) {
    const Floats values = get(op.values, row.first, at) * all(op.factor);
    sums = sums + values * values;
  }
  putOne(sumOf(sums), op.sums, row);
}

TAPER_ROWWISE void runRow(const op::SquaredError& op, const Row& row) {
  const Floats factor = all(2 * op.factor / static_cast<float>(row.size));
  Floats sums = all(0);
  for (const Place at : Columns(row.size)) {
    const Floats errors = get(op.outputs, row.first, at) - get(op.targets, row.first, at);
    sums = sums + errors * errors;
    put(errors * factor, op.outputs, row.first, at);
  }
  putOne(meanOf(sums, row), op.losses, row);
}

TAPER_ROWWISE void runRow(const op::Sgd& op, const Row& row) {
  const op::OptimizerStep& step = op.descent;
  for (const Place at : Columns(row.size)) {
    const Floats weights = get(step.weights, row.first, at);
    const Floats gradient =
        get(step.gradient, row.first, at) * all(step.gradientFactor) + weights * all(step.decay);
    const Floats velocity = get(step.velocities, row.first, at) * all(step.momentum) + gradient;
    put(velocity, step.velocities, row.first, at);
    put(weights - velocity * all(step.rate), step.weights, row.first, at);
  }
}

TAPER_ROWWISE Floats movingAverage(Floats average, Floats values, float momentum) {
  return average * all(momentum) + values * all(1 - momentum);
}

TAPER_ROWWISE void runRow(const op::AdamW& op, const Row& row) {
  constexpr float kEpsilon = 1e-8F;
  const op::OptimizerStep& step = op.descent;
  const Floats kept = all(1 - step.rate * step.decay);
  const Floats rate = all(step.rate / op.velocityBias);
  const Floats unbias = all(1 / op.squareBias);
  for (const Place at : Columns(row.size)) {
    const Floats gradient = get(step.gradient, row.first, at) * all(step.gradientFactor);
    const Floats velocity =
        movingAverage(get(step.velocities, row.first, at), gradient, step.momentum);
    const Floats square =
        movingAverage(get(op.squares, row.first, at), gradient * gradient, op.squareMomentum);
    put(velocity, step.velocities, row.first, at);
    put(square, op.squares, row.first, at);
    const Floats change = rate * velocity / (squareRoot(square * unbias) + all(kEpsilon));
    put(get(step.weights, row.first, at) * kept - change, step.weights, row.first, at);
  }
}

// This part of operations-inl.h has the softmax and the losses that are computed from logits.

/// Returns `values` in the columns before `limit`, and `others` from there on.
TAPER_ROWWISE Floats before(std::size_t limit, Place at, Floats values, Floats others) {
  return keepFirst(limit > at.column ? limit - at.column : 0, values, others);
}

TAPER_ROWWISE float greatestBefore(std::size_t limit, std::span<float> values, const Row& row,
                                   std::size_t from = 0) {
  Floats greatest = all(-kFloatMax);
  for (const Place at : Columns(limit)) {
    const Floats own = before(limit, at, get(values, row.first, at), greatest);
    greatest = greater(greatest, before(from, at, greatest, own));
  }
  return greatestOf(greatest);
}

/// Returns exp(-a) for a ≥ 0. Unlike `decay`, it always gives NaN when `a` is NaN or Inf.
TAPER_ROWWISE Floats strictDecay(Floats a) {
  return decay(a) + a * all(0);
}

TAPER_ROWWISE void runRow(const op::Softmax& op, const Row& row) {
  const std::size_t seen = row.size - op.queries + row.index % op.queries + 1;
  const std::size_t from = op.window > 0 && seen > op.window ? seen - op.window : 0;
  const Floats greatest = all(greatestBefore(seen, op.scores, row, from));
  Floats sums = all(0);
  for (const Place at : Columns(row.size)) {
    Floats weights = all(0);
    if (at.column < seen) {
      const Floats gap = (greatest - get(op.scores, row.first, at)) * all(op.factor);
      weights = before(from, at, weights, before(seen, at, strictDecay(gap), weights));
    }
    sums = sums + weights;
    put(weights, op.scores, row.first, at);
  }
  const Floats share = all(1 / sumOf(sums));
  for (const Place at : Columns(row.size)) {
    put(get(op.scores, row.first, at) * share, op.out, row.first, at);
  }
}

TAPER_ROWWISE void runRow(const op::SoftmaxBack& op, const Row& row) {
  Floats sums = all(0);
  for (const Place at : Columns(row.size)) {
    sums = sums + get(op.gradient, row.first, at) * get(op.probabilities, row.first, at);
  }
  const Floats expected = all(sumOf(sums));
  for (const Place at : Columns(row.size)) {
    const Floats excess = get(op.gradient, row.first, at) - expected;
    put(excess * get(op.probabilities, row.first, at) * all(op.factor), op.out, row.first, at);
  }
}

/// Returns `values` in one column, and zero in the others.
TAPER_ROWWISE Floats onlyIn(std::size_t column, Place at, Floats values) {
  return before(column, at, all(0), before(column + 1, at, values, all(0)));
}

TAPER_ROWWISE void runRow(const op::CrossEntropy& op, const Row& row) {
  const std::size_t label = op.labels[row.index];
  const Floats greatest = all(greatestBefore(row.size, op.logits, row));
  Floats sums = all(0);
  Floats labelGaps = all(0);
  Floats beaten = all(0);
  for (const Place at : Columns(row.size)) {
    const Floats gap = keepFirst(at.left, greatest - get(op.logits, row.first, at), all(0));
    const Floats weights = keepFirst(at.left, strictDecay(gap), all(0));
    sums = sums + weights;
    labelGaps = labelGaps + onlyIn(label, at, gap);
    beaten = beaten + wherePositive(gap, all(1));
    put(weights, op.logits, row.first, at);
  }
  const float sum = sumOf(sums);
  const float labelGap = sumOf(labelGaps);
  const bool hasOneGreatest = sumOf(beaten) + 1 == static_cast<float>(row.size);
  putOne(std::log(sum) + labelGap, op.losses, row);
  putOne(labelGap == 0 && hasOneGreatest ? 1 : 0, op.hits, row);
  for (const Place at : Columns(row.size)) {
    const Floats probabilities = get(op.logits, row.first, at) * all(1 / sum);
    put((probabilities - onlyIn(label, at, all(1))) * all(op.factor), op.logits, row.first, at);
  }
}

TAPER_ROWWISE void runRow(const op::Divergence& op, const Row& row) {
  const Floats greatest = all(greatestBefore(row.size, op.logits, row));
  const Floats otherGreatest = all(greatestBefore(row.size, op.reference, row));
  Floats excesses = all(0);
  Floats otherSums = all(0);
  Floats weightedGaps = all(0);
  for (const Place at : Columns(row.size)) {
    const Floats gap = keepFirst(at.left, greatest - get(op.logits, row.first, at), all(0));
    const Floats otherGap =
        keepFirst(at.left, otherGreatest - get(op.reference, row.first, at), all(0));
    const Floats weights = keepFirst(at.left, strictDecay(gap), all(0));
    const Floats otherWeights = keepFirst(at.left, strictDecay(otherGap), all(0));
    excesses = excesses + (weights - otherWeights);
    otherSums = otherSums + otherWeights;
    weightedGaps = weightedGaps + otherWeights * (gap - otherGap);
    put(weights, op.logits, row.first, at);
  }
  const float otherSum = sumOf(otherSums);
  const float excess = sumOf(excesses);
  putOne(sumOf(weightedGaps) / otherSum + std::log1p(excess / otherSum), op.losses, row);
  for (const Place at : Columns(row.size)) {
    const Floats otherGap =
        keepFirst(at.left, otherGreatest - get(op.reference, row.first, at), all(0));
    const Floats own = get(op.logits, row.first, at) * all(1 / (otherSum + excess));
    put((own - strictDecay(otherGap) * all(1 / otherSum)) * all(op.factor), op.logits, row.first,
        at);
  }
}

// The divergence is summed from differences taken column by column. Subtracting the two sides'
// totals would cancel, and leave more rounding error than one quantized layer's whole effect.
TAPER_ROWWISE void runRow(const op::ScoreLogits& op, const Row& row) {
  const bool compares = !op.reference.empty();
  const float greatest = greatestBefore(row.size, op.logits, row);
  const Floats otherGreatest = all(compares ? greatestBefore(row.size, op.reference, row) : 0);
  Floats sums = all(0);
  Floats otherSums = all(0);
  Floats excesses = all(0);
  Floats weightedGaps = all(0);
  for (const Place at : Columns(row.size)) {
    const Floats gap = keepFirst(at.left, all(greatest) - get(op.logits, row.first, at), all(0));
    const Floats weights = keepFirst(at.left, strictDecay(gap), all(0));
    sums = sums + weights;
    if (compares) {
      const Floats otherGap =
          keepFirst(at.left, otherGreatest - get(op.reference, row.first, at), all(0));
      const Floats otherWeights = keepFirst(at.left, strictDecay(otherGap), all(0));
      otherSums = otherSums + otherWeights;
      excesses = excesses + (weights - otherWeights);
      weightedGaps = weightedGaps + otherWeights * (gap - otherGap);
    }
  }
  const float sum = sumOf(sums);
  const float otherSum = compares ? sumOf(otherSums) : 1;
  const float divergence = sumOf(weightedGaps) / otherSum + std::log1p(sumOf(excesses) / otherSum);
  std::size_t choice = memberIndex();
  while (choice < row.size && op.logits[row.first + choice] != greatest) {
    choice += kTeamSize;
  }
  const float firstChoice = -greatestOf(all(-static_cast<float>(choice)));
  if (memberIndex() == 0) {
    using Op = op::ScoreLogits;
    const std::span<float> summary = op.summaries.subspan(row.index * Op::kFigures, Op::kFigures);
    const std::size_t label = op.labels[row.index] - op.firstLabel;
    summary[Op::Greatest] = greatest;
    summary[Op::Sum] = sum;
    summary[Op::Choice] = firstChoice;
    summary[Op::OfLabel] = label < row.size ? op.logits[row.first + label] : 0;
    summary[Op::Divergence] = divergence;
  }
}

// This part of operations-inl.h has layer normalization and batch normalization.

TAPER_ROWWISE Floats inverseDeviationOf(Floats variance, float epsilon = op::kNormEpsilon) {
  return all(1) / squareRoot(variance + all(epsilon));
}

TAPER_ROWWISE void runRow(const op::Normalize& op, const Row& row) {
  Floats sums = all(0);
  for (const Place at : Columns(op.centres ? row.size : 0)) {
    sums = sums + get(op.in, row.first, at);
  }
  const Floats mean = all(meanOf(sums, row));
  Floats squares = all(0);
  for (const Place at : Columns(row.size)) {
    const Floats centred = keepFirst(at.left, get(op.in, row.first, at) - mean, all(0));
    squares = squares + centred * centred;
  }
  const Floats factor = inverseDeviationOf(all(meanOf(squares, row)), op.epsilon);
  for (const Place at : Columns(row.size)) {
    const Floats normalized = (get(op.in, row.first, at) - mean) * factor;
    put(normalized, op.normalized, row.first, at);
    const Floats scaled =
        op.gain.empty() ? normalized : normalized * (get(op.gain, 0, at) + all(op.gainOffset));
    put(op.bias.empty() ? scaled : scaled + get(op.bias, 0, at), Values{op.out}, row.first, at);
  }
  putOne(firstOf(mean), op.means, row);
  putOne(firstOf(factor), op.inverseDeviations, row);
}

TAPER_ROWWISE void runRow(const op::NormalizeBack& op, const Row& row) {
  Floats sums = all(0);
  Floats weightedSums = all(0);
  for (const Place at : Columns(row.size)) {
    const Floats gradient =
        get(op.gradient, row.first, at) * (get(op.gain, 0, at) + all(op.gainOffset));
    sums = sums + gradient;
    weightedSums = weightedSums + gradient * get(op.normalized, row.first, at);
  }
  const Floats mean = all(op.centres ? meanOf(sums, row) : 0);
  const Floats weightedMean = all(meanOf(weightedSums, row));
  const Floats factor = all(op.inverseDeviations[row.index]);
  for (const Place at : Columns(row.size)) {
    const Floats gradient =
        get(op.gradient, row.first, at) * (get(op.gain, 0, at) + all(op.gainOffset));
    const Floats own = gradient - mean - get(op.normalized, row.first, at) * weightedMean;
    put(get(op.total, row.first, at) + own * factor, op.total, row.first, at);
  }
}

TAPER_ROWWISE void runRow(const op::Denormalize& op, const Row& row) {
  const Floats factor = all(op.inverseDeviations[row.index]);
  const Floats mean = all(op.means.empty() ? 0 : op.means[row.index]);
  for (const Place at : Columns(row.size)) {
    put(get(op.values, row.first, at) / factor + mean, op.values, row.first, at);
  }
}

TAPER_ROWWISE void runRow(const op::NormalizeChannels& op, const Row& row) {
  for (const Place at : Columns(row.size)) {
    const Floats normalized = (get(op.values, row.first, at) - get(op.means, 0, at)) *
                              inverseDeviationOf(get(op.variances, 0, at));
    put(normalized, op.normalized, row.first, at);
    put(normalized * get(op.gain, 0, at) + get(op.bias, 0, at), op.values, row.first, at);
  }
}

TAPER_ROWWISE void runRow(const op::NormalizeChannelsBack& op, const Row& row) {
  const Floats share = all(static_cast<float>(row.size) / static_cast<float>(op.gradient.size()));
  for (const Place at : Columns(row.size)) {
    const Floats shared =
        get(op.sums, 0, at) + get(op.normalized, row.first, at) * get(op.weightedSums, 0, at);
    const Floats factor = get(op.gain, 0, at) * inverseDeviationOf(get(op.variances, 0, at));
    put((get(op.gradient, row.first, at) - shared * share) * factor, op.gradient, row.first, at);
  }
}

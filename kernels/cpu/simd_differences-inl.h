// The sums that compare two tensors. Included by simd.cpp once per target.

/// Fills as many lanes as `tag` has, from `firstLane` on, as if every value were finite.
template <class Tag>
void sumLanes(Tag tag, std::span<const float> reference, const float* other,
              const Tolerance& tolerance, std::size_t firstLane, DifferenceLanes& lanes) {
  using Doubles = hn::Vec<Tag>;
  const hn::Rebind<float, Tag> narrow;
  const Doubles zero = hn::Zero(tag);
  const Doubles absolute = hn::Set(tag, tolerance.absolute);
  const Doubles relative = hn::Set(tag, tolerance.relative);
  const Doubles ofMasks = hn::Set(tag, tolerance.ofMasks);
  const Doubles mask = hn::Set(tag, kMask);
  Doubles squares = zero;
  Doubles otherSquares = zero;
  Doubles informativeSquares = zero;
  Doubles informativeAmax = zero;
  Doubles informativeErrors = zero;
  Doubles products = zero;
  Doubles errors = zero;
  Doubles squaredErrors = zero;
  Doubles amax = zero;
  Doubles otherAmax = zero;
  Doubles maxError = zero;
  Doubles maxRelative = zero;
  DifferenceSums counts;
  for (std::size_t i = firstLane; i < reference.size(); i += lanes.size()) {
    const Doubles first = hn::PromoteTo(tag, hn::LoadU(narrow, &reference[i]));
    const Doubles second = hn::PromoteTo(tag, hn::LoadU(narrow, other + i));
    const Doubles size = hn::Abs(first);
    const Doubles error = hn::Abs(second - first);
    const auto tells = hn::And(first > mask, hn::Or(error > zero, size > zero));
    const Doubles allowed = absolute + hn::IfThenElse(first > mask, relative, ofMasks) * size;
    const auto flips =
        hn::Or(hn::Xor(first > zero, second > zero), hn::Xor(first < zero, second < zero));
    counts.count += hn::MaxLanes(tag);
    counts.within += hn::CountTrue(tag, error <= allowed);
    counts.sameSign += hn::MaxLanes(tag) - hn::CountTrue(tag, flips);
    counts.informative += hn::CountTrue(tag, tells);
    squares += first * first;
    otherSquares += second * second;
    informativeSquares += hn::IfThenElseZero(tells, first * first);
    informativeAmax = hn::Max(informativeAmax, hn::IfThenElseZero(tells, size));
    informativeErrors += hn::IfThenElseZero(tells, error * error);
    products += first * second;
    errors += error;
    squaredErrors += error * error;
    amax = hn::Max(amax, size);
    otherAmax = hn::Max(otherAmax, hn::Abs(second));
    maxError = hn::Max(maxError, error);
    maxRelative = hn::Max(maxRelative, hn::IfThenElseZero(size > zero, error / size));
  }

  counts.finite = counts.count;
  lanes[firstLane] = counts;
  for (std::size_t lane = 0; lane < hn::MaxLanes(tag); ++lane) {
    DifferenceSums& sums = lanes[firstLane + lane];
    sums.reference.squares = hn::ExtractLane(squares, lane);
    sums.reference.amax = hn::ExtractLane(amax, lane);
    sums.other.squares = hn::ExtractLane(otherSquares, lane);
    sums.other.amax = hn::ExtractLane(otherAmax, lane);
    sums.informativeSquares = hn::ExtractLane(informativeSquares, lane);
    sums.informativeAmax = hn::ExtractLane(informativeAmax, lane);
    sums.informativeSquaredErrors = hn::ExtractLane(informativeErrors, lane);
    sums.products = hn::ExtractLane(products, lane);
    sums.errors = hn::ExtractLane(errors, lane);
    sums.squaredErrors = hn::ExtractLane(squaredErrors, lane);
    sums.maxError = hn::ExtractLane(maxError, lane);
    sums.maxRelativeError = hn::ExtractLane(maxRelative, lane);
  }
}

inline DifferenceSums differences(std::span<const float> reference, const float* other,
                                  const Tolerance& tolerance) {
  DifferenceLanes lanes;
  constexpr hn::CappedTag<double, std::tuple_size_v<DifferenceLanes>> kWide;
  const std::size_t end = whole(reference.size(), lanes.size());
  for (std::size_t lane = 0; lane < lanes.size(); lane += hn::MaxLanes(kWide)) {
    sumLanes(kWide, reference.first(end), other, tolerance, lane, lanes);
  }
  for (const DifferenceSums& lane : lanes) {
    if (!std::isfinite(lane.errors)) {
      return sumDifferences(reference, other, tolerance);
    }
  }
  return sumDifferences(reference.subspan(end), other + end, tolerance, lanes);
}

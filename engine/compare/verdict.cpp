#include "engine/compare/verdict.h"

#include <algorithm>

namespace taper {
namespace {

std::optional<Tolerance> givenTolerance(const PairResult& pair, const CompareRequest& request) {
  if (request.atol || request.rtol) {
    return Tolerance{request.atol.value_or(0), request.rtol.value_or(0)};
  }
  // Two quantizers to one format have no reason to differ at all, unless their inputs do.
  const Precision first = Precision::of(pair.reference->tensor);
  const bool bothQuantized = first.hasFewBits() && request.precision == nullptr &&
                             first.name == Precision::of(pair.other->tensor).name;
  if (request.quantizer && pair.other->tensor.type == ElementType::float32()) {
    return kUnscalingTolerance;
  }
  return bothQuantized || request.quantizer ? std::optional(Tolerance()) : std::nullopt;
}

}  // namespace

PrecisionTrail::PrecisionTrail(const CompareRequest& request)
    : given_(request.precision != nullptr ? Precision::of(*request.precision) : Precision()),
      carried_(given_) {}

void PrecisionTrail::prepare(PairResult& pair) const {
  pair.upstream = isGradient(pair.reference->tensor.role) ? upstream_ : Upstream();
  pair.stored = coarser(Precision::of(pair.reference->tensor), Precision::of(pair.other->tensor));
  const bool isGiven = pair.reference->trace.order && pair.reference->tensor.role == Role::Weight;
  pair.precision =
      pair.stored.isInteger() ? pair.stored : coarser(pair.stored, isGiven ? given_ : carried_);
}

bool PrecisionTrail::dependsOn(const PairResult& pair) const {
  const bool bothQuantized =
      pair.stored.hasFewBits() &&
      Precision::of(pair.reference->tensor).name == Precision::of(pair.other->tensor).name;
  // A checkpoint's tensors are not computed from one another, so they pass on no error.
  const bool isOfCheckpoint =
      pair.reference->tensor.role == Role::Weight &&
      !(pair.reference->tensor.scheme().empty() && pair.other->tensor.scheme().empty());
  return !bothQuantized && !isOfCheckpoint && pair.stored.epsilon > carried_.epsilon;
}

void PrecisionTrail::pass(const PairResult& judged) {
  if (judged.outcome != Outcome::Identical && dependsOn(judged)) {
    carried_ = judged.stored;
  }
  const Measures& measures = judged.measures;
  if (judged.passes() && judged.reference->tensor.role == Role::OutputGradient &&
      measures.typical.magnitude > 0) {
    upstream_ = {std::max(upstream_.typicalError, measures.typical.relativeError()),
                 wholeGainOf(measures.sums)};
  }
}

void judgePair(PairResult& pair, PairValues values, const CompareRequest& request, const Job& job) {
  const std::optional<Tolerance> given = givenTolerance(pair, request);
  const std::size_t rowLength = rowLengthOf(pair.reference->tensor.shape);
  pair.measures = measurePair(values, rowLength, pair.stored, given.value_or(Tolerance()), job);
  DifferenceSums& sums = pair.measures.sums;
  pair.hasSameMasks = (sums.maxError > 0 || sums.unmatched > 0) && mayHaveLowestValues(sums) &&
                      !request.quantizer && !pair.stored.isInteger();
  if (pair.hasSameMasks) {
    values = withSameMasks(values);
    pair.measures =
        measurePair(values, rowLength, pair.stored, given.value_or(Tolerance()), job.quiet());
  }
  TypicalErrors& typical = pair.measures.typical;
  if (sums.maxError > 0) {
    typical = typicalErrorsOf(values, rowLength);
  }
  pair.limits = given ? PairLimits{*given}
                      : defaultLimits(pair.precision, sums, typical, pair.reference->tensor.role,
                                      pair.upstream);
  if (!given) {
    // The tolerance comes from the first pass, so a tensor that may miss it is read again.
    sums.within = sums.maxError <= pair.limits.tolerance.absolute
                      ? sums.count - sums.unmatched
                      : sumPair(values, pair.limits.tolerance, job.quiet()).within;
  }
  pair.failedLimit = pair.limits.firstFailedLimit(sums, typical);
  if (sums.unmatched > 0) {
    pair.outcome = Outcome::Nonfinite;
  } else if (sums.maxError == 0) {
    pair.outcome = Outcome::Identical;
  } else {
    pair.outcome = pair.failedLimit == FailedLimit::None ? Outcome::Within : Outcome::Beyond;
  }
}

PairValues valuesOf(const PairResult& pair, const Job& job) {
  const PairValues values = openPair(*pair.reference, *pair.other, job);
  return pair.hasSameMasks ? withSameMasks(values) : values;
}

// A bias on attention keys or before a batch norm has no effect, so its gradient cancels to noise.
void excuseNoise(std::span<PairResult> pairs, const CompareRequest& request) {
  constexpr std::size_t kNeighbours = 3;
  for (std::size_t index = 0; index < pairs.size() && !request.atol && !request.rtol; ++index) {
    PairResult& pair = pairs[index];
    if (pair.outcome != Outcome::Beyond || pair.reference->tensor.role != Role::WeightGradient) {
      continue;
    }
    double nearby = 0;
    for (std::size_t at = index - std::min(index, kNeighbours);
         at < std::min(pairs.size(), index + kNeighbours + 1); ++at) {
      if (at != index && pairs[at].reference->tensor.role == Role::WeightGradient) {
        nearby = std::max(nearby, pairs[at].measures.sums.reference.amax);
      }
    }
    const DifferenceSums& sums = pair.measures.sums;
    const auto [least, greatest] = std::minmax(sums.reference.amax, sums.other.amax);
    if (least > 0 && greatest <= nearby * pair.precision.summationError() &&
        std::fabs(sums.cosine()) < 0.99) {
      pair.outcome = Outcome::Noise;
    }
  }
}

}  // namespace taper

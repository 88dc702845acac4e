#include "engine/compare/causes/evidence.h"

#include <algorithm>

#include "datasets/tensor/tensor_data.h"

namespace taper {
namespace {

/// Returns a window of whole slices, along the outermost axis whose slices are small enough.
IndexRange windowAround(std::size_t index, const Shape& shape, std::size_t count) {
  std::size_t slice = count;
  for (auto extent = shape.begin(); slice > Evidence::kMostValues; ++extent) {
    slice /= *extent;
  }
  const std::size_t size = std::min(count, Evidence::kMostValues / slice * slice);
  const std::size_t begin = std::min(index / slice * slice, count - size);
  return {begin, begin + size};
}

}  // namespace

std::vector<Neighbour> neighboursOf(const CauseContext& context, std::size_t most,
                                    const std::function<bool(const Tensor&)>& suits) {
  if (const Expectation* expectation = context.expectation) {
    return std::vector<Neighbour>(suits(expectation->input.tensor) ? 1 : 0,
                                  {&expectation->input, &expectation->input});
  }
  const Recorded* own = context.pair().reference;
  std::vector<Neighbour> found;
  for (const Recorded& tensor : context.sample->reference->tensors) {
    if (&tensor != own && !tensor.tensor.type.isInteger() && suits(tensor.tensor)) {
      found.push_back({&tensor, &tensor});
    }
  }
  std::ranges::sort(found, {}, [own](const Neighbour& neighbour) {
    const Recorded* tensor = neighbour.reference;
    return std::tuple(std::ranges::count(own->trace.inputs, tensor->tensor.name) == 0, tensor > own,
                      std::abs(tensor - own));
  });
  found.resize(std::min(found.size(), most));
  for (Neighbour& neighbour : found) {
    const auto pair =
        std::ranges::find(context.sample->pairs, neighbour.reference, &PairResult::reference);
    if (pair != context.sample->pairs.end() && pair->outcome != Outcome::Misshapen) {
      neighbour.other = pair->other;
    }
  }
  return found;
}

Evidence::Evidence(const CauseContext& ownScene, const Job& ownJob)
    : context(ownScene),
      job(ownJob.quiet()),
      values(valuesOf(pair(), job)),
      noise(pair().precision.summationError()) {
  if (pair().outcome != Outcome::Misshapen) {
    window = windowAround(pair().measures.worst.index, shape(), values.reference.count);
    reference = doublesOf(values.reference, window);
    other = doublesOf(values.other, window);
    sums = sumDifferences<double>(reference, other.data(), {});
  }
  for (const PairResult& earlier : std::span(context.sample->pairs).first(context.index)) {
    if (const double error = earlier.measures.sums.informativeError();
        earlier.outcome == Outcome::Within && std::isfinite(error)) {
      noise = std::max(noise, 4 * error);
    }
  }
}

std::vector<Neighbour> Evidence::sameSized(std::size_t most) const {
  return neighboursOf(context, most, [this](const Tensor& tensor) {
    return tensor.count() == values.reference.count;
  });
}

Doubles Evidence::read(const Recorded& tensor, IndexRange range) const {
  job.check();
  return doublesOf(openTensor(tensor.tensor, job).values(), range);
}

std::vector<std::size_t> Evidence::probe(std::size_t most) const {
  // An odd stride avoids landing on the same few columns in every row.
  const std::size_t stride = size() <= most ? 1 : divideRoundingUp(size(), most) | 1;
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < size(); place += stride) {
    places.push_back(place);
  }
  return places;
}

Fit Evidence::fit(const std::function<double(std::size_t)>& predict) const {
  job.check();
  DifferenceSums left;
  for (std::size_t place = 0; place < size(); ++place) {
    left.add(other[place], predict(place), {});
  }
  return FitSums(sums, left).fit();
}

bool Evidence::isExplainedBy(const Fit& fit) const {
  return fit.share <= 0.002 || (fit.share <= 0.25 && fit.relative <= noise);
}

std::optional<Cause> Evidence::ifExplained(Cause cause) const {
  return isExplainedBy(*cause.fit) ? std::optional(std::move(cause)) : std::nullopt;
}

void FitSums::add(double reference, double other, double predicted) {
  before_.add(reference, other, {});
  after_.add(other, predicted, {});
}

Fit FitSums::fit() const {
  if (after_.unmatched > 0) {
    return {before_.count, before_.maxError, kInfinity, kInfinity, kInfinity};
  }
  const double left = std::sqrt(after_.squaredErrors);
  const double length = std::sqrt(std::max(before_.informativeSquares, after_.informativeSquares));
  Fit fit{before_.count, before_.unmatched > 0 ? kInfinity : before_.maxError, after_.maxError};
  fit.relative = left == 0 ? 0 : left / length;
  // Beside an infinite difference, any residual would look small.
  fit.share = before_.unmatched > 0 ? fit.relative : left / std::sqrt(before_.squaredErrors);
  return fit;
}

}  // namespace taper

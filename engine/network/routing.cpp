#include "engine/network/routing.h"

#include <algorithm>
#include <numeric>

namespace taper {
namespace {

void turnIntoScores(std::span<float> logits, bool usesSigmoid) {
  const float greatest = std::ranges::max(logits);
  for (float& value : logits) {
    value = usesSigmoid ? 1 / (1 + std::exp(-value)) : std::exp(value - greatest);
  }
  const float sum = usesSigmoid ? 1 : std::accumulate(logits.begin(), logits.end(), 0.0F);
  for (float& value : logits) {
    value /= sum;
  }
}

/// Returns the places of the `count` greatest values. The first of equal ones wins.
std::vector<std::size_t> placesOfGreatest(std::span<const float> values, std::size_t count) {
  std::vector<std::size_t> places(values.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::partial_sort(
      places, places.begin() + static_cast<std::ptrdiff_t>(count), {},
      [values](std::size_t place) { return std::pair(-values[place], place); });
  places.resize(count);
  return places;
}

std::vector<std::size_t> chosenExperts(const ExpertsShape& shape, std::span<const float> scores,
                                       std::span<const float> biases) {
  std::vector<float> merits(scores.size());
  for (std::size_t expert = 0; expert < merits.size(); ++expert) {
    // A NaN would break the sorting. It still reaches the output, through the expert's weight.
    merits[expert] =
        std::isnan(scores[expert]) ? 0 : scores[expert] + (biases.empty() ? 0 : biases[expert]);
  }
  if (shape.chosenGroups < shape.groups) {
    const std::size_t size = shape.count / shape.groups;
    std::vector<float> ofGroups(shape.groups);
    for (std::size_t group = 0; group < shape.groups; ++group) {
      const std::span<const float> members = std::span(merits).subspan(group * size, size);
      for (const std::size_t place : placesOfGreatest(members, 2)) {
        ofGroups[group] += members[place];
      }
    }
    const std::vector<std::size_t> groups = placesOfGreatest(ofGroups, shape.chosenGroups);
    for (std::size_t expert = 0; expert < merits.size(); ++expert) {
      merits[expert] = std::ranges::count(groups, expert / size) > 0 ? merits[expert] : -kFloatMax;
    }
  }
  return placesOfGreatest(merits, shape.chosen);
}

}  // namespace

Routing::Routing(const ExpertsShape& shape, std::vector<float> logits,
                 std::span<const float> biases)
    : scores_(std::move(logits)), shares_(shape.count) {
  for (std::uint32_t token = 0; token < scores_.size() / shape.count; ++token) {
    const std::span<float> scores = std::span(scores_).subspan(token * shape.count, shape.count);
    turnIntoScores(scores, shape.usesSigmoid);
    const std::vector<std::size_t> chosen = chosenExperts(shape, scores, biases);
    float sum = 1e-20F;
    for (const std::size_t expert : chosen) {
      sum += scores[expert];
    }
    divisors_.push_back(shape.normalizes ? sum : 1);
    for (const std::size_t expert : chosen) {
      shares_[expert].tokens.push_back(token);
      shares_[expert].weights.push_back(scores[expert] / divisors_.back() * shape.factor);
    }
  }
}

std::vector<float> Routing::backward(const ExpertsShape& shape,
                                     const std::vector<std::vector<float>>& ofWeights) const {
  const auto forEachChoice = [&](const auto& visit) {
    for (std::size_t expert = 0; expert < shape.count; ++expert) {
      const Share& share = shares_[expert];
      for (std::size_t place = 0; place < share.tokens.size(); ++place) {
        visit(share.tokens[place], expert, share.weights[place], ofWeights[expert][place]);
      }
    }
  };
  std::vector<float> ofDivisors(divisors_.size());
  forEachChoice([&](std::size_t token, std::size_t /*expert*/, float weight, float gradient) {
    ofDivisors[token] -= shape.normalizes ? gradient * weight : 0;
  });
  std::vector<float> gradients(scores_.size());
  forEachChoice([&](std::size_t token, std::size_t expert, float /*weight*/, float gradient) {
    gradients[token * shape.count + expert] =
        (gradient * shape.factor + ofDivisors[token]) / divisors_[token];
  });
  IndexRange{0, scores_.size()}.forEachPiece(shape.count, [&](IndexRange row) {
    const float* scores = &scores_[row.begin];
    const float expected =
        std::inner_product(scores, scores + shape.count, &gradients[row.begin], 0.0F);
    for (std::size_t at = row.begin; at < row.end; ++at) {
      gradients[at] = scores_[at] * (gradients[at] -
                                     (shape.usesSigmoid ? gradients[at] * scores_[at] : expected));
    }
  });
  return gradients;
}

}  // namespace taper

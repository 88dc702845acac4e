// Tests whether a norm's epsilon differs. In y = γ (x − μ) / √(v + ε) + β, changing ε scales y − β
// by a factor that depends only on the group's variance v. So γ is not needed, and β is fitted.

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "engine/compare/causes/evidence.h"

namespace taper {
namespace {

constexpr std::array kDefaultEpsilons{1e-5, 1e-6, 1e-3, 1e-12, 1e-8, 1e-4, 1e-7, 1e-2, 1e-1};

/// Assigns elements to `count` classes, which take turns at runs of `length` elements.
struct Classes {
  std::size_t length = 1;
  std::size_t count = 1;

  std::size_t of(std::size_t index) const { return index / length % count; }
};

/// One way in which the tensor could have been normalized.
struct Norm {
  const char* label = "";
  Classes groups;    ///< Which values share a variance.
  Classes channels;  ///< Which values share a β.
  Doubles variances;
  const Recorded* input = nullptr;
};

struct Epsilons {
  double reference = 0;
  double other = 0;
  double squaredResidual = kInfinity;
};

/// Predicts the other run under a given norm, with β fitted to some places of the window.
class NormModel {
public:
  NormModel(const Evidence& evidence, const Norm& norm, const std::vector<std::size_t>& places)
      : amax_(evidence.pair().measures.sums.reference.amax) {
    std::map<std::size_t, std::size_t> groups;
    std::map<std::size_t, std::size_t> channels;
    for (const std::size_t place : places) {
      const double difference = evidence.other[place] - evidence.reference[place];
      const auto [group, isNew] = groups.emplace(norm.groups.of(place), groups.size());
      if (isNew) {
        variances_.push_back(norm.variances[group->first]);
      }
      const auto channel = channels.emplace(norm.channels.of(place), channels.size()).first;
      values_.push_back({group->second, channel->second, evidence.reference[place], difference});
    }
    // With only a few values for each β, the model would fit anything.
    fitsShifts_ = norm.channels.count * 4 <= evidence.size();
    shifts_.resize(channels.size());
  }

  Epsilons fitted(double reference, double other) {
    excesses_.clear();
    for (const double variance : variances_) {
      // A group of equal values becomes β under any epsilon.
      excesses_.push_back(
          variance == 0 ? 0 : std::sqrt((variance + reference) / (variance + other)) - 1);
    }
    std::ranges::fill(shifts_, Shift());
    for (std::size_t index = 0; index < values_.size() && fitsShifts_; ++index) {
      const Value& value = values_[index];
      const double excess = excesses_[value.group];
      shifts_[value.channel].products += excess * (excess * value.reference - value.difference);
      shifts_[value.channel].squares += excess * excess;
    }
    for (Shift& shift : shifts_) {
      // Without a bound, a tiny excess times a huge β could imitate any offset.
      shift.beta =
          shift.squares > 0 ? std::clamp(shift.products / shift.squares, -amax_, amax_) : 0;
    }
    double residual = 0;
    for (std::size_t index = 0; index < values_.size(); ++index) {
      const double left = values_[index].difference - differenceAt(index);
      residual += left * left;
    }
    return {reference, other, std::isnan(residual) ? kInfinity : residual};
  }

  /// Returns the difference between the runs that the latest fit predicts.
  double differenceAt(std::size_t index) const {
    const Value& value = values_[index];
    return excesses_[value.group] * (value.reference - shifts_[value.channel].beta);
  }

private:
  struct Value {
    std::size_t group;
    std::size_t channel;
    double reference;
    double difference;
  };
  struct Shift {
    double products = 0;
    double squares = 0;
    double beta = 0;
  };

  double amax_;
  bool fitsShifts_ = false;
  std::vector<Value> values_;
  Doubles variances_;
  Doubles excesses_;
  std::vector<Shift> shifts_;
};

Doubles variancesOf(const Doubles& values, const Classes& groups, bool centred) {
  const double share = static_cast<double>(groups.count) / static_cast<double>(values.size());
  Doubles means(groups.count);
  Doubles variances(groups.count);
  const auto addTo = [&](Doubles& sums, const auto& term) {
    std::size_t group = 0;
    for (std::size_t begin = 0; begin < values.size(); begin += groups.length) {
      double sum = 0;
      for (const double value : std::span(values).subspan(begin, groups.length)) {
        sum += term(value - means[group]);
      }
      sums[group] += sum * share;
      group = group + 1 == groups.count ? 0 : group + 1;
    }
  };
  if (centred) {
    Doubles sums(groups.count);
    addTo(sums, std::identity());
    means = std::move(sums);
  }
  addTo(variances, [](double deviation) { return deviation * deviation; });
  return variances;
}

/// Returns a batch norm's possible channel axes: the last, as in Keras, and 1, as in PyTorch.
std::vector<Classes> channelAxesOf(const Evidence& evidence) {
  const Shape& shape = evidence.shape();
  std::vector<Classes> axes{{1, shape.back()}};
  if (shape.size() > 2) {
    axes.push_back({evidence.values.reference.count / shape[0] / shape[1], shape[1]});
  }
  std::erase_if(
      axes, [&](const Classes& own) { return evidence.size() % (own.length * own.count) != 0; });
  return axes;
}

std::vector<Norm> normsOfInput(const Evidence& evidence, const Recorded& input) {
  const Shape& shape = evidence.shape();
  const Doubles values = evidence.read(input, evidence.window);
  std::vector<Norm> norms;
  const auto addRuns = [&](const char* label, std::size_t length, Classes channels, bool centred) {
    if (length > 1 && values.size() % length == 0) {
      const Classes groups{length, values.size() / length};
      norms.push_back({label, groups, channels, variancesOf(values, groups, centred), &input});
    }
  };
  addRuns("layer norm", shape.back(), {1, shape.back()}, true);
  addRuns("RMS norm", shape.back(), {1, shape.back()}, false);
  for (const Classes& channels : channelAxesOf(evidence)) {
    norms.push_back(
        {"batch norm", channels, channels, variancesOf(values, channels, true), &input});
    const std::size_t whole = channels.length * channels.count;
    if (channels.length > 1) {
      addRuns("instance norm", channels.length, channels, true);
      addRuns("layer norm", whole, {1, whole}, true);
    }
    for (std::size_t groups = 2; channels.length > 1 && groups <= 32; groups *= 2) {
      if (channels.count % groups == 0) {
        addRuns("group norm", whole / groups, channels, true);
      }
    }
  }
  return norms;
}

/// Finds batch norms in inference mode, whose running variances are a recorded vector.
std::vector<Norm> normsOfStoredVariances(const Evidence& evidence) {
  std::vector<Norm> norms;
  for (const Classes& channels : channelAxesOf(evidence)) {
    const auto suits = [&](const Tensor& tensor) { return tensor.shape == Shape{channels.count}; };
    for (const Neighbour& vector : neighboursOf(evidence.context, 8, suits)) {
      const Doubles variances = evidence.read(*vector.reference, {0, channels.count});
      if (std::ranges::min(variances) >= 0) {
        norms.push_back({"batch norm", channels, channels, variances});
      }
    }
  }
  return norms;
}

/// Returns places in the same few columns of many rows.
std::vector<std::size_t> columnProbe(const Evidence& evidence) {
  constexpr std::size_t kColumns = 24;
  constexpr std::size_t kRows = 96;
  const std::size_t length = evidence.shape().back();
  const std::size_t stride = (evidence.size() / length / kRows | 1) * length;
  std::vector<std::size_t> places;
  for (std::size_t row = 0; row < evidence.size(); row += stride) {
    for (std::size_t place = row;
         place < std::min(evidence.size(), row + std::min(length, kColumns)); ++place) {
      places.push_back(place);
    }
  }
  return places;
}

void keepBetter(Epsilons& best, const Epsilons& candidate) {
  // The commoner epsilons come first, and are kept unless another pair fits clearly better.
  best = candidate.squaredResidual < 0.9 * best.squaredResidual ? candidate : best;
}

Epsilons bestUsualPair(NormModel& model) {
  Epsilons best;
  for (const double reference : kDefaultEpsilons) {
    for (const double other : kDefaultEpsilons) {
      keepBetter(best, reference != other ? model.fitted(reference, other) : Epsilons());
    }
  }
  return best;
}

/// Finds the best pair with one of the `known` epsilons on one side, and any on the other.
Epsilons bestAnyPair(NormModel& model, std::span<const double> known) {
  Epsilons best;
  for (const double usual : known) {
    for (const bool isReference : {true, false}) {
      const auto at = [&](double root) {
        const double own = std::pow(root, 4);
        return isReference ? model.fitted(usual, own) : model.fitted(own, usual);
      };
      double low = 0;
      double high = 1.5;
      for (int round = 0; round < 28; ++round) {
        const double middle = (low + high) / 2;
        (at(middle).squaredResidual < at(middle + 1e-7).squaredResidual ? high : low) = middle;
      }
      keepBetter(best, at(low));
    }
  }
  return best;
}

std::optional<Cause> normCause(const Evidence& evidence, const Norm& norm, const Epsilons& epsilons,
                               int fitted) {
  NormModel model(evidence, norm, evidence.probe(evidence.size()));
  model.fitted(epsilons.reference, epsilons.other);
  const Fit fit = evidence.fit(
      [&](std::size_t place) { return evidence.reference[place] + model.differenceAt(place); });
  const auto text = [](double epsilon) {
    return epsilon <= 1e-12 ? "next to none" : fmt::format("{:.3g}", epsilon);
  };
  return evidence.ifExplained(
      {.word = "epsilon",
       .explanation =
           fmt::format("This {}'s epsilon is {} in the other run, and {} in the reference.",
                       norm.label, text(epsilons.other), text(epsilons.reference)),
       .fix = "Give both the same. PyTorch's default is 1e-5, Keras's 1e-3, and Flax's 1e-6.",
       .fit = fit,
       .input = norm.input,
       .fitted = fitted});
}

}  // namespace

std::optional<Cause> epsilonCause(const Evidence& evidence) {
  if (evidence.size() < 8 || evidence.pair().outcome == Outcome::Nonfinite) {
    return std::nullopt;
  }
  const std::vector<std::size_t> probe = columnProbe(evidence);
  std::vector<Norm> norms = normsOfStoredVariances(evidence);
  for (const Neighbour& input : evidence.sameSized(4)) {
    std::ranges::move(normsOfInput(evidence, *input.reference), std::back_inserter(norms));
  }
  // Equal epsilons predict no difference at all. A candidate norm must fit clearly better.
  std::vector<std::pair<Epsilons, const Norm*>> promising;
  for (const Norm& norm : norms) {
    evidence.job.check();
    NormModel model(evidence, norm, probe);
    const Epsilons rough = bestAnyPair(model, std::array{1e-12, 1e-5});
    if (rough.squaredResidual < 0.5 * model.fitted(1, 1).squaredResidual) {
      promising.emplace_back(rough, &norm);
    }
  }
  std::ranges::stable_sort(promising, {},
                           [](const auto& own) { return own.first.squaredResidual; });
  promising.resize(std::min<std::size_t>(promising.size(), 4));

  std::optional<Cause> best;
  for (const auto& [rough, norm] : promising) {
    NormModel model(evidence, *norm, probe);
    const Epsilons usual = bestUsualPair(model);
    const Epsilons any = bestAnyPair(model, kDefaultEpsilons);
    const bool isUsual = usual.squaredResidual <= 2 * any.squaredResidual;
    const std::optional<Cause> cause =
        normCause(evidence, *norm, isUsual ? usual : any, isUsual ? 0 : 2);
    best = cause && (!best || cause->fit->share < 0.9 * best->fit->share) ? cause : best;
  }
  return best;
}

}  // namespace taper

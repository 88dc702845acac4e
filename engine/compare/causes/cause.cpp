#include <algorithm>
#include <atomic>

#include <fmt/format.h>

#include "engine/analysis/tensor_detail.h"
#include "engine/compare/causes/evidence.h"
#include "engine/present/text.h"
#include "kernels/base/parallel.h"

namespace taper {
namespace {

std::optional<Cause> bestExplanation(const Evidence& evidence) {
  // The more specific hypotheses come first, and win among those that fit about equally well.
  constexpr std::array kHypotheses{quantizerCause, activationCause, roundingCause,
                                   flushCause,     layoutCause,     epsilonCause,
                                   factorCause,    offsetCause,     operandCause};
  const auto cost = [](const Cause& cause) { return std::ldexp(cause.fit->share, cause.fitted); };
  std::array<std::optional<Cause>, kHypotheses.size()> causes;
  // The choice below stops at a near-perfect fit, so the hypotheses after one need not run.
  std::atomic_size_t lastNeeded = causes.size();
  parallelFor(causes.size(), evidence.job, [&](std::size_t index, std::size_t) {
    causes.at(index) = index <= lastNeeded ? kHypotheses.at(index)(evidence) : std::nullopt;
    if (causes.at(index) && cost(*causes.at(index)) < 1e-7) {
      lastNeeded = index;
    }
  });

  std::optional<Cause> best;
  for (const std::optional<Cause>& cause : causes) {
    if (cause && (!best || cost(*cause) < 0.9 * cost(*best))) {
      best = cause;
    }
    if (best && best->fit->share < 1e-6) {
      break;
    }
  }
  return best;
}

/// Finds earlier passing pairs where the error jumps to at least 1% of this pair's, latest first.
std::vector<std::size_t> onsetsBefore(const CauseContext& context) {
  constexpr double kLeap = 4;
  constexpr double kMostGrowth = 100;
  std::vector<std::size_t> onsets;
  const double last = context.pair().measures.sums.informativeError();
  double level = 0;
  for (std::size_t index = 0; index < context.index; ++index) {
    const PairResult& pair = context.sample->pairs[index];
    const double error = pair.measures.sums.informativeError();
    if (pair.outcome == Outcome::Within) {
      if (error > kLeap * level && error * kMostGrowth >= last) {
        onsets.insert(onsets.begin(), index);
      }
      level = std::max(level, error);
    }
  }
  return onsets;
}

Cause nonfiniteCause(const PairResult& pair) {
  const auto& [index, reference, other] = pair.measures.worst;
  const bool inReference = isFinite(other);
  const DifferenceSums& sums = pair.measures.sums;
  return {
      "nan",
      fmt::format("{} has {} at [{}], where {} has {}. In all, {} NaN or Inf on one side only, and "
                  "the largest difference among the rest is {}.",
                  sideText(inReference),
                  std::isnan(inReference ? reference : other) ? "NaN" : "Inf",
                  fmt::join(indicesOf(index, pair.reference->tensor.shape), ", "),
                  sideText(!inReference), numberText(inReference ? other : reference),
                  countText(sums.unmatched, "value") + (sums.unmatched == 1 ? " is" : " are"),
                  numberText(sums.maxError)),
      "Look in the operation that makes this tensor for an overflow, a division by zero, or the "
      "root or logarithm of a negative number."};
}

std::optional<Cause> summationCause(const Evidence& evidence) {
  const PairResult& pair = evidence.pair();
  const DifferenceSums& sums = pair.measures.sums;
  const double limit = pair.precision.summationError();
  // One wrong value among many hardly moves the relative error.
  const double widest = limit * (sums.informativeAmax + 4 * sums.magnitude());
  if (pair.precision.hasFewBits() || evidence.context.expectation != nullptr ||
      !(sums.informativeError() <= limit) || sums.maxError > widest) {
    return std::nullopt;
  }
  return Cause{
      "summation",
      fmt::format("The relative error of {} is no more than sums in another order leave in {}, "
                  "which is up to {}.",
                  numberText(sums.informativeError()), pair.precision.name, numberText(limit)),
      "There is nothing to fix. Widen the tolerance, or leave it to follow the type."};
}

Cause unknownCause(const Evidence& evidence) {
  const PairResult& pair = evidence.pair();
  const auto isNarrow = [](const Doubles& values) {
    return std::ranges::all_of(
        values, [](double value) { return isSameValue(value, roundToBf16(narrowToFloat(value))); });
  };
  std::string fix =
      "Record more finely around this tensor, with its operation's inputs and weights.";
  if (pair.stored.isInteger() && pair.reference->tensor.type.size == 1) {
    fix = "If these bytes are codes, name their format with --as.";
  } else if (pair.precision.name == "fp32" && evidence.size() > 16 &&
             isNarrow(evidence.reference) && isNarrow(evidence.other)) {
    fix = "Both runs hold only BF16 values here. If they computed in it, say --precision bf16.";
  } else if (pair.reference->trace.order && pair.reference->trace.inputs.empty() &&
             !isGradient(pair.reference->tensor.role) &&
             (evidence.context.index == 0 || pair.reference->tensor.role == Role::Weight)) {
    fix =
        "This is given to the model, not computed by it. Check the checkpoint, the seed and the "
        "data.";
  }
  return {"unknown", "None of the known causes explains this difference.", fix};
}

Cause causeAt(const CauseContext& context, const Job& job) {
  const Evidence evidence(context, job);
  const PairResult& pair = context.pair();
  if (pair.outcome == Outcome::Misshapen) {
    return layoutCause(evidence).value_or(Cause{
        "shape",
        fmt::format(
            "The reference is {} and the other run {}, and no order of the axes makes them agree.",
            shapeText(pair.reference->tensor.shape), shapeText(pair.other->tensor.shape)),
        "Check that the two names mean the same tensor, and that the runs had the same input."});
  }
  if (pair.outcome == Outcome::Beyond && pair.measures.sums.maxError == 0) {
    if (pair.stored.isInteger()) {
      return {"unknown", "Some integers beyond 2^53 differ in their last digits.",
              "Check the seeds."};
    }
    return {"signed-zero", "The values are the same, but some zeros have the other sign.",
            "Keep the sign of a negative value that rounds to zero, or accept this with --atol 0."};
  }
  if (const std::optional<Cause> cause = bestExplanation(evidence)) {
    return *cause;
  }
  if (pair.outcome == Outcome::Nonfinite) {
    return nonfiniteCause(pair);
  }
  for (const std::size_t onset : onsetsBefore(context)) {
    const CauseContext earlier{context.sample, onset};
    std::optional<Cause> cause = bestExplanation({earlier, job});
    // The default limits allow for a run's storage type, so that type cannot cause a failure.
    if (cause && (pair.limits.isGiven() || cause->word != earlier.pair().stored.name)) {
      cause->tensor = earlier.pair().name();
      return *cause;
    }
  }
  for (const auto hypothesis : {gainCause, narrowArithmeticCause, summationCause}) {
    if (const std::optional<Cause> cause = hypothesis(evidence)) {
      return *cause;
    }
  }
  return unknownCause(evidence);
}

}  // namespace

Cause causeOf(const CauseContext& context, const Job& job) {
  Cause cause = causeAt(context, job);
  cause.explanation.front() = static_cast<char>(std::toupper(cause.explanation.front()));
  cause.tensor = cause.tensor.empty() ? context.pair().name() : cause.tensor;
  return cause;
}

}  // namespace taper

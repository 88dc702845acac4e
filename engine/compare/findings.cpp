#include "engine/compare/findings.h"

#include <algorithm>

#include <fmt/format.h>

#include "datasets/io/short_paths.h"
#include "engine/analysis/tensor_detail.h"
#include "engine/present/cells.h"

namespace taper {
namespace {

std::string limitsText(const PairLimits& limits) {
  const auto& [absolute, relative, unused] = limits.tolerance;
  return numberText(absolute) + (relative > 0 ? " + " + numberText(relative) + "·|reference|" : "");
}

std::string verdictText(const Comparison& comparison) {
  const std::size_t failing = std::ranges::count_if(
      comparison.tensors, [](const ComparedTensor& own) { return own.failures > 0; });
  const std::string tensors =
      countText(comparison.tensors.size(), "tensor") +
      (comparison.samples.size() > 1 ? " over " + countText(comparison.samples.size(), "sample")
                                     : "");
  if (failing > 0) {
    return fmt::format("{} of {} {}.", countText(failing), tensors,
                       failing == 1 ? "differs" : "differ");
  }
  if (comparison.verdict() == Verdict::Incomplete) {
    return fmt::format(
        "The comparison is incomplete: {}. What was compared shows no difference, "
        "and --partial accepts that if a part was meant.",
        fmt::join(comparison.gaps, "; "));
  }
  double maxError = 0;
  bool isInMask = false;
  bool isSummation = true;
  for (std::size_t index = 0; index < comparison.tensors.size(); ++index) {
    const PairResult& pair = comparison.shown(index);
    const DifferenceSums& sums = comparison.tensors[index].total.sums;
    if (sums.maxError > maxError) {
      maxError = sums.maxError;
      isInMask = pair.measures.worst.reference <= kMask;
    }
    isSummation &= pair.outcome != Outcome::Within ||
                   (!pair.precision.hasFewBits() &&
                    sums.informativeError() <= pair.precision.summationError());
  }
  std::string text = maxError == 0
                         ? "No difference in " + tensors + "."
                         : fmt::format("The largest error in {} is {}{}, {}.", tensors,
                                       errorText(maxError), isInMask ? " in a mask" : "",
                                       isSummation ? "no more than summation order explains"
                                                   : "within the tolerance");
  if (comparison.lacksPartners()) {
    const std::size_t lonely = comparison.onlyInReference.size() + comparison.onlyInOther.size();
    text += fmt::format(" {} more {} no partner.", countText(lonely), lonely == 1 ? "has" : "have");
  }
  return text + (comparison.selfCheck && !comparison.selfCheck->caught
                     ? " But the self-check failed."
                     : "");
}

std::string breachText(const PairResult& pair) {
  const DifferenceSums& sums = pair.measures.sums;
  const TypicalErrors& typical = pair.measures.typical;
  switch (pair.failedLimit) {
    case FailedLimit::Whole:
      return fmt::format("Its relative error of {} is over {}'s limit of {}.",
                         numberText(sums.informativeError()), pair.precision.name,
                         numberText(*pair.limits.relativeError));
    case FailedLimit::Gain:
      return fmt::format("Its values are typically {:.3g} times the reference's.",
                         1 + typical.gain);
    case FailedLimit::TypicalValue:
      return fmt::format("Its typical value of {} is off by {}, which its largest values hide.",
                         numberText(typical.magnitude), numberText(typical.error));
    case FailedLimit::Tail:
      return fmt::format(
          "A tenth of its values are off by over {}, where nine tenths lie within {}.",
          numberText(typical.largeError), numberText(typical.large));
    case FailedLimit::ZeroedRow:
      return fmt::format("A row is all zeros in one run, where the other has values of about {}.",
                         numberText(typical.zeroedRow));
    case FailedLimit::Pattern:
      return fmt::format(
          "Within a row its values vary by {} and are off by {}, which their common offset hides.",
          numberText(typical.spread), numberText(typical.centredError));
    default:
      return fmt::format("{} of its values are beyond {}.",
                         shareText(sums.count - sums.within, sums.count), limitsText(pair.limits));
  }
}

std::string verdictHeading(const Comparison& comparison) {
  constexpr std::array kHeadings{"PASS", "FAIL", "INCOMPLETE"};
  return kHeadings.at(static_cast<std::size_t>(comparison.verdict()));
}

std::string divergenceText(const Comparison& comparison) {
  const PairPlace place = comparison.tensors[*comparison.firstDivergence].shown;
  const PairResult& pair = comparison.at(place);
  const std::string& operation = pair.reference->trace.operation;
  std::string text = pair.name() + (operation.empty() ? "" : " (" + operation + ")");
  text +=
      comparison.samples.size() > 1 ? " in " + comparison.samples[place.sample].reference->key : "";
  if (pair.outcome != Outcome::Beyond || pair.measures.sums.maxError == 0) {
    return text;
  }
  const DifferenceSums& sums = pair.measures.sums;
  const WorstPair& worst = pair.measures.worst;
  text += fmt::format(". At {} it is {:.8g} against {:.8g}, an error of {}. ",
                      indexText(indicesOf(worst.index, pair.reference->tensor.shape)), worst.other,
                      worst.reference, errorText(sums.maxError));
  return text + breachText(pair);
}

void addCause(const Comparison& comparison, std::vector<Finding>& findings) {
  const Cause& cause = *comparison.cause;
  const bool isEarlier = cause.tensor != comparison.shown(*comparison.firstDivergence).name();
  findings.push_back(
      {"Cause", cause.word + ". " +
                    (isEarlier ? "It starts within the tolerance, at " + cause.tensor + ". " : "") +
                    cause.explanation});
  if (cause.fit) {
    findings.push_back(
        {"Residual", fmt::format("That leaves {} of a difference of {}, at most, over {}.",
                                 errorText(cause.fit->residual), errorText(cause.fit->difference),
                                 countText(cause.fit->count, "value"))});
  }
  findings.push_back({cause.isUnknown() ? "Next" : "Fix", cause.fix});
}

std::string firstFew(const std::vector<std::string>& names) {
  constexpr std::size_t kNamed = 6;
  const std::string text =
      fmt::to_string(fmt::join(std::span(names).first(std::min(names.size(), kNamed)), ", "));
  return names.size() > kNamed ? text + " and " + countText(names.size() - kNamed) + " more" : text;
}

void addCosts(const Comparison& comparison, std::vector<Finding>& findings) {
  const QuantizationCosts& costs = comparison.costs;
  const auto figures = [](const StorageCost& cost) {
    if (!isFinite(cost.errors.noise)) {
      return bytesText(cost.bytes) + ", with NaN or Inf where the original has numbers";
    }
    return fmt::format("{} in {:.2f} bits a value, with an error of {:.2f}% (SQNR {})",
                       bytesText(cost.bytes), cost.bits(), 100 * cost.relativeError(),
                       decibelsText(cost.errors));
  };
  findings.push_back(
      {"Quantized", fmt::format("{} in {}: {}.", countText(costs.tensors.size(), "tensor"),
                                listText(costs.schemes), figures(costs.stored))});
  findings.push_back(
      {"HiF8 instead", fmt::format("{}. That is {}.", figures(costs.hif8), costs.hif8Description)});
  if (comparison.firstDivergence && comparison.cause->isUnknown()) {
    findings.push_back(
        {"Note",
         "AWQ, SmoothQuant and rotations move factors from one tensor to the next, so that "
         "weights differ from the original's by more than rounding, and by more than the model "
         "loses."});
  }
}

std::string selfCheckText(const SelfCheck& check) {
  return fmt::format("{}{} was changed from {} to {} in a copy, and that was {}.", check.tensor,
                     indexText(check.index), numberText(check.before), numberText(check.after),
                     check.caught ? "caught" : "NOT caught: the tolerance is too wide");
}

}  // namespace

std::string indexText(const Shape& indices) {
  return fmt::format("[{}]", fmt::join(indices, ", "));
}

std::string errorText(double error) {
  return error == 0 || !std::isfinite(error) ? numberText(error) : fmt::format("{:.2e}", error);
}

std::string comparisonTitle(const Comparison& comparison) {
  const CompareRequest& request = comparison.request;
  const bool areNamesakes = comparison.other->title == comparison.reference->title;
  const std::vector<Path> paths = shownPaths({request.reference, request.other});
  const std::string reference = areNamesakes ? paths[0].string() : comparison.reference->title;
  return (areNamesakes ? paths[1].string() : comparison.other->title) + " against " +
         (request.quantizer ? "Taper's quantization of " : "") + reference;
}

std::string verdictName(Verdict verdict) {
  constexpr std::array kNames{"pass", "fail", "incomplete"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

std::string outcomeName(Outcome outcome) {
  constexpr std::array kNames{"identical", "within", "noise", "beyond", "nonfinite", "shape"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

std::vector<Finding> findingsOf(const Comparison& comparison, const Comparison* fixed) {
  std::vector<Finding> findings{{verdictHeading(comparison), verdictText(comparison)}};
  if (comparison.firstDivergence) {
    findings.push_back({"First divergence", divergenceText(comparison)});
    addCause(comparison, findings);
  }
  if (!comparison.costs.empty()) {
    addCosts(comparison, findings);
  }
  if (const std::optional<WrongCodes>& wrong = comparison.wrongCodes) {
    findings.push_back(
        {"Codes", fmt::format("{} of {} are wrong, for {}.", countText(wrong->count),
                              countText(wrong->checked),
                              comparison.expectations.front()->quantization.description())});
  }
  if (comparison.selfCheck) {
    findings.push_back({"Self-check", selfCheckText(*comparison.selfCheck)});
  }
  if (const auto& [reference, other] = comparison.devices; !reference.empty() || !other.empty()) {
    const auto text = [](const std::vector<std::string>& devices) {
      return devices.empty() ? "none recorded" : firstFew(devices);
    };
    findings.push_back({"Devices", fmt::format("The reference: {}. The other run: {}.",
                                               text(reference), text(other))});
  }
  if (!comparison.gaps.empty() && comparison.verdict() != Verdict::Incomplete) {
    findings.push_back(
        {"Not compared", fmt::format("Besides, {}.", fmt::join(comparison.gaps, "; "))});
  }
  if (!comparison.onlyInReference.empty()) {
    findings.push_back({"Only in the reference", firstFew(comparison.onlyInReference)});
  }
  if (!comparison.onlyInOther.empty()) {
    findings.push_back({"Only in the other run", firstFew(comparison.onlyInOther)});
  }
  for (const std::string& note : comparison.notes) {
    findings.push_back({"Note", note + "."});
  }
  if (fixed != nullptr) {
    findings.push_back({"After the fix, " + verdictHeading(*fixed), verdictText(*fixed)});
    if (fixed->firstDivergence) {
      findings.push_back({"First divergence now", divergenceText(*fixed)});
      addCause(*fixed, findings);
    }
  }
  return findings;
}

}  // namespace taper

#include "engine/compare/compare_tables.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "engine/analysis/tensor_detail.h"
#include "engine/cells.h"
#include "kernels/formats/codec.h"

namespace taper {
namespace {

std::string indexText(const Shape& indices) {
  return fmt::format("[{}]", fmt::join(indices, ", "));
}

std::string errorText(double error) {
  return error == 0 || !std::isfinite(error) ? numberText(error) : fmt::format("{:.2e}", error);
}

Cell errorCell(double error) {
  return figureCell(error, errorText(error));
}

/// "100%" only for all of them.
Cell agreementCell(std::uint64_t count, std::uint64_t total) {
  const double share = static_cast<double>(count) / static_cast<double>(total);
  return figureCell(
      share, count == total ? "100%" : fmt::format("{:.2f}%", std::floor(1e4 * share) / 100));
}

Cell verdictCell(const Comparison& comparison, std::size_t index) {
  constexpr std::array kTexts{"identical", "passes",         "noise",
                              "FAILS",     "FAILS: NaN/Inf", "FAILS: shape"};
  const ComparedTensor& tensor = comparison.tensors[index];
  const auto outcome = static_cast<std::size_t>(comparison.shown(index).outcome);
  std::string text = kTexts.at(outcome);
  if (tensor.failures > 0 && tensor.samples > 1) {
    text += fmt::format(" in {} of {}", tensor.failures, tensor.samples);
  }
  return {text + (tensor.fellBack ? ", on the CPU" : ""), static_cast<double>(outcome)};
}

Cell maxErrorCell(const ComparedTensor& tensor) {
  return errorCell(tensor.total.sums.finite > 0 ? tensor.total.sums.maxError : kNan);
}

std::string limitsText(const PairLimits& limits) {
  const auto& [absolute, relative] = limits.tolerance;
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
  double maxError = 0;
  bool isSummation = true;
  for (std::size_t index = 0; index < comparison.tensors.size(); ++index) {
    const PairResult& pair = comparison.shown(index);
    const DifferenceSums& sums = comparison.tensors[index].total.sums;
    maxError = std::max(maxError, sums.maxError);
    isSummation &=
        pair.outcome != Outcome::Within ||
        (!pair.precision.hasFewBits() && sums.relativeError() <= pair.precision.summationError());
  }
  std::string text =
      maxError == 0
          ? "No difference in " + tensors + "."
          : fmt::format(
                "The largest error in {} is {}, {}.", tensors, errorText(maxError),
                isSummation ? "no more than summation order explains" : "within the tolerance");
  if (comparison.lacksPartners()) {
    const std::size_t lonely = comparison.onlyInReference.size() + comparison.onlyInOther.size();
    text += fmt::format(" {} more {} no partner.", countText(lonely), lonely == 1 ? "has" : "have");
  }
  return text + (comparison.selfCheck && !comparison.selfCheck->caught
                     ? " But the self-check failed."
                     : "");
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
  if (sums.within == sums.count && pair.limits.relativeError) {
    return text + fmt::format("Its relative error of {} is over {}'s limit of {}.",
                              numberText(sums.relativeError()), pair.precision.name,
                              numberText(*pair.limits.relativeError));
  }
  return text + fmt::format("{} of its values are beyond {}.",
                            shareText(sums.count - sums.within, sums.count),
                            limitsText(pair.limits));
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

std::string selfCheckText(const SelfCheck& check) {
  return fmt::format("{}{} was changed from {} to {} in a copy, and that was {}.", check.tensor,
                     indexText(check.index), numberText(check.before), numberText(check.after),
                     check.caught ? "caught" : "NOT caught: the tolerance is too wide");
}

std::vector<Cell> moreCells(const Comparison& comparison, std::size_t index) {
  const auto& [sums, ulps, order, unused] = comparison.tensors[index].total;
  const PairResult& pair = comparison.shown(index);
  const auto both = [](const std::string& first, const std::string& second) {
    return first == second ? first : first + " / " + second;
  };
  const auto counts = [&](std::uint64_t first, std::uint64_t second) {
    return Cell{both(countText(first), countText(second)), static_cast<double>(first + second)};
  };
  const Tensor& reference = pair.reference->tensor;
  return {errorCell(sums.rmse()),
          figureCell(sums.sqnrDb(), fmt::format("{:.1f}", sums.sqnrDb())),
          countCell(ulps.greatest),
          agreementCell(sums.sameSign, sums.finite),
          agreementCell(order.sameArgmax, order.rows),
          agreementCell(order.sameSteps, order.steps),
          counts(sums.reference.nans, sums.other.nans),
          counts(sums.reference.infinities, sums.other.infinities),
          {pair.outcome == Outcome::Identical || pair.measures.sums.count == 0
               ? ""
               : indexText(indicesOf(pair.measures.worst.index, reference.shape))},
          {both(shapeText(reference.shape), shapeText(pair.other->tensor.shape))},
          {both(reference.typeName(), pair.other->tensor.typeName())},
          {both(pair.reference->trace.device, pair.other->trace.device)}};
}

}  // namespace

std::string comparisonTitle(const Comparison& comparison) {
  const CompareRequest& request = comparison.request;
  const bool areNamesakes = comparison.other->title == comparison.reference->title;
  const std::string reference =
      areNamesakes ? request.reference.string() : comparison.reference->title;
  return (areNamesakes ? request.other.string() : comparison.other->title) + " against " +
         (request.quantizer ? "Taper's quantization of " : "") + reference;
}

std::string outcomeName(Outcome outcome) {
  constexpr std::array kNames{"identical", "within", "noise", "beyond", "nonfinite", "shape"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

std::vector<Finding> findingsOf(const Comparison& comparison, const Comparison* fixed) {
  std::vector<Finding> findings{{comparison.passes() ? "PASS" : "FAIL", verdictText(comparison)}};
  if (comparison.firstDivergence) {
    findings.push_back({"First divergence", divergenceText(comparison)});
    addCause(comparison, findings);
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
    findings.push_back(
        {fixed->passes() ? "After the fix, PASS" : "After the fix, FAIL", verdictText(*fixed)});
    if (fixed->firstDivergence) {
      findings.push_back({"First divergence now", divergenceText(*fixed)});
      addCause(*fixed, findings);
    }
  }
  return findings;
}

Table comparisonTable(const Comparison& comparison, Columns columns) {
  Table table{
      {{"Tensor", "", false},
       {"#", "Its place in the order of execution"},
       {"Verdict", "Noise is a gradient that is zero but for rounding, in both runs", false},
       {"Max error", "The largest absolute error"},
       {"Mean error", "The mean absolute error"},
       {"Relative", "The length of the difference over that of the reference"},
       {"Cosine", "Of the angle between the two"},
       {"Within", "The share of the values that are within the tolerance"}}};
  if (columns == Columns::All) {
    table.columns.insert(
        table.columns.end(),
        {{"RMSE", "The root of the mean squared error"},
         {"SQNR", "The reference's power over that of the difference, in dB"},
         {"ULPs", "The most values of the narrower type by which two are apart"},
         {"Sign", "The share of the values with the same sign"},
         {"Argmax", "The share of the rows whose greatest value is in the same place"},
         {"Steps", "The share of the steps along a row that go the same way"},
         {"NaN", "How many, in the reference and in the other run"},
         {"Inf", "How many, in the reference and in the other run"},
         {"Worst at", "The index of the largest error, or of the first NaN or Inf on one side",
          false},
         {"Shape", "", false},
         {"Type", "", false},
         {"Device", "", false}});
  }
  for (std::size_t index = 0; index < comparison.tensors.size(); ++index) {
    const DifferenceSums& sums = comparison.tensors[index].total.sums;
    std::vector<Cell> cells{{comparison.shown(index).name()},
                            countCell(index + 1),
                            verdictCell(comparison, index),
                            maxErrorCell(comparison.tensors[index]),
                            errorCell(sums.meanError()),
                            errorCell(sums.relativeError()),
                            figureCell(sums.cosine(), fmt::format("{:.7f}", sums.cosine())),
                            agreementCell(sums.within, sums.count)};
    if (columns == Columns::All) {
      std::ranges::move(moreCells(comparison, index), std::back_inserter(cells));
    }
    table.rows.push_back({.cells = cells, .tensor = index});
  }
  return table;
}

Table fixTable(const Comparison& before, const Comparison& after) {
  Table table{{{"Tensor", "", false},
               {"#", "Its place in the order of execution"},
               {"Before", "", false},
               {"Max error before"},
               {"After", "", false},
               {"Max error after"}}};
  std::map<std::string, std::size_t> fixed;
  for (std::size_t index = 0; index < after.tensors.size(); ++index) {
    fixed[after.shown(index).name()] = index;
  }
  for (std::size_t index = 0; index < before.tensors.size(); ++index) {
    const std::string& name = before.shown(index).name();
    const auto own = fixed.find(name);
    table.rows.push_back(
        {.cells = {{name},
                   countCell(index + 1),
                   verdictCell(before, index),
                   maxErrorCell(before.tensors[index]),
                   own != fixed.end() ? verdictCell(after, own->second) : Cell{"missing"},
                   own != fixed.end() ? maxErrorCell(after.tensors[own->second]) : Cell{"–"}},
         .tensor = index});
  }
  return table;
}

Table wrongCodesTable(const WrongCodes& wrong) {
  Table table{{{"Tensor", "", false},
               {"Index", "", false},
               {"Input"},
               {"Scaled", "The input times the scale, if one serves the whole tensor"},
               {"Expected"},
               {"Found"}}};
  for (const WrongCode& code : wrong.listed) {
    const auto valueCell = [](double value) { return Cell{fmt::format("{:.9g}", value), value}; };
    const auto codeCell = [&](std::uint32_t own) {
      const double value = decodeTable(*code.format)[own];
      return Cell{fmt::format("0x{:02X} = {}", own, value), value};
    };
    table.rows.push_back({{{code.tensor},
                           {indexText(code.index)},
                           valueCell(code.input),
                           code.scaled ? valueCell(*code.scaled) : Cell{"–"},
                           codeCell(code.expected),
                           codeCell(code.found)}});
  }
  return table;
}

}  // namespace taper

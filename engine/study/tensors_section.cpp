#include "engine/study/tensors_section.h"

#include <cmath>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/analysis/analysis_tables.h"
#include "engine/analysis/chart_catalog.h"
#include "engine/present/text.h"
#include "engine/study/command_text.h"

namespace taper {
namespace {

/// SQNRs that differ by less than this count as equal.
constexpr double kLevelDb = 0.1;

/// The mean is not finite if all tensors are lossless or an error is infinite; the worst decides.
double sortKeyOf(const Variant& variant) {
  return std::isfinite(variant.meanDb) ? variant.meanDb : qualityOf(variant.worst);
}

std::string meanText(const Variant& variant) {
  return std::isfinite(variant.meanDb)
             ? fmt::format("{}{:.2f} dB", variant.exact ? "" : "about ", variant.meanDb)
             : sqnrText(variant.worst);
}

std::string meanFinding(const ModelAnalysis& model) {
  std::vector<Variant> ranked = model.variants;
  std::ranges::stable_sort(ranked, std::greater(), sortKeyOf);
  const Variant& best = ranked.front();
  if (ranked.size() == 1) {
    return fmt::format("The mean SQNR in {} is {}.", best.label, meanText(best));
  }
  std::vector<std::string> level;
  std::vector<std::string> behind;
  for (const Variant& variant : ranked) {
    const bool isLevel = sortKeyOf(variant) >= sortKeyOf(best) - kLevelDb;
    (isLevel ? level : behind).push_back(variant.label + " (" + meanText(variant) + ")");
  }
  return listText(level) + (level.size() > 1 ? " are level at" : " has") +
         " the highest mean SQNR" + (behind.empty() ? "." : ", ahead of " + listText(behind) + ".");
}

std::string rivalFinding(const ModelAnalysis& model, std::size_t rival) {
  std::size_t better = 0;
  std::size_t worse = 0;
  const ModelRow* widest = nullptr;
  double widestGap = kLevelDb;
  for (const std::size_t index : model.ranking) {
    const ModelRow& row = model.rows[index];
    const ErrorSums& own = row.analyses.front().errors;
    const ErrorSums& other = row.analyses[rival].errors;
    better += qualityOf(own) > qualityOf(other) + kLevelDb ? 1 : 0;
    worse += qualityOf(own) < qualityOf(other) - kLevelDb ? 1 : 0;
    if (const double gap = other.sqnrDb() - own.sqnrDb(); std::isfinite(gap) && gap > widestGap) {
      widest = &row;
      widestGap = gap;
    }
  }
  const std::string text =
      fmt::format("Against {}, {} is better on {} of {}, worse on {}, and within {} dB on {}.",
                  model.variants[rival].label, model.variants.front().label, countText(better),
                  countText(model.ranking.size(), "tensor"), countText(worse), kLevelDb,
                  countText(model.ranking.size() - better - worse));
  return widest == nullptr
             ? text
             : fmt::format("{} It loses most on {}, by {:.1f} dB.", text, widest->name, widestGap);
}

std::vector<std::string> tensorFindings(const ModelAnalysis& model) {
  std::vector<std::string> findings{meanFinding(model)};
  for (std::size_t rival = 1; rival < model.variants.size(); ++rival) {
    findings.push_back(rivalFinding(model, rival));
  }
  const Variant& lead = model.variants.front();
  const ErrorSums& errors = lead.errors;
  if (model.ranking.size() > 1 && lead.worst.noise > 0) {
    findings.push_back(fmt::format("In {}, the worst tensor is {} ({}, against a median of {}).",
                                   lead.label, model.rows[model.ranking.front()].name,
                                   decibelsText(lead.worst), decibelsText(lead.median)));
  }
  const auto share = [&](std::uint64_t count) {
    return count == 0 ? "none" : shareText(count, errors.count);
  };
  findings.push_back(
      fmt::format("Of {}, {} underflow in {}, and {} overflow. They take {}, against {} as stored.",
                  countText(errors.count, "value"), share(errors.underflow), lead.label,
                  share(errors.overflow), bytesText(lead.bytes), bytesText(model.storedBytes)));
  if (errors.nonfinite > 0) {
    findings.push_back(fmt::format("The inputs have {} of NaN or Inf, which the errors leave out.",
                                   countText(errors.nonfinite, "value")));
  }
  return findings;
}

std::string schemesIn(const Dataset& dataset) {
  std::set<std::string> schemes;
  for (const Tensor& tensor : dataset.tensors) {
    if (!tensor.scheme().empty()) {
      schemes.insert(schemeText(tensor));
    }
  }
  return listText(std::vector(schemes.begin(), schemes.end()));
}

std::vector<std::string> tensorNotes(const Document& document, const ModelAnalysis& model) {
  std::vector<std::string> notes{
      "SQNR is 10 log10 of the sum of squared values over the sum of squared errors; each further "
      "mantissa bit adds about 6 dB. The mean weights tensors by their sizes, and leaves lossless "
      "ones out. It measures rounding alone, and not what a model's outputs lose."};
  for (const Variant& variant : model.variants) {
    notes.push_back(variant.description + ".");
  }
  if (!model.isExact()) {
    notes.emplace_back("Figures with ≈ are estimates from sketches, as the values are not here.");
  }
  if (document.study.recipe.firstStepKind() != nullptr) {
    notes.push_back(document.study.recipe.stepsNotice() + ".");
  }
  if (!document.warning.empty()) {
    notes.push_back(document.warning);
  }
  if (const std::string schemes = schemesIn(document.workspace->dataset()); !schemes.empty()) {
    notes.push_back("The source is quantized already, as " + schemes +
                    ". The errors here come on top of that.");
  }
  std::vector<Skipped> skipped = document.workspace->dataset().skipped;
  for (const ModelRow& row : model.rows) {
    if (row.analyses.empty()) {
      skipped.push_back({row.name, row.failure});
    }
  }
  if (!skipped.empty()) {
    notes.push_back(
        fmt::format("Not read: {}{}.", skipped.front().text(),
                    skipped.size() > 1 ? "; and " + countText(skipped.size() - 1) + " more" : ""));
  }
  return notes;
}

}  // namespace

ReportSection tensorsSection(const Document& document, const std::vector<std::string>& patterns,
                             bool countsAll, const Job& job) {
  Workspace& workspace = *document.workspace;
  const Dataset& dataset = workspace.dataset();
  const ModelRequest request{document.study.recipesFor(dataset), selectTensors(dataset, patterns),
                             countsAll};
  const ModelAnalysis model = analyzeModel(workspace, request, job);
  if (model.ranking.empty()) {
    refuse(dataset.title, "has no figures to report. " + model.rows.front().failure);
  }
  ReportSection section{"The tensors of " + model.title, coverageText(model)};
  section.findings = tensorFindings(model);
  section.notes = tensorNotes(document, model);
  section.outcomes = summaryTable(model).narrowedTo({"Mean (dB)", "Worst (dB)", "Bits"});
  section.setResult(toJson(model, dataset.skipped));
  section.addTable("Over these tensors", summaryTable(model));
  section.addTable("Each tensor, worst first", rankingTable(model));

  const ModelRow& worst = model.rows[model.ranking.front()];
  CommandText ofAll("analyze");
  ofAll.addStudy(document, true);
  CommandText ofWorst = ofAll;
  for (const std::string& pattern : patterns) {
    ofAll.addOption("tensors", pattern);
  }
  if (countsAll) {
    ofAll.addFlag("all-tensors");
  }
  ofWorst.addOption("tensors", patternFor(worst.name));
  const auto add = [&](const CommandText& command, ChartKind kind) {
    Chart chart = exactChart(workspace, {kind, request, worst.tensor}, job.quiet());
    section.figures.push_back(command.figure(std::move(chart), kChartKindNames, kind));
  };
  if (model.ranking.size() > 1) {
    add(ofAll, ChartKind::Worst);
    add(ofAll, ChartKind::Ranking);
  }
  add(ofWorst, ChartKind::Precision);
  add(ofWorst, worst.analyses.front().scale ? ChartKind::Sweep : ChartKind::Errors);
  ofAll.addTo(section);
  return section;
}

std::string tensorsHeadline(const ModelAnalysis& model) {
  return model.ranking.empty() ? "" : meanFinding(model);
}

}  // namespace taper

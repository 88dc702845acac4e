
#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/ffn/block_names.h"
#include "engine/ffn/ffn_charts.h"
#include "engine/ffn/ffn_tables.h"
#include "engine/present/text.h"
#include "engine/study/command_text.h"

namespace taper {
namespace {

CommandText ffnCommand(const Document& document, const FfnRequest& request, const FfnSweep& sweep) {
  CommandText command("ffn");
  command.addStudy(document, !document.sources.paths.empty() &&
                                 (!request.block.isSynthetic() || !request.input.empty()));
  command.addFields(blockFields(), BlockNames::of(request.block, document.workspace->dataset()));
  // For a sweep that was stopped, the command repeats only the token counts that were done.
  FfnRequest done = request;
  done.tokens = sweep.tokenCounts();
  command.addFields(ffnFields(), done, {.tokens = {}});
  return command;
}

std::string speedFinding(const FfnSweep& sweep, const Measurement& point) {
  const double overBf16 = sweep.speedup(point, FfnVariant::Kind::Bf16);
  return fmt::format(
      "At {}, {} takes {} ms, which is {:.2f}× the speed of FP32{}.",
      countText(point.tokens, "token"), sweep.variantOf(point).label(),
      significantText(point.medianMs), sweep.speedup(point, FfnVariant::Kind::Fp32),
      std::isfinite(overBf16) ? fmt::format(" and {:.2f}× that of BF16", overBf16) : "");
}

std::vector<std::string> ffnFindings(const FfnSweep& sweep) {
  std::vector<const Measurement*> points;
  std::vector<std::string> slower;
  for (const Measurement& point : sweep.measurements) {
    if (point.variant == sweep.leadingVariant()) {
      points.push_back(&point);
      if (sweep.speedup(point, FfnVariant::Kind::Bf16) < 1) {
        slower.push_back(countText(point.tokens));
      }
    }
  }
  const Measurement& last = *points.back();
  std::vector<std::string> findings{speedFinding(sweep, *points.front())};
  if (points.size() > 1) {
    findings.push_back(speedFinding(sweep, last));
  }
  if (!slower.empty()) {
    findings.push_back("BF16 is faster where the number of tokens is " + listText(slower) + ".");
  }
  const Measurement* fp32 = sweep.find(FfnVariant::Kind::Fp32, last.tokens);
  findings.push_back(fmt::format(
      "Its weights take {}, against {} in FP32. Its output's SQNR against FP32's is {}.",
      bytesText(sweep.variantOf(last).weightBytes), bytesText(sweep.variantOf(*fp32).weightBytes),
      decibelsText(last.errors)));
  return findings;
}

}  // namespace

ReportSection ffnSection(const Document& document, const FfnRequest& request,
                         const FfnSweep& sweep) {
  ReportSection section{"The speed of a feed-forward block", sweepTitle(sweep)};
  section.findings = ffnFindings(sweep);
  section.notes = sweepNotes(sweep);
  const std::size_t most = sweep.tokenCounts().back();
  section.outcomes = variantsTable(sweep, most).narrowedTo({"Median ms", "SQNR (dB)"});
  section.setResult(toJson(sweep));
  section.addTable("At " + countText(most, "token"), variantsTable(sweep, most));
  section.addTable("Where the speedup comes from", gainsTable(sweep));
  section.addTable("Forward and backward", backwardTable(sweep));
  const CommandText command = ffnCommand(document, request, sweep);
  using enum FfnChartKind;
  for (const FfnChartKind kind : {Speedup, Errors, Memory}) {
    section.figures.push_back(command.figure(ffnChart(sweep, kind, most), kFfnChartNames, kind));
  }
  command.addTo(section);
  return section;
}

std::string ffnHeadline(const FfnSweep& sweep) {
  return std::ranges::count(sweep.measurements, sweep.leadingVariant(), &Measurement::variant) > 0
             ? ffnFindings(sweep).front()
             : "";
}

}  // namespace taper

#include "engine/ffn/ffn_tables.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "engine/analysis/analysis_tables.h"
#include "engine/present/cells.h"
#include "engine/present/text.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

using Kind = FfnVariant::Kind;

std::string rooflineText(const FfnSweep& sweep) {
  const Roofline& roofline = sweep.roofline;
  const auto peak = [](double flops) { return countText(std::llround(flops / 1e9)); };
  std::string others = roofline.bf16Flops > 0 ? ", BF16 at " + peak(roofline.bf16Flops) : "";
  for (const auto& [products, name] :
       {std::pair(Products::Int8, "INT8"), {Products::Int4, "4 bits"}}) {
    if (std::ranges::count(sweep.measurements, products, &Measurement::products) > 0) {
      others += fmt::format(", {} at {}", name, peak(roofline.peakOf(products)));
    }
  }
  return fmt::format("Memory reads at {} GB/s; FP32 peaks at {} GFLOP/s{}.",
                     significantText(roofline.readBytesPerSecond / 1e9), peak(roofline.fp32Flops),
                     others);
}

Column variantColumn() {
  return {"Variant", "FP32 and BF16 are the baselines, with prepacked weights", false};
}

}  // namespace

Table variantsTable(const FfnSweep& sweep, std::optional<std::size_t> tokens) {
  Table table{{variantColumn(),
               {"Median ms", "Of the timed rounds, in which the variants take turns"},
               {"p90 ms", "Nine rounds in ten were at least this fast"},
               {"vs FP32", "FP32's median time over this one's"},
               {"vs BF16", "BF16's median time over this one's"},
               {"Of limit",
                "The least time that this machine's measured memory and arithmetic rates allow, "
                "over the median time"},
               {"Weights", "With their scales and biases"},
               {"Scratch", "All other memory but the input and the output"},
               {"SQNR (dB)", "Of the output, against FP32's output"}}};
  const bool launched = std::ranges::any_of(sweep.measurements, &Measurement::launches);
  if (launched) {
    table.columns.push_back({"Launches", "Of GPU kernels. A call to cuBLAS counts as one"});
  }
  if (!tokens) {
    table.columns.insert(table.columns.begin() + 1, {"Tokens", "Rows of the input"});
  }
  for (const Measurement& point : sweep.measurements) {
    if (point.tokens != tokens.value_or(point.tokens)) {
      continue;
    }
    const FfnVariant& variant = sweep.variantOf(point);
    std::vector<Cell> cells{{variant.label()},
                            timeCell(point.medianMs),
                            timeCell(point.p90Ms),
                            ratioCell(sweep.speedup(point, Kind::Fp32)),
                            ratioCell(sweep.speedup(point, Kind::Bf16)),
                            percentCell(point.floorMs.value_or(kNan) / point.medianMs),
                            bytesCell(variant.weightBytes),
                            bytesCell(point.scratchBytes),
                            variant.kind == Kind::Fp32 ? Cell{"–"} : sqnrCell(point.errors, true)};
    if (launched) {
      cells.push_back(countCell(point.launches));
    }
    if (!tokens) {
      cells.insert(cells.begin() + 1, countCell(point.tokens));
    }
    table.rows.push_back({std::move(cells), variant.format});
  }
  return table;
}

Table gainsTable(const FfnSweep& sweep) {
  Table table{{{"Tokens", "Rows of the input"},
               {"From precision", "FP32's time over the unfused quantized block's"},
               {"From fusion", "The unfused block's time over the fused one's"},
               {"Together", "FP32's time over the fused block's"}}};
  if (sweep.skipUpTo) {
    table.columns.insert(table.columns.end(),
                         {{"Skipped", "The share of hidden values that counted as zero"},
                          {"Time saved", "By skipping, against the fused block"},
                          {"SQNR lost (dB)", "By skipping, against the fused block"}});
  }
  for (const Gains& gains : sweep.gains()) {
    TableRow& row = table.rows.emplace_back();
    row.cells = {countCell(gains.tokens), ratioCell(gains.precision), ratioCell(gains.fusion),
                 ratioCell(gains.precision * gains.fusion)};
    if (const auto& skipping = gains.skipping) {
      const double lost = std::round(100 * skipping->sqnrLostDb) / 100 + 0.0;
      row.cells.insert(row.cells.end(),
                       {percentCell(skipping->share), percentCell(skipping->timeSaved),
                        figureCell(lost, fmt::format("{:.2f}", lost))});
    }
  }
  return table;
}

Table backwardTable(const FfnSweep& sweep) {
  Table table{{{"Forward and backward", "", false},
               {"Tokens"},
               {"Median (ms)", "With quantizing the weights"},
               {"Speedup", "Over FP32"},
               {"Saved", "For the backward pass"},
               {"Peak", "Beyond the FP32 weights and their gradients"}}};
  for (const BackwardMeasurement& point : sweep.backward) {
    table.rows.push_back({{{point.label},
                           countCell(point.tokens),
                           timeCell(point.medianMs),
                           ratioCell(point.speedup),
                           bytesCell(point.savedBytes),
                           bytesCell(point.peakBytes)},
                          point.format});
  }
  return table;
}

Table plansTable(const FfnSweep& sweep) {
  Table table{{variantColumn(),
               {"Tokens", "Rows of the input", false},
               {"Ran as", "The instructions, the tile of tokens × outputs, and the order", false}}};
  for (std::size_t index = 0; index < sweep.variants.size(); ++index) {
    const FfnVariant& variant = sweep.variants[index];
    std::string plan;
    for (const Measurement& point : sweep.measurements) {
      if (point.variant != index) {
        continue;
      }
      if (std::exchange(plan, point.plan) == point.plan) {
        table.rows.back().cells[1].text += fmt::format(", {}", point.tokens);
      } else {
        table.rows.push_back(
            {{{variant.label()}, {std::to_string(point.tokens)}, {plan}}, variant.format});
      }
    }
  }
  return table;
}

Table blocksTable(const Dataset& dataset, const std::vector<BlockChoice>& blocks) {
  Table table{{{"Number"}, {"Block", "", false}, {"Shape", "", false}}};
  for (const BlockChoice& choice : blocks) {
    std::string shape;
    try {
      const Block block(dataset, choice);
      shape = fmt::format("{}; {}", block.summary(), block.shape().kind.label());
    } catch (const InputError& error) {
      shape = error.what();
    }
    table.rows.push_back({{{std::to_string(table.rows.size())}, {choice.name}, {shape}}});
  }
  return table;
}

std::string sweepTitle(const FfnSweep& sweep) {
  return sweep.source + " · " + sweep.shape.text() + " · " + sweep.input;
}

std::vector<std::string> sweepNotes(const FfnSweep& sweep) {
  const FfnVariant& leading = sweep.variants[sweep.leadingVariant()];
  std::vector<std::string> notes{"Measured on " + sweep.device + ". " + rooflineText(sweep),
                                 leading.recipe + "."};
  notes.insert(notes.end(), sweep.notes.begin(), sweep.notes.end());
  return notes;
}

}  // namespace taper

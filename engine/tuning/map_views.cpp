#include "engine/tuning/map_views.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/evaluation/quality_charts.h"
#include "engine/evaluation/result_tables.h"
#include "engine/present/cells.h"

namespace taper {
namespace {

const char* divergenceNameOf(const HarmMap& map) {
  return map.about().forecasts() ? "deviation" : "KL";
}

std::string mapSubtitle(const HarmMap& map) {
  return "≈ from gradients · " + resultsTitle(map.about(), map.scores().sample);
}

const Format* weightFormatOf(const HarmMap& map, std::size_t candidate) {
  const LayerScores& scores = map.scores();
  const SiteId& weights = scores.sites[scores.groups.front().front()].front();
  return quantizationAt(scores.candidates[candidate].recipe, weights).format;
}

std::string mixtureNameOf(const HarmMap& map, const Mixture& mixture) {
  const LayerScores& scores = map.scores();
  const std::size_t commonest = commonestOf(scores, mixture);
  const bool isUniform =
      std::ranges::all_of(mixture.choices, [=](auto own) { return own == commonest; });
  return isUniform ? scores.candidates[commonest].recipe.name
                   : scores.families[mixture.family].name + " mixed";
}

double mapFigureAt(const HarmMap& map, const Mixture& mixture, MapFigure figure, std::size_t cell) {
  const LayerHarm harm = map.harmAt(cell, mixture);
  const LayerEnergy& energy = map.energyAt(cell);
  const auto decibels = [](double signal, double noise) {
    return noise == 0 ? kInfinity : 10 * std::log10(signal / noise);
  };
  switch (figure) {
    case MapFigure::Harm:
      return harm.total();
    case MapFigure::WeightHarm:
      return harm.weights;
    case MapFigure::InputHarm:
      return harm.input;
    case MapFigure::WeightSqnr:
      return decibels(energy.weights, harm.weightNoise);
    case MapFigure::InputSqnr:
      return decibels(energy.input, harm.inputNoise);
    case MapFigure::Bits:
      break;
  }
  const SiteId& weights = map.scores().sites[map.grid().membersOf(cell).front()].front();
  const Recipe& recipe = map.scores().candidates[map.candidateAt(cell, mixture)].recipe;
  return map.partsOf(cell).front().group ? map.weightBitsOf(map.candidateAt(cell, mixture))
                                         : quantizationAt(recipe, weights).format->bits;
}

Chart colouredMap(const HarmMap& map, const Mixture& mixture, MapFigure figure) {
  std::vector<float> values(map.grid().size());
  for (std::size_t cell = 0; cell < values.size(); ++cell) {
    if (!map.partsOf(cell).empty()) {
      values[cell] = static_cast<float>(mapFigureAt(map, mixture, figure, cell));
    }
  }
  const bool isSqnr = figure == MapFigure::WeightSqnr || figure == MapFigure::InputSqnr;
  const char* unit = map.about().forecasts() ? "Deviation" : "KL";
  Chart chart = map.grid().chartOf(isSqnr ? "SQNR (dB)" : unit, std::move(values));
  if (isSqnr) {
    shadeAsDecibels(*chart.cells);
  } else if (figure == MapFigure::Bits) {
    chart.cells->title = "Bits";
    chart.cells->range = {16, 4};
    chart.cells->isLinear = true;
  }
  return chart;
}

void markDepartures(Chart& chart, const HarmMap& map, const Mixture& mixture) {
  const LayerScores& scores = map.scores();
  const std::size_t commonest = commonestOf(scores, mixture);
  std::map<std::size_t, Series> byCandidate;
  for (std::size_t cell = 0; cell < map.grid().size(); ++cell) {
    if (!map.partsOf(cell).empty() && map.partsOf(cell).front().group &&
        map.candidateAt(cell, mixture) != commonest) {
      const std::size_t row = cell / map.grid().width();
      byCandidate[map.candidateAt(cell, mixture)].add(
          static_cast<double>(cell % map.grid().width()), static_cast<double>(row));
    }
  }
  for (auto& [candidate, series] : byCandidate) {
    const ScoredCandidate& own = scores.candidates[candidate];
    series.name = own.family == mixture.family ? own.method : own.recipe.name;
    series.style = Series::Style::Symbols;
    // BF16 comes last in a family, and so keeps the first symbol however many methods there are.
    series.variation =
        static_cast<int>(scores.families[own.family].candidates.end - 1 - candidate) +
        (own.family == mixture.family ? 0 : 4);
    chart.series.push_back(std::move(series));
  }
  if (!byCandidate.empty()) {
    chart.title += "; unmarked is " + scores.candidates[commonest].method;
  }
}

std::string concentrationText(const HarmMap& map, const Mixture& mixture) {
  std::vector<std::pair<double, std::size_t>> cells;
  for (std::size_t cell = 0; cell < map.grid().size(); ++cell) {
    if (!map.partsOf(cell).empty()) {
      cells.emplace_back(map.harmAt(cell, mixture).total(), cell);
    }
  }
  std::ranges::sort(cells, std::greater());
  const std::size_t count = std::clamp<std::size_t>(cells.size() / 8, 1, 5);
  double harm = 0;
  std::set<std::string> kinds;
  for (const auto& [own, cell] : std::span(cells).first(count)) {
    harm += own;
    kinds.insert(map.grid().kindOf(cell));
  }
  const double share = harm / mixture.divergence;
  if (!std::isfinite(share) || share > 1.001) {
    return ".";
  }
  const std::string place =
      count == 1 ? map.grid().nameOf(cells.front().second)
                 : fmt::format("{} of {} {}{}", count, countText(cells.size()),
                               cells.size() < map.scores().names.size() ? "cells" : "matrices",
                               kinds.size() == 1 ? ", all " + *kinds.begin() : "");
  return fmt::format("; {:.0f}% of that is in {}.", 100 * share, place);
}

std::string causeOfHarm(const HarmMap& map, const Mixture& mixture, std::size_t cell) {
  constexpr double kConcentrated = 0.4;
  const std::size_t layer = map.worstLayerAt(cell, mixture);
  const LayerEnergy& energy = map.scores().energies[layer];
  const LayerHarm& harm = map.scores().candidates[map.candidateAt(cell, mixture)].layers[layer];
  if (harm.total() == 0) {
    return energy.input == 0 ? "No input of the sample reaches it." : "It loses nothing.";
  }
  const std::string whose = map.grid().membersOf(cell).size() > 1 ? "the worst one's" : "its";
  const auto percentOf = [](double share) {
    return share > 0.99 ? "over 99%" : percentCell(share).text;
  };
  const double ofChannels = energy.ofChannels / energy.input;
  const double ofRow = energy.ofRow / energy.input;
  if (ofChannels > kConcentrated && energy.inputs > 4 * energy.channels.size()) {
    return fmt::format(
        "Three of {} {} input channels ({}) hold {} of the energy{}.", whose,
        countText(energy.inputs), fmt::join(energy.channels, ", "), percentOf(ofChannels),
        ofRow > kConcentrated ? ", mostly in one " + std::string(map.about().rowNoun()) : "");
  }
  if (ofRow > kConcentrated) {
    return fmt::format("A single {} holds {} of the energy of {} input.", map.about().rowNoun(),
                       percentOf(ofRow), whose);
  }
  const auto sqnr = [](double signal, double noise) {
    return noise > 0 ? fmt::format("{:.1f} dB", 10 * std::log10(signal / noise)) : "no loss";
  };
  return fmt::format(
      "No outliers stand out. The SQNR of {} weights is {} and of the input {}, so the harm "
      "comes from how much the output depends on it.",
      whose, sqnr(energy.weights, harm.weightNoise), sqnr(energy.input, harm.inputNoise));
}

}  // namespace

Chart harmMapChart(const HarmMap& map, const Mixture& mixture, MapFigure figure,
                   std::optional<std::size_t> framed) {
  Chart chart = colouredMap(map, mixture, figure);
  chart.title = fmt::format("{} under {}", kMapFigureLabels.at(static_cast<std::size_t>(figure)),
                            mixtureNameOf(map, mixture));
  chart.subtitle = mapSubtitle(map);

  // The colours are those of the recipe as it is, so that they hold still while the mixture moves.
  Mixture plain = mixture;
  std::ranges::fill(plain.choices, map.scores().families[mixture.family].candidates.begin);
  CellGrid& grid = *chart.cells;
  grid.range = colouredMap(map, plain, figure).cells->range;
  grid.framed = framed;
  grid.tensors.resize(grid.values.size());
  std::iota(grid.tensors.begin(), grid.tensors.end(), 0);
  markDepartures(chart, map, mixture);
  return chart;
}

Chart mapFrontierChart(const HarmMap& map, const MixResult& mixed,
                       std::span<const RecipeScore> measured) {
  const auto& [mixture, painted] = mixed;
  Chart chart{.title = "The best mixture of each size",
              .subtitle = mapSubtitle(map),
              .x = {.title = "Bits per weight of the linear layers"}};
  chart.y = divergenceAxis(map.about().forecasts());
  for (std::size_t family = 0; family < map.scores().families.size(); ++family) {
    const PredictedFrontier& frontier = family == mixture.family ? painted : map.frontierOf(family);
    Series& line = chart.series.emplace_back(Series{
        .name = frontier.family, .format = frontier.format, .leading = family == mixture.family});
    line.shade = recipeShade(frontier.family);
    for (const auto& [bits, divergence] : frontier.points) {
      line.add(bits, divergence);
    }
  }
  chart.series.push_back({.name = "≈ Now", .style = Series::Style::Mark});
  chart.series.back().points = {
      {map.bitsOf(mixture), mixture.divergence, mixtureNameOf(map, mixture)}};
  if (!measured.empty()) {
    chart.series.push_back({.name = "Measured", .style = Series::Style::Events});
    for (const RecipeScore& score : measured) {
      chart.series.back().points.push_back(
          {score.size.bitsPerWeight, score.quality.divergence, score.recipe.name});
    }
  }
  return chart;
}

std::string mapHeadline(const HarmMap& map, const Mixture& mixture,
                        std::span<const RecipeScore> measured) {
  const std::string cost =
      fmt::format("On {}, {} costs a {} of {}{:.3g} at {:.2f} bits", map.about().model,
                  mixtureNameOf(map, mixture), divergenceNameOf(map), measured.empty() ? "≈" : "",
                  measured.empty() ? mixture.divergence : measured.front().quality.divergence,
                  map.bitsOf(mixture));
  const auto closest = std::ranges::min_element(
      measured, {}, [](const RecipeScore& own) { return own.quality.rankedDivergence(); });
  return closest == measured.begin()
             ? cost + concentrationText(map, mixture)
             : fmt::format("{}; {} costs {:.3g}.", cost, closest->recipe.name,
                           closest->quality.divergence);
}

std::string mixtureText(const HarmMap& map, const Mixture& mixture,
                        std::span<const RecipeScore> measured) {
  const std::string figure = measured.empty()
                                 ? measuredText(mixture.divergence, kNan)
                                 : measuredText(measured.front().quality.divergence,
                                                measured.front().quality.divergenceError);
  return fmt::format("{:.2f} bits · {} · {}{} {}", map.bitsOf(mixture),
                     bytesText(map.checkpointBytesOf(mixture)), measured.empty() ? "≈ " : "",
                     divergenceNameOf(map), figure);
}

std::string cellDiagnosis(const HarmMap& map, const Mixture& mixture, std::size_t cell) {
  const LayerHarm harm = map.harmAt(cell, mixture);
  std::string text = map.grid().nameOf(cell);
  if (!std::isfinite(harm.total())) {
    text += " gives values that are not finite. ";
  } else if (harm.total() > 0) {
    text +=
        fmt::format(" causes ≈{:.1f}% of the {}, {:.0f}% of that through its {}. ",
                    std::min(100 * harm.total() / mixture.divergence, 100.0), divergenceNameOf(map),
                    100 * std::max(harm.input, harm.weights) / harm.total(),
                    harm.input > harm.weights ? "input" : "weights");
  } else {
    text += " does no harm. ";
  }
  return text + causeOfHarm(map, mixture, cell);
}

Table curesTable(const HarmMap& map, const Mixture& mixture, std::size_t cell) {
  Table table{{{"Cure", "For this matrix, and those that runtimes fuse with it", false},
               {"Gain", fmt::format("How much of the whole model's {} it should save",
                                    divergenceNameOf(map))},
               {"Size", "What it adds to the checkpoint"}}};
  constexpr double kLeastGain = 5e-5;
  const LayerScores& scores = map.scores();
  if (const std::optional<std::size_t> group = map.partsOf(cell).front().group;
      group && scores.groups[*group].size() > map.grid().membersOf(cell).size()) {
    table.columns.front().title =
        "Cure, for all " + countText(scores.groups[*group].size()) + " fused matrices";
  }
  std::vector<std::pair<double, TableRow>> cures;
  for (std::size_t index = 0; index < scores.candidates.size(); ++index) {
    double gain = 0;
    double bytes = 0;
    for (const HarmMap::Part& part : map.partsOf(cell)) {
      if (part.group) {
        const Option& now = scores.candidates[mixture.choices[*part.group]].groups[*part.group];
        const Option& then = scores.candidates[index].groups[*part.group];
        gain += (now.harm - then.harm) / mixture.divergence;
        bytes += static_cast<double>(then.bytes) - static_cast<double>(now.bytes);
      }
    }
    if (gain >= kLeastGain && map.isOffered(index, mixture.family)) {
      const Cell size{(bytes < 0 ? "−" : "+") + bytesCell(std::fabs(bytes)).text, bytes};
      cures.emplace_back(gain, TableRow{{{scores.candidates[index].recipe.name},
                                         {fmt::format("≈{:.2f}%", 100 * gain), gain},
                                         size},
                                        weightFormatOf(map, index),
                                        index,
                                        0});
    }
  }
  std::ranges::stable_sort(cures, std::greater(), [](const auto& cure) { return cure.first; });
  for (auto& [gain, row] : cures) {
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace taper

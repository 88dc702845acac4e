#pragma once

#include "engine/present/table.h"
#include "engine/tuning/harm_map.h"

namespace taper {

// These functions present one mixture of a harm map. All their figures are predictions.

/// The figures that can colour the map.
enum class MapFigure : std::uint8_t { Harm, WeightHarm, InputHarm, WeightSqnr, InputSqnr, Bits };
inline constexpr std::array kMapFigureLabels{
    "Harm",          "Harm from weights", "Harm from inputs",
    "Weights' SQNR", "Inputs' SQNR",      "Bits per weight"};

/// A marker shows each cell that departs from the commonest candidate. A click selects a cell.
Chart harmMapChart(const HarmMap& map, const Mixture& mixture, MapFigure figure,
                   std::optional<std::size_t> framed);

/// Charts each family's frontier, the mixture, and the scores that have been measured. The frontier
/// of the mixture's own family keeps to the paint.
Chart mapFrontierChart(const HarmMap& map, const MixResult& mixed,
                       std::span<const RecipeScore> measured);

/// Says in a sentence what the mixture costs, and where, or which rival has beaten it. `measured`
/// is empty, or has the mixture's score and then its rivals'.
std::string mapHeadline(const HarmMap& map, const Mixture& mixture,
                        std::span<const RecipeScore> measured);

/// Returns "≈ KL 0.0072 · 8.40 bits · 168 MB". A measured figure has its error in place of the ≈.
std::string mixtureText(const HarmMap& map, const Mixture& mixture,
                        std::span<const RecipeScore> measured);

/// Says in two sentences how much a cell suffers, and why.
std::string cellDiagnosis(const HarmMap& map, const Mixture& mixture, std::size_t cell);

/// Lists the candidates that would do a cell less harm, the greatest gain first. A row's `tensor`
/// is its candidate.
Table curesTable(const HarmMap& map, const Mixture& mixture, std::size_t cell);

}  // namespace taper

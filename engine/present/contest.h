#pragma once

#include <string>
#include <vector>

#include "kernels/formats/format.h"

namespace taper {

/// A recipe with what it was measured to cost. A recommendation is chosen among these.
struct Entrant {
  std::string name;
  std::uint64_t fingerprint = 0;  ///< Equal for equal recipes, whatever their names.
  const Format* format = nullptr;
  double bits = 0;
  double bytes = 0;
  double divergence = 0;
  double divergenceError = 0;  ///< One standard error, or NaN if there is none.
  double cost = 0;  ///< The share by which the model's own figure got worse. NaN without labels.
  double costError = 0;
  bool isWithinBudget = false;
  bool hasSteps = false;
  bool isChosen = false;  ///< Whether the user, or a search, settled on this one.
  /// The command that writes the checkpoint, without its target and output. It is empty if the run
  /// has not kept the recipe.
  std::string command;
  std::string target;
};

/// Recipes that were measured side by side.
struct Contest {
  std::string subject;  ///< What the recipes were applied to.
  /// Figures of two contests compare only if these are equal. Empty if nothing was measured.
  std::string basis;
  std::string sample;          ///< Says what was scored, such as "16 windows of text.txt".
  std::string divergenceName;  ///< Such as "KL".
  std::string costName;        ///< Such as "perplexity".
  double budget = 0;           ///< As a share.
  Entrant original;            ///< The subject as it is stored.
  std::vector<Entrant> entrants;
  std::vector<std::string> caveats;
};

}  // namespace taper

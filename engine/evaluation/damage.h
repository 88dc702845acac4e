#pragma once

// Where a recipe hurts: the window of text that it moves most, or the examples whose answers it
// changes.

#include "engine/evaluation/row_scores.h"
#include "engine/present/table.h"

namespace taper {

/// One token or example, with what FP32 and a recipe chose for it.
struct ScoredRow {
  std::size_t place = 0;  ///< Its index in the data.
  std::string text;   ///< A token's bytes, which may be part of a character; or an example's name.
  std::string label;  ///< An example's true class, if that is known.
  std::string choice;
  std::string referenceChoice;
  double divergence = 0;
  bool isChanged = false;
  std::shared_ptr<const Image> thumbnail;
};

/// It keeps one window or a few examples, so it does not grow with the data.
struct Damage {
  static constexpr std::size_t kMostExamples = 60;

  /// The predicted tokens of the window with the greatest mean divergence, in order; or the changed
  /// examples with the greatest divergences, the greatest first.
  std::vector<ScoredRow> rows;
  std::size_t changed = 0;  ///< How many first choices have changed in all the passes.
  double windowDivergence = -1;

  void add(const ModelData& data, const Sample& pass, const RowScores& own,
           const RowScores& reference);
  /// Returns at most `count` rows, the greatest divergence first.
  std::vector<ScoredRow> worstRows(std::size_t count) const;
};

/// Says in a sentence what the rows are.
std::string damageText(const Damage& damage, const std::string& recipe, ModelTask task);
Table damageTable(const Damage& damage, ModelTask task);
/// Puts a token in quotes, with its line breaks and tabs spelt out.
std::string quotedToken(const std::string& token);

}  // namespace taper

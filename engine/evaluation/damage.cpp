#include "engine/evaluation/damage.h"

#include <numeric>

#include "engine/present/cells.h"

namespace taper {
namespace {

constexpr std::size_t kThumbnailSide = 112;

double rankOf(double divergence) {
  return std::isnan(divergence) ? kInfinity : divergence;
}

double rankOfRow(const ScoredRow& row) {
  return rankOf(row.divergence);
}

}  // namespace

void Damage::add(const ModelData& data, const Sample& pass, const RowScores& own,
                 const RowScores& reference) {
  const auto rowAt = [&](std::size_t index) {
    return ScoredRow{.choice = data.answerText(own.choices[index]),
                     .referenceChoice = data.answerText(reference.choices[index]),
                     .divergence = std::max(own.divergences[index], 0.0),
                     .isChanged = own.choices[index] != reference.choices[index]};
  };
  const std::size_t count = own.choices.size();
  for (std::size_t index = 0; index < count; ++index) {
    if (own.choices[index] == reference.choices[index]) {
      continue;
    }
    ++changed;
    const auto place =
        std::ranges::upper_bound(rows, rankOf(own.divergences[index]), std::greater(), rankOfRow);
    if (data.hasExamples() && place - rows.begin() < static_cast<std::ptrdiff_t>(kMostExamples)) {
      ScoredRow& row = *rows.insert(place, rowAt(index));
      row.place = pass.starts[index];
      row.text = data.exampleName(row.place);
      row.label = data.hasLabels ? data.answerText(own.labels[index]) : "";
      if (const std::optional<Image> picture = data.pictureOf(row.place)) {
        row.thumbnail = std::make_shared<const Image>(
            resized(*picture, kThumbnailSide, kThumbnailSide, Resampling::Bilinear));
      }
      rows.resize(std::min(rows.size(), kMostExamples));
    }
  }
  const double mean = rankOf(std::reduce(own.divergences.begin(), own.divergences.end()) /
                             static_cast<double>(count));
  if (data.task == ModelTask::Language && mean > windowDivergence) {
    windowDivergence = mean;
    rows.clear();
    for (std::size_t index = 0; index < count; ++index) {
      ScoredRow& row = rows.emplace_back(rowAt(index));
      row.place = pass.starts.front() + index + 1;
      row.text = data.answerText(own.labels[index]);
    }
  }
}

std::vector<ScoredRow> Damage::worstRows(std::size_t count) const {
  std::vector<ScoredRow> worst = rows;
  std::ranges::stable_sort(worst, std::greater(), rankOfRow);
  worst.resize(std::min(worst.size(), count));
  return worst;
}

std::string quotedToken(const std::string& token) {
  std::string text;
  for (const char c : token) {
    if (c == '\n' || c == '\t') {
      text += c == '\n' ? "\\n" : "\\t";
    } else {
      text += c;
    }
  }
  return "“" + text + "”";
}

std::string damageText(const Damage& damage, const std::string& recipe, ModelTask task) {
  if (task == ModelTask::Classes) {
    return fmt::format(
        "Under {}, {} from FP32's{}.", recipe,
        damage.changed == 1 ? "1 answer differs" : countText(damage.changed) + " answers differ",
        damage.changed > damage.rows.size()
            ? fmt::format("; these are the {} with the greatest KL", damage.rows.size())
            : "");
  }
  return fmt::format(
      "Under {}, the window from token {} on moves most, with a KL of {:.3g}. In it, {} of {} "
      "first choices differ from FP32's.",
      recipe, countText(damage.rows.front().place - 1), damage.windowDivergence,
      countText(std::ranges::count_if(damage.rows, &ScoredRow::isChanged)),
      countText(damage.rows.size()));
}

Table damageTable(const Damage& damage, ModelTask task) {
  const bool classifies = task == ModelTask::Classes;
  Table table{{{classifies ? "Example" : "Position", "", !classifies},
               {classifies ? "Label" : "Token", "", false},
               {"FP32 chose", "", false},
               {"The recipe chose", "", false},
               {"KL", "The divergence from FP32's prediction, in nats"}}};
  const auto answer = [classifies](const std::string& text) {
    return Cell{classifies ? text : quotedToken(text)};
  };
  for (const ScoredRow& row : damage.worstRows(Damage::kMostExamples)) {
    table.rows.push_back(
        {{classifies ? Cell{row.text} : countCell(row.place),
          answer(classifies ? row.label : row.text), answer(row.referenceChoice),
          answer(row.choice), figureCell(row.divergence, fmt::format("{:#.3g}", row.divergence))}});
  }
  return table;
}

}  // namespace taper

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "datasets/io/csv_cells.h"
#include "datasets/io/text_file.h"
#include "datasets/training/labelled_images.h"
#include "kernels/float_bits.h"

namespace taper {
namespace {

using Cells = std::vector<std::string_view>;

bool namesLabels(std::string_view title) {
  std::string name(title);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  constexpr std::array kNames{"label", "labels", "class", "target", "y", "digit", "category"};
  return std::ranges::count(kNames, name) > 0;
}

/// A row of data has a name for its label at most, which may be the letter y. pandas numbers the
/// columns that have no title.
bool isTitleRow(const Cells& cells) {
  std::size_t names = 0;
  std::size_t counted = 0;
  for (const std::string_view cell : cells) {
    names += numberIn(cell) ? 0 : 1;
    counted += cell == std::to_string(counted) ? 1 : 0;
  }
  return 2 * names > cells.size() || (counted + names == cells.size() && counted > 4) ||
         std::ranges::any_of(
             cells, [](std::string_view cell) { return cell.size() > 1 && namesLabels(cell); });
}

/// How the rows are laid out.
struct CsvLayout {
  bool titled = false;
  std::size_t cells = 0;
  std::size_t first = 0;  ///< 1 after a column of row numbers, as pandas writes.
  std::optional<std::size_t> label;
};

CsvLayout layoutOf(const Cells& top) {
  CsvLayout layout{isTitleRow(top), top.size()};
  if (layout.titled) {
    layout.first = top.front().empty() ? 1 : 0;
    if (const auto named = std::ranges::find_if(top, namesLabels); named != top.end()) {
      layout.label = named - top.begin();
    }
  }
  return layout;
}

template <class Visit>
void forEachDataRow(std::string_view text, const CsvLayout& layout, const Path& path,
                    const Job& job, const Visit& visit) {
  CsvCells rows(text);
  for (bool top = true; rows.nextRow(); top = false) {
    job.check();
    if (rows.cells().size() != layout.cells) {
      refuse(path, fmt::format("line {} has {} values, where the first row has {}", rows.line(),
                               rows.cells().size(), layout.cells));
    }
    if (!top || !layout.titled) {
      visit(rows);
    }
  }
}

/// A corner pixel is nearly always the same, or else takes far more values than there are classes.
std::size_t guessLabelColumn(std::string_view text, const CsvLayout& layout, const Path& path,
                             const Job& job) {
  const std::array columns{layout.first, layout.cells - 1};
  std::array<std::map<std::string_view, std::size_t>, 2> counts;
  std::size_t rows = 0;
  forEachDataRow(text, layout, path, job, [&](const CsvCells& row) {
    ++counts[0][row.cells()[columns[0]]];
    ++counts[1][row.cells()[columns[1]]];
    ++rows;
  });
  const auto couldBeLabels = [rows](const auto& seen) {
    std::size_t commonest = 0;
    std::size_t names = 0;
    for (const auto& [cell, count] : seen) {
      commonest = std::max(commonest, count);
      names += numberIn(cell) ? 0 : count;
    }
    return 2 * names > rows || (4 * commonest <= 3 * rows && 5 * seen.size() <= rows);
  };
  if (couldBeLabels(counts[0]) == couldBeLabels(counts[1])) {
    refuse(path,
           "does not show whether its first or its last column has the labels; title that "
           "column 'label', or set --label to first or last");
  }
  return columns[couldBeLabels(counts[0]) ? 0 : 1];
}

}  // namespace

LabelledImages readImageCsv(const Path& path, LabelColumn column, const Job& job) {
  const std::string text = readTextFile(path, 2'000'000'000, "a table of images");
  CsvCells top(text);
  if (!top.nextRow()) {
    refuse(path, "has no rows");
  }
  const CsvLayout layout = layoutOf(top.cells());
  forEachDataRow(text, layout, path, job, [](const CsvCells&) {});
  LabelledImages images;
  if (const std::size_t count = layout.cells - layout.first;
      !takeSquareExtents(images, count - 1)) {
    refuse(path, fmt::format("line {} has {} values, which are not a label and the pixels of a "
                             "square image; give other images as .npz, or text with --model "
                             "transformer",
                             top.line(), count));
  }
  std::size_t label = column == LabelColumn::First ? layout.first : layout.cells - 1;
  if (column == LabelColumn::Guess) {
    label = layout.label ? *layout.label : guessLabelColumn(text, layout, path, job);
  }

  std::vector<std::string> labels;
  std::vector<std::size_t> lines;
  forEachDataRow(text, layout, path, job, [&](const CsvCells& row) {
    labels.emplace_back(row.cells()[label]);
    lines.push_back(row.line());
    for (std::size_t index = layout.first; index < layout.cells; ++index) {
      if (index == label) {
        continue;
      }
      const double pixel = numberIn(row.cells()[index]).value_or(kNan);
      if (!(std::fabs(pixel) <= kFloatMax)) {
        refuse(path, fmt::format("line {}, column {}: '{}' is not a finite number", row.line(),
                                 index + 1, row.cells()[index].substr(0, 40)));
      }
      images.pixels.push_back(static_cast<float>(pixel));
    }
  });
  takeLabels(images, labels, path,
             [&lines](std::size_t image) { return fmt::format("line {}", lines[image]); });
  return images;
}

}  // namespace taper

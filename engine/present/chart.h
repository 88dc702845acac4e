#pragma once

// A `Chart` holds what a chart shows, but not how it is drawn. The window, image export and CSV
// export all start from it, so they cannot disagree. All text is plain text.
// Studies store charts, with the enumerations as numbers, so new enumerators go at the end.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "datasets/io/file.h"
#include "kernels/formats/format.h"

namespace taper {

struct Interval {
  double from = 0;
  double to = 0;

  bool operator==(const Interval&) const = default;
};

struct Axis {
  enum class Scale : std::uint8_t {
    Linear,
    Whole,       ///< Linear, with ticks on whole numbers from zero up.
    Log2,        ///< Logarithmic, with ticks on powers of two.
    Categories,  ///< Position i is `categories[i]`, from the top down.
  };

  std::string title;
  Scale scale = Scale::Linear;
  std::optional<Interval> range;  ///< If unset, the range fits the data.
  bool fromZero = false;
  bool plainLabels = false;  ///< Labels a logarithmic axis with 16, not 2⁴.
  bool inDecades =
      false;  ///< Puts log ticks on powers of ten, and on 2 and 5 times those if they fit.
  std::vector<std::string> categories;
  std::vector<std::string> remarks;  ///< Text drawn after each category. May be empty.
};

struct Point {
  double x = 0;
  double y = 0;  ///< Need not be finite; such a point is exported but not drawn.
  std::string note;
  std::optional<std::size_t> tensor;  ///< The tensor that a click on the point selects.
  std::optional<double> whisker;      ///< The y up to which a whisker is drawn.
  const Format* format = nullptr;     ///< Gives a bar its colour.
  std::optional<Interval> band;       ///< The range of y that a line stands for.
};

struct Series {
  enum class Style : std::uint8_t {
    Line,
    Steps,  ///< Each y holds up to the next x. The outline drops to the floor at both ends.
    Area,   ///< Filled steps, in a neutral colour.
    Dots,
    Mark,     ///< A ring that points something out.
    Curve,    ///< A line through dots.
    Bars,     ///< Sideways, each of length x and after those of earlier series at the same y.
    Events,   ///< Markers for events along a line. `variation` picks the symbol.
    Symbols,  ///< Marks on the cells of a map. `variation` picks the symbol.
  };

  /// The tone gives a series its colour when it has no format.
  enum class Tone : std::uint8_t { Plain, Faint, Good, Bad };

  std::string name;
  std::string remark;  ///< Follows the name in the legend.
  Style style = Style::Line;
  const Format* format = nullptr;  ///< Gives the series its colour.
  Tone tone = Tone::Plain;
  int variation = 0;     ///< Tells series of one format apart.
  int shade = 0;         ///< Varies the format's colour for a recipe: see `recipeShade`.
  bool leading = false;  ///< Marks the series under study, which is drawn stronger.
  /// If set, a line has dashes only where its shade is taken, since a jagged line would hide them.
  /// Variations of bars get colours of their own.
  bool shaded = false;
  bool hasErrorBars = false;  ///< Draws the points' bands as separate error bars.
  bool onSecondAxis = false;
  std::vector<Point> points;

  void add(double x, double y) { points.push_back({x, y}); }
};

/// A shaded stretch of the x axis.
struct Zone {
  std::string label;
  Interval range;
};

/// Values on a grid, coloured by magnitude. Row 0 is at the top.
struct CellGrid {
  std::string title;  ///< The title of the colour scale.
  std::size_t width = 0;
  std::size_t height = 0;
  std::size_t firstColumn = 0;
  std::size_t firstRow = 0;
  std::size_t columnsPerCell = 1;
  std::size_t rowsPerCell = 1;
  std::vector<float> values;
  float leastTop = 0;  ///< The least top of the colour scale, so that two maps can share a scale.
  std::optional<std::size_t> framed;  ///< The index of a cell to point out.
  /// If set, this is a map of named things. A cell without a name is blank, and the others' colours
  /// go from the range's harmless `from` to its harmful `to`.
  std::vector<std::string> names;
  Interval range;
  std::vector<std::size_t> tensors;  ///< For each cell, what a click on it selects. May be empty.
  bool isLinear = false;  ///< Whether a map's colours are even in the values, not their logarithms.
};

struct Chart {
  std::string title;
  std::string subtitle;
  Axis x;
  Axis y;
  std::optional<Axis> secondY;
  std::string whiskerTitle;  ///< Empty if no point has a whisker.
  std::string bandTitle;     ///< What bands range over: "seeds". Empty if there are none.
  std::vector<Series> series;
  std::vector<Zone> zones;
  std::optional<CellGrid> cells;
  std::string message;  ///< Shown across the chart, to say why it has little or nothing to draw.
};

/// Returns the shade of its format's colour that a recipe has in every chart and table. It is 0 for
/// a plain name such as "hif8", and otherwise follows from the name alone. Words after a space do
/// not count, so "hif8 mixed" looks like what it was made from.
int recipeShade(std::string_view name);

enum class ChartFileType : std::uint8_t { Png, Svg, Pdf, Csv };

/// Returns the file type that the path's suffix names. Throws InputError for any other suffix.
ChartFileType chartFileType(const Path& path);

/// Returns a header, then one line per point or cell. Text that a spreadsheet would run as a
/// formula gets an apostrophe before it.
std::string chartCsv(const Chart& chart);

}  // namespace taper

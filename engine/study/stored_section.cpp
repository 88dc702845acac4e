#include "engine/study/stored_section.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "engine/present/fields.h"
#include "engine/present/stored_fields.h"
#include "kernels/base/input_error.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

void storedMembers(Interval& own, const auto& visit) {
  visit("from", own.from);
  visit("to", own.to);
}

void storedMembers(Axis& own, const auto& visit) {
  visit("title", own.title);
  visit("scale", own.scale);
  visit("range", own.range);
  visit("from_zero", own.fromZero);
  visit("plain_labels", own.plainLabels);
  visit("in_decades", own.inDecades);
  visit("categories", own.categories);
  visit("remarks", own.remarks);
}

void storedMembers(Point& own, const auto& visit) {
  visit("x", own.x);
  visit("y", own.y);
  visit("note", own.note);
  visit("whisker", own.whisker);
  visit("format", own.format);
  visit("band", own.band);
}

void storedMembers(Series& own, const auto& visit) {
  visit("name", own.name);
  visit("remark", own.remark);
  visit("style", own.style);
  visit("format", own.format);
  visit("tone", own.tone);
  visit("variation", own.variation);
  visit("shade", own.shade);
  visit("leading", own.leading);
  visit("shaded", own.shaded);
  visit("has_error_bars", own.hasErrorBars);
  visit("on_second_axis", own.onSecondAxis);
  visit("points", own.points);
}

void storedMembers(Zone& own, const auto& visit) {
  visit("label", own.label);
  visit("range", own.range);
}

void storedMembers(CellGrid& own, const auto& visit) {
  visit("title", own.title);
  visit("width", own.width);
  visit("height", own.height);
  visit("first_column", own.firstColumn);
  visit("first_row", own.firstRow);
  visit("columns_per_cell", own.columnsPerCell);
  visit("rows_per_cell", own.rowsPerCell);
  visit("values", own.values);
  visit("least_top", own.leastTop);
  visit("framed", own.framed);
  visit("names", own.names);
  visit("range", own.range);
  visit("is_linear", own.isLinear);
}

void storedMembers(Chart& own, const auto& visit) {
  visit("title", own.title);
  visit("subtitle", own.subtitle);
  visit("x", own.x);
  visit("y", own.y);
  visit("second_y", own.secondY);
  visit("whisker_title", own.whiskerTitle);
  visit("band_title", own.bandTitle);
  visit("series", own.series);
  visit("zones", own.zones);
  visit("cells", own.cells);
  visit("message", own.message);
}

void storedMembers(Figure& own, const auto& visit) {
  visit("chart", own.chart);
  visit("command", own.command);
}

void storedMembers(Column& own, const auto& visit) {
  visit("title", own.title);
  visit("meaning", own.meaning);
  visit("numeric", own.numeric);
}

void storedMembers(Cell& own, const auto& visit) {
  visit("text", own.text);
  visit("order", own.order);
}

void storedMembers(TableRow& own, const auto& visit) {
  visit("cells", own.cells);
  visit("format", own.format);
  visit("shade", own.shade);
}

void storedMembers(Table& own, const auto& visit) {
  visit("columns", own.columns);
  visit("rows", own.rows);
}

void storedMembers(TitledTable& own, const auto& visit) {
  visit("title", own.title);
  visit("table", own.table);
}

void storedMembers(ShownRecipe& own, const auto& visit) {
  visit("title", own.title);
  visit("json", own.json);
  visit("file", own.file);
}

void storedMembers(Entrant& own, const auto& visit) {
  visit("name", own.name);
  visit("format", own.format);
  visit("fingerprint", own.fingerprint);
  visit("bits", own.bits);
  visit("bytes", own.bytes);
  visit("divergence", own.divergence);
  visit("divergence_error", own.divergenceError);
  visit("cost", own.cost);
  visit("cost_error", own.costError);
  visit("is_within_budget", own.isWithinBudget);
  visit("has_steps", own.hasSteps);
  visit("is_chosen", own.isChosen);
  visit("command", own.command);
  visit("target", own.target);
}

void storedMembers(Contest& own, const auto& visit) {
  visit("subject", own.subject);
  visit("basis", own.basis);
  visit("sample", own.sample);
  visit("divergence_name", own.divergenceName);
  visit("cost_name", own.costName);
  visit("budget", own.budget);
  visit("original", own.original);
  visit("entrants", own.entrants);
  visit("caveats", own.caveats);
}

void storedMembers(ReportSection& own, const auto& visit) {
  visit("title", own.title);
  visit("scope", own.scope);
  visit("findings", own.findings);
  visit("tables", own.tables);
  visit("figures", own.figures);
  visit("notes", own.notes);
  visit("recipes", own.recipes);
  visit("command", own.command);
  visit("outcomes", own.outcomes);
  visit("contest", own.contest);
}

template <class Value>
concept HasStoredMembers = std::is_aggregate_v<Value>;

template <class Value>
concept IsStoredList = std::is_same_v<Value, std::vector<typename Value::value_type>>;

template <class Value>
concept IsStoredOptional = std::is_same_v<Value, std::optional<typename Value::value_type>>;

/// Returns null for what is absent or empty. JSON has no NaN or Inf, so those become strings.
template <class Value>
nlohmann::json storedJsonOf(Value& value) {
  nlohmann::json json;
  if constexpr (HasStoredMembers<Value>) {
    json = nlohmann::json::object();
    storedMembers(value, [&json](const char* key, auto& member) {
      nlohmann::json own = storedJsonOf(member);
      if (own.is_string() ? !own.get_ref<const std::string&>().empty() : !own.is_null()) {
        json[key] = std::move(own);
      }
    });
  } else if constexpr (IsStoredList<Value>) {
    for (auto& entry : value) {
      json.push_back(storedJsonOf(entry));
    }
  } else if constexpr (IsStoredOptional<Value>) {
    json = value ? storedJsonOf(*value) : json;
  } else if constexpr (std::is_pointer_v<Value>) {
    json = value != nullptr ? value->name : "";
  } else if constexpr (std::is_floating_point_v<Value>) {
    json = std::isfinite(value) ? nlohmann::json(value) : nlohmann::json(std::to_string(value));
  } else {
    json = value;
  }
  return json;
}

template <class Value>
void readStoredMember(const nlohmann::json& json, Value& value) {
  if constexpr (HasStoredMembers<Value>) {
    const auto& object = json.get_ref<const nlohmann::json::object_t&>();
    storedMembers(value, [&object](const char* key, auto& member) {
      if (const auto found = object.find(key); found != object.end()) {
        readStoredMember(found->second, member);
      }
    });
  } else if constexpr (IsStoredList<Value>) {
    for (const nlohmann::json& entry : json.get_ref<const nlohmann::json::array_t&>()) {
      readStoredMember(entry, value.emplace_back());
    }
  } else if constexpr (IsStoredOptional<Value>) {
    readStoredMember(json, value.emplace());
  } else if constexpr (std::is_pointer_v<Value>) {
    value = &formatNamed(json.get<std::string>());
  } else if constexpr (std::is_floating_point_v<Value>) {
    value = json.is_string() ? std::strtof(json.get<std::string>().c_str(), nullptr)
                             : json.get<Value>();
  } else {
    readStored(json, value);
  }
}

bool isRectangular(const Table& table) {
  return std::ranges::all_of(table.rows, [&table](const TableRow& row) {
    return !row.cells.empty() && row.cells.size() == table.columns.size();
  });
}

bool isDrawable(const Chart& chart) {
  const auto isOn = [](const Axis& axis, double place) {
    return axis.scale < Axis::Scale::Categories ||
           (axis.scale == Axis::Scale::Categories && place > -0.5 &&
            place + 0.5 < static_cast<double>(axis.categories.size()));
  };
  const auto isKnown = [&](const Series& series) {
    return series.style <= Series::Style::Symbols && series.tone <= Series::Tone::Bad &&
           series.variation >= 0 && series.shade >= 0 &&
           std::ranges::all_of(series.points, [&](const Point& point) {
             return isOn(chart.x, point.x) && isOn(chart.y, point.y);
           });
  };
  const CellGrid grid = chart.cells.value_or(CellGrid());
  const std::size_t count = grid.values.size();
  return std::ranges::all_of(chart.series, isKnown) && std::max(grid.width, grid.height) <= count &&
         grid.width * grid.height == count &&
         (grid.names.empty() ||
          (grid.names.size() == count && chart.y.categories.size() == grid.height));
}

}  // namespace

nlohmann::json sectionToJson(ReportSection section) {
  return storedJsonOf(section);
}

ReportSection sectionFromJson(const nlohmann::json& json) {
  ReportSection section;
  readStoredMember(json, section);
  if (section.findings.empty() || !isRectangular(section.outcomes) ||
      !std::ranges::all_of(section.tables, isRectangular, &TitledTable::table) ||
      !std::ranges::all_of(section.figures, isDrawable, &Figure::chart)) {
    throw InputError("a run's findings, tables or charts are incomplete");
  }
  return section;
}

}  // namespace taper

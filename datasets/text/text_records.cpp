#include "datasets/text/text_records.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <utf8proc.h>

#include "datasets/io/json_file.h"
#include "datasets/io/limits.h"
#include "datasets/io/text_file.h"
#include "kernels/base/ascii.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

constexpr std::array kTextColumns{"text", "sentence", "content", "document", "review", "body"};
constexpr std::array kLabelColumns{"label", "labels", "class", "target"};

/// Reads a file's lines, without their line ends, and checks that they are UTF-8.
class RecordLines {
public:
  RecordLines(const Path& path, const Job& job) : path_(path), reader_(path), job_(&job) {}

  std::size_t number() const { return number_; }

  [[noreturn]] void refuseLine(std::size_t line, const std::string& cause) const {
    refuse(path_, fmt::format("line {} {}", line, cause));
  }

  std::optional<std::string> next() {
    std::size_t end = text_.find('\n', begin_);
    while (end == std::string::npos && hasMore_) {
      job_->check();
      text_.erase(0, std::exchange(begin_, 0));
      const std::size_t searched = text_.size();
      if (searched > kMostHeaderBytes) {
        refuseLine(number_ + 1, "is too long; the limit is 100 MB");
      }
      hasMore_ = reader_.appendTo(text_);
      end = text_.find('\n', searched);
      job_->report(reader_.shareRead());
    }
    if (begin_ >= text_.size()) {
      return std::nullopt;
    }
    end = std::min(end, text_.size());
    std::string line = text_.substr(begin_, end - begin_);
    begin_ = end + 1;
    ++number_;
    if (line.ends_with('\r')) {
      line.pop_back();
    }
    if (validUtf8Length(line) < line.size()) {
      refuseLine(number_, "is not UTF-8 text; save the file as UTF-8");
    }
    return line;
  }

  /// Skips blank lines.
  std::optional<std::string> nextFilled() {
    std::optional<std::string> line = next();
    while (line && line->find_first_not_of(" \t") == std::string::npos) {
      line = next();
    }
    return line;
  }

private:
  Path path_;
  TextReader reader_;
  const Job* job_;
  std::string text_;
  std::size_t begin_ = 0;
  std::size_t number_ = 0;
  bool hasMore_ = true;
};

/// The names of the text's column and the label's. The second may be empty.
struct RecordColumns {
  std::string text;
  std::string label;
};

RecordColumns columnsAmong(const std::vector<std::string>& names,
                           const std::vector<std::string>& wanted, const Path& path) {
  const auto firstOf = [&names](const auto& candidates) -> std::string {
    for (const char* candidate : candidates) {
      const auto found = std::ranges::find(names, candidate,
                                           [](const std::string& name) { return lowerCase(name); });
      if (found != names.end()) {
        return *found;
      }
    }
    return "";
  };
  const std::string all = fmt::format("{:.200}", fmt::to_string(fmt::join(names, ", ")));
  if (wanted.size() > 2) {
    throw InputError("columns takes the text's column, and at most a label's after it");
  }
  for (const std::string& name : wanted) {
    if (std::ranges::count(names, name) == 0) {
      refuse(path, fmt::format("has no column '{}'; its columns are {}", name, all));
    }
  }
  const RecordColumns columns{wanted.empty() ? firstOf(kTextColumns) : wanted.front(),
                              wanted.size() < 2 ? firstOf(kLabelColumns) : wanted.back()};
  if (columns.text.empty()) {
    refuse(path, "has no column named text; choose one with --columns. Its columns are " + all);
  }
  return columns;
}

std::string readJsonLines(const Path& path, RecordLines& lines,
                          const std::vector<std::string>& wanted,
                          const std::function<void(const TextRecord&)>& visit) {
  RecordColumns columns;
  while (const std::optional<std::string> line = lines.nextFilled()) {
    const nlohmann::json record = nlohmann::json::parse(*line, nullptr, false);
    if (!record.is_object()) {
      lines.refuseLine(lines.number(),
                       std::string("is no JSON object; each line must have one whole record") +
                           (line->starts_with('[') ? ", as jq -c '.[]' writes them" : ""));
    }
    if (columns.text.empty()) {
      std::vector<std::string> names;
      for (const auto& [name, value] : record.items()) {
        names.push_back(name);
      }
      columns = columnsAmong(names, wanted, path);
    }
    const auto text = record.find(columns.text);
    if (text == record.end() || !text->is_string()) {
      const bool isList = text != record.end() && text->is_structured();
      lines.refuseLine(lines.number(),
                       "has no text under '" + columns.text + "'" +
                           (isList ? "; join a chat's messages into one text first, with the "
                                     "model's chat template"
                                   : ""));
    }
    TextRecord own{text->get<std::string>(), "", lines.number()};
    if (const auto label = record.find(columns.label);
        label != record.end() && label->is_primitive() && !label->is_null()) {
      own.label = label->is_string() ? label->get<std::string>() : label->dump();
    }
    visit(own);
  }
  return columns.text;
}

/// Splits a row as RFC 4180 says. A quoted cell may go on over further lines.
std::vector<std::string> csvCellsFrom(std::string row, RecordLines& lines, char separator,
                                      bool hasQuotes) {
  const std::size_t firstLine = lines.number();
  std::vector<std::string> cells(1);
  bool isQuoted = false;
  for (std::size_t at = 0; at < row.size() || isQuoted; ++at) {
    if (at == row.size()) {
      const std::optional<std::string> more = lines.next();
      if (!more || row.size() > kMostHeaderBytes) {
        lines.refuseLine(firstLine, "opens a quote that is never closed");
      }
      row += '\n' + *more;
    }
    const char c = row[at];
    if (c == '"' && isQuoted && row[at + 1] == '"') {
      cells.back() += row[at++];
    } else if (c == '"' && (isQuoted || (hasQuotes && cells.back().empty()))) {
      isQuoted = !isQuoted;
    } else if (c == separator && !isQuoted) {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
  }
  return cells;
}

/// Whether a row of tab-separated values uses quotes as CSV does. In GLUE's files they are only
/// text. A quote that the line leaves open is text too, if the line already has all its cells.
bool quotesWholeCells(std::string_view row, std::size_t cells) {
  for (std::size_t at = 0; (at = row.find('"', at)) != std::string_view::npos; ++at) {
    if (at > 0 && row[at - 1] != '\t') {
      continue;
    }
    at = row.find('"', at + 1);
    while (at != std::string_view::npos && row.substr(at + 1).starts_with('"')) {
      at = row.find('"', at + 2);
    }
    if (at == std::string_view::npos) {
      return std::cmp_less(std::ranges::count(row, '\t') + 1, cells);
    }
    ++at;
    if (at < row.size() && row[at] != '\t') {
      return false;
    }
  }
  return true;
}

std::string readCsvRecords(const Path& path, RecordLines& lines,
                           const std::vector<std::string>& wanted,
                           const std::function<void(const TextRecord&)>& visit) {
  const std::string header = lines.nextFilled().value_or("");
  const char separator = std::ranges::max(
      {',', '\t', ';'}, {}, [&header](char c) { return std::ranges::count(header, c); });
  const std::vector<std::string> names = csvCellsFrom(header, lines, separator, true);
  const RecordColumns columns = columnsAmong(names, wanted, path);
  const auto placeOf = [&names](const std::string& name) {
    return std::ranges::find(names, name) - names.begin();
  };
  while (const std::optional<std::string> row = lines.nextFilled()) {
    const std::size_t line = lines.number();
    const std::vector<std::string> cells = csvCellsFrom(
        *row, lines, separator, separator != '\t' || quotesWholeCells(*row, names.size()));
    if (cells.size() != names.size()) {
      lines.refuseLine(
          line, fmt::format("has {} cells, and the header has {}", cells.size(), names.size()));
    }
    if (!std::ranges::all_of(cells, &std::string::empty)) {
      visit({cells[placeOf(columns.text)],
             columns.label.empty() ? "" : cells[placeOf(columns.label)], line});
    }
  }
  return columns.text;
}

bool namesJsonLines(const Path& path) {
  const std::string suffix = lowerCase(path.extension());
  return suffix == ".jsonl" || suffix == ".ndjson" || suffix == ".json";
}

}  // namespace

std::size_t validUtf8Length(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size() && text[at] != '\0') {
    utf8proc_int32_t point = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(&text[at]), std::ssize(text.substr(at)), &point);
    if (size <= 0) {
      break;
    }
    at += size;
  }
  return at;
}

bool holdsTextRecords(const Path& path) {
  const std::string suffix = lowerCase(path.extension());
  return namesJsonLines(path) || suffix == ".csv" || suffix == ".tsv";
}

std::string forEachTextRecord(const Path& path, const std::vector<std::string>& columns,
                              const Job& job, const std::function<void(const TextRecord&)>& visit) {
  RecordLines lines(path, job);
  if (holdsTextRecords(path)) {
    return (namesJsonLines(path) ? readJsonLines : readCsvRecords)(path, lines, columns, visit);
  }
  while (const std::optional<std::string> line = lines.nextFilled()) {
    visit({*line, "", lines.number()});
  }
  return "";
}

}  // namespace taper

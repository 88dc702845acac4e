#pragma once

// A `Report` holds what a report says, but not how it is laid out. All text is plain text.

#include <functional>

#include "engine/present/chart.h"
#include "engine/present/contest.h"
#include "engine/present/fields.h"
#include "engine/present/json.h"
#include "engine/present/table.h"
#include "kernels/base/job.h"

namespace taper {

struct Figure {
  Chart chart;
  std::string command;  ///< The shell command that writes this chart again.
};

struct TitledTable {
  std::string title;
  Table table;
};

struct ShownRecipe {
  std::string title;
  std::string json;
  std::string file;  ///< The file name that commands use for it. Empty if they need no file.
};

/// The results of one command, or of one page of the window.
struct ReportSection {
  std::string title;
  std::string scope;                  ///< Says what the results cover.
  std::vector<std::string> findings;  ///< Whole sentences, the main one first. Never empty.
  std::vector<TitledTable> tables;
  std::vector<Figure> figures;
  std::vector<std::string> notes;  ///< How the figures were obtained, and on which device.
  std::vector<ShownRecipe> recipes;
  std::string command;       ///< The shell command that prints the tables again.
  std::vector<Path> inputs;  ///< The paths as they were given. The report shows no absolute path.

  // A study also keeps the members below, which the section itself does not print.
  Table outcomes;  ///< A named row for each recipe, with the few figures by which runs compare.
  std::optional<Contest> contest;
  FieldTexts request;  ///< The fields from which a page can take the run up again, if one can.
  std::string result;  ///< The JSON that the command prints.

  /// Sets `result`. A list of more than 10,000 entries is left out.
  void setResult(Json json);

  /// Adds a table unless it is empty, and cuts a long one down to its first rows.
  void addTable(std::string tableTitle, Table table);
};

/// Makes a section when it is called. That may take long, since it may read tensors.
using SectionMaker = std::function<ReportSection(const Job&)>;

struct Report {
  std::string title;
  std::string origin;  ///< The version, the date and the machine.
  std::vector<ReportSection> sections;
  std::optional<ReportSection> recommendation;  ///< It has the first page to itself.
  Table runs;                                   ///< Sums up the sections, if there are several.
};

/// Returns the version, the date and the machine.
std::string reportOrigin();

/// Makes a report of one or more sections. Without a title, it derives one from the sections.
Report reportOf(std::vector<ReportSection> sections, const std::string& title = "");

enum class ReportFileType : std::uint8_t { Html, Pdf };

/// Returns the file type that the path's suffix names. Throws InputError for any other suffix.
ReportFileType reportFileType(const Path& path);

}  // namespace taper

#pragma once

#include "engine/present/report.h"
#include "engine/study/study.h"

namespace taper {

/// Builds the shell command that reproduces the results of a report's section.
class CommandText {
public:
  explicit CommandText(std::string command) : command_(std::move(command)) {}

  /// Adds paths as arguments, in the form that `shownPaths` gives them.
  void addPaths(const std::vector<Path>& paths);
  /// Adds a path as it is, without counting it among the inputs.
  void addArgument(const Path& path);
  void addPathOption(const std::string& name, const Path& path);
  void addFlag(const std::string& name);
  /// Adds `--name value`, or nothing if the value is empty.
  void addOption(const std::string& name, const std::string& value);
  /// Adds the flag of each field whose value in `own` differs from that in `byDefault`.
  template <class Owner>
  void addFields(const Fields<Owner>& fields, const Owner& own, const Owner& byDefault = {}) {
    for (const Field<Owner>& field : fields.all) {
      if (field.get(own) != field.get(byDefault)) {
        addField(field.info, field.get(own));
      }
    }
  }
  void addReading(const ReadOptions& reading);
  /// Adds a recipe by its preset's name if it has one, and otherwise as a file.
  void addRecipe(const Recipe& recipe);
  /// Adds the document's recipe and rivals, and also its sources if `withSources` is set.
  void addStudy(const Document& document, bool withSources);

  std::string text() const { return "taper " + command_ + arguments_; }
  /// Pairs a chart with the command that draws it. `kindNames` are the values of `--chart-kind`.
  template <class Kind>
  Figure figure(Chart chart, std::span<const std::string_view> kindNames, Kind kind) const {
    const std::string name(kindNames[static_cast<std::size_t>(kind)]);
    return {std::move(chart), text() + " --chart-kind " + name + " --chart " + name + ".pdf"};
  }
  /// Gives the section this command, and the inputs and recipes that were added.
  void addTo(ReportSection& section) const;

private:
  void addField(const FieldInfo& field, const std::string& value);
  void addRecipeFile(const Recipe& recipe);

  std::string command_;
  std::string arguments_;
  std::vector<ShownRecipe> recipes_;
  std::vector<Path> inputs_;
};

/// Prepares a recipe for a report. `file` is empty if no command needs the recipe as a file.
ShownRecipe shownRecipe(const Recipe& recipe, const std::string& file);

}  // namespace taper

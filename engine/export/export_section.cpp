#include "engine/export/export_section.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "datasets/io/short_paths.h"
#include "engine/present/cells.h"
#include "engine/recipe/recipe_file.h"
#include "engine/study/command_text.h"

namespace taper {

Json toJson(const ExportRun& run, const ExportResult& result) {
  return {{"output", run.folder},
          {"target", run.setup.settings.target},
          {"recipe", result.recipe.name},
          {"bytes", result.bytes},
          {"bits_per_weight", result.bitsPerWeight},
          {"notes", result.notes}};
}

ReportSection exportSection(const ExportRun& run, const ExportResult& result) {
  const std::string& target = run.setup.settings.target;
  const std::string& name = result.recipe.name;
  ReportSection section{"A checkpoint of " + result.model, result.model + ", for " + target};
  section.findings = {fmt::format("The checkpoint under {} takes {}, at {:.2f} bits per weight.",
                                  name, bytesText(result.bytes), result.bitsPerWeight)};
  section.notes = result.notes;
  section.addTable("What it runs", result.summary);
  section.outcomes = {{{"Recipe", "", false}, {"Bits"}, {"Size"}},
                      {{{{name},
                         {fmt::format("{:.2f}", result.bitsPerWeight), result.bitsPerWeight},
                         bytesCell(result.bytes)},
                        &result.recipe.all.formatOrDefault()}}};
  section.contest = {.subject = result.model,
                     .entrants = {{.name = name,
                                   .fingerprint = recipeFingerprint(result.recipe),
                                   .isChosen = true,
                                   .target = target}}};
  const Path folder = shownPaths({run.folder}).front();
  section.setResult(toJson({run.setup, run.recipe, folder}, result));

  CommandText command("export");
  command.addPaths({run.setup.model});
  command.addPathOption("data", run.setup.data);
  command.addFields(exportFields(), run.setup.settings, {.target = ""});
  command.addRecipe(run.recipe);
  command.addOption("output", folder);
  command.addTo(section);
  return section;
}

}  // namespace taper

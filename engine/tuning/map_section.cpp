#include "engine/tuning/map_section.h"

#include <fmt/format.h>

#include "engine/evaluation/result_tables.h"
#include "engine/study/command_text.h"
#include "engine/tuning/map_views.h"

namespace taper {

ReportSection mapSection(const ModelSetup& setup, const HarmMap& map, const MixRequest& request,
                         std::span<const RecipeScore> measured) {
  ReportSection section{"The map of " + map.about().model,
                        resultsTitle(map.about(), map.scores().sample)};
  const MixResult mixed = map.mix(request);
  const Mixture& mixture = mixed.mixture;
  const std::size_t worst = map.worstCell(mixture);
  section.findings = {mapHeadline(map, mixture, {}), cellDiagnosis(map, mixture, worst)};
  section.notes = map.about().notes;
  section.notes.emplace_back(
      "Figures with ≈ are predicted from gradients. The commands measure the same recipe, and "
      "'taper tune' draws a frontier.");
  section.addTable("Cures for " + map.grid().nameOf(worst), curesTable(map, mixture, worst));

  CommandText command("eval");
  command.addPaths({setup.model});
  command.addPathOption("data", setup.data);
  command.addFields(evaluationFields(), setup.settings);
  command.addRecipe(recipeScoreOf(map.scores(), mixture).recipe);
  section.figures = {{mapFrontierChart(map, mixed, measured), command.text()},
                     {harmMapChart(map, mixture, MapFigure::Harm, std::nullopt),
                      command.text() + " --chart-kind map --chart map.pdf"}};
  command.addTo(section);
  return section;
}

}  // namespace taper

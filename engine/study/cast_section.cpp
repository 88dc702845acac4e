#include "engine/study/cast_section.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "datasets/io/short_paths.h"
#include "engine/present/cells.h"
#include "engine/study/command_text.h"

namespace taper {

Table castTable(const CastResult& result) {
  Table table{{{"Tensor", "", false},
               {"SQNR (dB)"},
               {"Underflow"},
               {"Overflow"},
               {"NaN/Inf"},
               {"Size"},
               {"Stored as", "", false}}};
  for (const CastTensor& tensor : result.tensors) {
    const ErrorSums& errors = tensor.errors;
    const std::optional<Quantization>& how = tensor.quantization;
    table.rows.push_back({{{tensor.name},
                           {how ? sqnrText(errors) : "lossless"},
                           {shareText(errors.underflow, errors.count)},
                           {shareText(errors.overflow, errors.count)},
                           {countText(errors.nonfinite)},
                           {bytesText(tensor.bytes)},
                           {how ? how->description() : kindName(tensor.kind) + ", unchanged"}}});
  }
  return table;
}

std::string castSummary(const CastResult& result, const Path& output) {
  return fmt::format("Wrote {} to {} ({}), with {} rounded on {}",
                     countText(result.tensors.size(), "tensor"), output.string(),
                     bytesText(result.fileBytes), countText(result.roundedCount()), result.device);
}

Json toJson(const CastResult& result, const Path& output) {
  Json tensors = Json::array();
  for (const CastTensor& tensor : result.tensors) {
    const ErrorSums& errors = tensor.errors;
    const std::optional<Quantization>& how = tensor.quantization;
    tensors.push_back({{"name", tensor.name},
                       {"format", how ? Json(how->format->name) : Json()},
                       {"kind", kindName(tensor.kind)},
                       {"sqnr_db", errors.sqnrDb()},
                       {"underflow", errors.underflow},
                       {"overflow", errors.overflow},
                       {"nonfinite", errors.nonfinite},
                       {"bytes", tensor.bytes}});
  }
  return {{"output", output},
          {"bytes", result.fileBytes},
          {"device", result.device},
          {"tensors", tensors},
          {"skipped", skippedJson(result.skipped)}};
}

ReportSection castSection(const Sources& sources, const CastRequest& request,
                          const std::vector<std::string>& patterns, const CastResult& result) {
  const Path output = shownPaths({request.output}).front();
  ReportSection section{"Quantized tensors", output};
  section.findings = {castSummary(result, output) + "."};
  section.notes = {"Each error is that of the values which the file gives back."};
  section.addTable("Each tensor", castTable(result));
  const Format& format = request.recipe.all.formatOrDefault();
  section.outcomes = {{{"Format", "", false}, {"Size"}},
                      {{{{format.label}, bytesCell(result.fileBytes)}, &format}}};
  section.setResult(toJson(result, output));

  CommandText command("cast");
  command.addPaths(sources.paths);
  command.addArgument(output);
  command.addReading(sources.reading);
  command.addRecipe(request.recipe);
  for (const std::string& pattern : patterns) {
    command.addOption("tensors", pattern);
  }
  if (request.asValues) {
    command.addFlag("values");
  }
  if (request.allTensors) {
    command.addFlag("all-tensors");
  }
  command.addTo(section);
  return section;
}

}  // namespace taper

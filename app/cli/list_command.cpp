#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "engine/text.h"

namespace taper {

void runList(const Options& options, const CommandContext& context) {
  const Document document = openInputs(options, context.job);
  const Dataset& dataset = document.workspace->dataset();

  auto tensors = nlohmann::ordered_json::array();
  Table table{{{"Tensor", "", false},
               {"Type", "", false},
               {"Shape"},
               {"Role", "", false},
               {"Axis"},
               {"Size"}}};
  std::size_t values = 0;
  std::size_t bytes = 0;
  for (const std::size_t index : selectTensors(dataset, options.tensorPatterns)) {
    const Tensor& tensor = dataset.tensors[index];
    tensors.push_back({{"name", tensor.name},
                       {"dtype", tensor.typeName()},
                       {"shape", tensor.shape},
                       {"role", roleName(tensor.role)},
                       {"axis", tensor.axes.text()},
                       {"bytes", tensor.storedBytes()}});
    table.rows.push_back({{{tensor.name},
                           {tensor.typeName()},
                           {shapeText(tensor.shape)},
                           {roleName(tensor.role)},
                           {tensor.axes.text()},
                           {bytesText(tensor.storedBytes())}}});
    values += tensor.count();
    bytes += tensor.storedBytes();
  }

  if (options.json) {
    printJson({{"source", dataset.title},
               {"tensors", tensors},
               {"skipped", skippedJson(dataset.skipped)}});
    return;
  }
  printTable(table);
  printLine();
  printLine(fmt::format("{}: {}, {}, {}", dataset.title, countText(tensors.size(), "tensor"),
                        countText(values, "value"), bytesText(bytes)));
}

}  // namespace taper

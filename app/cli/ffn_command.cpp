#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "engine/ffn/block_names.h"
#include "engine/ffn/ffn_charts.h"
#include "engine/ffn/ffn_sweep.h"
#include "engine/ffn/ffn_tables.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

/// Builds the request from the flags, and also stores the study that they ask for in `document`.
FfnRequest requestOf(const Options& options, Document& document) {
  const BlockNames names = blockFields().with({}, options.sourceFields);
  const Dataset& dataset = document.workspace->dataset();
  FfnRequest request = ffnFields().with({}, options.fields);
  request.backward |= options.chartKind.starts_with("backward");
  if (!names.shape.empty() && !options.paths.empty() && request.input.empty()) {
    throw InputError("--shape has synthetic weights, so it uses PATH only for an --input");
  }
  request.block = names.choiceIn(dataset);
  const Block block(dataset, request.block);
  Document ofBlock = document;
  ofBlock.workspace = block.tensors();
  document.study = studyOf(options, ofBlock);
  request.recipes = document.study.recipesFor(block.tensors()->dataset());
  return request;
}

void printSweep(const FfnSweep& sweep, const Options& options) {
  if (options.json) {
    printJson(toJson(sweep));
    return;
  }
  printLine(sweepTitle(sweep));
  for (const Table& table : {variantsTable(sweep, std::nullopt), gainsTable(sweep),
                             backwardTable(sweep), plansTable(sweep)}) {
    if (!table.rows.empty()) {
      printLine();
      printTable(table);
    }
  }
  printLine();
  for (const std::string& note : sweepNotes(sweep)) {
    printLine(note);
  }
}

void listBlocks(const Options& options, const Dataset& dataset) {
  const Table table = blocksTable(dataset, findBlocks(dataset));
  if (!options.json) {
    table.rows.empty()
        ? printLine("No block is known by these names; pick its tensors with --up and --down.")
        : printTable(table);
    return;
  }
  Json blocks = Json::array();
  for (const TableRow& row : table.rows) {
    blocks.push_back({{"name", row.cells[1].text}, {"description", row.cells[2].text}});
  }
  printJson({{"blocks", blocks}});
}

}  // namespace

void runFfn(const Options& options, const CommandContext& context) {
  Document document = options.paths.empty()
                          ? Document{.workspace = std::make_shared<Workspace>(Dataset())}
                          : openInputs(options, context.job.quiet());
  const Dataset& dataset = document.workspace->dataset();
  if (options.listsBlocks) {
    listBlocks(options, dataset);
    return;
  }

  const FfnRequest request = requestOf(options, document);
  const std::shared_ptr<Device> device = openDevice(options);
  FfnSweep sweep;
  try {
    sweepFfn(
        dataset, request, *device, [&sweep](const FfnSweep& soFar) { sweep = soFar; }, context.job);
  } catch (const Cancelled&) {
    if (!sweep.measurements.empty()) {
      printSweep(sweep, options);
    }
    throw;
  }
  printSweep(sweep, options);
  const FfnChartKind kind = chartKindOf(options, kFfnChartNames, FfnChartKind::Speedup);
  writeCharts(ffnChart(sweep, kind, request.tokens.back()), options, context);
  saveResults([&](const Job&) { return ffnSection(document, request, sweep); }, options, context);
}

}  // namespace taper

#include "engine/export/export.h"

#include <nlohmann/json.hpp>

#include "datasets/io/atomic_file.h"
#include "datasets/io/json_file.h"
#include "datasets/tensor/tensor_data.h"
#include "engine/calibration/fitting.h"
#include "engine/models/saved_model.h"
#include "engine/output/output_kind.h"
#include "engine/present/cells.h"
#include "engine/present/text.h"
#include "engine/recipe/recipe_file.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

/// Returns the weights that an evaluation under this recipe multiplies by.
RoundedMatrix roundedWeightsOf(LoadedModel& model, const LayerScheme& layer, const Recipe& recipe) {
  const WeightFile& file = *model.model().weights;
  const std::string& name = layer.stored->name;
  const OperandPlan plan = planInference(recipe, model.site(layer.layer->weightSite));
  if (std::optional<RoundedMatrix> fitted = model.weights().find(name, plan)) {
    return std::move(*fitted);
  }
  if (plan.simulated && layer.weights.format->bits <= 8 &&
      file.isStoredAs(name, layer.extents(), plan)) {
    return file.storedMatrix(name, layer.extents());
  }
  SteppedValues values{plan.simulated ? std::vector<float>()
                                      : file.loadPrepared(name, layer.extents(), plan)};
  if (values.values.empty()) {
    values = afterSteps(plan.steps, name, Role::Weight, model.weightsOf(*layer.layer),
                        layer.extents().columns);
  }
  return roundedMatrix(std::move(values), layer.extents(), plan.steps, layer.weights);
}

OutputTensor copyOf(const Tensor& tensor, const Job& job) {
  return {tensor.name, tensor.shape, tensor.type, "", [&tensor, &job](const ByteSink& sink) {
            constexpr std::size_t kAtOnce = std::size_t{1} << 20;
            const TensorData data = openTensor(tensor, job.quiet());
            std::vector<std::byte> scratch;
            IndexRange{0, data.count}.forEachPiece(kAtOnce, [&](IndexRange piece) {
              job.check();
              sink(data.read(piece, scratch));
            });
          }};
}

/// Weights that stay wide are copied, unless the recipe's type is smaller, or they have had steps.
OutputTensor wideWeightsOf(LoadedModel& model, const LayerScheme& layer, const Job& job) {
  const Tensor& stored = *layer.stored;
  const ElementType wanted = ElementType::holding(*layer.weights.format);
  if (stored.type.size <= wanted.size && stored.note.empty()) {
    return copyOf(stored, job);
  }
  return valuesOutput(stored.name, layer.shape, wanted, [&model, &layer] {
    const auto values = [&] { return model.weightsOf(*layer.layer); };
    return floatsOf(model.model().weights->asStored(*layer.layer->weight, values), {});
  });
}

/// A scale that calibration fixes differs from layer to layer, and is left out.
std::string summaryText(Quantization quantization) {
  const bool isFixed = quantization.scale.has_value();
  quantization.globalScale.reset();
  return isFixed ? quantization.format->label + ", a fixed scale" : quantization.description();
}

void writeTensorsAndConfig(LoadedModel& model, const Recipe& recipe, const ExportTarget& target,
                           const Path& folder, const Job& job) {
  const ModelScheme scheme = schemeOf(model, recipe);
  std::pair<const LayerScheme*, RoundedMatrix> held;
  std::vector<OutputTensor> tensors;
  for (const Parameter& parameter : model.net().parameters()) {
    const LayerEntry* owner = layerOwning(parameter, model.net());
    if (owner == nullptr) {
      tensors.push_back(copyOf(*model.model().weights->find(parameter.name), job));
      continue;
    }
    const std::size_t index = owner - model.layers().data();
    const LayerScheme& layer = scheme.layers[index];
    const std::vector<OutputTensor> own =
        target.tensorsOf(layer, [&, index, wanted = &layer]() -> const RoundedMatrix& {
          if (held.first != wanted) {
            job.check();
            job.report(IndexRange{0, scheme.layers.size()}.shareUpTo(index));
            held = {};
            held = {wanted, roundedWeightsOf(model, *wanted, recipe)};
          }
          return held.second;
        });
    tensors.insert(tensors.end(), own.begin(), own.end());
    if (own.empty()) {
      tensors.push_back(wideWeightsOf(model, layer, job));
    }
  }
  nlohmann::json config = savedConfigOf(model.model());
  target.describe(scheme, config, tensors, folder);
  writeTensors(folder / kModelWeightsName, tensors);
  writeWholeFile(folder / "config.json", jsonText(config, 2) + "\n");
}

}  // namespace

Table exportSummary(LoadedModel& model, const Recipe& recipe) {
  const ModelScheme scheme = schemeOf(model, recipe);
  std::map<std::array<std::string, 3>, std::vector<std::string>> layers;
  for (const LayerScheme& layer : scheme.layers) {
    std::string steps;
    for (const RecipeStep& step : layer.steps) {
      steps += (steps.empty() ? "" : ", ") + step.kind().key;
    }
    layers[{summaryText(layer.weights), summaryText(layer.input), steps}].push_back(layer.name());
  }
  for (const auto& [site, own] : scheme.attention) {
    layers[{"", summaryText(own), ""}].push_back(site.name);
  }
  Table table{{{"Layers", ""},
               {"Weights", "", false},
               {"Inputs", "", false},
               {"Steps", "", false},
               {"Such as", "", false}}};
  for (const auto& [texts, names] : layers) {
    table.rows.push_back(
        {{countCell(names.size()), {texts[0]}, {texts[1]}, {texts[2]}, {names.front()}}});
  }
  std::ranges::stable_sort(table.rows, std::greater(),
                           [](const TableRow& row) { return row.cells.front().order; });
  return table;
}

Workload exportWorkload(const LoadedModel& model, const Recipe& recipe,
                        const ExportTarget& target) {
  // The last layer is rounded whole, unless it is tied or is copied.
  const LayerEntry& last = model.layers().back();
  const bool roundsLast =
      !last.tied && (&target == &taperTarget() ||
                     model.model().weights->find(last.weight->name)->type.size > kBf16Size ||
                     quantizationAt(recipe, model.site(last.weightSite)).format->bits < 16);
  return {.otherBytes = roundsLast ? 2 * kFloatSize * last.weight->extents.count() : 0};
}

ExportResult exportModel(LoadedModel& model, const Recipe& recipe, const ExportTarget& target,
                         const Path& folder, const Job& job) {
  const auto requireExportable = [&](const Recipe& own) {
    if (const std::string cause = whyNotExportable(model, own, target); !cause.empty()) {
      throw InputError(cause + "; 'taper tune --for " + target.name +
                       "' keeps to what it can run, and the target taper takes any recipe");
    }
  };
  requireExportable(recipe);
  model.requireRoom({exportWorkload(model, recipe, target)});
  const double start = needsCalibration(model, recipe) ? 0.9 : 0;
  ExportResult result{fittedRecipes(model, {recipe}, job.part(0, start)).front()};
  model.plansOf(result.recipe);
  requireExportable(result.recipe);
  // The weights are final, so the folder need not say where the user's data lies.
  Recipe saved = result.recipe;
  if (saved.calibration) {
    saved.calibration->data.clear();
  }
  writeModelFolder(model.model(), folder, [&](const Path& staging) {
    writeTensorsAndConfig(model, result.recipe, target, staging, job.part(start, 1));
    saveRecipe(saved, staging / (&target == &taperTarget() ? kModelRecipeName : kExportRecipeName));
  });
  result.summary = exportSummary(model, result.recipe);
  result.bytes = File::open(folder / kModelWeightsName).stamp().size;
  result.bitsPerWeight = bitsFor(model, result.recipe, target);
  result.model = model.model().title;
  result.notes = model.notes();
  for (const std::string& unused : unusedPatternNotes({&recipe, 1}, model.net().sites().ids())) {
    result.notes.push_back("In the recipe, " + unused + ".");
  }
  result.notes.push_back(target.runtimes);
  return result;
}

}  // namespace taper

#include "engine/memory/memory_plan.h"

#include <algorithm>

#include <fmt/core.h>

#include "datasets/conventions/model_folder.h"
#include "engine/memory/model_catalog.h"
#include "engine/models/pretrained_model.h"
#include "engine/present/cells.h"
#include "engine/present/text.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

constexpr std::size_t kMostBatch = std::size_t{1} << 17;
constexpr double kMostContext = 1 << 18;

/// The model's outline under the chosen settings, and its outline in each FfnMode.
struct Outlines {
  ModelOutline chosen;
  std::vector<ModelOutline> byFfnMode;
  bool flash = false;
};

Outlines outlinesOf(const MemoryRequest& request) {
  const MemorySettings& settings = request.settings;
  auto [title, shape, flash] = namedModel(request.model);
  if (const auto* resNet = std::get_if<ResNetShape>(&shape)) {
    return {{title + " on 224×224 images", resNetOutline(*resNet).enter}};
  }
  auto& transformer = std::get<TransformerShape>(shape);
  if (settings.context > 0 && !transformer.takesImages()) {
    transformer.context = settings.context;
  }
  if (transformer.positions > 0) {
    transformer.positions = std::max(transformer.positions, transformer.context);
  }
  if (settings.attention != MemorySettings::Attention::Usual) {
    flash = settings.attention == MemorySettings::Attention::Flash;
  }
  Outlines outlines{.flash = flash};
  for (const FfnMode mode : {FfnMode::Fused, FfnMode::Unfused, FfnMode::Recompute}) {
    transformer.setMode(mode);
    outlines.byFfnMode.push_back(transformerOutline(transformer, flash));
    outlines.byFfnMode.back().title =
        title + ", " + countText(transformer.context) + "-token sequences";
  }
  outlines.chosen = outlines.byFfnMode.at(static_cast<std::size_t>(settings.ffn));
  return outlines;
}

std::string placementText(const MemorySettings& settings) {
  std::string text = countText(settings.replicas, "replica");
  text += settings.zero > 0 ? fmt::format(" under ZeRO {}", settings.zero) : "";
  text += settings.shards > 1 ? fmt::format(", {} tensor shards", settings.shards) : "";
  text += settings.stages > 1 ? fmt::format(", {} pipeline stages", settings.stages) : "";
  return text + (settings.optimizer == OptimizerKind::AdamW ? ", AdamW" : ", SGD with momentum");
}

class Planner {
public:
  Planner(const MemoryRequest& request, const Job& job)
      : outlines_(outlinesOf(request)),
        placement_{request.settings.shards, request.settings.stages, request.settings.replicas,
                   request.settings.zero, stateCountOf(request.settings.optimizer)},
        capacity_(request.settings.capacity * 1e9),
        job_(&job) {}

  const Outlines& outlines() const { return outlines_; }
  double capacity() const { return capacity_; }

  BatchFootprint at(const Recipe& recipe, std::size_t batch, bool inEachMode) const {
    BatchFootprint result{batch, footprint(outlines_.chosen, recipe, batch)};
    for (std::size_t mode = 0; inEachMode && mode < outlines_.byFfnMode.size(); ++mode) {
      result.byFfnMode.push_back(footprint(outlines_.byFfnMode[mode], recipe, batch));
    }
    return result;
  }

  /// Finds the largest batch that fits by bisection, since the total never falls as a batch grows.
  std::size_t largestBatch(const ModelOutline& model, const Recipe& recipe) const {
    const auto fits = [&](std::size_t batch) {
      return batch <= kMostBatch && footprint(model, recipe, batch).total() <= capacity_;
    };
    std::size_t tooLarge = 1;
    while (fits(tooLarge)) {
      tooLarge *= 2;
    }
    std::size_t largest = tooLarge / 2;
    while (largest + 1 < tooLarge) {
      const std::size_t middle = (largest + tooLarge) / 2;
      (fits(middle) ? largest : tooLarge) = middle;
    }
    return largest;
  }

private:
  Footprint footprint(const ModelOutline& model, const Recipe& recipe, std::size_t batch) const {
    job_->check();
    return footprintOf(model, recipe, batch, placement_);
  }

  Outlines outlines_;
  Placement placement_;
  double capacity_;
  const Job* job_;
};

std::vector<std::string> memoryNotes(const MemoryPlan& plan, const Outlines& outlines) {
  std::vector<std::string> notes{
      "Master weights, gradients and optimizer state stay in FP32 under every recipe. Narrow "
      "weights come on top of them, so only the saved activations shrink."};
  if (std::ranges::all_of(plan.recipes,
                          [](const auto& entry) { return entry.largestBatch == 0; })) {
    notes.emplace_back(
        "Nothing fits at any batch size. Spread the model over more devices, by ZeRO, "
        "tensor parallelism or a pipeline.");
  }
  for (const RecipeFootprints& recipe : plan.recipes) {
    const auto& [batch, own, byFfnMode] = recipe.atBatches.back();
    if (own.scaleHistories > own.total() / 20) {
      notes.push_back(
          fmt::format("Under {}, the histories of scales take {} at a batch of {}, which counts as "
                      "Optimizer. Larger blocks or a shorter history take less.",
                      recipe.name, bytesCell(own.scaleHistories).text, batch));
    }
  }
  if (!outlines.byFfnMode.empty()) {
    notes.emplace_back(outlines.flash
                           ? "Attention saves no probabilities, as with FlashAttention."
                           : "Attention saves its probabilities, as the trainer's does.");
  }
  notes.emplace_back(
      "Computed from the layers, for the fullest device. A framework's own memory, "
      "its communication buffers and fragmentation come on top.");
  return notes;
}

/// Makes the field for the context length, which shows 0 as "own".
Field<MemorySettings> contextField() {
  const Field<MemorySettings> number =
      numberField(&MemorySettings::context, 0, kMostContext,
                  {"context",
                   "Context",
                   "Tokens in a sequence; by default the model's own, up to 4096",
                   {"own", "512", "2048", "4096", "8192"}});
  FieldInfo info = number.info;
  info.values = "own, or " + info.values;
  return {info,
          [=](const MemorySettings& settings) {
            return settings.context == 0 ? "own" : number.get(settings);
          },
          [=](MemorySettings& settings, std::string_view text) {
            return number.parse(settings, text == "own" ? "0" : text);
          }};
}

}  // namespace

const Fields<MemorySettings>& memoryFields() {
  static const Fields<MemorySettings> kFields{{
      countsField<MemorySettings, std::size_t>(
          &MemorySettings::batches, 1, kMostBatch, true,
          {"batch",
           "Batch sizes",
           "Sequences or images per replica",
           {"", "1", "1,8,32"},
           rangeText(true, 1, kMostBatch) + ", or a list such as 1,8"}),
      contextField(),
      numberField(&MemorySettings::capacity, 0.001, 1e6,
                  {"capacity",
                   "Device GB",
                   "Each device's memory, in GB of 10^9 bytes",
                   {"16", "24", "40", "64", "80", "141"}}),
      choiceField(&MemorySettings::optimizer, optimizerInfo()),
      choiceField(&MemorySettings::ffn, ffnModeInfo()),
      choiceField(&MemorySettings::attention,
                  {"attention",
                   "Attention",
                   "Whether attention saves its probabilities; usually only the trainer's does",
                   {"usual", "saved", "flash"}}),
      numberField(&MemorySettings::shards, 1, 1024,
                  {"tensor-parallel",
                   "Tensor shards",
                   "Devices that split each layer's matrices",
                   {"1", "2", "4", "8"}}),
      numberField(&MemorySettings::stages, 1, 1024,
                  {"pipeline",
                   "Pipeline stages",
                   "Devices that each take some of the layers",
                   {"1", "2", "4", "8"}}),
      numberField(&MemorySettings::replicas, 1, 1e6,
                  {"replicas",
                   "Replicas",
                   "Copies of the model that each take a batch of their own",
                   {"1", "8", "64", "512"}}),
      numberField(&MemorySettings::zero, 0, 3,
                  {"zero",
                   "ZeRO stage",
                   "Replicas share out the optimizer's state and master weights (1), the gradients "
                   "too (2), or the weights too (3)",
                   {"0", "1", "2", "3"}}),
  }};
  return kFields;
}

std::set<std::string> unusedMemoryFields(const std::string& model) {
  using Names = std::set<std::string>;
  const std::optional<Path> folder = modelFolderAt(model);
  const std::string type = folder ? configText(*folder, "model_type") : "";
  if (type == "resnet" || lookupKey(model) == "resnet50") {
    return {"context", "ffn", "attention", "tensor-parallel"};
  }
  return type == "vit" ? Names{"context"} : Names{};
}

MemoryPlan planMemory(const MemoryRequest& request, const Job& job) {
  if (request.recipes.empty()) {
    throw InputError("choose at least one recipe");
  }
  const Planner planner(request, job);
  const Outlines& outlines = planner.outlines();
  MemoryPlan plan{outlines.chosen.title, placementText(request.settings), planner.capacity(),
                  request.settings.batches};
  if (plan.batches.empty()) {
    plan.batches = outlines.byFfnMode.empty() ? std::vector<std::size_t>{32, 256}
                                              : std::vector<std::size_t>{1, 4};
  }
  std::size_t reach = plan.batches.back();
  for (const Recipe& recipe : request.recipes) {
    RecipeFootprints& entry = plan.recipes.emplace_back();
    entry.name = recipe.name;
    entry.format = &recipe.all.formatOrDefault();
    entry.largestBatch = planner.largestBatch(outlines.chosen, recipe);
    for (const ModelOutline& model : outlines.byFfnMode) {
      entry.largestByFfnMode.push_back(planner.largestBatch(model, recipe));
    }
    for (const std::size_t batch : plan.batches) {
      entry.atBatches.push_back(planner.at(recipe, batch, true));
    }
    reach = std::max(reach, entry.largestBatch + entry.largestBatch / 8 + 1);
  }
  constexpr std::size_t kCurvePoints = 12;
  for (std::size_t index = 0; index < plan.recipes.size(); ++index) {
    const std::size_t stride = divideRoundingUp(reach, kCurvePoints);
    for (std::size_t batch = 0; batch < reach + stride; batch += stride) {
      if (batch > 0 || stride > 1) {
        plan.recipes[index].curve.push_back(
            planner.at(request.recipes[index], std::max<std::size_t>(batch, 1), false));
      }
    }
  }
  plan.notes = memoryNotes(plan, outlines);
  std::vector<SiteId> sites;
  MemoryCounter counter(request.recipes.front(), 1);
  counter.listSitesIn(sites);
  outlines.chosen.enter(counter, 1);
  for (const std::string& note : unusedPatternNotes(request.recipes, sites)) {
    plan.notes.insert(plan.notes.begin(), note + ".");
  }
  return plan;
}

}  // namespace taper

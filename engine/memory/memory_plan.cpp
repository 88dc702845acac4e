#include "engine/memory/memory_plan.h"

#include <algorithm>

#include <fmt/format.h>

#include "engine/memory/model_catalog.h"
#include "engine/present/cells.h"
#include "engine/present/text.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

constexpr std::size_t kMostReplicas = 4096;
constexpr std::size_t kMostShards = 8;  ///< Tensor parallelism seldom reaches past one machine.

/// The model's outline under the chosen settings, and for training, its outline in each FfnMode.
struct Outlines {
  ModelOutline chosen;
  std::vector<ModelOutline> byFfnMode;
  std::optional<bool> flash;  ///< Not set for a model without attention.
};

Outlines outlinesOf(const NamedModel& model, const MemorySettings& settings, bool hasOwnNames) {
  const auto finished = [&settings](ModelOutline outline, std::string title) {
    outline.title = std::move(title);
    outline.loraRank = settings.infers ? 0 : settings.loraRank;
    return outline;
  };
  if (const auto* resNet = std::get_if<ResNetShape>(&model.shape)) {
    return {
        finished(resNetOutline(*resNet, {.unfolds = settings.unfolds, .hasOwnNames = hasOwnNames}),
                 model.title + " on 224×224 images")};
  }
  TransformerShape shape = std::get<TransformerShape>(model.shape);
  shape = hasOwnNames ? shape : withTrainersNames(shape);
  if (settings.context > 0 && !shape.takesImages()) {
    shape.context = settings.context;
  }
  if (shape.positions > 0) {
    shape.positions = std::max(shape.positions, shape.context);
  }
  using enum MemorySettings::Attention;
  Outlines outlines{.flash =
                        settings.attention == Usual ? model.flash : settings.attention == Flash};
  for (const FfnMode mode : {FfnMode::Fused, FfnMode::Unfused, FfnMode::Recompute}) {
    shape.setMode(mode);
    outlines.byFfnMode.push_back(
        finished(transformerOutline(shape, *outlines.flash),
                 model.title + ", " + countText(shape.context) + "-token sequences"));
  }
  outlines.chosen =
      outlines.byFfnMode.at(settings.infers ? 0 : static_cast<std::size_t>(settings.ffn));
  outlines.byFfnMode.resize(settings.infers ? 0 : outlines.byFfnMode.size());
  return outlines;
}

Placement placementOf(const MemorySettings& settings) {
  if (settings.infers) {
    return {.shards = settings.shards, .stages = settings.stages, .use = RecipeUse::Inference};
  }
  return {settings.shards, settings.stages,     settings.replicas,
          settings.zero,   RecipeUse::Training, settings.optimizer};
}

std::string jobText(const MemorySettings& settings) {
  if (settings.infers) {
    return "inference";
  }
  return (settings.loraRank > 0 ? fmt::format("LoRA of rank {}, ", settings.loraRank) : "") +
         (settings.optimizer == OptimizerKind::AdamW ? "AdamW" : "SGD with momentum");
}

/// Returns the last count up to `most` that `holds`, or 0. It must hold for all counts below that.
std::size_t lastThatHolds(std::size_t most, const std::function<bool(std::size_t)>& holds) {
  std::size_t beyond = 1;
  while (beyond <= most && holds(beyond)) {
    beyond *= 2;
  }
  std::size_t last = beyond / 2;
  while (last < most && last + 1 < beyond) {
    const std::size_t middle = (last + beyond) / 2;
    (holds(middle) ? last : beyond) = middle;
  }
  return last;
}

/// Plans one recipe.
class Planner {
public:
  /// Layers have the trainer's names, unless the recipe's patterns suit the model's own better.
  Planner(const NamedModel& model, const Recipe& recipe, const MemorySettings& settings,
          const Job& job)
      : recipe_(&recipe),
        outlines_(outlinesOf(model, settings, false)),
        placement_(placementOf(settings)),
        capacity_(settings.capacityBytes()),
        job_(&job) {
    const auto idlePatternsIn = [&recipe](const Outlines& outlines) {
      return unusedPatternNotes({&recipe, 1}, outlines.chosen.sites());
    };
    if (recipe.overrides.empty()) {
      return;
    }
    notes_ = idlePatternsIn(outlines_);
    Outlines own = outlinesOf(model, settings, true);
    if (std::vector<std::string> notes = idlePatternsIn(own); notes.size() < notes_.size()) {
      outlines_ = std::move(own);
      notes_ = std::move(notes);
    }
  }

  const Outlines& outlines() const { return outlines_; }
  const std::vector<std::string>& patternNotes() const { return notes_; }

  RecipeFootprints footprintsAt(const std::vector<std::size_t>& batches) const {
    RecipeFootprints result{.name = recipe_->name,
                            .format = &recipe_->all.formatOrDefault(),
                            .largestBatch = largestBatch(outlines_.chosen, placement_),
                            .fewest = fewestDevices()};
    for (const std::size_t batch : batches) {
      result.atBatches.push_back(at(batch));
    }
    for (const ModelOutline& model : outlines_.byFfnMode) {
      result.largestByFfnMode.push_back(largestBatch(model, placement_));
      for (BatchFootprint& point : result.atBatches) {
        point.byFfnMode.push_back(footprint(model, point.batch, placement_));
      }
    }
    return result;
  }

  BatchFootprint at(std::size_t batch) const {
    return {batch, footprint(outlines_.chosen, batch, placement_)};
  }

private:
  Footprint footprint(const ModelOutline& model, std::size_t batch,
                      const Placement& placement) const {
    job_->check();
    return footprintOf(model, *recipe_, batch, placement);
  }

  std::size_t largestBatch(const ModelOutline& model, const Placement& placement) const {
    return lastThatHolds(kMostPlannedBatch, [&](std::size_t batch) {
      return footprint(model, batch, placement).total() <= capacity_;
    });
  }

  /// Training grows by replicas under ZeRO, and inference by pipeline stages. Either may take more
  /// tensor shards, which of two equal counts is what servers prefer and trainers avoid.
  std::optional<DeviceFit> fewestDevices() const {
    const ModelOutline& model = outlines_.chosen;
    Placement own = placement_;
    own.zero = own.infers() ? 0 : (own.stages > 1 ? 1 : 3);
    std::size_t& growing = own.infers() ? own.stages : own.replicas;
    const std::size_t most = own.infers() ? mostStagesOf(model) : kMostReplicas;
    const auto isTooFew = [&](std::size_t count) {
      growing = std::min(count, most);
      return footprint(model, 1, own).total() > capacity_;
    };
    std::optional<Placement> best;
    for (; model.splittable % own.shards == 0 &&
           own.shards <= std::max(kMostShards, placement_.shards);
         own.shards *= 2) {
      if (best && own.shards > best->devices()) {
        break;
      }
      if (!isTooFew(most)) {
        growing = lastThatHolds(most, isTooFew) + 1;
        best = !best || own.devices() < best->devices() + (own.infers() ? 1 : 0) ? own : *best;
      }
    }
    return best ? std::optional(DeviceFit{*best, largestBatch(model, *best)}) : std::nullopt;
  }

  const Recipe* recipe_;
  Outlines outlines_;
  Placement placement_;
  double capacity_;
  const Job* job_;
  std::vector<std::string> notes_;
};

/// Gives each recipe a curve that reaches past the largest batch of any.
void addCurves(MemoryPlan& plan, const std::vector<Planner>& planners) {
  constexpr std::size_t kCurvePoints = 12;
  const std::size_t largest =
      std::ranges::max(plan.recipes, {}, &RecipeFootprints::largestBatch).largestBatch;
  const std::size_t reach = std::max(plan.batches.back(), largest + largest / 8 + 1);
  const std::size_t stride = divideRoundingUp(reach, kCurvePoints);
  for (std::size_t index = 0; index < planners.size(); ++index) {
    for (std::size_t batch = stride > 1 ? 0 : 1; batch < reach + stride; batch += stride) {
      plan.recipes[index].curve.push_back(planners[index].at(std::max<std::size_t>(batch, 1)));
    }
  }
}

void addNotes(MemoryPlan& plan, const MemoryRequest& request, const Outlines& outlines) {
  const MemorySettings& settings = request.settings;
  std::vector<std::string>& notes = plan.notes;
  if (!settings.infers && settings.stages > 1 && settings.zero > 1) {
    notes.push_back(fmt::format(
        "DeepSpeed refuses ZeRO {} with a pipeline, as each microbatch would have to share its "
        "gradients out. Use ZeRO 1, unless your framework runs both together.",
        settings.zero));
  }
  const auto storesFloats = [](const Recipe& recipe) {
    return recipe.training.storage == StorageRules();
  };
  if (!settings.infers && settings.loraRank == 0 &&
      std::ranges::all_of(request.recipes, storesFloats)) {
    notes.emplace_back(
        "These recipes keep the master weights, gradients and optimizer state in FP32, so only the "
        "saved activations shrink. hif8-lean narrows those too.");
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
  if (plan.recipes.front().atBatches.front().footprint.cache > 0) {
    notes.emplace_back(
        "Every sequence has a full KV cache, and prompts are taken in one at a time.");
  }
  if (outlines.flash && !settings.infers) {
    notes.emplace_back(*outlines.flash
                           ? "Attention saves no probabilities, as with FlashAttention."
                           : "Attention saves its probabilities, as the trainer's does.");
  }
  notes.emplace_back(
      "Computed from the layers, for the fullest device. A framework's own memory, "
      "its communication buffers and fragmentation come on top.");
}

}  // namespace

std::string placementText(const Placement& placement) {
  std::vector<std::string> parts;
  if (placement.replicas > 1) {
    parts.push_back(countText(placement.replicas, "replica") +
                    (placement.zero > 0 ? fmt::format(" under ZeRO {}", placement.zero) : ""));
  }
  for (const auto& [count, noun] :
       {std::pair(placement.shards, "tensor shard"), {placement.stages, "pipeline stage"}}) {
    if (count > 1) {
      parts.push_back(countText(count, noun));
    }
  }
  return parts.empty() ? "1 device" : fmt::to_string(fmt::join(parts, ", "));
}

MemoryPlan planMemory(const MemoryRequest& request, const Job& job) {
  if (request.recipes.empty()) {
    throw InputError("choose at least one recipe");
  }
  const MemorySettings& settings = request.settings;
  const NamedModel model = namedModel(request.model);
  std::vector<Planner> planners;
  planners.reserve(request.recipes.size());
  for (const Recipe& recipe : request.recipes) {
    planners.emplace_back(model, recipe, settings, job);
  }
  const Outlines& outlines = planners.front().outlines();
  MemoryPlan plan{
      outlines.chosen.title,    placementText(placementOf(settings)) + ", " + jobText(settings),
      settings.capacityBytes(), settings.batches,
      settings.deviceName(),    settings.infers};
  if (plan.batches.empty()) {
    plan.batches = outlines.flash ? std::vector<std::size_t>{1, settings.infers ? 16U : 4U}
                                  : std::vector<std::size_t>{32, 256};
  }
  for (const Planner& planner : planners) {
    plan.recipes.push_back(planner.footprintsAt(plan.batches));
    for (const std::string& note : planner.patternNotes()) {
      addOnce(plan.notes, note + ".");
    }
  }
  addCurves(plan, planners);
  addNotes(plan, request, outlines);
  return plan;
}

}  // namespace taper

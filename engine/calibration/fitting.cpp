#include "engine/calibration/fitting.h"

#include <fmt/core.h>

#include "engine/calibration/gptq.h"
#include "engine/calibration/step_fitter.h"
#include "engine/models/layer_recipes.h"
#include "engine/network/attention.h"
#include "engine/present/text.h"
#include "engine/recipe/steps/step_kinds.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

/// A convolution has far more rows than it needs, so a site keeps only about this many, or eight
/// for each of its inputs.
constexpr std::size_t kMostRows = 1 << 15;
/// With fewer rows than this share of a layer's inputs, GPTQ would fit noise.
constexpr std::size_t kInputsPerRow = 4;

/// With few rows, means and maxima say little about other data.
bool hasFewRows(const SeenInputs* seen) {
  constexpr std::size_t kFewRows = 32;
  return seen == nullptr || seen->rows() < kFewRows;
}

bool isToBeFitted(const RecipeStep& step) {
  return !step.hasParameters() && step.kind().candidates != nullptr;
}

Settings staticScaleFor(const Quantization& quantization, float amax) {
  if (quantization.format->scaleKind == ScaleKind::Nv) {
    return {.globalScale = nvGlobalScale(amax)};
  }
  return {.scale = scaleFor(amax, quantization.target, quantization.pow2)};
}

/// Runtimes fuse siblings into one matrix, which in NVFP4 has one global scale.
void shareGlobalScale(LoadedModel& model, Recipe& recipe, std::span<const LayerEntry> siblings) {
  const auto isUnshared = [&](const LayerEntry& layer) {
    const Quantization own = quantizationAt(recipe, model.site(layer.weightSite));
    return own.format->scaleKind == ScaleKind::Nv && !own.globalScale &&
           model.model().weights->find(layer.weight->name)->note.empty();
  };
  if (recipe.followsKernels || siblings.size() < 2 || !std::ranges::all_of(siblings, isUnshared)) {
    return;
  }
  float amax = 0;
  for (const LayerEntry& layer : siblings) {
    const RecipeSteps steps = withParameters(recipe.stepsFor(layer.weight->name));
    amax = std::max(amax, amaxOf(afterSteps(steps, layer.weight->name, Role::Weight,
                                            model.weightsOf(layer), layer.weight->extents.columns)
                                     .values));
  }
  for (const LayerEntry& layer : siblings) {
    setForTensor(recipe, layer.name, Role::Weight, {.globalScale = nvGlobalScale(amax)});
  }
}

std::vector<std::span<const LayerEntry>> siblingGroupsOf(const LoadedModel& model) {
  std::vector<std::span<const LayerEntry>> groups;
  for (const LayerEntry& layer : model.layers()) {
    if (&layer == &model.layers()[layer.firstSibling]) {
      groups.emplace_back();
    }
    groups.back() = {&model.layers()[layer.firstSibling], groups.back().size() + 1};
  }
  return groups;
}

/// Moves each step that has no parameters from its pattern to the layers that it can act on.
Recipe withStepsByLayer(const LoadedModel& model, const Recipe& recipe) {
  Recipe result = withoutUnfittedSteps(recipe);
  if (result == recipe) {
    return result;
  }
  std::erase_if(result.overrides, [](const Override& own) { return own == Override{own.pattern}; });
  for (const LayerEntry& layer : model.layers()) {
    if (const RecipeSteps steps = stepsWantedAt(model, recipe, layer); !steps.empty()) {
      setSteps(result, layer.name, steps);
    }
  }
  return result;
}

class Fitter {
public:
  Fitter(LoadedModel& model, std::vector<Recipe> recipes, const CalibrationSet& calibration)
      : model_(&model), asked_(std::move(recipes)), calibration_(&calibration) {
    for (const Recipe& recipe : asked_) {
      recipes_.push_back(withStepsByLayer(model, recipe));
      if (needsCalibration(model, recipe)) {
        recipes_.back().calibration = calibration.record;
      }
    }
  }

  std::vector<Recipe> run(const Job& job) {
    const ModelData& data = *calibration_->data;
    const std::vector<Sample> passes = data.passesOf(calibration_->sample);
    model_->requireRoom({fittingWorkload(*model_, passes.size())});
    // GPTQ's weights go to disk, and a lack of room should show before the work.
    const std::size_t compensated = weightsUnderGptq();
    temporaryFile(compensated);
    randomWindows_ = compensated > 0 ? randomWindowsBeside(*model_, passes.size()) : 0;
    std::vector<Array> streams(passes.size() + randomWindows_);
    const auto groups = siblingGroupsOf(*model_);
    const auto see = [&](std::size_t site, const SiteInput& input) {
      add(site, input, passes.size());
    };
    const IndexRange stages{0, model_->network().stageCount()};
    for (stage_ = 0; stage_ < stages.end; ++stage_) {
      model_->useReference();
      for (std::size_t pass = 0; pass < passes.size() && stage_ + 1 < stages.end; ++pass) {
        streams[pass] =
            model_->runStages({stage_, stage_ + 1}, data.batchOf(passes[pass], model_->compute()),
                              std::move(streams[pass]), job, see);
      }
      for (std::size_t pass = passes.size(); pass < streams.size() && stage_ + 1 < stages.end;
           ++pass) {
        const Batch batch =
            randomWindow(*model_, calibration_->sample.length, pass - passes.size());
        streams[pass] = model_->runStages({stage_, stage_ + 1}, batch, std::move(streams[pass]),
                                          job, std::bind_front(&Fitter::addToGram, this));
      }
      for (std::size_t pass = 0; pass < passes.size() && stage_ + 1 == stages.end; ++pass) {
        add(model_->layers().back().inputSite, {streams[pass]}, passes.size());
      }
      for (const std::span<const LayerEntry> siblings : groups) {
        if (siblings.front().stage == stage_) {
          fitSiblings(siblings, job);
        }
      }
      fixScalesOfAttention();
      seen_.clear();
      store_.clear();
      job.report(stages.shareUpTo(stage_ + 1));
    }
    model_->useReference();
    model_->net().releaseWeights();
    addNotes();
    return recipes_;
  }

private:
  std::size_t weightsUnderGptq() const {
    std::size_t count = 0;
    for (const Recipe& recipe : recipes_) {
      for (const LayerEntry& layer : model_->layers()) {
        const bool isKept = findStep(recipe.stepsFor(layer.weight->name), gptqStep()) != nullptr;
        count += isKept ? layer.weight->extents.count() : 0;
      }
    }
    return count;
  }

  void add(std::size_t site, const SiteInput& input, std::size_t passes) {
    const SiteId& id = model_->site(site);
    if (isAttentionSite(id)) {
      const auto awaits = [&id](const Recipe& recipe) { return awaitsStaticScale(recipe, id); };
      if (std::ranges::any_of(asked_, awaits)) {
        attention_[site] = std::max(attention_[site], amaxOf(input.read(model_->compute())));
      }
    } else if (id.role == Role::Activation && isFirstSibling(site)) {
      const std::size_t columns = input.values.extents.columns;
      seen_
          .try_emplace(site, store_, columns,
                       divideRoundingUp(std::max(kMostRows, 8 * columns), passes))
          .first->second.add(input.read(model_->compute()));
    }
  }

  void addToGram(std::size_t site, const SiteInput& input) {
    if (const auto found = seen_.find(site); found != seen_.end()) {
      found->second.addToGram(input.read(model_->compute()));
    }
  }

  bool isFirstSibling(std::size_t inputSite) const {
    const auto layer = std::ranges::find(model_->layers(), inputSite, &LayerEntry::inputSite);
    return &*layer == &model_->layers()[layer->firstSibling];
  }

  void fitSiblings(std::span<const LayerEntry> siblings, const Job& job) {
    const auto found = seen_.find(siblings.front().inputSite);
    const SeenInputs* seen = found != seen_.end() ? &found->second : nullptr;
    if (seen != nullptr && !isFinite(amaxOf(seen->maxima()))) {
      refuse(model_->model().folder,
             "gives NaN or Inf in the input of " + siblings.front().name + ", even in FP32");
    }
    for (const LayerEntry& layer : siblings) {
      job.check();
      fitParameters(layer, seen);
    }
    for (Recipe& recipe : recipes_) {
      shareGlobalScale(*model_, recipe, siblings);
    }
    InputGram gram;
    for (const LayerEntry& layer : siblings) {
      for (Recipe& recipe : recipes_) {
        compensate(recipe, layer, seen, gram, job);
      }
    }
  }

  void fitParameters(const LayerEntry& layer, const SeenInputs* seen) {
    const SiteId& input = model_->site(layer.inputSite);
    std::optional<StepFitter> fitter;
    for (std::size_t index = 0; index < recipes_.size(); ++index) {
      Recipe& recipe = recipes_[index];
      RecipeSteps steps = recipe.stepsFor(input.name);
      const bool isStatic = awaitsStaticScale(asked_[index], input);
      const bool hasSteps = std::ranges::any_of(steps, isToBeFitted);
      if ((isStatic || hasSteps) && hasFewRows(seen)) {
        (seen == nullptr ? unreached_ : unsure_).insert(layer.name);
      }
      if (hasSteps) {
        if (seen == nullptr) {
          std::erase_if(steps, isToBeFitted);
        } else {
          steps = (fitter ? *fitter : fitter.emplace(*seen, model_->weightsOf(layer)))
                      .fitted(steps, quantizationAt(recipe, model_->site(layer.weightSite)),
                              quantizationAt(recipe, input));
        }
        setSteps(recipe, layer.name, steps);
      }
      if (isStatic) {
        setForTensor(recipe, layer.name, Role::Activation,
                     staticScaleFor(quantizationAt(recipe, input), inputAmax(layer, seen, steps)));
      }
    }
  }

  /// An expert that few tokens reached takes the greatest amax of the stage's like layers.
  float inputAmax(const LayerEntry& layer, const SeenInputs* seen, const RecipeSteps& steps) const {
    float amax = seen != nullptr ? seen->amaxAfter(withParameters(steps)) : 0;
    if (layer.weight->isExpert && hasFewRows(seen)) {
      for (const auto& [site, other] : seen_) {
        const bool isAlike = other.columns() == layer.weight->extents.columns;
        amax = std::max(amax, isAlike ? amaxOf(other.maxima()) : 0);
      }
    }
    return amax;
  }

  void compensate(Recipe& recipe, const LayerEntry& layer, const SeenInputs* seen, InputGram& gram,
                  const Job& job) {
    const Parameter& weight = *layer.weight;
    const OperandPlan plan = planInference(recipe, model_->site(layer.weightSite));
    if (findStep(plan.steps, gptqStep()) == nullptr || model_->weights().has(weight, plan)) {
      return;
    }
    std::optional<RoundedMatrix> matrix;
    if (seen == nullptr) {
      unreached_.insert(layer.name);
    } else if (kInputsPerRow * seen->rows() < seen->columns()) {
      starved_.insert(layer.name);
    } else {
      gram = gram.rows > 0 ? std::move(gram) : InputGram{seen->gramMatrix(job), seen->rows()};
      matrix = roundedByGptq(model_->weightsOf(layer), weight.extents, plan.steps, *plan.simulated,
                             gram, job);
      if (!matrix) {
        singular_.insert(layer.name);
      }
    }
    if (matrix) {
      model_->weights().add(weight.name, plan, std::move(*matrix));
    } else {
      setSteps(recipe, layer.name, withParameters(plan.steps));
    }
  }

  void fixScalesOfAttention() {
    for (const auto& [site, amax] : std::exchange(attention_, {})) {
      const SiteId& id = model_->site(site);
      for (std::size_t index = 0; index < recipes_.size(); ++index) {
        if (awaitsStaticScale(asked_[index], id)) {
          recipes_[index].setOverride(patternFor(id.name),
                                      staticScaleFor(quantizationAt(asked_[index], id), amax));
        }
      }
    }
  }

  void addNotes() {
    model_->addNote(fmt::format("Steps were fitted on the CPU, to {} of {}.",
                                calibration_->data->textOf(calibration_->sample),
                                calibration_->data->title) +
                    (randomWindows_ > 0 ? " GPTQ also saw " + countText(randomWindows_, "window") +
                                              " of random tokens, so that it holds on other text."
                                        : ""));
    const auto note = [this](const std::set<std::string>& layers, const char* cause) {
      if (!layers.empty()) {
        model_->addNote(fmt::format("In {}, such as {}, {}.", countText(layers.size(), "layer"),
                                    *layers.begin(), cause));
      }
    };
    note(unreached_,
         "no token of the calibration arrived, so no step is fitted; more windows may help");
    note(unsure_,
         "steps are fitted to very few rows, and may do harm; give more calibration windows");
    note(starved_,
         "GPTQ saw too few rows, so the weights round to nearest; give more calibration windows");
    note(singular_, "XᵀX is singular, so the weights round to nearest; give GPTQ more varied data");
  }

  LoadedModel* model_;
  std::vector<Recipe> asked_;
  std::vector<Recipe> recipes_;
  const CalibrationSet* calibration_;
  std::size_t stage_ = 0;
  std::size_t randomWindows_ = 0;
  RowStore store_;
  std::map<std::size_t, SeenInputs> seen_;
  std::map<std::size_t, float> attention_;
  std::set<std::string> unreached_;
  std::set<std::string> unsure_;
  std::set<std::string> starved_;
  std::set<std::string> singular_;
};

}  // namespace

Workload fittingWorkload(const LoadedModel& model, std::size_t passes) {
  // GPTQ holds XᵀX, that after the steps, its transpose or its factor, and copies of the weights.
  std::size_t values = 0;
  for (const LayerEntry& layer : std::span(model.layers()).first(model.layers().size() - 1)) {
    const Extents& extents = layer.weight->extents;
    values = std::max(values, 3 * extents.columns * extents.columns + 3 * extents.count());
  }
  return {.streams = passes + randomWindowsBeside(model, passes),
          .otherBytes = kFloatSize * values};
}

RecipeSteps stepsWantedAt(const LoadedModel& model, const Recipe& recipe, const LayerEntry& layer) {
  RecipeSteps steps = recipe.stepsFor(model.site(layer.weightSite).name);
  const int weightBits = quantizationAt(recipe, model.site(layer.weightSite)).format->bits;
  const int inputBits = quantizationAt(recipe, model.site(layer.inputSite)).format->bits;
  std::erase_if(steps, [&](const RecipeStep& step) {
    const StepKind* kind = &step.kind();
    return !step.hasParameters() &&
           (kind == &staticScaleStep() || layer.kind == SiteKind::HighPrecision ||
            std::min(weightBits, inputBits) >= 16 || (kind == &gptqStep() && weightBits > 8) ||
            (kind == &centringStep() && inputBits >= 16));
  });
  return steps;
}

bool awaitsStaticScale(const Recipe& recipe, const SiteId& site) {
  if (site.role != Role::Activation ||
      findStep(recipe.stepsFor(site.name), staticScaleStep()) == nullptr) {
    return false;
  }
  const Quantization own = quantizationAt(recipe, site);
  return own.format->scaleKind == ScaleKind::Nv
             ? !own.globalScale
             : own.scaling.kind == Scaling::Kind::Tensor && !own.scale;
}

bool needsCalibration(LoadedModel& model, const Recipe& recipe) {
  const auto awaitsSteps = [&](const LayerEntry& layer) {
    const RecipeSteps steps = stepsWantedAt(model, recipe, layer);
    return std::ranges::any_of(steps, isToBeFitted) ||
           (findStep(steps, gptqStep()) != nullptr &&
            !model.weights().has(*layer.weight,
                                 planInference(recipe, model.site(layer.weightSite))));
  };
  const auto awaitsScale = [&](const SiteId& site) { return awaitsStaticScale(recipe, site); };
  return recipe.firstStepKind() != nullptr &&
         (std::ranges::any_of(model.layers(), awaitsSteps) ||
          std::ranges::any_of(model.net().sites().ids(), awaitsScale));
}

std::vector<Recipe> fittedRecipes(LoadedModel& model, std::vector<Recipe> recipes,
                                  const CalibrationSet& calibration, const Job& job) {
  const auto needsIt = [&model](const Recipe& recipe) { return needsCalibration(model, recipe); };
  return std::ranges::any_of(recipes, needsIt)
             ? Fitter(model, std::move(recipes), calibration).run(job)
             : fittedRecipes(model, std::move(recipes), job);
}

std::vector<Recipe> fittedRecipes(LoadedModel& model, std::vector<Recipe> recipes, const Job& job) {
  std::vector<std::size_t> waiting;
  for (std::size_t index = 0; index < recipes.size(); ++index) {
    if (needsCalibration(model, recipes[index])) {
      waiting.push_back(index);
      continue;
    }
    const bool hadSteps = !recipes[index].stepsFor("*").empty();
    recipes[index] = withStepsByLayer(model, recipes[index]);
    if (hadSteps && recipes[index].firstStepKind() == nullptr) {
      model.addNote("Under " + recipes[index].name + ", the steps have nothing to act on.");
    }
    for (const std::span<const LayerEntry> siblings : siblingGroupsOf(model)) {
      job.check();
      shareGlobalScale(model, recipes[index], siblings);
    }
  }
  const IndexRange all{0, waiting.size()};
  while (!waiting.empty()) {
    const Recipe first = recipes[waiting.front()];
    const auto alike = std::ranges::stable_partition(waiting, [&](std::size_t index) {
      return recipes[index].calibration != first.calibration;
    });
    std::vector<Recipe> own;
    for (const std::size_t index : alike) {
      own.push_back(recipes[index]);
    }
    const CalibrationSet calibration =
        first.calibration ? recordedCalibration(model, first, job) : newCalibration(model, job);
    const std::size_t done = all.end - waiting.size();
    own = Fitter(model, own, calibration)
              .run(job.part(all.shareUpTo(done), all.shareUpTo(done + own.size())));
    for (std::size_t place = 0; place < own.size(); ++place) {
      recipes[alike[static_cast<std::ptrdiff_t>(place)]] = own[place];
    }
    waiting.erase(alike.begin(), alike.end());
  }
  return recipes;
}

}  // namespace taper

#include "engine/tuning/candidates.h"

#include <ranges>

#include <fmt/format.h>

#include "engine/models/layer_recipes.h"
#include "engine/recipe/recipe_choices.h"
#include "engine/recipe/steps/step_kinds.h"
#include "kernels/base/input_error.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

struct ScalingMethod {
  std::string_view name;
  const char* scaling;  ///< Null keeps the recipe's own scaling.
  bool smooths;
  bool calibrates;
};

constexpr std::array<ScalingMethod, 6> kScalingMethods{
    {{"cast", "none", false, false},
     {"scaled", nullptr, false, false},
     {"channel", "channel", false, false},
     {"calibrated", nullptr, false, true},
     {"smooth-calibrated", nullptr, true, true},
     {"smooth-channel", "channel", true, false}}};

/// The shares of a layer's inputs that a mixture may keep in BF16.
constexpr std::array kOutlierShares{1.0F / 200, 1.0F / 40, 1.0F / 12, 1.0F / 4};

struct Methods {
  std::vector<ScalingMethod> scalings;
  std::set<const StepKind*> steps;
};

Methods methodsIn(const std::string& text) {
  const std::vector<std::string> names = splitList(text);
  const auto isNamed = [&](std::string_view name) {
    return text == "all" || std::ranges::count(names, name) > 0;
  };
  Methods methods;
  std::ranges::copy_if(kScalingMethods, std::back_inserter(methods.scalings), isNamed,
                       &ScalingMethod::name);
  for (const StepKind* kind : {&hadamardStep(), &centringStep(), &outliersStep(), &gptqStep()}) {
    if (isNamed(kind->key)) {
      methods.steps.insert(kind);
    }
  }
  const std::size_t known = methods.scalings.size() + methods.steps.size();
  if (text != "all" && (known == 0 || known != names.size())) {
    tuningFields().infoOf("methods").refuse(text);
  }
  if (methods.scalings.empty()) {
    methods.scalings = {kScalingMethods[1], kScalingMethods[2]};
  }
  return methods;
}

const Format* narrowerIn(const ModelSettings& settings) {
  return settings.narrower == "none" ? nullptr : &formatNamed(settings.narrower);
}

Recipe withStep(Recipe recipe, const RecipeStep& step) {
  recipe.overrides.push_back({.pattern = "*", .steps = {step}});
  return recipe;
}

Recipe withScaling(Recipe recipe, const ScalingMethod& method) {
  if (method.scaling == nullptr || recipe.all.formatOrDefault().isBlockFormat()) {
    return recipe;
  }
  recipe = withChoice(std::move(recipe), "scaling", method.scaling);
  // What the recipe keeps in 16 bits or more has no use for scales.
  const auto unscale = [](Settings& own) {
    if (own.format && (*own.format)->bits >= 16) {
      own.scaling = Scaling{Scaling::Kind::None};
    }
  };
  std::ranges::for_each(recipe.roles | std::views::values, unscale);
  std::ranges::for_each(recipe.overrides, unscale, &Override::settings);
  return recipe;
}

class CandidateMaker {
public:
  CandidateMaker(LoadedModel& model, const Recipe& base, const ModelSettings& settings)
      : model_(&model),
        settings_(&settings),
        base_(base),
        methods_(methodsIn(settings.methods)),
        target_(&exportTargetNamed(settings.target)) {}

  std::vector<Candidate> all() {
    addScalings();
    const std::optional<Candidate> best = addSteps();
    if (candidates_.empty()) {
      throw InputError(refusal_);
    }
    if (!refusal_.empty()) {
      model_->addNote("Some methods are left out. For one, " + refusal_ + ".");
    }
    addNarrower(best.value_or(candidates_.back()));
    Recipe wide = candidates_.front().recipe;
    for (const std::string& layer : innerLayersOf(wide)) {
      widen(wide, layer, formatNamed("bf16"));
    }
    wide.name = base_.name + " in BF16";
    candidates_.push_back({wide, false, false, "in BF16"});
    return candidates_;
  }

private:
  /// Returns names that stand for all layers but those that stay wide anyway.
  std::vector<std::string> innerLayersOf(const Recipe& recipe) const {
    std::vector<std::string> inner;
    std::vector<std::string> wide;
    for (const LayerEntry& layer : model_->layers()) {
      (layer.kind == SiteKind::HighPrecision ? wide : inner).push_back(layer.name);
    }
    return foldedLayers(inner, Folding::ExpertsAndLayers, {&recipe}, wide);
  }

  /// Returns whether the target runs the candidate, which is then added.
  bool add(const Candidate& candidate, const std::string& name) {
    Recipe recipe = target_->adapted(candidate.recipe);
    recipe.name = base_.name + " " + name;
    const std::string cause = whyNotExportable(
        *model_, candidate.takesPaperScales ? withChoice(recipe, "with", "static") : recipe,
        *target_);
    refusal_ = refusal_.empty() ? cause : refusal_;
    if (cause.empty()) {
      candidates_.push_back({recipe, candidate.takesPaperScales, candidate.isReported, name});
    }
    return cause.empty();
  }

  void addScalings() {
    const bool hasBlocks = base_.all.formatOrDefault().isBlockFormat();
    std::set<std::string> names;
    for (const ScalingMethod& method : methods_.scalings) {
      // A block format has its own scales, so only smoothing and calibration change anything.
      const std::string plain = method.smooths ? "smooth-scaled" : "scaled";
      const std::string name = hasBlocks && !method.calibrates ? plain : std::string(method.name);
      Candidate candidate{withScaling(base_, method), method.calibrates};
      // The paper's scales are tried on weights that are rounded to nearest.
      for (Override& entry : candidate.recipe.overrides) {
        std::erase_if(entry.steps, [&method](const RecipeStep& step) {
          return method.calibrates && &step.kind() == &gptqStep();
        });
      }
      if (method.smooths) {
        candidate.recipe =
            withStep(candidate.recipe, RecipeStep(smoothingStep(), settings_->alpha));
      }
      if (names.insert(name).second) {
        add(candidate, name);
      }
    }
  }

  /// Steps start from the finest scales that the methods have, unless the recipe names its own.
  Recipe bestScaled() const {
    const auto isPerChannel = [](const ScalingMethod& own) {
      return own.name.ends_with("channel");
    };
    const auto found = std::ranges::find_if(methods_.scalings, isPerChannel);
    if (found != methods_.scalings.end() && !base_.all.scaling) {
      return withScaling(base_, *found);
    }
    return methods_.scalings.size() == 1 ? withScaling(base_, methods_.scalings.front()) : base_;
  }

  /// Returns the candidate with the most steps that cost next to no bits, if there is one.
  std::optional<Candidate> addSteps() {
    if (methods_.steps.empty()) {
      return std::nullopt;
    }
    std::optional<Candidate> best;
    Candidate next{bestScaled()};
    if (methods_.steps.contains(&gptqStep())) {
      next.recipe = withStep(next.recipe, RecipeStep(gptqStep()));
      best = add(next, "gptq") ? next : best;
    }
    const Recipe plain = next.recipe;
    if (std::ranges::any_of(methods_.scalings, &ScalingMethod::smooths)) {
      next.recipe =
          withStep(next.recipe, RecipeStep::whereItHelps(smoothingStep(), settings_->alpha));
    }
    if (methods_.steps.contains(&centringStep())) {
      next.recipe = withStep(next.recipe, RecipeStep::whereItHelps(centringStep()));
    }
    // Rotation would spread the outliers, so those candidates have none.
    Candidate refined = next;
    if (methods_.steps.contains(&hadamardStep())) {
      refined.recipe = withStep(refined.recipe, RecipeStep::whereItHelps(hadamardStep()));
    }
    best = refined.recipe != plain && add(refined, "refined") ? refined : best;
    for (const float share : kOutlierShares) {
      Candidate own{withStep(next.recipe, RecipeStep(outliersStep(), share)), false, false};
      if (methods_.steps.contains(&outliersStep())) {
        add(own, fmt::format("with {:.2g}% outliers", 100 * share));
      }
    }
    return best;
  }

  void addNarrower(Candidate candidate) {
    const Format* narrower = narrowerIn(*settings_);
    if (narrower == nullptr || narrower->bits >= base_.all.formatOrDefault().bits) {
      return;
    }
    // The starting recipe's scaling suits only its own format, so the new format gets its own.
    Settings narrowed{.format = narrower};
    if (!narrower->isBlockFormat()) {
      narrowed.scaling = Scaling{Scaling::Kind::Channel};
    }
    for (const std::string& layer : innerLayersOf(candidate.recipe)) {
      setForTensor(candidate.recipe, layer, Role::Weight, narrowed);
    }
    const std::string name = "with " + narrower->label + " weights";
    candidate.isReported = false;
    if (!add(candidate, name)) {
      // Other runtimes take such weights only with wide inputs.
      for (const std::string& layer : innerLayersOf(candidate.recipe)) {
        setForTensor(candidate.recipe, layer, Role::Activation,
                     {.format = &formatNamed("bf16"), .scaling = Scaling{Scaling::Kind::None}});
      }
      add(candidate, name);
    }
  }

  LoadedModel* model_;
  const ModelSettings* settings_;
  Recipe base_;
  Methods methods_;
  const ExportTarget* target_;
  std::vector<Candidate> candidates_;
  std::string refusal_;
};

}  // namespace

void checkTuning(const ModelSettings& settings) {
  methodsIn(settings.methods);
  exportTargetNamed(settings.target);
  if (!settings.reference.empty()) {
    throw InputError(
        "tuning starts from the original model, so name that as the model, with no reference");
  }
  if (const Format* narrower = narrowerIn(settings); narrower != nullptr && narrower->bits >= 16) {
    throw InputError("narrower must be a format of fewer than 16 bits, or none");
  }
}

bool usesGptq(const ModelSettings& settings) {
  return methodsIn(settings.methods).steps.contains(&gptqStep());
}

CandidateFamily familyOf(LoadedModel& model, const Recipe& base, const ModelSettings& settings) {
  return {base.name, CandidateMaker(model, base, settings).all()};
}

}  // namespace taper

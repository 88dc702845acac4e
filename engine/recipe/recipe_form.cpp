#include "engine/recipe/recipe_form.h"

#include <algorithm>
#include <ranges>

#include "engine/recipe/recipe_choices.h"

namespace taper {
namespace {

constexpr std::array kFormSettings{"format", "scaling", "timing",   "margin",  "target",
                                   "pow2",   "clip",    "rounding", "overflow"};

/// Weight gradients are left out, because only their role's settings apply to them.
Dataset datasetOfSites(std::span<const SiteId> sites) {
  Dataset dataset;
  for (const SiteId& site : sites) {
    if (site.role != Role::WeightGradient) {
      dataset.tensors.push_back({.name = site.name, .role = site.role});
    }
  }
  return dataset;
}

/// Returns a plain plan if the mode or the role leaves a scope unquantized, whatever its settings.
std::optional<OperandPlan> overrulingPlan(const Recipe& recipe, const Scope& scope,
                                          std::span<const SiteId> sites) {
  std::optional<SiteId> site;
  if (const auto* pattern = std::get_if<std::string>(&scope)) {
    const auto found = std::ranges::find_if(
        sites, [&](const SiteId& id) { return matchesPattern(*pattern, id.name); });
    site = found != sites.end() && found->kind == SiteKind::HighPrecision ? std::optional(*found)
                                                                          : std::nullopt;
  } else if (scope == Scope(Role::WeightGradient)) {
    site = SiteId::of("", Role::WeightGradient);
  }
  if (!site) {
    return std::nullopt;
  }
  const OperandPlan plan =
      isGradient(site->role) ? planTraining(recipe, *site) : planInference(recipe, *site);
  return plan.format == nullptr && !plan.simulated ? std::optional(plan) : std::nullopt;
}

std::vector<FieldInfo> formFieldsWhere(const std::function<bool(const std::string&)>& isWanted) {
  std::vector<FieldInfo> fields(kFormSettings.size());
  std::ranges::transform(kFormSettings, fields.begin(),
                         [](const char* name) { return settingFields().infoOf(name); });
  std::ranges::move(trainingRuleFields().infos(), std::back_inserter(fields));
  std::erase_if(fields, [&](const FieldInfo& field) { return !isWanted(field.name); });
  return fields;
}

/// Returns whether single layers have steps of their own, as they do after fitting.
bool hasStepsByLayer(const Recipe& recipe) {
  return std::ranges::any_of(recipe.overrides, [](const Override& own) {
    return !own.steps.empty() &&
           !std::set<std::string>{"*", "*.key", "*.value"}.contains(own.pattern);
  });
}

/// The shortcuts are for the whole recipe, so a narrower scope has no use for them.
void addInferenceShortcuts(RecipeForm& form, const Recipe& recipe, const Scope& scope) {
  std::string steps;
  for (const RecipeStep& step : recipe.stepsFor("*")) {
    steps += (steps.empty() ? "" : "+") + step.kind().key +
             (step.amount() ? ":" + exactText(*step.amount()) : "");
  }
  const SiteId key{"", "*.key", Role::Activation, SiteKind::HighPrecision};
  if (hasStepsByLayer(recipe)) {
    steps = "by layer";
  }
  form.values["with"] = steps.empty() ? "none" : steps;
  form.values["inputs"] = quantizationAt(recipe, SiteId::of("", Role::Activation)).format->name;
  form.values["kv-cache"] = quantizationAt(recipe, key).format->name;
  form.values["kernel-rules"] = recipe.followsKernels ? "on" : "off";
  for (const FieldInfo& shortcut : inferenceShortcuts()) {
    if (scope != Scope()) {
      form.unused.insert(shortcut.name);
    }
  }
}

}  // namespace

std::vector<FieldInfo> recipeFormFields() {
  return formFieldsWhere([](const std::string& name) { return name != "clip"; });
}

std::vector<FieldInfo> memoryRecipeFields() {
  const std::set<std::string> names{"format", "scaling",       "timing",
                                    "mode",   "weight-blocks", "wide-last"};
  return formFieldsWhere([&names](const std::string& name) {
    return names.contains(name) || (name.starts_with("store-") && name != "store-rounding");
  });
}

std::vector<FieldInfo> tensorRecipeFields() {
  std::vector<FieldInfo> fields = recipeFormFields();
  std::erase_if(fields, [](const FieldInfo& field) { return !settingFields().has(field.name); });
  return fields;
}

std::vector<FieldInfo> inferenceRecipeFields() {
  const std::set<std::string> names{"format", "scaling",  "target",   "pow2",
                                    "clip",   "rounding", "overflow", "mode"};
  std::vector<FieldInfo> fields =
      formFieldsWhere([&names](const std::string& name) { return names.contains(name); });
  std::ranges::copy(inferenceShortcuts(), std::back_inserter(fields));
  return fields;
}

RecipeForm recipeFormOf(const Recipe& recipe, const Scope& scope, std::span<const SiteId> sites,
                        RecipeUse use) {
  const ScopeView view = viewOf(recipe, scope, datasetOfSites(sites));
  const std::optional<OperandPlan> plain = overrulingPlan(recipe, scope, sites);
  RecipeForm form{trainingRuleFields().textsOf(recipe.training)};
  for (const std::string name : kFormSettings) {
    const Field<Settings>& setting = settingFields().named(name);
    const bool matters = !plain && setting.isSet(view.adjustable);
    form.values[name] = matters ? setting.get(view.inEffect) : "";
    if (!matters && name != "format") {
      form.unused.insert(name);
    }
  }
  if (use == RecipeUse::Training && scope == Scope() && !form.unused.contains("target")) {
    // Gradients have a target of their own, unless one is chosen.
    const Field<Settings>& target = settingFields().named("target");
    const ScopeView gradients = viewOf(recipe, Role::OutputGradient, datasetOfSites(sites));
    const std::string text = target.get(gradients.inEffect);
    if (target.isSet(gradients.adjustable) && text != form.values["target"]) {
      form.values["target"] += ", gradients " + text;
    }
  }
  if (form.values["format"].empty()) {
    form.values["format"] = plain && plain->isPlain(kBf16Size) ? "bf16" : "fp32";
  }
  if (use == RecipeUse::Inference) {
    addInferenceShortcuts(form, recipe, scope);
  }
  if (recipe.training.protectedSteps == 0) {
    form.unused.insert("jump");
  }
  const auto hasNibbles = [](const Settings& own) {
    return own.format && isPackedInTraining(**own.format);
  };
  if (!hasNibbles(recipe.all) &&
      std::ranges::none_of(recipe.overrides, hasNibbles, &Override::settings) &&
      std::ranges::none_of(recipe.roles | std::views::values, hasNibbles)) {
    form.unused.insert({"weight-blocks", "gradient-hadamard"});
  }
  if (const StorageRules& own = recipe.training.storage;
      own == StorageRules{.block = own.block, .roundsToNearest = own.roundsToNearest}) {
    form.unused.insert({"store-block", "store-rounding"});
  }
  return form;
}

Recipe withFormChoice(const Recipe& recipe, const Scope& scope, const std::string& name,
                      const std::string& text, std::span<const SiteId> sites) {
  Recipe result;
  if (name == "with") {
    // The form shows all the steps, so its choice replaces them.
    result = hasStepsByLayer(recipe) ? withChoice(recipe, name, "none") : recipe;
    std::erase_if(result.overrides, [](const Override& own) {
      return own == Override{.pattern = "*", .steps = own.steps};
    });
    result = withChoice(result, name, text);
  } else if (std::ranges::count(kFormSettings, name) == 0 ||
             (scope == Scope() && name == "format")) {
    result = withChoice(recipe, name, text);
  } else if (scope == Scope(Role::WeightGradient) && name == "format") {
    result = withChoice(recipe, "weight-gradients", text);
  } else {
    result = withSetting(recipe, scope, settingFields().named(name), text, datasetOfSites(sites));
  }
  result.name = recipe.name;
  return result;
}

std::vector<SiteId> listedSites(std::span<const SiteId> sites) {
  constexpr std::size_t kMostListed = 2000;
  std::vector<SiteId> listed;
  std::ranges::copy_if(sites, std::back_inserter(listed), [&sites](const SiteId& site) {
    const std::size_t expert = site.layer.find(".experts.");
    return sites.size() <= kMostListed || expert == std::string::npos ||
           site.layer.find(".experts.0.") == expert;
  });
  return listed;
}

std::vector<std::string> layerPatterns(std::span<const SiteId> sites) {
  std::vector<std::string> patterns;
  for (const SiteId& site : sites) {
    const std::string name = site.layer + ".";
    for (std::size_t dot = name.find('.'); dot != std::string::npos;
         dot = name.find('.', dot + 1)) {
      if (const std::string pattern = name.substr(0, dot) + ".*";
          std::ranges::count(patterns, pattern) == 0) {
        patterns.push_back(pattern);
      }
    }
    if (site.name.ends_with(".softmax") && std::ranges::count(patterns, "*.softmax") == 0) {
      patterns.insert(patterns.begin(), "*.softmax");
    }
  }
  return patterns;
}

}  // namespace taper
